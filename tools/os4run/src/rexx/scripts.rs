//! Each script is a process that drives the model's [`RexxScript`].

use std::cell::RefCell;
use std::io::Read;
use std::rc::Rc;

use amiga_model::rexx::{RexxLaunch, RexxOutcome, RexxScript, RexxStep};
use amiga_model::{IoErr, ShellOutcome, ShellProcess};
use rustix::event::PollFlags;
use socket2::{Domain, Socket, Type};

use super::{argstring, clear_message, delete_argstring, delete_message, messages, new_argstring, new_message};
use crate::abi::*;
use crate::calls::{Flow, Next, Result};
use crate::dos::process::{self, Birth, MIN_STACK};
use crate::dos::system;
use crate::os::Os;
use crate::program::ProgramId;
use crate::task::{Event, TaskId, Wake};

pub type Shared = Rc<RefCell<RexxScript>>;
type AtEnd = Box<dyn FnOnce(&mut Os, RexxOutcome) -> Result<()>>;

struct Running {
    script: Shared,
    /// Readable when the interpreter has something to say.
    bell: Rc<Socket>,
    at_end: AtEnd,
}

fn spawn_for_system(os: &mut Os, mut birth: Birth, body: Next) -> Result<TaskId> {
    birth.details.is_from_startup = os.task().process.is_from_startup;
    birth.window = os.memory.get(os.task().address, Process::pr_WindowPtr)?;
    let unlimited = std::mem::replace(&mut os.memory.unlimited, true);
    let id = process::spawn(os, Birth { stack: MIN_STACK, ..birth }, body);
    os.memory.unlimited = unlimited;
    id.inspect(|&id| _ = os.tasks.entry(id).and_modify(|task| task.program = ProgramId::SYSTEM))
}

/// `streams` are the handles that the process shows as its input and output.
pub fn spawn(os: &mut Os, launch: RexxLaunch, streams: [u32; 2], at_end: AtEnd) -> Result<TaskId> {
    let (bell, rope) = Socket::pair(Domain::UNIX, Type::STREAM, None).map_err(IoErr::from)?;
    [&bell, &rope].iter().try_for_each(|end| end.set_nonblocking(true)).map_err(IoErr::from)?;
    let body = move |os: &mut Os| match RexxScript::start(&mut os.machine, launch, move || _ = rope.send(&[0])) {
        Ok(script) => drive(os, Running { script: Rc::new(script.into()), bell: bell.into(), at_end }),
        Err(ending) => end(os, at_end, ending),
    };
    spawn_for_system(
        os,
        Birth { input: streams[0], output: streams[1], ..Birth::named(b"ARexx".into()) },
        Box::new(body),
    )
}

/// `RX`, in a shell's process.
pub fn run_for_shell(os: &mut Os, launch: RexxLaunch, mut shell: Box<ShellProcess>) -> Result<Flow> {
    let ending = Rc::new(RefCell::new(RexxOutcome::default()));
    let place = Rc::clone(&ending);
    let id = spawn(
        os,
        launch,
        [0; 2],
        Box::new(move |_, ending| {
            place.replace(ending);
            Ok(())
        }),
    )?;
    let then = move |os: &mut Os| {
        shell.script_ended(&mut os.machine, &ending.borrow());
        system::drive(os, shell)
    };
    await_process(os, id, Box::new(then))
}

/// Passes CTRL-C on meanwhile.
fn await_process(os: &mut Os, id: TaskId, then: Next) -> Result<Flow> {
    let Some(address) = os.tasks.get(&id).map(|task| task.address) else { return then(os) };
    let breaks = os.take_signals(SIGBREAKF_CTRL_C)?;
    os.signal(address, breaks)?;
    let wake = Wake { event: Some(Event::Ended(id)), ..Wake::signals(SIGBREAKF_CTRL_C) };
    Ok(Flow::Wait(wake, Box::new(move |os| await_process(os, id, then))))
}

