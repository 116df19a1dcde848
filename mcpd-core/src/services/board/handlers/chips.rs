//! The methods for the chips of an X5000 or an A1222. Each identifies the board before it makes a privileged call.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use data_encoding::BASE64;
use protocol::messages::sys::{
    CcsrWords, Counters, GetCounters, GetTlb, I2cBus, I2cBuses, I2cDevice, McuCommand, McuReply, PrivilegedValues,
    ReadCcsr, ReadPrivileged, ScanI2c, Tlb, TlbEntry,
};
use protocol::{Error, Result};

use crate::base::errors::{check_range, unreadable};
use crate::base::text;
use crate::platform::Platform;
use crate::runtime::files::volumes;
use crate::runtime::tables::Shutdown;
use crate::runtime::worker::Context;
use crate::services::board::{SocBoard, chips, mcu};

const I2C_BUSES: u32 = 8;
const COUNTERS: u32 = 16;
const COUNTER_OVERFLOW: u32 = 1 << 31;
const POWER_OFF_COMMAND: &str = "s";
/// The delay before the power is cut, so that the reply is sent first.
const POWER_OFF_DELAY_MS: u64 = 500;

pub fn mcu_cmd(context: &mut Context<'_>, request: McuCommand) -> Result<McuReply> {
    let os = context.os;
    let soc = SocBoard::needed_for(os, "a board controller")?;
    let (command, is_query) = chips::check_mcu_command(soc.name(), &request)?;
    let unit = request.unit;
    let line = format!("#{command}\n").into_bytes();
    let unanswered =
        McuReply { cmd: command.into(), unit, baud: mcu::BAUD, tx_len: line.len() as u32, ..McuReply::default() };

    // Any command but a query may cut the power.
    if !is_query && let Some(failure) = volumes::flush_every_volume(os)?.failure {
        return Err(failure.hint("The command was not sent"));
    }
    if command == POWER_OFF_COMMAND {
        mcu::open(os, unit)?;
        context.check_abort()?;
        context.tables(move |tables| tables.plan_shutdown(Shutdown::PowerOff(unit, line), POWER_OFF_DELAY_MS));
        return Ok(unanswered);
    }

    let (reply, timed_out) = mcu::exchange(os, unit, &line)?;
    let parsed = mcu::parse(soc, &reply).filter(|_| !timed_out);
    let reply_len = reply.len() as u32;
    Ok(McuReply { reply: text::decode(&reply), reply_len, timed_out, aborted: timed_out, parsed, ..unanswered })
}

/// The result of a privileged read, in the three forms that replies use.
struct ValuesRead {
    bytes: Vec<u8>,
    values: Vec<u32>,
    values_hex: Vec<String>,
}

/// Reads `count` big-endian values of `width` bytes each.
fn read_values(os: &dyn Platform, address: u32, width: u32, count: u32) -> Result<ValuesRead> {
    let mut bytes = alloc::vec![0; (width * count) as usize];
    let done = os.read_privileged(address, width, &mut bytes);
    if done < bytes.len() {
        return Err(unreadable(address + done as u32));
    }
    let value = |bytes: &[u8]| bytes.iter().fold(0, |value, byte| value << 8 | u32::from(*byte));
    let values: Vec<u32> = bytes.chunks(width as usize).map(value).collect();
    let values_hex = values.iter().map(|value| format!("0x{value:0digits$x}", digits = 2 * width as usize)).collect();
    Ok(ValuesRead { bytes, values, values_hex })
}

pub fn read_ccsr(context: &mut Context<'_>, ReadCcsr { offset, count }: ReadCcsr) -> Result<CcsrWords> {
    let (base, last) = SocBoard::needed_for(context.os, "a CCSR block")?.ccsr().into_inner();
    let size = last - base + 1;
    check_range("count", count, 1..=256)?;
    check_range("offset", offset, 0..=size - 4 * count)?;
    if !offset.is_multiple_of(4) {
        return Err(Error::invalid("offset", "`offset` must be a multiple of 4"));
    }
    let ValuesRead { values, values_hex, .. } = read_values(context.os, base + offset, 4, count)?;
    Ok(CcsrWords { ccsr_base: base, offset, count, values, values_hex })
}

