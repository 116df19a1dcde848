//! The `fs` methods. Names are taken literally: nothing here goes through a shell or expands a pattern.

mod appending;
mod copying;
mod deleting;
mod deltas;
mod editing;
mod encodings;
pub(crate) mod lines;
mod listing;
mod pages;
mod pieces;
mod reading;
mod searching;
mod trees;
mod undoing;
mod writing;

use alloc::string::ToString;
use alloc::vec::Vec;

pub use appending::{write_chunk, write_in_place};
pub use copying::{CopyCommandOptions, copy, copy_with};
pub use deleting::delete;
pub use deltas::{read_ranges, signatures};
pub use editing::edit;
pub use encodings::{charset, encoding};
pub use lines::read_text;
pub use listing::{DrawerToList, stat};
pub use pages::list;
use protocol::messages::fs::{
    Done, MakeDir, Protect, Protected, Rename, Renamed, SetComment, SetDate, Stat, Status, Sync, Synced,
};
use protocol::{Error, Result};
pub use reading::{hash, read};
pub use searching::search;
pub use trees::{hash_tree, list_tree, read_tree, write_tree};
pub use undoing::{history, undo};
pub use writing::{partial, patch, put, write};

use protocol::amiga::date::DateStamp;
use protocol::amiga::protection;

use super::access::{self, Guard};
use super::assigns;
use crate::base::dos_error::{DosError, Explain};
use crate::base::path::Path;
use crate::base::{text, unix_habits};
use crate::platform::Files;
use crate::runtime::files::{self, pending};
use crate::runtime::tables::file_locks::LockAccess;
use crate::runtime::worker::Context;

pub fn makedir(context: &mut Context<'_>, request: MakeDir) -> Result<Done> {
    let os = context.os;
    // In a multi-assign, DOS would look for the new drawer's parent only in the first drawer.
    let path = access::admit(os, "path", &request.path)?;
    if request.parents {
        make_parents(os, &path)?;
    } else if let Err(dos_error) = files::make_drawer(os, &path) {
        let error = dos_error.while_trying("make the drawer", &path);
        let hint = "Pass parents: true to make the drawers above it too";
        return Err(if dos_error.is_not_found() { error.hint(hint) } else { error });
    }
    Ok(Done { path: request.path, ok: true })
}

/// Makes a drawer and its parents. `.` and `..` are ordinary names to DOS, but nobody means to make those.
fn make_parents(os: &dyn Files, drawer: &Path) -> Result<()> {
    if unix_habits::has_dot_step(&drawer.to_string()) && os.examine(drawer).is_err() {
        return Err(DosError::DIR_NOT_FOUND.while_trying("make the drawer", drawer));
    }
    files::make_drawers(os, drawer)
}

pub fn rename(context: &mut Context<'_>, request: Rename) -> Result<Renamed> {
    let os = context.os;
    let source = access::on_disk(os, "src", &request.src)?;
    let from = assigns::unambiguous(os, &source)?;
    let to = rename_destination(os, &source, &from, access::on_disk(os, "dst", &request.dst)?)?;
    let guard = Guard::new(os)?;
    let (real_from, real_to) = (guard.admit_name(os, &from)?, guard.admit_name(os, &to)?);
    if access::is_reserved(&to) {
        return Err(
            Error::invalid("dst", "That name is reserved for the daemon's own temporary files").hint("Choose another")
        );
    }

    context.lock_files(LockAccess::Write, Vec::from([real_from.clone(), real_to.clone()]))?;
    context.begin_swap();
    let is_drawer = os.examine(&from).is_ok_and(|info| info.is_drawer());
    // Read the notes on unfinished replacements before renaming, since a note in T: counts only while its path is real.
    let notes = if is_drawer { pending::notes(os) } else { Vec::new() };
    if request.dst.ends_with('/') && os.examine(&from).is_ok_and(|info| !info.is_drawer()) {
        return Err(Error::invalid("dst", "`dst` ends in a slash, so it names a drawer").hint("Add the file's name"));
    }
    os.rename(&from, &to).map_err(|error| match error {
        DosError::OBJECT_EXISTS => error.while_trying("rename to", &to),
        _ if error.is_not_found() && os.examine(&from).is_ok() => error.while_trying("rename to", &to),
        _ => error.while_trying("rename", &from),
    })?;
    pending::follow_rename(os, notes, &real_from, &real_to);
    Ok(Renamed { src: request.src, dst: request.dst, ok: true })
}

/// The path to rename to. `found` is where `source` really is: in a multi-assign, an object that only changes its name
/// stays in that drawer.
fn rename_destination(files: &dyn Files, source: &Path, found: &Path, destination: Path) -> Result<Path> {
    let (Some((old_drawer, _)), Some((new_drawer, name))) = (source.split(), destination.split()) else {
        return Ok(destination);
    };
    let drawer = match found.split() {
        Some((own_drawer, _)) if old_drawer.is_same(&new_drawer) => own_drawer,
        _ => files::resolve(files, &new_drawer).or_cannot("reach", &destination)?,
    };
    Ok(drawer.join(name).shown_as(&destination))
}

/// Returns the real path of an object whose attributes are to change. A file is claimed first, since a replacement that
/// is under way would undo the change.
fn claim_attributes(context: &mut Context<'_>, path: &str) -> Result<Path> {
    let real = access::admit_settled(context, &access::on_disk(context.os, "path", path)?)?;
    if !context.os.examine(&real).is_ok_and(|info| info.is_drawer()) {
        context.claim(&real)?;
    }
    Ok(real)
}

pub fn protect(context: &mut Context<'_>, request: Protect) -> Result<Protected> {
    let Protect { path, bits } = request;
    let real = claim_attributes(context, &path)?;
    context.os.set_protection(&real, bits).or_cannot("protect", &real)?;
    Ok(Protected { path, bits, ok: true, protection: protection::letters(bits) })
}

pub fn set_comment(context: &mut Context<'_>, request: SetComment) -> Result<Status> {
    let real = claim_attributes(context, &request.path)?;
    let comment = text::encode_c("comment", &request.comment)?;
    context.os.set_comment(&real, &comment).or_cannot("set the comment of", &real)?;
    stat(context, Stat { path: request.path })
}

pub fn set_date(context: &mut Context<'_>, request: SetDate) -> Result<Status> {
    let real = claim_attributes(context, &request.path)?;
    let date = request.date.map_or(Some(context.os.now()), |text| DateStamp::parse_iso(&text)).ok_or_else(|| {
        Error::invalid("date", "`date` is not a date that an Amiga can store")
            .hint("Write it as 2026-12-25T18:30:00, from 1978 on, in the Amiga's local time and without a zone")
    })?;
    context.os.set_date(&real, date).or_cannot("set the date of", &real)?;
    stat(context, Stat { path: request.path })
}

pub fn sync(context: &mut Context<'_>, request: Sync) -> Result<Synced> {
    let path = access::on_disk(context.os, "path", &request.path)?;
    // A link or an assign may lead to another volume.
    let real = files::resolve(context.os, &path).or_cannot("reach", &path)?;
    Ok(Synced { flushed: files::flush(context.os, &real)?, path: request.path })
}
