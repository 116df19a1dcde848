//! The settings for all targets: `[server]`, `[paths]`, and the installer's keys in `[defaults]`.

use std::env;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tracing::Level;

use super::error::ConfigError;
use super::schema::{DefaultsTable, McpTransport, RootTable, ServerTable};
use super::toolset::Toolset;
use super::values::non_empty_path;

/// The minimum of `max_result_chars`. A result must have room for a long path and a note.
pub const MIN_RESULT_LIMIT: usize = 8000;
const MIN_TOKEN_LENGTH: usize = 16;

/// The default of `max_result_chars`: about half of the 25,000 tokens that Claude Code allows.
const DEFAULT_RESULT_LIMIT: usize = 50_000;

/// The settings that apply to all targets.
#[derive(Clone, Debug)]
pub struct HostSettings {
    /// The folder of the host's log and of serial captures.
    pub log_dir: PathBuf,
    /// The lowest level that is written to that log.
    pub log_level: Level,
    /// The folder of the run archive and of the guests' serial logs.
    pub archive_root: PathBuf,
    /// How many runs the archive keeps.
    pub archive_keep_runs: u64,
    /// How many serial logs are kept for a target, or 0 for any number.
    pub serial_log_keep: u64,
    /// The MiB that a target's serial logs may take together.
    pub serial_log_max_total_mb: u64,
    /// `qemu-system-ppc`, if it is not the one on the search path.
    pub qemu_binary: Option<PathBuf>,
    /// The checkout whose `config/projects` holds the test suites.
    pub amiga_qemu_tests: Option<PathBuf>,
    /// Whether the archive is in a temporary folder instead, which is deleted when the process ends.
    pub is_archive_temporary: bool,
    /// The tools that an MCP client is shown.
    pub toolset: Toolset,
    /// Whether the file names the toolset, even if that is the default one.
    pub names_toolset: bool,
    /// The most characters in a result over MCP, unless the call asks for more.
    pub result_limit: Option<usize>,
    /// Whether every call that could change something is refused.
    pub read_only: bool,
    /// The only folders of this computer that an MCP client may use, if the config names any.
    pub local_roots: Option<Vec<PathBuf>>,
    /// The file that these settings were read from.
    pub config_file: Option<PathBuf>,
    /// Whether MCP is served over HTTP instead of stdio.
    pub uses_http: bool,
    /// The `host:port` to serve HTTP on.
    pub http_address: String,
    /// The SandboxVM executable that `sandbox_deploy` uploads.
    pub sandboxvm: Option<PathBuf>,
    /// The bearer token that an HTTP client must send.
    pub http_token: Option<BearerToken>,
    /// The defaults for the `installer_` tools.
    pub install: InstallDefaults,
}

/// Defaults for the `installer_` tools' parameters of the same names.
#[derive(Clone, Debug, Default)]
pub struct InstallDefaults {
    pub dest_volume: Option<String>,
    pub sources_dir: Option<String>,
    pub machine: Option<String>,
    pub iso_filename: Option<String>,
}

impl InstallDefaults {
    fn read(table: &DefaultsTable) -> Self {
        let non_empty = |text: Option<&String>| text.filter(|text| !text.is_empty()).cloned();
        Self {
            dest_volume: non_empty(table.dest_volume.as_ref()),
            sources_dir: non_empty(table.sources_dir.as_ref().map(|path| &path.0)),
            machine: non_empty(table.machine.as_ref()),
            iso_filename: non_empty(table.iso_filename.as_ref()),
        }
    }
}

/// A bearer token. Only its hash is kept, so it cannot end up in a log, and the time of a comparison reveals nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BearerToken([u8; 32]);

impl BearerToken {
    /// The token with this text.
    pub fn of(text: &[u8]) -> Self {
        Self(Sha256::digest(text).into())
    }

    /// Like [`BearerToken::of`], but fails with the reason if the text is too short or has unsuitable characters.
    pub fn checked(text: &str) -> Result<Self, String> {
        match text.len() >= MIN_TOKEN_LENGTH && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            true => Ok(Self::of(text.as_bytes())),
            false => Err(format!(
                "a token has at least {MIN_TOKEN_LENGTH} ASCII characters and no space. `amiga-fleet-mcp keygen` prints a good one"
            )),
        }
    }
}

/// The folder in which this program keeps things between runs. It is not the working directory, since an MCP client
/// starts its servers in any folder, often one that cannot be written.
pub fn state_folder() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = env::home_dir().unwrap_or_default();
    let folder = match cfg!(windows) {
        true => variable("LOCALAPPDATA").unwrap_or_else(|| home.join("AppData").join("Local")),
        false => variable("XDG_STATE_HOME").unwrap_or_else(|| home.join(".local").join("state")),
    };
    variable("AMIGA_FLEET_STATE").unwrap_or_else(|| folder.join("amiga-fleet-mcp"))
}

