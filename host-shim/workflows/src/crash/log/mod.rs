//! Finds the crashes in a serial log, the debug buffer or a Grim Reaper log.
//!
//! Any line may be missing, doubled or cut off, and other text may come in between. So each line is parsed on its own,
//! and a number that is cut off in the middle is ignored.

mod frames;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use protocol::messages::debug::{Code, Trap};

use super::identity;
use super::report::{CrashDetails, CrashFrame, Origin};

/// The size limit for a log, in bytes.
pub const MAX_BYTES: u64 = 64 << 20;
/// How many dumps are kept from the start of a log, and how many from its end.
const DUMPS_AT_EACH_END: usize = 100;
/// Lines with more bytes than this are ignored.
const MAX_LINE_BYTES: usize = 2000;
const MAX_FRAMES: usize = 64;
const MAY_BE_CUT: &str = "The stack trace has no heading, so its first frames may be missing.";
/// Text in a serial log that shows that the machine has booted.
const BOOT_MARKS: [&str; 3] = ["U-Boot 20", "BBoot ", "[MCPd] ready"];

/// Matches a pattern against a line, ignoring case, and returns the capture groups of the first match as an array.
macro_rules! find {
    ($pattern:literal, $line:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(concat!("(?i)", $pattern)).expect("the pattern is sound"));
        PATTERN.captures($line).map(|groups| groups.extract().1)
    }};
}
use find;

/// Whether a pattern without capture groups matches a line, ignoring case.
macro_rules! is_match {
    ($pattern:literal, $line:expr) => {
        matches!(find!($pattern, $line), Some([]))
    };
}

fn hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok()
}

/// Splits a serial log into the part before the machine's last boot and the part since.
pub fn split_at_boot(text: &str) -> (&str, &str) {
    text.split_at(BOOT_MARKS.iter().filter_map(|mark| text.rfind(mark)).max().unwrap_or(0))
}

/// Returns a report for every dump, in order. Several may describe the same crash, so callers merge them.
pub fn parse(text: &str) -> Vec<CrashDetails> {
    let (mut reports, mut bad_accesses) = (Vec::new(), Vec::new());
    let mut open: Option<Dump> = None;
    let mut previous_line = "";
    let mut is_repeat = false;

    // A log that was copied from a web page has no-break spaces.
    let text = text.replace('\u{a0}', " ");
    for (line_number, line) in text.split(['\n', '\r']).map(|line| line.trim_matches([' ', '\t', '\0'])).enumerate() {
        if line.is_empty() || line.len() > MAX_LINE_BYTES {
            continue;
        }
        // Another task can print these in the middle of a dump, and by the thousand, so they have their own list.
        if let Some(access) = Dump::of_bad_access(line) {
            finish_dump(&mut bad_accesses, Some(Dump { first_line: line_number, ..access }));
            continue;
        }
        // A repeated line is not dropped here: it may be a frame of a recursion, which only the dump can decide.
        is_repeat = line == previous_line && !is_repeat;
        previous_line = line;

        if !is_repeat {
            let started = starts_dump(line, open.as_ref()).map(Dump::new);
            if let Some(dump) = started.or_else(|| Dump::of_bare_trace(line, open.as_ref())) {
                finish_dump(&mut reports, open.take());
                open = Some(Dump { first_line: line_number, ..dump });
            }
        }
        match &mut open {
            Some(_) if is_match!(r"(?:^|\s)(?:U-Boot 20|BBoot\s+v?\d)", line) => finish_dump(&mut reports, open.take()),
            Some(dump) => dump.read(line, is_repeat),
            None => {}
        }
    }
    finish_dump(&mut reports, open);

    reports.append(&mut bad_accesses);
    reports.sort_by_key(|(first_line, _)| *first_line);
    reports.into_iter().map(|(_, report)| report).collect()
}

/// Adds a dump's report to the list, with the number of its first line. A full list loses one from its middle.
fn finish_dump(reports: &mut Vec<(usize, CrashDetails)>, dump: Option<Dump>) {
    reports.extend(dump.and_then(|dump| Some((dump.first_line, dump.finish()?))));
    if reports.len() > 2 * DUMPS_AT_EACH_END {
        reports.remove(DUMPS_AT_EACH_END);
    }
}

fn is_trace_heading(line: &str) -> bool {
    is_match!(r"stack trace:?$", line)
}

