//! What to say about a key that its table does not know.

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::deserializer::{IgnoredKey, from_document};
use super::error::{ConfigError, Result};
use super::schema::{DefaultsTable, InputTable, McpdTable, PathsTable, QemuTable, ServerTable, TargetTable};

/// Fails at the first key that is misspelt or in the wrong table. Returns a warning for each other unknown key.
pub fn check(ignored: &[IgnoredKey]) -> Result<Vec<ConfigError>> {
    let mut warnings = Vec::new();
    for key in ignored {
        let name = key.name.get_ref().as_str();
        if key.known_keys.contains(&name) {
            // This is one of MCP-AmigaOS4's keys, which is ignored on purpose.
            continue;
        }
        if let Some(meant) = crate::nearest(name, key.known_keys.iter().copied()) {
            return Err(ConfigError::at(&key.name, format!("there is no key `{name}` here. Write `{meant}`")));
        }
        if let Some(heading) = likely_table(name) {
            return Err(ConfigError::at(&key.name, format!("`{name}` belongs under [{heading}]. Move it there")));
        }
        warnings.push(ConfigError::at(&key.name, format!("`{name}` is not a known key, and is ignored")));
    }
    Ok(warnings)
}

/// The heading of the table that a misplaced key most likely belongs in.
fn likely_table(name: &str) -> Option<&'static str> {
    // Too many tables have this key to guess.
    if name == "enabled" {
        return None;
    }
    let tables = [
        ("targets.NAME.channels.mcpd", uses_key::<McpdTable>(name)),
        ("targets.NAME", uses_key::<TargetTable>(name)),
        ("server", uses_key::<ServerTable>(name)),
        ("paths", uses_key::<PathsTable>(name)),
        ("targets.NAME.qemu", uses_key::<QemuTable>(name)),
        ("defaults", uses_key::<DefaultsTable>(name)),
        ("targets.NAME.input", uses_key::<InputTable>(name)),
    ];
    tables.into_iter().find(|(_, uses_it)| *uses_it).map(|(heading, _)| heading)
}

/// Whether the table `T` uses a key of this name. Offers it only that key, and sees whether the key is ignored.
fn uses_key<T: DeserializeOwned>(name: &str) -> bool {
    let mut table = DeTable::new();
    table.insert(Spanned::new(0..0, name.into()), Spanned::new(0..0, DeValue::Boolean(true)));
    let mut ignored = Vec::new();
    // An error about the value's type also shows that the key is used.
    let _ = from_document::<T>(table, &mut ignored);
    ignored.is_empty()
}
