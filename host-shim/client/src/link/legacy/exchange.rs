//! One call on the legacy wire, and the helpers that its adapters share. The adapters are further methods of
//! [`Exchange`], in a file for each subject.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use protocol::json::Object;
use protocol::legacy::Row;
use protocol::messages::fs::Undoable;
use protocol::wire::Inline;
use protocol::{Error, Record, Result};
use serde_json::Value;

use super::daemon::Daemon;
use super::kept_jobs::{KeptJob, LateJobs};
use super::pool::Pool;
use super::replies;
use super::turns::Turns;
use crate::link::errors::local_error;
use crate::link::request::{Data, Transfer};
use crate::link::watcher::Watcher;

/// How file data is to go to or from such a daemon, and how it went.
#[derive(Clone, Copy, Default)]
pub struct Route {
    /// In base64, even where there are raw streams.
    pub in_chunks: bool,
    /// The check that the data passed. Our own wire leaves it out.
    pub integrity: Option<&'static str>,
}

impl Route {
    /// Whether data has gone over the legacy wire.
    pub fn is_legacy(&self) -> bool {
        self.integrity.is_some()
    }
}

/// One call, with all that its adapter may need.
pub struct Exchange<'a> {
    pub pool: &'a Arc<Pool>,
    pub kept_jobs: &'a Mutex<VecDeque<KeptJob>>,
    pub late_jobs: &'a LateJobs,
    pub turns: &'a Turns,
    pub daemon: Arc<Daemon>,
    pub watcher: &'a Watcher,
}

/// This end of a call's stream.
pub struct Flow<'a, 'b> {
    pub data: Data<'b>,
    pub transfer: &'a mut Transfer,
    pub route: &'a mut Route,
}

impl Flow<'_, '_> {
    /// Notes that data has travelled.
    pub fn count(&mut self, exchange: &Exchange<'_>, plain: usize, packed: usize) {
        self.transfer.position += plain as u64;
        self.transfer.packed_bytes += packed as u64;
        exchange.watcher.report(self.transfer.position, self.transfer.total);
    }

    pub fn store(&mut self, exchange: &Exchange<'_>, bytes: &[u8]) -> Result<()> {
        if let Data::Into(sink) = &mut self.data {
            sink.write_all(bytes).map_err(|error| local_error("store the data", error))?;
        }
        self.count(exchange, bytes.len(), bytes.len());
        Ok(())
    }
}

pub fn undo_unknown() -> Inline<Undoable> {
    Undoable::no("a target without a key has no undo")
}

impl Exchange<'_> {
    /// Gives the result as an object. Whatever needs confirming has been confirmed by now.
    pub async fn forward(&self, row: &Row, mut given: Object) -> Result<Value> {
        if row.takes("confirm") {
            given.insert("confirm".into(), true.into());
        }
        let result = self.ask(row.name, given.into()).await?;
        Ok(row.list.map_or_else(|| result.clone(), |field| serde_json::json!({field: result})))
    }

    pub async fn ask(&self, method: &str, parameters: Value) -> Result<Value> {
        self.daemon.require(method)?;
        self.pool.ask(method, &parameters).await
    }

    /// For a method that may take any time.
    pub async fn ask_patiently(&self, method: &str, parameters: Value) -> Result<Value> {
        self.daemon.require(method)?;
        let asked = async { self.pool.lease_for_long().await?.ask_patiently(method, &parameters).await };
        self.cancellable(asked).await
    }

    pub async fn cancellable<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.watcher.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::cancelled()))
    }

    /// Waits for a lock, unless the call is cancelled.
    pub async fn wait_for<T>(&self, lock: impl Future<Output = T>) -> Result<T> {
        self.watcher.cancel.run_until_cancelled(lock).await.ok_or_else(Error::cancelled)
    }

    pub fn check_cancel(&self) -> Result<()> {
        if self.watcher.cancel.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// The result as a reply of ours.
    pub async fn ask_for<R: Record + Default>(&self, method: &str, parameters: Value) -> Result<R> {
        Ok(replies::typed(&self.ask(method, parameters).await?))
    }
}
