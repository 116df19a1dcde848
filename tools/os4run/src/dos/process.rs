//! The life of a process.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use amiga_model::kernel::TaskContext;
use amiga_model::{DosOpenMode, IoErr, LockSharing, ShellOutcome, from_latin1};

use super::{FILE, LOCK, address_of, swap_field};
use crate::abi::*;
use crate::calls::{Call, Flow, Next, RETURN_STUB, Result, methods, violation};
use crate::cpu;
use crate::debug::hook;
use crate::memory::{Memory, Request, STACK};
use crate::os::Os;
use crate::program::{self, ProgramId};
use crate::tags::Tags;
use crate::task::{self, Event, SYSTEM_SIGNALS, TaskId, Wake};

/// The least that DOS gives, whatever is asked for.
pub const MIN_STACK: u32 = 16 << 10;
/// Covers a process's structure, streams and lock.
const OVERHEAD: u32 = 4096;
const PROCESS: &str = "process";
const DEATH_MESSAGE: &str = "the death message of a running process";
const TICK: Duration = Duration::from_millis(20);

/// The tags that `CreateNewProc` and `SystemTagList` share.
pub const COMMON_TAGS: &[u32] = &[
    NP_CloseError,
    NP_CurrentDir,
    NP_StackSize,
    NP_Name,
    NP_Priority,
    NP_ConsolePort,
    NP_WindowPtr,
    NP_CopyVars,
    NP_CommandName,
    NP_ExitCode,
    NP_ExitData,
    NP_UserData,
    NP_Child,
    NP_NotifyOnDeathMessage,
    NP_NotifyOnDeathSigTask,
    NP_NotifyOnDeathSignalBit,
    NP_LocalVars,
    NP_EntryCode,
    NP_EntryData,
    NP_FinalCode,
    NP_FinalData,
    NP_LockStack,
    NP_OwnerUID,
    NP_OwnerGID,
    NP_Entry,
    NP_Input,
    NP_Output,
    NP_Error,
    NP_CloseInput,
    NP_CloseOutput,
    NP_Cli,
    NP_ProgramDir,
    NP_FreeSeglist,
];

methods! {
    188 Delay [WAITS] delay;
    420 Cli [] |os, _| Ok(Flow::Return(address_of(os.field(Process::pr_CLI)?)));
    424 CreateNewProc [WAITS] create_new_proc;
    428 CreateNewProcTagList [WAITS] create_new_proc;
    432 CreateNewProcTags [WAITS VARARGS] create_new_proc;
    456 GetArgStr [] |os, _| os.field(Process::pr_Arguments).map(Flow::Return);
    644 CheckSignal [] |os, call| os.take_signals(call.args[0]).map(Flow::Return);
    892 SetProcWindow [] |os, call| swap_field(os, call, Process::pr_WindowPtr);
    1112 ProcessScan [WAITS] |os, call| scan(os, *call, 0);
}

/// What DOS keeps about a process outside its structure.
#[derive(Default)]
pub struct Details {
    /// The program whose code or memory it needs for as long as it runs.
    pub depends_on: Option<ProgramId>,
    /// It is the first shell of `--boot` or `--shell`, or descends from that by `Run`.
    pub is_from_startup: bool,
    pub unread_arguments: Option<Vec<u8>>,
    pub startup_message: Option<u32>,
    pub variables: Vec<(Vec<u8>, Vec<u8>)>,
    /// It runs a guest of the stand-in for SandboxVM.
    pub cage: Option<Rc<super::sandbox::Cage>>,
    /// Set when it ends.
    pub outcome: Rc<Cell<Option<ShellOutcome>>>,
    /// Handles to close when it ends.
    pub owned: Vec<u32>,
    /// Functions to call when it ends, last first, each with its data.
    exit_functions: Vec<(u32, u32)>,
    death_message: u32,
    death_signal: Option<(u32, u32)>,
}

/// What a process starts with.
#[derive(Default)]
pub struct Birth {
    pub name: Vec<u8>,
    pub priority: i8,
    pub stack: u32,
    pub cli: bool,
    pub window: u32,
    pub user_data: u32,
    pub input: u32,
    pub output: u32,
    pub error: u32,
    pub dir: u32,
    pub entry_function: (u32, u32),
    pub details: Details,
}

impl Birth {
    pub fn named(name: Vec<u8>) -> Self {
        Self { name, ..Self::default() }
    }

