//! The `Desktop` trait, over intuition.library, graphics.library, input.device and application.library.

mod applications;
mod decode;
mod input;
mod screens;
mod walk;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::CStr;

pub use applications::answer_messages;
use mcpd_core::platform::{
    Area, Desktop, Detail, InputDevice, MenuPreferences, PixelError, PixelFormat, PublicScreenEntry, Registration,
    Scene,
};
use protocol::messages::sys::Application;

use crate::Amiga;
use crate::abi::{Address, GUIA_MenuOpenDelay, GUIA_MenuType, Intuition, MT_POPUP, TAG_END, address_of};
use crate::runtime::resource::{OpenLibrary, OsResource, ResourceKind};

/// The open intuition.library.
struct IntuitionLibrary(OpenLibrary);

impl IntuitionLibrary {
    fn open() -> Option<Self> {
        OpenLibrary::new(c"intuition.library", 50).map(Self)
    }

    fn calls(&self) -> Intuition {
        Intuition(self.0.interface.address())
    }

    /// Runs `action` with the address of `IntuitionBase`, under Intuition's lock.
    ///
    /// That freezes the lists of screens and windows, and all input. `action` must neither allocate, wait nor panic.
    fn while_locked<T>(&self, action: impl FnOnce(Address) -> T) -> T {
        // SAFETY: the library is open, and the lock is given back below.
        let lock = unsafe { self.calls().LockIBase(0) };
        let result = action(self.0.base.address());
        // SAFETY: as above.
        unsafe { self.calls().UnlockIBase(lock) };
        result
    }

    /// Keeps a public screen open. Drop the result before the library.
    fn lock_screen(&self, name: &CStr) -> Option<OsResource> {
        // SAFETY: the library is open, the name is a C string, and the lock is ours.
        unsafe { OsResource::new(ResourceKind::PublicScreen(self.calls()), self.calls().LockPubScreen(name.as_ptr())) }
    }
}

impl Desktop for Amiga {
    fn scene(&self, detail: Detail) -> Option<Scene> {
        Some(decode::scene(&walk::copy(&IntuitionLibrary::open()?, detail)?))
    }

    fn visit_windows(&self, visitor: &mut dyn FnMut(u32, &[u8])) -> Option<()> {
        walk::visit_windows(&IntuitionLibrary::open()?, visitor)
    }

    fn public_screens(&self) -> Option<Vec<PublicScreenEntry>> {
        Some(screens::public(&IntuitionLibrary::open()?))
    }

    fn read_pixels(
        &self,
        screen: u32,
        public_name: Option<&CStr>,
        area: Area,
        buffer: &mut [u8],
    ) -> Result<PixelFormat, PixelError> {
        screens::read_pixels(screen, public_name, area, buffer)
    }

    fn menu_style(&self) -> MenuPreferences {
        let Some(intuition) = IntuitionLibrary::open() else { return MenuPreferences::default() };
        let (mut kind, mut delays) = (0_u32, 0_u32);
        let tags =
            [[GUIA_MenuType, address_of(&raw mut kind)], [GUIA_MenuOpenDelay, address_of(&raw mut delays)], TAG_END];
        // SAFETY: the library is open, the tag list is complete, and each result is a word. Null means the defaults.
        unsafe { intuition.calls().GetGUIAttrsA(0, 0, tags.as_ptr()) };
        MenuPreferences { pops_up: kind == MT_POPUP, has_delay: delays != 0 }
    }

    fn open_input(&self) -> Option<Box<dyn InputDevice + '_>> {
        Some(Box::new(input::OpenInputDevice::open()?))
    }

    fn applications(&self, limit: usize) -> Option<Vec<Application>> {
        applications::list(limit)
    }

    fn register(&self) -> Option<Box<dyn Registration + '_>> {
        Some(Box::new(applications::AppRegistration::new()?))
    }
}
