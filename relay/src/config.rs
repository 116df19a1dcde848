//! The relay's config file, in TOML. An error never quotes a line or a value, which may hold the key.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use protocol::SecretKey;
use protocol::text_file::TextFile;
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, SeqAccess, Visitor};
use toml::Spanned;

use crate::identity::Certificate;

/// The version of the file format.
pub const VERSION: i64 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const KNOWN_KEYS: &str = "version, key, listen, dial, discovery_port, [hosts] and [targets]";
const NOT_TEXT: &str = "this must be text in quotes";

/// A relay's configuration.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RelayConfig {
    /// The relay's own secret.
    pub key: SecretKey,
    /// The UDP address at which hosts reach it.
    pub listen: Option<String>,
    /// The hosts that it dials.
    pub dial: Vec<String>,
    /// The UDP port on which the Amigas answer discovery.
    pub discovery_port: u16,
    /// The name and certificate of each host that it serves. All others are refused.
    pub hosts: Vec<(String, Certificate)>,
    /// The name and address of each Amiga that hosts may connect to.
    pub targets: Vec<(String, String)>,
}

/// Validates `HOST` or `HOST:PORT`, and returns it as `HOST:PORT`.
pub fn parse_address(text: &str, default_port: u16) -> Result<String, &'static str> {
    let text = text.trim();
    let (host, port) = match text.rsplit_once(':') {
        // The colons of `[::1]` do not start a port.
        Some((host, port)) if !text.ends_with(']') => (host, port.parse()),
        _ => (text, Ok(default_port)),
    };
    let punctuation = if host.starts_with('[') { ".-_[:]" } else { ".-_" };
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || punctuation.contains(character);
    match port {
        Ok(port) if !host.is_empty() && host.chars().all(is_allowed) => Ok(format!("{host}:{port}")),
        _ => Err("an address is a host with an optional port, as in \"amiga.example:4322\" or \"[::1]:4322\""),
    }
}

/// Reads the file's text, in any encoding that [`TextFile`] knows.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    read.with_context(|| {
        format!("Cannot read {}. `mcpd-relay init` writes it, and --config names another", path.display())
    })?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        bail!("{} is longer than {MAX_FILE_BYTES} bytes, so it cannot be a config file.", path.display());
    }
    Ok(TextFile::decode(&bytes).text)
}

impl RelayConfig {
    /// Parses and validates a config file's text. Errors start with `file_name` and the line number.
    pub fn parse(file_name: &str, source: &str) -> Result<Self> {
        Self::from_toml(source).map_err(|error| error.with_line_number(file_name, source))
    }

    fn from_toml(source: &str) -> Result<Self, RelayConfigError> {
        // The version comes first, since a file of another version may have keys that this one does not know.
        toml::from_str::<RelayTomlVersion>(source)?.validate()?;
        toml::from_str::<RelayToml>(source)?.validate()
    }
}

/// The version of a config file. All other keys are ignored.
#[derive(Deserialize)]
struct RelayTomlVersion {
    version: Option<FileValue<i64>>,
}

impl RelayTomlVersion {
    fn validate(self) -> Result<(), RelayConfigError> {
        let Some(version) = self.version else { return Ok(()) };
        let advice = match version.value {
            Some(VERSION) => return Ok(()),
            Some(_) => "Update it",
            None => "Write the number without quotes",
        };
        Err(RelayConfigError::at(version.offset, format!("this mcpd-relay reads only version {VERSION}. {advice}")))
    }
}

/// A config file as it is written. [`RelayConfig`] describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RelayToml {
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
    key: Option<FileValue<String>>,
    listen: Option<FileValue<String>>,
    dial: Option<FileValue<DialAddresses>>,
    discovery_port: Option<FileValue<u16>>,
    hosts: Option<FileValue<NamedTexts>>,
    targets: Option<FileValue<NamedTexts>>,
}

