//! The mouse methods: moving, clicking, dragging and scrolling.

use protocol::messages::input::{AbsoluteMode, Button, Click, Direction, Drag, MouseMove, Pointed, Scroll, WheelStyle};
use protocol::{Error, ErrorCode, Result};

use crate::base::errors::check_range;
use crate::base::facts::{IECODE_LBUTTON, IECODE_MBUTTON, IECODE_RBUTTON};
use crate::platform::{Detail, InjectedEvent, Platform, Point, Scene};
use crate::runtime::worker::Context;
use crate::services::desktop::gui;
use crate::services::desktop::gui::aim::Aim;
use crate::services::desktop::input::{self, Injector};

const MAX_RELATIVE_MOVE: i32 = 4096;

fn code_of(button: Button) -> Result<u8> {
    let codes = [IECODE_LBUTTON, IECODE_RBUTTON, IECODE_MBUTTON];
    codes.get(button.0 as usize).copied().ok_or_else(|| Error::invalid("button", "There is no such button"))
}

/// The reply of a mouse method, with the pointer's final position.
fn pointed(injector: &Injector<'_, '_>, method: &str, mode: &str) -> Pointed {
    let (x, y) = injector.pointer().ok().unzip();
    Pointed { sent: injector.sent(method), mode: mode.into(), x, y, ..Pointed::default() }
}

/// A point from two parameters with these names, which must be given both or not at all.
fn optional_point(names: [&str; 2], x: Option<i32>, y: Option<i32>) -> Result<Option<Point>> {
    if x.is_some() == y.is_some() {
        Ok(x.zip(y))
    } else {
        Err(Error::invalid(names[0], alloc::format!("Give both {} and {}", names[0], names[1])))
    }
}

/// The end point of each step on a straight line from `from` to `to`.
fn steps_between(from: Point, to: Point, steps: u32) -> impl Iterator<Item = Point> {
    let steps = steps as i32;
    (1..=steps).map(move |step| (from.0 + (to.0 - from.0) * step / steps, from.1 + (to.1 - from.1) * step / steps))
}

/// The desktop with the gadgets and menus of the front screen.
pub(super) fn front_scene(os: &dyn Platform) -> Result<Scene> {
    let front = gui::screen_at(&gui::scene(os, Detail::Outline)?, 0)?.id;
    gui::scene(os, Detail::OfScreen(front))
}

pub fn mouse_move(context: &mut Context<'_>, request: MouseMove) -> Result<Pointed> {
    let mut injector = Injector::take(context, request.delay_ms, 10)?;
    let steps = check_range("steps", request.steps, 1..=64)?;
    injector.plan(steps as usize)?;
    let mode = match (optional_point(["x", "y"], request.x, request.y)?, request.dx.or(request.dy)) {
        (Some(goal), None) => {
            move_absolutely(&mut injector, goal, steps, request.absolute_mode)?;
            "absolute"
        }
        (None, Some(_)) => {
            let right = check_range("dx", request.dx.unwrap_or(0), -MAX_RELATIVE_MOVE..=MAX_RELATIVE_MOVE)?;
            let down = check_range("dy", request.dy.unwrap_or(0), -MAX_RELATIVE_MOVE..=MAX_RELATIVE_MOVE)?;
            let mut moved = (0, 0);
            for next in steps_between(moved, (right, down), steps) {
                injector.move_by((next.0 - moved.0, next.1 - moved.1))?;
                moved = next;
            }
            "relative"
        }
        _ => return Err(Error::invalid("x", "Give either x and y, or dx and dy")),
    };
    Ok(pointed(&injector, "input.mouse_move", mode))
}

fn move_absolutely(injector: &mut Injector<'_, '_>, (x, y): Point, steps: u32, mode: AbsoluteMode) -> Result<()> {
    let os = injector.context.os;
    let scene = gui::scene(os, Detail::Outline)?;
    let screen = gui::screen_at(&scene, 0)?;
    let goal = (x.min(screen.area.width - 1).max(0), y.min(screen.area.height - 1).max(0));
    for point in steps_between(screen.pointer, goal, steps) {
        if mode == AbsoluteMode::RAW {
            injector.place(point)?;
        } else {
            injector.move_towards(point)?;
        }
    }
    Ok(())
}

