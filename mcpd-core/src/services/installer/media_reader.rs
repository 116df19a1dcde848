//! The planner's state, and how it reads from the install media.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use amiga_media::{MediaEntry, MediaEntryKind, MediaFormat};
use installer_payload::recipes::{Need, RecipeMedium as Source};
use protocol::{Error, ErrorCode, Result};

use super::plan::{InstallPlan, NodeContent, PlanNode, below, joined};
use super::{Checkpoint, Destination};
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::Files;
use crate::runtime::files;
use crate::services::fs::access::Guard;
use crate::services::fs::medium::{OpenMedium, date_of};

const WARNINGS_SHOWN: usize = 5;

/// A callback for each entry found. It gets the plan, the entry's relative path and its node.
type EntryVisitor<'u> = &'u mut dyn FnMut(&mut InstallPlan, &[u8], PlanNode) -> Result<()>;

/// The state of a recipe that is being turned into a plan.
pub struct Planner<'a> {
    pub files: &'a dyn Files,
    pub destination: &'a Destination,
    /// The disc's ISO image.
    pub image: &'a Path,
    /// Whether the caller has asked for SerialShell.
    pub serial_shell: bool,
    pub checkpoint: Checkpoint<'a>,
    pub plan: InstallPlan,
    /// The index of the recipe's current step.
    pub step: u8,
    /// The cached table of contents of the medium that was used last.
    pub listing: CachedListing,
}

/// One medium's table of contents.
#[derive(Default)]
pub struct CachedListing {
    /// The medium's index in [`InstallPlan::media`], or `None` until `entries` is complete.
    medium: Option<u8>,
    entries: Vec<MediaEntry>,
}

/// The error for a medium that cannot be installed from.
pub fn unusable(message: String, file: &Path) -> Error {
    Error::new(ErrorCode::FAILED, message).about(format!("{file}")).hint("Stage the right file, as the vendor ships it")
}

