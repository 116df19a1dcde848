//! `Search`: text in files, or files by name.

use std::io::SeekFrom;

use super::call::Call;
use super::command::{Command, Outcome, WARN, Work, write_line};
use super::listing::tree_line;
use super::process::Progress;
use super::walk::{Entry, Event, Order, Walk};
use crate::{DosError, File, Kind, Lock, Machine, OpenMode, Pattern, Result, names};

const MAX_TEXT: usize = 255;
/// How much of a file one step searches for plain text.
const TEXT_WINDOW: usize = 16 << 10;
/// The same for a pattern, whose cost grows much faster than the length of a line.
const PATTERN_WINDOW: usize = 256;

enum Matcher {
    ExactText(Vec<u8>),
    FoldedText(Vec<u8>),
    Pattern(Pattern),
}

impl Matcher {
    fn new(call: &Call) -> Result<Self> {
        let text = call.text("SEARCH");
        if text.len() > MAX_TEXT {
            return Err(DosError::LINE_TOO_LONG);
        }
        Ok(if call.has("FILE") {
            Self::Pattern(Pattern::parse(&text)?)
        } else if call.has("PATTERN") {
            Self::Pattern(Pattern::parse(&text)?.anywhere())
        } else if call.has("CASE") {
            Self::ExactText(text)
        } else {
            Self::FoldedText(names::fold(&text))
        })
    }

    fn matches(&self, line: &[u8]) -> bool {
        match self {
            Self::ExactText(text) => names::contains(line, text),
            Self::FoldedText(text) => names::contains(&names::fold(line), text),
            Self::Pattern(pattern) => pattern.matches(line),
        }
    }

    fn window(&self) -> usize {
        if matches!(self, Self::Pattern(_)) { PATTERN_WINDOW } else { TEXT_WINDOW }
    }
}

/// What is searched, and what is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The name of every drawer and file, and the lines that match.
    Normal,
    /// The path of each file with a match, and the lines that match.
    Quick,
    /// Only the path of each file with a match.
    Quiet,
    /// The path of each file whose name matches.
    Names,
}

/// How far the search of one file has come.
struct Scan {
    path: Vec<u8>,
    /// The size at the start. It ends the search of a file that grows, such as this command's own output.
    size: u64,
    offset: u64,
    line_number: u64,
    last_match: Option<u64>,
}

struct Search {
    walk: Walk,
    matcher: Matcher,
    mode: Mode,
    with_numbers: bool,
    output: File,
    scan: Option<Scan>,
    found: bool,
}

pub(super) fn search(call: &mut Call) -> Result<Progress> {
    if call.has("CASE") && (call.has("PATTERN") || call.has("FILE")) {
        return call.not_implemented("CASE with PATTERN or FILE");
    }
    let modes = [("FILE", Mode::Names), ("QUIET", Mode::Quiet), ("QUICK", Mode::Quick)];
    let mode = modes.into_iter().find(|(option, _)| call.has(option)).map_or(Mode::Normal, |(_, mode)| mode);
    Ok(Progress::Work(Box::new(Search {
        matcher: Matcher::new(call)?,
        walk: Walk::new(call, call.texts("FROM"), Order::Tree)?,
        mode,
        with_numbers: !call.has("NONUM"),
        output: call.command.streams.output,
        scan: None,
        found: false,
    })))
}

impl Work for Search {
    fn step(&mut self, machine: &mut Machine, command: &Command) -> Result<Option<Outcome>> {
        if let Some(scan) = self.scan.take() {
            match read_window(machine, self.walk.dir, &scan, self.matcher.window()) {
                Ok(window) => self.scan = self.search_window(machine, scan, &window)?,
                // One file that cannot be read does not end the search of the others.
                Err(error) => {
                    let reason = format!(": {error}\n");
                    command
                        .streams
                        .report(machine, &[&command.name[..], b": ", &scan.path, reason.as_bytes()].concat());
                }
            }
            return Ok(None);
        }
        match self.walk.next(machine)? {
            Some(Event::Entry(entry)) => self.visit(machine, &entry)?,
            Some(_) => {}
            None => return Ok(Some(Outcome { code: if self.found { 0 } else { WARN }, io_err: 0 })),
        }
        Ok(None)
    }
}

