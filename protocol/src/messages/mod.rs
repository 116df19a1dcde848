//! Requests and replies, one file per namespace. A field's comment is its description in the tool's schema.

pub mod exec;
mod exec_lists;
pub mod fs;
pub mod keys;
pub mod proto;
pub mod sys;
mod text;
