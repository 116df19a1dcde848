//! `fault [write|read|illegal|jump] [HEXADDRESS] [after N ticks]` crashes, by default with a write to address 0.
//!
//! It first prints what the instruction pointer will be. That is the symbol `fault_at_write`, `fault_at_read` or
//! `fault_at_illegal` in `fault_inner`, or the address itself for a jump.
#![no_std]
#![no_main]

use core::hint::black_box;

use guests::abi::*;
use guests::*;

program!(main);

const KINDS: [&str; 4] = ["write", "read", "illegal", "jump"];

// At the fault r3 holds the kind's number, r4 the address, and r5 a mark. `tlbre` serves as the illegal instruction,
// since no CPU runs it in user mode.
core::arch::global_asm!(
    ".section .text.fault_inner, \"ax\"",
    ".globl fault_inner, fault_at_write, fault_at_read, fault_at_illegal",
    ".type fault_inner, @function",
    ".p2align 2",
    "fault_inner:",
    "mflr 0; stw 0, 4(1); stwu 1, -16(1)",
    "li 5, 0x1234",
    "cmpwi 3, 1; beq 4f",
    "cmpwi 3, 2; beq 5f",
    "bgt 2f",
    "fault_at_write: stw 5, 0(4); b 3f",
    "4: fault_at_read: lwz 5, 0(4); b 3f",
    "5: fault_at_illegal: .long 0x7C000764; b 3f",
    "2: mtctr 4; bctrl",
    "3: addi 1, 1, 16; lwz 0, 4(1); mtlr 0; blr",
    ".size fault_inner, . - fault_inner",
);

unsafe extern "C" {
    fn fault_inner(kind: usize, address: u32) -> u32;
    static fault_at_write: u32;
    static fault_at_read: u32;
    static fault_at_illegal: u32;
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn fault_middle(kind: usize, address: u32) -> u32 {
    // SAFETY: none; the crash is the point.
    black_box(unsafe { fault_inner(kind, address) })
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn fault_outer(kind: usize, address: u32) -> u32 {
    // SAFETY: none; the crash is the point.
    black_box(unsafe { fault_middle(kind, address) })
}

/// The kind's number, the address and the delay.
fn parse(arguments: &[u8]) -> Option<(usize, u32, u32)> {
    let (mut kind, mut address, mut ticks) = (0, 0, 0);
    let mut words = str::from_utf8(arguments).ok()?.split_ascii_whitespace();
    while let Some(word) = words.next() {
        match (word, KINDS.iter().position(|&known| known == word)) {
            (_, Some(number)) => kind = number,
            ("after", _) => ticks = words.next()?.parse().ok()?,
            ("ticks", _) => {}
            _ => address = u32::from_str_radix(word.trim_start_matches("0x"), 16).ok()?,
        }
    }
    Some((kind, address, ticks))
}

unsafe fn main(arguments: &[u8]) -> u32 {
    // SAFETY: DOS is open. The last call is meant to crash.
    unsafe {
        let Some((kind, address, ticks)) = parse(arguments) else {
            say!("usage: fault [write|read|illegal|jump] [HEXADDRESS] [after N ticks]");
            return RETURN_FAIL;
        };
        let places = [at(&fault_at_write), at(&fault_at_read), at(&fault_at_illegal), address];
        say!("faulting at {:#010x}", places[kind]);
        if ticks != 0 {
            dos(Delay, [ticks]);
        }
        fault_outer(kind, address);
        0
    }
}
