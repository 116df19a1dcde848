//! Carrying out a plan on this computer.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use fleet_client::link::{Data, Transfer, Way, bad_reply};
use fleet_client::local_files::local_error;
use protocol::messages::fs::{ReadTree, TreeKind};
use protocol::tree::{self, Plan, attributes_differ};
use protocol::{Method, Result};

use super::content::{Digest, Partial};
use super::incoming::{Arrival, Incoming};
use super::local::LocalTree;
use super::names::{self, SIDECAR};
use super::outgoing::content_bytes;
use super::remote::{Remote, batches};
use super::report::Report;
use super::side::{Side, Sides, Single};
use super::sidecar::{Record, Sidecar};
use crate::transfer::{Mode, delta};

const NO_FOLDER: &str = "Its folder could not be made";

/// Gives what is here the Amiga's letter case, and says whether any path has changed by that.
pub fn respell(here: &LocalTree, there: &Side, report: &mut Report) -> bool {
    let mut has_renamed = false;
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

pub struct Receiving<'a> {
    pub remote: &'a Remote<'a>,
    pub mode: Mode,
    pub top: &'a Path,
    pub single: Option<&'a Single>,
    pub sides: &'a Sides,
    /// One for each folder that is known to be one, so that nothing is written through a link.
    pub sidecars: BTreeMap<String, Sidecar>,
    pub stale_partials: Vec<PathBuf>,
    pub digests: HashMap<String, Digest>,
    pub report: &'a mut Report,
}

