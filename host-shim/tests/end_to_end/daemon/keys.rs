//! Named keys, roles, and the daemon's own files.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use fleet_client::link::{EncodedRequest, StreamData, TransferState, Watcher};
use protocol::json::{Object, to_message};
use protocol::methods::{METHODS, Stream};
use protocol::schema::{FieldInfo, Shape};
use protocol::{Effect, ErrorCode, MethodInfo, SecretKey};
use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, KEY, TIMEOUT, Way, Wire, connected, contents, driven, host, with_link};
use crate::shim::command_line::run;

run_on!(everything:
    keys_are_added_listed_and_revoked,
    a_key_revoked_during_its_handshake_is_out,
    a_key_is_rotated_in_the_config_and_on_the_amiga,
    no_method_lets_a_read_only_key_write_or_read_a_key,
    no_spelling_reaches_the_daemons_own_files,
    a_recorded_session_is_refused,
);

const GUEST: SecretKey = SecretKey::new([4; 16]);
const KEYS: &str = "SYS:System/MCPd/Config/Keys";

fn add_guest(owner: &mut Client) -> Value {
    owner.call("keys_add", json!({"name": "Guest", "key": GUEST.reveal(), "role": "read-only", "confirm": true}))
}

/// Ways to the key file, for which this makes assigns and links.
fn spellings(owner: &mut Client) -> [&'static str; 6] {
    owner.shell(
        "Assign CFG: SYS:System/MCPd/Config\nAssign HOME: SYS:System/MCPd\nAssign BOTH: RAM:\nAssign BOTH: CFG: ADD",
    );
    owner.shell(&format!("MakeLink Work:file {KEYS} SOFT\nMakeLink Work:drawer SYS:System SOFT FORCE"));
    [KEYS, "dh0:system/mcpd/CONFIG/keys/", "CFG:Keys", "BOTH:Keys", "Work:file", "Work:drawer/MCPd/Config/Keys"]
}

fn keys_are_added_listed_and_revoked(backend: Backend) {
    let (amiga, mut owner) = connected(backend);
    let unconfirmed = json!({"name": "guest", "key": GUEST.reveal(), "role": "full"});
    owner.fails("keys_add", unconfirmed).is("invalid_params", "confirm: true");
    let listed = json!([{"name": "key1", "role": "full", "is_yours": true}, {"name": "guest", "role": "read-only", "is_yours": false}]);
    assert_eq!(add_guest(&mut owner)["keys"], listed);
    assert!(amiga.mcpd("--keys").1.contains("guest read-only"));

    let mut guest = amiga.client_at(amiga.port, &GUEST, "");
    guest.fails("fs_makedir", json!({"path": "Work:x"})).is("denied", "read-only");
    owner.fails("keys_revoke", json!({"name": "key1", "confirm": true})).is("denied", "no full key");
    owner.fails("keys_revoke", json!({"name": "nobody", "confirm": true})).is("not_found", "Stored: key1, guest");
    guest.stat("SYS:");
    owner.call("keys_revoke", json!({"name": "GUEST", "confirm": true}));
    // The connection that it had is gone too.
    assert!(guest.fails("fs_stat", json!({"path": "SYS:"})).text.contains("does not know the key"));

    for number in 2..=16 {
        owner.call("keys_add", json!({"name": format!("k{number}"), "key": SecretKey::new([100 + number; 16]).reveal(), "role": "full", "confirm": true}));
    }
    assert!(amiga.mcpd(&format!("--pair {} --read-only", GUEST.reveal())).1.contains("16 keys are stored"));
    assert_eq!(amiga.mcpd("--revoke k2").0, 0);
    assert!(
        amiga
            .mcpd(&format!("PAIR {} NAME guest READONLY", GUEST.reveal()))
            .1
            .contains("as guest, with the role read-only")
    );
    guest.stat("SYS:");
}

fn a_key_is_rotated_in_the_config_and_on_the_amiga(backend: Backend) {
    let (amiga, mut old) = connected(backend);
    old.begin("exec_cmd", json!({"command": "Wait 1000", "timeout_s": 1000}));
    crate::rig::eventually("the job ran", || old.call("exec_list", json!({}))["jobs"][0].is_object());
    let config = amiga.config(amiga.port, &format!("key = \"{}\" # mine", KEY.reveal()));
    let before = fs::read_to_string(&config).unwrap();
    let (code, said, errors) = run(host().arg("--config").arg(&config).arg("rotate-key"));
    assert!(code == 0 && said.contains("key1 is new"), "{said}{errors}");
    let after = fs::read_to_string(&config).unwrap();
    assert_eq!(after.replace(after.split('"').nth(1).unwrap(), &KEY.reveal()), before);
    amiga.client().fails("sys_version", json!({})).is("denied", "does not know the key");
    let mut new = Client::with_config(&config);
    let job = new.latest_job();
    assert_has!(new.call("exec_status", json!({"job_id": job})), {"state": "running", "signals_sent": []});
    let keys = new.call("keys_list", json!({}));
    assert_has!(keys, {"keys": [{"name": "key1", "role": "full", "is_yours": true}]});
}

