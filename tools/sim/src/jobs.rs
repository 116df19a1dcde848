//! Each job is a thread that steps the model's shell.

use std::collections::HashMap;
use std::sync::Weak;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use amiga_model::{self as model, Access, BREAK_C, Machine, OpenMode, Outcome, Shell, ShellSetup, Step};
use mcpd_core::dos_error::DosResult;
use mcpd_core::platform::{Launch, Message, Processes};
use protocol::messages::exec::Signal;

use crate::{Os, Simulator};

const NO_CPU: &[u8] = b"The simulator cannot run PowerPC programs. Use os4run, QEMU or a real Amiga.\n";
/// A script that spins lets the other threads have the machine after this many steps.
const STEPS_PER_TURN: u32 = 32;

/// The break signals that each running shell has yet to see, by process id.
#[derive(Default)]
pub struct Table {
    breaks: HashMap<u32, u32>,
    last_pid: u32,
}

impl Simulator {
    fn start_shell(&self, shell: Shell, at_end: impl FnOnce(Outcome) + Send + 'static) -> u32 {
        let jobs = &mut self.lock().jobs;
        jobs.last_pid += 1;
        let (pid, simulator) = (jobs.last_pid, self.clone());
        jobs.breaks.insert(pid, 0);
        thread::spawn(move || at_end(simulator.drive(shell, pid)));
        pid
    }

    fn drive(&self, mut shell: Shell, pid: u32) -> Outcome {
        let mut steps = 0u32;
        loop {
            let mut state = self.lock();
            shell.send_break(state.jobs.breaks.insert(pid, 0).unwrap_or(0));
            let step = shell.step(&mut state.machine);
            // Telling others of every step would have two blocked shells wake each other for ever.
            if !matches!(step, Step::Blocked | Step::Sleep(_)) {
                self.0.changed.notify_all();
            }
            match step {
                Step::Continue => drop(state),
                Step::Sleep(until) => drop(self.wait(state, until.saturating_duration_since(Instant::now()))),
                Step::Blocked => drop(self.wait(state, Duration::from_millis(100))),
                Step::Run(program) => {
                    let _ = state.machine.write_all(program.error, NO_CPU);
                    shell.program_refused(&mut state.machine, model::DosError::NOT_EXECUTABLE);
                    drop(state);
                }
                Step::Spawn(other) => {
                    drop(state);
                    self.start_shell(*other, drop);
                }
                Step::Exited(outcome) => {
                    state.jobs.breaks.remove(&pid);
                    return outcome;
                }
            }
            steps = steps.wrapping_add(1);
            if steps.is_multiple_of(STEPS_PER_TURN) {
                thread::sleep(Duration::from_micros(200));
            }
        }
    }
}

/// Puts each file that it opens into `opened`, also when it then fails.
fn new_shell(machine: &mut Machine, launch: &Launch<'_>, opened: &mut Vec<model::File>) -> model::Result<Shell> {
    let mut open = |path: &[u8], mode| machine.open(None, path, mode).inspect(|file| opened.push(*file));
    let input = open(launch.input.map_or(b"NIL:", |path| path.as_bytes()), OpenMode::Old)?;
    let output = open(launch.output.as_bytes(), OpenMode::ReadWrite)?;
    let dir = launch.drawer.map(|drawer| machine.lock(None, drawer.as_bytes(), Access::Shared)).transpose()?;
    let shell = Shell::new(
        machine,
        launch.line.to_bytes(),
        ShellSetup { input, output, error: None, dir, stack: launch.stack },
    );
    dir.into_iter().for_each(|lock| machine.unlock(lock));
    shell
}

impl Processes for Os {
    fn start_command(&self, launch: Launch<'_>) -> DosResult<()> {
        let (os, job, mut opened) = (self.clone(), launch.job, Vec::new());
        let shell = self.dos(|machine| new_shell(machine, &launch, &mut opened));
        let close = move |os: &Os| opened.iter().for_each(|file| _ = os.dos(|machine| machine.close(*file)));
        let shell = shell.inspect_err(|_| close(self))?;
        let pid = self.simulator.start_shell(shell, move |outcome| {
            close(&os);
            os.inbox.send(Message::JobEnded { job, return_code: outcome.code, io_error: outcome.io_err });
        });
        launch.pid.store(pid, Ordering::Relaxed);
        Ok(())
    }

    fn send_break(&self, pid: u32, signal: Signal) -> bool {
        let sent = self.simulator.lock().jobs.breaks.get_mut(&pid).map(|pending| *pending |= BREAK_C << signal.0);
        self.simulator.0.changed.notify_all();
        sent.is_some()
    }

    fn pause(&self) {
        thread::sleep(Duration::from_millis(20));
    }

    fn announce_new_keys(&self) -> bool {
        let daemons: Vec<_> = self.simulator.lock().daemons.iter().filter_map(Weak::upgrade).collect();
        daemons.iter().for_each(|inbox| inbox.signal(|wakeup| wakeup.new_keys = true));
        !daemons.is_empty()
    }
}
