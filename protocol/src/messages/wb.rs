//! The `wb` messages: screens, windows, gadgets and menus, screenshots, and waiting for the desktop to change.

use alloc::string::String;
use alloc::vec::Vec;

use crate::wire::{Inline, Millis};
use crate::{named, record};

named! {
    /// What to wait for.
    pub enum Until {
        /// The window is open.
        APPEARS = 0 "appears",
        /// The window is not open.
        DISAPPEARS = 1 "disappears",
        /// The pixels have changed.
        CHANGES = 2 "changes",
        /// The pixels have stayed the same for a while.
        SETTLES = 3 "settles",
    }
}

record! {
    /// Asks for [`Screens`].
    pub struct GetScreens {}

    /// The open screens.
    pub struct Screens {
        /// Front to back.
        screens: Vec<Screen>,
    }

    /// One screen.
    pub struct Screen {
        /// Its position in the stack of screens; 0 is in front.
        index: u32,
        /// What its title bar shows now.
        title: String,
        /// Its default title.
        default_title: String,
        /// How far it is dragged to the right.
        left: i32,
        /// How far it is dragged down.
        top: i32,
        /// Its width.
        width: i32,
        /// Its height.
        height: i32,
        /// The height of its title bar.
        bar_height: i32,
        /// The Flags of its Screen structure.
        flags: u32,
        /// How many windows it has.
        window_count: u32,
    }

    /// Asks for [`Windows`].
    pub struct GetWindows {}

    /// The open windows.
    pub struct Windows {
        /// By screen, and front to back on each.
        windows: Vec<Window>,
        /// Whether there are more windows than were read.
        truncated: bool,
    }

    /// One window.
    pub struct Window {
        /// Its reference for other calls, valid while it is open and has this title.
        r#ref: String,
        /// Its title.
        title: String,
        /// Its screen's default title.
        screen: String,
        /// Its screen's index.
        screen_index: u32,
        /// Its left edge on the screen.
        left: i32,
        /// Its top edge.
        top: i32,
        /// Its width, with the borders.
        width: i32,
        /// Its height, with the borders.
        height: i32,
        /// The Flags of its Window structure.
        flags: u32,
        /// Whether it is the active window.
        active: bool,
    }

    /// Asks for [`PublicScreens`].
    pub struct GetPublicScreens {}

    /// The screens that other programs may use.
    pub struct PublicScreens {
        /// One entry for each.
        public_screens: Vec<PublicScreen>,
    }

    /// One public screen.
    pub struct PublicScreen {
        /// Its name.
        name: String,
        /// Its priority in the list.
        priority: i32,
    }

    /// Asks for [`Frontmost`].
    pub struct GetFrontmost {}

    /// The front screen and the active window.
    pub struct Frontmost {
        /// The screen in front.
        frontmost_screen: Option<Screen>,
        /// The screen of the active window.
        active_screen: Option<Screen>,
        /// The active window.
        active_window: Option<Window>,
    }

    /// Asks for [`Snapshot`].
    pub struct GetSnapshot {
        /// Only this window: its reference, its title or part of its title. Default: all on the screen.
        window: Option<String> = None,
        /// The screen, 0 being the one in front.
        screen_index: u32 = 0,
        /// Include the menus of every window, not only of the named or the active one.
        all_menus: bool = false,
        /// Include the contents of text fields, which may be passwords. This needs a full key.
        contents: bool = false,
        /// Return `elements` in place of `tree`.
        structured: bool = false,
    }

    /// The gadgets and menus of some windows.
    pub struct Snapshot {
        /// A line for each element, indented: kind, label, reference, box as x,y WxH, and states.
        tree: String,
        /// The elements as structured data.
        elements: Vec<Element>,
        /// Whether an element is marked opaque, so its contents cannot be read. Use wb_screenshot, and click by
        /// coordinates.
        partial: bool,
        /// Whether there are more elements than were read. Name a window to narrow it down.
        truncated: bool,
    }

    /// A screen, a window, a gadget, a menu or an item.
    pub struct Element {
        /// Its level in the tree; a screen's is 0.
        level: u32,
        /// Its kind, such as window, button, text_field, close, menu or item.
        kind: String,
        /// Its title or label.
        label: Option<String>,
        /// Its reference for input_click, input_menu or a `window` parameter.
        r#ref: Option<String>,
        /// Its box: relative to the screen for a window, and to its window for a gadget.
        r#box: Option<Rectangle>,
        /// Its states, such as active, selected, disabled, checked, opaque, id=7 or key=Q.
        states: Vec<String>,
        /// What a text field holds.
        contents: Option<String>,
    }

