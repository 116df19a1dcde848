//! The definitions that the host and the daemon share. Nothing here does I/O or reads a clock.
//!
//! - [`methods`] is the one table of what a daemon can do; [`messages`] holds its requests and replies.
//! - [`wire`] turns those into postcard bytes, and [`schema`] describes them for code that has no types of its own.
//! - `json`, behind the feature of that name, converts between JSON and encoded messages.
//! - [`link`] carries many calls and streams over one paired connection.
//! - [`amiga`] has the Amiga's character sets, dates, paths and protection bits.
//! - [`tree`] plans the copy of a tree, for the host and the daemon alike.
//! - [`legacy`] describes the JSON wire of MCP-AmigaOS4, which both ends also speak.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod amiga;
pub mod delta;
pub mod error;
#[cfg(feature = "json")]
pub mod json;
pub mod key;
pub mod legacy;
pub mod link;
mod macros;
pub mod messages;
pub mod methods;
pub mod retries;
pub mod schema;
pub mod shell;
#[cfg(feature = "text-files")]
pub mod text_file;
mod traits;
pub mod tree;
pub mod wire;

pub use error::{Error, ErrorCode, Result, check_range};
pub use key::SecretKey;
pub use methods::{Effect, Method, MethodInfo};
pub use wire::Record;

/// A daemon's default TCP port.
pub const DEFAULT_PORT: u16 = 4322;
/// The UDP port on which a daemon answers discovery.
pub const DEFAULT_DISCOVERY_PORT: u16 = 4323;
