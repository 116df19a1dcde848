//! As much decoding of PowerPC instructions as it takes to explain an exception.

use amiga_model::kernel::TaskContext;

use crate::memory::Memory;

const TWI: u32 = 3;
/// The primary opcodes whose operation is in the low bits.
const BRANCH_UNIT: u32 = 19;
const EXTENDED: u32 = 31;
const LWZ: u32 = 32;
const LWZU: u32 = 33;

const TW: u32 = 4;
const LWZX: u32 = 23;
const LWZUX: u32 = 55;
const MFSPR: u32 = 339;
const MTSPR: u32 = 467;
const TLBRE: u32 = 946;
/// `mfmsr`, `wrtee`, `mtmsr`, `wrteei`, `mtsr`, `mtsrin`, `tlbie`, `tlbia`, `dcbi`, `tlbsync`, `mfsr`, `mfsrin`,
/// `tlbivax`, `tlbsx` and `tlbwe`.
const OTHER_PRIVILEGED: [u32; 15] = [83, 131, 146, 163, 210, 242, 306, 370, 470, 566, 595, 659, 786, 914, 978];
const RFI: u32 = 50;
/// Set in the number of each special register that user mode may not use.
const PRIVILEGED_SPR: u32 = 0x10;

#[derive(Clone, Copy)]
pub struct Instruction(u32);

#[derive(Clone, Copy)]
pub enum Privileged {
    ReadSpr { spr: u32, gpr: usize },
    WriteSpr { spr: u32, gpr: usize },
    ReadTlb,
    Other,
}

/// A load of 32 bits.
pub struct WordLoad {
    pub target: usize,
    /// The register that gets the address.
    pub updated: Option<usize>,
}

impl Instruction {
    /// The instruction that the CPU has just fetched from `address`.
    pub fn at(memory: &Memory, address: u32) -> Self {
        let mut bytes = [0; 4];
        if memory.pages.is_mapped(address) {
            memory.pages.read(address & !3, &mut bytes);
        }
        Self(u32::from_be_bytes(bytes))
    }

    fn operation(self) -> (u32, u32) {
        (self.0 >> 26, self.0 >> 1 & 0x3FF)
    }

    /// Its three register fields, from the left.
    fn registers(self) -> [usize; 3] {
        [21, 16, 11].map(|shift| (self.0 >> shift & 31) as usize)
    }

    /// The first address that a load or store uses.
    pub fn effective_address(self, context: &TaskContext) -> u32 {
        let [_, base, index] = self.registers();
        let offset = if self.operation().0 == EXTENDED { context.gpr[index] } else { self.0 as i16 as u32 };
        offset.wrapping_add(if base == 0 { 0 } else { context.gpr[base] })
    }

    pub fn word_load(self) -> Option<WordLoad> {
        let [target, base, _] = self.registers();
        match self.operation() {
            (LWZ, _) | (EXTENDED, LWZX) => Some(WordLoad { target, updated: None }),
            (LWZU, _) | (EXTENDED, LWZUX) => Some(WordLoad { target, updated: Some(base) }),
            _ => None,
        }
    }

    pub fn is_trap(self) -> bool {
        matches!(self.operation(), (TWI, _) | (EXTENDED, TW))
    }

    pub fn privileged(self) -> Option<Privileged> {
        let [gpr, low, high] = self.registers();
        let spr = (high << 5 | low) as u32;
        match self.operation() {
            (EXTENDED, MFSPR) if spr & PRIVILEGED_SPR != 0 => Some(Privileged::ReadSpr { spr, gpr }),
            (EXTENDED, MTSPR) if spr & PRIVILEGED_SPR != 0 => Some(Privileged::WriteSpr { spr, gpr }),
            (EXTENDED, TLBRE) => Some(Privileged::ReadTlb),
            (EXTENDED, other) if OTHER_PRIVILEGED.contains(&other) => Some(Privileged::Other),
            (BRANCH_UNIT, RFI) => Some(Privileged::Other),
            _ => None,
        }
    }
}
