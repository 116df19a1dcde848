//! The event loop of the main process, which runs the hub: its ports, its child processes and the one place where it
//! sleeps.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;

use mcpd_core::dos_error::{DosError, DosResult};
use mcpd_core::event_loop::{EventLoop, Message};
use mcpd_core::limits;
use mcpd_core::platform::{NotSent, OpenedPorts, SocketWatch, Wakeup};
use mcpd_core::worker::WorkerOrder;

use crate::abi::{
    NP_Child, NP_Cli, NP_Entry, NP_Name, NP_NotifyOnDeathMessage, NP_Priority, NP_StackSize, NP_UserData, Node,
    SIGBREAKF_CTRL_C, SIGBREAKF_CTRL_F, TAG_END, address_of,
};
use crate::daemon::worker::{self, Mail, WorkerStartup};
use crate::debug::crash_hook::CrashHook;
use crate::net::sockets::Stack;
use crate::rexx::{CommandPorts, RexxClient};
use crate::runtime::children::{CHILDREN, ChildProcess, DEATHS, KEYS_PORT, SHUT_GATE, with_death_message};
use crate::runtime::ports::{self, MessagePort, PortSender};
use crate::runtime::process::{dos, exec, this_task};
use crate::runtime::resource::succeeded;
use crate::runtime::timer::Alarm;

/// The longest timeout of a single wait. Every TCP/IP stack accepts this much.
const MAX_WAIT_MS: u64 = 24 * 60 * 60 * 1000;

/// How long the hub leaves the sockets alone when the TCP/IP stack needs time to recover.
const STACK_BACKOFF_MS: u32 = 40;

/// The OS resources of the main process.
pub struct HubProcess<'a> {
    alarm: &'a Alarm,
    /// Receives messages from the workers.
    mail: MessagePort<Mail>,
    /// Receives the death messages of workers and jobs.
    deaths: MessagePort<ChildProcess>,
    /// The public port [`KEYS_PORT`].
    keys: MessagePort<()>,
    commands: CommandPorts,
    rexx: RexxClient,
    /// `None` where exec is too old for it.
    crash_hook: Option<CrashHook>,
    /// Each worker's port for orders, or `None` for a worker that has died.
    workers: Vec<Option<PortSender<WorkerOrder>>>,
    /// The TCP/IP stack, while it is open.
    pub stack: Option<Stack>,
}

impl<'a> HubProcess<'a> {
    pub fn new(alarm: &'a Alarm) -> Option<Self> {
        let mail = MessagePort::new()?;
        let deaths = MessagePort::new()?;
        let keys = MessagePort::new()?;
        DEATHS.store(deaths.address(), Relaxed);
        let commands = CommandPorts::default();
        let crash_hook = CrashHook::new();
        Some(Self {
            alarm,
            mail,
            deaths,
            keys,
            commands,
            rexx: RexxClient::default(),
            crash_hook,
            workers: Vec::new(),
            stack: None,
        })
    }

    /// Takes death messages up to the next one of a job, and returns that. A worker's death only clears its entry.
    fn next_death(&mut self) -> Option<Message> {
        loop {
            let mut death = self.deaths.try_receive()?;
            CHILDREN.fetch_sub(1, Relaxed);
            let (return_code, io_error) = death.death_results();
            match death.content {
                ChildProcess::Job { id, .. } => return Some(Message::JobEnded { job: id, return_code, io_error }),
                ChildProcess::Worker(index) => self.workers[index] = None,
            }
        }
    }

    /// Takes and discards death messages until `is_done` returns true.
    fn await_deaths(&mut self, is_done: impl Fn(&Self) -> bool) {
        loop {
            while self.next_death().is_some() {}
            if is_done(self) {
                return;
            }
            ports::wait(self.deaths.signal());
        }
    }

    /// Waits until a new worker is ready, or has died: DOS may create a process and then find no memory for its stack.
    fn await_worker_start(&mut self, index: usize) -> DosResult<()> {
        let children = CHILDREN.load(Relaxed);
        while CHILDREN.load(Relaxed) >= children {
            match self.mail.try_receive().map(|envelope| envelope.content) {
                Some(Mail::Ready(orders)) => {
                    self.workers[index] = Some(orders);
                    return Ok(());
                }
                // SAFETY: that worker waits for this signal, so its task exists.
                Some(Mail::Failed(task)) => unsafe { exec().Signal(task, SIGBREAKF_CTRL_F) },
                Some(Mail::Report(..)) => {}
                None => {
                    ports::wait(self.mail.signal() | self.deaths.signal());
                    while self.next_death().is_some() {}
                }
            }
        }
        Err(DosError::NO_FREE_STORE)
    }
}

