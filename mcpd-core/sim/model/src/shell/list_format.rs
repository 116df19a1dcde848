//! The `LFORMAT` string of `List`.

use super::file_commands::protection_letters;
use super::walk::VisitedEntry;
use crate::place::join;
use crate::{ObjectInfo, ObjectKind, VolumeInfo};

/// What a `%` code stands for.
#[derive(Clone, Copy)]
enum FormatField {
    Protection,
    Blocks,
    Comment,
    Date,
    Extension,
    FullPath,
    Length,
    Stem,
    Name,
    Path,
    Time,
}

/// One element of a format: a literal byte or a `%` code.
enum FormatPiece {
    Byte(u8),
    /// A code with the padding and the limit of C's `printf`, as in `%-20.8N`.
    Code {
        field: FormatField,
        left_aligned: bool,
        width: u8,
        limit: Option<u8>,
    },
}

/// A parsed format.
pub(super) struct ListFormat(Vec<FormatPiece>);

impl ListFormat {
    /// Parses a format. The error is a message for the user.
    pub fn parse(mut text: &[u8]) -> Result<Self, String> {
        let mut pieces = Vec::new();
        let mut s_codes = Vec::new();
        while let Some(&byte) = text.split_off_first() {
            if byte != b'%' || skip(&mut text, b'%') {
                pieces.push(FormatPiece::Byte(byte));
                continue;
            }
            let left_aligned = skip(&mut text, b'-');
            let width = take_number(&mut text)?;
            let limit = if skip(&mut text, b'.') { Some(take_number(&mut text)?) } else { None };
            let letter = text.split_off_first().ok_or("LFORMAT ends in the middle of a % code")?.to_ascii_uppercase();
            if letter == b'S' {
                s_codes.push(pieces.len());
            }
            pieces.push(FormatPiece::Code { field: field_of(letter)?, left_aligned, width, limit });
        }
        // %S codes go in pairs, the path and then the name. One that is left over is the name.
        for pair in s_codes.chunks_exact(2) {
            if let FormatPiece::Code { field, .. } = &mut pieces[pair[0]] {
                *field = FormatField::Path;
            }
        }
        Ok(Self(pieces))
    }

    /// Formats the line for an entry. `full_drawer` is the path of its drawer, starting with the volume's name.
    pub fn apply(&self, entry: &VisitedEntry, full_drawer: &[u8]) -> Vec<u8> {
        let mut line = Vec::new();
        for piece in &self.0 {
            match *piece {
                FormatPiece::Byte(byte) => line.push(byte),
                FormatPiece::Code { field, left_aligned, width, limit } => {
                    let mut value = value_of(field, entry, full_drawer);
                    value.truncate(limit.map_or(usize::MAX, usize::from));
                    let padding = vec![b' '; usize::from(width).saturating_sub(value.len())];
                    let parts = if left_aligned { [value, padding] } else { [padding, value] };
                    line.extend(parts.concat());
                }
            }
        }
        line
    }
}

/// Takes `byte` off the start of `text`, and returns whether it was there.
fn skip(text: &mut &[u8], byte: u8) -> bool {
    let is_there = text.first() == Some(&byte);
    if is_there {
        *text = &text[1..];
    }
    is_there
}

/// Takes the digits off the start of `text`. No digits give 0.
fn take_number(text: &mut &[u8]) -> Result<u8, String> {
    let mut number = 0u8;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        let longer = number.checked_mul(10).and_then(|tens| tens.checked_add(digit - b'0'));
        number = longer.ok_or("a width in LFORMAT can be at most 255")?;
        *text = rest;
    }
    Ok(number)
}

fn field_of(letter: u8) -> Result<FormatField, String> {
    Ok(match letter {
        b'A' => FormatField::Protection,
        b'B' => FormatField::Blocks,
        b'C' => FormatField::Comment,
        b'D' => FormatField::Date,
        b'E' => FormatField::Extension,
        b'F' => FormatField::FullPath,
        b'L' => FormatField::Length,
        b'M' => FormatField::Stem,
        b'N' | b'S' => FormatField::Name,
        b'P' => FormatField::Path,
        b'T' => FormatField::Time,
        _ => return Err(format!("the LFORMAT code %{} is not implemented in this shell", letter.escape_ascii())),
    })
}

fn value_of(field: FormatField, entry: &VisitedEntry, full_drawer: &[u8]) -> Vec<u8> {
    let info = &entry.info;
    let (stem, extension) = match info.name.iter().rposition(|&byte| byte == b'.') {
        Some(dot) => (&info.name[..dot], &info.name[dot + 1..]),
        None => (&info.name[..], &b""[..]),
    };
    match field {
        FormatField::Protection => protection_letters(info.protection).into(),
        FormatField::Blocks => size_text(info, blocks(info)).into(),
        FormatField::Comment => info.comment.clone(),
        FormatField::Date => info.date.format("%d-%b-%y").into(),
        FormatField::Extension => extension.to_vec(),
        FormatField::FullPath => join(full_drawer, b""),
        FormatField::Length => size_text(info, info.size).into(),
        FormatField::Stem => stem.to_vec(),
        FormatField::Name => info.name.clone(),
        FormatField::Path => join(&entry.drawer, b""),
        FormatField::Time => info.date.format("%H:%M:%S").into(),
    }
}

/// The number of blocks that an object's data fills.
pub(super) fn blocks(info: &ObjectInfo) -> u64 {
    info.size.div_ceil(VolumeInfo::BLOCK_SIZE.into())
}

/// The size column: a number for a file with content, and otherwise a word.
pub(super) fn size_text(info: &ObjectInfo, size: u64) -> String {
    match info.kind {
        ObjectKind::File if size == 0 => "empty".into(),
        ObjectKind::File => size.to_string(),
        ObjectKind::Directory => "Dir".into(),
        ObjectKind::SoftLink(_) => "Link".into(),
    }
}
