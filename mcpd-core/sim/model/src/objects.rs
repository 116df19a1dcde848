//! Locks, and operations on whole files, drawers and links.

use filetime::FileTime;

use crate::attributes::Attributes;
use crate::handles::Holding;
use crate::place::{Lookup, Place, split_last};
use crate::{
    Access, DateStamp, DosError, FileSystem, Lock, Machine, Result, from_latin1, names, protection, to_latin1,
};

const MAX_COMMENT: usize = 79;

/// What an object is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A file.
    File,
    /// A drawer, or the root of a volume.
    Directory,
    /// A soft link, with its target.
    SoftLink(Vec<u8>),
}

/// What examining an object tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Info {
    /// The last name of its path; for a root, the volume's name.
    pub name: Vec<u8>,
    /// What it is.
    pub kind: Kind,
    /// Bytes in a file, otherwise 0.
    pub size: u64,
    /// See [`protection`].
    pub protection: u32,
    /// Its comment.
    pub comment: Vec<u8>,
    /// When it was last changed.
    pub date: DateStamp,
}

/// How two locks are related.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sameness {
    /// They are on one object.
    Same,
    /// They are on different objects of one volume.
    SameVolume,
    /// They are on different volumes.
    Different,
}

impl Machine {
    /// Locks an object, following links.
    pub fn lock(&mut self, dir: Option<Lock>, path: &[u8], access: Access) -> Result<Lock> {
        let place = self.find(dir, path, true)?;
        self.lock_place(place, access)
    }

    /// Gives a lock up.
    pub fn unlock(&mut self, lock: Lock) {
        self.locks.remove(&lock);
    }

    /// Makes another lock on the object of a shared one.
    pub fn duplicate_lock(&mut self, lock: Lock) -> Result<Lock> {
        self.lock_place(self.place_of(lock)?, Access::Shared)
    }

    /// Locks the drawer that holds an object. A root has none.
    pub fn parent(&mut self, lock: Lock) -> Result<Option<Lock>> {
        self.place_of(lock)?.parent().map(|place| self.lock_place(place, Access::Shared)).transpose()
    }

    /// Compares two locks.
    pub fn same_lock(&self, a: Lock, b: Lock) -> Result<Sameness> {
        Ok(match (self.place_of(a)?, self.place_of(b)?) {
            (a, b) if a == b => Sameness::Same,
            (a, b) if a.volume == b.volume => Sameness::SameVolume,
            _ => Sameness::Different,
        })
    }

    /// The full path of a locked object, starting with its volume's name.
    pub fn name_of(&self, lock: Lock) -> Result<Vec<u8>> {
        Ok(self.full_name(&self.place_of(lock)?))
    }

    /// The full path of a locked object, starting with its device. Whether `ENV:` tells that is unknown, so here it does not.
    pub fn device_name_of(&self, lock: Lock) -> Result<Vec<u8>> {
        let place = self.place_of(lock)?;
        let volume = &self.volumes[place.volume];
        if volume.file_system == FileSystem::Env {
            return Err(DosError::ACTION_NOT_KNOWN);
        }
        Ok([&volume.device, &self.full_name(&place)[volume.name.len()..]].concat())
    }

