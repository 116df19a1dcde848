//! Fuzz targets for this crate's parsers. Each function panics if some input breaks an invariant.

use std::path::{Component, Path};

use fleet_client::fuzz::as_file;

use crate::crash::program::DebugProgram;
use crate::mirror::{exclude, names, sidecar};
use crate::{crash, suites};

/// Parses the input as a suite file and as a mirror's sidecar file.
pub fn json_files(input: &[u8]) {
    as_file(names::SIDECAR, input, |path| {
        let _ = suites::file::Suite::read(path);
        let _ = sidecar::Sidecar::load(path.parent().unwrap(), Default::default());
    });
}

/// Parses the input as a crash log and as a test program's output.
pub fn log(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let _ =
        (crash::merge_reports(crash::log::parse(&text)), crash::log::split_at_boot(&text), suites::lines::parse(&text));
}

/// Parses the input as a program with debug information, and looks up some of its addresses.
pub fn executable(input: &[u8]) {
    let _ = crash::stabs::StabsLines::read(input, input).find(0x100_0000, 0x100_0000);
    let Some(program) = DebugProgram::parse(input) else { return };
    for address in program.code_addresses().step_by(64).take(16) {
        let _ = (program.locations(address), program.instruction(address), program.section_and_offset(address));
    }
}

/// Checks that a valid Amiga name maps to a single path component on this computer, and back to itself.
pub fn name(input: &[u8]) {
    let name = mcpd_core::text::decode(input);
    let _ = exclude::Excludes::new(std::slice::from_ref(&name)).map(|excludes| excludes.covers("drawer/name.o", false));
    if names::fault(&name).is_none() {
        let here = names::to_host(&name);
        assert!(Path::new(&here).components().eq([Component::Normal(here.as_ref())]), "{here}");
        assert_eq!(names::to_amiga(&here, true), name);
    }
}
