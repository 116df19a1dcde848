//! Deciding which paths a file method may touch, and resolving them to real paths.
//!
//! No file method may read or change the daemon's keys and settings, or create a gate file. Assigns, links and letter
//! case give every object many spellings, so [`Guard`] compares real paths: those that DOS gives for a lock.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use protocol::{Error, ErrorCode, Result};

use super::assigns;
use crate::base::dos_error::{DosError, Explain};
use crate::base::path::Path;
use crate::base::places::{CONFIG_DRAWER, config_drawer, home_drawer};
use crate::base::text;
use crate::platform::{FileKind, Files};
use crate::runtime::files::leftovers::Leftover;
use crate::runtime::files::{self, capacity, resolve};
use crate::runtime::worker::Context;

/// The start of the names of gate files. Such a file in the daemon's home opens a gate, ours or MCP-AmigaOS4's.
const GATE_PREFIX: &[u8] = b"ENABLE-";

/// The kind of thing that a path names.
pub enum PathTarget {
    /// Something on a file system.
    Disk(Path),
    /// A handler such as `SER:` or `PIPE:`, which can act or block when it is opened.
    Handler(Path),
}

/// Parses a path that may name a handler. A call that opens one occupies one of the few workers that may block for
/// ever.
pub fn place(context: &mut Context<'_>, parameter: &str, text: &str) -> Result<PathTarget> {
    let path = Path::parse(parameter, text)?;
    if context.os.is_file_system(&path.root()).or_cannot("reach", &path)? {
        capacity::require_whole_names(context.os, &path)?;
        return Ok(PathTarget::Disk(path));
    }
    if context.must_change_nothing() {
        let message = format!("{} is not a file system, so a read-only key or host may not open it", path.root());
        return Err(Error::new(ErrorCode::DENIED, message)
            .about(text)
            .hint("That takes a full key, and a host without read_only"));
    }
    // Even reading changes a handler, since it consumes the bytes.
    context.require_lease_free()?;
    let name = path.clone();
    context.tables(|tables| tables.claims.enter_handler(name))?;
    Ok(PathTarget::Handler(path))
}

/// Parses a path that must be on a file system.
pub fn on_disk(files: &dyn Files, parameter: &str, text: &str) -> Result<Path> {
    let path = Path::parse(parameter, text)?;
    if !files.is_file_system(&path.root()).or_cannot("reach", &path)? {
        let message = format!("{} is not a file system", path.root());
        return Err(Error::invalid(parameter, message).hint("Only fs_read and fs_write work on such a handler"));
    }
    capacity::require_whole_names(files, &path)?;
    Ok(path)
}

/// Keeps file methods away from the daemon's own files. It holds the real paths of their drawers.
pub struct Guard {
    home: Path,
    config: Path,
    /// How the path of a gate file starts.
    gate: Path,
}

impl Guard {
    pub fn new(files: &dyn Files) -> Result<Self> {
        let real = |path: Path| resolve(files, &path).or_cannot("find", &path);
        let home = real(home_drawer())?;
        Ok(Self { gate: home.join(GATE_PREFIX), home, config: real(config_drawer())? })
    }

    /// Whether this real path is one of the daemon's own.
    pub fn covers(&self, real: &Path) -> bool {
        let is_gate = strip_start(real.as_bytes(), self.gate.as_bytes()).is_some();
        is_gate || real.is_within(&self.config) || is_daemons_own(real.split_root().1)
    }

    /// The real path of an object that may be read or written, following links.
    pub fn admit(&self, files: &dyn Files, path: &Path) -> Result<Path> {
        let real = resolve(files, path).or_cannot("reach", path)?;
        refuse_if(self.covers(&real), path)?;
        Ok(real.shown_as(path))
    }

    /// Like [`Self::admit`], but returns a real path for each drawer of a multi-assign.
    pub fn admit_all(&self, files: &dyn Files, path: &Path) -> Result<Vec<Path>> {
        let all = assigns::drawers(files, path, self.admit(files, path)?)?;
        refuse_if(all.iter().any(|real| self.covers(real)), path)?;
        Ok(all)
    }

    /// The real path of a file that is to be replaced. `spelling` is the path as the caller wrote it. Refuses a hard
    /// link, and a spelling that ends in a slash.
    pub fn admit_file(&self, files: &dyn Files, path: &Path, spelling: &str) -> Result<Path> {
        let real = self.admit(files, path)?;
        if spelling.ends_with('/') {
            let message = format!("{spelling} ends in a slash, so it names a drawer and not the file to write");
            return Err(Error::new(ErrorCode::INVALID_PARAMS, message).about(spelling).hint("Add the file's name"));
        }
        // A lock on a hard link names the original. Replacing that would leave the link with the old content.
        let named = path.split().and_then(|(drawer, name)| Some(files.real_path(&drawer).ok()?.join(name)));
        let is_link = named.is_some_and(|named| !named.is_same(&real));
        if is_link && files::entry_of(files, path).is_some_and(|entry| entry.kind == FileKind::File) {
            let message = format!("{path} is a hard link, and replacing it would separate it from its file");
            let hint = "Delete the link and write a file of that name, or write in place with fs_write_chunk";
            return Err(Error::new(ErrorCode::NOT_CAPABLE, message).about(spelling).hint(hint));
        }
        Ok(real)
    }

