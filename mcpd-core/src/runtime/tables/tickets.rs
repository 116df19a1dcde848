//! Tickets: temporary keys that open one connection, to write one file. They are kept only in memory.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::fs::{GetPartial, Put};
use protocol::messages::proto::Role;
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Method, Record, Result, SecretKey};

use crate::base::limits;
use crate::runtime::config::keys::NamedKey;

/// A ticket that has been issued.
#[derive(Clone)]
pub struct WriteTicket {
    pub key: NamedKey,
    expires_ms: u64,
    is_used: bool,
}

impl WriteTicket {
    /// Fails if the ticket has been used or has expired.
    pub fn check(&self, now_ms: u64) -> Result<()> {
        let problem = if self.is_used {
            "The ticket has been used"
        } else if self.expires_ms <= now_ms {
            "The ticket has expired"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorCode::DENIED, problem).hint("Ask for a new one"))
    }
}

/// All tickets. Used and expired ones stay until their place is needed, so that a refusal can give the reason.
#[derive(Default)]
pub struct Tickets(pub Vec<WriteTicket>);

impl Tickets {
    /// Makes `key` a ticket for writing `path`.
    pub fn issue(&mut self, key: SecretKey, path: String, now_ms: u64, valid_ms: u64) -> Result<()> {
        if self.0.len() >= limits::TICKETS {
            let spent = self.0.iter().position(|ticket| ticket.check(now_ms).is_err()).ok_or_else(|| {
                let message = format!("{} tickets are waiting to be used, which is the limit", limits::TICKETS);
                Error::new(ErrorCode::BUSY, message).hint("Try again when one has expired")
            })?;
            self.0.remove(spent);
        }
        let key = NamedKey { name: "(ticket)".into(), role: Role::FULL, key, only_file: Some(path) };
        self.0.push(WriteTicket { key, expires_ms: now_ms + valid_ms, is_used: false });
        Ok(())
    }

    /// Marks a ticket as used, and returns whether it was valid. It is called at the connection's first frame, since a
    /// hello alone could be a replay.
    pub fn spend(&mut self, key: &NamedKey, now_ms: u64) -> bool {
        let valid = self.0.iter_mut().find(|ticket| ticket.key == *key && ticket.check(now_ms).is_ok());
        let Some(ticket) = valid else { return false };
        ticket.is_used = true;
        true
    }
}

/// Checks a call that is made with a ticket. Only `Put` without `force` and `GetPartial` are allowed, and only on
/// `only_file`.
pub fn permit(only_file: &str, number: u32, request: &[u8]) -> Result<()> {
    let path = if number == GetPartial::INFO.number {
        GetPartial::decode(request, Unknown::Refuse).ok().map(|partial| partial.path)
    } else if number == Put::INFO.number {
        Put::decode(request, Unknown::Refuse).ok().filter(|put| !put.force).map(|put| put.path)
    } else {
        None
    };
    if path.as_deref() == Some(only_file) {
        return Ok(());
    }
    Err(Error::new(ErrorCode::DENIED, format!("This ticket is valid only for writing {only_file}"))
        .hint("Use a stored key"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_holds_its_place_and_can_be_spent_until_its_life_ends() {
        for (now_ms, is_alive) in [(299_999, true), (300_000, false)] {
            let mut tickets = Tickets::default();
            for secret in 0..16 {
                tickets.issue(SecretKey::new([secret; 16]), "RAM:a".into(), 0, 300_000).unwrap();
            }
            let last = tickets.0[15].key.clone();
            assert_eq!(tickets.issue(SecretKey::new([16; 16]), "RAM:a".into(), now_ms, 1000).is_err(), is_alive);
            assert_eq!(tickets.spend(&last, now_ms), is_alive);
        }
    }
}
