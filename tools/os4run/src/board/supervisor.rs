//! `Supervisor`. The CPU stays in user mode, and what only supervisor mode may do is emulated when it traps.

use amiga_model::board::{KERNEL_RANGE, SocModel};
use amiga_model::kernel::TaskContext;

use crate::calls::{Call, Flow, Result, methods, violation};
use crate::cpu::Access;
use crate::instruction::{Instruction, Privileged};
use crate::memory::pages::JUNK;
use crate::os::Os;

/// From here up, a bad access in supervisor mode takes the machine down.
const DEVICE_SPACE: u32 = 0x8000_0000;
/// The numbers of MAS0 to MAS3, and MAS7.
const MAS_REGISTERS: [u32; 5] = [624, 625, 626, 627, 944];
const TLB_SELECTOR: u32 = 0x3000_0000;
const TLB1: u32 = 0x1000_0000;

methods! {
    584 Supervisor [] supervisor;
}

#[derive(Default)]
pub struct State {
    pub calls: u64,
    mas: [u32; MAS_REGISTERS.len()],
}

fn supervisor(os: &mut Os, call: &Call) -> Result<Flow> {
    let task = os.task_mut();
    if task.forbids + task.disables == 0 {
        return violation!("Supervisor needs Forbid or Disable around it");
    }
    task.debug.supervisor = true;
    os.board.supervisor.calls += 1;
    // The kernel uses these at each TLB miss.
    os.board.supervisor.mas.fill(u32::from_be_bytes(JUNK));
    let then = |os: &mut Os, result| {
        os.task_mut().debug.supervisor = false;
        Ok(Flow::Return(result))
    };
    let arguments = [os.exec.main_interface, 0, 0];
    Ok(Flow::Call { entry: call.args[0], arguments, fresh_stack: false, then: Box::new(then) })
}

pub fn is_active(os: &Os) -> bool {
    os.task().debug.supervisor && os.task().debug.interrupt.is_none()
}

fn soc(os: &Os, lacking: &str) -> Result<&'static SocModel> {
    let board = os.machine.hardware().board;
    board.soc().map_or_else(|| violation!("the {} has no {lacking}: check the board first", board.name()), Ok)
}

/// Deals with a load or store that the page table has refused. `None` leaves it an ordinary exception.
pub fn access(os: &mut Os, instruction: Instruction, address: u32, access: Access) -> Result<Option<Flow>> {
    if !is_active(os) && address >= DEVICE_SPACE && os.task().debug.inspects() {
        return violation!(
            "a {access} at {address:#010x}, among the devices, can stop the machine despite a trap handler"
        );
    }
    if !is_active(os) || (address < DEVICE_SPACE && !KERNEL_RANGE.contains(&address)) {
        return Ok(None);
    }
    let soc = soc(os, &format!("registers or kernel memory at {address:#010x}"))?;
    if address < DEVICE_SPACE {
        return Ok(None);
    }
    if !soc.ccsr.contains(&address) {
        return violation!("a supervisor {access} at {address:#010x}, outside this board's CCSR, crashes the machine");
    }
    let (Some(load), Some(value)) = (instruction.word_load(), soc.read_ccsr(address)) else {
        return violation!("bad {access} at {address:#010x}: the CCSR allows only aligned 32-bit reads");
    };
    let mut context = os.cpu.context();
    context.gpr[load.target] = value;
    if let Some(base) = load.updated {
        context.gpr[base] = address;
    }
    Ok(Some(step_over(os, context)))
}

pub fn execute(os: &mut Os, instruction: Privileged, mut context: TaskContext) -> Result<Flow> {
    let unknown = || violation!("os4run has no privileged instructions but tlbre, and moves to and from MAS registers");
    let index = |spr| MAS_REGISTERS.iter().position(|&known| known == spr);
    let register = match instruction {
        Privileged::ReadSpr { spr, .. } | Privileged::WriteSpr { spr, .. } => index(spr),
        Privileged::ReadTlb => Some(0),
        Privileged::Other => None,
    };
    let Some(register) = register else { return unknown() };
    let soc = soc(os, "MAS registers")?;
    let mas = &mut os.board.supervisor.mas;
    match instruction {
        Privileged::ReadSpr { gpr, .. } => context.gpr[gpr] = mas[register],
        Privileged::WriteSpr { gpr, .. } => mas[register] = context.gpr[gpr],
        _ => {
            let (selector, number) = (mas[0], mas[0] >> 16 & 0xFFF);
            if selector & TLB_SELECTOR != TLB1 {
                return violation!("MAS0 is {selector:#010x}, which does not select TLB1");
            }
            let Some(entry) = soc.tlb_entry(number) else {
                return violation!("there is no entry {number} in a TLB1 of {} entries", soc.tlb_size);
            };
            *mas = [selector, entry.mas1, entry.mas2, entry.mas3, entry.mas7];
        }
    }
    Ok(step_over(os, context))
}

fn step_over(os: &mut Os, context: TaskContext) -> Flow {
    os.cpu.set_context(&TaskContext { ip: context.ip + 4, ..context });
    Flow::Resume
}
