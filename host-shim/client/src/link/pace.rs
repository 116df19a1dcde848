//! Flow control: how much data may be in flight, given the measured rate and round-trip time.
//!
//! Data beyond what the line holds queues up in some router, in front of every small call. So a stream sends only
//! enough to keep the line full, and a little more. That surplus is also what lets the measured rate grow.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use protocol::link::{MAX_CHUNK, WINDOW};

/// Bytes a second on the wire.
pub type Rate = u64;

/// How much surplus may wait in queues, as time at the measured rate.
const MAX_QUEUE_DELAY: Duration = Duration::from_millis(500);
/// The rate is the highest sample within this time, so that a lost packet does not shrink the window.
const RATE_MEMORY: Duration = Duration::from_secs(3);
/// After this long without a transfer, the rate is not trusted, since the line may have changed.
const RATE_LIFETIME: Duration = Duration::from_secs(30);
/// With its header and tag, a frame with this much data fills one of a relay's datagrams.
const MIN_PIECE: u32 = 1120;
const FIRST_WINDOW: u32 = 4 * MIN_PIECE;
const MIN_WINDOW: u32 = 2 * MIN_PIECE;
/// A line with at least this round-trip time counts as far. No local network is so slow.
const FAR_ROUND_TRIP: Duration = Duration::from_millis(50);
/// The rate that is assumed for a far line until it has been measured.
const FAR_RATE: Rate = 64 << 10;

/// The direction of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferDirection {
    /// An upload.
    ToAmiga,
    /// A download.
    FromAmiga,
}

/// What is known about the speed of a link and its daemon.
#[derive(Clone, Copy, Debug)]
pub struct LinkConditions {
    /// The shortest round-trip time.
    pub round_trip: Duration,
    /// The line's rate, measured or estimated.
    pub rate: Option<Rate>,
    /// Whether file data is sent unencrypted.
    pub is_clear: bool,
    /// How long the signatures of 1 MiB take the daemon.
    pub signing_time: Option<Duration>,
}

/// The start of a rate measurement: the moment at which some bytes were sent, or credit was granted.
#[derive(Clone, Copy)]
pub struct RateMark {
    at: Instant,
    /// The bytes that had been delivered by then.
    delivered: u64,
    /// Whether the window was well filled. If not, a low rate says nothing about the line.
    was_full: bool,
}

/// The rate measurements of one direction.
#[derive(Default)]
struct RateGauge {
    delivered: u64,
    /// Recent samples, each later and lower than the one before it. So the first is the highest.
    best: VecDeque<(Instant, Rate)>,
    /// The number of running streams.
    streams: u32,
}

/// One stream's share of the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamShare {
    /// The maximum bytes in flight.
    pub window: u32,
    /// The maximum bytes of data in a frame.
    pub piece: u32,
}

/// What has been measured of one link.
#[derive(Default)]
pub struct LinkPace {
    /// The shortest round-trip time on the current connection.
    round_trip: Option<Duration>,
    /// Whether the link has a hop or a relay, and so counts as far until a round trip has been measured.
    is_forwarded: bool,
    /// Indexed by [`TransferDirection`].
    gauges: [RateGauge; 2],
    /// The rate of a download that was made to measure the line, and when it ended.
    pub probe: Option<(Instant, Rate)>,
}

impl LinkPace {
    pub fn new(is_forwarded: bool) -> Self {
        Self { is_forwarded, ..Self::default() }
    }

    /// Replaces the round-trip time, since a new connection may take another route.
    pub fn connected(&mut self, round_trip: Duration) {
        self.round_trip = Some(round_trip);
    }

    /// Records how long a call took, which is an upper bound on the round-trip time.
    pub fn answered_after(&mut self, time: Duration) {
        self.round_trip = self.round_trip.map(|shortest| shortest.min(time));
    }

    pub fn round_trip(&self) -> Duration {
        self.round_trip.unwrap_or_default()
    }

    /// The round-trip time in microseconds, from which a stream's sender first guesses the line's speed.
    pub fn round_trip_us(&self) -> u32 {
        let assumed = if self.is_forwarded { FAR_ROUND_TRIP } else { Duration::ZERO };
        self.round_trip.unwrap_or(assumed).as_micros().try_into().unwrap_or(u32::MAX)
    }

    pub fn is_far(&self) -> bool {
        self.round_trip.map_or(self.is_forwarded, |round_trip| round_trip >= FAR_ROUND_TRIP)
    }

    /// The last measured rate, however old. Without one, it is an estimate for a far line and otherwise `None`.
    pub fn rate(&self, way: TransferDirection) -> Option<Rate> {
        match self.gauges[way as usize].best.front() {
            Some((_, rate)) => Some(*rate),
            None if self.is_far() => Some(FAR_RATE),
            None => None,
        }
    }

    /// The rate of the line alone, if it is known. On a near line, a stream's rate may well be that of a processor.
    pub fn line_rate(&self, way: TransferDirection, now: Instant) -> Option<Rate> {
        if self.is_far() {
            return self.rate(way);
        }
        self.probe.filter(|(at, _)| now - *at < RATE_LIFETIME).map(|(_, rate)| rate)
    }

