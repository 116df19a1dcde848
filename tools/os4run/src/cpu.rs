//! The PowerPC, in user mode. This is the only file that knows Unicorn.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use amiga_model::BoardModel;
use amiga_model::kernel;
use anyhow::anyhow;
use unicorn_engine::{
    Arch, Context, MemType, Mode, PpcCpuModel, Prot, RegisterPPC, TlbEntry, TlbType, Unicorn, uc_error,
};

use crate::memory::pages::{PAGE, Pages, Rights, SPACE};

const STUBS: u32 = 0x0010_0000;
const STUB_SIZE: u32 = 8;
const STUB_COUNT: u32 = 32 << 10;
const RESERVATION_CLEARER: u32 = STUBS + STUB_COUNT * STUB_SIZE;
const XER_READER: u32 = RESERVATION_CLEARER + STUB_SIZE;
const XER_WRITER: u32 = XER_READER + STUB_SIZE;
const SC: u32 = 0x4400_0002;
const BLR: u32 = 0x4E80_0020;
const STWCX_R0_AT_R1: u32 = 0x7C00_092D;
const MFXER_R0: u32 = 0x7C01_02A6;
const MTXER_R0: u32 = 0x7C01_03A6;
const MSR_USER: u64 = 0x4000;
const MSR_FPU: u64 = 0x2000;
const INTERRUPT_SYSTEM_CALL: u32 = 8;
/// Condition fields 2 to 4.
const PRESERVED_CR: u32 = 0x00FF_F000;
const SOUND: &str = "Unicorn accepts its own registers and contexts";

pub enum Stop {
    /// The instructions allowed have been used.
    Preempted,
    /// The stub with this number was called.
    Stub(u32),
    /// An access was refused. The CPU stands at the instruction, and tells only the page.
    Fault {
        page: u32,
        access: Access,
    },
    IllegalInstruction,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Jump,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Jump => "jump",
        })
    }
}

/// A task's registers.
pub struct Registers(Context);

#[derive(Default)]
struct Meter {
    instructions: u64,
    limit: u64,
    preempted_at: Option<u64>,
    interrupt: Option<u32>,
    refused: Option<(u32, MemType)>,
    /// For a profile: the start and the instructions of each block that has run.
    blocks: Option<Vec<(u32, u32)>>,
}

pub struct Cpu {
    unicorn: Unicorn<'static, Meter>,
    /// After `unicorn`, so that the memory outlives it.
    pages: Rc<Pages>,
}

/// The address of a piece of code that stops the CPU with [`Stop::Stub`].
pub fn stub(number: u32) -> u32 {
    STUBS + number * STUB_SIZE
}

pub fn is_stub(address: u32) -> bool {
    (STUBS..RESERVATION_CLEARER).contains(&address)
}

/// What a register holds when the guest has no right to its value. As a pointer it is wild.
fn junk(register: u32) -> u32 {
    0xFBAD_0001 | register << 8
}

impl Cpu {
    pub fn new(board: BoardModel, pages: Rc<Pages>) -> anyhow::Result<Self> {
        pages.map(STUBS..RESERVATION_CLEARER + PAGE, Rights::Execute, None);
        pages.write(STUBS, &[SC, BLR].map(u32::to_be_bytes).as_flattened().repeat(STUB_COUNT as usize));
        pages.write(
            RESERVATION_CLEARER,
            [STWCX_R0_AT_R1, SC, MFXER_R0, SC, MTXER_R0, SC].map(u32::to_be_bytes).as_flattened(),
        );
        let unicorn = start_unicorn(board, &pages).map_err(|error| anyhow!("cannot start Unicorn: {error:?}"))?;
        Ok(Self { unicorn, pages })
    }

    pub fn instructions(&self) -> u64 {
        self.unicorn.get_data().instructions
    }

    pub fn record_blocks(&mut self) {
        self.unicorn.get_data_mut().blocks = Some(Vec::new());
    }

    /// The instructions that each block of guest code has run since this was last asked.
    pub fn take_blocks(&mut self) -> HashMap<u32, u64> {
        let (blocks, mut sums) = (self.unicorn.get_data_mut().blocks.iter_mut(), HashMap::new());
        for (start, instructions) in blocks.flat_map(|blocks| blocks.drain(..)) {
            if !(RESERVATION_CLEARER..RESERVATION_CLEARER + PAGE).contains(&start) {
                *sums.entry(start).or_default() += u64::from(instructions);
            }
        }
        sums
    }

