//! Encrypting frames with ChaCha20-Poly1305, under the keys from the handshake. Each lane has its own range of nonces.

use amiga_bulk::aead::Aead;

use super::LinkError;
use super::frame::{HEADER, LinkFrame};

/// The length of the authentication tag at the end of a frame.
pub(super) const TAG: usize = 16;
/// A nonce is the kind of lane (2 bits), the call's sequence number (32 bits) and a frame counter (30 bits).
const LANE_KIND_SHIFT: u32 = 62;
const CHUNKS_PER_LANE: u64 = 1 << 30;

/// The keys of one connection, one for each direction.
#[derive(Clone)]
pub struct ConnectionKeys {
    pub(super) send: [u8; 32],
    pub(super) receive: [u8; 32],
}

/// A sequence of frames with its own range of nonces. Each lane must have only one sender on a connection, or nonces
/// would repeat.
#[derive(Clone, Copy)]
pub enum Lane {
    /// Control messages.
    Control,
    /// The stream of the call with this sequence number.
    Stream(u32),
    /// The long reply of the call with this sequence number.
    Reply(u32),
}

/// The cipher for one direction of one lane. Nonces are counted and never sent, so a frame that is replayed or
/// reordered fails to decrypt.
pub(super) struct Cipher {
    key: [u8; 32],
    nonces: core::ops::Range<u64>,
}

impl Cipher {
    pub(super) fn new(key: &[u8; 32], lane: Lane) -> Self {
        let call_nonces = |lane_kind: u64, call: u32| {
            let first = (lane_kind << LANE_KIND_SHIFT) | (u64::from(call) * CHUNKS_PER_LANE);
            first..first + CHUNKS_PER_LANE
        };
        let nonces = match lane {
            Lane::Control => 0..1 << LANE_KIND_SHIFT,
            Lane::Stream(call) => call_nonces(1, call),
            Lane::Reply(call) => call_nonces(2, call),
        };
        Self { key: *key, nonces }
    }

    fn for_next_frame(&mut self) -> Result<Aead, LinkError> {
        let mut nonce = [0; 12];
        nonce[4..].copy_from_slice(&self.nonces.next().ok_or(LinkError::BadSeal)?.to_le_bytes());
        Ok(Aead::new(&self.key, &nonce))
    }

    /// Encrypts the frame from `start` on and appends the tag, which also covers the header.
    pub(super) fn seal(&mut self, frame: &mut LinkFrame, start: usize) -> Result<(), LinkError> {
        let aead = self.for_next_frame()?;
        let (clear, secret) = frame.bytes.split_at_mut(start);
        let tag = aead.seal(&clear[..HEADER], secret);
        frame.bytes.extend_from_slice(&tag);
        Ok(())
    }

    /// Checks and removes the tag, and decrypts the frame from `start` on.
    pub(super) fn open(&mut self, frame: &mut LinkFrame, start: usize) -> Result<(), LinkError> {
        let aead = self.for_next_frame()?;
        let end = frame.bytes.len().checked_sub(TAG).filter(|end| HEADER <= start && start <= *end);
        let (text, tag) = frame.bytes.split_at_mut(end.ok_or(LinkError::BadSeal)?);
        let tag = <[u8; TAG]>::try_from(&*tag).map_err(|_| LinkError::BadSeal)?;
        let (clear, secret) = text.split_at_mut(start);
        let opened = aead.open(&clear[..HEADER], secret, &tag);
        frame.bytes.truncate(frame.bytes.len() - TAG);
        opened.map_err(|_| LinkError::BadSeal)
    }
}
