//! Which instructions run on every CPU that AmigaOS 4 does, from the G3 to the e500v2.

use powerpc::{Argument, Extensions, GPR, Ins, Opcode};

const FULL_SYNC: u32 = 0x7c00_04ac;
const ONE_FIELD_BIT: u32 = 1 << 20;
/// Only the e500 and the e5500 have it, so it is for `Supervisor` on those, like the MAS registers.
const TLBRE: u32 = 0x7c00_0764;
/// XER, LR and CTR, then MAS0 to MAS3 and MAS7.
const SPECIAL_REGISTERS: [u32; 8] = [1, 8, 9, 624, 625, 626, 627, 944];

/// Why this instruction may not be in our executables.
pub fn objection(word: u32) -> Option<String> {
    let instruction = Ins::new(word, Extensions::none());
    let parsed = instruction.basic();
    let reason = match instruction.op {
        _ if word == TLBRE => return None,
        // Covers AltiVec, SPE, isel, popcntb and the 64-bit set.
        Opcode::Illegal => return Some(format!("{word:#010x} is no base 32-bit instruction")),
        Opcode::Sync if word != FULL_SYNC => "is lwsync, which traps on the e500",
        Opcode::Mfspr | Opcode::Mtspr if !SPECIAL_REGISTERS.contains(&(word >> 16 & 31 | (word >> 11 & 31) << 5)) => {
            "uses a special register that is privileged or differs between cores"
        }
        Opcode::Dcbi
        | Opcode::Mfmsr
        | Opcode::Mtmsr
        | Opcode::Mfsr
        | Opcode::Mfsrin
        | Opcode::Mtsr
        | Opcode::Mtsrin
        | Opcode::Rfi
        | Opcode::Tlbie
        | Opcode::Tlbsync => "is privileged",
        Opcode::Lswi | Opcode::Lswx | Opcode::Stswi | Opcode::Stswx => "is absent on the e500",
        Opcode::Mcrxr | Opcode::Mftb | Opcode::Dcbz => "differs between cores",
        Opcode::Mfcr | Opcode::Mtcrf if word & ONE_FIELD_BIT != 0 => "is the one-field form, absent on older cores",
        _ if matches!(word >> 26, 59 | 63) || parsed.args_iter().any(|it| matches!(it, Argument::FPR(_))) => {
            "is floating point, which the e500v2 lacks"
        }
        _ if parsed.args_iter().any(|it| matches!(it, Argument::GPR(GPR(2 | 13)))) => {
            "uses r2 or r13, which belong to the caller"
        }
        _ => return None,
    };
    Some(format!("`{parsed}` {reason}"))
}

#[cfg(test)]
mod tests {
    use super::objection;

    #[test]
    fn base_integer_instructions_pass() {
        for (name, word) in [("blr", 0x4e80_0020), ("sync", 0x7c00_04ac), ("lwarx", 0x7c60_2028), ("mfcr", 0x7d80_0026)]
        {
            assert_eq!(objection(word), None, "{name}");
        }
    }

    #[test]
    fn only_the_privileged_instructions_that_read_the_tlb_pass() {
        let (mtspr_mas0, mfspr_mas7, tlbre, isync) = (0x7c70_9ba6, 0x7c70_eaa6, 0x7c00_0764, 0x4c00_012c);
        assert_eq!([mtspr_mas0, mfspr_mas7, tlbre, isync].map(objection), [const { None }; 4]);
        let (mfspr_mas4, mfpvr, tlbwe, mtmsr, rfi) = (0x7c74_9aa6, 0x7c7f_42a6, 0x7c00_07a4, 0x7c60_0124, 0x4c00_0064);
        for word in [mfspr_mas4, mfpvr, tlbwe, mtmsr, rfi] {
            assert!(objection(word).is_some(), "{word:#x}");
        }
    }

    #[test]
    fn instructions_that_some_core_lacks_are_refused() {
        let refused = [
            ("lwsync", 0x7c20_04ac),
            ("lfd", 0xc823_0000),
            ("fadd", 0xfc21_102a),
            ("lswi", 0x7ca3_24aa),
            ("vaddubm", 0x1000_0000),
            ("isel", 0x7c64_281e),
            ("popcntb", 0x7c63_00f4),
            ("mfocrf", 0x7c78_0026),
            ("ld", 0xe864_0000),
            ("dcbz", 0x7c00_1fec),
            ("lwz r3,0(r13)", 0x806d_0000),
            ("li r2,0", 0x3840_0000),
        ];
        for (name, word) in refused {
            assert!(objection(word).is_some(), "{name}");
        }
    }
}
