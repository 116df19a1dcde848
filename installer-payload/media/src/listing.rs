//! Validating the entries of every format, so that no path and no link leads outside the medium's root.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::amiga::charset::{Charset, fold};

use crate::{CallbackFailed, Error, MAX_ENTRIES, MAX_LINKS, MAX_PATH_LENGTH, MediaEntry, MediaEntryKind};

pub const LEADS_OUTSIDE: &str = "its name leads outside the destination";
const MAX_COMMENT_LENGTH: usize = 79;
const MAX_WARNINGS: usize = 20;
const MAX_DISPLAYED_PATH: usize = 255;
const C1_CONTROLS: core::ops::Range<u8> = 0x80..0xA0;

/// Validates and normalizes entries, passes them to the caller's callback, and collects warnings.
pub struct EntryValidator<'a> {
    pub charset: Charset,
    visit: &'a mut dyn FnMut(MediaEntry) -> Result<(), CallbackFailed>,
    /// How many headers or records have been read.
    count: usize,
    /// The paths of the links so far, in lower case and with a final slash, sorted.
    links: Vec<Vec<u8>>,
    warnings: Vec<String>,
    warnings_left_out: usize,
}

impl<'a> EntryValidator<'a> {
    pub fn new(charset: Charset, visit: &'a mut dyn FnMut(MediaEntry) -> Result<(), CallbackFailed>) -> Self {
        Self { charset, visit, count: 0, links: Vec::new(), warnings: Vec::new(), warnings_left_out: 0 }
    }

    /// Enforces the limit on entries. Call it for each header or record, even one that yields no entry.
    pub fn count_record(&mut self) -> Result<(), Error> {
        self.count += 1;
        if self.count > MAX_ENTRIES { Err(too_many(MAX_ENTRIES, "entries")) } else { Ok(()) }
    }

    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS { self.warnings.push(warning) } else { self.warnings_left_out += 1 }
    }

    pub fn into_warnings(mut self) -> Vec<String> {
        if self.warnings_left_out > 0 {
            self.warnings.push(format!("{} more entries were skipped", self.warnings_left_out));
        }
        self.warnings
    }

    /// Validates an entry as the medium has it, with a link's target in Unix syntax, and passes it on.
    pub fn add(&mut self, mut entry: MediaEntry) -> Result<(), Error> {
        if !entry.path.is_ascii() {
            entry.path = utf8_to_charset(&entry.path, &self.charset);
        }
        if let MediaEntryKind::Link(target) = &mut entry.kind {
            *target = utf8_to_charset(target, &self.charset);
        }

        let refuse = |problem| Err(entry_error(&entry.path, problem));
        if entry.path.len() > MAX_PATH_LENGTH {
            return refuse("its path is too long");
        }
        let Some((path, names)) = without_dots(&entry.path) else { return refuse(LEADS_OUTSIDE) };
        // An archive of `.` has an entry for the root.
        let Some(depth) = names.checked_sub(1) else {
            return if matches!(entry.kind, MediaEntryKind::Drawer) { Ok(()) } else { refuse(LEADS_OUTSIDE) };
        };

        // No entry may lie below a link, since its real depth would differ from that of its path.
        let has_links = !self.links.is_empty() || matches!(entry.kind, MediaEntryKind::Link(_));
        let key = if has_links { link_key(&path) } else { Vec::new() };
        let index = self.links.partition_point(|link| *link < key);
        if self.links[..index].last().is_some_and(|link| key.starts_with(link)) {
            return refuse("it lies behind a link");
        }
        if let MediaEntryKind::Link(target) = &mut entry.kind {
            let Some(converted) = amiga_link_target(target, depth) else {
                return refuse(&format!("it is a link to {}, which is outside the destination", display_path(target)));
            };
            if converted.is_empty() {
                self.warn(format!("the link {} was skipped, as it points to its own drawer", display_path(&path)));
                return Ok(());
            }
            *target = converted;
            // Record the link, unless it is recorded already.
            match self.links.get(index) {
                Some(next) if *next == key => {}
                Some(next) if next.starts_with(&key) => return refuse("it is a link, yet other entries lie behind it"),
                _ if self.links.len() == MAX_LINKS => return Err(too_many(MAX_LINKS, "links")),
                _ => self.links.insert(index, key),
            }
        }

        let comment = entry.comment.iter().copied().take_while(|byte| *byte != 0).take(MAX_COMMENT_LENGTH).collect();
        Ok((self.visit)(MediaEntry { path: path.into(), comment, ..entry })?)
    }
}

