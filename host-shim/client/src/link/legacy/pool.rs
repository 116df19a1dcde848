//! A pool of connections, each of which carries one call at a time.
//! A call that may have changed something is never resent.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use protocol::legacy;
use protocol::{Effect, Error, ErrorCode, Result};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connection::LegacyConnection;
use super::daemon::LegacyDaemon;
use super::faults;
use super::mutex::locked;
use crate::config::DaemonChannel;
use crate::link::connect::{dial, unreachable};
use crate::link::session::PROBE_AFTER_SILENCE;

/// How many connections this host opens. The daemon accepts 16, and other hosts need some too.
const MAX_CONNECTIONS: usize = 6;
/// How many of those connections streams and long waits may hold.
const MAX_LONG_CALLS: usize = 4;
/// The timeout of a probe, and of the first attempts to connect, since the first requests after a boot can get lost.
const SHORT_TIMEOUT: Duration = Duration::from_secs(3);
/// How many attempts to connect use the short timeout.
const SHORT_ATTEMPTS: usize = 2;
const MAX_NOTIFICATIONS: usize = 64;

struct IdleConnection {
    connection: LegacyConnection,
    daemon: Arc<LegacyDaemon>,
    since: Instant,
}

pub struct ConnectionPool {
    channel: DaemonChannel,
    idle: Mutex<Vec<IdleConnection>>,
    connections: Arc<Semaphore>,
    long_calls: Arc<Semaphore>,
    /// Makes connections one at a time, since the daemon's accept queue is short.
    connecting: tokio::sync::Mutex<()>,
    /// Cancelled and replaced by [`ConnectionPool::sever`].
    severed: Mutex<CancellationToken>,
    /// Crash reports that no wait has collected yet.
    /// Before 2.5 they are sent unasked, on whichever connection is served next.
    pub notifications: Mutex<VecDeque<Value>>,
}

/// A connection that one call has to itself. Dropping it returns the connection to the pool, if it is reusable.
pub struct PooledConnection {
    pool: Arc<ConnectionPool>,
    connection: Option<LegacyConnection>,
    daemon: Arc<LegacyDaemon>,
    /// Whether the connection is at a frame boundary, with no reply or raw data outstanding.
    pub is_reusable: bool,
    permits: Vec<OwnedSemaphorePermit>,
}

impl ConnectionPool {
    pub fn new(channel: DaemonChannel) -> Self {
        Self {
            channel,
            idle: Mutex::default(),
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            long_calls: Arc::new(Semaphore::new(MAX_LONG_CALLS)),
            connecting: tokio::sync::Mutex::default(),
            severed: Mutex::default(),
            notifications: Mutex::default(),
        }
    }

    /// Drops the idle connections, and cancels the token of the calls under way.
    pub fn sever(&self) {
        locked(&self.idle).clear();
        std::mem::take(&mut *locked(&self.severed)).cancel();
    }

    /// A token that the next [`ConnectionPool::sever`] cancels.
    pub fn severed(&self) -> CancellationToken {
        locked(&self.severed).clone()
    }

    pub async fn daemon(self: &Arc<Self>) -> Result<Arc<LegacyDaemon>> {
        Ok(self.lease().await?.daemon.clone())
    }

    /// Calls a method. A call that changes nothing is retried once if its connection breaks.
    pub async fn ask(self: &Arc<Self>, method: &str, parameters: &Value) -> Result<Value> {
        let outcome = self.lease().await?.ask(method, parameters).await;
        match outcome {
            Err(error) if error.code == ErrorCode::INTERRUPTED => self.lease().await?.ask(method, parameters).await,
            outcome => outcome,
        }
    }

    /// Leases a connection for a stream or a long wait.
    pub async fn lease_for_long(self: &Arc<Self>) -> Result<PooledConnection> {
        let permit = timeout(self.channel.timeout, self.long_calls.clone().acquire_owned()).await;
        let permit = permit.ok().and_then(Result::ok).ok_or_else(|| {
            let message =
                format!("{MAX_LONG_CALLS} transfers or waits are under way, which is the limit for this daemon");
            Error::new(ErrorCode::BUSY, message).hint("Nothing was done; try again when one has ended")
        })?;
        let mut lease = self.lease().await?;
        lease.permits.push(permit);
        Ok(lease)
    }

    async fn lease(self: &Arc<Self>) -> Result<PooledConnection> {
        let permit = self.connections.clone().acquire_owned().await.map_err(|_| Error::cancelled())?;
        let IdleConnection { connection, daemon, .. } = match self.take_idle_connection().await {
            Some(idle) => idle,
            None => self.connect().await?,
        };
        Ok(PooledConnection {
            pool: self.clone(),
            connection: Some(connection),
            daemon,
            is_reusable: true,
            permits: vec![permit],
        })
    }

