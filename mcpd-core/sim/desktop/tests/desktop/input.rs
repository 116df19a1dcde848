//! Gadgets, menus and typing, driven by input events.

use std::time::Duration;

use amiga_desktop::flags::*;
use amiga_desktop::{InputAction, Point, Rect};
use serde_json::json;

use crate::user::User;

const STACKED: &str = r#"
    [[screens]]
    [[screens.windows]]
    title = "Top"
    gimme_zero_zero = true
    requester = { box = [10, 90, 200, 60], text = "Sure?", gadgets = [{ label = "Yes" }] }
    gadgets = [{ label = "Go", effects = [{ relabel = "Go", to = "Done", after_ms = 100 }, { open = "Ask" }] }]
    [[screens.windows]]
    title = "Under"
    gadgets = [{ label = "Covered" }]
    [[screens.windows]]
    title = "Ask"
    kind = "requester"
    closed = true
    gadgets = [{ label = "Fine" }]
"#;

#[test]
fn gadgets_work_on_release_inside_them() {
    let mut user = User::with_config("");
    for label in ["OK", "Print", "Wrap lines", "Cancel"] {
        user.click("Notepad", label);
    }
    user.drag(IECODE_LBUTTON, &[Point::new(100, 240), Point::new(100, 200)]);
    user.click("Preferences", "Use");
    assert_eq!(user.logged("gadget_up", "label"), ["OK", "Wrap lines", "Cancel", "Use"]);
    assert_eq!(user.logged("gadget_up", "selected")[1], true);
    assert!(user.window("Preferences").is_active());
}

#[test]
fn requesters_block_and_effects_come_in_time() {
    let mut user = User::with_config(STACKED);
    user.click("Under", "Covered");
    for (title, label) in [("Top", "Go"), ("Top", "Yes"), ("Top", "Go"), ("Ask", "Fine")] {
        user.click(title, label);
    }
    assert_eq!(user.logged("gadget_up", "label"), ["Yes", "Go", "Fine"]);
    assert_eq!(user.logged("window_closed", "window"), ["Ask"]);
    user.desktop.advance(Duration::from_millis(99));
    assert!(user.logged("relabelled", "to").is_empty());
    user.desktop.advance(Duration::from_millis(100));
    assert_eq!(user.window("Top").gadgets.last().unwrap().label, b"Done");
}

#[test]
fn border_gadgets_move_size_lower_and_close() {
    let mut user = User::with_config("");
    for kind in [GTYP_WDRAGGING, GTYP_SIZING] {
        let from = user.border_gadget("Notepad", kind);
        user.drag(IECODE_LBUTTON, &[from, from + Point::new(10, 20)]);
    }
    assert_eq!(user.window("Notepad").rect, Rect::new(50, 80, 350, 240));
    for kind in [GTYP_WZOOM, GTYP_WDEPTH, GTYP_CLOSE] {
        user.drag(IECODE_LBUTTON, &[user.border_gadget("Notepad", kind)]);
    }
    assert_eq!(user.logged("window_sized", "box").len(), 2);
    assert_eq!(user.logged("window_to_back", "window"), ["Notepad"]);
    assert_eq!(user.logged("window_closed", "window"), ["Notepad"]);
}

#[test]
fn a_move_without_the_button_qualifier_ends_a_drag() {
    let mut user = User::with_config("");
    user.point(user.border_gadget("Notepad", GTYP_WDRAGGING));
    user.press(IECODE_LBUTTON);
    user.qualifier = 0;
    user.point(Point::new(400, 300));
    assert_eq!(user.window("Notepad").rect.origin(), Point::new(40, 60));
    assert_eq!(user.logged("button_down", "buttons_held"), [json!(["left"])]);
}

#[test]
fn menus_follow_the_pointer() {
    let mut user = User::with_config("menu_offset = [3, 2]");
    let (menu, offset) = (user.window("Notepad").menus[0].clone(), user.desktop.menu_offset());
    let title = menu.title_box(offset).centre();
    let item = |index: usize| menu.items[index].rect.moved(menu.items_origin(offset));
    let html = menu.items[1].sub_items[1].rect.moved(item(1).origin()).centre();
    user.press(IECODE_RBUTTON);
    for point in [title, item(1).centre(), html] {
        user.point(point);
    }
    let shown = &user.window("Notepad").menus[0];
    assert_eq!(shown.flags & MIDRAWN, MIDRAWN);
    assert_eq!(shown.items[1].flags & (ISDRAWN | HIGHITEM), ISDRAWN | HIGHITEM);
    assert_eq!(shown.items[1].sub_items[1].flags & HIGHITEM, HIGHITEM);
    user.release(IECODE_RBUTTON);
    assert_eq!(user.window("Notepad").menus[0].flags & MIDRAWN, 0);

    for no_pick in [item(1).centre(), item(2).centre(), item(3).centre(), html] {
        user.drag(IECODE_RBUTTON, &[title, no_pick]);
    }
    assert_eq!(user.logged("menu_pick", "path"), [json!(["Project", "Export", "HTML"])]);
}

#[test]
fn chords_need_the_real_keys() {
    let mut user = User::with_config("");
    let n = user.desktop.keymap().strokes(b'n')[0].code;
    user.qualifier = IEQUALIFIER_RCOMMAND;
    for key in [n, RAWKEY_RCOMMAND, n, RAWKEY_LCTRL, RAWKEY_LCOMMAND] {
        user.key_down(key);
    }
    assert_eq!(user.logged("menu_pick", "path"), [json!(["Project", "New"])]);
}

#[test]
fn typing_goes_to_the_active_string_gadget() {
    let mut user = User::with_config("keymap = 'de'");
    user.type_text("lost");
    user.click("Notepad", "Name");
    user.type_text("Zoë été ßx\x08\r");
    assert_eq!(user.logged("gadget_up", "text"), ["Zoë été ß"]);
    assert_eq!(user.logged("key_up", "keys_held").last(), Some(&json!([])));
}

#[test]
fn equal_stamps_make_a_double_click() {
    for (event_interval, doubles) in [(Duration::from_secs(1), 0), (Duration::ZERO, 1)] {
        let mut user = User::with_config("");
        user.event_interval = event_interval;
        user.click("Notepad", "OK");
        user.click("Notepad", "OK");
        assert_eq!(user.logged("double_click", "button").len(), doubles);
    }
}

#[test]
fn acceleration_overshoots_but_not_off_the_screen() {
    let mut user = User::with_config("acceleration_percent = 150");
    for (by, reached) in
        [(Point::new(104, 3), Point::new(154, 3)), (Point::new(i32::MAX, i32::MIN), Point::new(799, 0))]
    {
        user.send(InputAction::Mouse { code: IECODE_NOBUTTON, by });
        assert_eq!(user.desktop.pointer_on(&user.desktop.screens()[0]), reached);
    }
}
