//! input.device.

use std::time::Duration;

use amiga_desktop::{self as model, InputAction, Point, Stroke};

use super::abi::*;
use super::mirror;
use crate::abi::{IOERR_ABORTED, IORequest, IOStdReq, Message, TimeVal};
use crate::calls::{Result, violation};
use crate::exec::devices::Device;
use crate::memory::Actor;
use crate::memory::pages::JUNK;
use crate::os::{Claim, Os};

const HELD: &str = "held";

pub const DEVICE: Device = Device { name: "input.device", version: 53, open: |_, _, unit| Ok(unit == 0), begin, abort };

#[derive(Default)]
pub struct State {
    /// Each request that waits for `UnlockIBase`, with its event and its sender.
    waiting: Vec<(u32, model::InputEvent, Actor)>,
    /// What `PeekQualifier` would give. Only `IND_ADDEVENT` changes it.
    qualifier: u16,
}

/// Hands the waiting events to the desktop, unless input is frozen.
pub fn deliver(os: &mut Os) -> Result<()> {
    if os.desktop.locks.is_frozen() || os.desktop.input.waiting.is_empty() {
        return Ok(());
    }
    for (request, event, sender) in std::mem::take(&mut os.desktop.input.waiting) {
        let peeked = os.desktop.input.qualifier;
        let desktop = super::model_now(os);
        desktop.set_device_qualifier(peeked);
        desktop.input(event);
        claim_what_is_held(os, sender);
        os.complete_io(request, 0)?;
    }
    mirror::refresh(os)
}

/// Makes each key or button that is down a claim of the program that pressed it, so that one left down is a leak.
fn claim_what_is_held(os: &mut Os, sender: Actor) {
    let keys = os.desktop.model.keys_held().into_iter().map(|code| format!("key {code:#04x}"));
    let buttons = os.desktop.model.buttons_held().into_iter().map(|name| format!("{name} button"));
    let held: Vec<String> = keys.chain(buttons).collect();
    os.claims.retain(|claim| claim.kind != HELD || held.contains(&claim.label));
    for label in held {
        if !os.claims.iter().any(|claim| claim.kind == HELD && claim.label == label) {
            os.claims.push(Claim { kind: HELD, key: 0, label, holder: sender });
        }
    }
}

fn begin(os: &mut Os, request: u32, _unit: u32) -> Result<()> {
    let command = os.memory.get(request, IORequest::io_Command)?;
    if command != IND_WRITEEVENT && command != IND_ADDEVENT {
        return violation!("command {command} of input.device is not one that os4run implements");
    }
    if os.memory.get(request, Message::mn_Length)? < IOStdReq::SIZE {
        return violation!("IND_WRITEEVENT needs an IOStdReq, but mn_Length is too small for one");
    }
    let (address, length) = (os.memory.get(request, IOStdReq::io_Data)?, os.memory.get(request, IOStdReq::io_Length)?);
    if length != InputEvent::SIZE {
        return violation!("io_Length must be {}, the size of one InputEvent, but is {length}", InputEvent::SIZE);
    }
    os.memory.require_shared(address, length, "an input event")?;
    let event = read_event(os, address)?;
    match (command, event.action) {
        (IND_ADDEVENT, InputAction::PointerTo { .. }) => {
            return violation!("IND_ADDEVENT takes only raw keys, the mouse and the wheel");
        }
        (IND_ADDEVENT, _) => os.desktop.input.qualifier = event.qualifier,
        _ => {}
    }
    os.memory.write(address, &JUNK.into_iter().cycle().take(length as usize).collect::<Vec<_>>())?;
    os.desktop.input.waiting.push((request, event, os.memory.actor));
    deliver(os)
}

fn abort(os: &mut Os, request: u32) -> Result<()> {
    os.desktop.input.waiting.retain(|&(waiting, ..)| waiting != request);
    os.complete_io(request, IOERR_ABORTED)
}

fn read_event(os: &Os, address: u32) -> Result<model::InputEvent> {
    let get = |field| os.memory.get(address, field);
    if get(InputEvent::ie_NextEvent)? != 0 {
        return violation!("ie_NextEvent must be null: events cannot be chained, and each write destroys its event");
    }
    let (code, position) = (get(InputEvent::ie_Code)? as u16, get(InputEvent::ie_position)?);
    let action = match (get(InputEvent::ie_Class)?, get(InputEvent::ie_SubClass)?) {
        (IECLASS_RAWKEY, 0) => {
            let previous = halves(position).map(|half| Stroke { code: (half >> 8) as u8, qualifier: half as u8 });
            InputAction::Key { code, previous }
        }
        (IECLASS_RAWMOUSE, 0) => InputAction::Mouse { code, by: halves(position).into() },
        (IECLASS_MOUSEWHEEL, 0) => InputAction::Wheel(halves(position).into()),
        (IECLASS_NEWPOINTERPOS, IESUBCLASS_PIXEL) => read_pointer_pixel(os, position)?,
        (class, subclass) => {
            return violation!("event class {class} with subclass {subclass} is not one that os4run implements");
        }
    };
    let time = |field| os.memory.get(InputEvent::ie_TimeStamp.at(address), field).map(u64::from);
    let stamp = Duration::from_secs(time(TimeVal::Seconds)?) + Duration::from_micros(time(TimeVal::Microseconds)?);
    Ok(model::InputEvent { action, qualifier: get(InputEvent::ie_Qualifier)? as u16, stamp })
}

fn read_pointer_pixel(os: &Os, address: u32) -> Result<InputAction> {
    os.memory.require_shared(address, IEPointerPixel::SIZE, "an IEPointerPixel")?;
    let screen = os.memory.get(address, IEPointerPixel::iepp_Screen)?;
    let Some(screen) = os.desktop.mirror.screen_with(mirror::SCREEN, screen) else {
        return violation!("expected a Screen in iepp_Screen, but got {}", os.memory.describe(screen));
    };
    Ok(InputAction::PointerTo {
        screen,
        to: Point::from(halves(os.memory.get(address, IEPointerPixel::iepp_Position)?)),
    })
}

fn halves(word: u32) -> [i16; 2] {
    [(word >> 16) as i16, word as i16]
}
