//! Carries out a mirror to the Amiga, by sending it the changes.

use std::collections::{HashMap, HashSet};

use fleet_client::link::{StreamData, TransferDirection, TransferState};
use protocol::Result;
use protocol::amiga::protection::{EXDF_ARCHIVE, EXDF_NO_EXECUTE, EXDF_SCRIPT};
use protocol::messages::fs::{MakeDir, NewAttributes, Patch, TreeAction, TreeEntry, TreeKind, WriteTree};
use protocol::tree::{self, TreePlan, attributes_differ};

use super::content::Digest;
use super::messages::MirrorRequest;
use super::outgoing::{Outgoing, WriteStep};
use super::remote::{Remote, batches};
use super::report::MirrorReport;
use super::side::{MirrorNode, Sides};
use crate::transfer::delta;

/// One attempt at a mirror to the Amiga, after both sides have been compared.
pub struct Sending<'a> {
    pub remote: &'a Remote<'a>,
    pub request: &'a MirrorRequest,
    pub sides: &'a Sides,
    pub digests: HashMap<String, Digest>,
    pub report: &'a mut MirrorReport,
    /// Whether the destination drawer exists already.
    pub top_exists: bool,
    /// Whether the destination is the root of a volume, whose own attributes are left alone.
    pub is_volume: bool,
}

impl<'a> Sending<'a> {
    /// Carries out the plan in two passes: first the files, and then the deletions and the drawers' attributes.
    pub async fn run(mut self, mut plan: TreePlan) -> Result<()> {
        let (here, there) = (&self.sides.here.nodes, &self.sides.there.nodes);
        let step = |action, entry: &TreeEntry| WriteStep { entry: TreeEntry { action, ..entry.clone() }, file: None };
        let mut steps: Vec<WriteStep> =
            plan.clear.iter().map(|key| step(TreeAction::DELETE, &there[key].entry)).collect();
        steps.extend(
            plan.create.iter().filter(|key| !key.is_empty()).map(|key| step(TreeAction::PUT, &here[key].entry)),
        );

        let mut patched = Vec::new();
        for key in &plan.copy {
            let node = &here[key];
            let old = there.get(key).map(|old| &old.entry).filter(|old| old.kind == TreeKind::FILE);
            self.report.copied.insert(node.entry.path.clone(), node.entry.size);
            let entry = self.file_entry(key, node, old, false);
            // A patch cannot change the name's letter case.
            if old.is_some_and(|old| old.path == entry.path)
                && !self.request.dry_run
                && self.patch(node, &entry).await?
            {
                patched.push(WriteStep { entry, file: None });
            } else {
                steps.push(WriteStep { entry, file: Some(node) });
            }
        }

        for key in &plan.same {
            let entry = self.file_entry(key, &here[key], Some(&there[key].entry), true);
            if attributes_differ(&entry, &there[key].entry) {
                self.report.updated.insert(entry.path.clone());
                steps.push(step(TreeAction::UPDATE, &entry));
            }
        }

        if !self.top_exists && !self.request.dry_run {
            let request = MakeDir { path: self.remote.root.clone(), parents: true };
            self.remote.link.call(&request, &self.remote.watcher.quiet()).await?;
        }
        self.write(&steps, true).await?;

        self.report.confirm_surplus(&mut plan, &self.sides.there);
        let mut last: Vec<WriteStep> =
            plan.surplus.iter().map(|key| step(TreeAction::DELETE, &there[key].entry)).collect();
        // Changing a drawer's contents changes its date, which must then be set again.
        let written = steps
            .iter()
            .chain(&patched)
            .chain(&last)
            .map(|step| self.sides.there.charset.key(tree::split(&step.entry.path).0))
            .collect();
        last.extend(self.drawer_entries(&plan, written).iter().map(|entry| step(TreeAction::UPDATE, entry)));
        self.write(&last, false).await
    }