pub fn fill_in(fields: &[FieldInfo], path: &str, parameters: &mut Object) {
    for field in fields {
        let value = match (field.name, field.shape) {
            (_, Shape::Inline(inner)) => {
                fill_in(inner, path, parameters);
                continue;
            }
            ("path" | "src" | "dst" | "root", _) => path.into(),
            ("drawers" | "files", _) => json!(["", "Keys", "System/MCPd/Config/Keys"]),
            ("text", _) => "full".into(),
            ("recursive", _) => true.into(),
            ("window", _) => "Notepad".into(),
            ("width" | "height", _) => 1.into(),
            ("timeout_ms", _) => 0.into(),
            _ if field.default.is_some() => continue,
            (_, Shape::Named(names)) => names[0].1.into(),
            (_, Shape::List(_)) => json!([]),
            (_, Shape::Text) => "x".into(),
            _ => 1.into(),
        };
        parameters.insert(field.name.into(), value);
    }
}

/// A request in which every path is this one, and every other field that must be given is plausible.
fn request_for(method: &'static MethodInfo, path: &str, job: &serde_json::Value) -> EncodedRequest {
    let mut parameters = Object::new();
    fill_in(method.request, path, &mut parameters);
    if let Some(id) = parameters.get_mut("job_id") {
        *id = job.clone();
    }
    EncodedRequest { method, bytes: to_message(method.request, &parameters).unwrap(), confirmed: true }
}

fn no_method_lets_a_read_only_key_write_or_read_a_key(backend: Backend) {
    let (amiga, mut owner) = driven(backend, "");
    // Anyone can list this job's command line.
    let job = owner.call("exec_cmd", json!({"command": format!("MCPd --pair {}", KEY.reveal())}))["job_id"].take();
    add_guest(&mut owner);
    owner.write("Work:open", "full");
    let paths =
        [&spellings(&mut owner)[..], &["SYS:", "CFG:", "Work:", "Work:open", "Work:new", "SER:", "PIPE:x"]].concat();
    let disks = || [contents(&amiga.disk("System")), contents(&amiga.disk("Work"))];
    let before = disks();

    with_link(&amiga, &GUEST, async |link| {
        for method in METHODS {
            let is_probe =
                ["debug.", "sys.read_", "sys.tlb", "sys.mcu", "sys.hardware.i2c", "upgrade.check", "peer.discover"]
                    .iter()
                    .any(|it| method.name.starts_with(it));
            let is_open = method.traits.effect == Effect::Read && !is_probe;
            let takes_path = method.request.iter().any(|field| ["path", "src", "root"].contains(&field.name));
            let mut has_worked = false;
            for path in &paths[..if takes_path { paths.len() } else { 1 }] {
                let (mut seen, mut source) = (Vec::new(), &b"x"[..]);
                let data = match method.traits.stream {
                    Stream::None => StreamData::None,
                    Stream::ToDaemon(_) => StreamData::From(&mut source),
                    Stream::FromDaemon(_) => StreamData::Into(&mut seen),
                };
                let outcome = link
                    .call_encoded(
                        request_for(method, path, &job),
                        data,
                        &mut TransferState::default(),
                        &Watcher::default(),
                    )
                    .await;
                has_worked |= outcome.is_ok();
                let is_denied = outcome.as_ref().is_err_and(|error| error.code == ErrorCode::DENIED);
                assert!(is_denied || is_open, "{} ran", method.name);
                seen.extend(outcome.unwrap_or_else(|error| format!("{error:?}").into()));
                let seen = String::from_utf8_lossy(&seen);
                assert!(
                    !seen.contains(&KEY.reveal()[..14]) && !seen.contains(&GUEST.reveal()[..14]),
                    "{} {path}",
                    method.name
                );
            }
            // These need an executable, another board, a trap, an install or a peer.
            let can_work = ![
                "installer.status",
                "installer.verify",
                "installer.read_kicklayout",
                "sys.executable.symbols",
                "sys.hardware.perfcounters",
                "sandbox.last_trap",
                "peer.dial",
            ]
            .contains(&method.name);
            assert!(has_worked == is_open || (is_open && !can_work), "{}", method.name);
        }
    });
    assert!(disks() == before);
    amiga.client_at(amiga.port, &GUEST, "").fails("fs_read", json!({"path": "SER:"})).is("denied", "not a file system");
}

