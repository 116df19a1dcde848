//! timer.device.

use std::time::{Duration, Instant};

use amiga_model::DateStamp as Date;

use crate::abi::*;
use crate::calls::{Call, Flow, Library, Result, methods, violation};
use crate::exec::devices::Device;
use crate::exec::libraries::interface;
use crate::os::Os;
use crate::program::ProgramId;

const ECLOCK_RATE: u32 = 25_000_000;
const TICK_MICROS: u64 = 20_000;
const MOST_ENTROPY_AT_ONCE: u32 = 24;

pub static LIBRARY: Library = Library {
    key: "timer",
    name: DEVICE.name,
    interface_name: "main",
    version: 1,
    kind: "the timer interface",
    tables: &[interface::METHODS, METHODS],
};

pub const DEVICE: Device =
    Device { name: "timer.device", version: 53, open: |_, _, unit| Ok(unit <= UNIT_ENTROPY), begin, abort };

methods! {
    88 ReadEClock [] read_eclock;
    92 GetSysTime [] |os, call| put_time(os, call.args[0], system_time()).map(|()| Flow::ReturnNothing);
    96 GetUpTime [] |os, call| put_time(os, call.args[0], os.machine.uptime()).map(|()| Flow::ReturnNothing);
}

#[derive(Default)]
pub struct State {
    /// When each request is due, and who sent it.
    pending: Vec<(Instant, u32, ProgramId)>,
}

impl State {
    pub fn next_deadline(&self) -> Option<Instant> {
        self.pending.iter().map(|&(due, ..)| due).min()
    }
}

pub fn complete_due_requests(os: &mut Os) {
    let now = Instant::now();
    let mut due: Vec<_> = os.timer.pending.extract_if(.., |(due, ..)| *due <= now).collect();
    due.sort_by_key(|&(due, ..)| due);
    for (_, request, sender) in due {
        if let Err(failure) = os.complete_io(request, 0) {
            os.blame(sender, &format!("timer.device: {failure}"));
        }
    }
}

fn system_time() -> Duration {
    let now = std::time::SystemTime::now();
    let fraction = now.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().subsec_nanos();
    Duration::new(Date::from(now).since_1978().as_secs(), fraction)
}

fn put_time(os: &Os, address: u32, time: Duration) -> Result<()> {
    os.memory
        .set_all(address, &[(TimeVal::Seconds, time.as_secs() as u32), (TimeVal::Microseconds, time.subsec_micros())])
}

fn read_eclock(os: &mut Os, call: &Call) -> Result<Flow> {
    let ticks = os.machine.uptime().as_nanos() * u128::from(ECLOCK_RATE) / 1_000_000_000;
    os.memory.set_all(call.args[0], &[(EClockVal::ev_hi, (ticks >> 32) as u32), (EClockVal::ev_lo, ticks as u32)])?;
    Ok(Flow::Return(ECLOCK_RATE))
}

fn begin(os: &mut Os, request: u32, unit: u32) -> Result<()> {
    match (os.memory.get(request, IORequest::io_Command)?, unit) {
        (TR_READENTROPY, UNIT_ENTROPY) => read_entropy(os, request),
        (TR_GETSYSTIME, _) => {
            put_time(os, TimeRequest::Time.at(request), system_time())?;
            os.complete_io(request, 0)
        }
        (TR_ADDREQUEST, ..UNIT_ENTROPY) => {
            let delay = delay(os, TimeRequest::Time.at(request), unit)?;
            os.timer.pending.push((Instant::now() + delay, request, os.task().program));
            Ok(())
        }
        _ => os.complete_io(request, IOERR_NOCMD),
    }
}

fn delay(os: &Os, time: u32, unit: u32) -> Result<Duration> {
    let high = u64::from(os.memory.get(time, TimeVal::Seconds)?);
    let low = u64::from(os.memory.get(time, TimeVal::Microseconds)?);
    let (micros, clock) =
        (high * 1_000_000 + low, Duration::from_micros((high << 32 | low) / u64::from(ECLOCK_RATE / 1_000_000)));
    Ok(match unit {
        UNIT_ECLOCK => clock,
        UNIT_WAITECLOCK => clock.saturating_sub(os.machine.uptime()),
        _ if low >= 1_000_000 => return violation!("a time's microseconds must be below 1,000,000, but are {low}"),
        UNIT_WAITUNTIL => Duration::from_micros(micros).saturating_sub(system_time()),
        UNIT_VBLANK => Duration::from_micros(micros.next_multiple_of(TICK_MICROS)),
        _ => Duration::from_micros(micros),
    })
}

fn read_entropy(os: &mut Os, request: u32) -> Result<()> {
    if os.memory.get(request, Message::mn_Length)? < IOStdReq::SIZE {
        return violation!("TR_READENTROPY needs an IOStdReq, but mn_Length is too small for one");
    }
    let (buffer, length) = (os.memory.get(request, IOStdReq::io_Data)?, os.memory.get(request, IOStdReq::io_Length)?);
    os.memory.require_shared(buffer, length, "an I/O buffer")?;
    // From the host and not from the seed, so that two runs never make the same keys.
    let mut bytes = vec![0; length.min(os.random.u32(1..=MOST_ENTROPY_AT_ONCE)) as usize];
    if getrandom::fill(&mut bytes).is_err() {
        return os.complete_io(request, IOERR_SELFTEST);
    }
    os.memory.write(buffer, &bytes)?;
    os.memory.set(request, IOStdReq::io_Actual, bytes.len() as u32)?;
    os.complete_io(request, 0)
}

fn abort(os: &mut Os, request: u32) -> Result<()> {
    os.timer.pending.retain(|&(_, pending, _)| pending != request);
    os.complete_io(request, IOERR_ABORTED)
}
