//! Which tools an MCP client is shown.

use fleet_client::config::{HostSettings, Toolset};
use fleet_client::tool::{GenericTool, Tool, ToolAction};
use protocol::{Error, ErrorCode, Result};

use super::catalogue::Catalogue;

/// The toolset `core`. Together with the `tools_` tools, their names, descriptions and input schemas stay within 20,000 bytes.
const CORE: &[&str] = &[
    "dev_run",
    "exec_cmd",
    "exec_output",
    "exec_stop",
    "fleet_list_targets",
    "fs_download",
    "fs_edit",
    "fs_list",
    "fs_read_text",
    "fs_search",
    "fs_undo",
    "fs_upload",
    "fs_write",
    "wb_screenshot",
];

/// The tools that an MCP client is shown.
pub fn offered<'a>(catalogue: &'a Catalogue, settings: &HostSettings) -> impl Iterator<Item = &'a Tool> {
    catalogue.iter().filter(|tool| is_in(tool, &settings.toolset) && tool.is_usable(settings.read_only))
}

fn is_in(tool: &Tool, toolset: &Toolset) -> bool {
    match toolset {
        Toolset::All => true,
        Toolset::Core => matches!(tool.action, ToolAction::Generic(_)) || CORE.contains(&tool.name.as_str()),
        // `tools_more` is always needed, since any tool's result may be cut.
        Toolset::Namespaces(_) if matches!(tool.action, ToolAction::Generic(GenericTool::More)) => true,
        Toolset::Namespaces(names) => names.iter().any(|name| name == tool.namespace()),
    }
}

/// Refuses an MCP client's call of a tool that is not in the toolset. `core` refuses none, since its `tools_call` can
/// run any tool.
pub fn check_toolset(tool: &Tool, toolset: &Toolset) -> Result<()> {
    if *toolset == Toolset::Core || is_in(tool, toolset) {
        return Ok(());
    }
    let hint = format!("The user can add {:?} to `toolset` under [server]", tool.namespace());
    Err(Error::new(ErrorCode::UNKNOWN_METHOD, format!("{} is not in this server's toolset", tool.name)).hint(hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_config_knows_every_namespace() {
        assert_eq!(crate::tools::namespaces(&crate::tools::TOOLS), Toolset::NAMESPACES);
    }

    #[test]
    fn every_core_tool_exists() {
        assert!(CORE.iter().all(|name| crate::tools::TOOLS.find(name).is_ok()));
    }
}