    /// Tries to send a file as a delta, and returns whether it did. If not, sending it whole will report any error.
    async fn patch(&mut self, node: &MirrorNode, entry: &TreeEntry) -> Result<bool> {
        let Remote { link, watcher, .. } = self.remote;
        let path = self.remote.path_of(&entry.path);
        let delta_plan = self
            .request
            .transfer
            .plan_delta(link, TransferDirection::ToAmiga, entry.size, (&node.host, &path), watcher)
            .await?;
        let Some(delta_plan) = delta_plan else { return Ok(false) };
        let is_as_scanned =
            node.host.metadata().is_ok_and(|now| now.len() == entry.size && now.modified().ok() == node.modified);
        if !is_as_scanned {
            return Ok(false);
        }

        let attributes =
            Some(NewAttributes { bits: entry.bits, date: entry.date.clone(), comment: entry.comment.clone() });
        let request = Patch { path, attributes, force: self.request.force, ..Patch::default() };
        match delta_plan.send(link, request, &mut TransferState::default(), watcher).await {
            Ok(_) => {
                self.report.deltas.insert(entry.path.clone());
                Ok(true)
            }
            Err(error) if delta::is_final(&error) => Err(error),
            Err(_) => Ok(false),
        }
    }

    /// Decides the attributes that a file gets on the Amiga.
    ///
    /// `old` is the file that is there now, and `is_same` says that it has the right content already.
    fn file_entry(&self, key: &str, node: &MirrorNode, old: Option<&TreeEntry>, is_same: bool) -> TreeEntry {
        // A file that is unchanged since its backup gets exactly the recorded attributes.
        let Some(digest) = self.digests.get(key) else { return node.entry.clone() };
        if digest.hash.is_some() && digest.hash == node.recorded_hash {
            return node.entry.clone();
        }

        // An edited file of a backup keeps its recorded bits and comment. Any other takes those of the Amiga's file.
        let is_recorded = node.entry.date.is_some();
        let model = match old {
            Some(old) if is_same || !is_recorded => old,
            _ => &node.entry,
        };
        let mut entry = TreeEntry { path: node.entry.path.clone(), size: node.entry.size, ..model.clone() };
        if !is_same {
            entry.bits &= !EXDF_ARCHIVE;
            entry.date = None;
        }
        if digest.is_program {
            entry.bits &= !(EXDF_NO_EXECUTE | EXDF_SCRIPT);
        } else if node.is_executable {
            entry.bits = (entry.bits & !EXDF_NO_EXECUTE) | EXDF_SCRIPT;
        }
        entry
    }

    /// Returns the entries of the drawers whose attributes must be set, each before its parent.
    ///
    /// Those are the drawers whose attributes are wrong, and the recorded ones whose keys are in `written`, because
    /// their contents changed.
    fn drawer_entries(&mut self, plan: &TreePlan, mut written: HashSet<String>) -> Vec<TreeEntry> {
        let mut keys: Vec<&String> = plan.drawers.iter().chain(&plan.create).collect();
        keys.retain(|key| {
            self.sides.here.nodes[*key].entry.kind == TreeKind::DRAWER && !(key.is_empty() && self.is_volume)
        });
        keys.sort();
        let mut entries = Vec::new();
        for key in keys.into_iter().rev() {
            let ours = &self.sides.here.nodes[key].entry;
            let old = self.sides.there.nodes.get(key).map(|old| &old.entry).filter(|old| old.kind == ours.kind);
            let is_recorded = ours.date.is_some();
            let entry = match old {
                _ if self.report.has_failed(&ours.path) => continue,
                _ if is_recorded => ours.clone(),
                Some(old) => TreeEntry { path: ours.path.clone(), ..old.clone() },
                None => continue,
            };
            let is_wrong = old.is_none_or(|old| attributes_differ(&entry, old));
            if is_wrong {
                self.report.updated.insert(entry.path.clone());
            }
            if is_wrong || (is_recorded && written.contains(key)) {
                written.insert(tree::split(key).0.into());
                entries.push(entry);
            }
        }
        entries
    }

    /// Sends the steps in batches, and adds their failures to the report. Does nothing in a dry run.
    async fn write(&mut self, steps: &[WriteStep<'a>], shows_progress: bool) -> Result<()> {
        if self.request.dry_run {
            return Ok(());
        }
        let Remote { link, root, watcher } = self.remote;
        let quiet = watcher.quiet();
        let watcher = if shows_progress { *watcher } else { &quiet };
        let request = WriteTree { root: root.clone(), force: self.request.force };
        let mut stream =
            TransferState { total: Some(steps.iter().map(WriteStep::stream_bytes).sum()), ..TransferState::default() };
        for batch in batches(steps, |step| &step.entry.path) {
            let mut outgoing = Outgoing::new(batch);
            let written = link.transfer(&request, StreamData::From(&mut outgoing), &mut stream, watcher).await?;
            for failure in written.failures {
                self.report.fail_on_amiga(&failure.path, &failure.error);
            }
        }
        Ok(())
    }
}
