//! A worker's end of a legacy connection, and the messages that it exchanges with the hub about it.
//!
//! The legacy wire sends a stream as raw bytes outside any frame, hence "unframed".

use alloc::vec::Vec;

use protocol::Result;
use protocol::link::WINDOW;
use protocol::link::chunk::Chunk;

use super::{Context, ReportKind};
use crate::runtime::tables::events::Subscription;
use crate::runtime::tables::watches::PollRequests;

impl Context<'_> {
    /// Sends the hub a message about this call's legacy connection.
    pub fn report_legacy(&self, output: LegacyOutput) {
        self.report(ReportKind::Legacy(output));
    }

    /// Sends stream bytes to the client. It first waits while a window or more of earlier bytes is unsent.
    pub fn send_unframed(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.wait_until(|state| state.credit > -i64::from(WINDOW))?;
        self.state.credit -= bytes.len() as i64;
        self.report_legacy(LegacyOutput::Data(bytes));
        Ok(())
    }

    /// Waits for the next chunk of the client's stream. Chunks that came before the connection broke are still
    /// returned.
    pub fn receive_unframed(&mut self) -> Result<Chunk> {
        self.wait_until(|state| !state.unframed.is_empty())?;
        self.report_legacy(LegacyOutput::Taken);
        self.state.unframed.pop_front().ok_or_else(protocol::Error::interrupted)
    }
}

/// The result of a connection's latest stream.
#[derive(Clone, Copy)]
pub struct LegacyStreamStatus {
    pub direction: &'static str,
    pub offset: u64,
    pub bytes: u64,
    pub crc32: u32,
}

/// The state that a legacy connection keeps from one request to the next.
#[derive(Clone, Copy, Default)]
pub struct LegacyClientState {
    /// The events that the client has subscribed to, and the polls that find them.
    pub subscription: Option<(Subscription, PollRequests)>,
    pub last_stream: Option<LegacyStreamStatus>,
}

/// A worker's message to the hub about a legacy connection.
pub enum LegacyOutput {
    /// A notification frame to send.
    Notification(Vec<u8>),
    /// The reply frame to send. After this, a failure can be reported only by closing the connection.
    Reply(Vec<u8>),
    /// Stream bytes to send. The hub gives the worker new credit for them later.
    Data(Vec<u8>),
    /// The client will now send this many unframed bytes.
    Expect(u64),
    /// The worker has taken one chunk of the client's stream.
    Taken,
    /// The state to keep for the connection's next request.
    Remember(LegacyClientState),
    /// For the log: the reply that follows is an error with this code.
    Failed(i64),
}

/// The body of a legacy request, as the hub has received it.
pub enum LegacyArrival {
    /// The whole body.
    Whole(Vec<u8>),
    /// Only its start, since the gate is shut.
    GateShut(Vec<u8>),
    /// Only its start, since there was no memory for the rest.
    NoMemory(Vec<u8>),
}
