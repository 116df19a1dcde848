//! Sessions through `mcpd-relay`.

use std::fs;
use std::time::Duration;

use amiga_shaper::{Shape, Way};
use serde_json::json;

use super::site::{Dialler, Site};
use super::{COUNT, assert_same, file, there_and_back, times_run};
use crate::assert_has;
use crate::rig::{Backend, Client, dead_port, eventually, host, noise};
use crate::shim::command_line::run;

run_on!(powerpc sweep:
    either_side_dials_and_either_side_restarts,
    strangers_and_impostors_are_refused,
    only_its_own_targets_are_reached_and_found,
    trouble_with_the_relay_is_not_blamed_on_the_amiga,
    a_transfer_outlasts_loss_an_outage_and_a_new_address,
    a_restart_in_mid_call_loses_and_doubles_nothing,
);

fn good_line() -> Shape {
    Shape::new(20_000, 4)
}

fn either_side_dials_and_either_side_restarts(backend: Backend) {
    for dialler in [Dialler::Host, Dialler::Relay] {
        let mut site = Site::new(backend, dialler, good_line());
        let mut client = site.client();
        there_and_back(&site.amiga, &mut client, &noise(1, 100_000));
        site.start_relay();
        client.shell(COUNT);
        // Killed, and then ended in order.
        drop(client);
        let mut client = site.client();
        client.shell(COUNT);
        client.close();
        let (code, _, said) = run(host().arg("--config").arg(site.amiga.local("config.toml")).args(["run", COUNT]));
        assert_eq!((code, times_run(&site.amiga)), (0, 3), "{dialler:?}: {said}");

        let relay = site.relay.take().unwrap();
        relay.press_ctrl_c();
        let (code, log) = relay.finish();
        assert!(code == 0 && log.contains("first is connected from 127.0.0.1:"), "{log}");
    }
}

fn strangers_and_impostors_are_refused(backend: Backend) {
    let mut site = Site::new(backend, Dialler::Host, good_line());
    let other_key = run(host().arg("keygen")).1;
    let stranger = site.host_config.replace(site.value("key"), other_key.trim());
    let refused = site.client_with(&stranger).fails("exec_cmd", json!({"command": COUNT}));
    refused.is("denied", "The relay remote does not know this host");
    let logged = site.relay.as_mut().unwrap().await_line("refused 127.0.0.1:");
    assert!(refused.text.contains(logged.rsplit(' ').next().unwrap()), "{logged}: {}", refused.text);

    let (pinned, own_key) = (site.value("certificate").to_owned(), fs::read_to_string(site.config()).unwrap());
    let own_key = own_key.lines().find(|line| line.starts_with("key = ")).unwrap();
    let (config, second) = (site.config(), site.lines_of(&["add-host", "laptop"]));
    site.start_relay();
    site.client_with(&second).shell(COUNT);

    let replaced = fs::read_to_string(&config).unwrap().replace(own_key, &format!("key = '{}'", other_key.trim()));
    fs::write(config, replaced).unwrap();
    site.start_relay();
    let refused = site.client().fails("exec_cmd", json!({"command": COUNT}));
    refused.is("denied", "another certificate than the pinned one, so nothing was sent");
    let shown = site.lines_of(&["show"]);
    let present = &shown["certificate ".len()..][..64];
    assert!(refused.text.contains(present) && times_run(&site.amiga) == 1, "{}", refused.text);
    site.client_with(&site.host_config.replace(&pinned, present)).shell(COUNT);
}

fn trouble_with_the_relay_is_not_blamed_on_the_amiga(backend: Backend) {
    let mut site = Site::new(backend, Dialler::Relay, good_line());
    let look = |site: &Site, config: &str| {
        let mut client = site.client_with(config);
        let status = client.call("fleet_target_status", json!({}));
        client.close();
        status
    };
    let is_unknown = |site: &Site, config: &str, words: &str| {
        let status = look(site, config);
        status["state"] == "unknown" && status.to_string().contains(words)
    };
    let mispinned = site.host_config.replace(site.value("certificate"), &"ab".repeat(32));
    eventually("the certificate was named", || is_unknown(&site, &mispinned, "another certificate"));
    let stranger = site.host_config.replace(site.value("key"), run(host().arg("keygen")).1.trim());
    eventually("the refusal was named", || is_unknown(&site, &stranger, "does not know this host"));
    eventually("it was ready", || look(&site, &site.host_config)["state"] == "ready");

    let relay = site.relay.take().unwrap();
    relay.press_ctrl_c();
    let log = relay.finish().1;
    assert!(log.matches("another certificate").count() == 1 && log.contains("is connected"), "{log}");
    assert!(is_unknown(&site, &site.host_config, "which should dial"));
}

