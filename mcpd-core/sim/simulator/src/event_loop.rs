//! The `EventLoop` trait: the hub waits with mio, and its workers are threads.

use std::ffi::CStr;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use mcpd_core::dos_error::{DosError, DosResult};
use mcpd_core::event_loop::{EventLoop, Message};
use mcpd_core::platform::{NotSent, OpenedPorts as CommandPorts, SocketWatch, Wakeup};
use mcpd_core::program;
use mcpd_core::worker::{IsolatedWork, Mailbox, Panic, WorkerOrder, WorkerReport};
use mio::{Events, Interest, Token};

use crate::simulator::Os;
use crate::sockets::SocketTable;

/// The sockets and the worker threads of one daemon's hub.
pub struct SimulatedHub {
    pub os: Os,
    pub sockets: SocketTable,
    workers: Vec<WorkerThread>,
}

struct WorkerThread {
    orders: mpsc::Sender<WorkerOrder>,
    thread: JoinHandle<()>,
}

impl Os {
    pub fn hub(&self) -> SimulatedHub {
        SimulatedHub::new(self.clone())
    }
}

impl SimulatedHub {
    pub fn new(os: Os) -> Self {
        Self { os, sockets: SocketTable::default(), workers: Vec::new() }
    }

    /// Waits for a socket, a wake-up or the timeout, and marks the watches whose sockets are ready.
    fn poll(&mut self, watches: &mut [SocketWatch], timeout: Option<Duration>) -> io::Result<()> {
        let mut poll = self.os.inbox.poll();
        // mio reports only changes. Registering afresh makes it report what is ready already, as WaitSelect does.
        for watch in watches.iter() {
            let interest = match (watch.wants_to_read, watch.wants_to_write) {
                (true, true) => Interest::READABLE | Interest::WRITABLE,
                (false, true) => Interest::WRITABLE,
                (_, false) => Interest::READABLE,
            };
            poll.registry().reregister(self.sockets.source(watch.socket)?, Token(watch.socket.0 as usize), interest)?;
        }

        let mut events = Events::with_capacity(64);
        poll.poll(&mut events, timeout)?;
        for watch in watches {
            let is_ready = events.iter().any(|event| event.token().0 == watch.socket.0 as usize);
            watch.readable = is_ready && watch.wants_to_read;
            watch.writable = is_ready && watch.wants_to_write;
        }
        Ok(())
    }
}

impl EventLoop for SimulatedHub {
    fn start_worker(&mut self, _stack: u32) -> DosResult<()> {
        let (sender, orders) = mpsc::channel();
        let os = self.os.clone();
        let index = self.workers.len();
        // A daemon counts as running from its first worker on.
        if index == 0 {
            os.simulator.lock().daemons.push(Arc::downgrade(&os.inbox));
        }
        let serve = move || program::serve_as_worker(&os, &ThreadMailbox { index, os: &os, orders });
        let thread = thread::Builder::new().name("MCPd worker".into()).spawn(serve);
        let thread = thread.map_err(|_| DosError::NO_FREE_STORE)?;
        self.workers.push(WorkerThread { orders: sender, thread });
        Ok(())
    }

    /// Threads have no priorities here.
    fn take_hub_priority(&mut self) {}

    fn join_workers(&mut self) {
        for worker in self.workers.drain(..) {
            let _ = worker.thread.join();
        }
        self.os.simulator.lock().daemons.retain(|inbox| inbox.as_ptr() != Arc::as_ptr(&self.os.inbox));
    }

    fn open_ports(&mut self) -> CommandPorts {
        let mut state = self.os.simulator.lock();
        if state.command_port.strong_count() > 0 {
            return CommandPorts::None;
        }
        state.command_port = Arc::downgrade(&self.os.inbox);
        if state.machine.rexx().library { CommandPorts::Both } else { CommandPorts::ShellOnly }
    }

    fn close_ports(&mut self) {
        let mut state = self.os.simulator.lock();
        if state.command_port.as_ptr() == Arc::as_ptr(&self.os.inbox) {
            state.command_port = Weak::new();
        }
    }

    fn send_rexx(&mut self, number: u32, port: &CStr, command: &[u8]) -> Result<(), NotSent> {
        self.os.send_rexx(number, port.to_bytes(), command)
    }

    fn post(&mut self, worker: usize, order: WorkerOrder) {
        let _ = self.workers[worker].orders.send(order);
    }

    fn next_message(&mut self) -> Option<Message> {
        self.os.inbox.pending().messages.pop_front()
    }

    fn wait(&mut self, sockets: &mut [SocketWatch], timeout_ms: Option<u64>) -> Wakeup {
        let polled = self.poll(sockets, timeout_ms.map(Duration::from_millis));
        let stack_failed = polled.is_err_and(|error| error.kind() != io::ErrorKind::Interrupted);
        Wakeup { stack_failed, ..mem::take(&mut self.os.inbox.pending().wakeup) }
    }
}

/// A worker thread's connection to its hub.
struct ThreadMailbox<'a> {
    index: usize,
    os: &'a Os,
    orders: mpsc::Receiver<WorkerOrder>,
}

impl Mailbox for ThreadMailbox<'_> {
    fn report(&self, report: WorkerReport) {
        self.os.inbox.send(Message::Worker(self.index, report));
    }

    fn receive(&self) -> WorkerOrder {
        self.orders.recv().expect("the hub outlives its workers")
    }

    fn try_receive(&self) -> Option<WorkerOrder> {
        self.orders.try_recv().ok()
    }

    fn survive(&self, work: IsolatedWork) -> Result<WorkerReport, Panic> {
        panic::catch_unwind(AssertUnwindSafe(|| work.run(self.os, self))).map_err(|payload| {
            let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
            Panic { message: text.unwrap_or("a panic").into(), out_of_memory: false }
        })
    }
}
