//! Installing AmigaOS on another volume.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

pub use super::discs::*;
pub use super::kicklayout::*;
use crate::wire::{Inline, Millis};
use crate::{named, record};

named! {
    /// How a check came out. A greater number is worse.
    pub enum Verdict {
        /// The check has passed.
        OK = 0 "ok",
        /// The install can go ahead.
        WARN = 1 "warn",
        /// The install cannot go ahead.
        FAIL = 2 "fail",
    }

    /// How far a step, or a whole install, has got.
    pub enum Standing {
        /// It has not begun.
        PLANNED = 0 "planned",
        /// It is under way.
        RUNNING = 1 "running",
        /// It is done.
        OK = 2 "ok",
        /// There was nothing to do.
        SKIPPED = 3 "skipped",
        /// It failed, or was cancelled.
        FAIL = 4 "fail",
    }
}

record! {
    /// What to install, and where.
    pub struct Choice {
        /// The blank volume, such as DH1:. The media lie in its drawer tmp.
        dest_volume: String,
        /// X5000, A1222, AmigaOne, PegasosII or Sam460. Without it, the one whose disc is there.
        machine: Option<String> = None,
        /// The disc's image, if there are several.
        iso_filename: Option<String> = None,
    }

    /// A file that a host has yet to stage.
    pub struct Incoming {
        /// Its name.
        name: String,
        /// Its length.
        size: u64,
        /// For an archive, the length of all that it holds.
        unpacked_size: u64,
    }

    /// Asks for [`Checks`].
    pub struct Preflight {
        /// What to install, and where.
        choice: Inline<Choice>,
        /// Files that will be sent, in place of any of their names. With any, the media are not read.
        incoming: Vec<Incoming> = Vec::<Incoming>::new(),
    }

    /// Asks for [`Surveyed`].
    pub struct Survey {
        /// What to install, and where.
        choice: Inline<Choice>,
        /// Every file in the host's folder that could be install media.
        offered: Vec<Incoming> = Vec::<Incoming>::new(),
        /// Whether SerialShell is to be installed too.
        serial_shell: bool = false,
        /// The wanted files that still have to be sent. A host gives it in a second call, once it has compared them.
        incoming: Option<Vec<Incoming>> = None,
    }

    /// An offered file that the install needs.
    pub struct WantedFile {
        /// iso, update, enhancer, extra, daemon or optional.
        role: String,
        /// Its name in the recipe, which may differ in case from the offered one.
        name: String,
        /// Where it has to be put.
        staged_path: String,
        /// The length of the file that is there now, if there is one.
        staged_size: Option<u64>,
    }

    /// Whether an install from the offered files can go ahead, and which of them it needs.
    pub struct Surveyed {
        /// The preflight.
        checks: Checks,
        /// The files to compare and send. Null if `checks` is final: a check has failed, or `incoming` was given.
        wanted: Option<Vec<WantedFile>>,
    }

    /// One check.
    pub struct Check {
        /// Such as dest_not_system.
        name: String,
        /// ok, warn or fail.
        status: Verdict,
        /// What was found, and what to do.
        detail: String,
    }

    /// Whether an install can go ahead.
    pub struct Checks {
        /// The volume.
        dest_volume: String,
        /// The machine, if it is known.
        machine: Option<String>,
        /// The disc's image, if it is known.
        iso: Option<String>,
        /// The worst of the checks.
        overall: Verdict,
        /// The checks, as far as they could be made.
        checks: Vec<Check>,
        /// The media that are not there.
        missing_files: Vec<String>,
        /// What is on the volume and must not be.
        forbidden_entries_present: Vec<String>,
        /// The outcome in a sentence.
        summary: String,
        /// Whether the volume holds an install that was cut short, which a run would finish.
        resumes: bool,
        /// The error of the first failed check, and what to do.
        error: Option<crate::Error>,
    }

    /// Starts an install as a job, or finishes one that was cut short.
    pub struct Run {
        /// What to install, and where.
        choice: Inline<Choice>,
        /// Only check, and list the steps.
        dry_run: bool = true,
        /// Must be true for a real run.
        confirm: bool = false,
        /// How long to wait for its end. The job goes on afterwards.
        wait_s: Millis = Millis(0),
        /// For a dry run, files to count as staged.
        incoming: Vec<Incoming> = Vec::<Incoming>::new(),
        /// Also install the staged SerialShell, which gives anybody on the network a shell.
        serial_shell: bool = false,
    }

