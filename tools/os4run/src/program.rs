//! Running an executable in a process: the one from the command line, and those that a shell starts.

use amiga_model::{ElfProgram, IoErr, LockSharing, ShellOutcome, from_latin1};

use crate::abi::*;
use crate::calls::{Flow, Result, violation};
use crate::dos::process::{self, Birth};
use crate::loader::Image;
use crate::memory::{Request, STACK};
use crate::os::{Ending, Os};
use crate::{debug, desktop, report, startup};

/// What a shell gives a command unless told otherwise.
pub const DEFAULT_STACK: u32 = 64 << 10;
const ARGUMENTS: &str = "argument string";
const STARTUP: &str = "Workbench start-up data";

/// Who is to blame, and whose leak it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ProgramId(u32);

impl ProgramId {
    pub const SYSTEM: Self = Self(0);
    pub const MAIN: Self = Self(1);
}

fn load(os: &mut Os, name: &[u8], file: &[u8]) -> std::result::Result<Image, (IoErr, anyhow::Error)> {
    Image::load(&mut os.memory, &mut os.random, name, file)
        .map_err(|error| (error.downcast_ref().copied().unwrap_or(IoErr::NOT_EXECUTABLE), error))
}

fn outcome(os: &Os, code: u32) -> Result<ShellOutcome> {
    Ok(ShellOutcome { code: if code == u32::MAX { RETURN_FAIL } else { code } as i32, io_err: os.io_err()? })
}

pub fn start_main(os: &mut Os, name: Vec<u8>, file: &[u8], arguments: Vec<u8>, workbench: bool) -> anyhow::Result<()> {
    os.memory.actor.program = ProgramId::MAIN;
    let image =
        load(os, &name, file).map_err(|(error, reason)| reason.context(format!("IoErr {}, {error}", error.0)))?;
    let mut birth = Birth { cli: !workbench, stack: image.stack.max(DEFAULT_STACK), ..Birth::named(name.clone()) };
    if !workbench {
        for stream in [&mut birth.input, &mut birth.output, &mut birth.error] {
            let console = os.machine.open_console();
            *stream = os.lend_file(console)?;
        }
        let root = os.machine.lock(None, b"SYS:", LockSharing::Shared)?;
        birth.dir = os.lend_lock(root)?;
    }
    let dir = birth.dir;
    let body = move |os: &mut Os| {
        let startup = if workbench { Some(send_startup_message(os, &name)?) } else { None };
        call_entry(os, image.entry, (!workbench).then_some(arguments), move |os, code| {
            if let Some(message) = startup
                && os.memory.get(message, Node::ln_Type)? != NT_REPLYMSG
            {
                return violation!("the WBStartup message was not replied");
            }
            check_exit(os, dir)?;
            os.ending = Some(Ending::Returned(outcome(os, code)?.code));
            Ok(Flow::Exit)
        })
    };
    process::spawn(os, birth, Box::new(body))?;
    Ok(())
}

/// Calls `_start`, or a function with its signature, from the top of the task's stack.
pub fn call_entry(
    os: &mut Os,
    entry: u32,
    arguments: Option<Vec<u8>>,
    then: impl FnOnce(&mut Os, u32) -> Result<Flow> + 'static,
) -> Result<Flow> {
    let (mut text, mut length) = (0, 0);
    if let Some(arguments) = &arguments {
        // It is too late for the start to fail.
        os.memory.unlimited = true;
        (text, _) = os.memory.allocate_with_strings(Request::zeroed(ARGUMENTS, 0).lent(), [arguments])?;
        os.memory.unlimited = false;
        length = arguments.len() as u32;
    }
    os.memory.set(os.task().address, Process::pr_Arguments, text)?;
    os.task_mut().process.unread_arguments = arguments;
    let then = move |os: &mut Os, code| {
        // A process that ends under Forbid is usual, and ends that too.
        let task = os.task_mut();
        (task.forbids, task.disables) = (0, 0);
        if text != 0 {
            os.memory.reclaim(text, ARGUMENTS)?;
        }
        then(os, code)
    };
    Ok(Flow::Call { entry, arguments: [text, length, os.exec.base], fresh_stack: true, then: Box::new(then) })
}

