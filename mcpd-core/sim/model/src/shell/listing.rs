//! `List` and `Dir`.

use super::call::Call;
use super::command::{Command, Outcome, Work, write_line};
use super::file_commands::protection_letters;
use super::list_format::{Format, blocks, size_text};
use super::process::Progress;
use super::walk::{Entry, Event, Order, Walk};
use crate::{DateStamp, DosError, File, Machine, Pattern, Result, names};

/// The columns that a name and its size share.
const NAME_AND_SIZE_WIDTH: usize = 36;

/// Which entries are shown. A drawer that is not shown is still entered.
struct Filter {
    files: bool,
    drawers: bool,
    pattern: Option<Pattern>,
    /// What a name has to contain, folded.
    substring: Vec<u8>,
}

impl Filter {
    fn new(call: &Call) -> Result<Self> {
        Ok(Self {
            files: call.has("FILES") || !call.has("DIRS"),
            drawers: call.has("DIRS") || !call.has("FILES"),
            pattern: if call.has("PAT") { Some(Pattern::parse(&call.text("PAT"))?) } else { None },
            substring: names::fold(&call.text("SUB")),
        })
    }

    fn accepts(&self, entry: &Entry) -> bool {
        let name = &entry.info.name;
        let is_wanted_kind = if entry.is_drawer() { self.drawers } else { self.files };
        is_wanted_kind
            && self.pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
            && names::contains(&names::fold(name), &self.substring)
    }
}

#[derive(Default)]
struct Totals {
    files: u64,
    drawers: u64,
    blocks: u64,
}

impl Totals {
    fn add(&mut self, entry: &Entry) {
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
enum Layout {
    Columns { in_blocks: bool, with_date: bool },
    Name,
    Custom(Format),
}

struct List {
    walk: Walk,
    filter: Filter,
    layout: Layout,
    output: File,
    /// Whether each drawer gets a heading and a summary.
    with_headings: bool,
    /// The full path of the drawer being listed.
    full_drawer: Vec<u8>,
    drawers_listed: usize,
    in_drawer: Totals,
    in_all: Totals,
}

pub(super) fn list(call: &mut Call) -> Result<Progress> {
    let layout = if call.has("LFORMAT") {
        match Format::parse(&call.text("LFORMAT")) {
            Ok(format) => Layout::Custom(format),
            Err(message) => return call.fail(&message, DosError::BAD_TEMPLATE),
        }
    } else if call.has("QUICK") && !call.has("DATES") {
        Layout::Name
    } else {
        Layout::Columns { in_blocks: call.has("BLOCK"), with_date: !call.has("NODATES") }
    };
    Ok(Progress::Work(Box::new(List {
        filter: Filter::new(call)?,
        walk: Walk::new(call, call.texts("DIR"), Order::DrawerByDrawer)?,
        layout,
        output: call.output_or_file("TO")?,
        with_headings: !call.has("NOHEAD") && !call.has("LFORMAT"),
        full_drawer: Vec::new(),
        drawers_listed: 0,
        in_drawer: Totals::default(),
        in_all: Totals::default(),
    })))
}

impl Work for List {
    fn step(&mut self, machine: &mut Machine, _: &Command) -> Result<Option<Outcome>> {
        match self.walk.next(machine)? {
            Some(Event::Enter(drawer)) => self.start_drawer(machine, &drawer)?,
            Some(Event::Entry(entry)) if self.filter.accepts(&entry) => {
                self.in_drawer.add(&entry);
                self.in_all.add(&entry);
                write_line(machine, self.output, &[&self.line_for(&entry)])?;
            }
            Some(Event::Leave) if self.with_headings => {
                write_line(machine, self.output, &[self.in_drawer.summary().as_bytes()])?;
            }
            Some(_) => {}
            None => {
                if self.with_headings && self.drawers_listed > 1 {
                    write_line(machine, self.output, &[b"\nTOTAL: ", self.in_all.summary().as_bytes()])?;
                }
                return Ok(Some(Outcome::default()));
            }
        }
        Ok(None)
    }
}

impl List {
    fn start_drawer(&mut self, machine: &mut Machine, drawer: &[u8]) -> Result<()> {
        self.full_drawer = machine.full_path(self.walk.dir, drawer)?;
        self.in_drawer = Totals::default();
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

    fn line_for(&self, entry: &Entry) -> Vec<u8> {
        let info = &entry.info;
        match self.layout {
            Layout::Name => info.name.clone(),
            Layout::Custom(ref format) => format.apply(entry, &self.full_drawer),
            Layout::Columns { in_blocks, with_date } => {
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

struct Dir {
    walk: Walk,
    filter: Filter,
}

pub(super) fn dir(call: &mut Call) -> Result<Progress> {
    let walk = Walk::new(call, vec![call.text("DIR")], Order::Tree)?;
    Ok(Progress::Work(Box::new(Dir { walk, filter: Filter::new(call)? })))
}

impl Work for Dir {
    fn step(&mut self, machine: &mut Machine, command: &Command) -> Result<Option<Outcome>> {
        let Some(event) = self.walk.next(machine)? else { return Ok(Some(Outcome::default())) };
        if let Event::Entry(entry) = event
            && self.filter.accepts(&entry)
        {
            write_line(machine, command.streams.output, &[&tree_line(&entry)])?;
        }
        Ok(None)
    }
}

/// An entry as `Dir` shows it.
pub(super) fn tree_line(entry: &Entry) -> Vec<u8> {
    if entry.is_drawer() {
        [&entry.indent()[..], b"     ", &entry.info.name, b" (dir)"].concat()
    } else {
        [&entry.indent()[..], b"  ", &entry.info.name].concat()
    }
}
