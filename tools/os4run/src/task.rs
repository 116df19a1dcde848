//! A process as the scheduler sees it. What a program may read of it is in its `Process` structure.

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use rustix::event::PollFlags;
use socket2::Socket;

use crate::calls::{Call, Next, Then};
use crate::cpu::Registers;
use crate::program::ProgramId;
use crate::{debug, dos};

/// The process id. It is never used twice.
pub type TaskId = std::num::NonZeroU32;

/// The signals that a task has from the start.
pub const SYSTEM_SIGNALS: u32 = 0xFFFF;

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
    /// Stopped, with all that it holds.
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
    pub debug: debug::Details,
}

impl Task {
    /// A task of the system's that is ready to run `next`.
    pub fn new(id: TaskId, address: u32, name: Vec<u8>, stack: Range<u32>, registers: Registers, next: Next) -> Self {
        Self {
            id,
            address,
            name,
            priority: 0,
            program: ProgramId::SYSTEM,
            state: State::Ready,
            registers,
            stack,
            next: Some(next),
            call: None,
            frames: Vec::new(),
            forbids: 0,
            disables: 0,
            scanning: false,
            run_length: 0,
            turn: 0,
            process: dos::process::Details::default(),
            debug: debug::Details::default(),
        }
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready) && self.debug.suspension.is_none()
    }

    pub fn wake(&self) -> Option<&Wake> {
        if let State::Waiting(wake) = &self.state { Some(wake) } else { None }
    }
}