impl RelayToml {
    fn validate(self) -> Result<RelayConfig, RelayConfigError> {
        let udp_address = |text: &str| parse_address(text, crate::DEFAULT_PORT);
        let key = self.key.ok_or_else(|| RelayConfigError::at(0, "there is no `key`. Run `mcpd-relay init`"))?;
        let key = key.parse(str::parse)?;
        let listen = self.listen.map(|listen| listen.parse(udp_address)).transpose()?;
        let dial = match self.dial {
            Some(dial) => dial.parse_each(udp_address)?,
            None => Vec::new(),
        };
        let discovery_port = match self.discovery_port {
            Some(port) => port.or_error("this must be a port's number")?,
            None => protocol::DEFAULT_DISCOVERY_PORT,
        };
        let hosts = parse_table(self.hosts, str::parse)?;
        let targets = parse_table(self.targets, |text| parse_address(text, protocol::DEFAULT_PORT))?;

        if listen.is_none() && dial.is_empty() {
            let problem = "there is neither `listen` nor `dial`, so no host could reach this relay";
            return Err(RelayConfigError::at(0, problem));
        }
        Ok(RelayConfig { key, listen, dial, discovery_port, hosts, targets })
    }
}

/// A value in the file, with its position. Every field is one, because serde's own error for a wrong type would quote
/// the value.
struct FileValue<T> {
    /// `None` if the file has a value of another type here.
    value: Option<T>,
    /// The byte offset in the file.
    offset: usize,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for FileValue<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<NoneIfWrongType<T>>::deserialize(deserializer)?;
        Ok(Self { offset: spanned.span().start, value: spanned.into_inner().0 })
    }
}

struct NoneIfWrongType<T>(Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for NoneIfWrongType<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(T::deserialize(deserializer).ok()))
    }
}

impl<T> FileValue<T> {
    /// Returns the value, or fails with `problem` if it has the wrong type.
    fn or_error(self, problem: &str) -> Result<T, RelayConfigError> {
        self.value.ok_or_else(|| RelayConfigError::at(self.offset, problem))
    }
}

impl FileValue<String> {
    fn parse<T, E: ToString>(self, parse: impl Fn(&str) -> Result<T, E>) -> Result<T, RelayConfigError> {
        let offset = self.offset;
        parse(&self.or_error(NOT_TEXT)?).map_err(|problem| RelayConfigError::at(offset, problem))
    }
}

/// A table of `name = "text"` lines.
type NamedTexts = BTreeMap<String, FileValue<String>>;

/// Parses each text of a table, and returns the entries in the order of the file.
fn parse_table<T, E: ToString>(
    table: Option<FileValue<NamedTexts>>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Vec<(String, T)>, RelayConfigError> {
    let Some(table) = table else { return Ok(Vec::new()) };
    let mut entries = Vec::from_iter(table.or_error("this must be a table")?);
    entries.sort_by_key(|(_, text)| text.offset);
    entries.into_iter().map(|(name, text)| Ok((name, text.parse(&parse)?))).collect()
}

/// The value of `dial`: one address, or a list of them.
enum DialAddresses {
    One(String),
    List(Vec<FileValue<String>>),
}

impl FileValue<DialAddresses> {
    fn parse_each<T, E: ToString>(self, parse: impl Fn(&str) -> Result<T, E>) -> Result<Vec<T>, RelayConfigError> {
        let offset = self.offset;
        let addresses = match self.or_error(NOT_TEXT)? {
            DialAddresses::One(address) => vec![FileValue { value: Some(address), offset }],
            DialAddresses::List(addresses) => addresses,
        };
        addresses.into_iter().map(|address| address.parse(&parse)).collect()
    }
}

/// `#[serde(untagged)]` would lose the positions of a list's items.
impl<'de> Deserialize<'de> for DialAddresses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DialVisitor)
    }
}

struct DialVisitor;

