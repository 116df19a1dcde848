//! What uploads and downloads have in common.

pub(crate) mod delta;
pub(crate) mod download;
mod hashes;
pub mod scripts;
pub(crate) mod source_file;
pub(crate) mod upload;

use std::path::Path;
use std::time::Instant;

use fleet_client::link::{DaemonLink, LegacyRoute, TransferDirection, TransferState, Watcher};
use protocol::retries::Retries;
use protocol::{Result, named, record};

pub use self::download::DownloadFile;
pub use self::hashes::{common_sha256, verify};
pub use self::upload::UploadFile;
use crate::transfer::delta::DeltaPlan;

/// The default of the parameter `chunk_size`, as in MCP-AmigaOS4. On our own wire, chunks are at most 64 KiB anyway.
pub const CHUNK_SIZE: u64 = 24 << 20;
/// How often in a row a transfer is retried without progress before it gives up.
const MAX_RETRIES: u32 = 4;

named! {
    /// How a file's data is sent.
    pub enum Mode {
        /// A delta where that is faster, and otherwise a stream.
        AUTO = 0 "auto",
        /// The whole file.
        STREAM = 1 "stream",
        /// Base64 chunks, for a daemon of MCP-AmigaOS4.
        CHUNKED = 2 "chunked",
        /// Only what differs from the file that is replaced.
        DELTA = 3 "delta",
    }
}

record! {
    /// The figures of a transfer.
    pub struct Summary {
        /// The target's name.
        target: String,
        /// The file on this computer.
        local_path: String,
        /// The file on the Amiga.
        remote_path: String,
        /// The file's length.
        bytes_total: u64,
        /// How many chunks were sent.
        chunks: u64,
        /// How many of those were compressed.
        compressed_chunks: u64,
        /// How long it took.
        elapsed_s: f64,
        /// MiB of the file per second, not counting what was there already.
        speed_mib_s: f64,
        /// Where the last attempt began; 0 if nothing was resumed.
        resumed_from: u64,
        /// Whether both whole files were read again and are the same.
        sha256_verified: bool,
        /// Their SHA-256.
        sha256: Option<String>,
        /// stream, delta, or chunked where a daemon of MCP-AmigaOS4 got or gave base64.
        transfer: Mode = Mode::STREAM,
        /// Whether `integrity` is crc32.
        crc32_verified: bool = false,
        /// The check that the data passed: poly1305 when it was encrypted, xxhash32 when it was clear. For a target
        /// without a key, crc32, adler32, sha256 or none.
        integrity: String = String::new(),
    }
}

impl Mode {
    /// Compares the two files, if a delta is asked for or is likely to be faster.
    pub async fn plan_delta(
        self,
        link: &DaemonLink,
        way: TransferDirection,
        size: u64,
        (local, remote): (&Path, &str),
        watcher: &Watcher,
    ) -> Result<Option<DeltaPlan>> {
        let is_forced = self == Self::DELTA;
        if is_forced || (self == Self::AUTO && delta::could_pay(link, way, size)) {
            return DeltaPlan::find(link, way, local, remote, is_forced, watcher).await;
        }
        Ok(None)
    }
}

/// Counts the attempts of a transfer that resumes by itself when the link breaks.
pub struct Attempts {
    started: Instant,
    first_offset: Option<u64>,
    /// Where the latest attempt began.
    pub offset: u64,
    retries: Retries,
    /// The way of sending that the first attempt has chosen.
    pub route: LegacyRoute,
}

impl Attempts {
    /// Before the first attempt.
    pub fn start(mode: Mode) -> Self {
        let route = LegacyRoute { in_chunks: mode == Mode::CHUNKED, integrity: None };
        Self { started: Instant::now(), first_offset: None, offset: 0, retries: Retries::new(MAX_RETRIES), route }
    }

    /// Notes that an attempt begins at this offset.
    pub fn begin_at(&mut self, offset: u64) {
        self.retries.count_attempt(offset > self.offset);
        self.offset = offset;
        self.first_offset = Some(self.first_offset.map_or(offset, |first| first.min(offset)));
    }

    /// Whether another attempt is worth making.
    pub fn may_go_on(&self) -> bool {
        self.retries.may_retry()
    }

    /// The transfer's figures.
    pub fn summary(&self, bytes_total: u64, transfer: &TransferState) -> Summary {
        let seconds = self.started.elapsed().as_secs_f64();
        Summary {
            bytes_total,
            chunks: transfer.chunks,
            compressed_chunks: transfer.compressed_chunks,
            elapsed_s: rounded(seconds),
            speed_mib_s: rounded(self.moved(bytes_total) as f64 / f64::from(1 << 20) / seconds.max(1e-6)),
            resumed_from: self.offset,
            transfer: if self.route.in_chunks && self.route.integrity.is_some() { Mode::CHUNKED } else { Mode::STREAM },
            crc32_verified: self.route.integrity == Some("crc32"),
            integrity: self.route.integrity.unwrap_or(if transfer.clear { "xxhash32" } else { "poly1305" }).into(),
            ..Summary::default()
        }
    }

    /// How much of the file this call has moved.
    pub fn moved(&self, bytes_total: u64) -> u64 {
        bytes_total.saturating_sub(self.first_offset.unwrap_or(0))
    }
}

/// Rounds to three decimal places.
pub fn rounded(number: f64) -> f64 {
    (number * 1000.0).round() / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fifth_attempt_from_one_place_is_the_last() {
        let mut attempts = Attempts::start(Mode::STREAM);
        let may_go_on = [0, 0, 0, 0, 9, 9, 9, 9, 9].map(|offset| {
            attempts.begin_at(offset);
            attempts.may_go_on()
        });
        assert_eq!(may_go_on.iter().position(|may| !may), Some(8));
    }
}
