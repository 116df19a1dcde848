//! A copy whose source and destination are both on this Amiga.

use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::fs::{TreeEntry, TreeFailure};
use protocol::{Error, Result};

use super::{End, Transport};
use crate::base::dos_error::Explain;
use crate::runtime::worker::Context;
use crate::services::fs::blocks::BlockReader;
use crate::services::fs::tree::GuardedTree;
use crate::services::fs::tree_writer::TreeWriter;

/// The memory that planning needs for each entry.
const ENTRY_BYTES: u64 = 512;
/// How often a listing checks that this memory is free.
const ENTRIES_BETWEEN_CHECKS: usize = 256;

/// Copies between two trees on this Amiga. The call must hold a lock for reading both.
pub struct LocalTransport<'c, 'a> {
    pub context: &'c mut Context<'a>,
    pub source: GuardedTree<'a>,
    pub writer: TreeWriter<'a>,
    /// The bytes written so far.
    pub done: u64,
    /// The bytes to write in all, if that is known.
    pub total: Option<u64>,
}

impl Transport for LocalTransport<'_, '_> {
    fn list(&mut self, end: End, drawer: &str) -> Result<Vec<TreeEntry>> {
        self.context.checkpoint(self.done, self.total)?;
        self.context.give_way_to_writers()?;
        let tree = if end == End::Source { &mut self.source } else { &mut self.writer.tree };
        let mut entries = Vec::new();
        tree.list(self.context, drawer, &mut |context, entry| {
            entries.push(entry);
            if entries.len() % ENTRIES_BETWEEN_CHECKS == 0 {
                context.need_memory(entries.len() as u64 * ENTRY_BYTES)?;
            }
            Ok(())
        })?;
        Ok(entries)
    }

    fn hashes(&mut self, end: End, files: &[String]) -> Result<Vec<Option<u64>>> {
        let tree = if end == End::Source { &mut self.source } else { &mut self.writer.tree };
        tree.hashes(self.context, files)
    }

    fn write(&mut self, entries: &[TreeEntry]) -> Result<Vec<TreeFailure>> {
        self.context.give_way_to_writers()?;
        let mut failures = Vec::new();
        for entry in entries {
            // After an abort, the remaining entries fail without being tried.
            if let Err(error) = self.context.check_abort().and_then(|()| self.write_entry(entry)) {
                failures.push(TreeFailure { path: entry.path.clone(), error });
            }
        }
        failures.append(&mut self.writer.commit(self.context));
        self.context.release_claims();
        Ok(failures)
    }

    fn check(&mut self, _: &Error) -> Result<()> {
        self.context.check_abort()
    }
}

impl LocalTransport<'_, '_> {
    fn write_entry(&mut self, entry: &TreeEntry) -> Result<()> {
        self.writer.write(self.context, entry, &mut |context, file, path| {
            let source = self.source.readable(&entry.path)?;
            let mut blocks = BlockReader::open_one_version(context.os, &source)?;
            while let Some(block) = blocks.next_block()? {
                // The copy may be in RAM:, so stop before memory runs out.
                context.need_memory(0)?;
                file.write(block).or_cannot("write", path)?;
                self.done += block.len() as u64;
                context.checkpoint(self.done, self.total)?;
            }
            Ok(())
        })
    }
}
