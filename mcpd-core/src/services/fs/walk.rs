//! Walking a tree without following links, one entry in memory at a time.

use alloc::borrow::Cow;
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
        Ok(self.next_info()?.map(|info| self.entry_of(info)))
    }

    /// The next entry without its paths, which take time to make.
    #[inline]
    pub fn next_info(&mut self) -> Result<Option<FileInfo>> {
        while let Some((entries, _)) = self.open.last_mut() {
            if let Some(info) = entries.next_info()? {
                return Ok(Some(info));
            }
            self.open.pop();
        }
        Ok(None)
    }

    /// Adds its paths to the entry that was just found.
    pub fn entry_of(&self, info: FileInfo) -> WalkEntry {
        WalkEntry { path: self.path_of(&info), relative: self.relative_path_of(&info).into_owned(), info }
    }

    /// The path of the entry that was just found.
    pub fn path_of(&self, info: &FileInfo) -> Path {
        self.open[self.depth() - 1].0.current().join(&info.name)
    }

    /// Its path below the top of the walk.
    pub fn relative_path_of<'i>(&self, info: &'i FileInfo) -> Cow<'i, [u8]> {
        match &self.open[self.depth() - 1].1[..] {
            [] => Cow::Borrowed(&info.name),
            drawer => Cow::Owned([drawer, b"/", &info.name].concat()),
        }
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