/// Runs a command in the shell's process, and hands `then` its outcome or the reason why it could not start.
pub fn run_command(
    os: &mut Os,
    command: ElfProgram,
    then: impl FnOnce(&mut Os, amiga_model::Result<ShellOutcome>) -> Result<Flow> + 'static,
) -> Result<Flow> {
    let image = match load(os, &command.name, &command.image) {
        Ok(image) => image,
        Err((error, reason)) => {
            report::note(&format!("cannot run {}: {reason:#}", from_latin1(&command.name)));
            return then(os, Err(error));
        }
    };
    let size = command.stack.max(image.stack).max(process::MIN_STACK);
    // Asked for at once, so that nothing below can fail half way.
    let fits = u64::from(size) + command.arguments.len() as u64 + 4096 <= os.memory.available().into();
    if !fits {
        image.unload(&mut os.memory)?;
        return then(os, Err(IoErr::NO_FREE_STORE));
    }
    os.dos.programs_started += 1;
    let (program, starter) = (ProgramId(ProgramId::MAIN.0 + os.dos.programs_started), os.task().program);
    let stack = os.memory.allocate(Request::junk(STACK, size).lent())?;
    let shell_stack = os.switch_stack(stack..stack + size)?;
    let shell_name = std::mem::replace(&mut os.task_mut().name, command.name.clone());
    process::show_command(os, &command.name, size)?;

    let dir = os.lend_lock(command.dir)?;
    let streams = [(Process::pr_CIS, command.input), (Process::pr_COS, command.output)];
    let mut saved = vec![(Process::pr_CurrentDir, dir)];
    for (field, file) in streams.into_iter().chain(command.error.map(|file| (Process::pr_CES, file))) {
        saved.push((field, os.lend_file(file)?));
    }
    let lent: Vec<u32> = saved.iter().map(|&(_, handle)| handle).collect();
    saved.push((Process::pr_Result2, 0));
    for (field, value) in &mut saved {
        *value = os.memory.update(os.task().address, *field, |_| *value)?;
    }
    for field in [Task::tc_SigAlloc, Process::pr_WindowPtr, Node::ln_Pri] {
        saved.push((field, os.memory.get(os.task().address, field)?));
    }
    let priority = os.task().priority;

    os.task_mut().program = program;
    startup::program_starts(os, program);
    call_entry(os, image.entry, Some(command.arguments), move |os, code| {
        let outcome = outcome(os, code)?;
        // As on the OS, what it has leaked stays leaked, and the shell goes on.
        if let Err(failure) = check_exit(os, dir) {
            if os.startup.is_strict(program) {
                return Err(failure);
            }
            report::note(&format!("command \"{}\": {failure}", from_latin1(&os.task().name)));
        }
        startup::program_ended(os, program, outcome.code);
        os.memory.set_all(os.task().address, &saved)?;
        os.orphan_locks();
        debug::disown(os, program);
        os.take_signals(SIGBREAKF_CTRL_C)?;
        lent.into_iter().try_for_each(|handle| os.take_back(handle))?;
        os.switch_stack(shell_stack)?;
        os.memory.reclaim(stack, STACK)?;
        image.unload(&mut os.memory)?;
        process::show_command(os, b"", command.stack)?;
        let task = os.task_mut();
        (task.name, task.program, task.priority, task.run_length) = (shell_name, starter, priority, 0);
        os.memory.actor.program = ProgramId::SYSTEM;
        then(os, Ok(outcome))
    })
}

fn check_exit(os: &mut Os, dir: u32) -> Result<()> {
    if os.memory.get(os.task().address, Process::pr_CurrentDir)? != dir {
        return violation!("the current directory was not restored before exit");
    }
    os.require_nothing_locked()?;
    desktop::check_exit(os)?;
    debug::check_exit(os)?;
    crate::rexx::messages::check_exit(os)?;
    os.leaks(os.task().program).map_or(Ok(()), |leaks| violation!("{leaks}"))
}

fn send_startup_message(os: &mut Os, name: &[u8]) -> Result<u32> {
    let request = |size| Request::zeroed(STARTUP, size).lent();
    let port = os.memory.allocate(request(MsgPort::SIZE))?;
    os.init_port(port, PA_IGNORE, 0, 0)?;
    let (argument, [name]) = os.memory.allocate_with_strings(request(WBArg::SIZE), [name])?;
    let root = os.machine.lock(None, b"SYS:", LockSharing::Shared)?;
    let root = os.lend_lock(root)?;
    os.memory.set_all(argument, &[(WBArg::wa_Lock, root), (WBArg::wa_Name, name)])?;
    let message = os.memory.allocate(request(WBStartup::SIZE))?;
    let own_port = Process::pr_MsgPort.at(os.task().address);
    os.memory.set_all(message, &[(Message::mn_ReplyPort, port), (Message::mn_Length, WBStartup::SIZE)])?;
    os.memory.set_all(
        message,
        &[(WBStartup::sm_Process, own_port), (WBStartup::sm_NumArgs, 1), (WBStartup::sm_ArgList, argument)],
    )?;
    os.put_message(own_port, message, NT_MESSAGE)?;
    os.task_mut().process.startup_message = Some(message);
    Ok(message)
}

impl Os {
    /// DOS uses the process's port for its own replies, so Workbench's message must be out of the way first.
    pub fn require_startup_message_taken(&self) -> Result<()> {
        let port = Process::pr_MsgPort.at(self.task().address);
        match self.task().process.startup_message {
            Some(message) if self.memory.first_node(MsgPort::mp_MsgList.at(port))? == Some(message) => {
                violation!("take the WBStartup message before opening a library or calling DOS")
            }
            _ => Ok(()),
        }
    }

    fn switch_stack(&mut self, stack: std::ops::Range<u32>) -> Result<std::ops::Range<u32>> {
        process::show_stack(&self.memory, self.task().address, &stack)?;
        Ok(std::mem::replace(&mut self.task_mut().stack, stack))
    }
}
