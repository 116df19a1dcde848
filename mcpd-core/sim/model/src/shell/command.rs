//! One command in progress: its streams, its outcome, and helpers for its input and output.

use std::collections::VecDeque;

use crate::{DosOpenMode, FileHandle, IoErr, Lock, MachineModel, Result};

// The conventional return codes of AmigaDOS.
pub(super) const WARN: i32 = 5;
pub(super) const ERROR: i32 = 10;
pub(super) const FAIL: i32 = 20;
const CHUNK_SIZE: usize = 64 << 10;

/// How a command, or the shell, ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShellOutcome {
    /// The return code: 0, 5, 10 or 20 by convention.
    pub code: i32,
    /// The `IoErr` value.
    pub io_err: i32,
}

/// The standard streams of a script or a command.
#[derive(Clone, Copy)]
pub(super) struct Streams {
    pub input: FileHandle,
    pub output: FileHandle,
    /// Where errors go, if not to the output.
    pub error: Option<FileHandle>,
}

/// The command in progress.
pub(super) struct RunningCommand {
    pub name: Vec<u8>,
    pub streams: Streams,
    /// The files to close when the command ends.
    pub opened: Vec<FileHandle>,
}

/// A built-in command that may take long. It works in short steps, and a break cancels it between two of them.
pub(super) trait IncrementalCommand: Send {
    /// Does one step, and returns the outcome after the last.
    fn step(&mut self, machine: &mut MachineModel, command: &RunningCommand) -> Result<Option<ShellOutcome>>;
}

impl Streams {
    /// Writes an error message. If that fails the message is dropped, since the return code still shows the error.
    pub fn report(&self, machine: &mut MachineModel, message: &[u8]) {
        machine.write(self.error.unwrap_or(self.output), message).ok();
    }
}

impl RunningCommand {
    /// Opens a file that stays open until the command ends. `*` means the command's own input or output.
    pub fn open(
        &mut self,
        machine: &mut MachineModel,
        dir: Lock,
        path: &[u8],
        mode: DosOpenMode,
    ) -> Result<FileHandle> {
        if path == b"*" {
            return Ok(if mode == DosOpenMode::Old { self.streams.input } else { self.streams.output });
        }
        let file = machine.open(Some(dir), path, mode)?;
        self.opened.push(file);
        Ok(file)
    }

    /// Prints the error after the command's name, and returns the outcome with this return code.
    pub fn report_error(&self, machine: &mut MachineModel, error: IoErr, code: i32) -> ShellOutcome {
        self.streams.report(machine, &[&self.name, format!(": {error}\n").as_bytes()].concat());
        ShellOutcome { code, io_err: error.0 }
    }
}

pub(super) fn write_line(machine: &mut MachineModel, to: FileHandle, parts: &[&[u8]]) -> Result<()> {
    machine.write_all(to, &[&parts.concat(), &b"\n"[..]].concat())
}

pub(super) fn close_all(machine: &mut MachineModel, files: Vec<FileHandle>) {
    for file in files {
        // The only failure is that a program has closed the stream already.
        machine.close(file).ok();
    }
}

/// Copies one chunk from the first of `sources` to `to`. A source that is at its end is removed from the queue.
pub(super) fn copy_chunk(machine: &mut MachineModel, sources: &mut VecDeque<FileHandle>, to: FileHandle) -> Result<()> {
    let Some(&from) = sources.front() else { return Ok(()) };
    let mut buffer = vec![0; CHUNK_SIZE];
    let count = machine.read(from, &mut buffer)?;
    if count == 0 {
        sources.pop_front();
    }
    machine.write_all(to, &buffer[..count])
}
