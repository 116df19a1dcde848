//! OS calls: the table of libraries, and how a handler says what happens next.
//!
//! A handler never waits and never runs guest code itself. It returns a [`Flow`] with a closure for the rest.

use std::collections::HashMap;
use std::fmt;
use std::time::Instant;

use amiga_model::IoErr;

use crate::cpu;
use crate::os::Os;
use crate::task::{GuestFrame, State, Wake};
use crate::{board, debug, desktop, dos, exec, rexx, socket, timer};

/// Every interface has this many words, so that a call of any real slot reaches a stub.
pub const INTERFACE_WORDS: u32 = 512;
/// Interfaces have no method in their first word, so this stub is free to mean "a guest function has returned".
pub const RETURN_STUB: u32 = 0;
/// What the OS is taken to use of its caller's stack.
const OS_FRAME: u32 = 256;

const INTERFACES: &[&Library] = &[
    &exec::LIBRARY,
    &debug::LIBRARY,
    &dos::LIBRARY,
    &timer::LIBRARY,
    &socket::LIBRARY,
    &rexx::LIBRARY,
    &crate::locale::LIBRARY,
    &crate::locale::DISKFONT,
];

/// Every interface, in the order of their stubs. A library may have several.
pub fn libraries() -> impl Iterator<Item = &'static Library> {
    INTERFACES.iter().chain(board::INTERFACES).chain(desktop::INTERFACES).copied()
}

/// Why a call did not succeed.
#[derive(Debug)]
pub enum Failure {
    /// The program has broken a rule.
    Violation(String),
    /// The call returns its failure value. A DOS call also sets `IoErr`.
    Dos(IoErr),
    /// A socket call returns -1 with this error number.
    Errno(u32),
}

pub type Result<T> = std::result::Result<T, Failure>;

macro_rules! violation {
    ($($message:tt)*) => { Err($crate::calls::Failure::Violation(format!($($message)*))) };
}
pub(crate) use violation;

impl From<IoErr> for Failure {
    fn from(error: IoErr) -> Self {
        Self::Dos(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Violation(message) => f.write_str(message),
            Self::Dos(error) => error.fmt(f),
            Self::Errno(number) => write!(f, "errno {number}"),
        }
    }
}

impl std::error::Error for Failure {}

pub type Next = Box<dyn FnOnce(&mut Os) -> Result<Flow>>;
pub type Then = Box<dyn FnOnce(&mut Os, u32) -> Result<Flow>>;

/// How a process goes on.
pub enum Flow {
    Return(u32),
    ReturnWide(u64),
    ReturnNothing,
    /// Go on in guest code, with the registers as they are.
    Resume,
    /// Let the scheduler look round, then go on in the OS.
    Yield(Next),
    Wait(Wake, Next),
    /// Call a guest function: on the stack in use, or from the top of the task's stack if `fresh_stack`.
    Call {
        entry: u32,
        arguments: [u32; 3],
        fresh_stack: bool,
        then: Then,
    },
    Exit,
}

/// The call may wait, so it may not be made under `Forbid`.
pub const WAITS: u8 = 1;
/// Its failure value is -1, not 0.
pub const FAILS_NEGATIVE: u8 = 2;
/// Its last argument is linear varargs.
pub const VARARGS: u8 = 4;

pub struct Method {
    pub name: &'static str,
    pub offset: u32,
    pub traits: u8,
    pub handler: fn(&mut Os, &Call) -> Result<Flow>,
}

/// Declares a file's `METHODS`, as `offset Name [traits] handler;`.
macro_rules! methods {
    ($($offset:literal $name:ident [$($trait:ident)*] $handler:expr;)*) => {
        pub const METHODS: &[$crate::calls::Method] = &[$($crate::calls::Method {
            name: stringify!($name),
            offset: $offset,
            traits: 0 $(| $crate::calls::$trait)*,
            handler: $handler,
        }),*];
    };
}
pub(crate) use methods;

/// One interface of a library or device.
pub struct Library {
    /// Its name in `--print-abi`.
    pub key: &'static str,
    /// The library that has it.
    pub name: &'static str,
    pub interface_name: &'static str,
    pub version: u32,
    /// The kind of its blocks of memory.
    pub kind: &'static str,
    pub tables: &'static [&'static [Method]],
}

impl Library {
    /// The `name` of an interface that only a method gives, and never `GetInterface`.
    pub const NO_OWNER: &str = "";

    pub fn methods(&self) -> impl Iterator<Item = &'static Method> {
        self.tables.iter().copied().flatten()
    }

    /// The address for the word at `offset` in this interface.
    pub fn stub(&self, offset: u32) -> u32 {
        let index = libraries().position(|library| library.key == self.key).expect("every library is listed");
        cpu::stub(index as u32 * INTERFACE_WORDS + offset / 4)
    }
}

