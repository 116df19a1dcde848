//! The `exec` messages: running commands as jobs, reading their output and stopping them.

use alloc::string::String;
use alloc::vec::Vec;

use super::sandbox::{EndReason, TrapKind};
use crate::wire::{Inline, Millis};
use crate::{Error, Result, named, record};

/// How long the daemon keeps trying to stop a job.
pub const STOP_TIME: Millis = Millis(10_000);
/// The most bytes of a job's output in one reply.
pub const MAX_OUTPUT_BYTES: u32 = 1 << 20;
/// The stack sizes that a job may have.
pub const STACK_SIZES: core::ops::RangeInclusive<u32> = 16 << 10..=64 << 20;

/// How long to wait for a job with this time limit: the limit itself, plus the time that stopping it may take.
pub fn wait_for_limit(time_limit: Millis) -> Millis {
    Millis(time_limit.0.saturating_add(STOP_TIME.0))
}

/// Refuses a limit of 0, which a caller may mean as "none".
pub fn check_time_limit(time_limit: Option<Millis>) -> Result<()> {
    if time_limit == Some(Millis(0)) {
        let error = Error::invalid("time_limit_s", "`time_limit_s` must be more than 0");
        return Err(error.hint("Leave it out for a job with no time limit"));
    }
    Ok(())
}

named! {
    /// Whether a job has ended.
    pub enum JobState {
        /// It is still running.
        RUNNING = 0 "running",
        /// It has ended.
        EXITED = 1 "exited",
        /// It has crashed, and is suspended with all its resources still allocated.
        CRASHED = 2 "crashed",
    }

    /// One of the four break signals.
    pub enum Signal {
        /// CTRL-C asks a program to stop.
        C = 0 "c",
        /// CTRL-D asks a script to stop.
        D = 1 "d",
        /// CTRL-E, whose meaning is up to the program.
        E = 2 "e",
        /// CTRL-F, whose meaning is up to the program.
        F = 3 "f",
    }
}

record! {
    /// The fields that every reply about a job has.
    pub struct Job {
        /// The job's id. It is valid until the daemon restarts.
        job_id: u32,
        /// running, exited or crashed.
        state: JobState,
        /// The return code, once it has exited: by convention 0 is OK, 5 a warning, 10 an error, 20 a failure.
        exit_code: Option<i32>,
        /// Its IoErr (DOS error number), once it has exited.
        result2: Option<i32>,
        /// Its process id, once it has begun to run.
        pid: Option<u32>,
        /// Its task priority.
        priority: i32,
        /// How long it has run.
        elapsed_ms: u64,
        /// Whether it was sent a break for printing more than the setting job_output_mb allows, or MCP-AmigaOS4's
        /// daemon has cut its output.
        output_limit_reached: bool = false,
        /// The trap that stopped it.
        crash: Option<super::debug::Crash> = None,
        /// The progress of a job that the daemon does itself, such as an install.
        progress: Option<Progress> = None,
        /// Whether it reached its time_limit_s and was told to stop.
        time_limit_reached: bool = false,
        /// The AmigaDOS equivalent, if the command has ended and looks meant for a Unix shell.
        hint: Option<String> = None,
    }

    /// A job's progress.
    pub struct Progress {
        /// What it is doing.
        step: String,
        /// How many bytes are done.
        done_bytes: u64,
        /// The total number of bytes, as far as it is known yet.
        total_bytes: u64,
    }

    /// Starts a job.
    pub struct Run {
        /// An AmigaDOS command line, passed to the shell unchanged.
        command: String,
        /// Arguments to append, each quoted as a single argument. `$` and backquotes are refused, because the shell
        /// expands them even inside quotes.
        args: Option<Vec<String>> = None,
        /// The drawer to run in.
        cwd: Option<String> = None,
        /// How long to wait for the job. It keeps running after that.
        timeout_s: Millis = Millis(30_000),
        /// The task priority, clamped to between -20 and 0. Default: -2.
        priority: Option<i32> = None,
        /// The stack size in bytes, from 16384 to 67108864.
        stack: u32 = 65_536,
        /// Text for the command's standard input, which is otherwise empty.
        stdin: Option<String> = None,
        /// The most output to return, up to 1048576 bytes. exec_output reads the rest.
        max_bytes: u32 = 1 << 20,
        /// Run inside SandboxVM, which survives the program's crash. `command` is then the path of a program, and
        /// `args` has its arguments.
        sandbox: bool = false,
        /// The sandbox's extended memory in MiB.
        sandbox_extmem_mb: Option<u32> = None,
        /// The sandbox's memory window in MiB.
        sandbox_window_mb: Option<u32> = None,
        /// Libraries that the sandboxed program may not open.
        sandbox_deny_libs: Option<Vec<String>> = None,
        /// The sandbox's time limit in seconds. It needs SandboxVM 1.1.
        sandbox_time_limit_s: Option<u32> = None,
        /// Where to look for SandboxVM first. Default: from the config.
        sandboxvm_path: Option<String> = None,
        /// Stop the job as exec_stop does once it has run this long, even if nobody is waiting.
        time_limit_s: Option<Millis> = None,
    }

