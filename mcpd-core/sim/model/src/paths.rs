//! Resolves an AmigaDOS path to a location in a host folder.

use std::path::PathBuf;

use crate::attributes::ObjectAttributes;
use crate::place::{Lookup, ObjectLocation, join, split_prefix};
use crate::{IoErr, Lock, MachineModel, Result, from_latin1, names, same_name, to_latin1};

const MAX_PATH: usize = 4000;
const MAX_LINK_DEPTH: u32 = 15;

impl MachineModel {
    /// Whether `path` would be on a file system, rather than on a handler such as `SER:`.
    pub fn is_file_system(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<bool> {
        match self.volume_of(dir, path) {
            Err(IoErr::ACTION_NOT_KNOWN) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// Resolves a path. Links along the way are always followed; a link at the end only with `follow`.
    pub(crate) fn look_up(&mut self, dir: Option<Lock>, path: &[u8], follow: bool) -> Result<Lookup> {
        let base = self.base(dir)?;
        let mut links_left = MAX_LINK_DEPTH;
        self.resolve(base, path, follow, &mut links_left)
    }

    /// Like [`Self::look_up`], but fails unless the object exists.
    pub(crate) fn find(&mut self, dir: Option<Lock>, path: &[u8], follow: bool) -> Result<ObjectLocation> {
        match self.look_up(dir, path, follow)? {
            Lookup::Found(place) => Ok(place),
            Lookup::Vacant(_) => Err(IoErr::OBJECT_NOT_FOUND),
        }
    }

    /// The index of the volume on which `path` starts.
    pub(crate) fn volume_of(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<usize> {
        let base = self.base(dir)?;
        let (starts, _) = self.starting_points(base, path)?;
        Ok(starts[0].volume)
    }

    /// The index of the volume with this name or device name.
    pub(crate) fn volume_named(&self, name: &[u8]) -> Option<usize> {
        self.volumes.iter().position(|volume| same_name(&volume.name, name) || same_name(&volume.device, name))
    }

    /// The full host path of a location.
    pub(crate) fn host(&self, place: &ObjectLocation) -> PathBuf {
        self.volumes[place.volume].disk.host(&place.path)
    }

    pub(crate) fn attributes(&self, place: &ObjectLocation) -> Result<ObjectAttributes> {
        Ok(ObjectAttributes::load(&self.volumes[place.volume].disk, &place.path)?)
    }

    /// The AmigaDOS path of a location, starting with its volume's name.
    pub(crate) fn full_name(&self, place: &ObjectLocation) -> Vec<u8> {
        let root = [&self.volumes[place.volume].name[..], b":"].concat();
        place.path.iter().fold(root, |path, host| join(&path, &names::from_host(host)))
    }

    /// The path of an object from its volume's name on, with assigns and links resolved.
    pub(crate) fn full_path(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Vec<u8>> {
        let place = self.find(dir, path, true)?;
        Ok(self.full_name(&place))
    }

    /// The location of the current directory.
    fn base(&self, dir: Option<Lock>) -> Result<ObjectLocation> {
        dir.map_or(Ok(ObjectLocation::default()), |lock| self.place_of(lock))
    }

    /// Resolves the volume or assign at the start of a path. Returns the locations that it stands for, at least one,
    /// and the rest of the path.
    fn starting_points<'a>(&mut self, base: ObjectLocation, path: &'a [u8]) -> Result<(Vec<ObjectLocation>, &'a [u8])> {
        if path.len() > MAX_PATH {
            return Err(IoErr::LINE_TOO_LONG);
        }
        let Some((prefix, rest)) = split_prefix(path) else { return Ok((vec![base], path)) };
        let volume = if prefix.is_empty() { Some(base.volume) } else { self.volume_named(prefix) };
        if volume.is_some_and(|volume| self.volumes[volume].name.is_empty()) {
            self.requester = Some(format!("No disk present in device {}", from_latin1(prefix)));
            Err(IoErr::NO_DISK)
        } else if let Some(volume) = volume {
            Ok((vec![ObjectLocation { volume, path: PathBuf::new() }], rest))
        } else if let Some((_, places)) = self.assigns.iter().find(|(name, _)| same_name(name, prefix)) {
            Ok((places.clone(), rest))
        } else if Self::HANDLERS.iter().any(|handler| same_name(handler, prefix)) {
            Err(IoErr::ACTION_NOT_KNOWN)
        } else {
            self.requester = Some(format!("Please insert volume {} in any drive", from_latin1(prefix)));
            Err(IoErr::DEVICE_NOT_MOUNTED)
        }
    }

    fn resolve(&mut self, base: ObjectLocation, path: &[u8], follow: bool, links_left: &mut u32) -> Result<Lookup> {
        let (starts, rest) = self.starting_points(base, path)?;
        // A multi-assign is searched in order, and new objects go to its first drawer.
        let mut first_result = None;
        for start in starts {
            match self.walk(start, rest, follow, links_left) {
                found @ Ok(Lookup::Found(_)) => return found,
                other if first_result.is_none() => first_result = Some(other),
                _ => {}
            }
        }
        first_result.unwrap_or(Err(IoErr::OBJECT_NOT_FOUND))
    }

    /// Follows a relative path from `here`, one name at a time.
    fn walk(&mut self, mut here: ObjectLocation, path: &[u8], follow: bool, links_left: &mut u32) -> Result<Lookup> {
        let mut steps = path.split_inclusive(|&byte| byte == b'/').peekable();
        while let Some(step) = steps.next() {
            let name = step.strip_suffix(b"/").unwrap_or(step);
            if name.is_empty() {
                // In AmigaDOS, an extra slash means the parent drawer.
                here = here.parent().ok_or(IoErr::OBJECT_NOT_FOUND)?;
                continue;
            }
            let name = self.volumes[here.volume].file_system.stored_name(name)?;
            if !names::is_valid(name) {
                return Err(IoErr::INVALID_COMPONENT_NAME);
            }
            let folder = self.host(&here);
            if folder.is_file() {
                return Err(IoErr::OBJECT_WRONG_TYPE);
            }

            let is_last = steps.peek().is_none();
            let mut next = here.clone();
            match self.index.find(&folder, name)? {
                Some(host) => next.path.push(host),
                None if is_last => {
                    next.path.push(names::to_host(name)?);
                    return Ok(Lookup::Vacant(next));
                }
                None => return Err(IoErr::OBJECT_NOT_FOUND),
            }

            let link = if follow || !is_last { self.attributes(&next)?.link } else { None };
            if let Some(target) = link.as_deref().and_then(to_latin1) {
                *links_left = links_left.checked_sub(1).ok_or(IoErr::TOO_MANY_LEVELS)?;
                next = match self.resolve(here, &target, true, links_left)? {
                    Lookup::Found(place) => place,
                    vacant if is_last => return Ok(vacant),
                    Lookup::Vacant(_) => return Err(IoErr::OBJECT_NOT_FOUND),
                };
            }
            here = next;
        }
        Ok(Lookup::Found(here))
    }
}
