//! One call's use of the keyboard and the mouse. However it ends, nothing stays held.

use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;

use protocol::messages::input::Sent;
use protocol::wire::Inline;
use protocol::{Error, ErrorCode, Result};

use super::{CODES, Shared, gate, keys};
use crate::facts::*;
use crate::platform::{Detail, InputDevice, InputEvent, Platform, Point, Stroke};
use crate::worker::Context;
use crate::{gui, limits};

/// Code 0 is a real key, so an unused place needs this.
pub const NO_EARLIER_KEYS: [Stroke; 2] = [(IECODE_UP_PREFIX, 0); 2];
const CORRECTIONS: usize = 48;
/// Intuition needs a moment before the pointer can be read back.
const SETTLE_MS: u32 = 10;

pub struct Hand<'a, 'os> {
    pub context: &'a mut Context<'os>,
    device: Box<dyn InputDevice + 'os>,
    shared: Arc<Shared>,
    delay_ms: u32,
    events: u32,
    started_ms: u64,
    /// What moves are divided by, since acceleration has made one overshoot.
    damping: i32,
    /// A point where letting go does no harm, for a call that is cut short.
    pub retreat: Option<Point>,
    /// On the way there, nothing stops it.
    is_retreating: bool,
}

fn release_event(code: u8) -> InputEvent<'static> {
    match code {
        IECODE_LBUTTON..=IECODE_MBUTTON => InputEvent::Button(code | IECODE_UP_PREFIX),
        _ => InputEvent::Key(code | IECODE_UP_PREFIX, NO_EARLIER_KEYS),
    }
}

/// Modifiers go last, since they change what the other releases mean.
fn release_all(device: &mut dyn InputDevice, shared: &Shared) {
    for code in (0..CODES).filter(|code| !keys::MODIFIERS.contains(code)).chain(keys::MODIFIERS) {
        if shared.holds(code) {
            shared.note(code, false);
            device.send(release_event(code), shared.qualifiers());
        }
    }
}

/// For after a panic, which runs no destructor.
pub fn release_everything(os: &dyn Platform, shared: &Shared) {
    if let Some(mut device) = os.open_input() {
        release_all(&mut *device, shared);
    }
}

