//! Screens and windows, input.device, and application.library.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::CStr;

use protocol::messages::sys::Application;

use super::scene::{Area, Scene};

/// How much of the desktop to copy into a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Screens and windows.
    Outline,
    /// Also the gadgets, menus and requester of the window with this id.
    OfWindow(u32),
    /// Also the gadgets, menus and requester of every window on the screen with this id.
    OfScreen(u32),
}

/// An entry in Intuition's list of public screens.
#[derive(Clone, Debug)]
pub struct PublicScreenEntry {
    /// Its name.
    pub name: Vec<u8>,
    /// Its priority in the list.
    pub priority: i8,
    /// Its id in a [`Scene`].
    pub screen: u32,
    /// Whether other programs may open windows on it. It is false while its owner keeps it private.
    pub takes_visitors: bool,
}

/// The format of the pixels that were read from a screen.
#[derive(Clone, Debug)]
pub struct PixelFormat {
    /// The screen's bits per pixel.
    pub depth: u32,
    /// With a palette each pixel is one pen number. Without, it is three bytes: red, green and blue.
    pub palette: Option<Vec<[u8; 3]>>,
}

/// Why no pixels were read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PixelError {
    /// graphics.library is older than version 54.
    Unsupported,
    /// The screen has closed, or its size has changed.
    Changed,
}

/// A raw key code, and the qualifiers that go with it.
pub type Stroke = (u8, u8);

/// One event for input.device. A code with its top bit set is a release.
#[derive(Clone, Copy, Debug)]
pub enum InjectedEvent<'a> {
    /// A raw key code, and the two keys pressed before it, the latest first.
    Key(u8, [Stroke; 2]),
    /// A mouse button.
    Button(u8),
    /// The pointer moves right and down by these distances.
    Move(i16, i16),
    /// The pointer moves to a point on the front screen.
    Point {
        /// The screen's id. The event is refused if that is no longer in front.
        screen: u32,
        /// The screen's public name, by which it can be locked so that it stays open meanwhile.
        public_name: Option<&'a CStr>,
        /// The x and y to move to.
        to: (i16, i16),
    },
    /// The wheel turns right and down by these amounts.
    Wheel(i16, i16),
}

/// The user's preferences for menus.
#[derive(Clone, Copy, Debug, Default)]
pub struct MenuPreferences {
    /// Whether menus always open at the pointer. The positions in their structures then mean nothing.
    pub pops_up: bool,
    /// Whether a menu's panel opens only after a delay.
    pub has_delay: bool,
}

/// An open input.device.
pub trait InputDevice {
    /// Sends an event, stamped with the current time. Returns whether the device accepted it.
    fn send(&mut self, event: InjectedEvent<'_>, qualifiers: u16) -> bool;
    /// Sleeps.
    fn pause(&mut self, milliseconds: u32);
    /// The keys that type a character under the system's keymap, dead keys first. Empty if it cannot be typed.
    fn strokes(&mut self, character: u8) -> Vec<Stroke>;
}

/// A registration with application.library. Only the process that made it may use it.
pub trait Registration {
    /// Shows a pop-up, and returns the library's result code. It can block for ever.
    fn notify(&mut self, title: &CStr, text: &CStr, priority: u32) -> u32;
    /// Allows or forbids the screen blanker.
    fn allow_blanker(&mut self, allowed: bool);
}

/// Access to the desktop. A method returns `None` if the library or device that it needs does not open.
pub trait Desktop {
    /// Takes a snapshot of the screens and windows.
    fn scene(&self, detail: Detail) -> Option<Scene>;
    /// Calls `visitor` with the id and the title of each window. This is much quicker than a snapshot. The visitor runs
    /// under Intuition's lock, so it must neither allocate, wait nor panic.
    fn visit_windows(&self, visitor: &mut dyn FnMut(u32, &[u8])) -> Option<()>;
    /// The public screens.
    fn public_screens(&self) -> Option<Vec<PublicScreenEntry>>;
    /// Reads an area of a screen into a buffer that has three bytes per pixel. Without a public name to lock the screen
    /// by, it blocks Intuition while it reads.
    fn read_pixels(
        &self,
        screen: u32,
        public_name: Option<&CStr>,
        area: Area,
        buffer: &mut [u8],
    ) -> Result<PixelFormat, PixelError>;
    /// The user's preferences for menus.
    fn menu_style(&self) -> MenuPreferences;
    /// Opens input.device.
    fn open_input(&self) -> Option<Box<dyn InputDevice + '_>>;
    /// Lists at most `limit` programs that are registered with application.library.
    fn applications(&self, limit: usize) -> Option<Vec<Application>>;
    /// Registers the calling process with application.library. From then on, the process answers the library's messages
    /// while it waits for the hub.
    fn register(&self) -> Option<Box<dyn Registration + '_>>;
}
