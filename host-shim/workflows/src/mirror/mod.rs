//! The tool `fs_mirror`, which copies a tree to or from the Amiga and sends only what has changed.
//!
//! It keeps no state between attempts. Each one scans both sides, has `protocol::tree` make a plan, compares content
//! and carries the plan out. So an interrupted attempt is simply repeated.

mod compare;
mod content;
mod ends;
pub(crate) mod exclude;
mod first_scan;
mod incoming;
mod local;
mod messages;
pub(crate) mod names;
mod outgoing;
mod overlap;
mod receiving;
mod remote;
mod report;
mod sending;
mod side;
pub(crate) mod sidecar;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use fleet_client::fleet::FleetTarget;
use fleet_client::link::Watcher;
use fleet_client::tool::{HostTool, Tool, ToolContext};
use protocol::amiga::charset::Charset;
use protocol::messages::fs::{TreeKind, TreeTop};
use protocol::methods::Traits;
use protocol::tree::{Rules, TreePlan};
use protocol::{Error, ErrorCode, Result};
use tokio_util::sync::CancellationToken;

use self::content::ClockOffset;
use self::ends::MirrorEnds;
pub use self::ends::{amiga_name, host_path};
use self::exclude::Excludes;
pub(super) use self::first_scan::FirstScan;
use self::local::LocalTree;
pub use self::messages::{MirrorDirection, MirrorRequest, Mirrored};
use self::receiving::Receiving;
use self::remote::{DrawerListings, Remote};
use self::report::MirrorReport;
use self::sending::Sending;
use self::side::{ScanScope, SideListing, Sides};
use crate::transfer::{Attempts, Mode, rounded};

/// The delay before a retry. The daemon goes on with an interrupted write until it has stored what had arrived.
const RETRY_DELAY: Duration = Duration::from_millis(250);

/// The tool `fs_mirror`.
pub fn tools() -> Vec<Tool> {
    vec![Tool::of::<MirrorRequest>()]
}

impl HostTool for MirrorRequest {
    type Reply = Mirrored;
    const TITLE: &str = "fs.mirror";
    const DESCRIPTION: &str = "\
        Copies a folder to the Amiga or a drawer from it, sending only files whose content differs. Programs arrive \
        ready to run. A backup and its restore keep protection bits, comments, dates, soft links and awkward names. \
        A failed file does not stop the rest, so check `ok` and `failed`.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();

    fn local_output(parameters: &protocol::json::Object) -> &'static str {
        let direction = parameters.get("direction").and_then(|direction| direction.as_str()).unwrap_or_default();
        let is_backup = direction.eq_ignore_ascii_case(MirrorDirection::FROM_AMIGA.name());
        if is_backup { "local_path" } else { fleet_client::tool::default_local_output(parameters) }
    }

    async fn run(self, call: ToolContext<'_>) -> Result<Mirrored> {
        mirror(call.target()?, self, call.watcher).await
    }
}

/// A file that a mirror to the Amiga would consider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalFile {
    /// Its path on this computer.
    pub path: PathBuf,
    /// Its size in bytes.
    pub size: u64,
    /// When it last changed.
    pub modified: SystemTime,
}

/// Lists the files that a mirror of `local_path` to the Amiga would consider, in a stable order. It blocks.
pub fn local_files(local_path: &Path, exclude: &[String]) -> Result<Vec<LocalFile>> {
    let (folder, single) = ends::local_source(local_path, Charset::LATIN_1)?;
    let scope = ScanScope::of_source(Excludes::new(exclude)?, single);
    let nodes = local::scan(&folder, &scope, &CancellationToken::new())?.side.nodes.into_values();
    let file = |node: side::MirrorNode| LocalFile {
        size: node.entry.size,
        modified: node.modified.unwrap_or(SystemTime::UNIX_EPOCH),
        path: node.host,
    };
    Ok(nodes.filter(|node| node.entry.kind == TreeKind::FILE).map(file).collect())
}

