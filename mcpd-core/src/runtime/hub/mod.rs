//! The hub: the daemon's main loop, and its only process that uses the network.
//!
//! It owns every table and sleeps in a single wait. Its priority is above that of the desktop and the TCP/IP stack, so
//! it makes no DOS call and does only short work. Everything else goes to the [`pool`] of workers.

mod calls;
mod commands;
mod connection;
pub(crate) mod discovery;
pub(crate) mod hooks;
pub(crate) mod housekeeping;
mod legacy;
mod legacy_line;
mod links;
mod outgoing;
mod pool;
mod scheduling;
mod sessions;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::{Error, ErrorCode};

use self::calls::Calls;
use self::commands::Commands;
use self::connection::ClientConnection;
use self::discovery::Discovery;
use self::hooks::Hooks;
use self::housekeeping::{Housekeeping, HousekeepingTask};
use self::outgoing::Tunnels;
use self::pool::WorkerPool;
use self::sessions::SessionTable;
use crate::base::errors::stopping;
use crate::base::limits;
use crate::base::path::Path;
use crate::base::version::{BUILD_DATE, BUILD_TIME, VERSION};
use crate::platform::{NetError, Socket, SocketWatch, System, Wakeup};
use crate::runtime::config::settings::{DaemonSettings, Gate};
use crate::runtime::event_loop::{EventLoop, Message};
use crate::runtime::log::{ActivityLog, trace};
use crate::runtime::tables::Tables;
use crate::runtime::tables::event_scripts::EventScripts;
use crate::runtime::tables::upgrade::UpgradeState;

/// How often to retry opening a TCP/IP stack that has not started yet.
const STACK_RETRY_MS: u64 = 1000;
/// How often to retry the discovery port while another program has it.
const DISCOVERY_RETRY_MS: u64 = 2000;

/// A change of state that the hub reports to whoever started it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// No key is stored, so nobody is served until one is.
    Unpaired,
    /// There is no TCP/IP stack yet. The hub keeps retrying.
    WaitingForStack,
    /// Connections are being accepted on this port.
    Ready(u16),
    /// A stop was requested, but has to wait for what this text describes.
    StopDelayed(String),
    /// The daemon is stopping, so that a new version can have its trial run.
    MakingWay {
        /// The TCP port that both use.
        port: u16,
        /// How long the trial may last.
        trial_ms: u64,
    },
}

/// How far the hub is from stopping.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Serving,
    /// Asked to stop, but jobs are still running or ARexx messages are unanswered. Calls are still served, so that
    /// those jobs can be signalled.
    Draining,
    /// Waiting for the last work to end.
    Closing,
}

/// The state of the TCP/IP stack.
enum Network {
    /// The stack is not open. `retry_ms` is when to try it next, and 0 before the first attempt.
    Absent { retry_ms: u64 },
    /// The stack is open, and the daemon is listening.
    Up { listener: Socket, discovery: Option<Discovery> },
}

/// All the state of the main loop. Its methods are spread over this folder's files by subject.
pub(crate) struct Hub<'a> {
    system: &'a dyn System,
    events: &'a mut dyn EventLoop,
    notify: &'a mut dyn FnMut(Notice),
    hooks: &'static Hooks,
    settings: DaemonSettings,
    /// The uptime at the start of this turn of the loop.
    now_ms: u64,
    phase: Phase,
    network: Network,
    /// When to try the port for discovery again, and the TCP port to announce there.
    discovery_retry: Option<(u64, u16)>,
    connections: Vec<ClientConnection>,
    last_connection_id: u32,
    tunnels: Tunnels,
    sessions: SessionTable,
    calls: Calls,
    commands: Commands,
    pool: WorkerPool,
    housekeeping: Housekeeping,
    /// The housekeeping tasks that `--trace` has logged since the last call. They are not logged again, since repeats
    /// would soon fill the debug buffer.
    traced_housekeeping: Vec<HousekeepingTask>,
    tables: Tables,
}

