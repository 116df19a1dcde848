//! Regions of memory that a debugger can read.

use std::ops::Range;

/// Memory at a fixed address. It is made of whole pages of 4 KiB, and the pages next to it are unmapped.
#[derive(Clone, Debug)]
pub struct Region {
    /// What it is.
    pub name: &'static str,
    /// Its first address.
    pub start: u32,
    /// Its content.
    pub bytes: Vec<u8>,
    /// Code is not.
    pub writable: bool,
}

impl Region {
    pub(super) fn offsets(&self, address: u32, length: usize) -> Option<Range<usize>> {
        let start = address.checked_sub(self.start)? as usize;
        Some(start..start.checked_add(length).filter(|&end| end <= self.bytes.len())?)
    }
}
