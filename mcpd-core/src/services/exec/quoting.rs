//! Building a command line in which arguments stay text.

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;

use protocol::shell::push_word;
use protocol::{Error, Result};

use crate::base::{limits, text};

/// Builds a command line from `command`, unchanged, and each argument quoted as one word.
pub fn command_line(command: &str, arguments: &[String]) -> Result<CString> {
    let mut line = command.trim().replace("\r\n", "\n");
    if line.is_empty() {
        return Err(Error::invalid("command", "The command is empty").hint("Give an AmigaDOS command, such as Version"));
    }
    text::encode_c("command", &line)?;
    for argument in arguments {
        line.push(' ');
        push_word(&mut line, argument)?;
    }
    let line = text::encode_c("args", &line)?;
    if line.count_bytes() > limits::COMMAND_LINE {
        let message = format!("The line has {} characters; the limit is {}", line.count_bytes(), limits::COMMAND_LINE);
        return Err(Error::invalid("command", message).hint("Write a script with fs_write and Execute it"));
    }
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quoted(argument: &str) -> Result<String> {
        command_line("X", &[argument.into()]).map(|line| text::decode(&line.as_bytes()[2..]))
    }

    #[test]
    fn what_the_shell_would_act_on_is_quoted() {
        let cases = [
            ("ALL", "ALL"),
            ("SYS:é/b.c", "SYS:é/b.c"),
            ("", r#""""#),
            ("a b", r#""a b""#),
            ("a;b", r#""a;b""#),
            (">x", r#"">x""#),
            ("+", r#""+""#),
            ("?", r#""?""#),
            ("a=b", r#""a=b""#),
            ("\"*\n\x1b\\", r#""*"***N*E\""#),
        ];
        for (argument, expected) in cases {
            assert_eq!(quoted(argument).unwrap(), expected);
        }
    }

    #[test]
    fn what_cannot_be_quoted_is_refused() {
        for argument in ["$x", "`Format`", "a\0b", "€", &"a".repeat(limits::COMMAND_LINE - 1)] {
            assert!(quoted(argument).is_err(), "{argument}");
        }
        assert!(quoted(&"a".repeat(limits::COMMAND_LINE - 2)).is_ok());
    }
}
