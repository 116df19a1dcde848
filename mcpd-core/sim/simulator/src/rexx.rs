//! ARexx: the public ports, and scripts, each stepped by the thread that started it.

use std::thread;
use std::time::{Duration, Instant};

use amiga_model::rexx::{APPLICATIONS, ApplicationAnswer, MAST, RexxLaunch, RexxOutcome, RexxScript, RexxStep};
use amiga_model::{BREAK_C, DosOpenMode, ShellSetup};
use mcpd_core::dos_error::DosResult;
use mcpd_core::event_loop::Message;
use mcpd_core::platform::{CommandSender, NotSent, RexxReply};
use mcpd_core::return_codes::RETURN_FAIL;

use crate::simulator::{Os, SimulatedPower, Simulator};

const DAEMON_PORT: &[u8] = b"MCPD";
const SCRIPT_STACK_SIZE: u32 = 65_536;
/// How long a waiting thread sleeps before it checks again, unless it is woken.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

impl Simulator {
    /// The names of the public ports.
    pub(crate) fn ports(&self) -> Vec<&'static [u8]> {
        let mut ports = vec![&b"MCPd.keys"[..]; self.daemons().len()];
        let state = self.lock();
        let rexx = state.machine.rexx();
        let takes_commands = state.command_port.strong_count() > 0;
        drop(state);

        if takes_commands {
            ports.push(b"MCPd.call");
        }
        if takes_commands && rexx.library {
            ports.push(DAEMON_PORT);
        }
        if rexx.has_mast() {
            ports.push(MAST);
        }
        if rexx.applications {
            ports.extend(APPLICATIONS);
        }
        ports
    }

    /// Runs a script to its end. CTRL-C for the process `pid` halts it.
    pub(crate) fn run_script(&self, launch: RexxLaunch, pid: u32) -> RexxOutcome {
        let simulator = self.clone();
        let setup = launch.setup;
        // Taking the lock prevents a lost wake-up: this thread is then either asleep or has yet to step the script.
        let wake = move || {
            let _state = simulator.lock();
            simulator.0.changed.notify_all();
        };
        let started = RexxScript::start(&mut self.lock().machine, launch, wake);
        let mut script = match started {
            Ok(script) => script,
            Err(ending) => return ending,
        };

        loop {
            let mut state = self.lock();
            if state.jobs.take_breaks(pid, BREAK_C) != 0 {
                script.halt();
            }
            let step = script.step(&mut state.machine);
            if let RexxStep::Sleep(until) = step {
                let timeout = until.map_or(POLL_INTERVAL, |until| until.saturating_duration_since(Instant::now()));
                drop(self.wait(state, timeout));
                continue;
            }
            drop(state);
            self.0.changed.notify_all();
            match step {
                RexxStep::Continue | RexxStep::Sleep(_) => {}
                RexxStep::ListPorts => {
                    script.set_port_list(&self.ports().into_iter().map(Vec::from).collect::<Vec<_>>())
                }
                RexxStep::Shell(shell) => {
                    let code = self.run_shell(*shell, pid).code;
                    script.answered(&mut self.lock().machine, code, None);
                }
                RexxStep::Send { port, command, wants_result } => {
                    let Some(answer) = self.send_for_script(&port, command, wants_result, setup, pid) else {
                        script.found_no_port();
                        continue;
                    };
                    for (name, value) in &answer.variables {
                        script.set_variable(name, value);
                    }
                    script.answered(&mut self.lock().machine, answer.code, answer.result);
                }
                RexxStep::Ended(ending) => return ending,
            }
        }
    }

    /// Sends a script's command to a port, and waits for the answer. Returns `None` if there is no such ARexx host. A
    /// break does not end the wait.
    fn send_for_script(
        &self,
        port: &[u8],
        command: Vec<u8>,
        wants_result: bool,
        setup: ShellSetup,
        pid: u32,
    ) -> Option<ApplicationAnswer> {
        match *self.ports().iter().find(|name| **name == port)? {
            DAEMON_PORT => {
                let answer = self.send_command(CommandSender::Script, &command, &|| false)?;
                Some(ApplicationAnswer { variables: answer.variables, code: answer.code, result: Some(answer.result) })
            }
            MAST => {
                let launch = RexxLaunch { command, is_text: false, wants_result, host: MAST.into(), setup };
                let RexxOutcome { code, result, .. } = self.run_script(launch, pid);
                Some(ApplicationAnswer { code, result, ..ApplicationAnswer::default() })
            }
            _ if APPLICATIONS.contains(&port) => Some(self.ask_application(port, &command, true)),
            _ => None,
        }
    }

    /// Sends a command to a demo application, and waits for the answer for as long as the machine is on.
    fn ask_application(&self, port: &[u8], command: &[u8], is_from_script: bool) -> ApplicationAnswer {
        let mut state = self.lock();
        while matches!(state.power, SimulatedPower::On) {
            if let Some(answer) = ApplicationAnswer::of(&mut state.machine, port, command, is_from_script) {
                return answer;
            }
            state = self.wait(state, POLL_INTERVAL);
        }
        ApplicationAnswer { code: RETURN_FAIL, ..ApplicationAnswer::default() }
    }
}

impl Os {
    /// Starts a script in a new process, as RexxMast would, and returns the process id. Without an `output`, the script
    /// is asked for its result.
    pub(crate) fn send_to_mast(
        &self,
        line: &[u8],
        host: &[u8],
        output: Option<&[u8]>,
        on_exit: impl FnOnce(RexxOutcome) + Send + 'static,
    ) -> DosResult<u32> {
        let os = self.clone();
        let wants_result = output.is_none();
        let (input, output) = self.dos(|machine| {
            let output = machine.open(None, output.unwrap_or(b"NIL:"), DosOpenMode::ReadWrite)?;
            Ok((machine.open(None, b"NIL:", DosOpenMode::Old)?, output))
        })?;
        let setup = ShellSetup { input, output, error: None, dir: None, stack: SCRIPT_STACK_SIZE };
        let launch = RexxLaunch { command: line.into(), is_text: false, wants_result, host: host.into(), setup };
        let close = move |ending| {
            let _ = os.dos(|machine| machine.close(input).and(machine.close(output)));
            on_exit(ending);
        };
        Ok(self.simulator.start_process(0, |simulator, pid| simulator.run_script(launch, pid), close))
    }

    /// Sends the daemon's command to a public port without waiting. The reply reaches the hub's inbox under `number`.
    pub(crate) fn send_rexx(&self, number: u32, port: &[u8], command: &[u8]) -> Result<(), NotSent> {
        if !self.simulator.lock().machine.rexx().library {
            return Err(NotSent::NoLibrary);
        }
        let port = self.simulator.ports().into_iter().find(|name| *name == port).ok_or(NotSent::NoPort)?;
        let inbox = self.inbox.clone();
        let simulator = self.simulator.clone();
        let command = command.to_vec();
        let reply = move |RexxOutcome { code, error, result }| {
            inbox.send(Message::RexxReply(number, RexxReply { code, result: result.filter(|_| code == 0), error }));
        };
        if port == MAST {
            return self.send_to_mast(&command, MAST, None, reply).map(drop).map_err(|_| NotSent::NoMemory);
        }
        thread::spawn(move || {
            let ApplicationAnswer { code, result, .. } = simulator.ask_application(port, &command, false);
            drop(simulator);
            reply(RexxOutcome { code, error: 0, result });
        });
        Ok(())
    }
}
