//! Finding, listing and reading what is below a root, without following a link or reaching the daemon's own files.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::messages::fs::{TreeEntry, TreeKind};
use protocol::{Error, ErrorCode, Result};
use xxhash_rust::xxh64::xxh64;

use super::access::{self, Guard};
use super::assigns::{self, MergedDrawer};
use super::blocks::BlockReader;
use super::leftovers::notice_leftover;
use crate::base::dos_error::{DosError, Explain};
use crate::base::path::{MAX_DOS_PATH, Path};
use crate::base::text;
use crate::platform::{FileInfo, FileKind, FileOpenMode, Files};
use crate::runtime::files::leftovers::{self, Leftover};
use crate::runtime::files::replace::Replacement;
use crate::runtime::files::{self, capacity};
use crate::runtime::worker::Context;

/// The size below which a file is hashed from one buffer.
const SMALL_FILE_BYTES: usize = 16 << 10;

/// The callback that receives the entries of a drawer.
pub type Visitor<'v, 'a> = &'v mut dyn FnMut(&mut Context<'a>, TreeEntry) -> Result<()>;

/// A file or drawer, called the root, and guarded access to what lies below it.
pub struct GuardedTree<'a> {
    files: &'a dyn Files,
    /// The real path of the root, which need not exist. A multi-assign has one for each of its drawers.
    pub roots: Vec<Path>,
    pub guard: Guard,
    /// The last drawer that was found to exist with no link in its path, cached to save checking it again.
    checked_drawer: Option<Path>,
}

impl<'a> GuardedTree<'a> {
    /// Opens the tree at `root`, which may itself be reached through links and assigns.
    pub fn open(files: &'a dyn Files, parameter: &str, root: &str) -> Result<Self> {
        Self::at(files, &access::on_disk(files, parameter, root)?)
    }

    /// Like [`Self::open`], for a path that is known to be on a file system.
    pub fn at(files: &'a dyn Files, root: &Path) -> Result<Self> {
        let guard = Guard::new(files)?;
        Ok(Self { files, roots: guard.admit_all(files, root)?, guard, checked_drawer: None })
    }

    /// The root that DOS finds first.
    pub fn root(&self) -> &Path {
        &self.roots[0]
    }

    /// The roots as text.
    pub fn real_paths(&self) -> Vec<String> {
        self.roots.iter().map(|root| text::decode(root.as_bytes())).collect()
    }

    /// Validates a path relative to the root and returns the full path. An empty path means the root.
    ///
    /// Only the last name in the result can be a link, and the object need not exist.
    pub fn place(&mut self, relative: &str) -> Result<Path> {
        if relative.is_empty() {
            return Ok(self.root().clone());
        }
        let encoded = text::encode_borrowing("path", relative)?;
        if !is_relative_path(&encoded) {
            return Err(Error::invalid("path", format!("{relative:?} is not a valid path below {}", self.root())));
        }

        let path = self.roots[self.root_of(&encoded)].join(&encoded);
        if path.as_bytes().len() >= MAX_DOS_PATH {
            return Err(Error::invalid("path", format!("A path can have at most {} characters", MAX_DOS_PATH - 1)));
        }
        let (drawer, name) = path.split_bytes().unwrap_or_default();
        if self.guard.covers(&path) || Leftover::named(name).is_some() {
            let message = format!("{path} is one of the daemon's own files");
            return Err(Error::new(ErrorCode::DENIED, message).about(path.to_string()));
        }
        capacity::require_whole_names(self.files, &path)?;

        if self.checked_drawer.as_ref().is_none_or(|checked| checked.as_bytes() != drawer) {
            let drawer = Path::from_bytes(drawer);
            if !self.exists(&drawer)? {
                return Err(DosError::DIR_NOT_FOUND.while_trying("reach", &path));
            }
            self.checked_drawer = Some(drawer);
        }
        Ok(path)
    }

    /// The index of the first root that has this object, or else of the first that has its drawer.
    fn root_of(&self, relative: &[u8]) -> usize {
        if self.roots.len() == 1 {
            return 0;
        }
        let exists = |path: &Path| self.files.examine(path).is_ok();
        let has_object = |root: &Path| exists(&root.join(relative));
        let has_drawer = |root: &Path| root.join(relative).split().is_some_and(|(drawer, _)| exists(&drawer));
        self.roots.iter().position(has_object).or_else(|| self.roots.iter().position(has_drawer)).unwrap_or(0)
    }

    /// The full path of an object that is to be deleted. It fails if several drawers of a multi-assign have the name.
    pub fn unambiguous(&mut self, relative: &str) -> Result<Path> {
        let path = self.place(relative)?;
        if self.roots.len() == 1 {
            return Ok(path);
        }
        let encoded = text::encode("path", relative)?;
        let mut found: Vec<Path> = self.roots.iter().map(|root| root.join(&encoded)).collect();
        found.retain(|candidate| files::name_exists(self.files, candidate));
        if found.len() > 1 { Err(assigns::ambiguous(&path, &found)) } else { Ok(path) }
    }

    /// Whether an object exists at this full path. A link to an object is an error, and a dangling link counts as
    /// absent.
    pub fn exists(&self, path: &Path) -> Result<bool> {
        match files::real_path(self.files, path).found().or_cannot("reach", path)? {
            Some(real) if !real.is_same(path) => Err(link_error(path)),
            real => Ok(real.is_some()),
        }
    }