fn no_spelling_reaches_the_daemons_own_files(backend: Backend) {
    let (amiga, mut owner) = connected(backend);
    let keys = spellings(&mut owner);
    owner.shell("MakeLink Work:dangling SYS:System/MCPd/ENABLE-INPUT SOFT");
    owner.call("fs_makedir", json!({"path": "RAM:bait/MCPd", "parents": true}));
    owner.write("RAM:bait/MCPd/Enable-Input", "");
    let before = contents(&amiga.disk("System/System"));

    let mut refused = |tool: &str, arguments: Value| owner.fails(tool, arguments).is("denied", "the daemon's own");
    for path in keys {
        for tool in ["fs_read", "fs_read_text", "fs_hash", "fs_set_date"] {
            refused(tool, json!({"path": path}));
        }
        refused("fs_copy", json!({"src": path, "dst": "RAM:copy"}));
        refused("fs_edit", json!({"path": path, "old_text": "full", "new_text": "x"}));
        refused("fs_protect", json!({"path": path, "bits": 15}));
        refused("fs_search", json!({"path": path, "text": "key"}));
    }
    for path in
        keys.into_iter().filter(|path| *path != "Work:file").chain(["SYS:System", "Work:drawer/mcpd", "HOME:Config"])
    {
        refused("fs_delete", json!({"path": path, "recursive": true}));
        refused("fs_rename", json!({"src": path, "dst": "SYS:moved"}));
    }
    let gates = ["SYS:System/MCPd/ENABLE-INPUT", "HOME:enable-legacy", "Work:drawer/MCPd/Enable-Input", "CFG:Settings"];
    for path in keys.into_iter().chain(gates) {
        refused("fs_write", json!({"path": path, "content_b64": ""}));
        refused("fs_write_chunk", json!({"path": path, "offset": 0, "truncate": false, "content_b64": ""}));
        refused("fs_copy", json!({"src": "S:Startup-Sequence", "dst": path}));
    }
    for gate in gates {
        refused("fs_makedir", json!({"path": format!("{gate}/inside"), "parents": true}));
        refused("fs_rename", json!({"src": "S:Startup-Sequence", "dst": gate}));
    }
    refused("fs_copy", json!({"src": "RAM:bait", "dst": "SYS:System"}));
    refused("fs_copy", json!({"src": "RAM:bait/MCPd/Enable-Input", "dst": "HOME:"}));
    owner.fails("fs_write_chunk", json!({"path": "Work:dangling", "offset": 0, "truncate": false, "content_b64": ""}));
    // The name of the neighbour that a write to Work:x goes through.
    let neighbour = "Work:.mcpd-2d711642b726b044.new";
    owner
        .fails("fs_rename", json!({"src": "Work:dangling", "dst": neighbour}))
        .is("invalid_params", "the daemon's own");
    owner.shell(&format!("MakeLink {neighbour} {KEYS} SOFT"));
    owner.write("Work:x", "x");
    assert!(!owner.names("Work:").iter().any(|name| name.starts_with(".mcpd-")));
    let without_history = |mut files: BTreeMap<PathBuf, Vec<u8>>| {
        files.retain(|path, _| !path.starts_with(amiga.disk("System/System/MCPd/Config/History")));
        files
    };
    assert!(without_history(contents(&amiga.disk("System/System"))) == without_history(before));

    // The rest of the drawer is ordinary, and a backup leaves the keys out and says so.
    owner.write("HOME:MCPd", "a new daemon");
    let copied = owner.call("fs_copy", json!({"src": "SYS:System", "dst": "Work:backup"}));
    assert!(copied["output"].as_str().unwrap().contains("Left out 1: SYS:System/MCPd/Config"), "{copied}");
    assert_eq!(owner.names("Work:backup"), ["MCPd", "MCPd/MCPd"]);
    owner.call("fs_delete", json!({"path": "Work:file"}));
}

fn a_recorded_session_is_refused(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.pair();
    let mut clone = Amiga::new(backend);
    for (path, bytes) in contents(&amiga.disk("System")).into_iter().filter(|(path, _)| path.is_file()) {
        clone.put(path.strip_prefix(amiga.disk("")).unwrap().to_str().unwrap(), bytes);
    }
    amiga.start();
    clone.start();
    let wire = Wire::to(amiga.port);
    amiga.client_at(wire.port, &KEY, "").call("fs_makedir", json!({"path": "Work:made"}));
    let (recording, first_answer) = (wire.take_passed(Way::ToDaemon), wire.take_passed(Way::ToHost));
    amiga.client().call("fs_delete", json!({"path": "Work:made"}));

    let (hello, frames) =
        recording.split_at(protocol::link::handshake::message_length(recording.first_chunk().unwrap()).unwrap());
    for victim in [&amiga, &clone] {
        let mut stream = TcpStream::connect(("127.0.0.1", victim.port)).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.write_all(hello).unwrap();
        let answer = crate::client::pairing::read_answer(&mut stream);
        assert!(answer.len() > 80 && !first_answer.starts_with(&answer[..40]));
        stream.write_all(frames).unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap_or(0), 0);
        assert_eq!(victim.client().names("Work:"), [""; 0]);
    }
}

fn a_key_revoked_during_its_handshake_is_out(backend: Backend) {
    let (amiga, mut owner) = connected(backend);
    for delay_ms in 0..20 {
        add_guest(&mut owner);
        let mut guest = amiga.client_at(amiga.port, &GUEST, "");
        let racing = guest.begin("sys_uptime", json!({}));
        std::thread::sleep(std::time::Duration::from_millis(delay_ms));
        owner.call("keys_revoke", json!({"name": "guest", "confirm": true}));
        let _ = guest.end(racing);
        assert!(guest.fails("sys_uptime", json!({})).text.contains("does not know the key"));
    }
}
