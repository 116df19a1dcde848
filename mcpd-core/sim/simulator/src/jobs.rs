//! Each job is a thread that steps the model's shell.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use amiga_model::rexx::Ending;
use amiga_model::{self as model, Access, BREAK_C, Machine, OpenMode, Outcome, Shell, ShellSetup, Step};
use mcpd_core::dos_error::DosResult;
use mcpd_core::event_loop::Message;
use mcpd_core::platform::{ExecNode, Launch, News, NodeDetails, Processes, ScriptLaunch};
use protocol::messages::exec::Signal;
use protocol::messages::sys::TaskState;

use crate::process_table::Process;
use crate::simulator::{Os, Simulator};

const NO_CPU: &[u8] = b"The simulator cannot run PowerPC programs. Use os4run, QEMU or a real Amiga.\n";
/// A script that spins lets the other threads have the machine after this many steps.
const STEPS_PER_TURN: u32 = 32;

impl Simulator {
    /// `body` is given the process id, which this returns.
    pub(crate) fn start_process<T>(
        &self,
        priority: i8,
        body: impl FnOnce(&Self, u32) -> T + Send + 'static,
        at_end: impl FnOnce(T) + Send + 'static,
    ) -> u32 {
        let jobs = &mut self.lock().jobs;
        jobs.last_pid += 1;
        let (pid, simulator) = (jobs.last_pid, self.clone());
        jobs.processes.insert(pid, Process { breaks: 0, priority, state: TaskState::READY });
        thread::spawn(move || {
            let outcome = body(&simulator, pid);
            simulator.lock().jobs.processes.remove(&pid);
            at_end(outcome);
        });
        pid
    }

    fn start_shell(&self, shell: Shell, priority: i8, at_end: impl FnOnce(Outcome) + Send + 'static) -> u32 {
        self.start_process(priority, |simulator, pid| simulator.drive(shell, pid), at_end)
    }

    pub(crate) fn drive(&self, mut shell: Shell, pid: u32) -> Outcome {
        let mut steps = 0u32;
        loop {
            let mut state = self.lock();
            shell.send_break(state.jobs.take_breaks(pid, u32::MAX));
            let step = shell.step(&mut state.machine);
            let is_waiting = matches!(step, Step::Blocked | Step::Sleep(_));
            let task_state = if is_waiting { TaskState::WAITING } else { TaskState::READY };
            state.jobs.processes.entry(pid).and_modify(|process| process.state = task_state);
            // Telling others of every step would have two blocked shells wake each other for ever.
            if !is_waiting {
                self.0.changed.notify_all();
            }
            match step {
                Step::Continue => drop(state),
                Step::Sleep(until) => drop(self.wait(state, until.saturating_duration_since(Instant::now()))),
                Step::Blocked => drop(self.wait(state, Duration::from_millis(100))),
                Step::Run(program) => {
                    let _ = state.machine.write_all(program.error.unwrap_or(program.output), NO_CPU);
                    shell.program_refused(&mut state.machine, model::DosError::NOT_EXECUTABLE);
                    drop(state);
                }
                Step::Guest(guest) => {
                    let _ = state.machine.write_all(guest.program.error.unwrap_or(guest.program.output), NO_CPU);
                    shell.guest_ended(model::GuestEnd::Refused(model::DosError::NOT_EXECUTABLE));
                    drop(state);
                }
                Step::Rexx(launch) => {
                    drop(state);
                    let ending = self.run_script(launch, pid);
                    shell.script_ended(&mut self.lock().machine, &ending);
                }
                Step::Spawn(other) => {
                    drop(state);
                    self.start_shell(*other, 0, drop);
                }
                Step::Exited(outcome) => return outcome,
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
    let error = Some(open(launch.errors.as_bytes(), OpenMode::ReadWrite)?);
    let dir = launch.drawer.map(|drawer| machine.lock(None, drawer.as_bytes(), Access::Shared)).transpose()?;
    let shell =
        Shell::new(machine, launch.line.to_bytes(), ShellSetup { input, output, error, dir, stack: launch.stack });
    dir.into_iter().for_each(|lock| machine.unlock(lock));
    shell
}

impl Processes for Os {
    fn start_command(&self, launch: Launch<'_>) -> DosResult<()> {
        let (os, job, mut opened) = (self.clone(), launch.job, Vec::new());
        let shell = self.dos(|machine| new_shell(machine, &launch, &mut opened));
        let close = move |os: &Os| opened.iter().for_each(|file| _ = os.dos(|machine| machine.close(*file)));
        let shell = shell.inspect_err(|_| close(self))?;
        let pid = self.simulator.start_shell(shell, launch.priority, move |outcome| {
            close(&os);
            os.inbox.send(Message::JobEnded { job, return_code: outcome.code, io_error: outcome.io_err });
        });
        launch.pid.store(pid, Ordering::Relaxed);
        Ok(())
    }

    fn start_script(&self, launch: ScriptLaunch<'_>) -> DosResult<()> {
        let (inbox, job) = (self.inbox.clone(), launch.job);
        let at_end = move |Ending { code, error, .. }| {
            inbox.send(Message::JobEnded { job, return_code: code, io_error: error });
        };
        let pid = self.send_to_mast(launch.line, launch.host.to_bytes(), Some(launch.output.as_bytes()), at_end)?;
        launch.pid.store(pid, Ordering::Relaxed);
        Ok(())
    }

    fn send_break(&self, pid: u32, signal: Signal) -> bool {
        let sent = self.simulator.lock().jobs.processes.get_mut(&pid).map(|it| it.breaks |= BREAK_C << signal.0);
        self.simulator.0.changed.notify_all();
        sent.is_some()
    }

    fn pause(&self) {
        self.simulator.pause(Duration::from_millis(20));
    }

    fn processes(&self, limit: usize) -> Vec<ExecNode> {
        let is_process = |task: &ExecNode| matches!(task.details, NodeDetails::Task { pid: Some(_), .. });
        self.tasks().into_iter().filter(is_process).take(limit).collect()
    }

    fn send_command(&self, line: &[u8]) -> Option<Vec<u8>> {
        let has_break = || self.inbox.has_break();
        Some(self.simulator.send_command(mcpd_core::platform::Sender::Shell, line, &has_break)?.result)
    }

    fn announce(&self, news: News) -> bool {
        let daemons = self.simulator.daemons();
        for inbox in &daemons {
            inbox.signal(|wakeup| match news {
                News::Keys => wakeup.new_keys = true,
                News::ShutGate => wakeup.shut_gate = true,
                News::Stop => wakeup.stop = true,
            });
        }
        !daemons.is_empty()
    }
}
