//! Writing a file over the legacy wire.
//!
//! The original empties a file before it writes. So the new content goes into a temporary file in the same drawer,
//! is verified, and is then swapped in by renaming.

use std::io::{Read, Write as _};
use std::time::Duration;

use data_encoding::{BASE64, HEXLOWER};
use flate2::Crc;
use mcpd_core::dos_error::DosError;
use mcpd_core::limits;
use mcpd_core::path::Path;
use protocol::amiga::charset;
use protocol::amiga::protection::{self, EXDF_ARCHIVE, EXDF_NO_DELETE, EXDF_NO_EXECUTE, EXDF_NO_WRITE};
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{
    ChunkWritten, Compression, Entry, GetPartial, Hash, Kind, Partial, Prefix, Write, WriteChunk, Written,
};
use protocol::{Error, ErrorCode, Result};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::attributes::KeptAttributes;
use super::exchange::{CallStream, Exchange, no_undo};
use super::faults::about_file;
use super::files::{is_dos_error, parse_writable_path};
use super::reading::{CHUNK_BYTES, damaged};
use crate::link::compression::CompressionMode;
use crate::link::errors::local_error;
use crate::link::request::StreamData;

/// The most data in one raw stream, all of which this host holds in memory.
const STREAM_BYTES: u64 = 8 << 20;
/// How long a partial file must keep its size. The daemon may still be storing the data of a stream that broke.
const SETTLE_TIME: Duration = Duration::from_millis(300);
/// How many replaced versions of a file may remain because programs have them open.
const MAX_OPEN_OLD_VERSIONS: u32 = 100;

/// A file, and the temporary files that its replacement uses. Their names are short enough for the oldest file systems.
struct ReplacementPaths {
    file: Path,
    /// Holds the new content until the swap.
    new: Path,
    /// Holds the old content during the swap.
    old: Path,
}

impl ReplacementPaths {
    fn of(file: Path) -> Result<Self> {
        let (drawer, name) = file.split().ok_or_else(|| DosError::OBJECT_WRONG_TYPE.while_trying("write", &file))?;
        let folded: Vec<u8> = name.iter().copied().map(charset::fold).collect();
        let name_hash = HEXLOWER.encode(&Sha256::digest(folded)[..8]);
        let [new, old] = ["new", "old"].map(|ending| drawer.join(format!(".fleet-{name_hash}.{ending}").as_bytes()));
        Ok(Self { file, new, old })
    }

    /// Rewrites an error about a temporary file as one about the file itself.
    fn about_target(&self, error: Error) -> Error {
        let file = self.file.to_string();
        match error.dos_error {
            Some(number) => about_file(DosError(number), "write", &file),
            None => Error { message: error.message.replace(&self.new.to_string(), &file), ..error.about(file) },
        }
    }
}

type UploadSource<'a> = Box<dyn Read + Send + 'a>;

/// A reader for the call's stream, which decompresses it if necessary.
fn open_source<'a>(data: StreamData<'a>, compression: Compression) -> Result<UploadSource<'a>> {
    let StreamData::From(data) = data else { return Ok(Box::new(std::io::empty())) };
    if compression == Compression::NONE {
        return Ok(Box::new(data));
    }
    let max_bytes = limits::DECOMPRESSED_CONTENT;
    let mut plain = Vec::new();
    let refuse = |problem: String| Error::invalid("content_b64", format!("The zlib content {problem}"));
    match flate2::read::ZlibDecoder::new(data).take(max_bytes + 1).read_to_end(&mut plain) {
        Ok(length) if length as u64 <= max_bytes => Ok(Box::new(std::io::Cursor::new(plain))),
        Ok(_) => Err(refuse(format!("unpacks to more than {max_bytes} bytes; use fs_upload"))),
        Err(_) => Err(refuse("is damaged or cut short".into())),
    }
}

/// Reads `max_bytes`, or fewer at the end of the source.
fn next_piece(source: &mut UploadSource<'_>, max_bytes: u64) -> Result<Vec<u8>> {
    let mut piece = Vec::new();
    source.take(max_bytes).read_to_end(&mut piece).map_err(|error| local_error("read the file", error))?;
    Ok(piece)
}

fn check_size(expected: Option<u64>, size: u64) -> Result<()> {
    let Some(expected) = expected.filter(|expected| *expected != size) else { return Ok(()) };
    let message = format!("The content has {size} bytes, and {expected} were announced");
    Err(Error::new(ErrorCode::MISMATCH, message).about("raw_size").hint("The file is unchanged; send it again"))
}

