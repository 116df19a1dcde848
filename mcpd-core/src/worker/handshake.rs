//! Answering a handshake.

use alloc::vec;
use alloc::vec::Vec;

use protocol::link::cipher::Keys;
use protocol::link::codec::Codec;
use protocol::link::handshake::{Responder, VERSION, Welcome};
use protocol::methods::METHODS;
use protocol::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use crate::config::keys::{KeyStore, NamedKey};
use crate::platform::Platform;

/// The entropy unit can take milliseconds a byte, so each handshake adds only this much to what the start gathered.
const FRESH_ENTROPY: usize = 16;

pub(crate) type Verdict = Result<Accepted>;

pub(crate) struct Accepted {
    pub key: NamedKey,
    pub keys: Keys,
    pub answer: Vec<u8>,
}

pub(crate) fn no_entropy() -> Error {
    Error::new(ErrorCode::NOT_CAPABLE, "timer.device gave no entropy, so the link could not be kept secret")
        .hint("Run `MCPd --selftest` on the Amiga and send us its report")
}

pub(crate) fn unknown_key() -> Error {
    Error::new(ErrorCode::DENIED, "This Amiga does not know the key")
        .hint("Check `key` in this target's config, or run `MCPd --pair KEY` with it on the Amiga")
}

/// `seed` is secret and differs for each handshake of this run.
pub(crate) fn answer(os: &dyn Platform, hello: &[u8], seed: [u8; 32]) -> Verdict {
    let responder = Responder::new(hello)?;
    // The file is the truth, so a key works as soon as it is stored.
    let stored = KeyStore::load(os)?.keys;
    if stored.is_empty() {
        return Err(Error::new(ErrorCode::DENIED, "This Amiga is not paired yet, so it serves nobody")
            .hint("Run `MCPd --pair KEY` on the Amiga, with the key from this target's config"));
    }
    let key = stored.into_iter().find(|stored| responder.was_made_with(&stored.key)).ok_or_else(unknown_key)?;
    // A restored snapshot repeats the seed. It repeats neither the fresh bytes nor the caller's ephemeral key.
    let mut fresh = vec![0; FRESH_ENTROPY];
    if !os.entropy(&mut fresh) {
        return Err(no_entropy());
    }
    let random = Sha256::new().chain_update(seed).chain_update(fresh).chain_update(os.uptime_ms().to_be_bytes());
    let welcome = Welcome {
        version: VERSION,
        server: crate::server_name(),
        methods: METHODS.iter().map(|method| method.number).collect(),
        codecs: vec![Codec::LZ4, Codec::DEFLATE, Codec::ZSTD],
    };
    let (keys, answer) = responder.accept(&key.key, random.chain_update(hello).finalize().into(), &welcome)?;
    Ok(Accepted { key, keys, answer })
}