pub fn read_pa(context: &mut Context<'_>, request: ReadPrivileged) -> Result<PrivilegedValues> {
    let soc = SocBoard::needed_for(context.os, "privileged reads")?;
    let address = chips::check_privileged_read(soc.name(), &request)?;
    let ReadPrivileged { pa, count, width } = request;
    let ValuesRead { bytes: raw, values, values_hex } = read_values(context.os, address, width, count)?;
    Ok(PrivilegedValues { pa, count, width, bytes: width * count, values, values_hex, bytes_b64: BASE64.encode(&raw) })
}

pub fn tlb_dump(context: &mut Context<'_>, _: GetTlb) -> Result<Tlb> {
    let entries = SocBoard::needed_for(context.os, "a TLB1")?.tlb_entries();
    let table = (0..entries).map(|entry| {
        // The entry comes as the processor's MMU assist registers, whose bit fields are split up below.
        let [mas1, mas2, mas3, mas7] = context.os.tlb_entry(entry);
        let tsize_raw = mas1 >> 7 & 0x1f;
        let rpnh = mas7 & 0xf;
        let rpnl = mas3 & 0xffff_f000;
        TlbEntry {
            entry,
            v: mas1 >> 31,
            iprot: mas1 >> 30 & 1,
            tid: mas1 >> 16 & 0x3fff,
            ts: mas1 >> 12 & 1,
            tsize_raw,
            size: 1024 << tsize_raw,
            epn: mas2 & 0xffff_f000,
            wimge: mas2 & 0x1f,
            rpnh,
            rpnl,
            perms: mas3 & 0x3f,
            mas1,
            mas2,
            mas3,
            mas7,
            rpn_36bit_hex: format!("0x{rpnh:x}{rpnl:08x}"),
        }
    });
    Ok(Tlb { tlb: 1, entries, table: table.collect() })
}

pub fn i2c(context: &mut Context<'_>, request: ScanI2c) -> Result<I2cBuses> {
    let os = context.os;
    let soc = SocBoard::needed_for(os, "I2C buses that this daemon knows")?;
    if !os.has_resource(c"i2c.resource") {
        return Ok(I2cBuses { error: Some("i2c.resource does not open".into()), ..I2cBuses::default() });
    }
    // The addresses outside these are commands to the whole bus.
    let low = check_range("addr_low", request.addr_low, 0x03..=0x77)?;
    let high = check_range("addr_high", request.addr_high, low..=0x77)?;

    let mut buses = Vec::new();
    for bus_number in 0..I2C_BUSES {
        let Some(bus) = os.i2c_bus(bus_number) else { continue };
        let mut devices = Vec::new();
        for addr in low..=high {
            context.checkpoint((bus_number << 7 | addr).into(), None)?;
            let Some(id) = bus.probe(addr) else { continue };
            let has_id = id != 0 && id != u32::MAX;
            devices.push(I2cDevice {
                addr,
                device_id: has_id.then_some(id),
                hint: soc.chip_at(addr).map(String::from),
            });
        }
        buses.push(I2cBus { bus_number, name: bus.name().map(|name| text::decode(&name)), devices });
    }
    Ok(I2cBuses { available: true, error: None, buses })
}

pub fn perfcounters(context: &mut Context<'_>, _: GetCounters) -> Result<Counters> {
    SocBoard::needed_for(context.os, "performance counters that this daemon knows")?;
    let missing =
        || Counters { error: Some("performancemonitor.resource does not open".into()), ..Counters::default() };
    let mut all = context.os.counters(COUNTERS).unwrap_or_else(missing);
    for counter in &mut all.counters {
        counter.overflow = counter.value & COUNTER_OVERFLOW != 0;
        counter.value &= !COUNTER_OVERFLOW;
    }
    Ok(all)
}
