//! The link to one daemon.
//! [`protocol::link::caller`] holds the protocol logic; this gives it a socket, a clock and tasks.

mod busy_retry;
mod call;
mod compression;
mod connect;
mod driver;
mod errors;
pub(crate) mod legacy;
mod options;
mod pace;
pub mod polling;
mod reconnect;
pub mod relays;
mod request;
mod session;
mod via;
mod watcher;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use protocol::link::caller::{CallEvent, CallingSession};
use protocol::link::{MAX_CALLS, WINDOW};
use protocol::messages::proto::GetVersion;
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Method, MethodInfo, Record, Result};
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use self::busy_retry::{BusyBackoff, Replay};
use self::call::ActiveCall;
use self::legacy::Legacy;
use self::pace::{LinkPace, Rate};
use self::session::{SessionState, SharedSession};
use crate::config::DaemonChannel;
pub use compression::CompressionMode;
pub use errors::{bad_reply, local_error};
pub use legacy::LegacyRoute;
pub use options::LinkOptions;
pub use pace::{LinkConditions, TransferDirection};
pub use request::{EncodedRequest, StreamData, TransferState};
pub use watcher::{OnProgress, Watcher};

/// The limit on concurrent transfers. Further ones wait on the host, where waiting costs the Amiga no memory.
const MAX_STREAMS: usize = 8;
/// The limit on concurrent large transfers. It leaves the daemon a worker for a small write or an edit.
const MAX_LARGE_STREAMS: usize = 3;

/// Why this host cancels a call that is under way.
enum Abort {
    /// The caller asked for it.
    Cancelled,
    /// The stream's data could not be read or stored on this computer.
    Failed(Error),
}

/// A session with one daemon. It connects at the first call, and reconnects if the connection breaks during a call.
///
/// Without a key it speaks the legacy wire of MCP-AmigaOS4. With a key it never does.
pub struct DaemonLink {
    /// Set if the link speaks the legacy wire.
    legacy: Option<Legacy>,
    /// The relay on the way. Holding it keeps the relay's connection open while this link reconnects.
    relay: Option<Arc<mcpd_relay::host::RelayClient>>,
    shared: Arc<SharedSession>,
    /// The task that keeps the session connected, until [`DaemonLink::close`] takes it.
    driver: tokio::sync::Mutex<Option<tokio::task::JoinHandle<()>>>,
    /// Whether file data is sent unencrypted.
    clear_bulk: bool,
    calls: Semaphore,
    streams: Semaphore,
    large_streams: Semaphore,
}

impl DaemonLink {
    /// The address, key and options with which the daemon is reached.
    pub fn channel(&self) -> &DaemonChannel {
        &self.shared.channel
    }

    /// A link with the default options. It must be made inside a tokio runtime.
    pub fn new(channel: DaemonChannel) -> Result<Self> {
        Self::with_options("", channel, LinkOptions::default())
    }

    /// Like [`DaemonLink::new`], with the target's name and other options.
    pub fn with_options(target: &str, channel: DaemonChannel, options: LinkOptions) -> Result<Self> {
        let caller = CallingSession::new(u64::from_be_bytes(crate::random()?));
        let pace = LinkPace::new(channel.via.is_some());
        let state = SessionState { caller, listeners: HashMap::new(), welcome: None, last_heard: Instant::now(), pace };
        let clear_bulk = channel.clear_bulk.unwrap_or(false);
        let uses_legacy_wire = channel.key.is_none() && !relays::has_amiga_hop(&channel);
        let legacy = uses_legacy_wire.then(|| Legacy::new(channel.clone()));
        let relay = relays::on_the_way(&channel);

        let shared = Arc::new(SharedSession {
            channel,
            target: target.into(),
            options,
            state: Mutex::new(state),
            work: Notify::new(),
            credit: Notify::new(),
            closing: CancellationToken::new(),
        });
        let driver = tokio::sync::Mutex::new(Some(tokio::spawn(driver::run(shared.clone()))));
        Ok(Self {
            legacy,
            relay,
            shared,
            driver,
            clear_bulk,
            calls: Semaphore::new(MAX_CALLS),
            streams: Semaphore::new(MAX_STREAMS),
            large_streams: Semaphore::new(MAX_LARGE_STREAMS),
        })
    }

    /// Ends the session.
    pub async fn close(&self) {
        if let Some(legacy) = &self.legacy {
            legacy.sever();
        }
        self.shared.closing.cancel();
        if let Some(driver) = self.driver.lock().await.take() {
            let _ = driver.await;
        }
    }

    /// Drops the connection, whose other end is known to be gone, and ends its calls. The next call connects anew.
    pub fn sever(&self, reason: &str) {
        if let Some(legacy) = &self.legacy {
            legacy.sever();
        }
        self.shared.update(|state| state.caller.give_up(&Error::new(ErrorCode::UNREACHABLE, reason)));
    }

    /// The daemon's name for our key, once a handshake has reported it.
    pub(crate) fn key_name(&self) -> Option<String> {
        self.shared.state().welcome.as_ref().map(|welcome| welcome.key_name.clone()).filter(|name| !name.is_empty())
    }

