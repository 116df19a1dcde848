//! The tools that set and clear breakpoints and watchpoints.

use fleet_client::tool::{HostTool, ToolContext};
use protocol::methods::Traits;
use protocol::wire::Inline;
use protocol::{Error, Result, named, record};

use super::cpu_state::{CpuState, cpu};
use crate::gdb;
use crate::gdb::session::{PointTrigger, StopPoint};

const MAX_WATCH_BYTES: u32 = 4096;

named! {
    /// The accesses that trigger a watchpoint. The numbers are those of [`PointTrigger`].
    pub enum WatchedAccess {
        WRITE = 2 "write",
        READ = 3 "read",
        ACCESS = 4 "access",
    }
}

record! {
    pub struct Breakpoint {
        /// The address of an instruction.
        addr: u32 as hex,
        /// The instruction's length.
        kind: u32 = 4,
        /// Ask for a hardware breakpoint. QEMU treats both alike, and changes no code for either.
        hardware: bool = false,
    }

    pub struct SetBreakpoint {
        /// The breakpoint.
        breakpoint: Inline<Breakpoint>,
    }

    pub struct ClearBreakpoint {
        /// The breakpoint.
        breakpoint: Inline<Breakpoint>,
    }

    pub struct BreakpointChanged {
        /// The state of the guest's CPU.
        cpu: Inline<CpuState>,
        /// The address.
        addr: u32 as hex,
        /// Whether a hardware breakpoint was asked for.
        hardware: bool,
        /// Always OK; any other reply from the GDB stub is an error.
        reply: String,
    }

    pub struct SetWatchpoint {
        /// The first address.
        addr: u32 as hex,
        /// How many bytes, from 1 to 4096.
        length: u32 = 4,
        /// What halts the guest: a write, a read, or any access.
        on: WatchedAccess = WatchedAccess::WRITE,
    }

    pub struct ClearWatchpoint {
        /// Its first address.
        addr: u32 as hex,
    }

    pub struct WatchpointChanged {
        /// The state of the guest's CPU.
        cpu: Inline<CpuState>,
        /// The address.
        addr: u32 as hex,
    }
}

impl HostTool for SetBreakpoint {
    type Reply = BreakpointChanged;
    const TITLE: &str = "debug.set_breakpoint";
    const DESCRIPTION: &str = "\
        Halts a whole QEMU guest, daemon included, when any task reaches an address. Follow with debug_wait or \
        debug_continue.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<BreakpointChanged> {
        let Breakpoint { addr, kind, hardware } = self.breakpoint.0;
        if !addr.is_multiple_of(4) {
            return Err(
                Error::invalid("addr", format!("No instruction begins at {addr:#x}")).hint("Use a multiple of 4")
            );
        }
        let point = StopPoint {
            addr,
            length: kind,
            trigger: if hardware { PointTrigger::HARDWARE } else { PointTrigger::SOFTWARE },
        };
        let ((), view) = gdb::call(call.fleet, call.target()?, |session| session.set(point)).await?;
        Ok(BreakpointChanged { cpu: cpu(&view), addr, hardware, reply: "OK".into() })
    }
}

impl HostTool for ClearBreakpoint {
    type Reply = BreakpointChanged;
    const TITLE: &str = "debug.clear_breakpoint";
    const DESCRIPTION: &str = "Removes the breakpoints at an address. A halted guest stays halted.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<BreakpointChanged> {
        let Breakpoint { addr, hardware, .. } = self.breakpoint.0;
        let ((), view) = gdb::call(call.fleet, call.target()?, move |session| session.clear(addr, false)).await?;
        Ok(BreakpointChanged { cpu: cpu(&view), addr, hardware, reply: "OK".into() })
    }
}

impl HostTool for SetWatchpoint {
    type Reply = WatchpointChanged;
    const TITLE: &str = "debug.set_watchpoint";
    const DESCRIPTION: &str = "\
        Halts a whole QEMU guest just after an instruction accesses a memory range. Follow with debug_wait or \
        debug_continue.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<WatchpointChanged> {
        let Self { addr, length, on } = self;
        if !(1..=MAX_WATCH_BYTES).contains(&length) || addr.checked_add(length - 1).is_none() {
            let message =
                format!("length must be from 1 to {MAX_WATCH_BYTES}, and the range must end within 32 bits of address");
            return Err(Error::invalid("length", message));
        }
        let point = StopPoint { addr, length, trigger: PointTrigger(on.0) };
        let ((), view) = gdb::call(call.fleet, call.target()?, |session| session.set(point)).await?;
        Ok(WatchpointChanged { cpu: cpu(&view), addr })
    }
}

impl HostTool for ClearWatchpoint {
    type Reply = WatchpointChanged;
    const TITLE: &str = "debug.clear_watchpoint";
    const DESCRIPTION: &str = "Removes the watchpoints at an address. A halted guest stays halted.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<WatchpointChanged> {
        let addr = self.addr;
        let ((), view) = gdb::call(call.fleet, call.target()?, move |session| session.clear(addr, true)).await?;
        Ok(WatchpointChanged { cpu: cpu(&view), addr })
    }
}
