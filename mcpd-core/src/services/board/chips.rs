//! Validating requests to a board's chips. The host applies the same rules for a daemon that does not check them.
//!
//! `board` is the name that `sys.hardware` gives as `detected`.

use alloc::format;

use protocol::messages::sys::{McuCommand, ReadPrivileged, Readings};
use protocol::{Error, Result};

use super::{SocBoard, mcu};
use crate::base::errors::check_range;
use crate::base::facts::FIRST_DEVICE_ADDRESS;

const MAX_PRIVILEGED_READ_BYTES: u32 = 4096;

/// Validates a command for the board controller. Returns it without its `#`, and whether it is only a query.
pub fn check_mcu_command<'a>(board: &str, request: &'a McuCommand) -> Result<(&'a str, bool)> {
    SocBoard::named(board, "a board controller")?;
    check_range("unit", request.unit, 0..=7)?;
    let command = request.cmd.strip_prefix('#').unwrap_or(&request.cmd);
    // A second # could begin another command.
    if !(1..=16).contains(&command.len()) || !command.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#') {
        let message = "`cmd` must be 1 to 16 printable ASCII characters, with no space and no further #";
        return Err(Error::invalid("cmd", message).hint("Use t, v or f"));
    }

    let is_query = matches!(command, "t" | "v" | "f" | "b");
    if !is_query && !request.confirm {
        let message = "Any command but t, v, f and b needs confirmation; s cuts the power";
        return Err(Error::invalid("confirm", message).hint("Repeat the call with confirm: true if you mean it"));
    }
    Ok((command, is_query))
}

/// Parses a reply of the board controller into sensor readings.
pub fn readings(board: &str, reply: &[u8]) -> Option<Readings> {
    mcu::parse(SocBoard::named(board, "a board controller").ok()?, reply)
}

/// Validates a privileged read and returns its address. Refuses a range whose reading would stop the machine.
pub fn check_privileged_read(board: &str, &ReadPrivileged { pa, count, width }: &ReadPrivileged) -> Result<u32> {
    let ccsr = SocBoard::named(board, "privileged reads")?.ccsr();
    if ![1, 2, 4].contains(&width) {
        return Err(Error::invalid("width", "`width` must be 1, 2 or 4"));
    }
    let bytes = width * check_range("count", count, 1..=MAX_PRIVILEGED_READ_BYTES / width)?;
    if !pa.is_multiple_of(width.into()) {
        return Err(Error::invalid("pa", format!("`pa` must be a multiple of the width, {width}")));
    }

    let is_safe = |first: &u32| {
        let last = first.checked_add(bytes - 1);
        last.is_some_and(|last| last < FIRST_DEVICE_ADDRESS || (ccsr.contains(first) && ccsr.contains(&last)))
    };
    let address = u32::try_from(pa).ok().filter(is_safe).ok_or_else(|| {
        let hint = format!("Stay below {FIRST_DEVICE_ADDRESS:#x}, or within {:#x} to {:#x}", ccsr.start(), ccsr.end());
        Error::invalid("pa", format!("Reading {bytes} bytes at {pa:#x} would stop the machine")).hint(hint)
    })?;
    if ccsr.contains(&address) && width != 4 {
        return Err(Error::invalid("width", "The chip's registers are read 32 bits at a time").hint("Use width 4"));
    }
    Ok(address)
}