/// The data in zlib format, if that saves more than 5%.
fn compress(plain: &[u8]) -> Option<Vec<u8>> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).ok()?;
    let compressed = encoder.finish().ok()?;
    (compressed.len() < plain.len() - plain.len() / 20).then_some(compressed)
}

fn has_lost_the_link(error: &Error) -> bool {
    [ErrorCode::INTERRUPTED, ErrorCode::MAY_HAVE_RUN, ErrorCode::UNREACHABLE].contains(&error.code)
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
        let inherited = match &previous {
            Some(_) => self.attributes(&file).await?,
            None => KeptAttributes::default(),
        };
        if inherited.bits & EXDF_NO_WRITE != 0 {
            return Err(DosError::WRITE_PROTECTED.while_trying("write", &file));
        }
        if inherited.bits & EXDF_NO_DELETE != 0 {
            return Err(DosError::DELETE_PROTECTED.while_trying("write", &file));
        }

        let paths = ReplacementPaths::of(file)?;
        let (size, bits) = match self.write_new_file(&paths, &request, &inherited, &mut source, &mut stream).await {
            Ok(prepared) => prepared,
            Err(error) if has_lost_the_link(&error) => {
                return Err(Error::interrupted()
                    .about(request.path)
                    .hint("The file is unchanged. Repeat the call, or resume the upload"));
            }
            Err(error) => {
                let _ = self.remove(&paths.new).await;
                return Err(paths.about_target(error));
            }
        };

        let _renaming = locks.name.write().await;
        self.swap(&paths).await?;
        Ok(Written { path: request.path, size, protection: protection::letters(bits), undo: no_undo(), version: None })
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

    /// Writes the temporary file with its content and attributes, and returns its length and protection bits.
    async fn write_new_file(
        &self,
        paths: &ReplacementPaths,
        request: &Write,
        inherited: &KeptAttributes,
        source: &mut UploadSource<'_>,
        stream: &mut CallStream<'_, '_>,
    ) -> Result<(u64, u32)> {
        let size = self.write_content(paths, request, source, stream).await?;

        let path = paths.new.to_string();
        let mut bits = inherited.bits & !EXDF_ARCHIVE;
        // If the new content is a program, make it executable.
        if bits & EXDF_NO_EXECUTE != 0 {
            let start = self.ask("fs.read", json!({"path": path, "length": 4})).await?;
            let start = BASE64.decode(start["content_b64"].as_str().unwrap_or_default().as_bytes()).unwrap_or_default();
            if protection::is_program(&start) {
                bits &= !EXDF_NO_EXECUTE;
            }
        }
        if !inherited.comment.is_empty() {
            self.set_comment(&paths.file, &paths.new, &inherited.comment).await?;
        }
        // Some file systems have no protection bits, and then the old file had none to lose.
        if let Err(error) = self.ask("fs.protect", json!({"path": path, "bits": bits})).await
            && (bits != 0 || has_lost_the_link(&error))
        {
            return Err(error);
        }
        self.sync(&paths.file).await?;
        Ok((size, bits))
    }

    /// Uploads and verifies the content of the temporary file, and returns its length.
    async fn write_content(
        &self,
        paths: &ReplacementPaths,
        request: &Write,
        source: &mut UploadSource<'_>,
        stream: &mut CallStream<'_, '_>,
    ) -> Result<u64> {
        let path = paths.new.to_string();
        let mut hasher = Sha256::new();
        let mut size = match &request.resume {
            Some(prefix) => self.check_prefix(&path, prefix).await?,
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
                true => self.put_chunk(&path, size, size == 0, &piece, stream).await?,
                false => has_crc &= self.cancellable(self.put_stream(&path, size, &piece, stream)).await?,
            }
            size += piece.len() as u64;
            if (piece.len() as u64) < max_bytes {
                break;
            }
        }

        check_size(request.raw_size, size)?;
        match (request.sha256.clone(), &request.resume) {
            (Some(sha256), _) => self.check_whole(&path, Prefix { size, sha256 }).await?,
            _ if has_crc => {}
            (None, Some(prefix)) => self.check_range(&path, prefix.size, size - prefix.size, hasher).await?,
            (None, None) => {
                self.check_whole(&path, Prefix { size, sha256: HEXLOWER.encode(&hasher.finalize()) }).await?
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
    async fn put_chunk(
        &self,
        path: &str,
        offset: u64,
        truncate: bool,
        piece: &[u8],
        stream: &mut CallStream<'_, '_>,
    ) -> Result<()> {
        let mut compressed = if stream.transfer.compression == CompressionMode::NONE { None } else { compress(piece) };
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
                Err(error)
                    if error.code == ErrorCode::INVALID_PARAMS && error.dos_error.is_none() && compressed.is_some() =>
                {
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

    /// Flushes the file's volume, if the daemon can.
    async fn sync(&self, file: &Path) -> Result<()> {
        if !self.daemon.has("fs.sync") {
            return Ok(());
        }
        let drawer = file.split().map_or_else(|| file.root(), |(drawer, _)| drawer);
        let request = json!({"path": drawer.to_string()});
        // This call cannot be cancelled, so that a swap never stops halfway.
        self.pool.lease_for_long().await?.ask_without_timeout("fs.sync", &request).await.map(drop)
    }

    /// Puts the temporary file in the file's place. After a failure it restores the old content.
    async fn swap(&self, paths: &ReplacementPaths) -> Result<()> {
        let Err(error) = self.rename_into_place(paths).await else { return self.sync(&paths.file).await };
        if self.recover(paths).await.is_err() {
            let hint = format!(
                "If {} is missing, its old content is {}. Writing the file again repairs that",
                paths.file, paths.old
            );
            return Err(Error::may_have_run(&format!("the replacement was cut short. {}", error.message)).hint(hint));
        }
        let _ = self.remove(&paths.new).await;
        Err(paths.about_target(error))
    }

    /// Renames the file to `old` and `new` to the file, and then deletes `old`.
    async fn rename_into_place(&self, paths: &ReplacementPaths) -> Result<()> {
        let ReplacementPaths { file, new, old } = paths;
        if self.recover(paths).await?.is_none() {
            return self.move_to(new, file).await;
        }
        self.move_to(file, old).await?;
        self.refuse_link(paths).await?;
        self.move_to(new, file).await?;
        match self.discard_old(paths).await {
            // The old file turns out to be protected, so take the new one out of its place again.
            Err(error) if is_dos_error(&error, DosError::DELETE_PROTECTED) => {
                self.move_to(file, new).await?;
                Err(error)
            }
            outcome => outcome,
        }
    }

    /// Fails if what has just been renamed to `old` is a link. This wire shows no links, but a rename moves the link
    /// itself while `fs.stat` follows it, so a link still reports the name of its file.
    async fn refuse_link(&self, ReplacementPaths { file, old, .. }: &ReplacementPaths) -> Result<()> {
        let reported = self.entry(old).await?.map(|entry| entry.name);
        let is_own_name = |name: &String| old.split().is_some_and(|(_, own)| own.eq_ignore_ascii_case(name.as_bytes()));
        let Some(name) = reported.filter(|name| !is_own_name(name)) else { return Ok(()) };
        let message = format!("{file} is a link to a file named {name}, and this wire cannot write through a link");
        Err(Error::new(ErrorCode::NOT_CAPABLE, message)
            .hint("Nothing was changed. Write to that file by its own path, or install our MCPd and pair with it"))
    }

    /// Finishes or undoes a swap that was interrupted. Returns the file's entry, or `None` if there is no such file.
    async fn recover(&self, paths: &ReplacementPaths) -> Result<Option<Entry>> {
        match (self.entry(&paths.file).await?, self.entry(&paths.old).await?) {
            (file, None) => Ok(file),
            (None, old) => self.move_to(&paths.old, &paths.file).await.map(|()| old),
            // In a multi-assign the name can be that of a file in a later drawer, which List does not see.
            (_, old) if self.attributes(&paths.file).await.is_err() => {
                self.move_to(&paths.old, &paths.file).await.map(|()| old)
            }
            (file, Some(_)) => {
                let _ = self.ask("fs.protect", json!({"path": paths.old.to_string(), "bits": 0})).await;
                self.discard_old(paths).await.map(|()| file)
            }
        }
    }

    /// Deletes `old`. If a program has it open, it is renamed with a number instead, and is then never restored.
    /// Earlier numbered versions that have been closed since are deleted.
    async fn discard_old(&self, paths: &ReplacementPaths) -> Result<()> {
        let mut removed = self.remove(&paths.old).await;
        for number in 0..MAX_OPEN_OLD_VERSIONS {
            let numbered = Path::from_bytes(&[paths.old.as_bytes(), format!("{number:02}").as_bytes()].concat());
            let earlier = self.remove(&numbered).await;
            if earlier.as_ref().is_err_and(|error| is_dos_error(error, DosError::OBJECT_IN_USE)) {
                continue;
            }
            if removed.as_ref().is_err_and(|error| is_dos_error(error, DosError::OBJECT_IN_USE)) {
                removed = self.move_to(&paths.old, &numbered).await;
            }
            if earlier.is_err() {
                break;
            }
        }
        removed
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
