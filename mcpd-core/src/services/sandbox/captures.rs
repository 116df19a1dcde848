//! The files in `T:` in which SandboxVM catches what its guests print.
//!
//! When a run ends they are moved to the end of its job's output. There they are bounded and expire as all output does.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::ops::Range;

use protocol::Result;

use super::log;
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::platform::{FileOpenMode, Platform};
use crate::runtime::files::replace;
use crate::runtime::jobs::output;
use crate::runtime::jobs::table::sandboxed::{SandboxCapture, SandboxPlan};
use crate::runtime::worker::Context;
use crate::services::fs::blocks::BlockReader;

/// The capture files of a run, with their sizes. The drawer is listed, because a file that is being written may allow no lock.
fn files(os: &dyn Platform, plan: &SandboxPlan) -> Vec<(Path, u64)> {
    let drawer = Path::from_bytes(b"T:");
    let prefix = format!("sandboxvm-{}.", plan.name);
    let entries = os.list(&drawer).into_iter().flatten().map_while(Result::ok);
    entries
        .filter(|entry| entry.name.starts_with(prefix.as_bytes()))
        .map(|entry| (drawer.join(&entry.name), entry.size))
        .collect()
}

/// The files that a job's guests print into, with their sizes.
pub fn of_job(context: &mut Context<'_>, id: u32) -> Vec<(Path, u64)> {
    let plan = context.tables(move |tables| tables.jobs.plan(id));
    plan.map(|plan| files(context.os, &plan)).unwrap_or_default()
}

/// Moves the captures of each run whose process has ended into its job's output. Only then does the job end.
pub fn collect(context: &mut Context<'_>) {
    let os = context.os;
    for (id, plan, job_files) in context.tables(|tables| tables.jobs.uncollected()) {
        let output = job_files.output.clone();
        // In the job's text, all of SandboxVM's own errors come before the captures.
        let errors = job_files.measure(context, true).map_or(0, |printed| printed.sizes().errors);
        os.debug_line(&log::mark(&plan.name, log::END));
        // The output was write-protected if the run printed too much. If this fails, so does appending, which is reported.
        let _ = output::allow_writes(os, &output);
        let mut found = files(os, &plan);
        let mut captures = Vec::new();
        let mut to_delete = Vec::new();
        for guest in 0..plan.programs.len() {
            for ending in [".out", ".err"] {
                // A capture's name has the guest's index, or in a run of one guest perhaps none.
                let own = format!(".{guest}{ending}");
                let plain = format!("{}{ending}", plan.name);
                let is_its = |(path, _): &mut (Path, u64)| {
                    [&own, &plain].iter().any(|ending| path.as_bytes().ends_with(ending.as_bytes()))
                };
                for (path, _) in found.extract_if(.., is_its) {
                    let guest = if plan.is_batch { guest } else { 0 };
                    let range = append(os, &path, &output).ok().map(|range| range.start + errors..range.end + errors);
                    captures.push(SandboxCapture { path: path.to_string(), guest, is_error: ending == ".err", range });
                    to_delete.push(path);
                }
            }
        }
        to_delete.extend(found.into_iter().map(|(path, _)| path));
        let mut undeleted = Vec::new();
        for path in to_delete {
            if replace::discard(os, &path).is_err() {
                undeleted.push(path);
            }
        }
        context.tables(move |tables| {
            tables.jobs.delete_later(undeleted);
            tables.jobs.note_captures(id, captures);
        });
    }
}

/// Appends a capture to the job's output file, and returns where entry lies there.
fn append(os: &dyn Platform, capture: &Path, output: &Path) -> Result<Range<u64>> {
    let mut blocks = BlockReader::open(os, capture, u64::MAX)?;
    let mut file = os.open(output, FileOpenMode::Update).or_cannot("open", output)?;
    let start = file.size().and_then(|size| file.seek(size).map(|()| size)).or_cannot("write", output)?;
    let mut end = start;
    while let Some(block) = blocks.next_block()? {
        file.write(block).or_cannot("write", output)?;
        end += block.len() as u64;
    }
    file.close().or_cannot("write", output)?;
    Ok(start..end)
}
