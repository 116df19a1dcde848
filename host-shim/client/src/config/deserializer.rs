//! The serde deserializer that fills the config's structs from parsed TOML.
//!
//! It differs from the `toml` crate's own in these ways:
//! - Errors say in plain words what a value must be, and never quote it.
//! - Each ignored key is reported together with the keys that its table knows, so that a typo can be corrected.
//! - The words of an enum may be in any letter case.
//! - A [`Spanned`] value has the span of its key.

use serde::de::value::SeqDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Error, IntoDeserializer, MapAccess, Unexpected, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_spanned::de::{SpannedDeserializer, is_spanned};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::error::{ConfigError, Result};

pub const LIST_OF_TEXTS: &str = "a list of texts, as in [\"one\", \"two\"]";
const TABLE: &str = "a table, with a heading in single brackets";

/// A key whose value was not read: its struct has no such field, or one of the type `IgnoredAny`.
pub struct IgnoredKey {
    pub name: Spanned<String>,
    /// The fields of the struct of the table that holds it.
    pub known_keys: &'static [&'static str],
}

/// Deserializes a whole document. The keys ignored up to the first error, if any, are appended to `ignored`.
pub fn from_document<T: DeserializeOwned>(document: DeTable<'_>, ignored: &mut Vec<IgnoredKey>) -> Result<T> {
    let no_key = Spanned::new(0..0, DeString::default());
    let value = DeValue::Table(document);
    T::deserialize(EntryDeserializer { key: &no_key, value: &value, known_keys: &[], ignored })
}

/// Deserializes the value of one `key = value` entry of a table.
struct EntryDeserializer<'a> {
    key: &'a Spanned<DeString<'a>>,
    value: &'a DeValue<'a>,
    /// The fields of the struct of the table that holds it.
    known_keys: &'static [&'static str],
    ignored: &'a mut Vec<IgnoredKey>,
}

impl EntryDeserializer<'_> {
    /// Hands the visitor the entries of this value, which must be a table.
    /// `fields` is `None` if the user chooses the keys, as in `[targets.NAME]`.
    fn visit_table<'de, V: Visitor<'de>>(
        self,
        fields: Option<&'static [&'static str]>,
        visitor: V,
    ) -> Result<V::Value> {
        let table = self.value.as_table().ok_or_else(|| ConfigError::must_be(TABLE))?;
        let entries = table.iter();
        visitor.visit_map(TableAccess { name: self.key, fields, entries, current: None, ignored: self.ignored })
    }
}

impl<'de> Deserializer<'de> for EntryDeserializer<'_> {
    type Error = ConfigError;

    /// Handles the kinds of plain value that the config has: text, booleans, integers and lists of texts.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some(text) = self.value.as_str() {
            visitor.visit_str(text)
        } else if let Some(flag) = self.value.as_bool() {
            visitor.visit_bool(flag)
        } else if let Some(number) = as_i64(self.value) {
            visitor.visit_i64(number)
        } else if let Some(texts) = as_texts(self.value) {
            visitor.visit_seq(SeqDeserializer::new(texts.into_iter()))
        } else {
            Err(ConfigError::invalid_type(Unexpected::Other(self.value.type_str()), &visitor))
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor).map_err(|_| ConfigError::must_be("text in quotes"))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor).map_err(|_| ConfigError::must_be("true or false, without quotes"))
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor).map_err(|_| ConfigError::must_be("a whole number, without quotes"))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor).map_err(|_| ConfigError::must_be(LIST_OF_TEXTS))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &'static [&str], visitor: V) -> Result<V::Value> {
        // A value that is not text matches no variant, so its error lists the choices too.
        let word = self.value.as_str().unwrap_or_default().to_ascii_lowercase();
        visitor.visit_enum(word.into_deserializer())
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if is_spanned(name) {
            let span = self.key.span();
            return visitor.visit_map(SpannedDeserializer::new(self, span));
        }
        self.visit_table(Some(fields), visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit_table(None, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let name = Spanned::new(self.key.span(), self.key.get_ref().to_string());
        self.ignored.push(IgnoredKey { name, known_keys: self.known_keys });
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        i8 i16 i32 u8 u16 u32 u64 f32 f64 char str bytes byte_buf identifier
        unit unit_struct newtype_struct tuple tuple_struct
    }
}

impl IntoDeserializer<'_, ConfigError> for EntryDeserializer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn as_i64(value: &DeValue<'_>) -> Option<i64> {
    let digits = value.as_integer()?;
    i64::from_str_radix(digits.as_str(), digits.radix()).ok()
}

fn as_texts<'a>(value: &'a DeValue<'_>) -> Option<Vec<&'a str>> {
    value.as_array()?.iter().map(|item| item.get_ref().as_str()).collect()
}

/// Walks the entries of one table, and attributes each error to the key at which it arose.
struct TableAccess<'a> {
    /// The table's own key.
    name: &'a Spanned<DeString<'a>>,
    /// The fields of its struct, or `None` if it holds tables whose names the user chooses.
    fields: Option<&'static [&'static str]>,
    entries: toml::map::Iter<'a, Spanned<DeString<'a>>, Spanned<DeValue<'a>>>,
    /// The entry whose key has been read, and whose value comes next.
    current: Option<(&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>)>,
    ignored: &'a mut Vec<IgnoredKey>,
}

impl<'de> MapAccess<'de> for TableAccess<'_> {
    type Error = ConfigError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.current = self.entries.next();
        let Some((key, _)) = self.current else { return Ok(None) };
        let key: &str = key.get_ref();
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let (key, value) = self.current.take().expect("serde reads a key before its value");
        if self.fields.is_none() && !value.get_ref().is_table() {
            let message =
                format!("`{}` belongs under [{}.NAME]. Give the table a name", key.get_ref(), self.name.get_ref());
            return Err(ConfigError::at(key, message));
        }

        let entry = EntryDeserializer {
            key,
            value: value.get_ref(),
            known_keys: self.fields.unwrap_or_default(),
            ignored: self.ignored,
        };
        seed.deserialize(entry).map_err(|error| error.or_at(key))
    }
}
