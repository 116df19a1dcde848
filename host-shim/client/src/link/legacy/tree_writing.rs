//! `fs.write_tree` over the legacy wire, one entry after another.

use std::collections::VecDeque;
use std::io::{self, Read};

use mcpd_core::dos_error::DosError;
use mcpd_core::path::Path;
use protocol::amiga::date::DateStamp;
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{
    Kind, Piece, Pieces, Stat, TreeAction, TreeEntry, TreeFailure, TreeKind, TreeWritten, Write, WriteTree,
};
use protocol::wire::Unknown;
use protocol::{Error, ErrorCode, Record, Result, tree};
use serde_json::json;

use super::exchange::{CallStream, Exchange};
use super::faults::ends_the_call;
use super::files::{child_path, parse_path, parse_writable_path};
use super::swapping::ReplacementPaths;
use super::tree_listing::date_of;
use super::uploading::WriteContent;
use crate::link::errors::local_error;
use crate::link::request::StreamData;

/// Splits a tree's stream into its entries. As a reader, it gives the content of the latest entry.
struct EntryReader<'a> {
    source: &'a mut (dyn Read + Send),
    pieces: Pieces,
    /// Whether more of a file's content follows.
    is_in_file: bool,
    unread: VecDeque<u8>,
    /// The error that the stream had in place of the rest of the file.
    failure: Option<Error>,
}

impl<'a> EntryReader<'a> {
    fn new(source: &'a mut (dyn Read + Send)) -> Self {
        Self { source, pieces: Pieces::default(), is_in_file: false, unread: VecDeque::new(), failure: None }
    }

    fn next_piece(&mut self) -> io::Result<Option<Piece>> {
        loop {
            if let Some(piece) = self.pieces.advance().map_err(|error| io::Error::other(error.to_string()))? {
                return Ok(Some(piece));
            }
            let mut bytes = Vec::new();
            if self.source.take(MAX_CHUNK as u64).read_to_end(&mut bytes)? == 0 {
                return Ok(None);
            }
            self.pieces.push(&bytes);
        }
    }

