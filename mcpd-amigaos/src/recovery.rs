//! Surviving a panic without unwinding.

use alloc::boxed::Box;
use core::fmt::Write;
use core::panic::PanicInfo;

use mcpd_core::worker::Panic;

use crate::abi::Address;
use crate::heap;
use crate::process::{exec, with_local};
use crate::system::debug_text;

// `mcpd_call` keeps every register that a function must preserve on its own frame, and notes that frame.
// `mcpd_return_to` goes back to the frame and leaves `mcpd_call` by its ordinary exit, with 1 for 0.
#[cfg(target_arch = "powerpc")]
core::arch::global_asm!(
    ".section .text.mcpd_call,\"ax\",@progbits",
    ".p2align 2",
    ".globl mcpd_call",
    "mcpd_call:",
    "    mflr 0",
    "    stw 0, 4(1)",
    "    stwu 1, -96(1)",
    "    mfcr 0",
    "    stw 0, 20(1)",
    "    stmw 14, 24(1)",
    "    stw 1, 0(5)",
    "    mtctr 4",
    "    bctrl",
    "    li 3, 0",
    "1:  lmw 14, 24(1)",
    "    lwz 0, 20(1)",
    "    mtcrf 0xff, 0",
    "    addi 1, 1, 96",
    "    lwz 0, 4(1)",
    "    mtlr 0",
    "    blr",
    ".globl mcpd_return_to",
    "mcpd_return_to:",
    "    mr 1, 3",
    "    li 3, 1",
    "    b 1b",
);

type Work<'a> = Option<Box<dyn FnOnce() + 'a>>;

unsafe extern "C" {
    fn mcpd_call(data: *mut (), function: unsafe extern "C" fn(*mut ()), frame: *mut Address) -> u32;
    fn mcpd_return_to(frame: Address) -> !;
}

unsafe extern "C" fn run_work(work: *mut ()) {
    // SAFETY: `survive` passes its own `Work`, which it does not touch meanwhile.
    if let Some(work) = unsafe { &mut *work.cast::<Work<'_>>() }.take() {
        work();
    }
}

/// Runs `work`. After a panic its OS resources and large buffers are released. Its small allocations stay
/// until the exit, since some may have been handed to the hub.
pub fn survive(work: Box<dyn FnOnce() + '_>) -> Result<(), Panic> {
    with_local(|local| {
        let held_before = local.held.borrow().len();
        let mut work: Work<'_> = Some(work);
        local.out_of_memory.set(false);
        // SAFETY: to us this is a function that returns once. The frames that a panic abandons belong to `work`, which
        // pins nothing and lends nothing of its stack to another process across code that can panic.
        let panicked = unsafe { mcpd_call((&raw mut work).cast(), run_work, local.recovery.as_ptr()) } != 0;
        local.recovery.set(0);
        if !panicked {
            heap::share_large_allocations();
            return Ok(());
        }
        while local.held.borrow().len() > held_before {
            let Some((kind, address)) = local.held.borrow_mut().pop() else { break };
            // SAFETY: its guard was in an abandoned frame, so nothing else will use or release it.
            unsafe { kind.release(address) };
        }
        // SAFETY: the work's frames are gone. It stores its result outside them only as its very last act, and the core
        // has no locks or mutable statics, so a report is the only other way for an allocation to leave.
        unsafe { heap::free_unshared_allocations() };
        Err(Panic { out_of_memory: local.out_of_memory.get(), message: local.panic_message.borrow().as_str().into() })
    })
}

/// Ends the piece of work that panicked. Outside one the process sleeps for good, since others run in our code.
///
/// # Safety
///
/// The calling process must be one that [`start`](crate::start) runs or made.
pub unsafe fn handle_panic(info: &PanicInfo<'_>) -> ! {
    let frame = with_local(|local| {
        if let Ok(mut message) = local.panic_message.try_borrow_mut() {
            message.clear();
            // A message that does not fit is cut short, so the place comes first.
            let _ = info.location().map(|place| write!(message, "{}:{}: ", place.file(), place.line()));
            let _ = write!(message, "{}", info.message());
            if local.recovery.get() == 0 {
                let mut line = heapless::String::<256>::new();
                let _ = write!(line, "[MCPd] fatal_panic {message}\0");
                debug_text(core::ffi::CStr::from_bytes_until_nul(line.as_bytes()).unwrap_or(c"[MCPd] fatal_panic"));
            }
        }
        local.recovery.replace(0)
    });
    if frame != 0 {
        // SAFETY: the frame is that of the `mcpd_call` which this process is inside.
        unsafe { mcpd_return_to(frame) }
    }
    loop {
        // SAFETY: waiting for no signal is the documented way to stop for good.
        unsafe { exec().Wait(0) };
    }
}
