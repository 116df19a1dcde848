//! Loading [character sets](protocol::amiga::charset) from the OS, and tracking which one the Amiga uses.

use alloc::format;

use protocol::amiga::charset::{Charset, FIRST_UPPER_BYTE, LATIN_1_NUMBER};
use protocol::messages::fs::Encoding;
use protocol::{Error, ErrorCode, Result};

use crate::base::charset::{self, current};
use crate::platform::{Locale, Platform};

/// The least time between two checks of the Locale preferences.
const RECHECK_MS: u64 = 2000;

/// Keeps the current character set in step with the Locale preferences, which a user can change at any time.
#[derive(Default)]
pub(crate) struct CharsetTracker {
    next_check_ms: u64,
}

impl CharsetTracker {
    /// Switches to the preferred character set if that has changed. If the OS gives no answer, the current one stays.
    pub fn check(&mut self, os: &dyn Platform) {
        let now_ms = os.uptime_ms();
        if now_ms < self.next_check_ms {
            return;
        }
        self.next_check_ms = now_ms + RECHECK_MS;
        if let Some(number) = preferred_number(os)
            && number != current().number()
            && let Some(loaded) = load(os, number)
        {
            charset::set(&loaded);
        }
    }
}

/// The IANA number of the character set that the Locale preferences choose.
pub(crate) fn preferred_number(os: &dyn Platform) -> Option<u32> {
    os.code_set().map(|number| if number == 0 { LATIN_1_NUMBER } else { number })
}

/// Loads the character set with this IANA number, if the Amiga has its table.
pub fn load(os: &dyn Locale, number: u32) -> Option<Charset> {
    if number == LATIN_1_NUMBER {
        return Some(Charset::LATIN_1);
    }
    let table = os.charset_table(number)?;
    Some(Charset::new(number, table.into_iter().skip(FIRST_UPPER_BYTE.into())))
}

/// The character set for a call's `encoding` parameter. `auto` and `utf-8` give the system's current one.
///
/// UTF-8 has no table, so callers that support it handle it themselves.
pub fn named(os: &dyn Locale, encoding: Encoding) -> Result<Charset> {
    match encoding {
        Encoding::AUTO | Encoding::UTF_8 | Encoding::SYSTEM => Ok(charset::current()),
        Encoding::LATIN_1 => Ok(Charset::LATIN_1),
        Encoding(number) => load(os, number).ok_or_else(|| {
            Error::new(ErrorCode::NOT_CAPABLE, format!("This Amiga has no table for {}", encoding.name()))
                .hint("Put it into L:CharSets, or use fs_read and fs_write with base64")
        }),
    }
}
