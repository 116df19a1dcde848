//! Unpacking an archive or an image into a drawer, and copying a tree.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use amiga_media::{MediaEntry, MediaEntryKind};
use protocol::amiga::charset;
use protocol::messages::fs::Copy;
use protocol::messages::installer::{Applied, ApplyLha, CopyTree, TreeCopied};
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::{DosError, Explain};
use crate::base::errors::short_of_memory;
use crate::base::{limits, text};
use crate::runtime::files::replace::FileAttributes;
use crate::runtime::worker::Context;
use crate::services::fs::access;
use crate::services::fs::handlers::{CopyCommandOptions, copy_with};
use crate::services::fs::medium::{OpenMedium, date_of};
use crate::services::fs::tree::GuardedTree;
use crate::services::fs::tree_writer::TreeWriter;

const NAMES_SHOWN: usize = 200;
const ENTRIES_BETWEEN_CHECKS: usize = 64;

pub fn copy_tree(context: &mut Context<'_>, request: CopyTree) -> Result<TreeCopied> {
    let started_ms = context.stop_after(request.timeout_s);
    let names_shown = if request.quiet { 0 } else { NAMES_SHOWN };
    let manner = CopyCommandOptions { enters_drawers: request.all_, clones: request.clone, names_shown };
    let copied = copy_with(context, Copy { src: request.src, dst: request.dst, force: false }, manner)?;
    let duration_s = Millis(context.os.uptime_ms() - started_ms);
    Ok(TreeCopied { src: copied.src, dst: copied.dst, output: copied.output, exit_code: 0, duration_s })
}

pub fn apply_lha(context: &mut Context<'_>, request: ApplyLha) -> Result<Applied> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    let os = context.os;
    let started_ms = context.stop_after(request.timeout_s);
    let tree = GuardedTree::open(os, "dest", &request.dest)?;
    if !os.examine(tree.root()).or_cannot("unpack into", tree.root())?.is_drawer() {
        return Err(DosError::OBJECT_WRONG_TYPE.while_trying("unpack into", tree.root()));
    }
    let mut medium =
        OpenMedium::open_detecting_format(os, &access::admit_to_read(context, "archive", &request.archive)?)?;
    let mut applied = Applied { archive: request.archive, dest: request.dest, ..Applied::default() };
    let entries = survey(context, &mut medium, &tree, &mut applied)?;

    let mut writer = TreeWriter::for_local_source(os, tree, false);
    let written = write(context, &mut medium, &mut writer, &entries, &mut applied);
    let finished = writer.finish(context).and_then(|failures| match failures.into_iter().next() {
        Some(failure) => Err(failure.error),
        None => Ok(()),
    });
    written.and(finished).map_err(|mut error| {
        if applied.files > 0 {
            error.message += &format!("; {} files were unpacked before that", applied.files);
        }
        error
    })?;
    let plural = if applied.files == 1 { "" } else { "s" };
    applied.output = format!("Unpacked {} file{plural} with {} bytes.", applied.files, applied.bytes);
    Ok(Applied { duration_s: Millis(os.uptime_ms() - started_ms), ..applied })
}

/// Lists the entries to write, sorted so that a drawer comes before its contents, and each path only once. A drawer
/// that exists is left out, so that it keeps its own attributes.
fn survey(
    context: &mut Context<'_>,
    medium: &mut OpenMedium<'_>,
    tree: &GuardedTree<'_>,
    applied: &mut Applied,
) -> Result<Vec<MediaEntry>> {
    let os = context.os;
    let name = medium.path.to_string();
    let mut entries = Vec::new();
    let mut count = 0;
    applied.warnings = medium.list_in(crate::base::charset::current(), &mut |entry| {
        count += 1;
        if count > limits::INSTALLED_ENTRIES {
            let message = format!("{name} has more than {} entries", limits::INSTALLED_ENTRIES);
            return Err(Error::new(ErrorCode::FAILED, message).hint("Unpack it with the LhA command"));
        }
        if count.is_multiple_of(ENTRIES_BETWEEN_CHECKS) {
            context.need_memory(limits::TRANSFER_BUDGET)?;
            context.check_abort()?;
        }
        let path = tree.root().join(&entry.path);
        if tree.guard.covers(&path) || access::is_reserved(&path) {
            let message = format!("{name} holds {path}, which is one of the daemon's own files");
            return Err(Error::new(ErrorCode::DENIED, message).about(path.to_string()).hint("Unpack it elsewhere"));
        }
        let is_existing_drawer = matches!(entry.kind, MediaEntryKind::Drawer)
            && tree.exists(&path)?
            && os.examine(&path).is_ok_and(|info| info.is_drawer());
        if !is_existing_drawer {
            entries.try_reserve(1).map_err(|_| short_of_memory())?;
            entries.push(entry);
        }
        Ok(())
    })?;
    if let Some(warning) = sort_and_deduplicate(&mut entries) {
        applied.warnings.push(warning);
    }
    Ok(entries)
}

