//! One call on the legacy wire, and the helpers that its adapters share. The adapters are further methods of
//! [`Exchange`], in a file for each subject.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use protocol::json::Object;
use protocol::legacy::LegacyMethod;
use protocol::messages::fs::{Piece, Undoable};
use protocol::wire::Inline;
use protocol::{Error, Record, Result};
use serde_json::Value;

use super::daemon::LegacyDaemon;
use super::faults::ends_the_call;
use super::file_locks::LegacyFileLocks;
use super::kept_jobs::{KeptJob, LateJobs};
use super::pool::ConnectionPool;
use super::replies;
use crate::link::errors::local_error;
use crate::link::request::{StreamData, TransferState};
use crate::link::watcher::Watcher;

/// How file data travels on the legacy wire, and how it was verified.
#[derive(Clone, Copy, Default)]
pub struct LegacyRoute {
    /// Whether to send it as base64 chunks, even if the daemon has raw streams.
    pub in_chunks: bool,
    /// The check that the data passed: `crc32`, `adler32`, `sha256` or `none`. It is `None` on our own wire.
    pub integrity: Option<&'static str>,
}

impl LegacyRoute {
    /// Whether data has gone over the legacy wire.
    pub fn is_legacy(&self) -> bool {
        self.integrity.is_some()
    }
}

/// One call, with all that its adapter may need.
pub struct Exchange<'a> {
    pub pool: &'a Arc<ConnectionPool>,
    pub kept_jobs: &'a Mutex<VecDeque<KeptJob>>,
    pub late_jobs: &'a LateJobs,
    pub file_locks: &'a LegacyFileLocks,
    pub daemon: Arc<LegacyDaemon>,
    pub watcher: &'a Watcher,
}

/// The host's end of a call's stream, with its counters.
pub struct CallStream<'a, 'b> {
    pub data: StreamData<'b>,
    pub transfer: &'a mut TransferState,
    pub route: &'a mut LegacyRoute,
}

impl CallStream<'_, '_> {
    /// Counts transferred data, and reports the progress.
    pub fn count(&mut self, exchange: &Exchange<'_>, plain_bytes: usize, wire_bytes: usize) {
        self.transfer.position += plain_bytes as u64;
        self.transfer.wire_bytes += wire_bytes as u64;
        exchange.watcher.report(self.transfer.position, self.transfer.total);
    }

    /// Writes downloaded data to its destination, and counts it.
    pub fn store(&mut self, exchange: &Exchange<'_>, bytes: &[u8]) -> Result<()> {
        if let StreamData::Into(sink) = &mut self.data {
            sink.write_all(bytes).map_err(|error| local_error("store the data", error))?;
        }
        self.count(exchange, bytes.len(), bytes.len());
        Ok(())
    }

    /// Writes one piece of a tree's stream to its destination.
    pub fn store_piece(&mut self, exchange: &Exchange<'_>, piece: Piece, body: &[u8]) -> Result<()> {
        self.store(exchange, &piece.header(body.len()))?;
        self.store(exchange, body)
    }

    /// Ends the pieces of one drawer or file with its outcome. An error that ends the whole call is returned instead.
    pub fn store_outcome(&mut self, exchange: &Exchange<'_>, outcome: Result<()>) -> Result<()> {
        match outcome {
            Ok(()) => self.store_piece(exchange, Piece::End, &[]),
            Err(error) if ends_the_call(&error) => Err(error),
            Err(error) => self.store_piece(exchange, Piece::Failure, &error.encode()),
        }
    }
}

/// The part of a reply which says that the change cannot be undone.
pub fn no_undo() -> Inline<Undoable> {
    Undoable::no("a target without a key has no undo")
}

impl Exchange<'_> {
    /// Calls a method with these parameters, and wraps a list result in an object.
    /// Any confirmation has been checked before, so it is passed on as given.
    pub async fn forward(&self, row: &LegacyMethod, mut given: Object) -> Result<Value> {
        if row.takes("confirm") {
            given.insert("confirm".into(), true.into());
        }
        let result = self.ask(row.name, given.into()).await?;
        Ok(match row.list {
            Some(field) => serde_json::json!({field: result}),
            None => result,
        })
    }

    /// Calls a method of the daemon, within the channel's timeout.
    pub async fn ask(&self, method: &str, parameters: Value) -> Result<Value> {
        self.daemon.require(method)?;
        self.pool.ask(method, &parameters).await
    }

    /// Calls a method that may take any time, and waits as long as the daemon is alive. It can be cancelled.
    pub async fn ask_without_timeout(&self, method: &str, parameters: Value) -> Result<Value> {
        self.daemon.require(method)?;
        let asked = async { self.pool.lease_for_long().await?.ask_without_timeout(method, &parameters).await };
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

    /// Like [`Self::ask`], and converts the result to one of our reply types.
    pub async fn ask_for<R: Record + Default>(&self, method: &str, parameters: Value) -> Result<R> {
        Ok(replies::typed(&self.ask(method, parameters).await?))
    }
}
