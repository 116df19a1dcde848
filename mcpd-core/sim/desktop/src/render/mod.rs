//! Draws a screen. The same state always gives the same pixels.

mod font;
mod frame;
mod menus;
mod theme;
mod windows;

pub(crate) use self::font::text_width;
pub use self::frame::FrameBuffer;
use self::frame::label;
pub(crate) use self::theme::palette;
use self::theme::{INK, SHINE};
use crate::flags::WFLG_MENUSTATE;
use crate::{BAR_HEIGHT, Point, Rect, Screen};

/// Draws the backdrop, the title bar, the windows from back to front, and any open menus.
pub(crate) fn draw(screen: &Screen, menu_offset: Point) -> FrameBuffer {
    let mut frame = FrameBuffer::backdrop(screen);
    draw_bar(&mut frame, screen, &screen.title);
    for window in screen.windows.iter().rev() {
        windows::draw(&mut frame, window);
    }
    frame.clip = screen.area();
    if let Some(window) = screen.windows.iter().find(|window| window.flags & WFLG_MENUSTATE != 0) {
        draw_bar(&mut frame, screen, b"");
        menus::draw(&mut frame, &window.menus, menu_offset);
    }
    frame
}

fn draw_bar(frame: &mut FrameBuffer, screen: &Screen, title: &[u8]) {
    let bar = Rect::new(0, 0, screen.rect.width, BAR_HEIGHT + 1);
    frame.fill(bar, SHINE);
    frame.bevel(bar, SHINE, INK);
    label(frame, bar, 6, title, INK);
}
