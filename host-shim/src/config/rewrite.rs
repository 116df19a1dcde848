//! Changing or adding one key in a config file, and no other byte of it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use protocol::Key;
use tempfile::NamedTempFile;

use super::reader::{Located, Reader};

/// The new file, complete and beside the old one.
pub struct Rewritten {
    staged: NamedTempFile,
    path: PathBuf,
}

impl Rewritten {
    /// Prepares a file in which this target has this key.
    pub fn with_key(path: &Path, target: &str, key: &Key) -> Result<Self> {
        let with_key = |file: Vec<u8>| replace_key(&file, target, key).or_else(|| add_key(&file, target, key));
        Self::prepare(path, with_key)
    }

    /// Undoes the adding of this key, and nothing that has changed since.
    pub fn without_key(path: &Path, key: &Key) -> Result<Self> {
        Self::prepare(path, |file| remove_key(&file, key))
    }

    fn prepare(path: &Path, change: impl FnOnce(Vec<u8>) -> Option<Vec<u8>>) -> Result<Self> {
        let cannot = || format!("Cannot rewrite {}; the key is unchanged", path.display());
        let path = fs::canonicalize(path).with_context(cannot)?;
        let bytes = change(fs::read(&path).with_context(cannot)?).with_context(cannot)?;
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

fn key_in<'a>(reader: &'a Reader<'_>, target: &str) -> Option<Located<'a, &'a str>> {
    ["targets", target, "channels", "mcpd"].iter().try_fold(reader.root(), |it, name| it.table(name))?.text("key")
}

/// ASCII text in the file's encoding.
fn encoded_like(file: &[u8], text: &str) -> Vec<u8> {
    match file {
        [0xff, 0xfe, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into(),
    }
}

/// One character for each unit of the encoding, so that places are the same in both; and the bytes in a unit.
fn units(file: &[u8]) -> (String, usize) {
    let width = encoded_like(file, " ").len();
    let ascii = |unit: &[u8]| match (unit, file) {
        ([byte], _) | ([byte, 0], [0xff, ..]) | ([0, byte], [0xfe, ..]) if byte.is_ascii() => char::from(*byte),
        _ => '?',
    };
    (file.chunks(width).map(ascii).collect(), width)
}

fn remove_key(file: &[u8], key: &Key) -> Option<Vec<u8>> {
    let ((text, width), setting) = (units(file), format!("key = \"{}\"", key.reveal()));
    let at = text.find(&setting)?;
    let (start, end) = match text[at + setting.len()..].starts_with(',') {
        true => (at - 1, at + setting.len() + 1),
        false => {
            (text[..at].rfind('\n').map(|end| end - usize::from(text[..end].ends_with('\r')))?, at + setting.len())
        }
    };
    Some([&file[..start * width], &file[end * width..]].concat())
}

/// A table can be written in three ways, so each place that might do is tried until the file reads as it should.
fn add_key(file: &[u8], target: &str, key: &Key) -> Option<Vec<u8>> {
    let (text, width) = units(file);
    let (setting, line_end) =
        (format!("key = \"{}\"", key.reveal()), if text.contains("\r\n") { "\r\n" } else { "\n" });
    let places = text.match_indices("mcpd").flat_map(|(at, _)| {
        let start = text[..at].rfind(['\r', '\n']).map_or(0, |before| before + 1);
        let end = text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length);
        let inline = text[at..end].find('{').map_or(end, |brace| at + brace + 1);
        [
            (end, format!("{line_end}{setting}")),
            (inline, format!(" {setting},")),
            (end, format!("{line_end}{}mcpd.{setting}", &text[start..at])),
        ]
    });
    let mut files =
        places.map(|(at, new)| [&file[..at * width], &encoded_like(file, &new), &file[at * width..]].concat());
    files.find(|new| {
        let text = super::decode(new);
        Reader::parse("", &text).is_ok_and(|reader| key_in(&reader, target).is_some_and(|it| it.value == key.reveal()))
    })
}

fn replace_key(file: &[u8], target: &str, key: &Key) -> Option<Vec<u8>> {
    let text = super::decode(file);
    let reader = Reader::parse("", &text).ok()?;
    let old = key_in(&reader, target)?;
    // Other targets and comments may hold the same text.
    let earlier = text[..old.offset()].matches(old.value).count();
    let old = encoded_like(file, old.value);
    let (start, _) = file.windows(old.len().max(1)).enumerate().filter(|(_, window)| *window == old).nth(earlier)?;
    Some([&file[..start], &encoded_like(file, &key.reveal()), &file[start + old.len()..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_added_however_the_table_is_written() {
        let (key, other) = (Key::new([1; 16]), "[targets.a.channels.mcpd] # é\r\n");
        for table in [
            "[targets.b.channels.mcpd]@",
            "[targets.b.channels.mcpd] # mine@\r\nendpoint = 'x:1'\r\n",
            "[targets.b.channels]\r\nmcpd = {@ endpoint = 'x:1' }",
            "[targets.b]\r\nchannels.mcpd.endpoint = 'x:1'@",
        ] {
            let (before, after) = table.split_once('@').unwrap();
            let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<u8>>();
            for encode in [utf16, |text: &str| text.into()] {
                let (before, after) = (encode(&format!("\u{feff}{other}{before}")), encode(after));
                let new = add_key(&[&before[..], &after].concat(), "b", &key).unwrap();
                assert!(new.starts_with(&before) && new.ends_with(&after), "{table}");
                assert_eq!(remove_key(&new, &key), Some([before, after].concat()));
            }
        }
    }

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
