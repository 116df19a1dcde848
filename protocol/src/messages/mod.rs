//! Requests and replies, one file per namespace. A field's comment is its description in the tool's schema.

pub mod app;
mod board;
pub mod debug;
pub mod dev;
mod discs;
pub mod events;
pub mod exec;
mod exec_lists;
pub mod fs;
pub mod input;
pub mod installer;
pub mod keys;
mod kicklayout;
pub mod lease;
mod log;
#[allow(non_snake_case, reason = "MCP-AmigaOS4 calls a field appID")]
mod machine;
pub mod notify;
pub mod peer;
pub mod proto;
pub mod rexx;
pub mod sandbox;
pub mod sys;
mod text;
pub mod upgrade;
pub mod wb;
