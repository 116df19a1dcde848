//! Scans this computer's side of a mirror.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use fleet_client::link::Watcher;
use fleet_client::local_access;
use fleet_client::local_files::local_error;
use protocol::amiga::charset::Charset;
use protocol::messages::fs::{TreeEntry, TreeKind};
use protocol::tree::{self, LeftOut};
use protocol::{Error, Result};
use tokio_util::sync::CancellationToken;
use unicode_normalization::UnicodeNormalization;

use super::content::blocking;
use super::names::{self, GIT, MAX_PATH_CHARS, PARTIAL, SIDECAR};
use super::side::{self, MirrorNode, ScanScope, SideListing, SingleFile};
use super::sidecar::Sidecar;

/// The most invalid names that an error lists.
const MAX_FAULTS_SHOWN: usize = 10;

/// The result of scanning a folder on this computer.
#[derive(Default)]
pub struct LocalTree {
    pub side: SideListing,
    /// The sidecar of each folder that was read, by the folder's key.
    pub sidecars: BTreeMap<String, Sidecar>,
    /// The partial files that other mirrors have left behind.
    pub stale_partials: Vec<PathBuf>,
}

/// A scan in progress.
struct LocalScan<'a> {
    /// The top folder as the caller spelt it.
    given_top: &'a Path,
    /// The same with its links resolved.
    top: &'a Path,
    scope: &'a ScanScope,
    is_source: bool,
    /// Whether the caller may not access something below the top, so that each entry has to be checked.
    has_forbidden_paths: bool,
    side: SideListing,
    sidecars: BTreeMap<String, Sidecar>,
    stale_partials: Vec<PathBuf>,
    /// Folders still to read, with their Amiga paths.
    queue: Vec<(PathBuf, String)>,
    /// A description of each name in a source that cannot exist on the Amiga.
    name_errors: Vec<String>,
}

/// Runs [`scan`] on a blocking thread, for an Amiga with this character set.
pub async fn scan_in_background(
    top: &Path,
    mut scope: ScanScope,
    charset: Charset,
    watcher: &Watcher,
) -> Result<LocalTree> {
    scope.charset = Some(charset);
    let (top, cancel) = (top.to_owned(), watcher.cancel.child_token());
    let _stop_when_dropped = cancel.clone().drop_guard();
    blocking(move || scan(&top, &scope, &cancel)).await
}

/// Lists the part of the folder `top` that `scope` covers. A destination that does not exist counts as empty.
pub fn scan(top: &Path, scope: &ScanScope, cancel: &CancellationToken) -> Result<LocalTree> {
    let is_source = scope.is_source();
    match &scope.single {
        Some(single) => local_access::check(&single.host)?,
        None if is_source => local_access::check(top)?,
        // The Amiga chooses the names that are created in a destination, so all of it must be accessible.
        None => local_access::check_tree(top)?,
    }
    let has_forbidden_paths = local_access::check_tree(top).is_err();
    let side = SideListing::new(scope.charset.unwrap_or_default());
    let real = match fs::canonicalize(top) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !is_source => {
            return Ok(LocalTree { side, ..LocalTree::default() });
        }
        real => real.map_err(|error| local_error("read", top, &error))?,
    };

    let mut scan = LocalScan {
        given_top: top,
        top: &real,
        scope,
        is_source,
        has_forbidden_paths,
        side,
        sidecars: BTreeMap::new(),
        stale_partials: Vec::new(),
        queue: Vec::new(),
        name_errors: Vec::new(),
    };
    match &scope.single {
        Some(single) => scan.add_single(top, single)?,
        None => scan.queue.push((top.into(), String::new())),
    }
    while let Some((folder, path)) = scan.queue.pop() {
        if cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        match entries_of(&folder) {
            Ok(entries) => scan.add_folder(&folder, &path, entries)?,
            Err(error) if path.is_empty() => return Err(local_error("list", top, &error)),
            Err(error) => scan.side.leave_out(&path, LeftOut::Unreadable(local_error("list", &folder, &error).message)),
        }
    }

    if scan.name_errors.is_empty() {
        return Ok(LocalTree { side: scan.side, sidecars: scan.sidecars, stale_partials: scan.stale_partials });
    }
    let more = scan.name_errors.len().saturating_sub(MAX_FAULTS_SHOWN);
    let more = if more > 0 { format!("; and {more} more") } else { String::new() };
    scan.name_errors.truncate(MAX_FAULTS_SHOWN);
    Err(Error::invalid(
        "local_path",
        format!("Some names cannot be on an Amiga: {}{more}", scan.name_errors.join("; ")),
    )
    .hint("Nothing was changed. Rename them, or leave them out with `exclude`"))
}