/// Runs a mirror, and retries if the link breaks.
///
/// A file that fails does not make it return an error, so check `ok` and `failed` in the result.
pub(super) async fn mirror(target: &FleetTarget, request: MirrorRequest, watcher: &Watcher) -> Result<Mirrored> {
    if request.delete && !request.confirm && !request.dry_run {
        return Err(Error::invalid("confirm", "A mirror that deletes needs confirmation").hint(
            "See what would be deleted with dry_run: true, and repeat the call with confirm: true if you mean it",
        ));
    }

    let started = Instant::now();
    let scan = first_scan(target, &request, watcher).await?;
    let mirrored = mirror_after(scan, target, request, watcher).await?;
    Ok(Mirrored { elapsed_s: rounded(started.elapsed().as_secs_f64()), ..mirrored })
}

/// The first half of [`mirror`]. It changes nothing, so a caller can run it beside calls of its own.
pub(super) async fn first_scan(target: &FleetTarget, request: &MirrorRequest, watcher: &Watcher) -> Result<FirstScan> {
    let remote = Remote { link: target.link().await?, root: request.remote_path.clone(), watcher };
    FirstScan::of_both_sides(&remote, request).await
}

/// The second half of [`mirror`]. No file may have been changed since the `scan`.
pub(super) async fn mirror_after(
    scan: FirstScan,
    target: &FleetTarget,
    request: MirrorRequest,
    watcher: &Watcher,
) -> Result<Mirrored> {
    let excludes = Excludes::new(&request.exclude)?;
    let mut remote = Remote { link: target.link().await?, root: request.remote_path.clone(), watcher };
    let ends = match request.direction {
        MirrorDirection::TO_AMIGA => MirrorEnds::to_amiga(&request.local_path, &remote.root, &scan.top)?,
        _ => MirrorEnds::from_amiga(&request.local_path, &remote.root, &scan.top)?,
    };
    let mut scan = scan.for_ends(&remote.root, &ends);
    remote.root.clone_from(&ends.drawer);
    overlap::refuse(target, &ends, &remote, &request, &excludes).await?;
    let scope = ScanScope::of_source(excludes, ends.single.clone());
    let task = MirrorTask { request: &request, remote, folder: &ends.folder, scope };

    let mut report = MirrorReport::default();
    let mut attempts = Attempts::start(Mode::AUTO);
    loop {
        report.begin_attempt();
        let outcome = task.attempt(scan.take(), &mut report).await;
        // An attempt has made progress if it found more files unchanged than any attempt before it.
        attempts.begin_at(attempts.offset.max(report.unchanged.len() as u64));
        let is_interrupted = |error: &Error| [ErrorCode::INTERRUPTED, ErrorCode::MAY_HAVE_RUN].contains(&error.code);
        match outcome {
            Ok(()) => break,
            Err(error) if !is_interrupted(&error) => return Err(error),
            Err(error) if !attempts.may_go_on() => return Err(error.hint("Nothing is lost. Mirror again to finish it")),
            Err(error) => tracing::warn!(code = error.code.name(), "a mirror was cut short, and goes on"),
        }
        watcher.cancel.run_until_cancelled(tokio::time::sleep(RETRY_DELAY)).await.ok_or_else(Error::cancelled)?;
    }

    let (local_path, remote_path) = ends.display_paths();
    Ok(Mirrored { dry_run: request.dry_run, local_path, remote_path, ..report.finish() })
}

/// What stays the same across the attempts at one mirror.
struct MirrorTask<'a> {
    request: &'a MirrorRequest,
    remote: Remote<'a>,
    folder: &'a Path,
    scope: ScanScope,
}

