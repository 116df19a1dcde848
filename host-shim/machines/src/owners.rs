//! Which target owns a name under `archive_root` or `log_dir`.
//!
//! Configs share those folders, and two of them may give different machines the same name. The first target to use a
//! name keeps its files under `NAME`, the next under `NAME@2`, and so on. `owners/NAME/NUMBER.json` says whose each is.
//! A target finds its number again by the path of its config file, or else by a hash of the machine's description. So
//! editing or moving a config loses nothing, and two configs of one machine share its files.

use std::fs;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;

use data_encoding::HEXLOWER;
use fleet_client::config::{self, DaemonLocation};
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::private_folders;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const VERSION: u64 = 1;
/// How often a claim is tried again when another process has just taken the number.
const MAX_ATTEMPTS: usize = 10;

/// A target's cached file name suffixes: empty for the first owner of its name, and `@N` for the others.
#[derive(Default)]
struct Suffixes {
    archive: OnceLock<String>,
    cables: OnceLock<String>,
}

/// The name of a target's folders under `archive_root`. `may_be_first` says whether the target may take number 1, and
/// with it any existing files that have no recorded owner.
pub fn archive_name(fleet: &Fleet, target: &FleetTarget, may_be_first: impl Fn() -> bool) -> String {
    let suffix = target.state::<Suffixes>().archive.get_or_init(|| {
        suffix(fleet, target, &fleet.settings.archive_root, &describe_machine(&target.config), may_be_first)
    });
    target.folder_name() + suffix
}

/// The suffix after a target's name in the names of its serial files, which are in `folder`.
pub fn cable_suffix<'a>(fleet: &Fleet, target: &'a FleetTarget, folder: &Path) -> &'a str {
    let cables = &target.config.serial;
    let may_be_first = || cables.uboot.is_some() || cables.mcu.is_some();
    target
        .state::<Suffixes>()
        .cables
        .get_or_init(|| suffix(fleet, target, folder, &describe_cables(&target.config), may_be_first))
}

fn describe_cables(target: &config::TargetConfig) -> Value {
    json!([&target.serial.uboot, &target.serial.mcu].map(|port| port.as_ref().map(|port| &port.name)))
}

/// The parts of a target's config that distinguish one machine from another.
fn describe_machine(target: &config::TargetConfig) -> Value {
    let whole = |path: &Path| path::absolute(path).unwrap_or_else(|_| path.into()).display().to_string();
    let daemon = match &target.daemon {
        DaemonLocation::None => None,
        DaemonLocation::Remote(channel) => Some(channel.endpoint.clone()),
        DaemonLocation::Simulated(root) => root.as_deref().map(whole),
    };
    let guest = &target.qemu;
    let files: Vec<String> = guest.kyvos_file.as_deref().into_iter().chain(guest.files()).map(whole).collect();
    json!([target.kind, target.machine, daemon, files, guest.extra_args, guest.qmp, guest.gdb, describe_cables(target)])
}

/// Claims a number for the target under `root`, and returns the suffix for that number.
fn suffix(
    fleet: &Fleet,
    target: &FleetTarget,
    root: &Path,
    machine: &Value,
    may_be_first: impl Fn() -> bool,
) -> String {
    // Without a config file there is only the simulator, whose files are temporary.
    let Some(config) = &fleet.settings.config_file else { return String::new() };
    let claimant = NameOwner {
        target: target.config.name.clone(),
        config: fs::canonicalize(config).unwrap_or_else(|_| config.clone()).display().to_string(),
        machine: HEXLOWER.encode(&Sha256::digest(machine.to_string())[..16]),
    };
    match claim(&root.join("owners").join(target.folder_name()), &claimant, may_be_first) {
        1 => String::new(),
        number => format!("@{number}"),
    }
}

/// The content of an `owners/NAME/NUMBER.json`.
#[derive(Clone, PartialEq)]
struct NameOwner {
    target: String,
    /// The path of its config file.
    config: String,
    /// A hash of the machine's description in that config.
    machine: String,
}

/// Returns the claimant's number, and records a new one if it has none. Files without an owner belong to number 1.
fn claim(folder: &Path, claimant: &NameOwner, may_be_first: impl Fn() -> bool) -> u64 {
    let mut free = 1;
    for _ in 0..MAX_ATTEMPTS {
        let owners = read_owners(folder);
        if let Some(number) = take_own(folder, &owners, claimant) {
            return number;
        }
        let is_taken = |number: u64| owners.iter().any(|(taken, _)| *taken == number);
        free = if may_be_first() { 1 } else { 2 };
        while is_taken(free) {
            free += 1;
        }
        match write_owner(folder, free, claimant, false) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            // If the folder is not writable, whatever is written there next reports the error.
            Ok(()) | Err(_) => break,
        }
    }
    free
}

