//! Writing a file over the legacy wire.
//!
//! The original empties a file before it writes. So the new content goes into a temporary file in the same drawer,
//! is verified, and is then swapped in. A small file that replaces nothing is written in one call, under its own name.

use std::time::Duration;

use data_encoding::BASE64;
use mcpd_core::dos_error::DosError;
use mcpd_core::path::Path;
use protocol::amiga::protection::{self, EXDF_ARCHIVE, EXDF_NO_DELETE, EXDF_NO_EXECUTE, EXDF_NO_WRITE};
use protocol::messages::fs::{ChunkWritten, Entry, GetPartial, Kind, Partial, Write, WriteChunk, Written};
use protocol::{Error, ErrorCode, Result};
use serde_json::json;

use super::attributes::KeptAttributes;
use super::exchange::{CallStream, Exchange, no_undo};
use super::faults::has_lost_the_link;
use super::files::{has_name, parse_writable_path};
use super::reading::CHUNK_BYTES;
use super::swapping::{ReplacementPaths, SHELL_PROBE, stops_at_failure};
use super::uploading::{UploadSource, WriteContent, check_size, next_piece, open_source};
use crate::link::request::StreamData;

/// How long a partial file must keep its size. The daemon may still be storing the data of a stream that broke.
const SETTLE_TIME: Duration = Duration::from_millis(300);

fn starts_a_program(bytes: &[u8]) -> bool {
    bytes.first_chunk::<4>().is_some_and(|start| protection::is_program(start))
}

