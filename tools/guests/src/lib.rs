//! Bindings for the PowerPC test programs. They are as thin as can be: every argument is a 32-bit word.
//!
//! # Safety
//!
//! Each unsafe function here needs the program to have been started by [`program!`], and arguments that suit the OS
//! call or the address concerned.
#![no_std]
#![allow(clippy::missing_safety_doc, reason = "one rule, above, covers every function")]
#![allow(unsafe_op_in_unsafe_fn, reason = "each function is nothing but an OS call or a raw access")]

pub mod abi;

use core::ffi::CStr;
use core::fmt;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use abi::*;

static BASE: AtomicU32 = AtomicU32::new(0);
static DOS: AtomicU32 = AtomicU32::new(0);

/// Makes `unsafe fn main(arguments: &'static [u8]) -> u32` the program.
#[macro_export]
macro_rules! program {
    ($main:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn _start(arguments: *const u8, length: usize, base: u32) -> u32 {
            // SAFETY: these are the arguments that DOS gives an entry point.
            unsafe { $crate::start(arguments, length, base, $main) }
        }

        #[panic_handler]
        fn panic(info: &core::panic::PanicInfo) -> ! {
            // SAFETY: nothing can panic before `start` has opened DOS.
            unsafe { $crate::abort(info) }
        }
    };
}

/// Prints a line to `Output()`. It is as unsafe as [`dos`].
#[macro_export]
macro_rules! say {
    ($($text:tt)*) => { $crate::print(format_args!("{}\n", format_args!($($text)*))) };
}

/// Runs `main` with DOS open. From Workbench, its argument is `workbench`.
pub unsafe fn start(arguments: *const u8, length: usize, base: u32, main: unsafe fn(&'static [u8]) -> u32) -> u32 {
    BASE.store(base, Relaxed);
    exec(Obtain, []);
    let mut message = 0;
    let arguments = if peek(this_process() + pr_CLI) == 0 {
        exec(WaitPort, [this_process() + pr_MsgPort]);
        message = exec(GetMsg, [this_process() + pr_MsgPort]);
        b"workbench"
    } else {
        core::slice::from_raw_parts(arguments, length)
    };
    DOS.store(open_interface(c"dos.library"), Relaxed);
    let code = main(arguments);
    close_interface(DOS.load(Relaxed));
    if message != 0 {
        exec(Forbid, []);
        exec(ReplyMsg, [message]);
    }
    exec(Release, []);
    code
}

/// Prints a panic's message, and crashes.
pub unsafe fn abort(info: &core::panic::PanicInfo) -> ! {
    say!("{info}");
    loop {
        poke(0, 0);
    }
}

/// The address of `ExecBase`.
pub fn exec_base() -> u32 {
    BASE.load(Relaxed)
}

/// Calls a method with up to seven words.
pub unsafe fn call<const N: usize>(interface: u32, offset: u32, arguments: [u32; N]) -> u32 {
    (call_wide(interface, offset, arguments) >> 32) as u32
}

/// The same, for a 64-bit result.
pub unsafe fn call_wide<const N: usize>(interface: u32, offset: u32, arguments: [u32; N]) -> u64 {
    call_varargs(interface, offset, arguments, [0; 4])
}

/// Calls a method whose linear varargs are `rest`. The result is r3 and r4.
pub unsafe fn call_varargs<const N: usize>(interface: u32, offset: u32, arguments: [u32; N], rest: [u32; 4]) -> u64 {
    type Method = unsafe extern "C" fn(u32, u32, u32, u32, u32, u32, u32, u32, u32, u32, u32, u32) -> u64;
    let method = core::mem::transmute::<usize, Method>(peek(interface + offset) as usize);
    let word = |index: usize| arguments.get(index).copied().unwrap_or(0);
    method(interface, word(0), word(1), word(2), word(3), word(4), word(5), word(6), rest[0], rest[1], rest[2], rest[3])
}

/// Exec's main interface.
pub unsafe fn exec_interface() -> u32 {
    peek(exec_base() + MainInterface)
}

/// The interface of dos.library.
pub fn dos_interface() -> u32 {
    DOS.load(Relaxed)
}

/// Calls exec.library.
pub unsafe fn exec<const N: usize>(offset: u32, arguments: [u32; N]) -> u32 {
    call(exec_interface(), offset, arguments)
}

/// Calls dos.library.
pub unsafe fn dos<const N: usize>(offset: u32, arguments: [u32; N]) -> u32 {
    call(dos_interface(), offset, arguments)
}

/// Opens a library and its main interface, or returns 0.
pub unsafe fn open_interface(name: &CStr) -> u32 {
    exec(GetInterface, [exec(OpenLibrary, [at(name), 0]), at(c"main"), 1, 0])
}

/// Undoes [`open_interface`].
pub unsafe fn close_interface(interface: u32) {
    let base = peek(interface + LibBase);
    exec(DropInterface, [interface]);
    exec(CloseLibrary, [base]);
}

/// The running process.
pub unsafe fn this_process() -> u32 {
    exec(FindTask, [0])
}

/// Allocates memory of one type.
pub unsafe fn allocate(size: u32, kind: u32) -> u32 {
    exec(AllocVecTagList, [size, at(&[AVT_Type, kind, TAG_DONE])])
}

/// The address of something that the OS will read.
pub fn at<T: ?Sized>(value: &T) -> u32 {
    core::ptr::from_ref(value).expose_provenance() as u32
}

/// The address of something that the OS will write.
pub fn at_mut<T: ?Sized>(value: &mut T) -> u32 {
    core::ptr::from_mut(value).expose_provenance() as u32
}

/// Reads a word, which need not be aligned.
pub unsafe fn peek(address: u32) -> u32 {
    u32::from_be_bytes((address as usize as *const [u8; 4]).read_volatile())
}

/// Writes a word, which need not be aligned.
pub unsafe fn poke(address: u32, value: u32) {
    (address as usize as *mut [u8; 4]).write_volatile(value.to_be_bytes());
}

/// The C string at an address.
pub unsafe fn text(address: u32) -> &'static [u8] {
    let start = address as usize as *const u8;
    core::slice::from_raw_parts(start, (0..).take_while(|&index| start.add(index).read_volatile() != 0).count())
}

