//! Copying a file or a tree in the daemon, for `fs_copy` and `peer_copy`.
//!
//! [`TreeCopy`] walks the tree a drawer at a time, and plans each with `protocol::tree`. It reaches the two sides
//! through [`Transport`]: [`local::LocalTransport`] where both are on this Amiga, and `peers::transport` otherwise.

pub(crate) mod local;
mod outcome;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

pub use outcome::CopyOutcome;
use protocol::amiga::charset::Charset;
use protocol::messages::fs::{Stamp, TreeAction, TreeEntry, TreeFailure, TreeKind};
use protocol::tree::{self, Rules, TreeListing, TreePlan};
use protocol::{Error, ErrorCode, Result};

use crate::base::limits;

/// The most content in one call of [`Transport::write`], unless that has only one file.
pub const BATCH_BYTES: u64 = 256 * 1024;
/// The most content in one call of [`Transport::hashes`], unless that has only one file.
const HASH_BATCH_BYTES: u64 = 8 << 20;
/// The limit on the total length of a batch's paths, so that they fit into one request.
const BATCH_PATH_BYTES: usize = 24 * 1024;
const BATCH_ENTRIES: usize = 256;

/// One of the two sides of a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Source,
    Destination,
}

/// Access to the two sides of a copy. Paths are relative to each side's top: the file or drawer that the caller named.
pub trait Transport {
    /// The entries of a drawer, with their names as paths.
    fn list(&mut self, end: End, drawer: &str) -> Result<Vec<TreeEntry>>;
    /// The xxHash64 of each file, or `None` for one that cannot be read.
    fn hashes(&mut self, end: End, files: &[String]) -> Result<Vec<Option<u64>>>;
    /// Writes entries at the destination, files with the source's content, and returns those that failed.
    fn write(&mut self, entries: &[TreeEntry]) -> Result<Vec<TreeFailure>>;
    /// Fails if the copy cannot or should not go on after an entry has failed with this error.
    fn check(&mut self, failure: &Error) -> Result<()>;
}

/// The caller's choices for a copy.
#[derive(Clone, Default)]
pub struct CopyOptions {
    /// Whether to overrule the w and d protection bits of objects at the destination.
    pub force: bool,
    /// Whether the drawers in the source are left out.
    pub files_only: bool,
    /// Whether a drawer that the destination has already keeps its own attributes.
    pub keeps_drawers: bool,
    /// The date that all copies get, with no comment. Without one they get the source's date and comment.
    pub fixed_date: Option<Stamp>,
}

/// One copy of a file or a tree, which records what it does in `outcome`.
pub struct TreeCopy<'a> {
    pub transport: &'a mut dyn Transport,
    /// The two tops as the caller spelt them, for messages.
    pub source: &'a str,
    pub destination: &'a str,
    /// The destination's character set, in which the transport spells the entries of both sides.
    pub charset: Charset,
    pub options: &'a CopyOptions,
    pub outcome: &'a mut CopyOutcome,
}

/// A drawer whose contents are still to be copied.
struct Subdrawer {
    /// The drawer, with the attributes that its copy is to have in the end.
    entry: TreeEntry,
    /// What the destination had there before.
    old: Option<TreeEntry>,
}

