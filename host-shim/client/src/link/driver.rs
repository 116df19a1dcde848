//! The task that keeps a session connected while it has calls.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use mcpd_relay::host::RelayLine;
use mcpd_relay::limits::IDLE_TIMEOUT;
use protocol::link::frame::FrameReader;
use protocol::{Error, ErrorCode};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::{sleep, sleep_until, timeout};

use super::connect::{ConnectFailure, Connected, Duplex, connect};
use super::reconnect::{FailedAttempt, Loss, Next, Reconnect};
use super::session::SharedSession;

/// How many pings a silent daemon is sent before the connection times out.
const MAX_PINGS: u32 = 4;
/// How long the goodbye message may take to reach a relay.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

/// Connects whenever a call is waiting, until the link is closed.
pub async fn run(shared: Arc<SharedSession>) {
    let epoch = Instant::now();
    let endpoint = shared.channel.endpoint.as_str();
    let mut policy = Reconnect::new(shared.channel.timeout, shared.options.busy_timeout);
    while let Some(attempt) = shared.closing.run_until_cancelled(connect_when_needed(&shared, &mut policy)).await {
        let (error, next) = match attempt {
            Ok(connected) => {
                let Err((error, loss)) = serve(&shared, connected, epoch).await else { break };
                (error, policy.on_loss(Instant::now(), loss))
            }
            Err(ConnectFailure { error, is_silence }) => {
                tracing::debug!(endpoint, "an attempt to connect has failed: {}", error.message);
                let has_call_in_doubt = shared.state().caller.is_in_doubt();
                let next =
                    policy.on_failure(Instant::now(), &FailedAttempt { error: &error, is_silence, has_call_in_doubt });
                (error, next)
            }
        };
        if next == Next::GiveUp {
            tracing::error!(endpoint, "gave up connecting: {}", error.message);
            shared.update(|state| state.caller.give_up(&error));
        }
    }
    shared.update(|state| state.caller.give_up(&Error::cancelled()));
}

/// Waits until there is a call, then for the policy's pause, and connects.
async fn connect_when_needed(shared: &SharedSession, policy: &mut Reconnect) -> Result<Connected, ConnectFailure> {
    while !shared.state().caller.is_busy() {
        policy.on_idle();
        shared.work.notified().await;
    }
    sleep(policy.pause()).await;
    connect(&shared.channel).await
}

/// Carries the calls over one connection. Returns without an error only when the link is being closed.
async fn serve(shared: &SharedSession, connected: Connected, epoch: Instant) -> Result<(), (Error, Loss)> {
    let Connected { pipe, keys, welcome } = connected;
    let endpoint = shared.channel.endpoint.as_str();
    let event = if shared.state().welcome.is_none() { "connected" } else { "reconnected" };
    tracing::info!(endpoint, server = welcome.server, "{event}");
    shared.update(|state| {
        state.welcome = Some(welcome);
        state.last_heard = Instant::now();
        state.caller.connected(keys);
    });
    shared.credit.notify_waiters();

    let (input, output) = tokio::io::split(pipe.stream);
    let mut pump = Pump { shared, input, output, line: pipe.line, reader: FrameReader::default(), epoch, frames: 0 };
    let Err(error) = pump.run().await else { return Ok(()) };

    tracing::warn!(endpoint, "the connection was lost: {error}");
    let was_transferring = shared.update(|state| {
        state.caller.disconnected();
        state.pace.has_streams()
    });
    Err((connection_lost(shared, &error), pump.kind_of_loss(&error, was_transferring)))
}

fn connection_lost(shared: &SharedSession, error: &io::Error) -> Error {
    let endpoint = &shared.channel.endpoint;
    Error::new(ErrorCode::UNREACHABLE, format!("The connection to MCPd at {endpoint} keeps breaking: {error}"))
        .about(endpoint)
        .hint("Check the network, and the Amiga's debug output")
}

/// Moves the bytes of one connection.
struct Pump<'a> {
    shared: &'a SharedSession,
    input: ReadHalf<Box<dyn Duplex>>,
    output: WriteHalf<Box<dyn Duplex>>,
    /// Set if the connection goes through a relay.
    line: Option<RelayLine>,
    reader: FrameReader,
    /// The time from which the session's clock counts.
    epoch: Instant,
    /// The number of frames received on this connection.
    frames: u64,
}

/// Writes the session's outbox, and is ready once that is empty.
fn send(
    shared: &SharedSession,
    output: &mut (impl AsyncWrite + Unpin),
    context: &mut Context<'_>,
) -> Poll<io::Result<()>> {
    let mut state = shared.state();
    let outbox = state.caller.outbox().ok_or_else(|| io::Error::other("it was severed"))?;
    while !outbox.is_empty() {
        let count = ready!(Pin::new(&mut *output).poll_write(context, outbox.pending()))?;
        outbox.sent(count);
    }
    Poll::Ready(Ok(()))
}

