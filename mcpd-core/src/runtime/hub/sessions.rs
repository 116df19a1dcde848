//! What the daemon remembers of a caller across connections, so that no call runs twice.

use alloc::vec::Vec;

use protocol::link::LinkError;
use protocol::link::control::Attach;

use crate::runtime::config::keys::NamedKey;
use crate::runtime::ids::{ConnectionId, SessionId};

/// One caller's session, which lasts across its connections.
pub struct CallerSession {
    id: SessionId,
    /// The random id that the caller has chosen. It identifies the session only together with the key.
    name: u64,
    pub key: NamedKey,
    /// The current connection, or `None` while the caller is away.
    pub connection: Option<ConnectionId>,
    /// The number of the caller's latest connection, which it counts from 1.
    generation: u32,
    /// The first generation from which the daemon knows every call.
    since: u32,
    /// The highest sequence number of any call that has arrived.
    pub highest: u32,
    /// When the last connection ended.
    detached_ms: u64,
}

/// A session that a connection has just attached to. The fields are copies of the session's own.
pub struct AttachedSession {
    pub id: SessionId,
    pub since: u32,
    pub highest: u32,
}

#[derive(Default)]
pub struct SessionTable {
    all: Vec<CallerSession>,
    last_id: u32,
}

impl SessionTable {
    pub fn get(&mut self, id: SessionId) -> Option<&mut CallerSession> {
        self.all.iter_mut().find(|session| session.id == id)
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    fn position(&self, key: &NamedKey, name: u64) -> Option<usize> {
        self.all.iter().position(|session| session.name == name && session.key == *key)
    }

    /// The session's current connection, which must be dropped before this attach. Fails if the attach is the late
    /// first frame of an older connection.
    pub fn displaced_by(&self, key: &NamedKey, attach: &Attach) -> Result<Option<ConnectionId>, LinkError> {
        match self.position(key, attach.session).map(|index| &self.all[index]) {
            Some(session) if session.generation >= attach.generation => Err(LinkError::BadMessage),
            session => Ok(session.and_then(|session| session.connection)),
        }
    }

    /// Attaches a connection to its caller's session, which is created if it is unknown.
    pub fn attach(&mut self, key: NamedKey, attach: &Attach, connection: ConnectionId) -> AttachedSession {
        let index = match self.position(&key, attach.session) {
            Some(index) => index,
            None => self.create(key, attach),
        };
        let session = &mut self.all[index];
        // The caller remembers more than we do, so this machine was put back to a snapshot.
        if session.generation < attach.confirmed || session.highest < attach.answered {
            session.since = attach.generation;
            session.highest = session.highest.max(attach.answered);
        }
        session.generation = attach.generation;
        session.connection = Some(connection);
        AttachedSession { id: session.id, since: session.since, highest: session.highest }
    }

    /// Adds a session, and returns its index.
    fn create(&mut self, key: NamedKey, attach: &Attach) -> usize {
        // Ids wrap around, and stay between those of the two pseudo-sessions, `LOCAL` and `LEGACY`.
        self.last_id = self.last_id % (SessionId::LEGACY.0 - 1) + 1;
        self.all.push(CallerSession {
            id: SessionId(self.last_id),
            name: attach.session,
            key,
            connection: None,
            generation: 0,
            since: attach.generation,
            highest: 0,
            detached_ms: 0,
        });
        self.all.len() - 1
    }

    /// Records that a connection has ended. Its session stays.
    pub fn detach(&mut self, connection: ConnectionId, now_ms: u64) {
        for session in self.all.iter_mut().filter(|session| session.connection == Some(connection)) {
            session.connection = None;
            session.detached_ms = now_ms;
        }
    }

    pub fn remove(&mut self, id: SessionId) {
        self.all.retain(|session| session.id != id);
    }

    /// The sessions without a connection, the longest absent first.
    pub fn absent(&self) -> impl Iterator<Item = SessionId> + use<> {
        let mut absent: Vec<(u64, SessionId)> = Vec::new();
        for session in self.all.iter().filter(|session| session.connection.is_none()) {
            let index = absent.partition_point(|(detached_ms, _)| *detached_ms <= session.detached_ms);
            absent.insert(index, (session.detached_ms, session.id));
        }
        absent.into_iter().map(|(_, id)| id)
    }

    /// Finds a session whose key is not among `stored`.
    pub fn first_without_key(&self, stored: &[NamedKey]) -> Option<SessionId> {
        self.all.iter().find(|session| !stored.contains(&session.key)).map(|session| session.id)
    }
}

#[cfg(test)]
mod tests {
    use protocol::SecretKey;
    use protocol::messages::proto::Role;

    use super::*;

    fn key(secret: u8) -> NamedKey {
        NamedKey { name: "a".into(), role: Role::FULL, key: SecretKey::new([secret; 16]), only_file: None }
    }

    /// Attaches again after a first connection that brought five calls. Returns the session's `since`.
    fn attach_again(secret: u8, attach: Attach) -> Result<u32, LinkError> {
        let mut sessions = SessionTable::default();
        let id = sessions.attach(key(1), &Attach { generation: 1, ..Attach::default() }, ConnectionId(1)).id;
        sessions.get(id).unwrap().highest = 5;
        sessions.displaced_by(&key(secret), &attach)?;
        Ok(sessions.attach(key(secret), &attach, ConnectionId(2)).since)
    }

    #[test]
    fn a_session_is_known_only_as_far_as_the_daemon_remembers_it() {
        let returning = Attach { generation: 3, confirmed: 1, answered: 5, ..Attach::default() };
        assert_eq!(attach_again(1, returning.clone()), Ok(1));
        assert_eq!(attach_again(2, returning.clone()), Ok(3));
        assert_eq!(attach_again(1, Attach { answered: 6, ..returning.clone() }), Ok(3));
        assert_eq!(attach_again(1, Attach { confirmed: 2, ..returning.clone() }), Ok(3));
        assert_eq!(attach_again(1, Attach { generation: 1, ..returning }), Err(LinkError::BadMessage));
    }
}
