//! Character sets, from locale.library and diskfont.library.

use core::ptr;

use mcpd_core::platform;

use crate::Amiga;
use crate::abi::{DFCS_MAPTABLE, DFCS_NUMBER, Diskfont, Locale, LocaleLibrary, pointer_to};
use crate::runtime::resource::OpenLibrary;

/// The first version of diskfont.library that has `ObtainCharsetInfo`.
const DISKFONT_VERSION: u32 = 50;

impl platform::Locale for Amiga {
    fn code_set(&self) -> Option<u32> {
        let library = OpenLibrary::new(c"locale.library", 0)?;
        let interface = LocaleLibrary(library.interface.address());
        // SAFETY: the library is open. The current locale always opens, and is read only until it is closed.
        unsafe {
            let locale = interface.OpenLocale(ptr::null());
            let number = (locale != 0).then(|| Locale::loc_CodeSet.read(locale));
            interface.CloseLocale(locale);
            number
        }
    }

    fn charset_table(&self, number: u32) -> Option<[u32; 256]> {
        let library = OpenLibrary::new(c"diskfont.library", DISKFONT_VERSION)?;
        // SAFETY: the library is open, and its table of 256 words is copied before it is closed.
        unsafe {
            let table = Diskfont(library.interface.address()).ObtainCharsetInfo(DFCS_NUMBER, number, DFCS_MAPTABLE);
            (table != 0).then(|| pointer_to::<[u32; 256]>(table).read_unaligned())
        }
    }
}
