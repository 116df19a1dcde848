//! SandboxVM's lines in the kernel's debug buffer. Little of their layout is known, so only single words are relied on.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::sandbox::TrapKind;
use protocol::messages::sys::{DebugRing, GetDebugRing};

use crate::runtime::dispatch::Later;
use crate::runtime::worker::Context;
use crate::services::debug::handlers::debug_ring;

/// The start of each line of a trap report.
const TRAP: &str = "[sandboxvm/trap]";
/// The start of the line that gives a guest's return code.
const RETURN: &str = "[sandboxvm] guest_run_elf ";
/// The two lines that name a guest which has ended.
const DESTROYED: &str = "[sandboxvm] guest_destroy ";
const ENDED: &str = "[sandboxvm] guest_end ";
/// The start of the daemon's own lines; see [`mark`].
const MARK: &str = "[MCPd] sandboxvm ";
/// The name of each run that the daemon starts ends with this and eight hexadecimal digits.
const TAG: &str = "-vm";
const TAG_LENGTH: usize = TAG.len() + 8;
pub const BEGIN: char = '+';
pub const END: char = '-';

/// One trap report.
#[derive(Default)]
pub struct TrapReport {
    pub lines: Vec<String>,
    /// The name of a run of ours; in a batch perhaps with a dot and an index.
    pub run: Option<String>,
    pub vector: Option<u32>,
}

/// The debug buffer's lines about SandboxVM.
pub fn read(context: &mut Context<'_>) -> Result<Later<DebugRing>> {
    let request = GetDebugRing { max_lines: 10_000, contains: Some("sandboxvm".into()), ..GetDebugRing::default() };
    debug_ring(context, request)
}

pub fn run_name(label: &str, tag: u32) -> String {
    format!("{label}{TAG}{tag:08x}")
}

/// The daemon's own line before or after a run. SandboxVM's line about a guest's return does not name the run.
pub fn mark(name: &str, which: char) -> String {
    format!("{MARK}{which}{}", &name[name.len() - TAG_LENGTH + TAG.len()..])
}

/// A guest's name without its index.
pub fn run_of(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

/// The line from the first occurrence of `marker` on, which starts with a bracket. Preparing a general search would cost
/// more than a line's scan.
fn from_marker<'l>(line: &'l str, marker: &str) -> Option<&'l str> {
    memchr::memchr_iter(b'[', line.as_bytes()).map(|at| &line[at..]).find(|rest| rest.starts_with(marker))
}