    /// Steps to the next entry, past any content that has not been read.
    fn next_entry(&mut self) -> io::Result<Option<TreeEntry>> {
        while let Some(piece) = self.next_piece()? {
            if piece == Piece::Entry {
                let entry = TreeEntry::decode(self.pieces.body(), Unknown::Refuse);
                let entry = entry.map_err(|error| io::Error::other(error.to_string()))?;
                self.is_in_file = entry.action == TreeAction::PUT && entry.kind == TreeKind::FILE;
                self.unread.clear();
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }
}

impl Read for EntryReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && self.is_in_file {
            match self.next_piece()? {
                Some(Piece::Data) => self.unread.extend(self.pieces.body()),
                Some(Piece::End) => self.is_in_file = false,
                piece => {
                    if piece == Some(Piece::Failure) {
                        self.failure = Error::decode(self.pieces.body(), Unknown::Skip).ok();
                    }
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
        }
        self.unread.read(buffer)
    }
}

impl Exchange<'_> {
    pub async fn write_tree(&self, request: WriteTree, mut stream: CallStream<'_, '_>) -> Result<TreeWritten> {
        let root = parse_path("remote_path", &request.root)?;
        let StreamData::From(source) = std::mem::replace(&mut stream.data, StreamData::None) else {
            return Ok(TreeWritten::default());
        };
        let (mut reader, mut failures) = (EntryReader::new(source), Vec::new());
        while let Some(entry) = reader.next_entry().map_err(|error| local_error("read the entries", error))? {
            self.check_cancel()?;
            match self.write_entry(&request, &entry, &mut reader, &mut stream).await {
                Ok(()) => {}
                Err(error) if ends_the_call(&error) => return Err(error),
                Err(error) => {
                    failures.push(TreeFailure { path: entry.path, error: reader.failure.take().unwrap_or(error) });
                }
            }
        }
        self.sync_drawer(&root).await?;
        Ok(TreeWritten { failures })
    }

    async fn write_entry(
        &self,
        request: &WriteTree,
        entry: &TreeEntry,
        reader: &mut EntryReader<'_>,
        stream: &mut CallStream<'_, '_>,
    ) -> Result<()> {
        let path = parse_writable_path("path", &tree::join(&request.root, &entry.path))?;
        match (entry.action, entry.kind) {
            (TreeAction::DELETE, _) => self.delete_entry(&path, request.force && tree::is_protected(entry)).await,
            (TreeAction::UPDATE, _) => self.update_entry(&path, entry).await,
            (TreeAction::PUT, TreeKind::DRAWER) => {
                self.ask("fs.makedir", json!({"path": path.to_string()})).await.map(drop)
            }
            (TreeAction::PUT, TreeKind::FILE) => self.put_file(path, entry, request.force, reader, stream).await,
            _ => Err(self.daemon.lacks("cannot make a link")),
        }
    }

    async fn delete_entry(&self, path: &Path, is_protected: bool) -> Result<()> {
        if is_protected {
            self.set_bits(path, 0).await?;
        }
        match self.remove(path).await {
            Err(error) if error.code == ErrorCode::NOT_FOUND => Ok(()),
            outcome => outcome,
        }
    }

    /// Gives a file or drawer the entry's attributes and letter case.
    async fn update_entry(&self, path: &Path, entry: &TreeEntry) -> Result<()> {
        // An assign has no name by which the shell could change its drawer.
        let Some((drawer, _)) = path.split() else { return Ok(()) };
        let current = self.stat(Stat { path: path.to_string() }).await?.entry.0;
        let current_path = child_path(&drawer, &current.name);
        if !entry.path.is_empty() && current_path != *path && current_path.is_same(path) {
            self.move_to(&current_path, path).await?;
        }
        if self.attributes(path).await?.comment != entry.comment {
            self.set_comment(path, path, &entry.comment).await?;
        }
        if let Some(date) = entry.date.as_ref().map(DateStamp::from)
            && date_of(&current).and_then(DateStamp::iso) != date.iso()
        {
            self.set_date(path, path, date).await?;
        }
        self.set_bits(path, entry.bits).await
    }

    async fn put_file(
        &self,
        file: Path,
        entry: &TreeEntry,
        force: bool,
        reader: &mut EntryReader<'_>,
        stream: &mut CallStream<'_, '_>,
    ) -> Result<()> {
        let locks = self.file_locks.of(&file.to_string());
        let _writing = self.wait_for(locks.writer.lock()).await?;
        let previous = self.entry(&file).await?;
        if previous.as_ref().is_some_and(|previous| previous.r#type == Kind::DIR) {
            return Err(DosError::OBJECT_WRONG_TYPE.while_trying("write", &file));
        }
        if previous.is_some() {
            // This refuses a file in a later drawer of a multi-assign, which the mirror's listing has not shown.
            self.attributes(&file).await?;
        }
        let request = Write { raw_size: Some(entry.size), ..Write::default() };
        let mut content = WriteContent::read(Box::new(reader), &request)?;
        // Each file chooses its own way of sending.
        *stream.route = Default::default();
        let needs_shell = entry.date.is_some() || !entry.comment.is_empty();
        if let WriteContent::Small(bytes) = &content
            && previous.is_none()
            && !needs_shell
        {
            return self.create(&file, bytes, Some(entry.bits), stream).await;
        }

        let paths = ReplacementPaths::of(file)?;
        let prepare = async {
            self.put_content(&paths, &request, &mut content, stream).await?;
            if !entry.comment.is_empty() {
                self.set_comment(&paths.file, &paths.new, &entry.comment).await?;
            }
            match &entry.date {
                Some(date) => self.set_date(&paths.file, &paths.new, date.into()).await,
                None => Ok(()),
            }
        };
        self.or_abandon(&paths, prepare).await?;
        let _renaming = locks.name.write().await;
        self.swap(&paths, entry.bits, force).await
    }
}
