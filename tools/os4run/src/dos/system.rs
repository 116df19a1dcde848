//! `SystemTagList`: a process that drives the model's shell.

use std::rc::Rc;

use amiga_model::{BREAK_C, IoErr, ShellOutcome, ShellProcess, ShellSetup, ShellStep};

use super::process::{self, Birth, COMMON_TAGS, MIN_STACK, hand_over};
use super::{LOCK, sandbox, volumes};
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::debug::hook;
use crate::os::Os;
use crate::program::{self, ProgramId};
use crate::tags::Tags;
use crate::task::{Event, TaskId, Wake};

pub const NAME: &[u8] = b"Background CLI";

methods! {
    504 SystemTagList [WAITS FAILS_NEGATIVE] system;
    508 System [WAITS FAILS_NEGATIVE] system;
    512 SystemTags [WAITS FAILS_NEGATIVE VARARGS] system;
}

fn system(os: &mut Os, call: &Call) -> Result<Flow> {
    let known = [COMMON_TAGS, &[SYS_Input, SYS_Output, SYS_Error, SYS_Asynch, SYS_UserShell]].concat();
    let tags = Tags::read(&os.memory, call.array(1), &known)?;
    let commands = os.memory.string(call.args[0])?;
    let asynchronous = tags.flag(SYS_Asynch, false);
    let input = tags.get(SYS_Input).unwrap_or(os.field(Process::pr_CIS)?);
    let output = tags.get(SYS_Output).unwrap_or(os.field(Process::pr_COS)?);
    let error = tags.get(SYS_Error).unwrap_or(if asynchronous { 0 } else { os.field(Process::pr_CES)? });
    if (input != 0 && (input == output || input == error)) || (output != 0 && output == error) {
        return violation!("one file handle was given for two streams");
    }
    let quiet = !asynchronous && os.field(Process::pr_WindowPtr)? == u32::MAX;
    let mut birth = Birth::from_tags(os, &tags, NAME, if quiet { u32::MAX } else { 0 })?;
    birth.cli = true;
    birth.input = birth.stream(os, Some(input).filter(|&handle| handle != 0), asynchronous)?;
    birth.output = birth.stream(os, Some(output).filter(|&handle| handle != 0), asynchronous)?;
    birth.error = birth.stream(os, Some(error), tags.flag(NP_CloseError, false))?;
    hand_over(os, birth.dir, LOCK)?;
    let setup = ShellSetup {
        input: os.file(birth.input)?,
        output: os.file(birth.output)?,
        error: Some(birth.error).filter(|&handle| handle != 0).map(|handle| os.file(handle)).transpose()?,
        dir: os.lock(birth.dir)?,
        stack: birth.stack,
    };
    let outcome = Rc::clone(&birth.details.outcome);
    let body = move |os: &mut Os| match ShellProcess::new(&mut os.machine, &commands, setup) {
        Ok(shell) => drive(os, Box::new(shell)),
        Err(error) => process::finish(os, ShellOutcome { code: RETURN_FAIL as i32, io_err: error.0 }),
    };
    let id = process::spawn(os, birth, Box::new(body))?;
    let report = move |os: &mut Os| {
        let outcome = outcome.get().unwrap_or_default();
        os.set_io_err(outcome.io_err).map(|()| Flow::Return(outcome.code as u32))
    };
    hook::announce(os, hook::Event::Created(id), move |os| {
        if asynchronous {
            return os.set_io_err(id.get() as i32).map(|()| Flow::Return(0));
        }
        Ok(Flow::Wait(Wake::event(Event::Ended(id)), Box::new(report)))
    })
}

pub fn drive(os: &mut Os, mut shell: Box<ShellProcess>) -> Result<Flow> {
    // What the shell and its commands take is not counted against the program that started it.
    os.memory.actor.program = ProgramId::SYSTEM;
    shell.send_break(os.take_signals(shell.wanted_signals())?);
    let step = shell.step(&mut os.machine);
    if !matches!(step, ShellStep::Blocked) {
        os.after_machine_use()?;
        volumes::forget_old_assigns(os)?;
    }
    let breaks = Wake::signals(shell.wanted_signals());
    let wake = match step {
        ShellStep::Continue => None,
        ShellStep::Sleep(until) => Some(Wake { deadline: Some(until), ..breaks }),
        ShellStep::Blocked => Some(Wake { event: Some(Event::MachineUsed), ..breaks }),
        ShellStep::Exited(outcome) => {
            crate::startup::shell_ended(os, outcome.code);
            return process::finish(os, outcome);
        }
        ShellStep::Spawn(other) => match start_in_background(os, other)? {
            Some(id) => {
                return hook::announce(os, hook::Event::Created(id), |_| {
                    Ok(Flow::Yield(Box::new(|os| drive(os, shell))))
                });
            }
            None => None,
        },
        ShellStep::Guest(guest) => {
            let then = move |_: &mut Os, end, signals| {
                shell.send_break(signals);
                shell.guest_ended(end);
                Ok(Flow::Yield(Box::new(|os| drive(os, shell))))
            };
            return sandbox::run(os, guest, Box::new(then));
        }
        ShellStep::Rexx(launch) => return crate::rexx::scripts::run_for_shell(os, launch, shell),
        ShellStep::Run(command) => {
            let inherited = os.task().process.variables.clone();
            return program::run_command(os, command, move |os, result| {
                let mut variables = std::mem::replace(&mut os.task_mut().process.variables, inherited);
                variables.retain(|variable| !os.task().process.variables.contains(variable));
                variables.into_iter().for_each(|(name, value)| shell.set_variable(&name, value));
                match result {
                    Ok(outcome) => shell.program_ended(outcome),
                    Err(error) => shell.program_refused(&mut os.machine, error),
                }
                Ok(Flow::Yield(Box::new(|os| drive(os, shell))))
            });
        }
    };
    let next = Box::new(|os: &mut Os| drive(os, shell));
    Ok(match wake {
        Some(wake) => Flow::Wait(wake, next),
        None => Flow::Yield(next),
    })
}

fn start_in_background(os: &mut Os, mut shell: Box<ShellProcess>) -> Result<Option<TaskId>> {
    if os.memory.available() < 2 * MIN_STACK {
        crate::report::note(&format!("Run: {}", IoErr::NO_FREE_STORE));
        // Only its end releases what the shell holds.
        shell.send_break(BREAK_C);
        while !matches!(shell.step(&mut os.machine), ShellStep::Exited(_)) {}
        return Ok(None);
    }
    let mut birth = Birth { cli: true, stack: MIN_STACK, ..Birth::named(NAME.to_vec()) };
    birth.details.is_from_startup = os.task().process.is_from_startup;
    let id = process::spawn(os, birth, Box::new(|os| drive(os, shell)))?;
    // Nobody can set its window pointer or priority, so nobody answers for it.
    os.tasks.entry(id).and_modify(|task| task.program = ProgramId::SYSTEM);
    Ok(Some(id))
}
