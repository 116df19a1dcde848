//! The methods that give the host what it needs to encode text for a file: character sets, and a file's encoding.

use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::fs::{Characters, Encoding, FileEncoding, GetCharset, GetEncoding};

use crate::base::limits;
use crate::base::path::Path;
use crate::runtime::charsets;
use crate::runtime::worker::Context;
use crate::services::fs::access;
use crate::services::fs::blocks::BlockReader;

pub fn charset(context: &mut Context<'_>, request: GetCharset) -> Result<Characters> {
    charsets::named(context.os, request.encoding).map(Characters::from)
}

pub fn encoding(context: &mut Context<'_>, request: GetEncoding) -> Result<FileEncoding> {
    // A handler such as SER: has no content to examine. An invalid path is left for the write to report.
    if access::on_disk(context.os, "path", &request.path).is_err() {
        return Ok(FileEncoding { encoding: Encoding::SYSTEM });
    }
    let path = access::admit_to_read(context, "path", &request.path)?;
    let is_file = context.os.examine(&path).is_ok_and(|info| !info.is_drawer());
    let encoding = if is_file && is_utf8_file(context, &path)? { Encoding::UTF_8 } else { Encoding::SYSTEM };
    Ok(FileEncoding { encoding })
}

/// Whether a whole file is valid UTF-8 and not plain ASCII.
fn is_utf8_file(context: &mut Context<'_>, path: &Path) -> Result<bool> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    let mut blocks = BlockReader::open(context.os, path, u64::MAX)?;
    let mut unchecked = Vec::new();
    let mut is_ascii = true;
    while let Some(block) = blocks.next_block()? {
        is_ascii &= block.is_ascii();
        if !is_ascii {
            unchecked.extend_from_slice(block);
            let valid = match str::from_utf8(&unchecked) {
                Ok(text) => text.len(),
                // The last character goes on in the next block.
                Err(error) if error.error_len().is_none() => error.valid_up_to(),
                Err(_) => return Ok(false),
            };
            unchecked.drain(..valid);
        }
        context.checkpoint(blocks.done, Some(blocks.total))?;
    }
    Ok(!is_ascii && unchecked.is_empty())
}
