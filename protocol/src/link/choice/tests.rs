//! Streams between modelled machines over a modelled line, on a pretend clock.

use alloc::vec::Vec;

use super::*;

const TO_AMIGA: &[Codec] = &[Codec::LZ4, Codec::DEFLATE, Codec::ZSTD];
const FROM_AMIGA: &[Codec] = &[Codec::LZ4, Codec::DEFLATE];

/// What each codec makes of some data, indexed by its number. These differ from the chooser's own model on purpose.
#[derive(Clone, Copy, Debug)]
struct Data {
    ratio: [f64; CODECS],
    kind: DataKind,
    /// Instructions a byte.
    compressing: [f64; CODECS],
    decompressing: [f64; CODECS],
}

const CODE: Data = Data {
    kind: DataKind::Varied,
    ratio: [1.0, 0.72, 0.53, 0.5],
    compressing: [0.0, 25.0, 90.0, 2e3],
    decompressing: [0.0, 9.0, 32.0, 150.0],
};
const TEXT: Data = Data {
    kind: DataKind::Varied,
    ratio: [1.0, 0.45, 0.29, 0.27],
    compressing: [0.0, 20.0, 58.0, 3e3],
    decompressing: [0.0, 14.0, 24.0, 84.0],
};
const ZEROS: Data = Data {
    kind: DataKind::Runs,
    ratio: [1.0, 4e-3, 1e-3, 3e-4],
    compressing: [0.0, 4.0, 6.0, 50.0],
    decompressing: [0.0, 1.5, 2.3, 96.0],
};

#[derive(Clone, Copy, Debug)]
struct Route {
    /// The microseconds that an instruction takes each end.
    sender: f64,
    receiver: f64,
    /// The microseconds that a byte takes on the line.
    line: f64,
    round_trip: f64,
    is_clear: bool,
    codecs: &'static [Codec],
}

/// A stream in progress. Times are microseconds since its start.
struct Stream {
    route: Route,
    chooser: CodecChooser,
    now: f64,
    line_free_at: f64,
    receiver_free_at: f64,
    /// When each receipt reaches the sender, with the frame's length and the receiver's times.
    receipts: VecDeque<(f64, u64, FrameTimes)>,
}

impl Stream {
    fn new(route: Route) -> Self {
        let chooser = CodecChooser::new(route.codecs, route.is_clear, route.round_trip as u32);
        Self { route, chooser, now: 0.0, line_free_at: 0.0, receiver_free_at: 0.0, receipts: VecDeque::new() }
    }

    /// Takes the receipts that have come, and waits for more until a frame may be sent.
    fn wait_for_room(&mut self, is_fixed: bool) {
        while let Some((at, _, times)) = self.receipts.front() {
            let in_flight: u64 = self.receipts.iter().map(|(_, length, _)| length).sum();
            if *at > self.now && in_flight < WINDOW.into() && (is_fixed || self.chooser.may_send()) {
                return;
            }
            self.now = self.now.max(*at);
            self.chooser.received(times);
            self.receipts.pop_front();
        }
    }

    fn send_frame(&mut self, data: Data, codec: Codec, plain: u64) {
        let Route { sender, receiver, line, round_trip, is_clear, .. } = self.route;
        let index = codec.0 as usize;
        let length = (plain as f64 * data.ratio[index]).ceil();
        let cipher = 8000.0 + length * if is_clear { 2.2 } else { 34.0 };
        let times = |speed: f64, codec: f64| FrameTimes {
            cipher_us: (cipher * speed) as u32,
            codec_us: (plain as f64 * codec * speed) as u32,
            file_us: (plain as f64 * speed) as u32,
            waiting_us: 0,
        };

        let sending = times(sender, data.compressing[index]);
        self.now += sending.busy_us() as f64;
        self.line_free_at = self.line_free_at.max(self.now) + (length + FRAME_OVERHEAD as f64) * line;
        let waited = (self.line_free_at + round_trip / 2.0 - self.receiver_free_at).max(0.0);
        let receiving = FrameTimes { waiting_us: waited as u32, ..times(receiver, data.decompressing[index]) };
        self.receiver_free_at += waited + receiving.busy_us() as f64;

        let length = length as u64;
        self.receipts.push_back((self.receiver_free_at + round_trip / 2.0, length, receiving));
        self.chooser.sent(FrameContent { codec, length, plain, compressed: length }, sending);
    }

    /// Sends this many chunks, with a fixed codec or the chosen ones. Returns how long that took.
    fn send(&mut self, data: Data, chunks: u32, fixed: Option<Codec>) -> f64 {
        let start = self.receiver_free_at;
        for _ in 0..chunks {
            let mut rest = MAX_CHUNK as u64;
            while rest > 0 {
                self.wait_for_room(fixed.is_some());
                let codec = fixed.unwrap_or_else(|| self.chooser.choose(rest, data.kind));
                let is_split = fixed.is_none() && codec == Codec::NONE;
                let plain = if is_split { rest.min(self.chooser.uncompressed_piece().into()) } else { rest };
                self.send_frame(data, codec, plain);
                rest -= plain;
            }
        }
        self.receiver_free_at - start
    }
}

