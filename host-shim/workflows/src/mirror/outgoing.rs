//! Encodes a list of changes, with the content of this computer's files, as one stream to the Amiga.

use std::collections::VecDeque;
use std::io::{self, Read};

use fleet_client::local_files::local_error;
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{Piece, TreeEntry};
use protocol::{Error, ErrorCode, Record};

use super::side::MirrorNode;
use crate::transfer::source_file::SourceFile;

/// One change to make on the Amiga.
pub struct WriteStep<'a> {
    pub entry: TreeEntry,
    /// The local file whose content follows the entry, if any.
    pub file: Option<&'a MirrorNode>,
}

impl WriteStep<'_> {
    /// How many bytes the step takes in the stream.
    pub fn stream_bytes(&self) -> u64 {
        let entry = Piece::Entry.header(0).len() + self.entry.encode().len();
        entry as u64 + self.file.map_or(0, |_| content_bytes(self.entry.size))
    }
}

/// How many bytes a file of this size takes in a stream, including the headers of its pieces.
pub fn content_bytes(size: u64) -> u64 {
    size.saturating_add((size.div_ceil(MAX_CHUNK as u64) + 1) * Piece::Data.header(0).len() as u64)
}

/// A reader that produces the stream for some steps. It opens each file only when its turn comes.
pub struct Outgoing<'a> {
    steps: std::slice::Iter<'a, WriteStep<'a>>,
    /// The file that is being sent.
    open: Option<(&'a MirrorNode, SourceFile)>,
    /// Bytes that are encoded and not yet read.
    buffered: VecDeque<u8>,
}

impl<'a> Outgoing<'a> {
    pub fn new(steps: &'a [WriteStep<'a>]) -> Self {
        Self { steps: steps.iter(), open: None, buffered: VecDeque::new() }
    }

    fn queue_piece(&mut self, piece: Piece, body: &[u8]) {
        self.buffered.extend(&piece.header(body.len()));
        self.buffered.extend(body);
    }

    /// Queues a step's entry, and opens its file. A file that has changed since the scan becomes a failure.
    fn begin_step(&mut self, step: &WriteStep<'a>) {
        self.queue_piece(Piece::Entry, &step.entry.encode());
        let Some(node) = step.file else { return };
        match SourceFile::open(&node.host) {
            Ok(file) if file.size() == node.entry.size && file.modified() == node.modified => {
                self.open = Some((node, file))
            }
            Ok(_) => self.queue_piece(Piece::Failure, &changed_error().encode()),
            Err(error) => self.queue_piece(Piece::Failure, &local_error("read", &node.host, &error).encode()),
        }
    }

    /// Queues the open file's next chunk, its end, or the error that reading it gave.
    fn continue_file(&mut self, node: &'a MirrorNode, mut file: SourceFile) {
        let mut block = Vec::new();
        match file.by_ref().take(MAX_CHUNK as u64).read_to_end(&mut block) {
            Ok(0) => self.queue_piece(Piece::End, &[]),
            Ok(_) => {
                self.queue_piece(Piece::Data, &block);
                self.open = Some((node, file));
            }
            Err(_) if file.has_changed => self.queue_piece(Piece::Failure, &changed_error().encode()),
            Err(error) => self.queue_piece(Piece::Failure, &local_error("read", &node.host, &error).encode()),
        }
    }
}

fn changed_error() -> Error {
    Error::new(ErrorCode::MISMATCH, "It changed while it was being sent").hint("Mirror again")
}

impl Read for Outgoing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.buffered.is_empty() {
            if let Some((node, file)) = self.open.take() {
                self.continue_file(node, file);
            } else if let Some(step) = self.steps.next() {
                self.begin_step(step);
            }
        }
        self.buffered.read(buffer)
    }
}
