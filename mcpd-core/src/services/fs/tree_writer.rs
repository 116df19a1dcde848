//! Writing entries with their attributes below a root, safely. Every copy of a tree to an Amiga ends here: a mirror, a
//! copy on the Amiga or from a peer, and an unpacked archive.
//!
//! A drawer comes before its contents, and its attributes after them, since writing in it changes its date.

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::fs::{TreeAction, TreeEntry, TreeFailure, TreeKind};
use protocol::{Error, ErrorCode, Result};

use super::tree::{GuardedTree, check_xxh64};
use crate::base::dos_error::{DosError, DosResult, Explain};
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{File, Files};
use crate::runtime::files::replace::{FileAttributes, Neighbours, Replacement, ReplacementBatch, discard};
use crate::runtime::files::{self, leftovers};
use crate::runtime::tables::file_locks::LockAccess;
use crate::runtime::worker::Context;

/// The size above which a replacement is noted, so that its partial file is cleared away after a crash.
const NOTE_ABOVE_BYTES: u64 = super::blocks::BLOCK;

/// The largest file that is created under a claim on its whole drawer.
const QUICK_BYTES: u64 = 64 << 10;

/// The callback that writes a file's content. It gets the open file, and the path that the file is to have.
pub type Content<'c, 'a> = &'c mut dyn FnMut(&mut Context<'a>, &mut dyn File, &Path) -> Result<()>;

/// Creates, updates and deletes the entries of a tree.
pub struct TreeWriter<'a> {
    files: &'a dyn Files,
    pub tree: GuardedTree<'a>,
    /// Whether to overrule the w and d protection bits of existing objects.
    force: bool,
    /// Whether the content comes from this Amiga, so that writing a file never waits for the network.
    has_local_source: bool,
    /// What the temporary name of a quickly created file has in place of a hash of its own.
    fingerprint: Option<String>,
    /// The replacements that are written but not yet swapped in.
    batch: ReplacementBatch<'a>,
}

impl<'a> TreeWriter<'a> {
    pub fn new(files: &'a dyn Files, tree: GuardedTree<'a>, force: bool) -> Self {
        Self { files, tree, force, has_local_source: false, fingerprint: None, batch: ReplacementBatch::default() }
    }

    /// A writer of content that comes from this Amiga.
    pub fn for_local_source(files: &'a dyn Files, tree: GuardedTree<'a>, force: bool) -> Self {
        Self { has_local_source: true, ..Self::new(files, tree, force) }
    }

    /// Does what the entry's action says. `content` is called only for a file that is put.
    pub fn write(&mut self, context: &mut Context<'a>, entry: &TreeEntry, content: Content<'_, 'a>) -> Result<()> {
        let attributes = FileAttributes::from_wire(entry.bits, entry.date.as_ref(), &entry.comment)?;
        match (entry.action, entry.kind) {
            (TreeAction::DELETE, _) => self.delete(context, &entry.path),
            (TreeAction::UPDATE, _) => self.update(context, &entry.path, &attributes),
            (TreeAction::PUT, TreeKind::DRAWER) => self.drawer(context, &entry.path),
            (TreeAction::PUT, TreeKind::LINK) => self.link(context, &entry.path, &entry.link),
            (TreeAction::PUT, TreeKind::FILE) => {
                self.checked_file(context, &entry.path, (entry.size, &attributes), entry.xxh64, content)
            }
            _ => Err(Error::new(ErrorCode::NOT_CAPABLE, "This daemon cannot write such an entry")),
        }
    }

    /// Creates or replaces a file of about `size` bytes. Swapping it in can still fail later, which [`Self::commit`]
    /// reports.
    pub fn file(
        &mut self,
        context: &mut Context<'a>,
        relative: &str,
        (size, attributes): (u64, &FileAttributes),
        content: Content<'_, 'a>,
    ) -> Result<()> {
        self.checked_file(context, relative, (size, attributes), None, content)
    }

    /// Like [`Self::file`], but if `xxh64` is given, the new content must read back with that hash.
    fn checked_file(
        &mut self,
        context: &mut Context<'a>,
        relative: &str,
        (size, attributes): (u64, &FileAttributes),
        xxh64: Option<u64>,
        content: Content<'_, 'a>,
    ) -> Result<()> {
        let path = self.tree.place(relative)?;
        let mut replacement = self.begin_replacement(context, &path, size)?;
        if size > NOTE_ABOVE_BYTES {
            replacement.note();
        }
        let mut file = replacement.create()?;
        content(context, &mut *file, &path)?;
        file.close().or_cannot("write", &path)?;
        if let Some(xxh64) = xxh64 {
            check_xxh64(context, &replacement, xxh64)?;
        }
        self.batch.add(context.os, relative, replacement, attributes)
    }

