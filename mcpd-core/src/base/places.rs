//! The daemon's own drawers on the Amiga.

use super::path::Path;

/// The path of the config drawer, relative to the root of a boot volume.
pub(crate) const CONFIG_DRAWER: &[u8] = b"System/MCPd/Config";

/// The config drawer, which holds the daemon's keys, settings and notes. No `fs` method can reach into it.
pub fn config_drawer() -> Path {
    home_drawer().join(b"Config")
}

/// The drawer that the daemon is installed in.
pub fn home_drawer() -> Path {
    Path::from_bytes(b"SYS:System/MCPd")
}
