//! Our daemon on that wire.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, KEY, TIMEOUT, Way, Wire, connected, eventually, noise};

run_on!(everything: the_wire_is_shut_until_it_is_opened_on_the_amiga, a_broken_stream_leaves_its_start_and_keeps_the_old_content);
run_on!(sweep: strangers_on_that_wire_do_not_lock_out_a_key, a_host_without_a_key_drives_our_daemon, the_limits_of_a_frame_hold);
run_on!(powerpc: one_command_shuts_the_wire_of_every_daemon);

const OPEN: &str = "--port any --discovery-port off --enable-legacy";

struct Old(TcpStream);

impl Old {
    fn at(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self(stream)
    }

    fn try_ask(&mut self, method: &str, params: Value) -> std::io::Result<Value> {
        let body = json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).to_string();
        self.0.write_all(&[&(body.len() as u32).to_be_bytes(), body.as_bytes()].concat())?;
        let mut header = [0; 4];
        self.0.read_exact(&mut header)?;
        let mut body = vec![0; u32::from_be_bytes(header) as usize];
        self.0.read_exact(&mut body)?;
        let reply: Value = serde_json::from_slice(&body).unwrap();
        assert_eq!(reply["id"], 7);
        Ok(reply)
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.try_ask(method, params).unwrap()
    }

    #[track_caller]
    fn assert_is_refused(&mut self, method: &str, params: Value) {
        let error = self.ask(method, params)["error"].take();
        assert!(error["code"] == -32004 && error["message"].as_str().unwrap().contains("--enable-legacy"), "{error}");
    }
}

fn open(backend: Backend) -> Amiga {
    let mut amiga = Amiga::new(backend);
    amiga.pair();
    amiga.start_with(OPEN);
    amiga
}

/// Runs `MCPd` beside the daemon.
fn at_the_amiga(amiga: &Amiga, client: &mut Client, arguments: &str) -> String {
    if let Some(command) = amiga.daemon.as_ref().unwrap().beside(arguments) {
        return command.finish().1;
    }
    #[cfg(feature = "powerpc-tests")]
    amiga.put("Work/MCPd", std::fs::read(crate::rig::built("amigaos/MCPd")).unwrap());
    client.shell(&format!("Work:MCPd {arguments}"))
}

fn the_wire_is_shut_until_it_is_opened_on_the_amiga(backend: Backend) {
    let (mut amiga, mut client) = connected(backend);
    let mut old = Old::at(amiga.port);
    old.assert_is_refused("proto.version", json!({}));
    old.assert_is_refused("fs.write", json!({"path": "Work:long", "content_b64": "A".repeat(300_000)}));
    assert!(!amiga.disk("Work/long").exists());
    Client::with_config(&amiga.config(amiga.port, "")).fails("sys_version", json!({})).is("denied", "keygen");

    assert!(at_the_amiga(&amiga, &mut client, "--enable-legacy --save").contains("Anybody on the network"));
    let mut old = Old::at(amiga.port);
    assert_has!(old.ask("proto.version", json!({}))["result"], {"protocol": "1.0"});
    for (method, path) in [("fs.read", "Config/Keys"), ("fs.write", "ENABLE-INPUT"), ("fs.delete", "enable-legacy")] {
        let params = json!({"path": format!("SYS:System/MCPd/{path}"), "content_b64": ""});
        assert!(old.ask(method, params)["error"]["message"].as_str().unwrap().contains("daemon's own"), "{path}");
    }
    assert_eq!(old.ask("keys.list", json!({}))["error"]["code"], -32601);
    let shut_input = old.ask("input.type", json!({}))["error"].take();
    assert_eq!((&shut_input["code"], &shut_input["data"]["reason"]), (&json!(-32003), &json!("input_disabled")));

    for is_by_argument in [false, true] {
        if is_by_argument {
            amiga.stop();
            amiga.start_with(OPEN);
            (old, client) = (Old::at(amiga.port), amiga.client());
            assert!(old.ask("sys.uptime", json!({}))["result"].is_object());
        }
        assert!(at_the_amiga(&amiga, &mut client, "--disable-legacy").contains("was told"));
        assert!(old.0.read(&mut [0]).is_ok_and(|count| count == 0), "the client was not dropped");
        Old::at(amiga.port).assert_is_refused("sys.uptime", json!({}));
    }
}

