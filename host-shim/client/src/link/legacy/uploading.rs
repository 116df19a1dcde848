//! Sending a file's content over the legacy wire, and verifying it: in one call, as raw streams, or in base64 chunks.

use std::io::{Cursor, Read, Write as _};

use data_encoding::{BASE64, HEXLOWER};
use flate2::Crc;
use mcpd_core::limits;
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{Compression, Hash, Prefix, Write};
use protocol::{Error, ErrorCode, Result};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::exchange::{CallStream, Exchange};
use super::reading::{CHUNK_BYTES, damaged};
use super::swapping::ReplacementPaths;
use crate::link::compression::CompressionMode;
use crate::link::errors::local_error;
use crate::link::request::StreamData;

/// The most data in one raw stream, all of which this host holds in memory.
const STREAM_BYTES: u64 = 8 << 20;
/// The most bytes that go in a single `fs.write`. Above that, base64 costs more than the calls that it saves.
const SMALL_FILE_BYTES: u64 = 64 << 10;

pub type UploadSource<'a> = Box<dyn Read + Send + 'a>;

/// The content of a write.
pub enum WriteContent<'a> {
    /// All of it, to be sent in one call.
    Small(Vec<u8>),
    Streamed(UploadSource<'a>),
}

impl<'a> WriteContent<'a> {
    /// Reads enough of the source to tell whether it is small.
    pub fn read(mut source: UploadSource<'a>, request: &Write) -> Result<Self> {
        if request.resume.is_some() || request.sha256.is_some() {
            return Ok(Self::Streamed(source));
        }
        let start = next_piece(&mut source, SMALL_FILE_BYTES + 1)?;
        if start.len() as u64 > SMALL_FILE_BYTES {
            return Ok(Self::Streamed(Box::new(Cursor::new(start).chain(source))));
        }
        check_size(request.raw_size, start.len() as u64)?;
        Ok(Self::Small(start))
    }
}

/// A reader for the call's stream, which decompresses it if necessary.
pub fn open_source<'a>(data: StreamData<'a>, compression: Compression) -> Result<UploadSource<'a>> {
    let StreamData::From(data) = data else { return Ok(Box::new(std::io::empty())) };
    if compression == Compression::NONE {
        return Ok(Box::new(data));
    }
    let max_bytes = limits::DECOMPRESSED_CONTENT;
    let mut plain = Vec::new();
    let refuse = |problem: String| Error::invalid("content_b64", format!("The zlib content {problem}"));
    match flate2::read::ZlibDecoder::new(data).take(max_bytes + 1).read_to_end(&mut plain) {
        Ok(length) if length as u64 <= max_bytes => Ok(Box::new(Cursor::new(plain))),
        Ok(_) => Err(refuse(format!("unpacks to more than {max_bytes} bytes; use fs_upload"))),
        Err(_) => Err(refuse("is damaged or cut short".into())),
    }
}

/// Reads `max_bytes`, or fewer at the end of the source.
pub fn next_piece(source: &mut UploadSource<'_>, max_bytes: u64) -> Result<Vec<u8>> {
    let mut piece = Vec::new();
    source.take(max_bytes).read_to_end(&mut piece).map_err(|error| local_error("read the file", error))?;
    Ok(piece)
}

pub fn check_size(expected: Option<u64>, size: u64) -> Result<()> {
    let Some(expected) = expected.filter(|expected| *expected != size) else { return Ok(()) };
    let message = format!("The content has {size} bytes, and {expected} were announced");
    Err(Error::new(ErrorCode::MISMATCH, message).about("raw_size").hint("The file is unchanged; send it again"))
}

fn zlib(plain: &[u8], level: flate2::Compression) -> Option<Vec<u8>> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), level);
    encoder.write_all(plain).ok()?;
    encoder.finish().ok()
}

/// The data in zlib format, if the call allows that and it saves more than 5%.
fn compress(plain: &[u8], mode: CompressionMode) -> Option<Vec<u8>> {
    if mode == CompressionMode::NONE {
        return None;
    }
    zlib(plain, flate2::Compression::fast()).filter(|compressed| compressed.len() < plain.len() - plain.len() / 20)
}

/// Whether the daemon could not unpack zlib data: the Amiga has no z.library, or the data was damaged.
fn refuses_zlib(error: &Error) -> bool {
    error.code == ErrorCode::INVALID_PARAMS && error.dos_error.is_none()
}

