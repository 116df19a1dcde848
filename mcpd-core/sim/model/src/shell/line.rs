//! Scans a command line for comments, variables and redirections, before the command parses its own arguments.

use crate::read_args::next_word;
use crate::{IoErr, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Redirect {
    Input,
    Output,
    Append,
    Error,
    ErrorAppend,
    ErrorToOutput,
}

/// The redirection operators. A longer one comes before any that it starts with.
const OPERATORS: [(&[u8], Redirect); 6] = [
    (b"*><", Redirect::ErrorToOutput),
    (b"*>>", Redirect::ErrorAppend),
    (b"*>", Redirect::Error),
    (b">>", Redirect::Append),
    (b">", Redirect::Output),
    (b"<", Redirect::Input),
];

/// A line, split into the command's name, its arguments and its redirections.
pub(super) struct ShellLine {
    pub name: Vec<u8>,
    /// The arguments as typed, without the redirections.
    pub arguments: Vec<u8>,
    /// Each redirection with its path.
    pub redirections: Vec<(Redirect, Vec<u8>)>,
}

/// The length of the word at the start of `text`, with its quotes.
fn raw_word_length(text: &[u8]) -> usize {
    let mut at = 0;
    let mut quoted = false;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' if quoted => return at + 1,
            b'"' if at == 0 || text[at - 1] == b'=' => quoted = true,
            b'*' if quoted => at += 1,
            b' ' | b'\t' | b';' if !quoted => break,
            _ => {}
        }
        at += 1;
    }
    at.min(text.len())
}

/// The text before the first `;` that is not inside quotes.
pub(super) fn without_comment(text: &[u8]) -> &[u8] {
    let mut at = 0;
    while text.get(at).is_some_and(|&byte| byte != b';') {
        at += raw_word_length(&text[at..]).max(1);
    }
    &text[..at]
}

/// Replaces `$name` and `${name}`, inside quotes too. An unknown name stays as it is.
pub(super) fn expand_variables(text: &[u8], mut value_of: impl FnMut(&[u8]) -> Option<Vec<u8>>) -> Vec<u8> {
    let mut pieces = text.split(|&byte| byte == b'$');
    let mut expanded = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (name, rest) = match piece.iter().position(|&byte| byte == b'}') {
            Some(end) if piece[0] == b'{' => (&piece[1..end], &piece[end + 1..]),
            _ => piece.split_at(piece.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count()),
        };
        match value_of(name) {
            Some(value) => expanded.extend(value.iter().take_while(|&&byte| byte != b'\n').chain(rest)),
            None => expanded.extend(b"$".iter().chain(piece)),
        }
    }
    expanded
}

/// Splits a line into its parts. Returns `None` if it has no command.
pub(super) fn split(mut rest: &[u8]) -> Result<Option<ShellLine>> {
    let Some(name) = next_word(&mut rest)? else { return Ok(None) };
    let mut line = ShellLine { name: name.text, arguments: Vec::new(), redirections: Vec::new() };
    loop {
        let (blanks, word) = rest.split_at(rest.len() - rest.trim_ascii_start().len());
        if let Some(&(operator, redirect)) = OPERATORS.iter().find(|(operator, _)| word.starts_with(operator)) {
            rest = &word[operator.len()..];
            let path = match redirect {
                Redirect::ErrorToOutput => Vec::new(),
                _ => next_word(&mut rest)?.ok_or(IoErr::REQUIRED_ARG_MISSING)?.text,
            };
            line.redirections.push((redirect, path));
            continue;
        }
        let (word, after) = word.split_at(raw_word_length(word));
        match word {
            b"" => return Ok(Some(line)),
            b"|" | b"||" | b"&" | b"&&" => return Err(IoErr::NOT_IMPLEMENTED),
            _ if line.arguments.is_empty() => line.arguments.extend(word),
            _ => line.arguments.extend(blanks.iter().chain(word)),
        }
        rest = after;
    }
}