/// Returns the origin of the new dump that this line starts, if it starts one.
///
/// A dump starts at its heading. If the heading is lost, it starts at the first line that cannot continue the open
/// dump.
fn starts_dump(line: &str, open: Option<&Dump>) -> Option<Origin> {
    let [mark] = find!(
        r"(Dump of context at|Crash log for task|Trap type:|Crash occurr?ed in|Type of crash:|\[sandboxvm/trap\]|Instruction pointer:)",
        line
    )?;
    let mark = mark.to_ascii_lowercase();
    let origin = match mark.as_str() {
        "dump of context at" => return Some(Origin::KERNEL),
        "crash log for task" => return Some(Origin::GRIM_REAPER),
        "trap type:" | "instruction pointer:" => Origin::KERNEL,
        "[sandboxvm/trap]" => Origin::SANDBOX,
        _ => Origin::GRIM_REAPER,
    };
    let Some(open) = open.filter(|dump| dump.origin == origin) else { return Some(origin) };

    // A line that gives a value which the open dump already has must belong to the next dump.
    let (has_trap, has_pc) = (open.report.trap.is_some(), open.report.registers.pc.is_some());
    let is_new_dump = match mark.as_str() {
        "trap type:" => has_trap || has_pc,
        "type of crash:" => has_trap,
        "[sandboxvm/trap]" => has_trap && is_match!(r"trap[_ ]?type", line),
        _ => has_pc,
    };
    is_new_dump.then_some(origin)
}

/// The part of a dump that is being read.
#[derive(Clone, Copy, PartialEq)]
enum DumpPart {
    /// Everything before the stack trace: the trap, the task and the registers.
    Head,
    Stack,
    /// Everything after the stack trace.
    Rest,
}

/// One crash dump while it is being parsed.
struct Dump {
    first_line: usize,
    origin: Origin,
    report: CrashDetails,
    part: DumpPart,
    /// The general registers seen so far, by their numbers.
    gpr: BTreeMap<usize, u32>,
    /// What the lines before the stack trace say of the instruction pointer.
    pc_frame: CrashFrame,
    /// Whether the terminal or the capture has doubled its lines.
    is_doubled: bool,
    /// Whether it is only a stack trace, with no head.
    is_bare: bool,
}

impl Dump {
    fn new(origin: Origin) -> Self {
        Self {
            first_line: 0,
            origin,
            report: CrashDetails::default(),
            part: DumpPart::Head,
            gpr: BTreeMap::new(),
            pc_frame: CrashFrame::default(),
            is_doubled: false,
            is_bare: false,
        }
    }

    /// Parses the single line that the kernel prints for a bad access that does not stop its task.
    fn of_bad_access(line: &str) -> Option<Self> {
        let [task, name, address, pc, lr] = find!(
            r"Task 0x([0-9a-f]{8}) \((.*)\) bad access @ 0x([0-9a-f]{8}), pc = 0x([0-9a-f]{8}), lr = 0x([0-9a-f]{8})",
            line
        )?;
        let mut dump = Self::new(Origin::KERNEL);
        let report = &mut dump.report;
        report.task = Some(name.into());
        report.task_address = hex(task);
        report.registers.dar = hex(address);
        report.registers.pc = hex(pc);
        report.registers.lr = hex(lr);
        Some(dump)
    }

    /// Starts a dump if this line begins a stack trace that has no head, as people often paste them.
    fn of_bare_trace(line: &str, open: Option<&Self>) -> Option<Self> {
        let mut trace = Self { part: DumpPart::Stack, is_bare: true, ..Self::new(Origin::KERNEL) };
        if open.is_none_or(|dump| dump.is_bare) && is_trace_heading(line) && !line.contains("68k") {
            return Some(trace);
        }
        let may_be_frame = open.is_none() && (line.contains("(section ") || line.contains("native kernel module"));
        // The lines for ip and lr in a dump's head look like frames.
        if !may_be_frame || is_match!(r"(?:^|\s)(?:ip|lr)\s*:\s", line) || frames::parse(line).is_none() {
            return None;
        }
        trace.report.note(MAY_BE_CUT);
        Some(trace)
    }

