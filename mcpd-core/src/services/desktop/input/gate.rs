//! The gate that allows injecting input. It can be opened only on the Amiga: for one run by an argument, or permanently
//! by a file.

use protocol::{Error, ErrorCode, Result};

use crate::platform::Files;
use crate::runtime::config::gate_file::GateFile;
use crate::runtime::tables::input::SharedInputState;

pub const FILE: GateFile = GateFile { name: b"ENABLE-INPUT", text: b"While this file exists, MCPd injects input.\n" };
/// The `object` of the error that is returned while the gate is shut.
pub const SHUT: &str = "input_disabled";

pub fn is_open(files: &dyn Files, shared: &SharedInputState) -> bool {
    shared.is_opened_for_this_run() || FILE.exists(files)
}

/// Fails unless the gate is open.
pub fn require_open(files: &dyn Files, shared: &SharedInputState) -> Result<()> {
    if is_open(files, shared) {
        return Ok(());
    }
    let hint = "Somebody at the Amiga has to open it, with MCPd --enable-input --save";
    Err(Error::new(ErrorCode::NOT_CAPABLE, "The daemon's gate for input is shut").about(SHUT).hint(hint))
}
