//! Walking a tree without following links, one entry in memory at a time.

use alloc::vec::Vec;
use alloc::{format, vec};

use protocol::{Error, Result};

use crate::dos_error::{DosError, Explain};
use crate::limits;
use crate::path::Path;
use crate::platform::{Drawer, FileInfo, Files};

pub struct Found {
    pub path: Path,
    /// The path below the top of the walk.
    pub relative: Vec<u8>,
    pub info: FileInfo,
}

pub enum Step {
    /// The next entry. The walk goes into it only if told to.
    Entry(Found),
    /// All inside this drawer has been visited.
    Left(Found),
}

pub struct Walk<'a> {
    files: &'a dyn Files,
    top: Path,
    open: Vec<(Drawer<'a>, Option<Found>)>,
}

impl<'a> Walk<'a> {
    pub fn new(files: &'a dyn Files, top: &Path) -> Result<Self> {
        Ok(Self { files, top: top.clone(), open: vec![(files.list(top).or_cannot("list", top)?, None)] })
    }

    /// 1 for the entries of the top drawer.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Visits the contents of the drawer that was just found.
    pub fn enter(&mut self, drawer: Found) -> Result<()> {
        if self.depth() >= limits::TREE_DEPTH {
            return Err(too_deep("list", &drawer.path));
        }
        let entries = self.files.list(&drawer.path).or_cannot("list", &drawer.path)?;
        self.open.push((entries, Some(drawer)));
        Ok(())
    }

    pub fn step(&mut self) -> Result<Option<Step>> {
        let Some((entries, drawer)) = self.open.last_mut() else { return Ok(None) };
        let drawer = drawer.as_ref();
        let drawer_path = drawer.map_or(&self.top, |drawer| &drawer.path);
        let Some(info) = entries.next().transpose().or_cannot("list", drawer_path)? else {
            return Ok(self.open.pop().and_then(|(_, drawer)| drawer).map(Step::Left));
        };
        let relative = match drawer {
            Some(drawer) => [&drawer.relative[..], b"/", &info.name].concat(),
            None => info.name.clone(),
        };
        Ok(Some(Step::Entry(Found { path: drawer_path.join(&info.name), relative, info })))
    }
}

/// The error for a drawer that is further down than a walk goes.
pub fn too_deep(action: &str, drawer: &Path) -> Error {
    let hint = format!("One call goes {} levels down, so deal with that part first", limits::TREE_DEPTH);
    DosError::TOO_MANY_LEVELS.while_trying(action, drawer).hint(hint)
}
