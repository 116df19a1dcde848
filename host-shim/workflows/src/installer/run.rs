//! `installer_run` and `installer_install_x5000`: staging, and then following the daemon's job.

use std::time::Instant;

use fleet_client::link::{DaemonLink, Watcher};
use fleet_client::tool::{HostTool, ToolContext};
use protocol::messages::exec::Stop;
use protocol::messages::installer::{Checks, GetStatus, Report, Run, Standing};
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Error, ErrorCode, Result, record};

use super::stage::stage;
use super::survey::InstallRequest;

const POLL_MS: u64 = 250;
/// How long a cancelled job may take to end. It first flushes what it has written.
const STOP_TIMEOUT: Millis = Millis(30_000);

record! {
    pub struct RunInstaller {
        /// X5000, A1222, AmigaOne, PegasosII or Sam460. Without it, the config's, or the one whose disc is there.
        machine: Option<String> = None,
        /// The rest.
        options: Inline<InstallX5000>,
    }

    /// The parameters of `installer_install_x5000`, which are those of `installer_run` without `machine`.
    pub struct InstallX5000 {
        /// The blank volume, such as DH1:. This, iso_filename and sources_dir can be set in the config's [defaults].
        dest_volume: Option<String> = None,
        /// The name of the disc's image, if there are several.
        iso_filename: Option<String> = None,
        /// The folder of media on this computer. Without it, what is staged on the volume is used.
        sources_dir: Option<String> = None,
        /// Only check, and list the steps.
        dry_run: bool = true,
        /// Must be true for a real run.
        confirm: bool = false,
        /// How long to follow the job once the media are staged. Then the answer is "running", and the job goes on.
        wait_s: Millis = Millis(7_200_000),
        /// Also install the SerialShell that is among the media. It gives anybody on the network a shell.
        serial_shell: bool = false,
    }
}

impl HostTool for RunInstaller {
    type Reply = Report;
    const TITLE: &str = "installer.run";
    const DESCRIPTION: &str = "\
        Installs AmigaOS 4.1 Final Edition, its updates and MCPd on a blank volume, or finishes an install that was cut \
        short. It only checks and lists the steps unless dry_run is false and confirm is true. A real run stages the \
        media and follows a job on the Amiga, which goes on without this computer (see installer_status). If it \
        fails, the call is an error.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();
    const WRITING_PARAMETERS: &[&str] = &["confirm"];

    async fn run(self, call: ToolContext<'_>) -> Result<Report> {
        let InstallX5000 { dest_volume, iso_filename, sources_dir, dry_run, confirm, wait_s, serial_shell } =
            self.options.0;
        if !dry_run && !confirm {
            return Err(Error::invalid("confirm", "A real install needs confirmation")
                .hint("Repeat the call with confirm: true if you mean it"));
        }
        let mut install = InstallRequest::new(call, [dest_volume, self.machine, iso_filename, sources_dir])?;
        install.serial_shell = serial_shell;
        let link = super::common::link(call).await?;
        if dry_run {
            return dry_run_only(link, install, call.watcher).await;
        }
        let staged_bytes = match install.sources_dir {
            Some(_) => stage(call, install.survey(link, call.watcher).await?).await?.total_bytes,
            None => 0,
        };
        if call.watcher.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        // The request to start is never cancelled, since its reply has the id that is needed to stop the job.
        let start = Run { choice: Inline(install.choice), dry_run, confirm, serial_shell, ..Run::default() };
        let report = link.call(&start, &Watcher::default()).await?;
        as_outcome(follow(link, report, wait_s, staged_bytes, call.watcher).await?)
    }
}

impl HostTool for InstallX5000 {
    type Reply = Report;
    const TITLE: &str = "installer.install_x5000";
    const DESCRIPTION: &str = "installer_run for the X5000.";
    const TRAITS: Traits = RunInstaller::TRAITS;
    const WRITING_PARAMETERS: &[&str] = RunInstaller::WRITING_PARAMETERS;

    async fn run(self, call: ToolContext<'_>) -> Result<Report> {
        RunInstaller { machine: Some("X5000".into()), options: Inline(self) }.run(call).await
    }
}

/// Makes the checks and lists the steps, counting the files of this computer as staged.
async fn dry_run_only(link: &DaemonLink, mut install: InstallRequest, watcher: &Watcher) -> Result<Report> {
    let serial_shell = install.serial_shell;
    if install.sources_dir.is_none() {
        return link
            .call(&Run { choice: Inline(install.choice), dry_run: true, serial_shell, ..Run::default() }, watcher)
            .await;
    }
    let survey = install.survey(link, watcher).await?;
    let incoming = survey.incoming();
    let Checks { machine, checks, error, .. } = survey.checks;
    let report = match error {
        None => {
            link.call(
                &Run { choice: Inline(install.choice), dry_run: true, incoming, serial_shell, ..Run::default() },
                watcher,
            )
            .await?
        }
        error => Report {
            machine: machine.unwrap_or_default(),
            overall: Standing::FAIL,
            failed_step: Some("preflight".into()),
            error,
            dry_run: true,
            ..Report::default()
        },
    };
    Ok(Report { checks, ..report })
}

/// Polls the install and reports its progress, until it ends or `wait` is over.
///
/// Cancelling the call stops the job. A call that is dropped, or loses the link, leaves it running.
async fn follow(
    link: &DaemonLink,
    mut report: Report,
    wait: Millis,
    staged_bytes: u64,
    watcher: &Watcher,
) -> Result<Report> {
    let started = Instant::now();
    let job_id = report.job_id.unwrap_or_default();
    loop {
        let left_ms = wait.0.saturating_sub(started.elapsed().as_millis() as u64);
        if let Some(step) = report.steps.iter().rfind(|step| step.status != Standing::PLANNED) {
            watcher.for_step(&step.name, staged_bytes, 0).report(report.done_bytes, Some(report.total_bytes));
        }
        if report.overall != Standing::RUNNING {
            return Ok(report);
        }
        let mut wait_s = Millis(left_ms.min(POLL_MS));
        if watcher.cancel.is_cancelled() {
            link.call(&Stop { job_id, wait_s: STOP_TIMEOUT }, &Watcher::default()).await?;
            wait_s = Millis(0);
        }
        let is_last = wait_s.0 == 0;
        report = link.call(&GetStatus { wait_s }, &Watcher::default()).await.map_err(|error| lost(job_id, error))?;
        if report.job_id != Some(job_id) {
            return Err(lost(job_id, Error::new(ErrorCode::FAILED, "Another install has begun since")));
        }
        if is_last {
            return Ok(report);
        }
    }
}

/// The error for an install that can no longer be followed.
fn lost(job_id: u32, error: Error) -> Error {
    let hint = match error.code {
        // The daemon has restarted, or has begun another install, so this one is over.
        ErrorCode::NOT_FOUND | ErrorCode::FAILED => {
            "Check the volume with installer_verify. The same call finishes an install that was cut short"
        }
        _ => "It goes on while the Amiga runs: ask installer_status. After a restart, the same call finishes it",
    };
    let message = format!("The install, job {job_id}, cannot be followed further. {}", error.message);
    Error { message, ..error }.hint(hint)
}

/// Turns a failed install into an error. A caller that overlooked a field of the result would boot half a system.
fn as_outcome(report: Report) -> Result<Report> {
    let Some(error) = report.error else { return Ok(report) };
    let step = report.failed_step.unwrap_or_default();
    Err(Error { message: format!("The install failed at the step {step}. {}", error.message), ..error })
}
