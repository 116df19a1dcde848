//! `fs_mirror`: a tree to or from the Amiga, only what changed.
//!
//! It keeps no state: each attempt reads both sides, has `protocol::tree` plan, compares content and carries the plan
//! out. So an attempt that is cut short needs nothing but another one.

mod compare;
mod content;
mod ends;
pub(crate) mod exclude;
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

use fleet_client::fleet::Target;
use fleet_client::link::Watcher;
use fleet_client::tool::{Call, HostTool, Tool};
use protocol::amiga::charset::Charset;
use protocol::messages::fs::{TreeKind, TreeTop};
use protocol::methods::Traits;
use protocol::tree::{Plan, Rules};
use protocol::{Error, ErrorCode, Result};
use tokio_util::sync::CancellationToken;

use self::content::{Zone, blocking};
use self::ends::Ends;
pub use self::ends::{amiga_name, host_path};
use self::exclude::Excludes;
use self::local::LocalTree;
pub use self::messages::{Direction, Mirror, Mirrored};
use self::receiving::Receiving;
use self::remote::Remote;
use self::report::Report;
use self::sending::Sending;
use self::side::{Extent, Side, Sides};
use crate::transfer::{Attempts, Mode, rounded};

/// A write that was cut short goes on until it has stored what had arrived.
const SETTLING_PAUSE: Duration = Duration::from_millis(250);

/// The tool `fs_mirror`.
pub fn tools() -> Vec<Tool> {
    vec![Tool::of::<Mirror>()]
}

impl HostTool for Mirror {
    type Reply = Mirrored;
    const TITLE: &str = "fs.mirror";
    const DESCRIPTION: &str = "\
        Copies a folder to the Amiga or a drawer from it, sending only files whose content differs. Programs arrive \
        ready to run. A backup and its restore keep protection bits, comments, dates, soft links and awkward names. \
        What fails does not stop the rest, so look at `ok` and `failed`.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Mirrored> {
        mirror(call.target()?, self, call.watcher).await
    }
}

/// A file that a mirror to the Amiga would consider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalFile {
    /// Where it is.
    pub path: PathBuf,
    /// In bytes.
    pub size: u64,
    /// When it last changed.
    pub modified: SystemTime,
}

/// Those files, in a stable order. It blocks.
pub fn local_files(local_path: &Path, exclude: &[String]) -> Result<Vec<LocalFile>> {
    let (folder, single) = ends::local_source(local_path, Charset::LATIN_1)?;
    let extent = Extent::of_source(Excludes::new(exclude)?, single);
    let nodes = local::scan(&folder, &extent, &CancellationToken::new())?.side.nodes.into_values();
    let file = |node: side::Node| LocalFile {
        size: node.entry.size,
        modified: node.modified.unwrap_or(SystemTime::UNIX_EPOCH),
        path: node.host,
    };
    Ok(nodes.filter(|node| node.entry.kind == TreeKind::FILE).map(file).collect())
}

/// A failure of single files is no error: look at `ok` and `failed`.
pub(super) async fn mirror(target: &Target, request: Mirror, watcher: &Watcher) -> Result<Mirrored> {
    if request.delete && !request.confirm && !request.dry_run {
        return Err(Error::invalid("confirm", "A mirror that deletes needs confirmation")
            .hint("See what would go with dry_run: true, and repeat the call with confirm: true if you mean it"));
    }
    let (started, excludes) = (Instant::now(), Excludes::new(&request.exclude)?);
    let mut remote = Remote { link: target.link().await?, root: request.remote_path.clone(), watcher };
    let ends = match request.direction {
        Direction::TO_AMIGA => Ends::to_amiga(&request.local_path, &remote).await?,
        _ => Ends::from_amiga(&request.local_path, &remote).await?,
    };
    remote.root.clone_from(&ends.drawer);
    overlap::refuse(target, &ends, &remote, &request, &excludes).await?;
    let extent = Extent::of_source(excludes, ends.single.clone());
    let job = Job { request: &request, remote, folder: &ends.folder, extent };

    let (mut report, mut attempts) = (Report::default(), Attempts::start(Mode::AUTO));
    loop {
        report.begin_attempt();
        let outcome = job.attempt(&mut report).await;
        attempts.begin_at(attempts.offset.max(report.unchanged.len() as u64));
        let is_cut = |error: &Error| [ErrorCode::INTERRUPTED, ErrorCode::MAY_HAVE_RUN].contains(&error.code);
        match outcome {
            Ok(()) => break,
            Err(error) if !is_cut(&error) => return Err(error),
            Err(error) if !attempts.may_go_on() => return Err(error.hint("Nothing is lost. Mirror again to finish it")),
            Err(error) => tracing::warn!(code = error.code.name(), "a mirror was cut short, and goes on"),
        }
        watcher.cancel.run_until_cancelled(tokio::time::sleep(SETTLING_PAUSE)).await.ok_or_else(Error::cancelled)?;
    }
    let ((local_path, remote_path), elapsed_s) = (ends.display_paths(), rounded(started.elapsed().as_secs_f64()));
    Ok(Mirrored { dry_run: request.dry_run, local_path, remote_path, elapsed_s, ..report.finish() })
}

