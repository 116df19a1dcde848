//! The console: a stream whose other end is the program that drives the model.

use crate::handles::{HandlerStream, OpenHandle};
use crate::{FileHandle, MachineModel};

impl MachineModel {
    /// Opens the console, whose other end is the caller. No path leads to it.
    pub fn open_console(&mut self) -> FileHandle {
        self.add_file(OpenHandle::Stream(HandlerStream::Console))
    }

    /// Takes the output that has been written to the console since the last call.
    pub fn take_console_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.handlers.console_output)
    }

    /// Whether a read of the console is waiting for [`Self::type_on_console`].
    pub fn console_wants_input(&self) -> bool {
        self.handlers.console_wants_input
    }

    /// Adds input for the console. Empty input marks the end of the file.
    pub fn type_on_console(&mut self, input: &[u8]) {
        self.handlers.console_wants_input = false;
        self.handlers.console_input.ended = input.is_empty();
        self.handlers.console_input.bytes.extend(input);
    }
}
