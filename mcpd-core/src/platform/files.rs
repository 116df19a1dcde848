//! dos.library's view of files. No call may open a requester.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::CStr;

use protocol::amiga::date::DateStamp;

use crate::base::dos_error::DosResult;
use crate::base::path::Path;

/// How to open a file. Every mode starts at position 0 and can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileOpenMode {
    /// The file must exist. Others may open it too.
    Existing,
    /// The file is created if need be, and not emptied. Others may open it too.
    Update,
    /// The file is created or emptied, and nobody else can open it meanwhile.
    New,
}

/// The type of an entry in a drawer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A file, or a hard link to one.
    File,
    /// A drawer.
    Drawer,
    /// A hard link to a drawer.
    LinkedDrawer,
    /// A soft link.
    SoftLink,
}

/// What DOS knows about an object. Text is in the Amiga's character set.
#[derive(Clone, Debug)]
pub struct FileInfo {
    /// Its name.
    pub name: Vec<u8>,
    /// Its type.
    pub kind: FileKind,
    /// Its length; 0 for anything but a file.
    pub size: u64,
    /// Its protection bits.
    pub protection: u32,
    /// When it last changed.
    pub date: DateStamp,
    /// Its comment.
    pub comment: Vec<u8>,
    /// Where a link points; empty for anything else.
    pub link: Vec<u8>,
}

impl FileInfo {
    /// Whether it is a drawer, or a hard link to one.
    pub fn is_drawer(&self) -> bool {
        matches!(self.kind, FileKind::Drawer | FileKind::LinkedDrawer)
    }
}

/// An open file. Dropping it closes it.
pub trait File {
    /// Reads some bytes, and returns their number. 0 means the end of the file.
    fn read(&mut self, buffer: &mut [u8]) -> DosResult<usize>;
    /// Writes all the bytes, or fails.
    fn write(&mut self, bytes: &[u8]) -> DosResult<()>;
    /// Moves to a position, which may not be past the end.
    fn seek(&mut self, position: u64) -> DosResult<()>;
    /// Its length.
    fn size(&mut self) -> DosResult<u64>;
    /// Describes the open file, even if it has been renamed since it was opened.
    fn examine(&mut self) -> DosResult<FileInfo>;
    /// Closes the file. After writing, this can be the first call to report a full disk.
    fn close(self: Box<Self>) -> DosResult<()>;
}

/// An iterator over a drawer's entries. The drawer stays locked until this is dropped. Links are not followed.
pub type Drawer<'a> = Box<dyn Iterator<Item = DosResult<FileInfo>> + 'a>;

/// The size and free space of a volume.
#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    /// Its size in bytes.
    pub total: u64,
    /// Its free bytes.
    pub free: u64,
    /// Whether it is write-protected.
    pub read_only: bool,
}

/// Which entries of the DOS list to return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DosListKind {
    /// Volumes.
    Volumes,
    /// Assigns.
    Assigns,
    /// Devices, such as `DH0`.
    Devices,
}

/// A volume, an assign or a device.
#[derive(Clone, Debug)]
pub struct DosListEntry {
    /// Its name, without the colon.
    pub name: Vec<u8>,
    /// The entry's `dol_Type`.
    pub entry_type: i32,
    /// The address of its handler's port.
    pub port: u32,
    /// Whether it is an assign that DOS binds only when it is used.
    pub is_unbound: bool,
}

/// Files, drawers and volumes.
pub trait Files {
    /// Opens a file, following links.
    fn open(&self, path: &Path, mode: FileOpenMode) -> DosResult<Box<dyn File + '_>>;
    /// Describes an object, following links.
    fn examine(&self, path: &Path) -> DosResult<FileInfo>;
    /// Starts to list a drawer.
    fn list(&self, path: &Path) -> DosResult<Drawer<'_>>;
    /// The canonical path of an object, taken from a lock on it, so with links and assigns resolved. It starts with the
    /// device's name, since two volumes can share a name.
    fn real_path(&self, path: &Path) -> DosResult<Path>;
    /// Deletes a file, a link or an empty drawer.
    fn delete(&self, path: &Path) -> DosResult<()>;
    /// Renames an object. For a link, it renames the link itself. It never replaces an existing object.
    fn rename(&self, from: &Path, to: &Path) -> DosResult<()>;
    /// Makes one drawer.
    fn make_drawer(&self, path: &Path) -> DosResult<()>;
    /// Makes a soft link.
    fn make_soft_link(&self, path: &Path, target: &CStr) -> DosResult<()>;
    /// Sets the protection bits.
    fn set_protection(&self, path: &Path, bits: u32) -> DosResult<()>;
    /// Sets the comment.
    fn set_comment(&self, path: &Path, comment: &CStr) -> DosResult<()>;
    /// Sets the date.
    fn set_date(&self, path: &Path, date: DateStamp) -> DosResult<()>;
    /// Returns once the volume's pending writes are on the medium.
    fn flush(&self, volume: &Path) -> DosResult<()>;
    /// Whether a device is a file system. It is false for a handler such as `SER:`, and an error for an unknown name.
    fn is_file_system(&self, volume: &Path) -> DosResult<bool>;
    /// The size and free space of a volume.
    fn disk_space(&self, volume: &Path) -> DosResult<DiskSpace>;
    /// The most characters in a name, if the file system reports that.
    fn longest_name(&self, volume: &Path) -> Option<u32>;
    /// The most bytes in a file, if the file system reports that.
    fn largest_file(&self, volume: &Path) -> Option<u64>;
    /// Lists the volumes, the assigns or the devices.
    fn dos_list(&self, kind: DosListKind) -> DosResult<Vec<DosListEntry>>;
    /// The drawers of a multi-assign after its first, in DOS's order. Empty for any other name.
    fn added_drawers(&self, assign: &Path) -> DosResult<Vec<Path>>;
    /// The current date and time.
    fn now(&self) -> DateStamp;
}
