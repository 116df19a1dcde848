//! Quoting arguments for the AmigaDOS shell.

use alloc::format;
use alloc::string::String;

use crate::{Error, Result};

/// Appends the argument to a command line as one word, in quotes if necessary. Fails if the shell would expand it.
pub fn push_word(line: &mut String, argument: &str) -> Result<()> {
    // No escape for these is confirmed on AmigaOS 4, and the shell expands them even inside quotes.
    if argument.contains(['$', '`']) {
        let message = format!("The shell would expand the $ or backquote in the argument {argument:?}");
        return Err(Error::invalid("args", message).hint(
            "Pass that text as stdin, use an fs tool (they take any name), or put it in `command` to have it expanded",
        ));
    }

    // Quotes would stop a word from being a keyword or a switch, so plain words get none.
    let is_plain = |character: char| character.is_alphanumeric() || "_-.:/,".contains(character);
    if !argument.is_empty() && argument.chars().all(is_plain) {
        line.push_str(argument);
        return Ok(());
    }

    line.push('"');
    for character in argument.chars() {
        match character {
            '"' | '*' => line.extend(['*', character]),
            '\n' => line.push_str("*N"),
            '\x1b' => line.push_str("*E"),
            _ => line.push(character),
        }
    }
    line.push('"');
    Ok(())
}
