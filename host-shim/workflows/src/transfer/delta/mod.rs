//! Moving only what differs between a file here and one on the Amiga, either way.
//!
//! The Amiga sends checksums ("signatures") of large blocks, and this computer searches its file for those blocks. That is
//! repeated with smaller blocks for the parts that were not found. So there are few signatures, and little unchanged data
//! is sent with each change.

mod assembly;
mod estimate;
mod sampling;
mod search;

use std::io::{Read, Write};
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use fleet_client::link::{CompressionMode, DaemonLink, StreamData, TransferDirection, TransferState, Watcher};
use protocol::delta::{BLOCK_SIZES, MAX_RANGES, PatchStep, SIGNATURE_BYTES};
use protocol::messages::fs::{self, ContentHasher, GetSignatures, Patch, ReadRanges, Signed, Stat, Written};
use protocol::retries::Retries;
use protocol::{Error, ErrorCode, Method, Result};

use self::assembly::Assembly;
use self::estimate::Estimate;
use self::sampling::{LocalSamples, RemoteFile};
use self::search::BlockMatches;
use super::MAX_RETRIES;
use super::source_file::SourceFile;

/// The largest file for a delta, since the local file is held in memory.
const LARGEST: u64 = 512 << 20;
/// The sizes of file for which a delta is considered without being asked for.
const AUTOMATIC_SIZES: RangeInclusive<u64> = 32 << 10..=LARGEST;
/// Unless a delta is forced, the files must have at least the new size divided by this in common.
const LEAST_SHARE: u64 = 10;
const SMALLEST_BLOCK: u64 = 256;
/// The factor by which the blocks shrink in each round.
const REFINEMENT: u64 = 32;
/// No further round follows one with blocks of this size or less.
const FINE_ENOUGH: u64 = 512;

/// A file of this computer, and what it shares with one on the Amiga.
pub struct DeltaPlan {
    ours: Arc<Vec<u8>>,
    theirs: Signed,
    findings: BlockMatches,
}

/// Whether a delta could be faster than a stream for a file of this size. This takes no call and reads no file.
pub fn could_pay(link: &DaemonLink, way: TransferDirection, size: u64) -> bool {
    AUTOMATIC_SIZES.contains(&size) && Estimate::could_pay(link.conditions(way), way, size)
}

/// Whether an error ends the whole transfer. After any other, the file is sent without a delta.
pub fn is_final(error: &Error) -> bool {
    [ErrorCode::CANCELLED, ErrorCode::UNREACHABLE, ErrorCode::MAY_HAVE_RUN, ErrorCode::INTERRUPTED]
        .contains(&error.code)
}

fn on_the_wire(ranges: &[Range<u64>]) -> Vec<fs::Range> {
    ranges.iter().map(|range| fs::Range { offset: range.start, length: range.end - range.start }).collect()
}

fn read_whole(local: &Path) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    match SourceFile::open(local).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut content)) {
        Ok(length) if length as u64 <= LARGEST => Ok(content),
        _ => Err(unreadable(local)),
    }
}

fn unreadable(local: &Path) -> Error {
    Error::new(ErrorCode::FAILED, format!("Cannot read {}", local.display()))
}

/// The size and hash of the Amiga's file, and the signatures of the requested blocks.
async fn signatures(link: &DaemonLink, request: &GetSignatures, watcher: &Watcher) -> Result<(Signed, Vec<u64>)> {
    let mut retries = Retries::new(MAX_RETRIES);
    loop {
        retries.count_attempt(false);
        let mut stream = Vec::new();
        let mut transfer = TransferState { compression: CompressionMode::NONE, ..TransferState::default() };
        match link.transfer(request, StreamData::Into(&mut stream), &mut transfer, &watcher.quiet()).await {
            Ok(file) => {
                let (signatures, _) = stream.as_chunks::<SIGNATURE_BYTES>();
                return Ok((file, signatures.iter().copied().map(u64::from_be_bytes).collect()));
            }
            Err(error) if error.code == ErrorCode::INTERRUPTED && retries.may_retry() => {}
            Err(error) => return Err(error),
        }
    }
}

