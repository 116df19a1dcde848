//! The volume that AmigaOS is installed on.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use installer_payload::recipes::STAGING;
use protocol::{Error, Result};

use crate::base::dos_error::{DosResult, Explain};
use crate::base::path::Path;
use crate::base::places::CONFIG_DRAWER;
use crate::base::text;
use crate::platform::{FileKind, Files};
use crate::runtime::config::keys::{KeyStore, NamedKey};
use crate::runtime::files::{self, capacity};
use crate::services::fs::access;

/// The names that formatting leaves on a volume.
const LEFT_BY_FORMATTING: [&str; 4] = ["Disk.info", "Trashcan", "Trashcan.info", ".recycled"];
const ENTRIES_SHOWN: usize = 20;

/// The volume to install on.
#[derive(Clone)]
pub struct Destination {
    /// Its name as the caller spelt it, with a colon.
    pub name: String,
    /// Its root, addressed by device, since a volume's name can pass to another volume.
    pub root: Path,
}

impl Destination {
    /// Resolves the parameter `dest_volume`. A drawer, or an assign to one, is refused.
    pub fn find(files: &dyn Files, name: Option<&str>) -> Result<Self> {
        let name = name.map(str::trim).filter(|name| !name.is_empty()).ok_or_else(|| {
            Error::invalid("dest_volume", "No volume is named").hint("Give dest_volume, or set it under [defaults]")
        })?;
        let name = if name.contains(':') { name.into() } else { format!("{name}:") };
        let path = access::on_disk(files, "dest_volume", &name)?;
        let root = files.real_path(&path).or_cannot("reach", &path)?;
        if !root.is_root() {
            return Err(Error::invalid("dest_volume", format!("{name} is the drawer {root}, and no volume"))
                .hint("Name a blank volume or its device; sys_volumes lists them"));
        }
        Ok(Self { name, root: root.shown_as(&path) })
    }

    /// The full path for `path`, which is relative to the root and may contain slashes.
    pub fn at(&self, path: &[u8]) -> Path {
        if path.is_empty() { self.root.clone() } else { self.root.join(path) }
    }

    /// The path of `name` in the staging drawer.
    pub fn staged(&self, name: &[u8]) -> Path {
        self.at(STAGING.as_bytes()).join(name)
    }

    pub fn is_boot_volume(&self, files: &dyn Files) -> Result<bool> {
        let system = Path::from_bytes(b"SYS:");
        Ok(files.real_path(&system).or_cannot("find", &system)?.root().is_same(&self.root))
    }

    /// The first few names in the root, other than the staging drawer and what formatting leaves.
    pub fn occupants(&self, files: &dyn Files) -> Result<Vec<String>> {
        let is_ours = |name: &[u8], kind| match kind {
            FileKind::Drawer if text::same_name(name, STAGING.as_bytes()) => true,
            FileKind::Drawer | FileKind::File => {
                LEFT_BY_FORMATTING.iter().any(|known| text::same_name(name, known.as_bytes()))
            }
            FileKind::LinkedDrawer | FileKind::SoftLink => false,
        };
        let entries = files.list(&self.root).or_cannot("list", &self.root)?;
        let others = entries.filter(|entry| !entry.as_ref().is_ok_and(|info| is_ours(&info.name, info.kind)));
        let names = others.take(ENTRIES_SHOWN).map(|entry| entry.map(|info| text::decode(&info.name)));
        names.collect::<DosResult<_>>().or_cannot("list", &self.root)
    }

    /// Makes a drawer whose parent exists. An existing drawer is accepted, but a link to one is not.
    pub fn make_drawer(&self, files: &dyn Files, path: &Path) -> Result<()> {
        capacity::require_whole_names(files, path)?;
        let Err(error) = files::make_drawer(files, path) else { return Ok(()) };
        let is_there = files.real_path(path).is_ok_and(|real| real.is_same(path))
            && files.examine(path).is_ok_and(|info| info.kind == FileKind::Drawer);
        if is_there { Ok(()) } else { Err(error.while_trying("make the drawer", path)) }
    }

    /// The keys of the daemon on this volume.
    pub fn keys(&self, files: &dyn Files) -> Result<KeyStore> {
        KeyStore::load_from(files, &self.at(CONFIG_DRAWER))
    }

    /// Gives the caller's key to the daemon on this volume, and returns the names of all its keys. A caller on the
    /// Amiga itself has no key, so then all of this daemon's keys are copied.
    pub fn pair(&self, files: &dyn Files, caller: Option<&NamedKey>) -> Result<Vec<String>> {
        let mut drawer = self.root.clone();
        for name in CONFIG_DRAWER.split(|byte| *byte == b'/') {
            drawer = drawer.join(name);
            self.make_drawer(files, &drawer)?;
        }
        let mut store = self.keys(files)?;
        let keys = match caller {
            Some(key) => Vec::from([key.clone()]),
            None => KeyStore::load(files)?.keys,
        };
        for NamedKey { name, role, key, .. } in keys {
            let is_taken = store.keys.iter().any(|stored| stored.name == name);
            let name = if is_taken { None } else { Some(name.as_str()) };
            store.add(name, role, &key)?;
        }
        let names = store.keys.iter().map(|key| key.name.clone()).collect();
        store.save(files).map(|()| names)
    }
}
