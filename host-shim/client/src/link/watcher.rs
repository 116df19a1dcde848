//! Progress reports and cancellation for a call.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

/// A progress callback. It gets the amount done, the total if known, and the step's name if the work has steps.
pub type OnProgress = dyn Fn(u64, Option<u64>, Option<&str>) + Send + Sync;

/// The caller's handle on a running call: it can cancel the call, and receives its progress.
#[derive(Default)]
pub struct Watcher {
    /// Asks the daemon to stop the call.
    pub cancel: CancellationToken,
    /// Receives the call's progress.
    pub progress: Option<Arc<OnProgress>>,
}

impl Watcher {
    /// A watcher with the same cancellation and no progress, for a step whose reports would make the total jump about.
    pub fn quiet(&self) -> Self {
        Self { cancel: self.cancel.clone(), progress: None }
    }

    /// A watcher for one step, which reports as part of the whole. `before` and `after` are the other steps' amounts.
    pub fn for_step(&self, step: &str, before: u64, after: u64) -> Self {
        let step = step.to_owned();
        let progress = self.progress.clone().map(|report_whole| -> Arc<OnProgress> {
            Arc::new(move |done, total, _| {
                let whole_total = total.map(|total| before + total + after);
                report_whole(before + done, whole_total, Some(&step));
            })
        });
        Self { cancel: self.cancel.clone(), progress }
    }

    /// Reports the call's progress.
    pub fn report(&self, done: u64, total: Option<u64>) {
        if let Some(progress) = &self.progress {
            progress(done, total, None);
        }
    }
}
