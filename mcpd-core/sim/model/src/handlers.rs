//! Handlers that are no file system.

use std::collections::{HashMap, VecDeque};
use std::io::Read;

use crate::handles::Stream;
use crate::place::split_prefix;
use crate::{DosError, OpenMode, Result, names};

const MAX_QUEUED: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Queue {
    pub bytes: VecDeque<u8>,
    pub ended: bool,
}

impl Queue {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.bytes.is_empty() && !self.ended && !buffer.is_empty() {
            return Err(DosError::WOULD_BLOCK);
        }
        Ok(self.bytes.read(buffer)?)
    }

    fn write(&mut self, data: &[u8]) -> Result<usize> {
        if self.bytes.len() + data.len() > MAX_QUEUED {
            return Err(DosError::NO_FREE_STORE);
        }
        self.bytes.extend(data);
        Ok(data.len())
    }
}

#[derive(Default)]
pub(crate) struct Handlers {
    serial: Queue,
    pipes: HashMap<Vec<u8>, Queue>,
    pub console_input: Queue,
    pub console_output: Vec<u8>,
    pub console_starved: bool,
}

impl Handlers {
    pub fn open(&mut self, path: &[u8], mode: OpenMode) -> Option<Stream> {
        let (prefix, name) = split_prefix(path)?;
        match names::fold(prefix).as_slice() {
            b"NIL" => Some(Stream::Nil),
            b"SER" => Some(Stream::Serial),
            b"PIPE" => Some(self.open_pipe(names::fold(name), mode == OpenMode::New)),
            _ => None,
        }
    }

    pub fn open_pipe(&mut self, name: Vec<u8>, writer: bool) -> Stream {
        self.pipes.entry(name.clone()).or_default().ended &= !writer;
        Stream::Pipe { name, writer }
    }

    pub fn close(&mut self, stream: &Stream) {
        let Stream::Pipe { name, writer } = stream else { return };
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

    pub fn read(&mut self, stream: &Stream, buffer: &mut [u8]) -> Result<usize> {
        match stream {
            Stream::Nil => Ok(0),
            Stream::Console => self.console_input.read(buffer).inspect_err(|_| self.console_starved = true),
            Stream::Serial => self.serial.read(buffer),
            Stream::Pipe { name, .. } => self.pipes.get_mut(name).map_or(Ok(0), |pipe| pipe.read(buffer)),
        }
    }

    pub fn write(&mut self, stream: &Stream, data: &[u8]) -> Result<usize> {
        match stream {
            Stream::Nil => Ok(data.len()),
            Stream::Console => {
                self.console_output.extend(data);
                Ok(data.len())
            }
            Stream::Serial => self.serial.write(data),
            Stream::Pipe { name, .. } => self.pipes.entry(name.clone()).or_default().write(data),
        }
    }
}
