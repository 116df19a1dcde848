//! A few connections, each with one call at a time. Nothing that may have run is ever sent again.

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

use super::connection::Connection;
use super::daemon::Daemon;
use super::faults;
use super::mutex::locked;
use crate::config::Channel;
use crate::link::connect::{dial, unreachable};
use crate::link::session::TRUSTED_SILENCE;

/// Of the daemon's 16, which other hosts need too.
const CONNECTIONS: usize = 6;
/// Those of them that streams and long waits may hold.
const LONG_CALLS: usize = 4;
/// The first requests after a boot can vanish, so the first greetings wait only this long.
const SHORT_WAIT: Duration = Duration::from_secs(3);
const HASTY_GREETINGS: usize = 2;
const KEPT_NOTIFICATIONS: usize = 64;

struct Idle {
    connection: Connection,
    daemon: Arc<Daemon>,
    since: Instant,
}

pub struct Pool {
    channel: Channel,
    idle: Mutex<Vec<Idle>>,
    connections: Arc<Semaphore>,
    long_calls: Arc<Semaphore>,
    /// The daemon's queue of new connections is short.
    connecting: tokio::sync::Mutex<()>,
    severed: Mutex<CancellationToken>,
    /// Before 2.5 a crash's report goes, unasked, to whichever connection is served next.
    pub notifications: Mutex<VecDeque<Value>>,
}

/// A connection that one call has to itself. It is used again only if that call ended where a frame does.
pub struct Lease {
    pool: Arc<Pool>,
    connection: Option<Connection>,
    daemon: Arc<Daemon>,
    pub is_reusable: bool,
    permits: Vec<OwnedSemaphorePermit>,
}

impl Pool {
    pub fn new(channel: Channel) -> Self {
        Self {
            channel,
            idle: Mutex::default(),
            connections: Arc::new(Semaphore::new(CONNECTIONS)),
            long_calls: Arc::new(Semaphore::new(LONG_CALLS)),
            connecting: tokio::sync::Mutex::default(),
            severed: Mutex::default(),
            notifications: Mutex::default(),
        }
    }

    pub fn sever(&self) {
        locked(&self.idle).clear();
        std::mem::take(&mut *locked(&self.severed)).cancel();
    }

    pub fn severed(&self) -> CancellationToken {
        locked(&self.severed).clone()
    }

    pub async fn daemon(self: &Arc<Self>) -> Result<Arc<Daemon>> {
        Ok(self.lease().await?.daemon.clone())
    }

    pub async fn ask(self: &Arc<Self>, method: &str, parameters: &Value) -> Result<Value> {
        let outcome = self.lease().await?.ask(method, parameters).await;
        match outcome {
            Err(error) if error.code == ErrorCode::INTERRUPTED => self.lease().await?.ask(method, parameters).await,
            outcome => outcome,
        }
    }

    pub async fn lease_for_long(self: &Arc<Self>) -> Result<Lease> {
        let permit = timeout(self.channel.timeout, self.long_calls.clone().acquire_owned()).await;
        let permit = permit.ok().and_then(Result::ok).ok_or_else(|| {
            let message = format!("{LONG_CALLS} transfers or waits are under way, which is the limit for this daemon");
            Error::new(ErrorCode::BUSY, message).hint("Nothing was done; try again when one has ended")
        })?;
        let mut lease = self.lease().await?;
        lease.permits.push(permit);
        Ok(lease)
    }

    async fn lease(self: &Arc<Self>) -> Result<Lease> {
        let permit = self.connections.clone().acquire_owned().await.map_err(|_| Error::cancelled())?;
        let Idle { connection, daemon, .. } = match self.living_connection().await {
            Some(idle) => idle,
            None => self.connect().await?,
        };
        Ok(Lease { pool: self.clone(), connection: Some(connection), daemon, is_reusable: true, permits: vec![permit] })
    }

    /// One from before a restart would leave the next call in doubt.
    async fn living_connection(&self) -> Option<Idle> {
        let mut idle = locked(&self.idle).pop()?;
        let is_alive = match idle.since.elapsed() > TRUSTED_SILENCE {
            true => self.probe(&mut idle.connection, "sys.uptime", SHORT_WAIT).await.is_ok(),
            false => !idle.connection.has_ended().await,
        };
        if !is_alive {
            locked(&self.idle).clear();
        }
        is_alive.then_some(idle)
    }

    async fn connect(&self) -> Result<Idle> {
        let mut hasty = 0..HASTY_GREETINGS;
        loop {
            let stream = {
                let _turn = timeout(SHORT_WAIT, self.connecting.lock()).await;
                dial(&self.channel).await.map_err(|failure| failure.error)?.stream
            };
            let mut connection = Connection::new(stream, self.channel.timeout);
            let is_hasty = SHORT_WAIT < self.channel.timeout && hasty.next().is_some();
            let limit = if is_hasty { SHORT_WAIT } else { self.channel.timeout };
            match self.probe(&mut connection, "proto.capabilities", limit).await {
                Ok(reply) => {
                    let daemon = Arc::new(Daemon::of(&faults::result_of("proto.capabilities", reply)?));
                    connection.passes_bytes = !daemon.is_ours;
                    return Ok(Idle { connection, daemon, since: Instant::now() });
                }
                Err(error) if error.kind() == io::ErrorKind::TimedOut && is_hasty => {}
                Err(error) => return Err(self.not_greeted(&error)),
            }
        }
    }

