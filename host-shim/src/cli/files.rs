//! `ls`, `get`, `put` and `shot`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use fleet_client::link::Watcher;
use fleet_client::objects::to_object;
use fleet_workflows::mirror::{MirrorDirection, amiga_name, host_path, local_files};
use fleet_workflows::screenshot;
use fleet_workflows::text::charset;
use fleet_workflows::transfer::scripts::crlf_warning;
use fleet_workflows::transfer::{DownloadFile, UploadFile};
use protocol::amiga::charset::Charset;
use protocol::amiga::path::ends_with_separator;
use protocol::messages::fs::{Encoding, Entry, GetHistory, Kind, List, Stat};
use protocol::messages::wb::Region;
use protocol::wire::Inline;
use protocol::{ErrorCode, Method, Record};

use super::mirror;
use super::output::{print, print_or_ignore, printable, warn};
use super::session::{CliSession, TargetFlag};

/// The most warnings about scripts with CRLF line endings that one folder gets.
const MAX_CRLF_WARNINGS: usize = 10;

#[derive(Args)]
pub struct LsCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// Also list the drawers inside
    #[arg(long, short = 'R')]
    recursive: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// A drawer or a file
    #[arg(default_value = "SYS:")]
    path: String,
}

impl LsCommand {
    pub async fn run(&self, session: &mut CliSession) -> Result<()> {
        let status = session.call(&self.machine, &Stat { path: self.path.clone() }).await?;
        if status.entry.0.r#type != Kind::DIR {
            return if self.json { print_json(&[status]) } else { print(&line(&status.entry.0)) };
        }
        let (mut entries, too_deep) = self.list(session).await?;
        // Sorting by the parts of the path keeps a drawer's contents right after it.
        entries.sort_by_cached_key(|entry| entry.name.split('/').map(str::to_lowercase).collect::<Vec<_>>());
        if self.json {
            print_json(&entries)?;
        } else {
            print(&entries.iter().map(line).collect::<String>())?;
        }
        ensure!(too_deep == 0, "{too_deep} drawers are too deep to be listed from here. List one further down.");
        Ok(())
    }

    /// The entries of every page, and the number of drawers that were too deep to be listed.
    async fn list(&self, session: &mut CliSession) -> Result<(Vec<Entry>, u64)> {
        let target = session.fleet.target(self.machine.target.as_deref())?;
        // A daemon without fs.history is of the first release or of MCP-AmigaOS4, and lists at most 16 levels.
        let is_current = target.link().await?.has(GetHistory::INFO, &Watcher::default()).await?;
        let max_depth = if is_current { mcpd_core::limits::TREE_DEPTH as u32 } else { 16 };
        let mut request = List { path: self.path.clone(), recursive: self.recursive, max_depth, ..List::default() };
        let mut entries = Vec::new();
        loop {
            let page = session.call(&self.machine, &request).await?;
            entries.extend(page.entries.iter());
            match page.next_offset {
                Some(next) if next > request.offset => request.offset = next,
                _ => return Ok((entries, page.too_deep)),
            }
        }
    }
}

fn print_json(records: &[impl Record]) -> Result<()> {
    let objects = records.iter().map(to_object).collect::<protocol::Result<Vec<_>>>()?;
    print(&(serde_json::to_string_pretty(&objects)? + "\n"))
}

/// One line of `ls`.
fn line(entry: &Entry) -> String {
    let (size, slash) = if entry.r#type == Kind::DIR { ("Dir".into(), "/") } else { (entry.size.to_string(), "") };
    let date = entry.modified_iso.as_deref().unwrap_or_default().replace('T', " ");
    let mut line = format!("{} {size:>10} {date:19} {}{slash}", entry.protection, entry.name);
    if let Some(link) = entry.link.as_deref().filter(|link| !link.is_empty()) {
        line += &format!(" -> {link}");
    }
    if !entry.comment.is_empty() {
        line += &format!("  : {}", entry.comment);
    }
    printable(&line) + "\n"
}

#[derive(Args)]
struct TransferFlags {
    #[command(flatten)]
    machine: TargetFlag,
    /// Afterwards read both files again and compare them
    #[arg(long)]
    verify: bool,
    /// Continue a transfer that was cut short
    #[arg(long)]
    resume: bool,
}