/// Sorts entries by path, and keeps only the last of those that share one. Returns a warning if that drops a file or
/// link.
fn sort_and_deduplicate(entries: &mut Vec<MediaEntry>) -> Option<String> {
    // The sort is stable, so reversing first puts the newest entry of each name in front.
    entries.reverse();
    entries.sort_by(|left, right| amiga_bulk::compare_paths(&left.path, &right.path, &charset::FOLDED));
    let (mut repeated, mut example) = (0, Vec::new());
    entries.dedup_by(|older, newer| {
        let is_same = text::same_name(&older.path, &newer.path);
        if is_same && !matches!(older.kind, MediaEntryKind::Drawer) {
            repeated += 1;
            example = older.path.to_vec();
        }
        is_same
    });
    if repeated == 0 {
        return None;
    }
    let example = text::decode(&example);
    Some(format!("{repeated} skipped for a later entry of the same name, such as {example}"))
}

/// Writes the entries: first the drawers, then the files and links, and last the drawers' attributes.
fn write<'a>(
    context: &mut Context<'a>,
    medium: &mut OpenMedium<'_>,
    writer: &mut TreeWriter<'a>,
    entries: &[MediaEntry],
    applied: &mut Applied,
) -> Result<()> {
    make_drawers(context, writer, entries)?;
    let total =
        entries.iter().map(|entry| if let MediaEntryKind::File(content) = entry.kind { content.size } else { 0 }).sum();
    for entry in entries {
        context.check_abort()?;
        let path = text::decode(&entry.path);
        match &entry.kind {
            MediaEntryKind::Drawer => {}
            MediaEntryKind::File(content) => {
                writer.file(context, &path, (content.size, &attributes(entry)), &mut |context, file, path| {
                    medium.extract(*content, &mut |piece| {
                        // The destination may be in RAM:.
                        context.need_memory(0)?;
                        file.write(piece).or_cannot("write", path)?;
                        applied.bytes += piece.len() as u64;
                        context.checkpoint(applied.bytes, Some(total))
                    })
                })?;
                applied.files += 1;
            }
            MediaEntryKind::Link(target) => match writer.link(context, &path, &text::decode(target)) {
                // Delete the old entry only after this error, which shows that the volume supports links.
                Err(error) if error.code == ErrorCode::EXISTS => {
                    writer.delete(context, &path)?;
                    writer.link(context, &path, &text::decode(target))?;
                }
                made => made?,
            },
        }
    }
    let mut drawers = entries.iter().rev().filter(|entry| matches!(entry.kind, MediaEntryKind::Drawer));
    drawers.try_for_each(|drawer| writer.update(context, &text::decode(&drawer.path), &attributes(drawer)))
}

/// Makes all drawers, including parents that have no entry of their own. Doing this first finds a link that is in the
/// way before any file is replaced.
fn make_drawers<'a>(context: &mut Context<'a>, writer: &mut TreeWriter<'a>, entries: &[MediaEntry]) -> Result<()> {
    let mut previous_path = Vec::new();
    for entry in entries {
        // Every slash in this path ends the name of a drawer.
        let ending: &[u8] = if matches!(entry.kind, MediaEntryKind::Drawer) { b"/" } else { b"" };
        let path = [&entry.path[..], ending].concat();
        for end in (0..path.len()).filter(|end| path[*end] == b'/') {
            let is_made = previous_path.starts_with(&path[..=end]);
            if !is_made {
                context.check_abort()?;
                writer.drawer(context, &text::decode(&path[..end]))?;
            }
        }
        previous_path = path;
    }
    Ok(())
}

fn attributes(entry: &MediaEntry) -> FileAttributes {
    FileAttributes { protection: entry.protection, comment: entry.comment.to_vec(), date: entry.date.map(date_of) }
}
