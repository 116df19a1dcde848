//! Prints `spinning`, uses the CPU until CTRL-C, and returns 5 with `ERROR_BREAK`.
#![no_std]
#![no_main]

use guests::abi::*;
use guests::*;

program!(main);

unsafe fn main(_: &[u8]) -> u32 {
    // SAFETY: DOS is open, and no call takes a pointer.
    unsafe {
        write(b"spinning\n");
        while dos(CheckSignal, [SIGBREAKF_CTRL_C]) == 0 {
            for turn in 0..10_000 {
                core::hint::black_box(turn);
            }
        }
        dos(SetIoErr, [ERROR_BREAK]);
        RETURN_WARN
    }
}
