//! The Amiga's current character set, which every conversion in [`text`](crate::base::text) uses.

pub use self::storage::{current, set};

/// Storage on the Amiga: one character set for all of the daemon's processes.
#[cfg(target_os = "none")]
mod storage {
    use core::sync::atomic::Ordering::Relaxed;
    use core::sync::atomic::{AtomicU16, AtomicU32};

    use protocol::amiga::charset::{Charset, LATIN_1_NUMBER, UPPER_BYTES};

    static NUMBER: AtomicU32 = AtomicU32::new(LATIN_1_NUMBER);
    static CHARACTERS: [AtomicU16; UPPER_BYTES] = [const { AtomicU16::new(0) }; UPPER_BYTES];

    /// The current character set.
    pub fn current() -> Charset {
        match NUMBER.load(Relaxed) {
            LATIN_1_NUMBER => Charset::LATIN_1,
            number => Charset::from_parts(number, CHARACTERS.each_ref().map(|value| value.load(Relaxed))),
        }
    }

    /// Makes `charset` the current character set.
    pub fn set(charset: &Charset) {
        let (number, characters) = charset.into_parts();
        for (stored, value) in CHARACTERS.iter().zip(characters) {
            stored.store(value, Relaxed);
        }
        NUMBER.store(number, Relaxed);
    }
}

/// Storage on a PC: one character set for each thread, since a host runs several simulators. The host's own threads use
/// Latin-1.
#[cfg(not(target_os = "none"))]
mod storage {
    extern crate std;

    use core::cell::Cell;

    use protocol::amiga::charset::Charset;

    std::thread_local!(static CURRENT: Cell<Charset> = const { Cell::new(Charset::LATIN_1) });

    /// The current character set.
    pub fn current() -> Charset {
        CURRENT.get()
    }

    /// Makes `charset` the current character set of this thread.
    pub fn set(charset: &Charset) {
        CURRENT.set(*charset);
    }
}
