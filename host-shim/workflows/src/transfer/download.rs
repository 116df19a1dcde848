//! The tool `fs_download`, which streams `fs.read` into a file on this computer.

use std::fs;
use std::io::{self, Seek, SeekFrom};

use fleet_client::fleet::FleetTarget;
use fleet_client::link::{CompressionMode, DaemonLink, StreamData, TransferDirection, TransferState, Watcher};
use fleet_client::local_files::{PartialDownload, destination, local_error};
use fleet_client::tool::{HostTool, ToolContext};
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{Kind, Read, Stat};
use protocol::methods::Traits;
use protocol::wire::Inline;
use protocol::{Error, ErrorCode, Result, record};

use super::{Attempts, CHUNK_SIZE, Mode, Summary, common_sha256, delta};
use crate::transfer;

/// How often a download is retried because the file changed meanwhile. A growing log is nearly complete by then.
const MAX_CHANGE_RETRIES: u32 = 3;

record! {
    /// The tool `fs_download`.
    pub struct DownloadFile {
        /// The file on the Amiga.
        remote_path: String,
        /// Where it goes on this computer. In a folder it keeps its name; missing folders are made.
        local_path: String,
        /// Accepted for older clients; the daemon chooses the size of its chunks.
        chunk_size: u64 = CHUNK_SIZE,
        /// Afterwards read both files again and compare them. Every chunk is checked in any case.
        verify: bool = false,
        /// Continue an earlier download, if the partial file here matches the start of the file.
        resume: bool = false,
        /// auto sends a delta if that is faster, delta whenever there is an old file, and stream never. For a target
        /// without a key, chunked avoids raw streams.
        transfer: Mode = Mode::AUTO,
        /// auto compresses if that is faster for this link and data; zlib and zstd both ask for deflate.
        compression: CompressionMode = CompressionMode::AUTO,
    }

    /// The result of `fs_download`.
    pub struct Downloaded {
        /// The transfer.
        summary: Inline<Summary>,
    }
}

impl HostTool for DownloadFile {
    type Reply = Downloaded;
    const TITLE: &str = "fs.download";
    const DESCRIPTION: &str = "\
        Brings a file of any size from the Amiga to this computer. A local file of that name stays until \
        the new one is complete. If the link breaks, it resumes by itself.";
    const TRAITS: Traits = Traits::DESTRUCTIVE;

    fn local_output(_: &protocol::json::Object) -> &'static str {
        "local_path"
    }

    async fn run(self, call: ToolContext<'_>) -> Result<Downloaded> {
        download(call.target()?, self, call.watcher).await
    }
}

/// Downloads a file, as a delta where that pays. If the link breaks, it resumes.
pub(crate) async fn download(target: &FleetTarget, request: DownloadFile, watcher: &Watcher) -> Result<Downloaded> {
    let link = target.link().await?;
    let stat = Stat { path: request.remote_path.clone() };
    let remote = link.call(&stat, watcher).await?.entry.0;
    if remote.r#type != Kind::FILE {
        let message = format!("{} is a drawer", request.remote_path);
        return Err(Error::invalid("remote_path", message).hint("Use fs_mirror with direction from_amiga"));
    }
    let local = destination(&request.local_path, &remote.name)?;
    let failed = |error: io::Error| local_error("write", &local, &error);
    let partial = PartialDownload::open(&local, request.resume).map_err(failed)?;
    let mut incoming = ResumableDownload { partial, needs_verifying: false };

    let mut stream =
        TransferState { compression: request.compression, total: Some(remote.size), ..TransferState::default() };
    let mut attempts = Attempts::start(request.transfer);
    let fetched = async {
        let by_delta = incoming.fill_by_delta(link, &request, remote.size, &mut stream, watcher).await?;
        let size = match by_delta {
            Some(size) => {
                stream.position = size;
                size
            }
            None => incoming.fill_by_stream(link, &request.remote_path, &mut attempts, &mut stream, watcher).await?,
        };
        if stream.position != size {
            let message = format!("{} changed while it was being read", request.remote_path);
            return Err(Error::new(ErrorCode::MISMATCH, message).hint("Download it again"));
        }
        let mut summary = attempts.summary(size, &stream);
        if by_delta.is_some() {
            summary.transfer = Mode::DELTA;
        }

        // The copy may mix two versions of the file if it took several calls. Our daemon guarantees that the data of
        // one call is of one version, and MCP-AmigaOS4's does not.
        let may_be_mixed = attempts.offset > 0 || (attempts.route.is_legacy() && size > MAX_CHUNK as u64);
        let has_changed = may_be_mixed && link.call(&stat, watcher).await?.entry.0 != remote;
        if request.verify || incoming.needs_verifying || has_changed {
            // Unless `verify` asks for the whole file, compare only what was fetched, since a log may have grown.
            let length = (!request.verify).then_some(size);
            summary.sha256 =
                Some(transfer::verify(link, &incoming.partial.path, &request.remote_path, length, watcher).await?);
            summary.sha256_verified = true;
        }
        Ok(summary)
    };
    let summary = match fetched.await {
        Ok(summary) => summary,
        Err(error) => {
            incoming.abandon(&error);
            return Err(error);
        }
    };
    incoming.partial.finish().map_err(failed)?;
    let (target, local_path) = (target.config.name.clone(), local.display().to_string());
    Ok(Downloaded { summary: Inline(Summary { target, local_path, remote_path: request.remote_path, ..summary }) })
}

