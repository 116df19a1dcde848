//! Prints `waiting`, ignores CTRL-C, and ends on CTRL-D.
#![no_std]
#![no_main]

use guests::abi::*;
use guests::*;

program!(main);

unsafe fn main(_: &[u8]) -> u32 {
    // SAFETY: DOS is open, and every task may wait for a break.
    unsafe {
        write(b"waiting\n");
        exec(Wait, [SIGBREAKF_CTRL_D]);
        0
    }
}
