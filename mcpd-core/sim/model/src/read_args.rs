//! `ReadArgs`: a command line matched against a template.

use crate::{IoErr, Result, same_name};

/// What a command line gave for one option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// The option was not given.
    Absent,
    /// A `/S` option was named.
    Switch,
    /// A word, or with `/F` the rest of the line.
    Text(Vec<u8>),
    /// The value of a `/N` option.
    Number(i32),
    /// The values of a `/M` option.
    Texts(Vec<Vec<u8>>),
    /// The values of a `/M/N` option.
    Numbers(Vec<i32>),
}

/// One option of a template, such as `TO=AS/A`.
struct TemplateOption {
    /// Its name and aliases.
    names: Vec<Vec<u8>>,
    /// The letters after its slashes, in upper case.
    modifiers: Vec<u8>,
}

impl TemplateOption {
    fn has(&self, modifier: u8) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// Whether it takes a word that is given without a keyword.
    fn is_positional(&self) -> bool {
        !self.has(b'K') && !self.has(b'S')
    }

    /// Converts the words that were given for this option into its value.
    fn value(&self, mut words: Vec<Vec<u8>>) -> Result<Value> {
        let number = |word: &Vec<u8>| parse_number(word).ok_or(IoErr::BAD_NUMBER);
        Ok(match words.first() {
            None if self.has(b'A') => return Err(IoErr::REQUIRED_ARG_MISSING),
            None => Value::Absent,
            Some(_) if self.has(b'S') => Value::Switch,
            Some(_) if self.has(b'M') && self.has(b'N') => {
                Value::Numbers(words.iter().map(number).collect::<Result<_>>()?)
            }
            Some(_) if self.has(b'M') => Value::Texts(words),
            Some(word) if self.has(b'N') => Value::Number(number(word)?),
            Some(_) => Value::Text(words.swap_remove(0)),
        })
    }
}

/// A template such as `FROM/A/M,TO/K,Q=QUIET/S`, with the modifiers `/A`, `/K`, `/S`, `/N`, `/M` and `/F`.
pub struct Template(Vec<TemplateOption>);

impl Template {
    /// Parses a template.
    pub fn parse(template: &[u8]) -> Result<Self> {
        let mut options = Vec::new();
        if template.is_empty() {
            return Ok(Self(options));
        }
        for text in template.split(|&byte| byte == b',') {
            let mut parts = text.trim_ascii().split(|&byte| byte == b'/');
            let names = parts.next().unwrap_or_default().split(|&byte| byte == b'=').map(Vec::from).collect();
            let modifiers = parts.map(|part| match part.to_ascii_uppercase()[..] {
                [letter] if b"AKSNMF".contains(&letter) => Ok(letter),
                _ => Err(IoErr::BAD_TEMPLATE),
            });
            options.push(TemplateOption { names, modifiers: modifiers.collect::<Result<_>>()? });
        }
        if options.iter().filter(|option| option.has(b'M')).count() > 1 {
            return Err(IoErr::BAD_TEMPLATE);
        }
        Ok(Self(options))
    }

    /// Reads one line, and gives a value for each option in the template's order.
    pub fn read(&self, line: &[u8]) -> Result<Vec<Value>> {
        let mut words = self.words_by_option(line)?;
        self.fill_required_options(&mut words);
        self.0.iter().zip(words).map(|(option, words)| option.value(words)).collect()
    }

    /// Gives each word of the line to an option, by keyword or by position. Returns the words of each option.
    fn words_by_option(&self, line: &[u8]) -> Result<Vec<Vec<Vec<u8>>>> {
        let mut words: Vec<Vec<Vec<u8>>> = vec![Vec::new(); self.0.len()];
        let mut rest = line.split(|&byte| byte == b'\n').next().unwrap_or_default();
        loop {
            let mut start = rest;
            let Some(mut word) = next_word(&mut rest)? else { break };
            let takes_a_word = |at: &usize| words[*at].is_empty() || self.0[*at].has(b'M');
            let at = match self.position(&word.text).filter(|at| !word.quoted && takes_a_word(at)) {
                Some(at) if self.0[at].has(b'S') => at,
                Some(at) => {
                    start = skip_equals(rest);
                    word = next_word(&mut rest)?.ok_or(IoErr::KEY_NEEDS_ARG)?;
                    at
                }
                None => (0..self.0.len())
                    .filter(takes_a_word)
                    .find(|&at| self.0[at].is_positional())
                    .ok_or(IoErr::TOO_MANY_ARGS)?,
            };
            // A /F option takes the rest of the line as typed, unless that is just one quoted word.
            if self.0[at].has(b'F') && !(word.quoted && rest.trim_ascii().is_empty()) {
                word.text = start.trim_ascii().to_vec();
                rest = b"";
            }
            words[at].push(word.text);
        }
        Ok(words)
    }