#[cfg(feature = "powerpc-tests")]
fn one_command_shuts_the_wire_of_every_daemon(backend: Backend) {
    let mut amiga = open(backend);
    let mut client = amiga.client();
    at_the_amiga(&amiga, &mut client, "--version");
    let job = client.background(&format!("Work:MCPd {OPEN}"));
    let mut port = None;
    eventually("the second daemon listens", || {
        let output = client.call("exec_output", json!({"job_id": job}))["output"].take();
        let rest = output.as_str().unwrap().split_once("listening on port ").map(|(_, rest)| rest);
        port = rest.and_then(|rest| rest.split_once('.')?.0.parse().ok());
        port.is_some()
    });
    let mut olds = [amiga.port, port.unwrap()].map(Old::at);
    for old in &mut olds {
        assert!(old.ask("sys.uptime", json!({}))["result"].is_object());
    }
    at_the_amiga(&amiga, &mut client, "--disable-legacy");
    for old in &mut olds {
        assert!(old.0.read(&mut [0]).is_ok_and(|count| count == 0), "the client was not dropped");
    }

    // The same request does not shut the wire again when the keys change.
    at_the_amiga(&amiga, &mut client, "--enable-legacy --save");
    let mut old = Old::at(amiga.port);
    assert!(old.ask("sys.uptime", json!({}))["result"].is_object());
    at_the_amiga(&amiga, &mut client, &format!("--pair {}", protocol::SecretKey::new([9; 16]).reveal()));
    amiga.daemon.as_mut().unwrap().await_line("keys count=2");
    assert!(old.ask("sys.uptime", json!({}))["result"].is_object());
    assert_has!(client.call("exec_stop", json!({"job_id": job, "wait_s": 100})), {"stopped": true});
}

fn strangers_on_that_wire_do_not_lock_out_a_key(backend: Backend) {
    let (amiga, _) = connected(backend);
    let mut strangers: Vec<Old> = (0..40).map(|_| Old::at(amiga.port)).collect();
    // Each begins the longest frame. Some have been dropped by now.
    strangers.iter_mut().for_each(|stranger| _ = stranger.0.write_all(&[2, 0, 0, 0, b'{']));
    amiga.client().call("sys_version", json!({}));
}

fn a_broken_stream_leaves_its_start_and_keeps_the_old_content(backend: Backend) {
    let amiga = open(backend);
    let (content, mut client, mut old) = (noise(1, 300_000), amiga.client(), Old::at(amiga.port));
    client.write("Work:file", "old content");
    client.call("fs_protect", json!({"path": "Work:file", "bits": 0x40}));
    let mut size = || old.ask("fs.stat", json!({"path": "Work:file"}))["result"]["size"].take();
    for arrived in [70_000, 140_001] {
        let mut sender = Old::at(amiga.port);
        eventually("the file was free", || {
            sender.ask("fs.stream_put", json!({"path": "Work:file", "length": content.len()}))["result"]["ready"]
                == true
        });
        sender.0.write_all(&content[..arrived]).unwrap();
        eventually("the file grew", || size() == arrived / 65_536 * 65_536);
        assert_eq!(client.read("Work:file.mcpd-old"), b"old content");
        sender.0.shutdown(Shutdown::Both).unwrap();
        eventually("the start took the name", || {
            std::fs::read(amiga.disk("Work/file")).is_ok_and(|it| it == content[..arrived])
        });
        assert_eq!(client.read("Work:file.mcpd-old"), b"old content");
    }
    let mut sender = Old::at(amiga.port);
    let rest = json!({"path": "Work:file", "offset": 140_001, "length": content.len() - 140_001});
    eventually("the file was free", || sender.ask("fs.stream_put", rest.clone())["result"]["ready"] == true);
    sender.0.write_all(&content[140_001..]).unwrap();
    assert_has!(sender.ask("fs.stream_status", json!({}))["result"], {"complete": true, "offset": 140_001});
    assert!(client.read("Work:file") == content && !amiga.disk("Work/file.mcpd-old").exists());
    assert_has!(client.stat("Work:file"), {"protection": "-s--rwed"});

    // A reader that goes away frees its worker and its file.
    amiga.put("Work/large", vec![1; 24 << 20]);
    for _ in 0..7 {
        assert!(Old::at(amiga.port).ask("fs.stream_get", json!({"path": "Work:large"}))["result"].is_object());
    }
    eventually("the file was closed", || client.attempt("fs_delete", json!({"path": "Work:large"})).is_ok());
}

