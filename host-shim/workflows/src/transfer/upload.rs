//! The tool `fs_upload`, which streams a file on this computer to `fs.write`.

use std::path::Path;
use std::time::{Duration, Instant};

use fleet_client::fleet::FleetTarget;
use fleet_client::link::{CompressionMode, DaemonLink, StreamData, TransferDirection, TransferState, Watcher};
use fleet_client::local_files::local_error;
use fleet_client::tool::{HostTool, ToolContext};
use protocol::amiga::path::ends_with_separator;
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{GetPartial, Patch, Prefix, Undoable, Write};
use protocol::methods::Traits;
use protocol::wire::Inline;
use protocol::{Error, ErrorCode, Result, record};

use super::hashes::local_hashes;
use super::source_file::SourceFile;
use super::{Attempts, CHUNK_SIZE, Mode, Summary, rounded};

/// After an interrupted write, the daemon keeps the partial file in use until it has stored what had arrived. It is
/// polled at this interval, for up to the timeout below.
const IN_USE_POLL_INTERVAL: Duration = Duration::from_millis(100);
const IN_USE_TIMEOUT: Duration = Duration::from_secs(10);

record! {
    /// The tool `fs_upload`.
    pub struct UploadFile {
        /// The file on this computer.
        local_path: String,
        /// Where it goes on the Amiga. After a final colon or slash, the file's own name is added.
        remote_path: String,
        /// The most bytes in a chunk. With a key, values above 65536 count as 65536.
        chunk_size: u64 = CHUNK_SIZE,
        /// auto compresses if that is faster for this link and data; zlib and zstd whenever it saves 5%.
        compression: CompressionMode = CompressionMode::AUTO,
        /// Read the new content back and compare it before it replaces the old. Every chunk is checked in
        /// any case.
        verify: bool = false,
        /// Continue an earlier upload, if the Amiga's partial file matches the start of this one.
        resume: bool = false,
        /// auto sends a delta if that is faster, delta whenever there is an old file, and stream never. For a target
        /// without a key, chunked avoids raw streams.
        transfer: Mode = Mode::AUTO,
    }

    /// The result of `fs_upload`.
    pub struct Uploaded {
        /// The transfer.
        summary: Inline<Summary>,
        /// Bytes of data sent, after compression.
        bytes_sent_compressed: u64,
        /// Those bytes divided by their uncompressed size.
        compression_ratio: f64,
        /// The file's protection letters. A program can be run at once.
        protection: String,
        /// Whether it can be undone.
        undo: Inline<Undoable>,
        /// Set if it looks like a script with CRLF line ends.
        warning: Option<String>,
    }
}

impl HostTool for UploadFile {
    type Reply = Uploaded;
    const TITLE: &str = "fs.upload";
    const DESCRIPTION: &str = "\
        Sends a file of any size from this computer to the Amiga, ready to run. The old file stays until \
        the new one is complete and on the disk. If the link breaks, it resumes by itself.";
    const TRAITS: Traits = Traits::DESTRUCTIVE;

    async fn run(self, call: ToolContext<'_>) -> Result<Uploaded> {
        upload(call.target()?, self, call.watcher).await
    }
}

