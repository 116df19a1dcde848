//! Commands that ARexx scripts and the Shell send to the daemon on the same machine.

use core::ffi::CStr;

/// Who sent a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandSender {
    /// An ARexx script, to the port `MCPD`.
    Script,
    /// `MCPd CALL`.
    Shell,
}

/// A received command, whose sender waits for the answer.
pub trait Command: Send + Sync {
    /// Who sent it.
    fn sender(&self) -> CommandSender;
    /// Its text, in the Amiga's character set.
    fn line(&self) -> &[u8];
    /// Sets a variable of the sending script; `name` is in upper case. Returns false if that fails, as it does for a
    /// command from the Shell and once the command has been answered.
    fn set_variable(&self, name: &CStr, value: &CStr) -> bool;
    /// Whether the sender has cancelled the command. The hub is woken when that happens.
    fn is_cancelled(&self) -> bool;
    /// Answers the command, so that the sender continues. Only the first answer counts. A script receives `result` only
    /// if `code` is 0.
    fn answer(&self, code: i32, result: &[u8]);
}

/// Which of the daemon's public command ports could be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenedPorts {
    /// The ARexx port and the port for the Shell.
    Both,
    /// Only the port for the Shell, since rexxsyslib.library did not open.
    ShellOnly,
    /// Neither: another program has the port's name, or there is no memory.
    None,
}
