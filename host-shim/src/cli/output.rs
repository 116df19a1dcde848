//! Printing to the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;

/// Writes to standard output. Unlike `print!`, it returns an error if the reader has gone.
pub fn print(text: &str) -> Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(text.as_bytes())?;
    Ok(output.flush()?)
}

/// Writes to standard output and ignores a failure, for work that has to go on when the reader has gone.
pub fn print_or_ignore(text: &str) {
    let _ = print(text);
}

/// Writes a line to standard error.
pub fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "amiga-fleet-mcp: {message}");
}

/// Whether the error is that the reader of our output has gone.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Text from the Amiga with its control characters escaped, so that it cannot control the terminal.
pub fn printable(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Prints test results, without control characters. The tests go on if the reader has gone.
pub fn show(text: &str) {
    print_or_ignore(&fleet_workflows::suites::junit::escape_controls(text));
}
