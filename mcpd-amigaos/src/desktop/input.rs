//! Injecting keyboard and mouse events through input.device, and mapping characters to keys with keymap.library.

use alloc::boxed::Box;
use alloc::vec::Vec;

use mcpd_core::platform::{self, InputDevice, Stroke};

use super::IntuitionLibrary;
use crate::abi::*;
use crate::runtime::device::Unit;
use crate::runtime::process::{exec, timer};
use crate::runtime::resource::OpenLibrary;
use crate::runtime::timer::Alarm;

/// The most key strokes for one character: a key and two dead keys.
const MAX_STROKES: usize = 3;
/// How long the buffers are kept after the last event. An input handler has been suspected of using an event for this
/// long after the call.
const LINGER_MS: u32 = 20;

pub struct OpenInputDevice {
    unit: Unit,
    alarm: Alarm,
    keymap: Option<OpenLibrary>,
    /// Boxed into the shared heap, since other tasks read them.
    buffers: Box<EventBuffers>,
}

struct EventBuffers {
    event: OsBuffer<{ InputEvent::SIZE }>,
    /// The position that an absolute move's event points to.
    pointer_pixel: OsBuffer<{ IEPointerPixel::SIZE }>,
}

impl OpenInputDevice {
    pub fn open() -> Option<Self> {
        Some(Self {
            unit: Unit::open(c"input.device", 0, IOStdReq::SIZE)?,
            alarm: Alarm::open()?,
            keymap: OpenLibrary::new(c"keymap.library", 50),
            buffers: Box::new(EventBuffers { event: OsBuffer::zeroed(), pointer_pixel: OsBuffer::zeroed() }),
        })
    }

    /// Sends one event, and returns whether the device took it. The meaning of `position` depends on the class.
    fn write(&mut self, (class, subclass): (u8, u8), code: u8, qualifiers: u16, position: u32) -> bool {
        // Only IND_ADDEVENT changes what programs get from PeekQualifier, but it takes no absolute move.
        let command = if class == IECLASS_NEWPOINTERPOS { IND_WRITEEVENT } else { IND_ADDEVENT };
        // The device destroys each event.
        self.buffers.event = OsBuffer::zeroed();
        let event = self.buffers.event.address();
        let mut now = OsBuffer::<{ TimeVal::SIZE }>::zeroed();
        // SAFETY: the blocks have the sizes of an event and a time, and the request is ours and idle.
        unsafe {
            // Without a timestamp, separate clicks become double clicks.
            timer().GetSysTime(now.address());
            InputEvent::ie_TimeStamp.write(event, now.0);
            InputEvent::ie_Class.write(event, class);
            InputEvent::ie_SubClass.write(event, subclass);
            InputEvent::ie_Code.write(event, code.into());
            InputEvent::ie_Qualifier.write(event, qualifiers);
            InputEvent::ie_position.write(event, position);
            exec().DoIO(self.unit.prepare(command, event, InputEvent::SIZE)) == 0
        }
    }
}

/// Packs two coordinates into an event's `ie_position`.
fn pack_xy(x: i16, y: i16) -> u32 {
    u32::from(x.cast_unsigned()) << 16 | u32::from(y.cast_unsigned())
}

impl InputDevice for OpenInputDevice {
    fn send(&mut self, event: platform::InjectedEvent<'_>, qualifiers: u16) -> bool {
        use platform::InjectedEvent::*;
        let mouse = (IECLASS_RAWMOUSE, 0);
        let relative = qualifiers | IEQUALIFIER_RELATIVEMOUSE;
        match event {
            Key(code, [last, earlier]) => {
                // A key event carries the two previous strokes, for dead keys.
                let previous_strokes = u32::from_be_bytes([last.0, last.1, earlier.0, earlier.1]);
                self.write((IECLASS_RAWKEY, 0), code, qualifiers, previous_strokes)
            }
            Button(code) => self.write(mouse, code, relative, 0),
            Move(right, down) => self.write(mouse, IECODE_NOBUTTON, relative, pack_xy(right, down)),
            Wheel(right, down) => self.write((IECLASS_MOUSEWHEEL, 0), 0, qualifiers, pack_xy(right, down)),
            Point { screen, public_name, to: (x, y) } => {
                let Some(intuition) = IntuitionLibrary::open() else { return false };
                // A private screen has no lock, so it could close between this check and the event.
                let _lock = public_name.and_then(|name| intuition.lock_screen(name));
                // SAFETY: the library is open, and its lock keeps the list of screens from changing.
                if intuition.while_locked(|base| unsafe { IntuitionBase::FirstScreen.read(base) }) != screen {
                    return false;
                }
                let position = self.buffers.pointer_pixel.address();
                // SAFETY: the block has that size.
                unsafe {
                    IEPointerPixel::iepp_Screen.write(position, screen);
                    IEPointerPixel::iepp_Position.write(position, [x, y]);
                }
                self.write((IECLASS_NEWPOINTERPOS, IESUBCLASS_PIXEL), IECODE_NOBUTTON, qualifiers, position)
            }
        }
    }

    fn pause(&mut self, milliseconds: u32) {
        if milliseconds > 0 {
            self.alarm.wait(0, milliseconds);
        }
    }

    fn strokes(&mut self, character: u8) -> Vec<Stroke> {
        let Some(library) = &self.keymap else { return Vec::new() };
        let mut pairs = [[0; 2]; MAX_STROKES];
        // SAFETY: the library is open. The buffer's length counts pairs, and a null keymap is the system's.
        let count = unsafe {
            Keymap(library.interface.address()).MapANSI(
                &raw const character,
                1,
                pairs.as_mut_ptr().cast(),
                MAX_STROKES as i32,
                0,
            )
        };
        pairs.iter().take(count.max(0) as usize).map(|&[code, qualifiers]| (code, qualifiers)).collect()
    }
}

impl Drop for OpenInputDevice {
    fn drop(&mut self) {
        self.pause(LINGER_MS);
    }
}