/// Uploads a file, as a delta where that pays. If the link breaks, it resumes.
pub(crate) async fn upload(target: &FleetTarget, request: UploadFile, watcher: &Watcher) -> Result<Uploaded> {
    let local = Path::new(&request.local_path);
    let open = || SourceFile::open(local).map_err(|error| local_error("upload", local, &error));
    let size = open()?.size();
    if request.chunk_size == 0 {
        return Err(Error::invalid("chunk_size", "A chunk must have at least one byte"));
    }
    let mut path = request.remote_path.clone();
    if ends_with_separator(&path) {
        path += &crate::mirror::names::to_amiga(&local.file_name().unwrap_or_default().to_string_lossy(), false);
    }

    let link = target.link().await?;
    let chunk_size = request.chunk_size.min(MAX_CHUNK as u64) as usize;
    let mut stream =
        TransferState { compression: request.compression, chunk_size, total: Some(size), ..TransferState::default() };
    let mut attempts = Attempts::start(request.transfer);
    let mut may_resume = request.resume;
    let mut delta_plan =
        request.transfer.plan_delta(link, TransferDirection::ToAmiga, size, (local, &path), watcher).await?;
    let hashes = if request.verify { Some(local_hashes(local, u64::MAX).await?) } else { None };
    let (sha256, xxh64) = match &hashes {
        Some(hashes) if link.checks_xxh64(watcher).await? => (None, Some(hashes.xxh64.clone())),
        Some(hashes) => (Some(hashes.sha256.clone()), None),
        None => (None, None),
    };
    // A patch is always read back, and compared with the file as it was when the delta was planned.
    if let Some(hashes) = &hashes {
        delta_plan.take_if(|plan| format!("{:016x}", plan.local_xxh64()) != hashes.xxh64);
    }

    let written = loop {
        // It is opened before its start is hashed, so that a change from then on is noticed.
        let mut file = open()?;
        let resume = if may_resume { resume_point(link, local, &path, size, watcher).await? } else { None };
        let is_resuming = resume.is_some();
        attempts.begin_at(resume.as_ref().map_or(0, |prefix| prefix.size));
        let outcome = if let Some(delta_plan) = &delta_plan {
            let patch = Patch { path: path.clone(), resume, ..Patch::default() };
            delta_plan.send(link, patch, &mut stream, watcher).await
        } else {
            file.start_at(attempts.offset).map_err(|error| local_error("read", local, &error))?;
            stream.position = attempts.offset;
            stream.total = Some(size);
            let (path, sha256, xxh64) = (path.clone(), sha256.clone(), xxh64.clone());
            let write = Write { path, raw_size: Some(size), resume, sha256, xxh64, ..Write::default() };
            link.transfer_by(&mut attempts.route, &write, StreamData::From(&mut file), &mut stream, watcher).await
        };

        if let Err(error) = &outcome {
            let (code, is_delta) = (error.code.name(), delta_plan.is_some());
            tracing::warn!(path, code, is_resuming, is_delta, "an attempt to upload has failed");
        }
        match outcome {
            Err(_) if file.has_changed => {
                let message = format!("{} changed while it was being sent", local.display());
                return Err(Error::new(ErrorCode::MISMATCH, message)
                    .about(request.local_path)
                    .hint("The Amiga's file is unchanged. Send it again when nothing writes it"));
            }
            // The Amiga's partial file is not the start of this one, so start from the beginning.
            Err(error) if error.code == ErrorCode::MISMATCH && is_resuming => may_resume = false,
            Err(error) if error.code == ErrorCode::INTERRUPTED && attempts.may_go_on() => may_resume = true,
            // The Amiga's file has changed since it was compared, so send the whole file.
            Err(error) if error.code == ErrorCode::MISMATCH && delta_plan.is_some() => {
                delta_plan = None;
                may_resume = false;
            }
            Err(error) if error.code == ErrorCode::MISMATCH => {
                return Err(error
                    .hint("The Amiga's file is unchanged. The local one has changed meanwhile, or a disk is failing"));
            }
            outcome => break outcome?,
        }
    };

    let mut summary = attempts.summary(written.size, &stream);
    if delta_plan.is_some() {
        summary.transfer = Mode::DELTA;
    }
    summary.sha256 = hashes.map(|hashes| hashes.sha256);
    summary.sha256_verified = request.verify;
    let moved = attempts.moved(size);
    let warning = super::scripts::crlf_warning(local);
    Ok(Uploaded {
        summary: Inline(Summary {
            target: target.config.name.clone(),
            local_path: request.local_path,
            remote_path: path,
            ..summary
        }),
        bytes_sent_compressed: stream.wire_bytes,
        compression_ratio: if moved == 0 { 1.0 } else { rounded(stream.wire_bytes as f64 / moved as f64) },
        protection: written.protection,
        undo: written.undo,
        warning,
    })
}

/// Finds the point to resume from: the size of the Amiga's partial file, and the hash of that much of the local file.
///
/// The daemon checks the hash before it continues. `None` if there is nothing to resume.
async fn resume_point(
    link: &DaemonLink,
    local: &Path,
    path: &str,
    size: u64,
    watcher: &Watcher,
) -> Result<Option<Prefix>> {
    let started = Instant::now();
    let arrived = loop {
        match link.call(&GetPartial { path: path.into() }, watcher).await {
            Err(error) if error.code == ErrorCode::IN_USE && started.elapsed() < IN_USE_TIMEOUT => {}
            partial => break partial?.size,
        }
        tokio::time::sleep(IN_USE_POLL_INTERVAL).await;
    };
    if !(1..=size).contains(&arrived) {
        return Ok(None);
    }
    Ok(Some(Prefix { size: arrived, sha256: local_hashes(local, arrived).await?.sha256 }))
}