    fn not_greeted(&self, error: &io::Error) -> Error {
        let (problem, hint) = match error.kind() {
            io::ErrorKind::TimedOut => ("it does not answer", "The Amiga may be booting, frozen, or busy"),
            io::ErrorKind::InvalidData => ("another kind of server answers there", "Check the port in the config"),
            _ => (
                "it hung up without a word",
                "A QEMU guest may still be booting, or the daemon has 16 clients. If it is our MCPd, the target needs a key",
            ),
        };
        unreachable(&self.channel, problem, hint)
    }

    async fn probe(&self, connection: &mut Connection, method: &str, limit: Duration) -> io::Result<Value> {
        let frame = connection.frame(method, &json!({})).map_err(io::Error::other)?;
        connection.write(&frame).await?;
        self.reply(connection, method, || async { false }, limit).await
    }

    /// `may_wait` is asked whenever the daemon has been silent for `limit`.
    async fn reply<F: Future<Output = bool>>(
        &self,
        connection: &mut Connection,
        method: &str,
        may_wait: impl Fn() -> F,
        limit: Duration,
    ) -> io::Result<Value> {
        let mut news = Vec::new();
        loop {
            while !connection.await_word(limit).await {
                if !may_wait().await && !connection.await_word(Duration::ZERO).await {
                    return Err(io::Error::new(io::ErrorKind::TimedOut, "it does not answer"));
                }
            }
            if let Some(reply) = connection.receive(method, &mut news).await? {
                return Ok(reply);
            }
            let mut kept = locked(&self.notifications);
            kept.extend(news.last().filter(|it| it["topic"] == "debug.exception").cloned());
            if kept.len() > KEPT_NOTIFICATIONS {
                kept.pop_front();
            }
        }
    }

    /// Whether the daemon answers on another connection, and its machine has not restarted since that moment.
    async fn has_lived_since(self: &Arc<Self>, start: Instant) -> bool {
        let Ok(mut lease) = self.lease().await else { return false };
        let (since, limit) = (start.elapsed().as_secs_f64(), self.channel.timeout);
        lease.is_reusable = false;
        let reply = self.probe(lease.connection(), "sys.uptime", limit).await;
        lease.is_reusable = reply.is_ok();
        reply.is_ok_and(|reply| reply["result"]["seconds"].as_f64().is_none_or(|uptime| uptime >= since / 2.0))
    }
}

impl Lease {
    pub fn connection(&mut self) -> &mut Connection {
        self.connection.as_mut().expect("it is taken only when the lease is dropped")
    }

    pub async fn ask(&mut self, method: &str, parameters: &Value) -> Result<Value> {
        self.send(method, parameters).await?;
        self.await_reply(method, None).await
    }

    pub async fn ask_patiently(&mut self, method: &str, parameters: &Value) -> Result<Value> {
        let sent = self.send(method, parameters).await?;
        self.await_reply(method, Some(sent)).await
    }

    /// Says when it was sent.
    pub async fn send(&mut self, method: &str, parameters: &Value) -> Result<Instant> {
        let frame = self.connection().frame(method, parameters)?;
        self.is_reusable = false;
        let written = self.connection().write(&frame).await;
        written.map(|()| Instant::now()).map_err(|error| lost(&self.pool.channel, method, &error))
    }

    /// Given the time of sending, it waits for as long as the daemon lives.
    pub async fn await_reply(&mut self, method: &str, sent: Option<Instant>) -> Result<Value> {
        let pool = self.pool.clone();
        let may_wait = || async { if let Some(sent) = sent { pool.has_lived_since(sent).await } else { false } };
        let reply = pool.reply(self.connection(), method, may_wait, pool.channel.timeout).await;
        let reply = reply.map_err(|error| lost(&pool.channel, method, &error))?;
        self.is_reusable = true;
        faults::result_of(method, reply)
    }
}

/// A call that changes nothing ends as interrupted, and may be repeated.
fn lost(channel: &Channel, method: &str, error: &io::Error) -> Error {
    let is_harmless = legacy::by_name(method).is_some_and(|row| match row.method() {
        Some(ours) => ours.traits.effect == Effect::Read && method != "wb.screenshot",
        None => method != "fs.stream_put",
    });
    match (is_harmless, error.kind()) {
        (false, _) => Error::may_have_run(&format!("{method} was sent to {}, and {error}", channel.endpoint)),
        (true, io::ErrorKind::TimedOut) => unreachable(channel, &error.to_string(), "The Amiga may be frozen, or busy"),
        (true, _) => Error::new(ErrorCode::INTERRUPTED, format!("The link broke during {method}: {error}"))
            .hint("Repeat the call. That daemon also hangs up if its reply would pass 32 MiB, so ask for less"),
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| self.is_reusable) {
            locked(&self.pool.idle).push(Idle { connection, daemon: self.daemon.clone(), since: Instant::now() });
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
    fn pool() -> Arc<Pool> {
        let (listener, endpoint) = crate::testing::listener();
        thread::spawn(move || {
            for stream in listener.incoming().take(20) {
                thread::spawn(move || answer_requests(stream?));
            }
        });
        Arc::new(Pool::new(Channel {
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
