//! The `sys` messages for the daemon's log of calls, jobs and connections.

use alloc::string::String;
use alloc::vec::Vec;

use crate::wire::Millis;
use crate::{named, record};

/// Where `MCPd --selftest` leaves a copy of its report.
pub const SELF_TEST_REPORT: &str = "T:MCPd-SelfTest.txt";

named! {
    /// What an entry of the log is about.
    pub enum LogKind {
        /// A call, from any front end.
        CALL = 0 "call",
        /// A job.
        JOB = 1 "job",
        /// A client's connection.
        CONNECTION = 2 "connection",
        /// A client that was refused.
        REFUSAL = 3 "refusal",
    }
}

record! {
    /// Asks for [`Log`].
    pub struct GetLog {
        /// The most entries to return, up to 500.
        limit: u32 = 50,
        /// Return only jobs, and calls that can change something.
        changes_only: bool = false,
        /// Return only entries with a lower number: the previous page's next_before.
        before: Option<u64> = None,
        /// Show only the first word of each command line. A read-only key never sees more.
        hide_arguments: bool = false,
    }

    /// What the daemon has done since it started.
    pub struct Log {
        /// The finished entries, in the order in which they ended.
        entries: Vec<LogEntry>,
        /// The connections, calls and jobs that have not ended, oldest first.
        open: Vec<LogEntry>,
        /// The value of `before` that returns older entries, if there are any.
        next_before: Option<u64>,
        /// How many entries have been dropped to make room.
        dropped: u64,
    }

    /// One entry.
    pub struct LogEntry {
        /// The entry's number, given when it ends.
        number: Option<u64>,
        /// call, job, connection or refusal.
        kind: LogKind,
        /// When it began, by the Amiga's clock.
        date: Option<String>,
        /// How long it took, or has taken so far.
        duration_s: Millis,
        /// The client, and the name of its key.
        who: String,
        /// A call's method, or a job's number.
        what: String,
        /// The path, command, name or address concerned.
        object: String,
        /// ok or an error's code for a call; the exit code for a job.
        outcome: Option<String>,
    }
}
