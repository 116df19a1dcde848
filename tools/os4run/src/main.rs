//! Runs an AmigaOS 4 executable on an emulated PowerPC, answers its OS calls from a model of a machine, and stops it
//! at the first rule that it breaks. `docs/internals/os4run.md` is the manual, and `README.md` lists the rules.
//!
//! This is a development tool. It links Unicorn, which is under the GPL version 2, so it is never shipped.
//!
//! [`scheduler`] runs guest code until it traps, [`calls`] finds the handler of the slot that was called, and the
//! handler's [`calls::Flow`] says how the process goes on. A library is a list of method tables in [`calls::libraries`].

mod abi;
mod board;
mod calls;
mod cpu;
mod debug;
mod desktop;
mod dos;
mod exec;
mod faults;
mod format;
mod instruction;
mod lists;
mod loader;
mod locale;
mod memory;
mod meters;
mod os;
mod program;
mod report;
mod rexx;
mod scheduler;
mod socket;
mod startup;
mod tags;
mod task;
mod timer;

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use amiga_model::{BoardModel, MachineModel, MachineOptions, Unflushed, to_latin1};
use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::os::{Ending, Os, Settings};

const HIGHEST_RETURN_CODE: u8 = 119;
const EXIT_CANNOT_RUN: u8 = 120;
const EXIT_VIOLATION: u8 = 121;
const EXIT_POWER_CUT: u8 = 122;
const EXIT_REBOOT: u8 = 123;

/// Runs an AmigaOS 4 executable that needs no C runtime, and checks how it uses the OS.
///
/// Exits with the program's return code; or 120 if it cannot be run, 121 if it broke a rule, 122 after a power cut,
/// 123 after a reboot.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The folder that holds the volumes; filled if empty
    #[arg(long, value_name = "DIR", required_unless_present = "print_abi")]
    root: Option<PathBuf>,
    /// The board, in place of what machine.toml says: pegasos2, amigaone, sam460, x5000 or a1222
    #[arg(long, value_name = "BOARD")]
    machine: Option<BoardModel>,
    /// Write `instructions`, `peak_memory` and other counts to this file as JSON, at the end and at each SIGUSR1
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// At the same moments, write the instructions that each function has run since the last
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Fail the Nth of the main program's OS calls that can fail; 0 only counts them
    #[arg(long, value_name = "N")]
    fail_call: Option<u64>,
    /// Decides pre-emption points, short sends and load addresses
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The machine's memory, in place of what machine.toml says
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u64).range(1..=2048))]
    memory: Option<u64>,
    /// Let bsdsocket.library fail to open for this many milliseconds
    #[arg(long, value_name = "MS", default_value_t = 0)]
    network_after: u64,
    /// Start the program as Workbench would: with a message and no shell
    #[arg(long)]
    workbench: bool,
    /// In place of a program, run the start-up scripts, stay on until SIGINT, and boot again after a reboot
    #[arg(long, conflicts_with_all = ["command", "shell", "workbench"])]
    boot: bool,
    /// In place of a program, run this in a shell
    #[arg(long, value_name = "COMMANDS", conflicts_with_all = ["command", "workbench"])]
    shell: Option<String>,
    /// With either, treat a program of this file name like the main one, whoever starts it
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    strict: Vec<String>,
    /// Cut the power just before the Nth operation that changes or flushes a disk
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    power_cut_at: Option<u64>,
    /// What that power cut does to changes that were not flushed
    #[arg(long, value_enum, default_value = "lose", requires = "power_cut_at")]
    unflushed: Fate,
    /// Print every slot, structure, field and constant that os4run relies on
    #[arg(long)]
    print_abi: bool,
    /// The executable, then its arguments
    #[arg(value_name = "ELF", required_unless_present_any = ["print_abi", "boot", "shell"], trailing_var_arg = true)]
    command: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Fate {
    Lose,
    Keep,
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(message) => {
            message.print().ok();
            return ExitCode::from(if message.use_stderr() { EXIT_CANNOT_RUN } else { 0 });
        }
    };
    ExitCode::from(run(&arguments).unwrap_or_else(|error| {
        report::note(&format!("{error:#}"));
        EXIT_CANNOT_RUN
    }))
}

