//! Putting a complete temporary file in a file's place, so that the old content survives any failure.

use data_encoding::HEXLOWER;
use mcpd_core::dos_error::DosError;
use mcpd_core::path::Path;
use protocol::amiga::charset;
use protocol::amiga::protection::{self, EXDF_ARCHIVE, EXDF_NO_DELETE, EXDF_NO_WRITE};
use protocol::messages::fs::Entry;
use protocol::{Error, ErrorCode, Result};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::attributes::{drawer_and_name, quoted_name};
use super::exchange::Exchange;
use super::faults::{about_file, has_lost_the_link};
use super::files::{has_name, is_dos_error};

/// How the name of each temporary file starts.
pub const TEMPORARY_PREFIX: &str = ".fleet-";
/// Commands that show whether the shell runs several lines, and stops at a `Rename` that fails. Neither is documented.
pub const SHELL_PROBE: [&str; 3] = ["Echo started", "Rename .fleet-absent .fleet-absent.new QUIET", "Echo continued"];
/// What a swap's script prints once the new content is in place.
const SWAPPED: &str = "swapped";
const SCRIPT_TIMEOUT_S: u32 = 3600;
/// How many replaced versions of a file may remain because programs have them open.
const MAX_OPEN_OLD_VERSIONS: u32 = 100;

/// Whether this output of [`SHELL_PROBE`] comes from a shell that can be trusted with a swap.
pub fn stops_at_failure(probe_output: &str) -> bool {
    has_line(probe_output, "started") && !probe_output.contains("continued")
}

fn has_line(output: &str, wanted: &str) -> bool {
    output.lines().any(|line| line == wanted)
}

/// A file, and the temporary files that its replacement uses. Their names are short enough for the oldest file systems.
pub struct ReplacementPaths {
    pub file: Path,
    /// Holds the new content until the swap.
    pub new: Path,
    /// Holds the old content during the swap.
    old: Path,
}

impl ReplacementPaths {
    pub fn of(file: Path) -> Result<Self> {
        let (drawer, name) = file.split().ok_or_else(|| DosError::OBJECT_WRONG_TYPE.while_trying("write", &file))?;
        let folded: Vec<u8> = name.iter().copied().map(charset::fold).collect();
        let name_hash = HEXLOWER.encode(&Sha256::digest(folded)[..8]);
        let [new, old] =
            ["new", "old"].map(|ending| drawer.join(format!("{TEMPORARY_PREFIX}{name_hash}.{ending}").as_bytes()));
        Ok(Self { file, new, old })
    }

    /// Rewrites an error about a temporary file as one about the file itself.
    pub fn about_target(&self, error: Error) -> Error {
        let file = self.file.to_string();
        match error.dos_error {
            Some(number) => about_file(DosError(number), "write", &file),
            None => Error { message: error.message.replace(&self.new.to_string(), &file), ..error.about(file) },
        }
    }

    /// The error for a swap whose outcome is not known.
    fn cut_short(&self, cause: &Error) -> Error {
        let Self { file, old, .. } = self;
        Error::may_have_run(&format!("the replacement was cut short. {}", cause.message))
            .hint(format!("If {file} is missing, its old content is {old}"))
    }
}

