//! A cache for case-insensitive lookup in host folders, which avoids reading a whole folder for each name.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use crate::{attributes, names};

/// When the cache holds this many folders, it is emptied.
const MAX_FOLDERS: usize = 4096;

struct CachedFolder {
    /// The folder's modification time when the entries were last known to be right.
    modified: SystemTime,
    /// The host's names, by case-folded Amiga name.
    entries: BTreeMap<Vec<u8>, OsString>,
}

#[derive(Default)]
pub(crate) struct NameIndex {
    folders: HashMap<PathBuf, CachedFolder>,
}

impl NameIndex {
    /// The host's spelling of `name`, if `folder` has it.
    pub fn find(&mut self, folder: &Path, name: &[u8]) -> io::Result<Option<OsString>> {
        let key = names::fold(name);
        let modified = folder.metadata()?.modified()?;
        if let Some(cached) = self.folders.get(folder).filter(|cached| cached.modified == modified) {
            // Host time stamps are coarse, so even with an unchanged one, check the answer against the host.
            let exists = |host: &OsStr| folder.join(host).symlink_metadata().is_ok_and(|found| !found.is_symlink());
            match cached.entries.get(&key) {
                Some(host) if exists(host) => return Ok(Some(host.clone())),
                None if !names::to_host(name).is_ok_and(|host| exists(host.as_ref())) => return Ok(None),
                _ => {}
            }
        }
        Ok(self.scan(folder)?.entries.get(&key).cloned())
    }

    /// The Amiga names in `folder`, sorted without regard to case.
    pub fn list(&mut self, folder: &Path) -> io::Result<Vec<Vec<u8>>> {
        Ok(self.scan(folder)?.entries.values().map(|host| names::from_host(host)).collect())
    }

    /// Updates the cache after the model itself has added or removed `object`, so that its folder need not be read
    /// again.
    pub fn note(&mut self, object: &Path, exists: bool) {
        self.folders.remove(object);
        let (Some(folder), Some(host)) = (object.parent(), object.file_name()) else { return };
        let Some(cached) = self.folders.get_mut(folder) else { return };
        let key = names::fold(&names::from_host(host));
        if exists {
            cached.entries.insert(key, host.into());
        } else {
            cached.entries.remove(&key);
        }
        if let Ok(modified) = folder.metadata().and_then(|folder| folder.modified()) {
            cached.modified = modified;
        }
    }

    /// Reads a folder into the cache.
    fn scan(&mut self, folder: &Path) -> io::Result<&CachedFolder> {
        let modified = folder.metadata()?.modified()?;
        let mut entries = BTreeMap::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (host, kind) = (entry.file_name(), entry.file_type()?);
            let name = names::from_host(&host);
            // The host's own links are left out, since they could lead out of the root.
            if (kind.is_file() || kind.is_dir()) && host != attributes::FOLDER && names::is_valid(&name) {
                entries.insert(names::fold(&name), host);
            }
        }
        if self.folders.len() >= MAX_FOLDERS {
            self.folders.clear();
        }
        Ok(self.folders.entry(folder.into()).insert_entry(CachedFolder { modified, entries }).into_mut())
    }
}
