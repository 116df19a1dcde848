//! The guest's address space, and the page table that the CPU consults.

use std::cell::Cell;
use std::io;
use std::ops::Range;

use amiga_model::board::{KERNEL_RANGE, kernel_byte};
use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};

use crate::task::TaskId;

pub const PAGE: u32 = 4096;
/// It ends below [`JUNK`], so that a pointer read from fresh memory is always wild.
pub const SPACE: u32 = 0xA000_0000;
/// Exec's own fill pattern.
pub const JUNK: [u8; 4] = 0xABAD_CAFE_u32.to_be_bytes();

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Rights {
    #[default]
    None,
    Read,
    Execute,
    ReadExecute,
    ReadWrite,
    All,
}

impl Rights {
    pub fn writable(self) -> bool {
        matches!(self, Self::ReadWrite | Self::All)
    }

    pub fn executable(self) -> bool {
        matches!(self, Self::Execute | Self::ReadExecute | Self::All)
    }
}

#[derive(Clone, Copy, Default)]
struct Page {
    rights: Rights,
    /// Filled with junk at its first use, so that a large idle block costs the host nothing.
    unfilled: bool,
    private_to: Option<TaskId>,
}

pub struct Pages {
    host: MmapRaw,
    table: Vec<Cell<Page>>,
    task: Cell<Option<TaskId>>,
    /// That task may read what is private to others.
    inspecting: Cell<bool>,
    private_page_cached: Cell<bool>,
    /// The CPU may remember rights that are gone.
    pub stale_rights: Cell<bool>,
    /// The CPU may remember code that is gone.
    pub stale_code: Cell<bool>,
}

impl Pages {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            host: MmapOptions::new().len(SPACE as usize).no_reserve_swap().map_anon()?.into(),
            table: vec![Cell::default(); (SPACE / PAGE) as usize],
            task: Cell::new(None),
            inspecting: Cell::new(false),
            private_page_cached: Cell::new(false),
            stale_rights: Cell::new(false),
            stale_code: Cell::new(false),
        })
    }

    pub fn host_pointer(&self) -> *mut u8 {
        self.host.as_mut_ptr()
    }

    pub fn map(&self, range: Range<u32>, rights: Rights, private_to: Option<TaskId>) {
        for page in &self.table[(range.start / PAGE) as usize..(range.end / PAGE) as usize] {
            page.set(Page { rights, unfilled: true, private_to });
        }
    }

    /// Maps the kernel, as memory that is private to no real task.
    pub fn map_kernel(&self) {
        self.map(KERNEL_RANGE, Rights::Read, Some(TaskId::MAX));
    }

    pub fn is_mapped(&self, address: u32) -> bool {
        self.table.get((address / PAGE) as usize).is_some_and(|page| page.get().rights != Rights::None)
    }

    pub fn unmap(&self, range: Range<u32>) {
        self.map(range.clone(), Rights::None, None);
        self.stale_rights.set(true);
        // Whole 64 KiB units, because the host's pages may be larger than the guest's.
        let (start, end) = (range.start.next_multiple_of(0x10000), range.end & !0xFFFF);
        if start < end {
            // SAFETY: the range is inside the mapping, and no reference into the mapping is ever held.
            unsafe {
                self.host.unchecked_advise_range(UncheckedAdvice::DontNeed, start as usize, (end - start) as usize)
            }
            .ok();
        }
    }

    /// Whether nothing in `range` is mapped.
    pub fn is_vacant(&self, range: Range<u32>) -> bool {
        (range.start / PAGE..range.end / PAGE).all(|index| self.table[index as usize].get().rights == Rights::None)
    }

    pub fn switch_task(&self, task: TaskId, inspecting: bool) {
        let changed = (self.task.replace(Some(task)), self.inspecting.replace(inspecting)) != (Some(task), inspecting);
        if changed && self.private_page_cached.take() {
            self.stale_rights.set(true);
        }
    }

    /// What the running task may do with the page at `address`.
    pub fn translate(&self, address: u32) -> Rights {
        let Some(mut page) = self.table.get((address / PAGE) as usize).map(Cell::get) else { return Rights::None };
        if page.private_to.is_some() {
            if page.private_to != self.task.get() {
                page.rights = if self.inspecting.get() { Rights::Read } else { Rights::None };
            }
            self.private_page_cached.set(true);
        }
        if page.rights != Rights::None {
            self.fill_fresh(address, 1);
        }
        page.rights
    }

    /// Reads without regard to rights. The range must be inside the address space.
    pub fn read(&self, address: u32, buffer: &mut [u8]) {
        self.fill_fresh(address, buffer.len());
        // SAFETY: `fill_fresh` has checked the range, and the CPU does not run meanwhile.
        unsafe { self.host_pointer().add(address as usize).copy_to(buffer.as_mut_ptr(), buffer.len()) }
    }

    /// Writes without regard to rights. The range must be inside the address space.
    pub fn write(&self, address: u32, data: &[u8]) {
        self.fill_fresh(address, data.len());
        // SAFETY: `fill_fresh` has checked the range, and the CPU does not run meanwhile.
        unsafe { self.host_pointer().add(address as usize).copy_from(data.as_ptr(), data.len()) }
    }

    fn fill_fresh(&self, address: u32, length: usize) {
        static JUNK_PAGE: [[u8; 4]; PAGE as usize / 4] = [JUNK; PAGE as usize / 4];
        let (start, page_size) = (address as usize, PAGE as usize);
        assert!(start + length <= SPACE as usize, "callers check addresses against their blocks");
        for index in start / page_size..(start + length).div_ceil(page_size) {
            let page = self.table[index].get();
            if page.unfilled {
                self.table[index].set(Page { unfilled: false, ..page });
                let first = (index * page_size) as u32;
                let kernel: Option<Vec<u8>> =
                    KERNEL_RANGE.contains(&first).then(|| (first..first + PAGE).map(kernel_byte).collect());
                let source = kernel.as_deref().unwrap_or(JUNK_PAGE.as_flattened());
                // SAFETY: the table has one entry for each page of the mapping, and the source is one page long.
                unsafe { self.host_pointer().add(index * page_size).copy_from(source.as_ptr(), page_size) }
            }
        }
    }
}
