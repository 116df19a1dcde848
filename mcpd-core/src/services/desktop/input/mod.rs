//! Injecting input: the gate that allows it, the key codes, and the injector that sends the events.

pub(crate) mod gate;
mod injector;
pub(crate) mod keys;

use crate::base::facts::*;
use crate::runtime::tables::input::SharedInputState;

pub use injector::{Injector, NO_EARLIER_KEYS, missed, release_everything};

impl SharedInputState {
    /// The qualifier bits of all modifiers and buttons that are down. Every event carries them.
    fn qualifiers(&self) -> u16 {
        let modifiers = keys::MODIFIERS.map(|code| (code, keys::qualifier_of(code)));
        let buttons = [
            (IECODE_LBUTTON, IEQUALIFIER_LEFTBUTTON),
            (IECODE_RBUTTON, IEQUALIFIER_RBUTTON),
            (IECODE_MBUTTON, IEQUALIFIER_MIDBUTTON),
        ];
        modifiers.chain(buttons).filter(|(code, _)| self.holds(*code)).fold(0, |all, (_, qualifier)| all | qualifier)
    }
}
