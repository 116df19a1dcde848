//! The `fs` methods over the legacy wire, other than reading and writing.
//!
//! The original runs a recursive delete and a copy through the shell, where a name can act as a pattern. So this host
//! deletes trees itself, and refuses to copy names that have special characters.

use std::collections::HashSet;

use mcpd_core::dos_error::DosError;
use mcpd_core::limits;
use mcpd_core::path::Path;
use protocol::amiga::protection;
use protocol::messages::exec::Run;
use protocol::messages::fs::{
    Copied, Copy, Delete, Deleted, Done, Entry, Hash, Hashed, Kind, List, Listing, MakeDir, Protect, Protected, Rename,
    Renamed, Stat, Status,
};
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result, tree};
use serde_json::{Value, json};

use super::exchange::{Exchange, no_undo};
use super::faults::has_lost_the_link;
use super::replies;

/// The characters that the shell or a pattern would act on, even inside quotes.
pub const SHELL_SPECIALS: &str = "#?*()|~[]%'\"$`";
/// The limit on a copy's two paths together. The original's command line has room for 1023 characters.
const MAX_COPY_PATHS_LENGTH: usize = 990;
const COPY_TIMEOUT: Millis = Millis(24 * 3_600_000);

/// Parses a path by our daemon's rules. The original would take an extra slash to mean the parent drawer.
pub fn parse_path(parameter: &str, text: &str) -> Result<Path> {
    Path::parse(parameter, text)
}

/// Parses a path that is to be created or changed, and refuses the daemon's gate files.
/// Those are recognised by name, since the host cannot compare AmigaDOS locks.
pub fn parse_writable_path(parameter: &str, text: &str) -> Result<Path> {
    let path = parse_path(parameter, text)?;
    if path.split().is_some_and(|(_, name)| is_gate(name)) {
        let message = format!("{path} has the name of one of the daemon's gates");
        return Err(Error::new(ErrorCode::DENIED, message).about(text).hint("Change those on the Amiga itself"));
    }
    Ok(path)
}

pub fn is_gate(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"ENABLE-INPUT") || name.eq_ignore_ascii_case(b"ENABLE-LEGACY")
}

/// Whether the path ends in this name, in any letter case.
pub fn has_name(path: &Path, name: &str) -> bool {
    path.split().is_some_and(|(drawer, _)| child_path(&drawer, name).is_same(path))
}

pub fn child_path(drawer: &Path, name: &str) -> Path {
    drawer.join(mcpd_core::text::encode_for_display(name).as_bytes())
}

/// The whole path of something below the root of a tree.
pub fn path_below(root: &str, relative: &str) -> Result<Path> {
    parse_path("path", &tree::join(root, relative))
}

pub fn is_dos_error(error: &Error, dos_error: DosError) -> bool {
    error.dos_error == Some(dos_error.0)
}

/// Converts `YY-Mon-DD HH:MM:SS` to ISO 8601. An Amiga's calendar begins in 1978.
pub fn iso_date(text: &str) -> Option<String> {
    let century = if text.get(..2)? < "78" { "20" } else { "19" };
    let date = jiff::civil::DateTime::strptime("%Y-%b-%d %H:%M:%S", format!("{century}{text}")).ok()?;
    Some(date.to_string())
}

pub fn entries_of(listing: &Value) -> impl Iterator<Item = Entry> {
    listing.as_array().into_iter().flatten().map(replies::typed)
}

