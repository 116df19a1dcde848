//! Screens, windows and what is in them.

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
        /// The pixels differ.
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
        /// 0 for the one in front.
        index: u32,
        /// What its title bar shows now.
        title: String,
        /// Its own title.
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
        /// Its Flags.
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
        /// Whether there are more than are read.
        truncated: bool,
    }

    /// One window.
    pub struct Window {
        /// Names it in other calls for as long as it is open and has this title.
        r#ref: String,
        /// Its title.
        title: String,
        /// Its screen's own title.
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
        /// Its Flags.
        flags: u32,
        /// Whether it gets the keys.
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

    /// What is in front, and what gets the keys.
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
        /// Only this window: its reference, its title or a part of that. Without it, all on the screen.
        window: Option<String> = None,
        /// The screen, 0 being the one in front.
        screen_index: u32 = 0,
        /// Include the menus of every window. Without it, only those of the named or the active one.
        all_menus: bool = false,
        /// Include what text fields hold, which may be a password. It needs a full key.
        contents: bool = false,
        /// Return `elements` in place of `tree`.
        structured: bool = false,
    }

    /// What can be read of some windows.
    pub struct Snapshot {
        /// A line for each element, indented: kind, label, reference, box as x,y WxH, and states.
        tree: String,
        /// The same as data.
        elements: Vec<Element>,
        /// Whether something is marked opaque. Look at it with wb_screenshot, and click by coordinates.
        partial: bool,
        /// Whether there is more than is read; name a window.
        truncated: bool,
    }

    /// A screen, a window, a gadget, a menu or an item.
    pub struct Element {
        /// Its level in the tree; a screen's is 0.
        level: u32,
        /// Such as window, button, text_field, close, menu or item.
        kind: String,
        /// Its title or label.
        label: Option<String>,
        /// Names it in input_click, input_menu or a parameter `window`.
        r#ref: Option<String>,
        /// Its box: for a window on the screen, for a gadget in its window.
        r#box: Option<Rectangle>,
        /// Such as active, selected, disabled, checked, opaque, id=7 or key=Q.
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
        /// The screen, 0 being the one in front. With `window`, that window's screen is taken.
        screen_index: u32 = 0,
        /// This window's box: its reference, its title or a part of that. What covers the window is seen too.
        window: Option<String> = None,
        /// The left edge of a region, on the screen or in `window`.
        x: u32 = 0,
        /// Its top edge.
        y: u32 = 0,
        /// Its width. Without it, up to the right edge.
        width: Option<u32> = None,
        /// Its height. Without it, down to the bottom.
        height: Option<u32> = None,
        /// Allow a private screen, which has no lock. Reading it stops all input meanwhile and risks a deadlock, so it
        /// needs a full key.
        private: bool = false,
    }

    /// Asks for a [`Picture`].
    pub struct Screenshot {
        /// What to take.
        region: Inline<Region>,
        /// Shrink by this whole factor, up to 16.
        scale: u32 = 1,
        /// Shrink further as needed to at most 1568 pixels a side, 1.15 million pixels and 700 KiB, which AI clients
        /// take unchanged.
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
        /// The factor back to the screen: the image's pixel (x, y) is at (left + x * scale, top + y * scale).
        scale: u32,
        /// The image's left edge on the screen.
        left: i32,
        /// The image's top edge on the screen.
        top: i32,
        /// The screen's bits a pixel.
        depth: u32,
        /// Bytes in the PNG.
        size: u32,
        /// The image's format.
        format: String,
        /// The file on the Amiga; empty if there is none.
        remote_path: String,
        /// Stands for these pixels, in wb_wait's `since`.
        digest: u32,
        /// Advice, if the image is larger than AI clients take unchanged.
        note: Option<String>,
    }

    /// Waits for the desktop.
    pub struct Wait {
        /// appears and disappears are about `window`; changes and settles about the pixels of the region.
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
        /// Whether it happened; false at the timeout.
        met: bool,
        /// How long it took.
        elapsed_ms: u64,
        /// For appears and disappears, the window if it is open.
        window: Option<Window>,
        /// For changes and settles, what stands for the last pixels seen.
        digest: Option<u32>,
    }
}

/// The width and height of a tile, in pixels of the image as it is sent.
pub const TILE: u32 = 32;

record! {
    /// Asks for [`Changes`], with a PNG as the stream.
    pub struct GetChanges {
        /// What to take.
        region: Inline<Region>,
        /// Shrink by this whole factor, up to 16.
        scale: u32 = 1,
        /// Shrink further until AI clients take it unchanged.
        fit: bool = false,
        /// The token of an image that the caller still has.
        since: Option<u64> = None,
    }

    /// A screenshot, or how to make one out of an earlier one.
    pub struct Changes {
        /// The whole image. Its `size` is that of the stream.
        picture: Inline<Picture>,
        /// Stands for the whole image.
        token: u64,
        /// The tiles of 32 by 32 pixels that have changed, counted row by row, if the PNG holds only those, one below
        /// the other. With none there is no PNG.
        tiles: Option<Vec<u32>>,
    }
}
