//! `fs.stream_get` and `fs.stream_put`. They run our read and write handlers, with the data sent as unframed bytes
//! after the reply.

use alloc::format;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;

use protocol::legacy::{INVALID_PARAMS, MAX_PAYLOAD};
use protocol::link::chunk::Chunk;
use protocol::messages::fs::{ChangeKind, Kind, Read, Stat, WriteChunk};
use protocol::{Error, Result};
use serde_json::Value;

use super::call::{self, LegacyCall};
use super::fault::LegacyError;
use super::values::object;
use super::{events, frame, parameters};
use crate::base::dos_error::{DosError, Explain};
use crate::base::errors::short_of_memory;
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::{FileOpenMode, Files};
use crate::runtime::files;
use crate::runtime::files::replace::{self, Neighbours, Replacement};
use crate::runtime::worker::local_stream::{ChunkStream, LocalStream};
use crate::runtime::worker::unframed::{LegacyOutput, LegacyStreamStatus};
use crate::runtime::worker::{Context, Finish};
use crate::services::fs::{access, handlers as fs, history};

/// The suffix of the name under which a file's old content is kept while a stream replaces it.
const KEPT_SUFFIX: &[u8] = b".mcpd-old";

/// The stream of a handler that runs for a legacy client.
pub enum LegacyStream {
    /// Collects the data, for a reply that holds it as base64.
    Collecting(Vec<u8>),
    /// Passes the data over the connection as unframed bytes.
    Unframed(UnframedTransfer),
}

/// A transfer of unframed bytes that is in progress.
pub struct UnframedTransfer {
    /// The reply that announces the transfer. It is held back until the first chunk, so that a file that does not open
    /// still gets an error.
    reply: Option<Vec<u8>>,
    /// How many bytes are still to be transferred.
    left: u64,
    crc: crc32fast::Hasher,
}

impl ChunkStream for LegacyStream {
    fn read(&mut self, context: &mut Context<'_>) -> Result<Chunk> {
        let Self::Unframed(stream) = self else { return Err(Error::interrupted()) };
        if stream.send_reply_once(context) {
            context.report_legacy(LegacyOutput::Expect(stream.left));
        }
        let mut chunk = if stream.left == 0 { context.blank_chunk(0)? } else { context.receive_unframed()? };
        stream.count(&chunk)?;
        chunk.last = stream.left == 0;
        Ok(chunk)
    }

    fn write(&mut self, context: &mut Context<'_>, chunk: Chunk) -> Result<()> {
        match self {
            Self::Collecting(bytes) => {
                // A file that is too long is refused before it is read. This check is for data from a DOS handler.
                if (bytes.len() + chunk.data().len()) as u64 > MAX_PAYLOAD {
                    return Err(Error::invalid("length", format!("One call returns at most {MAX_PAYLOAD} bytes")));
                }
                context.need_memory(0)?;
                bytes.try_reserve(chunk.data().len()).map_err(|_| short_of_memory())?;
                bytes.extend_from_slice(chunk.data());
                Ok(())
            }
            Self::Unframed(stream) => {
                stream.send_reply_once(context);
                stream.count(&chunk)?;
                context.send_unframed(chunk.data().to_vec())
            }
        }
    }
}

impl LegacyStream {
    pub fn into_collected(self) -> Vec<u8> {
        if let Self::Collecting(bytes) = self { bytes } else { Vec::new() }
    }
}

impl UnframedTransfer {
    /// Sends the reply, unless it has been sent already. Returns whether it was sent now.
    fn send_reply_once(&mut self, context: &Context<'_>) -> bool {
        let Some(reply) = self.reply.take() else { return false };
        context.report_legacy(LegacyOutput::Reply(reply));
        true
    }

    /// Adds a chunk to the checksum and the byte count. Fails if it goes beyond the announced length.
    fn count(&mut self, chunk: &Chunk) -> Result<()> {
        self.crc.update(chunk.data());
        self.left = self.left.checked_sub(chunk.data().len() as u64).ok_or_else(Error::interrupted)?;
        Ok(())
    }
}

