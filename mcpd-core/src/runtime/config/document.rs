//! The format of the daemon's config files: `name = value` lines, comments after `;` or `#`, and a `version`.
//!
//! People edit these files, so any line ending, any letter case and a byte order mark are accepted, and saving keeps
//! the comments.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::{DosError, Explain};
use crate::base::path::Path;
use crate::base::text;
use crate::platform::Files;
use crate::runtime::files;
use crate::runtime::files::replace::{self, Neighbours};

/// The version of the file format.
const VERSION: &str = "1";
const MAX_FILE_BYTES: u64 = 64 * 1024;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A config file's lines as they were written, including the comments.
pub(crate) struct Document {
    path: Path,
    lines: Vec<String>,
}

/// One parsed `name = value` line.
pub(crate) struct ConfigLine<'a> {
    document: &'a Document,
    /// The line number, from 1.
    number: usize,
    /// The text before the `=`, in lower case and with single spaces between its words.
    pub name: String,
    pub value: &'a str,
}

impl ConfigLine<'_> {
    /// An error that names this line. It does not quote the line, which may hold a key.
    pub fn error(&self, problem: &str) -> Error {
        let path = &self.document.path;
        Error::new(ErrorCode::FAILED, format!("{path}, line {}: {problem}", self.number))
            .hint("Correct or delete that line on the Amiga")
            .about(path.to_string())
    }
}

impl Document {
    /// Reads a config file. A missing file counts as empty.
    pub fn load(files: &dyn Files, path: Path) -> Result<Self> {
        // While a call replaces the file, its name is missing for a moment and the old content has a temporary name.
        // If that is missing too, the replacement may just have finished, so the real name is tried again.
        let read = |place: &Path| match files::read_whole(files, place, MAX_FILE_BYTES) {
            Err(error) if error.dos_error.is_some_and(|number| DosError(number).is_not_found()) => Ok(None),
            bytes => bytes.map(Some),
        };
        let mut bytes = read(&path)?;
        if bytes.is_none() {
            bytes = read(&Neighbours::of(&path).or_cannot("read", &path)?.old)?;
        }
        if bytes.is_none() {
            bytes = read(&path)?;
        }
        Self::parse(path, &bytes.unwrap_or_default())
    }

    pub fn parse(path: Path, bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)).replace("\r\n", "\n");
        if text.contains('\0') {
            return Err(Error::new(ErrorCode::FAILED, format!("{path} is not plain text"))
                .hint("Save it as ASCII, Latin-1 or UTF-8, not as UTF-16"));
        }
        let document = Self { path, lines: text.split_terminator(['\n', '\r']).map(String::from).collect() };
        if let Some(line) = document.version_lines().find(|line| line.value != VERSION) {
            let error = line.error(&format!("this MCPd reads only version {VERSION} of the file"));
            return Err(error.hint("Run the newer MCPd that wrote it"));
        }
        Ok(document)
    }

    /// The `name = value` lines, apart from `version`.
    pub fn lines(&self) -> impl Iterator<Item = ConfigLine<'_>> {
        self.all_lines().filter(|line| line.name != "version")
    }

    /// Every line that is not blank or only a comment.
    fn all_lines(&self) -> impl Iterator<Item = ConfigLine<'_>> {
        self.lines.iter().zip(1..).filter_map(|(line, number)| self.parse_line(line, number))
    }

    /// The `version` lines. Only the lines that could be one are parsed.
    fn version_lines(&self) -> impl Iterator<Item = ConfigLine<'_>> {
        let candidates = self.lines.iter().zip(1..).filter(|(line, _)| line.trim_start().starts_with(['v', 'V']));
        candidates.filter_map(|(line, number)| self.parse_line(line, number)).filter(|line| line.name == "version")
    }

    fn parse_line<'d>(&'d self, line: &'d str, number: usize) -> Option<ConfigLine<'d>> {
        let content = line.split([';', '#']).next()?.trim();
        if content.is_empty() {
            return None;
        }
        let (name, value) = content.split_once('=').unwrap_or((content, ""));
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_lowercase();
        Some(ConfigLine { document: self, number, name, value: value.trim().trim_matches('"') })
    }

    /// Sets a value, or with `None` removes it.
    pub fn set(&mut self, name: &str, value: Option<&str>) {
        let is_named = |line: &ConfigLine<'_>| line.name.eq_ignore_ascii_case(name);
        let old_indexes: Vec<usize> = self.all_lines().filter(is_named).map(|line| line.number - 1).collect();
        for index in old_indexes.iter().rev() {
            self.lines.remove(*index);
        }
        if let Some(value) = value {
            // The new line takes the place of the first old one, or else goes at the end.
            let index = old_indexes.first().copied().unwrap_or(self.lines.len());
            self.lines.insert(index, format!("{name} = {value}"));
        }
    }

    /// Writes the file, making its drawer and adding a `version` line if need be.
    pub fn save(mut self, files: &dyn Files) -> Result<()> {
        if self.version_lines().next().is_none() {
            self.lines.insert(0, format!("version = {VERSION}"));
        }
        if let Some((drawer, _)) = self.path.split() {
            files::make_drawers(files, &drawer)?;
        }
        let content = self.lines.join("\n") + "\n";
        replace::with_bytes(files, &self.path, &text::encode("text", &content)?)
    }
}
