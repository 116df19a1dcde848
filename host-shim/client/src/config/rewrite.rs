//! Storing a target's pairing key in the config file.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use protocol::SecretKey;
use protocol::text_file::TextFile;
use tempfile::NamedTempFile;

use super::editing;

/// A changed config in a temporary file beside the real one, ready to replace it.
pub struct StagedConfig {
    staged: NamedTempFile,
    path: PathBuf,
}

impl StagedConfig {
    /// Prepares a file in which this target has this key.
    pub fn with_key(path: &Path, target: &str, key: &SecretKey) -> Result<Self> {
        Self::prepare(path, |text| editing::set(text, &channel_of(target), "key", &key.reveal()))
    }

    /// Prepares a file without this key, if the target still has it. Other changes since it was added are kept.
    pub fn without_key(path: &Path, target: &str, key: &SecretKey) -> Result<Self> {
        Self::prepare(path, |text| editing::remove(text, &channel_of(target), "key", &key.reveal()))
    }

    fn prepare(path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<Self> {
        let failure_message = || format!("Cannot rewrite {}; the key is unchanged", path.display());
        let path = fs::canonicalize(path).with_context(failure_message)?;
        let mut file = TextFile::decode(&fs::read(&path).with_context(failure_message)?);
        file.text = change(&file.text).with_context(failure_message)?;
        let bytes = editing::encode(&file).with_context(failure_message)?;
        let mut staged = NamedTempFile::new_in(path.parent().unwrap_or(&path)).with_context(failure_message)?;
        staged.write_all(&bytes).and_then(|()| staged.as_file().sync_all()).with_context(failure_message)?;
        staged.as_file().set_permissions(fs::metadata(&path)?.permissions()).with_context(failure_message)?;
        Ok(Self { staged, path })
    }

    /// Replaces the config file.
    pub fn commit(self) -> Result<()> {
        let failure_message = || format!("Cannot replace {}; the old key still works", self.path.display());
        self.staged.persist(&self.path).map(drop).with_context(failure_message)
    }
}

/// The names that lead to a target's `mcpd` table.
fn channel_of(target: &str) -> [&str; 4] {
    ["targets", target, "channels", "mcpd"]
}
