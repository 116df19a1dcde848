//! Adding to a config file in its own encoding and line ending, with every line of it kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use toml_writer::ToTomlValue;

use super::saving::{self, Staged};
use crate::config::Config;

const EMPTY: &str = "# The machines of amiga-fleet-mcp. `--init` adds one, and `--doctor` checks them.\n\n[server]\n";

/// A line that sets a key to any text.
pub fn setting(key: &str, value: &str) -> String {
    format!("{key} = {}\n", value.to_toml_value())
}

pub struct ConfigFile {
    path: PathBuf,
    /// What the file held, if there was one.
    old: Option<Vec<u8>>,
    /// What it is to hold, with any byte order mark.
    text: String,
    encoding: &'static Encoding,
}

impl ConfigFile {
    pub fn open(path: &Path) -> Result<Self> {
        let old = saving::read(path)?;
        let bytes = old.as_deref().unwrap_or(EMPTY.as_bytes());
        let guess = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
        let encoding = Encoding::for_bom(bytes).map_or(guess, |(encoding, _)| encoding);
        let text = encoding.decode_without_bom_handling(bytes).0.into();
        Ok(Self { path: path.into(), old, text, encoding })
    }

    pub fn exists(&self) -> bool {
        self.old.is_some()
    }

    pub fn start_afresh(&mut self) {
        (self.text, self.encoding) = (EMPTY.into(), UTF_8);
    }

    fn line_ending(&self) -> &'static str {
        ["\r\n", "\r"].into_iter().find(|ending| self.text.contains(ending)).unwrap_or("\n")
    }

    pub fn append(&mut self, tables: &str) {
        let gap = if self.text.ends_with(['\r', '\n']) { "\n" } else { "\n\n" };
        self.text += &format!("{gap}{tables}").replace('\n', self.line_ending());
    }

    /// Sets a key that the table lacks. Where the file is laid out so that this fails, the user is told what to write.
    pub fn add_setting(&mut self, table: &str, line: &str) {
        let (before, header) = (self.text.clone(), format!("[{table}]"));
        let is_header = |line: &&str| {
            line.split('#').next().unwrap_or_default().replace([' ', '\t', '\u{feff}'], "").trim_end() == header
        };
        let ending = self.line_ending();
        let mut lines: Vec<&str> = before.split(ending).collect();
        match lines.iter().position(is_header) {
            Some(index) => {
                lines.insert(index + 1, line.trim_end());
                self.text = lines.join(ending);
            }
            None => self.append(&format!("{header}\n{line}")),
        }
        if self.stage().is_err() {
            self.text = before;
            say!("Please add this to {header} by hand: {}", line.trim_end());
        }
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        let units = self.text.encode_utf16();
        if self.encoding == UTF_16LE {
            return Ok(units.flat_map(u16::to_le_bytes).collect());
        } else if self.encoding == UTF_16BE {
            return Ok(units.flat_map(u16::to_be_bytes).collect());
        }
        let (bytes, _, is_lossy) = self.encoding.encode(&self.text);
        ensure!(!is_lossy, "The config's encoding lacks a character of an answer. Save it as UTF-8 first.");
        Ok(bytes.into())
    }

    fn stage(&self) -> Result<(Staged, Config)> {
        let staged = Staged::new(&self.path, &self.bytes()?)?;
        let config = Config::load(staged.path()).context("The config would not be valid, so it is unchanged")?;
        Ok((staged, config))
    }

    /// Writes the file if it is valid, and returns what it says.
    pub fn save(self) -> Result<Config> {
        let (staged, config) = self.stage()?;
        staged.commit(self.old.as_deref())?;
        say!("Wrote {}.", self.path.display());
        Ok(config)
    }
}