    /// Checks a name that is to be deleted, renamed or created, with all that lies below it. A link is not followed.
    /// Returns the real path of its drawer, joined with the name.
    pub fn admit_name(&self, files: &dyn Files, path: &Path) -> Result<Path> {
        let Some((drawer, name)) = path.split() else {
            let message = format!("{path} is a volume or an assign, which cannot be deleted or renamed");
            return Err(Error::new(ErrorCode::INVALID_PARAMS, message)
                .about(path.to_string())
                .hint("Name something in it"));
        };
        let named = resolve(files, &drawer).or_cannot("reach", path)?.join(name);
        // Through a multi-assign, DOS may find the name in another drawer than the first.
        let found = files
            .real_path(path)
            .ok()
            .filter(|found| found.split().is_some_and(|(_, found_name)| found_name.eq_ignore_ascii_case(name)));
        // Another volume may hold a system of its own, with its daemon's keys.
        let holds_other_keys = |real: &Path| {
            let other = real.root().join(CONFIG_DRAWER);
            other.is_within(real) && files.examine(&other).is_ok()
        };
        let is_touched = |real: &Path| {
            self.covers(real) || self.config.is_within(real) || self.home.is_within(real) || holds_other_keys(real)
        };
        refuse_if(is_touched(&named) || found.as_ref().is_some_and(is_touched), path)?;
        Ok(named.shown_as(path))
    }
}

/// Whether a path, relative to a volume's root, is where a system booted from that volume keeps its daemon's files.
pub fn is_daemons_own(path: &[u8]) -> bool {
    let in_home =
        strip_start(path, installer_payload::daemon::HOME.as_bytes()).and_then(|rest| rest.strip_prefix(b"/"));
    let is_gate = in_home.is_some_and(|name| strip_start(name, GATE_PREFIX).is_some());
    is_gate || strip_start(path, CONFIG_DRAWER).is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
}

/// What follows `start` in a path that begins with it, in any letter case.
fn strip_start<'p>(path: &'p [u8], start: &[u8]) -> Option<&'p [u8]> {
    let (first, rest) = path.split_at_checked(start.len())?;
    text::same_name(first, start).then_some(rest)
}

/// Whether the name is one that the daemon uses for its temporary files. Nothing may be moved or linked to such a name.
pub fn is_reserved(path: &Path) -> bool {
    path.split_bytes().is_some_and(|(_, name)| Leftover::named(name).is_some())
}

/// Refuses a path that leads through a link to nothing. Use it before DOS opens a path unresolved: opening such a link
/// creates its target, which the guard cannot check beforehand.
pub fn refuse_dangling_link(files: &dyn Files, path: &Path) -> Result<()> {
    let ancestors = core::iter::successors(Some(path.clone()), |path| Some(path.split()?.0));
    let first_missing =
        ancestors.take_while(|ancestor| files.examine(ancestor).is_err_and(DosError::is_not_found)).last();
    let Some(link) = first_missing.filter(|missing| files::entry_of(files, missing).is_some()) else { return Ok(()) };
    let message = format!("{link} is a link to something that does not exist");
    Err(Error::new(ErrorCode::DENIED, message).about(link.to_string()).hint("Delete the link first"))
}

fn refuse_if(is_guarded: bool, path: &Path) -> Result<()> {
    if !is_guarded {
        return Ok(());
    }
    let message = format!("{path} is, or holds, the daemon's own keys, settings or gates");
    Err(Error::new(ErrorCode::DENIED, message).about(path.to_string()).hint("Change those on the Amiga itself"))
}

/// The real path of an object on a file system that may be read or written.
pub fn admit(files: &dyn Files, parameter: &str, text: &str) -> Result<Path> {
    let path = on_disk(files, parameter, text)?;
    Guard::new(files)?.admit(files, &path)
}

/// Like [`admit`], and locks the file for reading. It waits while another call swaps that file.
pub fn admit_to_read(context: &mut Context<'_>, parameter: &str, text: &str) -> Result<Path> {
    let real = admit_settled(context, &on_disk(context.os, parameter, text)?)?;
    context.lock_for_reading(core::slice::from_ref(&real))?;
    Ok(real)
}

/// Like [`Guard::admit`], but safe while another call may be swapping in a replacement of the file.
pub fn admit_settled(context: &mut Context<'_>, path: &Path) -> Result<Path> {
    let os = context.os;
    let guard = Guard::new(os)?;
    context.resolve_settled(path, &|| guard.admit(os, path))
}

/// Claims a file that the call is going to replace, waiting for other writers, and returns its real path.
pub fn claim_file(context: &mut Context<'_>, path: &Path, spelling: &str) -> Result<Path> {
    let os = context.os;
    let guard = Guard::new(os)?;
    let real = context.resolve_settled(path, &|| guard.admit_file(os, path, spelling))?;
    context.claim(&real)?;
    Ok(real)
}
