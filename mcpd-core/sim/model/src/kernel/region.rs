//! Regions of memory that a debugger can read.

use std::ops::Range;

/// Memory at a fixed address. It is made of whole pages of 4 KiB, and the pages next to it are unmapped.
#[derive(Clone, Debug)]
pub struct KernelRegion {
    /// A short description.
    pub name: &'static str,
    /// Its first address.
    pub start: u32,
    /// Its content.
    pub bytes: Vec<u8>,
    /// Whether it can be written. Code cannot.
    pub writable: bool,
}

impl KernelRegion {
    /// Where these addresses are in `bytes`. `None` unless all of them are inside the region.
    pub(super) fn offsets(&self, address: u32, length: usize) -> Option<Range<usize>> {
        let start = address.checked_sub(self.start)? as usize;
        let end = start.checked_add(length)?;
        (end <= self.bytes.len()).then_some(start..end)
    }
}
