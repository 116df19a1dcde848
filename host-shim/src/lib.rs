//! The shim: MCP and a command line in front of the daemons that do the work.
//!
//! `server` speaks MCP, and [`cli`] reads the command line. Both call the [`tools`]. `setup` writes and checks a config,
//! and `demo` shows the product on a simulated Amiga.
//!
//! Three crates stand below it. `fleet_client` has the config, the targets and their links. `fleet_machines` adds QEMU,
//! serial and power, and `fleet_workflows` what needs this computer's files.
//!
//! # The way of a call
//!
//! 1. `server` gets `tools/call` for `fs_list`, finds the tool, and hands its JSON to [`tools::Catalogue::call_recorded`].
//! 2. The parameters are typed and checked. The tool is a row of `protocol`'s method table, so `tools::forward` encodes
//!    them as that method's request.
//! 3. The target's link sends the request, and connects first if it must.
//! 4. On the Amiga, the hub of `mcpd-core` gives the request to a worker, which checks the key's role and runs the handler.
//! 5. The handler calls the platform's traits, which `mcpd-amigaos` implements with calls of the OS.
//! 6. The reply comes back the same way. It is turned into JSON, made to fit the client, and written to the archive.

#![forbid(unsafe_code)]

pub mod cli;
mod demo;
mod server;
mod setup;
pub mod tools;

#[cfg(feature = "fuzz")]
pub use self::server::screening::fuzz as fuzz_mcp_message;

/// The name by which MCP clients know this server.
const SERVER_NAME: &str = "amiga-fleet";
