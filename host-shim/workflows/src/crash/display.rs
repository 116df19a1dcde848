//! Formats a crash report as text.

use std::fmt::{self, Display};

use protocol::messages::debug::Trap;

use super::report::{CrashDetails, CrashFrame, Origin, Repeat};

/// An address this close to a bad pointer is taken for a field of the structure that it points to.
const NEAR_NULL: u32 = 0x1000;
/// The value left in the pointers of a node that was removed from its list.
const REMOVED_NODE: u32 = 0xCCCC_CCCC;
/// The fill pattern of memory that was allocated and never written.
const FRESH_MEMORY: u32 = 0xABAD_CAFE;
const MORE_STACK_ADVICE: &str = "\
    Unless it recurses endlessly, give it more stack: pass `stack` to dev_run or exec_cmd, or put a cookie such as \
    \"$STACK:1000000\" into the program.";
/// Parts of the source paths of standard libraries and the SDK, whose code seldom causes a crash.
const TOOLCHAIN_FOLDERS: [&str; 5] = ["/library/core/", "/library/alloc/", "/rustc/", "/include/c++/", "/SDK/"];

impl CrashFrame {
    /// Whether the frame has a source file that is the user's own, and not the toolchain's.
    fn is_user_code(&self) -> bool {
        self.file.as_ref().is_some_and(|file| !TOOLCHAIN_FOLDERS.iter().any(|folder| file.contains(folder)))
    }
}

impl Display for CrashFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.function, &self.module, self.offset, self.address) {
            (Some(function), _, _, _) if self.file.is_some() => write!(f, "{function}")?,
            (Some(function), Some(module), _, _) => write!(f, "{function} of {module}")?,
            (Some(function), None, _, _) => write!(f, "{function}")?,
            (None, Some(module), Some(offset), _) => write!(f, "{module}+{offset:#x}")?,
            (None, Some(module), None, _) => write!(f, "{module}")?,
            (None, None, _, Some(address)) => write!(f, "{address:#010x}")?,
            (None, None, _, None) => write!(f, "an unknown place")?,
        }
        if let Some(file) = &self.file {
            write!(f, " at {file}")?;
        }
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if self.inferred {
            write!(f, " (inferred)")?;
        }
        Ok(())
    }
}

impl CrashDetails {
    /// Writes the one-sentence `summary`. For a stack overflow it also adds a note with advice.
    pub(super) fn summarize(&mut self) {
        if self.stack_overflow {
            let size = self.stack_size.map(|size| format!(" ({size} bytes were not enough)")).unwrap_or_default();
            self.summary = format!("Stack overflow{size}{}.", self.describe_location());
            self.note(MORE_STACK_ADVICE);
            return;
        }

        let trap = match self.trap {
            None if self.registers == Default::default() && self.task.is_none() => "A stack trace with no trap".into(),
            None | Some(Trap::OTHER) => "A trap".into(),
            Some(trap) => format!("{} trap", trap.name()),
        };
        let verb = match self.is_write {
            _ if self.trap == Some(Trap::ISI) => "a jump to",
            Some(true) => "a write to",
            Some(false) => "a read of",
            None => "a use of",
        };
        let is_doubtful = self.origins.fault_address == Some(Origin::GRIM_REAPER) && self.trap != Some(Trap::ISI);
        let remark = |address| {
            if is_doubtful { " (by the Grim Reaper's DAR, which is often wrong)" } else { address_remark(address) }
        };
        let cause = self.fault_address.map(|address| format!(": {verb} {address:#010x}{}", remark(address)));
        self.summary = format!("{trap}{}{}.", cause.unwrap_or_default(), self.describe_location());
    }

    /// The part of the summary that says where it crashed, such as `, in f, called from main`. It prefers user code.
    fn describe_location(&self) -> String {
        // The crashed function's frame comes after those that were inlined into it.
        let crashed_count = self.frames.iter().position(|frame| !frame.inlined).map_or(0, |index| index + 1);
        let (crashed, callers) = self.frames.split_at(crashed_count);
        if let Some(frame) = crashed.iter().find(|frame| frame.is_user_code()) {
            return format!(", in {frame}");
        }

        // After an ISI the first frame is only the target of the bad jump.
        let here = if self.trap == Some(Trap::ISI) { None } else { crashed.last() };
        let mut caller = self.link.iter().chain(callers).find(|frame| frame.is_user_code());
        if caller.is_none() && here.is_none() {
            caller = self.link.as_ref();
        }
        let here = here.map(|frame| format!(", in {frame}")).unwrap_or_default();
        here + &caller.map(|frame| format!(", called from {frame}")).unwrap_or_default()
    }
}

/// A remark on what a fault address suggests, or an empty string.
fn address_remark(address: u32) -> &'static str {
    match address {
        ..NEAR_NULL => " (a null pointer)",
        _ if address.wrapping_sub(REMOVED_NODE) < NEAR_NULL => " (a node that was removed from its list)",
        _ if address.wrapping_sub(FRESH_MEMORY) < NEAR_NULL => " (a pointer from memory that was never set)",
        _ => "",
    }
}

/// The whole report in several lines, for a terminal.
impl Display for CrashDetails {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.summary)?;
        for frame in &self.frames {
            write!(f, "  {frame}{}", if frame.inlined { " (inlined)" } else { "" })?;
            if let (Some(section), Some(offset), None) = (frame.section, frame.offset, frame.line) {
                write!(f, " (section {section} offset {offset:#x})")?;
            }
            match frame.repeated {
                Some(Repeat { frames: 1, times }) => writeln!(f, "\n  ... {times} more times")?,
                Some(Repeat { frames, times }) => writeln!(f, "\n  ... these {frames} frames {times} more times")?,
                None => writeln!(f)?,
            }
        }
        if let Some(task) = &self.task {
            let address = self.task_address.map(|address| format!(" at {address:#010x}")).unwrap_or_default();
            writeln!(f, "  task \"{task}\"{address}")?;
        }
        if let Some(instruction) = &self.instruction {
            writeln!(f, "  instruction {instruction}")?;
        }
        self.write_registers(f)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}

impl CrashDetails {
    /// Writes the known special registers, five to a line, and then the general ones, eight to a line.
    fn write_registers(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = &self.registers;
        let named = [
            ("pc", known.pc),
            ("lr", known.lr),
            ("ctr", known.ctr),
            ("cr", known.cr),
            ("xer", known.xer),
            ("msr", known.msr),
            ("dar", known.dar),
            ("dsisr", known.dsisr),
            ("alert", self.alert_code),
        ];
        let named: Vec<_> =
            named.iter().filter_map(|(name, value)| Some(format!("{name} {:#010x}", (*value)?))).collect();
        for row in named.chunks(5) {
            writeln!(f, "  {}", row.join("  "))?;
        }
        for (row, words) in self.registers.gpr.chunks(8).enumerate() {
            write!(f, "  r{:<2}", row * 8)?;
            words.iter().try_for_each(|word| write!(f, " {word:08x}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}
