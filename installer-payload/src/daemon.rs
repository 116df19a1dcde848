//! The files that are installed beside MCPd, and the lines that start it.

/// The daemon's drawer, relative to the boot volume.
pub const HOME: &str = "System/MCPd";

/// The name and text of each script in that drawer. They are installed with the script bit set.
pub const SCRIPTS: &[(&str, &str)] = &[
    ("MCPd-Enable-Input", include_str!("../scripts/MCPd-Enable-Input")),
    ("MCPd-Disable-Input", include_str!("../scripts/MCPd-Disable-Input")),
    ("MCPd-Enable-Legacy", include_str!("../scripts/MCPd-Enable-Legacy")),
    ("MCPd-Disable-Legacy", include_str!("../scripts/MCPd-Disable-Legacy")),
    ("MCPd-Uninstall", include_str!("../scripts/MCPd-Uninstall")),
    ("MCPd-Watchdog", include_str!("../scripts/MCPd-Watchdog")),
];

/// The lines that are added to `S:Network-Startup` to start the daemon.
pub const START_LINES: &str = "; MCPd\nRun >NIL: <NIL: Execute SYS:System/MCPd/MCPd-Watchdog\n";

/// The release archive's `MCPd-Install`.
pub const INSTALL_SCRIPT: &str = include_str!("../scripts/MCPd-Install");

/// The release archive's `MCPd.readme`.
pub const README: &str = include_str!("../scripts/MCPd.readme");
