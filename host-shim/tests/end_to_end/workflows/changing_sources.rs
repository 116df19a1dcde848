//! A file that is rewritten while it is being sent arrives as one version, or not at all.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::mirror::between;
use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, Failure, KEY, Way, Wire, noise};

run_on!(everything:
    an_upload_keeps_the_old_file,
    a_download_gets_one_version_and_a_backup_keeps_the_old_file,
    a_log_that_grows_can_be_downloaded_and_backed_up,
);

/// Far more than a link has on its way.
const SIZE: usize = 6 << 20;

fn wired(backend: Backend) -> (Amiga, Wire, Client) {
    let mut amiga = Amiga::new(backend);
    amiga.pair();
    amiga.start();
    let wire = Wire::to(amiga.port);
    let client = amiga.client_at(wire.port, &KEY, "bulk = 'clear'");
    (amiga, wire, client)
}

/// Makes a call, and runs `meanwhile` once its data has begun to flow.
fn call_while(
    (client, wire, way): (&mut Client, &Wire, Way),
    (tool, arguments): (&str, Value),
    meanwhile: impl FnOnce(),
) -> Result<Value, Failure> {
    wire.hold_after(way, 100_000);
    let call = client.begin(tool, arguments);
    wire.await_faults();
    meanwhile();
    wire.release();
    client.end(call)
}

fn rewrite(path: &Path, seed: u64) {
    File::options().write(true).open(path).unwrap().write_all(&noise(seed, SIZE)).unwrap();
}

fn an_upload_keeps_the_old_file(backend: Backend) {
    let (amiga, wire, mut client) = wired(backend);
    let local = amiga.local("d/file");
    fs::create_dir(amiga.local("d")).unwrap();
    fs::write(&local, noise(1, SIZE)).unwrap();
    amiga.put("Work/d/file", "old");
    let upload = json!({"local_path": local, "remote_path": "Work:d/file"});
    let sent = call_while((&mut client, &wire, Way::ToDaemon), ("fs_upload", upload), || rewrite(&local, 2));
    sent.unwrap_err().is("mismatch", "changed while it was being sent");
    assert_eq!(client.read("Work:d/file"), b"old");

    let order = between(&amiga.local("d"), "Work:d", json!({}));
    let keeping_its_date = || {
        let date = local.metadata().unwrap().modified().unwrap();
        rewrite(&local, 3);
        File::options().write(true).open(&local).unwrap().set_modified(date).unwrap();
    };
    let mirrored = call_while((&mut client, &wire, Way::ToDaemon), ("fs_mirror", order), keeping_its_date);
    assert_has!(mirrored.unwrap(), {"ok": false, "failed_count": 1});
    assert_eq!(client.read("Work:d/file"), b"old");

    // This is how `verify` checks before the old file goes.
    for (hash, digits) in [("sha256", 64), ("xxh64", 16)] {
        let wrong = json!({"path": "Work:d/file", "content_b64": "bmV3", hash: "0".repeat(digits)});
        client.fails("fs_write", wrong).is("mismatch", "The file is unchanged");
        assert_eq!(client.read("Work:d/file"), b"old");
    }
}

fn a_download_gets_one_version_and_a_backup_keeps_the_old_file(backend: Backend) {
    let (amiga, wire, mut client) = wired(backend);
    let (remote, local) = (amiga.disk("Work/d/file"), amiga.local("d/file"));
    amiga.put("Work/d/file", noise(1, SIZE));
    let download = json!({"remote_path": "Work:d/file", "local_path": local, "transfer": "stream"});
    call_while((&mut client, &wire, Way::ToHost), ("fs_download", download), || rewrite(&remote, 2)).unwrap();
    assert!(fs::read(&local).unwrap() == noise(2, SIZE));

    fs::write(&local, "old").unwrap();
    let order = between(&amiga.local("d"), "Work:d", json!({"direction": "from_amiga", "transfer": "stream"}));
    let backup = call_while((&mut client, &wire, Way::ToHost), ("fs_mirror", order), || rewrite(&remote, 3)).unwrap();
    crate::workflows::mirror::assert_problems(&backup["failed"], &[("file", "changed while it was being read")]);
    assert_eq!(fs::read(&local).unwrap(), b"old");
}

fn a_log_that_grows_can_be_downloaded_and_backed_up(backend: Backend) {
    let (amiga, wire, mut client) = wired(backend);
    let log = amiga.disk("Work/d/log");
    amiga.put("Work/d/log", noise(1, SIZE));
    let append = || File::options().append(true).open(&log).unwrap().write_all(b"more").unwrap();
    let download = json!({"remote_path": "Work:d/log", "local_path": amiga.local("log")});
    call_while((&mut client, &wire, Way::ToHost), ("fs_download", download), append).unwrap();
    let backup = between(&amiga.local("d"), "Work:d", json!({"direction": "from_amiga"}));
    // A date just ahead makes it a file that is being written, however slowly this test runs.
    let soon = SystemTime::now() + Duration::from_secs(600);
    File::options().write(true).open(&log).unwrap().set_modified(soon).unwrap();
    assert_has!(call_while((&mut client, &wire, Way::ToHost), ("fs_mirror", backup), append).unwrap(), {"ok": true});
    for copy in ["log", "d/log"] {
        let copy = fs::read(amiga.local(copy)).unwrap();
        assert!(copy.len() >= SIZE && fs::read(&log).unwrap().starts_with(&copy));
    }
}
