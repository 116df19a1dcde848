//! The serial protocol of the board controller (MCU) on an X5000 or A1222.
//!
//! A request is `#`, a letter and LF. The reply is `$`, that letter, hex digits and LF.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

use protocol::messages::sys::{Fan, Readings, Temperatures, Voltages, X5000Rails};
use protocol::wire::{Inline, Thousandths};
use protocol::{Error, ErrorCode, Result};

use super::SocBoard;
use crate::platform::{Platform, SerialLine};

pub const BAUD: u32 = 38_400;
const TIMEOUT_MS: u64 = 5000;
const MAX_REPLY_BYTES: usize = 255;

pub fn open(os: &dyn Platform, unit: u32) -> Result<Box<dyn SerialLine + '_>> {
    os.open_serial(unit, BAUD).ok_or_else(|| {
        Error::new(ErrorCode::NOT_CAPABLE, format!("Unit {unit} of serial.device does not open"))
            .hint("The controller is on unit 1; close any other program that uses it")
    })
}

/// Sends a request. Returns the reply without its line end, and whether it timed out.
pub fn exchange(os: &dyn Platform, unit: u32, request: &[u8]) -> Result<(Vec<u8>, bool)> {
    let mut line = open(os, unit)?;
    let deadline_ms = os.uptime_ms() + TIMEOUT_MS;
    if !line.write(request, deadline_ms) {
        return Ok((Vec::new(), true));
    }
    Ok(read_reply(|| line.read(deadline_ms)))
}

/// Reads one line, and returns it as [`exchange`] does. `next_byte` returns `None` on a timeout.
fn read_reply(mut next_byte: impl FnMut() -> Option<u8>) -> (Vec<u8>, bool) {
    let mut reply = Vec::new();
    while reply.len() < MAX_REPLY_BYTES {
        match next_byte() {
            None => return (reply, true),
            Some(b'\n') => break,
            Some(b'\r') => {}
            Some(byte) => reply.push(byte),
        }
    }
    (reply, false)
}

fn parse_hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value, digit| Some(value << 4 | char::from(*digit).to_digit(16)?))
}

/// Parses `bytes` as one or more fields of `width` bytes each.
fn parse_fields<T>(bytes: &[u8], width: usize, parse: impl Fn(&[u8]) -> Option<T>) -> Option<Vec<T>> {
    if bytes.is_empty() || !bytes.len().is_multiple_of(width) {
        return None;
    }
    bytes.chunks(width).map(parse).collect()
}

/// Parses a voltage: two hex digits of volts, then two of hundredths.
fn parse_voltage(field: &[u8]) -> Option<Thousandths> {
    let millivolts = parse_hex(&field[..2])? * 1000 + parse_hex(&field[2..])? * 10;
    Some(Thousandths(millivolts.into()))
}

/// Parses the reply to a query for the temperatures (`t`), the voltages (`v`) or the fan (`f`).
pub fn parse(soc: SocBoard, reply: &[u8]) -> Option<Readings> {
    let mut readings = Readings::default();
    match reply {
        [b'$', b't', rest @ ..] => {
            let degrees = |field: &[u8]| match field[0] {
                b'+' => Some(parse_hex(&field[1..])?.cast_signed()),
                b'-' => Some(-parse_hex(&field[1..])?.cast_signed()),
                _ => None,
            };
            let [pcb_c, cpu_c, third] = parse_fields(rest, 3, degrees)?[..] else { return None };
            let (pcie_c, pcb2_c) = match soc {
                SocBoard::X5000 => (Some(third), None),
                SocBoard::A1222 => (None, Some(third)),
            };
            readings.temperatures = Some(Inline(Temperatures { pcb_c, cpu_c, pcie_c, pcb2_c }));
        }
        [b'$', b'v', rest @ ..] => {
            let volts = parse_fields(rest, 4, parse_voltage)?;
            readings.rails = named_rails(&volts).filter(|_| soc == SocBoard::X5000).map(Inline);
            readings.voltages = Some(Inline(Voltages { volts }));
        }
        [b'$', b'f', rest @ ..] if rest.len() == 6 => {
            let (pwm, rpm) = (parse_hex(&rest[..2])?, parse_hex(&rest[2..])?);
            let tenths_of_a_percent = (pwm * 1000 + 127) / 255;
            readings.fan = Some(Inline(Fan { pwm, pwm_pct: Thousandths((tenths_of_a_percent * 100).into()), rpm }));
        }
        _ => return None,
    }
    Some(readings)
}

/// Names the voltages of an X5000 by their position, if there are exactly 12.
fn named_rails(volts: &[Thousandths]) -> Option<X5000Rails> {
    let volts: &[Thousandths; 12] = volts.try_into().ok()?;
    Some(X5000Rails {
        cpld_v: volts[0],
        xorro_3v3_v: volts[1],
        idt_1v0_v: volts[2],
        xorro_1v0_v: volts[3],
        main_3v3_v: volts[4],
        main_2v5_v: volts[5],
        eth_1v2_v: volts[6],
        platform_1v0_v: volts[7],
        core_a_v: volts[8],
        core_b_v: volts[9],
        ddr3_io_v: volts[10],
        serdes_1v8_v: volts[11],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_have_a_sign_and_a_magnitude_in_either_case() {
        let temperatures = parse(SocBoard::X5000, b"$t+25+3a-02").unwrap().temperatures.unwrap().0;
        assert_eq!(temperatures, Temperatures { pcb_c: 37, cpu_c: 58, pcie_c: Some(-2), pcb2_c: None });
        let fan = parse(SocBoard::A1222, b"$f8005DC").unwrap().fan.unwrap().0;
        assert_eq!(fan, Fan { pwm: 128, pwm_pct: Thousandths(50_200), rpm: 1500 });
    }

    #[test]
    fn a_damaged_reply_has_no_readings() {
        for reply in [&b""[..], b"$t", b"$t+25+35", b"$t 25+35-02", b"$v031", b"$v03+1", b"$f8005D", b"f8005DC"] {
            assert_eq!(parse(SocBoard::X5000, reply), None);
        }
    }

    #[test]
    fn a_reply_is_cut_after_255_bytes() {
        for (sent, kept) in [(254, 254), (255, 255), (256, 255)] {
            let mut bytes = core::iter::repeat_n(b'x', sent).chain(*b"\r\n");
            assert_eq!(read_reply(|| bytes.next()), (b"x".repeat(kept), false));
        }
    }
}
