//! The `installer_` tools that need this computer's folder of media. The daemon decides all that concerns the Amiga.

mod catalogue;
mod common;
mod run;
mod sources;
mod stage;
mod survey;

use fleet_client::tool::Tool;

/// The host's own `installer_` tools.
pub fn tools() -> Vec<Tool> {
    vec![
        Tool::of::<catalogue::ListMachines>(),
        Tool::of::<catalogue::RequiredFiles>(),
        Tool::of::<sources::ScanSources>(),
        Tool::of::<survey::RunPreflight>(),
        Tool::of::<stage::StageMedia>(),
        Tool::of::<run::RunInstaller>(),
        Tool::of::<run::InstallX5000>(),
    ]
}