/// The target that a click request names, or `None` for a click wherever the pointer is.
fn aim_of(request: Click) -> Result<Option<Aim>> {
    let scale = check_range("scale", request.scale, 1..=16)? as i32;
    let bounded = |number: i32| number.clamp(i16::MIN.into(), i16::MAX.into());
    let corner =
        optional_point(["left", "top"], request.left, request.top)?.map(|(left, top)| (bounded(left), bounded(top)));
    // A pixel of a scaled screenshot stands for a block on the screen. Aim at that block's middle.
    let unscaled = |number| bounded(number) * scale + scale / 2;
    let point = optional_point(["x", "y"], request.x, request.y)?.map(|(x, y)| (unscaled(x), unscaled(y)));
    let (left, top) = corner.unwrap_or_default();
    Ok(Some(match (request.r#ref, request.label, point, request.window) {
        (None, None, None, None) => return Ok(None),
        (Some(reference), None, None, _) => Aim::Reference(reference),
        (None, Some(label), None, window) => Aim::Label(label, window),
        (None, None, Some(point), Some(window)) => Aim::InWindow(window, point, corner),
        (None, None, Some((x, y)), None) => Aim::OnScreen((left + x, top + y)),
        _ => return Err(Error::invalid("ref", "Give exactly one of `ref`, `label`, and x with y")),
    }))
}

/// Moves the pointer to the target that `point_in` finds, then checks the target again, since the desktop may have
/// changed during the move. With `is_gadget`, any point in the same gadget is close enough.
pub(super) fn approach(
    injector: &mut Injector<'_, '_>,
    is_gadget: bool,
    point_in: impl Fn(&Scene) -> Result<Point>,
) -> Result<()> {
    let goal = point_in(&front_scene(injector.context.os)?)?;
    let at = injector.move_towards(goal)?;
    let scene = front_scene(injector.context.os)?;
    if at != goal && !(is_gadget && gui::aim::reach_the_same(&scene, at, goal)) {
        return Err(input::missed(at, goal));
    }
    if point_in(&scene)? != goal {
        return Err(
            Error::new(ErrorCode::BUSY, "The target has moved meanwhile, so nothing was clicked").hint("Try again")
        );
    }
    Ok(())
}

pub fn click(context: &mut Context<'_>, request: Click) -> Result<Pointed> {
    let mut injector = Injector::take(context, request.delay_ms, 50)?;
    let button = request.button;
    let code = code_of(button)?;
    let count = check_range("count", request.count, 1..=8)?;
    if let Some(aim) = aim_of(request)? {
        let is_gadget = matches!(aim, Aim::Reference(_) | Aim::Label(..));
        approach(&mut injector, is_gadget, |scene| aim.point(scene))?;
    }
    for _ in 0..count {
        injector.click(code)?;
    }
    Ok(Pointed { button: Some(button), count: Some(count), ..pointed(&injector, "input.click", "click") })
}

pub fn drag(context: &mut Context<'_>, request: Drag) -> Result<Pointed> {
    let mut injector = Injector::take(context, request.delay_ms, 10)?;
    let code = code_of(request.button)?;
    let steps = check_range("steps", request.steps, 1..=64)?;
    injector.plan(steps as usize + 3)?;
    let scene = gui::scene(injector.context.os, Detail::Outline)?;
    let from = Aim::OnScreen((request.from_x, request.from_y)).point(&scene)?;
    let to = Aim::OnScreen((request.to_x, request.to_y)).point(&scene)?;

    injector.move_to(from)?;
    // If the call is cut short, go back first: an icon that is dropped halfway may be moved into a drawer.
    injector.retreat = Some(from);
    injector.button(code, true)?;
    for point in steps_between(from, to, steps) {
        injector.move_towards(point)?;
    }
    injector.move_to(to)?;
    injector.button(code, false)?;
    Ok(Pointed { button: Some(request.button), ..pointed(&injector, "input.drag", "drag") })
}

pub fn scroll(context: &mut Context<'_>, request: Scroll) -> Result<Pointed> {
    let mut injector = Injector::take(context, request.delay_ms, 10)?;
    if request.style != WheelStyle::NATIVE {
        return Err(
            Error::new(ErrorCode::NOT_CAPABLE, "AmigaOS 4 ignores NewMouse wheel codes").hint("Leave out `style`")
        );
    }
    let notch = match request.direction {
        Direction::DOWN => InjectedEvent::Wheel(0, 1),
        Direction::UP => InjectedEvent::Wheel(0, -1),
        Direction::LEFT => InjectedEvent::Wheel(-1, 0),
        Direction::RIGHT => InjectedEvent::Wheel(1, 0),
        _ => return Err(Error::invalid("direction", "There is no such direction")),
    };
    let clicks = check_range("clicks", request.clicks, 1..=32)?;
    for _ in 0..clicks {
        injector.send(notch)?;
    }
    Ok(Pointed {
        direction: Some(request.direction),
        clicks: Some(clicks),
        ..pointed(&injector, "input.scroll", "scroll")
    })
}
