//! Locks, and operations on whole files, drawers and links.

use filetime::FileTime;

use crate::attributes::ObjectAttributes;
use crate::handles::HeldObject;
use crate::place::{Lookup, ObjectLocation, split_last};
use crate::{
    DateStamp, FileSystemKind, IoErr, Lock, LockSharing, MachineModel, Result, from_latin1, names, protection,
    to_latin1,
};

const MAX_COMMENT: usize = 79;

/// What an object is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    /// A file.
    File,
    /// A drawer, or the root of a volume.
    Directory,
    /// A soft link, with its target.
    SoftLink(Vec<u8>),
}

/// The result of examining an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectInfo {
    /// The last component of its path; for a root, the volume's name.
    pub name: Vec<u8>,
    /// What it is.
    pub kind: ObjectKind,
    /// The size of a file in bytes, and 0 for anything else.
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
pub enum LockComparison {
    /// They are on one object.
    Same,
    /// They are on different objects of one volume.
    SameVolume,
    /// They are on different volumes.
    Different,
}

impl MachineModel {
    /// Locks an object, following links.
    pub fn lock(&mut self, dir: Option<Lock>, path: &[u8], access: LockSharing) -> Result<Lock> {
        let place = self.find(dir, path, true)?;
        self.lock_place(place, access)
    }

    /// Releases a lock.
    pub fn unlock(&mut self, lock: Lock) {
        self.locks.remove(&lock);
    }

    /// Makes a second lock on the object of a shared lock.
    pub fn duplicate_lock(&mut self, lock: Lock) -> Result<Lock> {
        self.lock_place(self.place_of(lock)?, LockSharing::Shared)
    }

    /// Locks the drawer that holds an object. A root has none.
    pub fn parent(&mut self, lock: Lock) -> Result<Option<Lock>> {
        self.place_of(lock)?.parent().map(|place| self.lock_place(place, LockSharing::Shared)).transpose()
    }

    /// Compares two locks.
    pub fn same_lock(&self, a: Lock, b: Lock) -> Result<LockComparison> {
        Ok(match (self.place_of(a)?, self.place_of(b)?) {
            (a, b) if a == b => LockComparison::Same,
            (a, b) if a.volume == b.volume => LockComparison::SameVolume,
            _ => LockComparison::Different,
        })
    }

    /// The full path of a locked object, starting with its volume's name.
    pub fn name_of(&self, lock: Lock) -> Result<Vec<u8>> {
        Ok(self.full_name(&self.place_of(lock)?))
    }

    /// The full path of a locked object, starting with its device. It is unknown whether the real `ENV:` supports this,
    /// so here it fails.
    pub fn device_name_of(&self, lock: Lock) -> Result<Vec<u8>> {
        let place = self.place_of(lock)?;
        let volume = &self.volumes[place.volume];
        if volume.file_system == FileSystemKind::Env {
            return Err(IoErr::ACTION_NOT_KNOWN);
        }
        Ok([&volume.device, &self.full_name(&place)[volume.name.len()..]].concat())
    }

