//! Accessing memory that may not exist: an address from a user, or a pointer that another program may have freed.

use alloc::vec;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use mcpd_core::facts::FIRST_DEVICE_ADDRESS;

use crate::abi::*;
use crate::runtime::process::exec;
use crate::runtime::resource::{OsResource, ResourceKind};

// Copies r5 bytes from r4 to r3, r6 bytes at a time, and returns how many are left. It keeps all its state in volatile
// registers, so a trap handler can abort it by resuming at `mcpd_copy_end`.
#[cfg(target_arch = "powerpc")]
core::arch::global_asm!(
    ".macro copy_loop start, load, store",
    "    cmplw 5, 6",
    "    blt 6f",
    "    \\load 7, 0(4)",
    "    \\store 7, 0(3)",
    "    add 3, 3, 6",
    "    add 4, 4, 6",
    "    subf 5, 6, 5",
    "    b \\start",
    ".endm",
    ".section .text.mcpd_copy,\"ax\",@progbits",
    ".p2align 2",
    ".globl mcpd_copy",
    "mcpd_copy:",
    "    cmplwi 6, 2",
    "    beq 2f",
    "    bgt 4f",
    "1:  copy_loop 1b, lbz, stb",
    "2:  copy_loop 2b, lhz, sth",
    "4:  copy_loop 4b, lwz, stw",
    // The same a byte at a time, but it stops before a NUL.
    ".globl mcpd_copy_string",
    "mcpd_copy_string:",
    "7:  cmplwi 5, 0",
    "    beq 6f",
    "    lbz 7, 0(4)",
    "    cmplwi 7, 0",
    "    beq 6f",
    "    stb 7, 0(3)",
    "    addi 3, 3, 1",
    "    addi 4, 4, 1",
    "    addi 5, 5, -1",
    "    b 7b",
    ".globl mcpd_copy_end",
    "mcpd_copy_end:",
    "6:  mr 3, 5",
    "    blr",
);

unsafe extern "C" {
    fn mcpd_copy(to: Address, from: Address, count: u32, width: u32) -> u32;
    fn mcpd_copy_string(to: Address, from: Address, count: u32) -> u32;
    fn mcpd_copy_end();
}

/// The trap handler, which runs under the rules of an interrupt. It aborts those two functions, and leaves a trap
/// anywhere else to the system.
unsafe extern "C" fn abort_copy(context: Address, _exec_base: Address, _data: Address) -> u32 {
    let (start, end) = (address_of(mcpd_copy as *const ()), address_of(mcpd_copy_end as *const ()));
    // SAFETY: exec passes a context, which a trap handler may change.
    unsafe {
        let is_ours = (start..end).contains(&ExceptionContext::ip.read(context));
        if is_ours {
            ExceptionContext::ip.write(context, end);
        }
        is_ours.into()
    }
}

/// The arguments of `copy_privileged`, since `Supervisor` passes none. They are set and used within one `Forbid`.
static PRIVILEGED_COPY: [AtomicU32; 4] = [const { AtomicU32::new(0) }; 4];

unsafe extern "C" fn copy_privileged(_exec: Address) -> u32 {
    let [to, from, count, width] = PRIVILEGED_COPY.each_ref().map(|argument| argument.load(Relaxed));
    // SAFETY: `read_privileged` has put in a buffer of its own, and waits.
    unsafe { mcpd_copy(to, from, count, width) }
}

/// How much of the buffer can be filled from `address` without reading a device's registers.
fn length_before_devices(address: Address, buffer: &[u8]) -> u32 {
    (buffer.len() as u32).min(FIRST_DEVICE_ADDRESS.saturating_sub(address))
}

/// Installs trap handlers, so that the calling process survives a bad address in these methods.
///
/// Only [`text`](Self::text) allocates or waits. A process may have only one `Peek` at a time.
pub struct Peek {
    /// The handlers for a data segment violation, an alignment error and a bus error.
    handlers: [Option<OsResource>; 3],
}

impl Peek {
    /// `None` if exec refuses the handler for data segment violations.
    pub fn new() -> Option<Self> {
        // SAFETY: it is used only if it has its handler.
        Some(unsafe { Self::for_live_nodes() }).filter(|peek| peek.handlers[0].is_some())
    }

