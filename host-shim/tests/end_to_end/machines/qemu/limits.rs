//! The limits of `docs/reference/limits.md` that need a guest.

use std::fs;

use serde_json::{Value, json};

use super::{qmp, start};
use crate::assert_has;
use crate::rig::qemu::{Guest, LOOP, running_guest};
use crate::rig::{Client, eventually};
use crate::stress::boundaries::{Boundary, assert_boundaries};

const NEVER_REACHED: u64 = 0x60_0000;

const PARAMETERS: &[Boundary] = &[
    ("qemu_savevm", 100, |n| json!({"name": "a".repeat(n)})),
    ("qemu_create_disk", 2_097_151, |n| json!({"path": "no such folder/disk", "size_mb": n})),
    ("qemu_create_disk", 31, |n| json!({"path": "no such folder/disk", "size_mb": 1, "name": "A".repeat(n)})),
    ("debug_read_registers", 64, |n| json!({"extra": vec!["f1"; n]})),
    ("debug_backtrace", 256, |n| json!({"max_frames": n})),
    ("debug_set_watchpoint", 4096, |n| json!({"addr": NEVER_REACHED, "length": n})),
    ("debug_wait", 3600, |n| json!({"timeout_s": n})),
];

#[test]
fn a_parameter_is_taken_at_its_limit_and_refused_past_it() {
    let guest = Guest::new("up\n");
    let mut client = guest.client();
    start(&mut client);
    // This ends the wait.
    client.call("debug_set_breakpoint", json!({"addr": LOOP}));
    assert_boundaries(&mut client, PARAMETERS);
}

#[test]
#[ignore = "`cargo xtask test --long` runs it"]
fn points_and_events_are_bounded() {
    let (_guest, mut client) = running_guest("up\n");
    let pause = |client: &mut Client| ["stop", "cont"].into_iter().for_each(|it| drop(qmp(client, it, json!({}))));
    let since = |cursor: &Value| json!({"cursor": cursor, "names": ["resume"], "timeout_s": 0});
    let mut cursor = json!(0);
    eventually("events were recorded", || {
        pause(&mut client);
        let mut found = client.call("qemu_events", json!({"cursor": 0, "names": ["resume"], "timeout_s": 1}));
        cursor = found["cursor"].take();
        found["events"] != json!([])
    });
    for (pauses, is_cut) in [(200, false), (1, true)] {
        (0..pauses).for_each(|_| pause(&mut client));
        eventually("all were recorded", || {
            let found = client.call("qemu_events", since(&cursor));
            found["events"].as_array().unwrap().len() == 200 && found["truncated"] == is_cut
        });
    }

    let point = |number: u64| json!({"addr": NEVER_REACHED + 4 * number});
    (0..64).for_each(|number| drop(client.call("debug_set_breakpoint", point(number))));
    client.fails("debug_set_breakpoint", point(64)).is("busy", "64 breakpoints");
}

#[test]
fn a_board_takes_as_many_disks_as_it_has_places() {
    for (board, places) in [("pegasos2", 3), ("sam460ex", 1)] {
        let guest = Guest::new("up\n");
        let refusals = [places, places + 1].map(|count| {
            let disks: Vec<_> = (0..count).map(|number| guest.path(&format!("{number}.img"))).collect();
            disks.iter().for_each(|disk| fs::write(disk, [0; 8192]).unwrap());
            let loader =
                if board == "pegasos2" { format!("bboot = {:?}, ", guest.path("guest.elf")) } else { String::new() };
            guest.configure_target(&format!("machine = '{board}'\nqemu = {{ {loader}disks = {disks:?} }}"));
            let mut client = guest.client();
            let started = client.attempt("qemu_start", json!({}));
            let _ = client.attempt("qemu_stop", json!({"settle_s": 0}));
            started.err().map(|failure| failure.text)
        });
        assert!(
            matches!(&refusals, [None, Some(text)] if text.contains(&format!("room for {places} "))),
            "{refusals:?}"
        );
    }
}

