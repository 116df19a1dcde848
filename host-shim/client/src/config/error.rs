//! Errors and warnings about the config file.
//!
//! A message gives the number of the line. It never quotes the line, which may hold a pairing key.

use std::fmt::{self, Display};
use std::ops::Range;

use serde::de::{Expected, Unexpected};
use toml::Spanned;

pub const BACKSLASH_ADVICE: &str = "Put a Windows path in single quotes, as in 'C:\\Amiga'";

pub type Result<T> = std::result::Result<T, ConfigError>;

/// Something that is wrong in the file. [`ConfigError::describe`] makes the message for the user.
#[derive(Debug)]
pub struct ConfigError {
    /// The bytes of the file that hold the key concerned, or the syntax error.
    span: Option<Range<usize>>,
    problem: ConfigProblem,
}

#[derive(Debug)]
enum ConfigProblem {
    /// The value has the wrong type or is out of range. The text completes "KEY must be".
    MustBe(String),
    /// A complete message.
    Other(String),
}

impl ConfigError {
    /// An error on the line of this value.
    pub fn at<T>(value: &Spanned<T>, message: impl Display) -> Self {
        Self { span: Some(value.span()), problem: ConfigProblem::Other(message.to_string()) }
    }

    /// An error that says what a value must be. [`ConfigError::or_at`] adds the key.
    pub fn must_be(expected: impl Display) -> Self {
        Self { span: None, problem: ConfigProblem::MustBe(expected.to_string()) }
    }

    /// Attributes the error to this key, unless it has a location already.
    pub fn or_at<T>(self, key: &Spanned<T>) -> Self {
        Self { span: self.span.or(Some(key.span())), ..self }
    }

    /// A TOML syntax error in `text`, with advice on its likely cause.
    pub fn syntax(error: &toml::de::Error, text: &str) -> Self {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.lines().nth(line_index(text, offset)).unwrap_or_default();
        let advice = if line.contains(['“', '”', '‘', '’']) {
            "Use straight quotes, not curly ones"
        } else if line.contains('\u{a0}') {
            "The line has a no-break space; type it again"
        } else if line.contains('\\') {
            BACKSLASH_ADVICE
        } else if error.message().contains("duplicate") {
            "Keep only one of the two"
        } else {
            "A line is [table], name = \"text\", name = 123 or # comment"
        };
        Self { span: error.span(), problem: ConfigProblem::Other(format!("{}. {advice}", error.message())) }
    }

    /// The position in the file, in bytes.
    pub fn offset(&self) -> usize {
        self.span.as_ref().map_or(0, |span| span.start)
    }

    /// The message for the user, with the file's name and the line number. `text` is the file's content.
    pub fn describe(&self, file_name: &str, text: &str) -> String {
        let place = format!("{file_name}, line {}", line_index(text, self.offset()) + 1);
        match &self.problem {
            ConfigProblem::MustBe(_) => {
                let key = self.span.clone().and_then(|span| text.get(span)).unwrap_or_default();
                format!("{place}: {} {self}.", key.trim_matches(['"', '\'']))
            }
            ConfigProblem::Other(_) => format!("{place}: {self}."),
        }
    }
}

/// The line that holds the byte at `offset`, counted from 0.
fn line_index(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

impl Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.problem {
            ConfigProblem::MustBe(expected) => write!(formatter, "must be {expected}"),
            ConfigProblem::Other(message) => formatter.write_str(message),
        }
    }
}

impl std::error::Error for ConfigError {}

/// Replaces those of serde's messages that would quote the value.
impl serde::de::Error for ConfigError {
    fn custom<T: Display>(message: T) -> Self {
        Self { span: None, problem: ConfigProblem::Other(message.to_string()) }
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::must_be(expected)
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::must_be(expected)
    }

    fn unknown_variant(_: &str, choices: &'static [&'static str]) -> Self {
        let (last, others) = choices.split_last().unwrap_or((&"", &[]));
        Self::must_be(format!("\"{}\" or \"{last}\"", others.join("\", \"")))
    }
}
