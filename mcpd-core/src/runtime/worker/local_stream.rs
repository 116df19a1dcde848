//! Streams that have no paired link behind them, so that a copy, a command or a legacy client runs the same handlers.

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;

use protocol::link::MAX_CHUNK;
use protocol::link::chunk::Chunk;
use protocol::{Error, ErrorCode, Result};

use super::Context;
use crate::base::errors::short_of_memory;
use crate::base::limits;

/// A stream that a handler uses in place of a link's.
pub enum LocalStream {
    /// A buffer that is read from or written to, and how many of its bytes have been read.
    Memory(Vec<u8>, usize),
    /// The stream of a call to a peer, or of a legacy client. The code that installs it keeps a reference too.
    Shared(Rc<RefCell<dyn ChunkStream>>),
}

/// A source and sink of chunks that a higher layer provides.
pub trait ChunkStream {
    fn read(&mut self, context: &mut Context<'_>) -> Result<Chunk>;
    fn write(&mut self, context: &mut Context<'_>, chunk: Chunk) -> Result<()>;
}

/// The stream of an ARexx or Shell command. Unlike a [`ChunkStream`] it may hold open files, so it has one owner.
pub trait CommandStream {
    fn read(&mut self) -> Result<Chunk>;
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Ends the stream once the method has succeeded. Returns what the method sent, unless that went to a file.
    fn close(self: Box<Self>, context: &mut Context<'_>) -> Result<Option<Vec<u8>>>;
}

impl LocalStream {
    pub fn read(&mut self, context: &mut Context<'_>) -> Result<Chunk> {
        match self {
            Self::Memory(bytes, taken) => next_chunk(bytes, taken),
            Self::Shared(stream) => stream.borrow_mut().read(context),
        }
    }

    pub fn write(&mut self, context: &mut Context<'_>, chunk: Chunk) -> Result<()> {
        match self {
            Self::Memory(bytes, _) => collect(bytes, &chunk),
            Self::Shared(stream) => stream.borrow_mut().write(context, chunk),
        }
    }
}

/// Copies the next chunk of `bytes`, starting at `taken`, and moves `taken` past it.
pub fn next_chunk(bytes: &[u8], taken: &mut usize) -> Result<Chunk> {
    let part = &bytes[*taken..bytes.len().min(*taken + MAX_CHUNK)];
    *taken += part.len();
    Chunk::copy_of(part, *taken == bytes.len()).map_err(|_| short_of_memory())
}

/// Appends a chunk to `bytes`. Fails if that would exceed the limit on a listing.
pub fn collect(bytes: &mut Vec<u8>, chunk: &Chunk) -> Result<()> {
    if bytes.len() + chunk.data().len() > limits::PEER_LISTING {
        let message =
            alloc::format!("A drawer's listing, or its small files, grew past {} bytes", limits::PEER_LISTING);
        return Err(Error::new(ErrorCode::FAILED, message)
            .hint("Split the drawer, or repeat the copy when nothing is changing it"));
    }
    bytes.try_reserve(chunk.data().len()).map_err(|_| short_of_memory())?;
    bytes.extend_from_slice(chunk.data());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_has_up_to_2_mib() {
        let mut listing = alloc::vec![0; (2 << 20) - 1];
        let byte = Chunk::copy_of(b"x", false).unwrap();
        collect(&mut listing, &byte).unwrap();
        assert_eq!(collect(&mut listing, &byte).unwrap_err().code, ErrorCode::FAILED);
    }
}