    /// Claims a file of about `size` bytes, and starts to replace or create it.
    fn begin_replacement(&mut self, context: &mut Context<'a>, path: &Path, size: u64) -> Result<Replacement<'a>> {
        let is_quick = self.has_local_source && size <= QUICK_BYTES && self.batch.is_empty();
        // `exists` fails for a link.
        if is_quick && context.try_claim_drawer_of(path) && !self.tree.exists(path)? {
            // Another Amiga may be writing to the same network volume, so the name is this daemon's own.
            let own = || format!("{:016x}", context.tables(|tables| tables.daemon_id));
            return Replacement::begin_alone_in_drawer(self.files, path, self.fingerprint.get_or_insert_with(own));
        }
        self.batch.claim(context, path, size)?;
        self.tree.exists(path)?;
        Replacement::begin_with(self.files, path, self.force)
    }

    /// Makes a drawer, unless there is one.
    pub fn drawer(&mut self, context: &mut Context<'a>, relative: &str) -> Result<()> {
        let files = self.files;
        let path = self.tree.place(relative)?;
        let is_there =
            |tree: &GuardedTree<'_>| Ok(tree.exists(&path)? && files.examine(&path).is_ok_and(|info| info.is_drawer()));
        if is_there(&self.tree)? {
            return Ok(());
        }
        self.batch.claim(context, &path, 0)?;
        match self.create_and_rename(&path, &|new| files::make_drawer(files, new)) {
            // Another call got there first.
            Err(DosError::OBJECT_EXISTS) if is_there(&self.tree)? => Ok(()),
            made => made.or_cannot("make the drawer", &path),
        }
    }

    /// Makes a soft link, whose name must be free.
    pub fn link(&mut self, context: &mut Context<'a>, relative: &str, target: &str) -> Result<()> {
        let files = self.files;
        let path = self.tree.place(relative)?;
        let target = text::encode_c("link", target)?;
        self.tree.guard.admit_name(files, &path)?;
        self.batch.claim(context, &path, 0)?;
        self.create_and_rename(&path, &|new| files.make_soft_link(new, &target)).or_cannot("make the link", &path)
    }

    /// Creates a drawer or a link under a temporary name and then renames it, since a rename neither follows nor
    /// destroys an object that already has the name.
    fn create_and_rename(&self, path: &Path, create: &dyn Fn(&Path) -> DosResult<()>) -> DosResult<()> {
        let new = Neighbours::of(path)?.new;
        discard(self.files, &new)?;
        create(&new)?;
        let renamed = self.files.rename(&new, path);
        if renamed.is_err() {
            let _ = self.files.delete(&new);
        }
        renamed
    }

    /// Gives a file or drawer these attributes, and the letter case of `relative`.
    pub fn update(&mut self, context: &mut Context<'a>, relative: &str, attributes: &FileAttributes) -> Result<()> {
        self.batch.commit(context);
        let files = self.files;
        let path = self.tree.place(relative)?;
        // Drawers are not claimed: that would wait for every writer below, and no replacement takes a drawer's name
        // away.
        if !files.examine(&path).is_ok_and(|info| info.is_drawer()) {
            context.claim(&path)?;
        }
        self.tree.existing(relative)?;

        let info = files.examine(&path).or_cannot("examine", &path)?;
        if !relative.is_empty()
            && let Some((drawer, name)) = path.split()
            && name != info.name
        {
            files.rename(&drawer.join(&info.name), &path).or_cannot("rename", &path)?;
        }
        if attributes.comment.is_empty() && !info.comment.is_empty() {
            files.set_comment(&path, &CString::default()).or_cannot("set the comment of", &path)?;
        }
        attributes.apply(files, &path).or_cannot("set the attributes of", &path)
    }

    /// Deletes a file, a link or an empty drawer, if it is there.
    pub fn delete(&mut self, context: &mut Context<'a>, relative: &str) -> Result<()> {
        self.batch.commit(context);
        let files = self.files;
        let path = self.tree.unambiguous(relative)?;
        self.tree.guard.admit_name(files, &path)?;
        self.tree.forget_checked_drawer();
        context.lock_files(LockAccess::InPlace, Vec::from([path.clone()]))?;

        let delete = || match files.delete(&path) {
            // Not for a link, since `discard` clears protection bits, which would follow it.
            Err(error) if error.is_protection() && self.force && self.tree.exists(&path).is_ok() => {
                discard(files, &path)
            }
            deleted => deleted.found().map(drop),
        };
        let deleted = match delete() {
            Err(DosError::DIRECTORY_NOT_EMPTY) => leftovers::discard_all(files, &path).and_then(|()| delete()),
            deleted => deleted,
        };
        deleted.or_cannot("delete", &path)
    }

    /// Swaps in the files written so far. Returns the replacements that have failed since the last call.
    pub fn commit(&mut self, context: &mut Context<'a>) -> Vec<TreeFailure> {
        self.batch.commit(context);
        core::mem::take(&mut self.batch.failures)
    }

    /// Like [`Self::commit`], and then flushes everything to the disk.
    pub fn finish(mut self, context: &mut Context<'a>) -> Result<Vec<TreeFailure>> {
        let failures = self.commit(context);
        if self.has_local_source {
            // A whole drawer may be claimed, and flushing can take long.
            context.release_claims();
        }
        for root in &self.tree.roots {
            files::flush(self.files, root)?;
        }
        Ok(failures)
    }
}