    /// A job that has ended, or that still runs at the call's timeout.
    pub struct Ran {
        /// The job.
        job: Inline<Job>,
        /// What it has printed, errors included. A sandboxed program's own output is in `sandbox`.
        output: String,
        /// Whether there is more output than this; read it with exec_output.
        truncated: bool,
        /// The length of all its output so far.
        output_bytes: u64,
        /// Whether the output was also sent while the job ran. This daemon never does that.
        streamed: bool = false,
        /// The report of a sandboxed run.
        sandbox: Option<Sandbox> = None,
    }

    /// The report of a sandboxed run.
    pub struct Sandbox {
        /// The name of the run.
        name: String,
        /// exit, trap, aborted or timeout; null while it runs, or if the reason is unknown.
        end_reason: Option<EndReason> = None,
        /// The kind of exception.
        trap_kind: Option<TrapKind> = None,
        /// kmod_libcall_null4 if the trap is a known limitation of SandboxVM and not a bug in the program.
        trap_fingerprint: Option<String> = None,
        /// SandboxVM's report of this run's trap.
        trap_lines: Vec<String> = Vec::<String>::new(),
        /// Whether the kernel's debug buffer still accepts text; null if it did not have to be read.
        ring_usable: Option<bool> = None,
        /// The program's output, once it has ended.
        stdout: String = String::new(),
        /// The program's error output.
        stderr: String = String::new(),
        /// The files in which SandboxVM captured stdout and stderr. They have been deleted.
        capture_paths: Vec<String> = Vec::<String>::new(),
        /// Whether there is more output than this; read it with exec_output.
        truncated: bool = false,
        /// The program's own return code, or its trap's vector negated, if known.
        guest_exit_code: Option<i32> = None,
        /// Further information about the run.
        note: Option<String> = None,
    }

    /// Asks for [`Status`].
    pub struct GetStatus {
        /// The id that exec_cmd returned.
        job_id: u32,
        /// How long to wait for the job to end before answering.
        wait_s: Millis = Millis(0),
    }

    /// A job's details, without its output.
    pub struct Status {
        /// The job.
        job: Inline<Job>,
        /// Its command line, cut to 200 characters.
        command: String,
        /// Whether exec_output can still read its output.
        output_available: bool,
        /// Free memory in bytes before it started.
        mem_free_before: u64,
        /// Free memory in bytes just after it ended.
        mem_free_after: Option<u64>,
        /// The break signals that it was sent.
        signals_sent: Vec<Signal>,
        /// The report of a sandboxed run, with up to 65536 bytes of output. exec_list leaves it out.
        sandbox: Option<Sandbox> = None,
        /// Who started it, if the daemon knows.
        started_by: Option<super::proto::Caller> = None,
        /// Whether another caller started it.
        foreign: bool = false,
    }

    /// Asks for [`Output`].
    pub struct GetOutput {
        /// The id that exec_cmd returned.
        job_id: u32,
        /// The first byte to return.
        offset: u64 = 0,
        /// The most to return, up to 1048576 bytes.
        max_bytes: u32 = 65_536,
    }

    /// A range of a job's output.
    pub struct Output {
        /// The job.
        job: Inline<Job>,
        /// The text.
        output: String,
        /// The byte offset at which it starts.
        offset: u64,
        /// Its length in bytes on the Amiga; the next range starts at offset plus this.
        bytes: u32,
        /// The length of all output so far.
        total_bytes: u64,
        /// Whether the job has exited or crashed and this range reaches the end.
        eof: bool,
    }

    /// Sends a break.
    pub struct Kill {
        /// The id that exec_cmd returned.
        job_id: u32,
        /// The break to send: c stops a program, d a script; the meaning of e and f is up to the program.
        signal: Signal = Signal::C,
        /// How long to wait for the job to end.
        wait_s: Millis = Millis(2000),
        /// Have SandboxVM 1.1 end its program by force. For any other job the error is not_capable.
        force: bool = false,
    }

    /// The result of sending a break.
    pub struct Killed {
        /// The job.
        job: Inline<Job>,
        /// The signal.
        signal: Signal,
        /// Whether the job's process still existed to receive it.
        sent: bool,
        /// Whether the job has ended.
        exited: bool,
        /// Whether it was ended by force.
        forced: bool = false,
    }

    /// Stops a job.
    pub struct Stop {
        /// The id that exec_cmd returned.
        job_id: u32,
        /// How long to wait for the job to end. The daemon keeps trying for 10 s in any case.
        wait_s: Millis = STOP_TIME,
    }

    /// The result of stopping a job.
    pub struct Stopped {
        /// The job.
        job: Inline<Job>,
        /// Whether it has ended. False if it has crashed, or ignores the breaks.
        stopped: bool,
        /// Whether its sandbox was told to end it by force.
        forced: bool,
    }

    /// Asks for [`Jobs`].
    pub struct List {}

    /// The job table.
    pub struct Jobs {
        /// The jobs, newest first.
        jobs: Vec<Status>,
        /// The priority of the daemon's workers.
        worker_priority: i32,
        /// The priority of a job that is started without one.
        default_priority: i32,
        /// The highest priority that a job can have.
        max_priority: i32,
    }
}

impl Status {
    /// How much less memory was free after the job than before it. `None` while it runs.
    pub fn leaked_bytes(&self) -> Option<u64> {
        Some(self.mem_free_before.saturating_sub(self.mem_free_after?))
    }
}
