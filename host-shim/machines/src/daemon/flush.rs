//! Asking a daemon to flush its volumes before its machine is stopped or reset.

use std::time::Duration;

use fleet_client::fleet::FleetTarget;
use fleet_client::link::Watcher;
use protocol::messages::sys::{Flush as FlushRequest, Flushed};
use protocol::{Error, ErrorCode, Result};
use tokio::time::{Instant, timeout};

use super::{ask, call_with_retry};

/// How long a daemon gets to flush.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a daemon gets to answer a call that only checks whether it is running.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// The result of a flush.
#[derive(Default)]
pub struct FlushOutcome {
    /// The volumes that were flushed.
    pub volumes: Vec<String>,
    /// Why something may still be unwritten.
    pub problem: Option<String>,
    /// Whether the daemon is running and its flush failed. If this is false, retrying cannot fix `problem`: either the
    /// daemon cannot be asked, or a file system does not support flushing.
    pub has_failed: bool,
}

impl FlushOutcome {
    /// The result for a machine whose daemon does not answer.
    pub fn unanswered() -> Self {
        Self::with_problem("the daemon does not answer".into(), false)
    }

    fn with_problem(problem: String, has_failed: bool) -> Self {
        Self { volumes: Vec::new(), problem: Some(problem), has_failed }
    }

    fn of_reply(reply: Flushed) -> Self {
        let problem = (!reply.problems.is_empty()).then(|| reply.problems.join("; "));
        Self { volumes: reply.flushed, has_failed: problem.is_some() && !reply.only_unsupported, problem }
    }

    /// Returns an error if the flush failed, unless `force` is set. `tool` is the tool that the hint tells the user to
    /// call.
    pub fn require_safe(&self, target: &FleetTarget, force: bool, tool: &str) -> Result<()> {
        let Some(problem) = &self.problem else { return Ok(()) };
        if force || !self.has_failed {
            return Ok(());
        }
        let name = &target.config.name;
        Err(Error::new(ErrorCode::FAILED, format!("{name} was left running, since its flush failed: {problem}"))
            .about(name)
            .hint(format!(
                "Fix that and try again, or call {tool} with force: true to lose what is not on the disk yet"
            )))
    }
}

/// Flushes every volume.
pub async fn flush(target: &FleetTarget) -> FlushOutcome {
    let flushing = async { call_with_retry(target.link().await?, &FlushRequest {}, &Watcher::default()).await };
    let error = match timeout(FLUSH_TIMEOUT, flushing).await {
        Ok(Ok(reply)) => return FlushOutcome::of_reply(reply),
        Ok(Err(error)) => error,
        Err(_) => {
            Error::new(ErrorCode::TIMEOUT, format!("The daemon did not finish within {} s", FLUSH_TIMEOUT.as_secs()))
        }
    };
    let has_failed = match error.code {
        ErrorCode::DENIED | ErrorCode::NOT_CAPABLE | ErrorCode::UNKNOWN_METHOD | ErrorCode::UNREACHABLE => false,
        // A daemon that answers other calls is still writing, or its disk hangs.
        _ => answers(target).await,
    };
    FlushOutcome::with_problem(error.message, has_failed)
}

/// Like [`flush`], but gives up early if the daemon does not answer at all.
pub async fn flush_if_answering(target: &FleetTarget) -> FlushOutcome {
    if answers(target).await { flush(target).await } else { FlushOutcome::unanswered() }
}

async fn answers(target: &FleetTarget) -> bool {
    ask(target, Instant::now() + ANSWER_TIMEOUT).await.is_from_daemon()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use protocol::SecretKey;
    use tempfile::TempDir;

    use super::*;
    use fleet_client::fleet::Fleet;
    use fleet_client::testing;

    #[test]
    fn a_file_system_without_a_flush_is_a_problem_and_no_failure() {
        let judge = |problems: &[&str], only_unsupported| {
            let problems = problems.iter().map(ToString::to_string).collect();
            let flush = FlushOutcome::of_reply(Flushed { problems, only_unsupported, ..Flushed::default() });
            (flush.problem.is_some(), flush.has_failed)
        };
        assert_eq!(judge(&[], false), (false, false));
        assert_eq!(judge(&["SHARED: cannot flush on request"], true), (true, false));
        assert_eq!(judge(&["Cannot flush Work:"], false), (true, true));
    }

    /// A fleet whose one daemon takes connections and never answers.
    fn with_silent_daemon() -> (Fleet, TcpListener, TempDir) {
        let ((listener, endpoint), key) = (testing::listener(), SecretKey::new([1; 16]).reveal());
        let channel = format!("endpoint = '{endpoint}'\nkey = '{key}'\ntimeout_s = 3600");
        let (fleet, folder) =
            testing::fleet(&format!("[targets.a]\ntype = 'remote'\n[targets.a.channels.mcpd]\n{channel}"));
        (fleet, listener, folder)
    }

    #[tokio::test(start_paused = true)]
    async fn a_switch_goes_on_without_a_flush_after_5_seconds_of_silence() {
        let ((fleet, _listener, _folder), began) = (with_silent_daemon(), Instant::now());
        let flush = flush_if_answering(&fleet.targets()[0]).await;
        assert_eq!((flush.problem, flush.has_failed), (FlushOutcome::unanswered().problem, false));
        assert_eq!(began.elapsed(), Duration::from_secs(5));
    }

    #[tokio::test(start_paused = true)]
    async fn a_flush_is_given_30_seconds() {
        let ((fleet, listener, _folder), began) = (with_silent_daemon(), Instant::now());
        // The paused clock stands still while a blocking task runs, which is until the host has connected.
        let _connection = tokio::task::spawn_blocking(move || {
            let (stream, _) = listener.accept().unwrap();
            stream.peek(&mut [0]).unwrap();
            (listener, stream)
        });
        let flush = flush(&fleet.targets()[0]).await;
        assert_eq!(flush.problem.unwrap(), "The daemon did not finish within 30 s");
        // Then the daemon has 5 s to show that it is still there.
        assert_eq!(began.elapsed(), Duration::from_secs(30 + 5));
    }
}