    /// Reads the common tags. After this has succeeded, there is memory for the rest.
    pub fn from_tags(os: &mut Os, tags: &Tags, name: &[u8], window: u32) -> Result<Self> {
        let parent = os.task();
        let stack = tags.get(NP_StackSize).unwrap_or(parent.stack.len() as u32).max(MIN_STACK);
        let name =
            tags.get(NP_Name).filter(|&name| name != 0).map_or(Ok(name.to_vec()), |name| os.memory.string(name))?;
        if u64::from(stack) + name.len() as u64 + u64::from(OVERHEAD) > os.memory.available().into() {
            return Err(IoErr::NO_FREE_STORE.into());
        }
        let function = |code, data| (tags.value(code), tags.value(data));
        let exit_functions = [function(NP_FinalCode, NP_FinalData), function(NP_ExitCode, NP_ExitData)];
        let death_signal = tags.get(NP_NotifyOnDeathSigTask).map(|task| {
            (
                if task == 0 { parent.address } else { task },
                1 << (tags.get(NP_NotifyOnDeathSignalBit).unwrap_or(SIGB_CHILD) % 32),
            )
        });
        let mut details = Details {
            variables: if tags.flag(NP_CopyVars, true) { parent.process.variables.clone() } else { Vec::new() },
            exit_functions: exit_functions.into_iter().filter(|&(code, _)| code != 0).collect(),
            death_message: tags.value(NP_NotifyOnDeathMessage),
            death_signal,
            ..Details::default()
        };
        let needs_parent = [NP_Entry, NP_Child, NP_NotifyOnDeathMessage, NP_EntryCode, NP_ExitCode, NP_FinalCode];
        details.depends_on = needs_parent.iter().any(|&tag| tags.value(tag) != 0).then_some(parent.program);
        let mut pair = tags.value(NP_LocalVars);
        while pair != 0 && os.memory.word(pair)? != 0 {
            let text = |at| os.memory.string(os.memory.word(at)?);
            details.variables.insert(0, (text(pair)?, text(pair + 4)?));
            pair += 8;
        }
        if details.death_message != 0 {
            os.memory.require_shared(details.death_message, Message::SIZE, "a death message")?;
            os.memory.require_shared(
                os.memory.get(details.death_message, Message::mn_ReplyPort)?,
                MsgPort::SIZE,
                "its reply port",
            )?;
        }
        let mut birth = Self {
            priority: tags.get(NP_Priority).map_or(parent.priority, |priority| priority as i8),
            stack,
            window: tags.get(NP_WindowPtr).unwrap_or(window),
            user_data: tags.value(NP_UserData),
            entry_function: function(NP_EntryCode, NP_EntryData),
            details,
            ..Self::named(name)
        };
        birth.dir = match tags.get(NP_CurrentDir) {
            Some(handle) => os.lock(handle).map(|_| handle)?,
            None => {
                let copy = os.machine.lock(os.lock(os.field(Process::pr_CurrentDir)?)?, b"", LockSharing::Shared)?;
                os.give_lock(copy)?
            }
        };
        Ok(birth)
    }

    /// Takes a stream for the new process. `None` opens `NIL:`; with `close`, the caller gives the handle up.
    pub fn stream(&mut self, os: &mut Os, handle: Option<u32>, close: bool) -> Result<u32> {
        let handle = match handle {
            None => {
                let nil = os.machine.open(None, b"NIL:", DosOpenMode::Old)?;
                os.lend_file(nil)?
            }
            Some(0) => return Ok(0),
            Some(handle) if close => hand_over(os, handle, FILE)?,
            Some(handle) => return os.file(handle).map(|_| handle),
        };
        self.details.owned.push(handle);
        Ok(handle)
    }
}

/// Makes a handle the OS's to close.
pub fn hand_over(os: &mut Os, handle: u32, kind: &str) -> Result<u32> {
    if handle != 0 && std::mem::replace(&mut os.memory.expect(address_of(handle), kind)?.request.lent, true) {
        return violation!("the new process would close a {kind} that is not the caller's to give away");
    }
    Ok(handle)
}

pub fn show_stack(memory: &Memory, process: u32, stack: &Range<u32>) -> Result<()> {
    let fields =
        [(Task::tc_SPLower, stack.start), (Task::tc_SPUpper, stack.end), (Process::pr_StackSize, stack.len() as u32)];
    memory.set_all(process, &fields)
}

/// Shows in the running process's CLI structure what it is running.
pub fn show_command(os: &Os, name: &[u8], stack: u32) -> Result<()> {
    fill_cli(&os.memory, address_of(os.field(Process::pr_CLI)?), name, stack)
}

