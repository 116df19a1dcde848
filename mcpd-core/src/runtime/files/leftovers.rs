//! Recognising and deleting the temporary files that replacing a file leaves beside it.
//!
//! Normally a note in [`pending`](super::pending) tracks such a leftover. A note holds a path, so it loses track when
//! another program copies or renames the drawer. Those leftovers are found when their drawer is listed.

use alloc::vec::Vec;

use super::replace::{Neighbours, PREFIX, discard};
use crate::base::dos_error::DosResult;
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::{FileInfo, Files};

/// The number of hexadecimal digits after the prefix of a leftover's name.
const FINGERPRINT_DIGITS: usize = 16;

/// The kind of a leftover file, which the ending of its name shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leftover {
    /// `.new`: content that was being written, and may be resumed.
    Partial,
    /// `.old`: the old version, renamed to free its name. It is the only copy until the new version has that name.
    SetAside,
    /// `.000` to `.999`: an old version that a program had open.
    OldVersion,
}

impl Leftover {
    /// The kind of leftover that has this name, or `None` for a user's file, even one that starts with `.mcpd-`.
    pub fn named(name: &[u8]) -> Option<Self> {
        let (prefix, rest) = name.split_at_checked(PREFIX.len())?;
        let (digits, ending) = rest.split_at_checked(FINGERPRINT_DIGITS)?;
        if !prefix.eq_ignore_ascii_case(PREFIX.as_bytes()) || !digits.iter().all(u8::is_ascii_hexdigit) {
            return None;
        }
        match ending.to_ascii_lowercase().as_slice() {
            b".new" => Some(Self::Partial),
            b".old" => Some(Self::SetAside),
            [b'.', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] => Some(Self::OldVersion),
            _ => None,
        }
    }
}

/// Whether partial content is too old to be kept for resuming.
pub fn has_expired(files: &dyn Files, partial: &FileInfo) -> bool {
    is_expired_age(files.now().minutes() - partial.date.minutes())
}

/// Whether a partial file of this age has expired. The age is negative if the clock has been put back.
fn is_expired_age(minutes: i64) -> bool {
    minutes.abs() >= limits::PARTIAL_MINUTES
}

/// Deletes the leftovers in a drawer that nothing needs. Nobody may be writing there.
pub fn sweep(files: &dyn Files, drawer: &Path) -> DosResult<()> {
    for (leftover, info) in find(files, drawer)? {
        let path = drawer.join(&info.name);
        let is_needed = is_only_copy(files, &path) || (leftover == Leftover::Partial && !has_expired(files, &info));
        if !is_needed {
            // One that is still open has to wait for the next sweep.
            let _ = discard(files, &path);
        }
    }
    Ok(())
}

/// Whether `path` is an `.old` file whose new version never got the original name. This lists the whole drawer.
pub fn is_only_copy(files: &dyn Files, path: &Path) -> bool {
    let Some((drawer, name)) = path.split() else { return false };
    if Leftover::named(name) != Some(Leftover::SetAside) {
        return false;
    }

    // The original name cannot be recovered from its fingerprint, so each entry is tested.
    let is_new_version =
        |info: FileInfo| Neighbours::of(&drawer.join(&info.name)).is_ok_and(|neighbours| neighbours.old.is_same(path));
    let Ok(entries) = files.list(&drawer) else { return true };
    !entries.map_while(Result::ok).any(is_new_version)
}

/// Deletes the leftovers in a drawer that is itself to be deleted, except the only copy of a file.
pub fn discard_all(files: &dyn Files, drawer: &Path) -> DosResult<()> {
    for (_, info) in find(files, drawer)? {
        let path = drawer.join(&info.name);
        if !is_only_copy(files, &path) {
            discard(files, &path)?;
        }
    }
    Ok(())
}

/// Lists the leftovers in a drawer.
fn find(files: &dyn Files, drawer: &Path) -> DosResult<Vec<(Leftover, FileInfo)>> {
    let mut found = Vec::new();
    for info in files.list(drawer)? {
        let info = info?;
        if let Some(leftover) = Leftover::named(&info.name) {
            found.push((leftover, info));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_names_are_the_daemons() {
        let named = |name: &str| Leftover::named(name.as_bytes());
        assert_eq!(named(".mcpd-0123456789abcdef.new"), Some(Leftover::Partial));
        assert_eq!(named(".MCPD-0123456789ABCDEF.OLD"), Some(Leftover::SetAside));
        assert_eq!(named(".mcpd-0123456789abcdef.042"), Some(Leftover::OldVersion));
        for name in [".mcpd-notes", ".mcpd-", ".mcpd-0123456789abcdef.txt", ".mcpd-notes-of-my-days.new"] {
            assert_eq!(named(name), None, "{name}");
        }
    }

    #[test]
    fn partial_content_is_kept_for_24_hours() {
        assert_eq!([-1440, -1439, 1439, 1440].map(is_expired_age), [true, false, false, true]);
    }
}
