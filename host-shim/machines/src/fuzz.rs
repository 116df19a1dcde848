//! Fuzz targets for this crate's parsers. No input may make them panic.

use fleet_client::fuzz::as_file;

use crate::gdb::{cpu, stub};
use crate::qemu;

/// Parses a Kyvos config.json.
pub fn kyvos_file(input: &[u8]) {
    as_file("guest.json", input, |path| {
        let _ = qemu::kyvos::arguments(path).map(|it| it.words());
    });
}

/// Parses the input as a PPM screen dump, and as the first blocks of a disk.
pub fn images(input: &[u8]) {
    let _ = qemu::tools::screenshot::read_ppm(input);
    let _ = qemu::rdb::is_in(input);
}

/// Parses the input as packets from a GDB stub, and as its XML description of the CPU.
pub fn debugger(input: &[u8]) {
    let mut received = input.to_vec();
    while let Ok(Some(_)) = stub::take_packet(&mut received) {}
    let _ = cpu::RegisterDescription::find(&String::from_utf8_lossy(input), "pc", &mut 0)
        .map(|register| register.digits(1));
}