    /// Parses the dump's next line. `is_repeat` says that it equals the line before.
    fn read(&mut self, line: &str, is_repeat: bool) {
        if let Some([bounds]) = find!(r"Stack pointer \(0x[0-9a-f]{8}\) is (.*) bounds", line) {
            self.report.stack_overflow |= !bounds.eq_ignore_ascii_case("inside");
        }
        if self.origin == Origin::SANDBOX {
            self.read_sandbox(line);
            return;
        }
        // No line of the head really occurs twice, so a repeat there shows that all lines are doubled.
        self.is_doubled |= is_repeat && self.part == DumpPart::Head;
        if is_repeat && self.is_doubled {
            return;
        }

        // A line of disassembly has an address, a word and a mnemonic. A `>` or `*` marks the one that trapped.
        if let Some([address, word]) = find!(r"(?:^|[\s>*])([0-9a-f]{8}):\s+([0-9a-f]{8})\s+[a-z]+[.+-]?(?:\s|$)", line)
        {
            self.add_code(address, word);
        }
        if let Some([instruction]) = find!(r"(?:^|\s)[>*]\s*[0-9a-f]{8}:\s+[0-9a-f]{8}\s+(\S.*)", line) {
            let words: Vec<&str> = instruction.split_whitespace().collect();
            self.report.instruction.get_or_insert(words.join(" "));
        } else if is_trace_heading(line) {
            self.part = if self.report.frames.is_empty() { DumpPart::Stack } else { DumpPart::Rest };
        } else if is_match!(r"disassembly|68k register dump|Ready Tasks|System information", line) {
            if self.part == DumpPart::Stack {
                self.part = DumpPart::Rest;
            }
        } else if self.part == DumpPart::Stack {
            self.read_frame(line);
        } else if self.part == DumpPart::Head {
            self.read_head(line);
            self.read_registers(line);
        }
    }

    /// Adds a line of the stack trace, unless it is a copy of the last frame with the same stack pointer.
    fn read_frame(&mut self, line: &str) {
        let Some(frame) = frames::parse(line) else { return };
        let frames = &mut self.report.frames;
        let is_duplicate = frame.sp.is_some() && frames.last() == Some(&frame);
        if frames.len() < MAX_FRAMES && !is_duplicate {
            frames.push(frame);
        }
    }

    /// Reads what a line of the head says about the trap, the task or the location.
    fn read_head(&mut self, line: &str) {
        let report = &mut self.report;
        if let Some([kind]) = find!(r"(?:Trap type|Type of crash):\s*(.*)", line) {
            report.trap = trap_named(kind);
        } else if let Some([name, address]) = find!(r"Crashed (?:process|task): (.*?) ?\(0x([0-9a-f]{8})\)", line) {
            (report.task, report.task_address) = (Some(name.into()), hex(address));
        } else if let Some([name]) = find!(r#"Crash log for task ["“](.*)["”]"#, line) {
            report.task = Some(name.into());
        } else if let Some([module, address]) = find!(r"occurr?ed in module (.*?) ?at address 0x([0-9a-f]{8})", line) {
            self.pc_frame.module = (!module.is_empty()).then(|| module.into());
            report.registers.pc = hex(address);
        } else if let Some([code]) = find!(r"Alert number:\s*0x([0-9a-f]{8})", line) {
            report.alert_code = hex(code);
        } else if let Some([access]) = find!(r"Access was a (load|store)", line) {
            report.is_write = Some(access.eq_ignore_ascii_case("store"));
        } else if let Some([function, section, offset]) =
            find!(r"Symbol: (.+?) \+ 0x[0-9a-f]+ in section (\d+) offset 0x([0-9a-f]{8})", line)
        {
            self.pc_frame.function = Some(function.into());
            (self.pc_frame.section, self.pc_frame.offset) = (section.parse().ok(), hex(offset));
        } else if let Some([register, place]) = find!(r"(?:^|\s)(ip|lr)\s*:\s+(.*)", line)
            && let Some(frame) = frames::parse(place)
        {
            if register.eq_ignore_ascii_case("ip") {
                self.pc_frame = frame;
            } else {
                report.link = Some(frame);
            }
        }
    }

