//! Changes the files that the boot needs, in such a way that the machine still starts if the power fails at any point.
//!
//! Replacing a file leaves it missing between two renames. The daemon repairs that at its start, which is no help for
//! the files that start the daemon. So new lines are appended in place. During any other change, the other start script
//! holds a few "repair lines", which put a spare copy in place at the next boot.
//!
//! `ChangeFileSize` has hung on real machines, so no file is ever shortened. The repair lines are overwritten with
//! spaces instead, and the next change reuses that space.

use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use installer_payload::daemon::START_LINES;
use memchr::memmem;
use protocol::Result;
use protocol::amiga::protection::EXDF_SCRIPT;

use super::{SEQUENCE, START_SCRIPTS, ensure_file, is_protected, path, read_script, start_lines};
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::platform::{FileOpenMode, Platform};
use crate::runtime::files::{self, replace};

pub const WATCHDOG: &str = "SYS:System/MCPd/MCPd-Watchdog";
const REPAIR_BEGIN: &str = ";BEGIN MCPd repair\n";
const REPAIR_END: &str = ";END MCPd repair\n";

/// Makes one of the start scripts have this text. Returns whether it had to change.
pub fn write_start_script(os: &dyn Platform, name: &str, text: &[u8]) -> Result<bool> {
    let Some(old) = read_script(os, name)? else { return ensure_file(os, &path(name), text, Some(EXDF_SCRIPT)) };
    match text.strip_prefix(old.as_slice()) {
        Some([]) => return Ok(false),
        Some(added) => write_at(os, name, old.len(), added)?,
        None if can_repair(os, repairer_of(name))? => {
            replace_with_repair(os, name, text, name, &format!("Execute {name}"))?;
        }
        // Repair lines are not possible, so overwrite it in place. The file is never missing this way, but a shorter
        // text has to be padded with a blank line.
        None => {
            let padding = old.len().saturating_sub(text.len());
            write_at(os, name, 0, &[text, &blank_line(padding)[..padding]].concat())?;
        }
    }
    Ok(true)
}

/// Makes the watchdog have this text, and returns whether it had to change. `started_by` is the start script that runs
/// it, if one does.
pub fn write_watchdog(os: &dyn Platform, text: &[u8], started_by: Option<&str>) -> Result<bool> {
    let replaces_other_text = read_script(os, WATCHDOG)?.is_some_and(|old| old != text);
    match started_by {
        Some(script) if replaces_other_text => {
            let start = START_LINES.lines().last().unwrap_or_default();
            replace_with_repair(os, WATCHDOG, text, script, start)?;
            os.set_protection(&path(WATCHDOG), EXDF_SCRIPT).or_cannot("protect", &path(WATCHDOG))?;
            Ok(true)
        }
        _ => ensure_file(os, &path(WATCHDOG), text, Some(EXDF_SCRIPT)),
    }
}

/// Removes the repair lines and spare copies of a change that was cut short.
pub fn clean_up(os: &dyn Platform) -> Result<()> {
    for script in START_SCRIPTS {
        remove_repair_lines(os, script)?;
    }
    for name in [START_SCRIPTS[0], START_SCRIPTS[1], WATCHDOG] {
        let spare = spare_of(name);
        replace::discard(os, &spare).or_cannot("delete", &spare)?;
    }
    Ok(())
}

/// The other start script, which holds the repair lines while `script`, or a file that it runs, is replaced.
fn repairer_of(script: &str) -> &'static str {
    if script == START_SCRIPTS[0] { START_SCRIPTS[1] } else { START_SCRIPTS[0] }
}

/// Whether lines can be added to the end of this script, and would run.
fn can_repair(os: &dyn Platform, repairer: &str) -> Result<bool> {
    let text = read_script(os, repairer)?.unwrap_or_default();
    Ok(!is_protected(os, &path(repairer)) && !start_lines::has_exit(&text))
}

fn spare_of(name: &str) -> Path {
    path(&format!("{name}.mcpd-spare"))
}

/// Replaces the file `name` under the protection of repair lines. The boot needs it in the start script `needed_by`.
///
/// `start` is the command that runs the file. The repair lines include it if the boot may reach them after `needed_by`.
fn replace_with_repair(os: &dyn Platform, name: &str, text: &[u8], needed_by: &str, start: &str) -> Result<()> {
    let repairer = repairer_of(needed_by);
    let new_bits = (name == WATCHDOG).then_some(EXDF_SCRIPT);
    if is_protected(os, &path(repairer)) {
        return ensure_file(os, &path(name), text, new_bits).map(drop);
    }
    let spare = spare_of(name);
    ensure_file(os, &spare, text, Some(EXDF_SCRIPT))?;
    let sequence = read_script(os, SEQUENCE)?.unwrap_or_default();
    let late_start = if runs_before(&sequence, repairer, needed_by) { "" } else { start };
    let lines =
        format!("{REPAIR_BEGIN}If NOT EXISTS {name}\nRename >NIL: {spare} {name}\n{late_start}\nEndIf\n{REPAIR_END}");
    add_repair_lines(os, repairer, lines.as_bytes())?;

    let replaced = ensure_file(os, &path(name), text, new_bits);
    // A failure that has left the file missing needs the repair lines.
    if os.examine(&path(name)).is_ok() {
        clean_up(os)?;
    }
    replaced.map(drop)
}

