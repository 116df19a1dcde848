//! `fs_mirror`: a tree to or from the Amiga, only what changed.
//!
//! It keeps no state: each attempt reads both sides, plans, compares content and carries the plan out. So an attempt
//! that is cut short needs nothing but another one.

mod compare;
mod content;
mod ends;
pub(crate) mod exclude;
mod incoming;
mod local;
mod messages;
pub(crate) mod names;
mod outgoing;
mod plan;
mod receiving;
mod remote;
mod report;
mod sending;
mod side;
pub(crate) mod sidecar;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use protocol::messages::fs::{TreeEntry, TreeKind, TreeTop};
use protocol::methods::Traits;
use protocol::{Error, ErrorCode, Result};
use tokio_util::sync::CancellationToken;

use self::content::Zone;
use self::ends::Ends;
pub(crate) use self::ends::amiga_name;
use self::exclude::Excludes;
pub use self::messages::{Direction, Mirror, Mirrored};
pub(crate) use self::names::to_host as host_name;
use self::plan::{Plan, Rules};
use self::receiving::Receiving;
use self::remote::Remote;
use self::report::Report;
use self::sending::Sending;
use self::side::{Extent, Side};
use super::Tool;
use super::host::{Call, HostTool};
use super::transfer::{Attempts, Mode, rounded};
use crate::fleet::Target;
use crate::link::Watcher;

/// Characters in a path on the Amiga, with its NUL.
const LONGEST_PATH: usize = 4000;
/// A write that was cut short goes on until it has stored what had arrived.
const SETTLING_PAUSE: Duration = Duration::from_millis(250);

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
pub(crate) struct LocalFile {
    pub path: PathBuf,
    pub size: u64,
    pub modified: SystemTime,
}

/// Those files, in a stable order. It blocks.
pub(crate) fn local_files(local_path: &Path, exclude: &[String]) -> Result<Vec<LocalFile>> {
    let (folder, single) = ends::local_source(local_path)?;
    let extent = Extent { excludes: Excludes::new(exclude)?, single, drawers: None };
    let nodes = local::scan(&folder, &extent, true, &CancellationToken::new())?.nodes.into_values();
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
    let extent = Extent { excludes, single: ends.single.clone(), drawers: None };
    let job = Job { request: &request, remote, folder: &ends.folder, extent };

    let (mut report, mut attempts, mut was_cut) = (Report::default(), Attempts::start(Mode::AUTO), false);
    loop {
        report.begin_attempt();
        let outcome = job.attempt(&mut report).await;
        attempts.begin_at(attempts.offset.max(report.unchanged.len() as u64));
        let is_cut = |error: &Error| [ErrorCode::INTERRUPTED, ErrorCode::MAY_HAVE_RUN].contains(&error.code);
        match outcome {
            Ok(()) if !(was_cut && report.met_another_call && attempts.may_go_on()) => break,
            Err(error) if !is_cut(&error) => return Err(error),
            Err(error) if !attempts.may_go_on() => return Err(error.hint("Nothing is lost. Mirror again to finish it")),
            _ => was_cut = true,
        }
        watcher.cancel.run_until_cancelled(tokio::time::sleep(SETTLING_PAUSE)).await.ok_or_else(Error::cancelled)?;
    }
    let ((local_path, remote_path), elapsed_s) = (ends.shown(), rounded(started.elapsed().as_secs_f64()));
    Ok(Mirrored { dry_run: request.dry_run, local_path, remote_path, elapsed_s, ..report.finish() })
}

struct Sides {
    /// This computer.
    here: Side,
    there: Side,
    zone: Zone,
    is_to_amiga: bool,
}

impl Sides {
    fn source(&self) -> &Side {
        if self.is_to_amiga { &self.here } else { &self.there }
    }

    fn destination(&self) -> &Side {
        if self.is_to_amiga { &self.there } else { &self.here }
    }
}

struct Job<'a> {
    request: &'a Mirror,
    remote: Remote<'a>,
    folder: &'a Path,
    extent: Extent,
}

impl Job<'_> {
    async fn attempt(&self, report: &mut Report) -> Result<()> {
        let (request, remote, top) = (self.request, &self.remote, self.remote.top().await?);
        let is_to_amiga = request.direction == Direction::TO_AMIGA;
        let facing =
            |source: &Side| Extent { drawers: (!request.delete).then(|| source.drawers()), ..self.extent.clone() };
        let (here, there) = if is_to_amiga {
            let here = self.scan_here(self.extent.clone(), true).await?;
            let there = remote.scan(&top, &facing(&here)).await?;
            (here, there)
        } else {
            let there = remote.scan(&top, &self.extent).await?;
            if there.nodes.is_empty() && there.apart.is_empty() {
                return Err(ends::missing(&request.remote_path));
            }
            let mut here = self.scan_here(facing(&there), false).await?;
            if !request.dry_run && self.extent.single.is_none() {
                // A plan that is refused must find everything as it was.
                Plan::new(&there, &here, &self.rules(&here, &top), &mut Report::default())?;
                if receiving::respell(&here, &there, report) {
                    here = self.scan_here(facing(&there), false).await?;
                }
            }
            (here, there)
        };
        let mut sides = Sides { here, there, zone: Zone::of(&top.now), is_to_amiga };
        let mut plan = Plan::new(sides.source(), sides.destination(), &self.rules(&sides.here, &top), report)?;
        let digests = compare::compare(&mut plan, &sides, remote, request.quick, report).await?;
        let (sidecars, sides) = (std::mem::take(&mut sides.here.sidecars), &sides);
        if is_to_amiga {
            let (top_exists, is_volume) = (top.entry.is_some(), top.is_volume);
            Sending { remote, request, sides, digests, report, top_exists, is_volume }.run(plan).await
        } else {
            let (top, single) = (self.folder, self.extent.single.as_ref());
            Receiving { remote, mode: request.transfer, top, single, sides, sidecars, digests, report }
                .run(plan, request.dry_run)
                .await
        }
    }

    async fn scan_here(&self, extent: Extent, is_source: bool) -> Result<Side> {
        let (folder, cancel) = (self.folder.to_owned(), self.remote.watcher.cancel.child_token());
        let _stop_when_dropped = cancel.clone().drop_guard();
        blocking(move || local::scan(&folder, &extent, is_source, &cancel)).await
    }

    fn rules(&self, here: &Side, top: &TreeTop) -> Rules {
        let is_to_amiga = self.request.direction == Direction::TO_AMIGA;
        let precious = match is_to_amiga {
            _ if self.extent.single.is_some() => None,
            true if top.is_volume || self.remote.root.ends_with(':') => Some("a volume or an assign"),
            true => top.is_on_boot_volume.then_some("a drawer of the boot volume"),
            false => Some("a folder of this computer"),
        };
        let is_backup = !is_to_amiga && here.sidecars.get("").is_some_and(|it| it.get("", TreeKind::DRAWER).is_some());
        Rules { delete: self.request.delete, heeds_protection: is_to_amiga && !self.request.force, precious, is_backup }
    }
}

/// Whether a file's or a drawer's name or attributes differ.
fn differs(left: &TreeEntry, right: &TreeEntry) -> bool {
    (names::split(&left.path).1, left.bits, &left.comment, &left.date)
        != (names::split(&right.path).1, right.bits, &right.comment, &right.date)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(super::internal)?
}
