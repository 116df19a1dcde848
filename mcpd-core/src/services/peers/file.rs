//! Copying one file to or from a peer, resuming where an earlier attempt stopped.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::fs::{GetPartial, Hash, HashTree, ListTree, Prefix, Put, Read, TreeEntry, TreeTop};
use protocol::{Error, ErrorCode, Result};

use super::ends::{CopyEnds, malformed_reply};
use crate::services::fs::copy::End;

/// What has crossed the network.
#[derive(Default)]
pub struct Traffic {
    /// The bytes of content, before compression.
    pub bytes_sent: u64,
    /// How much of the latest large file the destination had already.
    pub resumed_at: u64,
}

/// Describes what is at a path on one end, following links.
pub fn describe_path(ends: &mut CopyEnds<'_, '_>, end: End, path: &str) -> Result<TreeTop> {
    ends.call(end, &ListTree { root: path.into(), drawers: Vec::new() })
}

pub fn missing(path: &str) -> Error {
    Error::new(ErrorCode::NOT_FOUND, format!("The source {path} does not exist")).about(path).hint("Check its name")
}

/// Copies the file `source`, which `entry` describes, to the path in `put`. Updates `traffic` even if it fails.
pub fn copy(
    ends: &mut CopyEnds<'_, '_>,
    source: &str,
    entry: &TreeEntry,
    mut put: Put,
    traffic: &mut Traffic,
) -> Result<()> {
    ends.client().meter.begin(source, 0, entry.size);
    let partial_size = ends.call(End::Destination, &GetPartial { path: put.path.clone() })?.size;
    traffic.resumed_at = partial_size;
    let sent = &mut traffic.bytes_sent;

    let hashes = ends.call(End::Source, &HashTree { root: source.into(), files: Vec::from([String::new()]) })?.hashes;
    let Some(hash) = hashes.first().ok_or_else(malformed_reply)? else {
        // `HashTree` does not say why a file is unreadable, so get the error from `Hash`.
        ends.call(End::Source, &Hash { path: source.into(), algo: "sha256".into(), length: Some(1) })?;
        return Err(Error::new(ErrorCode::FAILED, format!("{source} cannot be read to its end")).about(source));
    };
    put.size = entry.size;
    put.xxh64 = *hash;
    put.bits = entry.bits;
    put.date = entry.date.clone();
    put.comment = entry.comment.clone();

    if (1..=entry.size).contains(&partial_size) {
        let prefix_hash =
            ends.call(End::Source, &Hash { path: source.into(), algo: "sha256".into(), length: Some(partial_size) })?;
        put.resume = Some(Prefix { size: partial_size, sha256: prefix_hash.hash });
        match send(ends, source, &put, sent) {
            // What the destination has does not match, so send the whole file.
            Err(error) if error.code == ErrorCode::MISMATCH => put.resume = None,
            resumed => return resumed,
        }
    }
    send(ends, source, &put, sent)
}

/// Streams the file from where `put` resumes, and adds the bytes transferred to `sent`.
fn send(ends: &mut CopyEnds<'_, '_>, source: &str, put: &Put, sent: &mut u64) -> Result<()> {
    let offset = put.resume.as_ref().map_or(0, |prefix| prefix.size);
    ends.client().meter.begin(source, offset, put.size);
    let piped = ends.pipe(&Read { path: source.into(), offset: Some(offset), ..Read::default() }, put);
    *sent += ends.client().meter.done - offset;
    piped
}
