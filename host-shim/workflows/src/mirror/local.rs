//! Reading a tree of this computer.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use fleet_client::local_access;
use fleet_client::local_files::local_error;
use protocol::messages::fs::{TreeEntry, TreeKind};
use protocol::tree::{self, LeftOut};
use protocol::{Error, Result};
use tokio_util::sync::CancellationToken;
use unicode_normalization::UnicodeNormalization;

use super::names::{self, GIT, LONGEST_PATH, PARTIAL, SIDECAR};
use super::side::{self, Extent, Node, Side, Single};
use super::sidecar::Sidecar;

const FAULTS_SHOWN: usize = 10;

/// A tree of this computer.
#[derive(Default)]
pub struct LocalTree {
    pub side: Side,
    /// One for each folder that was read, by its key.
    pub sidecars: BTreeMap<String, Sidecar>,
    /// Partial files that a mirror has left.
    pub stale_partials: Vec<PathBuf>,
}

struct Scan<'a> {
    /// The top as the caller spelt it, and its real path.
    given_top: &'a Path,
    top: &'a Path,
    extent: &'a Extent,
    is_source: bool,
    /// Whether something below the top is closed to the caller, so that each entry has to be checked.
    has_closed_places: bool,
    side: Side,
    sidecars: BTreeMap<String, Sidecar>,
    stale_partials: Vec<PathBuf>,
    /// Folders still to read, with their Amiga paths.
    waiting: Vec<(PathBuf, String)>,
    faults: Vec<String>,
}

/// A destination need not exist.
pub fn scan(top: &Path, extent: &Extent, cancel: &CancellationToken) -> Result<LocalTree> {
    let is_source = extent.is_source();
    match &extent.single {
        Some(single) => local_access::check(&single.host)?,
        None if is_source => local_access::check(top)?,
        // The Amiga chooses the names that are made in a destination.
        None => local_access::check_tree(top)?,
    }
    let has_closed_places = local_access::check_tree(top).is_err();
    let side = Side::new(extent.charset.unwrap_or_default());
    let real = match fs::canonicalize(top) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !is_source => {
            return Ok(LocalTree { side, ..LocalTree::default() });
        }
        real => real.map_err(|error| local_error("read", top, &error))?,
    };
    let mut scan = Scan {
        given_top: top,
        top: &real,
        extent,
        is_source,
        has_closed_places,
        side,
        sidecars: BTreeMap::new(),
        stale_partials: Vec::new(),
        waiting: Vec::new(),
        faults: Vec::new(),
    };
    match &extent.single {
        Some(single) => scan.single(top, single)?,
        None => scan.waiting.push((top.into(), String::new())),
    }
    while let Some((folder, path)) = scan.waiting.pop() {
        if cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        match entries_of(&folder) {
            Ok(entries) => scan.folder(&folder, &path, entries)?,
            Err(error) if path.is_empty() => return Err(local_error("list", top, &error)),
            Err(error) => scan.side.leave_out(&path, LeftOut::Unreadable(local_error("list", &folder, &error).message)),
        }
    }
    if scan.faults.is_empty() {
        return Ok(LocalTree { side: scan.side, sidecars: scan.sidecars, stale_partials: scan.stale_partials });
    }
    let more = scan.faults.len().saturating_sub(FAULTS_SHOWN);
    let more = if more > 0 { format!("; and {more} more") } else { String::new() };
    scan.faults.truncate(FAULTS_SHOWN);
    Err(Error::invalid("local_path", format!("Some names cannot be on an Amiga: {}{more}", scan.faults.join("; ")))
        .hint("Nothing was changed. Rename them, or leave them out with `exclude`"))
}