/// Methods by the address of their stub.
pub struct Slots(HashMap<u32, &'static Method>);

impl Slots {
    pub fn new() -> Self {
        let slots = |library: &'static Library| library.methods().map(|method| (library.stub(method.offset), method));
        Self(libraries().flat_map(slots).collect())
    }
}

#[derive(Clone, Copy)]
pub struct Call {
    pub library: &'static Library,
    pub method: &'static Method,
    pub interface: u32,
    /// r4 to r10.
    pub args: [u32; 7],
    pub stack_pointer: u32,
    pub site: u32,
    pub started: Instant,
}

impl Call {
    /// The array that argument `index` points to or, in the varargs form, that the caller has put on the stack.
    pub fn array(&self, index: usize) -> u32 {
        if self.method.traits & VARARGS != 0 { self.stack_pointer + 8 } else { self.args[index] }
    }

    /// Waits, then runs the handler again from the top.
    pub fn again_after(&self, wake: Wake) -> Result<Flow> {
        let call = *self;
        Ok(Flow::Wait(wake, Box::new(move |os| (call.method.handler)(os, &call))))
    }
}

impl Os {
    /// The guest has jumped to a stub.
    pub fn enter_stub(&mut self, number: u32) -> Result<Flow> {
        if number == RETURN_STUB {
            return self.return_from_guest();
        }
        let Some(library) = libraries().nth((number / INTERFACE_WORDS) as usize) else {
            return violation!("jump into the OS at a place that is no method");
        };
        let Some(&method) = self.slots.0.get(&cpu::stub(number)) else {
            let offset = number % INTERFACE_WORDS * 4;
            return violation!("unknown slot: offset {offset} of {} is not one that os4run implements", library.kind);
        };
        let call = Call {
            library,
            method,
            interface: self.cpu.gpr(3),
            args: std::array::from_fn(|index| self.cpu.gpr(4 + index as u32)),
            stack_pointer: self.cpu.gpr(1),
            site: self.cpu.link().wrapping_sub(4),
            started: Instant::now(),
        };
        self.task_mut().call = Some(call);
        self.memory.actor.site = call.site;
        self.require_stack(OS_FRAME)?;
        self.memory.expect(call.interface, library.kind)?;
        debug::interrupt::check_call(self, &call)?;
        if method.traits & WAITS != 0 {
            self.require_permission_to_wait()?;
        }
        if library.key == dos::LIBRARY.key {
            self.require_startup_message_taken()?;
        }
        desktop::check_call(self, &call)?;
        *self.meters.calls.entry(method.name).or_default() += 1;
        self.handle_or_fail(&call)
    }

    pub fn require_permission_to_wait(&self) -> Result<()> {
        if self.task().forbids + self.task().disables > 0 {
            return violation!("waiting under Forbid or Disable: this call can wait, which would break it");
        }
        self.require_nobody_held("allocating or waiting")
    }

    pub fn require_stack(&self, room: u32) -> Result<()> {
        let (stack, pointer) = (&self.task().stack, self.cpu.gpr(1));
        if pointer < stack.start + room || pointer > stack.end {
            return violation!(
                "stack overflow: r1 is {pointer:#010x}, and the stack of {} bytes starts at {:#010x}",
                stack.len(),
                stack.start
            );
        }
        Ok(())
    }

    /// Carries out what a handler has decided. What is left as an error is a violation.
    pub fn follow(&mut self, result: Result<Flow>) -> Result<()> {
        if let Ok(Flow::Exit) = result {
            self.tasks.remove(&self.scheduler.current);
            return Ok(());
        }
        let call = self.task().call;
        let flow = match (result, call) {
            (Ok(flow), _) => flow,
            (Err(Failure::Dos(error)), Some(call)) => {
                if call.library.key == dos::LIBRARY.key {
                    self.set_io_err(error.0)?;
                }
                if call.method.traits & FAILS_NEGATIVE != 0 { Flow::ReturnWide(u64::MAX) } else { Flow::Return(0) }
            }
            (Err(Failure::Errno(number)), Some(call)) => {
                socket::set_errno(self, &call, number)?;
                Flow::Return(u32::MAX)
            }
            (Err(failure), _) => return Err(failure),
        };
        if call.is_some_and(|call| call.library.key == dos::LIBRARY.key) && !matches!(flow, Flow::Wait(..)) {
            self.after_machine_use()?;
        }
        match flow {
            Flow::Return(value) => self.leave_call(&[value]),
            Flow::ReturnWide(value) => self.leave_call(&[(value >> 32) as u32, value as u32]),
            Flow::ReturnNothing | Flow::Exit => self.leave_call(&[]),
            Flow::Resume => {}
            Flow::Yield(next) => self.task_mut().next = Some(next),
            Flow::Wait(wake, next) => {
                self.require_permission_to_wait()?;
                let task = self.task_mut();
                (task.state, task.next, task.run_length) = (State::Waiting(wake), Some(next), 0);
            }
            Flow::Call { entry, arguments, fresh_stack, then } => {
                let top = if fresh_stack { self.task().stack.end } else { self.cpu.gpr(1) - OS_FRAME };
                let stack_pointer = (top - 16) & !15;
                self.memory.set_word(stack_pointer, 0)?;
                let frame = GuestFrame {
                    registers: self.cpu.registers(),
                    call: self.task_mut().call.take(),
                    stack_pointer,
                    then,
                };
                self.task_mut().frames.push(frame);
                self.cpu.enter_function(entry, &arguments, stack_pointer, cpu::stub(RETURN_STUB));
            }
        }
        Ok(())
    }

    fn leave_call(&mut self, results: &[u32]) {
        self.task_mut().call = None;
        self.cpu.leave_call(results);
    }

    fn return_from_guest(&mut self) -> Result<Flow> {
        let Some(frame) = self.task_mut().frames.pop() else {
            return violation!("return from a function that was not called");
        };
        if let Some(register) = self.cpu.clobbered_register(frame.stack_pointer) {
            return violation!("a function that the OS called has returned without restoring {register}");
        }
        let result = self.cpu.gpr(3);
        self.cpu.restore(&frame.registers);
        self.task_mut().call = frame.call;
        (frame.then)(self, result)
    }
}
