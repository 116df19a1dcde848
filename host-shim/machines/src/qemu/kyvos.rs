//! The config.json that the front end Kyvos writes for each machine. Only its `args` count.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use protocol::text_file::TextFile;
use protocol::{Error, ErrorCode, Result};
use serde_json::Value;

use super::arguments::Arguments;
use super::paths::file_error;

const LONGEST_FILE: u64 = 1 << 20;

pub fn arguments(path: &Path) -> Result<Arguments> {
    let hint = "qemu_config names the config.json that Kyvos wrote for the machine";
    let wrong = |problem: &str| {
        Error::new(ErrorCode::FAILED, format!("{} {problem}", path.display())).about("qemu_config").hint(hint)
    };
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LONGEST_FILE + 1).read_to_end(&mut bytes));
    if read.map_err(|error| file_error("read", path, &error).hint(hint))? as u64 > LONGEST_FILE {
        return Err(wrong(&format!("is longer than {LONGEST_FILE} bytes")));
    }
    let file: Value = serde_json::from_str(&TextFile::decode(&bytes).text)
        .map_err(|error| wrong(&format!("is not JSON: {error}")))?;
    let mut words = Vec::new();
    for (key, value) in file["args"].as_object().ok_or_else(|| wrong("has no object \"args\""))? {
        match value {
            _ if key == "pidfile" => {}
            Value::Null => {}
            Value::String(text) => {
                words.extend(split(text).ok_or_else(|| wrong(&format!("has an open quote in args.{key}")))?);
            }
            _ => return Err(wrong(&format!("has something other than text in args.{key}"))),
        }
    }
    let mut arguments = Arguments::default();
    arguments.add_words(words);
    Ok(arguments)
}

/// Quotes of either kind protect spaces, and may begin inside a word. A backslash is ordinary.
fn split(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for character in text.chars() {
        match (quote, character) {
            (None, '"' | '\'') => (quote, word) = (Some(character), word.or(Some(String::new()))),
            (None, _) if character.is_ascii_whitespace() => words.extend(word.take()),
            (Some(open), _) if open == character => quote = None,
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
