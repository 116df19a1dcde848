//! The commands `List` and `Dir`.

use super::call::BuiltinCall;
use super::command::{IncrementalCommand, RunningCommand, ShellOutcome, write_line};
use super::file_commands::protection_letters;
use super::list_format::{ListFormat, blocks, size_text};
use super::process::CommandProgress;
use super::walk::{DrawerWalk, VisitedEntry, WalkEvent, WalkOrder};
use crate::{DateStamp, FileHandle, IoErr, MachineModel, Pattern, Result, names};

/// The columns that a name and its size share.
const NAME_AND_SIZE_WIDTH: usize = 36;

/// Which entries are shown. A drawer that is not shown is still entered.
struct Filter {
    files: bool,
    drawers: bool,
    pattern: Option<Pattern>,
    /// Text that a name has to contain, case-folded.
    substring: Vec<u8>,
}

impl Filter {
    fn new(call: &BuiltinCall) -> Result<Self> {
        Ok(Self {
            files: call.has("FILES") || !call.has("DIRS"),
            drawers: call.has("DIRS") || !call.has("FILES"),
            pattern: if call.has("PAT") { Some(Pattern::parse(&call.text("PAT"))?) } else { None },
            substring: names::fold(&call.text("SUB")),
        })
    }

    fn accepts(&self, entry: &VisitedEntry) -> bool {
        let name = &entry.info.name;
        let is_wanted_kind = if entry.is_drawer() { self.drawers } else { self.files };
        is_wanted_kind
            && self.pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
            && names::contains(&names::fold(name), &self.substring)
    }
}

/// The counts for a summary line of `List`.
#[derive(Default)]
struct ListTotals {
    files: u64,
    drawers: u64,
    blocks: u64,
}

impl ListTotals {
    fn add(&mut self, entry: &VisitedEntry) {
        if entry.is_drawer() {
            self.drawers += 1;
        } else {
            self.files += 1;
        }
        self.blocks += blocks(&entry.info);
    }

    fn summary(&self) -> String {
        let count = |number, one, many| format!("{number} {}", if number == 1 { one } else { many });
        let files = count(self.files, "file", "files");
        let drawers = count(self.drawers, "directory", "directories");
        format!("{files} - {drawers} - {} used", count(self.blocks, "block", "blocks"))
    }
}

/// How `List` shows an entry.
enum ListLayout {
    Columns { in_blocks: bool, with_date: bool },
    Name,
    Custom(ListFormat),
}

/// A `List` command in progress.
struct ListCommand {
    walk: DrawerWalk,
    filter: Filter,
    layout: ListLayout,
    output: FileHandle,
    /// Whether each drawer gets a heading and a summary.
    with_headings: bool,
    /// The full path of the drawer being listed.
    full_drawer: Vec<u8>,
    drawers_listed: usize,
    drawer_totals: ListTotals,
    grand_totals: ListTotals,
}

pub(super) fn list(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let layout = if call.has("LFORMAT") {
        match ListFormat::parse(&call.text("LFORMAT")) {
            Ok(format) => ListLayout::Custom(format),
            Err(message) => return call.fail(&message, IoErr::BAD_TEMPLATE),
        }
    } else if call.has("QUICK") && !call.has("DATES") {
        ListLayout::Name
    } else {
        ListLayout::Columns { in_blocks: call.has("BLOCK"), with_date: !call.has("NODATES") }
    };
    Ok(CommandProgress::Incremental(Box::new(ListCommand {
        filter: Filter::new(call)?,
        walk: DrawerWalk::new(call, call.texts("DIR"), WalkOrder::DrawerByDrawer)?,
        layout,
        output: call.output_or_file("TO")?,
        with_headings: !call.has("NOHEAD") && !call.has("LFORMAT"),
        full_drawer: Vec::new(),
        drawers_listed: 0,
        drawer_totals: ListTotals::default(),
        grand_totals: ListTotals::default(),
    })))
}

