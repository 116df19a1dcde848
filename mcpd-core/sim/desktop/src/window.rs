//! Windows, and the old kind of requester that lives inside one.

use serde::Deserialize;

use crate::effects::Animation;
use crate::flags::*;
use crate::{Gadget, Id, Menu, Point, Rect};

/// The kind of a window, which decides how much of it another program can read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WindowKind {
    /// A plain Intuition window, whose gadgets and menus can be read.
    #[default]
    Classic,
    /// A ReAction window. Others see only one layout gadget, and whether it has menus.
    Reaction,
    /// A system requester. Others see only one layout gadget. Any of its buttons closes it.
    Requester,
}

/// The thickness of a window's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Borders {
    /// `BorderLeft`.
    pub left: i32,
    /// `BorderTop`.
    pub top: i32,
    /// `BorderRight`.
    pub right: i32,
    /// `BorderBottom`.
    pub bottom: i32,
}

/// Intuition's `Requester`. While it is up, the window's menus and all but its border gadgets are blocked.
#[derive(Clone, Debug)]
pub struct Requester {
    /// Its box, relative to the window, or to the interior of a GimmeZeroZero window.
    pub rect: Rect,
    /// `ReqText`.
    pub text: Vec<u8>,
    /// `ReqGadget`, relative to the requester.
    pub gadgets: Vec<Gadget>,
}

/// A window.
#[derive(Clone, Debug)]
pub struct Window {
    /// The model's id for it, which stays the same if the window closes and opens again.
    pub id: Id,
    /// A serial number that the window gets each time it opens. A later opening has a higher number.
    pub opening: u64,
    /// What the drag bar shows.
    pub title: Vec<u8>,
    /// How much of it is readable.
    pub kind: WindowKind,
    /// Its box on its screen.
    pub rect: Rect,
    /// Its frame.
    pub borders: Borders,
    /// `Window.Flags`.
    pub flags: u32,
    /// The list at `FirstGadget`: the border gadgets, then the program's.
    pub gadgets: Vec<Gadget>,
    /// The gadgets inside the layout of a ReAction window or system requester. They are drawn, but no program can list
    /// them.
    pub painted_gadgets: Vec<Gadget>,
    /// Text that is drawn in the window, and that a program can find only in the pixels.
    pub body: Vec<u8>,
    /// Its menus: the list at `MenuStrip`.
    pub menus: Vec<Menu>,
    /// `FirstRequest`.
    pub requester: Option<Requester>,
    /// The box that the zoom gadget switches to.
    pub(crate) zoom_box: Rect,
    pub(crate) animation: Option<Animation>,
}

impl Window {
    pub(crate) const MIN_SIZE: Point = Point::new(80, 50);

    /// Whether it receives key presses.
    pub fn is_active(&self) -> bool {
        self.flags & WFLG_WINDOWACTIVE != 0
    }

    /// The part inside the frame, on the screen.
    pub fn interior(&self) -> Rect {
        let Rect { left, top, width, height } = self.rect;
        let frame = self.borders;
        Rect::new(
            left + frame.left,
            top + frame.top,
            width - frame.left - frame.right,
            height - frame.top - frame.bottom,
        )
    }

    /// Where one of its gadgets is on the screen.
    pub fn gadget_box(&self, gadget: &Gadget) -> Rect {
        let container = match self.requester_box() {
            Some(requester) if gadget.gadget_type & GTYP_REQGADGET != 0 => requester,
            _ if gadget.gadget_type & GTYP_GZZGADGET != 0 => self.rect,
            _ => self.drawing_area(),
        };
        gadget.absolute_box(container)
    }

    /// Where its requester is on the screen.
    pub fn requester_box(&self) -> Option<Rect> {
        Some(self.requester.as_ref()?.rect.moved(self.drawing_area().origin()))
    }

    /// Every gadget, readable or not.
    pub fn all_gadgets(&self) -> impl Iterator<Item = &Gadget> {
        let in_requester = self.requester.iter().flat_map(|requester| &requester.gadgets);
        self.painted_gadgets.iter().chain(&self.gadgets).chain(in_requester)
    }

    pub(crate) fn all_gadgets_mut(&mut self) -> impl Iterator<Item = &mut Gadget> {
        let in_requester = self.requester.iter_mut().flat_map(|requester| &mut requester.gadgets);
        self.painted_gadgets.iter_mut().chain(&mut self.gadgets).chain(in_requester)
    }

    /// The box on the screen that the program's own coordinates are relative to.
    pub(crate) fn drawing_area(&self) -> Rect {
        if self.flags & WFLG_GIMMEZEROZERO != 0 { self.interior() } else { self.rect }
    }

    /// The gadget that a click at this point of the screen hits.
    pub(crate) fn gadget_at(&self, point: Point) -> Option<&Gadget> {
        let reachable =
            |gadget: &Gadget| self.requester.is_none() || gadget.gadget_type & (GTYP_SYSGADGET | GTYP_REQGADGET) != 0;
        self.all_gadgets()
            .find(|gadget| reachable(gadget) && !gadget.is_hidden() && self.gadget_box(gadget).contains(point))
    }

    pub(crate) fn set_flag(&mut self, flag: u32, on: bool) {
        self.flags = self.flags & !flag | bits_if(on, flag);
    }
}
