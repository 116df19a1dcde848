//! serial.device. Its one unit leads to the MCU, on the boards that have one.

use std::collections::VecDeque;

use amiga_model::board::{MCU_BAUD, MCU_UNIT, McuAnswer};

use crate::abi::*;
use crate::calls::{Result, violation};
use crate::exec::devices::Device;
use crate::os::{Ending, Os};

const NAME: &str = "serial.device";
const BUFFER_SIZE: usize = 512;
const DEFAULT_BAUD: u32 = 9600;
/// Each of these is the default too.
const FRAMING: [(Field, u32); 3] = [(IOExtSer::io_ReadLen, 8), (IOExtSer::io_WriteLen, 8), (IOExtSer::io_StopBits, 1)];

pub const DEVICE: Device = Device { name: NAME, version: 53, open, begin, abort };

#[derive(Default)]
pub struct State {
    /// `None` until `SDCMD_SETPARAMS`.
    settings: Option<Settings>,
    /// What the MCU has heard since the last LF.
    heard: Vec<u8>,
    received: VecDeque<u8>,
    reads: VecDeque<u32>,
}

#[derive(Clone, Copy)]
struct Settings {
    /// The speed and framing are the MCU's. With any others, it hears only noise.
    understood: bool,
    xon_xoff: bool,
}

fn open(os: &mut Os, request: u32, unit: u32) -> Result<bool> {
    if os.memory.get(request, Message::mn_Length)? < IOExtSer::SIZE {
        return violation!("serial.device needs an IOExtSer, but mn_Length is too small for one");
    }
    if unit != MCU_UNIT || os.machine.hardware().board.soc().is_none() || os.is_device_open(NAME) {
        return Ok(false);
    }
    os.memory.set_all(request, &[(IOExtSer::io_Baud, DEFAULT_BAUD), (IOExtSer::io_RBufLen, BUFFER_SIZE as u32)])?;
    os.memory.set_all(request, &FRAMING)?;
    os.board.serial = State::default();
    Ok(true)
}

fn begin(os: &mut Os, request: u32, _: u32) -> Result<()> {
    os.memory.set(request, IOStdReq::io_Actual, 0)?;
    match os.memory.get(request, IORequest::io_Command)? {
        SDCMD_SETPARAMS => set_parameters(os, request),
        SDCMD_QUERY => {
            os.memory.set(request, IOStdReq::io_Actual, os.board.serial.received.len() as u32)?;
            os.complete_io(request, 0)
        }
        CMD_CLEAR => {
            os.board.serial.received.clear();
            os.complete_io(request, 0)
        }
        CMD_WRITE => write(os, request),
        CMD_READ => {
            settings(os)?;
            if os.memory.get(request, IOExtSer::io_SerFlags)? & SERF_EOFMODE != 0 {
                return violation!("os4run does not implement SERF_EOFMODE");
            }
            buffer(os, request)?;
            os.board.serial.reads.push_back(request);
            serve_reads(os)
        }
        _ => os.complete_io(request, IOERR_NOCMD),
    }
}

fn abort(os: &mut Os, request: u32) -> Result<()> {
    os.board.serial.reads.retain(|&read| read != request);
    os.complete_io(request, IOERR_ABORTED)
}

fn settings(os: &Os) -> Result<Settings> {
    os.board.serial.settings.map_or_else(|| violation!("set the serial line up with SDCMD_SETPARAMS first"), Ok)
}

/// The address and length of a request's data.
fn buffer(os: &Os, request: u32) -> Result<(u32, u32)> {
    let (data, length) = (os.memory.get(request, IOStdReq::io_Data)?, os.memory.get(request, IOStdReq::io_Length)?);
    if os.memory.get(request, IORequest::io_Command)? == CMD_READ {
        os.memory.check(data, length, true)?;
    }
    os.memory.require_shared_to_read(data, length, "an I/O buffer").map(|()| (data, length))
}

fn set_parameters(os: &mut Os, request: u32) -> Result<()> {
    let flags = os.memory.get(request, IOExtSer::io_SerFlags)?;
    let mut understood = flags & (SERF_PARTY_ON | SERF_7WIRE) == 0;
    for (field, wanted) in FRAMING.into_iter().chain([(IOExtSer::io_Baud, MCU_BAUD)]) {
        understood &= os.memory.get(request, field)? == wanted;
    }
    os.board.serial.settings = Some(Settings { understood, xon_xoff: flags & SERF_XDISABLED == 0 });
    os.complete_io(request, 0)
}

fn write(os: &mut Os, request: u32) -> Result<()> {
    let (settings, (data, length)) = (settings(os)?, buffer(os, request)?);
    // It waits for an XON, which the MCU never sends.
    if settings.xon_xoff {
        return Ok(());
    }
    for byte in os.memory.read(data, length)?.into_iter().filter(|_| settings.understood) {
        let serial = &mut os.board.serial;
        serial.heard.truncate(BUFFER_SIZE);
        serial.heard.push(byte);
        if byte == b'\n' {
            match os.machine.hardware().ask_mcu(&std::mem::take(&mut serial.heard)) {
                McuAnswer::Reply(reply) => {
                    serial.received.extend(reply.iter().take(BUFFER_SIZE - serial.received.len()))
                }
                McuAnswer::Silence => {}
                McuAnswer::PowerOff => super::stop(os, Ending::PowerCut, "the MCU has cut the power"),
            }
        }
    }
    os.memory.set(request, IOStdReq::io_Actual, length)?;
    os.complete_io(request, 0)?;
    serve_reads(os)
}

/// A read ends only when it has all that it asked for.
fn serve_reads(os: &mut Os) -> Result<()> {
    while let Some(&request) = os.board.serial.reads.front() {
        let ((data, length), done) = (buffer(os, request)?, os.memory.get(request, IOStdReq::io_Actual)?);
        let received = &mut os.board.serial.received;
        let bytes: Vec<u8> = received.drain(..received.len().min(length.saturating_sub(done) as usize)).collect();
        os.memory.write(data.wrapping_add(done), &bytes)?;
        let done = done + bytes.len() as u32;
        os.memory.set(request, IOStdReq::io_Actual, done)?;
        if done < length {
            break;
        }
        os.board.serial.reads.pop_front();
        os.complete_io(request, 0)?;
    }
    Ok(())
}
