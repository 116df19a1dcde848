//! Checking all targets at once.

use std::sync::Arc;
use std::time::Duration;

use fleet_client::fleet::Fleet;

/// How long a check waits for a daemon.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Works on all targets at once, each given by its index, and returns the outcomes in the config's order.
pub async fn for_each_target<F>(
    fleet: &Arc<Fleet>,
    work: impl Fn(Arc<Fleet>, usize) -> F,
) -> anyhow::Result<Vec<F::Output>>
where
    F: Future<Output: Send> + Send + 'static,
{
    let tasks: Vec<_> = (0..fleet.targets().len()).map(|index| tokio::spawn(work(fleet.clone(), index))).collect();
    let mut outcomes = Vec::new();
    for task in tasks {
        outcomes.push(task.await?);
    }
    Ok(outcomes)
}
