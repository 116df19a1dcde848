//! The handshake that authenticates a connection: one message each way, with Noise `NNpsk0` inside.
//!
//! Each message is [`MAGIC`], a big-endian 16-bit length and a record. The caller's offer is the Noise prologue, and
//! the daemon's welcome is encrypted, so nobody in between can change what the two agree on.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, DefaultResolver};
use snow::types::{Cipher, Dh, Hash, Random};
use snow::{Builder, HandshakeState};

use super::LinkError;
use super::cipher::ConnectionKeys;
use super::codec::Codec;
use crate::error::{Error, ErrorCode, Result};
use crate::key::SecretKey;
use crate::record;
use crate::wire::{Blob, Record, Unknown};

/// The first bytes of a handshake message. The daemon of MCP-AmigaOS4 reads them as an oversized length, and hangs up.
pub const MAGIC: [u8; 4] = *b"\xa4MCP";
/// The version of the link. It changes only if frames or lanes do.
pub const VERSION: u32 = 1;
/// The length of a handshake message's header: [`MAGIC`] and the body's length.
pub const PREFIX: usize = 6;
const MAX_BODY: usize = 4096;
/// Room for what Noise adds to a payload: an ephemeral key and a tag.
const NOISE_OVERHEAD: usize = 64;
const NOISE_PATTERN: &str = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";

record! {
    /// The caller's capabilities.
    pub struct Offer {
        /// The newest version of the link that it speaks.
        version: u32,
    }

    /// The daemon's capabilities.
    pub struct Welcome {
        /// The version of the link that both will use.
        version: u32,
        /// The daemon's name and version.
        server: String,
        /// The numbers of its methods.
        methods: Vec<u32>,
        /// The codecs that it can decompress.
        codecs: Vec<Codec>,
        /// Always true: it accepts a compressed chunk in several frames. The field stays because later fields follow
        /// it.
        joins_parts: bool = false,
        /// The name under which it knows the caller's key.
        key_name: String = String::new(),
        /// Whether its credits have a `receipt`, and it understands a call's `round_trip_us`.
        gives_receipts: bool = false,
        /// Whether `fs.write` takes `xxh64`.
        checks_xxh64: bool = false,
        /// The microseconds that a delta's signatures of 1 MiB take it, as a measure of its speed; 0 if unknown.
        signing_us: u32 = 0,
    }

    /// The caller's message.
    struct Hello {
        /// The encoded [`Offer`].
        offer: Blob,
        /// The first Noise message.
        noise: Blob,
    }

    /// The daemon's message.
    struct HelloReply {
        /// The second Noise message, which holds the [`Welcome`].
        noise: Blob,
        /// Why the caller is refused, in which case `noise` is empty. It is not authenticated.
        refusal: Option<Error> = None,
    }
}

/// The length of the whole message that starts with these bytes.
pub fn message_length(prefix: &[u8; PREFIX]) -> Result<usize, LinkError> {
    let body = usize::from(u16::from_be_bytes([prefix[4], prefix[5]]));
    if prefix[..4] == MAGIC && body <= MAX_BODY { Ok(PREFIX + body) } else { Err(LinkError::BadFrame) }
}

fn encode_message(body: &impl Record) -> Vec<u8> {
    let body = body.encode();
    [&MAGIC[..], &(body.len() as u16).to_be_bytes(), &body].concat()
}

fn decode_message<R: Record>(message: &[u8]) -> Result<R> {
    R::decode(message.get(PREFIX..).unwrap_or_default(), Unknown::Skip).map_err(|_| bad_handshake())
}

fn bad_handshake() -> Error {
    Error::new(ErrorCode::DENIED, "The handshake was damaged, or the other end does not hold the key")
        .hint("Check that the endpoint is the right Amiga")
}

/// The caller's side of a handshake.
pub struct Initiator(Box<HandshakeState>);

impl Initiator {
    /// Starts a handshake, and returns the message to send. `random` becomes the ephemeral key and must never repeat.
    pub fn start(key: &SecretKey, random: [u8; 32]) -> Result<(Self, Vec<u8>)> {
        let offer = Offer { version: VERSION }.encode();
        let mut state = noise_state(key, &offer, Some(random), true)?;
        let noise = write(&mut state, &[])?;
        Ok((Self(state), encode_message(&Hello { offer: Blob(offer), noise })))
    }

