//! The relay's server: it admits hosts, and connects their streams to Amigas.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use protocol::link::control::encode_outcome;
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Record, Result};
use quinn::{Connection, ConnectionError, RecvStream, SendStream};
use tokio::io::{AsyncWriteExt, copy};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::config::RelayConfig;
use crate::endpoint::{self, CloseCode, EndpointRole};
use crate::identity::{Certificate, RelayIdentity};
use crate::messages::{self, RelayReply, RelayRequest};
use crate::{discovery, limits};

/// The pause between attempts to dial a host. It is short, since a host that runs one command listens only briefly.
const REDIAL_INTERVAL: Duration = Duration::from_secs(1);
/// How long an Amiga may take to accept a connection. It is less than a host waits for the reply.
const AMIGA_CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// The pause after closing the connections, in which their last packets are sent.
const CLOSE_GRACE: Duration = Duration::from_millis(100);
/// At most one refusal is logged in this time, so that strangers cannot fill the log.
const REFUSAL_LOG_INTERVAL: Duration = Duration::from_secs(1);

/// The callback that writes a line to the log.
pub type LogCallback = Box<dyn Fn(&str) + Send + Sync>;

/// The state that all of a relay's tasks share.
struct RelayState {
    config: RelayConfig,
    log: LogCallback,
    /// The oldest first.
    hosts: Mutex<Vec<ConnectedHost>>,
    /// When a refusal was last logged.
    last_refusal: Mutex<Option<Instant>>,
}

struct ConnectedHost {
    connection: Connection,
    /// Each of the host's open streams holds a clone of this, so its reference count shows whether there are any.
    stream_counter: Arc<()>,
}

impl ConnectedHost {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.stream_counter) == 1
    }
}

/// A running relay. Dropping it ends it without notifying the hosts, as a power cut would.
pub struct RelayServer {
    /// Where it listens, if it does.
    pub address: Option<SocketAddr>,
    state: Arc<RelayState>,
    _tasks: JoinSet<()>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RelayServer {
    /// Starts to listen and to dial, as the config says. It must be called inside a tokio runtime.
    pub async fn start(config: RelayConfig, log: LogCallback) -> io::Result<Self> {
        let state = Arc::new(RelayState { config, log, hosts: Mutex::default(), last_refusal: Mutex::default() });
        let mut tasks = JoinSet::new();
        let mut address = None;
        if let Some(listen) = &state.config.listen {
            let identity = RelayIdentity(state.config.key.clone());
            let endpoint = endpoint::bind(&identity, EndpointRole::Relay, endpoint::resolve(listen).await?, true)?;
            let bound = endpoint.local_addr()?;
            (state.log)(&format!("listening on UDP {bound}"));
            address = Some(bound);
            let state = state.clone();
            tasks.spawn(endpoint::accept_all(endpoint, move |connection| {
                tokio::spawn(state.clone().serve(connection, false));
            }));
        }
        for host in &state.config.dial {
            (state.log)(&format!("dialling {host}"));
            tasks.spawn(state.clone().keep_dialling(host.clone()));
        }
        Ok(Self { address, state, _tasks: tasks })
    }

    /// Closes the hosts' connections, so that they start to look for the next relay at once.
    pub async fn stop(self) {
        let Self { state, .. } = self;
        for host in locked(&state.hosts).iter() {
            endpoint::close(&host.connection, CloseCode::Done, "the relay has stopped");
        }
        sleep(CLOSE_GRACE).await;
    }
}

impl RelayState {
    /// Dials a host and serves it, over and over. An error that repeats is logged only once.
    async fn keep_dialling(self: Arc<Self>, address: String) {
        let identity = RelayIdentity(self.config.key.clone());
        let mut last_error = None;
        let mut is_mismatched = false;
        loop {
            match endpoint::dial(&identity, EndpointRole::Relay, &address).await {
                Ok((_endpoint, connection)) => {
                    last_error = None;
                    is_mismatched = self.clone().serve(connection, is_mismatched).await;
                }
                Err(error) => {
                    if last_error != Some(error.kind()) {
                        (self.log)(&format!("cannot reach {address}, and will keep trying: {error}"));
                    }
                    last_error = Some(error.kind());
                }
            }
            sleep(REDIAL_INTERVAL).await;
        }
    }

    /// Closes the connection, and logs that unless another refusal has just been logged.
    fn refuse(&self, connection: &Connection, code: CloseCode, reason: &str) {
        endpoint::close(connection, code, reason);
        let mut last = locked(&self.last_refusal);
        if last.is_none_or(|last| last.elapsed() >= REFUSAL_LOG_INTERVAL) {
            *last = Some(Instant::now());
            (self.log)(&format!("refused {}: {reason}", connection.remote_address()));
        }
    }

    /// Adds a host to the table and returns its stream counter, or `None` if the table is full of busy hosts.
    ///
    /// An idle host is evicted to make room. It may have vanished, and if not it just connects again.
    fn admit(&self, connection: &Connection) -> Option<Arc<()>> {
        let mut hosts = locked(&self.hosts);
        hosts.retain(|host| host.connection.close_reason().is_none());
        if hosts.len() >= limits::HOSTS {
            let idle = hosts.iter().position(ConnectedHost::is_idle)?;
            endpoint::close(&hosts.remove(idle).connection, CloseCode::Full, "another host needed its place");
        }
        let stream_counter = Arc::new(());
        hosts.push(ConnectedHost { connection: connection.clone(), stream_counter: stream_counter.clone() });
        Some(stream_counter)
    }

