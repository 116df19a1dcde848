//! Tests of the handshake, frames and the calling side. Each test plays the daemon's part, with a fake clock.

use data_encoding::HEXLOWER;
use protocol::link::caller::{CallEvent, CallingSession};
use protocol::link::chunk::{Chunk, ChunkLane};
use protocol::link::cipher::{ConnectionKeys, Lane};
use protocol::link::codec::{Codec, decompress_chunk, encode};
use protocol::link::control::{self, Attached, Call, Control, ControlLane, Credit, Pong, Reply};
use protocol::link::frame::{FrameKind, FrameReader, LinkFrame};
use protocol::link::handshake::{Initiator, PREFIX, Responder, Welcome};
use protocol::link::{LinkError, MAX_CHUNK};
use protocol::methods::Stream;
use protocol::wire::Blob;
use protocol::{ErrorCode, SecretKey};
use sha2::{Digest, Sha256};

const KEY: SecretKey = SecretKey::new([1; 16]);

/// Runs a handshake. Returns the caller's keys, the daemon's keys, and the bytes of both messages.
fn shake_hands(seed: u8) -> (ConnectionKeys, ConnectionKeys, Vec<u8>) {
    let (initiator, hello) = Initiator::start(&KEY, [seed; 32]).unwrap();
    let (daemon_keys, answer) = Responder::new(&hello).unwrap().accept(&KEY, [!seed; 32], &Welcome::default()).unwrap();
    (initiator.finish(&answer).unwrap().0, daemon_keys, [hello, answer].concat())
}

/// Feeds the bytes to a frame reader, at most `read_size` at a time.
fn frames_in(bytes: &[u8], read_size: usize) -> Result<Vec<LinkFrame>, LinkError> {
    let mut reader = FrameReader::default();
    let mut frames = Vec::new();
    let mut rest = bytes;
    while !rest.is_empty() {
        let space = reader.space();
        let count = space.len().min(read_size).min(rest.len());
        space[..count].copy_from_slice(&rest[..count]);
        reader.filled(count);
        rest = &rest[count..];
        while let Some(frame) = reader.next_frame()? {
            frames.push(frame);
        }
    }
    Ok(frames)
}

fn sealed(lane: &mut ChunkLane, data: &[u8]) -> Vec<u8> {
    lane.seal(Chunk::copy_of(data, false).unwrap()).unwrap().into_bytes()
}

#[test]
fn the_bytes_on_the_wire_are_the_released_ones() {
    let (caller_keys, _, mut wire) = shake_hands(1);
    let mut lane = ControlLane::new(&caller_keys);
    macro_rules! each {
        ($($name:ident),*) => { [$(Control::from(control::$name::default())),*] };
    }
    for message in each!(Attach, Attached, Call, Reply, Credit, Cancel, Progress, Settle, Ping, Pong, Goodbye) {
        wire.extend(lane.seal(&message).into_bytes());
    }
    for (lane, clear) in [(Lane::Stream(1), false), (Lane::Stream(2), true), (Lane::Reply(1), false)] {
        wire.extend(
            ChunkLane::sending(&caller_keys, lane, clear)
                .seal(Chunk::copy_of(b"data", true).unwrap())
                .unwrap()
                .into_bytes(),
        );
    }
    assert_eq!(KEY.reveal(), "040G-2081-040G-2081-040G-2081-05CG");
    assert_eq!(
        HEXLOWER.encode(&Sha256::digest(wire)),
        "3947a1c28b398cc4cee0903fe8412a81bd734f5f6749524c8a7f4075c49acbeb"
    );
}

#[test]
fn a_handshake_fails_with_another_key_or_any_changed_byte() {
    let (_, hello) = Initiator::start(&KEY, [1; 32]).unwrap();
    assert!(!Responder::new(&hello).unwrap().was_made_with(&SecretKey::new([2; 16])));
    let flipped =
        |message: &[u8], index: usize| [&message[..index], &[message[index] ^ 1], &message[index + 1..]].concat();
    for index in PREFIX..hello.len() {
        assert!(!Responder::new(&flipped(&hello, index)).is_ok_and(|it| it.was_made_with(&KEY)), "{index}");
    }
    let (_, answer) = Responder::new(&hello).unwrap().accept(&KEY, [2; 32], &Welcome::default()).unwrap();
    for index in PREFIX..answer.len() {
        assert!(Initiator::start(&KEY, [1; 32]).unwrap().0.finish(&flipped(&answer, index)).is_err(), "{index}");
    }
}

