//! Commands for the daemon that has the public ports.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use mcpd_core::event_loop::Message;
use mcpd_core::platform::{Command, Sender};

use crate::simulator::Simulator;

/// How often a sender that waits looks whether it should give up.
const LOOK: Duration = Duration::from_millis(20);

/// What a command's sender gets back.
#[derive(Debug, Default)]
pub struct Answer {
    /// The return code.
    pub code: i32,
    /// The result, which a script may use only with the code 0.
    pub result: Vec<u8>,
    /// The names and values of the variables that were set, in that order.
    pub variables: Vec<(Vec<u8>, Vec<u8>)>,
}

struct Sent {
    sender: Sender,
    line: Vec<u8>,
    is_cancelled: AtomicBool,
    open: Mutex<Option<(Answer, mpsc::Sender<Answer>)>>,
}

impl Command for Sent {
    fn sender(&self) -> Sender {
        self.sender
    }

    fn line(&self) -> &[u8] {
        &self.line
    }

    fn set_variable(&self, name: &CStr, value: &CStr) -> bool {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = open.as_mut().filter(|_| self.sender == Sender::Script);
        answer.map(|(answer, _)| answer.variables.push((name.to_bytes().into(), value.to_bytes().into()))).is_some()
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    fn answer(&self, code: i32, result: &[u8]) {
        if let Some((answer, back)) = self.open.lock().unwrap_or_else(PoisonError::into_inner).take() {
            let _ = back.send(Answer { code, result: result.into(), ..answer });
        }
    }
}

impl Simulator {
    /// Sends a command and waits for its answer; `None` if no daemon has the port. It is cancelled once `gives_up`.
    pub(crate) fn send_command(&self, sender: Sender, line: &[u8], gives_up: &dyn Fn() -> bool) -> Option<Answer> {
        let (back, answers) = mpsc::channel();
        let open = Mutex::new(Some((Answer::default(), back)));
        let sent = Arc::new(Sent { sender, line: line.into(), is_cancelled: false.into(), open });
        let daemon = {
            // The lock stands for Forbid: the port cannot close in between.
            let state = self.lock();
            state.command_port.upgrade().inspect(|daemon| daemon.send(Message::Command(sent.clone())))?
        };
        loop {
            match answers.recv_timeout(LOOK) {
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    if gives_up() && !sent.is_cancelled.swap(true, SeqCst) {
                        daemon.signal(|_| ());
                    }
                }
                answered => return answered.ok(),
            }
        }
    }
}
