//! Every parameter that names a local file is checked.

use protocol::schema::{FieldInfo, Shape};

use amiga_fleet_mcp::tools::TOOLS;
use fleet_client::tool::ToolAction;
use fleet_client::tool::local_paths::NAMES;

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
