//! One run of the `MCPd` command.

use std::path::Path;
use std::sync::mpsc;

use amiga_sim::Simulator;

use super::{Backend, TIMEOUT, eventually};

enum Running {
    Simulated(Option<amiga_sim::McpdProcess>, Option<Simulator>),
    #[cfg(feature = "powerpc-tests")]
    Emulated(std::process::Child),
}

pub struct Mcpd {
    running: Running,
    /// Console and debug output together.
    lines: mpsc::Receiver<String>,
    said: String,
}

impl Mcpd {
    pub fn launch(backend: Backend, root: &Path, os4run_flags: &[String], arguments: &str) -> Self {
        let (sender, lines) = mpsc::channel();
        let running = match backend {
            Backend::Simulator => {
                assert!(os4run_flags.is_empty());
                let say = move |line: &str| _ = sender.send(line.into());
                let simulator = Simulator::boot(root, say.clone()).unwrap();
                Running::Simulated(Some(simulator.run_mcpd(arguments, say).unwrap()), Some(simulator))
            }
            #[cfg(feature = "powerpc-tests")]
            Backend::PowerPc(machine) => {
                let daemon = super::built("amigaos/MCPd");
                let command: Vec<&str> = daemon.to_str().into_iter().chain(arguments.split_whitespace()).collect();
                return Self::launch_system(machine, root, os4run_flags, &command);
            }
        };
        Self { running, lines, said: String::new() }
    }

    #[cfg(feature = "powerpc-tests")]
    pub fn launch_system(machine: &str, root: &Path, flags: &[String], arguments: &[&str]) -> Self {
        let (sender, lines) = mpsc::channel();
        Self {
            running: Running::Emulated(emulate(machine, root, flags, arguments, sender)),
            lines,
            said: String::new(),
        }
    }

    /// Another `MCPd` on the same simulated machine, whose shell cannot start programs.
    pub fn beside(&self, arguments: &str) -> Option<Self> {
        let Running::Simulated(_, Some(simulator)) = &self.running else { return None };
        let (sender, lines) = mpsc::channel();
        let process = simulator.run_mcpd(arguments, move |line| _ = sender.send(line.into())).unwrap();
        Some(Self { running: Running::Simulated(Some(process), None), lines, said: String::new() })
    }

    /// The simulated machine that it runs on.
    pub fn simulator(&self) -> Simulator {
        let Running::Simulated(_, Some(simulator)) = &self.running else { panic!("it has no simulator of its own") };
        simulator.clone()
    }

    /// The next line that holds this text.
    pub fn await_line(&mut self, text: &str) -> String {
        self.line_before_the_end(text).unwrap_or_else(|| panic!("MCPd never said {text:?}, only:\n{}", self.said))
    }

    pub fn line_before_the_end(&mut self, text: &str) -> Option<String> {
        loop {
            let line = self.lines.recv_timeout(TIMEOUT).ok()?;
            self.said += &format!("{line}\n");
            if line.contains(text) {
                return Some(line);
            }
        }
    }

    /// Has os4run write its `--stats` now.
    #[cfg(feature = "powerpc-tests")]
    pub fn ask_for_stats(&self) {
        use rustix::process::{Pid, Signal, kill_process};
        let Running::Emulated(child) = &self.running else { panic!("the simulator counts nothing") };
        kill_process(Pid::from_child(child), Signal::USR1).unwrap();
    }

    pub fn send_break(&self) {
        match &self.running {
            Running::Simulated(process, _) => process.iter().for_each(amiga_sim::McpdProcess::send_break),
            #[cfg(feature = "powerpc-tests")]
            Running::Emulated(child) => {
                use rustix::process::{Pid, Signal, kill_process};
                kill_process(Pid::from_child(child), Signal::INT).unwrap();
            }
        }
    }

    pub fn has_ended(&mut self) -> bool {
        match &mut self.running {
            Running::Simulated(process, _) => process.as_ref().is_none_or(amiga_sim::McpdProcess::has_ended),
            #[cfg(feature = "powerpc-tests")]
            Running::Emulated(child) => child.try_wait().unwrap().is_some(),
        }
    }

    /// Waits for the return code, and gives all that was said.
    pub fn finish(mut self) -> (i32, String) {
        eventually("MCPd ended", || self.has_ended());
        let code = match &mut self.running {
            Running::Simulated(process, simulator) => {
                simulator.take();
                process.take().unwrap().wait()
            }
            #[cfg(feature = "powerpc-tests")]
            Running::Emulated(child) => child.wait().unwrap().code().unwrap(),
        };
        // The lines end when the machine has gone.
        while let Ok(line) = self.lines.recv_timeout(TIMEOUT) {
            self.said += &format!("{line}\n");
        }
        (code, std::mem::take(&mut self.said))
    }
}

/// Under os4run this is a power cut.
impl Drop for Mcpd {
    fn drop(&mut self) {
        match &mut self.running {
            Running::Simulated(..) => self.send_break(),
            #[cfg(feature = "powerpc-tests")]
            Running::Emulated(child) => _ = child.kill().and_then(|()| child.wait()),
        }
        if std::thread::panicking() {
            eprintln!("MCPd said:\n{}{}", self.said, self.lines.try_iter().collect::<Vec<_>>().join("\n"));
        }
    }
}

#[cfg(feature = "powerpc-tests")]
fn emulate(
    machine: &str,
    root: &Path,
    flags: &[String],
    arguments: &[&str],
    lines: mpsc::Sender<String>,
) -> std::process::Child {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let (output, input) = std::io::pipe().unwrap();
    let mut os4run = Command::new(super::built("amigaos/os4run"));
    os4run.arg("--root").arg(root).args(["--machine", machine]).args(flags);
    let usual_seed = if machine == "a1222" { "2" } else { "1" };
    os4run.args(["--seed", &std::env::var("OS4RUN_SEED").unwrap_or(usual_seed.into())]);
    os4run.args(arguments);
    std::thread::spawn(move || {
        let said = BufReader::new(output).split(b'\n').map_while(Result::ok);
        said.for_each(|line| _ = lines.send(String::from_utf8_lossy(&line).into()));
    });
    os4run.stdin(Stdio::null()).stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap()
}