#[test]
fn only_the_end_of_a_long_serial_log_is_shown_or_searched() {
    let (guest, mut client) = running_guest("up\n");
    let log = guest.call("qemu_status", json!({}))["serial_log"].as_str().unwrap().to_owned();
    client.call("qemu_stop", json!({"settle_s": 0}));
    let filled = |start: &str, length: usize| start.to_owned() + &"\n".repeat(length - start.len());
    for more in [0, 1] {
        fs::write(&log, filled("a", (1 << 20) + more)).unwrap();
        let read = client.ask("resources/read", json!({"uri": "amiga://guest/qemu/serial_log"}));
        let text = read["result"]["contents"][0]["text"].as_str().unwrap_or_else(|| panic!("{read}"));
        assert_eq!((text.len(), text.starts_with('a')), (1 << 20, more == 0));
        let part = client.call("serial_read", json!({"max_bytes": 2 << 20}));
        assert_has!(part, {"next_offset": 1 << 20, "file_size": (1 << 20) + more});
    }
    for (more, is_found) in [(1, false), (0, true)] {
        fs::write(&log, filled("Trap type: DSI exception", (4 << 20) + more)).unwrap();
        assert_eq!(client.call("dev_crash_report", json!({}))["crash"].is_object(), is_found);
    }

    fs::write(&log, crate::workflows::crash_logs::different_dumps(101)).unwrap();
    client.call("dev_crash_report", json!({}));
    assert_eq!(fs::read_dir(guest.path("archive/crashes/guest")).unwrap().count(), 100);
}

#[cfg(unix)]
#[test]
fn the_serial_logs_stay_within_their_limit_while_no_host_runs() {
    const LIMIT: u64 = 1 << 20;
    let text = format!("{}the end", "A line of debug output\n".repeat(50_000));
    let guest = Guest::new(&text);
    guest.rewrite_config(|text| text.replace("[server]", "[server]\nserial_log_max_total_mb = 1"));
    let logs = guest.path("archive/serial-logs/guest");
    fs::create_dir_all(&logs).unwrap();
    fs::write(logs.join("1.log"), vec![b'x'; 500_000]).unwrap();
    let started = guest.call("qemu_start", json!({}));
    eventually("the guest printed all", || {
        fs::read(started["serial_log"].as_str().unwrap()).is_ok_and(|log| log.ends_with(b"the end"))
    });
    let stored: u64 = fs::read_dir(&logs).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(text.len() as u64 > LIMIT && stored <= LIMIT, "{stored}");
    let tail = guest.call("serial_tail", json!({"max_bytes": 400_000, "as_text": true}));
    assert!(tail["next_offset"] == text.len() && tail["text"] == text[text.len() - 400_000..]);
}

#[cfg(unix)]
#[test]
fn events_are_recorded_while_no_host_runs() {
    let guest = Guest::new("up\n");
    guest.call("qemu_start", json!({}));
    guest.call("qemu_qmp", json!({"command": "stop", "confirm": true}));
    guest.call("qemu_stop", json!({"settle_s": 0}));
    let found = guest.call("qemu_events", json!({"names": ["stop", "shutdown"]}));
    assert_eq!(crate::daemon::debugging::each(&found["events"], "event"), json!(["STOP", "SHUTDOWN"]));
}

#[test]
#[ignore = "`cargo xtask test --long` runs it"]
fn a_qemu_that_never_answers_is_given_up_after_60_seconds() {
    let guest = Guest::new("up\n");
    // It answers questions about itself, and hangs when it is given a guest.
    super::use_as_qemu(&guest, "#!/bin/sh\n[ $# -le 4 ] && exec qemu-system-ppc \"$@\"\nexec sleep 120\n");
    let mut client = guest.client();
    client.fails("qemu_start", json!({})).is("failed", "was not up after 60 s");
    assert_has!(client.call("qemu_status", json!({})), {"running": false});
}