/// The temporary file of a download in progress.
struct ResumableDownload {
    partial: PartialDownload,
    /// Whether it resumed from data that the daemon could not hash, so that the whole file must be compared at the end.
    needs_verifying: bool,
}

impl ResumableDownload {
    /// Builds the file from the old local copy and a delta, and returns its length. `None` if it must be fetched whole.
    async fn fill_by_delta(
        &mut self,
        link: &DaemonLink,
        request: &DownloadFile,
        size: u64,
        stream: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<Option<u64>> {
        let failed = |error: io::Error| local_error("write", &self.partial.path, &error);
        let remote = &request.remote_path;
        // A delta would discard what an earlier call has fetched, and might save less.
        if request.resume && request.transfer != Mode::DELTA {
            return Ok(None);
        }
        let delta_plan = request
            .transfer
            .plan_delta(link, TransferDirection::FromAmiga, size, (&self.partial.target, remote), watcher)
            .await?;
        let Some(delta_plan) = delta_plan else { return Ok(None) };
        self.partial.file.set_len(0).and_then(|()| self.partial.file.rewind()).map_err(failed)?;
        match delta_plan.fetch(link, remote, &mut self.partial.file, stream, watcher).await {
            Ok((size, _)) => Ok(Some(size)),
            Err(error) if delta::is_final(&error) => Err(error),
            Err(_) => {
                stream.total = Some(size);
                self.partial.file.set_len(0).map(|()| None).map_err(failed)
            }
        }
    }

    /// Fetches the rest of the file as a stream, with retries, and returns the file's length.
    async fn fill_by_stream(
        &mut self,
        link: &DaemonLink,
        path: &str,
        attempts: &mut Attempts,
        stream: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<u64> {
        let mut changes = 0;
        loop {
            stream.position = self.keep_what_matches(link, path, watcher).await?;
            attempts.begin_at(stream.position);
            let read = Read { path: path.into(), offset: Some(stream.position), ..Read::default() };
            let data = StreamData::Into(&mut self.partial.file);
            match link.transfer_by(&mut attempts.route, &read, data, stream, watcher).await {
                Err(error) if error.code == ErrorCode::INTERRUPTED && attempts.may_go_on() => {
                    tracing::warn!(path, "a download was cut short, and resumes");
                }
                Err(error)
                    if error.code == ErrorCode::MISMATCH
                        && !attempts.route.is_legacy()
                        && changes < MAX_CHANGE_RETRIES =>
                {
                    tracing::warn!(path, "a file changed during its download, which starts again");
                    changes += 1;
                }
                outcome => return Ok(outcome?.total_size),
            }
        }
    }

    /// Empties the file unless it matches the start of the Amiga's file. Returns the offset to resume from.
    async fn keep_what_matches(&mut self, link: &DaemonLink, remote: &str, watcher: &Watcher) -> Result<u64> {
        let failed = |error: io::Error| local_error("write", &self.partial.path, &error);
        let length = self.partial.file.metadata().map_err(failed)?.len();
        if length > 0 {
            match common_sha256(link, &self.partial.path, remote, Some(length), watcher).await {
                Ok(Some(_)) => self.needs_verifying = false,
                Ok(None) => self.partial.file.set_len(0).map_err(failed)?,
                Err(error) if error.code == ErrorCode::NOT_CAPABLE => self.needs_verifying = true,
                Err(error) => return Err(error),
            }
        }
        self.partial.file.seek(SeekFrom::End(0)).map_err(failed)
    }

    /// Deletes the temporary file after an error, unless the link broke and a later call could resume it.
    fn abandon(&self, error: &Error) {
        let link_broke =
            [ErrorCode::INTERRUPTED, ErrorCode::UNREACHABLE, ErrorCode::MAY_HAVE_RUN].contains(&error.code);
        if !link_broke || self.partial.file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            let _ = fs::remove_file(&self.partial.path);
        }
    }
}
