//! Running programs inside SandboxVM, which catches their traps.

use alloc::string::String;
use alloc::vec::Vec;

use super::exec::Sandbox;
use crate::wire::{Inline, Millis};
use crate::{named, record};

/// Where SandboxVM is looked for, after a configured path. It is deployed to the first.
pub const SEARCH_PATH: [&str; 3] = ["SYS:Tools/sandboxvm", "SYS:Utilities/sandboxvm", "C:sandboxvm"];
/// The most MiB of extended memory, and of its window, that a run may ask for.
pub const LARGEST_MB: u32 = 65_536;

named! {
    /// Why there is no sandbox.
    pub enum ProbeCode {
        /// There is no such file.
        MISSING = 0 "SANDBOXVM_MISSING",
        /// The file does not run as SandboxVM does.
        BROKEN = 1 "SANDBOXVM_BROKEN",
        /// The board has no ExtMem.
        INCOMPATIBLE_TARGET = 2 "SANDBOXVM_INCOMPATIBLE_TARGET",
        /// The daemon did not answer. Only a host says this.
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
        /// Try it again even if it worked within the last minute.
        refresh: bool = false,
    }

    /// Whether SandboxVM can be used.
    pub struct Probe {
        /// Whether it can.
        available: bool,
        /// Why not.
        code: Option<ProbeCode>,
        /// The file that was found.
        path: Option<String>,
        /// Where it was looked for.
        searched: Vec<String>,
        /// What Version says of it, or else the first line of its usage text.
        version_banner: Option<String>,
        /// The board.
        machine: Option<String>,
        /// Whether the board has ExtMem; null where that is not known.
        machine_ok: Option<bool>,
        /// What is wrong, and what to do.
        hint: Option<String>,
        /// Such as 1.1.
        sandboxvm_version: Option<String>,
        /// Whether it has a time limit and can end a program by force, as 1.1 and later can.
        abort_supported: bool,
        /// Whether this is the result of an earlier probe of the same file.
        cached: bool,
    }

    /// What every run takes.
    pub struct Options {
        /// The sandbox's extended memory in MiB. Without it, the config's or else 1024.
        extmem_mb: Option<u32> = None,
        /// Its memory window in MiB. Without it, the config's or else 256.
        window_mb: Option<u32> = None,
        /// Libraries that may not be opened, besides those in the config.
        deny_libs: Option<Vec<String>> = None,
        /// A label for the run, which gets a unique ending. Without it, the file's name.
        name: Option<String> = None,
        /// The task priority, kept within -20 and 0. Without it, -2.
        priority: Option<i32> = None,
        /// The drawer to run in.
        cwd: Option<String> = None,
        /// The most output to return, up to 1048576 bytes. The rest stays for exec_output.
        max_bytes: u32 = 1 << 20,
        /// Where to look for SandboxVM first. Without it, where the config says.
        sandboxvm_path: Option<String> = None,
    }

    /// Runs one program.
    pub struct RunGuest {
        /// The program's path on the Amiga.
        guest: String,
        /// Its arguments, each one piece of text. `$` and backquotes are refused.
        args: Option<Vec<String>> = None,
        /// The sandbox.
        options: Inline<Options>,
        /// The time after which it is stopped.
        timeout_s: Millis = Millis(120_000),
    }

    /// Starts a driver, and then a test.
    pub struct RunDriver {
        /// The path of the .library or .device on the Amiga.
        driver: String,
        /// A program to run in the same sandbox once the driver is up. It can open the driver by name.
        test: Option<String> = None,
        /// The test's arguments, each one piece of text. `$` and backquotes are refused.
        args: Option<Vec<String>> = None,
        /// The sandbox.
        options: Inline<Options>,
        /// The time after which it is stopped.
        timeout_s: Millis = Millis(120_000),
    }

    /// A run that has ended.
    pub struct Ran {
        /// The program or driver.
        guest: String,
        /// SandboxVM's return code. Go by end_reason, since its versions code a trap differently.
        exit_code: i32,
        /// How it ended, and what it printed.
        report: Inline<Sandbox>,
        /// The job.
        job: Inline<Process>,
    }

    /// SandboxVM's own process.
    pub struct Process {
        /// Its job, for exec_output.
        job_id: u32,
        /// Its command line.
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

    /// What became of one program of a batch.
    pub struct Entry {
        /// Its path.
        guest: String,
        /// Its return code, or minus the vector of its trap; -1 if that is not known.
        exit_code: i32,
        /// Whether its code is known. Only the kernel's debug buffer has it.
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
        /// Whether the kernel's debug buffer still takes text.
        ring_usable: bool,
        /// The job.
        job: Inline<Process>,
    }

    /// Asks for [`LastTrap`].
    pub struct GetLastTrap {
        /// Pass over a trap that is known to be older. Only those of this daemon's jobs have a known age.
        since_s: Millis = Millis(60_000),
        /// The most lines of the report to return, up to 10000.
        max_lines: u32 = 500,
        /// How often to look, up to 20, since a report can come late.
        retry_count: u32 = 3,
        /// The pause between two looks, up to 5 seconds.
        retry_delay_s: Millis = Millis(200),
        /// Only a trap of the run with this name, as its result gave it, however old.
        name: Option<String> = None,
    }

    /// SandboxVM's latest trap report.
    pub struct LastTrap {
        /// Whether there is one.
        found: bool,
        /// The kind of exception.
        trap_kind: Option<TrapKind>,
        /// kmod_libcall_null4 for a known limit of SandboxVM that is no bug of the program.
        fingerprint: Option<String>,
        /// The exception's vector, such as 0x300.
        traptype_hex: Option<String>,
        /// The report as SandboxVM printed it.
        raw_lines: Vec<String>,
        /// When the buffer was read, in the Amiga's local time.
        captured_at: Option<String>,
        /// How often it was read.
        attempts: u32,
        /// Whether the kernel's debug buffer still takes text. If not, a later trap would not show.
        ring_usable: bool,
        /// The run that it belongs to, if a daemon started that.
        name: Option<String>,
        /// How long ago that run ended, if this daemon still has its job.
        age_s: Option<Millis>,
        /// Whether the report has more lines.
        truncated: bool,
        /// What else to know.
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
