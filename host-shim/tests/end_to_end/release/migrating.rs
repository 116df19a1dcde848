//! `amiga-fleet-mcp upgrade` for a target with no key. The original's part is played by our daemon with a few bytes
//! changed, so that it serves only the legacy wire and does not say whose it is.

use std::fs;
use std::path::Path;

use installer_payload::daemon::START_LINES;
use serde_json::json;

use super::upgrading::{crashing_in, real};
use super::{INSTALLED, NETWORK_STARTUP, READY, assert_says, boot, install, read, typed, unpacked};
use crate::command_line::run;
use crate::rig::{Amiga, Client, KEY, Way, Wire, field, host};

const HOME: &str = "System/System/MCPd";
const DIRECT: &str = "; MCPd\nRun >NIL: <NIL: SYS:System/MCPd/MCPd\n";
const OLD_WATCHDOG: &str = "FailAt 100\nLab again\nSYS:System/MCPd/MCPd\nWait 1\nSkip again BACK\n";

fn original() -> Vec<u8> {
    let mut file = real();
    for (old, new) in [
        ("--pair=PAIR/K", "--pear=PEAR/K"),
        ("ENABLE-LEGACY", "ENABLE-OLDONE"),
        ("Noise_NNpsk0", "Noise_NNpsk2"),
        ("amiga-fleet", "amiga-other"),
        ("MCPd.keys", "MCPd.none"),
        ("ready name=MCPd", "ready name=ORIG"),
    ] {
        let places: Vec<usize> = (0..file.len()).filter(|at| file[*at..].starts_with(old.as_bytes())).collect();
        // The purposes that keys are derived for have to stay.
        let places: Vec<usize> = places.into_iter().filter(|at| !file[*at..].starts_with(b"amiga-fleet key")).collect();
        assert!(!places.is_empty(), "{old}");
        places.into_iter().for_each(|at| file[at..at + old.len()].copy_from_slice(new.as_bytes()));
    }
    file
}

fn running_the_original(start_lines: &str) -> Amiga {
    let mut amiga = unpacked("pegasos2");
    amiga.put(INSTALLED, original());
    amiga.put(NETWORK_STARTUP, start_lines);
    amiga.put(&format!("{HOME}/MCPd-Watchdog"), OLD_WATCHDOG);
    ["ENABLE-OLDONE", "ENABLE-INPUT"].iter().for_each(|gate| amiga.put(&format!("{HOME}/{gate}"), ""));
    assert_eq!(field(&boot(&mut amiga, &[]), "name"), "ORIG");
    amiga
}

#[track_caller]
fn upgrade(amiga: &Amiga, config: &Path, file: &[u8], code: i32) -> String {
    fs::write(amiga.local("MCPd"), file).unwrap();
    let (returned, said, errors) = run(host().arg("--config").arg(config).arg("upgrade").arg(amiga.local("MCPd")));
    assert_eq!(returned, code, "{said}{errors}");
    said + &errors
}

/// The key that went in clear must not be the one that is stored.
#[track_caller]
fn assert_rotated(amiga: &Amiga, wire: &Wire) {
    let passed = String::from_utf8_lossy(&wire.take_passed(Way::ToDaemon)).into_owned();
    // The executable's help has this flag too, and it may cross unpacked.
    let arguments = passed.split(" --pair ").skip(1).filter_map(|rest| rest.split('"').next());
    let in_clear: Vec<&str> = arguments.filter(|text| text.parse::<protocol::Key>().is_ok()).collect();
    let keys = String::from_utf8(read(amiga, &format!("{HOME}/Config/Keys"))).unwrap();
    assert!(!in_clear.is_empty() && in_clear.iter().all(|key| !keys.contains(key)), "{in_clear:?} {keys}");
    assert_eq!(keys.matches(" full ").count(), 1, "{keys}");
}

