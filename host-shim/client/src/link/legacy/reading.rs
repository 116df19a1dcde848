//! Reading a file: as a raw stream with its CRC-32, or in chunks far below the limit of a frame.

use data_encoding::{BASE64, HEXLOWER};
use flate2::Crc;
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{Hash, Read, ReadRange, Stat};
use protocol::{Error, ErrorCode, Result};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::exchange::{Exchange, Flow, Route};
use super::files::checked;
use super::pool::Lease;
use super::replies;
use crate::link::request::{Data, Transfer};

/// An Amiga has been seen to take minutes over ten times as much JSON.
pub const CHUNK: u64 = 1 << 20;

impl Exchange<'_> {
    pub async fn read(&self, request: Read, mut flow: Flow<'_, '_>) -> Result<ReadRange> {
        let (path, offset) = (checked("path", &request.path)?.to_string(), request.offset.unwrap_or(0));
        let total_size = self.stat(Stat { path: path.clone() }).await?.entry.0.size;
        let length = total_size.saturating_sub(offset).min(request.length.unwrap_or(u64::MAX));
        if let Some(most) = request.max_bytes.filter(|most| length > *most) {
            let message = format!("That is {length} bytes of {path}, and one call returns at most {most}");
            return Err(
                Error::invalid("length", message).hint("Use fs_download, or read ranges with offset and length")
            );
        }
        // Even with nothing to read the daemon is asked, since it may be a drawer.
        flow.route.in_chunks |= !self.daemon.has("fs.stream_get") || length == 0;
        flow.route.integrity = Some("none");
        let mut hasher = Sha256::new();
        let range = match flow.route.in_chunks {
            true => self.read_chunks(&path, offset, length, &mut flow, &mut hasher).await?,
            false => self.cancellable(self.read_stream(&path, offset, length, &mut flow, &mut hasher)).await?,
        };
        // The daemon hashes only whole files. A download that was resumed is compared by its caller.
        let is_whole = offset == 0 && length == total_size && length > 0;
        if is_whole && flow.route.integrity == Some("none") {
            let hashed = self.hash(Hash { path: path.clone(), ..Hash::default() }).await?;
            if !hashed.hash.eq_ignore_ascii_case(&HEXLOWER.encode(&hasher.finalize())) {
                return Err(damaged(&path));
            }
            flow.route.integrity = Some("sha256");
        }
        Ok(ReadRange { path: request.path, offset, ..range })
    }

    /// Reads a range back and compares it with the hash of what was sent, since the daemon hashes only whole files.
    pub async fn check_range(&self, path: &str, offset: u64, length: u64, sent: Sha256) -> Result<()> {
        let mut flow = Flow { data: Data::None, transfer: &mut Transfer::default(), route: &mut Route::default() };
        let mut stored = Sha256::new();
        self.read_chunks(path, offset, length, &mut flow, &mut stored).await?;
        if stored.finalize() == sent.finalize() { Ok(()) } else { Err(damaged(path)) }
    }

    async fn read_chunks(
        &self,
        path: &str,
        offset: u64,
        length: u64,
        flow: &mut Flow<'_, '_>,
        hasher: &mut Sha256,
    ) -> Result<ReadRange> {
        let mut size = 0;
        loop {
            self.check_cancel()?;
            let wanted = CHUNK.min(length - size);
            let chunk =
                self.ask("fs.read", json!({"path": path, "offset": offset + size, "length": wanted.max(1)})).await?;
            let bytes = chunk["content_b64"].as_str().and_then(|text| BASE64.decode(text.as_bytes()).ok());
            let mut bytes = bytes.ok_or_else(|| damaged(path))?;
            bytes.truncate(wanted as usize);
            hasher.update(&bytes);
            flow.store(self, &bytes)?;
            flow.transfer.chunks += 1;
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
        flow: &mut Flow<'_, '_>,
        hasher: &mut Sha256,
    ) -> Result<ReadRange> {
        let mut lease = self.pool.lease_for_long().await?;
        let mut reply = lease.ask("fs.stream_get", &json!({"path": path, "offset": offset, "length": length})).await?;
        reply["size"] = reply["length"].take();
        let range: ReadRange = replies::typed(&reply);
        lease.is_reusable = false;
        if range.size > length {
            return Err(damaged(path));
        }
        let (mut left, mut buffer, mut crc) = (range.size, vec![0; MAX_CHUNK], Crc::new());
        while left > 0 {
            let room = &mut buffer[..left.min(MAX_CHUNK as u64) as usize];
            let count = lease.connection().read(room).await.map_err(|_| Error::interrupted())?;
            crc.update(&room[..count]);
            hasher.update(&room[..count]);
            flow.store(self, &room[..count])?;
            left -= count as u64;
        }
        flow.transfer.chunks += 1;
        if self.check_stream(&mut lease, path, range.size, &crc).await? {
            flow.route.integrity = Some("crc32");
        }
        Ok(range)
    }

    /// Says whether the daemon could tell. Any call shows that it has closed the file.
    ///
    /// On a slow line the data can wait in buffers for longer than `timeout_s`, and this question waits behind it.
    pub async fn check_stream(&self, lease: &mut Lease, path: &str, length: u64, crc: &Crc) -> Result<bool> {
        if !self.daemon.has("fs.stream_status") {
            return lease.ask_patiently("sys.uptime", &json!({})).await.map(|_| false);
        }
        let status = lease.ask_patiently("fs.stream_status", &json!({})).await?;
        let has = |field: &str, number: u64| status[field].as_f64() == Some(number as f64);
        let is_whole = status["complete"] == true && has("bytes", length) && has("crc32", crc.sum().into());
        if is_whole { Ok(true) } else { Err(damaged(path)) }
    }
}

pub fn damaged(path: &str) -> Error {
    Error::new(ErrorCode::FAILED, format!("The data of {path} was damaged on its way"))
        .about(path)
        .hint("Repeat the transfer")
}
