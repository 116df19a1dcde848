//! Tests of the access rules, on a made-up home with links in it.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

/// A computer with the home `me`, on which some things are reached through links.
struct Computer(TempDir);

impl Computer {
    fn new() -> Self {
        let computer = Self(tempfile::tempdir().unwrap());
        for folder in ["me/.ssh", "me/.config", "me/src/app", "me/dotfiles/gnupg", "disk/cache/build", "etc"] {
            fs::create_dir_all(computer.path(folder)).unwrap();
        }
        for (link, target) in [
            ("me/src/keys", "../.ssh"),
            ("me/src/dangling", "../.profile"),
            ("me/src/deep", "app"),
            ("me/src/out", "../../disk"),
            ("me/src/loop", "loop"),
            ("me/.gnupg", "dotfiles/gnupg"),
            ("me/.cache", "../disk/cache"),
            ("me/.top", ".."),
            ("me/.config/app", "../src/app"),
            ("alias", "me"),
        ] {
            symlink(target, computer.path(link)).unwrap();
        }
        computer
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn policy(&self, roots: Option<&[&str]>) -> Policy {
        Policy::new(&Places {
            home: Some(self.path("alias")),
            own_files: vec![self.path("etc/config.toml")],
            guest_files: vec![self.path("vm/hd.qcow2")],
            own_folders: vec![self.path("var/state")],
            roots: roots.map(|roots| roots.iter().map(|root| self.path(root)).collect()),
            sources: vec![self.path("me/.media")],
        })
    }

    #[track_caller]
    fn assert_verdicts(&self, policy: &Policy, cases: &[(&str, Result<(), ClosedReason>)]) {
        for (path, expected) in cases {
            assert_eq!(policy.judge(&policy.spellings_of(&self.path(path)).unwrap(), &[]), *expected, "{path}");
        }
    }
}

#[test]
fn a_guests_disk_is_open_only_to_the_tools_for_qemu() {
    let computer = Computer::new();
    let (policy, disk) = (computer.policy(None), computer.path("vm/hd.qcow2"));
    assert!(policy.check(&disk).unwrap_err().message.contains("file of a guest"));
    assert!(policy.check_tree(&computer.path("vm")).is_err());
    assert!(policy.check_for_qemu(&disk).is_ok() && policy.check(&computer.path("vm/other")).is_ok());
}

#[test]
fn hidden_places_of_the_home_are_closed_by_every_way() {
    let computer = Computer::new();
    let ways = [
        "me/.ssh",
        "me/.ssh/id_ed25519",
        "alias/.ssh/id_ed25519",
        "me/.not-yet/there",
        "me/AppData/Roaming/x",
        "me/Library/Keychains/x",
        "me/src/../.ssh/x",
        "me/src/missing/../../.ssh/x",
        "me/src/missing/../keys/x",
        "me/src/../.made-on-the-way/../src/x",
        "me/src/keys/id_ed25519",
        "me/src/dangling",
        "me/src/out/../me/.ssh/x",
        "me/.gnupg/x",
        "me/dotfiles/gnupg/x",
        "me/.config/app/x",
    ];
    computer.assert_verdicts(&computer.policy(None), &ways.map(|path| (path, Err(ClosedReason::Hidden))));
}

#[test]
fn ordinary_places_are_open() {
    let computer = Computer::new();
    let places = ["me", "me/notes", "me/src/.gitignore", "me/src/Library/x", "me/src/deep/x", "me/../etc/other"];
    computer.assert_verdicts(&computer.policy(None), &places.map(|path| (path, Ok(()))));
}

#[test]
fn our_own_files_are_closed() {
    let computer = Computer::new();
    let cases = [
        ("etc/config.toml", Err(ClosedReason::OwnFile)),
        ("etc/config.toml.1.bak", Err(ClosedReason::OwnFile)),
        ("var/state/http-token", Err(ClosedReason::OwnFolder)),
        ("var/state-of-another", Ok(())),
        ("/proc/self/environ", Err(ClosedReason::Processes)),
    ];
    computer.assert_verdicts(&computer.policy(None), &cases);
    computer.assert_verdicts(&computer.policy(Some(&["", "etc/config.toml"])), &cases[..4]);
}

#[test]
fn roots_narrow_and_widen() {
    let computer = Computer::new();
    let cases = [
        ("me/src/app/x", Ok(())),
        ("me/notes", Err(ClosedReason::OutsideRoots)),
        ("me/src/out/x", Err(ClosedReason::OutsideRoots)),
        ("me/.cache/build/x", Ok(())),
        ("me/.cache/build/../x", Err(ClosedReason::Hidden)),
        ("me/.cache/x", Err(ClosedReason::Hidden)),
        ("me/src/keys/x", Err(ClosedReason::Hidden)),
    ];
    computer.assert_verdicts(&computer.policy(Some(&["me/src", "me/.cache/build"])), &cases);
    computer.assert_verdicts(&computer.policy(Some(&["me"])), &[("me/.ssh/x", Err(ClosedReason::Hidden))]);
    computer.assert_verdicts(&computer.policy(Some(&[])), &[("me/notes", Err(ClosedReason::OutsideRoots))]);
}

#[test]
fn a_tree_is_closed_if_a_closed_place_is_or_could_be_below_it() {
    let computer = Computer::new();
    let policy = computer.policy(None);
    for (folder, is_open) in [("", false), ("me", false), ("etc", false), ("var", false), ("me/src", true)] {
        assert_eq!(policy.check_tree(&computer.path(folder)).is_ok(), is_open, "{folder}");
    }
}

#[test]
fn a_folder_of_media_in_the_config_is_open_only_as_a_source() {
    let computer = Computer::new();
    let (policy, disc) = (computer.policy(Some(&[])), computer.path("me/.media/disc.iso"));
    assert!(policy.check_source(&disc).is_ok() && policy.check(&disc).is_err());
    assert!(policy.check_source(&computer.path("me/.media/../.ssh/x")).is_err());
}

#[test]
fn a_loop_of_links_and_an_endless_path_are_refused() {
    let computer = Computer::new();
    for (path, problem) in [("me/src/loop".to_owned(), "40 links"), ("a/../".repeat(1000), "4096 bytes")] {
        assert!(computer.policy(None).check(&computer.path(&path)).unwrap_err().message.contains(problem));
    }
}
