//! The whole guest, through the GDB stub.

use data_encoding::BASE64;
use serde_json::json;

use super::{qmp, r3, run_state, start};
use crate::assert_has;
use crate::rig::qemu::{COUNTER, Guest, LOOP};
use crate::rig::{Client, confirming, eventually};

const NEVER_REACHED: u64 = 0x60_0000;

fn counting(more: &str) -> (Guest, Client) {
    let guest = Guest::new("up\n");
    guest.configure(more);
    let mut client = guest.client();
    start(&mut client);
    (guest, client)
}

#[test]
fn a_look_leaves_the_guest_as_it_was() {
    let (_guest, mut client) = counting("");
    let registers = client.call("debug_read_registers", json!({"extra": ["f1", "PVR", "gpr4"]}));
    assert_has!(registers, {"running": true, "reason": null, "raw_size": 152});
    assert_has!(registers["extra"], {"f1": "0x0000000000000000", "gpr4": "0xfe000000"});
    let version = registers["extra"]["PVR"].as_str().unwrap().replace("0x", "PVR ");
    let dump = qmp(&mut client, "human-monitor-command", json!({"command-line": "info registers"}));
    assert!(dump.as_str().unwrap().contains(&version), "{version} is not in {dump}");
    let memory = client.call("debug_read_memory", json!({"addr": LOOP, "length": 4}));
    assert_has!(memory, {"target": "guest", "running": true, "content_b64": BASE64.encode(&[0x38, 0x63, 0, 1])});
    client.fails("debug_read_registers", json!({"extra": ["r32"]})).is("invalid_params", "no register \"r32\"");
    client.fails("debug_read_memory", json!({"addr": 0, "length": 65537})).is("invalid_params", "limit of 65536");
    client.fails("debug_read_memory", json!({"addr": u32::MAX, "length": 2})).is("invalid_params", "last address");
    assert_eq!(run_state(&mut client), "running");

    qmp(&mut client, "stop", json!({}));
    assert_has!(client.call("debug_stop_reason", json!({})), {"running": false, "reason": "paused"});
    assert_eq!((r3(&mut client), run_state(&mut client)), (r3(&mut client), json!("paused")));
    assert_has!(client.call("debug_detach", json!({})), {"running": true, "detached": true});
    assert_eq!(run_state(&mut client), "running");
}

#[test]
fn a_breakpoint_is_hit_in_each_round() {
    let (_guest, mut client) = counting("");
    client.call("debug_set_breakpoint", json!({"addr": LOOP}));
    let hit = client.call("debug_wait", json!({"timeout_s": 100}));
    assert_has!(hit, {"running": false, "reason": "breakpoint", "pc": LOOP, "reply": "T05thread:01;"});
    assert_eq!(run_state(&mut client), "debug");
    let count = hit["gpr"][3].as_u64().unwrap();
    let next = client.call("debug_continue", json!({"timeout_s": 100}));
    assert!(next["pc"] == LOOP && next["gpr"][3] == count + 1 && next["interrupted"] == false, "{next}");
    let step = client.call("debug_step", json!({}));
    assert!(step["pc"] == LOOP + 4 && step["gpr"][3] == count + 2 && step["reason"] == "step", "{step}");

    assert_has!(client.call("debug_clear_breakpoint", json!({"addr": LOOP})), {"running": false, "points": []});
    client.fails("debug_clear_breakpoint", json!({"addr": LOOP})).is("not_found", "no breakpoint at 0x400024");
    client.fails("debug_set_breakpoint", json!({"addr": LOOP + 1})).is("invalid_params", "multiple of 4");
    assert_has!(client.call("debug_continue", json!({"timeout_s": 3600})), {"running": true, "reply": ""});
    assert_eq!(run_state(&mut client), "running");
}

#[test]
fn a_watchpoint_halts_behind_the_store() {
    let (_guest, mut client) = counting("");
    client.call("debug_set_watchpoint", json!({"addr": COUNTER, "on": "read"}));
    assert_has!(client.call("debug_wait", json!({"timeout_s": 0.2})), {"running": true});
    client.call("debug_set_watchpoint", json!({"addr": COUNTER}));
    let hit = client.call("debug_continue", json!({"timeout_s": 100}));
    assert_has!(hit, {"running": false, "reason": "watchpoint", "watch_addr": COUNTER, "pc": LOOP + 12});
    let stored = BASE64.encode(&(hit["gpr"][3].as_u64().unwrap() as u32).to_be_bytes());
    assert_has!(client.call("debug_read_memory", json!({"addr": COUNTER, "length": 4})), {"content_b64": stored});
    assert_has!(client.call("debug_clear_watchpoint", json!({"addr": COUNTER})), {"points": []});
}

