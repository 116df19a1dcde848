//! Checking, starting, following and verifying an install.

use alloc::boxed::Box;
use alloc::format;

use protocol::messages::exec::JobState;
use protocol::messages::installer::{
    Checks, GetStatus, Pair, Paired, Preflight, Report, Run, Standing, Verified, Verify,
};
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::Explain;
use crate::base::limits;
use crate::runtime::dispatch::Later;
use crate::runtime::jobs::own_job;
use crate::runtime::jobs::table::own_work::OwnWorkKind;
use crate::runtime::worker::Context;
use crate::services::installer::{self, Destination, job, report};

/// Makes the checks, unless an install is running.
fn run_preflight(
    context: &mut Context<'_>,
    request: &Preflight,
    serial_shell: bool,
    reads_media: bool,
) -> Result<installer::preflight::Preflight> {
    if let Some(job) = context.tables(|tables| tables.jobs.own_work(OwnWorkKind::Install).pop()) {
        return Err(Error::new(ErrorCode::BUSY, format!("An install is running, as job {job}"))
            .hint("Follow it with installer_status, or cancel it with exec_kill"));
    }
    context.need_memory(limits::INSTALL_MEMORY)?;
    let os = context.os;
    let mut checkpoints = 0;
    let found = installer::preflight::Preflight::run(
        os,
        &request.choice.0,
        &request.incoming,
        serial_shell,
        reads_media,
        &mut || {
            checkpoints += 1;
            context.checkpoint(checkpoints, None)
        },
    );
    context.check_abort()?;
    Ok(found)
}

pub fn preflight(context: &mut Context<'_>, request: Preflight) -> Result<Checks> {
    Ok(run_preflight(context, &request, false, true)?.checks)
}

pub fn run(context: &mut Context<'_>, request: Run) -> Result<Later<Report>> {
    let Run { choice, dry_run, confirm, wait_s, mut incoming, serial_shell } = request;
    if !dry_run && !confirm {
        return Err(Error::invalid("confirm", "A real install needs confirmation")
            .hint("Repeat the call with confirm: true if you mean it"));
    }
    if !dry_run {
        incoming.clear();
    }
    let found = run_preflight(context, &Preflight { choice, incoming }, serial_shell, dry_run)?;
    let report = found.report(dry_run);
    let Some(cleared) = found.cleared.filter(|_| !dry_run) else { return Ok(Later::Now(report)) };

    let caller = context.key().cloned();
    let mut first_report = report.clone();
    let name = format!("Install {}", report.description);
    let work = move |job: &mut own_job::OwnJob<'_, '_>| {
        let report = Report { job_id: Some(job.id), ..report };
        job::run(job, &cleared, caller.as_ref(), report)
    };
    own_job::start(context, OwnWorkKind::Install, &name, Box::new(work), move |tables, id| {
        first_report.job_id = Some(id);
        tables.install = Some(first_report);
    })?;
    status(context, GetStatus { wait_s })
}

pub fn status(context: &mut Context<'_>, GetStatus { wait_s }: GetStatus) -> Result<Later<Report>> {
    let none = || {
        Error::new(ErrorCode::NOT_FOUND, "This daemon has run no install since it started")
            .hint("installer_preflight says whether a volume holds one that was cut short")
    };
    let id = context.tables(|tables| tables.install.as_ref()?.job_id).ok_or_else(none)?;
    Ok(Later::after_job(id, wait_s, move |context| {
        let (report, job) = context.tables(|tables| {
            let report = tables.install.clone();
            let job = report.as_ref().and_then(|report| tables.jobs.status(report.job_id?).ok());
            (report, job.map(|status| status.job.0))
        });
        let mut report = report.ok_or_else(none)?;
        match job.filter(|job| job.state == JobState::RUNNING) {
            _ if report.overall != Standing::RUNNING => {}
            Some(job) => {
                report.total_duration_s.0 = job.elapsed_ms;
                if let Some(progress) = job.progress {
                    report.done_bytes = report.done_bytes.max(progress.done_bytes);
                    report.total_bytes = report.total_bytes.max(progress.total_bytes);
                }
            }
            // The job has ended without finishing its report.
            None => {
                let step = report.steps.iter().position(|step| step.status == Standing::RUNNING).unwrap_or_default();
                let died = Error::new(ErrorCode::INTERNAL, "The install ran out of memory, or hit a bug");
                report::fail(&mut report, step, died.hint("sys_debug_ring has the cause. The same call resumes it"));
            }
        }
        Ok(report)
    }))
}

pub fn verify(context: &mut Context<'_>, request: Verify) -> Result<Verified> {
    installer::verify::verify(context, request)
}

pub fn pair(context: &mut Context<'_>, Pair { dest_volume }: Pair) -> Result<Paired> {
    let os = context.os;
    let destination = Destination::find(os, dest_volume.as_deref())?;
    if destination.is_boot_volume(os)? {
        return Err(Error::invalid("dest_volume", "That is this daemon's own volume").hint("Use keys_add"));
    }
    let daemon = destination.at(installer_payload::daemon::HOME.as_bytes()).join(b"MCPd");
    os.examine(&daemon).or_cannot("pair", &daemon)?;
    Ok(Paired { keys: destination.pair(os, context.key())? })
}