impl Search {
    fn visit(&mut self, machine: &mut Machine, entry: &Entry) -> Result<()> {
        let path = entry.path();
        if self.mode == Mode::Names {
            if !entry.is_drawer() && self.matcher.matches(&entry.info.name) {
                self.found = true;
                self.print_path(machine, &path)?;
            }
            return Ok(());
        }
        let size = match entry.info.kind {
            Kind::File => entry.info.size,
            Kind::SoftLink(_) if entry.is_named => machine.examine(self.walk.dir, &path)?.size,
            Kind::Directory if self.mode == Mode::Normal => {
                return write_line(machine, self.output, &[&tree_line(entry)]);
            }
            _ => return Ok(()),
        };
        if self.mode == Mode::Normal && !entry.is_named {
            write_line(machine, self.output, &[&entry.indent(), b"   ", &entry.info.name, b".."])?;
        }
        self.scan = Some(Scan { path, size, offset: 0, line_number: 1, last_match: None });
        Ok(())
    }

    /// Searches the next part of a file. Returns the scan if there is more to search.
    fn search_window(&mut self, machine: &mut Machine, mut scan: Scan, window: &[u8]) -> Result<Option<Scan>> {
        let is_last = window.len() < self.matcher.window();
        let (length, advance) = match window.iter().rposition(|&byte| byte == b'\n') {
            _ if is_last => (window.len(), window.len()),
            Some(newline) => (newline + 1, newline + 1),
            // A line longer than the window is searched in overlapping parts.
            None => (window.len(), window.len() / 2),
        };
        for line in window[..length].split_inclusive(|&byte| byte == b'\n') {
            let text = line.strip_suffix(b"\n").unwrap_or(line);
            if scan.last_match != Some(scan.line_number) && self.matcher.matches(text) {
                self.found = true;
                if self.mode != Mode::Normal && scan.last_match.is_none() {
                    self.print_path(machine, &scan.path)?;
                }
                if self.mode == Mode::Quiet {
                    return Ok(None);
                }
                self.print_match(machine, scan.line_number, text)?;
                scan.last_match = Some(scan.line_number);
            }
            if line.ends_with(b"\n") {
                scan.line_number += 1;
            }
        }
        scan.offset += advance as u64;
        Ok(if is_last { None } else { Some(scan) })
    }

    fn print_path(&self, machine: &mut Machine, path: &[u8]) -> Result<()> {
        let place = machine.find(self.walk.dir, path, false)?;
        let full_path = machine.full_name(&place);
        write_line(machine, self.output, &[&full_path])
    }

    /// Prints a line with dots for its control characters, as it may come from a binary file.
    fn print_match(&self, machine: &mut Machine, line_number: u64, text: &[u8]) -> Result<()> {
        let number = if self.with_numbers { format!("{line_number:6} ") } else { String::new() };
        let printable = |&byte: &u8| if byte != b'\t' && char::from(byte).is_control() { b'.' } else { byte };
        let text: Vec<u8> = text.iter().map(printable).collect();
        write_line(machine, self.output, &[number.as_bytes(), &text])
    }
}

/// Reads up to `length` bytes at the scan's offset. The file is closed again, so a break leaves nothing open.
fn read_window(machine: &mut Machine, dir: Option<Lock>, scan: &Scan, length: usize) -> Result<Vec<u8>> {
    let mut window = vec![0; (scan.size - scan.offset).min(length as u64) as usize];
    let file = machine.open(dir, &scan.path, OpenMode::Old)?;
    let count = machine.seek(file, SeekFrom::Start(scan.offset)).and_then(|_| machine.read(file, &mut window));
    machine.close(file)?;
    window.truncate(count?);
    Ok(window)
}
