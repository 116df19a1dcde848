//! Receives a stream of files from the Amiga, and writes each to this computer.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use fleet_client::local_files::local_error;
use protocol::messages::fs::{ContentHasher, Piece, Pieces};
use protocol::{Error, Result};

use super::content::PartialFile;
use super::remote;

/// A file that is expected from the Amiga, and where it goes.
pub struct ExpectedFile {
    /// Its key in the listings of both sides.
    pub key: String,
    /// Its path on the Amiga, below the top.
    pub path: String,
    /// Its path on this computer.
    pub host: PathBuf,
    /// Whether a file exists at that path already.
    pub replaces: bool,
    /// The date to give it.
    pub modified: Option<SystemTime>,
}

/// A writer that splits the daemon's stream into the expected files.
pub struct IncomingStream<'a> {
    expected: &'a [ExpectedFile],
    pieces: Pieces,
    /// The file that is being written. After an error, the rest of its data is discarded.
    open: Option<io::Result<PartialFile>>,
    hasher: ContentHasher,
    /// The hash or the error of each file that has ended, in order.
    pub outcomes: Vec<Result<u64>>,
}

impl<'a> IncomingStream<'a> {
    pub fn new(expected: &'a [ExpectedFile]) -> Self {
        Self { expected, pieces: Pieces::default(), open: None, hasher: ContentHasher::new(0), outcomes: Vec::new() }
    }

    /// Handles the stream's next piece: some of a file's data, its end, or its failure.
    fn handle_piece(&mut self, piece: Piece) -> io::Result<()> {
        let expected_file = self.expected.get(self.outcomes.len()).filter(|_| piece != Piece::Entry);
        let expected_file = expected_file.ok_or_else(|| io::Error::other("the Amiga sent more than was asked for"))?;
        let body = self.pieces.body();
        let open = self.open.take();
        let partial =
            || open.unwrap_or_else(|| PartialFile::create(expected_file.host.parent().unwrap_or(&expected_file.host)));
        let outcome: Result<(), Error> = match piece {
            Piece::Data => {
                self.hasher.update(body);
                self.open = Some(partial().and_then(|mut file| file.write_all(body).map(|()| file)));
                return Ok(());
            }
            Piece::End => partial()
                .and_then(|file| file.finish(&expected_file.host, expected_file.replaces, expected_file.modified))
                .map_err(|error| Error { hint: None, ..local_error("write", &expected_file.host, &error) }),
            Piece::Failure | Piece::Entry => Err(remote::failure(body)),
        };
        self.outcomes.push(outcome.map(|()| self.hasher.digest()));
        self.hasher.reset(0);
        Ok(())
    }
}

impl Write for IncomingStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pieces.push(bytes);
        while let Some(piece) = self.pieces.advance().map_err(|error| io::Error::other(error.to_string()))? {
            self.handle_piece(piece)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