    /// An idle connection that is still alive, since one from before a restart would leave the next call in doubt.
    /// If the one tried is dead, all idle connections are dropped.
    async fn take_idle_connection(&self) -> Option<IdleConnection> {
        let mut idle = locked(&self.idle).pop()?;
        let is_alive = match idle.since.elapsed() > PROBE_AFTER_SILENCE {
            true => self.probe(&mut idle.connection, "sys.uptime", SHORT_TIMEOUT).await.is_ok(),
            false => !idle.connection.has_ended().await,
        };
        if !is_alive {
            locked(&self.idle).clear();
            return None;
        }
        Some(idle)
    }

    /// Opens a connection, and greets the daemon by asking for its capabilities.
    async fn connect(&self) -> Result<IdleConnection> {
        let mut attempts = 0;
        loop {
            let stream = {
                let _turn = timeout(SHORT_TIMEOUT, self.connecting.lock()).await;
                dial(&self.channel).await.map_err(|failure| failure.error)?.stream
            };
            let mut connection = LegacyConnection::new(stream, self.channel.timeout);
            attempts += 1;
            let is_short_attempt = SHORT_TIMEOUT < self.channel.timeout && attempts <= SHORT_ATTEMPTS;
            let limit = if is_short_attempt { SHORT_TIMEOUT } else { self.channel.timeout };
            match self.probe(&mut connection, "proto.capabilities", limit).await {
                Ok(reply) => {
                    let daemon = Arc::new(LegacyDaemon::of(&faults::result_of("proto.capabilities", reply)?));
                    connection.uses_amiga_charset = !daemon.is_ours;
                    return Ok(IdleConnection { connection, daemon, since: Instant::now() });
                }
                Err(error) if error.kind() == io::ErrorKind::TimedOut && is_short_attempt => {}
                Err(error) => return Err(self.greeting_error(&error)),
            }
        }
    }

    fn greeting_error(&self, error: &io::Error) -> Error {
        let (problem, hint) = match error.kind() {
            io::ErrorKind::TimedOut => ("it does not answer", "The Amiga may be booting, frozen, or busy"),
            io::ErrorKind::InvalidData => ("another kind of server answers there", "Check the port in the config"),
            _ => (
                "it hung up without answering",
                "A QEMU guest may still be booting, or the daemon has 16 clients. If it is our MCPd, the target needs a key",
            ),
        };
        unreachable(&self.channel, problem, hint)
    }

    /// Calls a method without parameters, and returns the whole JSON-RPC reply.
    async fn probe(&self, connection: &mut LegacyConnection, method: &str, limit: Duration) -> io::Result<Value> {
        let frame = connection.frame(method, &json!({})).map_err(io::Error::other)?;
        connection.write(&frame).await?;
        self.reply(connection, method, || async { false }, limit).await
    }

    /// Waits for a reply, and stores the crash reports that come before it.
    /// Each time that the daemon has been silent for `limit`, `may_wait` decides whether to go on waiting.
    async fn reply<F: Future<Output = bool>>(
        &self,
        connection: &mut LegacyConnection,
        method: &str,
        may_wait: impl Fn() -> F,
        limit: Duration,
    ) -> io::Result<Value> {
        let mut received = Vec::new();
        loop {
            while !connection.wait_readable(limit).await {
                if !may_wait().await && !connection.wait_readable(Duration::ZERO).await {
                    return Err(io::Error::new(io::ErrorKind::TimedOut, "it does not answer"));
                }
            }
            if let Some(reply) = connection.receive(method, &mut received).await? {
                return Ok(reply);
            }
            let mut kept = locked(&self.notifications);
            if let Some(notification) = received.last()
                && notification["topic"] == "debug.exception"
            {
                kept.push_back(notification.clone());
            }
            if kept.len() > MAX_NOTIFICATIONS {
                kept.pop_front();
            }
        }
    }

    /// Whether the daemon answers on another connection, and its uptime shows no restart since `start`.
    async fn has_lived_since(self: &Arc<Self>, start: Instant) -> bool {
        let Ok(mut lease) = self.lease().await else { return false };
        let elapsed_s = start.elapsed().as_secs_f64();
        lease.is_reusable = false;
        let reply = self.probe(lease.connection(), "sys.uptime", self.channel.timeout).await;
        lease.is_reusable = reply.is_ok();
        reply.is_ok_and(|reply| reply["result"]["seconds"].as_f64().is_none_or(|uptime| uptime >= elapsed_s / 2.0))
    }
}

impl PooledConnection {
    pub fn connection(&mut self) -> &mut LegacyConnection {
        self.connection.as_mut().expect("it is taken only when the lease is dropped")
    }

