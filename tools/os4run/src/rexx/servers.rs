//! The processes behind the ports of RexxMast and of the stand-ins for applications.

use std::time::{Duration, Instant};

use amiga_model::rexx::{APPLICATIONS, ApplicationAnswer, MAST, RexxLaunch};
use amiga_model::{DosOpenMode, ShellSetup};

use super::{LIBRARY, VERSION, messages, scripts};
use crate::abi::*;
use crate::calls::{Flow, Result};
use crate::dos::process::{self, Birth, MIN_STACK};
use crate::memory::Request;
use crate::os::Os;
use crate::program::{DEFAULT_STACK, ProgramId};
use crate::task::Wake;

const SIGNAL: u32 = 31;
/// How often an application that does not answer thinks again.
const TIMEOUT: Duration = Duration::from_millis(20);

/// Returns whether it has dealt with the message. If not, that stays on the port.
type Serve = fn(&mut Os, port: &[u8], message: u32) -> Result<bool>;

/// To be called once the first process exists, since that has the first id.
pub fn start(os: &mut Os) -> Result<()> {
    let installation = os.machine.rexx();
    os.memory.actor.program = ProgramId::SYSTEM;
    if installation.library {
        let request = Request::zeroed("the name of ARexx messages", 4).lent();
        [os.rexx.message_name] = os.memory.allocate_with_strings(request, [super::MESSAGE_NAME])?.1;
        os.add_library(LIBRARY.name, VERSION, Library::SIZE)?;
    }
    if installation.has_mast() {
        start_server(os, b"RexxMaster", MAST, start_script)?;
    }
    for name in APPLICATIONS.into_iter().filter(|_| installation.applications) {
        start_server(os, b"Demo application", name, answer_as_application)?;
    }
    Ok(())
}

fn start_server(os: &mut Os, process: &[u8], name: &'static [u8], serve: Serve) -> Result<()> {
    let (port, [text]) =
        os.memory.allocate_with_strings(Request::zeroed("message port", MsgPort::SIZE).lent(), [name])?;
    let birth = Birth { stack: MIN_STACK, ..Birth::named(process.into()) };
    let id = process::spawn(os, birth, Box::new(move |os| keep_serving(os, port, name, serve)))?;
    os.tasks.entry(id).and_modify(|task| task.program = ProgramId::SYSTEM);
    os.memory.set(port, Node::ln_Name, text)?;
    os.init_port(port, PA_SIGNAL, SIGNAL, os.tasks[&id].address)?;
    os.rexx.served.push(port);
    os.publish_port(port)
}

fn keep_serving(os: &mut Os, port: u32, name: &'static [u8], serve: Serve) -> Result<Flow> {
    os.take_signals(1 << SIGNAL)?;
    let mut wake = Wake::signals(1 << SIGNAL);
    while let Some(message) = os.memory.first_node(MsgPort::mp_MsgList.at(port))? {
        if !serve(os, name, message)? {
            wake.deadline = Some(Instant::now() + TIMEOUT);
            break;
        }
    }
    Ok(Flow::Wait(wake, Box::new(move |os| keep_serving(os, port, name, serve))))
}

fn answer_as_application(os: &mut Os, port: &[u8], message: u32) -> Result<bool> {
    let journey = &os.rexx.out[&message];
    let Some(answer) = ApplicationAnswer::of(&mut os.machine, port, &journey.command, journey.script.is_some()) else {
        return Ok(false);
    };
    if let Some(script) = &journey.script {
        answer.variables.iter().for_each(|(name, value)| script.borrow_mut().set_variable(name, value));
    }
    os.dequeue(message)?;
    messages::answer(os, message, answer.code, 0, answer.result).map(|()| true)
}

fn start_script(os: &mut Os, _: &[u8], message: u32) -> Result<bool> {
    os.dequeue(message)?;
    let nil = os.machine.open(None, b"NIL:", DosOpenMode::Old)?;
    let handles = [os.memory.get(message, RexxMsg::rm_Stdin)?, os.memory.get(message, RexxMsg::rm_Stdout)?];
    let [input, output] = handles.map(|handle| os.file(handle).unwrap_or(nil));
    let (action, host) = (os.memory.get(message, RexxMsg::rm_Action)?, os.memory.get(message, RexxMsg::rm_CommAddr)?);
    let launch = RexxLaunch {
        command: os.rexx.out[&message].command.clone(),
        is_text: action & RXFF_STRING != 0,
        wants_result: action & RXFF_RESULT != 0,
        host: if host == 0 { MAST.into() } else { os.memory.string(host)? },
        setup: ShellSetup { input, output, error: None, dir: None, stack: DEFAULT_STACK },
    };
    let at_end = move |os: &mut Os, ending: amiga_model::rexx::RexxOutcome| {
        os.machine.close(nil)?;
        messages::answer(os, message, ending.code, ending.error, ending.result)
    };
    scripts::spawn(os, launch, handles, Box::new(at_end)).map(|_| true)
}
