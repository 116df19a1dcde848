//! Changing one key in a config file, and no other byte of it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use protocol::Key;
use tempfile::NamedTempFile;

use super::reader::Reader;

/// The new file, complete and beside the old one.
pub struct Rewritten {
    staged: NamedTempFile,
    path: PathBuf,
}

impl Rewritten {
    /// Prepares a file in which this target has this key.
    pub fn with_key(path: &Path, target: &str, key: &Key) -> Result<Self> {
        let cannot = || format!("Cannot rewrite {}; the key is unchanged", path.display());
        let path = fs::canonicalize(path).with_context(cannot)?;
        let bytes = replace_key(&fs::read(&path).with_context(cannot)?, target, key).with_context(cannot)?;
        let mut staged = NamedTempFile::new_in(path.parent().unwrap_or(&path)).with_context(cannot)?;
        staged.write_all(&bytes).and_then(|()| staged.as_file().sync_all()).with_context(cannot)?;
        staged.as_file().set_permissions(fs::metadata(&path)?.permissions()).with_context(cannot)?;
        Ok(Self { staged, path })
    }

    /// Puts it in the old one's place.
    pub fn commit(self) -> Result<()> {
        let cannot = || format!("Cannot replace {}; the old key still works", self.path.display());
        self.staged.persist(&self.path).map(drop).with_context(cannot)
    }
}

fn replace_key(file: &[u8], target: &str, key: &Key) -> Option<Vec<u8>> {
    let text = super::decode(file);
    let reader = Reader::parse("", &text).ok()?;
    let old = ["targets", target, "channels", "mcpd"]
        .iter()
        .try_fold(reader.root(), |it, name| it.table(name))?
        .text("key")?;
    // Other targets and comments may hold the same text.
    let earlier = text[..old.offset()].matches(old.value).count();
    let encode = |text: &str| -> Vec<u8> {
        match file {
            [0xff, 0xfe, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            [0xfe, 0xff, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into(),
        }
    };
    let old = encode(old.value);
    let (start, _) = file.windows(old.len().max(1)).enumerate().filter(|(_, window)| *window == old).nth(earlier)?;
    Some([&file[..start], &encode(&key.reveal()), &file[start + old.len()..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_that_targets_key_changes_in_any_encoding() {
        let (old, new) = (Key::new([1; 16]), Key::new([2; 16]));
        let file = |second: &Key| {
            let channel =
                |name, key: &Key| format!("[targets.{name}.channels.mcpd] # é\r\nkey = '{}'\r\n", key.reveal());
            format!("\u{feff}{}{}{}", channel("a", &old), channel("b", second), channel("c", &old))
        };
        let encodings: [fn(&str) -> Vec<u8>; 3] = [
            |text| text.into(),
            |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| text.chars().skip(1).map(|character| character as u8).collect(),
        ];
        for encode in encodings {
            assert_eq!(replace_key(&encode(&file(&old)), "b", &new), Some(encode(&file(&new))));
        }
    }
}
