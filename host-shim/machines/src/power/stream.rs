//! Recording the controller's stream of sensor readings, and switching it off again afterwards.

use std::time::{Duration, Instant};

use protocol::{Error, ErrorCode, Result};
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::shell::ControllerShell;
use super::{Abandoned, Controller, ControllerOutcome, board, require_prompt, require_reply};

/// How long after the recording time the thread waits to learn whether the board is still on.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(10);

impl Controller<'_> {
    /// Has the controller stream its readings for a while, and returns them.
    pub async fn watch_stream(mut self, duration: Duration, force: bool) -> Result<ControllerOutcome> {
        let is_proven = self.require_power(force).await?;
        let target = self.target;
        // The thread at the cable signals when the stream starts. After `duration`, this task sends back whether the
        // board is still on, or `None` if there is no daemon to ask.
        let (start, started) = oneshot::channel();
        let (verdict, is_still_on) = oneshot::channel();
        let watching = self.unless_cancelled(async {
            if started.await.is_ok() {
                tokio::time::sleep(duration).await;
                // Someone may have pressed the power button meanwhile, and the closing `q` is a command like any other.
                let _ = verdict.send(if is_proven { Some(board::daemon_answers(target).await) } else { None });
            }
        });
        let talking = self.converse(move |shell, abandoned| watch(shell, abandoned, duration, start, is_still_on));
        tokio::pin!(talking);
        tokio::select! {
            outcome = &mut talking => outcome,
            _ = watching => talking.await,
        }
    }
}

/// The part of [`Controller::watch_stream`] that runs on the thread at the cable.
fn watch(
    shell: &mut ControllerShell<'_>,
    abandoned: &Abandoned,
    duration: Duration,
    start: oneshot::Sender<()>,
    mut is_still_on: oneshot::Receiver<Option<bool>>,
) -> Result<ControllerOutcome> {
    require_prompt(shell)?;
    let was_streaming = shell.is_streaming()?;
    if !was_streaming {
        abandoned.check()?;
        // Record this before sending, so that the next call ends the stream if this host is killed.
        shell.record.set_streaming(true)?;
        shell.send("q")?;
    }
    let _ = start.send(());

    let deadline = Instant::now() + duration + VERDICT_TIMEOUT;
    let mut verdict = Err(TryRecvError::Empty);
    let output = shell.listen(|_| {
        verdict = is_still_on.try_recv();
        verdict != Err(TryRecvError::Empty) || abandoned.is_abandoned() || Instant::now() > deadline
    })?;

    let is_on = match verdict {
        Ok(Some(is_on)) => is_on,
        // Without the daemon's answer, a stream that has dried up is the sign that the board is off.
        _ => output.bytes.is_empty() || shell.prints_more()?,
    };
    if !is_on {
        shell.record.set_streaming(true)?;
        let message = "The board has gone silent, so it may be off, and streaming was not switched off";
        return Err(Error::new(ErrorCode::UNREACHABLE, message)
            .hint("The next power_ call stops the stream once the board is known to be on"));
    }
    // Without an answer the first `q` may have been lost, and a second one would start the stream.
    if output.bytes.is_empty() {
        shell.end_any_stream()?;
    } else {
        shell.end_stream()?;
    }
    abandoned.check()?;

    let mut outcome = require_reply("q", output)?;
    if was_streaming {
        outcome.notes.push("The controller was streaming already, and that is now switched off.".into());
    }
    Ok(outcome)
}
