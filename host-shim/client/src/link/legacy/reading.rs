//! Reading a file over the legacy wire: as a raw stream with a CRC-32, or in base64 chunks.

use data_encoding::{BASE64, HEXLOWER};
use flate2::Crc;
use mcpd_core::path::Path;
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{Hash, Read, ReadRange, Stat};
use protocol::{Error, ErrorCode, Result};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::exchange::{CallStream, Exchange, LegacyRoute};
use super::files::parse_path;
use super::pool::PooledConnection;
use super::replies;
use crate::link::request::{StreamData, TransferState};

/// The bytes in one base64 chunk.
/// It is far below a frame's limit, as an Amiga can take minutes over ten times as much JSON.
pub const CHUNK_BYTES: u64 = 1 << 20;

impl Exchange<'_> {
    /// Reads a range of a file into the call's stream, and verifies it where the daemon allows.
    pub async fn read(&self, request: Read, mut stream: CallStream<'_, '_>) -> Result<ReadRange> {
        let path = parse_path("path", &request.path)?.to_string();
        let offset = request.offset.unwrap_or(0);
        let total_size = self.stat(Stat { path: path.clone() }).await?.entry.0.size;
        let length = total_size.saturating_sub(offset).min(request.length.unwrap_or(u64::MAX));
        if let Some(max_bytes) = request.max_bytes.filter(|max_bytes| length > *max_bytes) {
            let message = format!("That is {length} bytes of {path}, and one call returns at most {max_bytes}");
            return Err(
                Error::invalid("length", message).hint("Use fs_download, or read ranges with offset and length")
            );
        }

        // Even with nothing to read the daemon is asked, since the path may be a drawer.
        stream.route.in_chunks |= !self.daemon.has("fs.stream_get") || length == 0;
        stream.route.integrity = Some("none");
        let mut hasher = Sha256::new();
        let range = match stream.route.in_chunks {
            true => self.read_chunks(&path, offset, length, &mut stream, &mut hasher).await?,
            false => self.cancellable(self.read_stream(&path, offset, length, &mut stream, &mut hasher)).await?,
        };

        // The daemon hashes only whole files. A download that was resumed is compared by its caller.
        let is_whole = offset == 0 && length == total_size && length > 0;
        if is_whole && stream.route.integrity == Some("none") {
            let hashed = self.hash(Hash { path: path.clone(), ..Hash::default() }).await?;
            if !hashed.hash.eq_ignore_ascii_case(&HEXLOWER.encode(&hasher.finalize())) {
                return Err(damaged(&path));
            }
            stream.route.integrity = Some("sha256");
        }
        Ok(ReadRange { path: request.path, offset, ..range })
    }

    /// The first four bytes of a file, which show whether it is a program.
    pub async fn first_bytes(&self, file: &Path) -> Result<Vec<u8>> {
        let start = self.ask("fs.read", json!({"path": file.to_string(), "length": 4})).await?;
        Ok(BASE64.decode(start["content_b64"].as_str().unwrap_or_default().as_bytes()).unwrap_or_default())
    }

    /// Reads a range back and compares it with the hash of what was sent, since the daemon hashes only whole files.
    pub async fn check_range(&self, path: &str, offset: u64, length: u64, sent: Sha256) -> Result<()> {
        let mut stream = CallStream {
            data: StreamData::None,
            transfer: &mut TransferState::default(),
            route: &mut LegacyRoute::default(),
        };
        let mut stored = Sha256::new();
        self.read_chunks(path, offset, length, &mut stream, &mut stored).await?;
        if stored.finalize() == sent.finalize() { Ok(()) } else { Err(damaged(path)) }
    }

    async fn read_chunks(
        &self,
        path: &str,
        offset: u64,
        length: u64,
        stream: &mut CallStream<'_, '_>,
        hasher: &mut Sha256,
    ) -> Result<ReadRange> {
        let mut size = 0;
        loop {
            self.check_cancel()?;
            let wanted = CHUNK_BYTES.min(length - size);
            let chunk =
                self.ask("fs.read", json!({"path": path, "offset": offset + size, "length": wanted.max(1)})).await?;
            let bytes = chunk["content_b64"].as_str().and_then(|text| BASE64.decode(text.as_bytes()).ok());
            let mut bytes = bytes.ok_or_else(|| damaged(path))?;
            bytes.truncate(wanted as usize);
            hasher.update(&bytes);
            stream.store(self, &bytes)?;
            stream.transfer.chunks += 1;
            size += bytes.len() as u64;
            if size == length || bytes.is_empty() {
                return Ok(ReadRange { size, ..replies::typed(&chunk) });
            }
        }
    }

    async fn read_stream(
        &self,
        path: &str,
        offset: u64,
        length: u64,
        stream: &mut CallStream<'_, '_>,
        hasher: &mut Sha256,
    ) -> Result<ReadRange> {
        let mut lease = self.pool.lease_for_long().await?;
        let mut reply = lease.ask("fs.stream_get", &json!({"path": path, "offset": offset, "length": length})).await?;
        reply["size"] = reply["length"].take();
        let range: ReadRange = replies::typed(&reply);
        // Raw data follows the reply, so the connection is not at a frame boundary.
        lease.is_reusable = false;
        if range.size > length {
            return Err(damaged(path));
        }

        let mut left = range.size;
        let mut buffer = vec![0; MAX_CHUNK];
        let mut crc = Crc::new();
        while left > 0 {
            let room = &mut buffer[..left.min(MAX_CHUNK as u64) as usize];
            let count = lease.connection().read(room).await.map_err(|_| Error::interrupted())?;
            crc.update(&room[..count]);
            hasher.update(&room[..count]);
            stream.store(self, &room[..count])?;
            left -= count as u64;
        }
        stream.transfer.chunks += 1;
        if self.check_stream(&mut lease, path, range.size, &crc).await? {
            stream.route.integrity = Some("crc32");
        }
        Ok(range)
    }

    /// Verifies a raw stream's length and CRC-32. Returns false if the daemon cannot report them.
    ///
    /// It has no timeout: on a slow line the data can stay in buffers for longer than `timeout_s`,
    /// and this call queues behind it.
    pub async fn check_stream(&self, lease: &mut PooledConnection, path: &str, length: u64, crc: &Crc) -> Result<bool> {
        if !self.daemon.has("fs.stream_status") {
            // The reply to any call shows that the daemon has closed the file.
            return lease.ask_without_timeout("sys.uptime", &json!({})).await.map(|_| false);
        }
        let status = lease.ask_without_timeout("fs.stream_status", &json!({})).await?;
        let has = |field: &str, number: u64| status[field].as_f64() == Some(number as f64);
        let is_whole = status["complete"] == true && has("bytes", length) && has("crc32", crc.sum().into());
        if is_whole { Ok(true) } else { Err(damaged(path)) }
    }
}

/// The error for data that failed verification.
pub fn damaged(path: &str) -> Error {
    Error::new(ErrorCode::FAILED, format!("The data of {path} was damaged on its way"))
        .about(path)
        .hint("Repeat the transfer")
}
