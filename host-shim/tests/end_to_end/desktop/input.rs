//! Keys and the mouse, and that nothing stays held.

use fleet_client::link::Watcher;
use protocol::ErrorCode;
use protocol::messages::proto::Drill;
use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, INPUT_UNLOCKED, KEY, Wire, confirming, driven, eventually, with_link};

run_on!(everything:
    accented_text_arrives_under_a_german_keymap,
    typing_stops_when_another_window_takes_the_keys,
    a_chord_is_checked_before_its_first_key,
    the_mouse_moves_drags_and_scrolls,
    nothing_stays_held_however_a_call_ends,
);

fn typed(amiga: &Amiga) -> Value {
    amiga.saw(&["string"]).last().map_or("".into(), |entry| entry["text"].clone())
}

fn accented_text_arrives_under_a_german_keymap(backend: Backend) {
    let (amiga, mut client) = driven(backend, "keymap = 'de'");
    client.confirmed("input_click", json!({"label": "Name"}));
    client
        .fails("input_type", confirming(json!({"text": "5 €\u{3}"})))
        .is("invalid_params", "U+20AC, U+0003, so nothing was typed");
    let text = "Zyklop ÄÖÜß é È ô ë ÿ @";
    let result = client.confirmed("input_type", json!({"text": text}));
    assert_has!(result, {"target": "amiga", "text_len": 23, "chars_mapped": 23, "unmapped": [], "keymap": "keymap.library", "truncated": false});
    assert_eq!(typed(&amiga), text);
    let tree =
        |client: &mut Client, contents| client.call("wb_snapshot", json!({"contents": contents}))["tree"].to_string();
    assert!(tree(&mut client, true).contains(text) && !tree(&mut client, false).contains(text));

    // The keys of a US keyboard mean something else here.
    let result = client.confirmed("input_type", json!({"text": "zY€\r\n", "keymap": "us", "skip_unmapped": true}));
    assert_has!(result, {"events": 6, "unmapped": ["U+20AC"], "keymap": "us-fallback"});
    assert_has!(amiga.saw(&["gadget_up"])[0], {"label": "Name", "text": format!("{text}yZ")});
    client
        .fails("input_type", confirming(json!({"text": "x".repeat(100), "delay_ms": 1000})))
        .is("invalid_params", "would take 200 s");
}

fn typing_stops_when_another_window_takes_the_keys(backend: Backend) {
    let desktop = "
        [[screens]]
        [[screens.windows]]
        title = 'Form'
        gadgets = [{ label = 'Name', kind = 'string', effects = [{ open = 'Sure?' }] }]
        [[screens.windows]]
        title = 'Sure?'
        kind = 'requester'
        closed = true";
    let (amiga, mut client) = driven(backend, desktop);
    client.confirmed("input_click", json!({"label": "Name"}));
    client
        .fails("input_type", confirming(json!({"text": "ab\nyes\n", "window": "Form"})))
        .is("interrupted", "only 3 characters");
    client
        .fails("input_key", confirming(json!({"chord": "return", "window": "Form"})))
        .is("in_use", "not the active one");
    assert_eq!(amiga.saw_each("key_down", "window"), json!(["Form", "Form", "Form"]));
}

fn a_chord_is_checked_before_its_first_key(backend: Backend) {
    let (amiga, mut client) = driven(backend, "keymap = 'de'");
    for (arguments, text) in [
        (json!({"keys": ["shift", "nokey"]}), "is not a key"),
        (json!({"keys": ["a", "b"]}), "is not a modifier"),
        (json!({"keys": []}), "1 to 8"),
        (json!({}), "either"),
        (json!({"chord": "RAmiga+ctrl+amiga"}), "confirm_reset"),
    ] {
        client.fails("input_key", confirming(arguments)).is("invalid_params", text);
    }
    assert_eq!(amiga.saw(&["key_down"]), [] as [Value; 0]);
    assert_has!(client.confirmed("input_key", json!({"chord": "ramiga+N"})), {"events": 4, "keys": ["ramiga", "N"]});
    assert_has!(amiga.saw(&["menu_pick"])[0], {"path": ["Project", "New"], "by": "shortcut"});
    for key in ["z", "F10", "f11", "f12", "kp0"] {
        client.confirmed("input_key", json!({"keys": [key]}));
    }
    assert_eq!(amiga.saw_each("key_down", "code"), json!([0x67, 0x36, 0x15, 0x59, 0x4b, 0x6f, 0x0f]));
    assert!(amiga.holds_nothing());
}

