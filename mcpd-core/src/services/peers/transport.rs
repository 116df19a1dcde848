//! The [`Transport`] for a copy to or from a peer. Small files are sent in batches, and each large one by itself.

use alloc::string::String;
use alloc::vec::Vec;

use protocol::amiga::charset::Charset;
use protocol::messages::fs::{
    ContentHasher, HashTree, ListTree, Piece, Pieces, Put, ReadTree, TreeAction, TreeEntry, TreeFailure, WriteTree,
};
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Record, Result, tree};

use super::ends::{CopyEnds, malformed_reply};
use super::file::{self, Traffic};
use crate::services::fs::copy::{BATCH_BYTES, End, Transport, has_content};

/// The memory that is needed for each byte of an encoded listing.
const MEMORY_PER_LISTED_BYTE: u64 = 8;

pub struct PeerTransport<'t, 'a, 'b> {
    pub ends: &'t mut CopyEnds<'a, 'b>,
    /// The paths that the caller named on the two sides.
    pub source: &'t str,
    pub destination: &'t str,
    /// The two sides' character sets. If they differ, names and comments keep their bytes and not their letters.
    pub source_charset: Charset,
    pub destination_charset: Charset,
    pub force: bool,
    /// Whether an earlier attempt was cut short.
    pub is_retry: bool,
    pub traffic: &'t mut Traffic,
}

/// Whether a file is held by a call of the peer's daemon, and not by a program. After a cut that is likely to be our
/// own last attempt, since the peer may not have noticed yet that its connection is gone.
pub fn is_held_by_a_call(error: &Error) -> bool {
    error.code == ErrorCode::IN_USE && error.dos_error.is_none()
}

impl Transport for PeerTransport<'_, '_, '_> {
    fn list(&mut self, end: End, drawer: &str) -> Result<Vec<TreeEntry>> {
        self.ends.client().meter.begin(&tree::join(self.source, drawer), 0, 0);
        let request = ListTree { root: self.root(end), drawers: Vec::from([self.path_as_spelt_on(end, drawer)]) };
        let (_, stream) = self.ends.exchange(end, &request, Vec::new())?;
        self.ends.context.need_memory(stream.len() as u64 * MEMORY_PER_LISTED_BYTE)?;

        let mut pieces = Pieces::default();
        let mut entries = Vec::new();
        pieces.push(&stream);
        loop {
            let entry = match pieces.advance() {
                Ok(Some(Piece::End)) => return Ok(entries),
                Ok(Some(Piece::Failure)) => {
                    return Err(Error::decode(pieces.body(), Unknown::Skip).unwrap_or_else(|_| malformed_reply()));
                }
                Ok(Some(Piece::Entry)) => TreeEntry::decode(pieces.body(), Unknown::Skip).ok(),
                _ => None,
            };
            // A name from another machine must not lead out of the tree, nor ask for anything but a copy.
            let is_plain_name = |entry: &TreeEntry| !entry.path.is_empty() && !entry.path.contains([':', '/']);
            let mut entry =
                TreeEntry { action: TreeAction::PUT, ..entry.filter(is_plain_name).ok_or_else(malformed_reply)? };
            if end == End::Source {
                tree::convert_charset(&mut entry, &self.source_charset, &self.destination_charset);
            }
            entries.push(entry);
        }
    }

    fn hashes(&mut self, end: End, files: &[String]) -> Result<Vec<Option<u64>>> {
        self.ends.check()?;
        let files = files.iter().map(|path| self.path_as_spelt_on(end, path)).collect();
        let request = HashTree { root: self.root(end), files };
        Ok(self.ends.call(end, &request)?.hashes)
    }

    fn write(&mut self, entries: &[TreeEntry]) -> Result<Vec<TreeFailure>> {
        // A large file, or one that is the whole copy, is streamed by itself and can be resumed.
        if let [entry] = entries
            && has_content(entry)
            && (entry.size > BATCH_BYTES || entry.path.is_empty())
        {
            let put = Put { path: tree::join(self.destination, &entry.path), force: self.force, ..Put::default() };
            let source = tree::join(self.source, &self.path_as_spelt_on(End::Source, &entry.path));
            return match file::copy(self.ends, &source, entry, put, self.traffic) {
                Ok(()) => Ok(Vec::new()),
                Err(error) => Ok(Vec::from([TreeFailure { path: entry.path.clone(), error }])),
            };
        }
        let stream = self.stream_for(entries)?;
        let request = WriteTree { root: self.destination.into(), force: self.force };
        Ok(self.ends.exchange(End::Destination, &request, stream)?.0.failures)
    }

    fn check(&mut self, failure: &Error) -> Result<()> {
        self.ends.check()?;
        if self.is_retry && is_held_by_a_call(failure) { Err(failure.clone()) } else { Ok(()) }
    }
}

impl PeerTransport<'_, '_, '_> {
    fn root(&self, end: End) -> String {
        if end == End::Source { self.source.into() } else { self.destination.into() }
    }

    /// Converts a path from the destination's character set to that of `end`.
    fn path_as_spelt_on(&self, end: End, path: &str) -> String {
        match end {
            End::Source => self.destination_charset.as_read_by(&self.source_charset, path),
            End::Destination => path.into(),
        }
    }

    /// Reads the files among these entries, and returns the stream that writes all of them.
    fn stream_for(&mut self, entries: &[TreeEntry]) -> Result<Vec<u8>> {
        let files: Vec<String> = entries
            .iter()
            .filter(|entry| has_content(entry))
            .map(|entry| self.path_as_spelt_on(End::Source, &entry.path))
            .collect();
        let mut contents = Pieces::default();
        if !files.is_empty() {
            let request = ReadTree { root: self.source.into(), files };
            contents.push(&self.ends.exchange(End::Source, &request, Vec::new())?.1);
        }

        let mut stream = Vec::new();
        for entry in entries {
            if has_content(entry) {
                let (content, xxh64) = self.take_file(&mut contents)?;
                put_piece(&mut stream, Piece::Entry, &TreeEntry { xxh64: Some(xxh64), ..entry.clone() }.encode());
                stream.extend_from_slice(&content);
            } else {
                put_piece(&mut stream, Piece::Entry, &entry.encode());
            }
        }
        Ok(stream)
    }

    /// Takes the next file from `contents`. Returns its encoded pieces, including its end or failure, and the hash of
    /// its data.
    fn take_file(&mut self, contents: &mut Pieces) -> Result<(Vec<u8>, u64)> {
        let mut pieces = Vec::new();
        let mut hasher = ContentHasher::new(0);
        loop {
            let piece =
                contents.advance().ok().flatten().filter(|piece| *piece != Piece::Entry).ok_or_else(malformed_reply)?;
            put_piece(&mut pieces, piece, contents.body());
            if piece != Piece::Data {
                return Ok((pieces, hasher.digest()));
            }
            hasher.update(contents.body());
            self.traffic.bytes_sent += contents.body().len() as u64;
        }
    }
}

fn put_piece(stream: &mut Vec<u8>, piece: Piece, body: &[u8]) {
    stream.extend_from_slice(&piece.header(body.len()));
    stream.extend_from_slice(body);
}