impl Exchange<'_> {
    pub async fn list(&self, List { path, recursive, max_depth, offset, limit }: List) -> Result<Listing> {
        if !(1..=limits::PAGE_ENTRIES).contains(&limit) {
            return Err(Error::invalid("limit", format!("`limit` must be from 1 to {}", limits::PAGE_ENTRIES)));
        }
        // One more level shows whether the listing is cut. At the daemon's last level any drawer may have contents.
        let depth = max_depth.clamp(1, limits::LEGACY_LIST_DEPTH);
        let asked_depth = limits::LEGACY_LIST_DEPTH.min(depth + 1);
        let request =
            json!({"path": parse_path("path", &path)?.to_string(), "recursive": recursive, "max_depth": asked_depth});
        let all = self.ask_without_timeout("fs.list", request).await?;

        let level = |entry: &Entry| entry.name.split('/').count() as u32;
        let (shown, deeper): (Vec<Entry>, Vec<Entry>) = entries_of(&all).partition(|entry| level(entry) <= depth);
        // The number of drawers whose contents are left out.
        let too_deep = if asked_depth > depth {
            deeper.iter().map(|entry| tree::split(&entry.name).0).collect::<HashSet<_>>().len()
        } else {
            shown.iter().filter(|entry| entry.r#type == Kind::DIR && level(entry) == depth).count()
        } as u64;

        let mut rest = shown.into_iter().skip(offset.try_into().unwrap_or(usize::MAX));
        let entries = rest.by_ref().take(limit as usize).collect();
        let next_offset = rest.next().map(|_| offset + u64::from(limit));
        Ok(Listing { path, entries, truncated: next_offset.is_some() || too_deep > 0, next_offset, too_deep })
    }

    pub async fn stat(&self, request: Stat) -> Result<Status> {
        let mut status: Status =
            self.ask_for("fs.stat", json!({"path": parse_path("path", &request.path)?.to_string()})).await?;
        status.entry.0.modified_iso = status.modified.as_deref().and_then(iso_date);
        Ok(status)
    }

    /// The entry of a file or drawer, or `None` if there is no such object.
    pub async fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        match self.stat(Stat { path: path.to_string() }).await {
            Err(error) if error.dos_error.is_some_and(|number| DosError(number).is_not_found()) => Ok(None),
            status => Ok(Some(status?.entry.0)),
        }
    }

    pub async fn remove(&self, path: &Path) -> Result<()> {
        self.ask("fs.delete", json!({"path": path.to_string()})).await.map(drop)
    }

    pub async fn move_to(&self, from: &Path, to: &Path) -> Result<()> {
        self.ask("fs.rename", json!({"src": from.to_string(), "dst": to.to_string()})).await.map(drop)
    }

    /// Sets protection bits. Some file systems have none, so a failure to set the default ones is ignored.
    pub async fn set_bits(&self, path: &Path, bits: u32) -> Result<()> {
        match self.ask("fs.protect", json!({"path": path.to_string(), "bits": bits})).await {
            Err(error) if bits != 0 || has_lost_the_link(&error) => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn delete(&self, request: Delete) -> Result<Deleted> {
        let top = parse_writable_path("path", &request.path)?;
        if top.is_root() {
            return Err(Error::invalid("path", format!("{top} is a volume or an assign")).hint("Name something in it"));
        }
        let mut deleted = 0;
        self.delete_tree(top, request.recursive, &mut deleted).await.map_err(|mut error| {
            if deleted > 0 {
                error.message += &format!("; {deleted} other objects were deleted before that");
            }
            error
        })?;
        Ok(Deleted { path: request.path, ok: true, deleted, undo: no_undo() })
    }

    /// Deletes an object, and counts in `deleted`.
    /// A drawer is entered only after a plain delete has found it not empty.
    /// So a link is deleted itself, and never followed.
    async fn delete_tree(&self, top: Path, recursive: bool, deleted: &mut u64) -> Result<()> {
        let mut pending = vec![(top, recursive)];
        while let Some((path, may_enter)) = pending.pop() {
            self.check_cancel()?;
            match self.remove(&path).await {
                Err(error) if may_enter && is_dos_error(&error, DosError::DIRECTORY_NOT_EMPTY) => {
                    let listing = self.ask_without_timeout("fs.list", json!({"path": path.to_string()})).await?;
                    let mut children = Vec::new();
                    for entry in entries_of(&listing) {
                        children.push(parse_path("path", &child_path(&path, &entry.name).to_string())?);
                    }
                    // The drawer is tried once more, after its contents.
                    pending.push((path, false));
                    pending.extend(children.into_iter().map(|child| (child, true)));
                }
                Err(error) => return Err(error),
                Ok(()) => *deleted += 1,
            }
            self.watcher.report(*deleted, None);
        }
        Ok(())
    }

    pub async fn makedir(&self, request: MakeDir) -> Result<Done> {
        let mut missing = vec![parse_writable_path("path", &request.path)?];
        // With `parents`, walk up to the first drawer that exists.
        while request.parents
            && let Some(path) = missing.last()
        {
            match (self.entry(path).await?, path.split()) {
                (Some(Entry { r#type: Kind::DIR, .. }), _) => {
                    missing.pop();
                    break;
                }
                (None, Some((parent, _))) => missing.push(parent),
                _ => break,
            }
        }
        for path in missing.iter().rev() {
            self.ask("fs.makedir", json!({"path": path.to_string()})).await?;
        }
        Ok(Done { path: request.path, ok: true })
    }

    pub async fn rename(&self, Rename { src, dst }: Rename) -> Result<Renamed> {
        self.move_to(&parse_writable_path("src", &src)?, &parse_writable_path("dst", &dst)?).await?;
        Ok(Renamed { src, dst, ok: true })
    }

    pub async fn protect(&self, Protect { path, bits }: Protect) -> Result<Protected> {
        self.ask("fs.protect", json!({"path": parse_writable_path("path", &path)?.to_string(), "bits": bits})).await?;
        Ok(Protected { path, bits, ok: true, protection: protection::letters(bits) })
    }

    pub async fn copy(&self, Copy { src, dst, .. }: Copy) -> Result<Copied> {
        let (from, to) = (parse_path("src", &src)?, parse_writable_path("dst", &dst)?);
        let paths = format!("{from}{to}");
        if !self.daemon.is_ours
            && (paths.contains(|character| SHELL_SPECIALS.contains(character)) || paths.len() > MAX_COPY_PATHS_LENGTH)
        {
            return Err(self.daemon.lacks(&format!(
                "copies with the shell, so it can copy no long name, and no name with any of {SHELL_SPECIALS}"
            )));
        }
        let source = self.stat(Stat { path: src.clone() }).await?.entry.0;
        let is_file = source.r#type == Kind::FILE;
        if to.is_within(&from) || (is_file && parse_writable_path("src", &src)?.is_same(&child_path(&to, &source.name)))
        {
            return Err(Error::invalid("dst", format!("{dst} is {src}, or lies in it")).hint("Choose another place"));
        }

        let copied = if is_file || self.daemon.is_ours {
            let request = json!({"src": from.to_string(), "dst": to.to_string()});
            replies::typed(&self.ask_without_timeout("fs.copy", request).await?)
        } else {
            // The original's `fs.copy` would leave out the drawers inside.
            let args = [&from.to_string(), &to.to_string(), "ALL", "CLONE", "QUIET"].map(String::from).into();
            let ran = self
                .cmd(Run { command: "Copy".into(), args: Some(args), timeout_s: COPY_TIMEOUT, ..Run::default() })
                .await?;
            if ran.job.0.exit_code != Some(0) {
                return Err(Error::new(ErrorCode::FAILED, format!("Copy failed: {}", ran.output.trim())).about(src));
            }
            Copied::default()
        };

        let files: Vec<Entry> = match is_file {
            true => vec![source],
            false => {
                let request =
                    json!({"path": from.to_string(), "recursive": true, "max_depth": limits::LEGACY_LIST_DEPTH});
                let listing = self.ask_without_timeout("fs.list", request).await.unwrap_or_default();
                entries_of(&listing).filter(|entry| entry.r#type == Kind::FILE).collect()
            }
        };
        Ok(Copied {
            undo: no_undo(),
            src,
            dst,
            ok: true,
            files: files.len() as u64,
            bytes: files.iter().map(|file| file.size).sum(),
            ..copied
        })
    }

    pub async fn hash(&self, Hash { path, algo, length }: Hash) -> Result<Hashed> {
        if let Some(length) = length
            && length < self.stat(Stat { path: path.clone() }).await?.entry.0.size
        {
            return Err(self.daemon.lacks("hashes only whole files").about("length"));
        }
        let request = json!({"path": parse_path("path", &path)?.to_string(), "algo": algo.to_lowercase()});
        Ok(Hashed { path, ..replies::typed(&self.ask_without_timeout("fs.hash", request).await?) })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_year_of_two_digits_lies_in_the_amigas_time() {
        let dates = ["78-Jan-01 00:00:00", "26-Dec-25 18:30:07", "26-Foo-25 18:30:07", "é"].map(super::iso_date);
        assert_eq!(dates, [Some("1978-01-01T00:00:00".into()), Some("2026-12-25T18:30:07".into()), None, None]);
    }
}
