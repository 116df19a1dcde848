//! The lines that the stand-in writes to the debug buffer. Of a real trap report, only the first line and the line with
//! the guest's name are known; the layout of the registers is invented.

use crate::kernel::{CpuTrap, Exception, TaskContext};

const PREFIX: &str = "[sandboxvm/trap]";
const REGISTERS_PER_LINE: usize = 8;

/// The line that reports a guest's return code.
pub fn returned(path: &[u8], code: i32) -> Vec<u8> {
    [b"[sandboxvm] guest_run_elf ", path, format!(" returned {code}; calling guest_destroy\n").as_bytes()].concat()
}

/// A trap report. The guest's name is not in the report itself but in a line after it, whose form `names_the_reason`
/// selects.
pub fn trap(name: &[u8], exception: &Exception, names_the_reason: bool) -> Vec<u8> {
    let Exception { trap, context: TaskContext { gpr, ip, msr, cr, xer, ctr, lr }, dar, dsisr } = exception;
    let mut text = format!(
        "{PREFIX} Traptype={:#010x} ip={ip:#010x} dar={dar:#010x} dsisr={dsisr:#010x}\n\
         {PREFIX} lr={lr:#010x} ctr={ctr:#010x} cr={cr:#010x} xer={xer:#010x} msr={msr:#010x}",
        trap.vector()
    );
    for (number, value) in gpr.iter().enumerate() {
        if number % REGISTERS_PER_LINE == 0 {
            text += &format!("\n{PREFIX}");
        }
        text += &format!(" r{number}={value:#010x}");
    }
    let (before, after) = if names_the_reason {
        ("guest_end name=", format!(" reason=trap rc=-{}", trap.vector()))
    } else {
        ("guest_destroy ", " returned".into())
    };
    [format!("{text}\n[sandboxvm] {before}").as_bytes(), name, after.as_bytes(), b"\n"].concat()
}

/// The trap that a script asks to end in, with a first line `;trap VECTOR DAR DSISR` in hexadecimal.
pub fn simulated_trap(script: &[u8]) -> Option<Box<Exception>> {
    let line = str::from_utf8(script.strip_prefix(b";trap ")?.split(|&byte| byte == b'\n').next()?).ok()?;
    let mut numbers = line.split_ascii_whitespace().map(|word| u32::from_str_radix(word, 16).ok());
    let (vector, dar, dsisr) = (numbers.next()??, numbers.next()??, numbers.next()??);
    let trap = [CpuTrap::Dsi, CpuTrap::Isi, CpuTrap::Program].into_iter().find(|trap| trap.vector() == vector)?;
    Some(Box::new(Exception { trap, context: TaskContext::default(), dar, dsisr }))
}