    /// Serves one host until its connection ends. Returns true if either side did not know the other's certificate.
    ///
    /// A relay that dials would log such a mismatch every second. So if the previous attempt `was_mismatched`, nothing
    /// is logged until the host opens a stream.
    async fn serve(self: Arc<Self>, connection: Connection, was_mismatched: bool) -> bool {
        let certificate = Certificate::of_peer(&connection);
        let Some((name, _)) = self.config.hosts.iter().find(|(_, known)| Some(*known) == certificate) else {
            let shown = certificate.map(|certificate| certificate.to_string()).unwrap_or_default();
            let reason = format!("[hosts] has no certificate {shown}");
            if was_mismatched {
                endpoint::close(&connection, CloseCode::UnknownCertificate, &reason);
            } else {
                self.refuse(&connection, CloseCode::UnknownCertificate, &reason);
            }
            return true;
        };
        let Some(stream_counter) = self.admit(&connection).map(|counter| Arc::downgrade(&counter)) else {
            self.refuse(
                &connection,
                CloseCode::Full,
                &format!("{} hosts are active, which is the limit", limits::HOSTS),
            );
            return false;
        };

        let arrival = format!("{name} is connected from {}", connection.remote_address());
        let mut is_logged = !was_mismatched;
        if is_logged {
            (self.log)(&arrival);
        }
        let end = loop {
            let (send, receive) = match connection.accept_bi().await {
                Ok(stream) => stream,
                Err(end) => break end,
            };
            if !is_logged {
                (self.log)(&arrival);
                is_logged = true;
            }
            let state = self.clone();
            let counted = stream_counter.upgrade();
            tokio::spawn(async move {
                let _ = state.serve_stream(send, receive).await;
                drop(counted);
            });
        };

        if is_logged {
            let reason = match end {
                ConnectionError::ApplicationClosed(close) => format!("{:?}", String::from_utf8_lossy(&close.reason)),
                other => other.to_string(),
            };
            (self.log)(&format!("{name} has left: {reason}"));
        }
        endpoint::was_closed_for(&connection, CloseCode::UnknownCertificate)
    }

    /// Answers a stream's request. If that names a target, then copies bytes both ways until either side ends.
    async fn serve_stream(&self, mut send: SendStream, mut receive: RecvStream) -> io::Result<()> {
        let request = timeout(limits::IDLE_TIMEOUT, messages::receive(&mut receive)).await??;
        let (outcome, amiga) = match self.handle_request(&request).await {
            Ok((outcome, amiga)) => (encode_outcome(Ok(&outcome)), amiga),
            Err(refusal) => (encode_outcome(Err::<&RelayReply, _>(&refusal)), None),
        };
        messages::send(&mut send, &outcome).await?;

        let Some(mut amiga) = amiga else { return Ok(()) };
        let (mut from_amiga, mut to_amiga) = amiga.split();
        // When one direction ends, both do, since a frozen Amiga would never close its side.
        tokio::select! {
            copied = copy(&mut from_amiga, &mut send) => copied.map(drop),
            copied = copy(&mut receive, &mut to_amiga) => copied.and(to_amiga.shutdown().await),
        }
    }

    /// Returns the reply, and the connection to the Amiga if the request named a target.
    async fn handle_request(&self, request: &[u8]) -> Result<(RelayReply, Option<TcpStream>)> {
        match RelayRequest::decode(request, Unknown::Refuse) {
            Ok(RelayRequest { target: Some(name), .. }) => {
                Ok((RelayReply::default(), Some(self.connect(&name).await?)))
            }
            Ok(RelayRequest { search: Some(search), .. }) => {
                let answers = discovery::search(&self.config, search).await;
                let answers =
                    answers.map_err(|error| Error::new(ErrorCode::FAILED, format!("It cannot search: {error}")))?;
                Ok((RelayReply { answers }, None))
            }
            _ => Err(Error::new(ErrorCode::NOT_CAPABLE, "It does not know this request").hint("Update mcpd-relay")),
        }
    }

    async fn connect(&self, name: &str) -> Result<TcpStream> {
        let Some((_, address)) = self.config.targets.iter().find(|(known, _)| known == name) else {
            let known: Vec<&str> = self.config.targets.iter().map(|(name, _)| name.as_str()).collect();
            let shown: String = name.chars().take(64).collect();
            return Err(Error::new(
                ErrorCode::NOT_FOUND,
                format!("It has no target {shown:?}, only: {}", known.join(", ")),
            )
            .hint("Add it to [targets] in the relay's config and restart the relay, or use one of those names"));
        };
        let connected = timeout(AMIGA_CONNECT_TIMEOUT, TcpStream::connect(address)).await;
        let amiga = connected.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error: io::Error| {
            Error::new(ErrorCode::UNREACHABLE, format!("It cannot reach {name} at {address}: {error}"))
                .hint("Check that the Amiga is on, and that MCPd runs there")
        })?;
        let _ = amiga.set_nodelay(true);
        Ok(amiga)
    }
}
