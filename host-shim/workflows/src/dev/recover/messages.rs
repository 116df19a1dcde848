//! The parameters and the result of `dev_recover`.

use fleet_machines::health::HealthState;
use protocol::wire::Millis;
use protocol::{named, record};

named! {
    /// The most drastic kind of step that a recovery may take.
    pub enum Level {
        /// Break jobs.
        BREAK = 0 "break",
        /// Also flush and reboot.
        REBOOT = 1 "reboot",
        /// Also restart QEMU or cycle the power.
        RESTART = 2 "restart",
    }

    /// What one step of a recovery does.
    pub enum RecoveryAction {
        WAIT = 0 "wait",
        CTRL_C = 1 "ctrl_c",
        FORCE = 3 "force",
        FLUSH = 4 "flush",
        REBOOT = 5 "reboot",
        STOP_QEMU = 6 "stop_qemu",
        START_QEMU = 7 "start_qemu",
        POWER_OFF = 8 "power_off",
        POWER_ON = 9 "power_on",
    }
}

record! {
    /// The tool `dev_recover`.
    pub struct Recover {
        /// How far it may go. break only ends jobs; reboot also flushes and reboots; restart also restarts QEMU or
        /// cycles the power, which loses what a frozen machine has not written.
        up_to: Level = Level::BREAK,
        /// The one job to end. Without it, all your running or crashed jobs.
        job_id: Option<u32> = None,
        /// Reboot or restart even if no job is left, as for a library that will not unload. up_to must allow it.
        anyway: bool = false,
        /// Change nothing, and list the steps it would take.
        dry_run: bool = false,
        /// How long the daemon gets to answer, and a job to end. Up to 600.
        patience_s: Millis = Millis(10_000),
        /// The longest this machine takes to boot, up to 3600. One that stays silent for this long counts as frozen.
        boot_s: Millis = Millis(180_000),
        /// How long a board stays off, up to 30.
        min_off_s: Millis = Millis(15_000),
        /// Go on even if a volume fails to flush.
        force: bool = false,
        /// Also break other callers' jobs, and restart the machine while those run.
        all_jobs: bool = false,
    }

    /// One step of a recovery.
    pub struct RecoveryStep {
        /// What was done.
        action: RecoveryAction,
        /// Why.
        why: String,
        /// Its result. Null in a dry run.
        outcome: Option<String>,
    }

    /// The result of `dev_recover`.
    pub struct Recovered {
        /// Whether the daemon answers and the jobs are gone. In a dry run, whether that is so already.
        recovered: bool,
        /// The machine's state at first.
        found: String,
        /// Each step in order. Empty if nothing was needed or allowed.
        steps: Vec<RecoveryStep>,
        /// Its last known state, as in fleet_target_status.
        state: HealthState,
        /// What is still wrong, and what to do about it.
        remains: Option<String>,
        /// Whether the steps were only listed.
        dry_run: bool,
        /// How long it all took.
        elapsed_s: Millis,
    }
}