    /// The relay that it goes through, if any.
    pub fn relay(&self) -> Option<&mcpd_relay::host::RelayClient> {
        self.relay.as_deref()
    }

    /// Whether the daemon has this method on our own wire. Connects first, if the link has never been connected.
    pub async fn has(&self, method: &MethodInfo, watcher: &Watcher) -> Result<bool> {
        if self.legacy.is_none() && self.shared.state().welcome.is_none() {
            self.call(&GetVersion {}, &watcher.quiet()).await?;
        }
        Ok(self.shared.state().welcome.as_ref().is_some_and(|welcome| welcome.methods.contains(&method.number)))
    }

    /// Whether the daemon can check a write by its xxHash64. Connects first, like [`DaemonLink::has`].
    pub async fn checks_xxh64(&self, watcher: &Watcher) -> Result<bool> {
        Ok(self.has(protocol::messages::fs::Write::INFO, watcher).await?
            && self.shared.state().welcome.as_ref().is_some_and(|welcome| welcome.checks_xxh64))
    }

    /// What is known about the speed of a transfer in that direction.
    pub fn conditions(&self, way: TransferDirection) -> LinkConditions {
        let SessionState { pace, welcome, .. } = &*self.shared.state();
        let signing_us = welcome.as_ref().map(|welcome| welcome.signing_us).filter(|micros| *micros > 0);
        LinkConditions {
            round_trip: pace.round_trip(),
            rate: pace.line_rate(way, Instant::now()),
            is_clear: self.clear_bulk,
            signing_time: signing_us.map(|micros| Duration::from_micros(micros.into())),
        }
    }

    /// Keeps the rate of an uncompressed download for [`DaemonLink::conditions`] for a while.
    pub fn remember_rate(&self, rate: Rate) {
        self.shared.state().pace.probe = Some((Instant::now(), rate));
    }

    /// Whether it speaks the legacy wire, as it does without a key.
    pub fn speaks_legacy_wire(&self) -> bool {
        self.legacy.is_some()
    }

    /// Whether the daemon is that of MCP-AmigaOS4 and not ours. Always false for a link with a key.
    pub async fn reaches_original(&self) -> Result<bool> {
        let Some(legacy) = &self.legacy else { return Ok(false) };
        Ok(!legacy.daemon().await?.is_ours)
    }

    /// Calls a method that has no stream.
    pub async fn call<M: Method>(&self, request: &M, watcher: &Watcher) -> Result<M::Reply> {
        self.transfer(request, StreamData::None, &mut TransferState::default(), watcher).await
    }

