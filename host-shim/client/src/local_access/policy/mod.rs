//! The rules on which places of this computer are closed to MCP clients, and how `local_roots` changes that.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use protocol::{Error, ErrorCode, Result};

use super::spellings;
use crate::config::{self, DaemonLocation, HostConfig};
use crate::fleet::{Fleet, SIMULATED_DAEMON};

/// The folders of the home in which Windows and macOS keep what other systems keep in hidden folders.
const APPLICATION_FOLDERS: [&str; 2] = ["AppData", "Library"];
/// The folder that exposes the environment and the memory of the user's programs.
const PROCESSES: &str = "/proc";
/// How much of an unusable path an error quotes.
const MAX_SHOWN_CHARS: usize = 200;

/// The places that the rules are about, as the config and the environment spell them.
#[derive(Default)]
struct Places {
    home: Option<PathBuf>,
    /// Files that hold keys, or that decide what this program runs. Not even `local_roots` makes them accessible.
    own_files: Vec<PathBuf>,
    /// The files that QEMU opens. They are closed because a disk image can name any other file as its base,
    /// which the guest could then read.
    guest_files: Vec<PathBuf>,
    /// Folders of our state.
    own_folders: Vec<PathBuf>,
    /// `local_roots`, if it is set.
    roots: Option<Vec<PathBuf>>,
    /// The folders of suites and install media.
    sources: Vec<PathBuf>,
}

/// The closed and the allowed places.
/// Each is listed under all its spellings, so that it is recognised through links too.
pub struct Policy {
    homes: Vec<PathBuf>,
    own_files: Vec<PathBuf>,
    guest_files: Vec<PathBuf>,
    /// Places that are closed with all that is in them, each with the reason.
    closed: Vec<(PathBuf, ClosedReason)>,
    roots: Option<Vec<PathBuf>>,
    sources: Vec<PathBuf>,
}

/// Why a path is refused.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ClosedReason {
    OwnFile,
    GuestFile,
    OwnFolder,
    Hidden,
    Processes,
    OutsideRoots,
    HoldsClosedPlace,
}

impl Policy {
    pub fn of(fleet: &Fleet, guest_files: Vec<PathBuf>) -> Self {
        let settings = &fleet.settings;
        let mut places =
            Places { home: env::home_dir(), roots: settings.local_roots.clone(), guest_files, ..Places::default() };

        places.own_files.push(HostConfig::default_path());
        places.own_files.extend(settings.config_file.clone());
        places.own_files.extend(env::current_exe());
        places.own_files.extend(settings.qemu_binary.clone());
        places.own_folders.extend([config::state_folder(), settings.log_dir.clone(), fleet.archive.root().into()]);
        for target in fleet.targets() {
            // A Kyvos file holds QEMU's command line.
            places.own_files.extend(target.config.qemu.kyvos_file.clone());
            if let DaemonLocation::Simulated(Some(root)) = &target.config.daemon {
                places.own_folders.push(root.join(SIMULATED_DAEMON));
            }
        }
        places.sources.extend(settings.amiga_qemu_tests.clone());
        places.sources.extend(settings.install.sources_dir.clone().map(PathBuf::from));
        Self::new(&places)
    }

    fn new(places: &Places) -> Self {
        let homes = all_spellings(places.home.as_slice());
        let mut closed = vec![(PathBuf::from(PROCESSES), ClosedReason::Processes)];
        for folder in all_spellings(&places.own_folders) {
            closed.push((folder, ClosedReason::OwnFolder));
        }
        // A hidden entry may be a link, as dotfile managers make them. Then its target is just as private.
        for hidden in all_spellings(&places.home.as_deref().map(hidden_entries).unwrap_or_default()) {
            if !homes.iter().any(|home| is_within(home, &hidden)) {
                closed.push((hidden, ClosedReason::Hidden));
            }
        }
        Self {
            homes,
            own_files: all_spellings(&places.own_files),
            guest_files: all_spellings(&places.guest_files),
            closed,
            roots: places.roots.as_deref().map(all_spellings),
            sources: all_spellings(&places.sources),
        }
    }

