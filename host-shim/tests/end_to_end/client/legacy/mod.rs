//! The wire of MCP-AmigaOS4, in both directions.

mod config;
#[cfg(feature = "powerpc-tests")]
mod driving;
#[cfg(feature = "powerpc-tests")]
mod original;
mod serving;
#[cfg(feature = "powerpc-tests")]
mod workflows;

/// A program of the tests' own, in Python.
#[cfg(feature = "powerpc-tests")]
fn python(package: &str) -> std::process::Command {
    let mut python = std::process::Command::new(crate::rig::built("prerequisites/python/bin/python"));
    python.args(["-B", "-m", package]).current_dir(crate::rig::workspace().join("host-shim/tests"));
    python
}
