//! Single files, and what the machine says about itself.

use std::io::Write;

use data_encoding::BASE64;
use serde_json::json;

use crate::assert_has;
use crate::rig::{Amiga, Backend, connected, noise};

run_on!(files basic everything:
    a_file_is_written_read_and_described,
    ranges_are_read,
    odd_names_are_just_names,
    paths_that_cannot_work_say_why,
    replacing_keeps_the_attributes,
    an_old_version_that_is_still_open_never_comes_back,
    chunks_are_written_in_place,
    zlib_content_is_unpacked_and_checked,
    a_full_disk_keeps_the_old_file,
    renaming_never_replaces,
    the_machine_describes_itself,
);

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn a_file_is_written_read_and_described(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    assert_has!(client.write("Work:Notes", "abc"), {"path": "Work:Notes", "size": 3});
    assert_eq!(client.read("WORK:notes"), b"abc");
    assert_eq!(std::fs::read(amiga.disk("Work/Notes")).unwrap(), b"abc");
    client.shell("Filenote Work:Notes \"à lire\"");
    assert_has!(client.call("fs_protect", json!({"path": "Work:Notes", "bits": 0x42})), {"protection": "-s--rw-d"});
    let stat = client.stat("work:NOTES");
    assert_has!(stat, {"name": "Notes", "type": "file", "size": 3, "protection": "-s--rw-d", "bits": 0x42, "comment": "à lire"});
    let (iso, legacy) = (stat["modified_iso"].as_str().unwrap(), stat["modified"].as_str().unwrap());
    assert_eq!((&iso[..2], &iso[2..4], &iso[8..10], &iso[11..]), ("20", &legacy[..2], &legacy[7..9], &legacy[10..]));
    assert_has!(client.stat("Work:"), {"type": "dir", "size": 0});

    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_has!(client.call("fs_hash", json!({"path": "Work:Notes"})), {"algo": "sha256", "hash": abc, "size": 3});
    let cheaper = client.call("fs_hash", json!({"path": "Work:Notes", "algo": "xxh64"}));
    assert_has!(cheaper, {"algo": "xxh64", "hash": "44bc2cf5ad770999"});
    client.fails("fs_hash", json!({"path": "Work:Notes", "algo": "md5"})).is("not_capable", "Use sha256");
    client.write("Work:.info", "");
    assert_eq!(client.read("Work:.info"), b"");
    assert_has!(client.call("fs_hash", json!({"path": "Work:.info"})), {"size": 0});
    assert_has!(client.call("fs_sync", json!({})), {"path": "SYS:", "flushed": true});
}

fn ranges_are_read(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let content = noise(1, 200_000);
    client.write("RAM:big", &content);
    for (offset, length, expected) in
        [(5, 10, 5..15), (65_535, 65_537, 65_535..131_072), (199_990, 50, 199_990..200_000), (300_000, 5, 0..0)]
    {
        let read = client.call("fs_read", json!({"path": "RAM:big", "offset": offset, "length": length}));
        assert_has!(read, {"offset": offset, "size": expected.len(), "total_size": 200_000, "content_b64": BASE64.encode(&content[expected.clone()])});
    }
    std::fs::File::create(amiga.disk("RAM/huge")).unwrap().set_len(5 << 30).unwrap();
    client.fails("fs_read", json!({"path": "RAM:huge"})).is("invalid_params", "fetch it with fs_download");
    let beyond_32_bits = client.call("fs_read", json!({"path": "RAM:huge", "offset": (5u64 << 30) - 2}));
    assert_has!(beyond_32_bits, {"size": 2, "total_size": 5u64 << 30});
}

fn odd_names_are_just_names(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    client.write("Work:bystander", "safe");
    for name in
        ["français é", "a \"quoted\" b", "*", "#?", "$RC `x`", "..", "a;b>c", "(a|b)", "aux", "back\\slash", " x "]
    {
        let (drawer, copy) = (format!("Work:{name}"), format!("RAM:{name}"));
        client.call("fs_makedir", json!({"path": drawer}));
        client.write(&format!("{drawer}/{name}"), name);
        client.call("fs_copy", json!({"src": drawer, "dst": copy}));
        assert_eq!(client.names(&copy), [name]);
        assert_eq!(client.read(&format!("{copy}/{}", name.to_uppercase())), name.as_bytes());
        assert_eq!(client.call("exec_cmd", json!({"command": "Echo >made x", "cwd": drawer}))["exit_code"], 0);
        assert_has!(client.call("fs_delete", json!({"path": drawer, "recursive": true})), {"deleted": 3});
        assert_eq!(client.names("Work:"), ["bystander"]);
    }
}

