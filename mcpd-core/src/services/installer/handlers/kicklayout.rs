//! Reading, replacing and patching a volume's Kicklayout, with backups.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::messages::installer::{
    Addition, Kicklayout, KicklayoutPatched, KicklayoutWritten, PatchKicklayout, ReadKicklayout, Substituted,
    Substitution, WriteKicklayout,
};
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::{DosError, Explain};
use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::Files;
use crate::runtime::files;
use crate::runtime::files::replace::{FileAttributes, Replacement};
use crate::runtime::worker::Context;
use crate::services::fs::access::Guard;
use crate::services::installer::Destination;
use crate::services::installer::kicklayout::{self, Keyword};

const PATH: &str = "Kickstart/Kicklayout";
const MAX_SUFFIX_BYTES: usize = 16;
const MAX_WARNINGS: usize = 20;

/// The Kicklayout file of a volume.
struct KicklayoutFile {
    destination: Destination,
    /// Its resolved path.
    real: Path,
    /// Its path with the volume as the caller spelt it, for replies.
    shown: String,
}

pub fn read_kicklayout(context: &mut Context<'_>, request: ReadKicklayout) -> Result<Kicklayout> {
    let layout = KicklayoutFile::find(context.os, request.dest_volume)?;
    context.lock_for_reading(core::slice::from_ref(&layout.real))?;
    let bytes = layout.read(context.os)?;
    let content = text::decode(&bytes);
    let size = bytes.len() as u32;
    let warnings = layout.warnings(context.os, &bytes);
    Ok(Kicklayout { dest_volume: layout.destination.name, path: layout.shown, content, size, warnings })
}

pub fn write_kicklayout(context: &mut Context<'_>, request: WriteKicklayout) -> Result<KicklayoutWritten> {
    let os = context.os;
    let new = text::encode("content", request.content.trim_start_matches('\u{FEFF}'))?;
    if new.trim_ascii().is_empty() {
        return Err(Error::invalid("content", "An empty Kicklayout would not boot").hint("Give the file's whole text"));
    }
    let layout = KicklayoutFile::find(os, request.dest_volume)?;
    context.claim(&layout.real)?;
    let is_there = os.examine(&layout.real).found().or_cannot("examine", &layout.real)?.is_some();
    let old = if is_there { Some(layout.read(os)?) } else { None };
    context.begin_swap();
    layout.store(os, old.as_deref(), &new, request.backup_suffix, false)
}

pub fn patch_kicklayout(context: &mut Context<'_>, request: PatchKicklayout) -> Result<KicklayoutPatched> {
    let additions = request.add_modules.unwrap_or_default();
    let substitutions = request.replace_text.unwrap_or_default();
    if additions.len() + substitutions.len() > limits::KICKLAYOUT_EDITS {
        let message = format!("One call can make at most {} edits", limits::KICKLAYOUT_EDITS);
        return Err(Error::invalid("add_modules", message).hint("Use installer_write_kicklayout"));
    }
    let os = context.os;
    let layout = KicklayoutFile::find(os, request.dest_volume)?;
    context.claim(&layout.real)?;
    let old = layout.read(os)?;

    let mut new = old.clone();
    let mut patched = KicklayoutPatched::default();
    for addition in additions {
        add(&mut new, addition, &mut patched)?;
    }
    for substitution in substitutions {
        substitute(&mut new, substitution, &mut patched)?;
    }
    let can_boot = |text: &[u8]| kicklayout::lines(text).iter().any(|line| line.keyword == Keyword::Exec);
    if !can_boot(&new) && can_boot(&old) {
        let error = Error::invalid("replace_text", "That would leave no EXEC line, and the system would not boot");
        return Err(error.hint("Nothing was changed. Replace less"));
    }

    context.begin_swap();
    let KicklayoutWritten { dest_volume, path, bytes_written, backup_path, warnings } =
        layout.store(os, Some(&old), &new, request.backup_suffix, true)?;
    patched.warnings.extend(warnings);
    Ok(KicklayoutPatched { dest_volume, path, changed: new != old, bytes_written, backup_path, ..patched })
}

/// Applies one entry of `add_modules` to the text, and records the result in `patched`.
fn add(layout: &mut Vec<u8>, addition: Addition, patched: &mut KicklayoutPatched) -> Result<()> {
    check_range("modules", addition.modules.len(), 0..=limits::KICKLAYOUT_EDITS)?;
    let modules = addition.modules.iter().map(|path| text::encode("modules", path)).collect::<Result<Vec<_>>>()?;
    let before = addition.before.as_deref().map(str::trim).filter(|before| !before.is_empty());
    let before = before.map(|before| text::encode("before", before)).transpose()?;
    let label = text::encode("label", &addition.label)?;
    let (edited, count) = kicklayout::add_modules(layout, &modules, &label, before.as_deref())?;
    if let Some(before) = before
        && let Some(late) = modules.iter().find(|module| kicklayout::comes_after(&edited, module, &before))
    {
        let [late, before] = [late, &before].map(|path| text::decode(path));
        patched.warnings.push(format!("{late} is there already, but after {before}, and was not moved"));
    }
    *layout = edited;
    patched.modules_added += count;
    if count > 0 {
        patched.labels_applied.push(addition.label);
    }
    Ok(())
}

