//! The `sandbox` messages, which run programs inside SandboxVM so that their traps are caught.

use alloc::string::String;
use alloc::vec::Vec;

use super::exec::Sandbox;
use crate::wire::{Inline, Millis};
use crate::{named, record};

/// The paths at which SandboxVM is searched for, after any configured one. It is deployed to the first.
pub const SEARCH_PATH: [&str; 3] = ["SYS:Tools/sandboxvm", "SYS:Utilities/sandboxvm", "C:sandboxvm"];
/// The most MiB of extended memory, and of its window, that a run may ask for.
pub const MAX_MEMORY_MB: u32 = 65_536;

named! {
    /// Why SandboxVM cannot be used.
    pub enum ProbeCode {
        /// There is no such file.
        MISSING = 0 "SANDBOXVM_MISSING",
        /// The file does not behave like SandboxVM.
        BROKEN = 1 "SANDBOXVM_BROKEN",
        /// The board has no ExtMem.
        INCOMPATIBLE_TARGET = 2 "SANDBOXVM_INCOMPATIBLE_TARGET",
        /// The daemon did not answer. Only a host reports this.
        TARGET_UNREACHABLE = 3 "SANDBOXVM_TARGET_UNREACHABLE",
    }

    /// How a sandboxed run ended.
    pub enum EndReason {
        /// The program returned.
        EXIT = 0 "exit",
        /// It caused a CPU exception.
        TRAP = 1 "trap",
        /// A break signal ended it.
        ABORTED = 2 "aborted",
        /// Its time ran out.
        TIMEOUT = 3 "timeout",
    }

    /// A CPU exception. The number is its vector.
    pub enum TrapKind {
        /// A load or store was refused.
        DSI = 0x300 "DSI",
        /// An instruction could not be fetched.
        ISI = 0x400 "ISI",
        /// An access was not aligned.
        ALIGNMENT = 0x600 "alignment",
        /// An illegal or privileged instruction.
        PROGRAM = 0x700 "program",
        /// The floating-point unit was off.
        FP_UNAVAILABLE = 0x800 "fp_unavailable",
    }
}

record! {
    /// Asks for [`Probe`].
    pub struct GetProbe {
        /// Where to look for SandboxVM first.
        sandboxvm_path: Option<String> = None,
        /// Probe again even if a probe succeeded within the last minute.
        refresh: bool = false,
    }

    /// Whether SandboxVM can be used.
    pub struct Probe {
        /// Whether SandboxVM can be used.
        available: bool,
        /// Why it cannot be used.
        code: Option<ProbeCode>,
        /// The file that was found.
        path: Option<String>,
        /// The paths that were searched.
        searched: Vec<String>,
        /// Its version string, or else the first line of its usage text.
        version_banner: Option<String>,
        /// The board.
        machine: Option<String>,
        /// Whether the board has ExtMem; null where that is not known.
        machine_ok: Option<bool>,
        /// What is wrong, and what to do.
        hint: Option<String>,
        /// Its version, such as 1.1.
        sandboxvm_version: Option<String>,
        /// Whether it supports a time limit and ending a program by force, as 1.1 and later do.
        abort_supported: bool,
        /// Whether this is the result of an earlier probe of the same file.
        cached: bool,
    }

    /// The options that every kind of run has.
    pub struct Options {
        /// The sandbox's extended memory in MiB. Default: from the config, or else 1024.
        extmem_mb: Option<u32> = None,
        /// The sandbox's memory window in MiB. Default: from the config, or else 256.
        window_mb: Option<u32> = None,
        /// Libraries that may not be opened, besides those in the config.
        deny_libs: Option<Vec<String>> = None,
        /// A label for the run, to which a unique suffix is added. Default: the file's name.
        name: Option<String> = None,
        /// The task priority, clamped to between -20 and 0. Default: -2.
        priority: Option<i32> = None,
        /// The drawer to run in.
        cwd: Option<String> = None,
        /// The most output to return, up to 1048576 bytes. exec_output reads the rest.
        max_bytes: u32 = 1 << 20,
        /// Where to look for SandboxVM first. Default: from the config.
        sandboxvm_path: Option<String> = None,
    }

    /// Runs one program.
    pub struct RunGuest {
        /// The program's path on the Amiga.
        guest: String,
        /// Its arguments, each passed as a single argument. `$` and backquotes are refused.
        args: Option<Vec<String>> = None,
        /// The sandbox.
        options: Inline<Options>,
        /// The time limit, after which it is stopped.
        timeout_s: Millis = Millis(120_000),
    }