/// A period in which the daemon has sent nothing.
struct Silence {
    since: Instant,
    pings: u32,
    /// The count of datagrams from the relay at the time of the last ping.
    relay_datagrams: Option<u64>,
    /// Whether the relay was silent too. It acknowledges each ping, so then the network is down and not the Amiga.
    line_was_out: bool,
}

impl Silence {
    fn since(since: Instant) -> Self {
        Self { since, pings: 0, relay_datagrams: None, line_was_out: false }
    }
}

impl Pump<'_> {
    /// Sends, receives and pings until the connection fails.
    /// Returns without an error only when the link is being closed.
    async fn run(&mut self) -> io::Result<()> {
        let shared = self.shared;
        let opened = Instant::now();
        let ping_interval = shared.channel.timeout / (MAX_PINGS + 1);
        let mut silence = Silence::since(opened);
        loop {
            let (is_busy, last_heard) = {
                let state = shared.state();
                (state.caller.is_busy(), state.last_heard)
            };
            if last_heard > silence.since {
                silence = Silence::since(last_heard);
            }
            let next_ping = silence.since + ping_interval * (silence.pings + 1);
            // This sends whatever is queued, and completes only if that fails.
            let sending = std::future::poll_fn(|context| match send(shared, &mut self.output, context) {
                Poll::Ready(Err(error)) => Poll::Ready(error),
                _ => Poll::Pending,
            });
            tokio::select! {
                biased;
                error = sending => return Err(error),
                () = shared.closing.cancelled() => break,
                count = self.input.read(self.reader.space()) => self.receive(count?, opened)?,
                () = shared.work.notified() => {}
                () = sleep_until(next_ping.into()), if is_busy => {
                    self.ping(&mut silence, last_heard)?;
                }
            }
        }
        self.say_goodbye().await;
        Ok(())
    }

    fn kind_of_loss(&self, error: &io::Error, was_transferring: bool) -> Loss {
        // The first frame only attaches the session.
        if self.frames <= 1 {
            return Loss::BeforeUse;
        }
        let is_silence = error.kind() == io::ErrorKind::TimedOut;
        let has_lost_relay =
            self.line.as_ref().is_some_and(RelayLine::is_lost) && self.shared.state().caller.is_in_doubt();
        if has_lost_relay || (was_transferring && (is_silence || self.line.is_some())) {
            Loss::Outage
        } else {
            Loss::AfterUse
        }
    }

    /// Sends the next ping, or times out after the last. An outage on the way to a relay starts the pings again.
    fn ping(&self, silence: &mut Silence, last_heard: Instant) -> io::Result<()> {
        let relay_datagrams = self.line.as_ref().map(RelayLine::datagrams_received);
        if relay_datagrams.is_some() {
            silence.line_was_out |= relay_datagrams == silence.relay_datagrams;
            silence.relay_datagrams = relay_datagrams;
        }

        if silence.pings < MAX_PINGS {
            silence.pings += 1;
            self.shared.state().caller.ping();
        } else if silence.line_was_out && last_heard.elapsed() < 2 * IDLE_TIMEOUT {
            *silence = Silence::since(Instant::now());
        } else {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the daemon does not answer"));
        }
        Ok(())
    }

    /// Tells the daemon that the session is over. Only through a relay does it wait for the message to arrive.
    async fn say_goodbye(&mut self) {
        self.shared.state().caller.say_goodbye();
        let time_limit = if self.line.is_some() { GOODBYE_TIMEOUT } else { Duration::ZERO };
        let leaving = async {
            std::future::poll_fn(|context| send(self.shared, &mut self.output, context)).await?;
            self.output.shutdown().await?;
            self.input.read(&mut [0]).await
        };
        let _ = timeout(time_limit, leaving).await;
    }

    /// Handles `count` bytes that have been read. `opened` is when the connection was opened.
    fn receive(&mut self, count: usize, opened: Instant) -> io::Result<()> {
        if count == 0 {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the daemon closed it"));
        }
        self.reader.filled(count);
        let broken = |error: protocol::link::LinkError| io::Error::other(error.to_string());
        let mut state = self.shared.state();
        state.last_heard = Instant::now();
        while let Some(frame) = self.reader.next_frame().map_err(broken)? {
            state.caller.handle_frame(frame, self.epoch.elapsed().as_millis() as u64).map_err(broken)?;
            if self.frames == 0 {
                state.pace.connected(opened.elapsed());
            }
            self.frames += 1;
        }
        state.deliver_events();
        self.shared.credit.notify_waiters();
        Ok(())
    }
}
