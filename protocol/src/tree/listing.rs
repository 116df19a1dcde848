//! The listing of one side of a copy: its objects, and those that are left out.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;

use super::self_and_ancestors;
use crate::amiga::charset::Charset;
use crate::messages::fs::{TreeEntry, TreeKind};

/// Why an object is not part of a copy. Nothing is written or deleted at or below it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeftOut {
    /// The caller has excluded it.
    Excluded,
    /// It is one of the daemon's keys, settings or gates.
    Guarded,
    /// It is of a kind that is not copied. The text is the reason.
    Unsupported(String),
    /// It could not be read. The text is the reason.
    Unreadable(String),
}

impl LeftOut {
    /// Why an entry of this kind is left out, if it is.
    pub fn of_kind(kind: TreeKind) -> Option<Self> {
        match kind {
            TreeKind::FILE | TreeKind::DRAWER | TreeKind::LINK => None,
            TreeKind::GUARDED => Some(Self::Guarded),
            TreeKind::LINKED_DRAWER => {
                Some(Self::Unsupported("It is a hard link to a drawer, which is not followed".into()))
            }
            _ => Some(Self::Unsupported("It is of a kind that this version does not know".into())),
        }
    }
}

/// The objects of the source or the destination. Both maps are sorted by [key](Charset::key), which is the path in
/// lower case, so a drawer comes before its contents.
///
/// A `Node` is a [`TreeEntry`] with its path below the top, plus any data that the caller wants to keep with it.
#[derive(Default)]
pub struct TreeListing<Node = TreeEntry> {
    /// The character set in which its paths are spelt.
    pub charset: Charset,
    /// The files, drawers and soft links.
    pub nodes: BTreeMap<String, Node>,
    /// The objects that are left out, each with its path and the reason.
    pub left_out: BTreeMap<String, (String, LeftOut)>,
}

impl AsRef<TreeEntry> for TreeEntry {
    fn as_ref(&self) -> &TreeEntry {
        self
    }
}

impl<Node: AsRef<TreeEntry>> TreeListing<Node> {
    /// An empty listing.
    pub fn new(charset: Charset) -> Self {
        Self { charset, nodes: BTreeMap::new(), left_out: BTreeMap::new() }
    }

    /// Adds an object. One of a kind that is not copied is left out, and so are two whose names differ only in case.
    pub fn add(&mut self, node: Node) {
        let entry = node.as_ref();
        let key = self.charset.key(&entry.path);
        if let Some(twin) = self.known_path(&key)
            && *twin != entry.path
        {
            let reason = format!("AmigaDOS cannot tell it from {twin:?}. Rename one of them");
            self.leave_out(&entry.path, LeftOut::Unreadable(reason));
        } else if let Some(why) = LeftOut::of_kind(entry.kind) {
            self.leave_out(&entry.path, why);
        } else {
            self.nodes.insert(key, node);
        }
    }

    /// The path that already has this key, among the nodes or the unreadable objects.
    fn known_path(&self, key: &str) -> Option<&String> {
        if let Some(entry) = self.entry(key) {
            return Some(&entry.path);
        }
        match self.left_out.get(key) {
            Some((path, LeftOut::Unreadable(_))) => Some(path),
            _ => None,
        }
    }

    /// Leaves an object out, even if it has been added already.
    pub fn leave_out(&mut self, path: &str, why: LeftOut) {
        let key = self.charset.key(path);
        self.nodes.remove(&key);
        self.left_out.insert(key, (path.into(), why));
    }

    /// Whether the object with this key, or a drawer above it, is left out.
    pub fn is_left_out(&self, key: &str) -> bool {
        !self.left_out.is_empty() && self_and_ancestors(key).any(|key| self.left_out.contains_key(key))
    }

    /// The entry with this key.
    pub fn entry(&self, key: &str) -> Option<&TreeEntry> {
        self.nodes.get(key).map(AsRef::as_ref)
    }
}
