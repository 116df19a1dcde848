//! The `Console` trait: the arguments, input and output of the shell that started us, if one did.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::ffi::CStr;
use core::ptr;

use mcpd_core::dos_error::DosError;
use mcpd_core::platform::{Console, ConsoleStream};
use mcpd_core::text;

use crate::abi::GVF_LOCAL_ONLY;
use crate::dos::files::copy_string;
use crate::runtime::process::dos;
use crate::runtime::resource::{OsResource, ResourceKind};

const MAX_LINE_BYTES: usize = 256;

/// What started the program.
pub enum Launcher {
    Shell,
    /// Workbench, which gives neither arguments nor streams.
    Workbench,
}

impl Launcher {
    /// Prints without using the heap.
    pub fn put(&self, text: &CStr) {
        if matches!(self, Self::Shell) {
            // SAFETY: the text is a C string, and a shell gives us an output.
            unsafe {
                dos().PutStr(text.as_ptr());
                dos().FFlush(dos().Output());
            }
        }
    }
}

/// DOS's text for an error code.
fn describe(error: DosError) -> String {
    let mut buffer = [0; 128];
    // SAFETY: the length is less than the buffer's, so the buffer ends in a NUL.
    unsafe { dos().Fault(error.0, ptr::null(), buffer.as_mut_ptr(), 127) };
    text::decode(CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_bytes())
}

impl Console for Launcher {
    fn read_arguments(&self, template: &CStr) -> Result<Vec<Option<Vec<u8>>>, String> {
        let items: Vec<&[u8]> = template.to_bytes().split(|byte| *byte == b',').collect();
        if matches!(self, Self::Workbench) {
            return Ok(vec![None; items.len()]);
        }
        let mut values = vec![0; items.len()];
        // SAFETY: there is one zeroed word for each item, and the result is ours.
        let parsed = unsafe {
            OsResource::from_dos(ResourceKind::Arguments, dos().ReadArgs(template.as_ptr(), values.as_mut_ptr(), 0))
        };
        let _parsed = parsed.map_err(describe)?;
        // An item that was not given is `None`, and a switch that was given has an empty value.
        let copy = |(item, value): (&[u8], u32)| match value {
            0 => None,
            // SAFETY: the value of a plain keyword is a C string, which lives as long as `_parsed`.
            _ if item.ends_with(b"/K") => Some(unsafe { copy_string(value) }),
            _ => Some(Vec::new()),
        };
        Ok(items.into_iter().zip(values).map(copy).collect())
    }

    fn raw_arguments(&self) -> Vec<u8> {
        // SAFETY: a shell gives us a C string, which lasts while we run.
        if matches!(self, Self::Shell) { unsafe { copy_string(dos().GetArgStr()) } } else { Vec::new() }
    }

    fn set_variable(&self, name: &CStr, value: &[u8]) -> bool {
        // An empty slice has no address that the OS could use.
        let start = if value.is_empty() { c"".as_ptr().cast() } else { value.as_ptr() };
        // SAFETY: the name is a C string, and the length is the value's.
        unsafe { dos().SetVar(name.as_ptr(), start, value.len() as i32, GVF_LOCAL_ONLY) != 0 }
    }

    fn read_line(&self) -> Option<Vec<u8>> {
        let next = || {
            let mut byte = 0;
            // SAFETY: a shell gives us an input, and the length is the buffer's.
            let has_read = matches!(self, Self::Shell) && unsafe { dos().Read(dos().Input(), &raw mut byte, 1) } == 1;
            has_read.then_some(byte)
        };
        let mut bytes = core::iter::from_fn(next).take(MAX_LINE_BYTES).peekable();
        // At the end of the input there is no line, not even an empty one.
        bytes.peek()?;
        Some(bytes.take_while(|byte| *byte != b'\n').collect())
    }

    fn write(&self, stream: ConsoleStream, bytes: &[u8]) {
        // SAFETY: the handles are the shell's, and the length is that of the bytes.
        unsafe {
            let error_output = dos().ErrorOutput();
            if matches!(self, Self::Shell) && !bytes.is_empty() {
                let use_error_output = stream == ConsoleStream::Errors && error_output != 0;
                let handle = if use_error_output { error_output } else { dos().Output() };
                dos().Write(handle, bytes.as_ptr(), bytes.len() as i32);
            }
        }
    }

    fn print(&self, line: &str) {
        self.put(&text::encode_for_display(&format!("{line}\n")));
    }
}
