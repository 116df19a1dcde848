//! Prints a line, and then its argument string as it came.
#![no_std]
#![no_main]

use guests::*;

program!(main);

unsafe fn main(arguments: &[u8]) -> u32 {
    // SAFETY: DOS is open.
    unsafe {
        write(b"Hello from PowerPC\n");
        write(arguments);
        0
    }
}
