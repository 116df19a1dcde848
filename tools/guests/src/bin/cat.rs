//! Copies `Input()` to `Output()`.
#![no_std]
#![no_main]

use guests::abi::*;
use guests::*;

program!(main);

unsafe fn main(_: &[u8]) -> u32 {
    // SAFETY: DOS is open, and `Read` is given the length of its buffer.
    unsafe {
        let mut buffer = [0u8; 4096];
        loop {
            match dos(Read, [dos(Input, []), at_mut(&mut buffer), buffer.len() as u32]) {
                0 => return 0,
                u32::MAX => return RETURN_ERROR,
                count => write(&buffer[..count as usize]),
            }
        }
    }
}
