//! The keys that a daemon accepts. Each is a line `key NAME = ROLE KEY`.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::keys::INTERIM_SUFFIX;
use protocol::messages::proto::Role;
use protocol::{Error, ErrorCode, Result, SecretKey};

use super::document::{ConfigLine, Document};
use crate::base::limits;
use crate::base::path::Path;
use crate::base::places::config_drawer;
use crate::platform::Files;

const FILE_NAME: &[u8] = b"Keys";
const MAX_NAME_LENGTH: usize = 32;
/// The length below which a word cannot be a key.
const KEY_CHARACTERS: usize = 28;

/// A stored key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedKey {
    /// The name that it is stored under, in lower case.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// The secret.
    pub key: SecretKey,
    /// Set if the key is a ticket: the one file that it may write. It may do nothing else, whatever its role.
    pub only_file: Option<String>,
}

/// The file of keys, loaded for reading or editing.
pub struct KeyStore {
    document: Document,
    /// The keys in it.
    pub keys: Vec<NamedKey>,
}

impl KeyStore {
    /// Where the file is.
    pub fn path() -> Path {
        config_drawer().join(FILE_NAME)
    }

    /// Reads the file.
    pub fn load(files: &dyn Files) -> Result<Self> {
        Self::load_from(files, &config_drawer())
    }

    /// Reads the file from a given config drawer, such as that of another boot volume.
    pub(crate) fn load_from(files: &dyn Files, drawer: &Path) -> Result<Self> {
        let document = Document::load(files, drawer.join(FILE_NAME))?;
        let keys = document.lines().map(|line| parse_line(&line)).collect::<Result<_>>()?;
        Ok(Self { document, keys })
    }

    /// Adds a key, and returns the name that it is stored under.
    ///
    /// A key that already has `name` is replaced. Without `name`, no other key is. A key has only one name, so adding
    /// one that is stored already under another name renames it.
    pub fn add(&mut self, name: Option<&str>, role: Role, key: &SecretKey) -> Result<String> {
        let is_taken = |name: &str| self.keys.iter().any(|stored| stored.name == name);
        let old_name = self.keys.iter().find(|stored| stored.key == *key).map(|stored| stored.name.clone());
        let name = match (name, &old_name) {
            (Some(name), _) => checked_name(name)?,
            (None, Some(old_name)) => old_name.clone(),
            (None, None) => (1..).map(|n| format!("key{n}")).find(|name| !is_taken(name)).unwrap_or_default(),
        };
        if old_name.is_none() && !is_taken(&name) && self.keys.len() >= limits::KEYS {
            let message = format!("{} keys are stored, which is the limit", limits::KEYS);
            return Err(Error::new(ErrorCode::FAILED, message).hint("Revoke one first"));
        }

        if let Some(old_name) = old_name
            && old_name != name
        {
            self.revoke(&old_name)?;
        }
        self.document.set(&format!("key {name}"), Some(&format!("{} {}", role.name(), key.reveal())));
        self.keys.retain(|stored| stored.name != name);
        self.keys.push(NamedKey { name: name.clone(), role, key: key.clone(), only_file: None });
        Ok(name)
    }

    /// Removes the key of this name.
    pub fn revoke(&mut self, name: &str) -> Result<()> {
        let name = checked_name(name)?;
        if !self.keys.iter().any(|stored| stored.name == name) {
            let names: Vec<&str> = self.keys.iter().map(|stored| stored.name.as_str()).collect();
            let hint = if names.is_empty() { "None is stored".into() } else { format!("Stored: {}", names.join(", ")) };
            return Err(Error::new(ErrorCode::NOT_FOUND, format!("No key is named {name}")).hint(hint).about(name));
        }
        self.document.set(&format!("key {name}"), None);
        self.keys.retain(|stored| stored.name != name);
        Ok(())
    }

    /// Writes the changes.
    pub fn save(self, files: &dyn Files) -> Result<()> {
        self.document.save(files)
    }
}

/// Replaces every key in `text` with "(a key)", so that a command line can be shown to callers of any role.
pub fn redact(text: &str) -> String {
    let is_part = |character: char| character.is_ascii_alphanumeric() || character == '-';
    let is_key = |word: &&str| word.len() >= KEY_CHARACTERS && word.parse::<SecretKey>().is_ok();
    let mut redacted = String::from(text);
    for key in text.split(|character| !is_part(character)).filter(is_key) {
        redacted = redacted.replace(key, "(a key)");
    }
    redacted
}

/// Validates a key's name, and returns it in lower case.
fn checked_name(name: &str) -> Result<String> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    let stem = name.strip_suffix(INTERIM_SUFFIX).unwrap_or(name);
    if !(1..=MAX_NAME_LENGTH).contains(&stem.len()) || !stem.chars().all(is_allowed) {
        let message = format!("A key's name is 1 to {MAX_NAME_LENGTH} letters, digits, dots, dashes and underscores");
        return Err(Error::invalid("name", message));
    }
    Ok(name.to_ascii_lowercase())
}

fn parse_line(line: &ConfigLine<'_>) -> Result<NamedKey> {
    let (Some(name), Some((role, key))) = (line.name.strip_prefix("key "), line.value.split_once([' ', '\t'])) else {
        return Err(line.error("expected `key NAME = ROLE KEY`"));
    };
    let role = [Role::FULL, Role::READ_ONLY].into_iter().find(|known| known.name().eq_ignore_ascii_case(role));
    Ok(NamedKey {
        name: checked_name(name).map_err(|error| line.error(&error.message))?,
        role: role.ok_or_else(|| line.error("the role must be full or read-only"))?,
        key: key.parse().map_err(|error: Error| line.error(&error.message))?,
        only_file: None,
    })
}
