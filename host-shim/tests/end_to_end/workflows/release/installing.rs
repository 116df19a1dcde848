//! `MCPd-Install`, the other scripts and the watchdog.

use std::fs;
use std::net::TcpListener;

use installer_payload::daemon::{SCRIPTS, START_LINES};
use protocol::amiga::charset::Charset;
use serde_json::json;

use super::{INSTALLED, NETWORK_STARTUP, READY, archive, assert_says, boot, install, read, typed, unpacked};
use crate::rig::{Amiga, KEY, built, contents, field};

const BACKUP: &str = "System/S/Network-Startup.before-mcpd";
const GATE: &str = "System/System/MCPd/ENABLE-INPUT";

fn bytes_and_dates(amiga: &Amiga) -> impl PartialEq + use<> {
    let files = contents(&amiga.disk("System"));
    let dates: Vec<_> = files.keys().map(|path| fs::metadata(path).unwrap().modified().unwrap()).collect();
    (files, dates)
}

#[test]
fn the_archive_has_the_daemon_and_the_protection_bits() {
    let amiga = unpacked("pegasos2");
    assert!(read(&amiga, "Work/MCPd/MCPd") == fs::read(built("amigaos/MCPd")).unwrap());
    let (mut source, mut bits) = (Bytes(fs::read(archive()).unwrap()), Vec::new());
    let mut note = |entry: amiga_media::MediaEntry| {
        bits.push(format!("{} {:x}", String::from_utf8_lossy(&entry.path), entry.protection));
        Ok(())
    };
    amiga_media::list(&mut source, amiga_media::MediaFormat::Lha, Charset::LATIN_1, &mut note).unwrap();
    for wanted in ["MCPd.info 2", "MCPd/LICENSE 2", "MCPd/MCPd 0", "MCPd/MCPd-Install 40", "MCPd/MCPd.readme 2"] {
        assert!(bits.iter().any(|it| it == wanted), "{bits:?}");
    }
}

struct Bytes(Vec<u8>);