/// The path without the names `.`, and the number of names left. `None` if one of those is not [valid](is_valid_name).
fn without_dots(path: &[u8]) -> Option<(Vec<u8>, usize)> {
    let mut result = Vec::with_capacity(path.len());
    let mut count = 0;
    let mut rest = path;
    loop {
        // The first comparison is enough for a letter.
        let end = rest.iter().position(|byte| *byte <= b':' && matches!(byte, b'/' | b':' | 0));
        let (name, after) = rest.split_at(end.unwrap_or(rest.len()));
        match name {
            b"." => {}
            b"" | b".." => return None,
            _ => {
                if count > 0 {
                    result.push(b'/');
                }
                result.extend_from_slice(name);
                count += 1;
            }
        }
        match after {
            [] => return Some((result, count)),
            [b'/', more @ ..] => rest = more,
            _ => return None,
        }
    }
}

/// A path as the list of links has it.
fn link_key(path: &[u8]) -> Vec<u8> {
    path.iter().chain(b"/").map(|byte| fold(*byte)).collect()
}

/// Whether this is a single name, which cannot lead out of its drawer.
pub fn is_valid_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.iter().any(|byte| matches!(byte, b'/' | b':' | 0))
}

/// Converts each name of a path that a PC has stored as UTF-8, if the set has all its characters.
///
/// No format says which of the two a name is in. But a Latin-1 name that is also valid UTF-8 reads like `CafÃ©`.
fn utf8_to_charset(path: &[u8], charset: &Charset) -> Box<[u8]> {
    let byte_of = |character: char| charset.byte(character).filter(|byte| !C1_CONTROLS.contains(byte));
    let converted = |name: &[u8]| str::from_utf8(name).ok()?.chars().map(byte_of).collect::<Option<Vec<u8>>>();
    let names: Vec<Vec<u8>> =
        path.split(|byte| *byte == b'/').map(|name| converted(name).unwrap_or_else(|| name.into())).collect();
    names.join(&b'/').into()
}

/// Converts a link's target from Unix to AmigaDOS syntax. `None` if it is invalid or absolute, or climbs more than
/// `depth` drawers. In the result all steps up come first, so none of them can start from another link.
fn amiga_link_target(target: &[u8], depth: usize) -> Option<Box<[u8]>> {
    let mut converted = Vec::new();
    let mut names = Vec::new();
    for name in target.split(|byte| *byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if names.is_empty() => converted.push(b'/'),
            b".." => {
                names.pop();
            }
            _ if is_valid_name(name) => names.push(name),
            _ => return None,
        }
    }
    let is_inside = converted.len() <= depth && !target.starts_with(b"/") && target.len() <= MAX_PATH_LENGTH;
    converted.extend(names.join(&b'/'));
    is_inside.then(|| converted.into())
}

fn too_many(limit: usize, what: &str) -> Error {
    Error::Bad(format!("it has more than {limit} {what}"))
}

/// A path for a message: read as Latin-1, shortened, and with control characters replaced.
pub fn display_path(path: &[u8]) -> String {
    let characters = path.iter().take(MAX_DISPLAYED_PATH).map(|byte| char::from(*byte));
    characters.map(|character| if character.is_control() { char::REPLACEMENT_CHARACTER } else { character }).collect()
}

pub fn entry_error(path: &[u8], problem: &str) -> Error {
    Error::Bad(format!("the entry \"{}\": {problem}", display_path(path)))
}

/// Adds the entry's path to an error, unless the path is empty.
pub fn with_entry_name(path: &[u8], error: Error) -> Error {
    match error {
        Error::Bad(problem) if !path.is_empty() => entry_error(path, &problem),
        other => other,
    }
}
