//! Prints every offset, layout and constant of AmigaOS that the daemon relies on, for comparing with the SDK.

use mcpd_core::dos_error::DosError;
use mcpd_core::{alert, facts, path, return_codes};
use protocol::amiga::protection;

macro_rules! print_constants {
    ($($module:ident::$name:ident),*) => { $(println!("const {} {}", stringify!($name), $module::$name);)* };
}

fn main() {
    mcpd_amigaos::describe_abi(&mut |line| println!("{line}"));
    for (name, error) in DosError::NAMED {
        println!("const {name} {}", error.0);
    }
    for (name, code) in alert::NAMED.iter().chain(facts::ALL) {
        println!("const {name} {code}");
    }
    print_constants!(
        path::MAX_DOS_PATH,
        return_codes::RETURN_OK,
        return_codes::RETURN_ERROR,
        return_codes::RETURN_FAIL,
        protection::EXDF_ARCHIVE,
        protection::EXDF_NO_READ,
        protection::EXDF_SCRIPT,
        protection::EXDF_NO_DELETE,
        protection::EXDF_NO_EXECUTE,
        protection::EXDF_NO_WRITE
    );
}
