//! A target's sandbox settings: `[targets.NAME.sandbox]`.

use super::error::{ConfigError, Result};
use super::schema::SandboxTable;

/// The defaults and restrictions that the host adds to each sandboxed run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SandboxConfig {
    /// Where SandboxVM is on the Amiga, if it is in none of the usual places.
    pub path: Option<String>,
    /// The MiB of extended memory, for a call that gives none.
    pub extmem_mb: Option<u32>,
    /// The MiB of the memory window, for a call that gives none.
    pub window_mb: Option<u32>,
    /// Libraries that no sandboxed program may open.
    pub deny_libs: Vec<String>,
}

impl SandboxConfig {
    pub(super) fn read(table: &SandboxTable) -> Result<Self> {
        let path = table.path.as_ref().filter(|path| !path.get_ref().is_empty());
        if let Some(path) = path
            && !path.get_ref().contains(':')
        {
            return Err(ConfigError::at(path, "path must be a full path on the Amiga, as in \"Work:Tools/sandboxvm\""));
        }
        Ok(Self {
            path: path.map(|path| path.get_ref().clone()),
            extmem_mb: table.default_extmem_mb.validated()?.map(|size| size as u32),
            window_mb: table.default_window_mb.validated()?.map(|size| size as u32),
            deny_libs: table.deny_libs.clone(),
        })
    }
}
