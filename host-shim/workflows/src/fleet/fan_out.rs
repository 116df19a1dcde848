//! Selects machines by name and tag, and runs one piece of work on all of them at once.

use std::collections::BTreeSet;
use std::time::Duration;

use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::link::Watcher;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result, record};

const MAX_TIMEOUT: Duration = Duration::from_secs(86_400);

record! {
    /// The machines that a call is for.
    pub struct Selection {
        /// The machines' names. Without it, all of them.
        targets: Option<Vec<String>> = None,
        /// Only the machines that have every one of these tags.
        tags: Option<Vec<String>> = None,
    }
}

/// Whether the target has all of these tags, ignoring case.
pub fn has_tags(target: &FleetTarget, tags: &Option<Vec<String>>) -> bool {
    let has = |tag: &String| target.config.tags.iter().any(|own| own.to_lowercase() == tag.trim().to_lowercase());
    tags.iter().flatten().all(has)
}

impl Selection {
    /// Returns the selected machines, each once, in the config's order.
    ///
    /// Selecting none is an error, since a typo in a tag would otherwise look like success.
    pub fn choose<'a>(&self, fleet: &'a Fleet) -> Result<Vec<&'a FleetTarget>> {
        for name in self.targets.iter().flatten() {
            if name.trim().is_empty() {
                return Err(Error::invalid("targets", "A name in `targets` is empty")
                    .hint("fleet_list_targets gives the names"));
            }
            // This fails for an unknown name.
            fleet.target(Some(name.trim()))?;
        }

        let is_named = |target: &FleetTarget| {
            self.targets.as_ref().is_none_or(|names| names.iter().any(|name| name.trim() == target.config.name))
        };
        let chosen: Vec<_> =
            fleet.targets().iter().filter(|target| is_named(target) && has_tags(target, &self.tags)).collect();
        if chosen.is_empty() {
            let tags: BTreeSet<&String> = fleet.targets().iter().flat_map(|target| &target.config.tags).collect();
            return Err(Error::invalid("targets", "No machine fits `targets` and `tags`")
                .hint(format!("Leave both out to choose all. The tags in the config are {tags:?}")));
        }
        Ok(chosen)
    }
}

/// Converts the timeout parameter `name` to a duration, and checks that it is above zero and within the limit.
pub fn checked_timeout(name: &str, time: Millis) -> Result<Duration> {
    let time = Duration::from_millis(time.0);
    if time.is_zero() || time > MAX_TIMEOUT {
        return Err(Error::invalid(name, format!("`{name}` must be above 0 and at most {}", MAX_TIMEOUT.as_secs())));
    }
    Ok(time)
}

/// When to stop waiting for the machines that have not answered.
#[derive(Clone, Copy, Default)]
pub struct StopAfter {
    /// Stop after this long.
    pub time: Option<Duration>,
    /// Stop once this many have succeeded.
    pub successes: Option<usize>,
}

/// Runs `work` on all targets at once, and returns one outcome for each, in their order.
///
/// A target that has not answered when the waiting stops gets an error. If its call was sent, that still runs to its
/// end.
pub async fn fan_out<'a, T, Work: Future<Output = Result<T>>>(
    targets: &[&'a FleetTarget],
    stop_after: StopAfter,
    watcher: &Watcher,
    is_success: impl Fn(&T) -> bool,
    work: impl Fn(&'a FleetTarget) -> Work,
) -> Vec<Result<T>> {
    let mut running = FuturesUnordered::new();
    for (index, target) in targets.iter().enumerate() {
        let outcome = work(target);
        running.push(async move { (index, outcome.await) });
    }

    let mut outcomes: Vec<Option<Result<T>>> = targets.iter().map(|_| None).collect();
    let gather = async {
        let mut successes = 0;
        while let Some((index, outcome)) = running.next().await {
            successes += usize::from(outcome.as_ref().is_ok_and(&is_success));
            outcomes[index] = Some(outcome);
            watcher.report((targets.len() - running.len()) as u64, Some(targets.len() as u64));
            if stop_after.successes == Some(successes) {
                break;
            }
        }
    };
    let timed_out = tokio::time::timeout(stop_after.time.unwrap_or(Duration::MAX), gather).await.is_err();

    let unanswered = |target: &FleetTarget| {
        let name = &target.config.name;
        let error = match stop_after.time {
            Some(time) if timed_out => Error::new(ErrorCode::TIMEOUT, format!("{name} did not answer within {time:?}")),
            _ => Error::may_have_run(&format!("the quorum was reached before {name} answered")),
        };
        error.about(name).hint("If the call has reached it, it still runs; check before repeating it")
    };
    outcomes
        .into_iter()
        .zip(targets)
        .map(|(outcome, target)| outcome.unwrap_or_else(|| Err(unanswered(target))))
        .collect()
}
