//! The `Processes` trait. Each job is a thread that steps one of the model's shells.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use amiga_model::rexx::RexxOutcome;
use amiga_model::{
    self as model, BREAK_C, DosOpenMode, LockSharing, MachineModel, ShellOutcome, ShellProcess, ShellSetup, ShellStep,
};
use mcpd_core::dos_error::DosResult;
use mcpd_core::event_loop::Message;
use mcpd_core::platform::{CommandLaunch, DaemonSignal, ExecNode, NodeDetails, Processes, ScriptLaunch};
use protocol::messages::exec::Signal;
use protocol::messages::sys::TaskState;

use crate::process_table::ProcessEntry;
use crate::simulator::{Os, Simulator};

const NO_POWERPC_MESSAGE: &[u8] = b"The simulator cannot run PowerPC programs. Use os4run, QEMU or a real Amiga.\n";
/// After this many steps a shell sleeps for [`YIELD_TIME`], so that a looping script lets other threads use the
/// machine.
const STEPS_PER_TURN: u32 = 32;
const YIELD_TIME: Duration = Duration::from_micros(200);
/// How long a blocked shell sleeps before it retries, unless it is woken.
const BLOCKED_RETRY_INTERVAL: Duration = Duration::from_millis(100);

impl Simulator {
    /// Runs `body` on a new thread, as a process whose id it is given and this returns. Once the process has left the
    /// table, `on_exit` gets its result.
    pub(crate) fn start_process<T>(
        &self,
        priority: i8,
        body: impl FnOnce(&Self, u32) -> T + Send + 'static,
        on_exit: impl FnOnce(T) + Send + 'static,
    ) -> u32 {
        let jobs = &mut self.lock().jobs;
        jobs.last_pid += 1;
        let pid = jobs.last_pid;
        let simulator = self.clone();
        jobs.processes.insert(pid, ProcessEntry { breaks: 0, priority, state: TaskState::READY });
        thread::spawn(move || {
            let outcome = body(&simulator, pid);
            simulator.lock().jobs.processes.remove(&pid);
            on_exit(outcome);
        });
        pid
    }

    fn start_shell(
        &self,
        shell: ShellProcess,
        priority: i8,
        on_exit: impl FnOnce(ShellOutcome) + Send + 'static,
    ) -> u32 {
        self.start_process(priority, |simulator, pid| simulator.run_shell(shell, pid), on_exit)
    }

    /// Steps a shell until it exits, as the process `pid`.
    pub(crate) fn run_shell(&self, mut shell: ShellProcess, pid: u32) -> ShellOutcome {
        let mut steps = 0u32;
        loop {
            let mut state = self.lock();
            shell.send_break(state.jobs.take_breaks(pid, u32::MAX));
            let step = shell.step(&mut state.machine);
            let is_waiting = matches!(step, ShellStep::Blocked | ShellStep::Sleep(_));
            let task_state = if is_waiting { TaskState::WAITING } else { TaskState::READY };
            if let Some(process) = state.jobs.processes.get_mut(&pid) {
                process.state = task_state;
            }
            // If waiting steps notified too, two blocked shells would wake each other for ever.
            if !is_waiting {
                self.0.changed.notify_all();
            }

            match step {
                ShellStep::Continue => drop(state),
                ShellStep::Sleep(until) => drop(self.wait(state, until.saturating_duration_since(Instant::now()))),
                ShellStep::Blocked => drop(self.wait(state, BLOCKED_RETRY_INTERVAL)),
                ShellStep::Run(program) => {
                    let _ = state.machine.write_all(program.error.unwrap_or(program.output), NO_POWERPC_MESSAGE);
                    shell.program_refused(&mut state.machine, model::IoErr::NOT_EXECUTABLE);
                    drop(state);
                }
                ShellStep::Guest(guest) => {
                    let _ = state
                        .machine
                        .write_all(guest.program.error.unwrap_or(guest.program.output), NO_POWERPC_MESSAGE);
                    shell.guest_ended(model::GuestEnd::Refused(model::IoErr::NOT_EXECUTABLE));
                    drop(state);
                }
                ShellStep::Rexx(launch) => {
                    drop(state);
                    let ending = self.run_script(launch, pid);
                    shell.script_ended(&mut self.lock().machine, &ending);
                }
                ShellStep::Spawn(other) => {
                    drop(state);
                    self.start_shell(*other, 0, drop);
                }
                ShellStep::Exited(outcome) => return outcome,
            }
            steps = steps.wrapping_add(1);
            if steps.is_multiple_of(STEPS_PER_TURN) {
                thread::sleep(YIELD_TIME);
            }
        }
    }
}