impl MirrorTask<'_> {
    /// Runs the mirror once: scans both sides, plans, compares the files of equal size, and carries the plan out.
    async fn attempt(&self, scan: Option<FirstScan>, report: &mut MirrorReport) -> Result<()> {
        let (request, remote) = (self.request, &self.remote);
        let FirstScan { top, listings, local } = match scan {
            Some(scan) => scan,
            None => FirstScan::of_root(remote).await?,
        };
        let is_to_amiga = request.direction == MirrorDirection::TO_AMIGA;
        let (local, there) = if is_to_amiga {
            self.scan_for_sending(&top, listings, local).await?
        } else {
            self.scan_for_receiving(&top, listings, report).await?
        };
        let rules = self.rules(&local, &top);
        let LocalTree { side: here, sidecars, stale_partials } = local;
        let sides = &Sides { here, there, clock_offset: ClockOffset::of(&top.now), is_to_amiga };

        let mut plan = TreePlan::new(sides.source(), sides.destination(), &rules)?;
        let digests = compare::compare(&mut plan, sides, &rules, remote, request.quick, report).await?;
        report.note_plan(&plan, sides.source(), sides.destination());

        if is_to_amiga {
            let top_exists = top.entry.is_some();
            let sending = Sending { remote, request, sides, digests, report, top_exists, is_volume: top.is_volume };
            sending.run(plan).await
        } else {
            let receiving = Receiving {
                remote,
                mode: request.transfer,
                top: self.folder,
                single: self.scope.single.as_ref(),
                sides,
                sidecars,
                stale_partials,
                digests,
                report,
            };
            receiving.run(plan, request.dry_run).await
        }
    }

    /// Reads this computer's side, and as much of the Amiga's as matters for it.
    async fn scan_for_sending(
        &self,
        top: &TreeTop,
        listings: DrawerListings,
        local: Option<LocalTree>,
    ) -> Result<(LocalTree, SideListing)> {
        if self.request.delete && self.scope.single.is_none() && top.real_paths.len() > 1 {
            let (root, drawers) = (&self.remote.root, top.real_paths.join(" and "));
            let message = format!("Deleting in {root} is ambiguous: through its multi-assign it means {drawers}");
            return Err(Error::invalid("delete", message).hint("Name one of those drawers, or leave out `delete`"));
        }
        let local = match local {
            Some(local) => local,
            None => self.scan_here(self.scope.clone(), top).await?,
        };
        let scope = self.scope.of_destination(&local.side, self.request.delete);
        let there = self.remote.scan(top, &scope, listings).await?;
        Ok((local, there))
    }

    /// Reads the Amiga's side, and as much of this computer's as matters. Local names get the Amiga's letter case.
    async fn scan_for_receiving(
        &self,
        top: &TreeTop,
        listings: DrawerListings,
        report: &mut MirrorReport,
    ) -> Result<(LocalTree, SideListing)> {
        let there = self.remote.scan(top, &self.scope, listings).await?;
        if there.nodes.is_empty() && there.left_out.is_empty() {
            return Err(ends::missing(&self.request.remote_path));
        }
        let scope = self.scope.of_destination(&there, self.request.delete);
        let mut local = self.scan_here(scope.clone(), top).await?;
        if !self.request.dry_run && self.scope.single.is_none() {
            // Check the plan before renaming, so that a refused mirror changes nothing.
            TreePlan::new(&there, &local.side, &self.rules(&local, top))?;
            if receiving::match_letter_case(&local, &there, report) {
                local = self.scan_here(scope, top).await?;
            }
        }
        Ok((local, there))
    }

    async fn scan_here(&self, scope: ScanScope, top: &TreeTop) -> Result<LocalTree> {
        local::scan_in_background(self.folder, scope, top.charset(), self.remote.watcher).await
    }

    /// The rules that limit what the plan may delete or replace.
    fn rules(&self, local: &LocalTree, top: &TreeTop) -> Rules {
        let is_to_amiga = self.request.direction == MirrorDirection::TO_AMIGA;
        let precious = if self.scope.single.is_some() {
            None
        } else if !is_to_amiga {
            Some("a folder of this computer")
        } else if top.is_volume || self.remote.root.ends_with(':') {
            Some("a volume or an assign")
        } else {
            top.is_on_boot_volume.then_some("a drawer of the boot volume")
        };
        // The empty key is the top folder, and the empty name is its sidecar's record of the folder itself.
        let top_record = local.sidecars.get("").and_then(|sidecar| sidecar.get("", TreeKind::DRAWER));
        let is_backup = !is_to_amiga && top_record.is_some();
        // The protection bits that a backup records protect nothing on this computer.
        let force = self.request.force || !is_to_amiga;
        Rules { delete: self.request.delete, force, precious, is_backup }
    }
}