    /// Completes the handshake with the daemon's whole message.
    pub fn finish(mut self, message: &[u8]) -> Result<(ConnectionKeys, Welcome)> {
        let answer: HelloReply = decode_message(message)?;
        if let Some(refusal) = answer.refusal {
            return Err(refusal);
        }
        let welcome =
            Welcome::decode(&read(&mut self.0, &answer.noise)?, Unknown::Skip).map_err(|_| bad_handshake())?;
        let (send, receive) = self.0.dangerously_get_raw_split();
        Ok((ConnectionKeys { send, receive }, welcome))
    }
}

/// The daemon's side of a handshake.
pub struct Responder(Hello);

impl Responder {
    /// Decodes the caller's whole message.
    pub fn new(message: &[u8]) -> Result<Self> {
        decode_message(message).map(Self)
    }

    /// Whether the message was made with this key. It is cheap: no Diffie-Hellman is done.
    pub fn was_made_with(&self, key: &SecretKey) -> bool {
        noise_state(key, &self.0.offer.0, None, false).and_then(|mut state| read(&mut state, &self.0.noise)).is_ok()
    }

    /// Completes the handshake, and returns the keys and the message to send. A hello can be replayed, so trust the
    /// caller only after its first frame.
    pub fn accept(&self, key: &SecretKey, random: [u8; 32], welcome: &Welcome) -> Result<(ConnectionKeys, Vec<u8>)> {
        let mut state = noise_state(key, &self.0.offer.0, Some(random), false)?;
        read(&mut state, &self.0.noise)?;
        let noise = write(&mut state, &welcome.encode())?;
        let (receive, send) = state.dangerously_get_raw_split();
        Ok((ConnectionKeys { send, receive }, encode_message(&HelloReply { noise, refusal: None })))
    }
}

/// The message that turns a caller away.
pub fn refusal(reason: Error) -> Vec<u8> {
    encode_message(&HelloReply { noise: Blob::default(), refusal: Some(reason) })
}

/// Sets up Noise for one side. Without `random` it can only read the caller's message.
fn noise_state(
    key: &SecretKey,
    offer: &[u8],
    random: Option<[u8; 32]>,
    initiator: bool,
) -> Result<Box<HandshakeState>> {
    let psk = key.expanded();
    let prologue = [&MAGIC[..], offer].concat();
    let build = || {
        let builder = Builder::with_resolver(NOISE_PATTERN.parse()?, Box::new(FixedRandom(random)));
        let builder = builder.psk(0, &psk)?.prologue(&prologue)?;
        if initiator { builder.build_initiator() } else { builder.build_responder() }
    };
    build().map(Box::new).map_err(|_| bad_handshake())
}

fn write(state: &mut HandshakeState, payload: &[u8]) -> Result<Blob> {
    let mut message = vec![0; payload.len() + NOISE_OVERHEAD];
    let length = state.write_message(payload, &mut message).map_err(|_| bad_handshake())?;
    message.truncate(length);
    Ok(Blob(message))
}

fn read(state: &mut HandshakeState, message: &Blob) -> Result<Vec<u8>> {
    let mut payload = vec![0; message.0.len()];
    let length = state.read_message(&message.0, &mut payload).map_err(|_| bad_handshake())?;
    payload.truncate(length);
    Ok(payload)
}

/// A random source for `snow` that yields the given bytes once, as the ephemeral key. This crate has no randomness of
/// its own.
#[derive(Clone)]
struct FixedRandom(Option<[u8; 32]>);

impl Random for FixedRandom {
    fn try_fill_bytes(&mut self, destination: &mut [u8]) -> Result<(), snow::Error> {
        let random = self.0.take().filter(|random| random.len() == destination.len()).ok_or(snow::Error::Rng)?;
        destination.copy_from_slice(&random);
        Ok(())
    }
}

/// Resolves only the algorithms in [`NOISE_PATTERN`], so that no others are linked.
impl CryptoResolver for FixedRandom {
    fn resolve_rng(&self) -> Option<Box<dyn Random>> {
        Some(Box::new(self.clone()))
    }

    fn resolve_dh(&self, choice: &DHChoice) -> Option<Box<dyn Dh>> {
        DefaultResolver.resolve_dh(choice)
    }

    fn resolve_hash(&self, _: &HashChoice) -> Option<Box<dyn Hash>> {
        DefaultResolver.resolve_hash(&HashChoice::SHA256)
    }

    fn resolve_cipher(&self, choice: &CipherChoice) -> Option<Box<dyn Cipher>> {
        DefaultResolver.resolve_cipher(choice)
    }
}
