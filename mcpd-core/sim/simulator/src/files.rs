//! The `Files` trait over the model's volumes.

use std::ffi::CStr;
use std::io::SeekFrom;
use std::time::Duration;

use amiga_model::{self as model, LockSharing, MachineModel};
use mcpd_core::dos_error::{DosError, DosResult};
use mcpd_core::path::Path;
use mcpd_core::platform::{
    DiskSpace, DosListEntry, DosListKind, Drawer, File, FileInfo, FileKind, FileOpenMode, Files,
};
use protocol::amiga::date::DateStamp;

use crate::simulator::Os;

/// How long a blocked read sleeps before it retries, unless it is woken.
const READ_RETRY_INTERVAL: Duration = Duration::from_secs(60);

// The types of entry in the DOS list.
const DLT_DEVICE: i32 = 0;
const DLT_LOCK: i32 = 1;
const DLT_VOLUME: i32 = 2;

impl Os {
    /// Makes one call to the model under the lock, and converts its error.
    pub fn dos<T>(&self, call: impl FnOnce(&mut MachineModel) -> model::Result<T>) -> DosResult<T> {
        call(&mut self.simulator.lock().machine).map_err(|error| DosError(error.0))
    }
}

fn model_mode(mode: FileOpenMode) -> model::DosOpenMode {
    match mode {
        FileOpenMode::Existing => model::DosOpenMode::Old,
        FileOpenMode::Update => model::DosOpenMode::ReadWrite,
        FileOpenMode::New => model::DosOpenMode::New,
    }
}

fn date_of(date: model::DateStamp) -> DateStamp {
    DateStamp { days: date.days as i32, minute: date.minutes as i32, tick: date.ticks as i32 }
}

fn info_of(info: model::ObjectInfo) -> FileInfo {
    let model::ObjectInfo { name, kind, size, protection, comment, date } = info;
    let (kind, link) = match kind {
        model::ObjectKind::File => (FileKind::File, Vec::new()),
        model::ObjectKind::Directory => (FileKind::Drawer, Vec::new()),
        model::ObjectKind::SoftLink(target) => (FileKind::SoftLink, target),
    };
    FileInfo { name, kind, size, protection, date: date_of(date), comment, link }
}

struct SimulatedFile<'a> {
    os: &'a Os,
    file: model::FileHandle,
}

impl File for SimulatedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> DosResult<usize> {
        let mut state = self.os.simulator.lock();
        loop {
            match state.machine.read(self.file, buffer) {
                Err(model::IoErr::WOULD_BLOCK) => state = self.os.simulator.wait(state, READ_RETRY_INTERVAL),
                result => return result.map_err(|error| DosError(error.0)),
            }
        }
    }

    fn write(&mut self, bytes: &[u8]) -> DosResult<()> {
        self.os.dos(|machine| machine.write_all(self.file, bytes))?;
        self.os.simulator.0.changed.notify_all();
        Ok(())
    }

    fn seek(&mut self, position: u64) -> DosResult<()> {
        self.os.dos(|machine| machine.seek(self.file, SeekFrom::Start(position))).map(drop)
    }

    fn size(&mut self) -> DosResult<u64> {
        self.os.dos(|machine| machine.examine_file(self.file)).map(|info| info.size)
    }

    fn examine(&mut self) -> DosResult<FileInfo> {
        self.os.dos(|machine| machine.examine_file(self.file)).map(info_of)
    }

    fn close(self: Box<Self>) -> DosResult<()> {
        self.os.dos(|machine| machine.close(self.file))
    }
}

impl Drop for SimulatedFile<'_> {
    fn drop(&mut self) {
        // The model never reuses a handle, so closing twice is harmless.
        let _ = self.os.dos(|machine| machine.close(self.file));
        self.os.simulator.0.changed.notify_all();
    }
}

/// The entries of a locked drawer. The names are read at the start, and each entry is examined when it is reached.
struct DrawerIterator<'a> {
    os: &'a Os,
    lock: model::Lock,
    names: std::vec::IntoIter<Vec<u8>>,
}

impl Iterator for DrawerIterator<'_> {
    type Item = DosResult<FileInfo>;

    fn next(&mut self) -> Option<Self::Item> {
        for name in self.names.by_ref() {
            match self.os.dos(|machine| machine.examine_link(Some(self.lock), &name)) {
                // Skip an entry that was deleted since the names were read.
                Err(error) if error.is_not_found() => {}
                result => return Some(result.map(info_of)),
            }
        }
        None
    }
}

impl Drop for DrawerIterator<'_> {
    fn drop(&mut self) {
        self.os.simulator.lock().machine.unlock(self.lock);
    }
}

