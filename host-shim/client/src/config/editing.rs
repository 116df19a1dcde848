//! Changing one setting in a config's text, and keeping its comments and layout.

use anyhow::{Context, Result};
use protocol::text_file::TextFile;
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

/// The bytes to store for an edited config.
pub fn encode(file: &TextFile) -> Result<Vec<u8>> {
    file.encode().context("The config has a character that is not valid in its encoding. Save it as UTF-8 first.")
}

/// Sets a key to a string, and creates its table if there is none. `table` holds the names that lead to that table.
pub fn set(text: &str, table: &[&str], key: &str, value: &str) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let table = table_in(&mut document, table)?;
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            let comments = old.decor().clone();
            *old = Value::from(value);
            *old.decor_mut() = comments;
        }
        None => {
            table.insert(key, toml_edit::value(value));
        }
    }
    Ok(document.to_string())
}

/// Removes a key, if it has this value. Comment lines above it move to the end of the file.
pub fn remove(text: &str, table: &[&str], key: &str, value: &str) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let table = table_in(&mut document, table)?;
    if table.get(key).and_then(Item::as_str) != Some(value) {
        return Ok(text.into());
    }
    let above = table.key(key).and_then(|key| key.leaf_decor().prefix()?.as_str());
    let comments = above.filter(|above| above.contains('#')).unwrap_or_default().to_owned();
    table.remove(key);
    Ok(format!("{document}{comments}"))
}

/// The table that these names lead to, which is created if it is missing.
fn table_in<'a>(document: &'a mut DocumentMut, names: &[&str]) -> Result<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for name in names {
        // An implicit table gets a heading only once it has a key.
        let mut new = Table::new();
        new.set_implicit(true);
        let item = table.entry(name).or_insert(Item::Table(new));
        table = item.as_table_like_mut().with_context(|| format!("`{name}` is not a table"))?;
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &[&str] = &["targets", "b", "channels", "mcpd"];
    const OTHER: &str = "[targets.a.channels.mcpd] # é\nkey = 'old'\n";

    #[test]
    fn a_key_is_added_and_removed_however_the_table_is_written() {
        for table in [
            "[targets.b.channels.mcpd]\n",
            "[targets.b.channels.mcpd] # mine\nendpoint = 'x:1'\n# the end\n",
            "[targets.b.channels]\nmcpd = { endpoint = 'x:1' }\n",
            "[targets.b]\nchannels.mcpd.endpoint = 'x:1'\n",
        ] {
            let before = format!("{OTHER}{table}");
            let after = set(&before, TABLE, "key", "new").unwrap();
            let document: DocumentMut = after.parse().unwrap();
            assert_eq!(document["targets"]["b"]["channels"]["mcpd"]["key"].as_str(), Some("new"), "{after}");
            assert_eq!(remove(&after, TABLE, "key", "another").unwrap(), after);
            assert_eq!(remove(&after, TABLE, "key", "new").unwrap(), before);
        }
    }

    #[test]
    fn the_comment_above_a_removed_key_stays() {
        let kept = "[targets.b.channels.mcpd]\n# mine\n";
        assert_eq!(remove(&format!("{kept}key = 'new'\n"), TABLE, "key", "new").unwrap(), kept);
    }

    #[test]
    fn only_that_value_is_replaced() {
        let file = |value: &str| format!("{OTHER}[targets.b.channels.mcpd]\n  key  =  {value}  # not 'old'\n");
        assert_eq!(set(&file("'old'"), TABLE, "key", "new").unwrap(), file("\"new\""));
    }
}