#[test]
fn frames_arrive_whole_however_the_bytes_are_cut() {
    let (caller_keys, daemon_keys, _) = shake_hands(1);
    let data: Vec<Vec<u8>> = [0, 1, 2040, 5, MAX_CHUNK, 3].map(|length| vec![length as u8; length]).into();
    let mut sending = ChunkLane::sending(&caller_keys, Lane::Stream(1), false);
    let wire: Vec<u8> = data.iter().flat_map(|data| sealed(&mut sending, data)).collect();
    for read_size in [1, 7, 2048, usize::MAX] {
        let mut receiving = ChunkLane::receiving(&daemon_keys, Lane::Stream(1), false);
        let opened = frames_in(&wire, read_size)
            .unwrap()
            .into_iter()
            .map(|frame| receiving.open(frame).unwrap().data().to_vec());
        assert!(opened.eq(data.clone()));
    }
}

#[test]
fn a_chunk_opens_only_undamaged_in_its_own_place() {
    let (caller_keys, daemon_keys, _) = shake_hands(1);
    for clear in [false, true] {
        let opens = |bytes: &[u8], lane, clear| {
            let frame = frames_in(bytes, usize::MAX).ok().and_then(|mut frames| frames.pop());
            frame.is_some_and(|frame| ChunkLane::receiving(&daemon_keys, lane, clear).open(frame).is_ok())
        };
        let mut sending = ChunkLane::sending(&caller_keys, Lane::Stream(1), clear);
        let (first, second) = (sealed(&mut sending, b"some data"), sealed(&mut sending, b"some data"));
        assert!(opens(&first, Lane::Stream(1), clear));
        assert!(!opens(&second, Lane::Stream(1), clear) && !opens(&first, Lane::Stream(2), clear));
        assert!(!opens(&first, Lane::Stream(1), !clear) && !opens(&first, Lane::Reply(1), false));
        for index in 0..first.len() {
            let mut damaged = first.clone();
            damaged[index] ^= 1;
            assert!(!opens(&damaged, Lane::Stream(1), clear), "{index}");
        }
    }
}

#[test]
fn compression_round_trips_and_damaged_data_causes_no_panic() {
    let text = b"to be or not ".repeat(5000);
    let mut random = fastrand::Rng::with_seed(1);
    for codec in [Codec::LZ4, Codec::DEFLATE] {
        let mut compressed = Chunk::copy_of(&encode(codec, &text).unwrap(), true).unwrap();
        compressed.codec = codec;
        for _ in 0..500 {
            let mut damaged = Chunk::copy_of(compressed.data(), true).unwrap();
            damaged.data_mut()[random.usize(..compressed.data().len())] = random.u8(..);
            damaged.codec = codec;
            assert!(decompress_chunk(damaged).map_or(true, |chunk| chunk.data().len() <= MAX_CHUNK));
        }
        assert!(decompress_chunk(compressed).unwrap().data() == text);
    }
}

/// A caller, and the daemon's end of its present connection.
struct Pair {
    caller: CallingSession,
    daemon: ControlLane,
    connections: u8,
    now_ms: u64,
}

impl Pair {
    /// A pair that attached at time 0, with call 1 sent and unanswered.
    fn with_call(stream: Stream) -> Self {
        let daemon = ControlLane::new(&shake_hands(0).1);
        let mut pair = Self { caller: CallingSession::new(7), daemon, connections: 0, now_ms: 0 };
        pair.connect();
        pair.receive_from_daemon(Attached { since: 1, highest: 0, clock: 0 });
        pair.caller.call(Call::default(), stream).unwrap();
        assert_eq!(pair.calls_sent(), [1]);
        pair
    }

