//! From an AmigaDOS path to a place in a host folder.

use std::path::PathBuf;

use crate::attributes::Attributes;
use crate::place::{Lookup, Place, join, split_prefix};
use crate::{DosError, Lock, Machine, Result, from_latin1, names, same_name, to_latin1};

const MAX_PATH: usize = 4000;
const MAX_LINK_DEPTH: u32 = 15;

impl Machine {
    /// Whether `path` would be on a file system, rather than on a handler such as `SER:`.
    pub fn is_file_system(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<bool> {
        match self.volume_of(dir, path) {
            Err(DosError::ACTION_NOT_KNOWN) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// Looks `path` up. Links on the way are always followed; one at the end only with `follow`.
    pub(crate) fn look_up(&mut self, dir: Option<Lock>, path: &[u8], follow: bool) -> Result<Lookup> {
        let base = self.base(dir)?;
        let mut links_left = MAX_LINK_DEPTH;
        self.resolve(base, path, follow, &mut links_left)
    }

    pub(crate) fn find(&mut self, dir: Option<Lock>, path: &[u8], follow: bool) -> Result<Place> {
        match self.look_up(dir, path, follow)? {
            Lookup::Found(place) => Ok(place),
            Lookup::Vacant(_) => Err(DosError::OBJECT_NOT_FOUND),
        }
    }

    pub(crate) fn volume_of(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<usize> {
        let base = self.base(dir)?;
        Ok(self.starting_points(base, path)?.0[0].volume)
    }

    pub(crate) fn volume_named(&self, name: &[u8]) -> Option<usize> {
        self.volumes.iter().position(|volume| same_name(&volume.name, name) || same_name(&volume.device, name))
    }

    pub(crate) fn host(&self, place: &Place) -> PathBuf {
        self.volumes[place.volume].disk.host(&place.path)
    }

    pub(crate) fn attributes(&self, place: &Place) -> Result<Attributes> {
        Ok(Attributes::load(&self.volumes[place.volume].disk, &place.path)?)
    }

    pub(crate) fn full_name(&self, place: &Place) -> Vec<u8> {
        let root = [&self.volumes[place.volume].name[..], b":"].concat();
        place.path.iter().fold(root, |path, host| join(&path, &names::from_host(host)))
    }

    /// The path of an object from its volume's name on, with assigns and links resolved.
    pub(crate) fn full_path(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<Vec<u8>> {
        let place = self.find(dir, path, true)?;
        Ok(self.full_name(&place))
    }

    fn base(&self, dir: Option<Lock>) -> Result<Place> {
        dir.map_or(Ok(Place::default()), |lock| self.place_of(lock))
    }

    /// The places that a path's prefix stands for, at least one, and the rest of the path.
    fn starting_points<'a>(&mut self, base: Place, path: &'a [u8]) -> Result<(Vec<Place>, &'a [u8])> {
        if path.len() > MAX_PATH {
            return Err(DosError::LINE_TOO_LONG);
        }
        let Some((prefix, rest)) = split_prefix(path) else { return Ok((vec![base], path)) };
        let volume = if prefix.is_empty() { Some(base.volume) } else { self.volume_named(prefix) };
        if volume.is_some_and(|volume| self.volumes[volume].name.is_empty()) {
            self.requester = Some(format!("No disk present in device {}", from_latin1(prefix)));
            Err(DosError::NO_DISK)
        } else if let Some(volume) = volume {
            Ok((vec![Place { volume, path: PathBuf::new() }], rest))
        } else if let Some((_, places)) = self.assigns.iter().find(|(name, _)| same_name(name, prefix)) {
            Ok((places.clone(), rest))
        } else if Self::HANDLERS.iter().any(|handler| same_name(handler, prefix)) {
            Err(DosError::ACTION_NOT_KNOWN)
        } else {
            self.requester = Some(format!("Please insert volume {} in any drive", from_latin1(prefix)));
            Err(DosError::DEVICE_NOT_MOUNTED)
        }
    }

    fn resolve(&mut self, base: Place, path: &[u8], follow: bool, links_left: &mut u32) -> Result<Lookup> {
        let (starts, rest) = self.starting_points(base, path)?;
        // A multi-assign is searched in order, and new objects go to its first drawer.
        let mut first = None;
        for start in starts {
            match self.walk(start, rest, follow, links_left) {
                found @ Ok(Lookup::Found(_)) => return found,
                other => first = first.or(Some(other)),
            }
        }
        first.unwrap_or(Err(DosError::OBJECT_NOT_FOUND))
    }

    fn walk(&mut self, mut here: Place, path: &[u8], follow: bool, links_left: &mut u32) -> Result<Lookup> {
        let mut steps = path.split_inclusive(|&byte| byte == b'/').peekable();
        while let Some(step) = steps.next() {
            let name = step.strip_suffix(b"/").unwrap_or(step);
            if name.is_empty() {
                here = here.parent().ok_or(DosError::OBJECT_NOT_FOUND)?;
                continue;
            }
            let name = self.volumes[here.volume].file_system.stored_name(name)?;
            if !names::is_valid(name) {
                return Err(DosError::INVALID_COMPONENT_NAME);
            }
            let folder = self.host(&here);
            if folder.is_file() {
                return Err(DosError::OBJECT_WRONG_TYPE);
            }
            let last = steps.peek().is_none();
            let mut next = here.clone();
            match self.index.find(&folder, name)? {
                Some(host) => next.path.push(host),
                None if last => {
                    next.path.push(names::to_host(name)?);
                    return Ok(Lookup::Vacant(next));
                }
                None => return Err(DosError::OBJECT_NOT_FOUND),
            }
            let link = if follow || !last { self.attributes(&next)?.link } else { None };
            if let Some(target) = link.as_deref().and_then(to_latin1) {
                *links_left = links_left.checked_sub(1).ok_or(DosError::TOO_MANY_LEVELS)?;
                next = match self.resolve(here, &target, true, links_left)? {
                    Lookup::Found(place) => place,
                    vacant if last => return Ok(vacant),
                    Lookup::Vacant(_) => return Err(DosError::OBJECT_NOT_FOUND),
                };
            }
            here = next;
        }
        Ok(Lookup::Found(here))
    }
}