impl Files for Os {
    fn open(&self, path: &Path, mode: FileOpenMode) -> DosResult<Box<dyn File + '_>> {
        let file = self.dos(|machine| machine.open(None, path.as_bytes(), model_mode(mode)))?;
        Ok(Box::new(SimulatedFile { os: self, file }))
    }

    fn examine(&self, path: &Path) -> DosResult<FileInfo> {
        self.dos(|machine| machine.examine(None, path.as_bytes())).map(info_of)
    }

    fn list(&self, path: &Path) -> DosResult<Drawer<'_>> {
        let names = self.dos(|machine| machine.list(None, path.as_bytes()))?.into_iter();
        let lock = self.dos(|machine| machine.lock(None, path.as_bytes(), LockSharing::Shared))?;
        Ok(Box::new(DrawerIterator { os: self, lock, names }))
    }

    fn real_path(&self, path: &Path) -> DosResult<Path> {
        self.dos(|machine| {
            let lock = machine.lock(None, path.as_bytes(), LockSharing::Shared)?;
            let named = machine.device_name_of(lock);
            machine.unlock(lock);
            Ok(Path::from_bytes(&named?))
        })
    }

    fn delete(&self, path: &Path) -> DosResult<()> {
        self.dos(|machine| machine.delete(None, path.as_bytes()))
    }

    fn rename(&self, from: &Path, to: &Path) -> DosResult<()> {
        self.dos(|machine| machine.rename(None, from.as_bytes(), to.as_bytes()))
    }

    fn make_drawer(&self, path: &Path) -> DosResult<()> {
        self.dos(|machine| {
            let lock = machine.create_dir(None, path.as_bytes())?;
            machine.unlock(lock);
            Ok(())
        })
    }

    fn make_soft_link(&self, path: &Path, target: &CStr) -> DosResult<()> {
        self.dos(|machine| machine.make_link(None, path.as_bytes(), target.to_bytes()))
    }

    fn set_protection(&self, path: &Path, bits: u32) -> DosResult<()> {
        self.dos(|machine| machine.set_protection(None, path.as_bytes(), bits))
    }

    fn set_comment(&self, path: &Path, comment: &CStr) -> DosResult<()> {
        self.dos(|machine| machine.set_comment(None, path.as_bytes(), comment.to_bytes()))
    }

    fn set_date(&self, path: &Path, date: DateStamp) -> DosResult<()> {
        let date = model::DateStamp { days: date.days as u32, minutes: date.minute as u32, ticks: date.tick as u32 };
        self.dos(|machine| machine.set_date(None, path.as_bytes(), date))
    }

    fn flush(&self, volume: &Path) -> DosResult<()> {
        self.dos(|machine| machine.flush(None, volume.as_bytes()))
    }

    fn is_file_system(&self, volume: &Path) -> DosResult<bool> {
        self.dos(|machine| machine.is_file_system(None, volume.as_bytes()))
    }

    fn disk_space(&self, volume: &Path) -> DosResult<DiskSpace> {
        let info = self.dos(|machine| machine.volume(None, volume.as_bytes()))?;
        Ok(DiskSpace {
            total: info.capacity,
            free: info.capacity.saturating_sub(info.used),
            read_only: info.write_protected,
        })
    }

    fn longest_name(&self, volume: &Path) -> Option<u32> {
        Some(self.dos(|machine| machine.volume(None, volume.as_bytes())).ok()?.file_system.longest_name() as u32)
    }

    fn largest_file(&self, volume: &Path) -> Option<u64> {
        self.dos(|machine| machine.volume(None, volume.as_bytes())).ok()?.largest_file
    }

    fn dos_list(&self, kind: DosListKind) -> DosResult<Vec<DosListEntry>> {
        let entry = |name, entry_type, port| DosListEntry { name, entry_type, port, is_unbound: false };
        self.dos(|machine| {
            Ok(match kind {
                // The model has no handlers, so a volume's number stands for its port.
                DosListKind::Volumes => machine
                    .volumes()
                    .into_iter()
                    .zip(1..)
                    .map(|(volume, port)| entry(volume.name, DLT_VOLUME, port))
                    .collect(),
                DosListKind::Devices => {
                    let devices =
                        machine.volumes().into_iter().map(|volume| volume.device).chain(machine.empty_drives());
                    devices.zip(1..).map(|(device, port)| entry(device, DLT_DEVICE, port)).collect()
                }
                DosListKind::Assigns => {
                    machine.assigns().into_iter().map(|assign| entry(assign.name, DLT_LOCK, 0)).collect()
                }
            })
        })
    }

    fn added_drawers(&self, assign: &Path) -> DosResult<Vec<Path>> {
        let name = assign.as_bytes().strip_suffix(b":").unwrap_or_default();
        let assigns = self.dos(|machine| Ok(machine.assigns()))?;
        let found = assigns.into_iter().find(|assign| model::same_name(&assign.name, name));
        let targets = found.map(|assign| assign.targets).unwrap_or_default();
        Ok(targets.iter().skip(1).map(|target| Path::from_bytes(target)).collect())
    }

    fn now(&self) -> DateStamp {
        date_of(model::DateStamp::now())
    }
}
