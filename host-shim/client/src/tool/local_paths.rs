//! The parameters that name a file or folder of this computer, and their check before every call.

use std::path::Path;

use super::{Tool, ToolAction};
use crate::local_access;
use protocol::Result;
use protocol::json::Object;
use serde_json::Value;

/// In any of the host's own tools, a parameter with one of these names is a path on this computer.
pub const NAMES: [&str; 8] =
    ["elf", "iso_lha_path", "local_path", "log_path", "path", "save_path", "source", "sources_dir"];

/// Refuses a call that names a local path which its caller may not use.
pub fn check(tool: &Tool, parameters: &Object) -> Result<()> {
    if !matches!(tool.action, ToolAction::Host(_)) {
        return Ok(());
    }
    for name in NAMES {
        // An empty path stands for none.
        if let Some(path) = parameters.get(name).and_then(Value::as_str).filter(|path| !path.is_empty()) {
            let is_medium = tool.namespace() == "qemu" && name == "path";
            let check = if is_medium { local_access::check_for_qemu } else { local_access::check };
            check(Path::new(path))?;
        }
    }
    Ok(())
}