    fn connect(&mut self) {
        self.connections += 1;
        let (caller_keys, daemon_keys, _) = shake_hands(self.connections);
        self.caller.connected(caller_keys);
        self.daemon = ControlLane::new(&daemon_keys);
    }

    fn receive_from_daemon(&mut self, message: impl Into<Control>) {
        self.caller.handle_frame(self.daemon.seal(&message.into()), self.now_ms).unwrap();
    }

    fn frames_sent(&mut self) -> Vec<LinkFrame> {
        let outbox = self.caller.outbox().unwrap();
        let mut wire = Vec::new();
        while !outbox.is_empty() {
            let pending = outbox.pending().to_vec();
            outbox.sent(pending.len());
            wire.extend(pending);
        }
        frames_in(&wire, usize::MAX).unwrap()
    }

    /// Empties the outbox, and returns the sequence numbers of the calls in it.
    fn calls_sent(&mut self) -> Vec<u32> {
        let messages = self.frames_sent().into_iter().map(|frame| self.daemon.open(frame).unwrap());
        messages
            .filter_map(|message| if let Control::Call(call) = message { Some(call.sequence) } else { None })
            .collect()
    }

    /// The error code of the next event, if there is one. That must be a failed call.
    fn failure(&mut self) -> Option<ErrorCode> {
        match self.caller.poll_event()? {
            (_, CallEvent::Finished(Err(error))) => Some(error.code),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_call_is_sent_again_only_if_it_surely_never_arrived() {
    let cases = [
        ("never arrived", Attached { since: 1, highest: 0, clock: 60_000 }, &[1, 2][..], None),
        ("arrived", Attached { since: 1, highest: 1, clock: 60_000 }, &[2], None),
        ("restarted", Attached { since: 2, highest: 0, clock: 60_000 }, &[2], Some(ErrorCode::MAY_HAVE_RUN)),
        ("snapshot", Attached { since: 1, highest: 0, clock: 30_000 }, &[2], Some(ErrorCode::MAY_HAVE_RUN)),
    ];
    for (situation, attached, sent, failure) in cases {
        let mut pair = Pair::with_call(Stream::None);
        pair.now_ms = 60_000;
        pair.connect();
        pair.caller.call(Call::default(), Stream::None).unwrap();
        assert_eq!(pair.calls_sent(), [0; 0], "{situation}");
        pair.receive_from_daemon(attached);
        assert_eq!((&pair.calls_sent()[..], pair.failure()), (sent, failure), "{situation}");
    }
}

#[test]
fn a_call_held_back_by_a_probe_cannot_have_run() {
    let mut pair = Pair::with_call(Stream::None);
    pair.receive_from_daemon(Reply { sequence: 1, outcome: Blob(vec![0]) });
    assert!(matches!(pair.caller.poll_event(), Some((1, CallEvent::Finished(Ok(_))))));
    pair.caller.probe();
    pair.caller.call(Call::default(), Stream::None).unwrap();
    assert_eq!(pair.calls_sent(), [0; 0]);
    pair.connect();
    pair.receive_from_daemon(Attached { since: 2, highest: 0, clock: 0 });
    assert_eq!((pair.calls_sent(), pair.failure()), (vec![2], None));
    pair.caller.probe();
    pair.caller.call(Call::default(), Stream::None).unwrap();
    pair.receive_from_daemon(Pong {});
    assert_eq!(pair.calls_sent(), [3]);
}

#[test]
fn a_stream_keeps_to_its_credit_and_small_calls_overtake_it() {
    let mut pair = Pair::with_call(Stream::ToDaemon("data"));
    pair.receive_from_daemon(Credit { sequence: 1, bytes: 150_000, ..Credit::default() });
    while pair.caller.can_send_chunk(1) {
        pair.caller.send_chunk(1, Chunk::blank(MAX_CHUNK).unwrap()).unwrap();
    }
    pair.caller.call(Call::default(), Stream::None).unwrap();
    let kinds: Vec<FrameKind> = pair.frames_sent().iter().map(LinkFrame::kind).collect();
    assert_eq!(kinds, [FrameKind::Control, FrameKind::Data, FrameKind::Data, FrameKind::Data]);
}
