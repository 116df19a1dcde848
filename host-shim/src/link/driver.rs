//! The task that keeps a session connected while it has calls.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use protocol::link::frame::FrameReader;
use protocol::{Error, ErrorCode};
use tokio::net::TcpStream;
use tokio::time::{sleep, sleep_until};

use super::Shared;
use super::connect::connect;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Pings that a silent daemon gets before its time is up.
const PINGS: u32 = 4;

pub async fn run(shared: Arc<Shared>) {
    let epoch = Instant::now();
    let mut trouble: Option<(Instant, Duration)> = None;
    loop {
        let attempt = async {
            while !shared.state().caller.is_busy() {
                trouble = None;
                shared.work.notified().await;
            }
            sleep(trouble.map_or(Duration::ZERO, |(_, pause)| pause)).await;
            connect(&shared.channel).await
        };
        let Some(connected) = shared.closing.run_until_cancelled(attempt).await else { break };
        let (failure, may_pass) = match connected {
            Ok((stream, keys, welcome)) => {
                shared.act(|state| {
                    (state.welcome, state.last_heard) = (Some(welcome), Instant::now());
                    state.caller.connected(keys);
                });
                shared.credit.notify_waiters();
                let mut pump = Pump { shared: &shared, stream, reader: FrameReader::default(), epoch, frames: 0 };
                let Err(error) = pump.run().await else { break };
                shared.act(|state| state.caller.disconnected());
                // A connection that did more than attach was a real one, so its loss is new trouble.
                trouble.take_if(|_| pump.frames > 1);
                (lost(&shared, &error), true)
            }
            // Only a call that is in doubt is worth keeping its caller waiting for.
            Err(error) => {
                let may_pass = error.code != ErrorCode::DENIED && shared.state().caller.is_in_doubt();
                (error, may_pass)
            }
        };
        let (since, pause) = trouble.get_or_insert((Instant::now(), FIRST_PAUSE / 2));
        *pause = LONGEST_PAUSE.min(*pause * 2);
        if !may_pass || since.elapsed() >= shared.channel.timeout {
            shared.act(|state| state.caller.give_up(&failure));
            trouble = None;
        }
    }
    shared.act(|state| state.caller.give_up(&Error::cancelled()));
}

fn lost(shared: &Shared, error: &io::Error) -> Error {
    let endpoint = &shared.channel.endpoint;
    Error::new(ErrorCode::UNREACHABLE, format!("The connection to MCPd at {endpoint} keeps breaking: {error}"))
        .about(endpoint)
        .hint("Check the network, and the Amiga's debug output")
}

struct Pump<'a> {
    shared: &'a Shared,
    stream: TcpStream,
    reader: FrameReader,
    epoch: Instant,
    frames: u64,
}

impl Pump<'_> {
    /// Returns without an error only when the link is being closed.
    async fn run(&mut self) -> io::Result<()> {
        let ping_interval = self.shared.channel.timeout / (PINGS + 1);
        let mut pings = 0;
        loop {
            let has_more = self.send()?;
            let (is_busy, last_heard) = {
                let state = self.shared.state();
                (state.caller.is_busy(), state.last_heard)
            };
            if last_heard.elapsed() < ping_interval {
                pings = 0;
            }
            tokio::select! {
                ready = self.stream.readable() => ready.and_then(|()| self.receive())?,
                ready = self.stream.writable(), if has_more => ready?,
                () = self.shared.work.notified() => {}
                () = sleep_until((last_heard + ping_interval * (pings + 1)).into()), if is_busy => {
                    if pings == PINGS {
                        return Err(io::Error::new(io::ErrorKind::TimedOut, "the daemon does not answer"));
                    }
                    pings += 1;
                    self.shared.state().caller.ping();
                }
                () = self.shared.closing.cancelled() => {
                    self.shared.state().caller.say_goodbye();
                    let _ = self.send();
                    return Ok(());
                }
            }
        }
    }

    /// Sends what the socket takes, and says whether there is more.
    fn send(&self) -> io::Result<bool> {
        let mut state = self.shared.state();
        let outbox = state.caller.outbox().ok_or_else(|| io::Error::other("it was severed"))?;
        while !outbox.is_empty() {
            match self.stream.try_write(outbox.pending()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(true),
                count => outbox.sent(count?),
            }
        }
        Ok(false)
    }

    fn receive(&mut self) -> io::Result<()> {
        match self.stream.try_read(self.reader.space()) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
            Ok(0) => return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the daemon closed it")),
            count => self.reader.filled(count?),
        }
        let broken = |error: protocol::link::LinkError| io::Error::other(error.to_string());
        let mut state = self.shared.state();
        state.last_heard = Instant::now();
        while let Some(frame) = self.reader.next_frame().map_err(broken)? {
            state.caller.handle_frame(frame, self.epoch.elapsed().as_millis() as u64).map_err(broken)?;
            self.frames += 1;
        }
        state.deliver_events();
        self.shared.credit.notify_waiters();
        Ok(())
    }
}
