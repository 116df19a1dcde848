//! Cycling the power, and when not to.

use protocol::SecretKey;
use serde_json::{Value, json};

use super::{assert_did, confirmed, recover};
use crate::machines::cables::board::Board;
use crate::rig::{KEY, eventually, silent_port};
use crate::workflows::suites::assert_holds;

fn quickly(up_to: &str, boot_s: f64) -> Value {
    json!({"up_to": up_to, "patience_s": 0.5, "boot_s": boot_s, "min_off_s": 0.1})
}

fn await_commands(board: &Board, commands: &[&str]) {
    eventually("the controller got them", || board.state().commands == commands);
}

#[test]
fn a_frozen_board_is_switched_off_and_on() {
    let (board, (_listener, silent)) = (Board::running(), silent_port());
    board.lead_to(silent);
    let mut client = board.client();
    let held_back = recover(&mut client, quickly("reboot", 0.1));
    assert_did(&held_back, false, &["wait"]);
    assert_holds(&held_back["remains"], "To cycle its power, pass up_to: \"restart\"");
    let plan = recover(&mut client, json!({"up_to": "restart", "patience_s": 0.5, "dry_run": true}));
    assert_did(&plan, false, &["wait", "power_off", "power_on", "wait"]);
    board.assert_unharmed_by(&[]);

    let call = client.begin("dev_recover", confirmed(quickly("restart", 8.0)));
    await_commands(&board, &["s", "p"]);
    board.finish_boot();
    let report = client.end(call).unwrap();
    assert_did(&report, true, &["wait", "power_off", "power_on", "wait"]);
    assert_holds(&report["steps"][1]["outcome"], "Not every volume was flushed");
    board.assert_unharmed_by(&["s", "p"]);
}

#[test]
fn a_board_that_boots_or_has_another_key_is_left_alone() {
    let (board, (_listener, silent)) = (Board::running(), silent_port());
    board.lead_to(silent);
    let mut client = board.client();
    client.call("serial_start", json!({}));
    board.debug_port.print("U-Boot 2014.01\r\n");
    client.call("serial_wait", json!({"pattern": "U-Boot", "offset": 0}));
    let booting = recover(&mut client, quickly("restart", 0.1));
    assert_did(&booting, false, &["wait"]);
    assert_eq!(booting["state"], "booting");

    let call = client.begin("dev_recover", confirmed(quickly("restart", 100.0)));
    client.await_progress(&call);
    board.finish_boot();
    assert_did(&client.end(call).unwrap(), true, &["wait"]);

    board.rewrite_config(|text| text.replace(&KEY.reveal(), &SecretKey::new([2; 16]).reveal()));
    let unpaired = recover(&mut board.client(), json!({"up_to": "restart", "patience_s": 100}));
    assert_did(&unpaired, false, &[]);
    assert_eq!(unpaired["state"], "unpaired");
    board.assert_unharmed_by(&[]);
}

#[test]
fn a_board_that_was_switched_off_is_only_switched_on() {
    let board = Board::running();
    let mut client = board.client();
    client.call("power_off", confirmed(json!({})));
    let call = client.begin("dev_recover", confirmed(quickly("restart", 100.0)));
    await_commands(&board, &["s", "p"]);
    board.finish_boot();
    assert_did(&client.end(call).unwrap(), true, &["power_on", "wait"]);
    board.assert_unharmed_by(&["s", "p"]);
}

#[test]
fn an_x5000_is_flushed_and_cycled_instead_of_rebooted() {
    let mut board = Board::running();
    board.amiga.stop();
    board.amiga.put("machine.toml", "board = 'x5000'");
    board.amiga.start();
    board.finish_boot();
    let mut client = board.client();
    let arguments = confirmed(json!({"up_to": "restart", "anyway": true, "min_off_s": 0.1}));
    let call = client.begin("dev_recover", arguments);
    await_commands(&board, &["s", "p"]);
    // The stand-in's daemon outlives its power.
    board.amiga.stop();
    board.amiga.start();
    board.finish_boot();
    assert_did(&client.end(call).unwrap(), true, &["flush", "power_off", "power_on", "wait"]);
    board.assert_unharmed_by(&["s", "p"]);
}