    /// Lets the required options that follow a `/M` option take their words from its end, as in `Copy a b c drawer`.
    fn fill_required_options(&self, words: &mut [Vec<Vec<u8>>]) {
        let Some(multiple) = self.0.iter().position(|option| option.has(b'M')) else { return };
        for at in (multiple + 1..self.0.len()).rev() {
            if self.0[at].has(b'A')
                && self.0[at].is_positional()
                && words[at].is_empty()
                && let Some(word) = words[multiple].pop()
            {
                words[at].push(word);
            }
        }
    }

    /// The index of the option that has this name or alias.
    pub(crate) fn position(&self, name: &[u8]) -> Option<usize> {
        self.0.iter().position(|option| option.names.iter().any(|known| !known.is_empty() && same_name(known, name)))
    }
}

/// One word of a command line, without its quotes.
pub(crate) struct ArgumentWord {
    pub text: Vec<u8>,
    pub quoted: bool,
}

pub(crate) fn parse_number(word: &[u8]) -> Option<i32> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// Skips blanks and the optional `=` after a keyword.
fn skip_equals(text: &[u8]) -> &[u8] {
    let text = text.trim_ascii_start();
    text.strip_prefix(b"=").unwrap_or(text)
}

/// Takes the next word off a line, undoing its quotes and `*` escapes.
pub(crate) fn next_word(rest: &mut &[u8]) -> Result<Option<ArgumentWord>> {
    *rest = skip_equals(rest).trim_ascii_start();
    match rest.first() {
        None | Some(b';') => Ok(None),
        Some(b'"') => {
            *rest = &rest[1..];
            let mut text = Vec::new();
            let mut next = || rest.split_off_first().copied().ok_or(IoErr::UNMATCHED_QUOTES);
            loop {
                text.push(match next()? {
                    b'"' => return Ok(Some(ArgumentWord { text, quoted: true })),
                    b'*' => match next()? {
                        b'N' | b'n' => b'\n',
                        b'E' | b'e' => 0x1B,
                        other => other,
                    },
                    other => other,
                });
            }
        }
        Some(_) => {
            let length = 1 + rest[1..].iter().take_while(|byte| !b" \t=;".contains(byte)).count();
            let (text, after) = rest.split_at(length);
            *rest = after;
            Ok(Some(ArgumentWord { text: text.to_vec(), quoted: false }))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Value::*;
    use super::*;

    fn read(template: &str, line: &str) -> Result<Vec<Value>> {
        Template::parse(template.as_bytes())?.read(line.as_bytes())
    }

    #[test]
    fn keywords_aliases_and_switches() {
        let template = "--port=PORT/K/N,V=VERBOSE/S,NAME";
        assert_eq!(read(template, "port=12 v\n"), Ok(vec![Number(12), Switch, Absent]));
        assert_eq!(read(template, "\"v\" --port 7 ; no"), Ok(vec![Number(7), Absent, Text("v".into())]));
        assert_eq!(read(template, "\"a*\"**\\*N\""), Ok(vec![Absent, Absent, Text("a\"*\\\n".into())]));
    }

    #[test]
    fn multiple_and_final() {
        assert_eq!(read("FROM/M/A,TO/A", "a b c"), Ok(vec![Texts(vec!["a".into(), "b".into()]), Text("c".into())]));
        assert_eq!(read("N/M/N", "1 -2"), Ok(vec![Numbers(vec![1, -2])]));
        assert_eq!(read("FIRST,REST/F", "a b  \"c\" d\n"), Ok(vec![Text("a".into()), Text("b  \"c\" d".into())]));
    }

    #[test]
    fn errors() {
        assert_eq!(read("A/A", ""), Err(IoErr::REQUIRED_ARG_MISSING));
        assert_eq!(read("A/K", "a"), Err(IoErr::KEY_NEEDS_ARG));
        assert_eq!(read("A/N", "x"), Err(IoErr::BAD_NUMBER));
        assert_eq!(read("A", "x y"), Err(IoErr::TOO_MANY_ARGS));
        assert_eq!(read("A", "\"x"), Err(IoErr::UNMATCHED_QUOTES));
        assert_eq!(read("A/Q", ""), Err(IoErr::BAD_TEMPLATE));
    }
}
