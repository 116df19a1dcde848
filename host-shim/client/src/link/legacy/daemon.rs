//! The version and the methods of the daemon at the other end of the legacy wire.

use protocol::legacy::IMPLEMENTATION;
use protocol::{Error, ErrorCode, Result};
use serde_json::Value;

type MajorMinor = (u32, u32);

/// The version that our own daemon is treated as, since it has none of the original's bugs.
const NEWEST_VERSION: MajorMinor = (u32::MAX, 0);
pub const UPGRADE_HINT: &str = "Run `amiga-fleet-mcp upgrade` to move that machine to our MCPd";

/// What a daemon has reported about itself.
pub struct LegacyDaemon {
    /// Its name and version, such as `mcpd/2.4`.
    pub server: String,
    /// Whether it is our daemon, with its legacy wire open.
    pub is_ours: bool,
    /// The board that it has detected, such as `x5000`.
    pub board: String,
    version: MajorMinor,
    methods: Vec<String>,
}

impl LegacyDaemon {
    /// Parses the result of `proto.capabilities`.
    pub fn of(capabilities: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let server = text(&capabilities["server"]);
        let is_ours = capabilities["implementation"] == IMPLEMENTATION;
        tracing::info!(server, "the target has no key, so it is driven over the legacy wire");
        Self {
            version: if is_ours { NEWEST_VERSION } else { parse_version(&server) },
            board: text(&capabilities["board"]["detected"]),
            methods: capabilities["method_names"].as_array().into_iter().flatten().map(text).collect(),
            server,
            is_ours,
        }
    }

    pub fn has(&self, method: &str) -> bool {
        self.methods.iter().any(|own| own == method)
    }

    pub fn has_jobs(&self) -> bool {
        self.has("exec.status")
    }

    pub fn is_before(&self, major: u32, minor: u32) -> bool {
        self.version < (major, minor)
    }

    /// Fails unless the daemon has this method.
    pub fn require(&self, method: &str) -> Result<()> {
        if self.has(method) { Ok(()) } else { Err(self.lacks(&format!("has no {method}"))) }
    }

    /// The error for something that this daemon cannot do. `problem` completes a sentence that begins with its name.
    pub fn lacks(&self, problem: &str) -> Error {
        let (whose, hint) = match self.is_ours {
            true => ("without a key", "Run `amiga-fleet-mcp upgrade`, which pairs it"),
            false => ("of MCP-AmigaOS4", UPGRADE_HINT),
        };
        Error::new(ErrorCode::NOT_CAPABLE, format!("{} {whose} {problem}", self.server)).hint(hint)
    }
}

/// The version in a name such as `mcpd/2.4`. A missing number is 0.
fn parse_version(server: &str) -> MajorMinor {
    let after_slash = server.rsplit('/').next().unwrap_or_default();
    let mut numbers =
        after_slash.split(|character: char| !character.is_ascii_digit()).map(|digits| digits.parse().unwrap_or(0));
    let major = numbers.next().unwrap_or(0);
    let minor = numbers.next().unwrap_or(0);
    (major, minor)
}