fn paths_that_cannot_work_say_why(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    for tool in ["fs_list", "fs_stat", "fs_read", "fs_hash", "fs_delete", "fs_makedir", "fs_sync"] {
        let failure = client.fails(tool, json!({"path": "Missing:x"}));
        failure.is("not_found", "no such volume");
        assert_has!(failure.data, {"dos_error": 218, "object": "Missing:x"});
    }
    let cases = [
        ("Work:5€", "invalid_params", "U+20AC"),
        ("/tmp/x", "invalid_params", "names no volume"),
        ("Work:/x", "invalid_params", "parent drawer"),
        ("Work:no/drawer", "not_found", "Work:no/drawer"),
        ("SYS:C", "invalid_params", "where a drawer must be"),
        ("Work:", "invalid_params", "where a drawer must be"),
        (&format!("Work:{}", "n".repeat(200)), "invalid_params", "shorter"),
    ];
    for (path, code, text) in cases {
        client.fails("fs_write", json!({"path": path, "content_b64": "eA=="})).is(code, text);
    }
    client
        .fails("fs_write", json!({"path": "Work:x", "content_b64": "not base64!"}))
        .is("invalid_params", "not base64");
    client.fails("fs_read", json!({"path": "Work:absent"})).is("not_found", "fs_list");
    client.fails("fs_makedir", json!({"path": "Work:a/b"})).is("not_found", "parents: true");
    client.fails("fs_list", json!({"path": "NIL:"})).is("invalid_params", "not a file system");
    assert_eq!(client.names("Work:"), [""; 0]);
}

fn replacing_keeps_the_attributes(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    client.write("S:User-Startup", "old");
    client.shell("Filenote S:User-Startup mine\nProtect S:User-Startup sarwd\nMakeLink Work:link S:User-Startup SOFT");
    client.write("Work:link", "new");
    assert_has!(client.stat("S:User-Startup"), {"size": 3, "comment": "mine", "protection": "-s--rw-d"});
    assert_eq!(client.read("S:User-Startup"), b"new");
    assert_eq!(client.names("S:"), ["Network-Startup", "Startup-Sequence", "User-Startup"]);

    for (bits, reason) in [(4, "w bit"), (1, "d bit")] {
        client.call("fs_protect", json!({"path": "S:User-Startup", "bits": bits}));
        client.fails("fs_write", json!({"path": "S:User-Startup", "content_b64": ""})).is("protected", reason);
    }
    assert_eq!(client.read("S:User-Startup"), b"new");

    // LIBS: is a multi-assign, and this file is in its second drawer.
    client.write("SYS:Classes/a.class", "old");
    client.write("LIBS:a.class", "new");
    assert_eq!((client.read("SYS:Classes/a.class"), client.names("SYS:Libs")), (b"new".into(), vec![]));
}

fn chunks_are_written_in_place(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    let chunk = |offset: u64, text: &str| json!({"path": "Work:f", "offset": offset, "content_b64": BASE64.encode(text.as_bytes())});
    client.call("fs_write_chunk", chunk(0, "hello"));
    assert_has!(client.call("fs_write_chunk", chunk(5, " world")), {"offset": 5, "written": 6, "total_so_far": 11});
    let mut patch = chunk(0, "J");
    patch["truncate"] = false.into();
    client.call("fs_write_chunk", patch);
    client.fails("fs_write_chunk", chunk(12, "!")).is("invalid_params", "The file has 11 bytes");
    assert_eq!(client.read("Work:f"), b"Jello world");
    client.call("fs_write_chunk", chunk(0, "bye"));
    assert_eq!(client.read("Work:f"), b"bye");
}

fn zlib_content_is_unpacked_and_checked(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    let content = [noise(2, 150_000), vec![b'a'; 300_000]].concat();
    let packed = zlib(&content);
    let write = |bytes: &[u8], size| json!({"path": "Work:f", "content_b64": BASE64.encode(bytes), "compression": "zlib", "raw_size": size});
    assert_has!(client.call("fs_write", write(&packed, 450_000)), {"size": 450_000});
    client.fails("fs_write", write(&zlib(b"other"), 6)).is("mismatch", "5 bytes, and 6 were announced");
    client.fails("fs_write", write(&packed[..packed.len() - 9], 450_000)).is("invalid_params", "cut short");
    client.fails("fs_write", write(&[&packed[..], b"x"].concat(), 450_000)).is("invalid_params", "after its end");
    client.fails("fs_write", write(b"plain text", 10)).is("invalid_params", "not a zlib stream");
    assert!(client.read("Work:f") == content);
    assert_eq!(client.names("Work:"), ["f"]);
}

