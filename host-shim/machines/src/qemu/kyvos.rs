//! Reading the config.json that Kyvos, a QEMU front end, writes for each machine. Only its `args` are used.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use protocol::text_file::TextFile;
use protocol::{Error, ErrorCode, Result};
use serde_json::Value;

use super::arguments::QemuArguments;
use super::paths::file_error;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The QEMU arguments in the file, without its `pidfile`.
pub fn arguments(path: &Path) -> Result<QemuArguments> {
    let hint = "qemu_config names the config.json that Kyvos wrote for the machine";
    let config_error = |problem: &str| {
        Error::new(ErrorCode::FAILED, format!("{} {problem}", path.display())).about("qemu_config").hint(hint)
    };

    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let length = read.map_err(|error| file_error("read", path, &error).hint(hint))?;
    if length as u64 > MAX_FILE_BYTES {
        return Err(config_error(&format!("is longer than {MAX_FILE_BYTES} bytes")));
    }
    let file: Value = serde_json::from_str(&TextFile::decode(&bytes).text)
        .map_err(|error| config_error(&format!("is not JSON: {error}")))?;

    let mut words = Vec::new();
    for (key, value) in file["args"].as_object().ok_or_else(|| config_error("has no object \"args\""))? {
        match value {
            _ if key == "pidfile" => {}
            Value::Null => {}
            Value::String(text) => {
                words.extend(split(text).ok_or_else(|| config_error(&format!("has an unclosed quote in args.{key}")))?);
            }
            _ => return Err(config_error(&format!("has something other than text in args.{key}"))),
        }
    }
    let mut arguments = QemuArguments::default();
    arguments.add_words(words);
    Ok(arguments)
}

/// Splits text into words, or returns `None` if a quote is left open. Quotes of either kind protect spaces, and may
/// begin inside a word. A backslash is an ordinary character.
fn split(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    for character in text.chars() {
        match (quote, character) {
            (None, '"' | '\'') => {
                quote = Some(character);
                // Even empty quotes make a word.
                word.get_or_insert_default();
            }
            (None, _) if character.is_ascii_whitespace() => words.extend(word.take()),
            (Some(open), _) if open == character => quote = None,
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