fn entries_of(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

impl LocalScan<'_> {
    /// Scans the one file of a single-file mirror.
    fn add_single(&mut self, folder: &Path, single: &SingleFile) -> Result<()> {
        let mut sidecar = self.sidecar_of(folder)?;
        let path = &single.amiga_name;
        if !self.is_source {
            sidecar.note_literal_names(&entries_of(folder).unwrap_or_default(), |name| name == path);
        }
        let name = self.amiga_name(&sidecar, &single.host);
        // A link that the user names as the source is meant to be followed.
        let found = if self.is_source { fs::metadata(&single.host) } else { fs::symlink_metadata(&single.host) };
        match found {
            Ok(found) => self.add_object(&single.host, path, &name, &found, &sidecar)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound && !self.is_source => {}
            Err(error) => return Err(local_error("read", &single.host, &error)),
        }
        self.queue.clear();
        self.sidecars.insert(String::new(), sidecar);
        Ok(())
    }

    fn sidecar_of(&self, folder: &Path) -> Result<Sidecar> {
        Sidecar::load(folder, self.side.charset)
    }

    /// Whether a pattern matches the path, either as the Amiga spells it or as this computer does.
    fn is_excluded(&self, amiga_path: &str, host: &Path, is_drawer: bool) -> bool {
        let below_top = host.strip_prefix(self.given_top).unwrap_or(host).to_string_lossy();
        let local_path: String = below_top.replace(std::path::MAIN_SEPARATOR, "/").nfc().collect();
        let excludes = &self.scope.excludes;
        excludes.covers(amiga_path, is_drawer) || (local_path != amiga_path && excludes.covers(&local_path, is_drawer))
    }

    fn key(&self, path: &str) -> String {
        self.side.charset.key(path)
    }

    fn amiga_name(&self, sidecar: &Sidecar, host: &Path) -> String {
        if self.is_source { sidecar.amiga_name(host) } else { sidecar.backed_up_name(host) }
    }

    /// Adds a folder, its entries and the soft links in its sidecar. `drawer` is its path as the Amiga spells it.
    fn add_folder(&mut self, folder: &Path, drawer: &str, mut entries: Vec<PathBuf>) -> Result<()> {
        let mut sidecar = self.sidecar_of(folder)?;
        if !self.is_source {
            sidecar.note_literal_names(&entries, |name| self.scope.wants(&self.key(&tree::join(drawer, name))));
        }
        let own = sidecar.get("", TreeKind::DRAWER).map(|record| record.entry().clone()).unwrap_or_default();
        let entry = TreeEntry { path: drawer.into(), kind: TreeKind::DRAWER, ..own };
        side::add(&mut self.side, MirrorNode { entry, host: folder.into(), ..MirrorNode::default() })?;

        // The keys of the names in the folder.
        let mut present = HashSet::new();
        entries.sort();
        for host in entries {
            let spelling = host.file_name().unwrap_or_default().to_string_lossy();
            if spelling == SIDECAR || spelling.contains(PARTIAL) {
                if spelling.starts_with(&format!("{PARTIAL}-")) {
                    self.stale_partials.push(host.clone());
                }
                continue;
            }
            let name = self.amiga_name(&sidecar, &host);
            let path = tree::join(drawer, &name);
            let found = fs::symlink_metadata(&host);
            if spelling == GIT {
                // A .git from the Amiga is stored under an escaped name, so this one must not block it. A colon makes a
                // key that no Amiga name has.
                let key = self.key(&path) + if self.is_source { "" } else { ":" };
                self.side.left_out.insert(key, (path, LeftOut::Excluded));
                continue;
            }
            let is_new = present.insert(self.key(&name));
            if self.has_forbidden_paths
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
                    self.reject_name(&host, &path, "differs from another name only in case or in its accents' form")
                }
                Ok(found) => self.add_object(&host, &path, &name, &found, &sidecar)?,
                Err(error) => {
                    self.side.leave_out(&path, LeftOut::Unreadable(local_error("read", &host, &error).message))
                }
            }
        }

        // Drop the records of files that are gone, and of links whose names now belong to something real.
        sidecar.retain(|key, kind| match kind {
            TreeKind::DRAWER => true,
            TreeKind::FILE => present.contains(key),
            _ => !present.contains(key),
        });
        self.add_links(folder, drawer, &sidecar)?;
        self.sidecars.insert(self.key(drawer), sidecar);
        Ok(())
    }

    /// Adds a folder's Amiga soft links, which exist on this computer only as records in its sidecar.
    fn add_links(&mut self, folder: &Path, drawer: &str, sidecar: &Sidecar) -> Result<()> {
        for link in sidecar.links() {
            let entry = TreeEntry { path: tree::join(drawer, &link.path), ..link.clone() };
            if self.is_excluded(&entry.path, &folder.join(sidecar.host_name(&link.path)), false) {
                self.side.leave_out(&entry.path, LeftOut::Excluded);
            } else {
                side::add(&mut self.side, MirrorNode { entry, ..MirrorNode::default() })?;
            }
        }
        Ok(())
    }

    /// Adds one file or folder. `path` is its Amiga path below the top, and `name` its name in the sidecar.
    fn add_object(&mut self, host: &Path, path: &str, name: &str, found: &Metadata, sidecar: &Sidecar) -> Result<()> {
        let own_name = tree::split(path).1;
        let not_in_charset = || names::fault_in(self.scope.charset.as_ref()?, own_name);
        let too_long = || (path.chars().count() >= MAX_PATH_CHARS).then(|| "has too long a path".into());
        if let Some(fault) = names::fault(own_name).or_else(not_in_charset).or_else(too_long) {
            self.reject_name(host, path, &fault);
            return Ok(());
        }

        let linked = if found.is_symlink() && self.is_source { self.linked_file(host) } else { None };
        let found = linked.as_ref().unwrap_or(found);
        let mut node = MirrorNode { host: host.into(), ..MirrorNode::default() };
        if found.is_dir() {
            node.entry.kind = TreeKind::DRAWER;
            if self.scope.enters(&self.key(path)) {
                self.queue.push((host.into(), path.into()));
            }
        } else if found.is_file() {
            if let Some(record) = sidecar.get(name, TreeKind::FILE) {
                node.entry = record.entry().clone();
                node.recorded_hash = record.hash;
            }
            node.entry.size = found.len();
            node.modified = found.modified().ok();
            node.is_executable = is_executable(found);
        } else {
            let what = if found.is_symlink() {
                "a link on this computer, which is not followed"
            } else {
                "not an ordinary file"
            };
            self.side.leave_out(path, LeftOut::Unsupported(format!("It is {what}")));
            return Ok(());
        }
        node.entry.path = path.into();
        side::add(&mut self.side, node)
    }

    /// The metadata of the file that a link leads to, if that file is inside the tree. Such a link is sent as that
    /// file.
    fn linked_file(&self, link: &Path) -> Option<Metadata> {
        let real = fs::canonicalize(link).ok().filter(|real| real.starts_with(self.top))?;
        fs::metadata(real).ok().filter(Metadata::is_file)
    }

    /// Handles a name that the Amiga cannot have. In a source it fails the scan, and in a destination it is left out.
    fn reject_name(&mut self, host: &Path, path: &str, fault: &str) {
        if self.is_source {
            self.name_errors.push(format!("{:?} {fault}", host.display().to_string()));
        } else {
            let charset = self.side.charset;
            self.queue.retain(|(_, queue)| charset.key(queue) != charset.key(path));
            self.side.leave_out(path, LeftOut::Unsupported(format!("On this computer it {fault}")));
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
