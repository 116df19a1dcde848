//! ChaCha20-Poly1305 under the keys of a handshake, with a range of nonces for each lane.

use amiga_bulk::aead::Aead;

use super::LinkError;
use super::frame::{Frame, HEADER};

pub(super) const TAG: usize = 16;
const CHUNKS_PER_LANE: u64 = 1 << 30;

/// The keys of one connection, one for each direction.
#[derive(Clone)]
pub struct Keys {
    pub(super) send: [u8; 32],
    pub(super) receive: [u8; 32],
}

/// Which run of frames a cipher serves. A connection must send on each lane from one place only.
#[derive(Clone, Copy)]
pub enum Lane {
    /// Control messages.
    Control,
    /// The stream of the call with this sequence number.
    Stream(u32),
    /// The long reply of the call with this sequence number.
    Reply(u32),
}

/// One direction of one lane. Nonces are counted, never sent, so a frame opens only once and only in its place.
pub(super) struct Cipher {
    key: [u8; 32],
    nonces: core::ops::Range<u64>,
}

impl Cipher {
    pub(super) fn new(key: &[u8; 32], lane: Lane) -> Self {
        let of_call = |class: u64, call: u32| {
            let first = (class << 62) | (u64::from(call) * CHUNKS_PER_LANE);
            first..first + CHUNKS_PER_LANE
        };
        let nonces = match lane {
            Lane::Control => 0..1 << 62,
            Lane::Stream(call) => of_call(1, call),
            Lane::Reply(call) => of_call(2, call),
        };
        Self { key: *key, nonces }
    }

    fn for_next_frame(&mut self) -> Result<Aead, LinkError> {
        let mut nonce = [0; 12];
        nonce[4..].copy_from_slice(&self.nonces.next().ok_or(LinkError::BadSeal)?.to_le_bytes());
        Ok(Aead::new(&self.key, &nonce))
    }

    /// Encrypts the frame from `start` on and appends the tag, which also covers the header.
    pub(super) fn seal(&mut self, frame: &mut Frame, start: usize) -> Result<(), LinkError> {
        let aead = self.for_next_frame()?;
        let (clear, secret) = frame.bytes.split_at_mut(start);
        let tag = aead.seal(&clear[..HEADER], secret);
        frame.bytes.extend_from_slice(&tag);
        Ok(())
    }

    /// The reverse of [`seal`](Self::seal).
    pub(super) fn open(&mut self, frame: &mut Frame, start: usize) -> Result<(), LinkError> {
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
