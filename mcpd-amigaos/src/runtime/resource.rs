//! Guards for everything that has to be released, since the OS reclaims nothing.
//!
//! A panic runs no destructor. So each resource is also on a list of its process, from which a worker releases what
//! a panicked request still held.

use core::ffi::CStr;
use core::marker::PhantomData;
use core::ptr;

use mcpd_core::dos_error::{DosError, DosResult};
use mcpd_core::limits;
use mcpd_core::platform::LibraryVersion;

use crate::abi::{Address, AppLibrary, Debug, I2c, Intuition, Library, Pci, PciDevice};
use crate::runtime::process::{dos, exec, with_local};

/// The resources of one process, oldest first. A directory walk holds one for each level of its tree.
pub type HeldResources = heapless::Vec<(ResourceKind, Address), { limits::TREE_DEPTH + 32 }>;

/// The kind of a resource, which decides how it is released.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResourceKind {
    Library,
    Interface,
    /// An open device. The address is that of its I/O request.
    Device,
    /// From `AllocSysObject`, with this type.
    SystemObject(u32),
    /// From `AllocDosObject` and its like, with this type.
    DosObject(u32),
    File,
    Lock,
    DirContext,
    /// The result of `ReadArgs`.
    Arguments,
    /// The DOS list, locked with these flags.
    DosList(u32),
    /// From `AllocVecTagList`.
    Memory,
    /// A handler from `SetTaskTrap`. The address is the trap's number.
    TrapHandler,
    I2cBus,
    // Each of these holds the interface that the resource came from, which must stay open until it is released.
    DebugSymbol(Debug),
    PublicScreen(Intuition),
    ApplicationList(AppLibrary),
    PciDevice(Pci),
    PciRange(PciDevice),
}

impl ResourceKind {
    /// Gives a resource back to the OS.
    ///
    /// # Safety
    ///
    /// `address` must be a resource of this kind that the calling process holds and will not use again.
    pub unsafe fn release(self, address: Address) {
        // SAFETY: each call is the counterpart of the one that made this kind of resource.
        unsafe {
            match self {
                Self::Library => _ = exec().CloseLibrary(address),
                Self::Interface => exec().DropInterface(address),
                Self::Device => _ = exec().CloseDevice(address),
                Self::SystemObject(kind) => exec().FreeSysObject(kind, address),
                Self::DosObject(kind) => dos().FreeDosObject(kind, address),
                Self::File => _ = dos().Close(address),
                Self::Lock => dos().UnLock(address),
                Self::DirContext => dos().ReleaseDirContext(address),
                Self::Arguments => dos().FreeArgs(address),
                Self::DosList(flags) => dos().UnLockDosList(flags),
                Self::Memory => exec().FreeVec(address),
                Self::TrapHandler => _ = exec().SetTaskTrap(address, 0, 0),
                Self::I2cBus => _ = I2c(address).Release(),
                Self::DebugSymbol(debug) => debug.ReleaseDebugSymbol(address),
                Self::PublicScreen(intuition) => intuition.UnlockPubScreen(ptr::null(), address),
                Self::ApplicationList(library) => library.FreeApplicationList(address),
                Self::PciDevice(pci) => pci.FreeDevice(address),
                Self::PciRange(device) => device.FreeResourceRange(address),
            }
        }
    }
}

/// A resource that is released when this is dropped. It cannot leave its process.
pub struct OsResource {
    kind: ResourceKind,
    address: Address,
    _not_send: PhantomData<*const ()>,
}

impl OsResource {
    /// Takes ownership of what an OS call returned. `None` if that is null, or if the process's list is full.
    ///
    /// # Safety
    ///
    /// `address` must be null, or a resource of this kind that the calling process has just been given.
    pub unsafe fn new(kind: ResourceKind, address: Address) -> Option<Self> {
        if address == 0 {
            return None;
        }
        if with_local(|local| local.held.borrow_mut().push((kind, address))).is_err() {
            // SAFETY: the caller's promise, and nobody gets the address.
            unsafe { kind.release(address) };
            return None;
        }
        Some(Self { kind, address, _not_send: PhantomData })
    }

    /// Like [`new`](Self::new), but a null result gives `IoErr`. Call it straight after the DOS call.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    pub unsafe fn from_dos(kind: ResourceKind, address: Address) -> DosResult<Self> {
        if address == 0 {
            return Err(last_error());
        }
        // SAFETY: the caller's promise.
        unsafe { Self::new(kind, address) }.ok_or(DosError::NO_FREE_STORE)
    }

    pub fn address(&self) -> Address {
        self.address
    }

    /// Gives up the guard. The caller has to release the resource.
    pub fn into_address(self) -> Address {
        let this = core::mem::ManuallyDrop::new(self);
        this.unlist();
        this.address
    }

    /// Removes the resource from its process's list.
    fn unlist(&self) {
        with_local(|local| {
            let mut held = local.held.borrow_mut();
            if let Some(index) = held.iter().rposition(|entry| *entry == (self.kind, self.address)) {
                held.remove(index);
            }
        });
    }
}

impl Drop for OsResource {
    fn drop(&mut self) {
        self.unlist();
        // SAFETY: we own it, as `new` was promised, and this is its last use.
        unsafe { self.kind.release(self.address) };
    }
}

/// `IoErr`, which must be read before any other DOS call.
pub fn last_error() -> DosError {
    // SAFETY: it takes nothing, and we are a process.
    DosError(unsafe { dos().IoErr() })
}

/// Turns the boolean result of a DOS call into a `Result`. Call it straight after that call, since it reads `IoErr`.
pub fn succeeded(result: i32) -> DosResult<()> {
    if result == 0 { Err(last_error()) } else { Ok(()) }
}

pub fn open_library(name: &CStr, version: u32) -> Option<OsResource> {
    // SAFETY: the name is a C string, and the result is ours.
    unsafe { OsResource::new(ResourceKind::Library, exec().OpenLibrary(name.as_ptr(), version)) }
}

/// An interface of a library, a device or a resource. Its version has to match exactly.
///
/// # Safety
///
/// `base` must stay open for longer than the result lives.
pub unsafe fn interface(base: Address, name: &CStr, version: u32) -> Option<OsResource> {
    // SAFETY: the caller's promise, and the result is ours.
    unsafe { OsResource::new(ResourceKind::Interface, exec().GetInterface(base, name.as_ptr(), version, ptr::null())) }
}

/// Version 1 of the interface `main`.
///
/// # Safety
///
/// As for [`interface`].
pub unsafe fn main_interface(base: Address) -> Option<OsResource> {
    // SAFETY: the caller's promise.
    unsafe { interface(base, c"main", 1) }
}

/// An open library with one of its interfaces.
pub struct OpenLibrary {
    // Fields are dropped in this order.
    pub interface: OsResource,
    pub base: OsResource,
}

impl OpenLibrary {
    pub fn new(name: &CStr, version: u32) -> Option<Self> {
        Self::with_interface(name, version, c"main")
    }

    pub fn with_interface(name: &CStr, version: u32, interface_name: &CStr) -> Option<Self> {
        let base = open_library(name, version)?;
        // SAFETY: the base is kept with the interface, and dropped after it.
        Some(Self { interface: unsafe { interface(base.address(), interface_name, 1) }?, base })
    }
}

/// The version and revision of a library.
///
/// # Safety
///
/// `library` must be open.
pub unsafe fn version_of(library: Address) -> LibraryVersion {
    // SAFETY: the caller's promise.
    unsafe { (Library::lib_Version.read(library), Library::lib_Revision.read(library)) }
}
