//! Prints `priority=N stack=N cwd=NAME`.
#![no_std]
#![no_main]

use guests::abi::*;
use guests::*;

program!(main);

unsafe fn main(_: &[u8]) -> u32 {
    // SAFETY: the fields are those of our own process, and `NameFromLock` is given the length of its buffer.
    unsafe {
        let process = this_process();
        let priority = (peek(process + ln_Pri) >> 24) as i8;
        let stack = peek(process + tc_SPUpper) - peek(process + tc_SPLower);
        let mut name = [0u8; MAX_DOS_PATH as usize + 1];
        dos(NameFromLock, [dos(GetCurrentDir, []), at_mut(&mut name), name.len() as u32]);
        print(format_args!("priority={priority} stack={stack} cwd="));
        write(text(at(&name)));
        write(b"\n");
        0
    }
}
