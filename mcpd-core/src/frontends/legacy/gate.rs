//! The gate for the legacy wire, which has no keys. Like the input gate, it can be opened only on the Amiga itself.

use protocol::Result;
use protocol::legacy::NOT_ENABLED;

use super::fault::LegacyError;
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::platform::{DaemonSignal, Files, Platform};
use crate::runtime::config::gate_file::GateFile;
use crate::runtime::files;

pub const FILE: GateFile = GateFile {
    name: b"ENABLE-LEGACY",
    text: b"While this file exists, MCPd serves anybody on the wire of MCP-AmigaOS4, with no key.\n",
};
const ENABLE: &str = "Run `MCPd --enable-legacy --save` on the Amiga, which lets anybody on the network control it";

/// The marker file that makes a running daemon shut the gate. Anybody may create it, since that is all it can do.
fn shut_request_file() -> Path {
    Path::from_bytes(b"T:MCPd-Legacy.shut")
}

/// Shuts the gate, in a running daemon too. Returns whether there was a daemon to notify.
pub fn shut(os: &dyn Platform) -> Result<bool> {
    let marker = shut_request_file();
    let written = files::write_scratch(os, &marker, b"").or_cannot("write", &marker);
    // The gate's file is removed even if the marker could not be written.
    FILE.remove(os)?;
    written?;
    let was_notified = os.announce(DaemonSignal::Keys);
    if !was_notified {
        take_shut_request(os);
    }
    Ok(was_notified)
}

/// Deletes the marker file, and returns whether it was there.
pub fn take_shut_request(files: &dyn Files) -> bool {
    files.delete(&shut_request_file()).is_ok()
}

/// The error for a request that arrives while the gate is shut.
pub(super) fn refusal() -> LegacyError {
    let message = alloc::format!("This MCPd serves only paired hosts. {ENABLE}; or use amiga-fleet with a key.");
    LegacyError::new(NOT_ENABLED, message).with("reason", "legacy_disabled").with("enable", ENABLE)
}
