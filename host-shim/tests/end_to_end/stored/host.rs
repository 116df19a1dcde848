//! The host's config and archive, the relay's file, and the daemon's keys, settings and peers.

use std::fs;

use fleet_client::config::{DaemonLocation, HostConfig};
use mcpd_relay::RelayIdentity;
use serde_json::{Value, json};

use super::sample;
use crate::assert_has;
use crate::rig::{Amiga, Backend, Setup, field};

run_on!(everything: the_daemons_keys_settings_and_peers_are_read);

#[test]
fn a_config_that_init_wrote_is_read() {
    let config = HostConfig::load(&sample("host/config.toml")).unwrap();
    assert!(config.warnings.is_empty(), "{:?}", config.warnings);
    assert_eq!(config.default_target.as_deref(), Some("bench"));
    let [bench, x5000, guest] = &config.targets[..] else { panic!("{:?}", config.targets) };
    assert!(matches!(&bench.daemon, DaemonLocation::Simulated(Some(root)) if root.ends_with("volumes")));
    for (target, endpoint, key) in [
        (x5000, "127.0.0.1:4399", "DD4Y-JEMR-PPES-3MEY-AT5S-WQED-0D10"),
        (guest, "127.0.0.1:4422", "WPB8-RT95-RZRS-FGT9-TM9M-6PZF-0F4G"),
    ] {
        let DaemonLocation::Remote(channel) = &target.daemon else { panic!("{target:?}") };
        assert_eq!((channel.endpoint.as_str(), &channel.key), (endpoint, &key.parse().ok()));
    }
    assert!(guest.qemu.kyvos_file.as_ref().unwrap().ends_with("vm/config.json"));
    let ports = format!("{:?} {:?}", guest.qemu.qmp, guest.qemu.gdb);
    assert!(ports.contains("127.0.0.1:14422") && ports.contains("127.0.0.1:1234"), "{ports}");
}

#[test]
fn an_archived_run_is_read() {
    const RUN: &str = "20270102T000000Z";
    let calls = fs::read_to_string(sample(&format!("host/archive/{RUN}/tool-calls.ndjson"))).unwrap();
    let setup = Setup::new("");
    let folder = setup.folder.path().join("archive").join(RUN);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("tool-calls.ndjson"), &calls).unwrap();

    let mut client = setup.client();
    let mut read = |uri: String| {
        let answer = client.ask("resources/read", json!({"uri": uri}));
        answer["result"]["contents"][0]["text"].as_str().unwrap().to_owned()
    };
    assert_eq!(read(format!("amiga://runs/{RUN}/calls")), calls);
    let summary: Value = serde_json::from_str(&read(format!("amiga://runs/{RUN}"))).unwrap();
    assert_has!(summary, {"calls": 5, "errors": 1, "tools": {"exec.cmd": 1, "fs.stat": 1, "fs.write": 1, "peer.add": 2}});
}

#[test]
fn a_relays_file_gives_the_certificates_that_were_pinned() {
    let text = mcpd_relay::config::read(&sample("relay/mcpd-relay.toml")).unwrap();
    let relay = mcpd_relay::config::RelayConfig::parse("mcpd-relay.toml", &text).unwrap();
    assert_eq!((relay.listen.as_deref(), &relay.dial[..]), (Some("127.0.0.1:4324"), &["127.0.0.1:4325".into()][..]));
    for (name, address) in [("x5000", "127.0.0.1:4322"), ("sam", "127.0.0.2:4400")] {
        assert!(relay.targets.contains(&(name.into(), address.into())), "{name}");
    }

    // These are what `init` and `add-host` printed for the hosts' configs.
    let certificate = RelayIdentity(relay.key.clone()).certificate();
    assert_eq!(certificate.to_string(), "b893499aa70c2b63d86bc8e0415d8809c73fecffaebf47c541bc0d08b6c5a318");
    for (name, key) in
        [("first", "DQTN-5KH7-RGTP-8WZ3-ZF9S-FJAZ-CT4G"), ("laptop", "MVE8-V99Y-GNP8-WETR-T5XE-WTJK-HVR0")]
    {
        assert!(relay.hosts.contains(&(name.into(), RelayIdentity(key.parse().unwrap()).certificate())), "{name}");
    }
}

fn the_daemons_keys_settings_and_peers_are_read(backend: Backend) {
    let mut amiga = Amiga::new(backend);
    for name in ["Keys", "Settings", "Peers"] {
        amiga.put(&format!("System/System/MCPd/Config/{name}"), fs::read(sample(&format!("daemon/{name}"))).unwrap());
    }
    // The stored port may be taken on this computer.
    assert_eq!(field(&amiga.start_with("--port any"), "discovery_port"), "off");

    let client_with = |key: &str| amiga.client_at(amiga.port, &key.parse().unwrap(), "");
    let mut guest = client_with("AEB3-58RG-FTRM-2KQC-V7HJ-HBV8-A1PG");
    guest.fails("fs_makedir", json!({"path": "RAM:new"})).is("denied", "this key is read-only");
    let mut owner = client_with("040G-2081-040G-2081-040G-2081-05CG");
    let keys = owner.call("keys_list", json!({}));
    assert_has!(keys["keys"][0], {"name": "owner", "role": "full", "is_yours": true});
    assert_has!(keys["keys"][1], {"name": "guest", "role": "read-only"});
    let peers = owner.call("peer_list", json!({}));
    assert_has!(peers["peers"][0], {"name": "attic", "endpoint": "127.0.0.1:4401", "has_key": true, "scripts": true});
    assert_has!(peers["peers"][1], {"name": "cellar", "endpoint": "127.0.0.2:4322", "has_key": false, "scripts": false});
}