/// What stays the same across the attempts at one mirror.
struct Job<'a> {
    request: &'a Mirror,
    remote: Remote<'a>,
    folder: &'a Path,
    extent: Extent,
}

impl Job<'_> {
    /// Runs the mirror once: scans both sides, plans, compares the files of equal size, and carries the plan out.
    async fn attempt(&self, report: &mut Report) -> Result<()> {
        let (request, remote) = (self.request, &self.remote);
        let top = remote.top().await?;
        let is_to_amiga = request.direction == Direction::TO_AMIGA;
        let (local, there) = if is_to_amiga {
            self.scan_for_sending(&top).await?
        } else {
            self.scan_for_receiving(&top, report).await?
        };
        let rules = self.rules(&local, &top);
        let LocalTree { side: here, sidecars, stale_partials } = local;
        let sides = &Sides { here, there, zone: Zone::of(&top.now), is_to_amiga };

        let mut plan = Plan::new(sides.source(), sides.destination(), &rules)?;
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
                single: self.extent.single.as_ref(),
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
    async fn scan_for_sending(&self, top: &TreeTop) -> Result<(LocalTree, Side)> {
        if self.request.delete && self.extent.single.is_none() && top.real_paths.len() > 1 {
            let (root, drawers) = (&self.remote.root, top.real_paths.join(" and "));
            let message = format!("Deleting in {root} is ambiguous: through its multi-assign it means {drawers}");
            return Err(Error::invalid("delete", message).hint("Name one of those drawers, or leave out `delete`"));
        }
        let local = self.scan_here(self.extent.clone(), top).await?;
        let there = self.remote.scan(top, &self.extent.of_destination(&local.side, self.request.delete)).await?;
        Ok((local, there))
    }

    /// Reads the Amiga's side, and as much of this computer's as matters. Local names get the Amiga's letter case.
    async fn scan_for_receiving(&self, top: &TreeTop, report: &mut Report) -> Result<(LocalTree, Side)> {
        let there = self.remote.scan(top, &self.extent).await?;
        if there.nodes.is_empty() && there.left_out.is_empty() {
            return Err(ends::missing(&self.request.remote_path));
        }
        let extent = self.extent.of_destination(&there, self.request.delete);
        let mut local = self.scan_here(extent.clone(), top).await?;
        if !self.request.dry_run && self.extent.single.is_none() {
            // Check the plan before renaming, so that a refused mirror changes nothing.
            Plan::new(&there, &local.side, &self.rules(&local, top))?;
            if receiving::respell(&local, &there, report) {
                local = self.scan_here(extent, top).await?;
            }
        }
        Ok((local, there))
    }

    async fn scan_here(&self, mut extent: Extent, top: &TreeTop) -> Result<LocalTree> {
        extent.charset = Some(top.charset());
        let (folder, cancel) = (self.folder.to_owned(), self.remote.watcher.cancel.child_token());
        let _stop_when_dropped = cancel.clone().drop_guard();
        blocking(move || local::scan(&folder, &extent, &cancel)).await
    }

    fn rules(&self, local: &LocalTree, top: &TreeTop) -> Rules {
        let is_to_amiga = self.request.direction == Direction::TO_AMIGA;
        let precious = match is_to_amiga {
            _ if self.extent.single.is_some() => None,
            true if top.is_volume || self.remote.root.ends_with(':') => Some("a volume or an assign"),
            true => top.is_on_boot_volume.then_some("a drawer of the boot volume"),
            false => Some("a folder of this computer"),
        };
        let is_backup = !is_to_amiga && local.sidecars.get("").is_some_and(|it| it.get("", TreeKind::DRAWER).is_some());
        // The bits that a backup records protect nothing on this computer.
        Rules { delete: self.request.delete, force: self.request.force || !is_to_amiga, precious, is_backup }
    }
}
