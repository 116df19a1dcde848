//! The `dev_` tools: running a build, explaining its crash, and recovering the machine.

mod build;
mod drawer;
mod recover;
mod run;

use fleet_client::tool::Tool;

pub(super) use self::build::is_loadable;
pub use self::run::{DevRun, DevRunResult};

/// The `dev_` tools.
pub fn tools() -> Vec<Tool> {
    [Tool::of::<DevRun>(), Tool::of::<crate::crash::GetCrashReport>()].into_iter().chain(recover::tools()).collect()
}
