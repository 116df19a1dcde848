//! Collects what a mirror has done over all its attempts, and builds the reply.

use std::collections::{BTreeMap, BTreeSet};

use protocol::tree::{self, TreePlan};
use protocol::{Error, ErrorCode};

use super::messages::{Mirrored, Problem};
use super::side::SideListing;

/// The most entries in one of the reply's lists.
const MAX_LISTED: usize = 100;
/// A list also ends once its text has reached this many bytes.
const MAX_LISTED_BYTES: usize = 6000;

/// What a mirror has done, by path below the top.
///
/// Work is added when it is planned, and taken out at the end if it failed in the last attempt.
#[derive(Default)]
pub struct MirrorReport {
    /// The copied files, with their sizes.
    pub copied: BTreeMap<String, u64>,
    pub created: BTreeSet<String>,
    pub updated: BTreeSet<String>,
    pub deleted: BTreeSet<String>,
    /// The copied files that went as deltas.
    pub deltas: BTreeSet<String>,

    // The remaining fields are reset for each attempt.
    pub unchanged: Vec<String>,
    pub excluded: BTreeSet<String>,
    /// What was left alone on purpose, with the reason.
    skipped: BTreeMap<String, String>,
    /// What failed, with the reason.
    failed: BTreeMap<String, String>,
}

impl MirrorReport {
    /// Resets the fields that describe a single attempt.
    pub fn begin_attempt(&mut self) {
        let Self { copied, created, updated, deleted, deltas, .. } = std::mem::take(self);
        *self = Self { copied, created, updated, deleted, deltas, ..Self::default() };
    }

    /// Adds everything that a plan has decided, except the files to copy and the final deletions.
    pub fn note_plan(&mut self, plan: &TreePlan, source: &SideListing, destination: &SideListing) {
        let path = |key: &String| source.nodes[key].entry.path.clone();
        self.created.extend(plan.create.iter().map(path));
        self.unchanged.extend(plan.same.iter().chain(&plan.same_links).map(path));
        self.excluded.extend(plan.excluded.iter().cloned());
        for key in &plan.clear {
            let old = &destination.nodes[key].entry;
            // A link that is made anew is not reported as deleted.
            if old.kind != source.nodes[key].entry.kind {
                self.deleted.insert(old.path.clone());
            }
        }
        for (path, reason) in &plan.skipped {
            self.skip(path, reason);
        }
        for failure in &plan.failed {
            self.fail(&failure.path, &failure.error.to_string());
        }
    }

    /// Adds the plan's final deletions to the report or, if anything has failed, removes them from the plan.
    ///
    /// A file that failed may be the renamed copy of one that would be deleted.
    pub fn confirm_surplus(&mut self, plan: &mut TreePlan, destination: &SideListing) {
        let paths = plan.surplus.iter().map(|key| &destination.nodes[key].entry.path);
        if self.failed.is_empty() {
            self.deleted.extend(paths.cloned());
        } else {
            for path in paths {
                self.skip(path, "It is not deleted, because something else failed");
            }
            plan.surplus.clear();
        }
    }

    pub fn skip(&mut self, path: &str, reason: &str) {
        self.skipped.entry(path.into()).or_insert_with(|| reason.into());
    }

    pub fn fail(&mut self, path: &str, reason: &str) {
        self.failed.entry(path.into()).or_insert_with(|| reason.into());
    }

    /// Records an error from the daemon. A path to which it denies access counts as skipped, not as failed.
    pub fn fail_on_amiga(&mut self, path: &str, error: &Error) {
        match error.code {
            ErrorCode::DENIED => self.skip(path, &error.message),
            _ => self.fail(path, &error.to_string()),
        }
    }

    pub fn has_failed(&self, path: &str) -> bool {
        self.failed.contains_key(path)
    }

    /// Builds the reply's lists and counts.
    pub fn finish(mut self) -> Mirrored {
        let went_well = |path: &String| !self.failed.contains_key(path) && !self.skipped.contains_key(path);
        self.copied.retain(|path, _| went_well(path));
        self.created.retain(went_well);
        self.deleted.retain(went_well);
        self.updated.retain(|path| went_well(path) && !self.copied.contains_key(path) && !self.created.contains(path));
        let was_touched = |path: &String| {
            self.copied.contains_key(path) || self.created.contains(path) || self.updated.contains(path)
        };
        let unchanged_count = self.unchanged.iter().filter(|path| went_well(path) && !was_touched(path)).count() as u64;
        // Failures inside a skipped drawer are not worth a line each.
        self.failed
            .retain(|path, _| !tree::self_and_ancestors(path).skip(1).any(|drawer| self.skipped.contains_key(drawer)));

        let mut truncated = false;
        let mut paths =
            |all: Vec<&String>| bounded(all.into_iter().map(|path| (display_path(path), path.len())), &mut truncated);
        let (copied, copied_count) = paths(self.copied.keys().collect());
        let (created, created_count) = paths(self.created.iter().collect());
        let (updated, updated_count) = paths(self.updated.iter().collect());
        let (deleted, deleted_count) = paths(self.deleted.iter().collect());
        let [(skipped, skipped_count), (failed, failed_count)] = [self.skipped, self.failed].map(|all| {
            let sized = |(path, reason): (String, String)| {
                let bytes = path.len() + reason.len();
                (Problem { path: display_path(&path), reason }, bytes)
            };
            bounded(all.into_iter().map(sized), &mut truncated)
        });
        Mirrored {
            ok: failed_count == 0,
            copied,
            copied_count,
            created,
            created_count,
            updated,
            updated_count,
            deleted,
            deleted_count,
            delta_count: self.deltas.len() as u64,
            unchanged_count,
            excluded_count: self.excluded.len() as u64,
            skipped,
            skipped_count,
            failed,
            failed_count,
            truncated,
            bytes_sent: self.copied.values().sum(),
            ..Mirrored::default()
        }
    }
}

/// A path as the reply shows it. The top is `/`, because `.` is a valid name on the Amiga.
fn display_path(path: &str) -> String {
    if path.is_empty() { "/" } else { path }.into()
}

/// Takes as many items as fit in a list of the reply. Each item comes with its size in bytes.
///
/// Returns them with the total count, and sets `truncated` if any were left out.
fn bounded<T>(all: impl ExactSizeIterator<Item = (T, usize)>, truncated: &mut bool) -> (Vec<T>, u64) {
    let count = all.len();
    let mut listed = Vec::new();
    let mut bytes = 0;
    for (item, size) in all.take(MAX_LISTED) {
        if bytes >= MAX_LISTED_BYTES {
            break;
        }
        bytes += size;
        listed.push(item);
    }
    *truncated |= listed.len() < count;
    (listed, count as u64)
}
