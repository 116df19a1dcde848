//! Converts names between the Amiga and this computer. Characters that are unsafe here are escaped as `%XX`.

use std::fmt::Write;
use std::path::Path;

use protocol::amiga::charset::Charset;
use unicode_normalization::UnicodeNormalization;

/// The most characters in a path on the Amiga, including its NUL.
pub const MAX_PATH_CHARS: usize = 4000;
/// The file in each folder of a backup that holds what this computer cannot store.
pub const SIDECAR: &str = ".amiga-attributes";
/// The marker in the name of a file that is still being written.
pub const PARTIAL: &str = ".amiga-fleet-part";
/// Git's folder, since a backup may be kept in git. It is never sent or deleted, and nothing from an Amiga may go into
/// it.
pub const GIT: &str = ".git";

/// Says why no Amiga can have this name, as the rest of a sentence about it. `None` if it is valid.
pub fn fault(name: &str) -> Option<String> {
    match name.chars().find(|character| ['/', ':', '\0'].contains(character)) {
        Some(character) => Some(format!("holds {character:?}, which no Amiga name can")),
        None => name.is_empty().then(|| "is empty".into()),
    }
}

/// Says why an Amiga with this character set cannot have this name. `None` if it can.
pub fn fault_in(charset: &Charset, name: &str) -> Option<String> {
    let lacking = name.chars().find(|character| charset.byte(*character).is_none())?;
    Some(format!("holds {lacking:?} (U+{:04X}), which {} lacks", u32::from(lacking), charset.name()))
}

/// A file's name as text. A name that is not UTF-8 is decoded with the Amiga's character set, since some archive tools
/// leave such names.
pub fn spelling(host: &Path, charset: &Charset) -> String {
    let name = host.file_name().unwrap_or_default();
    name.to_str().map_or_else(|| charset.decode(name.as_encoded_bytes()), String::from)
}

/// Escapes an Amiga name so that Linux, macOS and Windows all treat it as one ordinary name.
pub fn to_host(name: &str) -> String {
    let lowercase = name.to_lowercase();
    // `git~1` is the short name that Windows gives `.git`.
    let is_reserved = is_windows_device(&lowercase) || [SIDECAR, GIT, "git~1"].contains(&lowercase.as_str());
    let mut host = String::new();
    for (at, character) in name.char_indices() {
        let rest = &name[at + character.len_utf8()..];
        let needs_escape = match character {
            _ if at == 0 && is_reserved => true,
            '%' => rest.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)),
            '.' => rest.is_empty() || name[at..].to_lowercase().starts_with(PARTIAL),
            ' ' => rest.is_empty(),
            _ => character.is_control() || r#"<>:"/\|?*"#.contains(character),
        };
        if needs_escape {
            let _ = write!(host, "%{:02X}", u32::from(character));
        } else {
            host.push(character);
        }
    }
    host
}

/// Converts a name on this computer to the Amiga's. In a backup it reverses [`to_host`]; any other `%` stays as it is.
pub fn to_amiga(host: &str, is_in_backup: bool) -> String {
    let literal: String = host.nfc().collect();
    if !is_in_backup || !literal.contains('%') || fault(&literal).is_some() {
        return literal;
    }
    let mut pieces = literal.split('%');
    let mut name = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let escape =
            piece.split_at_checked(2).filter(|(digits, _)| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        if let Some((digits, rest)) = escape
            && let Ok(code) = u8::from_str_radix(digits, 16)
        {
            name.push(char::from(code));
            name.push_str(rest);
        } else {
            name.push('%');
            name.push_str(piece);
        }
    }
    // The escapes count only if `to_host` would have written exactly these.
    if to_host(&name) == literal && fault(&name).is_none() { name } else { literal }
}

/// Whether Windows takes this lower-case name for a device, as it does `nul` and `com1.txt`.
fn is_windows_device(lowercase: &str) -> bool {
    let stem = lowercase.split('.').next().unwrap_or_default().trim_end_matches(' ');
    let number = stem.strip_prefix("com").or_else(|| stem.strip_prefix("lpt"));
    ["con", "prn", "aux", "nul", "conin$", "conout$"].contains(&stem)
        || number.is_some_and(|digit| digit.chars().count() == 1 && "0123456789¹²³".contains(digit))
}
