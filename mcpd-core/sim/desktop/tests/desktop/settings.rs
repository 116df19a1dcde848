//! Errors in `desktop.toml`, and application.library.

use amiga_desktop::flags::*;
use amiga_desktop::{DesktopModel, PopUp, RegisteredApplication};

use crate::user::User;

#[test]
fn config_errors_are_explained() {
    for (settings, expected) in [
        ("keymapp = 'us'", "unknown field `keymapp`"),
        ("screens = [{ depth = 12 }]", "the depth must be"),
        ("screens = [{ size = [4097, 1] }]", "1 to 4096"),
        ("screens = [{ backdrop = 'missing' }]", "cannot read missing"),
        ("screens = [{ backdrop = 'Cargo.toml' }]", "must have 1440000 bytes"),
        ("screens = [{ backdrop = 'Cargo.toml', depth = 8 }]", "a depth of 16 or more"),
        ("screens = [{ title = '€' }]", "Latin-1"),
        ("screens = [{ public_name = 'A' }, { public_name = 'a' }]", "two screens"),
        ("screens = [{ windows = [{ title = 'W', box = [0, 0, 5, 5] }] }]", "window \"W\": the box"),
        ("screens = [{ windows = [{ gadgets = [{ effects = [{ open = 'X' }] }] }] }]", "none has that title"),
        ("screens = [{ windows = [{ gadgets = [{ effects = [{ to = 'X' }] }] }] }]", "an effect is one of"),
    ] {
        let error = DesktopModel::from_toml(settings).err().unwrap().to_string();
        assert!(error.starts_with("desktop.toml: ") && error.contains(expected), "{error}");
    }
}

#[test]
fn the_blanker_is_allowed_again_when_the_application_that_forbade_it_unregisters() {
    let mut user = User::with_config("");
    let id = user.desktop.register_application(RegisteredApplication::default());
    assert!(user.desktop.allow_blanker(id, false) && user.desktop.unregister_application(id));
    assert_eq!(user.logged("blanker", "allowed"), [false, true]);
}

#[test]
fn pop_ups_need_ringhio_and_a_registration() {
    let pop_up = PopUp { text: b"Hello".into(), ..PopUp::default() };
    let mut user = User::with_config("");
    assert_eq!(
        [1, 99].map(|id| user.desktop.notify(id, &pop_up)),
        [APPNOTIFY_OK_MSGQUEUED, APPNOTIFY_ERROR_APPNOTREGISTERED]
    );
    assert_eq!(user.logged("pop_up", "text"), ["Hello"]);
    assert_eq!(
        User::with_config("application_library.ringhio = false").desktop.notify(1, &pop_up),
        APPNOTIFY_ERROR_SERVERNOTRUNNING
    );
}
