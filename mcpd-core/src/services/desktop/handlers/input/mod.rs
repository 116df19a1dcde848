//! The `input` methods for the keyboard and the mouse. Each validates its whole request before it sends the first
//! event.

mod menus;
mod pointing;
mod typing;

pub use menus::menu;
pub use pointing::{click, drag, mouse_move, scroll};
use protocol::Result;
use protocol::messages::input::{GetState, State};
pub use typing::{key, text};

use crate::platform::{Detail, SceneScreen};
use crate::runtime::worker::Context;
use crate::services::desktop::gui;
use crate::services::desktop::input::gate;

pub fn state(context: &mut Context<'_>, _: GetState) -> Result<State> {
    gate::require_open(context.os, &context.tables(|tables| tables.input.clone()))?;
    let scene = gui::scene(context.os, Detail::Outline)?;
    let front = scene.screens.first();
    let active = gui::active_window(&scene);
    let title = |screen: &SceneScreen| crate::base::text::decode(&screen.default_title);
    let area = active.map(|it| it.window.area);
    Ok(State {
        enabled: true,
        pointer_x: front.map(|screen| screen.pointer.0),
        pointer_y: front.map(|screen| screen.pointer.1),
        frontmost_screen: front.map(title),
        active_screen: scene.screens.iter().find(|screen| screen.id == scene.active_screen).map(title),
        active_window: active.map(|it| it.title()),
        active_window_left: area.map(|area| area.x),
        active_window_top: area.map(|area| area.y),
        active_window_width: area.map(|area| area.width),
        active_window_height: area.map(|area| area.height),
        screen_width: front.map(|screen| screen.area.width),
        screen_height: front.map(|screen| screen.area.height),
    })
}
