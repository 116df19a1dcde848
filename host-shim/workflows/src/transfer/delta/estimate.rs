//! The time that a file is expected to take as a stream and as a delta.

use std::time::Duration;

use fleet_client::link::{LinkConditions, TransferDirection};
use protocol::link::WINDOW;
use protocol::link::choice::model::{Compressibility, StreamRole, codec_instructions, frame_instructions};
use protocol::link::codec::Codec;

/// The round trips that a delta adds.
const ROUND_TRIPS: f64 = 4.0;
/// The Amiga's instructions for each of those calls, without the data.
const CALL_INSTRUCTIONS: f64 = 200_000.0;
/// The Amiga's instructions for a byte: its signature, and its xxHash64.
const SIGNATURE_INSTRUCTIONS: f64 = 5.0;
const HASH_INSTRUCTIONS: f64 = 3.0;
/// The seconds for a byte that this computer needs to read and hash its file, and to search where nothing matches.
const HOST_SECONDS: f64 = 3e-9;
const SEARCH_SECONDS: f64 = 10e-9;
/// How long the signatures of 1 MiB take a daemon that does not say.
const ASSUMED_SIGNING_TIME: Duration = Duration::from_millis(10);
/// A comparison is made without a sample if its failure would add at most this share to the time of a stream.
const TOLERABLE_WASTE: f64 = 0.05;

/// What decides between a stream and a delta. A line whose rate is unknown is taken to be as fast as it could be.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub link: LinkConditions,
    pub way: TransferDirection,
    /// The length of the new file.
    pub size: u64,
    /// The length of the file on the Amiga.
    pub their_size: u64,
    pub data: Compressibility,
}

impl Estimate {
    /// Whether a delta pays in its best case, an unchanged file that does not compress. An unmeasured line may be slow.
    pub fn could_pay(link: LinkConditions, way: TransferDirection, size: u64) -> bool {
        let data = Compressibility::measured(Codec::DEFLATE, size, size);
        link.rate.is_none() || Self { link, way, size, their_size: size, data }.pays(1.0)
    }

    /// Whether a delta is faster, if the old file has this share of the new one.
    pub fn pays(&self, common_share: f64) -> bool {
        self.delta_seconds(common_share) < self.stream_seconds()
    }

    /// Whether comparing files that have nothing in common would waste enough time to try a sample first.
    pub fn needs_sample(&self) -> bool {
        let wasted = self.delta_seconds(0.0) - self.stream_seconds();
        wasted - self.calls_seconds() > (TOLERABLE_WASTE * self.stream_seconds()).max(self.calls_seconds())
    }

    /// The Amiga's time for an instruction.
    fn instruction_seconds(&self) -> f64 {
        let signing_time = self.link.signing_time.unwrap_or(ASSUMED_SIGNING_TIME);
        signing_time.as_secs_f64() / f64::from(1 << 20) / SIGNATURE_INSTRUCTIONS
    }

    fn calls_seconds(&self) -> f64 {
        ROUND_TRIPS * (self.link.round_trip.as_secs_f64() + CALL_INSTRUCTIONS * self.instruction_seconds())
    }

    /// The time of the line or the Amiga, whichever is slower, with the best codec.
    fn stream_seconds(&self) -> f64 {
        let window_limit = self.link.round_trip.as_secs_f64() / f64::from(WINDOW);
        let byte_seconds = self.link.rate.map_or(0.0, |rate| 1.0 / rate.max(1) as f64).max(window_limit);
        let role = if self.way == TransferDirection::ToAmiga { StreamRole::Receiver } else { StreamRole::Sender };
        let with_codec = |codec| {
            let compressed = self.data.compressed(codec, self.size);
            let instructions = frame_instructions(compressed, self.link.is_clear)
                + codec_instructions(codec, role, self.size, compressed);
            (compressed as f64 * byte_seconds).max(instructions as f64 * self.instruction_seconds())
        };
        [Codec::NONE, Codec::LZ4, Codec::DEFLATE].map(with_codec).into_iter().fold(f64::INFINITY, f64::min)
    }

    fn delta_seconds(&self, common_share: f64) -> f64 {
        let changed_share = 1.0 - common_share;
        // What is not found at first is signed again in smaller blocks.
        let comparing = (SIGNATURE_INSTRUCTIONS * (1.0 + changed_share) + HASH_INSTRUCTIONS) * self.their_size as f64;
        let reading_back = if self.way == TransferDirection::ToAmiga { HASH_INSTRUCTIONS } else { 0.0 };
        let instructions = comparing + reading_back * self.size as f64;
        self.calls_seconds()
            + instructions * self.instruction_seconds()
            + (HOST_SECONDS + changed_share * SEARCH_SECONDS) * self.size as f64
            + changed_share * self.stream_seconds()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An upload of 4 MiB of code to an Amiga that runs this many million instructions a second.
    fn upload(mips: f64, megabits: u64, round_trip_ms: u64, is_clear: bool) -> Estimate {
        let link = LinkConditions {
            round_trip: Duration::from_millis(round_trip_ms),
            rate: Some(megabits * 125_000),
            is_clear,
            signing_time: Some(Duration::from_secs_f64(SIGNATURE_INSTRUCTIONS / mips)),
        };
        let size = 4 << 20;
        Estimate { link, way: TransferDirection::ToAmiga, size, their_size: size, data: Compressibility::USUAL }
    }

    #[test]
    fn on_the_fastest_line_a_delta_pays_only_against_the_cipher() {
        for mips in [50.0, 500.0, 2000.0] {
            assert!(upload(mips, 10_000, 0, false).pays(0.99), "{mips}");
            assert!(!upload(mips, 10_000, 0, true).pays(0.99), "{mips}");
        }
    }

    #[test]
    fn on_a_clear_lan_it_depends_on_the_amiga() {
        assert_eq!([50.0, 2000.0].map(|mips| upload(mips, 100, 1, true).pays(0.99)), [false, true]);
    }

    #[test]
    fn it_does_not_pay_for_zeros_for_a_short_file_far_away_or_with_little_in_common() {
        let lan = upload(500.0, 1000, 1, false);
        let zeros = Estimate { data: Compressibility::measured(Codec::DEFLATE, 65_536, 80), ..lan };
        let short = Estimate { size: 40_000, their_size: 40_000, ..upload(500.0, 10, 100, false) };
        assert_eq!([lan.pays(0.9), lan.pays(0.3), zeros.pays(1.0), short.pays(1.0)], [true, false, false, false]);
    }

    #[test]
    fn only_a_fast_line_needs_a_sample() {
        assert_eq!([1, 100].map(|megabits| upload(500.0, megabits, 1, false).needs_sample()), [false, true]);
    }
}
