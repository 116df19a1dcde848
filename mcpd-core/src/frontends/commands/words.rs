//! Splits a command into words as `ReadArgs` does, except that `;` does not start a comment.

use alloc::string::String;

use protocol::{Error, ErrorCode, Result};

use crate::base::text;

pub struct CommandWord {
    pub text: String,
    pub is_quoted: bool,
}

/// The unread part of a line, in the Amiga's character set.
pub struct Words<'a>(pub &'a [u8]);

impl Words<'_> {
    /// Reads the next word: a quoted string with its `*` escapes, or else the text up to a space or `=`.
    pub fn next(&mut self) -> Result<Option<CommandWord>> {
        self.0 = self.0.trim_ascii_start();
        let Some(quoted) = self.0.strip_prefix(b"\"") else {
            let length = self.0.iter().take_while(|byte| !byte.is_ascii_whitespace() && **byte != b'=').count();
            // An `=` with nothing before it is a word of its own.
            return self.take_plain(length.max(1));
        };
        self.0 = quoted;
        let mut bytes = alloc::vec::Vec::new();
        let mut next = || self.0.split_off_first().copied().ok_or_else(unclosed_quote);
        loop {
            bytes.push(match next()? {
                b'"' => return Ok(Some(CommandWord { text: text::decode(&bytes), is_quoted: true })),
                b'*' => match next()? {
                    b'N' | b'n' => b'\n',
                    b'E' | b'e' => 0x1b,
                    other => other,
                },
                other => other,
            });
        }
    }

    /// Reads the word after a keyword. Unlike other words, it may contain `=` without being quoted.
    pub fn value(&mut self) -> Result<Option<CommandWord>> {
        self.0 = self.0.trim_ascii_start();
        if self.0.starts_with(b"\"") {
            return self.next();
        }
        self.take_plain(self.0.iter().take_while(|byte| !byte.is_ascii_whitespace()).count())
    }

    /// Skips an equals sign, and returns whether there was one.
    pub fn skip_equals(&mut self) -> bool {
        let Some(rest) = self.0.trim_ascii_start().strip_prefix(b"=") else { return false };
        self.0 = rest;
        true
    }

    /// Takes the next `length` bytes as an unquoted word. `None` at the end of the line.
    fn take_plain(&mut self, length: usize) -> Result<Option<CommandWord>> {
        let bytes = self.0.split_off(..length).filter(|bytes| !bytes.is_empty());
        Ok(bytes.map(|bytes| CommandWord { text: text::decode(bytes), is_quoted: false }))
    }
}

fn unclosed_quote() -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, "A quote is not closed").hint("Inside quotes, write *\" for \" and ** for *")
}

/// Whether two keywords are the same, whatever their case, underscores and dots.
pub fn is_same_keyword(left: &str, right: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(|byte| !b"_.".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(left).eq(letters(right))
}

/// Appends text so that [`Words::value`] reads it as one word.
pub fn push_value(line: &mut String, text: &str) {
    if !text.is_empty() && !text.contains(|character: char| character <= ' ' || "\"*=;".contains(character)) {
        line.push_str(text);
        return;
    }
    line.push('"');
    for character in text.chars() {
        match character {
            '\n' => line.push_str("*N"),
            '\x1b' => line.push_str("*E"),
            '"' | '*' => line.extend(['*', character]),
            other => line.push(other),
        }
    }
    line.push('"');
}

/// The start of a user's text, short enough to quote in an error message.
pub fn excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 40;
    text.chars().take(MAX_CHARACTERS).collect()
}
