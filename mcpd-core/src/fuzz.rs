//! Fuzz targets for the daemon's private parsers. Each function takes any input, and panics if an invariant breaks.

use alloc::string::String;
use alloc::vec::Vec;

use protocol::amiga::charset::Charset;
use protocol::amiga::date::DateStamp;
use protocol::messages::fs::Encoding;

use crate::base::path::Path;
use crate::base::places::config_drawer;
use crate::base::return_codes::RETURN_ERROR;
use crate::base::{text, unix_habits};
use crate::frontends::commands::words::{Words, push_value};
use crate::frontends::{commands, legacy};
use crate::lifecycle::setup::boot_files::{placed_at_end, repair_lines_in};
use crate::lifecycle::setup::start_lines::{StartLines, with_ours, without_ours};
use crate::runtime::config;
use crate::runtime::config::document::Document;
use crate::services;
use crate::services::board::chips;
use crate::services::fs::history;
use crate::services::fs::pattern::{NamePattern, Needle};
use crate::services::installer::{self, kicklayout};
use crate::services::sandbox::log;

/// Splits the input into its first line and the rest.
fn split_first_line(input: &[u8]) -> (&[u8], &[u8]) {
    match input.iter().position(|byte| *byte == b'\n') {
        Some(newline) => (&input[..newline], &input[newline + 1..]),
        None => (input, &[]),
    }
}

/// Parses the input as an ARexx or Shell command, and checks that it survives quoting as a value.
pub fn command(input: &[u8]) {
    let value = text::decode(input);
    let _ = commands::line::parse(input);
    let _ = commands::shell::command_in(input);
    let _ = unix_habits::command_hint(&value, RETURN_ERROR);
    let _ = commands::terms::for_commands(&value);

    let mut line = String::new();
    push_value(&mut line, &value);
    let line = text::encode("line", &line).unwrap();
    let mut words = Words(&line);
    assert_eq!((words.value().unwrap().unwrap().text, words.0), (value, &[][..]));
}

/// Checks that the id found in a legacy request is always valid JSON.
pub fn legacy_request(input: &[u8]) {
    let id = match legacy::request::LegacyRequest::parse(input.into()) {
        Ok(request) => request.id,
        Err((id, _)) => id,
    };
    for id in [id, legacy::request::id_in(input)] {
        assert!(serde_json::from_str::<serde_json::Value>(&id).is_ok(), "the id {id} would spoil the reply");
    }
}

/// Parses the input as each kind of file that the daemon stores, and checks that setting a value leaves one line for
/// it.
pub fn settings(input: &[u8]) {
    let _ = config::keys::redact(&text::decode(input));
    let _ = config::peers::parse_address("address", &text::decode(input), 1);
    let _ = installer::journal::JournalLine::parse(input);
    let _ = history::stored::decode_state(&[b"MCPd history 1\n", input].concat());
    if let Ok(mut document) = Document::parse(config_drawer(), input) {
        document.set("port", Some("77"));
        assert_eq!(document.lines().filter(|line| line.name.eq_ignore_ascii_case("port")).count(), 1);
    }
}

/// Adds the module on the first line to the Kicklayout in the rest. Nothing may be lost or reordered, and adding it
/// again may change nothing.
pub fn kicklayout(input: &[u8]) {
    let (module, layout) = split_first_line(input);
    let before = kicklayout::paths(layout);
    for successor in [None, before.last().map(|(_, path)| &path[..])] {
        let add = |layout: &[u8]| kicklayout::add_modules(layout, &[module.into()], b"added", successor);
        let Ok((edited, count)) = add(layout) else { continue };
        let after = kicklayout::paths(&edited);

        // `any` advances the iterator, so each check is that the old is a subsequence of the new.
        let mut bytes = edited.iter();
        assert!(layout.iter().all(|byte| bytes.any(|other| other == byte)), "a byte is lost");
        let mut paths = after.iter();
        assert!(before.iter().all(|path| paths.any(|other| other == path)), "a line has moved");
        assert_eq!(after.len(), before.len() + count as usize);
        assert_eq!(add(&edited).unwrap(), (edited, 0));
    }
}

/// Checks that the daemon's start lines can be added to a boot script once, and removed without a trace.
pub fn start_script(input: &[u8]) {
    let installed = with_ours(input);
    assert!(StartLines::find(&installed).any() && with_ours(&installed) == installed);
    assert!(StartLines::find(input).any() || without_ours(&installed) == input);

    assert!(repair_lines_in(input).is_none_or(|lines| lines.end <= input.len()));
    let (offset, _) = placed_at_end(input, b"Echo a line that is longer than the shortest room\n");
    assert!(input[offset..].trim_ascii().is_empty(), "repair lines overwrite only blanks");
}

/// Checks that `root`, `split`, `join` and `is_within` agree on any valid path.
pub fn path(input: &[u8]) {
    let Ok(path) = Path::parse("path", &String::from_utf8_lossy(input)) else { return };
    assert!(path.root().is_root() && path.is_within(&path.root()));
    if let Some((drawer, name)) = path.split() {
        assert!(!name.is_empty() && drawer.join(name) == path && path.is_within(&drawer) && !drawer.is_within(&path));
    }
}

/// Searches the rest of the input for its first line, as a name pattern and as text.
pub fn search(input: &[u8]) {
    let (wanted, rest) = split_first_line(input);
    let _ = NamePattern::parse("pattern", &text::decode(wanted)).map(|pattern| pattern.matches(rest));
    for case_sensitive in [false, true] {
        let found = Needle::parse("text", &text::decode(wanted), case_sensitive, Charset::LATIN_1)
            .ok()
            .and_then(|needle| needle.find(rest));
        assert!(found.is_none_or(|at| at <= rest.len()));
    }
    let _ = services::fs::handlers::lines::decode(input, Encoding::AUTO, &Charset::LATIN_1);
}

/// Parses the input as what other software prints: a SandboxVM log, a board's sensor readings and a date.
pub fn machine_output(input: &[u8]) {
    let lines: Vec<String> = text::decode(input).lines().map(String::from).collect();
    for trap in log::traps(&lines).iter() {
        let _ = trap.fingerprint();
    }
    let _ = log::return_codes(&lines, &log::run_name("run", 3), &["a".into()]);
    let _ = chips::readings("x5000", input);
    let _ = chips::readings("a1222", input);
    if let Some(date) = DateStamp::parse_iso(&text::decode(input)) {
        assert_eq!(date.iso().map(|iso| DateStamp::parse_iso(&iso)), Some(Some(date)));
    }
}
