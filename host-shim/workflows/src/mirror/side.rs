//! The listing of one side of a mirror, and how much of a side a scan covers.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::SystemTime;

use protocol::amiga::charset::Charset;
use protocol::messages::fs::TreeEntry;
use protocol::tree::TreeListing;
use protocol::{Error, ErrorCode, Result};

use super::content::ClockOffset;
use super::exclude::Excludes;

/// The most objects on one side.
const MAX_OBJECTS: usize = 1_000_000;

/// One file, drawer or link in a listing. All fields but `entry` are set only on this computer's side.
#[derive(Clone, Default)]
pub struct MirrorNode {
    /// Its attributes, and its path as the Amiga spells it. On this computer the attributes come from the sidecar, and
    /// an object without a record there has no date.
    pub entry: TreeEntry,
    /// Its path on this computer.
    pub host: PathBuf,
    pub modified: Option<SystemTime>,
    pub is_executable: bool,
    /// The hash of its content that the sidecar has.
    pub recorded_hash: Option<u64>,
}

impl AsRef<TreeEntry> for MirrorNode {
    fn as_ref(&self) -> &TreeEntry {
        &self.entry
    }
}

/// The listing of one side. Its keys are the paths below the top, with their letter case folded.
pub type SideListing = TreeListing<MirrorNode>;

/// Adds an object. Fails if the side has too many.
pub fn add(side: &mut SideListing, node: MirrorNode) -> Result<()> {
    if side.nodes.len() + side.left_out.len() > MAX_OBJECTS {
        return Err(Error::new(ErrorCode::FAILED, format!("The tree has more than {MAX_OBJECTS} objects"))
            .hint("Mirror its parts one by one, or leave some out with `exclude`"));
    }
    side.add(node);
    Ok(())
}

/// The listings of the two sides of a mirror.
pub struct Sides {
    /// This computer.
    pub here: SideListing,
    /// The Amiga.
    pub there: SideListing,
    pub clock_offset: ClockOffset,
    pub is_to_amiga: bool,
}

impl Sides {
    pub fn source(&self) -> &SideListing {
        if self.is_to_amiga { &self.here } else { &self.there }
    }

    pub fn destination(&self) -> &SideListing {
        if self.is_to_amiga { &self.there } else { &self.here }
    }
}

/// The file of a single-file mirror, which may have a different name on each side.
#[derive(Clone)]
pub struct SingleFile {
    pub host: PathBuf,
    pub amiga_name: String,
}

/// How much of a side a scan covers.
#[derive(Clone)]
pub struct ScanScope {
    pub excludes: Excludes,
    pub single: Option<SingleFile>,
    /// The keys of everything in the source, if this side is the destination.
    pub wanted: Option<HashSet<String>>,
    /// Whether to enter only the drawers in `wanted`. A destination's other drawers matter only for deleting.
    pub is_shallow: bool,
    /// The Amiga's character set, once that is known.
    pub charset: Option<Charset>,
}

impl ScanScope {
    /// Covers all of a source.
    pub fn of_source(excludes: Excludes, single: Option<SingleFile>) -> Self {
        Self { excludes, single, wanted: None, is_shallow: false, charset: None }
    }

    /// Covers the part of a destination that matters for this source.
    pub fn of_destination(&self, source: &SideListing, delete: bool) -> Self {
        Self { wanted: Some(source.nodes.keys().cloned().collect()), is_shallow: !delete, ..self.clone() }
    }

    pub fn is_source(&self) -> bool {
        self.wanted.is_none()
    }

    /// Whether this is a destination whose source has something with this key.
    pub fn wants(&self, key: &str) -> bool {
        self.wanted.as_ref().is_some_and(|wanted| wanted.contains(key))
    }

    /// Whether the scan should list the drawer with this key.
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
        let excluded = |number: usize| (format!("{number:07}"), (String::new(), LeftOut::Excluded));
        let mut side = SideListing { left_out: (1..1_000_000).map(excluded).collect(), ..SideListing::default() };
        let node = |path: &str| MirrorNode {
            entry: TreeEntry { path: path.into(), ..TreeEntry::default() },
            ..MirrorNode::default()
        };
        assert_eq!(["", "last", "one more"].map(|path| add(&mut side, node(path)).is_ok()), [true, true, false]);
    }
}
