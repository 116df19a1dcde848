//! Rebooting the machine and turning it off. The OS flushes nothing before either, so this does.

use alloc::format;

use crate::platform::Platform;
use crate::runtime::files::volumes::{VolumeFlushReport, flush_every_volume};
use crate::runtime::tables::Shutdown;
use crate::runtime::worker::Context;
use crate::services::board::mcu;

impl Shutdown {
    /// Flushes the volumes again, for what was written since the call was answered, and then reboots or turns off.
    ///
    /// If the flush fails, the machine stays up, unless the reboot is forced.
    pub fn carry_out(&self, os: &dyn Platform) {
        let VolumeFlushReport { done, failure, .. } = flush_every_volume(os)
            .unwrap_or_else(|error| VolumeFlushReport { failure: Some(error), ..VolumeFlushReport::default() });
        let is_forced = matches!(self, Self::Reboot { force: true, .. });
        if !is_forced && let Some(error) = failure {
            os.debug_line(&format!("[MCPd] staying_up error={:?}", error.message));
            return;
        }

        let flushed = done.len();
        match self {
            Self::Reboot { reset, .. } => {
                os.debug_line(&format!("[MCPd] cold_reboot flushed={flushed}"));
                os.reboot(*reset);
            }
            Self::PowerOff(unit, request) => {
                os.debug_line(&format!("[MCPd] power_off flushed={flushed}"));
                if let Err(error) = mcu::exchange(os, *unit, request) {
                    os.debug_line(&format!("[MCPd] power_off error={:?}", error.message));
                }
            }
        }
    }
}

/// How long to wait for calls that are writing files: five seconds, in pauses of a fiftieth.
const PAUSES_FOR_WRITERS: usize = 250;

/// How much of that time is also spent waiting for jobs: two seconds.
const PAUSES_FOR_JOBS: usize = 100;

/// Stops all jobs, gives them and the calls that write a moment to close their files, and carries out the shutdown.
///
/// By now the hub starts no new call that writes, and has asked the running ones to stop.
pub fn shut_down(context: &mut Context<'_>) {
    context.tables(|tables| tables.jobs.stop_all());
    for pause in 0..PAUSES_FOR_WRITERS {
        let waits_for_jobs = pause < PAUSES_FOR_JOBS;
        let is_busy = context.tables(move |tables| {
            // A job's caller is told how it has ended.
            let has_jobs = tables.jobs.any_at_work() || tables.log.is_any_job_call_open();
            tables.file_locks.is_any_writing() || (waits_for_jobs && has_jobs)
        });
        if !is_busy {
            break;
        }
        context.os.pause();
    }
    if let Some(shutdown) = context.tables(|tables| tables.shutdown.clone()) {
        shutdown.carry_out(context.os);
    }
    // If we get here the shutdown has failed, so the daemon goes on serving.
    context.tables(|tables| tables.shutdown = None);
}
