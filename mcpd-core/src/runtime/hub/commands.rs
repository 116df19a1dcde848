//! Commands from scripts and the Shell. Each is kept here until it has been answered.

use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::link::control::encode_failure;
use protocol::{Error, ErrorCode};

use super::calls::{CallEntry, CallStage};
use super::pool::WorkOwner;
use super::{Hub, Phase};
use crate::base::errors::stopping;
use crate::base::limits;
use crate::platform::{Command, OpenedPorts};
use crate::runtime::ids::{CallId, SessionId};
use crate::runtime::worker::{Awaited, Prepared};

/// A command that has not been answered yet.
struct OpenCommand {
    number: u32,
    command: Arc<dyn Command>,
    /// Whether the hub has already acted on the sender's cancellation.
    is_cancelled: bool,
}

/// The unanswered commands.
#[derive(Default)]
pub struct Commands {
    open: Vec<OpenCommand>,
    last_number: u32,
}

impl Hub<'_> {
    pub(super) fn open_ports(&mut self) {
        self.system.debug_line(match self.events.open_ports() {
            OpenedPorts::Both => "[MCPd] commands arexx=MCPD shell=on",
            OpenedPorts::ShellOnly => "[MCPd] commands arexx=unavailable shell=on reason=rexxsyslib",
            OpenedPorts::None => "[MCPd] commands arexx=unavailable shell=unavailable reason=port_taken",
        });
    }

    /// Closes the command ports, and handles the messages that came before. Commands among those are refused.
    pub(super) fn close_ports(&mut self) {
        self.events.close_ports();
        while let Some(message) = self.events.next_message() {
            self.handle_message(message);
        }
    }

    /// Accepts a new command, and has a worker parse it.
    pub(super) fn take_command(&mut self, command: Arc<dyn Command>) {
        if self.phase == Phase::Closing {
            (self.hooks.fail_command)(&*command, &stopping());
            return;
        }
        if self.commands.open.len() >= limits::COMMANDS {
            let message = format!("{} commands are under way, which is the limit", limits::COMMANDS);
            let busy = Error::new(ErrorCode::BUSY, message).hint("Nothing was done; try again shortly");
            (self.hooks.fail_command)(&*command, &busy);
            return;
        }

        let number = self.commands.last_number.wrapping_add(1);
        self.commands.last_number = number;
        self.commands.open.push(OpenCommand { number, command: command.clone(), is_cancelled: false });
        let prepare = self.hooks.prepare_command;
        self.pool.enqueue(WorkOwner::Command(number), Box::default(), Box::new(move |_| prepare(command)));
    }

    /// Queues the call of a command that has been parsed, or answers with its refusal.
    pub(super) fn admit_command(&mut self, number: u32, prepared: Prepared) {
        let is_cancelled = self.commands.open.iter().any(|open| open.number == number && open.is_cancelled);
        let admitted = if is_cancelled {
            Err(Error::cancelled())
        } else {
            self.admit_unpaired(CallId::local(number), "ARexx or a Shell on the Amiga", prepared)
        };
        if let Err(refusal) = admitted {
            self.conclude_command(number, &encode_failure(&refusal));
        }
    }

    /// Answers a command with its encoded outcome.
    pub(super) fn conclude_command(&mut self, number: u32, outcome: &[u8]) {
        if let Some(index) = self.commands.open.iter().position(|open| open.number == number) {
            let open = self.commands.open.remove(index);
            (self.hooks.conclude_command)(&*open.command, outcome);
        }
    }

    /// Aborts the calls of commands that their senders have cancelled since the last check.
    pub(super) fn pass_on_cancels(&mut self) {
        let is_newly_cancelled = |open: &&mut OpenCommand| !open.is_cancelled && open.command.is_cancelled();
        while let Some(open) = self.commands.open.iter_mut().find(is_newly_cancelled) {
            open.is_cancelled = true;
            let id = CallId::local(open.number);
            self.abort_call(id, Error::cancelled());
        }
    }

    /// Aborts the commands that wait for anything but a job, when the daemon is stopping.
    ///
    /// The stop may be waiting for the sending script, which reacts to a break only once its command is answered.
    pub(super) fn abort_waiting_commands(&mut self) {
        let is_waiting = |entry: &CallEntry| match entry.stage {
            CallStage::Waiting { awaited, .. } => {
                entry.id.session == SessionId::LOCAL && !matches!(awaited, Awaited::Job(_))
            }
            _ => false,
        };
        for id in self.calls.ids_where(is_waiting) {
            self.abort_call(id, stopping());
        }
    }

    /// Fails every unanswered command as the daemon exits, since no worker is left to run them.
    pub(super) fn fail_open_commands(&mut self) {
        let stopped = Error::may_have_run("the daemon stopped");
        for open in self.commands.open.drain(..) {
            (self.hooks.fail_command)(&*open.command, &stopped);
        }
    }
}
