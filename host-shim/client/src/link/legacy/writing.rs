//! Writing a file. The original empties it first, so the new content goes beside it, is checked, and is then swapped in.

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

use super::attributes::Attributes;
use super::exchange::{Exchange, Flow, undo_unknown};
use super::faults::about_file;
use super::files::{changeable, is};
use super::reading::{CHUNK, damaged};
use crate::link::errors::local_error;
use crate::link::packing::Packing;
use crate::link::request::Data;

/// The data of one raw stream, which is held in memory here.
const STREAM: u64 = 8 << 20;
/// The worker of a stream that broke may still be storing what it has.
const SETTLING: Duration = Duration::from_millis(300);
const OPEN_OLD_VERSIONS: u32 = 100;

/// A file and its neighbours, whose names fit the oldest file systems.
struct Names {
    file: Path,
    new: Path,
    old: Path,
}

impl Names {
    fn of(file: Path) -> Result<Self> {
        let (drawer, name) = file.split().ok_or_else(|| DosError::OBJECT_WRONG_TYPE.while_trying("write", &file))?;
        let folded: Vec<u8> = name.iter().copied().map(charset::fold).collect();
        let mark = HEXLOWER.encode(&Sha256::digest(folded)[..8]);
        let [new, old] = ["new", "old"].map(|ending| drawer.join(format!(".fleet-{mark}.{ending}").as_bytes()));
        Ok(Self { file, new, old })
    }

    /// An error about a neighbour is one about the file.
    fn own(&self, error: Error) -> Error {
        let file = self.file.to_string();
        match error.dos_error {
            Some(number) => about_file(DosError(number), "write", &file),
            None => Error { message: error.message.replace(&self.new.to_string(), &file), ..error.about(file) },
        }
    }
}

type Source<'a> = Box<dyn Read + Send + 'a>;

/// The call's stream, unpacked.
fn source<'a>(data: Data<'a>, compression: Compression) -> Result<Source<'a>> {
    let Data::From(data) = data else { return Ok(Box::new(std::io::empty())) };
    if compression == Compression::NONE {
        return Ok(Box::new(data));
    }
    let (mut plain, most) = (Vec::new(), limits::UNPACKED_CONTENT);
    let refuse = |problem: String| Error::invalid("content_b64", format!("The zlib content {problem}"));
    match flate2::read::ZlibDecoder::new(data).take(most + 1).read_to_end(&mut plain) {
        Ok(length) if length as u64 <= most => Ok(Box::new(std::io::Cursor::new(plain))),
        Ok(_) => Err(refuse(format!("unpacks to more than {most} bytes; use fs_upload"))),
        Err(_) => Err(refuse("is damaged or cut short".into())),
    }
}

fn next_piece(source: &mut Source<'_>, most: u64) -> Result<Vec<u8>> {
    let mut piece = Vec::new();
    source.take(most).read_to_end(&mut piece).map_err(|error| local_error("read the file", error))?;
    Ok(piece)
}

fn check_size(expected: Option<u64>, size: u64) -> Result<()> {
    let Some(expected) = expected.filter(|expected| *expected != size) else { return Ok(()) };
    let message = format!("The content has {size} bytes, and {expected} were announced");
    Err(Error::new(ErrorCode::MISMATCH, message).about("raw_size").hint("The file is unchanged; send it again"))
}

fn packed(plain: &[u8]) -> Option<Vec<u8>> {
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(plain).and_then(|()| packer.finish()).ok().filter(|it| it.len() < plain.len() - plain.len() / 20)
}

fn has_lost_the_link(error: &Error) -> bool {
    [ErrorCode::INTERRUPTED, ErrorCode::MAY_HAVE_RUN, ErrorCode::UNREACHABLE].contains(&error.code)
}