    pub fn check(&self, path: &Path) -> Result<()> {
        self.check_for_qemu(path)?;
        let is_guest_file = |spelling: &PathBuf| self.guest_files.iter().any(|file| is_file_or_copy(spelling, file));
        if self.spellings_of(path)?.iter().any(is_guest_file) {
            return Err(ClosedReason::GuestFile.refusal(path));
        }
        Ok(())
    }

    pub fn check_for_qemu(&self, path: &Path) -> Result<()> {
        self.judge(&self.spellings_of(path)?, &[]).map_err(|reason| reason.refusal(path))
    }

    pub fn check_source(&self, path: &Path) -> Result<()> {
        self.judge(&self.spellings_of(path)?, &self.sources).map_err(|reason| reason.refusal(path))
    }

    pub fn check_tree(&self, folder: &Path) -> Result<()> {
        self.check(folder)?;
        let spellings = self.spellings_of(folder)?;
        let is_below = |place: &PathBuf| spellings.iter().any(|folder| is_within(place, folder));
        let mut closed = self.closed.iter().map(|(place, _)| place).filter(|place| is_below(place));
        if self.homes.iter().chain(&self.own_files).chain(&self.guest_files).any(is_below)
            || closed.any(|place| self.check(place).is_err())
        {
            return Err(ClosedReason::HoldsClosedPlace.refusal(folder));
        }
        Ok(())
    }

    /// All the ways in which a path is spelt on the way to its object. The last is the real path.
    fn spellings_of(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let mut spellings = spellings::of(path).map_err(|error| {
            let shown: String = path.to_string_lossy().chars().take(MAX_SHOWN_CHARS).collect();
            Error::new(ErrorCode::INVALID_PARAMS, format!("Cannot use {shown:?} on this computer: {error}"))
        })?;
        if let Some(alias) = spellings.last().and_then(|real| self.through_home(real)) {
            spellings.insert(0, alias);
        }
        Ok(spellings)
    }

    /// The usual spelling of a path that reaches the home by another name, as a second mount of its disk does.
    fn through_home(&self, real: &Path) -> Option<PathBuf> {
        let home = self.homes.last()?;
        let is_home = |folder: &&Path| folder.is_dir() && same_file::is_same_file(folder, home).unwrap_or(false);
        let rest = real.strip_prefix(real.ancestors().find(is_home)?).ok()?;
        Some(home.join(rest))
    }

    /// Decides whether a path with these spellings may be used. `further_roots` allow places as entries of
    /// `local_roots` do, but do not forbid what lies outside them.
    fn judge(&self, spellings: &[PathBuf], further_roots: &[PathBuf]) -> Result<(), ClosedReason> {
        let roots = || self.roots.iter().flatten().chain(further_roots);
        for path in spellings {
            if self.own_files.iter().any(|file| is_file_or_copy(path, file)) {
                return Err(ClosedReason::OwnFile);
            }
            for (place, reason) in self.closed_places_around(path) {
                // Only a root that is itself inside the closed place opens it.
                let is_opened = roots().any(|root| is_within(root, &place) && path.starts_with(root));
                if !is_opened {
                    return Err(reason);
                }
            }
        }
        let is_in_a_root = spellings.last().is_some_and(|real| roots().any(|root| real.starts_with(root)));
        if self.roots.is_some() && !is_in_a_root {
            return Err(ClosedReason::OutsideRoots);
        }
        Ok(())
    }

    /// The closed places that `path` is, or lies in.
    fn closed_places_around(&self, path: &Path) -> Vec<(PathBuf, ClosedReason)> {
        let mut places: Vec<_> = self.closed.iter().filter(|(place, _)| is_within(path, place)).cloned().collect();
        // This also finds the hidden entries that do not exist yet.
        for home in self.homes.iter().filter(|home| is_within(path, home)) {
            if let Some(name) = path.iter().nth(home.iter().count()).filter(|name| is_hidden_name(name)) {
                places.push((home.join(name), ClosedReason::Hidden));
            }
        }
        places
    }
}

