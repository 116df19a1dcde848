//! The ids of connections, sessions and calls, and the topics of events. The hub, its tables and the log share them.

/// Identifies an incoming TCP connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ConnectionId(pub u32);

/// Identifies a caller's session, which outlives its connections.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SessionId(pub(super) u32);

impl SessionId {
    /// The pseudo-session of all ARexx and Shell commands. It is not in the session table.
    pub const LOCAL: Self = Self(0);
    /// The pseudo-session of all legacy clients. It is not in the session table.
    pub const LEGACY: Self = Self(u32::MAX);
}

/// Identifies a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CallId {
    pub session: SessionId,
    /// The call's number within its session.
    pub sequence: u32,
}

impl CallId {
    /// The call made by the ARexx or Shell command with this number.
    pub fn local(command: u32) -> Self {
        Self { session: SessionId::LOCAL, sequence: command }
    }

    /// The call of a legacy client. It has one call at a time, so its connection's id serves as the sequence number.
    pub fn legacy(connection: ConnectionId) -> Self {
        Self { session: SessionId::LEGACY, sequence: connection.0 }
    }
}

/// The kinds of event that a caller can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Alert,
    Task,
    Crash,
    Job,
    Window,
}
