//! The file format of one recorded change: a line with the format's version, a length-prefixed [`ChangeSummary`], and
//! the [`OldState`].
//!
//! The bytes of names and comments are stored as if they were Latin-1, so that they survive a change of character set.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::amiga::charset::Charset;
use protocol::messages::fs::{ChangeKind, ContentHasher, Stamp, TreeEntry, Undoable};
use protocol::messages::proto::Caller;
use protocol::wire::{Blob, Inline, Unknown, Wire, WireReader};
use protocol::{Error, ErrorCode, Record, Result, record, tree};

use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::{charset, limits, places};
use crate::platform::{FileInfo, Files};
use crate::runtime::files;

const HEADER: &[u8] = b"MCPd history 1\n";
/// The bytes to read for a summary: enough for one with the longest path, in UTF-8.
const SUMMARY_BYTES: u64 = 12 << 10;
/// The limit on a history file's size: enough for the largest old state, with its names.
pub const FILE_BYTES: u64 = 8 * limits::UNDO_BYTES;

/// More than most objects take besides their content.
const USUAL_ENTRY_BYTES: usize = 100;

record! {
    pub struct ChangeSummary {
        /// The changed object's path: the real path of its drawer, joined with its name.
        path: String,
        /// What was done to it.
        action: ChangeKind,
        /// When the change was made.
        date: Stamp,
        /// Who made it.
        by: Caller,
        /// For an undo, the change that it took back.
        undoes: Option<u32>,
        /// Why the old state is not kept.
        not_kept: Option<String>,
        /// The bytes in the old state's files.
        kept_bytes: u64,
        /// The length of the encoded old state.
        state_length: u64,
        /// The xxHash64 of the encoded old state, which detects a file that a power cut has left incomplete.
        state_hash: u64,
    }

    pub struct OldState {
        /// The object, with an empty path, and then all that it held, each drawer before its contents. Empty if the
        /// object did not exist.
        objects: Vec<OldObject>,
    }

    pub struct OldObject {
        /// Its path below the changed object, and its attributes.
        entry: TreeEntry,
        /// A file's content.
        content: Blob,
    }
}

impl ChangeSummary {
    pub fn undoable(&self) -> Inline<Undoable> {
        self.not_kept.as_deref().map_or_else(Undoable::yes, Undoable::no)
    }
}

/// The drawer that holds the history's files.
pub fn drawer() -> Path {
    places::config_drawer().join(b"History")
}

fn file_of(id: u32) -> Path {
    drawer().join(format!("{id}").as_bytes())
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = ContentHasher::new(0);
    hasher.update(bytes);
    hasher.digest()
}

impl OldState {
    fn convert_charset(&mut self, from: &Charset, to: &Charset) {
        for OldObject { entry, .. } in &mut self.objects {
            tree::convert_charset(entry, from, to);
        }
    }
}

/// The content of a change's file. This fills in the summary's sizes and hash.
pub fn encode(mut summary: ChangeSummary, mut old: OldState) -> Vec<u8> {
    let system = charset::current();
    summary.path = system.as_read_by(&Charset::LATIN_1, &summary.path);
    old.convert_charset(&system, &Charset::LATIN_1);
    let kept_bytes: u64 = old.objects.iter().map(|object| object.content.0.len() as u64).sum();
    let mut state = Vec::with_capacity(kept_bytes as usize + old.objects.len() * USUAL_ENTRY_BYTES);
    old.put_fields(&mut state);
    let summary = ChangeSummary { kept_bytes, state_length: state.len() as u64, state_hash: hash(&state), ..summary };

    let mut bytes = HEADER.to_vec();
    summary.put(&mut bytes);
    bytes.extend_from_slice(&state);
    bytes
}

/// Decodes the summary, for which the start of the file is enough.
pub fn decode_summary(bytes: &[u8]) -> Option<ChangeSummary> {
    let mut summary = ChangeSummary::take(&mut WireReader::new(bytes.strip_prefix(HEADER)?, Unknown::Skip)).ok()?;
    summary.path = Charset::LATIN_1.as_read_by(&charset::current(), &summary.path);
    Some(summary)
}

/// Decodes the old state from a whole file. Returns `None` if that is damaged.
pub fn decode_state(bytes: &[u8]) -> Option<OldState> {
    let summary = decode_summary(bytes)?;
    let state_length: usize = summary.state_length.try_into().ok()?;
    let state = &bytes[bytes.len().checked_sub(state_length)?..];
    if hash(state) != summary.state_hash {
        return None;
    }
    let mut old = OldState::decode(state, Unknown::Skip).ok()?;
    old.convert_charset(&Charset::LATIN_1, &charset::current());
    Some(old)
}

/// Writes a change's file, making the history's drawer if that is missing.
pub fn write(files: &dyn Files, id: u32, bytes: &[u8]) -> Result<()> {
    let file = file_of(id);
    let mut written = files::write_scratch(files, &file, bytes);
    if written.as_ref().is_err_and(|error| error.is_not_found()) {
        files::make_drawers(files, &drawer())?;
        written = files::write_scratch(files, &file, bytes);
    }
    written.or_cannot("write", &file)
}

/// Reads a change's summary. Returns `None` if its file is gone, damaged or of a newer format.
pub fn read_summary(files: &dyn Files, id: u32) -> Option<ChangeSummary> {
    decode_summary(&files::read_range(files, &file_of(id), 0, SUMMARY_BYTES).ok()?.0)
}

pub fn read_state(files: &dyn Files, id: u32) -> Result<OldState> {
    decode_state(&files::read_whole(files, &file_of(id), FILE_BYTES)?).ok_or_else(|| {
        Error::new(ErrorCode::MISMATCH, format!("The kept version of change {id} is damaged"))
            .hint("Nothing was changed. fs_history may list an earlier one")
    })
}

/// Deletes the files of these changes. Failures are ignored, since a file that stays is found again at the next start.
pub fn delete(files: &dyn Files, ids: &[u32]) {
    for id in ids {
        let _ = files.delete(&file_of(*id));
    }
}

/// The history's files, each with its change's number.
pub fn list(files: &dyn Files) -> impl Iterator<Item = (u32, FileInfo)> {
    let entries = files.list(&drawer()).into_iter().flatten().map_while(Result::ok);
    entries.filter_map(|info| Some((str::from_utf8(&info.name).ok()?.parse().ok()?, info)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_file_gives_no_state() {
        let old = OldState { objects: [OldObject { content: Blob(b"old".into()), ..OldObject::default() }].into() };
        let bytes = encode(ChangeSummary { path: "DH0:a".into(), ..ChangeSummary::default() }, old.clone());
        assert_eq!((decode_summary(&bytes).unwrap().kept_bytes, decode_state(&bytes)), (3, Some(old)));
        for length in 0..bytes.len() {
            assert_eq!(decode_state(&bytes[..length]), None);
        }
    }
}
