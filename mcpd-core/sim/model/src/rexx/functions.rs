//! The ARexx functions that Regina lacks, or that must work on the model's files instead of the host's.

use std::collections::HashMap;

use super::wire::InterpreterReply;
use crate::{DosOpenMode, FileHandle, IoErr, Lock, MachineModel, Result};

const MAX_STRING: usize = 65_535;

/// The files that a script has opened, by the script's own names for them.
#[derive(Default)]
pub(super) struct ScriptFiles(HashMap<Vec<u8>, ScriptFile>);

struct ScriptFile {
    file: FileHandle,
    /// Whether a read has reached the end of the file.
    is_at_end: bool,
}

/// A Boolean as ARexx writes it: `0` or `1`.
pub(super) fn boolean_reply(value: bool) -> InterpreterReply {
    InterpreterReply::Value(vec![b'0' + u8::from(value)])
}

pub(super) fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}

/// Reads up to `count` bytes, stopping early at the byte `end`. The flag says whether the file had no more to read.
pub(super) fn read(machine: &mut MachineModel, file: FileHandle, count: usize, end: Option<u8>) -> (Vec<u8>, bool) {
    let mut text = Vec::new();
    let mut byte = [0];
    while text.len() < count.min(MAX_STRING) {
        match machine.read(file, &mut byte) {
            Ok(1) if Some(byte[0]) == end => break,
            Ok(1) => text.extend(byte),
            _ => return (text, true),
        }
    }
    (text, false)
}

impl ScriptFiles {
    /// Calls the function `name`. Returns [`InterpreterReply::NotFound`] if it is not one of those implemented here.
    pub fn call(
        &mut self,
        machine: &mut MachineModel,
        dir: Option<Lock>,
        name: &[u8],
        arguments: &[Vec<u8>],
    ) -> InterpreterReply {
        let argument = |at: usize| arguments.get(at).map_or(&[][..], Vec::as_slice);
        let first = argument(0);
        match (name, self.0.get_mut(first)) {
            (b"TRIM", _) => InterpreterReply::Value(first.trim_ascii_end().into()),
            (b"COMPRESS", _) => {
                let unwanted = arguments.get(1).map_or(&b" "[..], Vec::as_slice);
                InterpreterReply::Value(first.iter().copied().filter(|byte| !unwanted.contains(byte)).collect())
            }
            (b"EXISTS", _) => boolean_reply(machine.examine(dir, first).is_ok()),
            (b"OPEN", None) => match open(machine, dir, argument(1), argument(2)) {
                Ok(file) => {
                    self.0.insert(first.into(), ScriptFile { file, is_at_end: false });
                    boolean_reply(true)
                }
                Err(_) => boolean_reply(false),
            },
            (b"OPEN", Some(_)) => boolean_reply(false),
            (b"CLOSE", _) => match self.0.remove(first) {
                Some(opened) => boolean_reply(machine.close(opened.file).is_ok()),
                None => boolean_reply(false),
            },
            (b"EOF", Some(opened)) => boolean_reply(opened.is_at_end),
            (b"READLN" | b"READCH", Some(opened)) => {
                let (text, is_at_end) = match name {
                    b"READLN" => read(machine, opened.file, usize::MAX, Some(b'\n')),
                    _ => read(machine, opened.file, number(argument(1)).unwrap_or(1), None),
                };
                opened.is_at_end = is_at_end;
                InterpreterReply::Value(text)
            }
            (b"WRITELN" | b"WRITECH", Some(opened)) => {
                let text = [argument(1), if name == b"WRITELN" { b"\n" } else { b"" }].concat();
                InterpreterReply::Value(machine.write(opened.file, &text).unwrap_or(0).to_string().into())
            }
            (b"EOF" | b"READLN" | b"READCH" | b"WRITELN" | b"WRITECH", None) => InterpreterReply::Error,
            _ => InterpreterReply::NotFound,
        }
    }

    pub fn close_all(&mut self, machine: &mut MachineModel) {
        for (_, opened) in self.0.drain() {
            machine.close(opened.file).ok();
        }
    }
}

/// Opens a file for `OPEN`. The first letter of `mode` selects read, write or append.
fn open(machine: &mut MachineModel, dir: Option<Lock>, path: &[u8], mode: &[u8]) -> Result<FileHandle> {
    match mode.first().map(u8::to_ascii_uppercase) {
        None | Some(b'R') => machine.open(dir, path, DosOpenMode::Old),
        Some(b'W') => machine.open(dir, path, DosOpenMode::New),
        Some(b'A') => {
            let file = machine.open(dir, path, DosOpenMode::Old)?;
            machine.seek(file, std::io::SeekFrom::End(0)).ok();
            Ok(file)
        }
        Some(_) => Err(IoErr::REQUIRED_ARG_MISSING),
    }
}