fn the_limits_of_a_frame_hold(backend: Backend) {
    let amiga = open(backend);
    let mut old = Old::at(amiga.port);
    let path = |length| json!({"path": "RAM:", "ignored": "x".repeat(length)});
    let room = 65_536 - json!({"jsonrpc": "2.0", "id": 7, "method": "fs.stat", "params": path(0)}).to_string().len();
    assert!(old.ask("fs.stat", path(room))["result"].is_object());
    assert_eq!(old.ask("fs.stat", path(room + 1))["error"]["code"], -32602);
    let large = noise(1, 25_116_673);
    amiga.put("Work/large", &large);
    assert_eq!(old.ask("fs.read", json!({"path": "Work:large"}))["error"]["code"], -32602);
    let read = old.ask("fs.read", json!({"path": "Work:large", "offset": 1}));
    assert!(read["result"]["content_b64"] == data_encoding::BASE64.encode(&large[1..]));
    assert_eq!(old.ask("fs.write", json!({"path": "Work:large", "content_b64": "AA!A"}))["error"]["code"], -32602);
    assert_has!(old.ask("fs.stat", json!({"path": "Work:large"}))["result"], {"size": 25_116_673});
    // The longest frame, with its base64 where it counts for nothing.
    let body = format!(r#"{{"id":7,"method":"sys.uptime","content_b64":"{}"}}"#, "A".repeat((32 << 20) - 47));
    assert_eq!(body.len(), 32 << 20);
    old.0.write_all(&[&[2, 0, 0, 0], body.as_bytes()].concat()).unwrap();
    assert!(old.ask("sys.version", json!({}))["result"]["seconds"].is_number());
}

fn a_host_without_a_key_drives_our_daemon(backend: Backend) {
    let amiga = open(backend);
    let mut client = Client::with_config(&amiga.config(amiga.port, ""));
    let content = noise(2, 200_000);
    client.write("Work:Ã©", &content);
    assert!(amiga.client().read("Work:Ã©") == content && client.read("Work:Ã©") == content);
    assert_eq!(client.shell("Echo é"), "é\n");
    client.fails("keys_list", json!({})).is("not_capable", "upgrade");

    // With a key it is the paired wire, although the other is open.
    let wire = Wire::to(amiga.port);
    amiga.client_at(wire.port, &KEY, "").call("sys_version", json!({}));
    let wrong = protocol::SecretKey::new([9; 16]);
    amiga.client_at(wire.port, &wrong, "").fails("sys_version", json!({})).is("denied", "");
    assert!(!String::from_utf8_lossy(&wire.take_passed(Way::ToDaemon)).contains("jsonrpc"));
}

#[cfg(feature = "powerpc-tests")]
#[test]
fn an_independent_client_finds_every_method_as_it_is_described() {
    let mut amiga = Amiga::new(Backend::PowerPc("x5000"));
    amiga.start_with(&format!("{OPEN} --enable-input"));
    let mut python = super::python("legacy_client");
    let (code, said, errors) =
        crate::shim::command_line::run(python.arg(amiga.port.to_string()).arg(crate::rig::built("amigaos/guests")));
    assert!(code == 0 && said == "67 methods conform\n", "{said}{errors}");
    // Its last call is the reboot.
    let (code, said) = amiga.daemon.take().unwrap().finish();
    assert!(code == 123 && !said.contains("worker_panic"), "{said}");
}

run_on!(powerpc sweep: a_frame_that_memory_cannot_hold_fails_alone);

#[cfg(feature = "powerpc-tests")]
fn a_frame_that_memory_cannot_hold_fails_alone(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    amiga.flags = vec!["--memory".into(), "16".into()];
    amiga.start_with(OPEN);
    let mut old = Old::at(amiga.port);
    let mut write = |length| old.ask("fs.write", json!({"path": "Work:file", "content_b64": "A".repeat(length)}));
    assert_eq!(write(16 << 20)["error"]["code"], -32603);
    assert_eq!(write(1 << 20)["result"]["size"], 3 << 18);
}

run_on!(sweep: one_client_too_many_is_closed_unless_another_has_long_been_silent);

fn one_client_too_many_is_closed_unless_another_has_long_been_silent(backend: Backend) {
    for stall_s in [3600, 1] {
        let mut amiga = Amiga::new(backend);
        amiga.put("System/System/MCPd/Config/Settings", format!("stall_s = {stall_s}"));
        amiga.start_with(OPEN);
        let is_served = |old: &mut Old| old.try_ask("sys.uptime", json!({})).is_ok();
        let admitted = || Some(Old::at(amiga.port)).and_then(|mut old| is_served(&mut old).then_some(old));
        let mut clients: Vec<Old> = (0..16).map(|_| admitted().unwrap()).collect();
        match stall_s {
            1 => eventually("there was room", || admitted().is_some()),
            _ => assert!(admitted().is_none()),
        }
        let closed: Vec<usize> = (0..16).filter(|number| !is_served(&mut clients[*number])).collect();
        assert_eq!(closed, if stall_s == 1 { &[0][..] } else { &[] });
    }
}

#[test]
fn an_upload_waits_for_data_that_is_still_on_its_way() {
    let amiga = open(Backend::Simulator);
    let (wire, local, content) = (Wire::to(amiga.port), amiga.local("data"), noise(3, 60_000));
    std::fs::write(&local, &content).unwrap();
    let mut client = Client::with_config(&amiga.config(wire.port, "timeout_s = 2"));
    wire.hold_after(Way::ToDaemon, 30_000);
    let upload = client.begin("fs_upload", json!({"local_path": local, "remote_path": "Work:data"}));
    wire.await_faults();
    wire.take_passed(Way::ToDaemon);
    let mut since = String::new();
    crate::rig::eventually("the host asked whether the daemon lives", || {
        since += &String::from_utf8_lossy(&wire.take_passed(Way::ToDaemon));
        since.contains("sys.uptime")
    });
    wire.release();
    assert!(!since.contains("fs.stat"), "it gave up, and began to resume");
    assert_eq!(client.end(upload).unwrap()["resumed_from"], 0);
    assert_eq!(amiga.client().read("Work:data"), content);
}

run_on!(everything: a_write_without_a_key_replaces_no_link_and_moves_no_file);

fn a_write_without_a_key_replaces_no_link_and_moves_no_file(backend: Backend) {
    let amiga = open(backend);
    amiga.put("Work/one/other", "old");
    amiga.put("Work/two/file", "old");
    let (mut paired, mut keyless) = (amiga.client(), Client::with_config(&amiga.config(amiga.port, "")));
    paired.shell("MakeLink Work:file Work:two/file SOFT\nAssign BOTH: Work:one\nAssign BOTH: Work:two ADD");
    // The name of this link's file is also the ending that the link gets when it is renamed.
    amiga.put("Work/two/old", "old");
    paired.shell("MakeLink Work:one/old Work:two/old SOFT");
    let before = paired.names("Work:");
    for (path, cause) in [("Work:file", "is a link"), ("Work:one/old", "is a link"), ("BOTH:file", "assign")] {
        keyless.fails("fs_write", json!({"path": path, "text": "new"})).is("not_capable", cause);
        assert_eq!(paired.names("Work:"), before);
    }
    keyless.fails("fs_write", json!({"path": "Work:two/file", "text": "é"})).is("not_capable", "Pass encoding");
    keyless.call("fs_write", json!({"path": "Work:two/fresh", "text": "é"}));
    keyless.write("Work:two/file", "new");
    assert_eq!(paired.read("Work:file"), b"new");
}
