//! The `wb` methods: listing screens and windows here, and screenshots, snapshots and waiting in the submodules.

mod screenshot;
mod snapshot;
mod waiting;

use protocol::Result;
use protocol::messages::wb::{
    Frontmost, GetFrontmost, GetPublicScreens, GetScreens, GetWindows, PublicScreen, PublicScreens, Screen, Screens,
    Windows,
};
pub use screenshot::{changes, screenshot};
pub use snapshot::snapshot;
pub use waiting::wait;

use crate::base::text;
use crate::platform::{self, Detail, Scene};
use crate::runtime::worker::Context;
use crate::services::desktop::gui;

fn describe_screens(scene: &Scene) -> impl Iterator<Item = Screen> {
    scene.screens.iter().zip(0..).map(|(screen, index)| Screen {
        index,
        title: text::decode(&screen.title),
        default_title: text::decode(&screen.default_title),
        left: screen.area.x,
        top: screen.area.y,
        width: screen.area.width,
        height: screen.area.height,
        bar_height: screen.bar_height,
        flags: screen.flags.into(),
        window_count: screen.windows.len() as u32,
    })
}

pub fn screens(context: &mut Context<'_>, _: GetScreens) -> Result<Screens> {
    Ok(Screens { screens: describe_screens(&gui::scene(context.os, Detail::Outline)?).collect() })
}

pub fn windows(context: &mut Context<'_>, _: GetWindows) -> Result<Windows> {
    let scene = gui::scene(context.os, Detail::Outline)?;
    Ok(Windows { windows: gui::windows(&scene).map(|it| it.describe()).collect(), truncated: scene.truncated })
}

pub fn publicscreens(context: &mut Context<'_>, _: GetPublicScreens) -> Result<PublicScreens> {
    let screens = context.os.public_screens().ok_or_else(gui::no_desktop)?;
    let describe = |screen: &platform::PublicScreenEntry| PublicScreen {
        name: text::decode(&screen.name),
        priority: screen.priority.into(),
    };
    Ok(PublicScreens { public_screens: screens.iter().map(describe).collect() })
}

pub fn frontmost(context: &mut Context<'_>, _: GetFrontmost) -> Result<Frontmost> {
    let scene = gui::scene(context.os, Detail::Outline)?;
    let active = scene.screens.iter().position(|screen| screen.id == scene.active_screen);
    Ok(Frontmost {
        frontmost_screen: describe_screens(&scene).next(),
        active_screen: active.and_then(|index| describe_screens(&scene).nth(index)),
        active_window: gui::active_window(&scene).map(|it| it.describe()),
    })
}
