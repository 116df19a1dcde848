//! `mirror`, which `put` and `get` also use for folders.

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueHint};
use fleet_client::objects::to_object;
use fleet_workflows::mirror::{MirrorDirection, MirrorRequest, Mirrored};

use super::output::{print, print_or_ignore, printable, warn};
use super::session::{CliSession, TargetFlag};

#[derive(Args)]
pub struct MirrorCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// Only say what would be done
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Neither copy nor delete this, such as '*.o' or /build; may be repeated
    #[arg(long, short = 'x', value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Also delete what is not in the source; needs --confirm or --dry-run
    #[arg(long)]
    delete: bool,
    /// Confirm --delete
    #[arg(long)]
    confirm: bool,
    /// Also replace and delete files that are write- or delete-protected on the Amiga
    #[arg(long)]
    force: bool,
    /// In a backup, treat a file as unchanged if its size and date are the same
    #[arg(long)]
    quick: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// A folder here or a drawer on the Amiga, or a single file
    #[arg(value_hint = ValueHint::AnyPath)]
    from: String,
    /// The destination, on the other machine
    #[arg(value_hint = ValueHint::AnyPath)]
    to: String,
}

/// Whether a path is an Amiga's. `C:dir` is, even on Windows, while `C:\dir` and `C:/dir` are local.
fn is_on_amiga(path: &str) -> bool {
    path.split_once(':').is_some_and(|(volume, rest)| {
        let is_drive = volume.len() == 1 && rest.starts_with(['/', '\\']);
        !(volume.is_empty() || volume.contains(['/', '\\']) || is_drive)
    })
}

impl MirrorCommand {
    pub async fn run(&self, session: &mut CliSession) -> Result<()> {
        let (direction, local, remote) = match (is_on_amiga(&self.from), is_on_amiga(&self.to)) {
            (false, true) => (MirrorDirection::TO_AMIGA, &self.from, &self.to),
            (true, false) => (MirrorDirection::FROM_AMIGA, &self.to, &self.from),
            _ => bail!("One path must be on the Amiga, such as Work:app, and the other here, such as ./app."),
        };
        if self.delete && !self.confirm && !self.dry_run {
            bail!("--delete needs --confirm. See first what would go, with --dry-run.");
        }
        let request = MirrorRequest {
            local_path: local.clone(),
            remote_path: remote.clone(),
            direction,
            exclude: self.exclude.clone(),
            delete: self.delete,
            confirm: self.confirm,
            dry_run: self.dry_run,
            force: self.force,
            quick: self.quick,
            ..MirrorRequest::default()
        };
        let done = session.call_tool(&self.machine, &request).await?;

        let printed = if self.json {
            let target = &session.fleet.target(self.machine.target.as_deref())?.config.name;
            let mut result = to_object(&done)?;
            result.shift_insert(0, "target".into(), target.as_str().into());
            print(&(serde_json::to_string_pretty(&result)? + "\n"))
        } else {
            print(&(changes(&done) + &summary(&request, &done)))
        };
        // An incomplete mirror is an error even if the reader of our output has gone.
        report_problems(&done)?;
        printed
    }
}

/// Copies a whole folder or drawer, and deletes nothing.
pub async fn copy(
    session: &mut CliSession,
    machine: &TargetFlag,
    local: &str,
    remote: &str,
    direction: MirrorDirection,
) -> Result<()> {
    let request =
        MirrorRequest { local_path: local.into(), remote_path: remote.into(), direction, ..MirrorRequest::default() };
    let done = session.call_tool(machine, &request).await?;
    print_or_ignore(&summary(&request, &done));
    report_problems(&done)
}

/// The lines of a list that may have been cut, and a last line for the entries that it lacks.
fn with_remainder(lines: impl Iterator<Item = String>, count: u64) -> Vec<String> {
    let mut lines: Vec<String> = lines.map(|line| printable(&line)).collect();
    let more = count.saturating_sub(lines.len() as u64);
    if more > 0 {
        lines.push(format!("and {more} more"));
    }
    lines
}

/// A line for each path that was changed.
fn changes(done: &Mirrored) -> String {
    let mut text = String::new();
    for (change, paths, count) in [
        ("created", &done.created, done.created_count),
        ("copied", &done.copied, done.copied_count),
        ("updated", &done.updated, done.updated_count),
        ("deleted", &done.deleted, done.deleted_count),
    ] {
        for line in with_remainder(paths.iter().cloned(), count) {
            text += &format!("{change:8}{line}\n");
        }
    }
    text
}

/// The last line, with the totals.
fn summary(request: &MirrorRequest, done: &Mirrored) -> String {
    let (from, to) = match request.direction {
        MirrorDirection::TO_AMIGA => (&request.local_path, &request.remote_path),
        _ => (&request.remote_path, &request.local_path),
    };
    let mut line = format!("{from} -> {to}, {} copied with {} bytes", done.copied_count, done.bytes_sent);
    for (count, name) in [
        (done.created_count, "created"),
        (done.updated_count, "updated"),
        (done.deleted_count, "deleted"),
        (done.unchanged_count, "unchanged"),
        (done.excluded_count, "excluded"),
        (done.skipped_count, "skipped"),
        (done.failed_count, "failed"),
    ] {
        if count > 0 {
            line += &format!(", {count} {name}");
        }
    }
    if done.dry_run {
        line += " (dry run: nothing was changed)";
    }
    line + "\n"
}

/// Warns of each path that was skipped or has failed, and fails if the mirror is not complete.
fn report_problems(done: &Mirrored) -> Result<()> {
    for (label, problems, count) in
        [("skipped", &done.skipped, done.skipped_count), ("failed", &done.failed, done.failed_count)]
    {
        let lines = problems.iter().map(|problem| format!("{}: {}", problem.path, problem.reason));
        for line in with_remainder(lines, count) {
            warn(format_args!("{label} {line}"));
        }
    }
    ensure!(done.ok, "The mirror is not complete.");
    Ok(())
}
