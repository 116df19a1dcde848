//! The daemon's version and build date.

use alloc::format;
use alloc::string::String;

/// The daemon's version as `major.minor`, since AmigaOS versions have two parts.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));

/// The day of the build, as DD.MM.YYYY.
pub const BUILD_DATE: &str = env!("MCPD_BUILD_DATE");

/// The time of the build, in UTC.
pub const BUILD_TIME: &str = env!("MCPD_BUILD_TIME");

/// The name under which the daemon introduces itself.
pub fn server_name() -> String {
    format!("mcpd/{VERSION}")
}
