//! Global environment variables through dos.library.

use core::ffi::CStr;

use mcpd_core::dos_error::DosResult;
use mcpd_core::platform::Variables;

use crate::Amiga;
use crate::abi::{GVF_BINARY_VAR, GVF_GLOBAL_ONLY, GVF_SAVE_VAR};
use crate::runtime::process::dos;
use crate::runtime::resource::{last_error, succeeded};

/// The flags for a global variable's whole value. Without `GVF_BINARY_VAR` it would end at its first newline.
const WHOLE_GLOBAL: u32 = GVF_GLOBAL_ONLY | GVF_BINARY_VAR;

impl Variables for Amiga {
    fn read_variable(&self, name: &CStr, buffer: &mut [u8]) -> DosResult<usize> {
        // SAFETY: the name is a C string, and the length is the buffer's.
        let length = unsafe { dos().GetVar(name.as_ptr(), buffer.as_mut_ptr(), buffer.len() as i32, WHOLE_GLOBAL) };
        usize::try_from(length).map(|length| length.min(buffer.len())).map_err(|_| last_error())
    }

    fn write_variable(&self, name: &CStr, value: Option<&[u8]>, save: bool) -> DosResult<()> {
        let save_flag = if save { GVF_SAVE_VAR } else { 0 };
        let Some(value) = value else {
            // SAFETY: the name is a C string.
            return succeeded(unsafe { dos().DeleteVar(name.as_ptr(), GVF_GLOBAL_ONLY | save_flag) });
        };
        // An empty slice has no address that the OS could use.
        let start = if value.is_empty() { c"".as_ptr().cast() } else { value.as_ptr() };
        // SAFETY: the name is a C string, and the length is the value's.
        succeeded(unsafe { dos().SetVar(name.as_ptr(), start, value.len() as i32, WHOLE_GLOBAL | save_flag) })
    }
}
