//! The keys and certificates of hosts and relays. A certificate is a bare Ed25519 public key (RFC 7250), so it has no
//! issuer and never expires.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use data_encoding::HEXLOWER_PERMISSIVE;
use protocol::SecretKey;
use ring::signature::{Ed25519KeyPair, KeyPair};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::sign::CertifiedKey;

/// What comes before the 32 bytes of an Ed25519 key in DER (RFC 8410).
const PUBLIC_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
const PRIVATE_PREFIX: [u8; 16] =
    [0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04, 0x20];

/// A public key, which the other side pins in its config. It is not secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Certificate([u8; 32]);

impl Certificate {
    /// The certificate that the other side proved to be its own in the handshake.
    pub(crate) fn of_peer(connection: &quinn::Connection) -> Option<Self> {
        let chain = connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?;
        chain.first()?.strip_prefix(&PUBLIC_PREFIX)?.try_into().ok().map(Self)
    }
}

impl fmt::Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&HEXLOWER_PERMISSIVE.encode(&self.0))
    }
}

impl FromStr for Certificate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = HEXLOWER_PERMISSIVE.decode(text.trim().as_bytes()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or("a certificate is 64 hexadecimal digits, as mcpd-relay prints it")
    }
}

/// The secret key of a host or a relay. Its other keys are derived from this, in ways that must never change.
pub struct RelayIdentity(pub SecretKey);

impl RelayIdentity {
    fn seed(&self) -> [u8; 32] {
        self.0.derive("amiga-fleet relay identity 1")
    }

    /// The key for QUIC's stateless resets. It is the same after a restart, so that the new process can tell the other
    /// side that the old connection is gone.
    pub(crate) fn reset_secret(&self) -> [u8; 32] {
        self.0.derive("amiga-fleet relay reset 1")
    }

    /// The certificate to put in the other side's config.
    pub fn certificate(&self) -> Certificate {
        let pair = Ed25519KeyPair::from_seed_unchecked(&self.seed()).expect("any 32 bytes are a seed");
        Certificate(pair.public_key().as_ref().try_into().expect("an Ed25519 key has 32 bytes"))
    }

    /// The key pair in the form that rustls takes.
    pub(crate) fn certified_key(&self) -> Result<Arc<CertifiedKey>, rustls::Error> {
        let private = PrivatePkcs8KeyDer::from([&PRIVATE_PREFIX[..], &self.seed()].concat());
        let public = CertificateDer::from([&PUBLIC_PREFIX[..], &self.certificate().0].concat());
        Ok(Arc::new(CertifiedKey::new(vec![public], rustls::crypto::ring::sign::any_eddsa_type(&private)?)))
    }
}