    /// Reads a row of general registers, such as ` 8: 00000001 ...`, or any named registers on the line.
    fn read_registers(&mut self, line: &str) {
        if let Some([first, words]) = find!(r"(?:^|\s)(0|8|16|24):((?:\s+[0-9a-f]{8}\b){1,8})", line) {
            for (number, word) in (first.parse().unwrap_or(0)..).zip(words.split_whitespace().filter_map(hex)) {
                self.gpr.entry(number).or_insert(word);
            }
            return;
        }
        // The X1000 prints some registers with 64 bits. Only the low word is kept.
        let mut rest = line;
        while let Some([name, value, after]) = find!(
            r"(instruction pointer|\([a-z]+\)|\b(?-i:LR|CTR|CR|XER|DAR|DSISR))\s*:\s*(?:0x)?(?:[0-9a-f]{8})?([0-9a-f]{8})\b(.*)",
            rest
        ) {
            self.set_register(name.trim_matches(['(', ')']), value);
            rest = after;
        }
    }

    /// Keeps a line of the disassembly, if it lies near the instruction pointer.
    fn add_code(&mut self, address: &str, word: &str) {
        let (Some(address), Some(pc)) = (hex(address), self.report.registers.pc) else { return };
        let code = &mut self.report.code;
        if address.abs_diff(pc) <= identity::CODE_RADIUS && code.iter().all(|known| known.address != address) {
            code.push(Code { address, hex: word.to_ascii_lowercase() });
        }
    }

    /// Reads a line of SandboxVM's trap report. Its layout is not known, so any `name=value` is accepted.
    fn read_sandbox(&mut self, line: &str) {
        let Some([mut rest]) = find!(r"\[sandboxvm/trap\](.*)", line) else { return };
        while let Some([name, value, after]) =
            find!(r"\b(trap[_ ]?type|[a-z]+\d*)\s*=\s*(?:0x)?([0-9a-f]{1,8})\b(.*)", rest)
        {
            if name.to_ascii_lowercase().starts_with("trap") {
                self.report.trap = hex(value).map(Trap::of_vector);
            }
            self.set_register(name, value);
            rest = after;
        }
    }

    /// Stores a register's hex value by its name. A special register keeps the first value that it is given.
    fn set_register(&mut self, name: &str, value: &str) {
        let Some(value) = hex(value) else { return };
        let registers = &mut self.report.registers;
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
                let digits = other.strip_prefix("gpr").or(other.strip_prefix('r'));
                if let Some(number) = digits.and_then(|digits| digits.parse().ok()) {
                    self.gpr.insert(number, value);
                }
                return;
            }
        };
        register.get_or_insert(value);
    }

    /// Turns the dump into a report. `None` if nothing was read from it.
    fn finish(self) -> Option<CrashDetails> {
        let Self { origin, mut report, gpr, pc_frame, is_bare, .. } = self;
        report.registers.gpr = (0..32).map_while(|number| gpr.get(&number).copied()).collect();
        let (pc, lr) = (report.registers.pc, report.registers.lr);

        // If the stack trace does not start at the instruction pointer, the head's location becomes the first frame.
        let is_elsewhere = |first: &CrashFrame| match (pc_frame.offset, first.address.zip(pc)) {
            (_, Some((first, pc))) => first != pc,
            (Some(offset), _) => first.offset != Some(offset),
            // Nothing can be known of the address of a wild jump.
            (None, _) if report.trap == Some(Trap::ISI) && pc_frame.module.is_none() => true,
            (None, _) => first.sp.zip(report.registers.gpr.get(1)).is_some_and(|(sp, r1)| sp != *r1),
        };
        if (pc.is_some() || pc_frame != CrashFrame::default()) && report.frames.first().is_none_or(is_elsewhere) {
            report.frames.insert(0, pc_frame.clone());
        }

        let may_be_caller = |first: &CrashFrame| first.offset.is_some() && first.address.is_none();
        if !is_bare && pc_frame.offset.is_none() && report.frames.first().is_some_and(may_be_caller) {
            report.note("The log lacks the symbol of the instruction pointer, so the first frame may be a caller.");
        }
        if let Some(first) = report.frames.first_mut() {
            first.address = first.address.or(pc);
            first.module = first.module.take().or(pc_frame.module);
        }
        if lr.is_some() {
            report.link.get_or_insert_default().address = lr;
        }

        if report == CrashDetails::default() {
            return None;
        }
        let mut report = report.with_origin(origin);
        if origin == Origin::GRIM_REAPER {
            report.check_fault_address();
        }
        Some(report)
    }
}

/// Parses a trap's name. An unknown name counts only if the word "exception" shows that the line was not cut off.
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