/// Finds the number that the claimant already has, and updates its record if the config was edited or moved.
fn take_own(folder: &Path, owners: &[(u64, Option<NameOwner>)], claimant: &NameOwner) -> Option<u64> {
    let readable = owners.iter().filter_map(|(number, owner)| Some((*number, owner.as_ref()?)));
    let namesakes: Vec<_> = readable.filter(|(_, owner)| owner.target == claimant.target).collect();
    // This file exists while a second config uses the same number.
    let shared_mark = |number: u64| folder.join(format!("{number}.shared"));

    // Match by config file first.
    if let Some(&(number, owner)) = namesakes.iter().find(|(_, owner)| owner.config == claimant.config) {
        if owner == claimant {
            return Some(number);
        }
        // The config was edited. It keeps its number unless that is shared.
        if fs::remove_file(shared_mark(number)).is_err() {
            let _ = write_owner(folder, number, claimant, true);
            return Some(number);
        }
        // Another config still describes the old machine, so the files stay with that one.
        let _ = write_owner(folder, number, &NameOwner { config: String::new(), ..owner.clone() }, true);
    }

    // Match by machine: this config is either a second one for it, or the recorded one after a move.
    let &(number, owner) = namesakes.iter().find(|(_, owner)| owner.machine == claimant.machine)?;
    if Path::new(&owner.config).exists() {
        let _ = fs::write(shared_mark(number), "");
    } else {
        let _ = write_owner(folder, number, claimant, true);
    }
    Some(number)
}

/// All records, sorted by number. One that cannot be read is `None`, and still takes up its number.
fn read_owners(folder: &Path) -> Vec<(u64, Option<NameOwner>)> {
    let numbered = |path: PathBuf| {
        let number = path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
        Some((number, read_owner(&path)))
    };
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut owners: Vec<_> = paths.filter_map(numbered).collect();
    owners.sort_by_key(|(number, _)| *number);
    owners
}

fn read_owner(path: &Path) -> Option<NameOwner> {
    let stored: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let text = |name: &str| stored[name].as_str().map(String::from);
    Some(NameOwner { target: text("target")?, config: text("config")?, machine: text("machine")? })
}

/// Writes a record atomically. Unless `replaces` is set, it fails if the number is taken.
fn write_owner(folder: &Path, number: u64, owner: &NameOwner, replaces: bool) -> io::Result<()> {
    private_folders::create_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    let NameOwner { target, config, machine } = owner;
    writeln!(file, "{}", json!({"version": VERSION, "target": target, "config": config, "machine": machine}))?;
    let path = folder.join(format!("{number}.json"));
    if replaces {
        file.persist(path)?;
    } else {
        file.persist_noclobber(path)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_keeps_its_number_through_edits_and_moves() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("owners");
        let number = |config: &str, machine: &str| {
            let config = root.path().join(config);
            fs::write(&config, "").unwrap();
            let owner =
                NameOwner { target: "peg".into(), config: config.display().to_string(), machine: machine.into() };
            claim(&folder, &owner, || true)
        };
        assert_eq!([number("a", "one"), number("b", "two"), number("a", "one")], [1, 2, 1]);
        assert_eq!(number("b", "two, edited"), 2);
        assert_eq!(number("copy of b", "two, edited"), 2);
        assert_eq!(number("copy of b", "three"), 3);
        fs::remove_file(root.path().join("a")).unwrap();
        assert_eq!([number("moved a", "one"), number("moved a", "one, edited")], [1, 1]);

        fs::write(folder.join("3.json"), "damaged").unwrap();
        assert_eq!(number("d", "four"), 4);
    }

    #[test]
    fn the_first_number_is_left_for_the_owner_of_earlier_files() {
        let root = tempfile::tempdir().unwrap();
        let owner = |name: &str| NameOwner { target: "peg".into(), config: name.into(), machine: name.into() };
        assert_eq!(claim(root.path(), &owner("other"), || false), 2);
        assert_eq!(claim(root.path(), &owner("earlier"), || true), 1);
    }
}
