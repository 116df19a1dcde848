//! Reading the kernel's debug buffer. AmigaOS has no function for that, so a job runs `C:DumpDebugBuffer`.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use amiga_bulk::text::Finder;
use memchr::memmem;
use protocol::amiga::charset;
use protocol::messages::exec::Run;
use protocol::messages::sys::{DebugRing, GetDebugRing, RingVerdict};
use protocol::{Error, ErrorCode, Result};

use crate::base::errors::check_range;
use crate::base::return_codes::RETURN_ERROR;
use crate::base::{limits, text};
use crate::runtime::dispatch::Later;
use crate::runtime::jobs::table::Purpose;
use crate::runtime::worker::{Awaited, Context};
use crate::services::exec;

const COMMAND: &str = "C:DumpDebugBuffer";
const TIMEOUT_MS: u64 = 30_000;
/// The start of a probe line, which the daemon writes to test whether the buffer still accepts text.
const PROBE: &str = "[MCPd] probe ";

/// Which lines of the buffer the caller wants.
struct RingQuery {
    max_lines: usize,
    /// The text that a line must contain, case-folded.
    wanted: Vec<u8>,
}

pub fn debug_ring(context: &mut Context<'_>, request: GetDebugRing) -> Result<Later<DebugRing>> {
    let max_lines = check_range("max_lines", request.max_lines, 1..=10_000)? as usize;
    let wanted = folded(&text::encode("contains", request.contains.as_deref().unwrap_or_default())?);
    RingQuery { max_lines, wanted }.dump(context, None)
}

impl RingQuery {
    /// Dumps the buffer and replies. To learn whether it is complete, this writes a probe line and dumps it again;
    /// `probe` is that line in the second round.
    ///
    /// A probe uses up buffer space for good. So none is written while the previous one is still the last line: any
    /// later text would have got in, at least in part.
    fn dump(self, context: &mut Context<'_>, probe: Option<String>) -> Result<Later<DebugRing>> {
        let job = exec::start(context, Run { command: COMMAND.into(), ..Run::default() }, Purpose::Own)?;
        Ok(Later::after(Awaited::Job(job), TIMEOUT_MS, move |context| {
            let (dump, raw_size) = collect(context, job)?;
            let ends_in_probe =
                lines(&dump).next_back().is_some_and(|line| line.starts_with(PROBE.as_bytes()) && line.ends_with(b"."));
            let is_complete = match probe {
                Some(probe) => memmem::find(&dump, probe.as_bytes()).is_some(),
                None if ends_in_probe => true,
                None => {
                    let probe = format!("{PROBE}{:x}.", context.os.uptime_ms());
                    context.os.debug_line(&probe);
                    return self.dump(context, Some(probe));
                }
            };
            let captured_at = context.os.now().iso().unwrap_or_default();
            Ok(Later::Now(DebugRing { captured_at, ..self.answer(&dump, raw_size, is_complete) }))
        }))
    }

    /// Builds the reply from the last lines of `dump` that match.
    fn answer(&self, dump: &[u8], raw_size: u64, is_complete: bool) -> DebugRing {
        // The finder folds only ASCII, so for other text the line is folded first.
        let finder = (!self.wanted.is_empty()).then(|| Finder::new(&self.wanted, true));
        let is_ascii = self.wanted.is_ascii();
        let is_wanted = |line: &[u8]| match &finder {
            Some(finder) if is_ascii => finder.find(line).is_some(),
            Some(finder) => finder.find(&folded(line)).is_some(),
            None => true,
        };
        let is_shown = |line: &&[u8]| !line.starts_with(PROBE.as_bytes()) && is_wanted(line);
        let mut shown = lines(dump).filter(is_shown).rev();
        let mut lines: Vec<String> = shown.by_ref().take(self.max_lines).map(printable).collect();
        lines.reverse();
        let note = "The buffer is full, or the kernel writes to the serial port, so what is missing here may still have \
                    happened. Capture the serial port instead.";
        DebugRing {
            verdict: if is_complete { RingVerdict::COMPLETE } else { RingVerdict::CANNOT_TELL },
            note: (!is_complete).then(|| note.into()),
            truncated: shown.next().is_some() || raw_size > dump.len() as u64,
            lines,
            raw_size,
            ..DebugRing::default()
        }
    }
}

fn lines(dump: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    dump.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end)
}

fn folded(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().map(charset::fold).collect()
}

fn printable(line: &[u8]) -> String {
    let text = text::decode(line);
    if memchr::memchr2(0, b'\r', line).is_some() { text.replace(['\0', '\r'], "") } else { text }
}

/// The offset and length of the part that is read of a dump of this size.
fn part_to_read(size: u64) -> (u64, u64) {
    let length = size.min(limits::DEBUG_RING);
    (size - length, length)
}

/// Returns the end of the dump job's output and the size of all of it, and removes the job.
fn collect(context: &mut Context<'_>, job: u32) -> Result<(Vec<u8>, u64)> {
    let (status, files) =
        context.tables(move |tables| tables.jobs.status(job).map(|status| (status, tables.jobs.files(job))))?;
    let Some(exit_code) = status.job.0.exit_code else {
        context.check_abort()?;
        let message = format!("{COMMAND} has not ended; it is job {job}");
        return Err(Error::new(ErrorCode::BUSY, message).hint("See exec_status, and try again"));
    };

    let read = files.clone().measure(context, true).and_then(|printed| {
        let size = printed.sizes().total();
        let (offset, length) = part_to_read(size);
        context.need_memory(4 * length)?;
        Ok((printed.read(context.os, offset, length)?, size))
    });
    files.delete(context.os);
    context.tables(move |tables| tables.jobs.remove(job));

    let (dump, size) = read?;
    if exit_code >= RETURN_ERROR {
        let message = format!("{COMMAND} failed: {}", printable(&dump[..dump.len().min(200)]).trim_end());
        return Err(Error::new(ErrorCode::NOT_CAPABLE, message).hint("Restore that command from the AmigaOS CD"));
    }
    Ok((dump, size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_mib_of_a_dump_is_read() {
        let query = RingQuery { max_lines: 1, wanted: Vec::new() };
        for more in [0, 1] {
            let size = (1 << 20) + more;
            assert_eq!(part_to_read(size), (more, 1 << 20));
            assert_eq!(query.answer(&b"x".repeat(1 << 20), size, true).truncated, more == 1);
        }
    }
}
