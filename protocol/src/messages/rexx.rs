//! The `rexx` messages: sending ARexx commands to applications, and running ARexx scripts.

use alloc::string::String;
use alloc::vec::Vec;

pub use super::exec::Ran;
use crate::record;
use crate::wire::Millis;

record! {
    /// Asks for [`Ports`].
    pub struct GetPorts {}

    /// The ports that may take ARexx commands.
    pub struct Ports {
        /// The ports whose names look like an ARexx host's: upper case, with no space. There is no other way to
        /// recognise one.
        hosts: Vec<Host>,
        /// The names of all other ports. rexx_send accepts them only with any_name.
        others: Vec<String>,
        /// Whether RexxMast runs, which rexx_run needs.
        rexxmast: bool,
        /// Whether the machine has more ports than were read.
        truncated: bool,
    }

    /// An application's port.
    pub struct Host {
        /// Its name.
        name: String,
        /// How many of the daemon's commands it has yet to answer.
        unanswered: u32,
    }

    /// Sends one command.
    pub struct Send {
        /// The port's name, in the case that rexx_ports shows.
        port: String,
        /// The command, which is passed to the application unchanged.
        command: String,
        /// How long to wait for the answer, up to 300 s. A timeout does not cancel the command.
        timeout_s: Millis = Millis(30_000),
        /// Send even if the port's name has lower-case letters or a space. A program that is not an ARexx host may
        /// crash.
        any_name: bool = false,
    }

    /// An application's answer.
    pub struct Answered {
        /// RC: by convention 0 is OK, 5 a warning, 10 an error, 20 a failure.
        rc: i32,
        /// RESULT, if RC is 0 and the application gave one.
        result: Option<String>,
        /// The application's own number for the error, if RC is not 0 and it gave one.
        error_number: Option<i32>,
    }

    /// Starts a script.
    pub struct Run {
        /// The script's file on the Amiga: a path with no space, or a name in REXX:. Give this or `text`.
        script: Option<String> = None,
        /// The script's source text. It needs no opening comment.
        text: Option<String> = None,
        /// What the script gets as ARG(1), unchanged. No shell reads it.
        arguments: String = String::new(),
        /// The port that its commands go to until it uses ADDRESS. Default: REXX.
        port: Option<String> = None,
        /// How long to wait for the job. It keeps running after that.
        timeout_s: Millis = Millis(30_000),
        /// The most output to return, up to 1048576 bytes. exec_output reads the rest.
        max_bytes: u32 = 1 << 20,
        /// Stop the script as exec_stop does once it has run this long, even if nobody is waiting.
        time_limit_s: Option<Millis> = None,
    }
}
