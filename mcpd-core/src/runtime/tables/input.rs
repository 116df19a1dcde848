//! Whether input may be injected in this run, and which keys and buttons are held down.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

/// How many raw codes there are, for keys and buttons together.
pub const CODES: u8 = 128;

/// The input state that the hub shares with whichever worker is injecting events.
#[derive(Default)]
pub struct SharedInputState {
    /// Non-zero while the gate is open because of `--enable-input`.
    opened_for_this_run: AtomicU32,
    /// One bit for each key and button that is down. The hub keeps these, so that they can be released even after a
    /// worker has panicked.
    held: [AtomicU32; CODES as usize / 32],
}

impl SharedInputState {
    pub fn set_opened_for_this_run(&self, is_open: bool) {
        self.opened_for_this_run.store(is_open.into(), Relaxed);
    }

    pub fn is_opened_for_this_run(&self) -> bool {
        self.opened_for_this_run.load(Relaxed) != 0
    }

    /// Whether any key or button is down.
    pub fn holds_anything(&self) -> bool {
        self.held.iter().any(|word| word.load(Relaxed) != 0)
    }

    /// Whether the key or button with this raw code is down.
    pub fn holds(&self, code: u8) -> bool {
        let (word, mask) = self.bit_of(code);
        word.load(Relaxed) & mask != 0
    }

    /// Records a press or a release. The update need not be atomic, since only one worker at a time injects.
    pub fn note(&self, code: u8, is_down: bool) {
        let (word, mask) = self.bit_of(code);
        let old = word.load(Relaxed);
        word.store(if is_down { old | mask } else { old & !mask }, Relaxed);
    }

    /// The word of `held` that has a code's bit, and the mask of that bit. The code's release flag is ignored.
    fn bit_of(&self, code: u8) -> (&AtomicU32, u32) {
        let index = code % CODES;
        (&self.held[usize::from(index / 32)], 1 << (index % 32))
    }
}
