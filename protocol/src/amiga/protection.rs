//! AmigaDOS protection bits. The low four (`rwed`) deny access when they are set.

use alloc::string::String;

/// The object may not be deleted.
pub const EXDF_NO_DELETE: u32 = 1;
/// The file may not be run.
pub const EXDF_NO_EXECUTE: u32 = 2;
/// The file may not be written.
pub const EXDF_NO_WRITE: u32 = 4;
/// The file may not be read.
pub const EXDF_NO_READ: u32 = 8;
/// The file is unchanged since its last backup.
pub const EXDF_ARCHIVE: u32 = 16;
/// The shell runs it as a script.
pub const EXDF_SCRIPT: u32 = 64;

/// The bits `rwed`, whose letters are shown when they are clear.
const DENYING_BITS: u32 = 0xf;
const ELF_MAGIC: &[u8] = b"\x7fELF";
/// How a 68k executable starts.
const HUNK_HEADER: &[u8] = b"\0\0\x03\xf3";

/// The mask as `List` shows it, such as `-s--rwed`.
pub fn letters(bits: u32) -> String {
    let granted = bits ^ DENYING_BITS;
    let mut letters = *b"hsparwed";
    for (letter, bit) in letters.iter_mut().zip([128, 64, 32, 16, 8, 4, 2, 1]) {
        if granted & bit == 0 {
            *letter = b'-';
        }
    }
    str::from_utf8(&letters).unwrap_or_default().into()
}

/// Whether a file that starts with these four bytes is a PowerPC or a 68k program, and so should have its e bit.
pub fn is_program(start: &[u8]) -> bool {
    is_elf(start) || start == HUNK_HEADER
}

/// The bits that let the shell run a file that starts with these four bytes. Anything but a program is a script.
pub fn runnable(bits: u32, start: &[u8]) -> u32 {
    let bits = bits & !(EXDF_NO_READ | EXDF_NO_EXECUTE | EXDF_SCRIPT);
    if is_program(start) { bits } else { bits | EXDF_SCRIPT }
}

/// Whether a file that starts with these bytes is an ELF file, as PowerPC programs are.
pub fn is_elf(start: &[u8]) -> bool {
    start.starts_with(ELF_MAGIC)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_low_four_bits_are_inverted() {
        assert_eq!([0, 2, 0x40, 0xff].map(super::letters), ["----rwed", "----rw-d", "-s--rwed", "hspa----"]);
    }
}