impl<'a> Hub<'a> {
    /// Creates the hub. `events` must have [`limits::WORKERS`] workers running, followed by the one for
    /// application.library. `seed` must be secret and random.
    pub fn new(
        system: &'a dyn System,
        events: &'a mut dyn EventLoop,
        notify: &'a mut dyn FnMut(Notice),
        hooks: &'static Hooks,
        settings: DaemonSettings,
        seed: [u8; 32],
    ) -> Self {
        let now_ms = system.uptime_ms();
        let mut tables = Tables::new(now_ms, settings.job_output_limit, seed, system.last_alert());
        tables.input.set_opened_for_this_run(settings.input == Gate::OpenForThisRun);
        tables.legacy.is_open_for_this_run = settings.legacy == Gate::OpenForThisRun;
        tables.log = ActivityLog::new(settings.is_traced);
        tables.upgrade = UpgradeState::new(&settings);
        tables.event_scripts = EventScripts::new(&settings.event_scripts);
        for (topic, _) in &settings.event_scripts {
            tables.watches.poll_always(*topic);
        }

        Self {
            system,
            events,
            notify,
            hooks,
            tables,
            settings,
            now_ms,
            phase: Phase::Serving,
            network: Network::Absent { retry_ms: 0 },
            discovery_retry: None,
            connections: Vec::new(),
            last_connection_id: 0,
            tunnels: Tunnels::default(),
            sessions: SessionTable::default(),
            calls: Calls::default(),
            commands: Commands::default(),
            pool: WorkerPool::default(),
            housekeeping: Housekeeping::new(now_ms),
            traced_housekeeping: Vec::new(),
        }
    }

    /// Serves until it is asked to stop and no job or work is left. Returns the temporary files of jobs, for the caller
    /// to delete, and the error that made it stop, if any.
    pub fn run(mut self) -> (Vec<Path>, Result<(), Error>) {
        let mut outcome = Ok(());
        let mut watches = Vec::new();
        self.trace_now("open_ports");
        self.open_ports();
        loop {
            self.tick();
            if let Err(error) = self.come_online() {
                outcome = Err(error);
                self.ask_to_stop();
            }
            self.retry_discovery();

            while let Some(message) = self.events.next_message() {
                self.handle_message(message);
            }
            self.pass_on_cancels();
            self.read_sockets(&watches);
            self.advance_outgoing(&watches);

            self.expire();
            self.stop_for_upgrade_if_due();
            self.close_if_drained();

            self.hand_out_work();
            self.write_sockets();

            if self.phase == Phase::Closing && self.pool.is_idle() {
                self.fail_open_commands();
                self.go_offline();
                if self.tables.app_queue.is_showing_popup() {
                    self.report_stop_delay("application.library's answer".into());
                }
                return (self.tables.jobs.into_files(), outcome);
            }
            self.sleep(&mut watches);
        }
    }

    /// Reads the clock, and passes the time on to the tables and connections.
    fn tick(&mut self) {
        self.now_ms = self.system.uptime_ms();
        self.tables.jobs.now_ms = self.now_ms;
        self.tables.jobs.skip_ended();
        self.tables.events.now_ms = self.now_ms;
        self.tables.log.now_ms = self.now_ms;
        for connection in &mut self.connections {
            connection.tick(self.now_ms);
        }
    }

    /// Writes the steps that `--trace` has collected. Call it before any of those steps is taken.
    fn flush_trace(&mut self) {
        for step in self.tables.log.take_trace() {
            trace::write(self.system, &step);
        }
    }

    fn trace_now(&mut self, step: &str) {
        self.tables.log.trace(|| step.into());
        self.flush_trace();
    }

    fn handle_message(&mut self, message: Message) {
        match message {
            Message::Worker(worker, report) => self.handle_report(worker, report),
            Message::Command(command) => self.take_command(command),
            Message::RexxReply(number, reply) => self.tables.rexx.replied(number, reply, self.now_ms),
            Message::JobEnded { job, return_code, io_error } => self.end_job(job, return_code, io_error),
        }
    }

    fn end_job(&mut self, job: u32, return_code: i32, io_error: i32) {
        if return_code != 0 && self.tables.jobs.is_event_script(job) {
            self.system
                .debug_line(&format!("[MCPd] event_script job={job} exit_code={return_code} arexx_error={io_error}"));
        }
        self.tables.jobs.end(job, return_code, io_error, self.system.free_memory());
        self.tables.publish_job_changes();
        self.tables.note_file_change();
        self.housekeeping.request(HousekeepingTask::SweepJobs);
    }

    /// Waits for a socket, a message, a signal or the next deadline. Afterwards `watches` shows which sockets are
    /// ready.
    fn sleep(&mut self, watches: &mut Vec<SocketWatch>) {
        self.flush_trace();
        self.collect_watches(watches);
        let timeout_ms = self.next_deadline().map(|deadline_ms| deadline_ms.saturating_sub(self.now_ms));
        let wakeup = self.events.wait(watches, timeout_ms);
        self.handle_wakeup(wakeup);
    }

