//! Multi-assigns, such as `LIBS:`, which stand for several drawers.
//!
//! DOS looks a path up in each drawer in turn, but a lock or a listing shows only the first. Here they are merged as DOS
//! resolves names: of two entries with one name the first counts, and drawers with one name are merged too.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::amiga::charset;
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::{DosError, Explain};
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{Drawer, FileInfo, Files};
use crate::runtime::files;

/// The path as it would be in each drawer of its multi-assign. The list is empty if the path starts with no such
/// assign.
pub fn paths_in_each_drawer(files: &dyn Files, path: &Path) -> Result<Vec<Path>> {
    let assign = path.root();
    let added = files.added_drawers(&assign).or_cannot("find the drawers of", &assign)?;
    if added.is_empty() {
        return Ok(added);
    }
    let first = files.real_path(&assign).or_cannot("reach", &assign)?;
    let rest = &path.as_bytes()[assign.as_bytes().len()..];
    let spell = |drawer: Path| if rest.is_empty() { drawer } else { drawer.join(rest) };
    Ok([first].into_iter().chain(added).map(spell).collect())
}

/// The real paths of all drawers that `path` stands for. `real` is the one that DOS finds, which comes first.
pub fn drawers(files: &dyn Files, path: &Path, real: Path) -> Result<Vec<Path>> {
    let mut drawers = Vec::from([real]);
    let candidates = paths_in_each_drawer(files, path)?;
    if candidates.is_empty() || !is_drawer(files, &drawers[0])? {
        return Ok(drawers);
    }
    for candidate in candidates {
        if is_drawer(files, &candidate)? {
            let real = files.real_path(&candidate).or_cannot("reach", &candidate)?;
            if !drawers.iter().any(|known| known.is_same(&real)) {
                drawers.push(real.shown_as(path));
            }
        }
    }
    Ok(drawers)
}

/// Resolves `path` to the one object that it names in a multi-assign, for deleting or renaming it.
///
/// It fails if several drawers of the assign have the name, since the next one would then appear in its place.
pub fn unambiguous(files: &dyn Files, path: &Path) -> Result<Path> {
    let mut found: Vec<Path> = Vec::new();
    for candidate in paths_in_each_drawer(files, path)? {
        if files::name_exists(files, &candidate) && !found.iter().any(|known| known.is_same(&candidate)) {
            found.push(candidate);
        }
    }
    if found.len() > 1 {
        return Err(ambiguous(path, &found));
    }
    Ok(found.pop().map_or_else(|| path.clone(), |only| only.shown_as(path)))
}

/// The error for deleting or renaming a path that stands for several objects.
pub fn ambiguous(path: &Path, objects: &[Path]) -> Error {
    let objects: Vec<String> = objects.iter().map(|object| text::decode(object.as_bytes())).collect();
    let message = format!("{path} is ambiguous: through its multi-assign it means {}", objects.join(" and "));
    Error::new(ErrorCode::INVALID_PARAMS, message).about(path.to_string()).hint("Name the one that you mean")
}

fn is_drawer(files: &dyn Files, path: &Path) -> Result<bool> {
    match files.examine(path).found() {
        // One of the path's parents is a file.
        Err(DosError::OBJECT_WRONG_TYPE) => Ok(false),
        info => Ok(info.or_cannot("examine", path)?.is_some_and(|info| info.is_drawer())),
    }
}

/// The entries of one or several drawers, listed as one.
pub struct MergedDrawer<'a> {
    files: &'a dyn Files,
    drawers: Vec<Path>,
    /// The index of the drawer that `entries` lists.
    current: usize,
    entries: Drawer<'a>,
    /// The names returned so far, case-folded. It stays empty where there is only one drawer.
    seen: BTreeSet<Vec<u8>>,
}

impl<'a> MergedDrawer<'a> {
    /// Starts listing `drawers`, which must not be empty.
    pub fn open(files: &'a dyn Files, drawers: Vec<Path>) -> Result<Self> {
        let entries = files.list(&drawers[0]).or_cannot("list", &drawers[0])?;
        Ok(Self { files, drawers, current: 0, entries, seen: BTreeSet::new() })
    }

    /// The next entry, with its path in the drawer that really holds it.
    pub fn next_entry(&mut self) -> Result<Option<(Path, FileInfo)>> {
        Ok(self.next_info()?.map(|info| (self.current().join(&info.name), info)))
    }

    /// The drawer that really holds the latest entry.
    pub fn current(&self) -> &Path {
        &self.drawers[self.current]
    }

    /// The next entry without its path, which takes time to make.
    #[inline]
    pub fn next_info(&mut self) -> Result<Option<FileInfo>> {
        loop {
            let drawer = &self.drawers[self.current];
            if let Some(listed) = self.entries.next() {
                let info = listed.or_cannot("list", drawer)?;
                let is_new_name =
                    self.drawers.len() == 1 || self.seen.insert(info.name.iter().copied().map(charset::fold).collect());
                if is_new_name {
                    return Ok(Some(info));
                }
            } else if let Some(next) = self.drawers.get(self.current + 1) {
                self.entries = self.files.list(next).or_cannot("list", next)?;
                self.current += 1;
            } else {
                return Ok(None);
            }
        }
    }

    /// Opens the subdrawer that [`Self::next_entry`] has just returned, merged with those of its name in the later
    /// drawers.
    pub fn open_inner(&self, name: &[u8]) -> Result<Self> {
        Self::open(self.files, below(self.files, &self.drawers[self.current..], name)?)
    }
}

/// The path `relative` in the first of `drawers`, and in each of the others where it is a drawer and not a link.
pub fn below(files: &dyn Files, drawers: &[Path], relative: &[u8]) -> Result<Vec<Path>> {
    let mut found = Vec::from([drawers[0].join(relative)]);
    for path in drawers[1..].iter().map(|drawer| drawer.join(relative)) {
        // `drawers` are real paths, so a path below them differs from its real path only if it leads through a link.
        let is_no_link = || files.real_path(&path).is_ok_and(|real| real.is_same(&path));
        if is_drawer(files, &path)? && is_no_link() {
            found.push(path);
        }
    }
    Ok(found)
}
