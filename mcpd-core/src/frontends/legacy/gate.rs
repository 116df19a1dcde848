//! The gate for the legacy wire, which has no keys. Like the input gate, it can be opened only on the Amiga itself.

use alloc::string::ToString;
use alloc::vec::Vec;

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
/// More than the digits of any uptime.
const MAX_REQUEST_BYTES: u64 = 32;
const ENABLE: &str = "Run `MCPd --enable-legacy --save` on the Amiga, which lets anybody on the network control it";

/// The marker file that makes running daemons shut the gate. It needs no protection, since it can never open the gate.
///
/// It holds the uptime of the request. A daemon leaves it in place, since a second daemon has to see it too.
fn shut_request_file() -> Path {
    Path::from_bytes(b"T:MCPd-Legacy.shut")
}

/// Shuts the gate, in a running daemon too. Returns whether there was a daemon to notify.
pub fn shut(os: &dyn Platform) -> Result<bool> {
    let marker = shut_request_file();
    let uptime = os.uptime_ms().to_string();
    let written = files::write_scratch(os, &marker, uptime.as_bytes()).or_cannot("write", &marker);
    // The gate's file is removed even if the marker could not be written.
    FILE.remove(os)?;
    written?;
    // This gate has no signal of its own: a daemon looks for the marker whenever it reloads its keys.
    let was_notified = os.announce(DaemonSignal::Keys);
    if !was_notified {
        delete_shut_request(os);
    }
    Ok(was_notified)
}

/// The content of the marker file, which differs for each request. `None` if there is no marker.
pub fn shut_request(files: &dyn Files) -> Option<Vec<u8>> {
    match files::read_range(files, &shut_request_file(), 0, MAX_REQUEST_BYTES) {
        Ok((content, _)) => Some(content),
        Err(error) if error.code == protocol::ErrorCode::NOT_FOUND => None,
        // A marker that cannot be read still counts, since shutting the gate is the safe choice.
        Err(_) => files::name_exists(files, &shut_request_file()).then(Vec::new),
    }
}

/// Deletes the marker file, so that an earlier request does not apply to a daemon that starts now.
pub fn delete_shut_request(files: &dyn Files) {
    let _ = files.delete(&shut_request_file());
}

/// The error for a request that arrives while the gate is shut.
pub(super) fn refusal() -> LegacyError {
    let message = alloc::format!("This MCPd serves only paired hosts. {ENABLE}; or use amiga-fleet with a key.");
    LegacyError::new(NOT_ENABLED, message).with("reason", "legacy_disabled").with("enable", ENABLE)
}