    pub async fn ask(&mut self, method: &str, parameters: &Value) -> Result<Value> {
        self.send(method, parameters).await?;
        self.await_reply(method, None).await
    }

    /// Like [`PooledConnection::ask`], but waits for as long as the daemon is alive.
    pub async fn ask_without_timeout(&mut self, method: &str, parameters: &Value) -> Result<Value> {
        let sent = self.send(method, parameters).await?;
        self.await_reply(method, Some(sent)).await
    }

    /// Sends a request, and returns the time at which it was sent.
    pub async fn send(&mut self, method: &str, parameters: &Value) -> Result<Instant> {
        let frame = self.connection().frame(method, parameters)?;
        self.is_reusable = false;
        let written = self.connection().write(&frame).await;
        written.map(|()| Instant::now()).map_err(|error| connection_error(&self.pool.channel, method, &error))
    }

    /// Waits for the result.
    /// With the time of sending it waits while the daemon is alive, and otherwise for one timeout.
    pub async fn await_reply(&mut self, method: &str, sent: Option<Instant>) -> Result<Value> {
        let pool = self.pool.clone();
        let may_wait = || async {
            match sent {
                Some(sent) => pool.has_lived_since(sent).await,
                None => false,
            }
        };
        let reply = pool.reply(self.connection(), method, may_wait, pool.channel.timeout).await;
        let reply = reply.map_err(|error| connection_error(&pool.channel, method, &error))?;
        self.is_reusable = true;
        faults::result_of(method, reply)
    }
}

/// The error for a connection that failed during a call.
/// Only a call that changes nothing is reported as safe to repeat.
fn connection_error(channel: &DaemonChannel, method: &str, error: &io::Error) -> Error {
    let is_harmless = legacy::by_name(method).is_some_and(|row| match row.method() {
        Some(ours) => ours.traits.effect == Effect::Read && method != "wb.screenshot",
        None => method != "fs.stream_put",
    });
    match (is_harmless, error.kind()) {
        (false, _) => Error::may_have_run(&format!("{method} was sent to {}, and {error}", channel.endpoint)),
        (true, io::ErrorKind::TimedOut) => unreachable(channel, &error.to_string(), "The Amiga may be frozen, or busy"),
        (true, _) => Error::new(ErrorCode::INTERRUPTED, format!("The link broke during {method}: {error}"))
            .hint("Repeat the call. MCP-AmigaOS4's daemon also hangs up if a reply exceeds 32 MiB, so ask for less"),
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take()
            && self.is_reusable
        {
            locked(&self.pool.idle).push(IdleConnection {
                connection,
                daemon: self.daemon.clone(),
                since: Instant::now(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;
    use std::thread;

    use super::*;

    /// A pool whose daemon answers each request on its first 20 connections with an empty object.
    fn pool() -> Arc<ConnectionPool> {
        let (listener, endpoint) = crate::testing::listener();
        thread::spawn(move || {
            for stream in listener.incoming().take(20) {
                thread::spawn(move || answer_requests(stream?));
            }
        });
        Arc::new(ConnectionPool::new(DaemonChannel {
            endpoint,
            key: None,
            clear_bulk: None,
            timeout: Duration::from_secs(120),
            via: None,
        }))
    }

    fn answer_requests(mut stream: TcpStream) -> io::Result<()> {
        for _ in 0..100 {
            let mut header = [0; 4];
            stream.read_exact(&mut header)?;
            let mut body = vec![0; u32::from_be_bytes(header) as usize];
            stream.read_exact(&mut body)?;
            let reply = json!({"id": serde_json::from_slice::<Value>(&body)?["id"], "result": {}}).to_string();
            stream.write_all(&[&(reply.len() as u32).to_be_bytes(), reply.as_bytes()].concat())?;
        }
        Ok(())
    }

    #[tokio::test]
    async fn a_seventh_call_waits_for_a_connection() {
        let (pool, mut leases) = (pool(), Vec::new());
        for _ in 0..6 {
            leases.push(pool.lease().await.unwrap());
        }
        let mut seventh = Box::pin(pool.lease());
        tokio::time::pause();
        assert!(timeout(Duration::from_secs(3600), &mut seventh).await.is_err());
        tokio::time::resume();
        leases.pop();
        seventh.await.unwrap();
    }

    #[tokio::test]
    async fn a_fifth_long_call_waits_for_timeout_s() {
        let (pool, mut leases) = (pool(), Vec::new());
        for _ in 0..4 {
            leases.push(pool.lease_for_long().await.unwrap());
        }
        pool.lease().await.unwrap();
        tokio::time::pause();
        let began = tokio::time::Instant::now();
        let refusal = pool.lease_for_long().await.err().unwrap();
        assert_eq!((refusal.code, began.elapsed().as_secs()), (ErrorCode::BUSY, 120));
    }
}
