//! ARexx: the public ports, and scripts, each stepped by the thread that started it.

use std::thread;
use std::time::{Duration, Instant};

use amiga_model::rexx::{APPLICATIONS, Answer, Ending, Launch, MAST, Script, Step};
use amiga_model::{BREAK_C, OpenMode, ShellSetup};
use mcpd_core::dos_error::DosResult;
use mcpd_core::event_loop::Message;
use mcpd_core::platform::{NotSent, RexxReply, Sender};
use mcpd_core::return_codes::RETURN_FAIL;

use crate::simulator::{Os, Power, Simulator};

const DAEMON: &[u8] = b"MCPD";
const STACK: u32 = 65_536;
/// How long a thread sleeps that nothing wakes.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

impl Simulator {
    /// The names of the public ports.
    pub(crate) fn ports(&self) -> Vec<&'static [u8]> {
        let (mut ports, state) = (vec![&b"MCPd.keys"[..]; self.daemons().len()], self.lock());
        let (rexx, takes_commands) = (state.machine.rexx(), state.command_port.strong_count() > 0);
        drop(state);
        ports.extend(takes_commands.then_some(&b"MCPd.call"[..]));
        ports.extend((takes_commands && rexx.library).then_some(DAEMON));
        ports.extend(rexx.has_mast().then_some(MAST));
        ports.extend(APPLICATIONS.into_iter().filter(|_| rexx.applications));
        ports
    }

    /// Runs a script to its end. CTRL-C for the process `pid` halts it.
    pub(crate) fn run_script(&self, launch: Launch, pid: u32) -> Ending {
        let (simulator, setup) = (self.clone(), launch.setup);
        // With the lock, the script is either asleep or has yet to look.
        let wake = move || {
            let _state = simulator.lock();
            simulator.0.changed.notify_all();
        };
        let started = Script::start(&mut self.lock().machine, launch, wake);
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
            if let Step::Sleep(until) = step {
                drop(self.wait(state, until.map_or(POLL_INTERVAL, |it| it.saturating_duration_since(Instant::now()))));
                continue;
            }
            drop(state);
            self.0.changed.notify_all();
            match step {
                Step::Continue | Step::Sleep(_) => {}
                Step::ListPorts => script.ports_are(&self.ports().into_iter().map(Vec::from).collect::<Vec<_>>()),
                Step::Shell(shell) => {
                    let code = self.drive(*shell, pid).code;
                    script.answered(&mut self.lock().machine, code, None);
                }
                Step::Send { port, command, wants_result } => {
                    let Some(answer) = self.send_for_script(&port, command, wants_result, setup, pid) else {
                        script.found_no_port();
                        continue;
                    };
                    answer.variables.iter().for_each(|(name, value)| script.set_variable(name, value));
                    script.answered(&mut self.lock().machine, answer.code, answer.result);
                }
                Step::Ended(ending) => return ending,
            }
        }
    }

    /// `None` if there is no such host. No break ends the wait.
    fn send_for_script(
        &self,
        port: &[u8],
        command: Vec<u8>,
        wants_result: bool,
        setup: ShellSetup,
        pid: u32,
    ) -> Option<Answer> {
        match *self.ports().iter().find(|name| **name == port)? {
            DAEMON => {
                let answer = self.send_command(Sender::Script, &command, &|| false)?;
                Some(Answer { variables: answer.variables, code: answer.code, result: Some(answer.result) })
            }
            MAST => {
                let launch = Launch { command, is_text: false, wants_result, host: MAST.into(), setup };
                let Ending { code, result, .. } = self.run_script(launch, pid);
                Some(Answer { code, result, ..Answer::default() })
            }
            _ => APPLICATIONS.contains(&port).then(|| self.ask_application(port, &command, true)),
        }
    }

    /// Waits for the answer for as long as the machine is on.
    fn ask_application(&self, port: &[u8], command: &[u8], is_from_script: bool) -> Answer {
        let mut state = self.lock();
        while matches!(state.power, Power::On) {
            if let Some(answer) = Answer::of(&mut state.machine, port, command, is_from_script) {
                return answer;
            }
            state = self.wait(state, POLL_INTERVAL);
        }
        Answer { code: RETURN_FAIL, ..Answer::default() }
    }
}

impl Os {
    /// Starts a script in a process whose id this returns. One without an output is asked for its result.
    pub(crate) fn send_to_mast(
        &self,
        line: &[u8],
        host: &[u8],
        output: Option<&[u8]>,
        at_end: impl FnOnce(Ending) + Send + 'static,
    ) -> DosResult<u32> {
        let (os, wants_result) = (self.clone(), output.is_none());
        let (input, output) = self.dos(|machine| {
            let output = machine.open(None, output.unwrap_or(b"NIL:"), OpenMode::ReadWrite)?;
            Ok((machine.open(None, b"NIL:", OpenMode::Old)?, output))
        })?;
        let setup = ShellSetup { input, output, error: None, dir: None, stack: STACK };
        let launch = Launch { command: line.into(), is_text: false, wants_result, host: host.into(), setup };
        let close = move |ending| {
            let _ = os.dos(|machine| machine.close(input).and(machine.close(output)));
            at_end(ending);
        };
        Ok(self.simulator.start_process(0, |simulator, pid| simulator.run_script(launch, pid), close))
    }

    pub(crate) fn send_rexx(&self, number: u32, port: &[u8], command: &[u8]) -> Result<(), NotSent> {
        if !self.simulator.lock().machine.rexx().library {
            return Err(NotSent::NoLibrary);
        }
        let port = self.simulator.ports().into_iter().find(|name| *name == port).ok_or(NotSent::NoPort)?;
        let (inbox, simulator, command) = (self.inbox.clone(), self.simulator.clone(), command.to_vec());
        let reply = move |Ending { code, error, result }| {
            inbox.send(Message::RexxReply(number, RexxReply { code, result: result.filter(|_| code == 0), error }));
        };
        if port == MAST {
            return self.send_to_mast(&command, MAST, None, reply).map(drop).map_err(|_| NotSent::NoMemory);
        }
        thread::spawn(move || {
            let Answer { code, result, .. } = simulator.ask_application(port, &command, false);
            drop(simulator);
            reply(Ending { code, error: 0, result });
        });
        Ok(())
    }
}
