//! Finds the crashes in a serial log, the debug buffer or a Grim Reaper log.
//!
//! Any line may be missing, doubled or cut, and other text may come between. So each line stands alone, and a number
//! counts only if it is whole.

mod frames;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use protocol::messages::debug::{Code, Trap};

use super::identity;
use super::report::{Frame, Origin, Report};

/// More is refused, or cut to its end.
pub const LONGEST: u64 = 64 << 20;
/// Of more dumps than twice this, those in the middle are dropped.
const DUMPS_AT_EACH_END: usize = 100;
const LONGEST_LINE: usize = 2000;
const FRAMES: usize = 64;
const MAY_BE_CUT: &str = "The stack trace has no heading, so its first frames may be missing.";
const BOOT_MARKS: [&str; 3] = ["U-Boot 20", "BBoot ", "[MCPd] ready"];

/// The groups of a pattern's first match in a line, in any letter case.
macro_rules! find {
    ($pattern:literal, $line:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(concat!("(?i)", $pattern)).expect("the pattern is sound"));
        PATTERN.captures($line).map(|groups| groups.extract().1)
    }};
}
use find;

fn hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok()
}

/// A serial log up to the machine's last start, and since.
pub fn split_at_boot(text: &str) -> (&str, &str) {
    text.split_at(BOOT_MARKS.iter().filter_map(|mark| text.rfind(mark)).max().unwrap_or(0))
}

/// Every dump, in order. [`super::report::merged`] folds those that tell of one crash.
pub fn parse(text: &str) -> Vec<Report> {
    let (mut accesses, mut reports, mut open) = (Vec::new(), Vec::new(), None::<Dump>);
    let mut close = |dump: Option<Dump>| keep(&mut reports, dump);
    let (mut previous, mut is_repeat) = ("", false);
    // A log that was copied from a web page has no-break spaces.
    let text = text.replace('\u{a0}', " ");
    for (first_line, line) in text.split(['\n', '\r']).map(|line| line.trim_matches([' ', '\t', '\0'])).enumerate() {
        if line.is_empty() || line.len() > LONGEST_LINE {
            continue;
        }
        // Another task can print these in the middle of a dump, and by the thousand.
        if let Some(access) = Dump::of_bad_access(line) {
            keep(&mut accesses, Some(Dump { first_line, ..access }));
            continue;
        }
        // Recursion repeats a frame, so only the dump itself can judge a repeated line.
        is_repeat = std::mem::replace(&mut previous, line) == line && !is_repeat;
        if let Some(origin) = begins(line, open.as_ref()).filter(|_| !is_repeat) {
            close(open.replace(Dump { first_line, ..Dump::new(origin) }));
        } else if let Some(trace) = Dump::of_bare_trace(line, open.as_ref()).filter(|_| !is_repeat) {
            close(open.replace(Dump { first_line, ..trace }));
        }
        match &mut open {
            Some(_) if find!(r"(?:^|\s)(?:U-Boot 20|BBoot\s+v?\d)", line).is_some_and(|[]| true) => close(open.take()),
            Some(dump) => dump.read(line, is_repeat),
            None => {}
        }
    }
    close(open);
    reports.append(&mut accesses);
    reports.sort_by_key(|(first_line, _)| *first_line);
    reports.into_iter().map(|(_, report)| report).collect()
}

/// Adds a dump's report, with the number of its first line.
fn keep(reports: &mut Vec<(usize, Report)>, dump: Option<Dump>) {
    reports.extend(dump.and_then(|dump| Some((dump.first_line, dump.finish()?))));
    if reports.len() > 2 * DUMPS_AT_EACH_END {
        reports.remove(DUMPS_AT_EACH_END);
    }
}

fn is_trace_heading(line: &str) -> bool {
    find!(r"stack trace:?$", line).is_some_and(|[]| true)
}

