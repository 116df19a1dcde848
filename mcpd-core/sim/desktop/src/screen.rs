//! A screen and its windows.

use std::sync::Arc;

use crate::{Id, Point, Rect, Rgb, Window};

/// `Screen.BarHeight`: one less than the rows of a screen's title bar.
pub const BAR_HEIGHT: i32 = 19;

/// An open screen.
#[derive(Clone, Debug)]
pub struct Screen {
    /// The model's id for it, which never changes.
    pub id: Id,
    /// What the title bar shows.
    pub title: Vec<u8>,
    /// `Screen.DefaultTitle`.
    pub default_title: Vec<u8>,
    /// The name under which it is public; `None` for a private screen.
    pub public_name: Option<Vec<u8>>,
    /// Its offset on the display, and its size.
    pub rect: Rect,
    /// Bits for each pixel: 1 to 8, 16, 24 or 32.
    pub depth: u8,
    /// `Screen.Flags`.
    pub flags: u16,
    /// The colour of each pen; 256 of them on a screen deeper than 8 bits.
    pub palette: Vec<Rgb>,
    /// The open windows, front to back.
    pub windows: Vec<Window>,
    /// The picture behind the windows, one colour for each pixel. Without it there is a pattern.
    pub(crate) backdrop: Option<Arc<[Rgb]>>,
    /// Whether it belongs to a screen blanker, and so closes when the mouse moves.
    pub(crate) is_blanker: bool,
    /// The windows that an effect can open.
    pub(crate) closed_windows: Vec<Window>,
}

impl Screen {
    /// Whether its pixels are pen numbers.
    pub fn has_pens(&self) -> bool {
        self.depth <= 8
    }

    /// The whole screen, in its own coordinates.
    pub fn area(&self) -> Rect {
        Rect::new(0, 0, self.rect.width, self.rect.height)
    }

    /// The open windows in the order of Intuition's list, which ignores depth: the last to open comes first.
    pub fn window_list(&self) -> Vec<&Window> {
        let mut list: Vec<_> = self.windows.iter().collect();
        list.sort_by_key(|window| std::cmp::Reverse(window.opening));
        list
    }

    /// The frontmost window at a point of this screen.
    pub fn window_at(&self, point: Point) -> Option<&Window> {
        self.windows.iter().find(|window| window.rect.contains(point))
    }

    pub(crate) fn all_windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.iter().chain(&self.closed_windows)
    }
}

/// The ids of the windows, open or closed, that have this title.
pub(crate) fn windows_titled(screens: &[Screen], title: &[u8]) -> Vec<Id> {
    screens
        .iter()
        .flat_map(Screen::all_windows)
        .filter(|window| window.title == title)
        .map(|window| window.id)
        .collect()
}