impl TreeCopy<'_> {
    /// Copies a single file. `new` describes the source, and `old` what is at the destination.
    pub fn file(&mut self, new: TreeEntry, old: Option<TreeEntry>) -> Result<()> {
        let unnamed = |entry: TreeEntry| TreeEntry { path: String::new(), ..entry };
        self.copy_entries("", Vec::from([unnamed(new)]), old.map(unnamed).into_iter().collect())?;
        match self.outcome.take_first_failure() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Copies a drawer's contents, and then gives the destination the attributes of `top`, if any.
    pub fn tree(&mut self, top: Option<TreeEntry>) -> Result<()> {
        self.copy_drawer("", 0)?;
        let update = |top| TreeEntry { path: String::new(), action: TreeAction::UPDATE, ..self.as_copied(top) };
        self.write(top.map(update).as_slice())
    }

    /// Copies a drawer's contents recursively. Returns whether it wrote anything directly in the destination drawer,
    /// which may have changed that drawer's date.
    fn copy_drawer(&mut self, path: &str, depth: usize) -> Result<bool> {
        if depth > limits::TREE_DEPTH {
            let message = format!("{path} lies more than {} drawers deep", limits::TREE_DEPTH);
            return Err(Error::new(ErrorCode::FAILED, message).hint("Copy that drawer by itself"));
        }
        let source_entries = self.transport.list(End::Source, path)?;
        let destination_entries = self.transport.list(End::Destination, path)?;
        let (subdrawers, has_written) = self.copy_entries(path, source_entries, destination_entries)?;
        // A subdrawer gets its attributes after its contents, since filling it changes its date.
        let mut updates = Vec::new();
        for Subdrawer { entry, old } in subdrawers {
            let has_changed = match self.copy_drawer(&entry.path, depth + 1) {
                Ok(has_changed) => has_changed,
                Err(error) => {
                    self.fail(error)?;
                    continue;
                }
            };
            let needs_update = match old {
                Some(_) if self.options.keeps_drawers => false,
                Some(old) => has_changed || tree::attributes_differ(&entry, &old),
                None => true,
            };
            if needs_update {
                updates.push(TreeEntry { action: TreeAction::UPDATE, ..entry });
            }
        }
        self.write(&updates)?;
        Ok(has_written || !updates.is_empty())
    }

    /// Plans and writes the entries of one drawer. Returns the drawers among them, and whether it wrote anything.
    fn copy_entries(
        &mut self,
        drawer: &str,
        mut source_entries: Vec<TreeEntry>,
        destination_entries: Vec<TreeEntry>,
    ) -> Result<(Vec<Subdrawer>, bool)> {
        if self.options.files_only {
            source_entries.retain(|entry| ![TreeKind::DRAWER, TreeKind::LINKED_DRAWER].contains(&entry.kind));
        }
        if self.options.fixed_date.is_some() {
            source_entries = source_entries.into_iter().map(|entry| self.as_copied(entry)).collect();
        }
        let source = listing(self.charset, drawer, source_entries);
        let destination = listing(self.charset, drawer, destination_entries);

        let rules = Rules { force: self.options.force, ..Rules::default() };
        let mut plan = TreePlan::new(&source, &destination, &rules)?;
        let is_equal = self.compare(plan.compare.iter().map(|key| (*source.nodes[key]).clone()).collect())?;
        plan.sort_compared(is_equal, &destination, &rules);

        for (path, reason) in &plan.skipped {
            self.outcome.leave_out(&tree::join(self.source, path), reason);
        }
        for TreeFailure { path, error } in plan.failed {
            let path = tree::join(self.destination, &path);
            self.fail(Error { message: format!("{path}: {}", error.message), ..error.about(path) })?;
        }

        let step = |action, entry: &TreeEntry| TreeEntry { action, ..entry.clone() };
        let mut steps: Vec<_> =
            plan.clear.iter().map(|key| step(TreeAction::DELETE, &destination.nodes[key])).collect();
        steps.extend(plan.create.iter().chain(&plan.copy).map(|key| step(TreeAction::PUT, &source.nodes[key])));
        for key in &plan.same {
            let (new, old) = (&source.nodes[key], &destination.nodes[key]);
            if self.may_update(new, old)? {
                self.outcome.count_unchanged(new);
                if tree::attributes_differ(new, old) {
                    steps.push(step(TreeAction::UPDATE, new));
                }
            }
        }
        let failed = self.write_steps(&steps)?;

        let mut subdrawers = Vec::new();
        for key in plan.create.iter().chain(&plan.drawers) {
            let mut entry = (*source.nodes[key]).clone();
            let old = destination.entry(key).cloned();
            if entry.kind != TreeKind::DRAWER || failed.contains(&entry.path) {
                continue;
            }
            // A protected drawer keeps its own bits and comment.
            if let Some(old) = &old
                && !self.options.keeps_drawers
                && !self.may_update(&entry, old)?
            {
                entry.bits = old.bits;
                entry.comment = old.comment.clone();
            }
            subdrawers.push(Subdrawer { entry, old });
        }
        Ok((subdrawers, !steps.is_empty()))
    }

    /// An entry of the source, with the attributes that its copy gets.
    fn as_copied(&self, entry: TreeEntry) -> TreeEntry {
        match &self.options.fixed_date {
            Some(date) => TreeEntry { date: Some(date.clone()), comment: String::new(), ..entry },
            None => entry,
        }
    }

    /// For each file, whether both sides have the same content.
    fn compare(&mut self, files: Vec<TreeEntry>) -> Result<Vec<bool>> {
        let mut is_equal = Vec::new();
        for batch in batches(&files, HASH_BATCH_BYTES) {
            let paths: Vec<String> = batch.iter().map(|file| file.path.clone()).collect();
            let source_hashes = self.transport.hashes(End::Source, &paths)?;
            let destination_hashes = self.transport.hashes(End::Destination, &paths)?;
            let hash = |hashes: &[Option<u64>], index: usize| hashes.get(index).copied().flatten();
            for index in 0..paths.len() {
                let source_hash = hash(&source_hashes, index);
                is_equal.push(source_hash.is_some() && source_hash == hash(&destination_hashes, index));
            }
        }
        Ok(is_equal)
    }

    /// Whether an object may get the source's bits and comment. If its protection forbids that, a failure is recorded.
    fn may_update(&mut self, new: &TreeEntry, old: &TreeEntry) -> Result<bool> {
        if self.options.force || !tree::is_protected(old) || (new.bits == old.bits && new.comment == old.comment) {
            return Ok(true);
        }
        let path = tree::join(self.destination, &new.path);
        let error = Error::new(ErrorCode::PROTECTED, format!("{path} is protected, so it keeps its own attributes"));
        self.fail(error.about(path).hint("`force` overrides that"))?;
        Ok(false)
    }

    fn write(&mut self, steps: &[TreeEntry]) -> Result<()> {
        self.write_steps(steps).map(drop)
    }

    /// Writes the steps in batches, records the results, and returns the paths of the steps that failed.
    fn write_steps(&mut self, steps: &[TreeEntry]) -> Result<Vec<String>> {
        let mut failed = Vec::new();
        for batch in batches(steps, BATCH_BYTES) {
            let failures = self.transport.write(batch)?;
            for file in batch.iter().filter(|entry| has_content(entry)) {
                if failures.iter().all(|failure| failure.path != file.path) {
                    self.outcome.count_written(file);
                }
            }
            for TreeFailure { path, error } in failures {
                failed.push(path);
                self.fail(error)?;
            }
        }
        Ok(failed)
    }

    /// Records an entry's failure so that the copy can go on. Returns an error if the cause would stop the rest too.
    fn fail(&mut self, error: Error) -> Result<()> {
        self.transport.check(&error)?;
        if [ErrorCode::BUSY, ErrorCode::CANCELLED].contains(&error.code) {
            return Err(error);
        }
        self.outcome.fail(error);
        Ok(())
    }
}

