//! The parts that must be in the executable itself: the entry point, the cookies, the allocator and the panic handler.

#![no_std]
#![no_main]

use mcpd_amigaos::Heap;

#[global_allocator]
static HEAP: Heap = Heap;

/// The stack size and version strings, which DOS and the `Version` command search the file for.
///
/// `no_mangle` keeps them in the file, because `#[used]` would change the ELF's ABI byte.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".cookies")]
static COOKIES: [u8; 64] =
    join(&["$STACK:262144\0\0\0$VER: MCPd ", mcpd_core::VERSION, " (", mcpd_core::BUILD_DATE, ")"]);

/// Concatenates strings at compile time, and pads the result with NULs.
const fn join<const N: usize>(mut parts: &[&str]) -> [u8; N] {
    let mut joined = [0; N];
    let mut rest: &mut [u8] = &mut joined;
    while let [part, later @ ..] = parts {
        let (start, end) = rest.split_at_mut(part.len());
        start.copy_from_slice(part.as_bytes());
        rest = end;
        parts = later;
    }
    assert!(!rest.is_empty(), "a NUL must follow");
    joined
}

/// The program's entry point.
///
/// # Safety
///
/// Only DOS calls this, once for each time that the file is loaded.
#[unsafe(no_mangle)]
unsafe extern "C" fn _start(arguments: *const u8, length: i32, exec_base: u32) -> i32 {
    // SAFETY: DOS passes the command line and ExecBase, and runs this as a process.
    unsafe { mcpd_amigaos::start(arguments, length, exec_base) }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: all code that can panic runs inside `start`, in the main process or a worker.
    unsafe { mcpd_amigaos::handle_panic(info) }
}
