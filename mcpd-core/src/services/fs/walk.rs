//! Walking a tree without following links, one entry in memory at a time.

use alloc::vec::Vec;
use alloc::{format, vec};

use protocol::{Error, Result};

use super::assigns::MergedDrawer;
use crate::base::dos_error::DosError;
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::{FileInfo, Files};

/// A file, drawer or link that a walk has found.
#[derive(Clone)]
pub struct WalkEntry {
    pub path: Path,
    /// The path below the top of the walk.
    pub relative: Vec<u8>,
    pub info: FileInfo,
}

/// A depth-first walk, in which the caller decides which drawers to enter.
pub struct TreeWalk<'a> {
    /// The drawers that are being listed, outermost first, each with its path below the top.
    open: Vec<(MergedDrawer<'a>, Vec<u8>)>,
}

impl<'a> TreeWalk<'a> {
    /// Starts a walk at the drawer `top`, which has several paths if it is a multi-assign.
    pub fn new(files: &'a dyn Files, top: Vec<Path>) -> Result<Self> {
        Ok(Self { open: vec![(MergedDrawer::open(files, top)?, Vec::new())] })
    }

    /// The depth of the current entry, which is 1 for the entries of the top drawer.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Visits the contents of the drawer that was just found. The caller keeps within [`limits::TREE_DEPTH`].
    pub fn enter(&mut self, drawer: WalkEntry) -> Result<()> {
        let inner = self.open_inner(&drawer)?;
        self.open.push((inner, drawer.relative));
        Ok(())
    }

    /// Whether the drawer that was just found is known to be empty.
    pub fn is_empty(&self, drawer: &WalkEntry) -> bool {
        matches!(self.open_inner(drawer).and_then(|mut inner| inner.next_entry()), Ok(None))
    }

    /// The next entry. The walk descends into a drawer only if [`Self::enter`] is called.
    pub fn next_entry(&mut self) -> Result<Option<WalkEntry>> {
        while let Some((entries, drawer)) = self.open.last_mut() {
            if let Some((path, info)) = entries.next_entry()? {
                let relative =
                    if drawer.is_empty() { info.name.clone() } else { [drawer, &b"/"[..], &info.name].concat() };
                return Ok(Some(WalkEntry { path, relative, info }));
            }
            self.open.pop();
        }
        Ok(None)
    }

    fn open_inner(&self, drawer: &WalkEntry) -> Result<MergedDrawer<'a>> {
        self.open[self.depth() - 1].0.open_inner(&drawer.info.name)
    }
}

/// The error for a drawer that is further down than a walk goes.
pub fn too_deep(action: &str, drawer: &Path) -> Error {
    let hint = format!("One call goes {} levels down, so deal with that part first", limits::TREE_DEPTH);
    DosError::TOO_MANY_LEVELS.while_trying(action, drawer).hint(hint)
}