impl Exchange<'_> {
    /// Flushes the volume that a file is on.
    pub async fn sync(&self, file: &Path) -> Result<()> {
        self.sync_drawer(&file.split().map_or_else(|| file.root(), |(drawer, _)| drawer)).await
    }

    /// Flushes a drawer's volume, if the daemon can. `RAM:` needs none, but a drawer in it may be a link to a disk.
    pub async fn sync_drawer(&self, drawer: &Path) -> Result<()> {
        if !self.daemon.has("fs.sync") || drawer.is_same(&Path::from_bytes(b"RAM:")) {
            return Ok(());
        }
        let request = json!({"path": drawer.to_string()});
        // This call cannot be cancelled, so that a swap never stops halfway.
        self.pool.lease_for_long().await?.ask_without_timeout("fs.sync", &request).await.map(drop)
    }

    /// Like [`Self::swap`], but in a single call where the shell can do it. The file must exist and be no link, and
    /// the shell must be one that [`stops_at_failure`], or a failed rename would be followed by the deletion.
    pub async fn swap_by_script(&self, paths: &ReplacementPaths, bits: u32) -> Result<()> {
        let Some(file) = quoted_name(&paths.file) else { return self.swap(paths, bits, false).await };
        let [(drawer, new), (_, old)] = [&paths.new, &paths.old].map(drawer_and_name);
        let letters = protection::letters(bits).replace('-', "");
        // The pattern also covers the numbered old versions.
        let script = [
            format!("Protect {new} {letters}"),
            format!("Rename {file} {old} QUIET"),
            format!("Rename {new} {file} QUIET"),
            format!("Echo {SWAPPED}"),
            format!("Delete {old}#? QUIET"),
        ];
        let request = json!({"command": script.join("\n"), "cwd": drawer, "timeout_s": SCRIPT_TIMEOUT_S});

        self.sync(&paths.file).await?;
        let outcome = self.pool.lease_for_long().await?.ask_without_timeout("exec.cmd", &request).await;
        let ran = match outcome {
            // The script may still be running, so its files are left alone.
            Err(error) if has_lost_the_link(&error) => return Err(paths.cut_short(&error)),
            outcome => outcome.unwrap_or_default(),
        };
        let output = ran["output"].as_str().unwrap_or_default().trim();
        if output == SWAPPED && ran["exit_code"] == 0 {
            return Ok(());
        }
        self.finish_script(paths, bits, output).await
    }

    /// Goes on with single calls from where a swap's script has stopped. Those can say what is wrong.
    async fn finish_script(&self, paths: &ReplacementPaths, bits: u32, output: &str) -> Result<()> {
        let cut_short = |error: Error| paths.cut_short(&error);
        if self.entry(&paths.new).await.map_err(cut_short)?.is_some() {
            return self.swap(paths, bits, false).await;
        }
        self.recover(paths).await.map_err(cut_short)?;
        if !has_line(output, SWAPPED) {
            let message = format!("Its temporary file has gone, and the shell printed {output:?}");
            return Err(cut_short(Error::new(ErrorCode::FAILED, message)));
        }
        // `Protect` may have failed with a mere warning, which stops no script.
        self.set_bits(&paths.file, bits).await
    }

    /// Gives the temporary file these bits, and puts it in the file's place. After a failure it restores the old
    /// content. With `force`, it also replaces a protected file. The caller flushes the volume afterwards.
    pub async fn swap(&self, paths: &ReplacementPaths, bits: u32, force: bool) -> Result<()> {
        // Renaming clears the archive bit, and the other two would keep a failed swap from deleting its file.
        let early_bits = bits & !(EXDF_ARCHIVE | EXDF_NO_WRITE | EXDF_NO_DELETE);
        let swapped = async {
            self.set_bits(&paths.new, early_bits).await?;
            self.rename_into_place(paths, force).await
        };
        if let Err(error) = swapped.await {
            self.recover(paths).await.map_err(|_| paths.cut_short(&error))?;
            let _ = self.remove(&paths.new).await;
            return Err(paths.about_target(error));
        }
        if bits == early_bits { Ok(()) } else { self.set_bits(&paths.file, bits).await }
    }

    /// Renames the file to `old` and `new` to the file, and then deletes `old`.
    async fn rename_into_place(&self, paths: &ReplacementPaths, force: bool) -> Result<()> {
        let ReplacementPaths { file, new, old } = paths;
        if self.recover(paths).await?.is_none() {
            return self.move_to(new, file).await;
        }
        self.sync(file).await?;
        self.move_to(file, old).await?;
        self.refuse_link(paths).await?;
        self.move_to(new, file).await?;
        if force {
            self.set_bits(old, 0).await?;
        }
        match self.discard_old(paths).await {
            // The old file turns out to be protected, so take the new one out of its place again.
            Err(error) if is_dos_error(&error, DosError::DELETE_PROTECTED) => {
                self.move_to(file, new).await?;
                Err(error)
            }
            outcome => outcome,
        }
    }

    /// Fails if what has just been renamed to `old` is a link. This wire shows no links, but a rename moves the link
    /// itself while `fs.stat` follows it, so a link still reports the name of its file.
    async fn refuse_link(&self, ReplacementPaths { file, old, .. }: &ReplacementPaths) -> Result<()> {
        let reported = self.entry(old).await?.map(|entry| entry.name);
        let Some(name) = reported.filter(|name| !has_name(old, name)) else { return Ok(()) };
        let message = format!("{file} is a link to a file named {name}, and this wire cannot write through a link");
        Err(Error::new(ErrorCode::NOT_CAPABLE, message)
            .hint("Nothing was changed. Write to that file by its own path, or install our MCPd and pair with it"))
    }

    /// Finishes or undoes a swap that was interrupted. Returns the file's entry, or `None` if there is no such file.
    async fn recover(&self, paths: &ReplacementPaths) -> Result<Option<Entry>> {
        match (self.entry(&paths.file).await?, self.entry(&paths.old).await?) {
            (file, None) => Ok(file),
            (None, old) => self.move_to(&paths.old, &paths.file).await.map(|()| old),
            // In a multi-assign the name can be that of a file in a later drawer, which List does not see.
            (_, old) if self.attributes(&paths.file).await.is_err() => {
                self.move_to(&paths.old, &paths.file).await.map(|()| old)
            }
            (file, Some(_)) => {
                let _ = self.set_bits(&paths.old, 0).await;
                self.discard_old(paths).await.map(|()| file)
            }
        }
    }

    /// Deletes `old`. If a program has it open, it is renamed with a number instead, and is then never restored.
    /// Earlier numbered versions that have been closed since are deleted.
    async fn discard_old(&self, paths: &ReplacementPaths) -> Result<()> {
        let mut removed = self.remove(&paths.old).await;
        for number in 0..MAX_OPEN_OLD_VERSIONS {
            let numbered = Path::from_bytes(&[paths.old.as_bytes(), format!("{number:02}").as_bytes()].concat());
            let earlier = self.remove(&numbered).await;
            if earlier.as_ref().is_err_and(|error| is_dos_error(error, DosError::OBJECT_IN_USE)) {
                continue;
            }
            if removed.as_ref().is_err_and(|error| is_dos_error(error, DosError::OBJECT_IN_USE)) {
                removed = self.move_to(&paths.old, &numbered).await;
            }
            if earlier.is_err() {
                break;
            }
        }
        removed
    }
}
