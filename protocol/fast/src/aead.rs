//! ChaCha20-Poly1305 (RFC 8439), built from RustCrypto's primitives. RustCrypto's own `chacha20poly1305` applies the
//! key stream a byte at a time, which costs a PowerPC a quarter more.

use chacha20::cipher::{KeyIvInit, StreamCipherCore};
use chacha20::variants::Ietf;
use chacha20::{ChaChaCore, R20};
use poly1305::Poly1305;
use poly1305::universal_hash::{KeyInit, UniversalHash};

const BLOCK_BYTES: usize = 64;
/// The blocks of key stream that are made at a time.
const BATCH_BLOCKS: usize = 8;

/// The error for a message whose tag does not match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forged;

/// The cipher for one message.
pub struct Aead {
    stream: ChaChaCore<R20, Ietf>,
    mac: Poly1305,
}

impl Aead {
    /// Sets up the cipher. A nonce must never be used twice with one key.
    pub fn new(key: &[u8; 32], nonce: &[u8; 12]) -> Self {
        // The first block of the key stream supplies the Poly1305 key.
        let (mut stream, mut first_block) = (ChaChaCore::new(key.into(), nonce.into()), [[0; BLOCK_BYTES].into()]);
        fill_keystream(&mut stream, &mut first_block);
        let mut mac_key = poly1305::Key::default();
        mac_key.copy_from_slice(&first_block[0][..32]);
        Self { stream, mac: Poly1305::new(&mac_key) }
    }

    /// Encrypts `text`, and gives the tag of both it and `header`.
    pub fn seal(mut self, header: &[u8], text: &mut [u8]) -> [u8; 16] {
        apply_keystream(&mut self.stream, text);
        authenticate(&mut self.mac, header, text);
        self.mac.finalize().into()
    }

    /// Decrypts `text` only if the tag is right, which is decided in constant time.
    pub fn open(mut self, header: &[u8], text: &mut [u8], tag: &[u8; 16]) -> Result<(), Forged> {
        authenticate(&mut self.mac, header, text);
        self.mac.verify(tag.into()).map_err(|_| Forged)?;
        apply_keystream(&mut self.stream, text);
        Ok(())
    }
}

/// Feeds the header, the ciphertext and their lengths to the MAC, each padded as RFC 8439 requires.
#[inline(never)]
fn authenticate(mac: &mut Poly1305, header: &[u8], ciphertext: &[u8]) {
    let lengths = [header, ciphertext].map(|part| (part.len() as u64).to_le_bytes());
    for part in [header, ciphertext, lengths.as_flattened()] {
        mac.update_padded(part);
    }
}

#[inline(never)]
fn fill_keystream(stream: &mut ChaChaCore<R20, Ietf>, blocks: &mut [chacha20::cipher::Block<ChaChaCore<R20, Ietf>>]) {
    stream.write_keystream_blocks(blocks);
}

/// XORs the key stream into `text`, a word at a time.
#[inline(never)]
fn apply_keystream(stream: &mut ChaChaCore<R20, Ietf>, text: &mut [u8]) {
    let mut batch = [[0; BLOCK_BYTES].into(); BATCH_BLOCKS];
    for part in text.chunks_mut(BATCH_BLOCKS * BLOCK_BYTES) {
        fill_keystream(stream, &mut batch[..part.len().div_ceil(BLOCK_BYTES)]);
        let (blocks, tail) = part.as_chunks_mut::<BLOCK_BYTES>();
        for (block, key) in blocks.iter_mut().zip(&batch) {
            for (word, key) in block.as_chunks_mut().0.iter_mut().zip(key.as_chunks().0) {
                *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(*key)).to_ne_bytes();
            }
        }
        // A last partial block is done byte by byte.
        tail.iter_mut().zip(batch.get(blocks.len()).into_iter().flatten()).for_each(|(byte, key)| *byte ^= key);
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};

    use super::{Aead, Forged};

    #[test]
    fn it_is_the_stock_cipher_and_notices_any_change() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..1100).chain([65_535, 65_536, 65_537]) {
            let (mut key, mut nonce, mut header, mut plain) = ([0; 32], [0; 12], vec![0; length % 40], vec![0; length]);
            [&mut key[..], &mut nonce, &mut header, &mut plain].into_iter().for_each(|bytes| random.fill(bytes));
            let (mut ours, mut theirs, aead) = (plain.clone(), plain.clone(), || Aead::new(&key, &nonce));
            let tag = aead().seal(&header, &mut ours);
            let stock = ChaCha20Poly1305::new(&key.into());
            let stock_tag = stock.encrypt_inout_detached(&nonce.into(), &header, theirs.as_mut_slice().into());
            assert!(ours == theirs && stock_tag == Ok(tag.into()), "{length}");

            let mut all = [&header[..], &ours, &tag].concat();
            let index = random.usize(..all.len());
            all[index] ^= 1 << random.u8(..8);
            let (bad_header, rest) = all.split_at_mut(header.len());
            let (bad_text, bad_tag) = rest.split_last_chunk_mut().unwrap();
            let before = bad_text.to_vec();
            assert!(aead().open(bad_header, bad_text, bad_tag) == Err(Forged) && bad_text == before, "{length}");
            assert!(aead().open(&header, &mut ours, &tag).is_ok() && ours == plain, "{length}");
        }
    }
}
