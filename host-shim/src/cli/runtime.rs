//! Running async work from the command line.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use fleet_client::config::HostConfig;
use fleet_client::fleet::Fleet;

/// Runs the work to its end on a new runtime.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A read of standard input cannot be interrupted, so it must not be waited for.
    runtime.shutdown_timeout(Duration::from_millis(100));
    outcome
}

/// Runs work on the config's machines.
pub fn with_fleet<T>(config: HostConfig, work: impl AsyncFnOnce(Arc<Fleet>) -> Result<T>) -> Result<T> {
    run_with(Fleet::new(config), work)
}

/// Runs work on a fleet, and releases its machines afterwards.
pub fn run_with<T>(fleet: Fleet, work: impl AsyncFnOnce(Arc<Fleet>) -> Result<T>) -> Result<T> {
    let fleet = Arc::new(fleet);
    block_on(async {
        let outcome = work(fleet.clone()).await;
        fleet_machines::release(&fleet).await;
        outcome
    })
}
