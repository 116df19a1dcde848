//! What MCP clients and people at a shell see of the host.

pub mod arguments;
pub mod command_line;
pub mod doctor;
pub mod http;
pub mod init;
pub mod local_paths;
pub mod mcp;
pub mod offer;
pub mod read_only;
pub mod resources;
pub mod result_sizes;
pub mod shell_commands;
