//! Crash reports from logs, with no daemon to ask.

use std::fs;

use serde_json::json;

use crate::assert_has;
use crate::rig::{Backend, Setup, connected, dead_port, host};
use crate::shim::command_line::run;

const SERIAL: &str = include_str!("../../logs/serial.txt");
const REAPER: &str = include_str!("../../logs/reaper.txt");
const SUMMARY: &str = "DSI trap: a write to 0x00000014 (a null pointer), in put_pixel of Work:paint/Malé.";

run_on!(everything: a_log_on_the_amiga_is_read);

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

/// A log in which no two crashes are alike.
pub fn different_dumps(count: usize) -> String {
    (0..count).map(|number| SERIAL.replace("7E9012C8", &format!("7E{number:04X}C8"))).collect()
}

fn a_log_on_the_amiga_is_read(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    client.write("RAM:Crashlog.txt", latin1(REAPER));
    let report = client.call("dev_crash_report", json!({"remote_log_path": "RAM:Crashlog.txt"}));
    assert_has!(report["crash"]["frames"][0], {"module": "Malé", "file": "src/pixel.c", "line": 88});
}

#[test]
fn the_first_of_several_dumps_is_explained_and_all_are_listed() {
    let setup = Setup::new("").simulated("sim", "");
    let mut client = setup.client();
    let second = SERIAL.replace("7E9012C8", "7E9012CC").replace("DSI exception", "Alignment exception");
    let text = format!("boot noise\n{SERIAL}{SERIAL}{}", &second[..second.find("16: ").unwrap()]).replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let path = setup.folder.path().join("serial.log");
    for bytes in [latin1(&text), text.clone().into(), utf16] {
        fs::write(&path, bytes).unwrap();
        let report = client.call("dev_crash_report", json!({"log_path": path}));
        assert_has!(report, {"summary": SUMMARY, "daemon_answered": null});
        assert_eq!((&report["crash"]["times_told"], report["all"].as_array().unwrap().len()), (&json!(2), 2));
        let other = client.call("dev_crash_report", json!({"log_text": text, "id": report["all"][1]["id"]}));
        assert_has!(other["crash"], {"trap": "alignment"});
    }
    assert_has!(client.call("dev_crash_report", json!({"log_text": "all is well"})), {"crash": null, "all": []});
    client.fails("dev_crash_report", json!({"log_text": text, "id": "0"})).is("not_found", "`all`");
    client.fails("dev_crash_report", json!({"log_text": "", "log_path": path})).is("invalid_params", "only one");
    client.fails("dev_crash_report", json!({"log_text": text, "elf": path})).is("invalid_params", "not a PowerPC ELF");

    let (code, output, _) = run(host().arg("crash").arg(&path));
    assert!(code == 0 && output.starts_with(SUMMARY) && output.contains("alignment trap"), "{output}");
}

#[test]
fn a_dead_daemon_and_no_log_is_said() {
    let (_socket, port) = dead_port();
    let report = Setup::new("").remote("amiga", port, "").client().call("dev_crash_report", json!({}));
    assert_has!(report, {"crash": null, "daemon_answered": false});
    assert!(report["notes"][0].as_str().unwrap().contains("does not answer"), "{report}");
}

#[cfg(feature = "qemu-tests")]
#[test]
fn a_guest_with_no_daemon_is_explained_from_its_serial_log_also_after_a_restart() {
    let (guest, mut client) = crate::rig::qemu::running_guest(latin1(SERIAL));
    client.call("serial_wait", json!({"pattern": "68k register", "offset": 0, "timeout_s": 100}));
    let report = client.call("dev_crash_report", json!({"max_lines": 200}));
    assert_has!(report, {"summary": SUMMARY, "daemon_answered": false, "saved_at": null});
    assert_eq!(report["serial_tail"][2], "Trap type: DSI exception");
    client.call("qemu_stop", json!({"settle_s": 0}));
    fs::remove_dir_all(guest.path("archive").join("serial-logs")).unwrap();
    let saved = guest.call("dev_crash_report", json!({}));
    assert!(saved["saved_at"].is_string() && saved["crash"]["frames"] == report["crash"]["frames"], "{saved}");
}

#[cfg(feature = "powerpc-tests")]
#[test]
#[ignore = "`cargo xtask test --long` runs it"]
fn a_program_of_up_to_a_gib_is_read_for_its_lines() {
    let setup = Setup::new("").simulated("sim", "");
    let (mut client, elf) = (setup.client(), setup.folder.path().join("program"));
    fs::copy(crate::rig::built("amigaos/guests/hello"), &elf).unwrap();
    let mut report = |length| {
        fs::File::options().write(true).open(&elf).unwrap().set_len(length).unwrap();
        client.attempt("dev_crash_report", json!({"log_text": SERIAL, "elf": elf}))
    };
    assert!(report(1 << 30).unwrap()["summary"].to_string().contains("guests/src/lib.rs"));
    report((1 << 30) + 1).unwrap_err().is("invalid_params", "up to 1 GiB");
}

#[test]
fn logs_in_the_shapes_that_people_post_are_read() {
    let path = |name: &str| crate::rig::workspace().join(format!("host-shim/tests/logs/{name}.txt"));
    for (name, parts) in [
        (
            "reaper-wrong-dar",
            &["a read of 0x00000030 (a null pointer), in draw_axis", "DAR, 0x0186b2c4, disagrees"][..],
        ),
        (
            "stack-only",
            &["no trap", "brush.library+0x2090", "Axis::draw(int)", "main of", "newlib.library.kmod+0x2614"],
        ),
        (
            "bad-access",
            &["\"TunePlayer\"", "of 0x600200a1", "pc 0x01422a10  lr 0x01420f64", "0x600200a5", "0x600200a9"],
        ),
        ("task-not-shown", &["task \"Plotter print spooler\"", "pc 0x7f1020b4", "section 1 offset 0x31f4"]),
        ("x1000-msr", &["msr 0x0200b030"]),
    ] {
        let (code, said, _) = run(host().arg("crash").arg(path(name)));
        assert!(code == 0 && parts.iter().all(|part| said.contains(part)), "{name}:\n{said}");
    }
    let (_, said, _) = run(host().arg("crash").arg(path("reaper")));
    assert!(said.contains("0x0183e0f4 (by the Grim Reaper's DAR, which is often wrong)"), "{said}");
}
