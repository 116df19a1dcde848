//! Sends events to input.device.

use guests::abi::*;
use guests::*;

use crate::abi::*;
use crate::{Libraries, walk};

const NO_PREVIOUS_KEYS: u32 = 0x8000_8000;

pub struct Input {
    pub request: u32,
    /// Room for an event, then for an `IEPointerPixel`.
    pub event: u32,
}

impl Input {
    pub unsafe fn open() -> Self {
        let tags = [ASOIOR_Size, IOStdReq_SIZE, ASOIOR_ReplyPort, exec(AllocSysObject, [ASOT_PORT, 0]), TAG_DONE];
        let request = exec(AllocSysObject, [ASOT_IOREQUEST, at(&tags)]);
        assert_eq!(exec(OpenDevice, [at(c"input.device"), 0, request, 0]), 0);
        Self { request, event: allocate(32, MEMF_SHARED) }
    }

    pub unsafe fn close(self) {
        exec(FreeVec, [self.event]);
        close_timer(self.request);
    }

    pub unsafe fn prepare(&self, [class, subclass]: [u32; 2], code: u32, qualifier: u32, position: u32) {
        let fields =
            [(0, 0), (4, class << 24 | subclass << 16 | code), (8, qualifier << 16), (10, position), (14, 0), (18, 0)];
        fields.into_iter().for_each(|(offset, value)| poke(self.event + offset, value));
        set_command(self.request, IND_WRITEEVENT);
        poke(self.request + io_Data, self.event);
        poke(self.request + io_Length, InputEvent_SIZE);
    }

    pub unsafe fn send(&self, class: u32, code: u32, qualifier: u32, position: u32) {
        self.prepare([class, 0], code, qualifier, position);
        assert_eq!(exec(DoIO, [self.request]), 0);
    }

    pub unsafe fn point(&self, screen: u32, x: u32, y: u32) {
        let pixel = self.event + 24;
        poke(pixel, screen);
        poke(pixel + 4, x << 16 | y);
        self.prepare([IECLASS_NEWPOINTERPOS, IESUBCLASS_PIXEL], IECODE_NOBUTTON, 0, pixel);
        assert_eq!(exec(DoIO, [self.request]), 0);
    }

    pub unsafe fn click(&self) {
        for code in [IECODE_LBUTTON, IECODE_LBUTTON | IECODE_UP_PREFIX] {
            self.send(IECLASS_RAWMOUSE, code, IEQUALIFIER_RELATIVEMOUSE, 0);
        }
    }
}

/// Types into the default desktop's string gadget, turns the wheel, and lists the result.
pub unsafe fn fill_in_a_form(libraries: Libraries) {
    let (input, keymap, screen) = (Input::open(), open_interface(c"keymap.library"), libraries.front_screen());
    input.point(screen, 210, 100);
    input.send(IECLASS_RAWMOUSE, IECODE_NOBUTTON, IEQUALIFIER_RELATIVEMOUSE, (-10 << 16 | 5) as u32);
    assert_eq!(libraries.locked(|| peek(screen + Screen_MouseY)), 105 << 16 | 200);
    input.click();
    let mut pairs = [0u16; 3];
    assert_eq!(call(keymap, MapANSI, [at(b"\xE9"), 1, at_mut(&mut pairs), 1, 0]), u32::MAX);
    assert_eq!(call(keymap, MapANSI, [at(b"\xFE"), 1, at_mut(&mut pairs), 3, 0]), 0);
    for character in b"Zo\xEB\xE9" {
        let count = call(keymap, MapANSI, [at(character), 1, at_mut(&mut pairs), 3, 0]);
        let mut previous = NO_PREVIOUS_KEYS;
        for pair in pairs.into_iter().map(u32::from).take(count as usize) {
            input.send(IECLASS_RAWKEY, pair >> 8, pair & 0xFF, previous);
            input.send(IECLASS_RAWKEY, pair >> 8 | IECODE_UP_PREFIX, pair & 0xFF, previous);
            previous = pair << 16 | previous >> 16;
        }
    }
    input.send(IECLASS_MOUSEWHEEL, 0, 0, 0xFFFF);
    walk::everything(libraries);
    close_interface(keymap);
    input.close();
}

/// Prints whether an event is done while `LockIBase` is held, and afterwards.
pub unsafe fn while_frozen(libraries: Libraries) {
    let input = Input::open();
    input.prepare([IECLASS_MOUSEWHEEL, 0], 0, 0, 1);
    let during = libraries.locked(|| {
        exec(SendIO, [input.request]);
        exec(CheckIO, [input.request])
    });
    say!("{} {}", during != 0, exec(CheckIO, [input.request]) != 0);
    exec(WaitIO, [input.request]);
    input.close();
}
