//! Files on the Amiga: undo, downloads, listings, and the daemon's own.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::client::pairing::is_dropped;
use crate::rig::{Amiga, Backend, KEY, TIMEOUT, Way, Wire, connected, noise};

#[test]
fn undo_keeps_256_kib_in_200_files_and_drawers() {
    let (amiga, mut client) = connected(Backend::Simulator);
    for (objects, bytes, is_kept) in [(200, 256 << 10, true), (201, 256 << 10, false), (200, (256 << 10) + 1, false)] {
        let drawer = format!("{objects}-{bytes}");
        amiga.put(&format!("Work/{drawer}/large"), vec![1; bytes]);
        for number in 2..objects {
            amiga.put(&format!("Work/{drawer}/{number}"), "");
        }
        let path = format!("Work:{drawer}");
        assert_eq!(client.call("fs_delete", json!({"path": path, "recursive": true}))["undoable"], is_kept, "{path}");
        assert_eq!(client.attempt("fs_undo", json!({"path": path})).is_ok(), is_kept, "{path}");
        assert_eq!(fs::read(amiga.disk(&format!("Work/{drawer}/large"))).ok(), is_kept.then(|| vec![1; bytes]));
    }
}

#[test]
fn a_download_outlasts_3_changes_of_its_file() {
    const SIZE: usize = 2 << 20;
    let (amiga, _) = connected(Backend::Simulator);
    let wire = Wire::to(amiga.port);
    let mut client = amiga.client_at(wire.port, &KEY, "timeout_s = 3600");
    let mut download_during = |changes: u64| {
        amiga.put("Work/file", noise(0, SIZE));
        // Each attempt reads the whole file, and is held near its middle.
        wire.hold_after(Way::ToHost, SIZE / 2);
        let order = json!({"remote_path": "Work:file", "local_path": amiga.local("got"), "transfer": "stream"});
        let download = client.begin("fs_download", order);
        for change in 1..=changes {
            wire.await_faults();
            File::options().write(true).open(amiga.disk("Work/file")).unwrap().write_all(&noise(change, SIZE)).unwrap();
            if change < changes {
                wire.hold_after(Way::ToHost, SIZE);
            }
            wire.release();
        }
        client.end(download)
    };
    download_during(3).unwrap();
    download_during(4).unwrap_err().is("mismatch", "changed while it was being read");
    assert!(fs::read(amiga.local("got")).unwrap() == noise(3, SIZE));
}

/// A daemon whose legacy wire is open, and a connection to it.
fn on_the_legacy_wire() -> (Amiga, TcpStream) {
    let mut amiga = Amiga::new(Backend::Simulator);
    amiga.start_with("--port any --discovery-port off --enable-legacy");
    let stream = TcpStream::connect(("127.0.0.1", amiga.port)).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    (amiga, stream)
}

fn ask(stream: &mut TcpStream, method: &str, params: Value) -> Value {
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    stream.write_all(&[&(request.len() as u32).to_be_bytes(), request.as_bytes()].concat()).unwrap();
    let mut header = [0; 4];
    stream.read_exact(&mut header).unwrap();
    let mut body = vec![0; u32::from_be_bytes(header) as usize];
    stream.read_exact(&mut body).unwrap();
    serde_json::from_slice::<Value>(&body).unwrap()["result"].take()
}

#[test]
fn a_listing_on_the_legacy_wire_has_16_levels() {
    let (amiga, mut stream) = on_the_legacy_wire();
    amiga.put(&format!("Work/{}last", "d/".repeat(20)), "");
    let levels = [15, 16, 17].map(|depth| {
        let listing = ask(&mut stream, "fs.list", json!({"path": "Work:", "recursive": true, "max_depth": depth}));
        listing.as_array().unwrap().len()
    });
    assert_eq!(levels, [15, 16, 16]);
}

/// `legacy::serving` sends a frame of just 32 MiB.
#[test]
fn a_frame_of_over_32_mib_closes_the_legacy_wire() {
    let (_amiga, mut stream) = on_the_legacy_wire();
    assert!(ask(&mut stream, "sys.uptime", json!({})).is_object());
    // A daemon that waited for the body would hang up too, after the 120 s of `stall_s`.
    stream.set_read_timeout(Some(TIMEOUT / 2)).unwrap();
    stream.write_all(&u32::to_be_bytes((32 << 20) + 1)).unwrap();
    assert!(is_dropped(stream));
}

/// This text, and a comment line that brings it to this length.
fn padded(text: &str, length: usize) -> String {
    format!("{text};{}\n", "x".repeat(length - text.len() - 2))
}

#[test]
fn the_file_of_keys_has_up_to_64_kib() {
    const KEYS: &str = "System/System/MCPd/Config/Keys";
    let amiga = Amiga::new(Backend::Simulator);
    amiga.pair();
    let keys = fs::read_to_string(amiga.disk(KEYS)).unwrap();
    let [at, past] = [64 << 10, (64 << 10) + 1].map(|length| {
        amiga.put(KEYS, padded(&keys, length));
        amiga.mcpd("--keys")
    });
    assert!(at.0 == 0 && past.0 != 0 && past.1.contains("65536"), "{at:?} {past:?}");
}

#[test]
fn an_install_edits_a_start_script_of_up_to_1_mib() {
    const SCRIPT: &str = "System/S/Network-Startup";
    for (length, is_installed) in [(1 << 20, true), ((1 << 20) + 1, false)] {
        let amiga = Amiga::new(Backend::Simulator);
        amiga.pair();
        amiga.put("Work/MCPd", b"\x7fELF");
        amiga.put(SCRIPT, padded("", length));
        let (code, said) = amiga.mcpd("--install Work:MCPd");
        assert_eq!((code == 0, said.contains("1048576")), (is_installed, !is_installed), "{said}");
        assert_eq!(fs::read_to_string(amiga.disk(SCRIPT)).unwrap().contains("MCPd"), is_installed);
    }
}

run_on!(powerpc sweep: a_multi_assign_has_up_to_64_drawers);

/// The limit is that of the copy which the daemon makes of DOS's list, so the simulator has none.
#[cfg(feature = "powerpc-tests")]
fn a_multi_assign_has_up_to_64_drawers(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    for number in 1..=65 {
        amiga.put(&format!("Work/{number}/file{number}"), "");
    }
    let added: String = (2..=64).map(|number| format!("\nAssign MANY: Work:{number} ADD")).collect();
    client.shell(&format!("Assign MANY: Work:1{added}"));
    assert_eq!(client.names("MANY:").len(), 64);
    client.shell("Assign MANY: Work:65 ADD");
    client.fails("fs_list", json!({"path": "MANY:"})).is("failed", "find the drawers of");
}