#[test]
fn what_is_written_is_read_back_and_walked() {
    let (_guest, mut client) = counting("");
    assert_has!(client.call("debug_interrupt", json!({})), {"running": false, "interrupted": true});
    let noise = BASE64.encode(&crate::rig::noise(1, 65536));
    let write = json!({"addr": 0x70_0001, "bytes_b64": noise});
    client.fails("debug_write_guest_memory", write.clone()).is("invalid_params", "confirm");
    assert_has!(client.confirmed("debug_write_guest_memory", write), {"bytes_written": 65536, "running": false});
    let read = client.call("debug_read_guest_memory", json!({"addr": 0x70_0001, "length": 65536, "physical": true}));
    assert!(read["content_b64"] == noise);

    let stack = [0x80_0008, 0, 0x80_0010, 0x1110, 0, 0x2220].map(u32::to_be_bytes).concat();
    client.confirmed("debug_write_guest_memory", json!({"addr": 0x80_0000, "bytes_b64": BASE64.encode(&stack)}));
    let written = client.confirmed("debug_write_guest_register", json!({"register": "sp", "value": 0x80_0000}));
    assert_has!(written, {"register": "r1", "current": "0x00800000"});
    let too_wide = confirming(json!({"register": "r1", "value": 1_u64 << 32}));
    client.fails("debug_write_guest_register", too_wide).is("invalid_params", "32 bits");
    assert_has!(client.call("debug_backtrace", json!({})), {"truncated": false, "raw_sp": 0x80_0000, "frames": [
        {"index": 0, "pc": written["pc"], "sp": 0x80_0000, "pc_hex": written["pc_hex"], "sp_hex": "0x00800000"},
        {"index": 1, "pc": 0x1110, "sp": 0x80_0008, "pc_hex": "0x00001110", "sp_hex": "0x00800008"},
        {"index": 2, "pc": 0x2220, "sp": 0x80_0010, "pc_hex": "0x00002220", "sp_hex": "0x00800010"},
    ]});
    assert_has!(client.call("debug_backtrace", json!({"max_frames": 2})), {"truncated": true});
}

#[test]
fn a_wait_can_time_out_be_cancelled_and_be_interrupted() {
    let (guest, mut client) = counting("");
    client.call("debug_set_breakpoint", json!({"addr": NEVER_REACHED, "hardware": true}));
    assert_has!(client.call("debug_continue", json!({"timeout_s": 0.1})), {"running": true, "interrupted": false});
    let cancelled = client.begin("debug_wait", json!({"timeout_s": 3600}));
    client.cancel(cancelled);
    guest.client().fails("debug_read_registers", json!({})).is("in_use", "Another debugger");
    assert_eq!(run_state(&mut client), "running");

    let waiting = client.begin("debug_wait", json!({"timeout_s": 3600}));
    client.call("debug_interrupt", json!({}));
    assert_has!(client.end(waiting).unwrap(), {"running": false, "reason": "interrupt"});
    qmp(&mut client, "cont", json!({}));
    assert_has!(client.call("debug_stop_reason", json!({})), {"running": true});
    let halted = client.call("debug_continue", json!({"timeout_s": 0.1, "interrupt": true}));
    assert_has!(halted, {"running": false, "interrupted": true, "reply": "T02thread:01;"});
}

#[test]
fn a_hold_ends_when_nobody_looks() {
    let (_guest, mut client) = counting("debug_hold_s = 1");
    client.call("debug_set_breakpoint", json!({"addr": LOOP}));
    assert_has!(client.call("debug_wait", json!({"timeout_s": 100})), {"running": false});
    eventually("the guest ran again", || run_state(&mut client) == "running");
    assert_has!(client.call("debug_stop_reason", json!({})), {"running": true, "points": []});
}

#[test]
fn a_hold_ends_with_the_server_and_that_of_a_killed_one_at_the_next_call() {
    let (guest, mut observer) = counting("");
    let halted = || {
        let mut client = guest.client();
        client.call("debug_set_breakpoint", json!({"addr": LOOP}));
        assert_has!(client.call("debug_wait", json!({"timeout_s": 100})), {"running": false});
        client
    };
    halted().close();
    assert_eq!(run_state(&mut observer), "running");
    drop(halted());
    let count = r3(&mut observer);
    eventually("the guest ran again", || r3(&mut observer).as_u64() > count.as_u64().map(|it| it + 10));
    assert_eq!(run_state(&mut observer), "running");
}

#[test]
fn the_command_line_keeps_its_points_and_leaves_the_guest_running() {
    let (guest, mut observer) = counting("");
    guest.call("debug_set_breakpoint", json!({"addr": LOOP + 4}));
    assert_eq!(run_state(&mut observer), "running");
    let hit = guest.call("debug_continue", json!({"timeout_s": 100}));
    assert_has!(hit, {"running": true, "reason": "breakpoint", "pc": LOOP + 4});
    assert_has!(guest.call("debug_interrupt", json!({})), {"running": true});
    assert_eq!(run_state(&mut observer), "running");
    guest.call("debug_detach", json!({}));
    assert_has!(guest.call("debug_stop_reason", json!({})), {"points": []});
}
