//! The daemon's side of a handshake: finding the caller's key and computing the answer.

use alloc::vec;
use alloc::vec::Vec;
use core::hint::black_box;

use protocol::link::cipher::ConnectionKeys;
use protocol::link::codec::Codec;
use protocol::link::handshake::{Responder, VERSION, Welcome};
use protocol::methods::METHODS;
use protocol::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use super::Context;
use crate::base::version::server_name;
use crate::platform::Platform;
use crate::runtime::config::keys::{KeyStore, NamedKey};

/// The bytes of entropy that each handshake adds to the seed from start-up. They are few, since the entropy unit can
/// take milliseconds per byte.
const FRESH_ENTROPY: usize = 16;

/// The result of checking a hello.
pub(crate) type Verdict = Result<Accepted>;

/// A handshake that has succeeded.
pub(crate) struct Accepted {
    /// The stored key or ticket that the caller has used.
    pub key: NamedKey,
    /// The cipher keys for the connection.
    pub keys: ConnectionKeys,
    /// The message to send back.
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

/// Returns 32 secret random bytes. New entropy is mixed in each time, since a restored snapshot repeats the seed.
pub(crate) fn fresh_random(context: &mut Context<'_>) -> Result<[u8; 32]> {
    let os = context.os;
    let mut fresh = [0; FRESH_ENTROPY];
    if !os.entropy(&mut fresh) {
        return Err(no_entropy());
    }
    let seed = context.tables(|tables| tables.next_seed());
    Ok(Sha256::new()
        .chain_update(seed)
        .chain_update(fresh)
        .chain_update(os.uptime_ms().to_be_bytes())
        .finalize()
        .into())
}

/// Finds the valid ticket that the hello was made with, and returns its key.
fn ticket_of(context: &mut Context<'_>, responder: &Responder) -> Result<NamedKey> {
    let tickets = context.tables(|tables| tables.tickets.0.clone());
    let ticket = tickets.into_iter().find(|ticket| responder.was_made_with(&ticket.key.key)).ok_or_else(unknown_key)?;
    ticket.check(context.os.uptime_ms())?;
    Ok(ticket.key)
}

/// Measures the microseconds that the signatures of 1 MiB take. A host weighs a delta by that.
fn signing_us(os: &dyn Platform) -> u32 {
    const SAMPLE_BYTES: u32 = 4 << 10;
    let sample = vec![0; SAMPLE_BYTES as usize];
    let time_once = || {
        let start_us = os.uptime_us();
        black_box(protocol::delta::signature(black_box(&sample)));
        os.uptime_us().wrapping_sub(start_us)
    };
    // The first run fills the caches, and any run may be interrupted.
    let fastest_us = time_once().min(time_once()).min(time_once());
    fastest_us.saturating_mul((1 << 20) / SAMPLE_BYTES)
}

/// Checks a hello against the stored keys and the tickets, and computes the answer.
pub(crate) fn answer(context: &mut Context<'_>, hello: &[u8]) -> Verdict {
    let responder = Responder::new(hello)?;
    // The file is read each time, so that a key works as soon as it is stored.
    let stored = KeyStore::load(context.os)?.keys;
    if stored.is_empty() {
        return Err(Error::new(ErrorCode::DENIED, "This Amiga is not paired yet, so it serves nobody")
            .hint("Run `MCPd --pair KEY` on the Amiga, with the key from this target's config"));
    }
    let key = match stored.into_iter().find(|stored| responder.was_made_with(&stored.key)) {
        Some(key) => key,
        None => ticket_of(context, &responder)?,
    };

    // The hello has the caller's ephemeral key, which is one more thing that a snapshot does not repeat.
    let random = Sha256::new().chain_update(fresh_random(context)?).chain_update(hello).finalize();
    let welcome = Welcome {
        version: VERSION,
        server: server_name(),
        methods: METHODS.iter().map(|method| method.number).collect(),
        codecs: vec![Codec::LZ4, Codec::DEFLATE, Codec::ZSTD],
        joins_parts: true,
        key_name: key.name.clone(),
        gives_receipts: true,
        checks_xxh64: true,
        signing_us: signing_us(context.os),
    };
    let (keys, answer) = responder.accept(&key.key, random.into(), &welcome)?;
    Ok(Accepted { key, keys, answer })
}