impl ClosedReason {
    fn refusal(self, path: &Path) -> Error {
        const LOCAL_ROOTS_HINT: &str =
            "Use another place. Only the user can allow this one, with `local_roots` under [server]";
        let (what, hint) = match self {
            Self::OwnFile => ("is part of this server's own config or programs", "Only the user can reach it"),
            Self::GuestFile => {
                ("is a disk or another file of a guest", "Only the qemu_ tools and the user can reach it")
            }
            Self::OwnFolder => ("is in a folder where this server keeps its state", LOCAL_ROOTS_HINT),
            Self::Hidden => ("is among the hidden files and folders of the user's home", LOCAL_ROOTS_HINT),
            Self::Processes => ("shows the user's running programs", LOCAL_ROOTS_HINT),
            Self::OutsideRoots => ("is outside the folders of `local_roots`", LOCAL_ROOTS_HINT),
            Self::HoldsClosedPlace => {
                ("holds the user's home, this server's config or state, or a guest's files", "Use a folder of its own")
            }
        };
        let path = path.display().to_string();
        Error::new(ErrorCode::DENIED, format!("{path} {what}, so it is closed to MCP clients")).about(path).hint(hint)
    }
}

/// The spellings of all these paths, except those with `..`,
/// since a path that starts like one of them can lead anywhere.
fn all_spellings(paths: &[PathBuf]) -> Vec<PathBuf> {
    let all = paths.iter().flat_map(|path| spellings::of(path).unwrap_or_default());
    all.filter(|path| !path.components().any(|part| part == Component::ParentDir)).collect()
}

fn hidden_entries(home: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(home).into_iter().flatten().flatten();
    let hidden = entries.filter(|entry| is_hidden_name(&entry.file_name()) || has_hidden_attribute(entry));
    hidden.map(|entry| entry.path()).collect()
}

fn is_hidden_name(name: &OsStr) -> bool {
    let starts_with_dot = name.as_encoded_bytes().starts_with(b".") && name != "..";
    starts_with_dot || APPLICATION_FOLDERS.iter().any(|folder| is_same_name(name, folder.as_ref()))
}

#[cfg(windows)]
fn has_hidden_attribute(entry: &fs::DirEntry) -> bool {
    use std::os::windows::fs::MetadataExt;

    const FILE_ATTRIBUTE_HIDDEN: u32 = 2;
    entry.metadata().is_ok_and(|metadata| metadata.file_attributes() & FILE_ATTRIBUTE_HIDDEN != 0)
}

#[cfg(not(windows))]
fn has_hidden_attribute(_: &fs::DirEntry) -> bool {
    false
}

fn is_same_name(left: &OsStr, right: &OsStr) -> bool {
    if cfg!(any(windows, target_os = "macos")) {
        left.to_string_lossy().to_lowercase() == right.to_string_lossy().to_lowercase()
    } else {
        left == right
    }
}

/// Whether `path` is `folder` or lies below it, in any letter case where the system usually ignores that.
fn is_within(path: &Path, folder: &Path) -> bool {
    let mut names = path.iter();
    folder.iter().all(|expected| names.next().is_some_and(|name| is_same_name(name, expected)))
}

/// Whether `path` is `file`, or a copy beside it such as `config.toml.1.bak`.
fn is_file_or_copy(path: &Path, file: &Path) -> bool {
    let is_beside =
        path.iter().count() == file.iter().count() && file.parent().is_some_and(|folder| is_within(path, folder));
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_copy = || name_of(path).strip_prefix(&name_of(file)).is_some_and(|rest| rest.starts_with(['.', '~']));
    is_within(path, file) || (is_beside && is_copy())
}

#[cfg(all(test, unix))]
mod tests;