    pub fn begin_stream(&mut self, way: TransferDirection) {
        self.gauges[way as usize].streams += 1;
    }

    pub fn end_stream(&mut self, way: TransferDirection) {
        self.gauges[way as usize].streams -= 1;
    }

    pub fn has_streams(&self) -> bool {
        self.gauges.iter().any(|gauge| gauge.streams > 0)
    }

    /// The window and frame size for each stream in this direction.
    pub fn share(&self, way: TransferDirection, now: Instant) -> StreamShare {
        let RateGauge { best, streams, .. } = &self.gauges[way as usize];
        let is_recent = best.back().is_some_and(|(measured_at, _)| now - *measured_at < RATE_LIFETIME);
        let total_window = match best.front() {
            Some((_, rate)) if is_recent => *rate as f64 * (self.round_trip() + MAX_QUEUE_DELAY).as_secs_f64(),
            _ => f64::from(FIRST_WINDOW),
        };
        let window = ((total_window / f64::from(*streams.max(&1))) as u32).clamp(MIN_WINDOW, WINDOW);
        let piece = if window == WINDOW {
            MAX_CHUNK as u32
        } else {
            // About a quarter of the window, in whole datagrams.
            (window / 4 / MIN_PIECE).max(1) * MIN_PIECE
        };
        StreamShare { window, piece }
    }

    pub fn mark(&self, way: TransferDirection, was_full: bool, now: Instant) -> RateMark {
        RateMark { at: now, delivered: self.gauges[way as usize].delivered, was_full }
    }

    /// Counts bytes as delivered.
    pub fn count(&mut self, way: TransferDirection, bytes: u32) {
        self.gauges[way as usize].delivered += u64::from(bytes);
    }

    /// Takes a sample of the rate since `mark`.
    /// Call it once all that was sent or granted up to the mark has been counted.
    pub fn measure(&mut self, way: TransferDirection, mark: RateMark, now: Instant) {
        let RateGauge { delivered, best, .. } = &mut self.gauges[way as usize];
        let seconds = (now - mark.at).as_secs_f64().max(1e-6);
        let rate = ((*delivered - mark.delivered) as f64 / seconds) as Rate;
        if mark.was_full || best.front().is_some_and(|(_, best)| rate > *best) {
            best.retain(|(at, other)| *other > rate && now - *at < RATE_MEMORY);
            best.push_back((now, rate));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends on a modelled line for 30 s. Gives the share of it that was used, and the longest wait in its queue.
    fn run(pace: &mut LinkPace, start: Instant, rate: u32, round_trip: Duration) -> (f64, Duration) {
        let (mut now, mut busy_until, mut longest) = (start, start, Duration::ZERO);
        let (mut on_the_way, mut delivered) = (VecDeque::<(Instant, u32, RateMark)>::new(), 0.0);
        while now - start < Duration::from_secs(30) {
            let StreamShare { window, piece } = pace.share(TransferDirection::ToAmiga, now);
            let in_flight: u32 = on_the_way.iter().map(|(_, bytes, _)| bytes).sum();
            if in_flight + piece / 2 <= window {
                busy_until = busy_until.max(now) + Duration::from_secs(piece.into()) / rate;
                longest = longest.max(busy_until - now);
                on_the_way.push_back((
                    busy_until + round_trip,
                    piece,
                    pace.mark(TransferDirection::ToAmiga, true, now),
                ));
            } else if let Some((at, bytes, mark)) = on_the_way.pop_front() {
                now = at;
                delivered += f64::from(bytes);
                pace.count(TransferDirection::ToAmiga, bytes);
                pace.measure(TransferDirection::ToAmiga, mark, now);
            }
        }
        (delivered / f64::from(rate) / (now - start).as_secs_f64(), longest)
    }

    #[test]
    fn the_line_is_full_and_its_queue_is_short() {
        for (rate, round_trip_ms) in [(4000, 100), (8000, 300), (125_000, 600), (1_000_000, 40), (10_000_000, 1)] {
            let (mut pace, round_trip) = (LinkPace::default(), Duration::from_millis(round_trip_ms));
            pace.connected(round_trip);
            let (used, wait) = run(&mut pace, Instant::now(), rate, round_trip);
            assert!(used > 0.85 && wait < Duration::from_millis(1200), "{rate}: {used} {wait:?}");
        }
    }

    #[test]
    fn streams_share_the_window_and_an_old_rate_is_not_trusted() {
        let (mut pace, start) = (LinkPace::default(), Instant::now());
        run(&mut pace, start, 100_000, Duration::from_millis(1));
        let share = |pace: &LinkPace, seconds| {
            pace.share(TransferDirection::ToAmiga, start + Duration::from_secs(seconds)).window
        };
        let alone = share(&pace, 31);
        (0..2).for_each(|_| pace.begin_stream(TransferDirection::ToAmiga));
        assert_eq!((share(&pace, 31), share(&pace, 90)), (alone / 2, FIRST_WINDOW / 2));
    }
}
