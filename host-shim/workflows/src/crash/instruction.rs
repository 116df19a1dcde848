//! Decodes PowerPC loads, stores and calls, which is all that a crash report needs.

/// One 32-bit PowerPC instruction word.
#[derive(Clone, Copy)]
pub struct Instruction(pub u32);

/// A load or a store.
pub struct MemoryAccess {
    pub is_write: bool,
    /// The address accessed. `None` if it depends on a register that is not known.
    pub address: Option<u32>,
}

/// The extended opcodes, under opcode 31, of the loads that add two registers, such as `lwzx`.
const INDEXED_LOADS: [u32; 15] = [20, 23, 55, 87, 119, 279, 311, 343, 375, 534, 535, 567, 599, 631, 790];
/// The same for stores, such as `stwx`.
const INDEXED_STORES: [u32; 14] = [150, 151, 183, 215, 247, 407, 439, 662, 663, 695, 727, 759, 918, 983];

impl Instruction {
    pub fn opcode(self) -> u32 {
        self.0 >> 26
    }

    fn extended_opcode(self) -> u32 {
        (self.0 >> 1) & 0x3ff
    }

    /// Decodes a load or a store, given the general registers that are known. `None` for any other instruction.
    pub fn access(self, gpr: &[u32]) -> Option<MemoryAccess> {
        // The base register rA is 16 bits up in the word, and the index register rB 11. A base of r0 means zero.
        let register = |shift: u32| gpr.get((self.0 >> shift) as usize & 31).copied();
        let base = if (self.0 >> 16) & 31 == 0 { Some(0) } else { register(16) };
        let displacement = Some(self.0 as i16 as u32);
        let (is_write, offset) = match self.opcode() {
            32..=35 | 40..=43 | 46 | 48..=51 => (false, displacement),
            36..=39 | 44 | 45 | 47 | 52..=55 => (true, displacement),
            31 if INDEXED_LOADS.contains(&self.extended_opcode()) => (false, register(11)),
            31 if INDEXED_STORES.contains(&self.extended_opcode()) => (true, register(11)),
            _ => return None,
        };
        Some(MemoryAccess { is_write, address: base.zip(offset).map(|(base, offset)| base.wrapping_add(offset)) })
    }

    /// Whether it has room for part of an address: `addi`, `addis`, `ori`, a branch, a load or a store.
    pub fn may_hold_address(self) -> bool {
        matches!(self.opcode(), 14 | 15 | 18 | 24 | 32..=55)
    }

    /// Whether it is a branch that sets the link register.
    pub fn is_call(self) -> bool {
        // `bc` and `b`, or `bclr` and `bcctr`. The lowest bit is the link flag.
        let is_branch = matches!((self.opcode(), self.extended_opcode()), (16 | 18, _) | (19, 16 | 528));
        is_branch && self.0 & 1 == 1
    }

    /// The target of a `bl` at this address. `None` for any other instruction.
    pub fn callee(self, address: u32) -> Option<u32> {
        // The shifts extend the sign of the 26-bit displacement.
        let distance = ((self.0 & 0x03ff_fffc) << 6) as i32 >> 6;
        (self.opcode() == 18 && self.0 & 3 == 1).then(|| address.wrapping_add_signed(distance))
    }
}
