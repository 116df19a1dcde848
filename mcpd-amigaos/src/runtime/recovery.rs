//! Surviving a panic without unwinding.

use core::fmt::Write;
use core::panic::PanicInfo;

use mcpd_core::worker::{IsolatedWork, Mailbox, Panic, WorkerReport};

use crate::Amiga;
use crate::abi::Address;
use crate::runtime::heap;
use crate::runtime::process::{debug_text, exec, with_local};

// These two work like `setjmp` and `longjmp`. `mcpd_call` saves the callee-saved registers in its stack frame, stores
// the frame's address in `*frame`, and calls `function(data)`. `mcpd_return_to` jumps back to that frame, and leaves
// `mcpd_call` by its ordinary exit.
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
    "    b 1b",
);

/// The arguments and the result that `survive` passes through `mcpd_call`.
struct GuardedCall<'a> {
    work: Option<IsolatedWork>,
    mailbox: &'a dyn Mailbox,
    /// Stays `None` if the work panics.
    result: Option<WorkerReport>,
}

unsafe extern "C" {
    fn mcpd_call(data: *mut (), function: unsafe extern "C" fn(*mut ()), frame: *mut Address);
    fn mcpd_return_to(frame: Address) -> !;
}

unsafe extern "C" fn run_work(call: *mut ()) {
    // SAFETY: `survive` passes its own `GuardedCall`, which it does not touch meanwhile.
    let call = unsafe { &mut *call.cast::<GuardedCall<'_>>() };
    if let Some(work) = call.work.take() {
        call.result = Some(work.run(&Amiga, call.mailbox));
    }
}

/// Runs `work` and catches a panic in it.
///
/// After a panic its OS resources and large buffers are released. Its small allocations stay until the daemon exits,
/// since some may have been handed to the hub.
///
/// # Safety
///
/// `mailbox` must call [`heap::share_large_allocations`] before it keeps or sends a report that may own one.
pub unsafe fn survive(work: IsolatedWork, mailbox: &dyn Mailbox) -> Result<WorkerReport, Panic> {
    with_local(|local| {
        let held_before = local.held.borrow().len();
        let mut call = GuardedCall { work: Some(work), mailbox, result: None };
        local.out_of_memory.set(false);
        // SAFETY: to us this is a function that returns once. The frames that a panic abandons belong to `work`, which
        // pins nothing and lends nothing of its stack to another process across code that can panic.
        unsafe { mcpd_call((&raw mut call).cast(), run_work, local.recovery.as_ptr()) };
        local.recovery.set(0);
        if let Some(report) = call.result {
            heap::share_large_allocations();
            return Ok(report);
        }

        while local.held.borrow().len() > held_before {
            let Some((kind, address)) = local.held.borrow_mut().pop() else { break };
            // SAFETY: its guard was in an abandoned frame, so nothing else will use or release it.
            unsafe { kind.release(address) };
        }
        // SAFETY: the work's frames are gone. An allocation leaves a `Work` only in its result, of which there is none,
        // or in a report, which the caller's mailbox has shared.
        unsafe { heap::free_unshared_allocations() };
        Err(Panic { out_of_memory: local.out_of_memory.get(), message: local.panic_message.borrow().as_str().into() })
    })
}

/// Abandons the work that panicked, and returns to `survive`.
///
/// A panic anywhere else puts the process to sleep for good. It cannot exit, since other processes still run our code.
///
/// # Safety
///
/// The calling process must be one that [`start`](crate::start) runs or made.
pub unsafe fn handle_panic(info: &PanicInfo<'_>) -> ! {
    let frame = with_local(|local| {
        if let Ok(mut message) = local.panic_message.try_borrow_mut() {
            message.clear();
            // A message that does not fit is cut short, so the location comes first.
            if let Some(location) = info.location() {
                let _ = write!(message, "{}:{}: ", location.file(), location.line());
            }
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