/// Whether writing this entry needs a file's content.
pub fn has_content(entry: &TreeEntry) -> bool {
    entry.action == TreeAction::PUT && entry.kind == TreeKind::FILE
}

/// The entries of `drawer` as a listing, with paths relative to the top.
///
/// The entries are boxed, since a listing's map moves them about.
fn listing(charset: Charset, drawer: &str, entries: Vec<TreeEntry>) -> TreeListing<Box<TreeEntry>> {
    let mut listing = TreeListing::new(charset);
    for mut entry in entries {
        if !drawer.is_empty() {
            entry.path = tree::join(drawer, &entry.path);
        }
        listing.add(Box::new(entry));
    }
    listing
}

/// Cuts entries into batches with at most `max_bytes` of content. A larger file is a batch by itself.
fn batches(entries: &[TreeEntry], max_bytes: u64) -> Vec<&[TreeEntry]> {
    let mut batches = Vec::new();
    let mut start = 0;
    let mut bytes = 0_u64;
    let mut path_bytes = 0;
    for (index, entry) in entries.iter().enumerate() {
        let size = if has_content(entry) { entry.size } else { 0 };
        let is_full =
            bytes.saturating_add(size) > max_bytes || path_bytes > BATCH_PATH_BYTES || index - start == BATCH_ENTRIES;
        if is_full && index > start {
            batches.push(&entries[start..index]);
            start = index;
            bytes = 0;
            path_bytes = 0;
        }
        bytes += size;
        path_bytes += entry.path.len();
    }
    if start < entries.len() {
        batches.push(&entries[start..]);
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_is_a_batch_by_itself() {
        let files = [11, 4, 6, 1, 11, 0, 0].map(|size| TreeEntry { size, ..TreeEntry::default() });
        let lengths: Vec<usize> = batches(&files, 10).iter().map(|batch| batch.len()).collect();
        assert_eq!(lengths, [1, 2, 1, 1, 2]);
    }
}