fn fill_cli(memory: &Memory, cli: u32, name: &[u8], stack: u32) -> Result<()> {
    let (buffer, name) = (cli + CommandLineInterface::SIZE, &name[..name.len().min(MAX_DOS_NAME as usize)]);
    memory.write(buffer, &[&[name.len() as u8], name, b"\0"].concat())?;
    memory.set_all(
        cli,
        &[
            (CommandLineInterface::cli_CommandName, buffer / 4),
            (CommandLineInterface::cli_FailLevel, RETURN_ERROR),
            (CommandLineInterface::cli_DefaultStack, stack / 4),
        ],
    )
}

/// Starts a process. Its `body` ends it by way of [`finish`].
pub fn spawn(os: &mut Os, birth: Birth, body: Next) -> Result<TaskId> {
    let stack = os.memory.allocate(Request::junk(STACK, birth.stack).lent())?;
    let size = Process::SIZE + CommandLineInterface::SIZE + MAX_DOS_NAME + 2;
    let (address, [name]) = os.memory.allocate_with_strings(Request::zeroed(PROCESS, size).lent(), [&birth.name])?;
    os.memory.expect(address, PROCESS)?.label = from_latin1(&birth.name);
    let id = TaskId::MIN.saturating_add(os.dos.processes_started);
    os.dos.processes_started += 1;
    let (stack, cli) = (stack..stack + birth.stack, address + Process::SIZE);
    os.memory.set_all(
        address,
        &[
            (Node::ln_Type, NT_PROCESS),
            (Node::ln_Pri, birth.priority as u32),
            (Node::ln_Name, name),
            (Task::tc_SigAlloc, SYSTEM_SIGNALS),
            (Task::tc_UserData, birth.user_data),
            (Process::pr_Size, Process::SIZE),
            (Process::pr_CurrentDir, birth.dir),
            (Process::pr_CIS, birth.input),
            (Process::pr_COS, birth.output),
            (Process::pr_CES, birth.error),
            (Process::pr_CLI, if birth.cli { cli / 4 } else { 0 }),
            (Process::pr_CliNum, if birth.cli { id.get() } else { 0 }),
            (Process::pr_WindowPtr, birth.window),
            (Process::pr_ProcessID, id.get()),
            (Process::pr_ParentID, os.memory.actor.task.map_or(0, TaskId::get)),
        ],
    )?;
    show_stack(&os.memory, address, &stack)?;
    fill_cli(&os.memory, cli, &birth.name, birth.stack)?;
    os.init_port(Process::pr_MsgPort.at(address), PA_SIGNAL, SIGB_DOS, address)?;
    if birth.details.death_message != 0
        && let Some(role) = os.memory.pins.insert(birth.details.death_message, DEATH_MESSAGE)
    {
        return violation!("the death message is still in use as {role}");
    }
    let next: Next = match birth.entry_function {
        (0, _) => body,
        (entry, data) => Box::new(move |os| {
            Ok(Flow::Call {
                entry,
                arguments: [data, os.exec.base, 0],
                fresh_stack: true,
                then: Box::new(|os, _| body(os)),
            })
        }),
    };
    // What a debugger finds until the process runs guest code: an empty stack.
    let mut context = TaskContext { ip: cpu::stub(RETURN_STUB), ..TaskContext::default() };
    context.gpr[1] = (stack.end - 16) & !15;
    os.memory.set_word(context.gpr[1], 0)?;
    os.memory.set(address, Task::tc_SPReg, context.gpr[1])?;
    let registers = os.cpu.with_context(&os.cpu.registers(), &context);
    let mut task = task::Task::new(id, address, birth.name, stack, registers, next);
    let parent = os.tasks.get(&os.scheduler.current);
    task.program = parent.map_or(ProgramId::MAIN, |parent| parent.program);
    task.debug.hook = parent.and_then(|parent| parent.debug.hook);
    (task.priority, task.process) = (birth.priority, birth.details);
    os.tasks.insert(id, task);
    Ok(id)
}

/// Ends the running process: its exit functions, then its handles, then word of its death.
pub fn finish(os: &mut Os, outcome: ShellOutcome) -> Result<Flow> {
    if let Some((entry, data)) = os.task_mut().process.exit_functions.pop() {
        let then = Box::new(move |os: &mut Os, _| finish(os, outcome));
        return Ok(Flow::Call { entry, arguments: [outcome.code as u32, data, os.exec.base], fresh_stack: true, then });
    }
    os.require_nothing_locked()?;
    crate::desktop::check_exit(os)?;
    os.require_nobody_held("ending")?;
    hook::announce(os, hook::Event::Ending, move |os| dispose_of_process(os, outcome))
}