/// Runs `work` with `stream` as the handler's stream. Returns its outcome, and the stream as it was left.
pub(super) fn with_stream<T>(
    context: &mut Context<'_>,
    stream: LegacyStream,
    work: impl FnOnce(&mut Context<'_>) -> T,
) -> (T, LegacyStream) {
    let stream = Rc::new(RefCell::new(stream));
    context.local_stream = Some(LocalStream::Shared(stream.clone()));
    let outcome = work(context);
    context.local_stream = None;
    (outcome, stream.replace(LegacyStream::Collecting(Vec::new())))
}

/// The range that a stream is to transfer, and the result that announces it.
struct StreamPlan {
    status: LegacyStreamStatus,
    result: Value,
}

impl StreamPlan {
    /// `extra_field` is the field of the result that only this direction has.
    fn new(direction: &'static str, path: &str, offset: u64, bytes: u64, extra_field: (&str, Value)) -> Self {
        let result = object([("path", path.into()), ("offset", offset.into()), ("length", bytes.into()), extra_field]);
        Self { status: LegacyStreamStatus { direction, offset, bytes, crc32: 0 }, result }
    }

    /// Runs `work`, which transfers the data, and ends the call.
    fn run(
        self,
        context: &mut Context<'_>,
        mut call: LegacyCall,
        work: &dyn Fn(&mut Context<'_>) -> Result<()>,
    ) -> Finish {
        events::send_pending_events(context, &mut call.memory);
        let reply = match frame::result(&call.id, &self.result) {
            Ok(reply) => Some(reply),
            Err(error) => return Finish::failure(&error),
        };
        let stream =
            LegacyStream::Unframed(UnframedTransfer { reply, left: self.status.bytes, crc: crc32fast::Hasher::new() });
        match with_stream(context, stream, work) {
            (Ok(()), LegacyStream::Unframed(UnframedTransfer { left: 0, crc, .. })) => {
                call.memory.last_stream = Some(LegacyStreamStatus { crc32: crc.finalize(), ..self.status });
                call.save_state(context);
                call::done()
            }
            // The reply has not been sent, so the client can still get an error.
            (Err(error), LegacyStream::Unframed(UnframedTransfer { reply: Some(_), .. })) => {
                let fault = call.fault(&error);
                call.conclude(context, Err(fault))
            }
            // The transfer broke off after the reply. The client can learn that only from a closed connection.
            (outcome, _) => {
                let error = outcome.err().unwrap_or_else(Error::interrupted);
                context.os.debug_line(&format!("[MCPd] legacy_stream state=broken reason={:?}", error.message));
                Finish::failure(&error)
            }
        }
    }
}

/// The size of a file. Anything but a file is an error.
fn file_size(context: &mut Context<'_>, path: &str) -> Result<u64> {
    let entry = fs::stat(context, Stat { path: path.into() })?.entry.0;
    match entry.r#type {
        Kind::FILE => Ok(entry.size),
        _ => Err(DosError::OBJECT_WRONG_TYPE.while_trying("open", &Path::parse("path", path)?)),
    }
}

pub(super) fn get(context: &mut Context<'_>, call: LegacyCall) -> Finish {
    let planned = call.request().and_then(|Read { path, offset, length, .. }| {
        let offset = offset.unwrap_or(0);
        let size = file_size(context, &path).map_err(|error| call.fault(&error))?;
        let Some(rest) = size.checked_sub(offset) else {
            let fault = LegacyError::new(INVALID_PARAMS, "The offset is beyond the end of the file.");
            return Err(fault.with("path", path).with("offset", offset).with("total_size", size));
        };
        let length = rest.min(length.unwrap_or(rest));
        let plan = StreamPlan::new("get", &path, offset, length, ("total_size", size.into()));
        Ok((plan, Read { path, offset: Some(offset), length: Some(length), max_bytes: None }))
    });
    match planned {
        Ok((plan, request)) => plan.run(context, call, &|context| fs::read(context, request.clone()).map(drop)),
        Err(fault) => call.conclude(context, Err(fault)),
    }
}

pub(super) fn put(context: &mut Context<'_>, call: LegacyCall) -> Finish {
    // The parameters are the same as those of a read.
    let planned = call.request().and_then(|Read { path, offset, length, .. }| {
        let offset = offset.unwrap_or(0);
        let length = length.ok_or_else(|| LegacyError::missing("length"))?;
        // An invalid offset must not count as 0, which would replace the file that it was meant to continue.
        if call.given.contains_key("offset") && parameters::integer(&call.given, "offset").is_none_or(i64::is_negative)
        {
            return Err(LegacyError::missing("offset"));
        }
        let size = if offset == 0 { 0 } else { file_size(context, &path).map_err(|error| call.fault(&error))? };
        if offset != size {
            let fault = LegacyError::new(INVALID_PARAMS, "A stream starts at 0 or at the end of the file.");
            return Err(fault.with("path", path).with("offset", offset).with("size", size));
        }
        let plan = StreamPlan::new("put", &path, offset, length, ("ready", true.into()));
        Ok((plan, WriteChunk { path, offset, ..WriteChunk::default() }))
    });
    match planned {
        Ok((plan, request)) => plan.run(context, call, &|context| store(context, request.clone())),
        Err(fault) => call.conclude(context, Err(fault)),
    }
}

/// Writes the stream to its file.
///
/// On this wire a client resumes at the file's size, whatever broke the stream. So the new content has to grow under
/// the file's own name, and the old content is kept under another name until the stream is complete.
fn store(context: &mut Context<'_>, request: WriteChunk) -> Result<()> {
    let os = context.os;
    let real = access::claim_file(context, &access::on_disk(os, "path", &request.path)?, &request.path)?;
    let kept = Path::from_bytes(&[real.as_bytes(), KEPT_SUFFIX].concat());
    context.need_memory(limits::TRANSFER_BUDGET)?;
    if request.offset == 0 {
        let recorded = history::before_write(context, &real, ChangeKind::REPLACED);
        context.begin_swap();
        let outcome = start_empty_file(os, &real, &kept);
        recorded.unless_failed(context, outcome)?;
    }
    fs::write_in_place(context, &real, request.offset, request.compression)?;
    files::flush(os, &real)?;

    // The old content is under one of these two names.
    if let Ok(neighbours) = Neighbours::of(&real) {
        let _ = replace::discard(os, &neighbours.new);
    }
    let _ = replace::discard(os, &kept);
    Ok(())
}

/// Renames the old file to `kept`, and creates an empty one with its attributes. After a failure the old one is put
/// back.
fn start_empty_file(os: &dyn Files, real: &Path, kept: &Path) -> Result<()> {
    let replacement = Replacement::begin(os, real)?;
    let attributes = replacement.inherited();
    let mut aside = kept.clone();
    if os.examine(real).is_ok() && os.rename(real, kept).is_err() {
        // That name is too long, or already holds the content from before an earlier attempt. Use the name of a partial
        // file instead, which expires by itself.
        aside = replacement.new_path().clone();
        replace::discard(os, &aside).and_then(|()| os.rename(real, &aside)).or_cannot("replace", real)?;
        replacement.suspend();
    }
    let made = os.open(real, FileOpenMode::New).and_then(|file| file.close()).and_then(|()| attributes.apply(os, real));
    if made.is_err() && replace::discard(os, real).is_ok() {
        let _ = os.rename(&aside, real);
    }
    made.or_cannot("write", real)
}

/// `fs.stream_status`: the length and checksum of the connection's last stream.
pub(super) fn status(call: &LegacyCall) -> Result<Value, LegacyError> {
    let none = || LegacyError::new(INVALID_PARAMS, "This connection has had no stream.");
    let LegacyStreamStatus { direction, offset, bytes, crc32 } = call.memory.last_stream.ok_or_else(none)?;
    // `complete` is always true, since an incomplete stream closes its connection.
    Ok(object([
        ("dir", direction.into()),
        ("offset", offset.into()),
        ("bytes", bytes.into()),
        ("complete", true.into()),
        ("crc32", crc32.into()),
    ]))
}
