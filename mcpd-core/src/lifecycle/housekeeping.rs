//! The work behind each of the hub's housekeeping tasks. It runs on a worker.

use alloc::format;
use alloc::vec::Vec;

use crate::frontends::{commands, legacy};
use crate::lifecycle::shutdown::shut_down;
use crate::runtime::config::keys::KeyStore;
use crate::runtime::files::{leftovers, pending, replace};
use crate::runtime::hub::housekeeping::HousekeepingTask;
use crate::runtime::jobs::output;
use crate::runtime::worker::Context;
use crate::services::debug::crash;
use crate::services::desktop::input;
use crate::services::events::observers;
use crate::services::exec::send_break;
use crate::services::fs::history;
use crate::services::sandbox::captures;

pub fn run(context: &mut Context<'_>, task: HousekeepingTask) {
    match task {
        HousekeepingTask::SweepJobs => sweep_jobs(context),
        HousekeepingTask::StopJobs => send_due_signals(context),
        HousekeepingTask::CheckKeys => check_keys(context),
        HousekeepingTask::SettleFiles => settle_files(context),
        HousekeepingTask::LookForCrashes | HousekeepingTask::CompareAlertRecord => observers::poll_crashes(context),
        HousekeepingTask::LookAtTasks => observers::poll_tasks(context),
        HousekeepingTask::LookAtWindows => observers::poll_windows(context),
        HousekeepingTask::ReleaseInput => {
            input::release_everything(context.os, &context.tables(|tables| tables.input.clone()))
        }
        HousekeepingTask::ShutDown => shut_down(context),
        HousekeepingTask::StartEventScript => commands::start_for_events(context),
    }
}

fn send_due_signals(context: &mut Context<'_>) {
    for (job, signals) in context.tables(|tables| tables.jobs.take_due_signals()) {
        for signal in signals {
            // It fails only for a job that has been forgotten since.
            let _ = send_break(context, job, *signal);
        }
    }
}

/// Updates the state of crashed jobs, enforces the limit on output, and deletes the files that jobs no longer need.
fn sweep_jobs(context: &mut Context<'_>) {
    let os = context.os;
    captures::collect(context);
    if context.tables(|tables| tables.jobs.any_crashed()) {
        let processes = crash::process_states(os);
        context.tables(move |tables| tables.jobs.note_process_states(&processes));
    }
    measure_job_output(context);
    delete_unused_job_files(context);
}

/// Records the size of each job's output, and write-protects the files of a job that is over the limit.
fn measure_job_output(context: &mut Context<'_>) {
    let os = context.os;
    for job in context.tables(|tables| tables.jobs.unmeasured()) {
        let mut files = if job.has_ended { Vec::new() } else { captures::of_job(context, job.files.job) };
        for file in [&job.files.output, &job.files.errors] {
            files.push((file.clone(), os.examine(file).map_or(0, |info| info.size)));
        }
        // Record now where the error output falls within the normal output, and not only when somebody reads it.
        if files.last().is_some_and(|(_, error_bytes)| *error_bytes > 0) {
            let _ = job.files.clone().measure(context, job.has_ended);
        } else if job.has_ended {
            let _ = os.delete(&job.files.errors);
        }
        let size = files.iter().map(|(_, size)| size).sum();
        if context.tables(move |tables| tables.jobs.note_output_size(&job, size)) {
            for (file, _) in &files {
                // If this fails, only the break signals can stop the output.
                let _ = output::forbid_writes(os, file);
            }
        }
    }
}

/// Deletes the files that jobs no longer need. One that cannot be deleted stays on the list for the next sweep.
fn delete_unused_job_files(context: &mut Context<'_>) {
    let os = context.os;
    let mut undeleted = Vec::new();
    for file in context.tables(|tables| tables.jobs.take_files_to_delete()) {
        if replace::discard(os, &file).is_err() {
            undeleted.push(file);
        }
    }
    if !undeleted.is_empty() {
        context.tables(|tables| tables.jobs.delete_later(undeleted));
    }
}

/// Reloads the keys, and shuts the legacy gate if another `MCPd` has asked for that.
fn check_keys(context: &mut Context<'_>) {
    if let Some(request) = legacy::gate::shut_request(context.os) {
        context.tables(|tables| tables.legacy.shut_on_request(request));
    }
    match KeyStore::load(context.os) {
        Ok(store) => {
            context.os.debug_line(&format!("[MCPd] keys count={}", store.keys.len()));
            context.tables(|tables| tables.note_stored_keys(store.keys));
        }
        Err(error) => context.os.debug_line(&format!("[MCPd] keys error={:?}", error.message)),
    }
}

/// Trims the history, and cleans up after interrupted writes.
///
/// It never waits for a call: a path that is in use is left to a later run.
fn settle_files(context: &mut Context<'_>) {
    history::trim(context, 0);
    for drawer in context.tables(|tables| core::mem::take(&mut tables.drawers_to_sweep)) {
        if context.try_claim_more(&drawer) {
            let _ = leftovers::sweep(context.os, &drawer);
            context.release_claims();
        }
    }
    for note in pending::notes(context.os) {
        if context.try_claim_more(note.path()) {
            let _ = pending::recover(context.os, &note);
            context.release_claims();
        }
    }
}
