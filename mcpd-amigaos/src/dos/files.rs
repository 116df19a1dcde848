//! Files, drawers and volumes through dos.library.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::ffi::{CStr, c_char};
use core::{iter, ptr};

use mcpd_core::dos_error::{DosError, DosResult};
use mcpd_core::path::{MAX_DOS_PATH, Path};
use mcpd_core::platform::{
    DiskSpace, DosListEntry, DosListKind, Drawer, File, FileInfo, FileKind, FileOpenMode, Files,
};
use protocol::amiga::date;

use crate::Amiga;
use crate::abi::*;
use crate::dos::dos_list;
use crate::runtime::process::dos;
use crate::runtime::resource::{OsResource, ResourceKind, last_error, succeeded};

/// The path as a C string for DOS. The pointer is valid as long as `path` is.
fn name(path: &Path) -> *const c_char {
    path.as_bytes_with_nul().as_ptr().cast()
}

pub fn open(path: &Path, mode: FileOpenMode) -> DosResult<OsResource> {
    let mode = match mode {
        FileOpenMode::Existing => MODE_OLDFILE,
        FileOpenMode::Update => MODE_READWRITE,
        FileOpenMode::New => MODE_NEWFILE,
    };
    // SAFETY: the name is a C string, and the result is ours.
    unsafe { OsResource::from_dos(ResourceKind::File, dos().Open(name(path), mode)) }
}

pub fn lock(path: &Path) -> DosResult<OsResource> {
    // SAFETY: the name is a C string, and the result is ours.
    unsafe { OsResource::from_dos(ResourceKind::Lock, dos().Lock(name(path), SHARED_LOCK)) }
}

/// Copies a C string. A null pointer gives an empty one.
///
/// # Safety
///
/// `address` must be null or that of a C string.
pub unsafe fn copy_string(address: Address) -> Vec<u8> {
    // SAFETY: the caller's promise.
    if address == 0 { Vec::new() } else { unsafe { CStr::from_ptr(pointer_to(address)) }.to_bytes().to_vec() }
}

/// Copies a `DateStamp`.
///
/// # Safety
///
/// `stamp` must be the address of a DateStamp.
unsafe fn read_date(stamp: Address) -> date::DateStamp {
    // SAFETY: the caller's promise.
    let [days, minute, tick] =
        [DateStamp::ds_Days, DateStamp::ds_Minute, DateStamp::ds_Tick].map(|field| unsafe { field.read(stamp) });
    date::DateStamp { days, minute, tick }
}

/// Copies what an `ExamineData` says about a file or drawer.
///
/// # Safety
///
/// `data` must be an ExamineData with all its fields filled in.
unsafe fn read_info(data: Address) -> FileInfo {
    // SAFETY: the caller's promise; its strings are null or C strings.
    unsafe {
        let type_bits = ExamineData::Type.read(data);
        let is_link = type_bits & FSOF_LINK != 0;
        let kind = match type_bits & FSO_TYPE_MASK {
            FSO_TYPE_SOFTLINK => FileKind::SoftLink,
            FSO_TYPE_DIRECTORY if is_link => FileKind::LinkedDrawer,
            FSO_TYPE_DIRECTORY => FileKind::Drawer,
            _ => FileKind::File,
        };
        FileInfo {
            name: copy_string(ExamineData::Name.read(data)),
            kind,
            size: if kind == FileKind::File { ExamineData::FileSize.read(data).try_into().unwrap_or(0) } else { 0 },
            protection: ExamineData::Protection.read(data),
            date: read_date(data + ExamineData::Date.0),
            comment: copy_string(ExamineData::Comment.read(data)),
            link: copy_string(if is_link || kind == FileKind::SoftLink { ExamineData::Link.read(data) } else { 0 }),
        }
    }
}

/// Examines the file or drawer that the tag `input` names.
///
/// # Safety
///
/// `input` must be one of the tags that name the object for `ExamineObject`, with a valid value.
unsafe fn examine_object(input: Tag) -> DosResult<FileInfo> {
    let tags = [input, TAG_END];
    // SAFETY: the tag list is complete, and the result is a filled ExamineData of ours.
    unsafe {
        let data = OsResource::from_dos(ResourceKind::DosObject(DOS_EXAMINEDATA), dos().ExamineObject(tags.as_ptr()))?;
        Ok(read_info(data.address()))
    }
}

