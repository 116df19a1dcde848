//! Files and drawers: the `fs` methods, and what other services need to reach files by the same rules.

pub(crate) mod access;
mod assigns;
pub(crate) mod blocks;
pub(crate) mod copy;
pub(crate) mod handlers;
pub(crate) mod history;
mod leftovers;
mod matching_lines;
pub(crate) mod medium;
mod paging;
pub(crate) mod pattern;
mod trail;
pub(crate) mod tree;
pub(crate) mod tree_writer;
mod version;
mod walk;