fn dispose_of_process(os: &mut Os, outcome: ShellOutcome) -> Result<Flow> {
    hook::replace(os, os.scheduler.current, None);
    os.forget_signals();
    let details = std::mem::take(&mut os.task_mut().process);
    let dir = os.field(Process::pr_CurrentDir)?;
    details.owned.into_iter().chain([dir]).try_for_each(|handle| os.dispose(handle))?;
    let message = details.death_message;
    if message != 0 {
        if os.memory.get(message, Message::mn_Length)? >= DeathMessage::SIZE {
            let results =
                [(DeathMessage::dm_ReturnCode, outcome.code as u32), (DeathMessage::dm_Result2, outcome.io_err as u32)];
            os.memory.set_all(message, &results)?;
        }
        os.memory.pins.remove(&message);
        os.reply_message(message)?;
    }
    details.death_signal.map_or(Ok(()), |(task, signal)| os.signal(task, signal))?;
    details.outcome.set(Some(outcome));
    os.wake(Event::Ended(os.scheduler.current));
    os.wake(Event::MachineUsed);
    // This takes the process off the lists, which never show the running one.
    os.show_task_lists()?;
    os.memory.reclaim(os.task().stack.start, STACK)?;
    os.memory.reclaim(os.task().address, PROCESS)?;
    Ok(Flow::Exit)
}

fn create_new_proc(os: &mut Os, call: &Call) -> Result<Flow> {
    let tags = Tags::read(&os.memory, call.array(0), &[COMMON_TAGS, &[NP_Arguments]].concat())?;
    let entry = tags.get(NP_Entry).ok_or(IoErr::REQUIRED_ARG_MISSING)?;
    let arguments = tags.get(NP_Arguments).filter(|&text| text != 0).map(|text| os.memory.string(text)).transpose()?;
    if arguments.is_some() && tags.get(NP_Input) == Some(0) {
        return violation!("NP_Arguments may not be combined with a zero NP_Input");
    }
    let window = if os.field(Process::pr_WindowPtr)? == u32::MAX { u32::MAX } else { 0 };
    let mut birth = Birth::from_tags(os, &tags, b"New Process", window)?;
    birth.cli = tags.flag(NP_Cli, false);
    hand_over(os, tags.value(NP_CurrentDir), LOCK)?;
    birth.input = birth.stream(os, tags.get(NP_Input), tags.flag(NP_CloseInput, true))?;
    birth.output = birth.stream(os, tags.get(NP_Output), tags.flag(NP_CloseOutput, true))?;
    birth.error = birth.stream(os, Some(tags.value(NP_Error)), tags.flag(NP_CloseError, false))?;
    birth.details.owned.push(hand_over(os, tags.value(NP_ProgramDir), LOCK)?);
    let body = move |os: &mut Os| {
        program::call_entry(os, entry, arguments, |os, code| {
            finish(os, ShellOutcome { code: code as i32, io_err: os.io_err()? })
        })
    };
    let id = spawn(os, birth, Box::new(body))?;
    os.set_io_err(id.get() as i32)?;
    hook::announce(os, hook::Event::Created(id), move |os| Ok(Flow::Return(os.tasks[&id].address)))
}

fn delay(_: &mut Os, call: &Call) -> Result<Flow> {
    let wake = Wake { deadline: Some(call.started + TICK * call.args[0]), ..Wake::default() };
    Ok(Flow::Wait(wake, Box::new(|_| Ok(Flow::ReturnNothing))))
}

/// Shows the hook each process whose id is above `seen`.
fn scan(os: &mut Os, call: Call, seen: u32) -> Result<Flow> {
    let [hook, user_data, ..] = call.args;
    let is_process =
        |task: &&task::Task| os.memory.get(task.address, Node::ln_Type).is_ok_and(|kind| kind == NT_PROCESS);
    let mut processes = os.tasks.values().filter(is_process);
    if hook == 0 {
        return Ok(Flow::Return(processes.count() as u32));
    }
    let next = processes.find(|task| task.id.get() > seen).map(|task| (task.id, task.address));
    if seen == 0 {
        os.show_task_lists()?;
    }
    os.task_mut().scanning = next.is_some();
    let Some((id, process)) = next else { return Ok(Flow::Return(0)) };
    let then = move |os: &mut Os, result| {
        os.task_mut().scanning = false;
        if result != 0 { Ok(Flow::Return(result)) } else { scan(os, call, id.get()) }
    };
    let entry = os.memory.get(hook, Hook::h_Entry)?;
    Ok(Flow::Call { entry, arguments: [hook, user_data, process], fresh_stack: false, then: Box::new(then) })
}
