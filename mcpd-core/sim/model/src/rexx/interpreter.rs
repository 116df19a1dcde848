//! The `amiga-rexx` process of one script.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};
use std::{env, thread};

use super::wire::{self, InterpreterOrder, InterpreterRequest};

/// The path of `amiga-rexx`: the one in `AMIGA_REXX`, or else the one beside this program. `None` if it does not run or
/// cannot find Regina.
pub(super) static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let beside = || Some(env::current_exe().ok()?.with_file_name("amiga-rexx"));
    let works = |path: &PathBuf| Command::new(path).arg("--probe").output().is_ok_and(|output| output.status.success());
    env::var_os("AMIGA_REXX").map(PathBuf::from).or_else(beside).filter(works)
});

/// A running `amiga-rexx`, and the channels to and from it. Dropping it kills the process.
pub(super) struct Interpreter {
    child: Child,
    orders: ChildStdin,
    pub requests: Receiver<InterpreterRequest>,
}

impl Interpreter {
    /// Starts the process. A reader thread calls `wake` after each request, and when the process has exited.
    pub fn start(wake: impl Fn() + Send + 'static) -> io::Result<Self> {
        let mut command = Command::new(PROGRAM.as_ref().ok_or(io::ErrorKind::NotFound)?);
        let mut child =
            command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(orders), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };

        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            while let Some(request) = wire::read(&mut output) {
                if matches!(request, InterpreterRequest::Ended { .. }) {
                    // Errors that Regina finds before it starts the script bypass its exit handlers, and go to stderr.
                    let lines = BufReader::new(errors).split(b'\n').map_while(Result::ok);
                    for line in lines {
                        sender.send(InterpreterRequest::Trace(line)).ok();
                    }
                    sender.send(request).ok();
                    break;
                }
                sender.send(request).ok();
                wake();
            }
            drop(sender);
            wake();
        });
        Ok(Self { child, orders, requests })
    }

    /// Sends a message to the process. A failure is ignored, since `requests` shows when the process has exited.
    pub fn order(&mut self, order: &InterpreterOrder) {
        wire::write(&mut self.orders, order).ok();
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
