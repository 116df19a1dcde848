//! What one side of a mirror has.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::SystemTime;

use protocol::amiga::charset::Charset;
use protocol::messages::fs::TreeEntry;
use protocol::tree::Listing;
use protocol::{Error, ErrorCode, Result};

use super::content::Zone;
use super::exclude::Excludes;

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

impl AsRef<TreeEntry> for Node {
    fn as_ref(&self) -> &TreeEntry {
        &self.entry
    }
}

pub type Side = Listing<Node>;

/// Adds an object, unless the side has too many.
pub fn add(side: &mut Side, node: Node) -> Result<()> {
    if side.nodes.len() + side.left_out.len() > OBJECTS {
        return Err(Error::new(ErrorCode::FAILED, format!("The tree has more than {OBJECTS} objects"))
            .hint("Mirror its parts one by one, or leave some out with `exclude`"));
    }
    side.add(node);
    Ok(())
}

/// The listings of the two sides of a mirror.
pub struct Sides {
    /// This computer.
    pub here: Side,
    /// The Amiga.
    pub there: Side,
    pub zone: Zone,
    pub is_to_amiga: bool,
}

impl Sides {
    pub fn source(&self) -> &Side {
        if self.is_to_amiga { &self.here } else { &self.there }
    }

    pub fn destination(&self) -> &Side {
        if self.is_to_amiga { &self.there } else { &self.here }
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
    /// For a destination, the keys of all that the source has.
    pub wanted: Option<HashSet<String>>,
    /// Whether only the drawers among those are entered. A destination's others matter only for deleting.
    pub is_shallow: bool,
    /// The Amiga's character set, once that is known.
    pub charset: Option<Charset>,
}

impl Extent {
    /// All of a source.
    pub fn of_source(excludes: Excludes, single: Option<Single>) -> Self {
        Self { excludes, single, wanted: None, is_shallow: false, charset: None }
    }

    /// The part of a destination that matters for this source.
    pub fn of_destination(&self, source: &Side, delete: bool) -> Self {
        Self { wanted: Some(source.nodes.keys().cloned().collect()), is_shallow: !delete, ..self.clone() }
    }

    pub fn is_source(&self) -> bool {
        self.wanted.is_none()
    }

    /// Whether this is a destination whose source has something with this key.
    pub fn wants(&self, key: &str) -> bool {
        self.wanted.as_ref().is_some_and(|wanted| wanted.contains(key))
    }

    pub fn enters(&self, key: &str) -> bool {
        !self.is_shallow || self.wants(key)
    }
}

#[cfg(test)]
mod tests {
    use protocol::tree::LeftOut;

    use super::*;

    #[test]
    fn a_million_objects_fit_below_the_top() {
        let apart = |number: usize| (format!("{number:07}"), (String::new(), LeftOut::Excluded));
        let mut side = Side { left_out: (1..1_000_000).map(apart).collect(), ..Side::default() };
        let node =
            |path: &str| Node { entry: TreeEntry { path: path.into(), ..TreeEntry::default() }, ..Node::default() };
        assert_eq!(["", "last", "one more"].map(|path| add(&mut side, node(path)).is_ok()), [true, true, false]);
    }
}
