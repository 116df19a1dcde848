//! The command `Search`, which finds text in files, or files by name.

use std::io::SeekFrom;

use super::call::BuiltinCall;
use super::command::{IncrementalCommand, RunningCommand, ShellOutcome, WARN, write_line};
use super::listing::tree_line;
use super::process::CommandProgress;
use super::walk::{DrawerWalk, VisitedEntry, WalkEvent, WalkOrder};
use crate::{DosOpenMode, FileHandle, IoErr, Lock, MachineModel, ObjectKind, Pattern, Result, names};

const MAX_TEXT: usize = 255;
/// How much of a file one step searches for plain text.
const TEXT_WINDOW: usize = 16 << 10;
/// How much of a file one step searches for a pattern, whose cost grows much faster than the length of a line.
const PATTERN_WINDOW: usize = 256;

/// What a line or a name is compared with.
enum SearchMatcher {
    ExactText(Vec<u8>),
    FoldedText(Vec<u8>),
    Pattern(Pattern),
}

impl SearchMatcher {
    fn new(call: &BuiltinCall) -> Result<Self> {
        let text = call.text("SEARCH");
        if text.len() > MAX_TEXT {
            return Err(IoErr::LINE_TOO_LONG);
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

    /// How many bytes of a file one step searches.
    fn window(&self) -> usize {
        if matches!(self, Self::Pattern(_)) { PATTERN_WINDOW } else { TEXT_WINDOW }
    }
}

/// What is searched, and what is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SearchMode {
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
struct FileScan {
    path: Vec<u8>,
    /// The file's size when its search began. The search stops there, even if the file grows, as this command's own
    /// output does.
    size: u64,
    offset: u64,
    line_number: u64,
    /// The number of the latest line that matched, so that a long line is printed only once.
    last_match: Option<u64>,
}

/// A `Search` command in progress.
struct SearchCommand {
    walk: DrawerWalk,
    matcher: SearchMatcher,
    mode: SearchMode,
    with_numbers: bool,
    output: FileHandle,
    /// The file that is being searched.
    scan: Option<FileScan>,
    found: bool,
}

pub(super) fn search(call: &mut BuiltinCall) -> Result<CommandProgress> {
    if call.has("CASE") && (call.has("PATTERN") || call.has("FILE")) {
        return call.not_implemented("CASE with PATTERN or FILE");
    }
    let modes = [("FILE", SearchMode::Names), ("QUIET", SearchMode::Quiet), ("QUICK", SearchMode::Quick)];
    let mode = modes.into_iter().find(|(option, _)| call.has(option)).map_or(SearchMode::Normal, |(_, mode)| mode);
    Ok(CommandProgress::Incremental(Box::new(SearchCommand {
        matcher: SearchMatcher::new(call)?,
        walk: DrawerWalk::new(call, call.texts("FROM"), WalkOrder::Tree)?,
        mode,
        with_numbers: !call.has("NONUM"),
        output: call.command.streams.output,
        scan: None,
        found: false,
    })))
}

impl IncrementalCommand for SearchCommand {
    fn step(&mut self, machine: &mut MachineModel, command: &RunningCommand) -> Result<Option<ShellOutcome>> {
        if let Some(scan) = self.scan.take() {
            match read_window(machine, self.walk.dir, &scan, self.matcher.window()) {
                Ok(window) => self.scan = self.search_window(machine, scan, &window)?,
                // One file that cannot be read does not end the search of the others.
                Err(error) => {
                    let reason = format!(": {error}\n");
                    let message = [&command.name[..], b": ", &scan.path, reason.as_bytes()].concat();
                    command.streams.report(machine, &message);
                }
            }
            return Ok(None);
        }
        match self.walk.next(machine)? {
            Some(WalkEvent::Entry(entry)) => self.visit(machine, &entry)?,
            Some(_) => {}
            None => return Ok(Some(ShellOutcome { code: if self.found { 0 } else { WARN }, io_err: 0 })),
        }
        Ok(None)
    }
}

impl SearchCommand {
    /// Handles an entry that the walk has found: matches its name, or starts to search its content.
    fn visit(&mut self, machine: &mut MachineModel, entry: &VisitedEntry) -> Result<()> {
        let path = entry.path();
        if self.mode == SearchMode::Names {
            if !entry.is_drawer() && self.matcher.matches(&entry.info.name) {
                self.found = true;
                self.print_path(machine, &path)?;
            }
            return Ok(());
        }
        let size = match entry.info.kind {
            ObjectKind::File => entry.info.size,
            ObjectKind::SoftLink(_) if entry.is_named => machine.examine(self.walk.dir, &path)?.size,
            ObjectKind::Directory if self.mode == SearchMode::Normal => {
                return write_line(machine, self.output, &[&tree_line(entry)]);
            }
            _ => return Ok(()),
        };
        if self.mode == SearchMode::Normal && !entry.is_named {
            write_line(machine, self.output, &[&entry.indent(), b"   ", &entry.info.name, b".."])?;
        }
        self.scan = Some(FileScan { path, size, offset: 0, line_number: 1, last_match: None });
        Ok(())
    }

    /// Searches the next part of a file. Returns the scan if there is more to search.
    fn search_window(
        &mut self,
        machine: &mut MachineModel,
        mut scan: FileScan,
        window: &[u8],
    ) -> Result<Option<FileScan>> {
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
                if self.mode != SearchMode::Normal && scan.last_match.is_none() {
                    self.print_path(machine, &scan.path)?;
                }
                if self.mode == SearchMode::Quiet {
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

    fn print_path(&self, machine: &mut MachineModel, path: &[u8]) -> Result<()> {
        let place = machine.find(self.walk.dir, path, false)?;
        let full_path = machine.full_name(&place);
        write_line(machine, self.output, &[&full_path])
    }

    /// Prints a line with dots for its control characters, as it may come from a binary file.
    fn print_match(&self, machine: &mut MachineModel, line_number: u64, text: &[u8]) -> Result<()> {
        let number = if self.with_numbers { format!("{line_number:6} ") } else { String::new() };
        let printable = |&byte: &u8| if byte != b'\t' && char::from(byte).is_control() { b'.' } else { byte };
        let text: Vec<u8> = text.iter().map(printable).collect();
        write_line(machine, self.output, &[number.as_bytes(), &text])
    }
}

/// Reads up to `length` bytes at the scan's offset. The file is closed again, so a break leaves nothing open.
fn read_window(machine: &mut MachineModel, dir: Option<Lock>, scan: &FileScan, length: usize) -> Result<Vec<u8>> {
    let mut window = vec![0; (scan.size - scan.offset).min(length as u64) as usize];
    let file = machine.open(dir, &scan.path, DosOpenMode::Old)?;
    let count = machine.seek(file, SeekFrom::Start(scan.offset)).and_then(|_| machine.read(file, &mut window));
    machine.close(file)?;
    window.truncate(count?);
    Ok(window)
}
