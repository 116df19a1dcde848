//! Reading DOS's list of volumes, devices and assigns. While it is locked we only copy, into preallocated buffers.

use alloc::vec::Vec;
use core::ffi::CStr;
use core::ops::Range;
use core::slice;

use mcpd_core::dos_error::{DosError, DosResult};
use mcpd_core::path::Path;
use mcpd_core::platform::{DosListEntry, DosListKind};
use mcpd_core::{limits, text};

use crate::abi::*;
use crate::dos::files::path_of_lock;
use crate::runtime::process::dos;
use crate::runtime::resource::{OsResource, ResourceKind};

const MAX_ENTRIES: usize = 1024;
/// The buffer size for the names of all entries together.
const NAME_BYTES: usize = 32 * 1024;
/// The buffer size for the paths of a non-binding multi-assign.
const PATH_BYTES: usize = 8 * 1024;

/// Gives `visit` the address and the name of each node of one kind, while the list is locked.
fn for_each_node(kind: DosListKind, visit: &mut dyn FnMut(Address, &[u8]) -> DosResult<()>) -> DosResult<()> {
    let flags = LDF_READ
        | match kind {
            DosListKind::Volumes => LDF_VOLUMES,
            DosListKind::Assigns => LDF_ASSIGNS,
            DosListKind::Devices => LDF_DEVICES,
        };
    // SAFETY: nodes are read only while the list is locked. A name is a BCPL pointer to a length and its bytes.
    unsafe {
        let locked = OsResource::from_dos(ResourceKind::DosList(flags), dos().LockDosList(flags))?;
        let mut node = dos().NextDosEntry(locked.address(), flags);
        while node != 0 {
            let name = match pointer_to::<u8>(from_bptr(DosList::dol_Name.read(node))) {
                counted if counted.is_null() => &[],
                counted => slice::from_raw_parts(counted.add(1), counted.read().into()),
            };
            visit(node, name)?;
            node = dos().NextDosEntry(node, flags);
        }
    }
    Ok(())
}

/// Appends `bytes` to `buffer` without allocating, and returns their range.
fn copy_into(buffer: &mut Vec<u8>, bytes: &[u8]) -> DosResult<Range<usize>> {
    let range = buffer.len()..buffer.len() + bytes.len();
    if range.end > buffer.capacity() {
        return Err(DosError::BUFFER_OVERFLOW);
    }
    buffer.extend_from_slice(bytes);
    Ok(range)
}

pub fn entries(kind: DosListKind) -> DosResult<Vec<DosListEntry>> {
    let mut names = Vec::with_capacity(NAME_BYTES);
    let mut found = Vec::with_capacity(MAX_ENTRIES);
    for_each_node(kind, &mut |node, name| {
        if found.len() == MAX_ENTRIES {
            return Err(DosError::BUFFER_OVERFLOW);
        }
        // SAFETY: the node is in the list, which is locked.
        let (entry_type, port) = unsafe { (DosList::dol_Type.read(node), DosList::dol_Port.read(node)) };
        found.push((copy_into(&mut names, name)?, entry_type, port));
        Ok(())
    })?;

    let entry = |(name, entry_type, port): (Range<usize>, i32, Address)| {
        let is_unbound = matches!(entry_type, DLT_LATE | DLT_NONBINDING);
        DosListEntry { name: names[name].to_vec(), entry_type, port, is_unbound }
    };
    Ok(found.into_iter().map(entry).collect())
}

/// One drawer of a multi-assign, as it was copied from the list.
enum AddedDrawer {
    Lock(Address),
    /// The range of its path in the buffer of paths.
    Path(Range<usize>),
}

/// The drawers that a multi-assign has after its first.
pub fn added_drawers(assign: &Path) -> DosResult<Vec<Path>> {
    let wanted = assign.as_bytes().strip_suffix(b":").unwrap_or_default();
    let mut paths = Vec::with_capacity(PATH_BYTES);
    let mut found = heapless::Vec::<AddedDrawer, { limits::ASSIGN_DRAWERS - 1 }>::new();
    for_each_node(DosListKind::Assigns, &mut |node, name| {
        if !text::same_name(name, wanted) {
            return Ok(());
        }
        // SAFETY: the node is an assign in the list, which is locked. Its type says which chain it has: one of locks,
        // or one of C strings.
        unsafe {
            let assign_type = DosList::dol_Type.read(node);
            let mut link = match assign_type {
                DLT_LOCK => AssignNode::an_MultiAssignList.read(node),
                DLT_NONBINDING => AssignNode::an_NBMultiAssignList.read(node),
                _ => 0,
            };
            while link != 0 {
                let data = MultiAssign::dat.read(link);
                link = MultiAssign::ma_Next.read(link);
                let added = match assign_type {
                    _ if data == 0 => continue,
                    DLT_LOCK => AddedDrawer::Lock(data),
                    _ => AddedDrawer::Path(copy_into(&mut paths, CStr::from_ptr(pointer_to(data)).to_bytes())?),
                };
                found.push(added).map_err(|_| DosError::BUFFER_OVERFLOW)?;
            }
        }
        Ok(())
    })?;

    let path = |added: AddedDrawer| match added {
        // SAFETY: DOS holds the lock for as long as the drawer is assigned. A file system may not be called while the
        // list is locked, so this relies on nobody removing the assign right now. Every use of a path through an assign
        // relies on the same.
        AddedDrawer::Lock(lock) => unsafe { path_of_lock(lock) },
        AddedDrawer::Path(range) => Ok(Path::from_bytes(&paths[range])),
    };
    found.into_iter().map(path).collect()
}
