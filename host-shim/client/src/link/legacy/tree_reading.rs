//! `fs.read_tree` over the legacy wire, one file after another.

use std::io;

use mcpd_core::path::Path;
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{Piece, Read, ReadTree, TreeRead};
use protocol::{Error, ErrorCode, Result};

use super::exchange::{CallStream, Exchange};
use super::files::path_below;
use crate::link::request::StreamData;

/// A writer that passes data on as pieces of a tree's stream.
struct DataPieces<'a>(&'a mut (dyn io::Write + Send));

impl io::Write for DataPieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let body = &bytes[..bytes.len().min(MAX_CHUNK)];
        self.0.write_all(&Piece::Data.header(body.len()))?;
        self.0.write_all(body)?;
        Ok(body.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Exchange<'_> {
    pub async fn read_tree(&self, request: ReadTree, mut stream: CallStream<'_, '_>) -> Result<TreeRead> {
        for relative in &request.files {
            self.check_cancel()?;
            let outcome = async { self.read_as_pieces(&path_below(&request.root, relative)?, &mut stream).await }.await;
            stream.store_outcome(self, outcome)?;
        }
        Ok(TreeRead {})
    }

    /// Reads a file into the stream. Fails if it changes meanwhile, since the data might then mix two versions.
    async fn read_as_pieces(&self, file: &Path, stream: &mut CallStream<'_, '_>) -> Result<()> {
        let StreamData::Into(sink) = &mut stream.data else { return Ok(()) };
        let locks = self.file_locks.of(&file.to_string());
        let _reading = self.wait_for(locks.name.read()).await?;

        let before = self.entry(file).await?;
        let data = StreamData::Into(&mut DataPieces(*sink));
        let pieces = CallStream { data, transfer: stream.transfer, route: &mut Default::default() };
        let size = self.read(Read { path: file.to_string(), ..Read::default() }, pieces).await?.size;
        if size > MAX_CHUNK as u64 && self.entry(file).await? != before {
            return Err(
                Error::new(ErrorCode::MISMATCH, format!("{file} changed while it was being read")).hint("Mirror again")
            );
        }
        Ok(())
    }
}
