//! Writes through a null pointer.
#![no_std]
#![no_main]

use guests::*;

program!(main);

unsafe fn main(_: &[u8]) -> u32 {
    // SAFETY: none; the crash is the point.
    unsafe {
        poke(0, 1);
        0
    }
}