    /// Asks for the [`Report`] of the daemon's latest install.
    pub struct GetStatus {
        /// How long to wait for its end first.
        wait_s: Millis = Millis(0),
    }

    /// One step of an install.
    pub struct Step {
        /// Such as copy_base_os.
        name: String,
        /// What it does.
        doc: String,
        /// planned, running, ok, skipped or fail.
        status: Standing,
        /// How long it took.
        duration_s: Millis,
        /// What it writes, and what optional files the media lack.
        output: Option<String>,
        /// Why it failed.
        error: Option<String>,
    }

    /// An install, or its plan.
    pub struct Report {
        /// The machine.
        machine: String,
        /// What is installed, and where.
        description: String,
        /// planned, running, ok or fail.
        overall: Standing,
        /// How long it has taken.
        total_duration_s: Millis,
        /// The steps, in order.
        steps: Vec<Step>,
        /// The step that failed.
        failed_step: Option<String>,
        /// Why it failed, and what to do.
        error: Option<crate::Error>,
        /// Whether nothing was written.
        dry_run: bool,
        /// Its job, which exec_kill cancels.
        job_id: Option<u32>,
        /// How many bytes are written.
        done_bytes: u64,
        /// How many there are to write, as far as that is known yet.
        total_bytes: u64,
        /// How many of those bytes an earlier, interrupted run had already written.
        resumed_bytes: u64,
        /// The preflight.
        checks: Vec<Check>,
    }

    /// Asks for [`Verified`].
    pub struct Verify {
        /// The volume. Without it, `dest_volume` of the config's `[defaults]`.
        dest_volume: Option<String> = None,
        /// The machine, if the install's journal is gone.
        machine: Option<String> = None,
        /// More paths below the volume that must exist.
        extra_paths: Option<Vec<String>> = None,
        /// Also give the SHA-256 of the listed files.
        check_sha256: bool = false,
    }

    /// One path that was checked.
    pub struct VerifiedPath {
        /// The path below the volume.
        path: String,
        /// Whether it exists.
        present: bool,
        /// Its SHA-256, if that was asked for.
        sha256: Option<String>,
        /// Always null: the journal has another checksum.
        expected_sha256: Option<String>,
        /// Always null, for the same reason.
        sha256_ok: Option<bool>,
        /// What is wrong with it.
        error: Option<String>,
    }

    /// Whether an install is complete and intact.
    pub struct Verified {
        /// The volume.
        dest_volume: String,
        /// The machine.
        machine: String,
        /// ok, fail, or warn if without a journal the contents could not be checked.
        overall: Verdict,
        /// How many paths were checked.
        total: u32,
        /// How many exist.
        present: u32,
        /// How many do not.
        missing: u32,
        /// How many have other contents than were installed.
        sha256_mismatch: u32,
        /// How many could not be read.
        unreadable: u32,
        /// The system's key paths, the extra ones, and the first 200 others with which something is wrong.
        entries: Vec<VerifiedPath>,
        /// The outcome in a sentence.
        summary: String,
    }

    /// The keys that the daemon on another volume will accept.
    pub struct Paired {
        /// The names of its keys.
        keys: Vec<String>,
    }

    /// Pairs the daemon of the system on another volume.
    pub struct Pair {
        /// The volume. Without it, `dest_volume` of the config's `[defaults]`.
        dest_volume: Option<String> = None,
    }
}

impl Checks {
    /// Adds a check, and makes `overall` at least as bad as it.
    pub fn add(&mut self, check: Check) {
        self.overall = Verdict(self.overall.0.max(check.status.0));
        self.checks.push(check);
    }

    /// Adds a check that has failed, and makes its error the outcome.
    pub fn fail(&mut self, name: &str, error: crate::Error) {
        self.summary = error.to_string();
        self.add(Check { name: name.into(), status: Verdict::FAIL, detail: error.to_string() });
        self.error = Some(error);
    }
}