impl EventLoop for HubProcess<'_> {
    fn start_worker(&mut self, stack: u32) -> DosResult<()> {
        let index = self.workers.len();
        self.workers.push(None);
        if index == 0 {
            // SAFETY: the port is ours, its name is static, and `join_workers` takes it off the list again.
            unsafe {
                Node::ln_Name.write(self.keys.address(), address_of(KEYS_PORT.as_ptr()));
                exec().AddPort(self.keys.address());
            }
        }
        let startup = Box::new(WorkerStartup { index, hub: self.mail.sender() });
        with_death_message(ChildProcess::Worker(index), |death_message| {
            let tags = [
                [NP_Entry, address_of(worker::entry as *const ())],
                [NP_Name, address_of(c"MCPd worker".as_ptr())],
                [NP_StackSize, stack],
                [NP_Priority, i32::from(limits::WORKER_PRIORITY) as u32],
                [NP_UserData, address_of(&raw const *startup)],
                [NP_Child, 1],
                // So that the commands which it starts inherit our search path.
                [NP_Cli, 1],
                [NP_NotifyOnDeathMessage, death_message],
                TAG_END,
            ];
            // SAFETY: the tag list is complete, and `startup` lives until the worker has copied it or died.
            succeeded((unsafe { dos().CreateNewProc(tags.as_ptr()) } != 0).into())
        })?;
        self.await_worker_start(index)
    }

    fn take_hub_priority(&mut self) {
        // SAFETY: the task is our own, and start-up puts its priority back.
        unsafe { exec().SetTaskPri(this_task(), limits::HUB_PRIORITY) };
    }

    fn join_workers(&mut self) {
        self.await_deaths(|hub| hub.workers.iter().all(Option::is_none));
        if !core::mem::take(&mut self.workers).is_empty() {
            // SAFETY: the first `start_worker` added it.
            unsafe { exec().RemPort(self.keys.address()) };
        }
    }

    fn open_ports(&mut self) -> OpenedPorts {
        self.commands.open()
    }

    fn close_ports(&mut self) {
        self.commands.close();
    }

    fn send_rexx(&mut self, number: u32, port: &CStr, command: &[u8]) -> Result<(), NotSent> {
        self.rexx.send(number, port, command)
    }

    fn post(&mut self, worker: usize, order: WorkerOrder) {
        if let Some(Some(orders)) = self.workers.get(worker) {
            // SAFETY: a worker keeps its port until it is ordered to exit, which is the last order that it gets.
            unsafe { orders.send(order) };
        }
    }

    fn next_message(&mut self) -> Option<Message> {
        if let Some(command) = self.commands.next_command() {
            return Some(Message::Command(command));
        }
        if let Some(reply) = self.rexx.next_reply() {
            return Some(reply);
        }
        if let Some(death) = self.next_death() {
            return Some(death);
        }
        match self.mail.try_receive()?.content {
            Mail::Report(worker, report) => Some(Message::Worker(worker, report)),
            Mail::Ready(_) | Mail::Failed(_) => None,
        }
    }

    fn wait(&mut self, sockets: &mut [SocketWatch], timeout_ms: Option<u64>) -> Wakeup {
        let trapped = self.crash_hook.as_ref().map_or(0, CrashHook::signal);
        let ports = self.mail.signal() | self.deaths.signal() | self.keys.signal() | self.commands.signals();
        let signals = ports | self.rexx.signal() | trapped | SHUT_GATE | SIGBREAKF_CTRL_C;
        let timeout_ms = timeout_ms.map(|ms| ms.min(MAX_WAIT_MS) as u32);

        let stack = if sockets.is_empty() { None } else { self.stack.as_ref() };
        // The signals that came, or `None` if the stack has failed.
        let received = match (stack, timeout_ms) {
            (Some(stack), _) if stack.take_needs_backoff() => Some(self.alarm.wait(signals, STACK_BACKOFF_MS)),
            (Some(stack), _) => stack.wait(sockets, timeout_ms, signals),
            (None, Some(timeout_ms)) => Some(self.alarm.wait(signals, timeout_ms)),
            (None, None) => Some(ports::wait(signals)),
        };
        let has = |signal: u32| received.is_some_and(|received| received & signal != 0);
        Wakeup {
            stop: has(SIGBREAKF_CTRL_C),
            new_keys: has(self.keys.signal()),
            shut_gate: has(SHUT_GATE),
            trapped: has(trapped),
            stack_failed: received.is_none(),
        }
    }
}

impl Drop for HubProcess<'_> {
    fn drop(&mut self) {
        self.await_deaths(|_| CHILDREN.load(Relaxed) == 0);
    }
}
