//! The data that a command streams to or from its method: text in the command line or the result, or a file on this
//! machine.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

use protocol::link::MAX_CHUNK;
use protocol::link::chunk::Chunk;
use protocol::messages::fs::ChangeKind;
use protocol::methods::Stream;
use protocol::{Error, ErrorCode, MethodInfo, Result};

use super::line::CommandOptions;
use crate::base::dos_error::Explain;
use crate::base::errors::short_of_memory;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::{File, FileOpenMode};
use crate::runtime::files::fill;
use crate::runtime::files::replace::Replacement;
use crate::runtime::worker::Context;
use crate::runtime::worker::local_stream::CommandStream;
use crate::services::fs::{access, history};

/// The source or destination of a command's stream.
pub enum CommandContent<'a> {
    /// The text given with `CONTENT`, or what the method has sent so far. It fits in one chunk.
    Text(Stream, Vec<u8>),
    /// The file given with `FROMFILE`. It is closed as soon as it has been read, since the method may be about to
    /// replace it.
    Reading(Option<Box<dyn File + 'a>>, Path),
    /// The file given with `TOFILE`. The open file is dropped first, so that the `Replacement` can delete it.
    Writing(Box<dyn File + 'a>, Path, Box<Replacement<'a>>),
}

impl<'a> CommandContent<'a> {
    /// Opens the stream that the options name. `None` if the method has no stream.
    pub(super) fn open(
        context: &mut Context<'a>,
        method: &MethodInfo,
        options: &mut CommandOptions,
    ) -> Result<Option<Self>> {
        let os = context.os;
        let stream = method.traits.stream;
        Ok(Some(match (stream, options.content.take(), options.file.take()) {
            (Stream::None, ..) => return Ok(None),
            (Stream::ToDaemon(_), Some(given), None) => Self::Text(stream, text::encode("CONTENT", &given)?),
            (Stream::ToDaemon(_), None, Some(file)) => {
                let path = access::admit_to_read(context, "FROMFILE", &file)?;
                Self::Reading(Some(os.open(&path, FileOpenMode::Existing).or_cannot("read", &path)?), path)
            }
            (Stream::ToDaemon(_), ..) => return Err(Error::invalid("CONTENT", "Give either CONTENT or FROMFILE")),
            (Stream::FromDaemon(_), _, None) => Self::Text(stream, Vec::new()),
            (Stream::FromDaemon(_), _, Some(file)) => {
                let path = access::claim_file(context, &access::on_disk(os, "TOFILE", &file)?, &file)?;
                let mut replacement = Replacement::begin(os, &path)?;
                replacement.note();
                Self::Writing(replacement.create()?, path, Box::new(replacement))
            }
        }))
    }
}

impl CommandStream for CommandContent<'_> {
    fn read(&mut self) -> Result<Chunk> {
        match self {
            Self::Text(_, bytes) => Chunk::copy_of(bytes, true).map_err(|_| short_of_memory()),
            Self::Reading(open, path) => {
                let Some(file) = open else { return Err(wrong_direction()) };
                let mut chunk = Chunk::blank(MAX_CHUNK).map_err(|_| short_of_memory())?;
                let count = fill(&mut **file, chunk.data_mut());
                chunk.truncate(count.or_cannot("read", path)?);
                chunk.last = chunk.data().len() < MAX_CHUNK;
                if chunk.last {
                    *open = None;
                }
                Ok(chunk)
            }
            Self::Writing(..) => Err(wrong_direction()),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Text(_, collected) if collected.len() + bytes.len() > limits::REXX_STRING => {
                let message = format!("The content has more than {} bytes", limits::REXX_STRING);
                Err(Error::invalid("TOFILE", message).hint("Name a file for it with TOFILE"))
            }
            Self::Text(_, collected) => {
                collected.extend_from_slice(bytes);
                Ok(())
            }
            Self::Writing(..) if bytes.is_empty() => Ok(()),
            Self::Writing(file, path, _) => file.write(bytes).or_cannot("write", path),
            Self::Reading(..) => Err(wrong_direction()),
        }
    }

    fn close(self: Box<Self>, context: &mut Context<'_>) -> Result<Option<Vec<u8>>> {
        match *self {
            Self::Text(Stream::FromDaemon(_), bytes) => Ok(Some(bytes)),
            Self::Text(..) | Self::Reading(..) => Ok(None),
            Self::Writing(file, path, replacement) => {
                file.close().or_cannot("write", &path)?;
                let attributes = replacement.inherited();
                history::commit(context, *replacement, &attributes, ChangeKind::REPLACED).map(|_| None)
            }
        }
    }
}

fn wrong_direction() -> Error {
    Error::new(ErrorCode::INTERNAL, "The method used its stream in the wrong direction")
}
