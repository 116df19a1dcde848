//! One command in progress: its streams, its outcome, and helpers for its input and output.

use std::collections::VecDeque;

use crate::{DosError, File, Lock, Machine, OpenMode, Result};

pub(super) const WARN: i32 = 5;
pub(super) const ERROR: i32 = 10;
pub(super) const FAIL: i32 = 20;
const CHUNK: usize = 64 << 10;

/// How a command, or the shell, ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The return code: 0, 5, 10 or 20 by convention.
    pub code: i32,
    /// The `IoErr` value.
    pub io_err: i32,
}

#[derive(Clone, Copy)]
pub(super) struct Streams {
    pub input: File,
    pub output: File,
    pub error: Option<File>,
}

/// The command in progress.
pub(super) struct Command {
    pub name: Vec<u8>,
    pub streams: Streams,
    /// Closed when the command ends.
    pub opened: Vec<File>,
}

/// A built-in command that may take long. It works in short steps, and a break drops it between two of them.
pub(super) trait Work: Send {
    /// Does one step, and returns the outcome after the last.
    fn step(&mut self, machine: &mut Machine, command: &Command) -> Result<Option<Outcome>>;
}

impl Streams {
    /// A message that cannot be written is dropped: the return code still tells.
    pub fn report(&self, machine: &mut Machine, message: &[u8]) {
        machine.write(self.error.unwrap_or(self.output), message).ok();
    }
}

impl Command {
    pub fn open(&mut self, machine: &mut Machine, dir: Lock, path: &[u8], mode: OpenMode) -> Result<File> {
        if path == b"*" {
            return Ok(if mode == OpenMode::Old { self.streams.input } else { self.streams.output });
        }
        machine.open(Some(dir), path, mode).inspect(|&file| self.opened.push(file))
    }

    pub fn complain(&self, machine: &mut Machine, error: DosError, code: i32) -> Outcome {
        self.streams.report(machine, &[&self.name, format!(": {error}\n").as_bytes()].concat());
        Outcome { code, io_err: error.0 }
    }
}

pub(super) fn write_line(machine: &mut Machine, to: File, parts: &[&[u8]]) -> Result<()> {
    machine.write_all(to, &[&parts.concat(), &b"\n"[..]].concat())
}

pub(super) fn close_all(machine: &mut Machine, files: Vec<File>) {
    for file in files {
        // The only failure is that a program has closed the stream already.
        machine.close(file).ok();
    }
}

pub(super) fn pump(machine: &mut Machine, sources: &mut VecDeque<File>, to: File) -> Result<()> {
    let Some(&from) = sources.front() else { return Ok(()) };
    let mut buffer = vec![0; CHUNK];
    let count = machine.read(from, &mut buffer)?;
    if count == 0 {
        sources.pop_front();
    }
    machine.write_all(to, &buffer[..count])
}
