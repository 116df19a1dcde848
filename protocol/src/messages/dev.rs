//! Running a build that is already on the Amiga.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::debug::Crash;
use super::exec;
use super::sandbox::{Probe, TrapKind};
use super::sys::{Expunged, Expunging};
use crate::wire::Millis;
use crate::{Error, ErrorCode, Result, check_range, named, record, shell};

named! {
    /// Whether a build runs in the sandbox.
    pub enum Sandboxing {
        /// In the sandbox if SandboxVM is installed and can run the program.
        AUTO = 0 "auto",
        /// In the sandbox, or not at all.
        ALWAYS = 1 "always",
        /// Never in the sandbox.
        NEVER = 2 "never",
    }

    /// How a run has ended.
    pub enum Outcome {
        /// It returned 0.
        PASSED = 0 "passed",
        /// It returned something else, printed too much, or the sandbox ended it.
        FAILED = 1 "failed",
        /// It trapped, or a program that it started did.
        CRASHED = 2 "crashed",
        /// It has not ended yet.
        RUNNING = 3 "running",
        /// It was stopped at its time limit.
        TIMED_OUT = 4 "timed_out",
    }
}

record! {
    /// Prepares and runs a program, a script or a command.
    pub struct Run {
        /// An AmigaDOS command line to run in place of `program`, never in the sandbox.
        command: Option<String> = None,
        /// The program or script: a whole path, or one inside `cwd`. Its protection bits are set so that it can run.
        program: Option<String> = None,
        /// The drawer to run in.
        cwd: Option<String> = None,
        /// Its arguments, each of which stays one piece of text.
        args: Option<Vec<String>> = None,
        /// Text for its standard input.
        stdin: Option<String> = None,
        /// Its stack size in bytes, if not 65536.
        stack: Option<u32> = None,
        /// The task priority, kept within -20 and 0. Without it, -2.
        priority: Option<i32> = None,
        /// How long to wait for its end. It runs on afterwards.
        timeout_s: Millis = Millis(60_000),
        /// Stop it once it has run this long.
        time_limit_s: Option<Millis> = None,
        /// The most output to return, up to 1048576 bytes.
        max_bytes: u32 = 65_536,
        /// Libraries and devices to remove from memory first. Nothing is run if one of them stays.
        flush: Vec<String> = Vec::<String>::new(),
        /// Those of `flush` that may stay in memory.
        may_stay: Vec<String> = Vec::<String>::new(),
        /// auto, always or never. auto uses SandboxVM for an ELF program that is given no stdin and no stack.
        sandbox: Sandboxing = Sandboxing::AUTO,
        /// The sandbox's extended memory in MiB.
        sandbox_extmem_mb: Option<u32> = None,
        /// The sandbox's memory window in MiB.
        sandbox_window_mb: Option<u32> = None,
        /// Libraries that the sandboxed program may not open.
        sandbox_deny_libs: Option<Vec<String>> = None,
        /// Where to look for SandboxVM first.
        sandboxvm_path: Option<String> = None,
    }

    /// How the run went.
    pub struct Ran {
        /// passed, failed, crashed, running or timed_out.
        outcome: Outcome,
        /// What happened, in one sentence.
        summary: String,
        /// Its return code.
        exit_code: Option<i32>,
        /// What it has printed, errors included.
        output: String,
        /// Whether there is more; read it with exec_output.
        truncated: bool,
        /// How much less memory is free after its end. Libraries that it loaded, its output and other programs count too.
        leaked_bytes: Option<u64>,
        /// What became of the old libraries and devices.
        flushed: Vec<Expunged>,
        /// Whether it ran inside SandboxVM.
        sandboxed: bool,
        /// Its job.
        job_id: u32,
        /// How long it ran.
        elapsed_ms: u64,
        /// What else to know.
        notes: Vec<String>,
        /// Outside the sandbox, its crash or that of a program that it started.
        crash: Option<Crash>,
        /// In the sandbox, the kind of its trap.
        trap_kind: Option<TrapKind>,
        /// In the sandbox, SandboxVM's report of its trap.
        trap_lines: Vec<String>,
    }
}

impl Run {
    /// Whether SandboxVM could run this. `is_elf` says whether `program` is an ELF file.
    pub fn suits_sandbox(&self, is_elf: bool) -> bool {
        is_elf && self.stdin.is_none() && self.stack.is_none()
    }

    /// Checks the parameters that need no file. A host does this too, to refuse a call before it sends anything.
    pub fn validate(&self) -> Result<()> {
        if self.program.is_some() == self.command.is_some() {
            return Err(Error::invalid("command", "Give `program` or `command`, not both"));
        }
        for argument in self.args.iter().flatten() {
            shell::push_word(&mut String::new(), argument)?;
        }
        check_range("max_bytes", self.max_bytes, 0..=exec::MAX_OUTPUT_BYTES)?;
        if let Some(stack) = self.stack {
            check_range("stack", stack, exec::STACK_SIZES)?;
        }
        exec::check_time_limit(self.time_limit_s)
    }

    /// Refuses `sandbox: always` for what SandboxVM could not run.
    pub fn validate_sandbox(&self, is_elf: bool) -> Result<()> {
        if self.sandbox == Sandboxing::ALWAYS && !self.suits_sandbox(is_elf) {
            return Err(Error::invalid("sandbox", "The sandbox runs only an ELF program, with no stdin and no stack"));
        }
        Ok(())
    }

    /// Fails if a library of `flush` is still in memory and may not stay, since the program would run with its old code.
    pub fn check_flushed(&self, library: &Expunged) -> Result<()> {
        let name = &library.name;
        let may_stay = self.may_stay.iter().any(|other| other.eq_ignore_ascii_case(name));
        let reason = match library.state {
            Expunging::IN_USE if !may_stay => format!("it is still open {} times", library.open_count),
            Expunging::REFUSED if !may_stay => "it refuses to be expunged".into(),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorCode::IN_USE, format!("Nothing was run: the {name} in memory stays, since {reason}"))
            .about(name)
            .hint("Quit what uses it, or restart the machine. If it is the right one, name it in may_stay"))
    }

    /// The job that runs `command` with these options.
    pub fn into_job(self, command: String, sandbox: bool) -> exec::Run {
        let defaults = exec::Run::default();
        exec::Run {
            command,
            sandbox,
            args: self.args,
            cwd: self.cwd,
            stdin: self.stdin,
            stack: self.stack.unwrap_or(defaults.stack),
            priority: self.priority,
            timeout_s: self.timeout_s,
            time_limit_s: self.time_limit_s,
            max_bytes: self.max_bytes,
            sandbox_extmem_mb: self.sandbox_extmem_mb,
            sandbox_window_mb: self.sandbox_window_mb,
            sandbox_deny_libs: self.sandbox_deny_libs,
            sandboxvm_path: self.sandboxvm_path,
            ..defaults
        }
    }
}

/// The path of a program as the first word of a command line.
pub fn as_command(program: &str) -> Result<String> {
    let mut command = String::new();
    shell::push_word(&mut command, program)
        .map_err(|error| error.about("program").hint("Rename the program or its drawer"))?;
    Ok(command)
}

/// The error for `sandbox: always` on a machine where the probe has found no sandbox.
pub fn no_sandbox(probe: Probe) -> Error {
    Error::new(ErrorCode::NOT_CAPABLE, "SandboxVM cannot be used here, so nothing was run")
        .hint(probe.hint.unwrap_or_default())
}
