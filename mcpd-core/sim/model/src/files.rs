//! Opening, reading, writing and closing files.

use std::fs;
use std::io::{Read, Seek, SeekFrom};

use crate::attributes::ObjectAttributes;
use crate::handles::{HeldObject, OpenHandle};
use crate::place::{Lookup, ObjectLocation};
use crate::protection::{ARCHIVE, NO_DELETE, NO_EXECUTE, NO_READ, NO_WRITE};
use crate::{
    DosOpenMode, FileHandle, IoErr, Lock, LockSharing, MachineModel, ObjectInfo, ObjectKind, Result, from_latin1,
};

impl MachineModel {
    /// Opens a file or a handler. A file that this creates has its execute permission turned off.
    pub fn open(&mut self, dir: Option<Lock>, path: &[u8], mode: DosOpenMode) -> Result<FileHandle> {
        if let Some(stream) = self.handlers.open(path, mode) {
            return Ok(self.add_file(OpenHandle::Stream(stream)));
        }
        let access = if mode == DosOpenMode::New { LockSharing::Exclusive } else { LockSharing::Shared };
        let place = match self.look_up(dir, path, true)? {
            Lookup::Vacant(_) if mode == DosOpenMode::Old => return Err(IoErr::OBJECT_NOT_FOUND),
            _ if path.ends_with(b"/") => return Err(IoErr::OBJECT_WRONG_TYPE),
            Lookup::Vacant(place) => {
                self.begin_change(place.volume)?;
                self.create_file(&place)?;
                place
            }
            Lookup::Found(place) => {
                let info = self.info(&place)?;
                if info.kind != ObjectKind::File {
                    return Err(IoErr::OBJECT_WRONG_TYPE);
                }
                self.check_access(&place, access)?;
                if mode == DosOpenMode::New {
                    self.replace_file(&place, &info)?;
                }
                place
            }
        };
        Ok(self.add_file(OpenHandle::OnVolume { holding: HeldObject { place, access }, position: 0 }))
    }

    /// Closes a file.
    pub fn close(&mut self, file: FileHandle) -> Result<()> {
        if let OpenHandle::Stream(stream) = self.files.remove(&file).ok_or(IoErr::INVALID_LOCK)? {
            self.handlers.close(&stream);
        }
        Ok(())
    }

    /// Reads into `buffer`, and returns the number of bytes, which is 0 at the end. A handler with no data yet fails
    /// with [`IoErr::WOULD_BLOCK`]: retry after something else has used the machine.
    pub fn read(&mut self, file: FileHandle, buffer: &mut [u8]) -> Result<usize> {
        if let Some(OpenHandle::Stream(stream)) = self.files.get(&file) {
            return self.handlers.read(stream, buffer);
        }
        let (place, position) = self.cursor(file)?;
        if self.attributes(&place)?.protection & NO_READ != 0 {
            return Err(IoErr::READ_PROTECTED);
        }
        let mut host = fs::File::open(self.host(&place))?;
        host.seek(SeekFrom::Start(position))?;
        let count = host.read(buffer)?;
        self.move_cursor(file, position + count as u64);
        Ok(count)
    }

    /// Writes without blocking, and returns the number of bytes. A short count means that the rest failed with
    /// [`IoErr::DISK_FULL`].
    pub fn write(&mut self, file: FileHandle, data: &[u8]) -> Result<usize> {
        if let Some(OpenHandle::Stream(stream)) = self.files.get(&file) {
            return self.handlers.write(stream, data);
        }
        let (place, position) = self.cursor(file)?;
        let attributes = self.attributes(&place)?;
        if attributes.protection & NO_WRITE != 0 {
            return Err(IoErr::WRITE_PROTECTED);
        }
        if data.is_empty() {
            return Ok(0);
        }
        self.begin_change(place.volume)?;
        let size = self.host(&place).metadata()?.len();
        let volume = &mut self.volumes[place.volume];
        let room = size.saturating_add(volume.free()).saturating_sub(position);
        let count = data.len().min(usize::try_from(room).unwrap_or(usize::MAX));
        if count < data.len() {
            self.requester = Some(format!("Volume {} is full", from_latin1(&volume.name)));
        }
        if count == 0 {
            return Err(IoErr::DISK_FULL);
        }

        volume.disk.write(&place.path, position, &data[..count])?;
        volume.account(size, size.max(position + count as u64));
        self.move_cursor(file, position + count as u64);
        if attributes.protection & ARCHIVE != 0 {
            self.clear_archive_bits(&place)?;
        }
        Ok(count)
    }

