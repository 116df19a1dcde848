//! One attachment to the GDB stub: the points that are set, and why the CPU is halted.

use std::io::ErrorKind;
use std::thread;
use std::time::{Duration, Instant};

use protocol::{Error, ErrorCode, Result, named, record};

use super::stub::{GdbStub, is_stop};

const MAX_POINTS: usize = 64;
/// A timeout just long enough to read a packet that has already arrived.
const POLL_TIMEOUT: Duration = Duration::from_millis(1);
/// How long we wait for an unresponsive QEMU to wake up, so that we can resume its guest.
const WAKE_UP_TIMEOUT: Duration = Duration::from_secs(3600);
/// The reply timeout while a dropped session detaches.
const DROP_TIMEOUT: Duration = Duration::from_secs(2);

named! {
    /// The kind of a breakpoint or watchpoint. The numbers are those of GDB's protocol.
    pub enum PointTrigger {
        SOFTWARE = 0 "software",
        HARDWARE = 1 "hardware",
        WRITE = 2 "write",
        READ = 3 "read",
        ACCESS = 4 "access",
    }

    pub enum HaltReason {
        BREAKPOINT = 0 "breakpoint",
        WATCHPOINT = 1 "watchpoint",
        STEP = 2 "step",
        INTERRUPT = 3 "interrupt",
        PAUSED = 4 "paused",
    }
}

record! {
    pub struct StopPoint {
        /// Its address.
        addr: u32,
        /// How many bytes it covers.
        length: u32,
        /// software or hardware for a breakpoint; write, read or access for a watchpoint.
        trigger: PointTrigger,
    }
}

impl StopPoint {
    pub fn is_watchpoint(&self) -> bool {
        self.trigger.0 >= PointTrigger::WRITE.0
    }

    /// The packet that sets (`Z`) or clears (`z`) this point.
    fn packet(&self, verb: char) -> String {
        format!("{verb}{},{:x},{:x}", self.trigger.0, self.addr, self.length)
    }
}

/// Why the CPU is halted.
#[derive(Clone)]
pub struct CpuHalt {
    /// The stub's stop packet.
    pub reply: String,
    /// The cause. [`HaltReason::PAUSED`] means that somebody else paused the guest, so detaching does not resume it.
    pub reason: HaltReason,
    /// Whether a tool's reply has reported this halt.
    pub is_reported: bool,
}

impl CpuHalt {
    /// A halt whose reason is `default_reason`, unless the stop packet names a watchpoint.
    fn new(reply: String, default_reason: HaltReason) -> Self {
        Self {
            reason: if reply.contains("watch:") { HaltReason::WATCHPOINT } else { default_reason },
            reply,
            is_reported: false,
        }
    }

    pub fn watched_address(&self) -> Option<u32> {
        u32::from_str_radix(self.reply.split_once("watch:")?.1.split(';').next()?, 16).ok()
    }
}

/// Whether a stop packet carries signal 5, SIGTRAP, which a breakpoint or watchpoint raises.
fn is_trap(reply: &str) -> bool {
    reply.get(1..3) == Some("05")
}

/// A connection to the stub, with our view of the guest. Dropping it detaches.
pub struct GdbSession {
    pub stub: GdbStub,
    pub points: Vec<StopPoint>,
    /// `None` while the guest is meant to run, even though each call halts it for a moment.
    pub halt: Option<CpuHalt>,
    /// The time of the latest call or halt.
    pub last_activity: Instant,
    has_detached: bool,
}

impl GdbSession {
    /// Starts a session. It leaves the CPU halted, as [`Self::halt_for_call`] does.
    pub fn attach(stub: GdbStub, was_paused: bool) -> Result<Self> {
        let halt = was_paused.then(|| CpuHalt::new(String::new(), HaltReason::PAUSED));
        let mut session = Self { stub, points: Vec::new(), halt, last_activity: Instant::now(), has_detached: false };
        match session.handshake() {
            Ok(()) => Ok(session),
            Err(error) => {
                session.abandon();
                Err(error)
            }
        }
    }

    fn handshake(&mut self) -> Result<()> {
        let stop = self.stub.halt()?;
        // `?` also removes all points, including those of a debugger that died, so it is sent only this once.
        let reply = self.stub.ask("?")?;
        self.stub.last_stop = stop.unwrap_or(reply.clone());
        if let Some(halt) = &mut self.halt {
            halt.reply.clone_from(&reply);
        }
        self.stub.description("target.xml").map(drop)
    }

    /// Records a halt that the stub has reported since the last call, if there is one.
    pub fn listen(&mut self) -> Result<()> {
        if let Some(reply) = self.stub.poll(POLL_TIMEOUT)?.filter(|packet| is_stop(packet)) {
            let reason = if is_trap(&reply) { HaltReason::BREAKPOINT } else { HaltReason::PAUSED };
            self.halt = Some(CpuHalt::new(reply, reason));
            self.last_activity = Instant::now();
        }
        Ok(())
    }

    /// Halts the CPU for one call and updates `halt`, since QEMU's monitor may have paused or resumed the guest.
    pub fn halt_for_call(&mut self) -> Result<()> {
        self.listen()?;
        self.halt = match self.stub.halt()? {
            Some(reply) => is_trap(&reply).then(|| CpuHalt::new(reply, HaltReason::BREAKPOINT)),
            None => self.halt.take().or(Some(CpuHalt::new(String::new(), HaltReason::PAUSED))),
        };
        Ok(())
    }