    /// The full path of a file or drawer that exists and is not a link.
    pub fn existing(&mut self, relative: &str) -> Result<Path> {
        let path = self.place(relative)?;
        if self.exists(&path)? { Ok(path) } else { Err(DosError::OBJECT_NOT_FOUND.while_trying("find", &path)) }
    }

    /// The full path of a file to read. It may be a hard link, but not a soft link.
    pub fn readable(&mut self, relative: &str) -> Result<Path> {
        let path = self.place(relative)?;
        let real = files::real_path(self.files, &path).or_cannot("read", &path)?;
        let is_hard_link = || files::entry_of(self.files, &path).is_some_and(|entry| entry.kind == FileKind::File);
        if real.is_same(&path) {
            Ok(path)
        } else if is_hard_link() {
            self.guard.admit(self.files, &path)
        } else {
            Err(link_error(&path))
        }
    }

    /// Describes the root, if it exists.
    pub fn top(&self) -> Result<Option<TreeEntry>> {
        let info = self.files.examine(self.root()).found().or_cannot("examine", self.root())?;
        Ok(info.as_ref().map(entry))
    }

    /// Calls `visit` with each entry of a drawer, with its name as its path.
    ///
    /// Leftovers of replacements are hidden. One that is a file's only copy is listed as guarded, as the daemon's files
    /// are.
    pub fn list(&mut self, context: &mut Context<'a>, relative: &str, visit: Visitor<'_, 'a>) -> Result<()> {
        self.existing(relative)?;
        let encoded = text::encode("path", relative)?;
        let drawers = match relative {
            "" => self.roots.clone(),
            _ => assigns::below(self.files, &self.roots[self.root_of(&encoded)..], &encoded)?,
        };
        let mut drawer = MergedDrawer::open(self.files, drawers)?;
        while let Some(info) = drawer.next_info()? {
            let path = drawer.current().join(&info.name);
            let leftover = Leftover::named(&info.name);
            if leftover == Some(Leftover::SetAside) && leftovers::is_only_copy(self.files, &path) {
                visit(context, TreeEntry { kind: TreeKind::GUARDED, ..entry(&info) })?;
            } else if leftover.is_some() {
                notice_leftover(context, &path, &info);
            } else if self.guard.covers(&path) {
                visit(context, TreeEntry { kind: TreeKind::GUARDED, ..entry(&info) })?;
            } else {
                visit(context, entry(&info))?;
            }
        }
        Ok(())
    }

    /// The xxHash64 of each file, or `None` for one that cannot be read. The call must hold a lock for reading.
    pub fn hashes(&mut self, context: &mut Context<'a>, files: &[String]) -> Result<Vec<Option<u64>>> {
        let mut hashes = Vec::new();
        let mut buffer = files::buffer(SMALL_FILE_BYTES)?;
        for relative in files {
            context.give_way_to_writers()?;
            hashes.push(self.readable(relative).and_then(|path| xxh64_through(context, &path, &mut buffer)).ok());
            context.check_abort()?;
        }
        Ok(hashes)
    }

    /// Clears the cached drawer. Call this when a drawer may have been deleted.
    pub fn forget_checked_drawer(&mut self) {
        self.checked_drawer = None;
    }
}

/// Whether a path has no colon, no NUL and no empty name, so that it cannot lead out of a drawer.
fn is_relative_path(path: &[u8]) -> bool {
    let mut previous = b'/';
    for &byte in path {
        if byte == b':' || byte == 0 || (byte == b'/' && previous == b'/') {
            return false;
        }
        previous = byte;
    }
    previous != b'/'
}

/// The xxHash64 of a file.
pub fn xxh64_of(context: &mut Context<'_>, path: &Path) -> Result<u64> {
    Ok(BlockReader::open(context.os, path, u64::MAX)?.xxh64(context)?.0)
}

/// The same, and quicker for one of many files that fit `buffer`.
fn xxh64_through(context: &mut Context<'_>, path: &Path, buffer: &mut [u8]) -> Result<u64> {
    let mut file = context.os.open(path, FileOpenMode::Existing).or_cannot("read", path)?;
    if file.size().or_cannot("measure", path)? >= buffer.len() as u64 {
        drop(file);
        return xxh64_of(context, path);
    }
    let count = files::fill(&mut *file, buffer).or_cannot("read", path)?;
    Ok(xxh64(&buffer[..count], 0))
}

/// Fails unless the closed new content of a replacement reads back with this xxHash64.
pub fn check_xxh64(context: &mut Context<'_>, replacement: &Replacement<'_>, expected: u64) -> Result<()> {
    if xxh64_of(context, replacement.new_path())? == expected { Ok(()) } else { Err(replacement.mismatch()) }
}

/// Describes an object, with its name as its path.
pub fn entry(info: &FileInfo) -> TreeEntry {
    let (kind, link) = match info.kind {
        FileKind::File => (TreeKind::FILE, String::new()),
        FileKind::Drawer => (TreeKind::DRAWER, String::new()),
        FileKind::LinkedDrawer => (TreeKind::LINKED_DRAWER, String::new()),
        FileKind::SoftLink => (TreeKind::LINK, text::decode(&info.link)),
    };
    TreeEntry {
        path: text::decode(&info.name),
        kind,
        size: info.size,
        bits: info.protection,
        date: Some(info.date.into()),
        comment: text::decode(&info.comment),
        link,
        ..TreeEntry::default()
    }
}

fn link_error(path: &Path) -> Error {
    Error::new(ErrorCode::FAILED, format!("{path} is a link, or lies behind one"))
        .about(path.to_string())
        .hint("Links inside a tree are not followed; delete the link first")
}