fn run(arguments: &Arguments) -> Result<u8> {
    let (Some(root), false) = (&arguments.root, arguments.print_abi) else {
        io::stdout().write_all(abi::listing().as_bytes())?;
        return Ok(0);
    };
    let latin1 =
        |text: &String| to_latin1(text).context("AmigaOS text is Latin-1: leave other characters out of the arguments");
    let read = |elf| fs::read(elf).map(|file| (elf, file)).with_context(|| format!("cannot read {elf}"));
    let executable: Option<(&String, _)> = arguments.command.first().map(read).transpose()?;
    let line =
        latin1(&(arguments.command.iter().skip(1).map(|word| quote(word)).collect::<Vec<_>>().join(" ") + "\n"))?;
    let commands = arguments.shell.as_ref().map(latin1).transpose()?;
    let strict_names = arguments.strict.iter().map(latin1).collect::<Result<_>>()?;

    let options = MachineOptions {
        lose_unflushed: true,
        memory: arguments.memory.map(|mib| mib << 20),
        board: arguments.machine,
        keep_ram: false,
    };
    let mut machine = MachineModel::start(root, options).with_context(|| format!("cannot use {}", root.display()))?;
    if let Some(nth) = arguments.power_cut_at {
        machine.cut_power_at(nth, if let Fate::Keep = arguments.unflushed { Unflushed::Keep } else { Unflushed::Lose });
    }
    let network_after = Duration::from_millis(arguments.network_after);
    let mut os = Os::boot(machine, root, Settings { seed: arguments.seed, network_after })?;
    os.meters = meters::Meters::new(arguments.stats.clone(), arguments.profile.clone());
    os.faults.fail_at = arguments.fail_call;
    if os.meters.profiles() {
        os.cpu.record_blocks();
    }
    if let Some((elf, file)) = executable {
        let name = to_latin1(elf.rsplit('/').next().unwrap_or(elf)).unwrap_or_else(|| b"program".to_vec());
        program::start_main(&mut os, name, &file, line, arguments.workbench)
            .with_context(|| format!("cannot run {elf}"))?;
        if let Ok(unstripped) = fs::read(format!("{elf}.symbols")) {
            loader::adopt_symbols(&mut os.memory, &unstripped).with_context(|| format!("cannot read {elf}.symbols"))?;
        }
    } else {
        startup::start(&mut os, commands, strict_names)?;
    }
    rexx::start(&mut os).context("cannot start ARexx")?;
    let ending = os.run()?;
    os.write_meters()?;
    Ok(match ending {
        Ending::Returned(code) => u8::try_from(code).unwrap_or(u8::MAX).min(HIGHEST_RETURN_CODE),
        Ending::Violation => EXIT_VIOLATION,
        Ending::PowerCut => EXIT_POWER_CUT,
        Ending::Reboot if arguments.boot => {
            // A new process image leaves no socket, lock or page of the last boot.
            drop(os);
            return Err(Command::new(env::current_exe()?).args(env::args_os().skip(1)).exec())
                .context("cannot boot again");
        }
        Ending::Reboot => EXIT_REBOOT,
    })
}

/// Keeps a host argument one AmigaDOS word. Plain words stay bare, since a quoted one is never a keyword.
fn quote(word: &str) -> String {
    let needs_quotes = |text: &str| text.is_empty() || text.contains([' ', '\t', '\n', '"', ';']);
    if !needs_quotes(word) {
        return word.into();
    }
    let quoted = |text: &str| format!("\"{}\"", text.replace('*', "**").replace('"', "*\"").replace('\n', "*N"));
    match word.split_once('=') {
        Some((key, value)) if !needs_quotes(key) => format!("{key}={}", quoted(value)),
        _ => quoted(word),
    }
}