impl amiga_media::MediaSource for Bytes {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), amiga_media::CallbackFailed> {
        buffer.copy_from_slice(&self.0[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

#[test]
fn an_install_asks_for_the_key_starts_at_each_boot_and_can_be_undone() {
    const USERS: &[u8] = b"; Ren\xe9's\r\nEcho >T:Network up";
    let mut amiga = unpacked("a1222");
    amiga.put(NETWORK_STARTUP, USERS);
    amiga.put("Work/typed", format!("mistyped\n{}\r\n", KEY.reveal().to_lowercase()));
    let said = typed(&amiga, 0, "Protect MCPd/MCPd -e\nCD MCPd\nExecute <Work:typed MCPd-Install");
    assert_says(&said, "Type it again");
    assert_says(&said, "starts at the next boot");
    assert_eq!(read(&amiga, BACKUP), USERS);

    let before = bytes_and_dates(&amiga);
    assert_says(&install(&amiga), "installed already");
    assert!(!typed(&amiga, 0, "Execute MCPd/MCPd-Install").contains("Type the key"));
    assert!(before == bytes_and_dates(&amiga));

    boot(&mut amiga, &[]);
    let mut client = amiga.client();
    assert_eq!(client.read("T:Network"), b"up\n");
    assert_says(&String::from_utf8(client.read("T:MCPd-Watchdog.log")).unwrap(), "is listening on port");
    client.shell("SYS:System/MCPd/MCPd-Enable-Input");
    client.call("sys_cold_reboot", json!({"confirm": true}));
    assert_eq!(field(&amiga.daemon().await_line(READY), "input"), "on");
    drop(client);
    amiga.client().shell("SYS:System/MCPd/MCPd-Disable-Input");
    assert!(!amiga.disk(GATE).exists());
    amiga.stop();

    assert_says(&typed(&amiga, 0, "SYS:System/MCPd/MCPd-Uninstall"), "keys and settings are kept");
    assert_eq!(read(&amiga, NETWORK_STARTUP), USERS);
    let left: Vec<_> =
        fs::read_dir(amiga.disk("System/System/MCPd")).unwrap().map(|it| it.unwrap().file_name()).collect();
    assert!(left.iter().all(|name| name == "Config" || name == "%attributes"), "{left:?}");
    assert!(amiga.disk("System/System/MCPd/Config/Keys").exists());
}

#[test]
fn both_layouts_of_the_original_are_upgraded_and_later_edits_outlive_an_uninstall() {
    for start in ["SYS:System/MCPd/MCPd", "Execute SYS:System/MCPd/MCPd-Watchdog"] {
        let mut amiga = unpacked("pegasos2");
        amiga.put(NETWORK_STARTUP, format!("Echo one\n; MCPd at boot\nRun >NIL: <NIL: {start}\nEcho two\n"));
        amiga.put(BACKUP, "Echo one\n");
        amiga.put(INSTALLED, "\x7fELF $VER: MCPd 2.4 (20.11.2026)");
        amiga.put("System/System/MCPd/MCPd-Watchdog", "Echo the original's\n");
        amiga.put(GATE, "");

        assert_says(&install(&amiga), "It is shut");
        assert_eq!(read(&amiga, NETWORK_STARTUP), format!("Echo one\n{START_LINES}Echo two\n").as_bytes());
        assert_eq!(read(&amiga, BACKUP), b"Echo one\n");
        for (name, text) in SCRIPTS {
            assert_eq!(read(&amiga, &format!("System/System/MCPd/{name}")), text.as_bytes());
        }
        assert_eq!(field(&boot(&mut amiga, &[]), "input"), "off");
        amiga.client().call("proto_version", json!({}));
        amiga.stop();

        typed(&amiga, 0, "Echo >>S:Network-Startup \"Echo three\"\nExecute SYS:System/MCPd/MCPd-Uninstall");
        assert_eq!(read(&amiga, NETWORK_STARTUP), b"Echo one\nEcho two\nEcho three\n");
    }
}

#[test]
fn a_refused_install_changes_nothing() {
    let amiga = unpacked("pegasos2");
    amiga.put("System/S/User-Startup", "Echo\nRun >NIL: SYS:System/MCPd/MCPd --port 5000\n");
    assert_says(&typed(&amiga, 10, "CD SYS:\nExecute Work:MCPd/MCPd-Install"), "Change to the drawer");
    let before = bytes_and_dates(&amiga);
    assert_says(&typed(&amiga, 20, "Execute MCPd/MCPd-Install"), "S:User-Startup, line 2");
    assert!(before == bytes_and_dates(&amiga));
    amiga.put("System/S/User-Startup", "");
    let before = bytes_and_dates(&amiga);
    assert_says(&typed(&amiga, 10, "Execute MCPd/MCPd-Install no key"), "key");
    assert_says(&typed(&amiga, 10, "Execute MCPd/MCPd-Install"), "Nobody typed a key");
    assert!(before == bytes_and_dates(&amiga));
}

#[test]
fn the_watchdog_waits_between_failed_starts_and_can_be_stopped() {
    let mut amiga = unpacked("pegasos2");
    install(&amiga);
    // The shell that boots runs the watchdog itself, so that its end shows.
    let sequence = "Run >NIL: Execute S:Stopper\nExecute SYS:System/MCPd/MCPd-Watchdog\nEcho \"It has ended\"\n";
    amiga.put("System/S/Startup-Sequence", sequence);
    let stopper = "Lab a\nWait 1\nIf NOT EXISTS Work:stop\nSkip a BACK\nEndIf\nSYS:System/MCPd/MCPd --stop\n";
    amiga.put("System/S/Stopper", stopper);

    let squatter = TcpListener::bind(("127.0.0.1", amiga.port)).unwrap();
    let started = std::time::Instant::now();
    amiga.daemon = Some(amiga.launch_system(&["--boot"]));
    amiga.daemon().await_line("reason=bind");
    drop(squatter);
    amiga.daemon().await_line(READY);
    assert!(started.elapsed().as_secs() >= 5);
    amiga.put("Work/stop", "");
    amiga.daemon().await_line("It has ended");
    amiga.stop();
}
