//! Returns the number given. Unless that is 0, `IoErr` is `ERROR_OBJECT_WRONG_TYPE` (212).
#![no_std]
#![no_main]

use guests::abi::*;
use guests::*;

program!(main);

unsafe fn main(arguments: &[u8]) -> u32 {
    // SAFETY: DOS is open.
    unsafe {
        let code = number(arguments);
        if code != 0 {
            dos(SetIoErr, [ERROR_OBJECT_WRONG_TYPE]);
        }
        code
    }
}
