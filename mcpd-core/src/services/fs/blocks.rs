//! Reading a file of any size through one buffer.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use data_encoding::HEXLOWER;
use protocol::Result;
use protocol::messages::fs::ContentHasher;
use sha2::{Digest, Sha256};

use super::version::{self, FileVersion};
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::platform::{File, FileOpenMode, Files, Platform};
use crate::runtime::files;
use crate::runtime::worker::Context;

/// The most bytes that are read in one DOS call.
pub const BLOCK: u64 = 256 * 1024;

/// Reads a file from its start, one block at a time.
pub struct BlockReader<'a> {
    file: Box<dyn File + 'a>,
    path: &'a Path,
    buffer: Vec<u8>,
    /// The version that the file must still have when its last block has been read.
    version: Option<Box<FileVersion>>,
    /// Bytes read so far.
    pub done: u64,
    /// Bytes to read.
    pub total: u64,
}

impl<'a> BlockReader<'a> {
    /// Opens a file to read at most `length` bytes of it.
    pub fn open(files: &'a dyn Files, path: &'a Path, length: u64) -> Result<Self> {
        let mut file = files.open(path, FileOpenMode::Existing).or_cannot("read", path)?;
        let total = file.size().or_cannot("measure", path)?.min(length);
        Ok(Self { file, path, buffer: files::buffer(total.min(BLOCK) as usize)?, version: None, done: 0, total })
    }

    /// Opens a file to read all of it. Reading fails if a program writes it meanwhile.
    pub fn open_one_version(os: &'a dyn Platform, path: &'a Path) -> Result<Self> {
        let mut blocks = Self::open(os, path, u64::MAX)?;
        // No write can come between the bytes of one DOS call.
        if blocks.total > BLOCK {
            blocks.version = Some(Box::new(FileVersion::of(os, &mut *blocks.file, path, 0)?));
        }
        Ok(blocks)
    }

    /// Starts at `offset` instead. The blocks end where they would have ended. Not for [`Self::open_one_version`].
    pub fn skip_to(&mut self, offset: u64) -> Result<()> {
        if offset > self.total {
            return Err(version::changed(self.path));
        }
        if offset != self.done {
            self.file.seek(offset).or_cannot("read", self.path)?;
            self.done = offset;
        }
        Ok(())
    }

    /// The next block, or `None` at the end. Fails if the file has shrunk.
    pub fn next_block(&mut self) -> Result<Option<&[u8]>> {
        let wanted = (self.total - self.done).min(BLOCK - self.done % BLOCK) as usize;
        let count = files::fill(&mut *self.file, &mut self.buffer[..wanted]).or_cannot("read", self.path)?;
        if count < wanted {
            return Err(version::changed(self.path));
        }

        self.done += count as u64;
        if let Some(version) = &mut self.version {
            version.note(&self.buffer[..count]);
        }
        if let Some(version) = self.version.take_if(|_| self.done == self.total) {
            version.confirm(&mut *self.file, self.path)?;
        }
        Ok(Some(&self.buffer[..count]).filter(|block| !block.is_empty()))
    }

    /// Calls `take` with every block, reports progress, and returns the number of bytes read.
    pub fn for_each(mut self, context: &mut Context<'_>, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<u64> {
        while let Some(block) = self.next_block()? {
            take(block)?;
            context.checkpoint(self.done, Some(self.total))?;
        }
        Ok(self.done)
    }

    /// The xxHash64 of all blocks, and the number of bytes read.
    pub fn xxh64(self, context: &mut Context<'_>) -> Result<(u64, u64)> {
        let mut hasher = ContentHasher::new(0);
        let size = self.for_each(context, &mut |block| {
            hasher.update(block);
            Ok(())
        })?;
        Ok((hasher.digest(), size))
    }

    /// The SHA-256 of all blocks in hexadecimal, and the number of bytes read.
    pub fn sha256(self, context: &mut Context<'_>) -> Result<(String, u64)> {
        let mut hasher = Sha256::new();
        let size = self.for_each(context, &mut |block| {
            hasher.update(block);
            Ok(())
        })?;
        Ok((HEXLOWER.encode(&hasher.finalize()), size))
    }
}