    /// Like [`new`](Self::new), but goes on without the handlers if exec refuses them.
    ///
    /// # Safety
    ///
    /// It may read only the names of nodes on a locked list, which are there unless a program has a bug.
    pub unsafe fn for_live_nodes() -> Self {
        let handlers = [TRAPNUM_DATA_SEGMENT_VIOLATION, TRAPNUM_ALIGNMENT, TRAPNUM_BUS_ERROR].map(|trap| {
            // SAFETY: the handler has the signature that exec wants, and is removed again with the guard.
            unsafe {
                let is_set = exec().SetTaskTrap(trap, address_of(abort_copy as *const ()), 0) != 0;
                OsResource::new(ResourceKind::TrapHandler, if is_set { trap } else { 0 })
            }
        });
        Self { handlers }
    }

    /// Fills the buffer from `address`, and returns how many bytes were read before a trap.
    ///
    /// It also stops where device registers begin, since a stale pointer is likely to point there.
    pub fn read(&self, address: Address, buffer: &mut [u8]) -> usize {
        let (to, length) = (address_of(buffer.as_mut_ptr()), length_before_devices(address, buffer));
        // SAFETY: only the buffer is written, and a trap ends each copy.
        unsafe {
            // Words are quicker. Single bytes then find exactly where a trap begins.
            let left = mcpd_copy(to, address, length, 4);
            let done = length - left;
            let left = if left == 0 { 0 } else { mcpd_copy(to + done, address + done, left, 1) };
            (length - left) as usize
        }
    }

    /// Reads in supervisor mode, `width` bytes at a time. Returns how many bytes were read before a trap.
    ///
    /// # Safety
    ///
    /// The range must be memory or registers that this board can read, or else one that traps.
    pub unsafe fn read_privileged(&self, address: Address, width: u32, buffer: &mut [u8]) -> usize {
        let arguments = [address_of(buffer.as_mut_ptr()), address, buffer.len() as u32, width];
        // SAFETY: the caller's promise. Only the buffer is written, and nothing under `Forbid` waits.
        unsafe {
            exec().Forbid();
            for (shared, argument) in PRIVILEGED_COPY.iter().zip(arguments) {
                shared.store(argument, Relaxed);
            }
            let left = exec().Supervisor(address_of(copy_privileged as *const ()));
            exec().Permit();
            buffer.len().saturating_sub(left as usize)
        }
    }

    /// Writes under `Forbid`, so that no other task sees a partial write. Returns how many bytes were written before a
    /// trap.
    ///
    /// # Safety
    ///
    /// It must be safe to overwrite whatever is at `address`.
    pub unsafe fn write(&self, address: Address, bytes: &[u8]) -> usize {
        // SAFETY: the caller's promise, a trap ends the copy, and nothing under `Forbid` waits.
        unsafe {
            exec().Forbid();
            let done = bytes.len() as u32 - mcpd_copy(address, address_of(bytes.as_ptr()), bytes.len() as u32, 1);
            if done > 0 {
                exec().CacheClearE(address, done, CACRF_ClearI | CACRF_ClearD);
            }
            exec().Permit();
            done as usize
        }
    }

    /// A field of the structure at `base`, unless that is null or traps.
    pub fn field<T: Plain>(&self, field: &OsField<T>, base: Address) -> Option<T> {
        let mut copy = [0; 4];
        let bytes = copy.get_mut(..size_of::<T>())?;
        if base == 0 || self.read(base.wrapping_add(field.0), bytes) != bytes.len() {
            return None;
        }
        Some(OsField::at(0).of(bytes))
    }

    /// The bytes of a C string, up to its end or a trap. [`Self::copy_string`] is much quicker.
    pub fn string(&self, address: Address) -> impl Iterator<Item = u8> {
        (0..).map_while(move |index| self.field(&OsField::<u8>::at(index), address).filter(|byte| *byte != 0))
    }

    /// Copies as much of a C string as fits the buffer, up to its end or a trap. Returns that length, which is 0 for
    /// null.
    pub fn copy_string(&self, address: Address, buffer: &mut [u8]) -> usize {
        let length = if address == 0 { 0 } else { length_before_devices(address, buffer) };
        // SAFETY: only the buffer is written, and a trap ends the copy.
        (length - unsafe { mcpd_copy_string(address_of(buffer.as_mut_ptr()), address, length) }) as usize
    }

    /// At most `max_bytes` bytes of a C string, unless it is null.
    pub fn text(&self, address: Address, max_bytes: usize) -> Option<Vec<u8>> {
        if address == 0 {
            return None;
        }
        let mut text = vec![0; max_bytes];
        let length = self.copy_string(address, &mut text);
        Some(text[..length].to_vec())
    }
}

/// Copies a C string that another program owns, and may have freed. `None` if it is null or traps cannot be caught.
pub fn foreign_text(address: Address) -> Option<Vec<u8>> {
    const MAX_BYTES: usize = 1024;
    Peek::new()?.text(address, MAX_BYTES)
}