impl DeltaPlan {
    /// Compares the two files. `None` if the whole file is to be sent: one of the files is missing or, unless
    /// `is_forced`, a delta would be slower.
    pub async fn find(
        link: &DaemonLink,
        way: TransferDirection,
        local: &Path,
        remote: &str,
        is_forced: bool,
        watcher: &Watcher,
    ) -> Result<Option<Self>> {
        let refuse = |problem: String, hint| {
            if is_forced { Err(Error::new(ErrorCode::NOT_CAPABLE, problem).hint(hint)) } else { Ok(None) }
        };
        // A target without a key is reached over the legacy wire, which has no deltas.
        if !link.has(GetSignatures::INFO, watcher).await? {
            return refuse(
                "This daemon makes no deltas".into(),
                "Leave out `transfer`, or run `amiga-fleet-mcp upgrade`",
            );
        }
        let Some(size) = std::fs::metadata(local).ok().filter(|it| it.is_file()).map(|it| it.len()) else {
            return Ok(None);
        };
        if size > LARGEST {
            return refuse(
                format!("A delta is made only with a file of up to {} MiB", LARGEST >> 20),
                "Leave out `transfer`",
            );
        }
        let comparing = async {
            let asked = Instant::now();
            let their_size = link.call(&Stat { path: remote.into() }, &watcher.quiet()).await?.entry.0.size;
            let theirs = RemoteFile { link, path: remote, size: their_size, call_time: asked.elapsed(), watcher };
            let (smaller, larger) = (size.min(their_size), size.max(their_size));
            if !is_forced && smaller < larger / LEAST_SHARE {
                return Ok(None);
            }
            if !is_forced && !theirs.delta_pays(&LocalSamples { path: local, size }, way).await? {
                return Ok(None);
            }
            let ours = read_whole(local)?;
            let delta_plan = Self::compare(link, ours, larger, remote, watcher).await?;
            let common: u64 = delta_plan.findings.covering_ours.iter().map(|it| it.length as u64).sum();
            Ok((is_forced || common >= size / LEAST_SHARE).then_some(delta_plan))
        };
        match comparing.await {
            Ok(delta_plan) => Ok(delta_plan),
            Err(error) if is_final(&error) => Err(error),
            // The whole transfer will run into the same problem, and report it.
            Err(_) => Ok(None),
        }
    }

    /// Finds the common parts, in rounds of smaller and smaller blocks. `size` is that of the larger file.
    async fn compare(link: &DaemonLink, ours: Vec<u8>, size: u64, path: &str, watcher: &Watcher) -> Result<Self> {
        let mut block = (4 * size.isqrt()).next_power_of_two().clamp(SMALLEST_BLOCK, (*BLOCK_SIZES.end()).into());
        let request = |block: u64, ranges| GetSignatures { path: path.into(), block: block as u32, ranges };
        let (theirs, signed) = signatures(link, &request(block, Vec::new()), watcher).await?;
        // The offset and the signature of each block to search for.
        let mut blocks: Vec<(u64, u64)> = (0..).step_by(block as usize).zip(signed).collect();
        let ours = Arc::new(ours);
        let mut findings = BlockMatches::default();
        loop {
            let content = ours.clone();
            let wanted = std::mem::take(&mut blocks);
            let searching = tokio::task::spawn_blocking(move || {
                findings.search(&content, &wanted, block as usize);
                findings
            });
            findings = watcher
                .cancel
                .run_until_cancelled(searching)
                .await
                .and_then(Result::ok)
                .ok_or_else(Error::cancelled)?;

            // Another round pays only if its signatures are less to send than the bytes that are still unmatched.
            let finer = (block / REFINEMENT).max(SMALLEST_BLOCK);
            let holds_a_block = |gap: &Range<u64>| gap.end - gap.start >= finer;
            let left_here: u64 = findings.gaps_in_ours(ours.len()).iter().map(|gap| gap.end - gap.start).sum();
            let gaps: Vec<_> = findings.gaps_in_theirs(theirs.size).into_iter().filter(holds_a_block).collect();
            let cost = gaps.iter().map(|gap| (gap.end - gap.start) / finer * SIGNATURE_BYTES as u64).sum();
            if block <= FINE_ENOUGH || gaps.is_empty() || left_here < finer.max(cost) {
                return Ok(Self { ours, theirs, findings });
            }
            block = finer;
            for gaps in gaps.chunks(MAX_RANGES) {
                let offsets = gaps.iter().flat_map(|gap| (gap.start..=gap.end - finer).step_by(finer as usize));
                let signed = signatures(link, &request(finer, on_the_wire(gaps)), watcher).await?.1;
                blocks.extend(offsets.zip(signed));
            }
        }
    }