/// The path of a lock, starting with its device.
///
/// # Safety
///
/// `lock` must be a lock that stays held during the call.
pub unsafe fn path_of_lock(lock: Address) -> DosResult<Path> {
    let with_buffer = |buffer: &mut [u8]| {
        // SAFETY: the caller's promise, and the length is the buffer's.
        succeeded(unsafe { dos().DevNameFromLock(lock, buffer.as_mut_ptr(), buffer.len() as i32, DN_FULLPATH) })?;
        Ok(Path::from_bytes(buffer))
    };
    // Nearly every path fits the small buffer, which is quicker to clear.
    with_buffer(&mut vec![0; 256]).or_else(|_: DosError| with_buffer(&mut vec![0; MAX_DOS_PATH]))
}

/// Reads one attribute of a volume with `FileSystemAttr`. `None` if the call fails or the value is zero.
///
/// # Safety
///
/// The tag's result must be an integer of the type `T`.
unsafe fn file_system_attribute<T: Default + PartialEq>(volume: &Path, tag: u32) -> Option<T> {
    let mut result = T::default();
    let tags = [[FSA_StringNameInput, address_of(name(volume))], [tag, address_of(&raw mut result)], TAG_END];
    // SAFETY: the caller's promise, and the tag list is complete.
    succeeded(unsafe { dos().FileSystemAttr(tags.as_ptr()) }).ok()?;
    (result != T::default()).then_some(result)
}

struct DosFile(OsResource);

impl File for DosFile {
    fn read(&mut self, buffer: &mut [u8]) -> DosResult<usize> {
        // SAFETY: the file is open, and the length is the buffer's. On this 32-bit target it fits an i32.
        let count = unsafe { dos().Read(self.0.address(), buffer.as_mut_ptr(), buffer.len() as i32) };
        count.try_into().map_err(|_| last_error())
    }

    fn write(&mut self, bytes: &[u8]) -> DosResult<()> {
        // Some handlers take an empty write for the end of the file.
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: as for `read`.
        let count = unsafe { dos().Write(self.0.address(), bytes.as_ptr(), bytes.len() as i32) };
        succeeded((count == bytes.len() as i32).into())
    }

    fn seek(&mut self, position: u64) -> DosResult<()> {
        let position = position.try_into().map_err(|_| DosError::SEEK_ERROR)?;
        // SAFETY: the file is open.
        succeeded(unsafe { dos().ChangeFilePosition(self.0.address(), position, OFFSET_BEGINNING) })
    }

    fn size(&mut self) -> DosResult<u64> {
        // SAFETY: the file is open.
        unsafe { dos().GetFileSize(self.0.address()) }.try_into().map_err(|_| last_error())
    }

    fn examine(&mut self) -> DosResult<FileInfo> {
        // SAFETY: the file is open.
        unsafe { examine_object([EX_FileHandleInput, self.0.address()]) }
    }

    fn close(self: Box<Self>) -> DosResult<()> {
        // SAFETY: the file is open, and even a failed Close frees the handle.
        succeeded(unsafe { dos().Close(self.0.into_address()) })
    }
}