/// The time with the best codec that a user can ask for, which LZ4 is not.
fn best_fixed(route: Route, data: Data, chunks: u32) -> f64 {
    let codecs = route.codecs.iter().filter(|codec| **codec != Codec::LZ4).chain([&Codec::NONE]);
    codecs.map(|codec| Stream::new(route).send(data, chunks, Some(*codec))).fold(f64::INFINITY, f64::min)
}

/// An upload, a download and a copy between two Amigas that run this many million instructions a second.
fn routes(mips: f64, megabits: f64, round_trip: f64, is_clear: bool) -> [Route; 3] {
    let (amiga, host) = (1.0 / mips, 1.0 / 8000.0);
    // Data between Amigas is always encrypted.
    [(host, amiga, is_clear, TO_AMIGA), (amiga, host, is_clear, FROM_AMIGA), (amiga, amiga, false, FROM_AMIGA)].map(
        |(sender, receiver, is_clear, codecs)| Route {
            sender,
            receiver,
            line: 8.0 / megabits,
            round_trip,
            is_clear,
            codecs,
        },
    )
}

#[test]
fn the_choice_is_nearly_as_fast_as_the_best_fixed_codec_for_any_amiga_and_line() {
    let lines = [(0.064, 100e3, 4), (1.0, 30e3, 32), (10.0, 2e3, 64), (100.0, 500.0, 128), (1000.0, 200.0, 256)];
    let mut too_slow = Vec::new();
    for (megabits, round_trip, chunks) in lines {
        for mips in [30.0, 150.0, 600.0, 3000.0] {
            for route in [true, false].into_iter().flat_map(|is_clear| routes(mips, megabits, round_trip, is_clear)) {
                for (name, data, chunks) in [("code", CODE, chunks), ("text", TEXT, chunks), ("zeros", ZEROS, 512)] {
                    let ratio = Stream::new(route).send(data, chunks, None) / best_fixed(route, data, chunks);
                    // The worst cases are those where one codec keeps the line and a processor equally busy.
                    if ratio > if data.kind == DataKind::Runs { 1.35 } else { 1.3 } {
                        too_slow.push(alloc::format!("{ratio:.2}: {name}, {mips} MIPS, {megabits} Mbit/s, {route:?}"));
                    }
                }
            }
        }
    }
    assert!(too_slow.is_empty(), "{too_slow:#?}");
}

#[test]
fn the_choice_follows_a_line_that_changes() {
    for (fast, slow) in routes(600.0, 1000.0, 500.0, true).into_iter().zip(routes(600.0, 5.0, 500.0, true)) {
        let mut stream = Stream::new(fast);
        for route in [fast, slow, fast] {
            stream.route = route;
            stream.send(TEXT, 256, None);
            let ratio = stream.send(TEXT, 128, None) / best_fixed(route, TEXT, 128);
            assert!(ratio < 1.2, "{ratio}: {route:?}");
        }
    }
}

#[test]
fn absurd_receipts_do_not_overflow_and_missing_ones_stop_the_stream() {
    let mut chooser = CodecChooser::new(TO_AMIGA, false, u32::MAX);
    let longest = FrameTimes { waiting_us: u32::MAX, cipher_us: u32::MAX, codec_us: u32::MAX, file_us: u32::MAX };
    let send = |chooser: &mut CodecChooser| {
        let codec = chooser.choose(MAX_CHUNK as u64, DataKind::Varied);
        chooser.sent(FrameContent { codec, length: 1, plain: 1, compressed: 1 }, FrameTimes::default());
    };
    for _ in 0..10_000 {
        send(&mut chooser);
        chooser.received(&longest);
        chooser.received(&longest);
    }
    for _ in 0..MAX_IN_FLIGHT {
        assert!(chooser.may_send());
        send(&mut chooser);
    }
    assert!(!chooser.may_send());
}

#[test]
fn a_fast_line_that_seemed_slow_at_first_is_soon_left_uncompressed() {
    for route in routes(400.0, 1000.0, 300.0, true).into_iter().filter(|route| route.is_clear) {
        let mut stream = Stream::new(Route { line: 0.5, ..route });
        stream.send(CODE, 1, None);
        stream.route = route;
        let extra = stream.send(CODE, 128, None) - best_fixed(route, CODE, 128);
        let one_chunk = Stream::new(route).send(CODE, 1, Some(Codec::DEFLATE));
        // That is little more than the chunks of one window.
        assert!(extra < 20.0 * one_chunk, "{extra}, {one_chunk}: {route:?}");
    }
}