impl Exchange<'_> {
    pub async fn write(&self, request: Write, mut flow: Flow<'_, '_>) -> Result<Written> {
        let file = changeable("path", &request.path)?;
        let mut source = source(std::mem::replace(&mut flow.data, Data::None), request.compression)?;
        let locks = self.turns.of(&request.path);
        let _writing = self.wait_for(locks.writer.lock()).await?;
        let previous = match self.entry(&file).await {
            // Only a handler such as SER: has a top that cannot be examined. It has no neighbours either.
            Err(error)
                if !has_lost_the_link(&error)
                    && self.entry(&file.root()).await.is_err_and(|it| !has_lost_the_link(&it)) =>
            {
                return self.write_to_handler(request.path, &mut source).await;
            }
            previous => previous?,
        };
        if previous.as_ref().is_some_and(|entry| entry.r#type == Kind::DIR) || request.path.ends_with('/') {
            return Err(DosError::OBJECT_WRONG_TYPE.while_trying("write", &file));
        }
        let inherited = match &previous {
            Some(_) => self.attributes(&file).await?,
            None => Attributes::default(),
        };
        if inherited.bits & EXDF_NO_WRITE != 0 {
            return Err(DosError::WRITE_PROTECTED.while_trying("write", &file));
        }
        if inherited.bits & EXDF_NO_DELETE != 0 {
            return Err(DosError::DELETE_PROTECTED.while_trying("write", &file));
        }
        let names = Names::of(file)?;
        let (size, bits) = match self.prepare(&names, &request, &inherited, &mut source, &mut flow).await {
            Ok(prepared) => prepared,
            Err(error) if has_lost_the_link(&error) => {
                return Err(Error::interrupted()
                    .about(request.path)
                    .hint("The file is unchanged. Repeat the call, or resume the upload"));
            }
            Err(error) => {
                let _ = self.remove(&names.new).await;
                return Err(names.own(error));
            }
        };
        let _renaming = locks.name.write().await;
        self.swap(&names).await?;
        Ok(Written {
            path: request.path,
            size,
            protection: protection::letters(bits),
            undo: undo_unknown(),
            version: None,
        })
    }

    async fn write_to_handler(&self, path: String, source: &mut Source<'_>) -> Result<Written> {
        let content = next_piece(source, CHUNK + 1)?;
        if content.len() as u64 > CHUNK {
            return Err(self.daemon.lacks(&format!("takes at most {CHUNK} bytes for {path}, which is no file system")));
        }
        self.ask_patiently("fs.write", json!({"path": path, "content_b64": BASE64.encode(&content)})).await?;
        Ok(Written { path, size: content.len() as u64, ..Written::default() })
    }

    /// Gives the new neighbour its content and attributes, and returns its length and protection bits.
    async fn prepare(
        &self,
        names: &Names,
        request: &Write,
        inherited: &Attributes,
        source: &mut Source<'_>,
        flow: &mut Flow<'_, '_>,
    ) -> Result<(u64, u32)> {
        let size = self.fill(names, request, source, flow).await?;
        let (path, mut bits) = (names.new.to_string(), inherited.bits & !EXDF_ARCHIVE);
        if bits & EXDF_NO_EXECUTE != 0 {
            let start = self.ask("fs.read", json!({"path": path, "length": 4})).await?;
            let start = BASE64.decode(start["content_b64"].as_str().unwrap_or_default().as_bytes()).unwrap_or_default();
            if protection::is_program(&start) {
                bits &= !EXDF_NO_EXECUTE;
            }
        }
        if !inherited.comment.is_empty() {
            self.set_comment(&names.file, &names.new, &inherited.comment).await?;
        }
        // Some file systems have no protection bits, and then the old file had none to lose.
        if let Err(error) = self.ask("fs.protect", json!({"path": path, "bits": bits})).await
            && (bits != 0 || has_lost_the_link(&error))
        {
            return Err(error);
        }
        self.sync(&names.file).await?;
        Ok((size, bits))
    }

    /// Makes the new neighbour whole, and returns its length.
    async fn fill(
        &self,
        names: &Names,
        request: &Write,
        source: &mut Source<'_>,
        flow: &mut Flow<'_, '_>,
    ) -> Result<u64> {
        let (path, mut hasher) = (names.new.to_string(), Sha256::new());
        let mut size = match &request.resume {
            Some(prefix) => self.check_prefix(&path, prefix).await?,
            None => 0,
        };
        flow.route.in_chunks |= !self.daemon.has("fs.stream_put");
        let (most, mut has_crc) = (if flow.route.in_chunks { CHUNK } else { STREAM }, !flow.route.in_chunks);
        loop {
            self.check_cancel()?;
            let piece = next_piece(source, most)?;
            hasher.update(&piece);
            match flow.route.in_chunks {
                true => self.put_chunk(&path, size, size == 0, &piece, flow).await?,
                false => has_crc &= self.cancellable(self.put_stream(&path, size, &piece, flow)).await?,
            }
            size += piece.len() as u64;
            if (piece.len() as u64) < most {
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
        flow.route.integrity = Some(if has_crc { "crc32" } else { "sha256" });
        Ok(size)
    }

    async fn check_whole(&self, path: &str, whole: Prefix) -> Result<()> {
        match self.check_prefix(path, &whole).await {
            Err(error) if error.code == ErrorCode::MISMATCH => Err(damaged(path)),
            outcome => outcome.map(drop),
        }
    }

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

    /// Says whether the daemon has confirmed the data by its CRC-32.
    async fn put_stream(&self, path: &str, offset: u64, piece: &[u8], flow: &mut Flow<'_, '_>) -> Result<bool> {
        let (mut lease, mut crc) = (self.pool.lease_for_long().await?, Crc::new());
        lease.ask("fs.stream_put", &json!({"path": path, "offset": offset, "length": piece.len()})).await?;
        lease.is_reusable = false;
        for part in piece.chunks(MAX_CHUNK) {
            lease.connection().write(part).await.map_err(|_| Error::interrupted())?;
            crc.update(part);
            flow.count(self, part.len(), part.len());
        }
        flow.transfer.chunks += 1;
        self.check_stream(&mut lease, path, piece.len() as u64, &crc).await
    }

    async fn put_chunk(
        &self,
        path: &str,
        offset: u64,
        truncate: bool,
        piece: &[u8],
        flow: &mut Flow<'_, '_>,
    ) -> Result<()> {
        let mut smaller = (flow.transfer.packing != Packing::NONE).then(|| packed(piece)).flatten();
        loop {
            let (content, compression) = smaller.as_deref().map_or((piece, "none"), |packed| (packed, "zlib"));
            let request = json!({
                "path": path, "offset": offset, "truncate": truncate, "compression": compression, "raw_size": piece.len(),
                "content_b64": BASE64.encode(content),
            });
            match self.ask_patiently("fs.write_chunk", request).await {
                // The Amiga has no z.library.
                Err(error)
                    if error.code == ErrorCode::INVALID_PARAMS && error.dos_error.is_none() && smaller.is_some() =>
                {
                    (smaller, flow.transfer.packing) = (None, Packing::NONE);
                }
                outcome => {
                    outcome?;
                    flow.transfer.chunks += 1;
                    flow.transfer.packed_chunks += u64::from(smaller.is_some());
                    flow.count(self, piece.len(), content.len());
                    return Ok(());
                }
            }
        }
    }

    async fn sync(&self, file: &Path) -> Result<()> {
        if !self.daemon.has("fs.sync") {
            return Ok(());
        }
        // It is not cancelled, so that a swap never stops halfway.
        let request = json!({"path": file.split().map_or_else(|| file.root(), |(drawer, _)| drawer).to_string()});
        self.pool.lease_for_long().await?.ask_patiently("fs.sync", &request).await.map(drop)
    }

    async fn swap(&self, names: &Names) -> Result<()> {
        let Err(error) = self.exchange(names).await else { return self.sync(&names.file).await };
        if self.recover(names).await.is_err() {
            let hint = format!(
                "If {} is missing, its old content is {}. Writing it again puts that right",
                names.file, names.old
            );
            return Err(Error::may_have_run(&format!("the replacement was cut short. {}", error.message)).hint(hint));
        }
        let _ = self.remove(&names.new).await;
        Err(names.own(error))
    }

    async fn exchange(&self, names @ Names { file, new, old }: &Names) -> Result<()> {
        if self.recover(names).await?.is_none() {
            return self.move_to(new, file).await;
        }
        self.move_to(file, old).await?;
        self.refuse_link(names).await?;
        self.move_to(new, file).await?;
        match self.discard_old(names).await {
            // Only now does it show that the file was not to be replaced.
            Err(error) if is(&error, DosError::DELETE_PROTECTED) => self.move_to(file, new).await.and(Err(error)),
            outcome => outcome,
        }
    }

    /// Fails if what has just been renamed to `old` is a link. This wire shows no links, but a rename moves the link
    /// itself while `fs.stat` follows it, so a link still reports the name of its file.
    async fn refuse_link(&self, Names { file, old, .. }: &Names) -> Result<()> {
        let reported = self.entry(old).await?.map(|entry| entry.name);
        let is_own_name = |name: &String| old.split().is_some_and(|(_, own)| own.eq_ignore_ascii_case(name.as_bytes()));
        let Some(name) = reported.filter(|name| !is_own_name(name)) else { return Ok(()) };
        let message = format!("{file} is a link to a file named {name}, and this wire cannot write through a link");
        Err(Error::new(ErrorCode::NOT_CAPABLE, message)
            .hint("Nothing was changed. Write to that file by its own path, or install our MCPd and pair with it"))
    }

    /// Finishes or undoes a swap that was cut short, and gives the file as it then is.
    async fn recover(&self, names: &Names) -> Result<Option<Entry>> {
        match (self.entry(&names.file).await?, self.entry(&names.old).await?) {
            (file, None) => Ok(file),
            (None, old) => self.move_to(&names.old, &names.file).await.map(|()| old),
            // In a multi-assign the name can be that of a file in a later drawer, which List does not see.
            (_, old) if self.attributes(&names.file).await.is_err() => {
                self.move_to(&names.old, &names.file).await.map(|()| old)
            }
            (file, Some(_)) => {
                let _ = self.ask("fs.protect", json!({"path": names.old.to_string(), "bits": 0})).await;
                self.discard_old(names).await.map(|()| file)
            }
        }
    }

    /// One that a program has open gets a number, under which it is never put back. Earlier ones that have been closed
    /// since are deleted.
    async fn discard_old(&self, names: &Names) -> Result<()> {
        let mut removed = self.remove(&names.old).await;
        for number in 0..OPEN_OLD_VERSIONS {
            let numbered = Path::from_bytes(&[names.old.as_bytes(), format!("{number:02}").as_bytes()].concat());
            let earlier = self.remove(&numbered).await;
            if earlier.as_ref().is_err_and(|error| is(error, DosError::OBJECT_IN_USE)) {
                continue;
            }
            if removed.as_ref().is_err_and(|error| is(error, DosError::OBJECT_IN_USE)) {
                removed = self.move_to(&names.old, &numbered).await;
            }
            if earlier.is_err() {
                break;
            }
        }
        removed
    }

    pub async fn partial(&self, request: GetPartial) -> Result<Partial> {
        let names = Names::of(changeable("path", &request.path)?)?;
        let size = async || Ok::<_, Error>(self.entry(&names.new).await?.map_or(0, |entry| entry.size));
        let before = size().await?;
        tokio::time::sleep(SETTLING).await;
        match size().await? {
            size if size == before => Ok(Partial { size }),
            _ => Err(DosError::OBJECT_IN_USE.while_trying("resume", &names.file)),
        }
    }

    pub async fn write_chunk(&self, request: WriteChunk, mut flow: Flow<'_, '_>) -> Result<ChunkWritten> {
        let WriteChunk { path, offset, compression, raw_size, truncate, .. } = request;
        let file = changeable("path", &path)?;
        let size = self.entry(&file).await?.map(|entry| entry.size);
        if offset > size.unwrap_or(0) {
            return Err(DosError::SEEK_ERROR.while_trying("write", &file));
        }
        if offset == 0 && (size.is_none() || truncate != Some(false)) {
            let Written { path, size, .. } =
                self.write(Write { path, compression, raw_size, ..Write::default() }, flow).await?;
            return Ok(ChunkWritten { path, offset, written: size, total_so_far: size, undo: undo_unknown() });
        }
        let content = next_piece(&mut source(std::mem::replace(&mut flow.data, Data::None), compression)?, u64::MAX)?;
        let written = content.len() as u64;
        check_size(raw_size, written)?;
        for (piece, start) in content.chunks(CHUNK as usize).zip((offset..).step_by(CHUNK as usize)) {
            self.put_chunk(&file.to_string(), start, false, piece, &mut flow).await?;
        }
        Ok(ChunkWritten { path, offset, written, total_so_far: offset + written, undo: undo_unknown() })
    }
}
