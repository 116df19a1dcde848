//! Sharing a cable between calls, which take turns, and the thread that records it between their turns.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use fleet_client::config::serial::SerialPortConfig;
use protocol::{Error, ErrorCode, Result};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::cable::{Cable, RecordingProgress, SharedProgress};
use crate::serial_log::RotatingLog;

/// How long a call waits for the ones before it.
const TURN_TIMEOUT: Duration = Duration::from_secs(60);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// The state behind a line's lock.
struct LineState {
    cable: Cable,
    /// Whether the recording thread is running.
    has_thread: bool,
}

/// A serial port that this process's calls and its recording thread share.
pub struct SharedCable {
    /// The cable, behind a fair lock so that the recording thread cannot starve a call.
    shared: Arc<Mutex<LineState>>,
    progress: SharedProgress,
    closing: CancellationToken,
}

impl Default for SharedCable {
    fn default() -> Self {
        let progress = SharedProgress::default();
        let shared = LineState { cable: Cable::new(progress.clone()), has_thread: false };
        Self { shared: Arc::new(Mutex::new(shared)), progress, closing: CancellationToken::new() }
    }
}

/// One call's turn at a cable. Dropping it closes the port, unless that is being recorded.
pub struct CableTurn(OwnedMutexGuard<LineState>);

impl Drop for CableTurn {
    fn drop(&mut self) {
        self.0.cable.disconnect_unless_recording();
    }
}

impl CableTurn {
    /// Starts `work` on a thread at once. It keeps the turn until it ends, even if the future is dropped.
    pub fn finish_with<T, F>(mut self, work: F) -> impl Future<Output = Result<T>>
    where
        T: Send + 'static,
        F: FnOnce(&mut Cable) -> Result<T> + Send + 'static,
    {
        run_blocking(move || work(&mut self.0.cable))
    }
}

/// Starts blocking work on a thread at once, and returns a future for its result.
fn run_blocking<T, F>(work: F) -> impl Future<Output = Result<T>>
where
    T: Send + 'static,
    F: FnOnce() -> Result<T> + Send + 'static,
{
    let task = tokio::task::spawn_blocking(work);
    async { task.await.map_err(|error| Error::new(ErrorCode::INTERNAL, error.to_string()))? }
}

impl SharedCable {
    /// The status of this process's recording, if there is one.
    pub fn progress(&self) -> Option<RecordingProgress> {
        self.progress.lock().clone()
    }

    /// A token that is cancelled when the host exits.
    pub fn closing(&self) -> CancellationToken {
        self.closing.child_token()
    }

    async fn turn(&self, cancel: &CancellationToken) -> Result<CableTurn> {
        match cancel.run_until_cancelled(timeout(TURN_TIMEOUT, self.shared.clone().lock_owned())).await {
            Some(Ok(shared)) if !self.closing.is_cancelled() => Ok(CableTurn(shared)),
            Some(Err(_)) => {
                Err(Error::new(ErrorCode::BUSY, "Other calls have been using the serial port for a minute")
                    .hint("Nothing was sent. Cancel them, or repeat this call when they have ended"))
            }
            _ => Err(Error::cancelled()),
        }
    }

    /// Waits for a turn at the cable, and opens the port.
    pub async fn hold(&self, port: &SerialPortConfig, cancel: &CancellationToken) -> Result<CableTurn> {
        let mut held = self.turn(cancel).await?;
        let port = port.clone();
        run_blocking(move || held.0.cable.connect(&port).map(|()| held)).await
    }

    /// Starts recording. Returns true, and changes nothing, if it was recording already.
    pub async fn record(
        &self,
        port: &SerialPortConfig,
        settings: RecordingSettings,
        cancel: &CancellationToken,
    ) -> Result<bool> {
        if self.progress().is_some() {
            return Ok(true);
        }
        let mut held = self.turn(cancel).await?;
        let port = port.clone();
        let shared = self.shared.clone();
        run_blocking(move || {
            let LineState { cable, has_thread } = &mut *held.0;
            if cable.is_recording() {
                return Ok(true);
            }
            let writer = settings.log.writer(settings.max_bytes)?;
            cable.connect(&port)?;
            if settings.empties_log {
                settings.log.empty()?;
            }
            if !*has_thread {
                let spawned = thread::Builder::new().spawn(move || keep_reading(&shared, &port));
                spawned.map_err(|error| Error::new(ErrorCode::BUSY, format!("Cannot start a thread: {error}")))?;
                *has_thread = true;
            }
            cable.start_recording(writer);
            Ok(false)
        })
        .await
    }

    /// Stops the recording, and returns its final status if there was one.
    pub async fn stop(&self, cancel: &CancellationToken) -> Result<Option<RecordingProgress>> {
        self.turn(cancel).await?.finish_with(|cable| Ok(cable.stop_recording())).await
    }

    /// Cancels the calls that use the line and stops its recording, because the host is exiting.
    pub(super) async fn close(&self) {
        self.closing.cancel();
        if let Ok(mut shared) = timeout(TURN_TIMEOUT, self.shared.lock()).await {
            shared.cable.stop_recording();
        }
    }
}

/// The settings of a new recording.
pub struct RecordingSettings {
    pub log: RotatingLog,
    pub max_bytes: u64,
    pub empties_log: bool,
}

/// The recording thread. It reads until the recording stops, and reopens the port whenever that is lost.
fn keep_reading(shared: &Mutex<LineState>, port: &SerialPortConfig) {
    loop {
        let mut turn = shared.blocking_lock();
        if !turn.cable.is_recording() {
            turn.has_thread = false;
            return;
        }
        let read = turn.cable.connect(port).and_then(|()| turn.cable.read());
        drop(turn);
        if read.is_err() {
            thread::sleep(RECONNECT_PAUSE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_waits_a_minute_for_its_turn() {
        let (line, cancel) = (SharedCable::default(), CancellationToken::new());
        for (held_ms, refusal) in [(59_999, None), (60_001, Some(ErrorCode::BUSY))] {
            let held = line.turn(&cancel).await.unwrap();
            let holding = async move {
                tokio::time::sleep(Duration::from_millis(held_ms)).await;
                drop(held);
            };
            let ((), next) = tokio::join!(holding, line.turn(&cancel));
            assert_eq!(next.err().map(|error| error.code), refusal);
        }
    }
}
