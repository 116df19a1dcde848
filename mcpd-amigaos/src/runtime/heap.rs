//! The heap that all our processes share. It takes large blocks from the OS, so that all of them can be freed at exit.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::UnsafeCell;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use crate::abi::{ASOT_MUTEX, AVT_Lock, AVT_Type, Address, MEMF_SHARED, TAG_END, address_of, pointer_to};
use crate::runtime::block_cache::SizeClass;
use crate::runtime::process::{exec, this_task, with_local};
use crate::runtime::resource::{OsResource, ResourceKind};

/// Small allocations are cut from blocks of this size.
const POOL_BYTES: usize = 384 * 1024;
/// An allocation of at least this size gets its own block, which goes back to the OS as soon as it is freed. A link
/// frame is just below this size.
pub const LARGE_BYTES: usize = 96 * 1024;
const _: () = assert!(protocol::link::MAX_CHUNK + 1024 < LARGE_BYTES);
/// The bytes set aside for code that cannot survive a failed allocation: the hub, and a worker between two requests.
const RESERVE_BYTES: usize = 256 * 1024;
/// The largest allocation that the reserve serves. Allocating a frame's buffer is allowed to fail, so it must not use
/// up the reserve.
const MAX_FROM_RESERVE: usize = 62 * 1024;

type Pools = rlsf::Tlsf<'static, u16, u16, 16, 16>;

/// The header of every block from the OS, which links the blocks into a list. Its size preserves the OS's alignment.
#[repr(C, align(16))]
struct BlockHeader {
    previous: *mut BlockHeader,
    next: *mut BlockHeader,
    /// The worker whose current work made this large allocation, as long as no other process can refer to it. Otherwise
    /// 0.
    owner: Address,
}

struct HeapState {
    /// The head of the list of all blocks.
    blocks: *mut BlockHeader,
    pools: Pools,
    reserve: Pools,
}

struct SharedHeapState(UnsafeCell<HeapState>);

// SAFETY: the state is reached only through `with_state`, under the mutex.
unsafe impl Sync for SharedHeapState {}

static MUTEX: AtomicU32 = AtomicU32::new(0);
/// The address of the reserve's block.
static RESERVE_START: AtomicUsize = AtomicUsize::new(0);
static STATE: SharedHeapState =
    SharedHeapState(UnsafeCell::new(HeapState { blocks: ptr::null_mut(), pools: Pools::new(), reserve: Pools::new() }));

/// Runs `action` under the heap's mutex. It must neither allocate nor panic, since the mutex may be recursive.
fn with_state<T>(action: impl FnOnce(&mut HeapState) -> T) -> T {
    let mutex = MUTEX.load(Relaxed);
    // SAFETY: the mutex lives as long as the `OpenHeap`, and it makes this the only reference to the state.
    unsafe {
        exec().MutexObtain(mutex);
        let result = action(&mut *STATE.0.get());
        exec().MutexRelease(mutex);
        result
    }
}

impl HeapState {
    /// Allocates a block from the OS and adds it to the list. Returns the `size` bytes after its header.
    fn allocate_block(&mut self, size: usize, owner: Address) -> Option<NonNull<[u8]>> {
        let total = u32::try_from(size.checked_add(size_of::<BlockHeader>())?).ok()?;
        let tags = [[AVT_Type, MEMF_SHARED], [AVT_Lock, 0], TAG_END];
        // SAFETY: the tag list is complete. The result is aligned to 16 and has room for the header, and every block
        // on the list is live.
        unsafe {
            let block = NonNull::new(pointer_to::<BlockHeader>(exec().AllocVecTagList(total, tags.as_ptr())))?;
            block.write(BlockHeader { previous: ptr::null_mut(), next: self.blocks, owner });
            if let Some(next) = self.blocks.as_mut() {
                next.previous = block.as_ptr();
            }
            self.blocks = block.as_ptr();
            Some(NonNull::slice_from_raw_parts(block.add(1).cast(), size))
        }
    }

    /// Removes a block from the list, and returns it to the OS.
    ///
    /// # Safety
    ///
    /// `block` must be on the list, with nothing in it still in use.
    unsafe fn free_block(&mut self, block: *mut BlockHeader) {
        // SAFETY: the caller's promise, and its neighbours are live too.
        unsafe {
            let BlockHeader { previous, next, .. } = block.read();
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => self.blocks = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            exec().FreeVec(address_of(block));
        }
    }

    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        if layout.size() >= LARGE_BYTES {
            if layout.align() > align_of::<BlockHeader>() {
                return None;
            }
            let can_recover = with_local(|local| local.recovery.get() != 0);
            let owner = if can_recover { this_task() } else { 0 };
            return self.allocate_block(layout.size(), owner).map(NonNull::cast);
        }
        if let Some(memory) = self.pools.allocate(layout) {
            return Some(memory);
        }
        let pool = self.allocate_block(POOL_BYTES, 0)?;
        // SAFETY: the block is new, and lives until the heap is closed.
        unsafe { self.pools.insert_free_block_ptr(pool) };
        self.pools.allocate(layout)
    }
}

/// Calls `action` for each large allocation that only the calling process can know of.
fn for_each_own_block(action: impl Fn(&mut HeapState, *mut BlockHeader)) {
    let task = this_task();
    with_state(|state| {
        let mut block = state.blocks;
        while !block.is_null() {
            // SAFETY: every block on the list is live, and its successor is read before `action` can free it.
            let BlockHeader { next, owner, .. } = unsafe { block.read() };
            if owner == task {
                action(state, block);
            }
            block = next;
        }
    });
}