/// Applies one entry of `replace_text` to the text, and records the result in `patched`.
fn substitute(
    layout: &mut Vec<u8>,
    Substitution { old, new }: Substitution,
    patched: &mut KicklayoutPatched,
) -> Result<()> {
    let (from, to) = (text::encode("old", &old)?, text::encode("new", &new)?);
    if from.is_empty() {
        return Err(Error::invalid("old", "The text to replace is empty").hint("Give it as the Kicklayout has it"));
    }
    // Check the new length before building the text, which could otherwise be huge.
    let (rest, count) = kicklayout::replace(layout, &from, b"");
    kicklayout::check_length(rest.len() as u64 + u64::from(count) * to.len() as u64)?;
    *layout = kicklayout::replace(layout, &from, &to).0;
    patched.replacements_done += count;
    patched.replacements.push(Substituted { old, new, count });
    Ok(())
}

impl KicklayoutFile {
    fn find(files: &dyn Files, volume: Option<String>) -> Result<Self> {
        let destination = Destination::find(files, volume.as_deref())?;
        let shown = format!("{}{PATH}", destination.name);
        let real = Guard::new(files)?.admit_file(files, &Path::parse("dest_volume", &shown)?, &shown)?;
        Ok(Self { destination, real, shown })
    }

    fn read(&self, files: &dyn Files) -> Result<Vec<u8>> {
        files::read_whole(files, &self.real, limits::KICKLAYOUT)
    }

    /// Lists what could keep this text from booting: no EXEC line, trailing comments and missing files.
    fn warnings(&self, files: &dyn Files, layout: &[u8]) -> Vec<String> {
        let lines = kicklayout::lines(layout);
        let mut warnings = Vec::new();
        if !lines.iter().any(|line| line.keyword == Keyword::Exec) {
            warnings.push("There is no EXEC line".into());
        }
        if let Some(line) = lines.iter().find(|line| line.has_comment && line.keyword != Keyword::Label) {
            let path = text::decode(line.argument);
            warnings.push(format!("BBoot cannot boot this: it takes the comment after {path} for a part of the name"));
        }
        for path in lines.iter().filter(|line| line.keyword != Keyword::Label).map(|line| line.argument) {
            // A path with a colon counts as missing, since a boot loader knows neither devices nor assigns.
            let exists = || {
                !path.contains(&b':') && files.examine(&self.destination.at(path)).is_ok_and(|info| !info.is_drawer())
            };
            if warnings.len() == MAX_WARNINGS {
                warnings.push("The paths after that were not checked".into());
                break;
            }
            if exists() {
                continue;
            }
            let warning = format!("{} does not exist on {}", text::decode(path), self.destination.name);
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        warnings
    }

    /// Writes `new` unless it equals `old`. With a `suffix`, the old text is first saved as a backup.
    fn store(
        self,
        files: &dyn Files,
        old: Option<&[u8]>,
        new: &[u8],
        suffix: Option<String>,
        keeps_date: bool,
    ) -> Result<KicklayoutWritten> {
        let suffix = suffix.unwrap_or_default();
        if suffix.len() > MAX_SUFFIX_BYTES
            || suffix.contains(|character: char| character.is_control() || "/:".contains(character))
        {
            let message = format!("A suffix has at most {MAX_SUFFIX_BYTES} characters, and no slash or colon");
            return Err(Error::invalid("backup_suffix", message).hint("Give one like .bak"));
        }
        let warnings = self.warnings(files, new);
        let mut backup_path = None;
        let is_changed = old != Some(new);
        if is_changed {
            // Write the new text first, so that a full disk or a protected file fails before any backup is renamed.
            let replacement = prepared(files, &self.real, new)?;
            let mut attributes = replacement.inherited();
            if let Some(old) = old {
                let own = FileAttributes::of(&files.examine(&self.real).or_cannot("examine", &self.real)?);
                attributes.date = if keeps_date { own.date } else { None };
                if !suffix.is_empty() {
                    backup_path = Some(self.back_up(files, old, &own, &suffix)?);
                }
            }
            replacement.commit(&attributes)?;
        }
        let bytes_written = if is_changed { new.len() as u32 } else { 0 };
        Ok(KicklayoutWritten {
            dest_volume: self.destination.name,
            path: self.shown,
            bytes_written,
            backup_path,
            warnings,
        })
    }

    /// Saves `old` as a backup and returns its path. An earlier backup is renamed to the first free number, never
    /// overwritten, since we cannot know which version last booted.
    fn back_up(&self, files: &dyn Files, old: &[u8], attributes: &FileAttributes, suffix: &str) -> Result<String> {
        let named = |ending: &str| Path::parse("backup_suffix", &format!("{}{suffix}{ending}", self.shown));
        let backup = named("")?;
        let guard = Guard::new(files)?;
        for number in 1..=limits::KICKLAYOUT_BACKUPS {
            let older = named(&format!(".{number}"))?;
            guard.admit_name(files, &backup)?;
            guard.admit_name(files, &older)?;
            match files.rename(&backup, &older).found() {
                Err(DosError::OBJECT_EXISTS) => continue,
                renamed => renamed.or_cannot("rename", &backup)?,
            };
            prepared(files, &guard.admit(files, &backup)?, old)?.commit(attributes)?;
            return Ok(backup.to_string());
        }
        let message = format!("{} has {} older backups, which is the limit", self.shown, limits::KICKLAYOUT_BACKUPS);
        Err(Error::new(ErrorCode::FAILED, message).hint("Delete some, or give another backup_suffix"))
    }
}

/// Writes `bytes` as a replacement for the file, which takes effect when it is committed.
fn prepared<'a>(files: &'a dyn Files, real: &Path, bytes: &[u8]) -> Result<Replacement<'a>> {
    let replacement = Replacement::begin(files, real)?;
    let mut file = replacement.create()?;
    file.write(bytes).and_then(|()| file.close()).or_cannot("write", real)?;
    Ok(replacement)
}