/// The first word of the line that is the name of one of the daemon's runs.
fn run_in(line: &str) -> Option<&str> {
    let is_ours = |word: &&str| {
        let tag = run_of(word).rsplit_once(TAG).map_or("", |(_, digits)| digits);
        tag.len() == TAG_LENGTH - TAG.len() && tag.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    let words = line.split(|it: char| !it.is_ascii_alphanumeric() && !"_-.".contains(it));
    words.map(|word| word.trim_end_matches('.')).find(is_ours)
}

/// The hexadecimal number after `name=0x`, in any letter case. `name` must not be the end of a longer word.
fn value(line: &str, name: &str) -> Option<u32> {
    let line = line.to_ascii_lowercase();
    line.match_indices(name).find_map(|(at, _)| {
        if line[..at].ends_with(char::is_alphanumeric) {
            return None;
        }
        let rest = &line[at + name.len()..];
        let digits = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix("0x")?;
        u32::from_str_radix(digits.split(|it: char| !it.is_ascii_hexdigit()).next()?, 16).ok()
    })
}

/// The guest's path and its code, from a line about its return.
fn return_in(line: &str) -> Option<(&str, i32)> {
    let (path, rest) = from_marker(line, RETURN)?[RETURN.len()..].rsplit_once(" returned ")?;
    // Without the semicolon, the number may have been cut short.
    Some((path, rest.split_once(';')?.0.parse().ok()?))
}

/// Collects trap reports. Their lines do not name the run: a line about the guest's end does, after them or, where the
/// report comes late, before.
#[derive(Default)]
struct TrapCollector {
    traps: Vec<TrapReport>,
    /// Whether the last report can have further lines.
    is_open: bool,
    /// Whether the last report still waits for the line with its name.
    lacks_name: bool,
    /// Whether the guest that returned last did so without a trap.
    has_returned_well: bool,
    /// The run of a guest that has trapped, and whose report has not come.
    awaited: Option<String>,
}

impl TrapCollector {
    fn add_trap_line(&mut self, line: &str) {
        let vector = ["traptype", "trap_type", "trap type"].iter().find_map(|name| value(line, name));
        // A second vector starts a new report.
        let is_continued = |trap: &mut TrapReport| self.is_open && (trap.vector.is_none() || vector.is_none());
        let mut trap = self
            .traps
            .pop_if(is_continued)
            .unwrap_or_else(|| TrapReport { run: self.awaited.take(), ..TrapReport::default() });
        trap.lines.push(line.into());
        trap.vector = trap.vector.or(vector);
        trap.run = trap.run.or_else(|| run_in(line).map(String::from));
        self.is_open = true;
        self.lacks_name = trap.run.is_none();
        self.has_returned_well = false;
        self.traps.push(trap);
    }

    fn add_line_with_name(&mut self, line: &str) {
        let has_returned_well = core::mem::take(&mut self.has_returned_well);
        // Another run that ends meanwhile must not be given the trap.
        let has_trapped =
            if from_marker(line, ENDED).is_some() { line.contains("reason=trap") } else { !has_returned_well };
        if !has_trapped {
            return;
        }
        let run = run_in(line).map(String::from);
        self.is_open = false;
        match self.traps.last_mut() {
            Some(trap) if self.lacks_name => {
                self.lacks_name = false;
                trap.run = run;
            }
            Some(trap) if trap.run == run => {}
            _ => self.awaited = run,
        }
    }
}

/// The trap reports in these lines, oldest first.
pub fn traps(lines: &[String]) -> Vec<TrapReport> {
    let mut found = TrapCollector::default();
    for line in lines {
        if let Some(report) = from_marker(line, TRAP) {
            found.add_trap_line(report);
        } else if let Some((_, code)) = return_in(line) {
            found.has_returned_well = code >= 0;
            found.is_open &= found.has_returned_well;
        } else if from_marker(line, DESTROYED).is_some() || from_marker(line, ENDED).is_some() {
            found.add_line_with_name(line);
        } else if from_marker(line, MARK).is_some_and(|mark| mark[MARK.len()..].starts_with(BEGIN)) {
            found.awaited = None;
        }
    }
    found.traps
}

/// What each program of a run returned, where the lines between the run's marks leave no doubt.
pub fn return_codes(lines: &[String], name: &str, programs: &[String]) -> Vec<Option<i32>> {
    let (begin, end) = (mark(name, BEGIN), mark(name, END));
    let own = lines
        .iter()
        .skip_while(|line| from_marker(line, &begin).is_none())
        .take_while(|line| from_marker(line, &end).is_none());
    let returns: Vec<(&str, i32)> = own.filter_map(|line| return_in(line)).collect();
    let mut codes = Vec::new();
    for (index, program) in programs.iter().enumerate() {
        let occurrences = |programs: &[String]| programs.iter().filter(|other| *other == program).count();
        let logged: Vec<i32> = returns.iter().filter(|(path, _)| path == program).map(|(_, code)| *code).collect();
        // With more returns than that, another run had the same program at the same time.
        let is_unambiguous = logged.len() <= occurrences(programs);
        codes.push(if is_unambiguous { logged.get(occurrences(&programs[..index])).copied() } else { None });
    }
    codes
}

/// The kind of exception with this vector, if it is one that we know.
pub fn trap_kind(vector: u32) -> Option<TrapKind> {
    TrapKind::NAMES.iter().any(|(known, _)| *known == vector).then_some(TrapKind(vector))
}

impl TrapReport {
    /// The name of a known limit of SandboxVM that causes exactly this trap, and is no bug of the program.
    pub fn fingerprint(&self) -> Option<String> {
        let value = |name| self.lines.iter().find_map(|line| value(line, name));
        let is_known = (self.vector, value("dar"), value("dsisr")) == (Some(0x300), Some(4), Some(0x0080_0000));
        is_known.then(|| "kmod_libcall_null4".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        text.lines().map(|line| line.trim().replace("T>", TRAP).replace("R>", RETURN)).collect()
    }

    #[test]
    fn a_report_gets_its_name_from_the_line_about_its_guests_end() {
        let found = traps(&lines(
            "T> Traptype=0x00000300 ip=0x7f000010 dar=0x00000004
             T> DSISR=0x00800000
             R>C:other returned 0; calling guest_destroy
             [sandboxvm] guest_destroy other-vm00000009 returned
             R>C:a returned -768; calling guest_destroy
             [sandboxvm] guest_destroy a-vm00000001 returned
             [sandboxvm] guest_end name=a-vm00000001 reason=trap rc=-768
             T> trap type = 0x300 dar=0x40 dsisr=0x00800000
             [sandboxvm] guest_end name=other-vm00000008 reason=exit rc=0
             [sandboxvm] guest_end name=b-vm00000002.1 reason=trap rc=-768
             [sandboxvm] guest_end name=late-vm00000003 reason=trap rc=-1792
             noise T> Trap_Type=0X700
             T> traptype=0x3000
             [sandboxvm] guest_destroy by-hand returned
             [sandboxvm] guest_end name=lost-vm00000004 reason=trap rc=-768
             [MCPd] sandboxvm +00000005
             T> traptype=0x400",
        ));
        let summary: Vec<_> = found.iter().map(|it| (it.run.as_deref(), it.vector, it.lines.len())).collect();
        let expected = [
            (Some("a-vm00000001"), Some(0x300), 2),
            (Some("b-vm00000002.1"), Some(0x300), 1),
            (Some("late-vm00000003"), Some(0x700), 1),
            (None, Some(0x3000), 1),
            (None, Some(0x400), 1),
        ];
        assert_eq!(summary, expected);
        assert!(found[0].fingerprint().is_some() && found[1].fingerprint().is_none());
    }

    #[test]
    fn a_code_that_is_in_doubt_is_unknown() {
        let log = lines(
            "R>C:old returned 1; calling guest_destroy
             [MCPd] sandboxvm +00000001
             R>C:twice returned 2; calling guest_destroy
             R>C:shared returned 3; calling guest_destroy
             R>C:shared returned 4; calling guest_destroy
             R>C:twice returned -768; calling guest_destroy
             R>C:cut returned 1
             [MCPd] sandboxvm -00000001
             R>C:old returned 5; calling guest_destroy",
        );
        let programs = ["C:twice", "C:shared", "C:twice", "C:cut", "C:old"].map(String::from);
        assert_eq!(return_codes(&log, "a-vm00000001", &programs), [Some(2), None, Some(-768), None, None]);
    }
}
