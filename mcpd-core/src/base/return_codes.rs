//! The return codes of AmigaDOS commands, and what `MCPd` means by each.

/// The command did what was asked.
pub const RETURN_OK: i32 = 0;

/// The daemon has stopped for an upgrade, and the watchdog should start the installed file at once.
pub const RETURN_WARN: i32 = 5;

/// The arguments are wrong, or a check of the self-test failed.
pub const RETURN_ERROR: i32 = 10;

/// The command could not do its work.
pub const RETURN_FAIL: i32 = 20;