/// Marks the calling process's large allocations as shared, so that a panic will not free them.
///
/// Call this before the current work hands over anything that may own a large allocation.
pub fn share_large_allocations() {
    // SAFETY: the block is live, and its header is the heap's.
    for_each_own_block(|_, block| unsafe { (*block).owner = 0 });
}

/// Frees the large allocations that the current work has not shared.
///
/// # Safety
///
/// That work must have been abandoned for good.
pub unsafe fn free_unshared_allocations() {
    // SAFETY: only the abandoned frames knew of the block.
    for_each_own_block(|state, block| unsafe { state.free_block(block) });
}

/// Notes that memory has run out, and allocates from the reserve if the calling code could not survive the failure.
fn allocate_from_reserve(layout: Layout) -> Option<NonNull<u8>> {
    let can_recover = with_local(|local| {
        local.out_of_memory.set(true);
        local.recovery.get() != 0
    });
    if can_recover || layout.size() > MAX_FROM_RESERVE {
        return None;
    }
    with_state(|state| state.reserve.allocate(layout))
}

fn is_in_reserve(memory: NonNull<u8>) -> bool {
    memory.addr().get().wrapping_sub(RESERVE_START.load(Relaxed)) < RESERVE_BYTES
}

/// Allocates under the mutex. Returns null if there is no memory.
#[inline(never)]
fn allocate_shared(layout: Layout) -> *mut u8 {
    let memory = with_state(|state| state.allocate(layout)).or_else(|| allocate_from_reserve(layout));
    memory.map_or(ptr::null_mut(), NonNull::as_ptr)
}

/// Frees under the mutex.
///
/// # Safety
///
/// `memory` must come from [`allocate_shared`] with this layout, and be in no use.
#[inline(never)]
unsafe fn free_shared(memory: NonNull<u8>, layout: Layout) {
    // SAFETY: the caller's promise, so size and address tell where it came from.
    with_state(|state| unsafe {
        if layout.size() >= LARGE_BYTES {
            state.free_block(memory.as_ptr().cast::<BlockHeader>().sub(1));
        } else if is_in_reserve(memory) {
            state.reserve.deallocate(memory, layout.align());
        } else {
            state.pools.deallocate(memory, layout.align());
        }
    });
}

/// Gives the calling process's stock of free blocks back to the heap.
pub fn return_free_blocks() {
    // SAFETY: the stock holds only unused blocks that were allocated with their class's layout.
    with_local(|local| local.free_blocks.drain(|block, layout| unsafe { free_shared(block, layout) }));
}

/// The allocator, which works only inside [`start`](crate::start).
pub struct Heap;

// SAFETY: every allocation is a separate part of a live block, of at least the size and alignment asked for. One that
// has a size class always has that class's layout, whether it is new or comes from a process's stock.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = SizeClass::of(layout) else { return allocate_shared(layout) };
        match with_local(|local| local.free_blocks.take(class)) {
            Some(block) => block.as_ptr(),
            None => allocate_shared(class.layout()),
        }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller got `memory` from `alloc` with this layout, and has finished with it.
        unsafe {
            let memory = NonNull::new_unchecked(memory);
            let Some(class) = SizeClass::of(layout) else { return free_shared(memory, layout) };
            // A block of the reserve goes back there, or a worker could use it up.
            if is_in_reserve(memory) || !with_local(|local| local.free_blocks.keep(class, memory)) {
                free_shared(memory, class.layout());
            }
        }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the new size suits the alignment, and what `dealloc` needs. The two
        // allocations are separate, and both have the bytes that are copied.
        unsafe {
            let new_layout = Layout::from_size_align_unchecked(new_size, layout.align());
            if SizeClass::of(layout).is_some_and(|class| SizeClass::of(new_layout) == Some(class)) {
                return memory;
            }
            let moved = self.alloc(new_layout);
            if !moved.is_null() {
                ptr::copy_nonoverlapping(memory, moved, layout.size().min(new_size));
                self.dealloc(memory, layout);
            }
            moved
        }
    }
}

/// Keeps the heap open. Dropping it frees every block.
pub struct OpenHeap {
    _mutex: OsResource,
}

impl OpenHeap {
    /// Creates the heap's mutex and its reserve.
    ///
    /// # Safety
    ///
    /// There may be only one, and nothing that was allocated may be used after it is dropped.
    pub unsafe fn new() -> Option<Self> {
        // SAFETY: a mutex needs no tags, and the result is ours.
        let mutex = unsafe {
            OsResource::new(ResourceKind::SystemObject(ASOT_MUTEX), exec().AllocSysObject(ASOT_MUTEX, ptr::null()))
        }?;
        MUTEX.store(mutex.address(), Relaxed);
        let heap = Self { _mutex: mutex };
        with_state(|state| {
            let reserve = state.allocate_block(RESERVE_BYTES, 0)?;
            RESERVE_START.store(reserve.addr().get(), Relaxed);
            // SAFETY: the block is new, and lives until the heap is closed.
            unsafe { state.reserve.insert_free_block_ptr(reserve) }
        })?;
        Some(heap)
    }
}

impl Drop for OpenHeap {
    fn drop(&mut self) {
        return_free_blocks();
        with_state(|state| {
            while !state.blocks.is_null() {
                // SAFETY: it is the head of the list, and `new` was promised that nothing is in use now.
                unsafe { state.free_block(state.blocks) };
            }
            state.pools = Pools::new();
            state.reserve = Pools::new();
        });
    }
}
