//! Each process's own stock of small free blocks. Most allocations come from here, and so need no mutex and no search.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

/// The heap's blocks are multiples of this size, including a header.
const GRANULE: usize = 16;
const HEADER_BYTES: usize = 8;
const ALIGNMENT: usize = 8;
const CLASSES: usize = 20;
/// The most bytes of one class that a process keeps. That is 80 KiB for all classes.
const MAX_BYTES: usize = 4096;

/// A range of sizes that share one size of block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SizeClass(usize);

impl SizeClass {
    /// The class of an allocation, unless it is too large or too strictly aligned for any.
    #[inline]
    pub fn of(layout: Layout) -> Option<Self> {
        let index = (layout.size() + HEADER_BYTES - 1) / GRANULE;
        (index < CLASSES && layout.align() <= ALIGNMENT).then_some(Self(index))
    }

    fn block_bytes(self) -> usize {
        (self.0 + 1) * GRANULE
    }

    /// The layout of every block of this class.
    pub fn layout(self) -> Layout {
        // SAFETY: the alignment is a power of two, and the size is small.
        unsafe { Layout::from_size_align_unchecked(self.block_bytes() - HEADER_BYTES, ALIGNMENT) }
    }
}

/// What a free block holds. It fits the smallest.
struct FreeBlock {
    next: Option<NonNull<FreeBlock>>,
    /// The size of the blocks from this one to the end of the list.
    bytes: usize,
}

/// A list of free blocks for each class.
#[derive(Default)]
pub struct BlockCache([Cell<Option<NonNull<FreeBlock>>>; CLASSES]);

impl BlockCache {
    /// Takes a block out, if there is one of this class.
    #[inline]
    pub fn take(&self, class: SizeClass) -> Option<NonNull<u8>> {
        let list = &self.0[class.0];
        let block = list.get()?;
        // SAFETY: `keep` has written every block on a list, and nobody else uses it.
        list.set(unsafe { block.as_ref() }.next);
        Some(block.cast())
    }

    /// Keeps a block for reuse. Returns false if there are enough of its class.
    ///
    /// # Safety
    ///
    /// The block must have the layout of `class`, and be in no other use until it is taken out again.
    #[inline]
    pub unsafe fn keep(&self, class: SizeClass, block: NonNull<u8>) -> bool {
        let list = &self.0[class.0];
        let next = list.get();
        // SAFETY: as in `take`.
        let bytes = next.map_or(0, |first| unsafe { first.as_ref() }.bytes) + class.block_bytes();
        if bytes > MAX_BYTES {
            return false;
        }
        // SAFETY: the caller's promise, and every layout has the room and the alignment.
        unsafe { block.cast().write(FreeBlock { next, bytes }) };
        list.set(Some(block.cast()));
        true
    }

    /// Takes all blocks out, and passes each to `free` with its layout.
    pub fn drain(&self, mut free: impl FnMut(NonNull<u8>, Layout)) {
        for class in (0..CLASSES).map(SizeClass) {
            while let Some(block) = self.take(class) {
                free(block, class.layout());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_holds_every_size_in_it_and_a_free_block() {
        for size in 1..=400 {
            let class = SizeClass::of(Layout::from_size_align(size, 4).unwrap());
            assert_eq!(class.is_some(), size <= 312, "{size}");
            assert!(class.is_none_or(|class| (size..size + GRANULE).contains(&class.layout().size())), "{size}");
        }
        assert!(SizeClass::of(Layout::from_size_align(16, 16).unwrap()).is_none());
    }
}
