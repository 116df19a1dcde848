//! The job that carries out an install, step by step, and keeps its report up to date.

use alloc::format;

use protocol::messages::installer::{Check, Report, Standing, Verdict};
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result};

use super::cleared::ClearedInstall;
use super::journal::{self, Appender, Journal, JournalComparison, JournalLine};
use super::plan::{InstallPlan, PlanNode};
use super::planner;
use super::report::{describe, fail, incomplete_media_warning};
use super::writing::{self, PlanWriter};
use crate::platform::{FileKind, Platform};
use crate::runtime::config::keys::NamedKey;
use crate::runtime::jobs::own_job::OwnJob;

/// The data is flushed and the journal written after this many bytes or files, which bounds what a power cut loses.
const BYTES_PER_COMMIT: u64 = 32 << 20;
const FILES_PER_COMMIT: usize = 500;
/// The name of the report's warning that a resumed install has set changed files aside.
const SET_ASIDE: &str = "files_set_aside";

/// An install in progress.
struct RunningInstall<'a, 'b, 'c> {
    job: &'a mut OwnJob<'b, 'c>,
    os: &'a dyn Platform,
    report: Report,
    /// The index of the current step in `report.steps`.
    step: usize,
    started_ms: u64,
}

/// Runs an install that has passed its checks, and publishes the final report whether it succeeds or not.
pub fn run(
    job: &mut OwnJob<'_, '_>,
    cleared: &ClearedInstall,
    caller: Option<&NamedKey>,
    report: Report,
) -> Result<()> {
    let os = job.context.os;
    let mut install = RunningInstall { job, os, report, step: 0, started_ms: os.uptime_ms() };
    let outcome = install.all_steps(cleared, caller).map_err(|error| match error.code {
        ErrorCode::CANCELLED => error.hint("Repeat the same installer_run to resume"),
        _ => error,
    });
    match &outcome {
        Ok(()) => install.report.overall = Standing::OK,
        Err(error) => fail(&mut install.report, install.step, error.clone()),
    }
    install.publish();
    outcome
}

