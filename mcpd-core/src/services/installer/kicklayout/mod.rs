//! Reading and editing a Kicklayout as bytes, keeping every byte that is not meant to change.

use alloc::format;
use alloc::vec::Vec;

use protocol::{Error, ErrorCode, Result};

use crate::base::{limits, text};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keyword {
    Label,
    Exec,
    Module,
}

const KEYWORDS: [(&[u8], Keyword); 3] =
    [(b"MODULE", Keyword::Module), (b"LABEL", Keyword::Label), (b"EXEC", Keyword::Exec)];

/// A LABEL, EXEC or MODULE line.
pub struct KicklayoutLine<'a> {
    /// The index of the boot configuration that it belongs to.
    pub configuration: usize,
    pub keyword: Keyword,
    pub argument: &'a [u8],
    /// Whether a comment follows on the same line.
    pub has_comment: bool,
    /// Where the next line starts.
    end: usize,
    /// The line ending, which is empty if the file ends without one.
    ending: &'a [u8],
}

/// Parses the LABEL, EXEC and MODULE lines. A new configuration starts at a LABEL or a second EXEC, but not at a blank
/// line.
pub fn lines(text: &[u8]) -> Vec<KicklayoutLine<'_>> {
    let mut end = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let mut lines = Vec::new();
    let mut configuration = 0;
    let mut has_exec = false;
    while end < text.len() {
        let (line, ending) = first_line(&text[end..]);
        end += line.len() + ending.len();
        let comment_start = memchr::memchr(b';', line);
        let has_comment = comment_start.is_some();
        let line = line[..comment_start.unwrap_or(line.len())].trim_ascii();
        let (word, argument) = line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
        let keyword = match KEYWORDS.iter().find(|(spelling, _)| text::same_name(spelling, word)) {
            Some((_, keyword)) => *keyword,
            None => continue,
        };
        if (keyword == Keyword::Label && !lines.is_empty()) || (keyword == Keyword::Exec && has_exec) {
            configuration += 1;
            has_exec = false;
        }
        has_exec |= keyword == Keyword::Exec;
        lines.push(KicklayoutLine {
            configuration,
            keyword,
            argument: argument.trim_ascii(),
            has_comment,
            end,
            ending,
        });
    }
    lines
}

/// Returns the first line and its ending: CR, LF, CRLF or none.
fn first_line(text: &[u8]) -> (&[u8], &[u8]) {
    let (line, rest) = text.split_at(memchr::memchr2(b'\r', b'\n', text).unwrap_or(text.len()));
    let ending_length = if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) };
    (line, &rest[..ending_length])
}

/// Whether two paths have the same file name, ignoring case.
pub fn is_same_module(left: &[u8], right: &[u8]) -> bool {
    let [left, right] = [left, right].map(|path| path.rsplit(|byte| matches!(byte, b'/' | b':')).next());
    text::same_name(left.unwrap_or_default(), right.unwrap_or_default())
}

