//! Which files of this computer an MCP client may name.
//!
//! A client acts on text that it has read, such as a file of an Amiga, so it is not trusted with the user's secrets.
//! A process either serves MCP or runs a command that a person typed. The restriction therefore holds for the whole
//! process: [`restrict`] turns it on for good, and until then every check passes.
//!
//! `tool::local_paths` checks the parameters of every call. A tool checks a path itself only if it did not come
//! from a parameter: an entry of a folder, a name from the Amiga, or a path in a suite's file.

mod policy;
mod spellings;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use protocol::Result;

use self::policy::Policy;
use crate::fleet::Fleet;

static POLICY: OnceLock<Policy> = OnceLock::new();

/// Restricts this process from now on, as the fleet's config says. `guest_files` are those that QEMU opens.
pub fn restrict(fleet: &Fleet, guest_files: Vec<PathBuf>) {
    POLICY.get_or_init(|| Policy::of(fleet, guest_files));
}

/// Refuses a file or folder that may be neither read nor written. It need not exist.
pub fn check(path: &Path) -> Result<()> {
    POLICY.get().map_or(Ok(()), |policy| policy.check(path))
}

/// Like [`check`], but also allows a guest's own files. Only for a tool that makes a blank disk or inserts a CD.
pub fn check_for_qemu(path: &Path) -> Result<()> {
    POLICY.get().map_or(Ok(()), |policy| policy.check_for_qemu(path))
}

/// Like [`check`], but also refuses a folder that has a closed place somewhere below it, existing or not.
pub fn check_tree(folder: &Path) -> Result<()> {
    POLICY.get().map_or(Ok(()), |policy| policy.check_tree(folder))
}

/// Like [`check`], but also allows what lies in the folders of suites and install media that the config names.
/// Only for a file that is read.
pub fn check_source(path: &Path) -> Result<()> {
    POLICY.get().map_or(Ok(()), |policy| policy.check_source(path))
}