/// Opens a job's streams and creates its shell. Each file that it opens is added to `opened`, even if it then fails.
fn new_shell(
    machine: &mut MachineModel,
    launch: &CommandLaunch<'_>,
    opened: &mut Vec<model::FileHandle>,
) -> model::Result<ShellProcess> {
    let mut open = |path: &[u8], mode| -> model::Result<model::FileHandle> {
        let file = machine.open(None, path, mode)?;
        opened.push(file);
        Ok(file)
    };
    let input = open(launch.input.map_or(b"NIL:", |path| path.as_bytes()), DosOpenMode::Old)?;
    let output = open(launch.output.as_bytes(), DosOpenMode::ReadWrite)?;
    let error = Some(open(launch.errors.as_bytes(), DosOpenMode::ReadWrite)?);
    let dir = launch.drawer.map(|drawer| machine.lock(None, drawer.as_bytes(), LockSharing::Shared)).transpose()?;
    let shell = ShellProcess::new(
        machine,
        launch.line.to_bytes(),
        ShellSetup { input, output, error, dir, stack: launch.stack },
    );
    if let Some(lock) = dir {
        machine.unlock(lock);
    }
    shell
}

impl Processes for Os {
    fn start_command(&self, launch: CommandLaunch<'_>) -> DosResult<()> {
        let mut opened = Vec::new();
        let shell = self.dos(|machine| new_shell(machine, &launch, &mut opened));
        let close = move |os: &Os| {
            for file in &opened {
                let _ = os.dos(|machine| machine.close(*file));
            }
        };
        if shell.is_err() {
            close(self);
        }
        let shell = shell?;

        let os = self.clone();
        let job = launch.job;
        let pid = self.simulator.start_shell(shell, launch.priority, move |outcome| {
            close(&os);
            os.inbox.send(Message::JobEnded { job, return_code: outcome.code, io_error: outcome.io_err });
        });
        launch.pid.store(pid, Ordering::Relaxed);
        Ok(())
    }

    fn start_script(&self, launch: ScriptLaunch<'_>) -> DosResult<()> {
        let inbox = self.inbox.clone();
        let job = launch.job;
        let on_exit = move |RexxOutcome { code, error, .. }| {
            inbox.send(Message::JobEnded { job, return_code: code, io_error: error });
        };
        let pid = self.send_to_mast(launch.line, launch.host.to_bytes(), Some(launch.output.as_bytes()), on_exit)?;
        launch.pid.store(pid, Ordering::Relaxed);
        Ok(())
    }

    fn send_break(&self, pid: u32, signal: Signal) -> bool {
        let exists = match self.simulator.lock().jobs.processes.get_mut(&pid) {
            Some(process) => {
                process.breaks |= BREAK_C << signal.0;
                true
            }
            None => false,
        };
        self.simulator.0.changed.notify_all();
        exists
    }

    fn pause(&self) {
        self.simulator.pause(Duration::from_millis(20));
    }

    fn processes(&self, limit: usize) -> Vec<ExecNode> {
        let is_process = |task: &ExecNode| matches!(task.details, NodeDetails::Task { pid: Some(_), .. });
        self.tasks().into_iter().filter(is_process).take(limit).collect()
    }

    fn visit_tasks(&self, visitor: &mut dyn FnMut(u32, u32)) {
        for task in self.tasks() {
            visitor(task.address, task.pid());
        }
    }

    fn send_command(&self, line: &[u8]) -> Option<Vec<u8>> {
        let has_break = || self.inbox.has_break();
        Some(self.simulator.send_command(mcpd_core::platform::CommandSender::Shell, line, &has_break)?.result)
    }

    fn announce(&self, news: DaemonSignal) -> bool {
        let daemons = self.simulator.daemons();
        for inbox in &daemons {
            inbox.signal(|wakeup| match news {
                DaemonSignal::Keys => wakeup.new_keys = true,
                DaemonSignal::ShutGate => wakeup.shut_gate = true,
                DaemonSignal::Stop => wakeup.stop = true,
            });
        }
        !daemons.is_empty()
    }
}
