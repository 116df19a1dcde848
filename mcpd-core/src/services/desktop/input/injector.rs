//! Sending keyboard and mouse events for one call. However the call ends, no key or button stays pressed.

use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;

use protocol::messages::input::Sent;
use protocol::wire::Inline;
use protocol::{Error, ErrorCode, Result};

use super::{gate, keys};
use crate::base::errors::check_range;
use crate::base::facts::*;
use crate::base::limits;
use crate::platform::{Detail, InjectedEvent, InputDevice, Platform, Point, Stroke};
use crate::runtime::tables::input::{CODES, SharedInputState};
use crate::runtime::worker::Context;
use crate::services::desktop::gui;

/// The "previous keys" of a key event that follows no dead key. Zeros cannot stand for that, since code 0 is a real
/// key.
pub const NO_EARLIER_KEYS: [Stroke; 2] = [(IECODE_UP_PREFIX, 0); 2];
/// The most relative moves that are made to get the pointer to its goal.
const MAX_CORRECTIONS: usize = 48;
/// The time that Intuition needs after a move before the pointer's position can be read back.
const SETTLE_MS: u32 = 10;
const POLL_MS: u32 = 50;
/// The gain that leaves a distance unchanged.
const UNIT_GAIN: i32 = 8;
const MAX_GAIN: i32 = 16 * UNIT_GAIN;
/// How far the pointer is moved to end a screen blanker.
const WAKING_DISTANCE: i16 = 16;
/// How long to wait for the blanker's screen to close.
const WAKING_TIMEOUT_MS: u32 = 1000;

/// One call's access to input.device. Dropping it releases all keys and buttons.
pub struct Injector<'a, 'os> {
    pub context: &'a mut Context<'os>,
    device: Box<dyn InputDevice + 'os>,
    shared: Arc<SharedInputState>,
    /// The pause after each event.
    delay_ms: u32,
    /// The number of events sent so far.
    events: u32,
    started_ms: u64,
    /// What relative moves are multiplied by, in eighths. It follows the user's mouse speed and acceleration.
    gain: i32,
    /// A point where releasing the buttons does no harm. The pointer goes there first if the call is cut short.
    pub retreat: Option<Point>,
    /// Whether the pointer is on its way to `retreat`. Cancellation, the time limit and the gate are then ignored.
    is_retreating: bool,
}

fn release_event(code: u8) -> InjectedEvent<'static> {
    match code {
        IECODE_LBUTTON..=IECODE_MBUTTON => InjectedEvent::Button(code | IECODE_UP_PREFIX),
        _ => InjectedEvent::Key(code | IECODE_UP_PREFIX, NO_EARLIER_KEYS),
    }
}

/// Releases every key and button that is down. Modifiers go last, since they change what the other releases mean.
fn release_all(device: &mut dyn InputDevice, shared: &SharedInputState) {
    for code in (0..CODES).filter(|code| !keys::MODIFIERS.contains(code)).chain(keys::MODIFIERS) {
        if shared.holds(code) {
            shared.note(code, false);
            device.send(release_event(code), shared.qualifiers());
        }
    }
}

/// Releases every key and button after a panic, which runs no destructor.
pub fn release_everything(os: &dyn Platform, shared: &SharedInputState) {
    if let Some(mut device) = os.open_input() {
        release_all(&mut *device, shared);
    }
}

/// Moves the mouse to and fro to end a screen blanker, whose screen would otherwise take the first click or key.
fn end_blanker(os: &dyn Platform, device: &mut dyn InputDevice) {
    let is_blanked = || gui::scene(os, Detail::Outline).is_ok_and(|scene| gui::may_be_blanked(os, &scene));
    if !is_blanked() {
        return;
    }
    for distance in [WAKING_DISTANCE, -WAKING_DISTANCE] {
        device.send(InjectedEvent::Move(distance, distance), 0);
        device.pause(SETTLE_MS);
    }
    for _ in 0..WAKING_TIMEOUT_MS / POLL_MS {
        if !is_blanked() {
            break;
        }
        device.pause(POLL_MS);
    }
}

/// The error for a pointer that did not reach its goal.
pub fn missed((x, y): Point, goal: Point) -> Error {
    let message = format!("The pointer got to {x},{y} and not to {},{}, so the call went no further", goal.0, goal.1);
    Error::new(ErrorCode::FAILED, message).hint("Somebody may be using the mouse; try again")
}

