//! The OS's two kinds of `printf`.

use crate::abi::Field;
use crate::calls::{Result, violation};
use crate::memory::Memory;

const MAX_WIDTH: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// As in C.
    Kernel,
    /// `RawDoFmt`, which DOS uses: a number is 16 bits unless it has an `l`, and hexadecimal is in capitals.
    Raw,
}

struct Arguments<'a> {
    memory: &'a Memory,
    at: u32,
}

impl Arguments<'_> {
    fn take(&mut self, size: u32) -> Result<u64> {
        if size == 8 {
            return Ok(self.take(4)? << 32 | self.take(4)?);
        }
        let value = self.memory.get(self.at, Field { offset: 0, size })?;
        self.at += size;
        Ok(value.into())
    }
}

pub fn format(memory: &Memory, dialect: Dialect, template: u32, arguments: u32) -> Result<Vec<u8>> {
    let template = memory.string(template)?;
    let (mut rest, mut output) = (&template[..], Vec::new());
    let mut arguments = Arguments { memory, at: arguments };
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            output.push(byte);
            continue;
        }
        let flags = take_while(&mut rest, |byte| b"-0".contains(byte));
        let width = number(&mut rest, &mut arguments, dialect)?.min(MAX_WIDTH);
        let has_limit = !take_while(&mut rest, |&byte| byte == b'.').is_empty();
        let limit = if has_limit { number(&mut rest, &mut arguments, dialect)? } else { usize::MAX };
        let size = match take_while(&mut rest, |&byte| byte == b'l').len() {
            0 if dialect == Dialect::Raw => 2,
            0 | 1 => 4,
            _ => 8,
        };
        if size == 8 && dialect == Dialect::Kernel {
            arguments.at = arguments.at.next_multiple_of(8);
        }
        let unused_bits = 64 - 8 * size;
        let mut text: Vec<u8> = match rest.split_off_first() {
            Some(b'%') => b"%".into(),
            Some(b'd' | b'i') => ((arguments.take(size)? << unused_bits) as i64 >> unused_bits).to_string().into(),
            Some(b'u') => arguments.take(size)?.to_string().into(),
            Some(b'x') if dialect == Dialect::Kernel => format!("{:x}", arguments.take(size)?).into(),
            Some(b'x' | b'X') => format!("{:X}", arguments.take(size)?).into(),
            Some(b'p') => format!("0x{:08X}", arguments.take(4)?).into(),
            Some(b'c') => vec![arguments.take(size)? as u8],
            Some(b's') => match arguments.take(4)? as u32 {
                0 => Vec::new(),
                address => memory.string_up_to(address, limit)?,
            },
            Some(b'b') => match (arguments.take(4)? as u32) << 2 {
                0 => Vec::new(),
                address => memory.read(address + 1, memory.read(address, 1)?[0].into())?,
            },
            _ => {
                return violation!(
                    "the format \"{}\" has a conversion that os4run does not know",
                    template.escape_ascii()
                );
            }
        };
        let (pad, at) = match (flags.contains(&b'-'), flags.contains(&b'0')) {
            (true, _) => (b' ', text.len()),
            (_, true) => (b'0', usize::from(text.starts_with(b"-"))),
            _ => (b' ', 0),
        };
        text.splice(at..at, vec![pad; width.saturating_sub(text.len())]);
        output.extend(text);
    }
    Ok(output)
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|byte| wanted(byte)).count());
    *rest = after;
    taken
}

fn number(rest: &mut &[u8], arguments: &mut Arguments, dialect: Dialect) -> Result<usize> {
    if dialect == Dialect::Kernel && !take_while(rest, |&byte| byte == b'*').is_empty() {
        return Ok(arguments.take(4)? as usize);
    }
    let digits = take_while(rest, u8::is_ascii_digit);
    Ok(digits.iter().fold(0usize, |value, digit| value.saturating_mul(10).saturating_add((digit - b'0').into())))
}
