//! Files, drawers, locks and power cuts.

use std::fs;
use std::io::SeekFrom;

use amiga_model::{
    DateStamp, DosOpenMode, IoErr, LockSharing, MachineModel, MachineOptions, ObjectKind, Unflushed, protection,
};
use tempfile::TempDir;

fn start(root: &TempDir) -> MachineModel {
    MachineModel::start(root.path(), MachineOptions { lose_unflushed: true, ..MachineOptions::default() }).unwrap()
}

fn machine_with(config: &str) -> (TempDir, MachineModel) {
    let root = TempDir::new().unwrap();
    fs::write(root.path().join("machine.toml"), config).unwrap();
    let machine = start(&root);
    (root, machine)
}

fn make_dir(machine: &mut MachineModel, path: &[u8]) {
    let lock = machine.create_dir(None, path).unwrap();
    machine.unlock(lock);
}

#[test]
fn paths_follow_amiga_rules() {
    let (_root, mut machine) = machine_with("");
    machine.write_file(None, b"Work:Caf\xE9", b"x").unwrap();
    make_dir(&mut machine, b"Work:a");
    let a = machine.lock(None, b"dh1:A/", LockSharing::Shared).unwrap();
    for path in [&b"/CAF\xC9"[..], b":caf\xE9", b"Work:a//caf\xE9"] {
        assert_eq!(machine.examine(Some(a), path).unwrap().name, b"Caf\xE9");
    }
    assert_eq!(machine.examine(None, b"Work:/"), Err(IoErr::OBJECT_NOT_FOUND));
    assert_eq!(machine.create_dir(None, b"Work:b/"), Err(IoErr::INVALID_COMPONENT_NAME));
    assert_eq!(machine.create_dir(None, &[b'x'; 108]), Err(IoErr::INVALID_COMPONENT_NAME));
    assert_eq!(machine.take_requester(), None);
    assert_eq!(machine.examine(None, b"Nowhere:x"), Err(IoErr::DEVICE_NOT_MOUNTED));
    assert!(machine.take_requester().unwrap().contains("Nowhere"));
}

#[test]
fn any_name_stays_inside_and_attributes_survive_a_restart() {
    let (root, mut machine) = machine_with("");
    let names: [&[u8]; 6] = [b"%attributes", b"*", b".", b"..", b"..\\x", b"aux"];
    let date = DateStamp { days: 9000, minutes: 61, ticks: 7 };
    for name in names {
        let path = [b"Work:", name].concat();
        machine.write_file(None, &path, name).unwrap();
        machine.set_comment(None, &path, name).unwrap();
        machine.set_date(None, &path, date).unwrap();
    }
    drop(machine);
    let mut machine = start(&root);
    assert_eq!(machine.list(None, b"Work:").unwrap(), names);
    let info = machine.examine(None, b"Work:..").unwrap();
    assert_eq!((&info.comment[..], info.date, info.protection), (&b".."[..], date, protection::NO_EXECUTE));
}

#[test]
fn files_added_on_the_host_appear() {
    let (root, mut machine) = machine_with("");
    assert_eq!(machine.examine(None, b"Work:New"), Err(IoErr::OBJECT_NOT_FOUND));
    fs::write(root.path().join("Work/New"), "abc").unwrap();
    assert_eq!(machine.examine(None, b"Work:New").map(|info| (info.size, info.protection)), Ok((3, 0)));
}

#[test]
fn locks_and_protection_are_enforced() {
    let (_root, mut machine) = machine_with("");
    make_dir(&mut machine, b"Work:d");
    let file = machine.open(None, b"Work:d/f", DosOpenMode::New).unwrap();
    assert_eq!(machine.open(None, b"Work:d/f", DosOpenMode::Old), Err(IoErr::OBJECT_IN_USE));
    assert_eq!(machine.delete(None, b"Work:d/f"), Err(IoErr::OBJECT_IN_USE));
    assert_eq!(machine.delete(None, b"Work:d"), Err(IoErr::DIRECTORY_NOT_EMPTY));
    assert_eq!(machine.rename(None, b"Work:d", b"RAM:d"), Err(IoErr::RENAME_ACROSS_DEVICES));
    assert_eq!(machine.rename(None, b"Work:d", b"Work:d/e"), Err(IoErr::OBJECT_IN_USE));
    assert_eq!(machine.rename(None, b"SYS:C", b"SYS:S"), Err(IoErr::OBJECT_EXISTS));
    machine.rename(None, b"Work:d", b"Work:D").unwrap();
    machine.write_all(file, b"abc").unwrap();
    assert_eq!(machine.name_of_file(file).unwrap(), b"Work:D/f");
    assert_eq!(machine.seek(file, SeekFrom::Start(4)), Err(IoErr::SEEK_ERROR));
    machine.close(file).unwrap();
    machine.set_protection(None, b"Work:d/f", 0xF).unwrap();
    assert_eq!(machine.delete(None, b"Work:d/f"), Err(IoErr::DELETE_PROTECTED));
    let file = machine.open(None, b"Work:d/f", DosOpenMode::ReadWrite).unwrap();
    assert_eq!(
        (machine.read(file, &mut [0]), machine.write(file, b"x")),
        (Err(IoErr::READ_PROTECTED), Err(IoErr::WRITE_PROTECTED))
    );
}

