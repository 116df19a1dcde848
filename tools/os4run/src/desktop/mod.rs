//! Screens, windows and input. The rest of os4run reaches them only through the items of this file.

mod abi;
mod application;
mod blocks;
mod graphics;
mod input;
mod intuition;
mod keymap;
mod mirror;

use std::path::Path;
use std::time::Instant;

use amiga_desktop::DesktopModel;
use amiga_model::VersionNumber;

use crate::abi::{Constants, Library as LibraryBase, Structures};
use crate::calls::{Call, Library, Result};
use crate::os::Os;

/// Every interface that a library or device here can have.
pub const INTERFACES: &[&Library] = &[&intuition::LIBRARY, &graphics::LIBRARY, &keymap::LIBRARY, &application::LIBRARY];
/// The `STRUCTURES` of each `declare_structures!`, for `--print-abi`.
pub const ABI_STRUCTURES: &[Structures] = &[abi::STRUCTURES];
/// The `CONSTANTS` of each `declare_constants!`, for `--print-abi`.
pub const ABI_CONSTANTS: &[Constants] = &[abi::CONSTANTS];

pub struct State {
    model: DesktopModel,
    mirror: mirror::Mirror,
    locks: intuition::Locks,
    input: input::State,
    applications: application::State,
}

impl Default for State {
    fn default() -> Self {
        Self {
            model: DesktopModel::from_toml("").expect("the default desktop is valid"),
            mirror: mirror::Mirror::default(),
            locks: intuition::Locks::default(),
            input: input::State::default(),
            applications: application::State::default(),
        }
    }
}

/// Adds what this machine has, with [`Os::add_library`] and [`Os::add_device`].
pub fn boot(os: &mut Os, root: &Path) -> anyhow::Result<()> {
    os.desktop.model = DesktopModel::start(root)?;
    os.desktop.mirror.base = os.add_library(intuition::LIBRARY.name, intuition::VERSION, abi::IntuitionBase::SIZE)?;
    os.add_library(graphics::LIBRARY.name, os.desktop.model.graphics_version(), LibraryBase::SIZE)?;
    os.add_library(keymap::LIBRARY.name, VersionNumber { version: 53, revision: 1 }, LibraryBase::SIZE)?;
    if os.desktop.model.application_library().present {
        os.desktop.applications.base =
            Some(os.add_library(application::LIBRARY.name, application::VERSION, LibraryBase::SIZE)?);
    }
    os.add_device(&input::DEVICE)?;
    Ok(mirror::refresh(os)?)
}

/// Runs before every OS call, and may refuse it.
pub fn check_call(os: &mut Os, call: &Call) -> Result<()> {
    intuition::check_call(os, call)?;
    application::check_call(os, call)
}

/// Runs when a program or a process ends, in its task.
pub fn check_exit(os: &mut Os) -> Result<()> {
    intuition::check_exit(os).and(application::check_exit(os))
}

/// When [`poll`] next has something to do.
pub fn next_deadline(os: &Os) -> Option<Instant> {
    os.desktop.applications.next_deadline()
}

/// Runs between tasks, whenever the host's clock has been read.
pub fn poll(os: &mut Os) {
    application::send_due_messages(os);
}

/// The model, with all that has come due applied.
fn model_now(os: &mut Os) -> &mut DesktopModel {
    os.desktop.model.advance(os.machine.uptime());
    &mut os.desktop.model
}
