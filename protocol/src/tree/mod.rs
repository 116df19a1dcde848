//! The rules for copying a tree, shared by `fs_mirror` on the host and by `fs_copy` and `peer_copy` in the daemon.
//!
//! A caller reads both sides into a [`TreeListing`] each, gets a [`TreePlan`], compares the content of the files that the plan
//! names, and carries it out. The host does that for a whole tree. The daemon, which has less memory, does it for one
//! drawer at a time.
//!
//! Paths here are relative to the top of the tree, with `/` between names. The path of the top is empty.

mod listing;
mod overlap;
mod plan;

use alloc::string::String;

pub use listing::{LeftOut, TreeListing};
pub use overlap::{overlap, refuse_overlap};
pub use plan::{Rules, TreePlan, attributes_differ, is_protected};

use crate::amiga::charset::Charset;
use crate::amiga::path::ends_with_separator;
use crate::messages::fs::TreeEntry;

/// Rewrites an entry's path, comment and link so that they encode to the same bytes in `to` as they did in `from`.
/// Their characters may therefore change.
pub fn convert_charset(entry: &mut TreeEntry, from: &Charset, to: &Charset) {
    for text in [&mut entry.path, &mut entry.comment, &mut entry.link] {
        if !text.is_ascii() {
            *text = from.as_read_by(to, text);
        }
    }
}

/// The path of `name` in `drawer`, which may also be a whole AmigaDOS path. An empty name means the drawer itself.
pub fn join(drawer: &str, name: &str) -> String {
    let mut path = String::with_capacity(drawer.len() + 1 + name.len());
    path.push_str(drawer);
    if !drawer.is_empty() && !name.is_empty() && !ends_with_separator(drawer) {
        path.push('/');
    }
    path.push_str(name);
    path
}

/// Splits a path into its drawer and its last name.
pub fn split(path: &str) -> (&str, &str) {
    match path.bytes().rposition(|byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => ("", path),
    }
}

/// The path itself and then each of its ancestors, without the top of the tree.
pub fn self_and_ancestors(path: &str) -> impl Iterator<Item = &str> {
    core::iter::successors(Some(path), |path| Some(split(path).0)).take_while(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_adds_a_slash_only_between_two_names() {
        let joined = [("", "a"), ("a", ""), ("a", "b"), ("RAM:", "b"), ("RAM:a/", "b")].map(|(a, b)| join(a, b));
        assert_eq!(joined, ["a", "a", "a/b", "RAM:b", "RAM:a/b"]);
    }
}
