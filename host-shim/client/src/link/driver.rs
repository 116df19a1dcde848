//! The task that keeps a session connected while it has calls.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use mcpd_relay::host::Line;
use mcpd_relay::limits::OUTAGE;
use protocol::link::cipher::Keys;
use protocol::link::frame::FrameReader;
use protocol::link::handshake::Welcome;
use protocol::{Error, ErrorCode};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::{sleep, sleep_until, timeout};

use super::connect::{Duplex, Failure, Pipe, connect};
use super::reconnect::{FailedAttempt, Loss, Next, Reconnect};
use super::session::Shared;

/// Pings that a silent daemon gets before its time is up.
const PINGS: u32 = 4;
/// How long a last message may take to reach a relay.
const GOODBYE: Duration = Duration::from_secs(1);

/// Connects whenever a call is waiting, until the link is closed.
pub async fn run(shared: Arc<Shared>) {
    let (epoch, endpoint) = (Instant::now(), shared.channel.endpoint.as_str());
    let mut policy = Reconnect::new(shared.channel.timeout, shared.options.turn_timeout);
    while let Some(attempt) = shared.closing.run_until_cancelled(connect_when_needed(&shared, &mut policy)).await {
        let (error, next) = match attempt {
            Ok(connected) => {
                let Err((error, loss)) = serve(&shared, connected, epoch).await else { break };
                (error, policy.on_loss(Instant::now(), loss))
            }
            Err(Failure { error, is_silence }) => {
                tracing::debug!(endpoint, "an attempt to connect has failed: {}", error.message);
                let has_call_in_doubt = shared.state().caller.is_in_doubt();
                let next =
                    policy.on_failure(Instant::now(), &FailedAttempt { error: &error, is_silence, has_call_in_doubt });
                (error, next)
            }
        };
        if next == Next::GiveUp {
            tracing::error!(endpoint, "gave up connecting: {}", error.message);
            shared.act(|state| state.caller.give_up(&error));
        }
    }
    shared.act(|state| state.caller.give_up(&Error::cancelled()));
}

type Connected = (Pipe, Keys, Welcome);

async fn connect_when_needed(shared: &Shared, policy: &mut Reconnect) -> Result<Connected, Failure> {
    while !shared.state().caller.is_busy() {
        policy.on_idle();
        shared.work.notified().await;
    }
    sleep(policy.pause()).await;
    connect(&shared.channel).await
}

/// Carries the calls over one connection. Returns without an error only when the link is being closed.
async fn serve(shared: &Shared, (pipe, keys, welcome): Connected, epoch: Instant) -> Result<(), (Error, Loss)> {
    let endpoint = shared.channel.endpoint.as_str();
    let event = if shared.state().welcome.is_none() { "connected" } else { "reconnected" };
    tracing::info!(endpoint, server = welcome.server, "{event}");
    shared.act(|state| {
        (state.welcome, state.last_heard) = (Some(welcome), Instant::now());
        state.caller.connected(keys);
    });
    shared.credit.notify_waiters();

    let (input, output) = tokio::io::split(pipe.stream);
    let mut pump = Pump { shared, input, output, line: pipe.line, reader: FrameReader::default(), epoch, frames: 0 };
    let Err(error) = pump.run().await else { return Ok(()) };

    tracing::warn!(endpoint, "the connection was lost: {error}");
    let was_transferring = shared.act(|state| {
        state.caller.disconnected();
        state.pace.has_streams()
    });
    Err((lost(shared, &error), pump.kind_of_loss(&error, was_transferring)))
}

fn lost(shared: &Shared, error: &io::Error) -> Error {
    let endpoint = &shared.channel.endpoint;
    Error::new(ErrorCode::UNREACHABLE, format!("The connection to MCPd at {endpoint} keeps breaking: {error}"))
        .about(endpoint)
        .hint("Check the network, and the Amiga's debug output")
}

/// Moves the bytes of one connection.
struct Pump<'a> {
    shared: &'a Shared,
    input: ReadHalf<Box<dyn Duplex>>,
    output: WriteHalf<Box<dyn Duplex>>,
    line: Option<Line>,
    reader: FrameReader,
    epoch: Instant,
    frames: u64,
}

/// Sends what there is to send, and ends when nothing is left.
fn send(shared: &Shared, output: &mut (impl AsyncWrite + Unpin), waker: &mut Context<'_>) -> Poll<io::Result<()>> {
    let mut state = shared.state();
    let outbox = state.caller.outbox().ok_or_else(|| io::Error::other("it was severed"))?;
    while !outbox.is_empty() {
        let count = ready!(Pin::new(&mut *output).poll_write(waker, outbox.pending()))?;
        outbox.sent(count);
    }
    Poll::Ready(Ok(()))
}

/// A time in which the daemon has said nothing.
struct Silence {
    since: Instant,
    pings: u32,
    /// What had come from the relay by the last ping.
    heard: Option<u64>,
    /// A relay acknowledges each ping, so this silence is not the Amiga's.
    line_was_out: bool,
}

impl Silence {
    fn since(since: Instant) -> Self {
        Self { since, pings: 0, heard: None, line_was_out: false }
    }
}

impl Pump<'_> {
    /// Returns without an error only when the link is being closed.
    async fn run(&mut self) -> io::Result<()> {
        let (shared, opened, ping_interval) = (self.shared, Instant::now(), self.shared.channel.timeout / (PINGS + 1));
        let mut silence = Silence::since(opened);
        loop {
            let (is_busy, last_heard) = {
                let state = shared.state();
                (state.caller.is_busy(), state.last_heard)
            };
            if last_heard > silence.since {
                silence = Silence::since(last_heard);
            }
            let sending = std::future::poll_fn(|waker| match send(shared, &mut self.output, waker) {
                Poll::Ready(Err(error)) => Poll::Ready(error),
                _ => Poll::Pending,
            });
            tokio::select! {
                biased;
                error = sending => return Err(error),
                () = shared.closing.cancelled() => break,
                count = self.input.read(self.reader.space()) => self.receive(count?, opened)?,
                () = shared.work.notified() => {}
                () = sleep_until((silence.since + ping_interval * (silence.pings + 1)).into()), if is_busy => {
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
        let has_lost_relay = self.line.as_ref().is_some_and(Line::is_lost) && self.shared.state().caller.is_in_doubt();
        if has_lost_relay || (was_transferring && (is_silence || self.line.is_some())) {
            Loss::Outage
        } else {
            Loss::AfterUse
        }
    }

    fn ping(&self, silence: &mut Silence, last_heard: Instant) -> io::Result<()> {
        let heard = self.line.as_ref().map(Line::datagrams_heard);
        silence.line_was_out |= heard.is_some() && std::mem::replace(&mut silence.heard, heard) == heard;
        if silence.pings < PINGS {
            silence.pings += 1;
            self.shared.state().caller.ping();
        } else if silence.line_was_out && last_heard.elapsed() < 2 * OUTAGE {
            *silence = Silence::since(Instant::now());
        } else {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "the daemon does not answer"));
        }
        Ok(())
    }

    async fn say_goodbye(&mut self) {
        self.shared.state().caller.say_goodbye();
        let patience = if self.line.is_some() { GOODBYE } else { Duration::ZERO };
        let leaving = async {
            std::future::poll_fn(|waker| send(self.shared, &mut self.output, waker)).await?;
            self.output.shutdown().await?;
            self.input.read(&mut [0]).await
        };
        let _ = timeout(patience, leaving).await;
    }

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