impl Exchange<'_> {
    /// Uploads and verifies the content of the temporary file, and returns its length.
    pub async fn put_content(
        &self,
        paths: &ReplacementPaths,
        request: &Write,
        content: &mut WriteContent<'_>,
        stream: &mut CallStream<'_, '_>,
    ) -> Result<u64> {
        let path = paths.new.to_string();
        match content {
            WriteContent::Small(bytes) => self.put_small(&path, bytes, stream).await.map(|()| bytes.len() as u64),
            WriteContent::Streamed(source) => self.put_pieces(&path, request, source, stream).await,
        }
    }

    /// Uploads a whole file in one call. It goes in zlib format even if that saves nothing, since the daemon then
    /// checks its Adler-32 before it writes. Otherwise a second call compares its hash.
    pub async fn put_small(&self, path: &str, bytes: &[u8], stream: &mut CallStream<'_, '_>) -> Result<()> {
        stream.route.in_chunks = true;
        stream.transfer.chunks += 1;
        let compressed = compress(bytes, stream.transfer.compression);
        let is_compressed = compressed.is_some();
        if !bytes.is_empty()
            && let Some(packed) = compressed.or_else(|| zlib(bytes, flate2::Compression::none()))
        {
            let content = BASE64.encode(&packed);
            let request = json!({"path": path, "compression": "zlib", "raw_size": bytes.len(), "content_b64": content});
            match self.ask_without_timeout("fs.write", request).await {
                Err(error) if refuses_zlib(&error) => {}
                outcome => {
                    outcome?;
                    stream.transfer.compressed_chunks += u64::from(is_compressed);
                    stream.route.integrity = Some("adler32");
                    stream.count(self, bytes.len(), packed.len());
                    return Ok(());
                }
            }
        }

        self.ask_without_timeout("fs.write", json!({"path": path, "content_b64": BASE64.encode(bytes)})).await?;
        let sha256 = HEXLOWER.encode(&Sha256::digest(bytes));
        self.check_whole(path, Prefix { size: bytes.len() as u64, sha256 }).await?;
        stream.route.integrity = Some("sha256");
        stream.count(self, bytes.len(), bytes.len());
        Ok(())
    }

    /// Uploads a file as raw streams or in chunks, verifies it, and returns its length.
    async fn put_pieces(
        &self,
        path: &str,
        request: &Write,
        source: &mut UploadSource<'_>,
        stream: &mut CallStream<'_, '_>,
    ) -> Result<u64> {
        let mut hasher = Sha256::new();
        let mut size = match &request.resume {
            Some(prefix) => self.check_prefix(path, prefix).await?,
            None => 0,
        };

        stream.route.in_chunks |= !self.daemon.has("fs.stream_put");
        let max_bytes = if stream.route.in_chunks { CHUNK_BYTES } else { STREAM_BYTES };
        let mut has_crc = !stream.route.in_chunks;
        loop {
            self.check_cancel()?;
            let piece = next_piece(source, max_bytes)?;
            hasher.update(&piece);
            match stream.route.in_chunks {
                true => self.put_chunk(path, size, size == 0, &piece, stream).await?,
                false => has_crc &= self.cancellable(self.put_stream(path, size, &piece, stream)).await?,
            }
            size += piece.len() as u64;
            if (piece.len() as u64) < max_bytes {
                break;
            }
        }

        check_size(request.raw_size, size)?;
        match (request.sha256.clone(), &request.resume) {
            (Some(sha256), _) => self.check_whole(path, Prefix { size, sha256 }).await?,
            _ if has_crc => {}
            (None, Some(prefix)) => self.check_range(path, prefix.size, size - prefix.size, hasher).await?,
            (None, None) => {
                self.check_whole(path, Prefix { size, sha256: HEXLOWER.encode(&hasher.finalize()) }).await?
            }
        }
        stream.route.integrity = Some(if has_crc { "crc32" } else { "sha256" });
        Ok(size)
    }

    /// Checks the size and hash of a file that has just been uploaded.
    async fn check_whole(&self, path: &str, whole: Prefix) -> Result<()> {
        match self.check_prefix(path, &whole).await {
            Err(error) if error.code == ErrorCode::MISMATCH => Err(damaged(path)),
            outcome => outcome.map(drop),
        }
    }

    /// Checks that a file has exactly this size and hash, and returns the size.
    async fn check_prefix(&self, path: &str, prefix: &Prefix) -> Result<u64> {
        let hashed = self.hash(Hash { path: path.into(), ..Hash::default() }).await?;
        if hashed.size != prefix.size || !hashed.hash.eq_ignore_ascii_case(&prefix.sha256) {
            return Err(Error::new(
                ErrorCode::MISMATCH,
                format!("What the Amiga has of {path} is not the start of this content"),
            )
            .hint("Send it from the start"));
        }
        Ok(prefix.size)
    }

    /// Uploads a piece as a raw stream. Returns whether the daemon has confirmed it by its CRC-32.
    async fn put_stream(&self, path: &str, offset: u64, piece: &[u8], stream: &mut CallStream<'_, '_>) -> Result<bool> {
        let mut lease = self.pool.lease_for_long().await?;
        let mut crc = Crc::new();
        lease.ask("fs.stream_put", &json!({"path": path, "offset": offset, "length": piece.len()})).await?;
        lease.is_reusable = false;
        for part in piece.chunks(MAX_CHUNK) {
            lease.connection().write(part).await.map_err(|_| Error::interrupted())?;
            crc.update(part);
            stream.count(self, part.len(), part.len());
        }
        stream.transfer.chunks += 1;
        self.check_stream(&mut lease, path, piece.len() as u64, &crc).await
    }

    /// Uploads a piece as base64, compressed where that helps.
    pub async fn put_chunk(
        &self,
        path: &str,
        offset: u64,
        truncate: bool,
        piece: &[u8],
        stream: &mut CallStream<'_, '_>,
    ) -> Result<()> {
        let mut compressed = compress(piece, stream.transfer.compression);
        loop {
            let (content, compression) = match compressed.as_deref() {
                Some(compressed) => (compressed, "zlib"),
                None => (piece, "none"),
            };
            let request = json!({
                "path": path, "offset": offset, "truncate": truncate, "compression": compression,
                "raw_size": piece.len(), "content_b64": BASE64.encode(content),
            });
            match self.ask_without_timeout("fs.write_chunk", request).await {
                // The Amiga has no z.library, so send this piece again and all later ones uncompressed.
                Err(error) if refuses_zlib(&error) && compressed.is_some() => {
                    compressed = None;
                    stream.transfer.compression = CompressionMode::NONE;
                }
                outcome => {
                    outcome?;
                    stream.transfer.chunks += 1;
                    stream.transfer.compressed_chunks += u64::from(compressed.is_some());
                    stream.count(self, piece.len(), content.len());
                    return Ok(());
                }
            }
        }
    }
}