/// A dump starts at its heading; if that is lost, at the first line that the one before has already had.
fn begins(line: &str, open: Option<&Dump>) -> Option<Origin> {
    let [mark] = find!(
        r"(Dump of context at|Crash log for task|Trap type:|Crash occurr?ed in|Type of crash:|\[sandboxvm/trap\]|Instruction pointer:)",
        line
    )?;
    let lacks = |origin, has: fn(&Report) -> bool| open.is_some_and(|it| it.origin == origin && !has(&it.report));
    let (has_trap, has_pc) = (|it: &Report| it.trap.is_some(), |it: &Report| it.registers.pc.is_some());
    let unless = |goes_on: bool, origin| (!goes_on).then_some(origin);
    match mark.to_ascii_lowercase().as_str() {
        "dump of context at" => Some(Origin::KERNEL),
        "crash log for task" => Some(Origin::GRIM_REAPER),
        "trap type:" => unless(lacks(Origin::KERNEL, has_trap) && lacks(Origin::KERNEL, has_pc), Origin::KERNEL),
        "instruction pointer:" => unless(lacks(Origin::KERNEL, has_pc), Origin::KERNEL),
        "type of crash:" => unless(lacks(Origin::GRIM_REAPER, has_trap), Origin::GRIM_REAPER),
        "[sandboxvm/trap]" => {
            let names_trap = find!(r"trap[_ ]?type", line).is_some_and(|[]| true);
            unless(lacks(Origin::SANDBOX, if names_trap { has_trap } else { |_| false }), Origin::SANDBOX)
        }
        _ => unless(lacks(Origin::GRIM_REAPER, has_pc), Origin::GRIM_REAPER),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Head,
    Stack,
    Rest,
}

struct Dump {
    first_line: usize,
    origin: Origin,
    report: Report,
    part: Part,
    gpr: BTreeMap<usize, u32>,
    /// What the lines before the stack trace say of the instruction pointer.
    place: Frame,
    /// Whether the terminal or the capture has doubled its lines.
    is_doubled: bool,
    /// Whether it is only a stack trace.
    is_bare: bool,
}

impl Dump {
    fn new(origin: Origin) -> Self {
        let (report, gpr, place) = Default::default();
        Self { first_line: 0, origin, report, part: Part::Head, gpr, place, is_doubled: false, is_bare: false }
    }

    /// The one line that the kernel prints for an access that does not stop its task.
    fn of_bad_access(line: &str) -> Option<Self> {
        let [task, name, address, pc, lr] = find!(
            r"Task 0x([0-9a-f]{8}) \((.*)\) bad access @ 0x([0-9a-f]{8}), pc = 0x([0-9a-f]{8}), lr = 0x([0-9a-f]{8})",
            line
        )?;
        let mut dump = Self::new(Origin::KERNEL);
        let report = &mut dump.report;
        (report.task, report.task_address) = (Some(name.into()), hex(task));
        (report.registers.dar, report.registers.pc, report.registers.lr) = (hex(address), hex(pc), hex(lr));
        Some(dump)
    }

    /// A stack trace that belongs to no dump, as people paste them, if this line starts one.
    fn of_bare_trace(line: &str, open: Option<&Self>) -> Option<Self> {
        let mut trace = Self { part: Part::Stack, is_bare: true, ..Self::new(Origin::KERNEL) };
        if open.is_none_or(|dump| dump.is_bare) && is_trace_heading(line) && !line.contains("68k") {
            return Some(trace);
        }
        let may_be_frame = open.is_none() && (line.contains("(section ") || line.contains("native kernel module"));
        // The lines for ip and lr in a dump's head look like frames.
        if !may_be_frame
            || find!(r"(?:^|\s)(ip|lr)\s*:\s", line).is_some_and(|[_]| true)
            || frames::parse(line).is_none()
        {
            return None;
        }
        trace.report.note(MAY_BE_CUT);
        Some(trace)
    }

    fn read(&mut self, line: &str, is_repeat: bool) {
        if let Some([bounds]) = find!(r"Stack pointer \(0x[0-9a-f]{8}\) is (.*) bounds", line) {
            self.report.stack_overflow |= !bounds.eq_ignore_ascii_case("inside");
        }
        if self.origin == Origin::SANDBOX {
            return self.read_sandbox(line);
        }
        self.is_doubled |= is_repeat && self.part == Part::Head;
        if is_repeat && self.is_doubled {
            return;
        }
        if let Some([address, word]) = find!(r"(?:^|[\s>*])([0-9a-f]{8}):\s+([0-9a-f]{8})\s+[a-z]+[.+-]?(?:\s|$)", line)
        {
            self.add_code(address, word);
        }
        if let Some([instruction]) = find!(r"(?:^|\s)[>*]\s*[0-9a-f]{8}:\s+[0-9a-f]{8}\s+(\S.*)", line) {
            let words: Vec<&str> = instruction.split_whitespace().collect();
            self.report.instruction.get_or_insert(words.join(" "));
        } else if is_trace_heading(line) {
            self.part = if self.report.frames.is_empty() { Part::Stack } else { Part::Rest };
        } else if find!(r"disassembly|68k register dump|Ready Tasks|System information", line).is_some_and(|[]| true) {
            self.part = if self.part == Part::Stack { Part::Rest } else { self.part };
        } else if self.part == Part::Stack {
            let frames = &mut self.report.frames;
            let is_new = |frame: &Frame| frames.len() < FRAMES && (frame.sp.is_none() || frames.last() != Some(frame));
            let frame = frames::parse(line).filter(is_new);
            frames.extend(frame);
        } else if self.part == Part::Head {
            self.read_head(line);
            self.read_registers(line);
        }
    }

    fn read_head(&mut self, line: &str) {
        let report = &mut self.report;
        if let Some([kind]) = find!(r"(?:Trap type|Type of crash):\s*(.*)", line) {
            report.trap = trap_named(kind);
        } else if let Some([name, address]) = find!(r"Crashed (?:process|task): (.*?) ?\(0x([0-9a-f]{8})\)", line) {
            (report.task, report.task_address) = (Some(name.into()), hex(address));
        } else if let Some([name]) = find!(r#"Crash log for task ["“](.*)["”]"#, line) {
            report.task = Some(name.into());
        } else if let Some([module, address]) = find!(r"occurr?ed in module (.*?) ?at address 0x([0-9a-f]{8})", line) {
            (self.place.module, report.registers.pc) =
                (Some(module.into()).filter(|_| !module.is_empty()), hex(address));
        } else if let Some([code]) = find!(r"Alert number:\s*0x([0-9a-f]{8})", line) {
            report.alert_code = hex(code);
        } else if let Some([access]) = find!(r"Access was a (load|store)", line) {
            report.is_write = Some(access.eq_ignore_ascii_case("store"));
        } else if let Some([function, section, offset]) =
            find!(r"Symbol: (.+?) \+ 0x[0-9a-f]+ in section (\d+) offset 0x([0-9a-f]{8})", line)
        {
            self.place.function = Some(function.into());
            (self.place.section, self.place.offset) = (section.parse().ok(), hex(offset));
        } else if let Some([register, place]) = find!(r"(?:^|\s)(ip|lr)\s*:\s+(.*)", line)
            && let Some(frame) = frames::parse(place)
        {
            *if register.eq_ignore_ascii_case("ip") { &mut self.place } else { report.link.insert(Frame::default()) } =
                frame;
        }
    }

    fn read_registers(&mut self, line: &str) {
        if let Some([first, words]) = find!(r"(?:^|\s)(0|8|16|24):((?:\s+[0-9a-f]{8}\b){1,8})", line) {
            for (number, word) in (first.parse().unwrap_or(0)..).zip(words.split_whitespace().filter_map(hex)) {
                self.gpr.entry(number).or_insert(word);
            }
            return;
        }
        // Of a 64-bit register, as the X1000 prints some, the low word counts.
        let mut rest = line;
        while let Some([name, value, after]) = find!(
            r"(instruction pointer|\([a-z]+\)|\b(?-i:LR|CTR|CR|XER|DAR|DSISR))\s*:\s*(?:0x)?(?:[0-9a-f]{8})?([0-9a-f]{8})\b(.*)",
            rest
        ) {
            self.set(name.trim_matches(['(', ')']), value);
            rest = after;
        }
    }

    /// Keeps a line of the disassembly, if it lies near the instruction pointer.
    fn add_code(&mut self, address: &str, word: &str) {
        let (Some(address), Some(pc)) = (hex(address), self.report.registers.pc) else { return };
        let code = &mut self.report.code;
        if address.abs_diff(pc) <= identity::RADIUS && code.iter().all(|known| known.address != address) {
            code.push(Code { address, hex: word.to_ascii_lowercase() });
        }
    }

    /// The layout is not known, so any `name=value` counts.
    fn read_sandbox(&mut self, line: &str) {
        let Some([mut rest]) = find!(r"\[sandboxvm/trap\](.*)", line) else { return };
        while let Some([name, value, after]) =
            find!(r"\b(trap[_ ]?type|[a-z]+\d*)\s*=\s*(?:0x)?([0-9a-f]{1,8})\b(.*)", rest)
        {
            if name.to_ascii_lowercase().starts_with("trap") {
                self.report.trap = hex(value).map(Trap::of_vector);
            }
            self.set(name, value);
            rest = after;
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        let (registers, Some(value)) = (&mut self.report.registers, hex(value)) else { return };
        let register = match name.to_ascii_lowercase().as_str() {
            "instruction pointer" | "ip" | "pc" => &mut registers.pc,
            "raw" | "msr" => &mut registers.msr,
            "lr" => &mut registers.lr,
            "ctr" => &mut registers.ctr,
            "cr" => &mut registers.cr,
            "xer" => &mut registers.xer,
            "dar" => &mut registers.dar,
            "dsisr" => &mut registers.dsisr,
            other => {
                let number = other.strip_prefix("gpr").or(other.strip_prefix('r')).and_then(|it| it.parse().ok());
                return self.gpr.extend(number.map(|number| (number, value)));
            }
        };
        register.get_or_insert(value);
    }

    fn finish(self) -> Option<Report> {
        let Self { origin, mut report, gpr, place, is_bare, .. } = self;
        report.registers.gpr = (0..32).map_while(|number| gpr.get(&number).copied()).collect();
        let (pc, lr) = (report.registers.pc, report.registers.lr);
        let is_elsewhere = |first: &Frame| match (place.offset, first.address.zip(pc)) {
            (_, Some((first, pc))) => first != pc,
            (Some(offset), _) => first.offset != Some(offset),
            // Nothing can be known of the address of a wild jump.
            (None, _) if report.trap == Some(Trap::ISI) && place.module.is_none() => true,
            (None, _) => first.sp.zip(report.registers.gpr.get(1)).is_some_and(|(sp, r1)| sp != *r1),
        };
        if (pc.is_some() || place != Frame::default()) && report.frames.first().is_none_or(is_elsewhere) {
            report.frames.insert(0, place.clone());
        }
        let may_be_caller = |first: &Frame| first.offset.is_some() && first.address.is_none();
        if !is_bare && place.offset.is_none() && report.frames.first().is_some_and(may_be_caller) {
            report.note("The log lacks the symbol of the instruction pointer, so the first frame may be a caller.");
        }
        if let Some(first) = report.frames.first_mut() {
            first.address = first.address.or(pc);
            first.module = first.module.take().or(place.module);
        }
        if lr.is_some() {
            report.link.get_or_insert_default().address = lr;
        }
        let mut report = (report != Report::default()).then(|| report.told_by(origin))?;
        if origin == Origin::GRIM_REAPER {
            report.check_fault_address();
        }
        Some(report)
    }
}

/// None for a line that was cut before its last word.
fn trap_named(text: &str) -> Option<Trap> {
    let text = text.to_ascii_lowercase();
    let known = [
        ("dsi", Trap::DSI),
        ("isi", Trap::ISI),
        ("alignment", Trap::ALIGNMENT),
        ("program", Trap::PROGRAM),
        ("machine check", Trap::MACHINE_CHECK),
    ];
    let named = known.into_iter().find(|(name, _)| text.starts_with(name));
    named.map(|(_, trap)| trap).or(text.contains("exception").then_some(Trap::OTHER))
}