impl Receiving<'_> {
    pub async fn run(mut self, mut plan: Plan, is_dry_run: bool) -> Result<()> {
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
        self.stale_partials.iter().for_each(|path| Partial::sweep(path));
        let outcome = self.change(&mut plan).await;
        // The files that have come keep their attributes, even if the rest does not come.
        for (key, sidecar) in &mut self.sidecars {
            if let Err(error) = sidecar.save() {
                let path = there.get(key).map_or(key, |node| &node.entry.path);
                self.report.fail(path, &local_error("write", &sidecar.folder.join(SIDECAR), &error).message);
            }
        }
        outcome
    }

    async fn change(&mut self, plan: &mut Plan) -> Result<()> {
        plan.clear.iter().for_each(|key| self.delete(key));
        plan.drawers.iter().for_each(|key| self.record(key, None));
        for key in &plan.create {
            self.create(key);
            tokio::task::coop::consume_budget().await;
        }
        plan.same.iter().for_each(|key| self.refresh(key));
        self.fetch(&plan.copy).await?;
        self.report.confirm_surplus(plan, &self.sides.here);
        plan.surplus.iter().for_each(|key| self.delete(key));
        Ok(())
    }

    /// Where something of the Amiga's belongs, unless its folder could not be made.
    fn host_path(&self, key: &str) -> Option<PathBuf> {
        let theirs = &self.sides.there.nodes[key].entry;
        let sidecar = self.sidecars.get(tree::split(key).0)?;
        Some(match (self.single, self.sides.here.nodes.get(key)) {
            (Some(single), _) => single.host.clone(),
            (_, Some(ours)) if ours.entry.kind == theirs.kind => ours.host.clone(),
            _ => sidecar.folder.join(sidecar.host_name(tree::split(&theirs.path).1)),
        })
    }

    fn record(&mut self, key: &str, hash: Option<u64>) {
        let entry = &self.sides.there.nodes[key].entry;
        let (folder, name) = match self.single {
            Some(single) => ("", self.sidecars.get("").map(|it| it.backed_up_name(&single.host)).unwrap_or_default()),
            None if entry.kind == TreeKind::DRAWER => (key, String::new()),
            None => (tree::split(key).0, tree::split(&entry.path).1.into()),
        };
        let is_nameable = self.single.is_none() || names::fault(&name).is_none();
        if let Some(sidecar) = self.sidecars.get_mut(folder).filter(|_| is_nameable) {
            sidecar.set(Record::new(&name, entry, hash));
        }
    }

    fn create(&mut self, key: &str) {
        let entry = &self.sides.there.nodes[key].entry;
        if entry.kind == TreeKind::DRAWER && !key.is_empty() {
            let Some(folder) = self.host_path(key) else { return self.report.fail(&entry.path, NO_FOLDER) };
            if let Err(error) = fs::create_dir(&folder) {
                return self.report.fail(&entry.path, &local_error("make", &folder, &error).message);
            }
            self.sidecars.insert(key.into(), Sidecar::empty(&folder, self.sides.there.charset));
        }
        self.record(key, None);
    }

    /// For a file whose content is right.
    fn refresh(&mut self, key: &str) {
        let (ours, theirs) = (&self.sides.here.nodes[key], &self.sides.there.nodes[key]);
        self.record(key, self.digests.get(key).map_or(ours.recorded_hash, |digest| digest.hash));
        if let Some(time) = self.sides.zone.time(theirs.entry.date.as_ref()).filter(|time| ours.modified != Some(*time))
        {
            // The sidecar has the true date.
            let _ = File::options().write(true).open(&ours.host).and_then(|file| file.set_modified(time));
        }
    }

    fn delete(&mut self, key: &str) {
        let (node, (drawer, name)) = (&self.sides.here.nodes[key], tree::split(key));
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

    fn delete_folder(&mut self, key: &str, folder: &Path) -> io::Result<()> {
        if fs::read_dir(folder)?.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == SIDECAR)) {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        if self.sidecars.remove(key).is_some_and(|sidecar| sidecar.exists) {
            fs::remove_file(folder.join(SIDECAR))?;
        }
        fs::remove_dir(folder)
    }

    /// Says whether the file has come as a delta. If that fails, fetching it whole will say why.
    async fn fetch_delta(&mut self, arrival: &Arrival, size: u64) -> Result<bool> {
        let (Remote { link, watcher, .. }, path) = (self.remote, self.remote.path_of(&arrival.path));
        let delta_plan = self.mode.plan_delta(link, Way::FromAmiga, size, (&arrival.host, &path), watcher).await?;
        let partial = |delta_plan| Some((delta_plan, Partial::create(arrival.host.parent()?).ok()?));
        let Some((delta_plan, mut partial)) = delta_plan.and_then(partial) else { return Ok(false) };
        match delta_plan.fetch(link, &path, &mut partial, &mut Transfer::default(), watcher).await {
            Ok((_, hash)) if partial.finish(&arrival.host, true, arrival.modified).is_ok() => {
                self.record(&arrival.key, Some(hash));
                self.report.deltas.insert(arrival.path.clone());
                Ok(true)
            }
            Err(error) if delta::is_final(&error) => Err(error),
            _ => Ok(false),
        }
    }

    async fn fetch(&mut self, keys: &[String]) -> Result<()> {
        let (mut arrivals, mut total) = (Vec::new(), 0_u64);
        for key in keys {
            let entry = &self.sides.there.nodes[key].entry;
            let Some(host) = self.host_path(key) else {
                self.report.fail(&entry.path, NO_FOLDER);
                continue;
            };
            let replaces = self.sides.here.nodes.get(key).is_some_and(|ours| ours.entry.kind == TreeKind::FILE);
            let modified = self.sides.zone.time(entry.date.as_ref());
            let arrival = Arrival { key: key.clone(), path: entry.path.clone(), host, replaces, modified };
            if !(replaces && self.fetch_delta(&arrival, entry.size).await?) {
                arrivals.push(arrival);
                total = total.saturating_add(content_bytes(entry.size));
            }
        }
        let (Remote { link, root, watcher }, mut stream) =
            (self.remote, Transfer { total: Some(total), ..Transfer::default() });
        for batch in batches(&arrivals, |arrival| &arrival.path) {
            let request = ReadTree { root: root.clone(), files: batch.iter().map(|it| it.path.clone()).collect() };
            let mut incoming = Incoming::new(batch);
            let read = link.transfer(&request, Data::Into(&mut incoming), &mut stream, watcher).await;
            for (arrival, outcome) in batch.iter().zip(&incoming.outcomes) {
                match outcome {
                    Ok(hash) => self.record(&arrival.key, Some(*hash)),
                    Err(error) => self.report.fail_on_amiga(&arrival.path, error),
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