    /// A box in pixels.
    pub struct Rectangle {
        /// Its left edge.
        x: i32,
        /// Its top edge.
        y: i32,
        /// Its width.
        width: i32,
        /// Its height.
        height: i32,
    }

    /// A part of a screen.
    pub struct Region {
        /// The screen; 0 is in front. With `window`, that window's screen is used.
        screen_index: u32 = 0,
        /// Only this window's area, with whatever covers it. Give its reference, or all or part of its title.
        window: Option<String> = None,
        /// The left edge of a region, on the screen or in `window`.
        x: u32 = 0,
        /// Its top edge.
        y: u32 = 0,
        /// Its width. Default: up to the right edge.
        width: Option<u32> = None,
        /// Its height. Default: down to the bottom.
        height: Option<u32> = None,
        /// Allow a private screen, which cannot be locked. Reading it pauses all input and risks a deadlock, so it
        /// needs a full key.
        private: bool = false,
    }

    /// Asks for a [`Picture`].
    pub struct Screenshot {
        /// The area to capture.
        region: Inline<Region>,
        /// Shrink by this whole factor, up to 16.
        scale: u32 = 1,
        /// Shrink further as needed to at most 1568 pixels a side, 1.15 million pixels and 700 KiB, which AI clients
        /// take unscaled.
        fit: bool = false,
        /// Also save the PNG in this file on the Amiga.
        remote_path: Option<String> = None,
        /// Send the PNG to the caller.
        send: bool = true,
    }

    /// A PNG of a part of a screen.
    pub struct Picture {
        /// The screen.
        screen_index: u32,
        /// The image's width.
        width: u32,
        /// The image's height.
        height: u32,
        /// The shrink factor: the image's pixel (x, y) is at (left + x * scale, top + y * scale) on the screen.
        scale: u32,
        /// The image's left edge on the screen.
        left: i32,
        /// The image's top edge on the screen.
        top: i32,
        /// The screen's bits per pixel.
        depth: u32,
        /// Bytes in the PNG.
        size: u32,
        /// The image's format.
        format: String,
        /// The file on the Amiga; empty if there is none.
        remote_path: String,
        /// A hash of these pixels, for wb_wait's `since`.
        digest: u32,
        /// Advice, if the image is larger than AI clients take unscaled.
        note: Option<String>,
    }

    /// Waits for a window or for pixels to change.
    pub struct Wait {
        /// What to wait for. appears and disappears refer to `window`; changes and settles to the region's pixels.
        until: Until,
        /// What to watch.
        region: Inline<Region>,
        /// How long to wait, up to 300 s.
        timeout_s: Millis = Millis(10_000),
        /// For settles: how long the pixels must stay the same.
        quiet_ms: u32 = 500,
        /// For changes: the digest of an earlier screenshot of this region, so that a change before this call counts.
        since: Option<u32> = None,
    }

    /// How a wait ended.
    pub struct Waited {
        /// Whether the condition was met; false at the timeout.
        met: bool,
        /// How long it took.
        elapsed_ms: u64,
        /// For appears and disappears, the window if it is open.
        window: Option<Window>,
        /// For changes and settles, the digest of the last pixels seen.
        digest: Option<u32>,
    }
}

/// The width and height of a tile, in pixels of the image as it is sent.
pub const TILE: u32 = 32;

record! {
    /// Asks for [`Changes`], with a PNG as the stream.
    pub struct GetChanges {
        /// The area to capture.
        region: Inline<Region>,
        /// Shrink by this whole factor, up to 16.
        scale: u32 = 1,
        /// Shrink further until AI clients take it unscaled.
        fit: bool = false,
        /// The token of an image that the caller still has.
        since: Option<u64> = None,
    }

    /// A screenshot, or its differences from an earlier one.
    pub struct Changes {
        /// The description of the whole image. Its `size` is that of the stream.
        picture: Inline<Picture>,
        /// The token of this image, for a later call's `since`.
        token: u64,
        /// If set, the PNG holds only these changed tiles, one below the other. A tile is 32 by 32 pixels, and they are
        /// numbered row by row. If the list is empty there is no PNG.
        tiles: Option<Vec<u32>>,
    }
}
