//! Finding out whether a delta pays, from samples of the data, of the line and of the Amiga's file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use fleet_client::link::{CompressionMode, DaemonLink, StreamData, TransferDirection, TransferState, Watcher};
use protocol::link::choice::model::Compressibility;
use protocol::link::codec::{self, Codec};
use protocol::messages::fs::{GetSignatures, Range, ReadRanges};
use protocol::{ErrorCode, Result};

use super::estimate::Estimate;
use super::search::BlockMatches;
use super::{SMALLEST_BLOCK, signatures, unreadable};

/// The number of places at which a file is sampled.
const SAMPLES: u64 = 16;
/// The bytes that are compressed at each.
const COMPRESSED_SAMPLE: u64 = 4 << 10;
/// The downloads that measure a line: the length of each, and the time from which it is long enough to be the last.
/// The first may be delayed by opening the file and the window.
const PROBES: [(u64, Duration); 4] = [
    (8 << 10, Duration::from_millis(100)),
    (8 << 10, Duration::from_millis(4)),
    (64 << 10, Duration::from_millis(4)),
    (512 << 10, Duration::ZERO),
];
/// Unless it is the shortest, a probe has at most the file's size divided by this.
const PROBE_DIVISOR: u64 = 8;
/// A sampled block is looked for as far from its offset as the sizes differ, plus the size divided by this.
const SHIFT_DIVISOR: u64 = 256;

/// The file on the Amiga.
pub struct RemoteFile<'a> {
    pub link: &'a DaemonLink,
    pub path: &'a str,
    pub size: u64,
    /// How long a small call about it has taken.
    pub call_time: Duration,
    pub watcher: &'a Watcher,
}

impl RemoteFile<'_> {
    /// Whether a delta between it and `ours` is likely to be faster than a stream.
    pub async fn delta_pays(&self, ours: &LocalSamples<'_>, way: TransferDirection) -> Result<bool> {
        let size = if way == TransferDirection::ToAmiga { ours.size } else { self.size };
        let link = self.link.conditions(way);
        let mut estimate = Estimate { link, way, size, their_size: self.size, data: ours.compressibility()? };
        if link.rate.is_none() && !estimate.pays(1.0) {
            self.measure_line(&mut estimate).await?;
        }
        if !estimate.pays(1.0) || !estimate.needs_sample() {
            return Ok(estimate.pays(1.0));
        }

        let common_bytes = self.share_found_in(ours).await? * self.size.min(ours.size) as f64;
        let common_share = common_bytes / size as f64;
        if estimate.link.rate.is_none() && common_share > 0.0 && !estimate.pays(common_share) {
            self.measure_line(&mut estimate).await?;
        }
        Ok(estimate.pays(common_share))
    }

    /// Sets the estimate's rate by timing downloads of the file's start. A near line is as fast one way as the other.
    async fn measure_line(&self, estimate: &mut Estimate) -> Result<()> {
        let longest = PROBES[0].0.max(self.size / PROBE_DIVISOR);
        for (length, long_enough) in PROBES.into_iter().filter(|(length, _)| *length <= longest) {
            let length = length.min(self.size);
            let request = ReadRanges { path: self.path.into(), ranges: vec![Range { offset: 0, length }] };
            let mut transfer = TransferState { compression: CompressionMode::NONE, ..TransferState::default() };
            let started = Instant::now();
            let quiet = self.watcher.quiet();
            match self.link.transfer(&request, StreamData::Into(&mut io::sink()), &mut transfer, &quiet).await {
                Ok(_) => {}
                // A broken link must not fail the transfer that this is for.
                Err(error) if error.code == ErrorCode::INTERRUPTED => continue,
                Err(error) => return Err(error),
            }
            let time = started.elapsed().saturating_sub(self.call_time);
            let rate = (length as f64 / time.as_secs_f64()) as u64;
            estimate.link.rate = Some(rate);
            self.link.remember_rate(rate);

            let is_too_fast = length > PROBES[0].0 && !estimate.pays(1.0);
            if time >= long_enough || is_too_fast {
                break;
            }
        }
        Ok(())
    }

    /// The share of some of its blocks that `ours` has near the same offsets.
    async fn share_found_in(&self, ours: &LocalSamples<'_>) -> Result<f64> {
        let step = self.size.saturating_sub(SMALLEST_BLOCK) / SAMPLES;
        let offsets: Vec<u64> = (0..SAMPLES).map(|index| index * step + step / 2).collect();
        let ranges = offsets.iter().map(|&offset| Range { offset, length: SMALLEST_BLOCK }).collect();
        let request = GetSignatures { path: self.path.into(), block: SMALLEST_BLOCK as u32, ranges };
        let signed = signatures(self.link, &request, self.watcher).await?.1;

        let our_size = ours.size;
        let shift = our_size.abs_diff(self.size) + self.size / SHIFT_DIVISOR;
        // The surroundings of all the offsets, each byte only once.
        let mut ranges = Vec::new();
        let mut copied_to = 0;
        for offset in &offsets {
            let end = (offset + SMALLEST_BLOCK + shift).min(our_size);
            let start = offset.saturating_sub(shift).clamp(copied_to, end);
            ranges.push(start..end);
            copied_to = end;
        }
        let nearby = ours.read(ranges)?;

        let blocks: Vec<(u64, u64)> = offsets.into_iter().zip(signed).collect();
        let searching = tokio::task::spawn_blocking(move || {
            let mut matches = BlockMatches::default();
            matches.search(&nearby, &blocks, SMALLEST_BLOCK as usize);
            matches.covering_theirs.iter().map(|run| run.length).sum::<usize>()
        });
        Ok(searching.await.unwrap_or(0) as f64 / (SAMPLES * SMALLEST_BLOCK) as f64)
    }
}

/// The file on this computer, of which only parts are read until a delta is decided on.
pub struct LocalSamples<'a> {
    pub path: &'a Path,
    pub size: u64,
}

impl LocalSamples<'_> {
    /// The bytes of these ranges, one after another.
    fn read(&self, ranges: impl IntoIterator<Item = std::ops::Range<u64>>) -> Result<Vec<u8>> {
        let read_all = || {
            let mut file = File::open(self.path)?;
            let mut bytes = Vec::new();
            for range in ranges {
                file.seek(SeekFrom::Start(range.start))?;
                (&file).take(range.end - range.start).read_to_end(&mut bytes)?;
            }
            io::Result::Ok(bytes)
        };
        read_all().map_err(|_| unreadable(self.path))
    }

    /// How well the file compresses, judged by samples from all over it.
    fn compressibility(&self) -> Result<Compressibility> {
        let step = self.size.div_ceil(SAMPLES);
        let sample = self.read((0..SAMPLES).map(|index| index * step..index * step + step.min(COMPRESSED_SAMPLE)))?;
        let compressed = codec::encode(Codec::DEFLATE, &sample).map_or(sample.len(), |compressed| compressed.len());
        Ok(Compressibility::measured(Codec::DEFLATE, sample.len() as u64, compressed as u64))
    }
}