    /// Writes all of `data`, or fails.
    pub fn write_all(&mut self, file: FileHandle, data: &[u8]) -> Result<()> {
        if self.write(file, data)? == data.len() { Ok(()) } else { Err(IoErr::DISK_FULL) }
    }

    /// Moves within a file, never past its end, and returns the new position.
    pub fn seek(&mut self, file: FileHandle, to: SeekFrom) -> Result<u64> {
        let (place, position) = self.cursor(file)?;
        let size = self.host(&place).metadata()?.len();
        let target = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => position.checked_add_signed(offset),
            SeekFrom::End(offset) => size.checked_add_signed(offset),
        };
        let target = target.filter(|&target| target <= size).ok_or(IoErr::SEEK_ERROR)?;
        self.move_cursor(file, target);
        Ok(target)
    }

    /// Examines an open file.
    pub fn examine_file(&self, file: FileHandle) -> Result<ObjectInfo> {
        self.info(&self.cursor(file)?.0)
    }

    /// The full path of an open file, starting with its volume's name.
    pub fn name_of_file(&self, file: FileHandle) -> Result<Vec<u8>> {
        Ok(self.full_name(&self.cursor(file)?.0))
    }

    /// Reads a whole file of at most `limit` bytes.
    pub fn read_file(&mut self, dir: Option<Lock>, path: &[u8], limit: u64) -> Result<Vec<u8>> {
        let size = self.examine(dir, path)?.size;
        if size > limit {
            return Err(IoErr::OBJECT_TOO_LARGE);
        }
        let file = self.open(dir, path, DosOpenMode::Old)?;
        let mut content = vec![0; size as usize];
        let count = self.read(file, &mut content);
        self.close(file)?;
        content.truncate(count?);
        Ok(content)
    }

    /// Creates or replaces a whole file.
    pub fn write_file(&mut self, dir: Option<Lock>, path: &[u8], content: &[u8]) -> Result<()> {
        let file = self.open(dir, path, DosOpenMode::New)?;
        self.write_all(file, content).and(self.close(file))
    }

    /// Enters an open file or stream in the table, and returns its new handle.
    pub(crate) fn add_file(&mut self, open: OpenHandle) -> FileHandle {
        let file = FileHandle(self.next_handle());
        self.files.insert(file, open);
        file
    }

    fn create_file(&mut self, place: &ObjectLocation) -> Result<()> {
        self.volumes[place.volume].disk.create_file(&place.path, b"")?;
        self.clear_parents_archive_bit(place)?;
        self.commit_attributes(place, Some(ObjectAttributes { protection: NO_EXECUTE, ..ObjectAttributes::default() }))
    }

    /// Replaces an existing file with an empty one, if its protection bits allow that.
    fn replace_file(&mut self, place: &ObjectLocation, old: &ObjectInfo) -> Result<()> {
        if old.protection & NO_DELETE != 0 {
            return Err(IoErr::DELETE_PROTECTED);
        }
        if old.protection & NO_WRITE != 0 {
            return Err(IoErr::WRITE_PROTECTED);
        }
        self.begin_change(place.volume)?;
        self.volumes[place.volume].disk.remove(&place.path)?;
        self.volumes[place.volume].account(old.size, 0);
        self.create_file(place)
    }

    /// The location of an open file, and the current position in it. It fails for a handler's stream.
    fn cursor(&self, file: FileHandle) -> Result<(ObjectLocation, u64)> {
        match self.files.get(&file) {
            Some(OpenHandle::OnVolume { holding, position }) => Ok((holding.place.clone(), *position)),
            Some(OpenHandle::Stream(_)) => Err(IoErr::ACTION_NOT_KNOWN),
            None => Err(IoErr::INVALID_LOCK),
        }
    }

    fn move_cursor(&mut self, file: FileHandle, to: u64) {
        if let Some(OpenHandle::OnVolume { position, .. }) = self.files.get_mut(&file) {
            *position = to;
        }
    }
}
