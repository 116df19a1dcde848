//! Replacing text in a file while leaving all its other bytes as they are.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::cell::LazyCell;

use amiga_bulk::text::{Finder, count_line_feeds, find_byte, has_bare_line_feed};
use protocol::amiga::charset::Charset;
use protocol::messages::fs::{ChangeKind, Edit, Edited, Encoding};
use protocol::{Error, ErrorCode, Result};

use super::lines::is_utf8;
use crate::base::dos_error::{DosResult, Explain};
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::File;
use crate::runtime::files::replace::Replacement;
use crate::runtime::worker::Context;
use crate::runtime::{charsets, files};
use crate::services::fs::blocks::BLOCK;
use crate::services::fs::{access, history, version};

/// The most line numbers that the error for an ambiguous `old_text` lists.
const MAX_MATCHES_SHOWN: usize = 5;
/// A piece of this size is written by itself, since a DOS call is then cheaper than copying it.
const LARGE_PIECE_BYTES: usize = 16 << 10;
const MAX_RESULT_BYTES: u64 = 2 * limits::EDITED_FILE;

pub fn edit(context: &mut Context<'_>, request: Edit) -> Result<Edited> {
    let os = context.os;
    if request.old_text.is_empty() {
        return Err(Error::invalid("old_text", "`old_text` is empty")
            .hint("To add text at the end, use fs_write with append: true"));
    }
    let path = access::claim_file(context, &access::on_disk(os, "path", &request.path)?, &request.path)?;
    version::require(context, &path, request.if_version.as_deref())?;
    let replacement = Replacement::begin(os, &path)?;
    let size = os.examine(&path).or_cannot("edit", &path)?.size;
    if size > limits::EDITED_FILE {
        return Err(too_large(&path, size));
    }
    context.need_memory(size + limits::TRANSFER_BUDGET)?;
    let content = files::read_whole(os, &path, limits::EDITED_FILE)?;

    let charset = if edits_as_utf8(&content, &request) { None } else { Some(charsets::named(os, request.encoding)?) };
    let encoding = charset.as_ref().map_or(Encoding::UTF_8, Charset::encoding);
    let [old, new] = with_line_ends_of(&content, [&request.old_text, &request.new_text]);
    let (old, new) = (encode("old_text", &old, charset.as_ref())?, encode("new_text", &new, charset.as_ref())?);
    let finder = Finder::new(&old, false);
    let first = first_match(&content, &finder, &path, request.replace_all)?;
    let next = |offset: &usize| {
        let end = offset + old.len();
        if request.replace_all { Some(end + finder.find(&content[end..])?) } else { None }
    };
    let matches = || core::iter::successors(Some(first), next);
    let size_after = |count: u64| content.len() as u64 - count * old.len() as u64 + count * new.len() as u64;
    // The matches are counted beforehand only if there could be too many.
    if size_after((content.len() / old.len()) as u64) > MAX_RESULT_BYTES {
        let size = size_after(matches().count() as u64);
        if size > MAX_RESULT_BYTES {
            return Err(too_large(&path, size));
        }
    }

    let mut file = replacement.create()?;
    let replacements = write_replaced(&mut *file, &content, matches(), old.len(), &new).or_cannot("write", &path)?;
    file.close().or_cannot("write", &path)?;
    let size = size_after(replacements);
    context.check_abort()?;
    let attributes = replacement.inherited();
    let undo = history::commit(context, replacement, &attributes, ChangeKind::EDITED)?;
    let version = version::token_if(context, &path, request.if_version.is_some());
    Ok(Edited { path: request.path, replacements, line: line_at(&content, first), size, encoding, undo, version })
}

