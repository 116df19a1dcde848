//! Adding to a config file in its own encoding and line ending, with every line of it kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use protocol::text_file::TextFile;
use toml_writer::ToTomlValue;

use super::{HostConfig, editing};
use crate::user_files::{self, PendingFile};

const NOT_VALID: &str = "The config would not be valid, so it is unchanged";
const EMPTY: &str = "# The machines of amiga-fleet-mcp. `--init` adds one, and `--doctor` checks them.\n\n[server]\n";

/// A line of TOML that sets a key to a string.
pub fn setting(key: &str, value: &str) -> String {
    format!("{key} = {}\n", value.to_toml_value())
}

/// A config file with changes that are not saved yet.
pub struct ConfigDraft {
    path: PathBuf,
    /// What the file held, if there was one.
    old: Option<Vec<u8>>,
    /// The new content.
    new: TextFile,
}

impl ConfigDraft {
    /// Reads the file, or starts an empty config if there is none.
    pub fn open(path: &Path) -> Result<Self> {
        let old = user_files::read(path)?;
        let new = TextFile::decode(old.as_deref().unwrap_or(EMPTY.as_bytes()));
        Ok(Self { path: path.into(), old, new })
    }

    /// Whether the file was there when it was opened.
    pub fn exists(&self) -> bool {
        self.old.is_some()
    }

    /// Discards the content.
    pub fn start_afresh(&mut self) {
        self.new = TextFile::decode(EMPTY.as_bytes());
    }

    /// Adds tables at the end.
    pub fn append(&mut self, tables: &str) {
        let gap = if self.new.text.ends_with('\n') { "\n" } else { "\n\n" };
        self.new.text += &format!("{gap}{tables}");
    }

    /// Sets a key in a table of the top level.
    pub fn set(&mut self, table: &str, key: &str, value: &str) -> Result<()> {
        self.new.text = editing::set(&self.new.text, &[table], key, value).context(NOT_VALID)?;
        Ok(())
    }

    /// Writes the file if it is valid, and returns the config and the path of the old file's backup.
    pub fn save(self) -> Result<(HostConfig, Option<PathBuf>)> {
        let staged = PendingFile::new(&self.path, &editing::encode(&self.new)?)?;
        let config = HostConfig::load(staged.path()).context(NOT_VALID)?;
        Ok((config, staged.commit(self.old.as_deref())?))
    }
}