    /// Starts a driver, and then a test.
    pub struct RunDriver {
        /// The path of the .library or .device on the Amiga.
        driver: String,
        /// A program to run in the same sandbox once the driver is up. It can open the driver by name.
        test: Option<String> = None,
        /// The test's arguments, each passed as a single argument. `$` and backquotes are refused.
        args: Option<Vec<String>> = None,
        /// The sandbox.
        options: Inline<Options>,
        /// The time limit, after which it is stopped.
        timeout_s: Millis = Millis(120_000),
    }

    /// A run that has ended.
    pub struct Ran {
        /// The program or driver.
        guest: String,
        /// SandboxVM's return code. Prefer end_reason, since versions of SandboxVM encode a trap differently.
        exit_code: i32,
        /// How it ended, and what it printed.
        report: Inline<Sandbox>,
        /// The job.
        job: Inline<Process>,
    }

    /// SandboxVM's own process.
    pub struct Process {
        /// The id of SandboxVM's job, for exec_output.
        job_id: u32,
        /// SandboxVM's command line.
        command: String,
        /// What SandboxVM itself printed.
        output: String,
        /// How long it ran.
        duration_s: Millis,
    }

    /// One program of a batch.
    pub struct Guest {
        /// Its path on the Amiga.
        guest: String,
        /// A label for its entry in the result.
        name: Option<String> = None,
    }

    /// Runs several programs.
    pub struct RunBatch {
        /// From 1 to 16 programs, which run one after another.
        guests: Vec<Guest>,
        /// The sandbox.
        options: Inline<Options>,
        /// The time after which the whole batch is stopped.
        timeout_s: Millis = Millis(600_000),
    }

    /// The result of one program of a batch.
    pub struct Entry {
        /// Its path.
        guest: String,
        /// Its return code, or its trap's vector negated; -1 if unknown.
        exit_code: i32,
        /// Whether exit_code is known. It can only be read from the kernel's debug buffer.
        exit_code_known: bool,
        /// How it ended, and what it printed.
        report: Inline<Sandbox>,
    }

    /// A batch that has ended.
    pub struct Batch {
        /// The name of the run.
        batch_name: String,
        /// SandboxVM's return code.
        aggregate_exit_code: i32,
        /// Whether every program returned 0.
        all_clean: bool,
        /// How the batch as a whole ended.
        end_reason: EndReason,
        /// The programs, in order.
        entries: Vec<Entry>,
        /// Whether the kernel's debug buffer still accepts text.
        ring_usable: bool,
        /// The job.
        job: Inline<Process>,
    }

    /// Asks for [`LastTrap`].
    pub struct GetLastTrap {
        /// Ignore a trap that is known to be older than this. The age is known only for this daemon's own jobs.
        since_s: Millis = Millis(60_000),
        /// The most lines of the report to return, up to 10000.
        max_lines: u32 = 500,
        /// How many times to poll, up to 20, since a report can arrive late.
        retry_count: u32 = 3,
        /// The pause between polls, up to 5 seconds.
        retry_delay_s: Millis = Millis(200),
        /// Return only a trap of this run, however old. Give the name from the run's result.
        name: Option<String> = None,
    }

    /// SandboxVM's latest trap report.
    pub struct LastTrap {
        /// Whether a trap report was found.
        found: bool,
        /// The kind of exception.
        trap_kind: Option<TrapKind>,
        /// kmod_libcall_null4 if the trap is a known limitation of SandboxVM and not a bug in the program.
        fingerprint: Option<String>,
        /// The exception's vector, such as 0x300.
        traptype_hex: Option<String>,
        /// The report as SandboxVM printed it.
        raw_lines: Vec<String>,
        /// When the buffer was read, in the Amiga's local time.
        captured_at: Option<String>,
        /// How many times the buffer was read.
        attempts: u32,
        /// Whether the kernel's debug buffer still accepts text. If not, a later trap would not show.
        ring_usable: bool,
        /// The name of the run that trapped, if a daemon started it.
        name: Option<String>,
        /// How long ago that run ended, if this daemon still has its job.
        age_s: Option<Millis>,
        /// Whether the report has more lines.
        truncated: bool,
        /// Further information about the result.
        note: Option<String>,
    }
}

impl Probe {
    /// The error for a call that needs the sandbox, when this probe has found none.
    pub fn into_error(self) -> crate::Error {
        let message = alloc::format!("This machine has no sandbox ({})", self.code.unwrap_or_default().name());
        crate::Error { hint: self.hint, ..crate::Error::new(crate::ErrorCode::NOT_CAPABLE, message) }
    }
}