#[test]
fn links_and_multi_assigns() {
    let (_root, mut machine) = machine_with("");
    machine.write_file(None, b"SYS:Classes/x", b"found").unwrap();
    machine.make_link(None, b"Work:link", b"LIBS:x").unwrap();
    machine.make_link(None, b"Work:loop", b"loop").unwrap();
    assert_eq!(machine.read_file(None, b"Work:link", 9).unwrap(), b"found");
    assert_eq!(machine.examine_link(None, b"Work:link").unwrap().kind, ObjectKind::SoftLink(b"LIBS:x".into()));
    assert_eq!(machine.examine(None, b"Work:loop"), Err(IoErr::TOO_MANY_LEVELS));
    machine.delete(None, b"Work:link").unwrap();
    assert!(machine.examine(None, b"LIBS:x").is_ok());
}

#[test]
fn full_and_protected_volumes() {
    let (_root, mut machine) = machine_with("[volumes.Work]\ncapacity = 5\n[volumes.CD]\nwrite_protected = true");
    let file = machine.open(None, b"Work:f", DosOpenMode::New).unwrap();
    assert_eq!((machine.write(file, b"1234567"), machine.write(file, b"8")), (Ok(5), Err(IoErr::DISK_FULL)));
    machine.close(file).unwrap();
    machine.delete(None, b"Work:f").unwrap();
    assert_eq!(machine.volume(None, b"Work:").unwrap().used, 0);
    assert_eq!(machine.write_file(None, b"CD:f", b""), Err(IoErr::DISK_WRITE_PROTECTED));
}

#[test]
fn an_error_in_the_settings_is_explained() {
    let root = TempDir::new().unwrap();
    fs::write(root.path().join("machine.toml"), "memory = 1").unwrap();
    let error = MachineModel::start(root.path(), MachineOptions::default()).err().unwrap().to_string();
    assert!(error.contains("line 1") && error.contains("memory_mib"), "{error}");
}

#[test]
fn a_power_cut_loses_or_keeps_what_was_not_flushed() {
    for (unflushed, name, content) in [(Unflushed::Lose, b"a", &b"old"[..]), (Unflushed::Keep, b"b", b"newer")] {
        let (root, mut machine) = machine_with("");
        machine.write_file(None, b"Work:a", b"old").unwrap();
        machine.flush(None, b"Work:").unwrap();
        machine.cut_power_at(5, unflushed);
        let file = machine.open(None, b"Work:a", DosOpenMode::Old).unwrap();
        machine.write_all(file, b"newer").unwrap();
        machine.rename(None, b"Work:a", b"Work:b").unwrap();
        make_dir(&mut machine, b"Work:c");
        machine.delete(None, b"Work:c").unwrap();
        assert_eq!((machine.flush(None, b"Work:"), machine.has_power()), (Err(IoErr::NO_DISK), false));
        drop(machine);
        let mut machine = start(&root);
        assert_eq!(machine.list(None, b"Work:").unwrap(), [name]);
        let path = [&b"Work:"[..], name].concat();
        assert_eq!(machine.read_file(None, &path, 9).unwrap(), content);
        assert_eq!(machine.examine(None, &path).unwrap().protection, protection::NO_EXECUTE);
    }
}

#[test]
fn a_second_machine_joins_and_a_later_one_starts_afresh() {
    let (root, mut first) = machine_with("");
    first.write_file(None, b"T:x", b"").unwrap();
    first.set_variable(b"App/Saved", Some(b"1"), true).unwrap();
    drop(start(&root));
    assert!(first.examine(None, b"T:x").is_ok() && first.examine(None, b"ENVARC:App/Saved").is_ok());
    drop(first);
    let mut later = start(&root);
    assert_eq!(later.examine(None, b"T:x"), Err(IoErr::OBJECT_NOT_FOUND));
    assert_eq!(later.variable(b"app/saved").unwrap(), b"1");
}

#[test]
fn handlers_block_until_written() {
    let (_root, mut machine) = machine_with("");
    assert_eq!(machine.is_file_system(None, b"SER:"), Ok(false));
    let reader = machine.open(None, b"PIPE:p", DosOpenMode::Old).unwrap();
    assert_eq!(machine.read(reader, &mut [0; 9]), Err(IoErr::WOULD_BLOCK));
    machine.write_file(None, b"pipe:P", b"abc").unwrap();
    assert_eq!((machine.read(reader, &mut [0; 9]), machine.read(reader, &mut [0; 9])), (Ok(3), Ok(0)));
}