impl TransferFlags {
    /// The Amiga's character set, in which it spells names.
    async fn charset(&self, session: &mut CliSession) -> Result<Charset> {
        let link = session.fleet.target(self.machine.target.as_deref())?.link().await?;
        Ok(charset(link, Encoding::SYSTEM, &Watcher::default()).await?)
    }

    /// Copies a whole folder or drawer by mirroring it, which always resumes.
    async fn copy_tree(
        &self,
        session: &mut CliSession,
        local: &str,
        remote: &str,
        direction: MirrorDirection,
    ) -> Result<()> {
        mirror::copy(session, &self.machine, local, remote, direction).await?;
        if self.verify {
            // A second mirror compares every file.
            mirror::copy(session, &self.machine, local, remote, direction).await?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct GetCommand {
    #[command(flatten)]
    flags: TransferFlags,
    /// The file or drawer on the Amiga
    remote: String,
    /// The file or folder here, or - for standard output
    #[arg(default_value = ".", value_hint = ValueHint::AnyPath)]
    local: String,
}

impl GetCommand {
    pub async fn run(&self, session: &mut CliSession) -> Result<()> {
        let TransferFlags { machine, verify, resume } = &self.flags;
        let entry = session.call(machine, &Stat { path: self.remote.clone() }).await?.entry.0;
        if entry.r#type == Kind::DIR {
            return self.get_drawer(session, &entry.name).await;
        }
        save(&self.local, async |local| {
            let request = DownloadFile {
                remote_path: self.remote.clone(),
                local_path: local.into(),
                verify: *verify,
                resume: *resume,
                ..DownloadFile::default()
            };
            let done = session.call_tool(machine, &request).await?.summary.0;
            Ok(format!("{} -> {}, {} bytes\n", self.remote, printable(&done.local_path), done.bytes_total))
        })
        .await
    }

    /// As with cp, the drawer goes into a folder that exists, and otherwise becomes the named folder.
    async fn get_drawer(&self, session: &mut CliSession, name: &str) -> Result<()> {
        ensure!(self.local != "-", "{} is a drawer, which cannot go to standard output.", self.remote);
        let mut local = PathBuf::from(&self.local);
        if local.is_dir() || self.local.ends_with(std::path::is_separator) {
            local = host_path(&local, name, self.flags.charset(session).await?);
        }
        self.flags.copy_tree(session, &local.to_string_lossy(), &self.remote, MirrorDirection::FROM_AMIGA).await
    }
}

/// Lets `write` write the file `local`, and prints the line that it returns. For `-`, the file's content is printed.
async fn save(local: &str, write: impl AsyncFnOnce(&str) -> Result<String>) -> Result<()> {
    if local != "-" {
        return print(&write(local).await?);
    }
    let scratch = fleet_client::private_folders::temporary().context("Cannot make a temporary folder")?;
    let path = scratch.path().join("output");
    write(&path.to_string_lossy()).await?;
    io::copy(&mut fs::File::open(path)?, &mut io::stdout())?;
    print("")
}

#[derive(Args)]
pub struct PutCommand {
    #[command(flatten)]
    flags: TransferFlags,
    /// The files or folders here
    #[arg(required = true, value_hint = ValueHint::AnyPath)]
    local: Vec<PathBuf>,
    /// The file or drawer on the Amiga
    remote: String,
}

impl PutCommand {
    pub async fn run(&self, session: &mut CliSession) -> Result<()> {
        // Without this check, a forgotten destination would make the last local file the destination.
        let remote = &self.remote;
        ensure!(remote.contains(':'), "{remote} is not a path on the Amiga. End the command with one, such as RAM:.");
        let paths = self.local_paths()?;
        let remote = self.destination(session).await?;
        for local in paths {
            if Path::new(local).is_dir() {
                self.put_folder(session, local, &remote).await?;
            } else {
                self.put_file(session, local, &remote).await?;
            }
        }
        Ok(())
    }

    /// The local paths as text. Two with the same name are an error, since one would replace the other.
    fn local_paths(&self) -> Result<Vec<&str>> {
        let paths = self.local.iter().map(|local| local.to_str().with_context(|| not_utf8(local)));
        let paths = paths.collect::<Result<Vec<&str>>>()?;
        let mut names = HashSet::new();
        for name in self.local.iter().filter_map(|local| local.file_name()) {
            let name = name.to_string_lossy();
            let is_new = names.insert(name.to_lowercase());
            ensure!(is_new, "Two of the files would both be {name} on the Amiga. Rename one.");
        }
        Ok(paths)
    }

    /// The destination, ending with a separator if it is a drawer.
    async fn destination(&self, session: &mut CliSession) -> Result<String> {
        let mut remote = self.remote.clone();
        if !ends_with_separator(&remote) {
            match session.call(&self.flags.machine, &Stat { path: remote.clone() }).await {
                Ok(status) if status.entry.0.r#type == Kind::DIR => remote.push('/'),
                Err(error) if error.code != ErrorCode::NOT_FOUND => return Err(error.into()),
                _ => ensure!(self.local.len() == 1, "{remote} is not a drawer, so it cannot take several files."),
            }
        }
        Ok(remote)
    }

    /// As with cp, a folder goes into a drawer that exists, and `folder/.` means its contents.
    async fn put_folder(&self, session: &mut CliSession, local: &str, remote: &str) -> Result<()> {
        let is_contents = local.rsplit(std::path::is_separator).find(|part| !part.is_empty()) == Some(".");
        let mut drawer = remote.to_owned();
        if ends_with_separator(remote) && !is_contents && Path::new(local).file_name().is_some() {
            drawer += &amiga_name(local.as_ref(), self.flags.charset(session).await?);
        }
        self.flags.copy_tree(session, local, &drawer, MirrorDirection::TO_AMIGA).await?;

        let files = local_files(local.as_ref(), &[]).unwrap_or_default();
        for warning in files.iter().filter_map(|file| crlf_warning(&file.path)).take(MAX_CRLF_WARNINGS) {
            warn(warning);
        }
        Ok(())
    }

    async fn put_file(&self, session: &mut CliSession, local: &str, remote: &str) -> Result<()> {
        let request = UploadFile {
            local_path: local.into(),
            remote_path: remote.into(),
            verify: self.flags.verify,
            resume: self.flags.resume,
            ..UploadFile::default()
        };
        let done = session.call_tool(&self.flags.machine, &request).await?;
        if let Some(warning) = done.warning {
            warn(warning);
        }
        let summary = done.summary.0;
        print_or_ignore(&format!("{local} -> {}, {} bytes\n", printable(&summary.remote_path), summary.bytes_total));
        Ok(())
    }
}

fn not_utf8(local: &Path) -> String {
    format!(
        "The name {} is not UTF-8. Put the folder that holds it, which keeps its bytes, or rename it.",
        local.display()
    )
}

#[derive(Args)]
pub struct ShotCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// Only the window with this title, or a part of it
    #[arg(long, value_name = "TITLE")]
    window: Option<String>,
    /// The screen, 0 being the one in front
    #[arg(long, value_name = "N")]
    screen: Option<u32>,
    /// Shrink by this whole factor, up to 16
    #[arg(long, value_name = "N")]
    scale: Option<u32>,
    /// The PNG file or its folder, or - for standard output
    #[arg(default_value = "screenshot.png", value_hint = ValueHint::AnyPath)]
    file: String,
}

impl ShotCommand {
    pub async fn run(&self, session: &mut CliSession) -> Result<()> {
        save(&self.file, async |file| {
            let region =
                Region { window: self.window.clone(), screen_index: self.screen.unwrap_or(0), ..Region::default() };
            let request = screenshot::TakeScreenshot {
                region: Inline(region),
                scale: self.scale.unwrap_or(1),
                save_path: Some(file.into()),
                inline: false,
                ..Default::default()
            };
            let shot = session.call_tool(&self.machine, &request).await?;
            let picture = shot.picture.0;
            let saved_to = printable(&shot.saved_to.unwrap_or_default());
            Ok(format!("{saved_to}, {} x {} pixels\n", picture.width, picture.height))
        })
        .await
    }
}
