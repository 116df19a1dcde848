//! The `events` messages: waiting for alerts, crashes, and changes to tasks, jobs and windows.

use alloc::string::String;
use alloc::vec::Vec;

use super::debug::Crash;
use super::exec::JobState;
use super::sys::Alert;
use crate::wire::Inline;
use crate::{named, record};

named! {
    /// What happened to a task, a job or a window.
    pub enum Action {
        /// A task is new.
        ADDED = 0 "added",
        /// A task is gone.
        REMOVED = 1 "removed",
        /// A job began.
        STARTED = 2 "started",
        /// A job ended.
        EXITED = 3 "exited",
        /// A job trapped.
        CRASHED = 4 "crashed",
        /// A window is new.
        OPENED = 5 "opened",
        /// A window is gone.
        CLOSED = 6 "closed",
    }
}

record! {
    /// Asks for [`Events`].
    pub struct Wait {
        /// Any of alert, task, crash, job and window, or their long names sys.lastalert, sys.task, debug.exception,
        /// exec.job and wb.window. The default is all, reported under the long names.
        topics: Option<Vec<String>> = None,
        /// How long to wait for the first event, up to 300000 ms.
        timeout_ms: u32 = 5000,
        /// The cursor of an earlier reply, or 0 for all stored events. By default each topic continues from this
        /// client's last call for it; the first call starts from now.
        cursor: Option<u64> = None,
        /// The cursor to use if the daemon does not know this client, as after a restart. The host fills in the last
        /// one that it saw.
        fallback_cursor: Option<u64> = None,
    }

    /// What happened.
    pub struct Events {
        /// The events, oldest first; empty at the timeout.
        events: Vec<Event>,
        /// How long the call waited.
        elapsed_ms: u64,
        /// Pass this to a later call, from any client, to continue from here.
        cursor: u64,
        /// Whether events of these topics were dropped unread, or the daemon has restarted in between.
        overflow: bool,
        /// Whether the daemon had stopped polling tasks or windows, so that only the net change is reported.
        unwatched: bool,
    }

    /// One event.
    pub struct Event {
        /// Its number among all events since the daemon started.
        sequence: u32,
        /// Its topic, spelt as in the request.
        topic: String,
        /// The machine's uptime when it was seen.
        uptime_ms: u64,
        /// The details, which depend on the topic.
        data: Details,
    }

    /// An event's details. Each field is set for the topics that it names.
    pub struct Details {
        /// For alert and crash.
        alert: Option<Inline<AlertSeen>> = None,
        /// For crash.
        crash: Option<Inline<Crash>> = None,
        /// For task, job and window.
        change: Option<Inline<Change>> = None,
        /// For task.
        task: Option<Inline<TaskSeen>> = None,
        /// For job.
        job: Option<Inline<JobSeen>> = None,
        /// For window.
        window: Option<Inline<WindowSeen>> = None,
    }

    /// An alert.
    pub struct AlertSeen {
        /// alert_record, or crash_hook for a trap in a program that the daemon started.
        source: String,
        /// The alert's number. For the crash hook, 0x80000000 plus the low half of traptype.
        alert_code: u32 as hex,
        /// The alert's number, decoded.
        decoded: Alert,
        /// The number that the alert record held before.
        previous: Option<u32> as hex,
        /// The alert record's other three words.
        payload: Vec<u32> as hex,
    }

    /// What happened to a task, a job or a window.
    pub struct Change {
        /// added or removed for a task; started, exited or crashed for a job; opened or closed for a window.
        action: Action,
        /// The task's name, the job's command or the window's title.
        name: String,
    }

    /// A task.
    pub struct TaskSeen {
        /// The task's address.
        task_address: u32 as hex,
    }

    /// A job.
    pub struct JobSeen {
        /// The job concerned; for a crash, the job that the task is or was started by.
        job_id: Option<u32>,
        /// The job's state.
        state: JobState,
        /// Its return code.
        exit_code: Option<i32>,
    }

    /// A window.
    pub struct WindowSeen {
        /// The window's reference, for the wb_ and input_ tools.
        r#ref: String,
        /// Its screen's title.
        screen: String,
    }
}
