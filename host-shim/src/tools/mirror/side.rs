//! What one side of a mirror has.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::SystemTime;

use protocol::messages::fs::{TreeEntry, TreeKind};
use protocol::{Error, ErrorCode, Result};

use super::exclude::Excludes;
use super::names;
use super::sidecar::Sidecar;

/// The most objects on one side.
const OBJECTS: usize = 1_000_000;

#[derive(Clone, Default)]
pub struct Node {
    /// With the path as the Amiga spells it. On this computer the attributes are the sidecar's, or else it has no date.
    pub entry: TreeEntry,
    /// The rest is only for this computer.
    pub host: PathBuf,
    pub modified: Option<SystemTime>,
    pub is_executable: bool,
    pub recorded_hash: Option<u64>,
}

/// Why something is not part of the mirror. Nothing is written or deleted at or below it.
pub enum Apart {
    Excluded,
    /// The daemon's own.
    Guarded,
    /// Of a kind that is not mirrored, as the text says.
    Foreign(String),
    Unreadable(String),
}

/// All maps are by [`names::key`], so a drawer comes before its contents. The top's key is empty.
#[derive(Default)]
pub struct Side {
    pub nodes: BTreeMap<String, Node>,
    /// With the path to show.
    pub apart: BTreeMap<String, (String, Apart)>,
    /// One for each folder of this computer that was read.
    pub sidecars: BTreeMap<String, Sidecar>,
    /// Partial files on this computer.
    pub litter: Vec<PathBuf>,
}

impl Side {
    pub fn add(&mut self, node: Node) -> Result<()> {
        if self.nodes.len() + self.apart.len() > OBJECTS {
            return Err(Error::new(ErrorCode::FAILED, format!("The tree has more than {OBJECTS} objects"))
                .hint("Mirror its parts one by one, or leave some out with `exclude`"));
        }
        self.nodes.insert(names::key(&node.entry.path), node);
        Ok(())
    }

    pub fn set_apart(&mut self, path: &str, why: Apart) {
        self.nodes.remove(&names::key(path));
        self.apart.insert(names::key(path), (path.into(), why));
    }

    pub fn is_apart(&self, key: &str) -> bool {
        !self.apart.is_empty() && names::lineage(key).any(|key| self.apart.contains_key(key))
    }

    pub fn drawers(&self) -> HashSet<String> {
        self.nodes.iter().filter(|(_, node)| node.entry.kind == TreeKind::DRAWER).map(|(key, _)| key.clone()).collect()
    }
}

/// A mirror of one file, which the two sides may call differently.
#[derive(Clone)]
pub struct Single {
    pub host: PathBuf,
    pub amiga_name: String,
}

/// How much of a side to look at.
#[derive(Clone)]
pub struct Extent {
    pub excludes: Excludes,
    pub single: Option<Single>,
    /// The only drawers to enter. A destination's others matter only for deleting.
    pub drawers: Option<HashSet<String>>,
}

impl Extent {
    pub fn enters(&self, key: &str) -> bool {
        self.drawers.as_ref().is_none_or(|drawers| drawers.contains(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_objects_fit_below_the_top() {
        let apart = |number: usize| (format!("{number:07}"), (String::new(), Apart::Excluded));
        let mut side = Side { apart: (1..1_000_000).map(apart).collect(), ..Side::default() };
        let node =
            |path: &str| Node { entry: TreeEntry { path: path.into(), ..TreeEntry::default() }, ..Node::default() };
        assert_eq!(["", "last", "one more"].map(|path| side.add(node(path)).is_ok()), [true, true, false]);
    }
}