impl Planner<'_> {
    /// Loads a medium's table of contents into the cache. Returns its index in [`InstallPlan::media`] and the drawer inside it
    /// that its paths start from, or `None` for a source of loose files.
    fn open(&mut self, source: Source) -> Result<Option<(u8, &'static [u8])>> {
        let (path, format, root) = match source {
            Source::Disc => (self.image.clone(), MediaFormat::Iso, ""),
            Source::Archive(archive) => {
                (self.destination.staged(archive.name.as_bytes()), MediaFormat::Lha, archive.root)
            }
            Source::Staged | Source::Running => return Ok(None),
        };
        let known = self.plan.media.iter().position(|(other, _)| other.is_same(&path));
        let number = known.unwrap_or(self.plan.media.len()) as u8;
        if self.listing.medium != Some(number) {
            self.listing = CachedListing::default();
            let (entries, checkpoint) = (&mut self.listing.entries, &mut self.checkpoint);
            let warnings = OpenMedium::open(self.files, &path, format)?.list(&mut |entry| {
                if entries.len() >= limits::INSTALLED_ENTRIES {
                    return Err(unusable(format!("{path} has more than {} entries", limits::INSTALLED_ENTRIES), &path));
                }
                entries.push(entry);
                checkpoint()
            })?;
            self.listing.medium = Some(number);
            if known.is_none() {
                let warnings =
                    warnings.iter().take(WARNINGS_SHOWN).map(|warning| (self.step, format!("{path}: {warning}.")));
                self.plan.notes.extend(warnings);
                self.plan.media.push((path, format));
            }
        }
        Ok(Some((number, root.as_bytes())))
    }

    /// The path of a file that is in no image or archive: a staged one, or one of the running system.
    fn loose_path(&self, source: Source, path: &[u8]) -> Path {
        if source == Source::Staged { self.destination.staged(path) } else { Path::from_bytes(path) }
    }

    /// Calls `visit` for the file or link at `path`, or with `is_tree` for the drawer there and everything below it.
    /// Returns whether anything was found.
    pub fn visit_entries(
        &mut self,
        source: Source,
        path: &[u8],
        is_tree: bool,
        visit: EntryVisitor<'_>,
    ) -> Result<bool> {
        let step = self.step;
        let Some((number, root)) = self.open(source)? else {
            let path = self.loose_path(source, path);
            let info = self.files.examine(&path).found().or_cannot("examine", &path)?.filter(|info| !info.is_drawer());
            let Some(info) = info else { return Ok(false) };
            let real = Guard::new(self.files)?.admit(self.files, &path)?;
            let node = PlanNode::new(step, NodeContent::Copied(Box::new(real), info.size), info.protection);
            visit(&mut self.plan, b"", PlanNode { date: Some(info.date), comment: info.comment.into(), ..node })?;
            return Ok(true);
        };

        let start = joined(root, path);
        let mut is_there = false;
        for MediaEntry { path, kind, protection, comment, date } in &self.listing.entries {
            let is_meant = |rest: &&[u8]| match kind {
                MediaEntryKind::Drawer => is_tree,
                _ if is_tree => !rest.is_empty(),
                _ => rest.is_empty(),
            };
            let Some(rest) = below(path, &start).filter(is_meant) else { continue };
            let what = match kind {
                MediaEntryKind::Drawer => NodeContent::Drawer,
                MediaEntryKind::File(content) => NodeContent::Packed(number, *content),
                MediaEntryKind::Link(target) => NodeContent::Link(target.clone()),
            };
            let node = PlanNode {
                date: date.map(date_of),
                comment: comment.clone(),
                ..PlanNode::new(step, what, *protection)
            };
            if let Err(error) = visit(&mut self.plan, rest, node) {
                let medium = &self.plan.media[usize::from(number)].0;
                return Err(unusable(format!("{medium}: {}", error.message), medium));
            }
            is_there = true;
        }
        Ok(is_there)
    }

    /// Adds a file or a tree from a medium to the plan. `need` decides whether a missing one is an error, a note or
    /// neither.
    pub fn copy(&mut self, source: Source, from: &[u8], to: &[u8], is_tree: bool, need: Need) -> Result<()> {
        let mut has_content = false;
        let mut put = |plan: &mut InstallPlan, rest: &[u8], node: PlanNode| {
            has_content |= !node.is_drawer();
            match joined(to, rest) {
                path if path.is_empty() => Ok(()),
                path => plan.put(&path, node),
            }
        };
        let is_there = self.visit_entries(source, from, is_tree, &mut put)?;
        let is_satisfied = match need {
            // Empty drawers alone do not satisfy a requirement.
            Need::Required => has_content,
            Need::Expected => is_there,
            Need::Optional => true,
        };
        if is_satisfied {
            return Ok(());
        }

        let (medium, inside) = match self.open(source)? {
            Some((number, root)) => (self.plan.media[usize::from(number)].0.clone(), joined(root, from)),
            None => (self.loose_path(source, b""), from.into()),
        };
        let lack = format!("{medium} lacks {}", text::decode(&inside));
        if need == Need::Required {
            return Err(unusable(lack, &medium));
        }
        self.plan.notes.push((self.step, lack + "."));
        Ok(())
    }

    /// Reads the content of a planned file, which must be small enough to edit. `name` is for the error.
    pub fn bytes_of(&self, name: &[u8], node: &PlanNode) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match &node.what {
            NodeContent::Bytes(own) => bytes.extend_from_slice(own),
            NodeContent::Copied(path, _) => bytes = files::read_whole(self.files, path, limits::PATCHED_FILE)?,
            NodeContent::Packed(medium, content) if content.size <= limits::PATCHED_FILE => {
                let (path, format) = &self.plan.media[usize::from(*medium)];
                OpenMedium::open(self.files, path, *format)?.extract(*content, &mut |piece| {
                    bytes.extend_from_slice(piece);
                    Ok(())
                })?;
            }
            _ => {
                let message =
                    format!("The media's {} is not a file of up to 1 MiB, so it cannot be edited", text::decode(name));
                return Err(unusable(message, self.image));
            }
        }
        Ok(bytes)
    }
}
