//! The messages between the model and the `amiga-rexx` process, as lines of JSON. The two are always built together.

use std::io::{self, BufRead, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A message from the interpreter to the model.
#[derive(Serialize, Deserialize)]
pub enum InterpreterRequest {
    /// A line of output.
    Say(Vec<u8>),
    /// A line of tracing, or of an error message.
    Trace(Vec<u8>),
    /// The script wants a line of input.
    Pull,
    /// An address, and a command for it.
    Command(Vec<u8>, Vec<u8>),
    /// The name of a function that Regina does not have, and the arguments.
    Function(Vec<u8>, Vec<Vec<u8>>),
    /// The answer to [`InterpreterOrder::Get`].
    Value(Vec<u8>),
    /// The script is over.
    Ended {
        /// Regina's number of the error that ended it, or 0.
        error: i32,
        /// What it returned.
        value: Option<Vec<u8>>,
    },
}

/// A message from the model to the interpreter.
#[derive(Serialize, Deserialize)]
pub enum InterpreterOrder {
    /// Starts the script. It is the first message.
    Start {
        /// What `PARSE SOURCE` calls the script.
        name: Vec<u8>,
        /// The program.
        source: Vec<u8>,
        /// `ARG(1)`.
        arguments: Vec<u8>,
        /// The initial `ADDRESS`.
        host: Vec<u8>,
    },
    /// Sets or drops a variable.
    Set(Vec<u8>, Option<Vec<u8>>),
    /// Asks for a variable.
    Get(Vec<u8>),
    /// Raises the condition HALT, whatever the script is doing.
    Halt,
    /// Answers the latest [`InterpreterRequest`], which lets the script continue.
    Reply(InterpreterReply),
}

/// The model's answer to a [`InterpreterRequest`].
#[derive(Serialize, Deserialize)]
pub enum InterpreterReply {
    /// A function's value, or a line.
    Value(Vec<u8>),
    /// The result of a command.
    Code {
        /// `RC`.
        code: i32,
        /// Whether the code has reached the limit of `OPTIONS FAILAT`.
        is_failure: bool,
    },
    /// There is no such function.
    NotFound,
    /// Raises `SYNTAX`.
    Error,
}

/// Sends one message.
pub fn write(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    to.write_all((serde_json::to_string(message)? + "\n").as_bytes())?;
    to.flush()
}

/// Reads the next message. `None` if the other side has exited, or has sent something invalid.
pub fn read<T: DeserializeOwned>(from: &mut impl BufRead) -> Option<T> {
    serde_json::from_str(&from.lines().next()?.ok()?).ok()
}
