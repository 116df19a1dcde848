//! Everything that has to be given back, since the OS reclaims nothing.
//!
//! A panic runs no destructor. So each resource is also on a list of its process, from which a worker releases what
//! a panicked request still held.

use core::ffi::CStr;
use core::marker::PhantomData;
use core::ptr;

use mcpd_core::dos_error::{DosError, DosResult};
use mcpd_core::limits;

use crate::abi::Address;
use crate::process::{dos, exec, with_local};

/// The resources of one process, oldest first. A walk holds one for each level of its tree.
pub type HeldList = heapless::Vec<(Kind, Address), { limits::TREE_DEPTH + 32 }>;

/// Decides how a resource is given back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Library,
    Interface,
    /// The address is that of the opened request.
    Device,
    /// From `AllocSysObject`, with this type.
    SystemObject(u32),
    /// From `AllocDosObject` and its like, with this type.
    DosObject(u32),
    File,
    Lock,
    DirContext,
    Arguments,
    /// The DOS list, locked with these flags.
    DosList(u32),
}

impl Kind {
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
            }
        }
    }
}

/// A resource that is given back when this is dropped. It cannot leave its process.
pub struct Held {
    kind: Kind,
    address: Address,
    _not_send: PhantomData<*const ()>,
}

impl Held {
    /// Takes over what an OS call returned; `None` if that is null.
    ///
    /// # Safety
    ///
    /// `address` must be null, or a resource of this kind that the calling process has just been given.
    pub unsafe fn new(kind: Kind, address: Address) -> Option<Self> {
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

    /// The same for the result of a DOS call, straight after it.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    pub unsafe fn from_dos(kind: Kind, address: Address) -> DosResult<Self> {
        if address == 0 {
            return Err(last_error());
        }
        // SAFETY: the caller's promise.
        unsafe { Self::new(kind, address) }.ok_or(DosError::NO_FREE_STORE)
    }

    pub fn address(&self) -> Address {
        self.address
    }

    /// Hands the duty of giving it back to the caller.
    pub fn into_address(self) -> Address {
        let this = core::mem::ManuallyDrop::new(self);
        this.unlist();
        this.address
    }

    fn unlist(&self) {
        with_local(|local| {
            let mut held = local.held.borrow_mut();
            if let Some(index) = held.iter().rposition(|entry| *entry == (self.kind, self.address)) {
                held.remove(index);
            }
        });
    }
}

impl Drop for Held {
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

/// The outcome of a DOS call that returns a truth value, straight after it.
pub fn succeeded(result: i32) -> DosResult<()> {
    if result == 0 { Err(last_error()) } else { Ok(()) }
}

pub fn open_library(name: &CStr, version: u32) -> Option<Held> {
    // SAFETY: the name is a C string, and the result is ours.
    unsafe { Held::new(Kind::Library, exec().OpenLibrary(name.as_ptr(), version)) }
}

/// The main interface of a library or a device.
///
/// # Safety
///
/// `base` must stay open for longer than the result lives.
pub unsafe fn main_interface(base: Address) -> Option<Held> {
    // SAFETY: the caller's promise, and the result is ours.
    unsafe { Held::new(Kind::Interface, exec().GetInterface(base, c"main".as_ptr(), 1, ptr::null())) }
}

/// An open library with its main interface.
pub struct OpenLibrary {
    // Fields are dropped in this order.
    pub interface: Held,
    pub base: Held,
}

impl OpenLibrary {
    pub fn new(name: &CStr, version: u32) -> Option<Self> {
        let base = open_library(name, version)?;
        // SAFETY: the base is kept with the interface, and dropped after it.
        Some(Self { interface: unsafe { main_interface(base.address()) }?, base })
    }
}