fn the_mouse_moves_drags_and_scrolls(backend: Backend) {
    let (amiga, mut client) = driven(backend, "acceleration_percent = 250");
    assert_has!(client.call("input_mouse_move", json!({"x": 333, "y": 444, "steps": 3})), {"mode": "absolute", "x": 333, "y": 444});
    assert_has!(client.call("input_mouse_move", json!({"dx": -8, "steps": 2})), {"mode": "relative", "x": 325, "y": 444, "events": 2});
    assert_has!(client.call("input_mouse_move", json!({"x": 9999, "y": 7, "absolute_mode": "raw"})), {"x": 799, "y": 7, "events": 1});
    client.fails("input_mouse_move", json!({"x": 1, "y": 1, "dx": 1})).is("invalid_params", "either");
    client.fails("input_mouse_move", json!({"dy": 4097})).is("invalid_params", "-4096 to 4096");

    let dragged =
        client.confirmed("input_drag", json!({"from_x": 200, "from_y": 68, "to_x": 230, "to_y": 368, "steps": 4}));
    assert_has!(dragged, {"button": "left", "x": 230, "y": 368});
    assert_has!(client.call("wb_frontmost", json!({}))["active_window"], {"left": 70, "top": 360});
    client.confirmed("input_click", json!({"x": 300, "y": 480, "count": 2}));
    client.confirmed("input_click", json!({"button": "middle"}));
    assert_eq!(amiga.saw_each("button_up", "button"), json!(["left", "left", "left", "middle"]));

    assert_has!(client.call("input_scroll", json!({"clicks": 2})), {"direction": "down", "clicks": 2});
    client.call("input_scroll", json!({"direction": "up"}));
    assert_eq!(amiga.saw_each("wheel", "y"), json!([1, 1, -1]));
    client.fails("input_scroll", json!({"style": "newmouse"})).is("not_capable", "ignores");
}

fn nothing_stays_held_however_a_call_ends(backend: Backend) {
    let (mut amiga, mut client) = driven(backend, "acceleration_percent = 250");
    let slow_drag = |steps| {
        confirming(json!({"from_x": 200, "from_y": 68, "to_x": 500, "to_y": 368, "steps": steps, "delay_ms": 100}))
    };
    let while_held = |amiga: &Amiga, cut_short: &mut dyn FnMut()| {
        eventually("the button was down", || !amiga.holds_nothing());
        cut_short();
        eventually("it was released", || amiga.holds_nothing());
    };

    let pointer = |client: &mut Client| client.call("input_state", json!({}))["pointer_x"].as_u64().unwrap();
    let mut other = amiga.client_at(amiga.port, &KEY, INPUT_UNLOCKED);
    let mut call = Some(client.begin("input_drag", slow_drag(64)));
    while_held(&amiga, &mut || {
        eventually("it was on its way", || pointer(&mut other) > 220);
        client.cancel(call.take().unwrap());
    });
    // What was dragged went back to where it was.
    assert_has!(client.call("wb_frontmost", json!({}))["active_window"], {"left": 40, "top": 60});

    let wire = Wire::to(amiga.port);
    let mut far = amiga.client_at(wire.port, &KEY, INPUT_UNLOCKED);
    let call =
        far.begin("input_key", confirming(json!({"chord": "shift+rshift+alt+ralt+amiga+ramiga+a", "delay_ms": 1000})));
    while_held(&amiga, &mut || {
        wire.lead_to(0);
        wire.cut_now();
    });
    wire.lead_to(amiga.port);
    far.end(call).unwrap_err().is("interrupted", "The link broke, after");
    assert!(amiga.saw(&["key_down"]).len() < 7);

    amiga.put("Work/file", "x");
    let presses = amiga.saw(&["button_down"]).len();
    let drill = Drill { path: "Work:file".into(), hold_input: true };
    assert_eq!(
        with_link(&amiga, &KEY, async |link| link.call(&drill, &Watcher::default()).await.unwrap_err().code),
        ErrorCode::INTERNAL
    );
    eventually("what the panic held was released", || amiga.holds_nothing());
    assert_eq!(amiga.saw(&["button_down"]).len(), presses + 1);

    client.begin("input_drag", slow_drag(64));
    eventually("the button was down", || !amiga.holds_nothing());
    amiga.stop();
    assert!(amiga.holds_nothing());
}
