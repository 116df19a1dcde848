//! Reads source lines from stabs, the debug format that `-gstabs` produces and AmigaOS's own tools read.

/// The size of an entry: its name's offset (4 bytes), its type (1), an unused byte, a line number (2) and a value (4).
const ENTRY_BYTES: usize = 12;

// The types of entry: N_UNDF, N_FUN, N_SLINE, N_SO and N_SOL.
const HEADER: u8 = 0x00;
const FUNCTION: u8 = 0x24;
const LINE: u8 = 0x44;
const SOURCE: u8 = 0x64;
const INCLUDED_SOURCE: u8 = 0x84;

/// The address at which the code of one source line starts.
struct LineStart<'a> {
    address: u32,
    file: &'a [u8],
    /// The line number. 0 marks the end of a source file's code.
    line: u32,
}

/// A program's source lines, sorted by address.
#[derive(Default)]
pub struct StabsLines<'a>(Vec<LineStart<'a>>);

impl<'a> StabsLines<'a> {
    /// Parses the sections `.stab` (`entries`) and `.stabstr` (`strings`) of a big-endian file.
    pub fn read(entries: &[u8], strings: &'a [u8]) -> Self {
        let mut lines = Vec::new();
        let mut file: &[u8] = &[];
        let mut function_start = 0u32;
        // Each compilation unit has its own part of `strings`, and its name offsets are relative to that part.
        let (mut unit_start, mut unit_end) = (0usize, 0usize);
        for &[n0, n1, n2, n3, kind, _, l0, l1, v0, v1, v2, v3] in entries.as_chunks::<ENTRY_BYTES>().0 {
            let name_offset = u32::from_be_bytes([n0, n1, n2, n3]) as usize;
            let line = u16::from_be_bytes([l0, l1]).into();
            let value = u32::from_be_bytes([v0, v1, v2, v3]);
            let name = || {
                let rest = strings.get(unit_start.saturating_add(name_offset)..);
                rest.and_then(|rest| rest.split(|byte| *byte == 0).next()).unwrap_or_default()
            };
            match kind {
                HEADER => {
                    unit_start = unit_end;
                    unit_end = unit_start.saturating_add(value as usize);
                }
                SOURCE if name().is_empty() => lines.push(LineStart { address: value, file: &[], line: 0 }),
                SOURCE | INCLUDED_SOURCE => file = name(),
                FUNCTION if !name().is_empty() => function_start = value,
                LINE => lines.push(LineStart { address: function_start.wrapping_add(value), file, line }),
                _ => {}
            }
        }
        // At the same address, the end of one file sorts before the first line of the next.
        lines.sort_by_key(|start| (start.address, start.line != 0));
        Self(lines)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the file and line of an address. A line that starts before `function_start` belongs to other code.
    pub fn find(&self, address: u32, function_start: u32) -> Option<(String, u32)> {
        let start = self.0[..self.0.partition_point(|start| start.address <= address)].last()?;
        let is_valid = start.line != 0 && start.address >= function_start;
        is_valid.then(|| (String::from_utf8_lossy(start.file).into(), start.line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_count_from_their_function_and_names_from_their_unit() {
        let entries: [(u32, u8, u16, u32); 11] = [
            (1, HEADER, 0, 15),
            (1, SOURCE, 0, 0x100),
            (5, FUNCTION, 0, 0x100),
            (0, LINE, 7, 0),
            (11, INCLUDED_SOURCE, 0, 0x108),
            (0, LINE, 2, 8),
            (0, SOURCE, 0, 0x110),
            (1, HEADER, 0, 11),
            (1, SOURCE, 0, 0x200),
            (5, FUNCTION, 0, 0x200),
            (0, LINE, 40, 4),
        ];
        let bytes = entries.map(|(name, kind, line, value)| {
            [&name.to_be_bytes()[..], &[kind, 0], &line.to_be_bytes(), &value.to_be_bytes()].concat()
        });
        let lines = StabsLines::read(&bytes.concat(), b"\0a.c\0f:F(0\0a.h\0\0b.c\0g:F(0\0");
        let found = [0xfc, 0x104, 0x10c, 0x110, 0x204].map(|address| lines.find(address, 0));
        assert_eq!(found, [None, Some(("a.c".into(), 7)), Some(("a.h".into(), 2)), None, Some(("b.c".into(), 40))]);
        assert_eq!(lines.find(0x304, 0x300), None);
    }
}
