//! Carries out a mirror from the Amiga, by changing this computer's files.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use fleet_client::link::{StreamData, TransferDirection, TransferState, bad_reply};
use fleet_client::local_files::local_error;
use protocol::messages::fs::{ReadTree, TreeKind};
use protocol::tree::{self, TreePlan, attributes_differ};
use protocol::{Method, Result};

use super::content::{Digest, PartialFile};
use super::incoming::{ExpectedFile, IncomingStream};
use super::local::LocalTree;
use super::names::{self, SIDECAR};
use super::outgoing::content_bytes;
use super::remote::{Remote, batches};
use super::report::MirrorReport;
use super::side::{SideListing, Sides, SingleFile};
use super::sidecar::{Sidecar, SidecarRecord};
use crate::transfer::{Mode, delta};

const NO_FOLDER: &str = "Its folder could not be made";

/// Renames local files and folders to the letter case that they have on the Amiga. Returns whether any was renamed.
pub fn match_letter_case(here: &LocalTree, there: &SideListing, report: &mut MirrorReport) -> bool {
    let mut has_renamed = false;
    // In reverse, so that a folder's contents are renamed before the folder is.
    for (key, ours) in here.side.nodes.iter().rev().filter(|(_, ours)| ours.entry.kind != TreeKind::LINK) {
        let Some(theirs) = there.nodes.get(key).filter(|theirs| theirs.entry.kind == ours.entry.kind) else { continue };
        let name = tree::split(&theirs.entry.path).1;
        if name != tree::split(&ours.entry.path).1
            && let Some(sidecar) = here.sidecars.get(tree::split(key).0)
        {
            match fs::rename(&ours.host, ours.host.with_file_name(sidecar.host_name(name))) {
                Ok(()) => {
                    report.updated.insert(theirs.entry.path.clone());
                    has_renamed = true;
                }
                Err(error) => report.fail(&theirs.entry.path, &local_error("rename", &ours.host, &error).message),
            }
        }
    }
    has_renamed
}

/// One attempt at a mirror from the Amiga, after both sides have been compared.
pub struct Receiving<'a> {
    pub remote: &'a Remote<'a>,
    pub mode: Mode,
    /// The destination folder.
    pub top: &'a Path,
    pub single: Option<&'a SingleFile>,
    pub sides: &'a Sides,
    /// The sidecars by their folders' keys. Only a real folder has one here, so nothing is written through a link.
    pub sidecars: BTreeMap<String, Sidecar>,
    pub stale_partials: Vec<PathBuf>,
    pub digests: HashMap<String, Digest>,
    pub report: &'a mut MirrorReport,
}

