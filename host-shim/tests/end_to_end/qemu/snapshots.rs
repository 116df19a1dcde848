//! Saving and restoring.

use serde_json::json;

use super::{r3, run_state, start, with_disk};
use crate::assert_has;
use crate::rig::eventually;
use crate::rig::qemu::running_guest;

#[test]
fn save_run_on_restore_and_the_register_is_back() {
    let (_guest, mut client) = with_disk("");
    start(&mut client);
    let name = json!({"name": "-before it's; run"});
    let saved = client.call("debug_interrupt", json!({}))["gpr"][3].take();
    assert_has!(client.call("qemu_savevm", name.clone()), {"existed": false, "running": false, "output": ""});
    client.call("debug_continue", json!({}));
    eventually("the guest ran on", || r3(&mut client) != saved);
    client.call("debug_interrupt", json!({}));
    client.call("qemu_loadvm", name.clone());
    assert_eq!(r3(&mut client), saved);
    client.call("debug_detach", json!({}));

    assert_has!(client.call("qemu_savevm", name.clone()), {"existed": true, "running": true});
    let listed = client.call("qemu_list_snapshots", json!({}))["snapshots"].take();
    assert!(listed.as_array().unwrap().len() == 1 && listed[0]["name"] == name["name"], "{listed}");
    client.call("qemu_delete_snapshot", name.clone());
    assert_has!(client.call("qemu_list_snapshots", json!({})), {"snapshots": []});
    for tool in ["qemu_loadvm", "qemu_delete_snapshot"] {
        client.fails(tool, name.clone()).is("not_found", "There is no snapshot");
    }
    assert_eq!(run_state(&mut client), "running");
}

#[test]
fn a_snapshot_that_cannot_be_taken_is_an_error() {
    let (_guest, mut client) = running_guest("up\n");
    client.fails("qemu_savevm", json!({"name": "a"})).is("failed", "no block device can store vmstate");
    client.fails("qemu_loadvm", json!({"name": "1"})).is("invalid_params", "only digits");
    for name in ["", "a\"b", "a\nb", &"a".repeat(101)] {
        client.fails("qemu_savevm", json!({"name": name})).is("invalid_params", "1 to 100 bytes");
    }
    assert_eq!(run_state(&mut client), "running");
}