impl<'de> Visitor<'de> for DialVisitor {
    type Value = DialAddresses;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an address or a list of addresses")
    }

    fn visit_str<E>(self, address: &str) -> Result<DialAddresses, E> {
        Ok(DialAddresses::One(address.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<DialAddresses, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(DialAddresses::List)
    }
}

/// What is wrong in a config file, and at which byte offset.
struct RelayConfigError {
    offset: usize,
    problem: String,
}

impl RelayConfigError {
    fn at(offset: usize, problem: impl ToString) -> Self {
        Self { offset, problem: problem.to_string() }
    }

    /// Makes the error that the user sees.
    fn with_line_number(self, file_name: &str, source: &str) -> anyhow::Error {
        let line = source.bytes().take(self.offset).filter(|byte| *byte == b'\n').count() + 1;
        let has_no_break_space = source.lines().nth(line - 1).is_some_and(|text| text.contains('\u{a0}'));
        let advice = if has_no_break_space { " The line has a no-break space; type it again." } else { "" };
        anyhow!("{file_name}, line {line}: {}.{advice}", self.problem.trim_end_matches('.'))
    }
}

impl From<toml::de::Error> for RelayConfigError {
    /// Takes only the error's message, since its `Display` quotes the line.
    fn from(error: toml::de::Error) -> Self {
        let offset = error.span().map_or(0, |span| span.start);
        let unknown_key =
            error.message().strip_prefix("unknown field ").and_then(|rest| rest.rsplit_once(", expected"));
        match unknown_key {
            Some((name, _)) => Self::at(offset, format!("there is no key {name}, only {KNOWN_KEYS}")),
            None => Self::at(offset, error.message()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "A40W-BSSJ-CXY5-YKQ1-8930-A1XW-4PH0";

    /// Parses a file whose first line has the key.
    fn parse(rest: &str) -> Result<RelayConfig> {
        RelayConfig::parse("relay.toml", &format!("key = '{KEY}'\n{rest}"))
    }

    #[test]
    fn every_way_to_write_a_table_keeps_its_order() {
        let expected = [("z", "one:4322"), ("a", "two:5")].map(|(name, address)| (name.into(), address.into()));
        for targets in [
            "[targets]\nz = 'one'\na = 'two:5'",
            "targets.z = 'one'\ntargets.a = 'two:5'",
            "targets = { z = 'one', 'a' = \"two:\\u0035\" }",
        ] {
            assert_eq!(parse(&format!("listen = 'here'\n{targets}")).unwrap().targets, expected, "{targets}");
        }
    }

    #[test]
    fn dial_is_one_address_or_a_list_and_numbers_have_any_radix() {
        assert_eq!(parse("dial = 'pc'").unwrap().dial, ["pc:4324"]);
        let config = parse("version = 0x1\ndial = ['pc', '[::1]:5']\ndiscovery_port = 0x10\n[hosts]").unwrap();
        assert_eq!(config.dial, ["pc:4324", "[::1]:5"]);
        assert_eq!(config.discovery_port, 16);
    }

    #[test]
    fn an_error_has_the_file_the_line_and_the_hint_but_no_value() {
        for (rest, expected) in [
            ("future = 1\nversion = 2", "line 3: this mcpd-relay reads only version 1. Update it"),
            ("version = 'KEY'", "line 2: this mcpd-relay reads only version 1. Write the number without quotes"),
            ("\ndail = 'KEY'", "line 3: there is no key `dail`, only version, key, listen,"),
            ("listen = ['KEY']", "line 2: this must be text in quotes"),
            ("listen = 'KEY", "line 2: "),
            ("dial = 8930", "line 2: this must be text in quotes"),
            ("dial = [\n'pc',\n8930]", "line 4: this must be text in quotes"),
            ("dial = [\n'pc',\n'KEY KEY']", "line 4: an address is a host"),
            ("discovery_port = 'KEY'", "line 2: this must be a port's number"),
            ("discovery_port = 89308930", "line 2: this must be a port's number"),
            ("discovery_port = 8930893089308930893089308930893089308930893", "line 2: "),
            ("hosts = 'KEY'", "line 2: this must be a table"),
            ("[hosts]\npc = 'KEY'", "line 3: a certificate is 64"),
            ("[targets]\n\namiga.key = 'KEY'", "line 4: this must be text in quotes"),
            ("dial = []", "line 1: there is neither `listen` nor `dial`"),
        ] {
            let message = parse(&rest.replace("KEY", KEY)).unwrap_err().to_string();
            assert!(message.starts_with(&format!("relay.toml, {expected}")), "{message}");
            assert!(!message.contains("8930"), "{message}");
        }
    }
}
