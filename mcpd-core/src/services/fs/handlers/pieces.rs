//! Reading and writing a call's stream as pieces: the entries, file data and end markers that a tree is sent as.

use alloc::string::String;
use alloc::vec::Vec;

use protocol::link::MAX_CHUNK;
use protocol::link::chunk::Chunk;
use protocol::messages::fs::{Piece, Pieces};
use protocol::{Error, Record, Result};

use crate::base::errors::short_of_memory;
use crate::runtime::worker::Context;

pub fn malformed() -> Error {
    Error::invalid("entries", "The stream of entries is malformed")
}

/// Splits the call's incoming stream into pieces.
#[derive(Default)]
pub struct PieceReader {
    pieces: Pieces,
    /// Whether the last chunk has been received.
    has_ended: bool,
    /// The stream's first error, which every later read returns again.
    failure: Option<Error>,
    /// Whether a file's data is being received. The caller sets this, and the piece that ends the file clears it.
    pub is_in_file: bool,
}

impl PieceReader {
    /// Waits for the next piece. Returns `None` at the end of the stream.
    pub fn next(&mut self, context: &mut Context<'_>) -> Result<Option<Piece>> {
        if let Some(error) = &self.failure {
            return Err(error.clone());
        }
        let piece = match self.receive(context) {
            Ok(piece) => piece,
            Err(error) => {
                self.failure = Some(error.clone());
                return Err(error);
            }
        };
        if matches!(piece, Some(Piece::End | Piece::Failure)) {
            self.is_in_file = false;
        }
        Ok(piece)
    }

    /// The body of the piece that [`Self::next`] last returned.
    pub fn body(&self) -> &[u8] {
        self.pieces.body()
    }

    fn receive(&mut self, context: &mut Context<'_>) -> Result<Option<Piece>> {
        loop {
            match self.pieces.advance().map_err(|_| malformed())? {
                None if !self.has_ended => {}
                None if !self.pieces.is_empty() => return Err(malformed()),
                piece => return Ok(piece),
            }
            let chunk = context.receive_chunk()?;
            self.pieces.push(chunk.data());
            self.has_ended = chunk.last;
        }
    }
}

/// The callback that sends the pieces of one path.
type SendPath<'s, 'a> = &'s mut dyn FnMut(&mut Context<'a>, &mut PieceWriter, &str) -> Result<()>;

/// Buffers the call's outgoing stream, and sends it in full chunks.
#[derive(Default)]
pub struct PieceWriter {
    unsent: Vec<u8>,
    /// Whether sending has failed, so that an error can no longer be reported in the stream.
    is_broken: bool,
}

impl PieceWriter {
    /// Sends the whole stream: for each path its pieces, and then an end or a failure.
    pub fn send_each<'a>(context: &mut Context<'a>, paths: &[String], send: SendPath<'_, 'a>) -> Result<()> {
        let mut writer = Self::default();
        for path in paths {
            context.check_abort()?;
            context.give_way_to_writers()?;
            match send(context, &mut writer, path) {
                Ok(()) => writer.put(context, Piece::End, &[])?,
                Err(error) if writer.is_broken => return Err(error),
                Err(error) => writer.put(context, Piece::Failure, &error.encode())?,
            }
        }
        writer.send(context, true)
    }

    /// Adds a piece to the stream.
    pub fn put(&mut self, context: &mut Context<'_>, piece: Piece, body: &[u8]) -> Result<()> {
        self.write(context, &piece.header(body.len()))?;
        self.write(context, body)
    }

    /// Adds bytes to the stream without a piece header.
    pub fn write(&mut self, context: &mut Context<'_>, mut rest: &[u8]) -> Result<()> {
        while !rest.is_empty() {
            if self.unsent.len() == MAX_CHUNK
                && let Err(error) = self.send(context, false)
            {
                self.is_broken = true;
                return Err(error);
            }
            let part;
            (part, rest) = rest.split_at(rest.len().min(MAX_CHUNK - self.unsent.len()));
            self.unsent.extend_from_slice(part);
        }
        Ok(())
    }

    /// Sends the buffered bytes as one chunk.
    pub fn send(&mut self, context: &mut Context<'_>, last: bool) -> Result<()> {
        let chunk = Chunk::copy_of(&self.unsent, last).map_err(|_| short_of_memory())?;
        self.unsent.clear();
        context.send_chunk(chunk)
    }
}