/// Whether the boot script `sequence` runs both scripts, and `first` before `second`.
fn runs_before(sequence: &[u8], first: &str, second: &str) -> bool {
    let line_of = |script: &str| start_lines::first_mention(sequence, script.trim_start_matches("S:").as_bytes());
    matches!((line_of(first), line_of(second)), (Some(first), Some(second)) if first < second)
}

fn add_repair_lines(os: &dyn Platform, script: &str, lines: &[u8]) -> Result<()> {
    let Some(text) = read_script(os, script)? else {
        return ensure_file(os, &path(script), lines, Some(EXDF_SCRIPT)).map(drop);
    };
    let (offset, bytes) = placed_at_end(&text, lines);
    write_at(os, script, offset, &bytes)
}

/// The offset and the bytes to write so that a script ends with `lines`.
///
/// A last line of spaces, left by earlier repair lines, is overwritten.
pub(crate) fn placed_at_end(script: &[u8], lines: &[u8]) -> (usize, Vec<u8>) {
    let Some(before_line_end) = script.strip_suffix(b"\n") else {
        return (script.len(), [b"\n", lines].concat());
    };
    let last_line = before_line_end.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    if last_line.len() < REPAIR_BEGIN.len() || last_line.iter().any(|byte| *byte != b' ') {
        return (script.len(), lines.into());
    }
    // The lines go at the very end of the blank line, so that it is still a single line once they are blanked again.
    let blank_length = last_line.len() + 1;
    (script.len() - blank_length.min(lines.len()), lines.into())
}

/// Overwrites a script's repair lines with spaces, or deletes the script if it has nothing else.
fn remove_repair_lines(os: &dyn Platform, script: &str) -> Result<()> {
    let text = read_script(os, script)?.unwrap_or_default();
    let Some(lines) = repair_lines_in(&text) else { return Ok(()) };
    if lines.len() == text.len() {
        return os.delete(&path(script)).or_cannot("delete", &path(script));
    }
    write_at(os, script, lines.start, &blank_line(lines.len()))
}

/// The byte range of our repair lines in a script.
pub(crate) fn repair_lines_in(script: &[u8]) -> Option<Range<usize>> {
    let start = memmem::find(script, REPAIR_BEGIN.as_bytes())?;
    let length = memmem::find(&script[start..], REPAIR_END.as_bytes())? + REPAIR_END.len();
    Some(start..start + length)
}

/// Spaces and a line end, `length` bytes in all, but at least the line end.
fn blank_line(length: usize) -> Vec<u8> {
    let mut line = alloc::vec![b' '; length.saturating_sub(1)];
    line.push(b'\n');
    line
}

/// Writes into a script in place, and flushes. A partial write is overwritten with spaces, since it would be half a
/// command.
fn write_at(os: &dyn Platform, script: &str, offset: usize, bytes: &[u8]) -> Result<()> {
    let script = path(script);
    let write = |bytes: &[u8]| {
        let mut file = os.open(&script, FileOpenMode::Existing)?;
        file.seek(offset as u64)?;
        file.write(bytes)?;
        file.close()
    };
    if let Err(error) = write(bytes) {
        let written = os.examine(&script).map_or(0, |info| info.size as usize).saturating_sub(offset).min(bytes.len());
        if written > 0 {
            let _ = write(&blank_line(written));
        }
        return Err(error.while_trying("write", &script));
    }
    files::flush(os, &files::resolve(os, &script).or_cannot("find", &script)?).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds repair lines around this much text to a script, and blanks them again.
    fn after_a_repair(script: &[u8], length: usize) -> Vec<u8> {
        let lines = format!("{REPAIR_BEGIN}{}\n{REPAIR_END}", "x".repeat(length));
        let (offset, bytes) = placed_at_end(script, lines.as_bytes());
        assert!(offset + bytes.len() >= script.len(), "the lines end the script");
        let mut script = [&script[..offset], &bytes].concat();
        let found = repair_lines_in(&script).unwrap();
        script[found.clone()].copy_from_slice(&blank_line(found.len()));
        script
    }

    #[test]
    fn repairs_leave_one_blank_line_and_the_rest_as_it_was() {
        for script in [&b"Echo a\n"[..], b"Echo a", b"Echo a\r\n\n", b"Echo a\n  \n"] {
            let once = after_a_repair(script, 50);
            assert!(once.starts_with(script) && once[script.len()..].trim_ascii().is_empty());
            assert_eq!(after_a_repair(&once, 50), once);
            assert_eq!(after_a_repair(&once, 10), once);
            assert_eq!(after_a_repair(&once, 70), after_a_repair(script, 70));
        }
    }

    #[test]
    fn the_order_of_the_start_scripts_is_read_from_the_boot_script() {
        let [network, user] = START_SCRIPTS;
        let sequence = b"; Network-Startup comes later\nExecute s:user-startup\nRun Execute S:Network-Startup\n";
        assert!(runs_before(sequence, user, network));
        assert!(!runs_before(sequence, network, user));
        assert!(!runs_before(b"Execute S:User-Startup\n", user, network));
    }
}
