//! The latest crashes, with the module and offset of each address.

use alloc::format;
use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::debug::{Code, Crashes, GetCrashes, PastCrash, Symbol};
use protocol::wire::Inline;

use crate::base::facts::FIRST_DEVICE_ADDRESS;
use crate::base::limits;
use crate::platform::{NodeDetails, Platform};
use crate::runtime::dispatch::Later;
use crate::runtime::tables::crashes::CrashRecord;
use crate::runtime::worker::{Awaited, Context};

/// How long after a crash no symbol is looked up. The system's crash window reads the same files while it starts, and a
/// lookup then can close one twice.
const SETTLING_MS: u64 = 2000;
/// How often one call waits for that. If crashes keep coming, it replies without their symbols.
const MAX_WAITS: u32 = 3;
/// The bytes of code that are read on each side of an address.
const CODE_RADIUS: u32 = 32;
/// The number of addresses per crash whose code is read.
const CODE_SAMPLES: usize = 8;

pub fn crashes(context: &mut Context<'_>, _: GetCrashes) -> Result<Later<Crashes>> {
    when_settled(context, MAX_WAITS)
}

/// Replies with the crashes once the newest is [`SETTLING_MS`] old, or once `waits_left` has run out.
fn when_settled(context: &mut Context<'_>, waits_left: u32) -> Result<Later<Crashes>> {
    let mut all = context.tables(|tables| tables.crashes.clone());
    let now_ms = context.os.uptime_ms();
    let newest = all.last().filter(|past| past.symbols.is_none());
    let wait_ms = newest.map_or(0, |past| (past.uptime_ms + SETTLING_MS).saturating_sub(now_ms));
    if wait_ms > 0 && waits_left > 0 {
        context.check_abort()?;
        return Ok(Later::after(Awaited::Time, wait_ms, move |context| when_settled(context, waits_left - 1)));
    }
    if wait_ms == 0 {
        for past in all.iter_mut().filter(|past| past.symbols.is_none()) {
            context.check_abort()?;
            add_symbols_and_code(context, past);
        }
    }

    let describe = |CrashRecord { crash, uptime_ms, symbols, code, .. }| PastCrash {
        crash: Inline(crash),
        uptime_ms,
        age_ms: now_ms.saturating_sub(uptime_ms),
        symbols: symbols.unwrap_or_default(),
        code,
    };
    Ok(Later::Now(Crashes { crashes: all.into_iter().map(describe).collect() }))
}

/// Looks up a crash's symbols and code, and stores them both in `past` and in the hub's record of it.
fn add_symbols_and_code(context: &mut Context<'_>, past: &mut CrashRecord) {
    let symbols = symbols_of(context.os, past);
    let samples = symbols.iter().filter_map(|symbol| code_around(context.os, symbol));
    let code: Vec<Code> = samples.take(CODE_SAMPLES).collect();
    past.symbols = Some(symbols.clone());
    past.code = code.clone();

    let number = past.number;
    context.tables(move |tables| {
        if let Some(kept) = tables.crashes.iter_mut().find(|kept| kept.number == number) {
            kept.symbols = Some(symbols);
            kept.code = code;
        }
    });
}

/// Reads the code around a symbol's address, if that lies in a program's section. The kernel's code is skipped, since
/// the host has no file to compare it with.
fn code_around(os: &dyn Platform, symbol: &Symbol) -> Option<Code> {
    if symbol.segment == 0 && symbol.segment_offset == 0 {
        return None;
    }
    let address = symbol.address.checked_sub(CODE_RADIUS.min(symbol.segment_offset))? & !3;
    let mut bytes = [0; 2 * CODE_RADIUS as usize];
    if address > FIRST_DEVICE_ADDRESS - bytes.len() as u32 {
        return None;
    }
    let length = os.read_memory(address, &mut bytes) & !3;
    (length > 0).then(|| Code { address, hex: bytes[..length].iter().map(|byte| format!("{byte:02x}")).collect() })
}

/// Looks up the addresses in a crash's backtrace and link register, each once. Returns nothing if the process has gone,
/// since another program may then lie at its addresses.
fn symbols_of(os: &dyn Platform, past: &CrashRecord) -> Vec<Symbol> {
    let is_crashed_process = |details: NodeDetails| matches!(details, NodeDetails::Task { pid, .. } if pid == past.pid);
    let has_gone =
        past.pid.is_some() && !os.processes(limits::LIST_NODES).iter().any(|node| is_crashed_process(node.details));
    if has_gone || !os.can_debug() {
        return Vec::new();
    }
    let mut addresses: Vec<u32> = past.crash.backtrace.iter().map(|frame| frame.pc).collect();
    addresses.push(past.crash.registers.0.lr);
    let is_first = |(index, address): &(usize, &u32)| !addresses[..*index].contains(address);
    addresses.iter().enumerate().filter(is_first).filter_map(|(_, address)| os.symbol(*address)).collect()
}
