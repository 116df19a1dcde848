//! Uses screens, windows, input and application.library. Its first word names a part to use well, or a rule to break.
#![no_std]
#![no_main]
#![allow(unsafe_op_in_unsafe_fn, reason = "nearly every line is an OS call, made as the SDK documents it")]

mod abi;
mod application;
mod input;
mod pixels;
mod sins;
mod walk;

use guests::abi::LibBase;
use guests::*;

use crate::abi::*;

program!(main);

/// The open interfaces.
#[derive(Clone, Copy)]
struct Libraries {
    intuition: u32,
    graphics: u32,
}

impl Libraries {
    unsafe fn base(self) -> u32 {
        peek(self.intuition + LibBase)
    }

    unsafe fn front_screen(self) -> u32 {
        self.locked(|| peek(self.base() + IntuitionBase_FirstScreen))
    }

    unsafe fn lock_default_screen(self) -> u32 {
        call(self.intuition, LockPubScreen, [0])
    }

    /// Runs `copy` under `LockIBase`.
    unsafe fn locked<T>(self, copy: impl FnOnce() -> T) -> T {
        let lock = call(self.intuition, LockIBase, [0]);
        let result = copy();
        call(self.intuition, UnlockIBase, [lock]);
        result
    }
}

unsafe fn main(arguments: &'static [u8]) -> u32 {
    let libraries =
        Libraries { intuition: open_interface(c"intuition.library"), graphics: open_interface(c"graphics.library") };
    match arguments.trim_ascii() {
        b"walk" => walk::everything(libraries),
        b"pixels" => pixels::capture(libraries),
        b"input" => input::fill_in_a_form(libraries),
        b"frozen" => input::while_frozen(libraries),
        b"application" => application::notify_and_list(),
        sin => sins::commit(libraries, sin),
    }
    close_interface(libraries.graphics);
    close_interface(libraries.intuition);
    0
}

/// Reads 16 bits.
unsafe fn half(address: u32) -> u32 {
    u16::from_be_bytes((address as usize as *const [u8; 2]).read_volatile()).into()
}

/// The elements of a list in which each starts with the address of the next.
unsafe fn chain(first: u32) -> impl Iterator<Item = u32> {
    core::iter::successors(Some(first), |&it| (it != 0).then(|| peek(it))).take_while(|&it| it != 0).take(100)
}

/// The nodes of an exec list.
unsafe fn nodes(list: u32) -> impl Iterator<Item = u32> {
    chain(peek(list)).filter(|&node| peek(node) != 0)
}

/// A string that may be null, ready to print.
unsafe fn shown(address: u32) -> impl core::fmt::Display {
    if address == 0 { b"-" } else { text(address) }.escape_ascii()
}
