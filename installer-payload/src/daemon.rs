//! The files that are installed beside MCPd, and the lines that start it.

/// The daemon's drawer, below the boot volume.
pub const HOME: &str = "System/MCPd";

/// The name and text of each script in that drawer. They have the script bit.
pub const SCRIPTS: &[(&str, &str)] = &[
    ("MCPd-Enable-Input", include_str!("../scripts/MCPd-Enable-Input")),
    ("MCPd-Disable-Input", include_str!("../scripts/MCPd-Disable-Input")),
    ("MCPd-Enable-Legacy", include_str!("../scripts/MCPd-Enable-Legacy")),
    ("MCPd-Disable-Legacy", include_str!("../scripts/MCPd-Disable-Legacy")),
    ("MCPd-Uninstall", include_str!("../scripts/MCPd-Uninstall")),
    ("MCPd-Watchdog", include_str!("../scripts/MCPd-Watchdog")),
];

/// What `S:Network-Startup` gains.
pub const START_LINES: &str = "; MCPd\nRun >NIL: <NIL: Execute SYS:System/MCPd/MCPd-Watchdog\n";

/// The release archive's `MCPd-Install`.
pub const INSTALL_SCRIPT: &str = include_str!("../scripts/MCPd-Install");

/// The release archive's `MCPd.readme`.
pub const README: &str = include_str!("../scripts/MCPd.readme");