    /// The hash of our file as it was compared.
    pub fn local_xxh64(&self) -> u64 {
        let mut hasher = ContentHasher::new(0);
        hasher.update(&self.ours);
        hasher.digest()
    }

    /// Makes the Amiga's file the same as ours. The size and the hash of `request` are filled in here.
    pub async fn send(
        &self,
        link: &DaemonLink,
        request: Patch,
        transfer: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<Written> {
        let steps = self.steps(request.resume.as_ref().map_or(0, |prefix| prefix.size));
        transfer.position = 0;
        transfer.total = Some(steps.len() as u64);
        let request = Patch { size: self.ours.len() as u64, xxh64: self.local_xxh64(), ..request };
        link.transfer(&request, StreamData::From(&mut &steps[..]), transfer, watcher).await
    }

    /// The steps that make our file, from this offset on, out of the Amiga's.
    fn steps(&self, offset: u64) -> Vec<u8> {
        let mut steps = Vec::new();
        let mut done = self.ours.len().min(offset as usize);
        // An empty part at the end makes the loop send the bytes after the last common one.
        let end = search::CommonRun { here: self.ours.len(), there: 0, length: 0 };
        for common in self.findings.covering_ours.iter().chain([&end]) {
            if done < common.here {
                steps.extend(PatchStep { length: (common.here - done) as u32, from: None }.encode());
                steps.extend(&self.ours[done..common.here]);
                done = common.here;
            }
            if let Some(length @ 1..) = (common.here + common.length).checked_sub(done) {
                steps.extend(
                    PatchStep { length: length as u32, from: Some(common.there + (done - common.here) as u64) }
                        .encode(),
                );
                done += length;
            }
        }
        steps
    }

    /// Writes the Amiga's file to `out`, from the common parts of ours and the fetched rest, and returns its length and
    /// xxHash64. After any error but `mismatch`, what has been written is a correct start of that file.
    pub async fn fetch(
        &self,
        link: &DaemonLink,
        path: &str,
        out: &mut (dyn Write + Send),
        transfer: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<(u64, u64)> {
        let gaps = self.findings.gaps_in_theirs(self.theirs.size);
        let mut retries = Retries::new(MAX_RETRIES);
        let mut previous_start = 0;
        let mut assembly = Assembly::new(&self.ours, &self.findings.covering_theirs, out);
        transfer.position = 0;
        transfer.total = Some(gaps.iter().map(|gap| gap.end - gap.start).sum());
        loop {
            assembly.flush().map_err(|error| fleet_client::link::local_error("store the data", error))?;
            let done = assembly.written;
            let rest: Vec<_> = gaps
                .iter()
                .filter(|gap| gap.end > done)
                .map(|gap| gap.start.max(done)..gap.end)
                .take(MAX_RANGES)
                .collect();
            if rest.is_empty() || (done == previous_start && !retries.may_retry()) {
                break;
            }
            retries.count_attempt(done > previous_start);
            previous_start = done;
            let request = ReadRanges { path: path.into(), ranges: on_the_wire(&rest) };
            let outcome = link.transfer(&request, StreamData::Into(&mut assembly), transfer, watcher).await;
            match outcome {
                Ok(_) => {}
                Err(error)
                    if error.code == ErrorCode::INTERRUPTED && (assembly.written > done || retries.may_retry()) => {}
                Err(error) => return Err(error),
            }
        }
        let hash = assembly.hasher.digest();
        if Some(hash) != self.theirs.xxh64 {
            return Err(Error::new(ErrorCode::MISMATCH, format!("{path} changed while it was being read")));
        }
        Ok((assembly.written, hash))
    }
}