fn entries_of(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

impl Scan<'_> {
    fn single(&mut self, folder: &Path, single: &Single) -> Result<()> {
        let (mut sidecar, path) = (self.sidecar_of(folder)?, &single.amiga_name);
        if !self.is_source {
            sidecar.note_literal_names(&entries_of(folder).unwrap_or_default(), |name| name == path);
        }
        let name = self.amiga_name(&sidecar, &single.host);
        // A link that the user names as the source is meant to be followed.
        match if self.is_source { fs::metadata(&single.host) } else { fs::symlink_metadata(&single.host) } {
            Ok(found) => self.object(&single.host, (path, &name), &found, &sidecar)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound && !self.is_source => {}
            Err(error) => return Err(local_error("read", &single.host, &error)),
        }
        self.waiting.clear();
        self.sidecars.insert(String::new(), sidecar);
        Ok(())
    }

    fn sidecar_of(&self, folder: &Path) -> Result<Sidecar> {
        Sidecar::load(folder, self.side.charset)
    }

    /// A pattern may spell a name as the Amiga does, or as this computer does.
    fn is_excluded(&self, amiga_path: &str, host: &Path, is_drawer: bool) -> bool {
        let below_top = host.strip_prefix(self.given_top).unwrap_or(host).to_string_lossy();
        let local_path: String = below_top.replace(std::path::MAIN_SEPARATOR, "/").nfc().collect();
        let excludes = &self.extent.excludes;
        excludes.covers(amiga_path, is_drawer) || (local_path != amiga_path && excludes.covers(&local_path, is_drawer))
    }

    fn key(&self, path: &str) -> String {
        self.side.charset.key(path)
    }

    fn amiga_name(&self, sidecar: &Sidecar, host: &Path) -> String {
        if self.is_source { sidecar.amiga_name(host) } else { sidecar.backed_up_name(host) }
    }

    fn folder(&mut self, folder: &Path, drawer: &str, mut entries: Vec<PathBuf>) -> Result<()> {
        let mut sidecar = self.sidecar_of(folder)?;
        if !self.is_source {
            sidecar.note_literal_names(&entries, |name| self.extent.wants(&self.key(&tree::join(drawer, name))));
        }
        let own = sidecar.get("", TreeKind::DRAWER).map(|record| record.entry().clone()).unwrap_or_default();
        let entry = TreeEntry { path: drawer.into(), kind: TreeKind::DRAWER, ..own };
        side::add(&mut self.side, Node { entry, host: folder.into(), ..Node::default() })?;
        let mut present = HashSet::new();
        entries.sort();
        for host in entries {
            let spelling = host.file_name().unwrap_or_default().to_string_lossy();
            if spelling == SIDECAR || spelling.contains(PARTIAL) {
                self.stale_partials.extend(spelling.starts_with(&format!("{PARTIAL}-")).then(|| host.clone()));
                continue;
            }
            let name = self.amiga_name(&sidecar, &host);
            let (path, found) = (tree::join(drawer, &name), fs::symlink_metadata(&host));
            if spelling == GIT {
                // The Amiga's own .git is spelt differently here, so this one must not block it.
                let key = self.key(&path) + if self.is_source { "" } else { ":" };
                self.side.left_out.insert(key, (path, LeftOut::Excluded));
                continue;
            }
            let is_new = present.insert(self.key(&name));
            if self.has_closed_places
                && let Err(refusal) = local_access::check(&host)
            {
                self.side.leave_out(&path, LeftOut::Unsupported(refusal.message));
                continue;
            }
            match found {
                _ if self.is_excluded(&path, &host, found.as_ref().is_ok_and(Metadata::is_dir)) => {
                    self.side.leave_out(&path, LeftOut::Excluded);
                }
                _ if !is_new => {
                    self.refuse(&host, &path, "differs from another name only in case or in its accents' form")
                }
                Ok(found) => self.object(&host, (&path, &name), &found, &sidecar)?,
                Err(error) => {
                    self.side.leave_out(&path, LeftOut::Unreadable(local_error("read", &host, &error).message))
                }
            }
        }
        sidecar.retain(|key, kind| kind == TreeKind::DRAWER || present.contains(key) == (kind == TreeKind::FILE));
        for link in sidecar.links() {
            let entry = TreeEntry { path: tree::join(drawer, &link.path), ..link.clone() };
            match self.is_excluded(&entry.path, &folder.join(sidecar.host_name(&link.path)), false) {
                true => self.side.leave_out(&entry.path, LeftOut::Excluded),
                false => side::add(&mut self.side, Node { entry, ..Node::default() })?,
            }
        }
        self.sidecars.insert(self.key(drawer), sidecar);
        Ok(())
    }

    fn object(&mut self, host: &Path, (path, name): (&str, &str), found: &Metadata, sidecar: &Sidecar) -> Result<()> {
        let too_long = || (path.chars().count() >= LONGEST_PATH).then(|| "has too long a path".into());
        let own_name = tree::split(path).1;
        let lacking = || names::fault_in(self.extent.charset.as_ref()?, own_name);
        if let Some(fault) = names::fault(own_name).or_else(lacking).or_else(too_long) {
            self.refuse(host, path, &fault);
            return Ok(());
        }
        let linked = (found.is_symlink() && self.is_source).then(|| self.linked_file(host)).flatten();
        let found = linked.as_ref().unwrap_or(found);
        let mut node = Node { host: host.into(), ..Node::default() };
        if found.is_dir() {
            node.entry.kind = TreeKind::DRAWER;
            if self.extent.enters(&self.key(path)) {
                self.waiting.push((host.into(), path.into()));
            }
        } else if found.is_file() {
            if let Some(record) = sidecar.get(name, TreeKind::FILE) {
                (node.entry, node.recorded_hash) = (record.entry().clone(), record.hash);
            }
            (node.entry.size, node.modified, node.is_executable) =
                (found.len(), found.modified().ok(), is_executable(found));
        } else {
            let what =
                if found.is_symlink() { "a link on this computer, which is not followed" } else { "no ordinary file" };
            self.side.leave_out(path, LeftOut::Unsupported(format!("It is {what}")));
            return Ok(());
        }
        node.entry.path = path.into();
        side::add(&mut self.side, node)
    }

    /// A link to a file inside the tree stands for that file.
    fn linked_file(&self, link: &Path) -> Option<Metadata> {
        let real = fs::canonicalize(link).ok().filter(|real| real.starts_with(self.top))?;
        fs::metadata(real).ok().filter(Metadata::is_file)
    }

    fn refuse(&mut self, host: &Path, path: &str, fault: &str) {
        match self.is_source {
            true => self.faults.push(format!("{:?} {fault}", host.display().to_string())),
            false => {
                let charset = self.side.charset;
                self.waiting.retain(|(_, waiting)| charset.key(waiting) != charset.key(path));
                self.side.leave_out(path, LeftOut::Unsupported(format!("On this computer it {fault}")));
            }
        }
    }
}

#[cfg(unix)]
fn is_executable(file: &Metadata) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o111 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &Metadata) -> bool {
    false
}