    /// Runs for about `budget` instructions at most.
    pub fn run(&mut self, budget: u64) -> Stop {
        if self.pages.stale_code.take() {
            self.unicorn.ctl_flush_tb().expect(SOUND);
        }
        if self.pages.stale_rights.take() {
            self.unicorn.ctl_flush_tlb().expect(SOUND);
        }
        let meter = self.unicorn.get_data_mut();
        let (instructions, blocks) = (meter.instructions, meter.blocks.take());
        *meter = Meter { instructions, limit: instructions + budget, blocks, ..Meter::default() };
        let result = self.unicorn.emu_start(self.pc().into(), 0, 0, 0);
        let &Meter { preempted_at, interrupt, refused, .. } = self.unicorn.get_data();
        if let Some(interrupt) = interrupt {
            let at = self.pc().wrapping_sub(4);
            self.set(RegisterPPC::PC, at);
            return match at.checked_sub(STUBS) {
                Some(offset) if interrupt == INTERRUPT_SYSTEM_CALL && at < RESERVATION_CLEARER => {
                    Stop::Stub(offset / STUB_SIZE)
                }
                _ => Stop::IllegalInstruction,
            };
        }
        match (result, refused) {
            (Ok(()), _) => {
                self.set(RegisterPPC::PC, preempted_at.map_or(self.pc(), |at| at as u32));
                Stop::Preempted
            }
            (Err(_), Some((page, MemType::WRITE))) => Stop::Fault { page, access: Access::Write },
            (Err(_), Some((page, MemType::FETCH))) => Stop::Fault { page, access: Access::Jump },
            (Err(_), Some((page, _))) => Stop::Fault { page, access: Access::Read },
            (Err(_), None) => Stop::IllegalInstruction,
        }
    }

    pub fn gpr(&self, number: u32) -> u32 {
        self.get(RegisterPPC::R0 as i32 + number as i32)
    }

    pub fn pc(&self) -> u32 {
        self.get(RegisterPPC::PC)
    }

    pub fn link(&self) -> u32 {
        self.get(RegisterPPC::LR)
    }

    /// Returns from a stub with results in r3 and r4, and junk in every other volatile register.
    pub fn leave_call(&mut self, results: &[u32]) {
        self.set(RegisterPPC::PC, self.link());
        for number in [0].into_iter().chain(3..=12) {
            self.set_gpr(number, junk(number));
        }
        (3..).zip(results).for_each(|(number, &value)| self.set_gpr(number, value));
        self.set(RegisterPPC::CTR, junk(32));
        self.set(RegisterPPC::LR, junk(33));
        self.set(RegisterPPC::CR, self.get(RegisterPPC::CR) ^ !PRESERVED_CR);
    }

    /// Calls a guest function, with junk in every register that is no argument.
    pub fn enter_function(&mut self, entry: u32, arguments: &[u32], stack_pointer: u32, return_to: u32) {
        (0..32).for_each(|number| self.set_gpr(number, junk(number)));
        (3..).zip(arguments).for_each(|(number, &value)| self.set_gpr(number, value));
        self.set_gpr(1, stack_pointer);
        self.set(RegisterPPC::CR, junk(34));
        self.set(RegisterPPC::LR, return_to);
        self.set(RegisterPPC::PC, entry);
    }

    /// A register that the function from [`Self::enter_function`] had to preserve and did not.
    pub fn clobbered_register(&self, stack_pointer: u32) -> Option<String> {
        let expected = |number| if number == 1 { stack_pointer } else { junk(number) };
        let gpr = [1, 2].into_iter().chain(13..32).find(|&number| self.gpr(number) != expected(number));
        let cr = (self.get(RegisterPPC::CR) ^ junk(34)) & PRESERVED_CR != 0;
        gpr.map(|number| format!("r{number}")).or(cr.then(|| "cr2 to cr4".into()))
    }

    pub fn registers(&self) -> Registers {
        Registers(self.unicorn.context_init().expect(SOUND))
    }

    /// Saves a task that is losing the CPU. Like the kernel, this drops its `lwarx` reservation.
    pub fn save(&mut self, registers: &mut Registers) {
        self.run_aside(RESERVATION_CLEARER, self.gpr(0));
        self.unicorn.context_save(&mut registers.0).expect(SOUND);
    }

    pub fn restore(&mut self, registers: &Registers) {
        self.unicorn.context_restore(&registers.0).expect(SOUND);
    }

    pub fn context(&mut self) -> kernel::TaskContext {
        kernel::TaskContext {
            gpr: std::array::from_fn(|number| self.gpr(number as u32)),
            ip: self.pc(),
            msr: kernel::TaskContext::USER_MSR,
            cr: self.get(RegisterPPC::CR),
            // Unicorn's own access to this register misses the carry and overflow bits.
            xer: self.run_aside(XER_READER, 0),
            ctr: self.get(RegisterPPC::CTR),
            lr: self.link(),
        }
    }

