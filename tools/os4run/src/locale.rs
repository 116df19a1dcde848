//! locale.library and diskfont.library, as far as they tell of character sets.

use amiga_model::VersionNumber;

use crate::abi::{DFCS_MAPTABLE, DFCS_NUMBER, Library as LibraryBase, Locale};
use crate::calls::{Call, Flow, Library, Result, methods, violation};
use crate::exec::libraries::interface;
use crate::memory::Request;
use crate::os::Os;

const VERSION: VersionNumber = VersionNumber { version: 53, revision: 1 };
const LOCALE: &str = "locale";

pub static LIBRARY: Library = Library {
    key: "locale",
    name: "locale.library",
    interface_name: "main",
    version: 1,
    kind: "the locale interface",
    tables: &[interface::METHODS, METHODS],
};

pub static DISKFONT: Library = Library {
    key: "diskfont",
    name: "diskfont.library",
    interface_name: "main",
    version: 1,
    kind: "the diskfont interface",
    tables: &[interface::METHODS, diskfont::METHODS],
};

methods! {
    84 CloseLocale [WAITS] close_locale;
    164 OpenLocale [WAITS] open_locale;
}

mod diskfont {
    crate::calls::methods! {
        160 ObtainCharsetInfo [WAITS] super::obtain_charset_info;
    }
}

#[derive(Default)]
pub struct State {
    /// The address of each table that has been loaded, by the set's number.
    tables: std::collections::HashMap<u32, u32>,
}

pub fn boot(os: &mut Os) -> Result<()> {
    for library in [&LIBRARY, &DISKFONT] {
        os.add_library(library.name, VERSION, LibraryBase::SIZE)?;
    }
    Ok(())
}

fn open_locale(os: &mut Os, call: &Call) -> Result<Flow> {
    if call.args[0] != 0 {
        return violation!("os4run implements only the current locale");
    }
    let locale = os.memory.allocate_for_os(Request::junk(LOCALE, Locale::SIZE))?;
    os.memory.set(locale, Locale::loc_CodeSet, os.machine.code_set())?;
    Ok(Flow::Return(locale))
}

fn close_locale(os: &mut Os, call: &Call) -> Result<Flow> {
    if call.args[0] != 0 {
        os.memory.free(call.args[0], LOCALE)?;
    }
    Ok(Flow::ReturnNothing)
}

fn obtain_charset_info(os: &mut Os, call: &Call) -> Result<Flow> {
    let [DFCS_NUMBER, number, DFCS_MAPTABLE, ..] = call.args else {
        return violation!("os4run implements only DFCS_MAPTABLE by DFCS_NUMBER");
    };
    if let Some(table) = os.locale.tables.get(&number) {
        return Ok(Flow::Return(*table));
    }
    let Some(values) = amiga_model::charset_table(number) else { return Ok(Flow::Return(0)) };
    let table = os.memory.allocate_for_os(Request::junk("a character set's table", 4 * 256).lent())?;
    os.memory.write(table, values.map(u32::to_be_bytes).as_flattened())?;
    os.memory.hand_to(table, "a character set's table", crate::program::ProgramId::SYSTEM)?;
    os.locale.tables.insert(number, table);
    Ok(Flow::Return(table))
}