    /// Calls a method with its stream.
    pub async fn transfer<M: Method>(
        &self,
        request: &M,
        data: StreamData<'_>,
        transfer: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<M::Reply> {
        self.transfer_by(&mut LegacyRoute::default(), request, data, transfer, watcher).await
    }

    /// Like [`DaemonLink::transfer`], for file data. `route` carries the legacy wire's choices from one attempt to the next.
    pub async fn transfer_by<M: Method>(
        &self,
        route: &mut LegacyRoute,
        request: &M,
        data: StreamData<'_>,
        transfer: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<M::Reply> {
        let reply = self.call_by(route, request.into(), data, transfer, watcher).await?;
        M::Reply::decode(&reply, Unknown::Skip).map_err(|error| bad_reply(M::INFO, error))
    }

    /// Calls any method, and returns its encoded reply.
    pub async fn call_encoded(
        &self,
        request: EncodedRequest,
        data: StreamData<'_>,
        transfer: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<Vec<u8>> {
        self.call_by(&mut LegacyRoute::default(), request, data, transfer, watcher).await
    }

    /// Makes a call on whichever wire this link speaks.
    async fn call_by(
        &self,
        route: &mut LegacyRoute,
        request: EncodedRequest,
        data: StreamData<'_>,
        transfer: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<Vec<u8>> {
        match &self.legacy {
            Some(legacy) => legacy.call(request, data, transfer, route, watcher).await,
            None => self.call_with_retries(&request, data, transfer, watcher).await,
        }
    }

    /// Makes a call on our own wire, and retries it while the daemon refuses it as busy with nothing done.
    async fn call_with_retries(
        &self,
        request: &EncodedRequest,
        mut data: StreamData<'_>,
        transfer: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<Vec<u8>> {
        let mut backoff = BusyBackoff::new(self.shared.options);
        let mut replay = Replay::default();
        let before = transfer.clone();
        loop {
            let asked = Instant::now();
            let error = match self.call_paired(request, &mut data, &mut replay, transfer, watcher).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let Some(pause) = backoff.pause_after(&error, asked.elapsed()) else { return Err(error) };
            if !replay.rewind() {
                return Err(error);
            }
            tracing::debug!(method = request.method.name, "repeating a call: {}", error.message);
            *transfer = before.clone();
            watcher.cancel.run_until_cancelled(tokio::time::sleep(pause)).await.ok_or_else(Error::cancelled)?;
        }
    }

    /// Makes one attempt at a call on our own wire: waits for a free slot, starts the call, and sends or stores its
    /// stream until the outcome arrives. After a cancel or a local failure it still waits for that outcome.
    async fn call_paired(
        &self,
        request: &EncodedRequest,
        data: &mut StreamData<'_>,
        replay: &mut Replay,
        transfer: &mut TransferState,
        watcher: &Watcher,
    ) -> Result<Vec<u8>> {
        let has_stream = !matches!(data, StreamData::None);
        let is_download = matches!(data, StreamData::Into(_));
        let is_large = transfer.total.is_some_and(|total| total > WINDOW.into());
        // A limit that does not apply to this call is asked for zero permits.
        let permits = async {
            (
                self.large_streams.acquire_many(is_large.into()).await,
                self.streams.acquire_many(has_stream.into()).await,
                self.calls.acquire().await,
            )
        };
        let _permits = watcher.cancel.run_until_cancelled(permits).await.ok_or_else(Error::cancelled)?;

        transfer.clear = self.clear_bulk;
        let mut call = ActiveCall::start(&self.shared, request, self.clear_bulk, transfer.compression)?;
        let started = Instant::now();
        let mut is_sending = matches!(data, StreamData::From(_));
        let mut is_cancelled = false;
        let mut local_failure = None;
        loop {
            // Made before the check below, so that credit which arrives in between is not missed.
            let credit = self.shared.credit.notified();
            let may_send = is_sending && call.may_send();
            let step = tokio::select! {
                biased;
                () = watcher.cancel.cancelled(), if !is_cancelled => Err(Abort::Cancelled),
                event = call.events.recv() => match event {
                    Some(CallEvent::Finished(outcome)) => {
                        if outcome.is_ok() {
                            self.shared.state().pace.answered_after(started.elapsed());
                        }
                        return match local_failure {
                            Some(error) => Err(error),
                            None => outcome,
                        };
                    }
                    Some(CallEvent::Chunk { chunk, cost }) if !is_cancelled => {
                        replay.admit();
                        call.store(chunk, cost, data, transfer).map_err(Abort::Failed)
                    }
                    Some(CallEvent::Receipt(receipt)) => {
                        call.take_receipt(&receipt);
                        continue;
                    }
                    Some(CallEvent::Progress(done, total)) if has_stream => {
                        // A stream's progress is counted here, so only a download's size is taken from the daemon.
                        if is_download && done > 0 && transfer.total.is_none() {
                            transfer.total = total;
                        }
                        continue;
                    }
                    Some(CallEvent::Progress(done, total)) => {
                        watcher.report(done, total);
                        continue;
                    }
                    Some(_) => continue,
                    None => return Err(Error::may_have_run("the host is closing")),
                },
                () = credit, if is_sending && !may_send => continue,
                () = tokio::task::yield_now(), if may_send => match call.send(data, replay, transfer) {
                    Ok(was_last) => {
                        is_sending = !was_last;
                        Ok(())
                    }
                    Err(error) => Err(Abort::Failed(error)),
                },
            };
            match step {
                Ok(()) => watcher.report(transfer.position, transfer.total),
                Err(abort) => {
                    local_failure = match abort {
                        Abort::Failed(error) => Some(error),
                        // The daemon may have sent everything and report success, but the rest is dropped here.
                        Abort::Cancelled if is_download => Some(Error::cancelled()),
                        Abort::Cancelled => None,
                    };
                    is_cancelled = true;
                    is_sending = false;
                    self.shared.update(|state| state.caller.cancel(call.sequence));
                }
            }
        }
    }
}

impl Drop for DaemonLink {
    fn drop(&mut self) {
        self.shared.closing.cancel();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use protocol::SecretKey;
    use protocol::messages::fs;
    use tokio::task::coop::unconstrained;

    use super::*;

    /// How many of 100 calls are handed to the session, if each is a download of this size or else has no stream.
    fn calls_started(size: Option<u64>) -> usize {
        // The driver never gets to run, so nothing connects and no call ends.
        let (_listener, endpoint) = crate::testing::listener();
        let channel = DaemonChannel {
            endpoint,
            key: Some(SecretKey::new([1; 16])),
            clear_bulk: None,
            timeout: Duration::from_secs(30),
            via: None,
        };
        let link = DaemonLink::new(channel).unwrap();
        let watcher = Watcher::default();
        let call = async || match size {
            None => link.call(&GetVersion {}, &watcher).await.map(drop),
            Some(_) => {
                let mut transfer = TransferState { total: size, ..TransferState::default() };
                link.transfer(&fs::Read::default(), StreamData::Into(&mut Vec::new()), &mut transfer, &watcher)
                    .await
                    .map(drop)
            }
        };
        let mut calls: Vec<_> = (0..100).map(|_| Box::pin(unconstrained(call()))).collect();
        assert!(calls.iter_mut().all(|call| call.now_or_never().is_none()));
        link.shared.state().listeners.len()
    }

    #[tokio::test]
    async fn a_host_has_64_calls_at_a_time_with_8_transfers_of_which_3_are_over_256_kib() {
        assert_eq!([None, Some(256 << 10), Some((256 << 10) + 1)].map(calls_started), [64, 8, 3]);
    }
}
