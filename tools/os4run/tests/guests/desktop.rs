//! Screens, windows and input.

use std::fs;

use amiga_desktop::{DesktopModel, Rect, read_log};

use crate::rig::{Finished, Rig, VIOLATION};

const TWO_SCREENS: &str = r#"
    [[screens]]
    title = "Game"
    size = [320, 200]
    [[screens]]
    title = "Desk"
    public_name = "Workbench"
    [[screens.windows]]
    title = "Old"
    box = [30, 40, 300, 200]
    requester = { box = [10, 90, 200, 60], text = "Sure?", gadgets = [{ label = "Yes" }] }
    gadgets = [
        { label = "A", label_kind = "string" },
        { label = "B", label_kind = "image" },
        { label = "C", kind = "string", text = "typed", hidden = true },
        { kind = "prop" },
    ]
    [[screens.windows.menus]]
    title = "File"
    items = [{ label = "Save", items = [{ label = "All", shortcut = "S" }] }, { separator = true }]
    [[screens.windows]]
    kind = "reaction"
    gadgets = [{ label = "Unseen" }]
    menus = [{ title = "Unseen" }]
"#;

fn run(settings: &str, part: &str) -> (Finished, Rig) {
    let rig = Rig::new();
    fs::write(rig.path("desktop.toml"), settings).unwrap();
    (rig.run("", "desktop", &[part]), rig)
}

/// One field, as JSON, of each logged event of one kind.
fn logged(rig: &Rig, event: &str, field: &str) -> Vec<String> {
    read_log(&rig.path("")).unwrap().iter().filter(|it| it["event"] == event).map(|it| it[field].to_string()).collect()
}

#[test]
fn the_structures_show_what_is_readable() {
    let out = run(TWO_SCREENS, "walk").0.success().replace(&" buttongclass".repeat(5), " BORDERS");
    let expected = [
        "screen Game 320",
        "screen Desk 800",
        "window Old 30 true",
        " BORDERS A - C=typed -",
        "requester Sure? Yes",
        " File (Save (All S)) (-)",
        "window - 40 false",
        " BORDERS layout.gadget",
        " menuclass",
        "layer Old",
        "layer -",
        "public Workbench is Desk",
    ];
    assert_eq!(out.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn pixels_are_the_models_at_each_depth() {
    for screen in ["depth = 32, public_name = 'A'", "depth = 8, public_name = 'A'", "depth = 16", "depth = 4"] {
        let settings = format!("screens = [{{ {screen}, windows = [{{ box = [70, 70, 90, 90] }}] }}]");
        let mut model = DesktopModel::from_toml(&settings).unwrap();
        let pixels = model.frame(model.screens()[0].id).unwrap().rgb(Rect::new(50, 60, 64, 48)).unwrap();
        let sum = pixels.iter().fold(0, |sum: u32, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        assert_eq!(run(&settings, "pixels").0.success(), format!("{sum}\n"), "{screen}");
    }
}

#[test]
fn events_reach_the_desktop() {
    let (finished, rig) = run("keymap = 'de'", "input");
    assert!(finished.success().contains(r" Name=Zo\xeb\xe9 "));
    assert_eq!(logged(&rig, "wheel", "y"), ["-1"]);
}

#[test]
fn input_waits_for_unlock_ibase() {
    assert_eq!(run("", "frozen").0.success(), "false true\n");
}

#[test]
fn an_application_notifies_lists_and_gets_messages() {
    let (finished, rig) = run("applications = [{ name = 'Dock' }]\napplication_library.notify_ms = 5", "application");
    assert_eq!(finished.success(), "notified 0\nDock: -\nGuest: A test\n");
    assert_eq!(logged(&rig, "pop_up", "text"), ["\"Hello\""]);
    assert_eq!(logged(&rig, "blanker", "allowed"), ["false", "true"]);
}

#[test]
fn application_library_can_be_absent() {
    assert_eq!(run("application_library.present = false", "application").0.success(), "absent\n");
}

#[test]
fn a_mistake_in_the_settings_stops_the_start() {
    run("keymap = 'xx'", "walk").0.assert_reports(120, "desktop.toml");
}

macro_rules! checks {
    ($($settings:expr => { $($name:ident: $report:literal,)* })*) => {$($(
        #[test]
        fn $name() {
            run($settings, stringify!($name)).0.assert_reports(VIOLATION, $report);
        }
    )*)*};
}

checks! {
    "" => {
        lock_allocate: "calling AllocVecTagList: only copy under LockIBase",
        lock_dos: "calling IoErr: only copy under LockIBase",
        lock_intuition: "calling LockPubScreen: only copy under LockIBase",
        lock_mutex: "calling MutexObtain: only copy under LockIBase",
        lock_number: "the lock number must be 0",
        lock_token: "needs what LockIBase returned",
        lock_base_kept: "still locked at exit: LockIBase",
        lock_list_kept: "still locked at exit: the public screen list",
        lock_list_not_held: "does not hold the public screen list",
        lock_screen_kept: "public screen lock Workbench, taken at",
        lock_screen_not_held: "holds no public screen lock",
        input_length: "io_Length must be 22",
        input_stack: "an input event must be in MEMF_SHARED memory",
        input_reused: "each write destroys its event",
        input_class: "event class 127",
        input_screen: "expected a Screen in iepp_Screen",
        input_key_held: "held key 0x60",
        input_button_held: "held left button",
        input_pairs: "calling MapANSI: bad write of 12 bytes",
        input_closed_window: "freed read-only Window",
        application_version: "a requester would open",
        application_list_kept: "application list of",
        application_kept: "still registered at exit",
        application_foreign_notify: "calling NotifyA: wrong process",
        application_foreign_change: "calling SetApplicationAttrsA: wrong process",
        application_port_ignored: "never replied",
        application_message_kept: "never replied",
    }
    TWO_SCREENS => {
        read_private_unlocked: "read it under LockIBase",
        read_public_unlocked: "read it under LockPubScreen",
        read_public_frozen: "no lock held but its own",
        read_off_screen: "are not on a screen of 800 by 600",
        read_overrun: "bad write of 60 bytes",
        read_short_rows: "rows of 4 bytes are too short",
        read_no_pens: "has no pens",
        read_embedded_bitmap: "RastPort.BitMap",
        read_past_palette: "but the screen has 256",
        read_write: "read-only Screen",
        read_boopsi_menu: "a wild pointer",
    }
    "graphics = '53.9'" => {
        read_too_old: "graphics.library 53.9 has no ReadPixelArray",
    }
}
