//! A process as the scheduler sees it. What a program may read of it is in its `Process` structure.

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use rustix::event::PollFlags;
use socket2::Socket;

use crate::calls::{Call, Next, Then};
use crate::cpu::Registers;
use crate::dos;
use crate::program::ProgramId;

/// The process id. It is never used twice.
pub type TaskId = std::num::NonZeroU32;

/// Something inside the OS that a task can wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// The mutex or semaphore at this address was released.
    Released(u32),
    /// The I/O request at this address is done.
    Completed(u32),
    /// Something has used the machine, so a handler may have data.
    MachineUsed,
    Ended(TaskId),
}

/// What ends a wait: any one of these.
#[derive(Default)]
pub struct Wake {
    pub signals: u32,
    pub deadline: Option<Instant>,
    pub sockets: Vec<(Rc<Socket>, PollFlags)>,
    pub event: Option<Event>,
}

impl Wake {
    pub fn signals(signals: u32) -> Self {
        Self { signals, ..Self::default() }
    }

    pub fn event(event: Event) -> Self {
        Self { event: Some(event), ..Self::default() }
    }
}

pub enum State {
    Ready,
    Waiting(Wake),
    /// Suspended for good, with all that it holds.
    Crashed,
}

/// A call from the OS into guest code.
pub struct GuestFrame {
    pub registers: Registers,
    /// The OS call that made it.
    pub call: Option<Call>,
    pub stack_pointer: u32,
    pub then: Then,
}

pub struct Task {
    pub id: TaskId,
    /// The address of its `Process` structure.
    pub address: u32,
    pub name: Vec<u8>,
    pub priority: i8,
    /// The program that answers for what it does now.
    pub program: ProgramId,
    pub state: State,
    pub registers: Registers,
    pub stack: Range<u32>,
    /// The OS code to run next. Without any, it is in guest code.
    pub next: Option<Next>,
    pub call: Option<Call>,
    pub frames: Vec<GuestFrame>,
    pub forbids: u32,
    pub disables: u32,
    /// It is in a hook that the OS calls with the process list locked.
    pub scanning: bool,
    /// Instructions above priority 0 since it last waited.
    pub run_length: u64,
    /// When it last got the CPU, counted in time slices.
    pub turn: u64,
    pub process: dos::process::Details,
}

impl Task {
    pub fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready)
    }

    pub fn wake(&self) -> Option<&Wake> {
        if let State::Waiting(wake) = &self.state { Some(wake) } else { None }
    }
}