    /// Examines an object, following links.
    pub fn examine(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Info> {
        let place = self.find(dir, path, true)?;
        self.info(&place)
    }

    /// Examines an object; a link is shown as itself. With a drawer's lock and a name from [`Self::list`], this
    /// gives that entry.
    pub fn examine_link(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Info> {
        let place = self.find(dir, path, false)?;
        self.info(&place)
    }

    /// The names in a drawer, in case-blind order.
    pub fn list(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Vec<Vec<u8>>> {
        let place = self.find(dir, path, true)?;
        let folder = self.host(&place);
        if folder.is_file() {
            return Err(DosError::OBJECT_WRONG_TYPE);
        }
        Ok(self.index.list(&folder)?)
    }

    /// Makes one drawer, with its parent's protection bits, and returns a shared lock on it.
    pub fn create_dir(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Lock> {
        let place = self.vacancy(dir, path)?;
        self.begin_change(place.volume)?;
        self.volumes[place.volume].disk.create_dir(&place.path)?;
        self.clear_parents_archive_bit(&place)?;
        let protection = self.attributes(&place.parent().unwrap_or_default())?.protection;
        self.settle(&place, Some(Attributes { protection, ..Attributes::default() }))?;
        self.lock_place(place, Access::Shared)
    }

    /// Makes a soft link. Its target need not exist.
    pub fn make_link(&mut self, dir: Option<Lock>, path: &[u8], target: &[u8]) -> Result<()> {
        let place = self.vacancy(dir, path)?;
        self.begin_change(place.volume)?;
        self.volumes[place.volume].disk.create_file(&place.path, b"")?;
        self.clear_parents_archive_bit(&place)?;
        self.settle(&place, Some(Attributes { link: Some(from_latin1(target)), ..Attributes::default() }))
    }

    /// Deletes a file, a link or an empty drawer.
    pub fn delete(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<()> {
        let place = self.find(dir, without_trailing_slash(path)?, false)?;
        if place.parent().is_none() {
            return Err(DosError::OBJECT_IN_USE);
        }
        self.check_access(&place, Access::Exclusive)?;
        let info = self.info(&place)?;
        if info.protection & protection::NO_DELETE != 0 {
            return Err(DosError::DELETE_PROTECTED);
        }
        if info.kind == Kind::File && info.protection & protection::NO_WRITE != 0 {
            return Err(DosError::WRITE_PROTECTED);
        }
        if info.kind == Kind::Directory && !self.index.list(&self.host(&place))?.is_empty() {
            return Err(DosError::DIRECTORY_NOT_EMPTY);
        }
        self.begin_change(place.volume)?;
        self.volumes[place.volume].disk.remove(&place.path)?;
        self.volumes[place.volume].account(info.size, 0);
        self.clear_parents_archive_bit(&place)?;
        self.settle(&place, None)
    }

    /// Renames or moves an object within its volume, even one that is in use. It never replaces another.
    pub fn rename(&mut self, dir: Option<Lock>, from: &[u8], to: &[u8]) -> Result<()> {
        let old = self.find(dir, without_trailing_slash(from)?, false)?;
        if old.parent().is_none() {
            return Err(DosError::OBJECT_WRONG_TYPE);
        }
        let new = match self.look_up(dir, without_trailing_slash(to)?, false)? {
            Lookup::Found(new) | Lookup::Vacant(new) if new.volume != old.volume => {
                return Err(DosError::RENAME_ACROSS_DEVICES);
            }
            Lookup::Found(new) if new == old => {
                let name = self.volumes[new.volume].file_system.stored_name(split_last(to).1)?;
                Place { volume: new.volume, path: new.path.with_file_name(names::to_host(name)?) }
            }
            Lookup::Found(_) => return Err(DosError::OBJECT_EXISTS),
            Lookup::Vacant(new) if new.is_within(&old) => return Err(DosError::OBJECT_IN_USE),
            Lookup::Vacant(new) => new,
        };
        let attributes = self.attributes(&old)?;
        self.begin_change(old.volume)?;
        self.volumes[old.volume].disk.rename(&old.path, &new.path)?;
        let holdings = self.locks.values_mut().chain(self.files.values_mut().filter_map(|file| file.holding_mut()));
        let assigned = self.assigns.iter_mut().flat_map(|(_, places)| places);
        for place in holdings.map(|holding| &mut holding.place).chain(assigned).filter(|place| place.is_within(&old)) {
            place.path = new.path.iter().chain(place.path.iter().skip(old.path.iter().count())).collect();
        }
        self.settle(&old, None)?;
        self.settle(&new, Some(attributes))?;
        self.clear_parents_archive_bit(&old)?;
        self.clear_archive_bits(&new)
    }

    /// Sets the [`protection`] bits.
    pub fn set_protection(&mut self, dir: Option<Lock>, path: &[u8], protection: u32) -> Result<()> {
        let place = self.begin_attribute_change(dir, path)?;
        self.settle(&place, Some(Attributes { protection, ..self.attributes(&place)? }))
    }

    /// Sets the comment, of at most 79 bytes.
    pub fn set_comment(&mut self, dir: Option<Lock>, path: &[u8], comment: &[u8]) -> Result<()> {
        if comment.len() > MAX_COMMENT {
            return Err(DosError::COMMENT_TOO_BIG);
        }
        let place = self.begin_attribute_change(dir, path)?;
        self.settle(&place, Some(Attributes { comment: from_latin1(comment), ..self.attributes(&place)? }))?;
        self.clear_archive_bits(&place)
    }

    /// Sets the date.
    pub fn set_date(&mut self, dir: Option<Lock>, path: &[u8], date: DateStamp) -> Result<()> {
        if !date.is_valid() {
            return Err(DosError::BAD_NUMBER);
        }
        let place = self.begin_attribute_change(dir, path)?;
        self.clear_archive_bits(&place)?;
        let time = date.since_1970();
        let time = FileTime::from_unix_time(time.as_secs() as i64, time.subsec_nanos());
        Ok(self.volumes[place.volume].disk.set_date(&place.path, time)?)
    }

    /// Makes the drawers on the way to `path` that are missing.
    pub(crate) fn create_parents(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<()> {
        for end in (0..path.len()).filter(|&at| path[at] == b'/') {
            if self.find(dir, &path[..end], true) == Err(DosError::OBJECT_NOT_FOUND) {
                let lock = self.create_dir(dir, &path[..end])?;
                self.unlock(lock);
            }
        }
        Ok(())
    }

    pub(crate) fn place_of(&self, lock: Lock) -> Result<Place> {
        self.locks.get(&lock).map(|holding| holding.place.clone()).ok_or(DosError::INVALID_LOCK)
    }

    pub(crate) fn check_access(&self, place: &Place, access: Access) -> Result<()> {
        let exclusive = access == Access::Exclusive;
        let mut holdings = self.locks.values().chain(self.files.values().filter_map(|file| file.holding()));
        let in_use = holdings.any(|held| held.place == *place && (exclusive || held.access == Access::Exclusive))
            || (exclusive && self.assigns.iter().any(|(_, places)| places.contains(place)));
        if in_use { Err(DosError::OBJECT_IN_USE) } else { Ok(()) }
    }

    pub(crate) fn info(&self, place: &Place) -> Result<Info> {
        let host = self.host(place).metadata()?;
        let attributes = self.attributes(place)?;
        let kind = match attributes.link.as_deref().and_then(to_latin1) {
            Some(target) => Kind::SoftLink(target),
            None if host.is_dir() => Kind::Directory,
            None => Kind::File,
        };
        let volume = &self.volumes[place.volume];
        Ok(Info {
            name: place.path.file_name().map_or_else(|| volume.name.clone(), names::from_host),
            size: if kind == Kind::File { host.len() % (volume.largest_file + 1) } else { 0 },
            kind,
            protection: attributes.protection,
            comment: to_latin1(&attributes.comment).unwrap_or_default(),
            date: volume.file_system.stored_date(host.modified()?.into()),
        })
    }

    /// Finishes a change: the object at `place` now has these attributes or, given `None`, is gone.
    pub(crate) fn settle(&mut self, place: &Place, attributes: Option<Attributes>) -> Result<()> {
        let exists = attributes.is_some();
        attributes.unwrap_or_default().store(&mut self.volumes[place.volume].disk, &place.path)?;
        self.index.note(&self.host(place), exists);
        Ok(())
    }

    /// Every change but that of the protection bits does this to the object and to its parent.
    pub(crate) fn clear_archive_bits(&mut self, place: &Place) -> Result<()> {
        self.clear_archive_bit(place)?;
        self.clear_parents_archive_bit(place)
    }

    pub(crate) fn clear_parents_archive_bit(&mut self, place: &Place) -> Result<()> {
        place.parent().map_or(Ok(()), |parent| self.clear_archive_bit(&parent))
    }

    fn clear_archive_bit(&mut self, place: &Place) -> Result<()> {
        let attributes = self.attributes(place)?;
        if attributes.protection & protection::ARCHIVE == 0 {
            return Ok(());
        }
        self.settle(place, Some(Attributes { protection: attributes.protection & !protection::ARCHIVE, ..attributes }))
    }

    fn lock_place(&mut self, place: Place, access: Access) -> Result<Lock> {
        self.check_access(&place, access)?;
        let lock = Lock(self.next_handle());
        self.locks.insert(lock, Holding { place, access });
        Ok(lock)
    }

    fn vacancy(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Place> {
        match self.look_up(dir, without_trailing_slash(path)?, false)? {
            Lookup::Found(_) => Err(DosError::OBJECT_EXISTS),
            Lookup::Vacant(place) => Ok(place),
        }
    }

    fn begin_attribute_change(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Place> {
        let place = self.find(dir, path, true)?;
        if place.parent().is_none() {
            return Err(DosError::OBJECT_WRONG_TYPE);
        }
        self.check_access(&place, Access::Shared)?;
        self.begin_change(place.volume)?;
        Ok(place)
    }
}

fn without_trailing_slash(path: &[u8]) -> Result<&[u8]> {
    if path.ends_with(b"/") { Err(DosError::INVALID_COMPONENT_NAME) } else { Ok(path) }
}