impl Files for Amiga {
    fn open(&self, path: &Path, mode: FileOpenMode) -> DosResult<Box<dyn File + '_>> {
        Ok(Box::new(DosFile(open(path, mode)?)))
    }

    fn examine(&self, path: &Path) -> DosResult<FileInfo> {
        // SAFETY: the name is a C string.
        unsafe { examine_object([EX_StringNameInput, address_of(name(path))]) }
    }

    fn list(&self, path: &Path) -> DosResult<Drawer<'_>> {
        // The iterator owns a copy of the path, in case DOS keeps the pointer to it.
        let path = path.clone();
        let tags = [[EX_StringNameInput, address_of(name(&path))], [EX_DataFields, EXF_ALL], TAG_END];
        // SAFETY: the tag list is complete, and the result is ours.
        let context = unsafe { OsResource::from_dos(ResourceKind::DirContext, dos().ObtainDirContext(tags.as_ptr())) }?;
        // A tuple drops its fields in order, so the context goes before the path that it may point to.
        let listing = (context, path);
        let next = move || {
            let (context, _path) = &listing;
            // SAFETY: the context is open. An entry is DOS's, and is copied before the next call.
            match unsafe { dos().ExamineDir(context.address()) } {
                0 => match last_error() {
                    DosError::NO_MORE_ENTRIES => None,
                    error => Some(Err(error)),
                },
                // SAFETY: all fields were asked for.
                data => Some(Ok(unsafe { read_info(data) })),
            }
        };
        Ok(Box::new(iter::from_fn(next).fuse()))
    }

    fn real_path(&self, path: &Path) -> DosResult<Path> {
        let lock = lock(path)?;
        // SAFETY: the lock is held to the end of the function.
        unsafe { path_of_lock(lock.address()) }
    }

    fn delete(&self, path: &Path) -> DosResult<()> {
        // SAFETY: the name is a C string.
        succeeded(unsafe { dos().Delete(name(path)) })
    }

    fn rename(&self, from: &Path, to: &Path) -> DosResult<()> {
        // SAFETY: both are C strings.
        succeeded(unsafe { dos().Rename(name(from), name(to)) })
    }

    fn make_drawer(&self, path: &Path) -> DosResult<()> {
        // SAFETY: the name is a C string, and the resulting lock is ours.
        unsafe { OsResource::from_dos(ResourceKind::Lock, dos().CreateDir(name(path))) }.map(drop)
    }

    fn make_soft_link(&self, path: &Path, target: &CStr) -> DosResult<()> {
        // SAFETY: both are C strings, as a soft link wants.
        succeeded(unsafe { dos().MakeLink(name(path), target.as_ptr(), LINK_SOFT) })
    }

    fn set_protection(&self, path: &Path, bits: u32) -> DosResult<()> {
        // SAFETY: the name is a C string.
        succeeded(unsafe { dos().SetProtection(name(path), bits) })
    }

    fn set_comment(&self, path: &Path, comment: &CStr) -> DosResult<()> {
        // SAFETY: both are C strings.
        succeeded(unsafe { dos().SetComment(name(path), comment.as_ptr()) })
    }

    fn set_date(&self, path: &Path, date: date::DateStamp) -> DosResult<()> {
        let mut stamp = OsBuffer::<{ DateStamp::SIZE }>::zeroed();
        let stamp = stamp.address();
        // SAFETY: the block has the size of a DateStamp, and lives to the end of the function.
        unsafe {
            DateStamp::ds_Days.write(stamp, date.days);
            DateStamp::ds_Minute.write(stamp, date.minute);
            DateStamp::ds_Tick.write(stamp, date.tick);
            succeeded(dos().SetDate(name(path), stamp))
        }
    }

    fn flush(&self, volume: &Path) -> DosResult<()> {
        // SAFETY: the name is a C string, and start-up has checked that DOS has this call.
        succeeded(unsafe { dos().FlushVolume(name(volume)) })
    }

    fn is_file_system(&self, volume: &Path) -> DosResult<bool> {
        // SAFETY: the name is a C string. A plain "no" may leave IoErr as it was, so that is cleared first.
        let answer = unsafe {
            dos().SetIoErr(0);
            succeeded(dos().IsFileSystem(name(volume)))
        };
        // These errors mean that DOS could not ask the handler. Any other failure means "no".
        match answer {
            Err(error @ (DosError::DEVICE_NOT_MOUNTED | DosError::NO_DISK | DosError::NO_FREE_STORE)) => Err(error),
            answer => Ok(answer.is_ok()),
        }
    }

    fn disk_space(&self, volume: &Path) -> DosResult<DiskSpace> {
        // SAFETY: DOS allocates the InfoData, we hold it throughout, and the tag list is complete.
        unsafe {
            let held = OsResource::from_dos(
                ResourceKind::DosObject(DOS_INFODATA),
                dos().AllocDosObject(DOS_INFODATA, ptr::null()),
            )?;
            let info = held.address();
            let tags = [[GDI_StringNameInput, address_of(name(volume))], [GDI_InfoData, info], TAG_END];
            succeeded(dos().GetDiskInfo(tags.as_ptr()))?;
            let bytes = |blocks: u32| u64::from(blocks) * u64::from(InfoData::id_BytesPerBlock.read(info));
            let all = InfoData::id_NumBlocks.read(info);
            let used = InfoData::id_NumBlocksUsed.read(info);
            let read_only = InfoData::id_DiskState.read(info) == ID_DISKSTATE_WRITE_PROTECTED;
            Ok(DiskSpace { total: bytes(all), free: bytes(all.saturating_sub(used)), read_only })
        }
    }

    fn longest_name(&self, volume: &Path) -> Option<u32> {
        // SAFETY: the tag's result has 32 bits.
        unsafe { file_system_attribute(volume, FSA_MaxFileNameLengthR) }
    }

    fn largest_file(&self, volume: &Path) -> Option<u64> {
        // SAFETY: the tag's result has 64 bits.
        unsafe { file_system_attribute(volume, FSA_MaxFileSizeR) }
    }

    fn dos_list(&self, kind: DosListKind) -> DosResult<Vec<DosListEntry>> {
        dos_list::entries(kind)
    }

    fn added_drawers(&self, assign: &Path) -> DosResult<Vec<Path>> {
        dos_list::added_drawers(assign)
    }

    fn now(&self) -> date::DateStamp {
        let mut stamp = OsBuffer::<{ DateStamp::SIZE }>::zeroed();
        // SAFETY: the block has the size of a DateStamp.
        unsafe {
            dos().DateStamp(stamp.address());
            read_date(stamp.address())
        }
    }
}