fn clamp_to_i16(number: i32) -> i16 {
    number.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

impl<'a, 'os> Injector<'a, 'os> {
    /// Opens input.device for a call. It checks the gate first, so call it before validating anything else.
    pub fn take(context: &'a mut Context<'os>, delay_ms: Option<u32>, default_delay_ms: u32) -> Result<Self> {
        let os = context.os;
        let shared = context.tables(|tables| tables.input.clone());
        gate::require_open(os, &shared)?;
        let delay_ms = check_range("delay_ms", delay_ms.unwrap_or(default_delay_ms), 0..=1000)?;
        let mut device =
            os.open_input().ok_or_else(|| Error::new(ErrorCode::NOT_CAPABLE, "input.device does not open"))?;
        release_all(&mut *device, &shared);
        end_blanker(os, &mut *device);
        Ok(Self {
            context,
            device,
            shared,
            delay_ms,
            events: 0,
            started_ms: os.uptime_ms(),
            gain: UNIT_GAIN,
            retreat: None,
            is_retreating: false,
        })
    }

    /// Fails if sending this many events would take longer than the limit.
    pub fn plan(&self, events: usize) -> Result<()> {
        let seconds = (events as u64 * u64::from(self.delay_ms)).div_ceil(1000);
        if seconds <= limits::INPUT_SECONDS {
            return Ok(());
        }
        let message = format!("{events} events would take {seconds} s, and the limit is {}", limits::INPUT_SECONDS);
        Err(Error::invalid("delay_ms", message).hint("Shorten the delay, or send less at a time"))
    }

    /// The keystrokes for a character under the system's keymap.
    pub fn strokes(&mut self, character: u8) -> alloc::vec::Vec<Stroke> {
        self.device.strokes(character)
    }

    /// Adds the number of events sent so far to an error.
    fn stopped_by(&self, error: Error) -> Error {
        Error { message: format!("{}, after {} events", error.message, self.events), ..error }
    }

    /// Fails if the call has taken twice its limit or was cancelled, or if the gate has been shut meanwhile.
    fn check_may_continue(&mut self) -> Result<()> {
        let max_seconds = 2 * limits::INPUT_SECONDS;
        if self.context.os.uptime_ms() - self.started_ms > 1000 * max_seconds {
            let message = format!("The call has taken {max_seconds} s, and was stopped");
            return Err(Error::new(ErrorCode::FAILED, message).hint("Shorten the delay"));
        }
        self.context.checkpoint(self.events.into(), None)?;
        gate::require_open(self.context.os, &self.shared)
    }

    /// Sends one event and pauses. `transition` is the key or button that it changes, and whether that is then down.
    fn emit(
        &mut self,
        event: InjectedEvent<'_>,
        transition: Option<(u8, bool)>,
        qualifiers: u16,
        pause_ms: u32,
    ) -> Result<()> {
        if !self.is_retreating {
            self.check_may_continue().map_err(|error| self.stopped_by(error))?;
        }
        if let Some((code, is_down)) = transition {
            self.shared.note(code, is_down);
        }
        if !self.device.send(event, self.shared.qualifiers() | qualifiers) {
            // Count it as down, so that it is released at the end.
            if let Some((code, _)) = transition {
                self.shared.note(code, true);
            }
            return Err(Error::new(
                ErrorCode::FAILED,
                format!("input.device refused an event, after {} events", self.events),
            ));
        }
        self.events += 1;
        self.device.pause(pause_ms);
        Ok(())
    }

    pub fn send(&mut self, event: InjectedEvent<'_>) -> Result<()> {
        self.emit(event, None, 0, self.delay_ms)
    }

    pub fn key(&mut self, code: u8, is_down: bool) -> Result<()> {
        self.stroke((code, 0), NO_EARLIER_KEYS, is_down)
    }

    /// Presses or releases a key with its qualifiers. `earlier` has the two previous keys, which dead keys depend on.
    pub fn stroke(&mut self, (code, qualifiers): Stroke, earlier: [Stroke; 2], is_down: bool) -> Result<()> {
        let keypad = if keys::is_on_keypad(code) { IEQUALIFIER_NUMERICPAD } else { 0 };
        let event = InjectedEvent::Key(if is_down { code } else { code | IECODE_UP_PREFIX }, earlier);
        self.emit(event, Some((code, is_down)), u16::from(qualifiers) | keypad, self.delay_ms)
    }

    /// Presses a key and releases it.
    pub fn tap(&mut self, stroke: Stroke, earlier: [Stroke; 2]) -> Result<()> {
        self.stroke(stroke, earlier, true)?;
        self.stroke(stroke, earlier, false)
    }

    pub fn button(&mut self, code: u8, is_down: bool) -> Result<()> {
        let event = if is_down { InjectedEvent::Button(code) } else { release_event(code) };
        self.emit(event, Some((code, is_down)), 0, self.delay_ms)
    }

    /// Presses a mouse button and releases it.
    pub fn click(&mut self, code: u8) -> Result<()> {
        self.button(code, true)?;
        self.button(code, false)
    }

    pub fn move_by(&mut self, distance: Point) -> Result<()> {
        self.move_and_pause(distance, self.delay_ms)
    }

    fn move_and_pause(&mut self, (right, down): Point, pause_ms: u32) -> Result<()> {
        self.emit(InjectedEvent::Move(clamp_to_i16(right), clamp_to_i16(down)), None, 0, pause_ms.max(SETTLE_MS))
    }

    /// Where the pointer is on the front screen.
    pub fn pointer(&self) -> Result<Point> {
        Ok(gui::screen_at(&gui::scene(self.context.os, Detail::Outline)?, 0)?.pointer)
    }

    /// Sends one absolute move to a point on the front screen, without checking where the pointer ends up.
    pub fn place(&mut self, (x, y): Point) -> Result<()> {
        let os = self.context.os;
        let screen = gui::screen_at(&gui::scene(os, Detail::Outline)?, 0)?.id;
        let name = gui::public_name(os, screen);
        let pause_ms = if self.is_retreating { 0 } else { self.delay_ms };
        let event =
            InjectedEvent::Point { screen, public_name: name.as_deref(), to: (clamp_to_i16(x), clamp_to_i16(y)) };
        let sent = self.emit(event, None, 0, pause_ms.max(SETTLE_MS));
        if sent.is_err() && gui::screen_at(&gui::scene(os, Detail::Outline)?, 0)?.id != screen {
            return Err(Error::new(ErrorCode::FAILED, "Another screen came to the front before the pointer was moved")
                .hint("Take a new screenshot, and try again"));
        }
        sent
    }

    /// Places the pointer, corrects its position with relative moves if necessary, and returns where it ended up.
    pub fn move_towards(&mut self, goal: Point) -> Result<Point> {
        if self.pointer()? == goal {
            return Ok(goal);
        }
        self.place(goal)?;
        let mut at = self.pointer()?;
        for _ in 0..MAX_CORRECTIONS {
            let gap = (goal.0 - at.0, goal.1 - at.1);
            let gain = self.gain;
            if gap == (0, 0) {
                break;
            }
            let step = |gap: i32| if gap.abs() * gain < UNIT_GAIN { gap.signum() } else { gap * gain / UNIT_GAIN };
            self.move_and_pause((step(gap.0), step(gap.1)), 0)?;
            let before = at;
            at = self.pointer()?;

            let has_overshot = (goal.0 - at.0) * gap.0.signum() < 0 || (goal.1 - at.1) * gap.1.signum() < 0;
            if has_overshot {
                self.gain = (gain / 2).max(1);
            } else if at == before && gain < MAX_GAIN {
                self.gain = gain * 2;
            } else if at == before {
                // It is at the edge of the screen.
                self.gain = UNIT_GAIN;
                break;
            }
        }
        Ok(at)
    }

    /// Like [`Self::move_towards`], but fails unless the pointer reaches exactly `goal`.
    pub fn move_to(&mut self, goal: Point) -> Result<()> {
        let at = self.move_towards(goal)?;
        if at == goal { Ok(()) } else { Err(missed(at, goal)) }
    }

    /// Polls for about `limit_ms`, and returns whether the condition came true.
    pub fn wait_until(&mut self, limit_ms: u32, condition: impl Fn(&Self) -> Result<bool>) -> Result<bool> {
        for _ in 0..limit_ms / POLL_MS {
            if condition(self)? {
                return Ok(true);
            }
            self.device.pause(POLL_MS);
        }
        condition(self)
    }

    /// The part of a reply that reports the events sent and the time taken.
    pub fn sent(&self, method: &str) -> Inline<Sent> {
        let duration_ms = self.context.os.uptime_ms() - self.started_ms;
        Inline(Sent { op: method.into(), events: self.events, duration_ms, ..Sent::default() })
    }
}

impl Drop for Injector<'_, '_> {
    fn drop(&mut self) {
        if let Some(point) = self.retreat
            && self.shared.holds_anything()
        {
            self.is_retreating = true;
            let _ = self.move_towards(point);
        }
        release_all(&mut *self.device, &self.shared);
    }
}
