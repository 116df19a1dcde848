//! application.library: listing the registered programs, and registering ourselves for pop-ups and the screen blanker.

use alloc::vec::Vec;
use core::ffi::CStr;

use mcpd_core::platform::Registration;
use mcpd_core::text;
use protocol::messages::sys::Application;

use crate::abi::*;
use crate::debug::exec_lists::nodes_of;
use crate::debug::peek::foreign_text;
use crate::runtime::ports;
use crate::runtime::process::{exec, with_local};
use crate::runtime::resource::{OpenLibrary, OsResource, ResourceKind, interface, open_library, version_of};

/// The oldest application.library that has version 2 of the "application" interface. Asking an older one for that
/// interface opens a requester.
const MIN_VERSION: (u16, u16) = (53, 11);

fn open() -> Option<OpenLibrary> {
    let base = open_library(c"application.library", MIN_VERSION.0.into())?;
    // SAFETY: the library is open.
    if unsafe { version_of(base.address()) } < MIN_VERSION {
        return None;
    }
    // SAFETY: the base is kept with the interface, and dropped after it.
    let interface = unsafe { interface(base.address(), c"application", 2) }?;
    Some(OpenLibrary { interface, base })
}

/// Reads one attribute of an application. A flag may be stored as 16 bits or as 32, so compare it only with zero.
///
/// # Safety
///
/// The library must be open.
unsafe fn attribute(library: AppLibrary, id: u32, tag: u32) -> u32 {
    let mut value = 0;
    // SAFETY: the caller's promise, and the tag list is complete.
    unsafe { library.GetApplicationAttrsA(id, [[tag, address_of(&raw mut value)], TAG_END].as_ptr()) };
    value
}

pub fn list(limit: usize) -> Option<Vec<Application>> {
    let open = open()?;
    let library = AppLibrary(open.interface.address());
    let decode = |address| foreign_text(address).map(|bytes| text::decode(&bytes));
    // SAFETY: the library is open, and the list is a copy that is ours until its guard goes.
    unsafe {
        let Some(list) = OsResource::new(ResourceKind::ApplicationList(library), library.GetApplicationList()) else {
            return Some(Vec::new());
        };
        let describe = |node| {
            let id = ApplicationNode::appID.read(node);
            Application {
                appID: id,
                name: decode(ApplicationNode::name.read(node)),
                url_identifier: decode(attribute(library, id, APPATTR_URLIdentifier)),
                filename: decode(attribute(library, id, APPATTR_FileName)),
                description: decode(attribute(library, id, APPATTR_Description)),
                hidden: attribute(library, id, APPATTR_Hidden) != 0,
                allows_blanker: attribute(library, id, APPATTR_AllowsBlanker) != 0,
            }
        };
        Some(nodes_of(list.address()).take(limit).map(describe).collect())
    }
}

/// Replies to the messages that application.library has sent to the calling process.
///
/// Returns the signal mask to wait on for more, or 0 if the process is not registered.
pub fn answer_messages() -> u32 {
    let port = with_local(|local| local.application_port.get());
    if port == 0 {
        return 0;
    }
    // SAFETY: the port is this process's for as long as it is registered.
    unsafe {
        loop {
            let message = exec().GetMsg(port);
            if message == 0 {
                break;
            }
            exec().ReplyMsg(message);
        }
        ports::signal_of(port)
    }
}

/// The calling process's registration as a hidden application.
pub struct AppRegistration {
    id: u32,
    library: OpenLibrary,
}

impl AppRegistration {
    pub fn new() -> Option<Self> {
        let library = open()?;
        let calls = AppLibrary(library.interface.address());
        let tags = [
            [REGAPP_URLIdentifier, address_of(c"amiga-fleet".as_ptr())],
            [REGAPP_Description, address_of(c"Lets other machines drive this one".as_ptr())],
            [REGAPP_Hidden, 1],
            [REGAPP_NoIcon, 1],
            TAG_END,
        ];
        // SAFETY: the library is open, the tag list is complete, and its strings are static.
        let (id, port) = unsafe {
            let id = calls.RegisterApplicationA(c"MCPd".as_ptr(), tags.as_ptr());
            if id == 0 {
                return None;
            }
            (id, attribute(calls, id, APPATTR_Port))
        };
        with_local(|local| local.application_port.set(port));
        Some(Self { id, library })
    }

    fn calls(&self) -> AppLibrary {
        AppLibrary(self.library.interface.address())
    }
}

impl Registration for AppRegistration {
    fn notify(&mut self, title: &CStr, text: &CStr, priority: u32) -> u32 {
        let tags = [
            [APPNOTIFY_Title, address_of(title.as_ptr())],
            [APPNOTIFY_Text, address_of(text.as_ptr())],
            [APPNOTIFY_Pri, priority],
            [APPNOTIFY_PubScreenName, address_of(c"FRONT".as_ptr())],
            [APPNOTIFY_CloseOnDC, 1],
            TAG_END,
        ];
        // SAFETY: this process registered, since `self` cannot move to another process, and the strings outlive the
        // call.
        unsafe { self.calls().NotifyA(self.id, tags.as_ptr()) }
    }

    fn allow_blanker(&mut self, allowed: bool) {
        // SAFETY: this process registered, and the tag list is complete.
        unsafe {
            self.calls().SetApplicationAttrsA(self.id, [[APPATTR_AllowsBlanker, allowed.into()], TAG_END].as_ptr())
        };
    }
}

impl Drop for AppRegistration {
    fn drop(&mut self) {
        answer_messages();
        with_local(|local| local.application_port.set(0));
        // SAFETY: this process registered, and uses the id no more.
        unsafe { self.calls().UnregisterApplicationA(self.id, core::ptr::null()) };
    }
}
