//! Limits, paths, text and errors, which every other folder uses. Nothing here calls the operating system.

pub(crate) mod charset;
pub mod dos_error;
pub(crate) mod errors;
pub mod facts;
pub mod limits;
pub mod path;
pub(crate) mod places;
pub mod return_codes;
pub mod text;
pub(crate) mod unix_habits;
pub(crate) mod version;
