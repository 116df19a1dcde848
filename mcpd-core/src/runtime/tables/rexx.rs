//! Commands for applications' ARexx ports. A message cannot be withdrawn, so each stays here until its reply.

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::mem;

use protocol::{Error, ErrorCode, Result};

use crate::base::errors::stopping;
use crate::base::{limits, text};
use crate::platform::{NotSent, RexxReply};

/// How far a command has got.
enum RexxCommandStage {
    /// The hub has yet to send this text.
    Unsent(Vec<u8>),
    /// It has been sent, and not answered yet.
    Sent,
    Done(Result<RexxReply, NotSent>),
}

/// One command to an application.
struct OutgoingRexxCommand {
    number: u32,
    port: CString,
    /// The text that names the command in messages.
    shown: String,
    stage: RexxCommandStage,
    /// When to discard the reply if it has not been collected, since its caller may have gone.
    wanted_until_ms: u64,
}

/// The commands that the daemon has sent or is about to send.
#[derive(Default)]
pub struct RexxOutbox {
    /// The commands, oldest first.
    all: Vec<OutgoingRexxCommand>,
    last_number: u32,
    /// True once the daemon is stopping.
    is_refusing: bool,
}

impl RexxOutbox {
    /// Queues a command for the hub to send, and returns its number. `shown` is the text that names it in messages, and
    /// `wait_ms` how long the caller will wait.
    pub fn post(&mut self, port: CString, command: Vec<u8>, shown: String, now_ms: u64, wait_ms: u64) -> Result<u32> {
        self.forget_unwanted(now_ms);
        if self.is_refusing {
            return Err(stopping());
        }
        let reached_limit = if self.unanswered(&port) >= limits::REXX_MESSAGES_PER_PORT {
            Some((limits::REXX_MESSAGES_PER_PORT, text::decode(port.to_bytes())))
        } else if self.all.len() >= limits::REXX_MESSAGES {
            Some((limits::REXX_MESSAGES, "ARexx ports".into()))
        } else {
            None
        };
        if let Some((limit, whom)) = reached_limit {
            let message = format!("{limit} commands to {whom} are unanswered, which is the limit");
            return Err(Error::new(ErrorCode::BUSY, message)
                .hint("Nothing was sent. See rexx_ports, and with wb_snapshot whether a requester is open"));
        }
        self.last_number = self.last_number.wrapping_add(1);
        let wanted_until_ms = now_ms + wait_ms + limits::QUEUE_MS;
        self.all.push(OutgoingRexxCommand {
            number: self.last_number,
            port,
            shown,
            stage: RexxCommandStage::Unsent(command),
            wanted_until_ms,
        });
        Ok(self.last_number)
    }

    /// Sends each queued command through `send`, which takes its number, port and text.
    pub(in crate::runtime) fn send_new(&mut self, mut send: impl FnMut(u32, &CStr, &[u8]) -> Result<(), NotSent>) {
        for entry in &mut self.all {
            if let RexxCommandStage::Unsent(command) = &entry.stage {
                entry.stage = match send(entry.number, &entry.port, command) {
                    Ok(()) => RexxCommandStage::Sent,
                    Err(reason) => RexxCommandStage::Done(Err(reason)),
                };
            }
        }
    }

    pub(in crate::runtime) fn replied(&mut self, number: u32, reply: RexxReply, now_ms: u64) {
        if let Some(entry) = self.all.iter_mut().find(|entry| entry.number == number) {
            entry.stage = RexxCommandStage::Done(Ok(reply));
        }
        self.forget_unwanted(now_ms);
    }

    /// Drops the replies that were not collected in time.
    fn forget_unwanted(&mut self, now_ms: u64) {
        self.all.retain(|entry| now_ms < entry.wanted_until_ms || !matches!(entry.stage, RexxCommandStage::Done(_)));
    }

    /// The commands that have no reply yet.
    fn outstanding(&self) -> impl Iterator<Item = &OutgoingRexxCommand> {
        self.all.iter().filter(|entry| !matches!(entry.stage, RexxCommandStage::Done(_)))
    }

    pub(in crate::runtime) fn is_outstanding(&self, number: u32) -> bool {
        self.outstanding().any(|entry| entry.number == number)
    }

    pub fn any_outstanding(&self) -> bool {
        self.outstanding().next().is_some()
    }

    /// The number of commands to this port that have no reply yet.
    pub fn unanswered(&self, port: &CStr) -> usize {
        self.outstanding().filter(|entry| *entry.port == *port).count()
    }

    /// Takes the command's outcome, if it has one. If not, its reply will be dropped when it comes.
    pub fn collect(&mut self, number: u32) -> Option<Result<RexxReply, NotSent>> {
        let index = self.all.iter().position(|entry| entry.number == number)?;
        self.all[index].wanted_until_ms = 0;
        match mem::replace(&mut self.all[index].stage, RexxCommandStage::Sent) {
            RexxCommandStage::Done(outcome) => {
                self.all.remove(index);
                Some(outcome)
            }
            stage => {
                self.all[index].stage = stage;
                None
            }
        }
    }

    pub(in crate::runtime) fn refuse_new(&mut self) {
        self.is_refusing = true;
    }

    /// Lists the replies that are still missing, for messages.
    pub fn describe_outstanding(&self) -> String {
        let describe = |entry: &OutgoingRexxCommand| {
            format!("the answer of {} ({})", text::decode(entry.port.to_bytes()), entry.shown)
        };
        self.outstanding().map(describe).collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_bounded_until_their_replies_are_unwanted() {
        let mut messages = RexxOutbox::default();
        let post = |messages: &mut RexxOutbox, port: usize, now_ms| {
            messages.post(CString::new(format!("P{port}")).unwrap(), Vec::new(), String::new(), now_ms, 1000)
        };
        let numbers: Vec<_> = (0..limits::REXX_MESSAGES).map(|port| post(&mut messages, port, 0).unwrap()).collect();
        let late_ms = 1000 + limits::QUEUE_MS;
        assert!(post(&mut messages, 99, late_ms).unwrap_err().message.contains("to ARexx ports are unanswered"));
        // Its caller has gone, and never collects it.
        messages.replied(numbers[0], RexxReply::default(), 1);
        assert!(post(&mut messages, 99, 2).is_err() && post(&mut messages, 99, late_ms).is_ok());
    }

    #[test]
    fn four_commands_to_one_port_and_32_in_all_may_be_unanswered() {
        let mut messages = RexxOutbox::default();
        let mut post = |port: usize| {
            messages.post(CString::new(format!("P{port}")).unwrap(), Vec::new(), String::new(), 0, 1000).is_ok()
        };
        for port in 0..8 {
            assert_eq!([port; 5].map(&mut post), [true, true, true, true, false]);
        }
        assert!(!post(8));
    }
}
