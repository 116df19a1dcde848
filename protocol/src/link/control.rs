//! The control messages, which start, pace and end calls. Each is a tag byte and a record.

use alloc::string::String;
use alloc::vec::Vec;

use super::LinkError;
use super::cipher::{Cipher, ConnectionKeys, Lane, TAG};
use super::codec::Codec;
use super::frame::{FrameKind, HEADER, LinkFrame};
use crate::error::{Error, Result};
use crate::record;
use crate::wire::{Blob, Record, Unknown, WireError};

/// The first size of a message's buffer. Most messages fit, and so need only one allocation.
const INITIAL_CAPACITY: usize = 192;

record! {
    /// The caller's first message on every connection. A session outlives its connections.
    pub struct Attach {
        /// The session's random id.
        session: u64,
        /// The number of this connection within the session, from 1.
        generation: u32,
        /// The last generation for which the caller received an [`Attached`].
        confirmed: u32,
        /// The highest sequence number of a call that was answered.
        answered: u32,
        /// The calls whose outcome is still wanted. The daemon forgets all others.
        waiting: Vec<u32>,
    }

    /// The answer to [`Attach`].
    pub struct Attached {
        /// The daemon knows every call sent in this generation or a later one.
        since: u32,
        /// The highest sequence number of a call that it has received.
        highest: u32,
        /// Its uptime in milliseconds. If that falls behind the caller's clock, the machine was restored from a
        /// snapshot.
        clock: u64,
    }

    /// Starts a call.
    pub struct Call {
        /// The call's sequence number, which is higher than that of every earlier call in the session.
        sequence: u32,
        /// The method's number.
        method: u32,
        /// The encoded request.
        request: Blob,
        /// Calls whose outcome has arrived, so that the daemon can forget it.
        settled: Vec<u32> = Vec::new(),
        /// The first credit for a stream from the daemon.
        credit: u32 = 0,
        /// Whether the stream's data is sent unencrypted.
        clear: bool = false,
        /// How the daemon should compress its stream, where that saves enough.
        packing: Codec = Codec::NONE,
        /// Whether the user confirmed a method that needs it.
        confirmed: bool = false,
        /// The most data in a frame of a stream from the daemon; 0 for whole chunks.
        piece: u32 = 0,
        /// Whether the call must change nothing, whatever its key allows. A read then does not open a DOS handler
        /// either.
        read_only: bool = false,
        /// The caller's name for itself. Calls with the same key and the same name count as one caller's.
        client: String = String::new(),
        /// What that caller's config calls this machine.
        target: String = String::new(),
        /// If set, the daemon chooses its stream's compression itself, and needs a `receipt` for each frame. This is the
        /// round-trip time in microseconds, or 0 if that is unknown.
        round_trip_us: Option<u32> = None,
    }

    /// Ends a call. A long outcome travels in reply frames instead.
    pub struct Reply {
        /// The call.
        sequence: u32,
        /// The result of [`encode_outcome`].
        outcome: Blob,
    }

    /// Flow control: lets the other end send more of a stream. A sender may start a frame while it has any credit left.
    /// A daemon sends one of these for each frame that it has consumed, except the last.
    pub struct Credit {
        /// The call.
        sequence: u32,
        /// The added credit, in bytes on the wire.
        bytes: u32,
        /// From a caller, a new value for the call's `piece`; 0 leaves it unchanged.
        piece: u32 = 0,
        /// From a caller, a new value for the call's `packing`.
        packing: Option<Codec> = None,
        /// Acknowledges the next frame, with the receiver's times since the one before.
        receipt: Option<FrameTimes> = None,
    }

    /// The microseconds that one end of a stream has spent on a frame.
    pub struct FrameTimes {
        /// Waiting for the line or the other end.
        waiting_us: u32,
        /// On the cipher or the checksum.
        cipher_us: u32,
        /// Compressing or decompressing.
        codec_us: u32,
        /// Reading or writing the data.
        file_us: u32,
    }

    /// Asks a call to stop. It still ends with an outcome.
    pub struct Cancel {
        /// The call.
        sequence: u32,
    }

    /// How far a long call has come.
    pub struct Progress {
        /// The call.
        sequence: u32,
        /// Bytes or objects done.
        done: u64,
        /// How many there are, if that is known.
        total: Option<u64> = None,
    }