    /// Examines an object, following links.
    pub fn examine(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<ObjectInfo> {
        let place = self.find(dir, path, true)?;
        self.info(&place)
    }

    /// Examines an object; a link is shown as itself. With a drawer's lock and a name from [`Self::list`], this
    /// gives that entry.
    pub fn examine_link(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<ObjectInfo> {
        let place = self.find(dir, path, false)?;
        self.info(&place)
    }

    /// The names in a drawer, sorted without regard to case.
    pub fn list(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Vec<Vec<u8>>> {
        let place = self.find(dir, path, true)?;
        let folder = self.host(&place);
        if folder.is_file() {
            return Err(IoErr::OBJECT_WRONG_TYPE);
        }
        Ok(self.index.list(&folder)?)
    }

    /// Makes one drawer, with its parent's protection bits, and returns a shared lock on it.
    pub fn create_dir(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Lock> {
        let place = self.vacant_place(dir, path)?;
        self.begin_change(place.volume)?;
        self.volumes[place.volume].disk.create_dir(&place.path)?;
        self.clear_parents_archive_bit(&place)?;
        let protection = self.attributes(&place.parent().unwrap_or_default())?.protection;
        self.commit_attributes(&place, Some(ObjectAttributes { protection, ..ObjectAttributes::default() }))?;
        self.lock_place(place, LockSharing::Shared)
    }

    /// Makes a soft link. Its target need not exist.
    pub fn make_link(&mut self, dir: Option<Lock>, path: &[u8], target: &[u8]) -> Result<()> {
        let place = self.vacant_place(dir, path)?;
        self.begin_change(place.volume)?;
        self.volumes[place.volume].disk.create_file(&place.path, b"")?;
        self.clear_parents_archive_bit(&place)?;
        self.commit_attributes(
            &place,
            Some(ObjectAttributes { link: Some(from_latin1(target)), ..ObjectAttributes::default() }),
        )
    }

    /// Deletes a file, a link or an empty drawer.
    pub fn delete(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<()> {
        let place = self.find(dir, reject_trailing_slash(path)?, false)?;
        if place.parent().is_none() {
            return Err(IoErr::OBJECT_IN_USE);
        }
        self.check_access(&place, LockSharing::Exclusive)?;
        let info = self.info(&place)?;
        if info.protection & protection::NO_DELETE != 0 {
            return Err(IoErr::DELETE_PROTECTED);
        }
        if info.kind == ObjectKind::File && info.protection & protection::NO_WRITE != 0 {
            return Err(IoErr::WRITE_PROTECTED);
        }
        if info.kind == ObjectKind::Directory && !self.index.list(&self.host(&place))?.is_empty() {
            return Err(IoErr::DIRECTORY_NOT_EMPTY);
        }
        self.begin_change(place.volume)?;
        self.volumes[place.volume].disk.remove(&place.path)?;
        self.volumes[place.volume].account(info.size, 0);
        self.clear_parents_archive_bit(&place)?;
        self.commit_attributes(&place, None)
    }

    /// Renames or moves an object within its volume, even one that is in use. It never replaces another.
    pub fn rename(&mut self, dir: Option<Lock>, from: &[u8], to: &[u8]) -> Result<()> {
        let old = self.find(dir, reject_trailing_slash(from)?, false)?;
        if old.parent().is_none() {
            return Err(IoErr::OBJECT_WRONG_TYPE);
        }
        let new = match self.look_up(dir, reject_trailing_slash(to)?, false)? {
            Lookup::Found(new) | Lookup::Vacant(new) if new.volume != old.volume => {
                return Err(IoErr::RENAME_ACROSS_DEVICES);
            }
            // The new name is the object's own, perhaps in another case.
            Lookup::Found(new) if new == old => {
                let name = self.volumes[new.volume].file_system.stored_name(split_last(to).1)?;
                ObjectLocation { volume: new.volume, path: new.path.with_file_name(names::to_host(name)?) }
            }
            Lookup::Found(_) => return Err(IoErr::OBJECT_EXISTS),
            Lookup::Vacant(new) if new.is_within(&old) => return Err(IoErr::OBJECT_IN_USE),
            Lookup::Vacant(new) => new,
        };

        let attributes = self.attributes(&old)?;
        self.begin_change(old.volume)?;
        self.volumes[old.volume].disk.rename(&old.path, &new.path)?;
        self.relocate_references(&old, &new);
        self.commit_attributes(&old, None)?;
        self.commit_attributes(&new, Some(attributes))?;
        self.clear_parents_archive_bit(&old)?;
        self.clear_archive_bits(&new)
    }

    /// Sets the [`protection`] bits.
    pub fn set_protection(&mut self, dir: Option<Lock>, path: &[u8], protection: u32) -> Result<()> {
        let place = self.begin_attribute_change(dir, path)?;
        self.commit_attributes(&place, Some(ObjectAttributes { protection, ..self.attributes(&place)? }))
    }

    /// Sets the comment, of at most 79 bytes.
    pub fn set_comment(&mut self, dir: Option<Lock>, path: &[u8], comment: &[u8]) -> Result<()> {
        if comment.len() > MAX_COMMENT {
            return Err(IoErr::COMMENT_TOO_BIG);
        }
        let place = self.begin_attribute_change(dir, path)?;
        self.commit_attributes(
            &place,
            Some(ObjectAttributes { comment: from_latin1(comment), ..self.attributes(&place)? }),
        )?;
        self.clear_archive_bits(&place)
    }

    /// Sets the date.
    pub fn set_date(&mut self, dir: Option<Lock>, path: &[u8], date: DateStamp) -> Result<()> {
        if !date.is_valid() {
            return Err(IoErr::BAD_NUMBER);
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
            if self.find(dir, &path[..end], true) == Err(IoErr::OBJECT_NOT_FOUND) {
                let lock = self.create_dir(dir, &path[..end])?;
                self.unlock(lock);
            }
        }
        Ok(())
    }

    pub(crate) fn place_of(&self, lock: Lock) -> Result<ObjectLocation> {
        self.locks.get(&lock).map(|holding| holding.place.clone()).ok_or(IoErr::INVALID_LOCK)
    }

    /// Fails if a lock, an open file or an assign conflicts with this access to `place`.
    pub(crate) fn check_access(&self, place: &ObjectLocation, access: LockSharing) -> Result<()> {
        let exclusive = access == LockSharing::Exclusive;
        let mut holdings = self.locks.values().chain(self.files.values().filter_map(|file| file.holding()));
        let in_use = holdings.any(|held| held.place == *place && (exclusive || held.access == LockSharing::Exclusive))
            || (exclusive && self.assigns.iter().any(|(_, places)| places.contains(place)));
        if in_use { Err(IoErr::OBJECT_IN_USE) } else { Ok(()) }
    }

    pub(crate) fn info(&self, place: &ObjectLocation) -> Result<ObjectInfo> {
        let host = self.host(place).metadata()?;
        let attributes = self.attributes(place)?;
        let kind = match attributes.link.as_deref().and_then(to_latin1) {
            Some(target) => ObjectKind::SoftLink(target),
            None if host.is_dir() => ObjectKind::Directory,
            None => ObjectKind::File,
        };
        let volume = &self.volumes[place.volume];
        Ok(ObjectInfo {
            name: place.path.file_name().map_or_else(|| volume.name.clone(), names::from_host),
            size: if kind == ObjectKind::File { host.len() % (volume.largest_file + 1) } else { 0 },
            kind,
            protection: attributes.protection,
            comment: to_latin1(&attributes.comment).unwrap_or_default(),
            date: volume.file_system.stored_date(host.modified()?.into()),
        })
    }

    /// Finishes a change: stores the attributes of the object at `place` and updates the name cache. `None` means that
    /// the object is gone.
    pub(crate) fn commit_attributes(
        &mut self,
        place: &ObjectLocation,
        attributes: Option<ObjectAttributes>,
    ) -> Result<()> {
        let exists = attributes.is_some();
        attributes.unwrap_or_default().store(&mut self.volumes[place.volume].disk, &place.path)?;
        self.index.note(&self.host(place), exists);
        Ok(())
    }

    /// Clears the archive bit of an object and of its parent. Every change does this, except one of the protection
    /// bits.
    pub(crate) fn clear_archive_bits(&mut self, place: &ObjectLocation) -> Result<()> {
        self.clear_archive_bit(place)?;
        self.clear_parents_archive_bit(place)
    }

    pub(crate) fn clear_parents_archive_bit(&mut self, place: &ObjectLocation) -> Result<()> {
        place.parent().map_or(Ok(()), |parent| self.clear_archive_bit(&parent))
    }

    fn clear_archive_bit(&mut self, place: &ObjectLocation) -> Result<()> {
        let attributes = self.attributes(place)?;
        if attributes.protection & protection::ARCHIVE == 0 {
            return Ok(());
        }
        self.commit_attributes(
            place,
            Some(ObjectAttributes { protection: attributes.protection & !protection::ARCHIVE, ..attributes }),
        )
    }

    /// Updates the locks, open files and assigns that refer to `old` or to something in it, after it has become `new`.
    fn relocate_references(&mut self, old: &ObjectLocation, new: &ObjectLocation) {
        let holdings = self.locks.values_mut().chain(self.files.values_mut().filter_map(|file| file.holding_mut()));
        let assigned = self.assigns.iter_mut().flat_map(|(_, places)| places);
        for place in holdings.map(|holding| &mut holding.place).chain(assigned) {
            if place.is_within(old) {
                let below_old = place.path.iter().skip(old.path.iter().count());
                place.path = new.path.iter().chain(below_old).collect();
            }
        }
    }

    fn lock_place(&mut self, place: ObjectLocation, access: LockSharing) -> Result<Lock> {
        self.check_access(&place, access)?;
        let lock = Lock(self.next_handle());
        self.locks.insert(lock, HeldObject { place, access });
        Ok(lock)
    }

    /// The location for a new object at `path`. Fails if the name is taken.
    fn vacant_place(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<ObjectLocation> {
        match self.look_up(dir, reject_trailing_slash(path)?, false)? {
            Lookup::Found(_) => Err(IoErr::OBJECT_EXISTS),
            Lookup::Vacant(place) => Ok(place),
        }
    }

    /// Finds an object, and checks that its attributes can be changed.
    fn begin_attribute_change(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<ObjectLocation> {
        let place = self.find(dir, path, true)?;
        if place.parent().is_none() {
            return Err(IoErr::OBJECT_WRONG_TYPE);
        }
        self.check_access(&place, LockSharing::Shared)?;
        self.begin_change(place.volume)?;
        Ok(place)
    }
}

/// Returns `path` unchanged, or fails if it ends in a slash.
fn reject_trailing_slash(path: &[u8]) -> Result<&[u8]> {
    if path.ends_with(b"/") { Err(IoErr::INVALID_COMPONENT_NAME) } else { Ok(path) }
}
