//! Rebuilds the Amiga's file on this computer, from the parts that the local file shares with it and the fetched rest.

use std::io::{self, Write};

use protocol::messages::fs::ContentHasher;

use super::search::CommonRun;

/// A writer that takes the fetched bytes, and outputs them in order with the shared parts in between.
pub struct Assembly<'a> {
    /// The content of the local file.
    ours: &'a [u8],
    /// The shared parts that have not been output yet.
    parts: &'a [CommonRun],
    out: &'a mut (dyn Write + Send),
    /// How many bytes have been output.
    pub written: u64,
    /// The hash of those bytes.
    pub hasher: ContentHasher,
}

impl<'a> Assembly<'a> {
    pub fn new(ours: &'a [u8], parts: &'a [CommonRun], out: &'a mut (dyn Write + Send)) -> Self {
        Self { ours, parts, out, written: 0, hasher: ContentHasher::new(0) }
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.written += bytes.len() as u64;
        self.out.write_all(bytes)
    }
}

impl Write for Assembly<'_> {
    /// Outputs fetched bytes, up to the start of the next shared part.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        let gap_left = self.parts.first().map_or(u64::MAX, |next| next.there - self.written);
        let count = gap_left.min(bytes.len() as u64) as usize;
        self.put(&bytes[..count]).map(|()| count)
    }

    /// Outputs the shared parts that come next, up to the next gap.
    fn flush(&mut self) -> io::Result<()> {
        while let Some((next, rest)) = self.parts.split_first().filter(|(next, _)| next.there == self.written) {
            self.parts = rest;
            self.put(&self.ours[next.here..][..next.length])?;
        }
        Ok(())
    }
}
