//! Amiga names as this computer spells them.

use std::fmt::Write;
use std::path::Path;

use protocol::amiga::charset::Charset;
use unicode_normalization::UnicodeNormalization;

/// Characters in a path on the Amiga, with its NUL.
pub const LONGEST_PATH: usize = 4000;
/// The file in each folder of a backup that holds what this computer cannot store.
pub const SIDECAR: &str = ".amiga-attributes";
/// In the name of a file that is still being written.
pub const PARTIAL: &str = ".amiga-fleet-part";
/// A backup may be kept in git, which must neither be sent nor deleted, nor obey what comes from an Amiga.
pub const GIT: &str = ".git";

/// Why no Amiga can have this name.
pub fn fault(name: &str) -> Option<String> {
    match name.chars().find(|it| ['/', ':', '\0'].contains(it)) {
        Some(it) => Some(format!("holds {it:?}, which no Amiga name can")),
        None => name.is_empty().then(|| "is empty".into()),
    }
}

/// Why an Amiga with this character set cannot have this name.
pub fn fault_in(charset: &Charset, name: &str) -> Option<String> {
    let lacking = name.chars().find(|it| charset.byte(*it).is_none())?;
    Some(format!("holds {lacking:?} (U+{:04X}), which {} lacks", u32::from(lacking), charset.name()))
}

/// A file's name as text. One that is not UTF-8 has the Amiga's own bytes, as some unpackers leave them.
pub fn spelling(host: &Path, charset: &Charset) -> String {
    let name = host.file_name().unwrap_or_default();
    name.to_str().map_or_else(|| charset.decode(name.as_encoded_bytes()), String::from)
}

/// Spells a name so that Linux, macOS and Windows all take it for one ordinary name.
pub fn to_host(name: &str) -> String {
    let folded = name.to_lowercase();
    let is_special = is_windows_device(&folded) || [SIDECAR, GIT, "git~1"].contains(&folded.as_str());
    let mut host = String::new();
    for (at, character) in name.char_indices() {
        let rest = &name[at + character.len_utf8()..];
        let is_awkward = match character {
            _ if at == 0 && is_special => true,
            '%' => rest.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)),
            '.' => rest.is_empty() || name[at..].to_lowercase().starts_with(PARTIAL),
            ' ' => rest.is_empty(),
            _ => character.is_control() || r#"<>:"/\|?*"#.contains(character),
        };
        match is_awkward {
            true => _ = write!(host, "%{:02X}", u32::from(character)),
            false => host.push(character),
        }
    }
    host
}

/// The Amiga's name for one of this computer's. In a backup it reverses [`to_host`]; any other `%` is just that.
pub fn to_amiga(host: &str, is_in_backup: bool) -> String {
    let literal: String = host.nfc().collect();
    if !is_in_backup || !literal.contains('%') || fault(&literal).is_some() {
        return literal;
    }
    let mut pieces = literal.split('%');
    let mut name = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_at_checked(2).filter(|(digits, _)| digits.bytes().all(|it| it.is_ascii_hexdigit())) {
            Some((digits, rest)) => {
                name.extend(u8::from_str_radix(digits, 16).map(char::from).into_iter().chain(rest.chars()))
            }
            None => name.extend(["%", piece]),
        }
    }
    if to_host(&name) == literal && fault(&name).is_none() { name } else { literal }
}

fn is_windows_device(folded: &str) -> bool {
    let stem = folded.split('.').next().unwrap_or_default().trim_end_matches(' ');
    let number = stem.strip_prefix("com").or_else(|| stem.strip_prefix("lpt"));
    ["con", "prn", "aux", "nul", "conin$", "conout$"].contains(&stem)
        || number.is_some_and(|it| it.chars().count() == 1 && "0123456789¹²³".contains(it))
}
