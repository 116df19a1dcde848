//! `amiga-fleet-mcp upgrade` for a target with no key. The test program `original` plays the daemon of MCP-AmigaOS4.

use std::fs;
use std::path::Path;

use installer_payload::daemon::START_LINES;
use serde_json::json;

use super::upgrading::{crashing_in, real};
use super::{INSTALLED, NETWORK_STARTUP, READY, assert_says, boot, install, read, typed, unpacked};
use crate::rig::{Amiga, Client, KEY, Way, Wire, field, host};
use crate::shim::command_line::run;

const HOME: &str = "System/System/MCPd";
const DIRECT: &str = "; MCPd\nRun >NIL: <NIL: SYS:System/MCPd/MCPd\n";
const OLD_WATCHDOG: &str = "FailAt 100\nLab again\nSYS:System/MCPd/MCPd\nWait 1\nSkip again BACK\n";

/// Returns its executable too, and its port for discovery.
fn running_the_original(start_lines: &str) -> (Amiga, Vec<u8>, u16) {
    let (mut amiga, discovery_port) = (unpacked("pegasos2"), super::lasting_port());
    let mut original = fs::read(crate::rig::built("amigaos/guests/original")).unwrap();
    let ports = format!("PORTS={:05},{discovery_port:05}", amiga.port);
    let at = original.windows(ports.len()).position(|it| it == b"PORTS=04322,04323").unwrap();
    original[at..at + ports.len()].copy_from_slice(ports.as_bytes());
    amiga.put(INSTALLED, &original);
    amiga
        .put(&format!("{HOME}/Config/Settings"), format!("port = {}\ndiscovery_port = {discovery_port}\n", amiga.port));
    amiga.put(NETWORK_STARTUP, start_lines);
    amiga.put(&format!("{HOME}/MCPd-Watchdog"), OLD_WATCHDOG);
    amiga.put(&format!("{HOME}/ENABLE-INPUT"), "");
    assert_eq!(field(&boot(&mut amiga, &[]), "name"), "ORIG");
    (amiga, original, discovery_port)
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
    let in_clear: Vec<&str> = arguments.filter(|text| text.parse::<protocol::SecretKey>().is_ok()).collect();
    let keys = String::from_utf8(read(amiga, &format!("{HOME}/Config/Keys"))).unwrap();
    assert!(!in_clear.is_empty() && in_clear.iter().all(|key| !keys.contains(key)), "{in_clear:?} {keys}");
    assert_eq!(keys.matches(" full ").count(), 1, "{keys}");
}

#[test]
fn the_original_is_replaced_and_kept_and_the_first_key_is_rotated() {
    let (mut amiga, original, discovery_port) = running_the_original(START_LINES);
    let mut idle_client = Client::with_config(&amiga.config(amiga.port, ""));
    idle_client.stat("SYS:");
    let wire = Wire::to(amiga.port);
    let config = amiga.config(wire.port, "# no key yet");
    let said = upgrade(&amiga, &config, &real(), 0);
    ["in clear", "amiga runs MCPd ", "MCPd.original"].iter().for_each(|text| assert_says(&said, text));
    assert_rotated(&amiga, &wire);
    assert!(read(&amiga, INSTALLED) == real() && read(&amiga, &format!("{HOME}/MCPd.original")) == original);
    assert!(!amiga.disk(&format!("{HOME}/ENABLE-INPUT")).exists());
    Client::with_config(&amiga.config(amiga.port, "")).fails("sys_version", json!({})).is("denied", "");
    Client::with_config(&config).call("sys_version", json!({}));
    // Only our watchdog is left, and nothing calls into the original.
    let said = amiga.stop();
    assert_eq!(said.matches(READY).count(), 3, "{said}");
    assert_eq!(said.matches(&format!("discovery_port={discovery_port}")).count(), 2, "{said}");
    assert!(!said.contains("startup_failed") && !said.contains("violation"), "{said}");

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
    let (mut amiga, original, _) = running_the_original(DIRECT);
    let config = amiga.config(amiga.port, "");
    let (before, mut client) = (fs::read(&config).unwrap(), Client::with_config(&config));
    let said = upgrade(&amiga, &config, &crashing_in(["mcpd_amigaos", "7entropy"]), 1);
    assert_says(&said, "rolled back: the new one");
    assert!(fs::read(&config).unwrap() == before && read(&amiga, INSTALLED) == original);
    assert_eq!(read(&amiga, NETWORK_STARTUP), DIRECT.as_bytes());
    assert!(!String::from_utf8(read(&amiga, &format!("{HOME}/Config/Keys"))).unwrap().contains(" full "));
    assert_eq!(client.shell("Echo back"), "back\n");

    upgrade(&amiga, &config, &real(), 0);
    assert_eq!(read(&amiga, NETWORK_STARTUP), START_LINES.as_bytes());
    amiga.daemon = None;
}

#[test]
fn an_original_with_a_busy_client_is_left_running() {
    let (mut amiga, original, _) = running_the_original(DIRECT);
    let config = amiga.config(amiga.port, "");
    let mut client = Client::with_config(&config);
    client.background("Wait 1000");
    assert_says(&upgrade(&amiga, &config, &real(), 1), "a client of the original is busy");
    assert!(read(&amiga, INSTALLED) == original && client.shell("Echo here") == "here\n");
    assert!(!String::from_utf8(read(&amiga, &format!("{HOME}/Config/Keys"))).unwrap().contains(" full "));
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