/// Writes `content` with the `old_length` bytes at each offset replaced by `new`. Returns the number of replacements.
fn write_replaced(
    file: &mut dyn File,
    content: &[u8],
    offsets: impl Iterator<Item = usize>,
    old_length: usize,
    new: &[u8],
) -> DosResult<u64> {
    // Small pieces are collected into blocks, since many small changes would otherwise take as many DOS calls.
    let mut pending = Vec::new();
    let mut write = |piece: &[u8]| {
        let is_large = piece.len() >= LARGE_PIECE_BYTES;
        if !pending.is_empty() && (is_large || (pending.len() + piece.len()) as u64 > BLOCK) {
            file.write(&pending)?;
            pending.clear();
        }
        if is_large {
            return file.write(piece);
        }
        pending.extend_from_slice(piece);
        Ok(())
    };
    let (mut copied, mut count) = (0, 0);
    for offset in offsets {
        write(&content[copied..offset])?;
        write(new)?;
        copied = offset + old_length;
        count += 1;
    }
    write(&content[copied..])?;
    file.write(&pending)?;
    Ok(count)
}

fn too_large(path: &Path, size: u64) -> Error {
    let mib = limits::EDITED_FILE >> 20;
    let message = format!(
        "{path} has or would have {size} bytes; the limit is {mib} MiB before an edit and {} MiB after",
        2 * mib
    );
    Error::invalid("path", message).hint("Use fs_download, edit it there, and use fs_upload")
}

/// Whether the edit's texts are matched and written as UTF-8, rather than in an 8-bit character set.
fn edits_as_utf8(content: &[u8], request: &Edit) -> bool {
    let occurs = |bytes: &[u8]| Finder::new(bytes, false).find(content).is_some();
    let may_be_utf8 = request.encoding == Encoding::AUTO && !request.old_text.is_ascii();
    // A file can mix both encodings, and fs_read_text judges only the lines that it returns.
    (may_be_utf8 && occurs(request.old_text.as_bytes())) || is_utf8(content, request.encoding)
}

/// Converts text to the file's bytes. Without a character set, it stays UTF-8.
fn encode(parameter: &str, text: &str, charset: Option<&Charset>) -> Result<Vec<u8>> {
    let Some(charset) = charset else { return Ok(text.into()) };
    charset
        .encode(parameter, text)
        .map_err(|error| error.hint("If the file is meant to be UTF-8, pass encoding: \"utf-8\""))
}

/// Converts the texts' line ends to those of the file, if the file uses only LF or only CRLF.
fn with_line_ends_of(content: &[u8], texts: [&str; 2]) -> [String; 2] {
    // Each of these reads the whole file, so it is asked only if a text needs it.
    let has = |byte| find_byte(content, byte).is_some();
    let uses_lf = LazyCell::new(|| has(b'\n') && !has(b'\r'));
    let uses_crlf = LazyCell::new(|| has(b'\n') && !has_bare_line_feed(content));
    texts.map(|text| {
        if text.contains("\r\n") && *uses_lf {
            text.replace("\r\n", "\n")
        } else if text.contains('\n') && !text.contains('\r') && *uses_crlf {
            text.replace('\n', "\r\n")
        } else {
            text.into()
        }
    })
}

fn line_at(content: &[u8], offset: usize) -> u64 {
    1 + count_line_feeds(&content[..offset]) as u64
}

/// The offset of the first occurrence of `old`. Fails if there is none, or if there are several and that is not
/// allowed.
fn first_match(content: &[u8], old: &Finder, path: &Path, many_allowed: bool) -> Result<usize> {
    // Occurrences may overlap, as "aa" does in "aaa", and that is ambiguous too.
    let after = |offset: &usize| old.find(&content[offset + 1..]).map(|found| offset + 1 + found);
    let first = old.find(content);
    if many_allowed && let Some(first) = first {
        return Ok(first);
    }
    let offsets: Vec<usize> = core::iter::successors(first, after).take(MAX_MATCHES_SHOWN).collect();
    let refuse =
        |message: String, hint| Err(Error::new(ErrorCode::MISMATCH, message).about(path.to_string()).hint(hint));
    match offsets[..] {
        [] => refuse(
            format!("`old_text` does not occur in {path}"),
            "Copy it from fs_read_text, with its spaces and tabs",
        ),
        [only] => Ok(only),
        _ => {
            let lines: Vec<String> = offsets.iter().map(|offset| line_at(content, *offset).to_string()).collect();
            let message =
                format!("`old_text` occurs more than once in {path}, first on the lines {}", lines.join(", "));
            refuse(message, "Include more of the text around it, or pass replace_all: true")
        }
    }
}
