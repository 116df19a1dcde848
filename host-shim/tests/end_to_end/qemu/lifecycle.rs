//! Starting and stopping.

use std::fs;
use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use crate::assert_has;
use crate::rig::eventually;
use crate::rig::qemu::Guest;

#[test]
fn a_guest_outlives_the_process_that_started_it() {
    let guest = Guest::new("hello\n");
    assert_has!(guest.call("qemu_status", json!({})), {"running": false, "owned": false, "serial_log": null});
    let started = guest.call("qemu_start", json!({}));
    let log = || fs::read_to_string(started["serial_log"].as_str().unwrap()).unwrap();
    eventually("the guest printed", || log() == "hello\n");
    let mut console = TcpStream::connect(format!("127.0.0.1:{}", started["ports"]["console"])).unwrap();
    console.write_all(b"echo").unwrap();
    eventually("the guest echoed", || log() == "hello\necho");

    let mut client = guest.client();
    let status = client.call("qemu_status", json!({}));
    assert_has!(status, {"running": true, "owned": true, "pid": started["pid"], "serial_log": started["serial_log"]});
    assert_has!(status["qmp_status"], {"status": "running"});
    client.fails("qemu_start", json!({})).is("in_use", &format!("process {}", started["pid"]));
    assert_has!(guest.call("qemu_stop", json!({"settle_s": 0.1})), {"method": "qmp", "settled": "waited-1s"});
    assert_has!(client.call("qemu_status", json!({})), {"running": false, "pid": null, "qmp_status": null});
    assert_has!(client.call("qemu_stop", json!({})), {"method": "already-stopped"});
}
