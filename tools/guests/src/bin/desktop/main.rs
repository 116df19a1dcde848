//! Uses screens, windows and input.
#![no_std]
#![no_main]

use guests::*;

program!(main);

unsafe fn main(_: &[u8]) -> u32 {
    0
}