    /// Ends a call: resumes the CPU if it is meant to run, and detaches if no point or halt of ours is left. Returns
    /// whether we are still attached.
    pub fn end_call(&mut self) -> Result<bool> {
        self.last_activity = Instant::now();
        match &self.halt {
            Some(halt) if halt.reason != HaltReason::PAUSED => Ok(true),
            _ if self.points.is_empty() => self.detach().map(|()| false),
            Some(_) => Ok(true),
            None => self.stub.send("c").map(|()| true),
        }
    }

    /// Clears all points, restores virtual addressing and detaches. The CPU must be halted.
    fn detach(&mut self) -> Result<()> {
        self.clear_all()?;
        self.stub.ask("Qqemu.PhyMemMode:0")?;
        // `D` resumes the guest. Closing the connection without it leaves the guest paused.
        if !self.is_halted_for(HaltReason::PAUSED) {
            self.stub.ask_for_ok("D", "detach")?;
        }
        self.has_detached = true;
        Ok(())
    }

    /// Detaches, and returns whether the guest then runs.
    pub fn leave(mut self) -> bool {
        let runs = self.halt_for_call().and_then(|()| self.detach()).is_ok() && !self.is_halted_for(HaltReason::PAUSED);
        self.abandon();
        runs
    }

    pub fn is_halted_for(&self, reason: HaltReason) -> bool {
        self.halt.as_ref().is_some_and(|halt| halt.reason == reason)
    }

    /// Ends the session, perhaps after a failure. After a timeout, QEMU will still halt its guest once it reads what we
    /// sent, so a thread waits for that and then detaches.
    pub fn abandon(mut self) {
        if self.stub.failure == Some(ErrorKind::TimedOut) {
            thread::spawn(move || {
                if let Ok(Some(_)) = self.stub.poll(WAKE_UP_TIMEOUT) {
                    while let Ok(Some(_)) = self.stub.poll(DROP_TIMEOUT / 4) {}
                    let _ = self.stub.halt().and_then(|_| self.detach());
                }
            });
        }
    }

    pub fn set(&mut self, point: StopPoint) -> Result<()> {
        if self.points.contains(&point) {
            return Ok(());
        }
        if self.points.len() >= MAX_POINTS {
            let message = format!("{MAX_POINTS} breakpoints and watchpoints are set already");
            return Err(Error::new(ErrorCode::BUSY, message).hint("Clear one, or all with debug_detach"));
        }
        self.stub.ask_for_ok(&point.packet('Z'), &format!("set a point at {:#x}", point.addr))?;
        self.points.push(point);
        Ok(())
    }

    /// Removes every breakpoint, or every watchpoint, at an address.
    pub fn clear(&mut self, addr: u32, watchpoints: bool) -> Result<()> {
        let is_meant = |point: &mut StopPoint| point.addr == addr && point.is_watchpoint() == watchpoints;
        let meant: Vec<StopPoint> = self.points.extract_if(.., is_meant).collect();
        if meant.is_empty() {
            let what = if watchpoints { "watchpoint" } else { "breakpoint" };
            return Err(Error::new(ErrorCode::NOT_FOUND, format!("There is no {what} at {addr:#x}"))
                .hint("debug_stop_reason lists the breakpoints and watchpoints that are set"));
        }
        meant.iter().try_for_each(|point| self.stub.ask_for_ok(&point.packet('z'), "clear the point"))
    }

    pub fn clear_all(&mut self) -> Result<()> {
        self.points.drain(..).try_for_each(|point| self.stub.ask(&point.packet('z')).map(drop))
    }

    pub fn step(&mut self) -> Result<()> {
        self.stub.send("s")?;
        self.halt = Some(match self.stub.poll(self.stub.reply_timeout)? {
            Some(reply) => CpuHalt::new(reply, HaltReason::STEP),
            // A CPU that sleeps until an interrupt finishes no instruction.
            None => CpuHalt::new(self.stub.halt()?.unwrap_or_default(), HaltReason::INTERRUPT),
        });
        Ok(())
    }

    /// Keeps the CPU halted beyond this call.
    pub fn interrupt(&mut self) -> Result<()> {
        self.halt.get_or_insert_with(|| CpuHalt::new(self.stub.last_stop.clone(), HaltReason::INTERRUPT));
        Ok(())
    }

    /// Lets the CPU run after this call, unless it has hit a point that has not been reported yet.
    pub fn resume(&mut self) -> Result<()> {
        match &self.halt {
            Some(halt) if halt.is_reported || halt.reason == HaltReason::PAUSED => self.halt = None,
            _ => return Ok(()),
        }
        // Step over a breakpoint at the current instruction, which would otherwise halt the CPU again at once.
        let pc = self.stub.registers()?.pc;
        if self.points.iter().any(|point| point.addr == pc && !point.is_watchpoint()) {
            self.step()?;
            if !self.is_halted_for(HaltReason::WATCHPOINT) {
                self.halt = None;
            }
        }
        Ok(())
    }
}

impl Drop for GdbSession {
    fn drop(&mut self) {
        if !self.has_detached && self.stub.failure.is_none() {
            self.stub.reply_timeout = DROP_TIMEOUT;
            let _ = self.halt_for_call().and_then(|()| self.detach());
        }
    }
}