#[test]
fn the_original_is_replaced_and_kept_and_the_first_key_is_rotated() {
    let mut amiga = running_the_original(START_LINES);
    let wire = Wire::to(amiga.port);
    let config = amiga.config(wire.port, "# no key yet");
    let said = upgrade(&amiga, &config, &real(), 0);
    ["in clear", "amiga runs MCPd ", "MCPd.original"].iter().for_each(|text| assert_says(&said, text));
    assert_rotated(&amiga, &wire);
    assert!(read(&amiga, INSTALLED) == real() && read(&amiga, &format!("{HOME}/MCPd.original")) == original());
    assert!(!amiga.disk(&format!("{HOME}/ENABLE-INPUT")).exists());
    Client::with_config(&amiga.config(amiga.port, "")).fails("sys_version", json!({})).is("denied", "");
    Client::with_config(&config).call("sys_version", json!({}));
    // Only our watchdog is left, and nothing calls into the original.
    let said = amiga.stop();
    assert_eq!(said.matches(READY).count(), 3, "{said}");
    assert!(!said.contains("startup_failed"), "{said}");

    assert_eq!(field(&boot(&mut amiga, &[]), "name"), "MCPd");
    let mut client = Client::with_config(&config);
    assert!(client.call("keys_list", json!({}))["keys"][0]["name"].as_str().unwrap().starts_with("migrated-"));
    client.shell("Copy SYS:System/MCPd/MCPd.original SYS:System/MCPd/MCPd CLONE");
    amiga.stop();
    assert_eq!(field(&boot(&mut amiga, &[]), "name"), "ORIG");
    amiga.daemon = None;
}

#[test]
fn a_new_daemon_that_fails_its_trial_leaves_the_original_running_and_no_key() {
    let mut amiga = running_the_original(DIRECT);
    let config = amiga.config(amiga.port, "");
    let (before, mut client) = (fs::read(&config).unwrap(), Client::with_config(&config));
    let job = client.background("Wait 100");
    assert_says(&upgrade(&amiga, &config, &real(), 1), "cannot stop before job");
    client.call("exec_kill", json!({"job_id": job}));

    let said = upgrade(&amiga, &config, &crashing_in(["mcpd_amigaos", "7entropy"]), 1);
    assert_says(&said, "rolled back: the new one");
    assert!(fs::read(&config).unwrap() == before && read(&amiga, INSTALLED) == original());
    assert_eq!(read(&amiga, NETWORK_STARTUP), DIRECT.as_bytes());
    assert!(!String::from_utf8(read(&amiga, &format!("{HOME}/Config/Keys"))).unwrap().contains(" full "));
    assert_eq!(client.shell("Echo back"), "back\n");

    upgrade(&amiga, &config, &real(), 0);
    assert_eq!(read(&amiga, NETWORK_STARTUP), START_LINES.as_bytes());
    amiga.daemon = None;
}

#[test]
fn our_daemon_with_its_legacy_wire_open_is_paired_and_upgraded() {
    let mut amiga = unpacked("pegasos2");
    install(&amiga);
    typed(&amiga, 0, "SYS:System/MCPd/MCPd --revoke key1\nExecute SYS:System/MCPd/MCPd-Enable-Legacy");
    boot(&mut amiga, &[]);
    let wire = Wire::to(amiga.port);
    assert_says(&upgrade(&amiga, &amiga.config(wire.port, ""), &real(), 0), "--disable-legacy");
    assert_rotated(&amiga, &wire);
}

#[test]
fn a_key_that_went_in_clear_is_rotated_by_the_next_upgrade_and_dropped_by_an_install() {
    let mut amiga = unpacked("pegasos2");
    let pair = format!("SYS:System/MCPd/MCPd --name sent-in-clear --pair {}", KEY.reveal());
    install(&amiga);
    typed(&amiga, 0, &pair);
    assert_says(&install(&amiga), "It is gone");
    typed(&amiga, 0, &pair);
    boot(&mut amiga, &[]);
    let config = amiga.config(amiga.port, &format!("key = '{}'", KEY.reveal()));
    assert_says(&upgrade(&amiga, &config, &real(), 0), "is paired");
    amiga.client().fails("sys_version", json!({})).is("denied", "");
}

#[test]
fn the_watchdog_starts_a_fall_back_that_takes_no_arguments() {
    let amiga = unpacked("pegasos2");
    install(&amiga);
    amiga.put(&format!("{HOME}/MCPd.tried"), "");
    let script = ".KEY A\nIf \"<A>\" EQ \"--watched\"\n  Quit 64\nEndIf\nEcho >Work:ran yes\nEcho >T:MCPd-Stop\n";
    amiga.put(&format!("{HOME}/MCPd.old"), script);
    typed(&amiga, 0, "Protect SYS:System/MCPd/MCPd.old +s\nExecute SYS:System/MCPd/MCPd-Watchdog");
    assert_eq!(read(&amiga, "Work/ran"), b"yes\n");
}
