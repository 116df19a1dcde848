//! The offsets and constants of AmigaOS 4 that os4run relies on, under the SDK's own names.
//!
//! Everything is declared through the macros here, so that `--print-abi` lists it all.
#![allow(non_snake_case, non_upper_case_globals, reason = "the SDK's spelling")]

mod constants;
mod structures;

use amiga_model::{BREAK_C, BREAK_D, FileSystemKind, IoErr, protection};

pub use self::constants::*;
pub use self::structures::*;
use crate::{calls, desktop};

/// A member of a structure.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: u32,
    pub size: u32,
}

impl Field {
    pub const WORD: Self = Self { offset: 0, size: 4 };

    /// Its address in the structure at `base`.
    pub fn at(self, base: u32) -> u32 {
        base.wrapping_add(self.offset)
    }
}

/// The numbers that the model brings with it.
const MODEL_CONSTANTS: &[(&str, u32)] = &[
    ("EXDF_NO_DELETE", protection::NO_DELETE),
    ("EXDF_NO_EXECUTE", protection::NO_EXECUTE),
    ("EXDF_NO_WRITE", protection::NO_WRITE),
    ("EXDF_NO_READ", protection::NO_READ),
    ("EXDF_ARCHIVE", protection::ARCHIVE),
    ("EXDF_PURE", protection::PURE),
    ("EXDF_SCRIPT", protection::SCRIPT),
    ("EXDF_HOLD", protection::HOLD),
    ("ID_INTER_FFS_DISK", FileSystemKind::Ffs.dos_type()),
    ("ID_SFS0_DISK", FileSystemKind::Sfs.dos_type()),
    ("ID_NGF1_DISK", FileSystemKind::Modern.dos_type()),
    ("ID_RAM_DISK", FileSystemKind::Ram.dos_type()),
    ("ID_ENV_DISK", FileSystemKind::Env.dos_type()),
    ("SIGBREAKF_CTRL_C", BREAK_C),
    ("SIGBREAKF_CTRL_D", BREAK_D),
];

/// The text of `--print-abi`.
pub fn listing() -> String {
    let mut lines = Vec::new();
    for library in calls::libraries() {
        lines.extend(
            library.methods().map(|method| format!("method {} {} {}\n", library.key, method.name, method.offset)),
        );
    }
    for Structure { name, size, fields } in [STRUCTURES].iter().chain(desktop::ABI_STRUCTURES).copied().flatten() {
        lines.push(format!("struct {name} {size}\n"));
        lines.extend(
            fields.iter().map(|(field, Field { offset, size })| format!("field {name} {field} {offset} {size}\n")),
        );
    }
    let constants = [CONSTANTS].iter().chain(desktop::ABI_CONSTANTS).copied().flatten();
    lines.extend(constants.map(|(name, value)| format!("const {name} {value}\n")));
    lines.extend(MODEL_CONSTANTS.iter().map(|(name, value)| format!("const {name} {value}\n")));
    lines.extend(IoErr::ALL.iter().map(|(name, error)| format!("const ERROR_{name} {}\n", error.0)));
    lines.concat()
}

pub type Structures = &'static [Structure];
pub type Constants = &'static [(&'static str, i64)];

pub struct Structure {
    pub name: &'static str,
    pub size: u32,
    pub fields: &'static [(&'static str, Field)],
}

/// Declares `Name size { field offset size; }` as a module of [`Field`]s with a `SIZE`.
macro_rules! declare_structures {
    ($($name:ident $size:literal { $($field:ident $offset:literal $width:literal;)* })*) => {
        $(pub mod $name {
            pub const SIZE: u32 = $size;
            $(pub const $field: $crate::abi::Field = $crate::abi::Field { offset: $offset, size: $width };)*
        })*

        pub const STRUCTURES: $crate::abi::Structures = &[$($crate::abi::Structure {
            name: stringify!($name),
            size: $name::SIZE,
            fields: &[$((stringify!($field), $name::$field)),*],
        }),*];
    };
}
pub(crate) use declare_structures;

macro_rules! declare_constants {
    ($($name:ident = $value:literal;)*) => {
        $(pub const $name: u32 = $crate::abi::register($value);)*

        pub const CONSTANTS: $crate::abi::Constants = &[$((stringify!($name), $value)),*];
    };
}
pub(crate) use declare_constants;

/// Negative constants are used as the 32 bits of a register.
pub const fn register(value: i64) -> u32 {
    value as u32
}
