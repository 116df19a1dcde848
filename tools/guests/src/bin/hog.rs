//! Takes all free memory but the KiB given, prints `held`, and gives it back on CTRL-C.
#![no_std]
#![no_main]

use guests::abi::*;
use guests::*;

program!(main);

unsafe fn main(arguments: &[u8]) -> u32 {
    // SAFETY: DOS is open, and the block is never touched.
    unsafe {
        let size = exec(AvailMem, [MEMF_ANY]).saturating_sub(number(arguments).saturating_mul(1024));
        let block = allocate(size, MEMF_SHARED);
        write(b"held\n");
        exec(Wait, [SIGBREAKF_CTRL_C]);
        exec(FreeVec, [block]);
        0
    }
}
