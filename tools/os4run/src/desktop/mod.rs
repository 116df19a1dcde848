//! Screens, windows and input. The rest of os4run reaches them only through the items of this file.

use std::path::Path;
use std::time::Instant;

use crate::abi::{Constants, Structures};
use crate::calls::{Call, Library, Result};
use crate::os::Os;

/// Every interface that a library or device here can have.
pub const INTERFACES: &[&Library] = &[];
/// The `STRUCTURES` of each `declare_structures!`, for `--print-abi`.
pub const ABI_STRUCTURES: &[Structures] = &[];
/// The `CONSTANTS` of each `declare_constants!`, for `--print-abi`.
pub const ABI_CONSTANTS: &[Constants] = &[];

#[derive(Default)]
pub struct State {}

/// Adds what this machine has, with [`Os::add_library`] and [`Os::add_device`].
pub fn boot(os: &mut Os, _root: &Path) -> anyhow::Result<()> {
    os.desktop = State::default();
    Ok(())
}

/// Runs before every OS call, and may refuse it.
pub fn check_call(_os: &mut Os, _call: &Call) -> Result<()> {
    Ok(())
}

/// Runs when a program or a process ends, in its task.
pub fn check_exit(_os: &mut Os) -> Result<()> {
    Ok(())
}

/// When [`poll`] next has something to do.
pub fn next_deadline(_os: &Os) -> Option<Instant> {
    None
}

/// Runs between tasks, whenever the host's clock has been read.
pub fn poll(_os: &mut Os) {}
