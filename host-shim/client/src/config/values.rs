//! The types of the config's values that need more than a plain string, integer or list.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;
use tracing::Level;

use super::deserializer::LIST_OF_TEXTS;
use super::error::{BACKSLASH_ADVICE, ConfigError};

/// An optional integer from `MIN` to `MAX`.
/// The range is checked on use, so that a disabled channel may hold any number.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Bounded<const MIN: i64, const MAX: i64>(Option<Spanned<i64>>);

impl<const MIN: i64, const MAX: i64> Bounded<MIN, MAX> {
    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    pub fn validated(&self) -> Result<Option<u64>, ConfigError> {
        let Some(number) = &self.0 else { return Ok(None) };
        if !(MIN..=MAX).contains(number.get_ref()) {
            return Err(ConfigError::must_be(format!("from {MIN} to {MAX}")).or_at(number));
        }
        Ok(Some(*number.get_ref() as u64))
    }
}

/// An optional `host:port`. Its form is checked on use, so that a disabled channel may hold any text.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct EndpointText(Option<Spanned<String>>);

impl EndpointText {
    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    pub fn validated(&self) -> Result<Option<String>, ConfigError> {
        let Some(text) = &self.0 else { return Ok(None) };
        let endpoint = text.get_ref().trim();
        let is_host = |host: &str| !host.is_empty() && !host.contains(['/', ' ']);
        let is_port = |port: &str| port.parse().is_ok_and(|port: u16| port > 0);
        match endpoint.rsplit_once(':') {
            Some((host, port)) if is_host(host) && is_port(port) => Ok(Some(endpoint.into())),
            _ => Err(ConfigError::at(text, "an endpoint is a host, a colon and a port, as in \"amiga.local:4322\"")),
        }
    }
}

/// A path on this computer. A control character is refused, since it comes from an unintended escape as in `"C:\temp"`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct PathText(pub String);

impl TryFrom<String> for PathText {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains(char::is_control) {
            return Err(format!("a backslash in double quotes made a control character. {BACKSLASH_ADVICE}"));
        }
        Ok(Self(text))
    }
}

/// The path, unless it is absent or empty.
pub fn non_empty_path(path: &Option<PathText>) -> Option<PathBuf> {
    path.as_ref().filter(|path| !path.0.is_empty()).map(|path| PathBuf::from(&path.0))
}

/// A log level, or `None` for any value that names none. That is only a warning, so the config still opens.
pub struct LenientLevel(pub Option<Level>);

impl<'de> Deserialize<'de> for LenientLevel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let level = match String::deserialize(deserializer) {
            // This is Python's name for the level.
            Ok(name) if name.eq_ignore_ascii_case("warning") => Some(Level::WARN),
            Ok(name) => name.parse().ok(),
            Err(_) => None,
        };
        Ok(Self(level))
    }
}

/// A list of texts. A single text may be written without the brackets.
pub struct TextOrList(pub Vec<String>);

impl<'de> Deserialize<'de> for TextOrList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrListVisitor).map(Self)
    }
}

struct TextOrListVisitor;

impl<'de> Visitor<'de> for TextOrListVisitor {
    type Value = Vec<String>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(LIST_OF_TEXTS)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(vec![text.into()])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, texts: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(texts))
    }
}

/// Tables whose names the user chooses, as in `[targets.NAME]`: each name with its table, in the file's order.
#[derive(Default)]
pub struct NamedTables<T>(pub Vec<(String, Spanned<T>)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for NamedTables<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(NamedTablesVisitor(PhantomData))
    }
}

struct NamedTablesVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for NamedTablesVisitor<T> {
    type Value = NamedTables<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("named tables")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut tables = Vec::new();
        while let Some(entry) = entries.next_entry()? {
            tables.push(entry);
        }
        Ok(NamedTables(tables))
    }
}
