//! Sends ARexx and Shell commands to the daemon that owns the public ports.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use mcpd_core::event_loop::Message;
use mcpd_core::platform::{Command, CommandSender};

use crate::simulator::Simulator;

/// How often a waiting sender checks whether it should cancel its command.
const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The daemon's answer to a command.
#[derive(Debug, Default)]
pub struct SimulatedAnswer {
    /// The return code.
    pub code: i32,
    /// The result, which a script may use only with the code 0.
    pub result: Vec<u8>,
    /// The names and values of the variables that were set, in that order.
    pub variables: Vec<(Vec<u8>, Vec<u8>)>,
}

/// A command that has been sent, as the daemon sees it.
struct SentCommand {
    sender: CommandSender,
    line: Vec<u8>,
    is_cancelled: AtomicBool,
    /// The answer so far, and the channel back to the sender. It is `None` once the command has been answered.
    unanswered: Mutex<Option<(SimulatedAnswer, mpsc::Sender<SimulatedAnswer>)>>,
}

impl Command for SentCommand {
    fn sender(&self) -> CommandSender {
        self.sender
    }

    fn line(&self) -> &[u8] {
        &self.line
    }

    fn set_variable(&self, name: &CStr, value: &CStr) -> bool {
        let mut unanswered = self.unanswered.lock().unwrap_or_else(PoisonError::into_inner);
        match unanswered.as_mut() {
            Some((answer, _)) if self.sender == CommandSender::Script => {
                answer.variables.push((name.to_bytes().into(), value.to_bytes().into()));
                true
            }
            _ => false,
        }
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    fn answer(&self, code: i32, result: &[u8]) {
        if let Some((answer, back)) = self.unanswered.lock().unwrap_or_else(PoisonError::into_inner).take() {
            let _ = back.send(SimulatedAnswer { code, result: result.into(), ..answer });
        }
    }
}

impl Simulator {
    /// Sends a command and waits for its answer. Returns `None` if no daemon has the port. The command is cancelled
    /// once `should_cancel` returns true.
    pub(crate) fn send_command(
        &self,
        sender: CommandSender,
        line: &[u8],
        should_cancel: &dyn Fn() -> bool,
    ) -> Option<SimulatedAnswer> {
        let (back, answers) = mpsc::channel();
        let unanswered = Mutex::new(Some((SimulatedAnswer::default(), back)));
        let sent = Arc::new(SentCommand { sender, line: line.into(), is_cancelled: false.into(), unanswered });
        let daemon = {
            // Holding the lock stands in for `Forbid`: the port cannot close before the message is sent.
            let state = self.lock();
            let daemon = state.command_port.upgrade()?;
            daemon.send(Message::Command(sent.clone()));
            daemon
        };

        loop {
            match answers.recv_timeout(CANCEL_POLL_INTERVAL) {
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    if should_cancel() && !sent.is_cancelled.swap(true, SeqCst) {
                        // Wake the hub, so that it sees the cancellation.
                        daemon.signal(|_| ());
                    }
                }
                answered => return answered.ok(),
            }
        }
    }
}
