//! Reading an object into memory before it is changed.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use protocol::Error;
use protocol::messages::fs::TreeEntry;
use protocol::wire::Blob;

use super::stored::{OldObject, OldState};
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::{FileInfo, FileKind, Files};
use crate::runtime::files;
use crate::runtime::worker::Context;
use crate::services::fs::walk::{TreeWalk, WalkEntry};
use crate::services::fs::{access, tree};

/// The longest path below a deleted drawer that is kept.
const MAX_PATH_BYTES: usize = 1000;

/// How much of an object a change affects.
#[derive(Clone, Copy, PartialEq)]
pub enum CaptureExtent {
    /// A file that is named by its real path, and need not exist yet.
    File,
    /// Whatever has the name. A link is captured itself, and not followed.
    Name,
    /// The same as `Name`, plus all that a drawer holds.
    Tree,
}

/// Reads the object's present state. The error is a reason that completes the sentence "This cannot be undone, since".
pub fn capture(context: &Context<'_>, path: &Path, extent: CaptureExtent) -> Result<OldState, String> {
    let os = context.os;
    let is_no_link = extent == CaptureExtent::File || os.real_path(path).is_ok_and(|real| real.is_same(path));
    let info = if is_no_link {
        os.examine(path).found().or_cannot("examine", path).map_err(unreadable)?
    } else {
        files::entry_of(os, path)
    };
    let Some(info) = info else { return Ok(OldState::default()) };

    let has_contents = extent == CaptureExtent::Tree && info.kind == FileKind::Drawer;
    let mut all = vec![WalkEntry { path: path.clone(), relative: Vec::new(), info }];
    if has_contents {
        add_contents(os, path, &mut all)?;
    }

    let size: u64 = all.iter().map(|found| found.info.size).sum();
    if size > limits::UNDO_BYTES {
        return Err(format!("it had {size} bytes, and at most {} are kept", limits::UNDO_BYTES));
    }
    // The data is held several times over: as content, as the encoded state, and as the history file.
    context.need_memory(4 * size).map_err(|_| String::from("the Amiga is short of memory"))?;
    let objects = all.iter().map(|found| read_object(os, &found.path, &found.relative, &found.info));
    Ok(OldState { objects: objects.collect::<Result<_, _>>()? })
}

/// Adds everything below `drawer` to `all`, each drawer before its contents.
fn add_contents(files: &dyn Files, drawer: &Path, all: &mut Vec<WalkEntry>) -> Result<(), String> {
    let mut walk = TreeWalk::new(files, vec![drawer.clone()]).map_err(unreadable)?;
    while let Some(found) = walk.next_entry().map_err(unreadable)? {
        if access::is_reserved(&found.path) {
            continue;
        }
        if all.len() == limits::UNDO_OBJECTS {
            return Err(format!("it had more than {} files and drawers", limits::UNDO_OBJECTS));
        }
        if found.relative.len() > MAX_PATH_BYTES || walk.depth() == limits::TREE_DEPTH {
            return Err("its drawers were too deep".into());
        }
        if found.info.kind == FileKind::Drawer {
            walk.enter(found.clone()).map_err(unreadable)?;
        }
        all.push(found);
    }
    Ok(())
}

fn read_object(files: &dyn Files, path: &Path, relative: &[u8], info: &FileInfo) -> Result<OldObject, String> {
    let content = match info.kind {
        FileKind::File => files::read_whole(files, path, limits::UNDO_BYTES).map_err(unreadable)?,
        FileKind::Drawer | FileKind::SoftLink => Vec::new(),
        FileKind::LinkedDrawer => return Err(format!("{path} was a hard link to a drawer")),
    };
    let entry = TreeEntry { path: text::decode(relative), size: content.len() as u64, ..tree::entry(info) };
    Ok(OldObject { entry, content: Blob(content) })
}

fn unreadable(error: Error) -> String {
    format!("the old version could not be read. {}", error.message)
}
