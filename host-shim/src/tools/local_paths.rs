//! The parameters that name a file or folder of this computer, and their check before every call.

use std::path::Path;

use fleet_client::local_access;
use fleet_client::tool::{Tool, ToolAction};
use protocol::Result;
use protocol::json::Object;
use serde_json::Value;

/// In any of the host's own tools, a parameter with one of these names is a path on this computer.
const NAMES: [&str; 8] =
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

#[cfg(test)]
mod tests {
    use protocol::schema::{FieldInfo, Shape};

    use super::*;
    use crate::tools::TOOLS;

    /// Parameters that look like paths of this computer, and are not.
    const NOT_LOCAL: [&str; 7] = [
        "dest_path",
        "dst_path",
        "remote_log_path",
        "remote_path",
        "src_path",
        // These two choose among the files of a folder that has been checked.
        "iso_filename",
        "program",
    ];

    fn holds_text(shape: &Shape) -> bool {
        match shape {
            Shape::Optional(inner) | Shape::List(inner) => holds_text(inner),
            Shape::Record(fields) => fields.iter().any(|field| holds_text(field.shape)),
            other => matches!(other, Shape::Text),
        }
    }

    fn parameters(fields: &'static [FieldInfo]) -> Vec<&'static FieldInfo> {
        fields.iter().flat_map(|field| field.inlined().map_or_else(|| vec![field], parameters)).collect()
    }

    #[test]
    fn every_parameter_that_may_be_a_local_path_is_checked() {
        for tool in TOOLS.iter().filter(|tool| matches!(tool.action, ToolAction::Host(_))) {
            for field in parameters(tool.request).into_iter().filter(|field| holds_text(field.shape)) {
                let (tool, name) = (&tool.name, field.name);
                if NAMES.contains(&name) {
                    let is_one_text = matches!(field.shape, Shape::Text | Shape::Optional(Shape::Text));
                    assert!(is_one_text, "`{name}` of {tool} is not a single text, so it is not checked");
                    continue;
                }
                let has_path_like_name = ["path", "dir", "file", "folder"].iter().any(|word| name.contains(word));
                let looks_local = has_path_like_name || field.description.contains("this computer");
                assert!(!looks_local || NOT_LOCAL.contains(&name), "add `{name}` of {tool} to NAMES or NOT_LOCAL");
            }
        }
    }
}