/// Adds to each configuration the modules that it lacks, under the comment `label`. They go before the module `before`,
/// or at the end of a configuration that does not load it. Returns the new text and the number of MODULE lines added.
pub fn add_modules(text: &[u8], modules: &[Vec<u8>], label: &[u8], before: Option<&[u8]>) -> Result<(Vec<u8>, u32)> {
    validate_additions(modules, label)?;
    let lines = lines(text);
    let loads = |line: &KicklayoutLine<'_>, module: &[u8]| {
        line.keyword == Keyword::Module && is_same_module(line.argument, module)
    };
    if lines.is_empty() {
        return Err(Error::new(ErrorCode::FAILED, "The Kicklayout has no configuration")
            .hint("Check that it is a Kicklayout, saved as plain text"));
    }
    if let Some(before) = before.filter(|before| !lines.iter().any(|line| loads(line, before))) {
        return Err(invalid(
            "before",
            before,
            "is in no configuration of the Kicklayout",
            "Name a module that it loads",
        ));
    }

    let mut edited = Vec::new();
    // How much of `text` is already in `edited`.
    let mut copied = 0;
    let mut count = 0;
    for configuration in lines.chunk_by(|left, right| left.configuration == right.configuration) {
        let mut lacking: Vec<&[u8]> = Vec::new();
        for module in modules.iter().map(|module| module.trim_ascii()) {
            let is_there = configuration.iter().any(|line| loads(line, module));
            if !is_there && !lacking.iter().any(|other| is_same_module(other, module)) {
                lacking.push(module);
            }
        }
        if lacking.is_empty() {
            continue;
        }

        // Insert straight after the previous line, so that a comment stays with the module or configuration below it.
        let next = before.and_then(|before| configuration.iter().position(|line| loads(line, before)));
        let previous = &configuration[next.unwrap_or(configuration.len()).saturating_sub(1)];
        let ending =
            [previous.ending, first_line(text).1].into_iter().find(|ending| !ending.is_empty()).unwrap_or(b"\n");
        edited.extend(&text[copied..previous.end]);
        copied = previous.end;
        let mut add = |start: &[u8], rest: &[u8]| edited.extend([start, rest, ending].concat());
        if previous.ending.is_empty() {
            add(b"", b"");
        }
        if !label.is_empty() {
            add(b";", b"");
            add(b"; ", label);
        }
        for module in &lacking {
            add(b"MODULE ", module);
        }
        count += lacking.len() as u32;
        check_length((edited.len() + text.len() - copied) as u64)?;
    }
    edited.extend(&text[copied..]);
    Ok((edited, count))
}

/// Whether some configuration loads `module` later than `other`.
pub fn comes_after(text: &[u8], module: &[u8], other: &[u8]) -> bool {
    // The latest configuration in which `other` has been seen.
    let mut other_seen_in = None;
    for line in lines(text).iter().filter(|line| line.keyword == Keyword::Module) {
        if other_seen_in == Some(line.configuration) && is_same_module(line.argument, module) {
            return true;
        }
        if is_same_module(line.argument, other) {
            other_seen_in = Some(line.configuration);
        }
    }
    false
}

pub fn check_length(length: u64) -> Result<()> {
    if length <= limits::KICKLAYOUT {
        return Ok(());
    }
    let message = format!("The Kicklayout would have more than {} bytes, which is the limit", limits::KICKLAYOUT);
    Err(Error::new(ErrorCode::INVALID_PARAMS, message).hint("Add less"))
}

/// Refuses a label or a module path that would break the file.
fn validate_additions(modules: &[Vec<u8>], label: &[u8]) -> Result<()> {
    if label.iter().any(u8::is_ascii_control) {
        return Err(invalid("label", label, "is not one line of text", "Leave out line ends and tabs"));
    }
    let is_bad =
        |path: &[u8]| is_same_module(path, b"") || path.iter().any(|byte| byte.is_ascii_control() || *byte == b';');
    match modules.iter().find(|module| is_bad(module.trim_ascii())) {
        Some(module) => Err(invalid("module", module, "is not a file's path", "Give one like Kickstart/RadeonHD.chip")),
        None => Ok(()),
    }
}

fn invalid(what: &str, value: &[u8], problem: &str, hint: &str) -> Error {
    Error::invalid(what, format!("{what} {:?} {problem}", text::decode(value))).hint(hint)
}

/// Replaces every `old` by `new`, and returns the result with the number of replacements. An empty `old` matches
/// nowhere.
pub fn replace(text: &[u8], old: &[u8], new: &[u8]) -> (Vec<u8>, u32) {
    let mut edited = Vec::new();
    let mut rest = text;
    let mut count = 0;
    while let Some((first, others)) = rest.split_first() {
        if !old.is_empty()
            && let Some(after) = rest.strip_prefix(old)
        {
            edited.extend(new);
            rest = after;
            count += 1;
        } else {
            edited.push(*first);
            rest = others;
        }
    }
    (edited, count)
}

/// The path of each EXEC and MODULE line, with the number of its configuration from 0.
pub fn paths(text: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let loaded = lines(text).into_iter().filter(|line| line.keyword != Keyword::Label);
    loaded.map(|line| (line.configuration, line.argument.into())).collect()
}

#[cfg(test)]
mod tests;