    /// Sets all but the machine state.
    pub fn set_context(&mut self, context: &kernel::TaskContext) {
        self.run_aside(XER_WRITER, context.xer);
        (0..).zip(context.gpr).for_each(|(number, value)| self.set_gpr(number, value));
        self.set(RegisterPPC::PC, context.ip & !3);
        self.set(RegisterPPC::CR, context.cr);
        self.set(RegisterPPC::CTR, context.ctr);
        self.set(RegisterPPC::LR, context.lr);
    }

    pub fn saved_context(&mut self, registers: &Registers) -> kernel::TaskContext {
        self.visit(registers, Self::context)
    }

    /// A copy of `registers`, changed to `context`.
    pub fn with_context(&mut self, registers: &Registers, context: &kernel::TaskContext) -> Registers {
        self.visit(registers, |cpu| {
            cpu.set_context(context);
            cpu.registers()
        })
    }

    fn visit<T>(&mut self, registers: &Registers, action: impl FnOnce(&mut Self) -> T) -> T {
        let own = self.registers();
        self.restore(registers);
        let result = action(self);
        self.restore(&own);
        result
    }

    /// Runs one instruction of our own, unseen by the guest. It gets `r0`, and the result is what it leaves there.
    fn run_aside(&mut self, address: u32, r0: u32) -> u32 {
        let kept = [RegisterPPC::PC, RegisterPPC::CR, RegisterPPC::R0].map(|register| (register, self.get(register)));
        let instructions = self.instructions();
        self.set(RegisterPPC::PC, address);
        self.set_gpr(0, r0);
        self.run(1);
        let result = self.gpr(0);
        self.unicorn.get_data_mut().instructions = instructions;
        kept.into_iter().for_each(|(register, value)| self.set(register, value));
        result
    }

    fn set_gpr(&mut self, number: u32, value: u32) {
        self.set(RegisterPPC::R0 as i32 + number as i32, value);
    }

    fn get(&self, register: impl Into<i32>) -> u32 {
        self.unicorn.reg_read(register).expect(SOUND) as u32
    }

    fn set(&mut self, register: impl Into<i32>, value: u32) {
        self.unicorn.reg_write(register, value.into()).expect(SOUND);
    }
}

fn start_unicorn(board: BoardModel, pages: &Rc<Pages>) -> Result<Unicorn<'static, Meter>, uc_error> {
    // Unicorn has no working 460EX and no e5500, so those boards get a G4 like the others.
    let (model, msr) = match board {
        BoardModel::A1222 => (PpcCpuModel::UC_CPU_PPC32_E500V2_V22, MSR_USER),
        _ => (PpcCpuModel::UC_CPU_PPC32_7447A_V1_2, MSR_USER | MSR_FPU),
    };
    let mut unicorn = Unicorn::new_with_data(Arch::PPC, Mode::PPC32 | Mode::BIG_ENDIAN, Meter::default())?;
    unicorn.ctl_set_cpu_model(model as i32)?;
    // Our own page table makes mapping cheap, where each of Unicorn's regions slows all the others down.
    unicorn.ctl_set_tlb_type(TlbType::VIRTUAL)?;
    unicorn.ctl_exits_enable()?;
    // SAFETY: the mapping is `SPACE` bytes long, and `Cpu` keeps it alive for longer than Unicorn.
    unsafe { unicorn.mem_map_ptr(0, SPACE.into(), Prot::ALL, pages.host_pointer().cast())? };
    unicorn.reg_write(RegisterPPC::MSR, msr)?;

    let pages = Rc::clone(pages);
    unicorn.add_tlb_hook(1, 0, move |unicorn, address, access| {
        // Consulted only if the run fails, and then this was the last translation.
        unicorn.get_data_mut().refused = Some((address as u32, access));
        let perms = match pages.translate(address as u32) {
            Rights::None => return None,
            Rights::Read => Prot::READ,
            Rights::Execute => Prot::EXEC,
            Rights::ReadExecute => Prot::READ | Prot::EXEC,
            Rights::ReadWrite => Prot::READ | Prot::WRITE,
            Rights::All => Prot::ALL,
        };
        Some(TlbEntry { paddr: address, perms })
    })?;
    unicorn.add_block_hook(1, 0, |unicorn, address, size| {
        let meter = unicorn.get_data_mut();
        if meter.instructions < meter.limit {
            meter.instructions += u64::from(size / 4);
            if let Some(blocks) = &mut meter.blocks {
                blocks.push((address as u32, size / 4));
            }
        } else {
            meter.preempted_at = Some(address);
            unicorn.emu_stop().expect(SOUND);
        }
    })?;
    unicorn.add_intr_hook(|unicorn, number| {
        unicorn.get_data_mut().interrupt = Some(number);
        unicorn.emu_stop().expect(SOUND);
    })?;
    Ok(unicorn)
}