    /// Fills `watches` with every socket to wait for.
    fn collect_watches(&self, watches: &mut Vec<SocketWatch>) {
        watches.clear();
        watches.extend(self.connections.iter().filter_map(|connection| connection.watch(self.now_ms)));
        if let Network::Up { listener, discovery } = &self.network {
            if let Some(discovery) = discovery {
                watches.push(SocketWatch::new(discovery.socket, true, false));
            }
            watches.push(SocketWatch::new(*listener, true, false));
        }
        self.watch_outgoing(watches);
    }

    /// The earliest time at which the hub has something to do without being woken.
    fn next_deadline(&self) -> Option<u64> {
        let mut earliest = u64::MAX;
        let mut note = |deadline: Option<u64>| earliest = earliest.min(deadline.unwrap_or(u64::MAX));
        for connection in &self.connections {
            note(connection.deadline(self.settings.stall_ms));
            note(connection.end_of_pause(self.now_ms));
        }
        note(match &self.network {
            Network::Absent { retry_ms } => (self.phase == Phase::Serving).then_some(*retry_ms),
            Network::Up { .. } => self.discovery_retry.map(|(due_ms, _)| due_ms),
        });
        if self.phase != Phase::Closing {
            note(self.housekeeping.deadline());
            note(self.tables.app_queue.deadline());
            note(self.tables.upgrade.deadline(self.now_ms));
        }
        note(self.call_deadline());
        note(self.outgoing_deadline());
        note(self.tables.read_ahead.deadline());
        (earliest != u64::MAX).then_some(earliest)
    }

    fn handle_wakeup(&mut self, wakeup: Wakeup) {
        if wakeup.stack_failed {
            self.system.debug_line("[MCPd] network state=lost");
            self.go_offline();
        }
        if wakeup.new_keys {
            self.housekeeping.request(HousekeepingTask::CheckKeys);
        }
        if wakeup.trapped {
            self.housekeeping.request(HousekeepingTask::LookForCrashes);
        }
        if wakeup.shut_gate {
            self.tables.input.set_opened_for_this_run(false);
            self.system.debug_line("[MCPd] input_gate state=disabled source=command");
        }
        if wakeup.stop {
            self.ask_to_stop();
        }
    }

    /// Opens the TCP/IP stack and starts to listen, if an attempt is due. A missing stack is retried later. Failing to
    /// listen is an error.
    fn come_online(&mut self) -> Result<(), Error> {
        let Network::Absent { retry_ms } = self.network else { return Ok(()) };
        if self.now_ms < retry_ms || self.phase != Phase::Serving {
            return Ok(());
        }

        let is_first_attempt = retry_ms == 0;
        if is_first_attempt {
            self.trace_now("open_network");
        }
        if !self.events.open_stack() {
            if is_first_attempt {
                self.system.debug_line("[MCPd] network state=waiting reason=bsdsocket");
                (self.notify)(Notice::WaitingForStack);
            }
            self.network = Network::Absent { retry_ms: self.now_ms + STACK_RETRY_MS };
            return Ok(());
        }

        self.trace_now("listen");
        let (listener, port) = self.events.listen(self.settings.port).map_err(|error| self.cannot_listen(error))?;
        let wanted = self.settings.discovery_port;
        let discovery = self.open_discovery(port);
        let discovery_port = match (&discovery, wanted) {
            (Some(discovery), _) => format!("{}", discovery.port),
            (None, Some(_)) => "unavailable".into(),
            (None, None) => "off".into(),
        };
        self.network = Network::Up { listener, discovery };
        self.system.debug_line(&format!(
            "[MCPd] ready name=MCPd version={VERSION} build_date={BUILD_DATE} build_time={BUILD_TIME} port={port} \
             input={} worker_pri={} discovery_port={discovery_port}",
            if self.settings.input == Gate::Shut { "off" } else { "on" },
            limits::WORKER_PRIORITY
        ));
        (self.notify)(Notice::Ready(port));
        Ok(())
    }

    /// Opens the discovery port, if discovery is on. If that fails, it schedules a retry.
    fn open_discovery(&mut self, tcp_port: u16) -> Option<Discovery> {
        let opened = Discovery::open(self.events, self.settings.discovery_port?, tcp_port, &self.settings.host_name);
        self.discovery_retry = opened.is_none().then_some((self.now_ms + DISCOVERY_RETRY_MS, tcp_port));
        opened
    }

