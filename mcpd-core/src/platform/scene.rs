//! A snapshot of Intuition's screens, windows, gadgets and menus.
//!
//! An object keeps its id for as long as it exists. Text is in the Amiga's 8-bit character set.

use alloc::vec::Vec;

/// A point in pixels: x, and y.
pub type Point = (i32, i32);

/// A rectangle in pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Area {
    /// Its left edge.
    pub x: i32,
    /// Its top edge.
    pub y: i32,
    /// Its width.
    pub width: i32,
    /// Its height.
    pub height: i32,
}

impl Area {
    /// Whether a point is in it.
    pub fn contains(self, (x, y): Point) -> bool {
        (self.x..self.x + self.width).contains(&x) && (self.y..self.y + self.height).contains(&y)
    }

    /// The same box, moved.
    #[must_use]
    pub fn moved(self, (right, down): Point) -> Self {
        Self { x: self.x + right, y: self.y + down, ..self }
    }

    /// Its top left corner.
    pub fn corner(self) -> Point {
        (self.x, self.y)
    }

    /// Its middle.
    pub fn centre(self) -> Point {
        (self.x + self.width / 2, self.y + self.height / 2)
    }

    /// How many pixels it has.
    pub fn pixels(self) -> u64 {
        self.width.max(0) as u64 * self.height.max(0) as u64
    }

    /// The intersection with another rectangle, or `None` if it is empty.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        let width = (self.x + self.width).min(other.x + other.width) - x;
        let height = (self.y + self.height).min(other.y + other.height) - y;
        (width > 0 && height > 0).then_some(Self { x, y, width, height })
    }
}

/// A snapshot of the desktop.
#[derive(Clone, Debug, Default)]
pub struct Scene {
    /// The screens, from front to back.
    pub screens: Vec<SceneScreen>,
    /// The id of the active screen, or 0.
    pub active_screen: u32,
    /// The id of the active window, or 0.
    pub active_window: u32,
    /// Whether some objects were left out for lack of room.
    pub truncated: bool,
}

/// A screen.
#[derive(Clone, Debug, Default)]
pub struct SceneScreen {
    /// Its id.
    pub id: u32,
    /// What its title bar shows now.
    pub title: Vec<u8>,
    /// Its default title, which the bar shows unless a window sets another.
    pub default_title: Vec<u8>,
    /// Its size, and the offset to which it has been dragged.
    pub area: Area,
    /// The height of its title bar, less one.
    pub bar_height: i32,
    /// Its flags.
    pub flags: u16,
    /// The position of the mouse pointer on it.
    pub pointer: Point,
    /// Its windows, in any order.
    pub windows: Vec<SceneWindow>,
}

/// A window. Its gadgets, menus and requester are filled in only if they were asked for.
#[derive(Clone, Debug, Default)]
pub struct SceneWindow {
    /// Its id.
    pub id: u32,
    /// Its title.
    pub title: Vec<u8>,
    /// Its box on the screen.
    pub area: Area,
    /// Its flags.
    pub flags: u32,
    /// How many layers are in front of it.
    pub depth: u32,
    /// Whether it is open but not shown.
    pub is_hidden: bool,
    /// Whether the right button goes to its program and opens no menu.
    pub traps_menu_button: bool,
    /// The gadgets that are not hidden.
    pub gadgets: Vec<SceneGadget>,
    /// Its classic menus.
    pub menus: Vec<MenuEntry>,
    /// Whether its menus are BOOPSI objects, which cannot be read.
    pub has_opaque_menus: bool,
    /// The requester inside it, which blocks input to all of the window but its border.
    pub requester: Option<SceneRequester>,
}

/// An old-style requester, which lies inside a window.
#[derive(Clone, Debug, Default)]
pub struct SceneRequester {
    /// Its box in the window.
    pub area: Area,
    /// Its text.
    pub text: Vec<u8>,
    /// Its gadgets.
    pub gadgets: Vec<SceneGadget>,
}

/// The type of a gadget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SceneGadgetKind {
    /// The window's close gadget.
    Close,
    /// Its depth gadget.
    Depth,
    /// Its zoom gadget.
    Zoom,
    /// Its size gadget.
    Size,
    /// Its drag bar.
    Drag,
    /// Its iconify gadget.
    Iconify,
    /// A button.
    Button,
    /// A button that stays selected.
    Toggle,
    /// A string gadget.
    TextField,
    /// A proportional gadget.
    Slider,
    /// A gadget of a custom class, whose purpose is unknown.
    Custom,
}

/// A gadget.
#[derive(Clone, Debug)]
pub struct SceneGadget {
    /// Its id.
    pub id: u32,
    /// Its kind.
    pub kind: SceneGadgetKind,
    /// The number that its program gave it.
    pub number: u16,
    /// Its box, from the window's outer corner.
    pub area: Area,
    /// Its label; empty if there is none that can be read.
    pub label: Vec<u8>,
    /// What a text field holds, or the class of a custom gadget.
    pub text: Vec<u8>,
    /// Whether it is selected.
    pub selected: bool,
    /// Whether it is disabled.
    pub disabled: bool,
}

/// A menu, an item or a sub-item.
#[derive(Clone, Debug, Default)]
pub struct MenuEntry {
    /// Its id.
    pub id: u32,
    /// Its label; empty for an image, such as a separator.
    pub label: Vec<u8>,
    /// Its box. A menu's is on the screen's bar, an item's counts from its menu's lower left corner, and a sub-item's
    /// from its item's top left corner.
    pub area: Area,
    /// Whether it can be picked.
    pub enabled: bool,
    /// Whether it has a check mark, if it can have one.
    pub checked: Option<bool>,
    /// The key that picks it together with the right Amiga key.
    pub shortcut: Option<u8>,
    /// Whether the menu is open, or the pointer is on the item.
    pub highlighted: bool,
    /// Whether the panel with its entries is showing.
    pub is_open: bool,
    /// Its items.
    pub entries: Vec<MenuEntry>,
}