fn short(number: i32) -> i16 {
    number.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

impl<'a, 'os> Hand<'a, 'os> {
    /// Passes the gate, before anything else is looked at.
    pub fn take(context: &'a mut Context<'os>, delay_ms: Option<u32>, usual_delay_ms: u32) -> Result<Self> {
        let (os, shared) = (context.os, context.tables(|tables| tables.input.clone()));
        gate::pass(os, &shared)?;
        let delay_ms = crate::handlers::within("delay_ms", delay_ms.unwrap_or(usual_delay_ms), 0..=1000)?;
        let mut device =
            os.open_input().ok_or_else(|| Error::new(ErrorCode::NOT_CAPABLE, "input.device does not open"))?;
        release_all(&mut *device, &shared);
        Ok(Self {
            context,
            device,
            shared,
            delay_ms,
            events: 0,
            started_ms: os.uptime_ms(),
            damping: 1,
            retreat: None,
            is_retreating: false,
        })
    }

    /// Refuses beforehand what would take too long.
    pub fn plan(&self, events: usize) -> Result<()> {
        let seconds = (events as u64 * u64::from(self.delay_ms)).div_ceil(1000);
        if seconds <= limits::INPUT_SECONDS {
            return Ok(());
        }
        let message = format!("{events} events would take {seconds} s, and the limit is {}", limits::INPUT_SECONDS);
        Err(Error::invalid("delay_ms", message).hint("Shorten the delay, or send less at a time"))
    }

    pub fn strokes(&mut self, character: u8) -> alloc::vec::Vec<Stroke> {
        self.device.strokes(character)
    }

    /// The error, with how far the call got.
    fn stopped_by(&self, error: Error) -> Error {
        Error { message: format!("{}, after {} events", error.message, self.events), ..error }
    }

    fn check_going_on(&mut self) -> Result<()> {
        if self.context.os.uptime_ms() - self.started_ms > 2000 * limits::INPUT_SECONDS {
            let message = format!("The call has taken {} s, and was stopped", 2 * limits::INPUT_SECONDS);
            return Err(Error::new(ErrorCode::FAILED, message).hint("Shorten the delay"));
        }
        self.context.checkpoint(self.events.into(), None)?;
        gate::pass(self.context.os, &self.shared)
    }

    /// `held` is a key or button that the event presses or releases.
    fn emit(&mut self, event: InputEvent<'_>, held: Option<(u8, bool)>, qualifiers: u16, pause_ms: u32) -> Result<()> {
        if !self.is_retreating {
            self.check_going_on().map_err(|error| self.stopped_by(error))?;
        }
        held.into_iter().for_each(|(code, is_down)| self.shared.note(code, is_down));
        if !self.device.send(event, self.shared.qualifiers() | qualifiers) {
            held.into_iter().for_each(|(code, _)| self.shared.note(code, true));
            return Err(Error::new(ErrorCode::FAILED, format!("input.device refused an event, after {}", self.events)));
        }
        self.events += 1;
        self.device.pause(pause_ms);
        Ok(())
    }

    pub fn send(&mut self, event: InputEvent<'_>) -> Result<()> {
        self.emit(event, None, 0, self.delay_ms)
    }

    pub fn key(&mut self, code: u8, is_down: bool) -> Result<()> {
        self.stroke((code, 0), NO_EARLIER_KEYS, is_down)
    }

    pub fn stroke(&mut self, (code, qualifiers): Stroke, earlier: [Stroke; 2], is_down: bool) -> Result<()> {
        let keypad = if keys::is_on_keypad(code) { IEQUALIFIER_NUMERICPAD } else { 0 };
        let event = InputEvent::Key(if is_down { code } else { code | IECODE_UP_PREFIX }, earlier);
        self.emit(event, Some((code, is_down)), u16::from(qualifiers) | keypad, self.delay_ms)
    }

    pub fn button(&mut self, code: u8, is_down: bool) -> Result<()> {
        self.emit(
            if is_down { InputEvent::Button(code) } else { release_event(code) },
            Some((code, is_down)),
            0,
            self.delay_ms,
        )
    }

    pub fn move_by(&mut self, distance: Point) -> Result<()> {
        self.nudge(distance, self.delay_ms)
    }

    fn nudge(&mut self, (right, down): Point, pause_ms: u32) -> Result<()> {
        self.emit(InputEvent::Move(short(right), short(down)), None, 0, pause_ms.max(SETTLE_MS))
    }

    /// Where the pointer is on the front screen.
    pub fn pointer(&self) -> Result<Point> {
        Ok(gui::screen_at(&gui::scene(self.context.os, Detail::Outline)?, 0)?.pointer)
    }

    /// Moves towards a point, correcting as it goes, and says where the pointer got to.
    pub fn move_towards(&mut self, goal: Point) -> Result<Point> {
        let mut at = self.pointer()?;
        for correction in 0..CORRECTIONS {
            let (gap, damping) = ((goal.0 - at.0, goal.1 - at.1), self.damping);
            if gap == (0, 0) {
                break;
            }
            let step = |gap: i32| if gap.abs() < damping { gap.signum() } else { gap / damping };
            let pause_ms = if correction == 0 && !self.is_retreating { self.delay_ms } else { 0 };
            self.nudge((step(gap.0), step(gap.1)), pause_ms)?;
            let before = core::mem::replace(&mut at, self.pointer()?);
            if at == before {
                break;
            }
            if (goal.0 - at.0) * gap.0.signum() < 0 || (goal.1 - at.1) * gap.1.signum() < 0 {
                self.damping = (damping * 2).min(8);
            }
        }
        Ok(at)
    }

    /// The same where nothing but the point itself will do.
    pub fn move_to(&mut self, goal: Point) -> Result<()> {
        let (x, y) = self.move_towards(goal)?;
        if (x, y) == goal {
            return Ok(());
        }
        let message =
            format!("The pointer got to {x},{y} and not to {},{}, so the call went no further", goal.0, goal.1);
        Err(Error::new(ErrorCode::FAILED, message).hint("Somebody may be using the mouse; try again"))
    }

    pub fn sent(&self, method: &str) -> Inline<Sent> {
        let duration_ms = self.context.os.uptime_ms() - self.started_ms;
        Inline(Sent { op: method.into(), events: self.events, duration_ms, ..Sent::default() })
    }
}

impl Drop for Hand<'_, '_> {
    fn drop(&mut self) {
        if let Some(point) = self.retreat.filter(|_| self.shared.holds_anything()) {
            self.is_retreating = true;
            let _ = self.move_towards(point);
        }
        release_all(&mut *self.device, &self.shared);
    }
}
