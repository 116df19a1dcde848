//! Breaks one rule. Those about reading expect a private screen in front of the default one.

use guests::abi::*;
use guests::*;

use crate::abi::*;
use crate::input::Input;
use crate::{Libraries, application, chain, pixels};

pub unsafe fn commit(libraries: Libraries, sin: &[u8]) {
    match sin.split_at_checked(sin.iter().position(|&byte| byte == b'_').map_or(0, |at| at + 1)) {
        Some((b"lock_", sin)) => _ = with_locks(libraries, sin),
        Some((b"read_", sin)) => with_pixels(libraries, sin),
        Some((b"input_", sin)) => with_input(libraries, sin),
        Some((b"application_", sin)) => _ = with_application(sin),
        _ => panic!("no such part"),
    }
}

unsafe fn with_locks(libraries: Libraries, sin: &[u8]) -> u32 {
    let intuition = libraries.intuition;
    match sin {
        b"allocate" => libraries.locked(|| allocate(8, MEMF_SHARED)),
        b"dos" => libraries.locked(|| dos(IoErr, [])),
        b"intuition" => libraries.locked(|| libraries.lock_default_screen()),
        b"mutex" => {
            let mutex = exec(AllocSysObject, [ASOT_MUTEX, 0]);
            libraries.locked(|| exec(MutexObtain, [mutex]))
        }
        b"number" => call(intuition, LockIBase, [1]),
        b"token" => call(intuition, UnlockIBase, [!call(intuition, LockIBase, [0])]),
        b"base_kept" => start_and_wait(keep_base_locked, intuition),
        b"list_kept" => call(intuition, LockPubScreenList, []),
        b"list_not_held" => call(intuition, UnlockPubScreenList, []),
        b"screen_kept" => libraries.lock_default_screen(),
        b"screen_not_held" => call(intuition, UnlockPubScreen, [0, libraries.front_screen()]),
        _ => panic!("no such rule"),
    }
}

unsafe fn with_pixels(libraries: Libraries, sin: &[u8]) {
    let (private, public) = (libraries.front_screen(), libraries.lock_default_screen());
    let (buffer, graphics) = (allocate(48, MEMF_PRIVATE), libraries.graphics);
    let read = |screen, format, size, stride| pixels::read(libraries, screen, format, size, [buffer, 0, 0, stride]);
    let read_well = |screen| read(screen, PIXF_R8G8B8, [4, 4], 12);
    match sin {
        b"private_unlocked" => read_well(private),
        b"public_unlocked" => {
            call(libraries.intuition, UnlockPubScreen, [at(c"Workbench"), 0]);
            read_well(public);
        }
        b"public_frozen" => libraries.locked(|| read_well(public)),
        b"too_old" => read_well(public),
        b"off_screen" => read(public, PIXF_R8G8B8, [4, 600], 12),
        b"overrun" => read(public, PIXF_R8G8B8, [4, 5], 12),
        b"short_rows" => read(public, PIXF_R8G8B8, [4, 4], 4),
        b"no_pens" => read(public, PIXF_CLUT, [4, 4], 4),
        b"embedded_bitmap" => _ = call(graphics, GetBitMapAttr, [public + Screen_BitMap, BMA_DEPTH]),
        b"past_palette" => {
            _ = call(graphics, GetRGB32, [peek(public + Screen_ViewPort + ViewPort_ColorMap), 255, 2, buffer])
        }
        b"write" => poke(public + Screen_Title, 0),
        b"boopsi_menu" => {
            let window = chain(peek(public + Screen_FirstWindow)).last().unwrap();
            peek(peek(peek(window + Window_MenuStrip) + Menu_MenuName));
        }
        _ => panic!("no such rule"),
    }
}

unsafe fn with_input(libraries: Libraries, sin: &[u8]) {
    let (input, mut on_stack) = (Input::open(), [0u32; 6]);
    input.prepare([IECLASS_MOUSEWHEEL, 0], 0, 0, 1);
    match sin {
        b"length" => poke(input.request + io_Length, 24),
        b"stack" => poke(input.request + io_Data, at_mut(&mut on_stack)),
        b"reused" => _ = exec(DoIO, [input.request]),
        b"class" => input.prepare([0x7F, 0], 0, 0, 0),
        b"screen" => input.point(input.request, 0, 0),
        b"key_held" => input.prepare([IECLASS_RAWKEY, 0], RAWKEY_LSHIFT, 0, 0),
        b"button_held" => input.prepare([IECLASS_RAWMOUSE, 0], IECODE_LBUTTON, IEQUALIFIER_RELATIVEMOUSE, 0),
        b"pairs" => {
            _ = call(open_interface(c"keymap.library"), MapANSI, [at(b"a"), 1, allocate(6, MEMF_PRIVATE), 6, 0])
        }
        b"closed_window" => {
            let window = libraries.locked(|| peek(libraries.base() + IntuitionBase_ActiveWindow));
            input.point(libraries.front_screen(), 50, 70);
            input.click();
            libraries.locked(|| peek(window + Window_Title));
        }
        _ => panic!("no such rule"),
    }
    exec(DoIO, [input.request]);
    input.close();
}

unsafe fn with_application(sin: &[u8]) -> u32 {
    let library = application::open(if sin == b"version" { 1 } else { 2 });
    if sin == b"list_kept" {
        return call(library, GetApplicationList, []);
    }
    let id = application::register(library);
    match sin {
        b"kept" => 0,
        b"foreign_notify" => start_and_wait(notify_for_parent, at(&[library, id])),
        b"foreign_change" => call(library, SetApplicationAttrsA, [1, at(&[APPATTR_AllowsBlanker, 0, TAG_DONE])]),
        b"port_ignored" => call(library, UnregisterApplicationA, [id, 0]),
        b"message_kept" => {
            exec(GetMsg, [application::attribute(library, id, APPATTR_Port)]);
            call(library, UnregisterApplicationA, [id, 0])
        }
        _ => panic!("no such rule"),
    }
}

unsafe fn start_and_wait(entry: unsafe extern "C" fn() -> u32, data: u32) -> u32 {
    start_child(entry, data);
    exec(Wait, [SIGF_CHILD])
}

unsafe extern "C" fn keep_base_locked() -> u32 {
    call(child_data(), LockIBase, [0])
}

unsafe extern "C" fn notify_for_parent() -> u32 {
    application::notify(peek(child_data()), peek(child_data() + 4))
}