impl Receiving<'_> {
    /// Adds the plan to the report and, unless this is a dry run, carries it out.
    pub async fn run(mut self, mut plan: TreePlan, is_dry_run: bool) -> Result<()> {
        let (here, there) = (&self.sides.here.nodes, &self.sides.there.nodes);
        let size = |key: &String| (there[key].entry.path.clone(), there[key].entry.size);
        self.report.copied.extend(plan.copy.iter().map(size));
        let changed = plan
            .same
            .iter()
            .chain(&plan.drawers)
            .filter(|key| attributes_differ(&there[*key].entry, &here[*key].entry));
        self.report.updated.extend(changed.map(|key| there[key].entry.path.clone()));
        if is_dry_run {
            self.report.confirm_surplus(&mut plan, &self.sides.here);
            return Ok(());
        }

        fs::create_dir_all(self.top).map_err(|error| local_error("make", self.top, &error))?;
        self.sidecars.entry(String::new()).or_insert_with(|| Sidecar::empty(self.top, self.sides.there.charset));
        for path in &self.stale_partials {
            PartialFile::remove_if_abandoned(path);
        }
        let outcome = self.apply(&mut plan).await;

        // The sidecars are saved even after an error, so that the files that did arrive keep their attributes.
        for (key, sidecar) in &mut self.sidecars {
            if let Err(error) = sidecar.save() {
                let path = there.get(key).map_or(key, |node| &node.entry.path);
                self.report.fail(path, &local_error("write", &sidecar.folder.join(SIDECAR), &error).message);
            }
        }
        outcome
    }

    /// Makes the plan's changes in order. What the source lacks is deleted last, and only if nothing has failed.
    async fn apply(&mut self, plan: &mut TreePlan) -> Result<()> {
        for key in &plan.clear {
            self.delete(key);
        }
        for key in &plan.drawers {
            self.record(key, None);
        }
        for key in &plan.create {
            self.create(key);
            tokio::task::coop::consume_budget().await;
        }
        for key in &plan.same {
            self.refresh(key);
        }
        self.fetch(&plan.copy).await?;
        self.report.confirm_surplus(plan, &self.sides.here);
        for key in &plan.surplus {
            self.delete(key);
        }
        Ok(())
    }

    /// The local path for an object on the Amiga. `None` if its folder could not be made.
    fn host_path(&self, key: &str) -> Option<PathBuf> {
        let theirs = &self.sides.there.nodes[key].entry;
        let sidecar = self.sidecars.get(tree::split(key).0)?;
        Some(match (self.single, self.sides.here.nodes.get(key)) {
            (Some(single), _) => single.host.clone(),
            (_, Some(ours)) if ours.entry.kind == theirs.kind => ours.host.clone(),
            _ => sidecar.folder.join(sidecar.host_name(tree::split(&theirs.path).1)),
        })
    }

    /// Stores an Amiga object's attributes in a sidecar: a drawer's in its own, and any other's in its folder's.
    fn record(&mut self, key: &str, hash: Option<u64>) {
        let entry = &self.sides.there.nodes[key].entry;
        let (folder, name) = match self.single {
            Some(single) => {
                ("", self.sidecars.get("").map(|sidecar| sidecar.backed_up_name(&single.host)).unwrap_or_default())
            }
            None if entry.kind == TreeKind::DRAWER => (key, String::new()),
            None => (tree::split(key).0, tree::split(&entry.path).1.into()),
        };
        let is_valid_name = self.single.is_none() || names::fault(&name).is_none();
        if is_valid_name && let Some(sidecar) = self.sidecars.get_mut(folder) {
            sidecar.set(SidecarRecord::new(&name, entry, hash));
        }
    }

    /// Creates a folder for a drawer, or a sidecar record for a link.
    fn create(&mut self, key: &str) {
        let entry = &self.sides.there.nodes[key].entry;
        if entry.kind == TreeKind::DRAWER && !key.is_empty() {
            let Some(folder) = self.host_path(key) else {
                self.report.fail(&entry.path, NO_FOLDER);
                return;
            };
            if let Err(error) = fs::create_dir(&folder) {
                self.report.fail(&entry.path, &local_error("make", &folder, &error).message);
                return;
            }
            self.sidecars.insert(key.into(), Sidecar::empty(&folder, self.sides.there.charset));
        }
        self.record(key, None);
    }

    /// Updates the record and the date of a file whose content is right already.
    fn refresh(&mut self, key: &str) {
        let (ours, theirs) = (&self.sides.here.nodes[key], &self.sides.there.nodes[key]);
        self.record(key, self.digests.get(key).map_or(ours.recorded_hash, |digest| digest.hash));
        if let Some(time) =
            self.sides.clock_offset.time(theirs.entry.date.as_ref()).filter(|time| ours.modified != Some(*time))
        {
            // An error is ignored, since the sidecar has the true date.
            let _ = File::options().write(true).open(&ours.host).and_then(|file| file.set_modified(time));
        }
    }

    fn delete(&mut self, key: &str) {
        let node = &self.sides.here.nodes[key];
        let (drawer, name) = tree::split(key);
        let deleted = match node.entry.kind {
            TreeKind::DRAWER => self.delete_folder(key, &node.host),
            TreeKind::FILE => fs::remove_file(&node.host),
            _ => Ok(()),
        };
        match (deleted, self.sidecars.get_mut(drawer)) {
            (Err(error), _) => self.report.fail(&node.entry.path, &local_error("delete", &node.host, &error).message),
            (Ok(()), Some(sidecar)) => sidecar.remove(name),
            (Ok(()), None) => {}
        }
    }

    /// Deletes a folder with its sidecar. Fails if it holds anything else.
    fn delete_folder(&mut self, key: &str, folder: &Path) -> io::Result<()> {
        if fs::read_dir(folder)?.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == SIDECAR)) {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        if self.sidecars.remove(key).is_some_and(|sidecar| sidecar.exists) {
            fs::remove_file(folder.join(SIDECAR))?;
        }
        fs::remove_dir(folder)
    }

    /// Tries to fetch a file as a delta, and returns whether it did. If not, fetching it whole will report any error.
    async fn fetch_delta(&mut self, file: &ExpectedFile, size: u64) -> Result<bool> {
        let Remote { link, watcher, .. } = self.remote;
        let path = self.remote.path_of(&file.path);
        let delta_plan =
            self.mode.plan_delta(link, TransferDirection::FromAmiga, size, (&file.host, &path), watcher).await?;
        let Some(delta_plan) = delta_plan else { return Ok(false) };
        let Some(Ok(mut partial)) = file.host.parent().map(PartialFile::create) else { return Ok(false) };
        match delta_plan.fetch(link, &path, &mut partial, &mut TransferState::default(), watcher).await {
            Ok((_, hash)) if partial.finish(&file.host, true, file.modified).is_ok() => {
                self.record(&file.key, Some(hash));
                self.report.deltas.insert(file.path.clone());
                Ok(true)
            }
            Err(error) if delta::is_final(&error) => Err(error),
            _ => Ok(false),
        }
    }

    /// Fetches files: each as a delta where that works, and the rest whole, in batches.
    async fn fetch(&mut self, keys: &[String]) -> Result<()> {
        let (mut files, mut total) = (Vec::new(), 0_u64);
        for key in keys {
            let entry = &self.sides.there.nodes[key].entry;
            let Some(host) = self.host_path(key) else {
                self.report.fail(&entry.path, NO_FOLDER);
                continue;
            };
            let replaces = self.sides.here.nodes.get(key).is_some_and(|ours| ours.entry.kind == TreeKind::FILE);
            let modified = self.sides.clock_offset.time(entry.date.as_ref());
            let file = ExpectedFile { key: key.clone(), path: entry.path.clone(), host, replaces, modified };
            let came_as_delta = replaces && self.fetch_delta(&file, entry.size).await?;
            if !came_as_delta {
                files.push(file);
                total = total.saturating_add(content_bytes(entry.size));
            }
        }

        let Remote { link, root, watcher } = self.remote;
        let mut stream = TransferState { total: Some(total), ..TransferState::default() };
        for batch in batches(&files, |file| &file.path) {
            let request = ReadTree { root: root.clone(), files: batch.iter().map(|file| file.path.clone()).collect() };
            let mut incoming = IncomingStream::new(batch);
            let read = link.transfer(&request, StreamData::Into(&mut incoming), &mut stream, watcher).await;
            // Record the files that did arrive, even if the transfer then broke.
            for (file, outcome) in batch.iter().zip(&incoming.outcomes) {
                match outcome {
                    Ok(hash) => self.record(&file.key, Some(*hash)),
                    Err(error) => self.report.fail_on_amiga(&file.path, error),
                }
            }
            read?;
            if incoming.outcomes.len() < batch.len() {
                return Err(bad_reply(ReadTree::INFO, "a file is missing"));
            }
        }
        Ok(())
    }
}
