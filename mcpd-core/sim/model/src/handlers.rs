//! The DOS handlers that are not file systems: `NIL:`, `SER:`, `PIPE:` and the console.

use std::collections::{HashMap, VecDeque};
use std::io::Read;

use crate::handles::HandlerStream;
use crate::place::split_prefix;
use crate::{DosOpenMode, IoErr, Result, names};

const MAX_QUEUED: usize = 1 << 20;

/// Bytes that have been written and not yet read.
#[derive(Default)]
pub(crate) struct ByteQueue {
    pub bytes: VecDeque<u8>,
    /// Whether the writer has finished, so that an empty queue means the end of the file.
    pub ended: bool,
}

impl ByteQueue {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.bytes.is_empty() && !self.ended && !buffer.is_empty() {
            return Err(IoErr::WOULD_BLOCK);
        }
        Ok(self.bytes.read(buffer)?)
    }

    fn write(&mut self, data: &[u8]) -> Result<usize> {
        if self.bytes.len() + data.len() > MAX_QUEUED {
            return Err(IoErr::NO_FREE_STORE);
        }
        self.bytes.extend(data);
        Ok(data.len())
    }
}

#[derive(Default)]
pub(crate) struct Handlers {
    serial: ByteQueue,
    /// The pipes, by case-folded name.
    pipes: HashMap<Vec<u8>, ByteQueue>,
    pub console_input: ByteQueue,
    pub console_output: Vec<u8>,
    /// Whether a read of the console has found no input.
    pub console_wants_input: bool,
}

impl Handlers {
    /// Opens `path` if it names a handler, and otherwise returns `None`.
    pub fn open(&mut self, path: &[u8], mode: DosOpenMode) -> Option<HandlerStream> {
        let (prefix, name) = split_prefix(path)?;
        match names::fold(prefix).as_slice() {
            b"NIL" => Some(HandlerStream::Nil),
            b"SER" => Some(HandlerStream::Serial),
            b"PIPE" => Some(self.open_pipe(names::fold(name), mode == DosOpenMode::New)),
            _ => None,
        }
    }

    pub fn open_pipe(&mut self, name: Vec<u8>, writer: bool) -> HandlerStream {
        let pipe = self.pipes.entry(name.clone()).or_default();
        if writer {
            pipe.ended = false;
        }
        HandlerStream::Pipe { name, writer }
    }

    pub fn close(&mut self, stream: &HandlerStream) {
        let HandlerStream::Pipe { name, writer } = stream else { return };
        let Some(pipe) = self.pipes.get_mut(name) else { return };
        if *writer {
            pipe.ended = true;
        } else if pipe.ended && pipe.bytes.is_empty() {
            self.pipes.remove(name);
        }
    }

    /// Removes a pipe, and returns what was left in it.
    pub fn drain_pipe(&mut self, name: &[u8]) -> Vec<u8> {
        self.pipes.remove(name).unwrap_or_default().bytes.into()
    }

    pub fn read(&mut self, stream: &HandlerStream, buffer: &mut [u8]) -> Result<usize> {
        match stream {
            HandlerStream::Nil => Ok(0),
            HandlerStream::Console => {
                let result = self.console_input.read(buffer);
                if result.is_err() {
                    self.console_wants_input = true;
                }
                result
            }
            HandlerStream::Serial => self.serial.read(buffer),
            HandlerStream::Pipe { name, .. } => self.pipes.get_mut(name).map_or(Ok(0), |pipe| pipe.read(buffer)),
        }
    }

    pub fn write(&mut self, stream: &HandlerStream, data: &[u8]) -> Result<usize> {
        match stream {
            HandlerStream::Nil => Ok(data.len()),
            HandlerStream::Console => {
                self.console_output.extend(data);
                Ok(data.len())
            }
            HandlerStream::Serial => self.serial.write(data),
            HandlerStream::Pipe { name, .. } => self.pipes.entry(name.clone()).or_default().write(data),
        }
    }
}
