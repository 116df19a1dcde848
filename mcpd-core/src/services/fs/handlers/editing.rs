//! Replacing text in a file while leaving all its other bytes as they are.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use memchr::{memchr_iter, memmem};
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
    let old = encode("old_text", &with_line_ends_of(&content, &request.old_text), charset.as_ref())?;
    let new = encode("new_text", &with_line_ends_of(&content, &request.new_text), charset.as_ref())?;
    let first = first_match(&content, &old, &path, request.replace_all)?;
    let replacements = memmem::find_iter(&content, &old).count() as u64;
    let size = content.len() as u64 - replacements * old.len() as u64 + replacements * new.len() as u64;
    if size > 2 * limits::EDITED_FILE {
        return Err(too_large(&path, size));
    }

    let mut file = replacement.create()?;
    write_replaced(&mut *file, &content, &old, &new).and_then(|()| file.close()).or_cannot("write", &path)?;
    context.check_abort()?;
    let attributes = replacement.inherited();
    let undo = history::commit(context, replacement, &attributes, ChangeKind::EDITED)?;
    let version = version::token_if(context, &path, request.if_version.is_some());
    Ok(Edited { path: request.path, replacements, line: line_at(&content, first), size, encoding, undo, version })
}

/// Writes `content` with each occurrence of `old` replaced by `new`.
fn write_replaced(file: &mut dyn File, content: &[u8], old: &[u8], new: &[u8]) -> DosResult<()> {
    // Output is collected into blocks, since many small changes would otherwise take as many DOS calls.
    let mut pending = Vec::new();
    let mut copied = 0;
    for offset in memmem::find_iter(content, old) {
        for piece in content[copied..offset].chunks(BLOCK as usize).chain([new]) {
            pending.extend_from_slice(piece);
            if pending.len() as u64 >= BLOCK {
                file.write(&core::mem::take(&mut pending))?;
            }
        }
        copied = offset + old.len();
    }
    file.write(&pending)?;
    file.write(&content[copied..])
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
    let occurs = |bytes: &[u8]| memmem::find(content, bytes).is_some();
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

/// Converts the text's line ends to those of the file, if the file uses only LF or only CRLF.
fn with_line_ends_of(content: &[u8], text: &str) -> String {
    if text.contains("\r\n") && content.contains(&b'\n') && !content.contains(&b'\r') {
        text.replace("\r\n", "\n")
    } else if !text.contains('\r') && ends_lines_with_crlf(content) {
        text.replace('\n', "\r\n")
    } else {
        text.into()
    }
}

fn ends_lines_with_crlf(content: &[u8]) -> bool {
    let mut ends = memchr_iter(b'\n', content).peekable();
    ends.peek().is_some() && ends.all(|end| content[..end].ends_with(b"\r"))
}

fn line_at(content: &[u8], offset: usize) -> u64 {
    1 + memchr_iter(b'\n', &content[..offset]).count() as u64
}

/// The offset of the first occurrence of `old`. Fails if there is none, or if there are several and that is not
/// allowed.
fn first_match(content: &[u8], old: &[u8], path: &Path, many_allowed: bool) -> Result<usize> {
    // Occurrences may overlap, as "aa" does in "aaa", and that is ambiguous too.
    let after = |offset: &usize| memmem::find(&content[offset + 1..], old).map(|found| offset + 1 + found);
    let offsets: Vec<usize> =
        core::iter::successors(memmem::find(content, old), after).take(MAX_MATCHES_SHOWN).collect();
    let refuse =
        |message: String, hint| Err(Error::new(ErrorCode::MISMATCH, message).about(path.to_string()).hint(hint));
    match offsets[..] {
        [] => refuse(
            format!("`old_text` does not occur in {path}"),
            "Copy it from fs_read_text, with its spaces and tabs",
        ),
        [first, ..] if many_allowed || offsets.len() == 1 => Ok(first),
        _ => {
            let lines: Vec<String> = offsets.iter().map(|offset| line_at(content, *offset).to_string()).collect();
            let message =
                format!("`old_text` occurs more than once in {path}, first on the lines {}", lines.join(", "));
            refuse(message, "Include more of the text around it, or pass replace_all: true")
        }
    }
}
