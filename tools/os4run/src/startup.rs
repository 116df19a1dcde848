//! A run that begins with a shell and not with a program: `--boot` and `--shell`.

use amiga_model::{LockSharing, ShellProcess, ShellSetup, same_name};

use crate::abi::SIGBREAKF_CTRL_C;
use crate::calls::Result;
use crate::dos::process::{self, Birth};
use crate::dos::system;
use crate::os::{Ending, Os};
use crate::program::{DEFAULT_STACK, ProgramId};
use crate::scheduler::MAIN_TASK;

#[derive(Default)]
pub struct State {
    /// The machine stays on when its first shell has ended.
    is_boot: bool,
    is_stopping: bool,
    /// File names of programs that are held to the main program's standard whoever starts them.
    strict_names: Vec<Vec<u8>>,
    /// The running programs that are held to it, each with the address of its process.
    strict: Vec<(ProgramId, u32)>,
}

impl State {
    pub fn is_strict(&self, program: ProgramId) -> bool {
        program == ProgramId::MAIN || self.strict.iter().any(|&(strict, _)| strict == program)
    }
}

/// Starts a shell on the console with these commands, or else with the start-up sequence.
pub fn start(os: &mut Os, commands: Option<Vec<u8>>, strict_names: Vec<Vec<u8>>) -> anyhow::Result<()> {
    os.startup = State { is_boot: commands.is_none(), strict_names, ..State::default() };
    let commands = commands.unwrap_or_else(|| b"Execute S:Startup-Sequence".into());
    let root = os.machine.lock(None, b"SYS:", LockSharing::Shared)?;
    let (input, output) = (os.machine.open_console(), os.machine.open_console());
    let setup = ShellSetup { input, output, error: None, dir: Some(root), stack: DEFAULT_STACK };
    let shell = Box::new(ShellProcess::new(&mut os.machine, &commands, setup)?);
    os.machine.unlock(root);
    let mut birth = Birth { cli: true, stack: process::MIN_STACK, ..Birth::named(b"Initial CLI".to_vec()) };
    birth.details.is_from_startup = true;
    let id = process::spawn(os, birth, Box::new(|os| system::drive(os, shell)))?;
    os.tasks.entry(id).and_modify(|task| task.program = ProgramId::SYSTEM);
    Ok(())
}

/// The running shell is about to enter a program.
pub fn program_starts(os: &mut Os, program: ProgramId) {
    let task = os.task();
    let file_name = task.name.rsplit(|byte| b":/".contains(byte)).next().unwrap_or_default();
    if task.process.is_from_startup || os.startup.strict_names.iter().any(|name| same_name(name, file_name)) {
        let address = task.address;
        os.startup.strict.push((program, address));
    }
}

pub fn program_ended(os: &mut Os, program: ProgramId, code: i32) {
    os.startup.strict.retain(|&(strict, _)| strict != program);
    if os.startup.is_stopping && os.startup.strict.is_empty() {
        os.ending.get_or_insert(Ending::Returned(code));
    }
}

pub fn shell_ended(os: &mut Os, code: i32) {
    if os.scheduler.current == MAIN_TASK && !os.startup.is_boot {
        os.ending.get_or_insert(Ending::Returned(code));
    }
}

/// SIGINT. A booted machine has no main program, so it goes off once those that stand for it have returned.
pub fn interrupt(os: &mut Os) -> Result<()> {
    if !os.startup.is_boot {
        return os.signal(os.tasks[&MAIN_TASK].address, SIGBREAKF_CTRL_C);
    }
    os.startup.is_stopping = true;
    if os.startup.strict.is_empty() {
        os.ending.get_or_insert(Ending::Returned(0));
    }
    os.startup.strict.clone().into_iter().try_for_each(|(_, address)| os.signal(address, SIGBREAKF_CTRL_C))
}