fn only_its_own_targets_are_reached_and_found(backend: Backend) {
    let mut site = Site::new(backend, Dialler::Host, good_line());
    let (_held, dead) = dead_port();
    let config = fs::read_to_string(site.config()).unwrap();
    fs::write(site.config(), config.replace("[hosts]", &format!("off = '127.0.0.1:{dead}'\n[hosts]"))).unwrap();
    site.start_relay();
    let asking_for = |name: &str| {
        let config = site.host_config.replace("relay = ", &format!("relay_target = '{name}'\nrelay = "));
        site.client_with(&config).fails("sys_version", json!({}))
    };
    asking_for(&format!("127.0.0.1:{}", site.amiga.port)).is("not_found", "only: attic, off");
    asking_for("off").is("unreachable", "The relay remote says");

    let (mut client, mut findings) = (site.client(), json!({}));
    eventually("the daemon answered", || {
        findings = client.call("fleet_discover", json!({"broadcast": false, "timeout_ms": 600}));
        findings["targets"] != json!([])
    });
    assert_has!(findings["targets"][0], {"host": "Attic", "relay": "remote", "target": "attic", "tcp_port": site.amiga.port});
}

/// Starts a transfer of this content and a counted command, and returns from `trouble` only after a third of it.
fn troubled(site: &mut Site, client: &mut Client, tool: &str, content: &[u8], trouble: impl FnOnce(&mut Site)) {
    let runs = times_run(&site.amiga);
    let carried = |site: &Site| site.line.carried(Way::There) + site.line.carried(Way::Back);
    let (before, transfer) = (carried(site), client.begin(tool, file(&site.amiga, "data", "stream")));
    eventually("a third had passed", || carried(site) - before > content.len() as u64 / 3);
    let command = client.begin("exec_cmd", json!({"command": format!("{COUNT}\nWait 1\nEcho done")}));
    eventually("the command began", || times_run(&site.amiga) > runs);
    trouble(site);
    assert_has!(client.end(command).unwrap(), {"output": "done\n"});
    client.end(transfer).unwrap();
    assert_same(&site.amiga, "data", content);
    assert_eq!(times_run(&site.amiga), runs + 1);
}

fn both_ways(site: &mut Site, config: &str, trouble: impl Fn(&mut Site)) {
    let (mut client, content) = (site.client_with(config), noise(2, 400_000));
    fs::write(site.amiga.local("data"), &content).unwrap();
    troubled(site, &mut client, "fs_upload", &content, &trouble);
    fs::remove_file(site.amiga.local("data")).unwrap();
    troubled(site, &mut client, "fs_download", &content, &trouble);
}

fn a_transfer_outlasts_loss_an_outage_and_a_new_address(backend: Backend) {
    let mut site = Site::new(backend, Dialler::Host, Shape { loss_percent: 5, ..Shape::new(2000, 20) });
    let impatient = format!("{}timeout_s = 3\n", site.host_config);
    both_ways(&mut site, &impatient, |site| {
        site.line.go_out_for(Duration::from_secs(4));
        site.line.change_addresses();
    });
}

fn a_restart_in_mid_call_loses_and_doubles_nothing(backend: Backend) {
    for dialler in [Dialler::Host, Dialler::Relay] {
        let mut site = Site::new(backend, dialler, Shape::new(2000, 20));
        let config = site.host_config.clone();
        both_ways(&mut site, &config, Site::start_relay);
    }
}

#[test]
fn mistakes_in_the_hosts_config_are_explained() {
    let (folder, key) = (tempfile::tempdir().unwrap(), crate::rig::KEY.reveal());
    let good = format!(
        "[relays.far]\nendpoint = '127.0.0.1:9'\ncertificate = '{}'\nkey = '{key}'\n\
         [targets.a]\ntype = 'remote'\nrelay = 'far'\n[targets.a.channels.mcpd]\nkey = '{key}'\n",
        "ab".repeat(32)
    );
    for (from, to, expected) in [
        ("127.0.0.1:9", "ADDRESS:4324", "in place of ADDRESS"),
        ("endpoint", "listen = '127.0.0.1:9'\nendpoint", "either `endpoint` or `listen`"),
        ("'abab", "'ab", "line 3: a certificate is 64 hexadecimal digits"),
        ("relay = 'far'", "relay = 'near'", "line 7: there is no [relays.near]"),
        ("type = 'remote'", "type = 'sim'", "needs type = \"remote\""),
    ] {
        let path = folder.path().join("config.toml");
        fs::write(&path, good.replace(from, to)).unwrap();
        let (code, _, said) = run(host().arg("--config").arg(path).args(["run", "Echo"]));
        assert!(code != 0 && said.contains(expected) && !said.contains(&key), "{said}");
    }
}

#[test]
fn sixty_four_commands_take_turns_at_the_relay() {
    let site = Site::new(Backend::Simulator, Dialler::Host, good_line());
    // The shaper carries only one host's datagrams, so these go straight to the relay.
    let relay = mcpd_relay::config::RelayConfig::parse("relay", &fs::read_to_string(site.config()).unwrap()).unwrap();
    let config = site.host_config.replace(site.value("endpoint"), &relay.listen.unwrap());
    crate::daemon::parallel_commands::run_a_crowd(&site.write_host_config(&config), &site.amiga, 1);
}
