//! A target that is reached through another.

use protocol::SecretKey;
use serde_json::json;

use super::add_peer;
use crate::assert_has;
use crate::rig::{Amiga, Backend, Setup, Way, Wire, connected, noise};

run_on!(everything: a_call_passes_through_and_names_the_machine_that_is_down);

fn a_call_passes_through_and_names_the_machine_that_is_down(backend: Backend) {
    // The Amiga in between never has the key of the far one.
    let (mut far, far_key) = (Amiga::new(backend), SecretKey::new([5; 16]).reveal());
    assert_eq!(far.mcpd(&format!("--pair {far_key}")).0, 0);
    far.start();
    let ((mut hop, mut direct), wire) = (connected(backend), Wire::to(far.port));
    let setup = Setup::new("default_target = 'far'")
        .remote("hop", hop.port, "")
        .with(&format!("[targets.far]\ntype = 'remote'\nvia = 'hop'\nchannels.mcpd.key = '{far_key}'"));
    let mut client = setup.client();
    client.fails("sys_version", json!({})).is("not_found", "On hop: No peer is named far");
    add_peer(&mut direct, "far", wire.port, json!({}));

    let content = noise(6, 600_000);
    client.write("Work:file", &content);
    assert!(client.read("Work:file") == content && far.disk("Work/file").exists() && !hop.disk("Work/file").exists());
    for passed in [Way::ToDaemon, Way::ToHost].map(|way| wire.take_passed(way)) {
        assert!(passed.len() > content.len() && !passed.windows(32).any(|it| it == &content[1000..1032]));
    }
    assert_has!(client.call("fleet_wait_ready", json!({"timeout_s": 100})), {"ready": true});

    // The session outlives a cut beyond the hop, so the command runs once.
    wire.cut_after(Way::ToHost, 1);
    assert_eq!(client.shell("Echo >>RAM:count x\nType RAM:count"), "x\n");
    assert!(wire.mend());

    drop(client);
    add_peer(&mut direct, "far", far.port, json!({}));
    far.stop();
    setup.client().fails("sys_version", json!({})).is("unreachable", "far is down. On hop: Cannot reach far at");
    drop(direct);
    hop.stop();
    setup.client().fails("sys_version", json!({})).is("unreachable", "hop, through which far is reached, is down");
}