fn end(os: &mut Os, at_end: AtEnd, ending: RexxOutcome) -> Result<Flow> {
    at_end(os, ending)?;
    process::finish(os, ShellOutcome::default())
}

fn drive(os: &mut Os, running: Running) -> Result<Flow> {
    if os.take_signals(SIGBREAKF_CTRL_C)? != 0 {
        running.script.borrow_mut().halt();
    }
    let _rings = (&*running.bell).read(&mut [0; 64]);
    let step = running.script.borrow_mut().step(&mut os.machine);
    if !matches!(step, RexxStep::Sleep(_)) {
        os.after_machine_use()?;
    }
    match step {
        RexxStep::Continue => {}
        RexxStep::Sleep(deadline) => {
            let sockets = vec![(Rc::clone(&running.bell), PollFlags::IN)];
            let wake = Wake { deadline, sockets, ..Wake::signals(SIGBREAKF_CTRL_C) };
            return Ok(Flow::Wait(wake, Box::new(|os| drive(os, running))));
        }
        RexxStep::ListPorts => {
            let mut names = Vec::new();
            os.memory.find_node(ExecBase::PortList.at(os.exec.base), |port| {
                names.extend(os.memory.string(os.memory.get(port, Node::ln_Name)?).ok());
                Ok(false)
            })?;
            running.script.borrow_mut().set_port_list(&names);
        }
        RexxStep::Send { port, command, wants_result } => {
            match os.memory.find_name(ExecBase::PortList.at(os.exec.base), &port)? {
                Some(port) => return send(os, running, port, &command, wants_result),
                None => running.script.borrow_mut().found_no_port(),
            }
        }
        RexxStep::Shell(shell) => {
            let birth = Birth { cli: true, ..Birth::named(system::NAME.into()) };
            let outcome = Rc::clone(&birth.details.outcome);
            let id = spawn_for_system(os, birth, Box::new(|os| system::drive(os, shell)))?;
            let then = move |os: &mut Os| {
                running.script.borrow_mut().answered(&mut os.machine, outcome.get().unwrap_or_default().code, None);
                drive(os, running)
            };
            return Ok(Flow::Wait(Wake::event(Event::Ended(id)), Box::new(then)));
        }
        RexxStep::Ended(ending) => return end(os, running.at_end, ending),
    }
    Ok(Flow::Yield(Box::new(|os| drive(os, running))))
}

fn send(os: &mut Os, running: Running, port: u32, command: &[u8], wants_result: bool) -> Result<Flow> {
    let message = new_message(os, Process::pr_MsgPort.at(os.task().address), 0, 0)?;
    os.memory.set(message, Node::ln_Name, os.rexx.message_name)?;
    let text = new_argstring(os, command)?;
    os.memory.set_word(RexxMsg::rm_Args.at(message), text)?;
    os.memory.set(message, RexxMsg::rm_Action, RXCOMM | if wants_result { RXFF_RESULT } else { 0 })?;
    messages::set_out(os, port, message, Some(Rc::clone(&running.script)))?;
    os.put_message(port, message, NT_MESSAGE)?;
    await_reply(os, running, message)
}

/// No break ends this wait.
fn await_reply(os: &mut Os, running: Running, message: u32) -> Result<Flow> {
    os.take_signals(1 << SIGB_DOS)?;
    if os.get_message(Process::pr_MsgPort.at(os.task().address))?.is_none() {
        return Ok(Flow::Wait(Wake::signals(1 << SIGB_DOS), Box::new(move |os| await_reply(os, running, message))));
    }
    let (code, second) = (os.memory.get(message, RexxMsg::rm_Result1)?, os.memory.get(message, RexxMsg::rm_Result2)?);
    let mut result = None;
    if code == 0 && second != 0 {
        result = Some(argstring(os, second)?);
        delete_argstring(os, second)?;
    }
    clear_message(os, message, 1)?;
    delete_message(os, message)?;
    running.script.borrow_mut().answered(&mut os.machine, code as i32, result);
    drive(os, running)
}
