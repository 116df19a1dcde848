//! The whole state of the emulated system.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use amiga_model::MachineModel;
use anyhow::Context;

use crate::calls::{Result, Slots, violation};
use crate::cpu::Cpu;
use crate::faults::Faults;
use crate::memory::pages::Pages;
use crate::memory::{Actor, Memory};
use crate::meters::Meters;
use crate::scheduler::Scheduler;
use crate::task::{Task, TaskId};
use crate::{board, debug, desktop, dos, exec, rexx, socket, startup, timer};

pub struct Settings {
    pub seed: u64,
    pub network_after: Duration,
}

/// Why the run is over.
#[derive(Clone, Copy)]
pub enum Ending {
    Returned(i32),
    Violation,
    PowerCut,
    Reboot,
}

/// Something that a program has to give back, and that is no block of memory.
pub struct Claim {
    pub kind: &'static str,
    pub key: u32,
    pub label: String,
    pub holder: Actor,
}

pub struct Os {
    /// Before `cpu`, so that saved registers are freed while Unicorn lives.
    pub tasks: BTreeMap<TaskId, Task>,
    pub cpu: Cpu,
    pub memory: Memory,
    pub machine: MachineModel,
    pub settings: Settings,
    pub random: fastrand::Rng,
    pub scheduler: Scheduler,
    pub slots: Slots,
    pub claims: Vec<Claim>,
    pub ending: Option<Ending>,
    pub meters: Meters,
    pub faults: Faults,
    pub exec: exec::State,
    pub timer: timer::State,
    pub dos: dos::State,
    pub network: socket::State,
    pub debug: debug::State,
    pub board: board::State,
    pub desktop: desktop::State,
    pub locale: crate::locale::State,
    pub rexx: rexx::State,
    pub startup: startup::State,
}

impl Os {
    pub fn boot(machine: MachineModel, root: &Path, settings: Settings) -> anyhow::Result<Self> {
        let pages = Rc::new(Pages::new().context("cannot reserve the guest's address space")?);
        let mut os = Self {
            tasks: BTreeMap::new(),
            cpu: Cpu::new(machine.hardware().board, Rc::clone(&pages))?,
            memory: Memory::new(pages, machine.identity().memory, machine.hardware().board),
            machine,
            random: fastrand::Rng::with_seed(settings.seed),
            settings,
            scheduler: Scheduler::new()?,
            slots: Slots::new(),
            claims: Vec::new(),
            ending: None,
            meters: Meters::default(),
            faults: Faults::default(),
            exec: exec::State::default(),
            timer: timer::State::default(),
            dos: dos::State::default(),
            network: socket::State::default(),
            debug: debug::State::default(),
            board: board::State::default(),
            desktop: desktop::State::default(),
            locale: crate::locale::State::default(),
            rexx: rexx::State::default(),
            startup: startup::State::default(),
        };
        [exec::boot, dos::boot, debug::boot, board::boot, crate::locale::boot]
            .iter()
            .try_for_each(|boot| boot(&mut os))
            .context("cannot boot")?;
        desktop::boot(&mut os, root)?;
        Ok(os)
    }

    /// The running task.
    pub fn task(&self) -> &Task {
        &self.tasks[&self.scheduler.current]
    }

    pub fn task_mut(&mut self) -> &mut Task {
        self.tasks.get_mut(&self.scheduler.current).expect("calls are made by a live task")
    }

    pub fn claim(&mut self, kind: &'static str, key: u32, label: impl Into<String>) {
        self.claims.push(Claim { kind, key, label: label.into(), holder: self.memory.actor });
    }

    /// Gives back one of the running program's claims.
    pub fn release(&mut self, kind: &str, key: u32) -> Result<()> {
        let program = self.memory.actor.program;
        let held = |claim: &Claim| claim.kind == kind && claim.key == key && claim.holder.program == program;
        let Some(at) = self.claims.iter().rposition(held) else {
            return violation!("the program holds no {kind} for {}", self.memory.describe(key));
        };
        self.claims.remove(at);
        Ok(())
    }

    pub fn count_claims(&self, kind: &str, key: u32) -> u32 {
        self.claims.iter().filter(|claim| claim.kind == kind && claim.key == key).count() as u32
    }
}