fn a_full_disk_keeps_the_old_file(backend: Backend) {
    let amiga = Amiga::new(backend);
    amiga.put("machine.toml", "[volumes.Work]\ncapacity = 500_000\n[volumes.Locked]\nwrite_protected = true\n");
    let (amiga, mut client) = amiga.connect();
    client.write("Work:f", "precious");
    std::fs::write(amiga.local("big"), noise(3, 2_000_000)).unwrap();
    client
        .fails("fs_upload", json!({"local_path": amiga.local("big"), "remote_path": "Work:f"}))
        .is("disk_full", "Work:f");
    client.call("fs_upload", json!({"local_path": amiga.local("big"), "remote_path": "RAM:big"}));
    client.fails("fs_copy", json!({"src": "RAM:big", "dst": "Work:f"})).is("disk_full", "Make room");
    assert_eq!((client.read("Work:f"), client.names("Work:")), (b"precious".into(), vec!["f".into()]));
    client.fails("fs_write", json!({"path": "Locked:f", "content_b64": ""})).is("protected", "write-protected");
}

fn renaming_never_replaces(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    client.write("Work:a", "a");
    client.write("Work:b", "b");
    client.fails("fs_rename", json!({"src": "Work:a", "dst": "Work:B"})).is("exists", "Work:B");
    client.fails("fs_rename", json!({"src": "Work:a", "dst": "RAM:a"})).is("invalid_params", "fs_copy");
    client.call("fs_makedir", json!({"path": "Work:x/y/", "parents": true}));
    client.call("fs_makedir", json!({"path": "Work:x/y", "parents": true}));
    client.fails("fs_makedir", json!({"path": "Work:x"})).is("exists", "Work:x");
    assert_has!(client.call("fs_rename", json!({"src": "Work:a", "dst": "Work:x/y/c"})), {"ok": true});
    client.call("fs_rename", json!({"src": "Work:b", "dst": "Work:B"}));
    assert_eq!(client.names("Work:"), ["B", "x", "x/y", "x/y/c"]);
}

fn the_machine_describes_itself(backend: Backend) {
    let amiga = Amiga::new(backend);
    amiga.put(
        "machine.toml",
        "kickstart = '54.11'\nworkbench = '53.22'\nmemory_mib = 300\n[volumes.Work]\ncapacity = 1_024_000\n",
    );
    let (_amiga, mut client) = amiga.connect();
    let simulated = backend == Backend::Simulator;
    let version = client.call("sys_version", json!({}));
    assert_has!(version, {"raw": "Kickstart 54.11, Workbench 53.22", "kickstart": "54.11", "workbench": "53.22", "simulated": simulated});
    assert_has!(client.call("proto_version", json!({})), {"server": "mcpd/0.1", "simulated": simulated});
    let daemon = client.call("proto_capabilities", json!({"target": "amiga"}))["daemon"].take();
    assert_has!(daemon, {"simulated": simulated, "key_name": "key1", "role": "full"});

    let memory = client.call("sys_memory", json!({}));
    assert_eq!(memory["any"]["total"], 300 << 20);
    assert!((1..=300 << 20).contains(&memory["shared"]["free"].as_u64().unwrap()));
    let before = client.call("sys_uptime", json!({}))["seconds"].as_f64().unwrap();
    client.shell("Wait 1");
    assert!(client.call("sys_uptime", json!({}))["seconds"].as_f64().unwrap() > before);

    client.shell("Assign Café: SYS:Tools");
    let mut named = |tool: &str, name: &str| {
        let list = client.call(tool, json!({}))[&tool[4..]].take();
        list.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap().clone()
    };
    assert_has!(named("sys_volumes", "Work"), {"type": 2, "device": "DH1", "total_bytes": 1_024_000, "read_only": false});
    assert_has!(named("sys_assigns", "Café"), {"type": 1, "path": "DH0:Tools"});
}

fn an_old_version_that_is_still_open_never_comes_back(backend: Backend) {
    let (mut amiga, mut client) = connected(backend);
    client.write("RAM:hold", "Echo held\nWait 1000\n");
    for version in ["one", "two"] {
        client.write("Work:file", version);
        let job = client.background("Execute RAM:hold <Work:file");
        client.await_output(&job, "held");
    }
    client.write("Work:file", "three");
    client.call("fs_delete", json!({"path": "Work:file"}));
    assert_eq!(client.names("Work:").len(), 2);
    amiga.stop();
    amiga.start();
    assert_eq!(amiga.client().names("Work:"), [""; 0]);
}