    fn retry_discovery(&mut self) {
        let Some((_, tcp_port)) = self.discovery_retry.filter(|(due_ms, _)| *due_ms <= self.now_ms) else { return };
        let Some(opened) = self.open_discovery(tcp_port) else { return };
        if let Network::Up { discovery, .. } = &mut self.network {
            self.system.debug_line(&format!("[MCPd] discovery port={}", opened.port));
            *discovery = Some(opened);
        }
    }

    /// Closes the stack after `listen` has failed, logs the failure, and returns the error for the user.
    fn cannot_listen(&mut self, error: NetError) -> Error {
        self.events.close_stack();
        let port = self.settings.port;
        self.system.debug_line(&format!("[MCPd] startup_failed version={VERSION} reason=bind port={port}"));
        let message = match error {
            NetError::AddressInUse => format!("Another program, perhaps another MCPd, has TCP port {port}"),
            other => format!("Cannot listen on TCP port {port}: {other:?}"),
        };
        Error::new(ErrorCode::IN_USE, message).hint("Stop that program, or choose another port with --port")
    }

    /// Closes every socket, and then the stack.
    fn go_offline(&mut self) {
        self.trace_now("close_network");
        while let Some(connection) = self.connections.last() {
            self.drop_connection(connection.id);
        }
        self.close_outgoing();
        self.discovery_retry = None;
        let absent = Network::Absent { retry_ms: self.now_ms + STACK_RETRY_MS };
        if let Network::Up { listener, discovery } = core::mem::replace(&mut self.network, absent) {
            if let Some(discovery) = discovery {
                self.events.close(discovery.socket);
            }
            self.events.close(listener);
            self.events.close_stack();
        }
    }

    /// Begins to stop. Jobs and workers use the daemon's code and memory, so it may not exit before they have ended.
    fn ask_to_stop(&mut self) {
        // A second request frees the ports at once: a crashed job never ends, and must not keep them from a new daemon.
        if self.phase != Phase::Serving {
            self.events.close_ports();
            self.go_offline();
            self.system.debug_line("[MCPd] network state=released");
        }
        let awaited = match self.phase {
            Phase::Closing => self.pool.describe(self.now_ms),
            Phase::Serving | Phase::Draining => {
                self.phase = Phase::Draining;
                self.tables.is_stopping = true;
                self.tables.jobs.refuse_new();
                self.tables.rexx.refuse_new();
                let jobs = self.tables.jobs.describe_running();
                let answers = self.tables.rexx.describe_outstanding();
                let separator = if jobs.is_empty() || answers.is_empty() { "" } else { ", " };
                format!("{jobs}{separator}{answers}")
            }
        };
        self.tables.jobs.stop_all();
        self.report_stop_delay(awaited);
    }

    /// Stops for the trial run of an upgrade, if one is due and the daemon is idle.
    fn stop_for_upgrade_if_due(&mut self) {
        let is_idle = self.pool.is_idle() && !self.tables.delays_exit();
        if let Some(trial_ms) = self.tables.upgrade.take_turn(self.now_ms, is_idle && self.phase == Phase::Serving) {
            (self.notify)(Notice::MakingWay { port: self.settings.port, trial_ms });
            self.ask_to_stop();
        }
    }

    /// Moves from `Draining` to `Closing`, once nothing delays the exit any more.
    fn close_if_drained(&mut self) {
        if self.phase == Phase::Draining {
            self.abort_waiting_commands();
        }
        if self.phase != Phase::Draining || self.tables.delays_exit() {
            return;
        }
        self.phase = Phase::Closing;
        self.close_ports();
        self.abort_all_calls(&stopping());
        self.report_stop_delay(self.tables.claims.describe_handlers());
    }

    /// Reports what the stop is waiting for, unless that text is empty.
    fn report_stop_delay(&mut self, awaited: String) {
        if !awaited.is_empty() {
            self.system.debug_line(&format!("[MCPd] stopping waiting_for={awaited:?}"));
            (self.notify)(Notice::StopDelayed(awaited));
        }
    }
}

/// The error for a call that would change something while a restart or power-off is pending.
fn going_down() -> Error {
    Error::new(ErrorCode::BUSY, "The machine is about to restart or lose its power").hint("Wait for it to be back")
}
