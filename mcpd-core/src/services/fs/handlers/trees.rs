//! Listing, hashing, reading and writing many entries of a tree in one call. One that fails does not stop the rest.

use alloc::format;
use alloc::vec::Vec;

use protocol::amiga::charset::Charset;
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{
    HashTree, ListTree, Piece, ReadTree, TREE_BATCH, TreeEntry, TreeFailure, TreeHashes, TreeRead, TreeTop,
    TreeWritten, WriteTree,
};
use protocol::wire::Unknown;
use protocol::{Error, Record, Result};

use super::pieces::{PieceReader, PieceWriter, malformed};
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::{charset, limits, text};
use crate::platform::File;
use crate::runtime::worker::Context;
use crate::services::fs::blocks::BlockReader;
use crate::services::fs::copy::has_content;
use crate::services::fs::tree::GuardedTree;
use crate::services::fs::tree_writer::TreeWriter;

fn open<'a>(context: &Context<'a>, root: &str) -> Result<GuardedTree<'a>> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    GuardedTree::open(context.os, "remote_path", root)
}

fn open_to_read<'a>(context: &mut Context<'a>, root: &str) -> Result<GuardedTree<'a>> {
    let tree = open(context, root)?;
    context.lock_for_reading(&tree.roots)?;
    Ok(tree)
}

pub fn list_tree(context: &mut Context<'_>, request: ListTree) -> Result<TreeTop> {
    let os = context.os;
    let mut tree = open_to_read(context, &request.root)?;
    let top = tree.top()?;
    PieceWriter::send_each(context, &request.drawers, &mut |context, stream, relative| {
        tree.list(context, relative, &mut |context, entry| stream.put(context, Piece::Entry, &entry.encode()))
    })?;

    let root = tree.root();
    let given = Path::parse("remote_path", &request.root)?;
    // This differs from the root if the given name is a link.
    let named = given.split().and_then(|(drawer, name)| Some(os.real_path(&drawer).ok()?.join(name)));
    Ok(TreeTop {
        entry: top,
        is_volume: root.is_root(),
        now: os.now().into(),
        is_on_boot_volume: os.real_path(&Path::from_bytes(b"SYS:")).is_ok_and(|sys| sys.root().is_same(&root.root())),
        elsewhere: named.filter(|named| !named.is_same(root)).map(|_| text::decode(root.as_bytes())),
        real_paths: tree.real_paths(),
        daemon_id: context.tables(|tables| tables.daemon_id),
        charset: Some(charset::current()).filter(|set| *set != Charset::LATIN_1).map(Into::into),
    })
}

pub fn hash_tree(context: &mut Context<'_>, request: HashTree) -> Result<TreeHashes> {
    let hashes = open_to_read(context, &request.root)?.hashes(context, &request.files)?;
    Ok(TreeHashes { hashes })
}

pub fn read_tree(context: &mut Context<'_>, request: ReadTree) -> Result<TreeRead> {
    let os = context.os;
    let mut tree = open_to_read(context, &request.root)?;
    PieceWriter::send_each(context, &request.files, &mut |context, stream, relative| {
        let path = tree.readable(relative)?;
        let mut blocks = BlockReader::open_one_version(os, &path)?;
        while let Some(block) = blocks.next_block()? {
            block.chunks(MAX_CHUNK).try_for_each(|data| stream.put(context, Piece::Data, data))?;
        }
        Ok(())
    })?;
    Ok(TreeRead {})
}

pub fn write_tree(context: &mut Context<'_>, request: WriteTree) -> Result<TreeWritten> {
    let mut writer = TreeWriter::new(context.os, open(context, &request.root)?, request.force);
    let received = receive_entries(context, &mut writer);
    // Finish even if the stream was cut, so that the files that arrived in full are kept.
    let late_failures = writer.finish(context);
    let mut failures = received?;
    failures.append(&mut late_failures?);
    Ok(TreeWritten { failures })
}

/// Writes each entry of the call's stream, and returns those that failed.
fn receive_entries<'a>(context: &mut Context<'a>, writer: &mut TreeWriter<'a>) -> Result<Vec<TreeFailure>> {
    let mut reader = PieceReader::default();
    let mut failures = Vec::new();
    for _ in 0..=TREE_BATCH {
        let entry = match reader.next(context)? {
            None => return Ok(failures),
            Some(Piece::Entry) => TreeEntry::decode(reader.body(), Unknown::Refuse).map_err(|_| malformed())?,
            Some(_) => return Err(malformed()),
        };
        reader.is_in_file = has_content(&entry);
        let written =
            writer.write(context, &entry, &mut |context, file, path| store_file(context, &mut reader, file, path));
        if let Err(error) = written {
            failures.push(TreeFailure { path: entry.path, error });
        }
        // Skip the rest of the data of a file that has failed.
        while reader.is_in_file {
            reader.next(context)?.ok_or_else(malformed)?;
        }
    }
    Err(Error::invalid("entries", format!("One call writes at most {TREE_BATCH} entries")))
}

/// Writes the data of one file, up to the piece that ends it.
fn store_file(context: &mut Context<'_>, reader: &mut PieceReader, file: &mut dyn File, path: &Path) -> Result<()> {
    loop {
        // The file may be in RAM:, so stop before memory runs out.
        context.need_memory(0)?;
        match reader.next(context)? {
            Some(Piece::Data) => file.write(reader.body()).or_cannot("write", path)?,
            Some(Piece::End) => return Ok(()),
            Some(Piece::Failure) => {
                return Err(Error::decode(reader.body(), Unknown::Skip).unwrap_or_else(|_| malformed()));
            }
            Some(Piece::Entry) | None => return Err(malformed()),
        }
    }
}
