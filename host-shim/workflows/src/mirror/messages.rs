//! The parameters and the result of `fs_mirror`.

use protocol::{named, record};

use crate::transfer::Mode;

named! {
    /// Which way a mirror copies.
    pub enum MirrorDirection {
        /// From this computer to the Amiga.
        TO_AMIGA = 0 "to_amiga",
        /// From the Amiga to this computer.
        FROM_AMIGA = 1 "from_amiga",
    }
}

record! {
    /// The tool `fs_mirror`.
    pub struct MirrorRequest {
        /// The folder on this computer, or a single file.
        local_path: String,
        /// The matching drawer on the Amiga, or a single file. Missing drawers are made.
        remote_path: String,
        /// to_amiga deploys or restores; from_amiga backs up.
        direction: MirrorDirection = MirrorDirection::TO_AMIGA,
        /// Patterns to neither copy nor delete, ignoring case: *.o at any depth, /build or src/gen from the top, cache/
        /// only if it is a drawer.
        exclude: Vec<String> = Vec::new(),
        /// Also delete what the source lacks, and replace a drawer by a file or the reverse. It needs confirm.
        delete: bool = false,
        /// Must be true for delete, except in a dry run.
        confirm: bool = false,
        /// Only say what would be done.
        dry_run: bool = false,
        /// Also replace and delete write- or delete-protected files on the Amiga.
        force: bool = false,
        /// Skip reading a backed-up file whose size and date are unchanged.
        quick: bool = false,
        /// auto sends a changed file as a delta if that is faster, delta always, and stream never.
        transfer: Mode = Mode::AUTO,
    }

    /// A path that was skipped or that failed, with the reason.
    pub struct Problem {
        /// The path within the tree.
        path: String,
        /// Why, and what to do.
        reason: String,
    }

    /// The result of `fs_mirror`.
    pub struct Mirrored {
        /// False if anything failed. The rest was still done, except deleting.
        ok: bool,
        /// Whether this is only what would be done.
        dry_run: bool,
        /// The folder or file on this computer.
        local_path: String,
        /// The drawer or file on the Amiga.
        remote_path: String,
        /// The files whose content was copied, by their paths within the tree.
        copied: Vec<String>,
        /// How many there are.
        copied_count: u64,
        /// The drawers and links that were made.
        created: Vec<String>,
        /// How many there are.
        created_count: u64,
        /// What got only new bits, a comment, a date or another letter case.
        updated: Vec<String>,
        /// How many there are.
        updated_count: u64,
        /// What was deleted.
        deleted: Vec<String>,
        /// How many there are.
        deleted_count: u64,
        /// How many files and links were the same already.
        unchanged_count: u64,
        /// How many objects `exclude` matched. A drawer counts as one.
        excluded_count: u64,
        /// What was left alone on purpose.
        skipped: Vec<Problem>,
        /// How many there are.
        skipped_count: u64,
        /// What could not be done.
        failed: Vec<Problem>,
        /// How many there are.
        failed_count: u64,
        /// Whether a list is shorter than its count.
        truncated: bool,
        /// Bytes in the copied files, in either direction, before compression.
        bytes_sent: u64,
        /// How long it took.
        elapsed_s: f64,
        /// How many of the copied files went as deltas.
        delta_count: u64 = 0,
    }
}