    /// Acknowledges outcomes without waiting for the next call.
    pub struct Settle {
        /// Calls whose outcome has arrived.
        settled: Vec<u32>,
    }

    /// Asks for a [`Pong`].
    pub struct Ping {}

    /// Shows that the daemon is alive.
    pub struct Pong {}

    /// Ends the session. Its jobs go on.
    pub struct Goodbye {}

    /// Ends the session, and asks the daemon to join this connection to the peer that `peer.dial` has reached. The
    /// daemon echoes this message, and every byte after that is the peer's.
    pub struct Splice {}
}

impl FrameTimes {
    /// All the time but that spent waiting.
    pub fn busy_us(&self) -> u64 {
        u64::from(self.cipher_us) + u64::from(self.codec_us) + u64::from(self.file_us)
    }
}

/// Declares [`Control`] from a list of tag bytes and records.
macro_rules! controls {
    ($($tag:literal $name:ident,)*) => {
        /// Any control message.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Control {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name($name),)*
        }

        impl Control {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$name(message) => {
                        out.push($tag);
                        message.put_fields(out);
                    })*
                }
            }

            fn decode(bytes: &[u8]) -> Result<Self, WireError> {
                match bytes {
                    $([$tag, fields @ ..] => $name::decode(fields, Unknown::Skip).map(Self::$name),)*
                    _ => Err(WireError::Malformed),
                }
            }
        }

        $(impl From<$name> for Control {
            fn from(message: $name) -> Self {
                Self::$name(message)
            }
        })*
    };
}

controls! {
    1 Attach,
    2 Attached,
    3 Call,
    4 Reply,
    5 Credit,
    6 Cancel,
    7 Progress,
    8 Settle,
    9 Ping,
    10 Pong,
    11 Goodbye,
    12 Splice,
}

/// Both directions of a connection's control lane.
pub struct ControlLane {
    sending: Cipher,
    receiving: Cipher,
}

impl ControlLane {
    /// Makes the lane. A connection must have only one, or nonces would repeat.
    pub fn new(keys: &ConnectionKeys) -> Self {
        Self { sending: Cipher::new(&keys.send, Lane::Control), receiving: Cipher::new(&keys.receive, Lane::Control) }
    }

    /// Encrypts a message as the next frame. Frames must be sent in the order in which they were made.
    pub fn seal(&mut self, message: &Control) -> LinkFrame {
        let mut bytes = Vec::with_capacity(INITIAL_CAPACITY + HEADER + TAG);
        bytes.extend_from_slice(&[0; HEADER]);
        message.put(&mut bytes);
        let mut frame = LinkFrame::begin(FrameKind::Control, 0, bytes, TAG);
        self.sending.seal(&mut frame, HEADER).expect("no connection lives for 2^62 messages");
        frame
    }

    /// Authenticates and decodes the next frame.
    pub fn open(&mut self, mut frame: LinkFrame) -> Result<Control, LinkError> {
        self.receiving.open(&mut frame, HEADER)?;
        Ok(Control::decode(&frame.bytes[HEADER..])?)
    }
}

/// Encodes how a call ended: the byte 0 and its reply, or the byte 1 and an [`Error`].
pub fn encode_outcome(outcome: Result<&impl Record, &Error>) -> Vec<u8> {
    let mut out = outcome_buffer(outcome.is_err());
    match outcome {
        Ok(reply) => reply.put_fields(&mut out),
        Err(error) => error.put_fields(&mut out),
    }
    out
}

fn outcome_buffer(is_error: bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(INITIAL_CAPACITY);
    out.push(is_error.into());
    out
}

/// Encodes the outcome of a call that failed.
pub fn encode_failure(error: &Error) -> Vec<u8> {
    encode_outcome(Err::<&Error, _>(error))
}

/// Decodes an outcome into the reply, which is still encoded, or the error.
pub fn decode_outcome(outcome: &[u8]) -> Result<Result<Vec<u8>>, WireError> {
    match outcome {
        [0, reply @ ..] => Ok(Ok(reply.to_vec())),
        [1, error @ ..] => Error::decode(error, Unknown::Skip).map(Err),
        _ => Err(WireError::Malformed),
    }
}
