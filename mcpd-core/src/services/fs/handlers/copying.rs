//! Copying files and trees on this Amiga, with their attributes.

use alloc::format;
use alloc::string::{String, ToString};

use protocol::messages::fs::{ChangeKind, Copied, Copy, TreeEntry, TreeKind, Undoable};
use protocol::{Result, tree};

use crate::base::dos_error::{DosError, Explain};
use crate::base::path::Path;
use crate::base::{charset, limits, text};
use crate::platform::{FileInfo, Files};
use crate::runtime::files;
use crate::runtime::worker::Context;
use crate::services::fs::access::{self, Guard};
use crate::services::fs::copy::local::LocalTransport;
use crate::services::fs::copy::{CopyOptions, CopyOutcome, TreeCopy};
use crate::services::fs::history;
use crate::services::fs::tree::GuardedTree;
use crate::services::fs::tree_writer::TreeWriter;

/// The options of AmigaDOS's `Copy` command that `fs.copy` does not offer.
pub struct CopyCommandOptions {
    /// Whether subdrawers are copied too.
    pub enters_drawers: bool,
    /// Whether dates and comments are kept, besides protection.
    pub clones: bool,
    /// How many of the files get a line in the output.
    pub names_shown: usize,
}

pub fn copy(context: &mut Context<'_>, request: Copy) -> Result<Copied> {
    copy_with(context, request, CopyCommandOptions { enters_drawers: true, clones: true, names_shown: 0 })
}

/// Runs `fs.copy` with further options.
pub fn copy_with(context: &mut Context<'_>, request: Copy, manner: CopyCommandOptions) -> Result<Copied> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    let os = context.os;
    let from = access::on_disk(os, "src", &request.src)?;
    let source = GuardedTree::at(os, &from)?;
    context.lock_for_reading(&source.roots)?;
    let info = os.examine(&from).or_cannot("copy", &from)?;
    let to = destination_path(os, &from, &info, &request.dst)?;
    let destination = GuardedTree::at(os, &to)?;
    tree::refuse_overlap(&source.real_paths(), &destination.real_paths(), &mut |path| {
        let path = text::encode("dst", path)?;
        Ok(source.roots.iter().any(|root| os.examine(&root.join(&path)).is_ok()))
    })?;
    context.lock_for_reading(&[&source.roots[..], &destination.roots].concat())?;

    let new = source.top()?.ok_or_else(|| DosError::OBJECT_NOT_FOUND.while_trying("copy", &from))?;
    let old = destination.top()?;
    if info.is_drawer() {
        prepare_drawer(os, destination.root(), old.as_ref(), &to)?;
    }
    // A drawer that was there already keeps its own attributes, and a volume's root has none to pass on.
    let gets_attributes = old.is_none() && !source.root().is_root();

    let mut recorded = None;
    if !info.is_drawer() {
        history::make_room_for(context, destination.root(), info.size);
        context.claim(destination.root())?;
        recorded = Some(history::before_write(context, destination.root(), ChangeKind::REPLACED));
    }

    let options = CopyOptions {
        force: request.force,
        files_only: !manner.enters_drawers,
        keeps_drawers: true,
        fixed_date: (!manner.clones).then(|| os.now().into()),
    };
    let writer = if info.is_drawer() {
        TreeWriter::for_local_source(os, destination, request.force)
    } else {
        // This writer keeps the claim under which the old file was recorded. The other would swap it for the drawer's.
        TreeWriter::new(os, destination, request.force)
    };
    let total = (!info.is_drawer()).then_some(info.size);
    let mut transport = LocalTransport { context, source, writer, done: 0, total };
    let mut outcome = CopyOutcome { names_wanted: manner.names_shown, ..CopyOutcome::default() };
    let mut copy = TreeCopy {
        transport: &mut transport,
        source: &from.to_string(),
        destination: &to.to_string(),
        charset: charset::current(),
        options: &options,
        outcome: &mut outcome,
    };
    let copied = if info.is_drawer() { copy.tree(gets_attributes.then_some(new)) } else { copy.file(new, old) };
    let flushed = transport.writer.finish(context);

    let undo = match recorded {
        Some(recorded) if outcome.written > 0 => recorded.undo,
        Some(recorded) => {
            recorded.cancel(context);
            Undoable::no("nothing has changed")
        }
        None => Undoable::no("a copy of a drawer keeps no old versions"),
    };
    copied.map_err(|mut error| {
        if outcome.files() > 0 {
            error.message += &format!("; {} files were copied before that", outcome.files());
        }
        error
    })?;
    flushed?;
    outcome.check()?;
    Ok(Copied {
        output: describe(&outcome, &from.to_string()),
        src: request.src,
        dst: request.dst,
        ok: true,
        files: outcome.files(),
        bytes: outcome.bytes,
        unchanged: outcome.unchanged,
        left_out: outcome.left_out,
        undo,
    })
}

/// Makes sure that the destination of a drawer's copy is a drawer. `old` is what is there, and errors name `shown`.
fn prepare_drawer(files: &dyn Files, real: &Path, old: Option<&TreeEntry>, shown: &Path) -> Result<()> {
    match old {
        Some(old) if old.kind == TreeKind::FILE => {
            Err(DosError::OBJECT_WRONG_TYPE.while_trying("copy a drawer to", shown))
        }
        Some(_) => Ok(()),
        None => match files::make_drawer(files, real) {
            // Another call got there first.
            Err(DosError::OBJECT_EXISTS) if files.examine(real).is_ok_and(|info| info.is_drawer()) => Ok(()),
            made => made.or_cannot("make the drawer", shown),
        },
    }
}

/// The path that the copy will have. If the source is a file and `spelling` names a drawer, the copy goes inside it.
fn destination_path(files: &dyn Files, source: &Path, info: &FileInfo, spelling: &str) -> Result<Path> {
    let destination = access::on_disk(files, "dst", spelling)?;
    let Some((_, name)) = source.split().filter(|_| !info.is_drawer()) else { return Ok(destination) };
    let guard = Guard::new(files)?;
    if !files.examine(&destination).is_ok_and(|info| info.is_drawer()) {
        return guard.admit_file(files, &destination, spelling);
    }
    // Use the letter case that the file has on disk, unless the source is a link with another name.
    let inside = destination.join(if text::same_name(name, &info.name) { &info.name } else { name });
    guard.admit_file(files, &inside, &inside.to_string())
}

fn describe(outcome: &CopyOutcome, source: &str) -> String {
    let mut output: String = outcome.names.iter().map(|name| tree::join(source, name) + "\n").collect();
    let plural = if outcome.files() == 1 { "" } else { "s" };
    output += &format!("Copied {} file{plural} with {} bytes.", outcome.files(), outcome.bytes);
    if outcome.left_out > 0 {
        output += &format!(" Left out {}: {}.", outcome.left_out, outcome.left_out_names.join("; "));
    }
    output
}
