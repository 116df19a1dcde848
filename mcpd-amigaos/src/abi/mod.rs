//! The parts of AmigaOS 4.1's binary interface that the daemon uses, under the SDK's names.
//!
//! Everything is declared through the three macros here, so that [`describe`] can list it all for checking.

#![allow(non_snake_case, non_upper_case_globals)]

use core::fmt::Arguments;
use core::marker::PhantomData;
use core::ptr;

/// An address on the Amiga, or a BCPL pointer where the SDK says so.
pub type Address = u32;

/// A tag and its data. A list of them ends with [`TAG_END`].
pub type Tag = [u32; 2];

pub const TAG_END: Tag = [TAG_DONE, 0];

/// Converts a Rust pointer to an address that can be passed to the OS.
pub fn address_of<T: ?Sized>(pointer: *const T) -> Address {
    pointer.expose_provenance() as Address
}

pub fn pointer_to<T>(address: Address) -> *mut T {
    ptr::with_exposed_provenance_mut(address as usize)
}

/// Converts a BCPL pointer, which counts in words of four bytes, to an address.
pub fn from_bptr(bptr: u32) -> Address {
    bptr << 2
}

/// A zeroed buffer for an OS structure of `N` bytes.
#[repr(C, align(8))]
pub struct OsBuffer<const N: usize>(pub [u8; N]);

impl<const N: usize> OsBuffer<N> {
    pub const fn zeroed() -> Self {
        Self([0; N])
    }

    pub fn address(&mut self) -> Address {
        address_of(&raw mut self.0)
    }
}

/// The offset and type of a field in an OS structure.
///
/// OS structures are packed to two bytes, so every access is unaligned.
pub struct OsField<T>(pub u32, PhantomData<T>);

/// A type for which every bit pattern is a valid value.
///
/// # Safety
///
/// The type must have no invalid bit patterns.
pub unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: it consists of integers only.
        unsafe impl Plain for $type {}
    )*};
}

plain!(u8, i8, u16, i16, u32, [u32; 32]);

impl<T: Plain> OsField<T> {
    /// Reads the field from `copy`, a copy of the start of a structure. Panics if the copy is too short.
    pub fn of(&self, copy: &[u8]) -> T {
        let bytes = &copy[self.0 as usize..][..size_of::<T>()];
        // SAFETY: the slice is long enough, and any bytes are a valid `T`.
        unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
    }
}

impl<T> OsField<T> {
    /// A field that has no name in the SDK, such as an element of an array.
    pub const fn at(offset: u32) -> Self {
        Self(offset, PhantomData)
    }

    /// Reads the field from the structure at `base`.
    ///
    /// # Safety
    ///
    /// `base` must be the address of a live structure that has this field.
    pub unsafe fn read(&self, base: Address) -> T {
        // SAFETY: the caller's promise, and the offset is checked against the SDK.
        unsafe { pointer_to::<T>(base + self.0).read_unaligned() }
    }

    /// Writes the field in the structure at `base`.
    ///
    /// # Safety
    ///
    /// As for [`read`](Self::read), and the field must be ours to change.
    pub unsafe fn write(&self, base: Address, value: T) {
        // SAFETY: the caller's promise, and the offset is checked against the SDK.
        unsafe { pointer_to::<T>(base + self.0).write_unaligned(value) }
    }
}

/// Declares OS interfaces: a wrapper type for each, with methods that call through the interface's function table.
macro_rules! interfaces {
    ($($name:ident $key:literal { $($slot:literal $method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)* })*) => {
        $(
            #[derive(Clone, Copy, PartialEq, Eq)]
            pub struct $name(pub Address);

            // The OS chose the numbers of arguments.
            #[allow(clippy::too_many_arguments)]
            impl $name {$(
                /// # Safety
                ///
                /// The interface must be open, and the arguments as its autodoc demands.
                pub unsafe fn $method(self, $($argument: $type),*) $(-> $result)? {
                    type Method = unsafe extern "C" fn(Address, $($type),*) $(-> $result)?;
                    // SAFETY: the slot and the signature are checked against the SDK. The slot is read for each call,
                    // since methods can be patched.
                    unsafe { super::pointer_to::<Method>(self.0 + $slot).read_volatile()(self.0, $($argument),*) }
                }
            )*}
        )*

        pub(super) fn describe(line: &mut dyn FnMut(core::fmt::Arguments<'_>)) {
            $($(line(format_args!(
                "method {} {} {} ({}) {}",
                $key,
                stringify!($method),
                $slot,
                stringify!($($type),*),
                stringify!($($result)?),
            ));)*)*
        }
    };
}

/// Declares OS structures: a unit type for each, with an [`OsField`] constant for each field.
macro_rules! structures {
    ($($name:ident $(size $size:literal)? { $($field:ident: $type:ty = $offset:literal,)* })*) => {
        $(pub struct $name;

        impl $name {
            $(pub const SIZE: usize = $size;)?
            $(pub const $field: OsField<$type> = OsField($offset, core::marker::PhantomData);)*
        })*

        pub(super) fn describe(line: &mut dyn FnMut(core::fmt::Arguments<'_>)) {
            $(
                $(line(format_args!("struct {} {}", stringify!($name), $size));)?
                $(line(format_args!(
                    "field {} {} {} {}", stringify!($name), stringify!($field), $offset, size_of::<$type>()
                ));)*
            )*
        }
    };
}

/// Declares OS constants.
macro_rules! constants {
    ($($name:ident: $type:ty = $value:literal,)*) => {
        $(pub const $name: $type = $value;)*

        pub(super) fn describe(line: &mut dyn FnMut(core::fmt::Arguments<'_>)) {
            $(line(format_args!("const {} {}", stringify!($name), $name));)*
        }
    };
}

mod constants;
mod interfaces;
mod structures;

pub use constants::*;
pub use interfaces::*;
pub use structures::*;

/// Calls `line` once for each method, structure, field and constant.
pub fn describe(line: &mut dyn FnMut(Arguments<'_>)) {
    interfaces::describe(line);
    structures::describe(line);
    constants::describe(line);
}
