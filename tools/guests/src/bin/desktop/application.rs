//! Registers with application.library.

use guests::abi::*;
use guests::*;

use crate::abi::*;
use crate::{nodes, shown};

/// The interface, or 0.
pub unsafe fn open(version: u32) -> u32 {
    exec(GetInterface, [exec(OpenLibrary, [at(c"application.library"), 53]), at(c"application"), version, 0])
}

pub unsafe fn register(library: u32) -> u32 {
    call(library, RegisterApplicationA, [at(c"Guest"), at(&[REGAPP_Description, at(c"A test"), TAG_DONE])])
}

pub unsafe fn attribute(library: u32, id: u32, tag: u32) -> u32 {
    let mut value = 0u32;
    assert_ne!(call(library, GetApplicationAttrsA, [id, at(&[tag, at_mut(&mut value), TAG_DONE])]), 0);
    value
}

pub unsafe fn notify(library: u32, id: u32) -> u32 {
    call(library, NotifyA, [id, at(&[APPNOTIFY_Title, at(c"Guest"), APPNOTIFY_Text, at(c"Hello"), TAG_DONE])])
}

pub unsafe fn notify_and_list() {
    let library = open(2);
    if library == 0 {
        return say!("absent");
    }
    let id = register(library);
    call(library, SetApplicationAttrsA, [id, at(&[APPATTR_AllowsBlanker, 0, TAG_DONE])]);
    say!("notified {}", notify(library, id));
    let list = call(library, GetApplicationList, []);
    for node in nodes(list) {
        let description = attribute(library, peek(node + ApplicationNode_appID), APPATTR_Description);
        say!("{}: {}", shown(peek(node + ApplicationNode_name)), shown(description));
    }
    call(library, FreeApplicationList, [list]);
    let port = attribute(library, id, APPATTR_Port);
    for _ in 0..2 {
        exec(WaitPort, [port]);
        exec(ReplyMsg, [exec(GetMsg, [port])]);
    }
    assert_ne!(call(library, UnregisterApplicationA, [id, 0]), 0);
    close_interface(library);
}
