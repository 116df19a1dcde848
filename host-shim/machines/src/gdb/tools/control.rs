//! The tools that halt, step and resume the CPU.

use std::time::Duration;

use fleet_client::tool::{HostTool, ToolContext};
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Error, Result, record};
use tokio::time::{sleep, timeout};

use super::cpu_state::{CpuState, cpu};
use crate::gdb::session::{GdbSession, HaltReason};
use crate::gdb::{self, GuestView};
use crate::qemu::POLL_INTERVAL;

const MAX_WAIT: Duration = Duration::from_secs(3600);

/// How long `debug_continue` with `interrupt` lets the guest run by default.
const DEFAULT_RUN_BEFORE_INTERRUPT: Millis = Millis(5000);

record! {
    pub struct GetStopReason {}

    pub struct Interrupt {}

    pub struct StepInstruction {}

    pub struct Continue {
        /// Wait this long for a breakpoint or watchpoint, up to 3600. Without it, or with none set, it returns at once.
        timeout_s: Option<Millis> = None,
        /// Halt the guest again after timeout_s, or after 5 s without that.
        interrupt: bool = false,
    }

    pub struct WaitForHalt {
        /// How long to wait, up to 3600.
        timeout_s: Millis = Millis(30_000),
    }

    pub struct RunControlReply {
        /// The state of the guest's CPU.
        cpu: Inline<CpuState>,
        /// The GDB stub's stop packet, or empty if there was no halt.
        reply: String,
        /// Whether an interrupt halted it.
        interrupted: bool,
        /// r0 to r31.
        gpr: Vec<u32> as hex,
        /// The link register.
        lr: u32 as hex,
    }

    pub struct Detach {}

    pub struct Detached {
        /// The state of the guest's CPU.
        cpu: Inline<CpuState>,
        /// Always true; a failure is an error.
        detached: bool,
    }
}

fn outcome(view: GuestView) -> RunControlReply {
    let (cpu, interrupted) = (cpu(&view), view.halt.as_ref().is_some_and(|halt| halt.reason == HaltReason::INTERRUPT));
    let reply = view.halt.map(|halt| halt.reply).unwrap_or_default();
    RunControlReply { cpu, reply, interrupted, gpr: view.registers.gpr, lr: view.registers.lr }
}

/// What a tool does while the CPU is halted.
type SessionAction = fn(&mut GdbSession) -> Result<()>;
/// Changes nothing, so that the call only reports the guest's state.
const NO_ACTION: SessionAction = |_| Ok(());

async fn act(call: ToolContext<'_>, work: SessionAction) -> Result<RunControlReply> {
    let ((), view) = gdb::call(call.fleet, call.target()?, work).await?;
    Ok(outcome(view))
}

/// Runs `first` and waits up to `limit` for a halt. Then halts the guest if `interrupt` is set, and reports its state.
async fn wait(call: ToolContext<'_>, first: SessionAction, limit: Millis, interrupt: bool) -> Result<RunControlReply> {
    let (target, limit) = (call.target()?, Duration::from_millis(limit.0));
    if limit > MAX_WAIT {
        return Err(Error::invalid("timeout_s", format!("timeout_s can be at most {}", MAX_WAIT.as_secs())));
    }
    if limit.is_zero() && !interrupt {
        return act(call, first).await;
    }
    gdb::call_staying_attached(call.fleet, target, first).await?;
    let halted = async {
        loop {
            match gdb::is_halted(target).await {
                Some(true) => break,
                // We are not attached, so no point can halt the guest.
                None if !interrupt => break,
                _ => {}
            }
            sleep(POLL_INTERVAL).await;
        }
    };
    let _ = call.watcher.cancel.run_until_cancelled(timeout(limit, halted)).await.ok_or_else(Error::cancelled)?;
    act(call, if interrupt { GdbSession::interrupt } else { NO_ACTION }).await
}

impl HostTool for GetStopReason {
    type Reply = RunControlReply;
    const TITLE: &str = "debug.stop_reason";
    const DESCRIPTION: &str = "Whether a QEMU guest runs or what halted it, and its breakpoints and watchpoints.";
    const TRAITS: Traits = Traits::PROBE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<RunControlReply> {
        act(call, NO_ACTION).await
    }
}

impl HostTool for Interrupt {
    type Reply = RunControlReply;
    const TITLE: &str = "debug.interrupt";
    const DESCRIPTION: &str = "Halts a whole QEMU guest, daemon included, until debug_continue or debug_detach.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<RunControlReply> {
        act(call, GdbSession::interrupt).await
    }
}

impl HostTool for StepInstruction {
    type Reply = RunControlReply;
    const TITLE: &str = "debug.step";
    const DESCRIPTION: &str = "Runs one instruction of a QEMU guest, and leaves it halted.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<RunControlReply> {
        act(call, GdbSession::step).await
    }
}

impl HostTool for Continue {
    type Reply = RunControlReply;
    const TITLE: &str = "debug.continue";
    const DESCRIPTION: &str = "\
        Lets a QEMU guest run, and returns at once. debug_wait, or timeout_s here, waits for a breakpoint or watchpoint.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<RunControlReply> {
        let default_limit = if self.interrupt { DEFAULT_RUN_BEFORE_INTERRUPT } else { Millis(0) };
        wait(call, GdbSession::resume, self.timeout_s.unwrap_or(default_limit), self.interrupt).await
    }
}

impl HostTool for WaitForHalt {
    type Reply = RunControlReply;
    const TITLE: &str = "debug.wait";
    const DESCRIPTION: &str = "\
        Waits until a QEMU guest hits a breakpoint or watchpoint. It returns at once if the guest is halted or \
        none is set. After a timeout the guest keeps running.";
    const TRAITS: Traits = Traits::PROBE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<RunControlReply> {
        wait(call, NO_ACTION, self.timeout_s, false).await
    }
}

impl HostTool for Detach {
    type Reply = Detached;
    const TITLE: &str = "debug.detach";
    const DESCRIPTION: &str = "Removes all breakpoints and watchpoints and lets a QEMU guest run, whoever halted it.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<Detached> {
        let forget: SessionAction = |session| {
            session.halt = None;
            session.clear_all()
        };
        Ok(Detached { cpu: act(call, forget).await?.cpu, detached: true })
    }
}