impl Default for HostSettings {
    fn default() -> Self {
        Self {
            log_dir: state_folder().join("logs"),
            log_level: Level::INFO,
            archive_root: state_folder().join("archive"),
            archive_keep_runs: 50,
            serial_log_keep: 20,
            serial_log_max_total_mb: 512,
            qemu_binary: None,
            amiga_qemu_tests: None,
            is_archive_temporary: false,
            toolset: Toolset::All,
            names_toolset: false,
            result_limit: Some(DEFAULT_RESULT_LIMIT),
            read_only: false,
            local_roots: None,
            config_file: None,
            uses_http: false,
            http_address: "127.0.0.1:7180".into(),
            sandboxvm: None,
            http_token: None,
            install: InstallDefaults::default(),
        }
    }
}

impl HostSettings {
    /// Reads the settings, and appends to `warnings` if the log level is unknown.
    pub(super) fn read(root: &RootTable, warnings: &mut Vec<ConfigError>) -> Result<Self, ConfigError> {
        let RootTable { server, paths, defaults, .. } = root;
        let default = Self::default();
        Ok(Self {
            uses_http: read_uses_http(server)?,
            toolset: read_toolset(server)?,
            names_toolset: server.toolset.is_some(),
            result_limit: read_result_limit(server)?,
            read_only: server.read_only,
            local_roots: read_local_roots(server)?,
            http_address: server.mcp_http_addr.validated()?.unwrap_or(default.http_address),
            http_token: read_token(server)?,
            log_dir: non_empty_path(&server.log_dir).unwrap_or(default.log_dir),
            log_level: read_log_level(server, warnings).unwrap_or(default.log_level),
            archive_root: non_empty_path(&server.archive_root).unwrap_or(default.archive_root),
            archive_keep_runs: server.archive_keep_runs.validated()?.unwrap_or(default.archive_keep_runs),
            serial_log_keep: server.serial_log_keep.validated()?.unwrap_or(default.serial_log_keep),
            serial_log_max_total_mb: server
                .serial_log_max_total_mb
                .validated()?
                .unwrap_or(default.serial_log_max_total_mb),
            qemu_binary: non_empty_path(&paths.qemu_binary),
            amiga_qemu_tests: non_empty_path(&paths.amiga_qemu_tests),
            sandboxvm: non_empty_path(&paths.sandboxvm),
            install: InstallDefaults::read(defaults),
            ..default
        })
    }
}

fn read_uses_http(server: &ServerTable) -> Result<bool, ConfigError> {
    let Some(transport) = &server.mcp_transport else { return Ok(false) };
    match transport.get_ref() {
        McpTransport::Stdio => Ok(false),
        McpTransport::StreamableHttp => Ok(true),
        McpTransport::Sse => {
            Err(ConfigError::at(transport, "MCP has replaced this transport. Write \"streamable-http\""))
        }
    }
}

fn read_toolset(server: &ServerTable) -> Result<Toolset, ConfigError> {
    let Some(words) = &server.toolset else { return Ok(Toolset::default()) };
    words.get_ref().0.join(",").parse().map_err(|problem| ConfigError::at(words, problem))
}

fn read_token(server: &ServerTable) -> Result<Option<BearerToken>, ConfigError> {
    let Some(text) = &server.mcp_http_token else { return Ok(None) };
    BearerToken::checked(text.get_ref()).map(Some).map_err(|problem| ConfigError::at(text, problem))
}

fn read_log_level(server: &ServerTable, warnings: &mut Vec<ConfigError>) -> Option<Level> {
    let written = server.log_level.as_ref()?;
    let level = written.get_ref().0;
    if level.is_none() {
        warnings.push(ConfigError::at(written, "log_level is not debug, info, warn or error, so info is used"));
    }
    level
}

/// Reads `max_result_chars`, where 0 stands for no limit.
fn read_result_limit(server: &ServerTable) -> Result<Option<usize>, ConfigError> {
    Ok(match server.max_result_chars.validated()? {
        None => Some(DEFAULT_RESULT_LIMIT),
        Some(0) => None,
        Some(limit) => Some((limit as usize).max(MIN_RESULT_LIMIT)),
    })
}

/// Reads `local_roots` and expands `~`.
/// A relative root is refused, since it would depend on the folder in which an MCP client starts the server.
fn read_local_roots(server: &ServerTable) -> Result<Option<Vec<PathBuf>>, ConfigError> {
    let Some(written) = &server.local_roots else { return Ok(None) };
    let mut roots = Vec::new();
    for text in &written.get_ref().0 {
        let root = match (Path::new(text).strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(text),
        };
        if !root.is_absolute() || text.contains(char::is_control) {
            let advice = "Write whole paths in single quotes, as in local_roots = ['~/amiga']";
            return Err(ConfigError::at(written, format!("{text:?} in local_roots is not an absolute path. {advice}")));
        }
        roots.push(root);
    }
    Ok(Some(roots))
}

/// If a hint for an MCP client mentions the config, appends that the server must be restarted after a change.
pub fn with_restart_advice(hint: String) -> String {
    const CONFIG_MENTIONS: [&str; 7] =
        ["[targets.", "[server]", "[paths]", "[defaults]", "the config", "s config", "qemu_config"];
    if !crate::caller::ToolClient::current().is_mcp || !CONFIG_MENTIONS.iter().any(|mention| hint.contains(mention)) {
        return hint;
    }
    format!("{}. After a change of the config, this MCP server must be restarted", hint.trim_end_matches('.'))
}
