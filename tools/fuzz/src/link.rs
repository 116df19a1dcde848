//! The link's bytes.

use protocol::json::{from_message, to_message};
use protocol::link::MAX_CHUNK;
use protocol::link::chunk::Chunk;
use protocol::link::codec::{Codec, decompress_chunk, encode};
use protocol::link::control::decode_outcome;
use protocol::link::frame::FrameReader;
use protocol::link::handshake::{Initiator, Responder};
use protocol::link::stream::{ChunkReceiver, ChunkSender};
use protocol::methods::METHODS;
use protocol::wire::Unknown;
use protocol::{Record, SecretKey, messages};

/// The lengths of the frames, and whether the bytes ended well.
fn frames_in(mut rest: &[u8], piece: usize) -> (Vec<u32>, bool) {
    let (mut reader, mut frames) = (FrameReader::default(), Vec::new());
    while !rest.is_empty() {
        let count = reader.space().len().min(piece).min(rest.len());
        reader.space()[..count].copy_from_slice(rest.split_off(..count).unwrap());
        reader.filled(count);
        while let Some(frame) = reader.next_frame().transpose() {
            let Ok(frame) = frame else { return (frames, false) };
            frames.push(frame.cost());
        }
    }
    (frames, true)
}

pub fn frames(input: &[u8]) {
    assert_eq!(frames_in(input, usize::MAX), frames_in(input, 1 + input.len() % 9));
    let key = SecretKey::new([1; 16]);
    assert!(!Responder::new(input).is_ok_and(|hello| hello.was_made_with(&key)));
    // Starting a handshake is slow, so only what looks like an answer gets one.
    assert!(!input.starts_with(b"\xa4MCP") || Initiator::start(&key, [1; 32]).unwrap().0.finish(input).is_err());
}

pub fn packing(input: &[u8]) {
    let chunk = || Chunk::copy_of(&input[..input.len().min(MAX_CHUNK)], true).unwrap();
    for codec in [Codec::LZ4, Codec::DEFLATE, Codec::ZSTD] {
        let mut rubbish = chunk();
        rubbish.codec = codec;
        let _ = decompress_chunk(rubbish);

        let (mut sender, mut receiver) = (ChunkSender::new(encode, codec, None), ChunkReceiver::default());
        let (clock, mut chunks) = (&|| 0, Vec::new());
        sender.load(chunk(), clock);
        while !sender.is_empty() {
            let part = sender.next_part(1 + input.len() as u32 % 300, clock).unwrap();
            chunks.extend(receiver.accept(part, clock).unwrap());
        }
        assert!(chunks.iter().flat_map(Chunk::data).eq(chunk().data()));
        assert_eq!(chunks.iter().position(|chunk| chunk.last), Some(chunks.len() - 1));
    }
}

fn comes_back<R: Record + PartialEq>(bytes: &[u8]) {
    if let Ok(record) = R::decode(bytes, Unknown::Skip) {
        let again = R::decode(&record.encode(), Unknown::Refuse).unwrap();
        // A number that is none does not equal itself.
        assert!(again == record || again.encode() == record.encode());
    }
}

macro_rules! typed {
    ($($(#[doc = $doc:literal])+ $number:literal $namespace:ident.$verb:ident($request:ident) -> $reply:ident, $traits:expr;)*) => {
        fn typed(number: u32, bytes: &[u8]) {
            match number {
                $($number => {
                    comes_back::<messages::$namespace::$request>(bytes);
                    comes_back::<messages::$namespace::$reply>(bytes);
                })*
                _ => unreachable!(),
            }
        }
    };
}
protocol::method_table!(typed);

/// The first byte chooses a method, and the rest is its request, its reply, or its parameters in JSON.
pub fn messages(input: &[u8]) {
    let Some((number, bytes)) = input.split_first() else { return };
    let method = &METHODS[usize::from(*number) % METHODS.len()];
    typed(method.number, bytes);
    let _ = (decode_outcome(bytes), from_message(method.reply, bytes), from_message(method.request, bytes));
    if let Some(message) = serde_json::from_slice(bytes).ok().and_then(|json| to_message(method.request, &json).ok()) {
        from_message(method.request, &message).unwrap();
    }
}