impl Exchange<'_> {
    /// Creates or replaces a file, and keeps its protection bits and comment.
    pub async fn write(&self, request: Write, mut stream: CallStream<'_, '_>) -> Result<Written> {
        let file = parse_writable_path("path", &request.path)?;
        let mut source = open_source(std::mem::replace(&mut stream.data, StreamData::None), request.compression)?;
        let locks = self.file_locks.of(&request.path);
        let _writing = self.wait_for(locks.writer.lock()).await?;

        let previous = match self.entry(&file).await {
            Err(error) if !has_lost_the_link(&error) && self.is_on_handler(&file).await => {
                return self.write_to_handler(request.path, &mut source).await;
            }
            previous => previous?,
        };
        if previous.as_ref().is_some_and(|entry| entry.r#type == Kind::DIR) || request.path.ends_with('/') {
            return Err(DosError::OBJECT_WRONG_TYPE.while_trying("write", &file));
        }

        let (size, bits) = match (previous, WriteContent::read(source, &request)?) {
            (None, WriteContent::Small(bytes)) => {
                // Only a program is worth a further call. Any other file keeps the bits that it is created with.
                let bits = starts_a_program(&bytes).then_some(0);
                self.create(&file, &bytes, bits, &mut stream).await?;
                (bytes.len() as u64, bits)
            }
            (previous, content) => {
                let (size, bits) = self.replace(&file, previous, &request, content, &mut stream).await?;
                (size, Some(bits))
            }
        };
        self.sync(&file).await?;
        let protection = bits.map(protection::letters).unwrap_or_default();
        Ok(Written { path: request.path, size, protection, undo: no_undo(), version: None })
    }

    /// Creates a small file whose name is free.
    pub async fn create(
        &self,
        file: &Path,
        bytes: &[u8],
        bits: Option<u32>,
        stream: &mut CallStream<'_, '_>,
    ) -> Result<()> {
        let locks = self.file_locks.of(&file.to_string());
        let _incomplete = locks.name.write().await;
        if let Err(error) = self.put_small(&file.to_string(), bytes, stream).await {
            if !has_lost_the_link(&error) && ![ErrorCode::CANCELLED, ErrorCode::NOT_FOUND].contains(&error.code) {
                let _ = self.remove(file).await;
            }
            return Err(error);
        }
        match bits {
            Some(bits) => self.set_bits(file, bits).await,
            None => Ok(()),
        }
    }

    /// Writes a file by way of a temporary one, with the attributes of `previous`. Returns its length and bits.
    async fn replace(
        &self,
        file: &Path,
        previous: Option<Entry>,
        request: &Write,
        mut content: WriteContent<'_>,
        stream: &mut CallStream<'_, '_>,
    ) -> Result<(u64, u32)> {
        let (inherited, probe_output) = match &previous {
            Some(_) => self.attributes_then_run(file, &SHELL_PROBE).await?,
            None => (KeptAttributes::default(), String::new()),
        };
        if inherited.bits & EXDF_NO_WRITE != 0 {
            return Err(DosError::WRITE_PROTECTED.while_trying("write", file));
        }
        if inherited.bits & EXDF_NO_DELETE != 0 {
            return Err(DosError::DELETE_PROTECTED.while_trying("write", file));
        }

        let paths = ReplacementPaths::of(file.clone())?;
        let mut bits = inherited.bits & !EXDF_ARCHIVE;
        let prepare = async {
            let size = self.put_content(&paths, request, &mut content, stream).await?;
            // If the new content is a program, make it executable.
            if bits & EXDF_NO_EXECUTE != 0 {
                let start = match content {
                    WriteContent::Small(bytes) => bytes,
                    WriteContent::Streamed(_) => self.first_bytes(&paths.new).await?,
                };
                if starts_a_program(&start) {
                    bits &= !EXDF_NO_EXECUTE;
                }
            }
            if !inherited.comment.is_empty() {
                self.set_comment(file, &paths.new, &inherited.comment).await?;
            }
            Ok(size)
        };
        let size = self.or_abandon(&paths, prepare).await?;

        // `fs.stat` follows a link and `List` does not, so they agree only about an ordinary file.
        let is_ordinary =
            previous.is_some_and(|entry| has_name(file, &entry.name) && inherited.size == Some(entry.size));
        let locks = self.file_locks.of(&request.path);
        let _renaming = locks.name.write().await;
        match is_ordinary && stops_at_failure(&probe_output) {
            true => self.swap_by_script(&paths, bits).await?,
            false => self.swap(&paths, bits, false).await?,
        }
        Ok((size, bits))
    }

    /// Runs the work that prepares the temporary file. If it fails, the file is deleted, unless it could be resumed.
    pub async fn or_abandon<T>(&self, paths: &ReplacementPaths, work: impl Future<Output = Result<T>>) -> Result<T> {
        match work.await {
            Err(error) if has_lost_the_link(&error) => Err(Error::interrupted()
                .about(paths.file.to_string())
                .hint("The file is unchanged. Repeat the call, or resume the upload")),
            Err(error) => {
                let _ = self.remove(&paths.new).await;
                Err(paths.about_target(error))
            }
            prepared => prepared,
        }
    }

    /// Whether the path is on a handler such as `SER:`. Only a handler has a root that cannot be examined.
    async fn is_on_handler(&self, path: &Path) -> bool {
        self.entry(&path.root()).await.is_err_and(|error| !has_lost_the_link(&error))
    }

    /// Writes directly to a handler, where no temporary file is possible.
    async fn write_to_handler(&self, path: String, source: &mut UploadSource<'_>) -> Result<Written> {
        let content = next_piece(source, CHUNK_BYTES + 1)?;
        if content.len() as u64 > CHUNK_BYTES {
            return Err(self
                .daemon
                .lacks(&format!("takes at most {CHUNK_BYTES} bytes for {path}, which has no file system")));
        }
        self.ask_without_timeout("fs.write", json!({"path": path, "content_b64": BASE64.encode(&content)})).await?;
        Ok(Written { path, size: content.len() as u64, ..Written::default() })
    }

    /// The size of what an interrupted upload has left. Fails if that is still growing.
    pub async fn partial(&self, request: GetPartial) -> Result<Partial> {
        let paths = ReplacementPaths::of(parse_writable_path("path", &request.path)?)?;
        let size = async || Ok::<_, Error>(self.entry(&paths.new).await?.map_or(0, |entry| entry.size));
        let before = size().await?;
        tokio::time::sleep(SETTLE_TIME).await;
        match size().await? {
            size if size == before => Ok(Partial { size }),
            _ => Err(DosError::OBJECT_IN_USE.while_trying("resume", &paths.file)),
        }
    }

    pub async fn write_chunk(&self, request: WriteChunk, mut stream: CallStream<'_, '_>) -> Result<ChunkWritten> {
        let WriteChunk { path, offset, compression, raw_size, truncate, .. } = request;
        let file = parse_writable_path("path", &path)?;
        let size = self.entry(&file).await?.map(|entry| entry.size);
        if offset > size.unwrap_or(0) {
            return Err(DosError::SEEK_ERROR.while_trying("write", &file));
        }
        // A first chunk that replaces the file is an ordinary write, which keeps the old content safe.
        if offset == 0 && (size.is_none() || truncate != Some(false)) {
            let Written { path, size, .. } =
                self.write(Write { path, compression, raw_size, ..Write::default() }, stream).await?;
            return Ok(ChunkWritten { path, offset, written: size, total_so_far: size, undo: no_undo() });
        }

        let data = std::mem::replace(&mut stream.data, StreamData::None);
        let content = next_piece(&mut open_source(data, compression)?, u64::MAX)?;
        let written = content.len() as u64;
        check_size(raw_size, written)?;
        for (piece, start) in content.chunks(CHUNK_BYTES as usize).zip((offset..).step_by(CHUNK_BYTES as usize)) {
            self.put_chunk(&file.to_string(), start, false, piece, &mut stream).await?;
        }
        Ok(ChunkWritten { path, offset, written, total_so_far: offset + written, undo: no_undo() })
    }
}