/// The decimal number that is the whole argument string, or 0.
pub fn number(arguments: &[u8]) -> u32 {
    str::from_utf8(arguments.trim_ascii()).ok().and_then(|text| text.parse::<i32>().ok()).unwrap_or(0) as u32
}

/// Writes bytes to `Output()`.
pub unsafe fn write(bytes: &[u8]) {
    dos(Write, [dos(Output, []), at(bytes), bytes.len() as u32]);
}

/// Writes formatted text to `Output()`.
pub unsafe fn print(text: fmt::Arguments) {
    struct Stream;
    impl fmt::Write for Stream {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            // SAFETY: the caller of `print` has promised that DOS is open.
            unsafe { write(text.as_bytes()) };
            Ok(())
        }
    }
    fmt::write(&mut Stream, text).ok();
}

/// Starts a child process at `entry`, with `data` in its `tc_UserData`. It sends `SIGF_CHILD` when it has ended.
pub unsafe fn start_child(entry: unsafe extern "C" fn() -> u32, data: u32) -> u32 {
    let tags = [NP_Entry, entry as usize as u32, NP_Child, 1, NP_UserData, data, NP_NotifyOnDeathSigTask, 0, TAG_DONE];
    dos(CreateNewProc, [at(&tags)])
}

/// In a child, the data from [`start_child`].
pub unsafe fn child_data() -> u32 {
    peek(this_process() + tc_UserData)
}

/// Opens a unit of timer.device, with a request large enough for every command and a port of its own.
pub unsafe fn open_timer(unit: u32) -> u32 {
    let port = exec(AllocSysObject, [ASOT_PORT, 0]);
    let request =
        exec(AllocSysObject, [ASOT_IOREQUEST, at(&[ASOIOR_Size, IOStdReq_SIZE, ASOIOR_ReplyPort, port, TAG_DONE])]);
    assert_eq!(exec(OpenDevice, [at(c"timer.device"), unit, request, 0]), 0);
    request
}

/// Sets a request's command.
pub unsafe fn set_command(request: u32, command: u32) {
    poke(request + io_Command, command << 16);
}

/// Undoes [`open_timer`].
pub unsafe fn close_timer(request: u32) {
    let port = peek(request + mn_ReplyPort);
    exec(CloseDevice, [request]);
    exec(FreeSysObject, [ASOT_IOREQUEST, request]);
    exec(FreeSysObject, [ASOT_PORT, port]);
}