impl IncrementalCommand for ListCommand {
    fn step(&mut self, machine: &mut MachineModel, _: &RunningCommand) -> Result<Option<ShellOutcome>> {
        match self.walk.next(machine)? {
            Some(WalkEvent::Enter(drawer)) => self.start_drawer(machine, &drawer)?,
            Some(WalkEvent::Entry(entry)) if self.filter.accepts(&entry) => {
                self.drawer_totals.add(&entry);
                self.grand_totals.add(&entry);
                write_line(machine, self.output, &[&self.line_for(&entry)])?;
            }
            Some(WalkEvent::Leave) if self.with_headings => {
                write_line(machine, self.output, &[self.drawer_totals.summary().as_bytes()])?;
            }
            Some(_) => {}
            None => {
                if self.with_headings && self.drawers_listed > 1 {
                    write_line(machine, self.output, &[b"\nTOTAL: ", self.grand_totals.summary().as_bytes()])?;
                }
                return Ok(Some(ShellOutcome::default()));
            }
        }
        Ok(None)
    }
}

impl ListCommand {
    fn start_drawer(&mut self, machine: &mut MachineModel, drawer: &[u8]) -> Result<()> {
        self.full_drawer = machine.full_path(self.walk.dir, drawer)?;
        self.drawer_totals = ListTotals::default();
        self.drawers_listed += 1;
        if !self.with_headings {
            return Ok(());
        }
        if self.drawers_listed > 1 {
            write_line(machine, self.output, &[])?;
        }
        let name = if drawer.is_empty() { &self.full_drawer } else { drawer };
        let today = DateStamp::now().format("%A %d-%b-%y");
        write_line(machine, self.output, &[b"Directory \"", name, b"\" on ", today.as_bytes()])
    }

    fn line_for(&self, entry: &VisitedEntry) -> Vec<u8> {
        let info = &entry.info;
        match self.layout {
            ListLayout::Name => info.name.clone(),
            ListLayout::Custom(ref format) => format.apply(entry, &self.full_drawer),
            ListLayout::Columns { in_blocks, with_date } => {
                let size = size_text(info, if in_blocks { blocks(info) } else { info.size });
                let width = NAME_AND_SIZE_WIDTH.saturating_sub(info.name.len());
                let mut line = info.name.clone();
                line.extend(format!(" {size:>width$} {}", protection_letters(info.protection)).bytes());
                if with_date {
                    line.extend(format!(" {}", info.date).bytes());
                }
                if !info.comment.is_empty() {
                    line.extend(b"\n: ".iter().chain(&info.comment));
                }
                line
            }
        }
    }
}

/// A `Dir` command in progress.
struct DirCommand {
    walk: DrawerWalk,
    filter: Filter,
}

pub(super) fn dir(call: &mut BuiltinCall) -> Result<CommandProgress> {
    let walk = DrawerWalk::new(call, vec![call.text("DIR")], WalkOrder::Tree)?;
    Ok(CommandProgress::Incremental(Box::new(DirCommand { walk, filter: Filter::new(call)? })))
}

impl IncrementalCommand for DirCommand {
    fn step(&mut self, machine: &mut MachineModel, command: &RunningCommand) -> Result<Option<ShellOutcome>> {
        let Some(event) = self.walk.next(machine)? else { return Ok(Some(ShellOutcome::default())) };
        if let WalkEvent::Entry(entry) = event
            && self.filter.accepts(&entry)
        {
            write_line(machine, command.streams.output, &[&tree_line(&entry)])?;
        }
        Ok(None)
    }
}

/// An entry as `Dir` shows it.
pub(super) fn tree_line(entry: &VisitedEntry) -> Vec<u8> {
    if entry.is_drawer() {
        [&entry.indent()[..], b"     ", &entry.info.name, b" (dir)"].concat()
    } else {
        [&entry.indent()[..], b"  ", &entry.info.name].concat()
    }
}
