//! Halting the CPU and letting it run.

use std::time::Duration;

use fleet_client::tool::{Call, HostTool};
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Error, Result, record};
use tokio::time::{sleep, timeout};

use super::cpu_state::{Cpu, cpu};
use crate::gdb::session::{Reason, Session};
use crate::gdb::{self, View};
use crate::qemu::PAUSE;

const LONGEST_WAIT: Duration = Duration::from_secs(3600);

record! {
    pub struct GetStopReason {}

    pub struct Interrupt {}

    pub struct Step {}

    pub struct Continue {
        /// Wait this long for a point to be hit, up to 3600. Without it, or with no point set, it returns at once.
        timeout_s: Option<Millis> = None,
        /// Let it run for that long at most, or for 5 s, and then halt it.
        interrupt: bool = false,
    }

    pub struct Wait {
        /// How long to wait, up to 3600.
        timeout_s: Millis = Millis(30_000),
    }

    pub struct Outcome {
        /// The guest.
        cpu: Inline<Cpu>,
        /// The stub's own words for the halt, or nothing if there was none.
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
        /// The guest.
        cpu: Inline<Cpu>,
        /// True; a failure is an error.
        detached: bool,
    }
}

fn outcome(view: View) -> Outcome {
    let (cpu, interrupted) = (cpu(&view), view.halt.as_ref().is_some_and(|halt| halt.reason == Reason::INTERRUPT));
    let reply = view.halt.map(|halt| halt.reply).unwrap_or_default();
    Outcome { cpu, reply, interrupted, gpr: view.registers.gpr, lr: view.registers.lr }
}

type Work = fn(&mut Session) -> Result<()>;
const LOOK: Work = |_| Ok(());

async fn act(call: Call<'_>, work: Work) -> Result<Outcome> {
    Ok(outcome(gdb::call(call.fleet, call.target()?, work).await?.1))
}

/// Does `first`, waits for a halt, and then looks at the guest or interrupts it.
async fn wait(call: Call<'_>, first: Work, limit: Millis, interrupt: bool) -> Result<Outcome> {
    let (target, limit) = (call.target()?, Duration::from_millis(limit.0));
    if limit > LONGEST_WAIT {
        return Err(Error::invalid("timeout_s", format!("timeout_s can be at most {}", LONGEST_WAIT.as_secs())));
    }
    if limit.is_zero() && !interrupt {
        return act(call, first).await;
    }
    gdb::visit(call.fleet, target, first).await?;
    // Unless we are attached, nothing will halt it.
    let halted = async {
        while gdb::is_halted(target).await.map_or(interrupt, |is_halted| !is_halted) {
            sleep(PAUSE).await;
        }
    };
    let _ = call.watcher.cancel.run_until_cancelled(timeout(limit, halted)).await.ok_or_else(Error::cancelled)?;
    act(call, if interrupt { Session::interrupt } else { LOOK }).await
}

impl HostTool for GetStopReason {
    type Reply = Outcome;
    const TITLE: &str = "debug.stop_reason";
    const DESCRIPTION: &str = "Whether a QEMU guest runs or what halted it, and which points are set.";
    const TRAITS: Traits = Traits::PROBE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Outcome> {
        act(call, LOOK).await
    }
}

impl HostTool for Interrupt {
    type Reply = Outcome;
    const TITLE: &str = "debug.interrupt";
    const DESCRIPTION: &str = "Halts a whole QEMU guest, its daemon too, until debug_continue or debug_detach.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Outcome> {
        act(call, Session::interrupt).await
    }
}

impl HostTool for Step {
    type Reply = Outcome;
    const TITLE: &str = "debug.step";
    const DESCRIPTION: &str = "Runs one instruction of a QEMU guest, and leaves it halted.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Outcome> {
        act(call, Session::step).await
    }
}

impl HostTool for Continue {
    type Reply = Outcome;
    const TITLE: &str = "debug.continue";
    const DESCRIPTION: &str = "\
        Lets a QEMU guest run, and returns at once. debug_wait, or timeout_s here, waits for a point to be hit.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Outcome> {
        let usual = Millis(if self.interrupt { 5000 } else { 0 });
        wait(call, Session::resume, self.timeout_s.unwrap_or(usual), self.interrupt).await
    }
}

impl HostTool for Wait {
    type Reply = Outcome;
    const TITLE: &str = "debug.wait";
    const DESCRIPTION: &str = "\
        Waits until a QEMU guest hits a breakpoint or watchpoint. It returns at once if the guest is halted or no \
        point is set. At the deadline the guest runs on.";
    const TRAITS: Traits = Traits::PROBE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Outcome> {
        wait(call, LOOK, self.timeout_s, false).await
    }
}

impl HostTool for Detach {
    type Reply = Detached;
    const TITLE: &str = "debug.detach";
    const DESCRIPTION: &str = "Removes all breakpoints and watchpoints and lets a QEMU guest run, whoever halted it.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Detached> {
        let forget: Work = |session| {
            session.halt = None;
            session.clear_all()
        };
        Ok(Detached { cpu: act(call, forget).await?.cpu, detached: true })
    }
}