impl RunningInstall<'_, '_, '_> {
    /// Copies the report into the daemon's tables, where other calls can read it.
    fn publish(&mut self) {
        self.report.total_duration_s = Millis(self.os.uptime_ms() - self.started_ms);
        let report = self.report.clone();
        self.job.context.tables(|tables| tables.install = Some(report));
    }

    /// Counts `bytes` as done and reports progress. It fails once the job is to stop, so `advance(0)` checks for that.
    fn advance(&mut self, bytes: usize) -> Result<()> {
        self.report.done_bytes += bytes as u64;
        let Report { steps, done_bytes, total_bytes, .. } = &self.report;
        self.job.progress(&steps[self.step].name, *done_bytes, *total_bytes)
    }

    /// Runs `work` as the report's next step. If `work` returns false it had nothing to do, and the step is "skipped".
    fn step(&mut self, work: &mut dyn FnMut(&mut Self) -> Result<bool>) -> Result<()> {
        self.step += 1;
        self.report.steps[self.step].status = Standing::RUNNING;
        self.publish();
        let started_ms = self.os.uptime_ms();
        let outcome = self.advance(0).and_then(|()| work(self));
        let step = &mut self.report.steps[self.step];
        step.duration_s = Millis(self.os.uptime_ms() - started_ms);
        step.status = if outcome? { Standing::OK } else { Standing::SKIPPED };
        self.job.print(&format!("{}: {}", step.name, step.output.as_deref().unwrap_or(step.status.name())));
        Ok(())
    }

    /// Runs the steps, which must come in the order of `report.steps`.
    fn all_steps(&mut self, cleared: &ClearedInstall, caller: Option<&NamedKey>) -> Result<()> {
        let (os, destination) = (self.os, &cleared.destination);
        let image = cleared.disc.image(destination);
        // Claim the journal, since a restart waits until claimed files are released.
        self.job.context.claim(&journal::path(destination))?;

        // Unpack the disc image, unless it came unpacked or an earlier run has done that.
        self.step(&mut |install| {
            if os.examine(&image).is_ok() || !cleared.disc.is_packed() {
                return Ok(false);
            }
            writing::clear_scratch(os, destination)?;
            let needed = cleared.max_room_needed(os, &mut || install.advance(0))?;
            cleared.require_room(os, needed, false)?;
            let (archive, content) = writing::packed_image(os, &cleared.disc.path(destination))?;
            install.report.total_bytes = content.size;
            writing::unpack_image(os, destination, (archive, content), &image, &mut |bytes| install.advance(bytes))?;
            Ok(true)
        })?;

        // Plan what to write, and check that it fits.
        let mut plan = InstallPlan::default();
        self.step(&mut |install| {
            plan = planner::plan(os, cleared, &image, &mut || install.advance(0))
                .map_err(|error| cleared.with_staged_disc_name(error))?;
            describe(&mut install.report, &plan);
            install.report.checks.extend(incomplete_media_warning(&plan));
            install.report.steps[install.step].output = Some(cleared.require_room(os, plan.room(), true)?);
            Ok(true)
        })?;

        // Find the files that an earlier run has written, and write the rest.
        let order = plan.in_order();
        let mut resumed = None;
        self.step(&mut |install| {
            let (journal, done) = install.resume(cleared, &plan, &order)?;
            resumed = Some((journal, done));
            Ok(done > 0)
        })?;
        let Some((mut journal, done)) = resumed else { return Ok(()) };
        let written = self.write_files(cleared, &plan, &order[done..], &mut journal);
        // Commit even after a failure, so that the next run need not write the finished files again.
        let committed = journal.commit(os);
        written?;
        committed?;

        // Give the new system its keys.
        self.step(&mut |install| {
            let names = destination.pair(os, caller)?;
            install.report.steps[install.step].output = Some(format!("Its keys: {}.", names.join(", ")));
            Ok(true)
        })?;

        // Clean up and finish the journal. That consumes it, which an `FnMut` can only do through an `Option`.
        let mut journal = Some(journal);
        self.step(&mut |_| {
            writing::clear_scratch(os, destination)?;
            if let Some(mut journal) = journal.take() {
                // Drawers get their attributes last, innermost first, since filling a drawer changes its date.
                for (key, node) in plan.nodes.iter().rev().filter(|(_, node)| node.is_drawer()) {
                    writing::set_attributes(os, &destination.at(&key.0), node)?;
                    journal.add(JournalLine { kind: FileKind::Drawer, size: 0, hash: 0, protection: 0, path: &key.0 });
                }
                journal.finish(os)?;
            }
            Ok(true)
        })
    }

    /// Opens the journal, and returns it with the number of files at the start of `order` that are written already.
    ///
    /// Those files are read back and checked, since not every file system can flush, and they may have changed since.
    fn resume(
        &mut self,
        cleared: &ClearedInstall,
        plan: &InstallPlan,
        order: &[(&[u8], &PlanNode)],
    ) -> Result<(Appender, usize)> {
        let (os, destination) = (self.os, &cleared.destination);
        let earlier = if cleared.resumes { Journal::read(os, destination)? } else { None };
        let fresh = Journal::new(cleared.machine, plan.fingerprint(), cleared.stamp());
        if earlier.as_ref().is_some_and(|earlier| earlier.fingerprint != fresh.fingerprint) {
            let message = format!("The install on {} was begun from other media", destination.name);
            return Err(Error::new(ErrorCode::MISMATCH, message)
                .hint("Stage the same media again and give serial_shell as before, or format the volume"));
        }
        // Start over if a medium was staged again, since it may hold corrected versions of files that are written.
        let journal = earlier.filter(|earlier| earlier.stamp == fresh.stamp).unwrap_or(fresh);
        let mut done = 0;
        for (line, (path, node)) in journal.lines().zip(order) {
            let finding = line.compare(os, destination, &mut |_| self.advance(0));
            self.advance(0)?;
            if line.path != *path || !finding.is_ok_and(|finding| finding == JournalComparison::Same) {
                break;
            }
            done += 1;
            self.report.resumed_bytes += node.size();
            self.report.done_bytes += node.size();
        }
        self.report.steps[self.step].output = (done > 0).then(|| format!("{done} files are there already."));
        Ok((journal.keep(os, destination, done)?, done))
    }

    /// Writes the files in `rest`, as one step of the report for each step of the machine's recipe.
    fn write_files(
        &mut self,
        cleared: &ClearedInstall,
        plan: &InstallPlan,
        mut rest: &[(&[u8], &PlanNode)],
        journal: &mut Appender,
    ) -> Result<()> {
        let (os, destination) = (self.os, &cleared.destination);
        let mut writer = PlanWriter::new(os, destination, plan);
        let totals = plan.totals();
        for (number, total) in totals.iter().enumerate().take(cleared.machine.steps.len()) {
            let count = rest.partition_point(|(_, node)| usize::from(node.step) == number);
            let (files, later) = rest.split_at(count);
            rest = later;
            self.step(&mut |install| {
                // The first step makes the drawers for all of them.
                if number == 0 {
                    for (key, _) in plan.nodes.iter().filter(|(_, node)| node.is_drawer()) {
                        destination.make_drawer(os, &destination.at(&key.0))?;
                        install.advance(0)?;
                    }
                }
                let (mut committed_index, mut committed_bytes) = (0, install.report.done_bytes);
                for (index, (path, node)) in files.iter().enumerate() {
                    if cleared.resumes
                        && let Some(detail) = writing::set_aside_if_changed(os, destination, path, node)?
                    {
                        install.job.print(&detail);
                        if install.report.checks.iter().all(|check| check.name != SET_ASIDE) {
                            install.report.checks.push(Check { name: SET_ASIDE.into(), status: Verdict::WARN, detail });
                        }
                    }
                    let line = writer.write(path, node, &mut |bytes| install.advance(bytes));
                    journal.add(line.map_err(|error| cleared.with_staged_disc_name(error))?);
                    if index - committed_index >= FILES_PER_COMMIT
                        || install.report.done_bytes - committed_bytes >= BYTES_PER_COMMIT
                    {
                        journal.commit(os)?;
                        committed_index = index;
                        committed_bytes = install.report.done_bytes;
                    }
                    install.advance(0)?;
                }
                journal.commit(os)?;
                Ok(total.nodes > 0)
            })?;
        }
        Ok(())
    }
}
