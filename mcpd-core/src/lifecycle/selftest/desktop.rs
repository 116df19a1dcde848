//! Checks of Intuition, graphics, input.device and application.library. No key is pressed and no pop-up is shown.

use alloc::ffi::CString;
use alloc::{format, vec};

use super::{CheckContext, CheckResult, NamedCheck, expect};
use crate::base::{limits, text};
use crate::platform::{Area, Detail, InjectedEvent};
use crate::services::desktop::gui;
use crate::services::desktop::input::keys;

pub(super) const CHECKS: &[NamedCheck] = &[
    ("screens, windows, gadgets and menus can be read", scene),
    ("a public screen's pixels can be read", pixels),
    ("the preferences for menus can be read", |context| Ok(format!("{:?}", context.os.menu_style()))),
    ("input.device takes an event, and the keymap has a space", input),
    ("application.library registers and lists a program", applications),
];

fn scene(context: &mut CheckContext<'_>) -> CheckResult {
    let front = gui::screen_at(&gui::scene(context.os, Detail::Outline)?, 0)?.id;
    let scene = gui::scene(context.os, Detail::OfScreen(front))?;
    let screen = gui::screen_at(&scene, 0)?;
    let windows = &screen.windows;
    // Two visible windows must not have the same depth, or a click on them would be refused.
    let ties =
        windows.windows(2).filter(|pair| pair[0].depth == pair[1].depth && !pair[0].is_hidden && !pair[1].is_hidden);
    expect(ties.count(), 0)?;
    Ok(format!(
        "{}x{} with {} windows, {} gadgets and {} menus",
        screen.area.width,
        screen.area.height,
        windows.len(),
        windows.iter().map(|window| window.gadgets.len()).sum::<usize>(),
        windows.iter().map(|window| window.menus.len()).sum::<usize>(),
    ))
}

fn pixels(context: &mut CheckContext<'_>) -> CheckResult {
    let public = context
        .os
        .public_screens()
        .into_iter()
        .flatten()
        .find(|screen| screen.takes_visitors)
        .ok_or("no public screen is open to visitors")?;
    let name = CString::new(public.name)?;
    let area = Area { x: 0, y: 0, width: 4, height: 1 };
    // The same four pixels are read into two buffers, which stay different if the call does nothing.
    let mut buffers = [vec![0; 12], vec![0xff; 12]];
    let mut depth = 0;
    for buffer in &mut buffers {
        let format = context.os.read_pixels(public.screen, Some(&name), area, buffer)?;
        // A pixel is one byte with a palette, and three without.
        buffer.truncate(if format.palette.is_some() { 4 } else { 12 });
        depth = format.depth;
    }
    expect(&buffers[0], &buffers[1])?;
    Ok(format!("{} has {depth} bits, and starts with {:02x?}", text::decode(name.as_bytes()), buffers[0]))
}

fn input(context: &mut CheckContext<'_>) -> CheckResult {
    let mut device = context.os.open_input().ok_or("input.device does not open")?;
    expect(device.send(InjectedEvent::Move(0, 0), 0), true)?;
    expect(device.strokes(b' '), keys::on_us_keyboard(b' ').into_iter().collect())?;
    Ok(format!("z is {:02x?} and é is {:02x?}", device.strokes(b'z'), device.strokes(0xe9)))
}

fn applications(context: &mut CheckContext<'_>) -> CheckResult {
    let list = || context.os.applications(limits::APPLICATIONS).unwrap_or_default();
    let before = list();
    let mut registration = context.os.register().ok_or("version 53.11 or later does not open")?;
    let mut set_and_read_back = |allowed| {
        registration.allow_blanker(allowed);
        let ours = list().into_iter().find(|listed| before.iter().all(|known| known.appID != listed.appID));
        ours.map(|application| application.allows_blanker)
    };
    let allows_blanker = [set_and_read_back(false), set_and_read_back(true)];
    expect(allows_blanker, [Some(false), Some(true)])
}
