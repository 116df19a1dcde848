//! Trap handlers and supervisor mode.

use core::arch::asm;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use guests::*;

use crate::Callback;
use crate::abi::*;

static ARGUMENT: AtomicU32 = AtomicU32::new(0);
/// The address that was refused, or `NO_FAULT`.
static REFUSED: AtomicU32 = AtomicU32::new(0);
static MAS: [AtomicU32; 4] = [const { AtomicU32::new(0) }; _];
const NO_FAULT: u32 = 1;

pub unsafe extern "C" fn step_over(context: u32, _exec: u32, refused: u32) -> u32 {
    poke(refused, peek(context + dar));
    poke(context + ip, peek(context + ip) + 4);
    1
}

pub unsafe fn set_handler(handler: Option<Callback>) {
    let entry = handler.map_or(0, |handler| handler as usize as u32);
    assert_eq!(exec(SetTaskTrap, [TRAPNUM_DATA_SEGMENT_VIOLATION, entry, at(&REFUSED)]), 1);
}

pub unsafe fn supervise(function: unsafe extern "C" fn() -> u32, argument: u32) -> u32 {
    exec(Forbid, []);
    ARGUMENT.store(argument, Relaxed);
    let result = exec(Supervisor, [function as usize as u32]);
    exec(Permit, []);
    result
}

pub unsafe fn load(address: u32) -> u32 {
    let value;
    asm!("lwz {}, 0({})", out(reg) value, in(reg_nonzero) address);
    value
}

unsafe extern "C" fn load_argument() -> u32 {
    load(ARGUMENT.load(Relaxed))
}

unsafe fn try_read(address: u32, supervisor: bool) {
    REFUSED.store(NO_FAULT, Relaxed);
    set_handler(Some(step_over));
    let value = if supervisor { supervise(load_argument, address) } else { load(address) };
    set_handler(None);
    match REFUSED.load(Relaxed) {
        NO_FAULT => say!("{value:x}"),
        refused => say!("trap at {refused:x}"),
    }
}

/// Reads a word at each of some hexadecimal addresses.
pub unsafe fn read(addresses: &[u8], supervisor: bool) {
    for word in str::from_utf8(addresses).unwrap().split(' ') {
        try_read(u32::from_str_radix(word, 16).unwrap(), supervisor);
    }
}

/// A child reads this process's private memory with a handler, and then it is freed.
pub unsafe fn private_memory() {
    unsafe extern "C" fn child() -> u32 {
        set_handler(Some(step_over));
        ARGUMENT.store(load(child_data()), Relaxed);
        0
    }
    let block = allocate(16, MEMF_PRIVATE);
    poke(block, 0x5EC2E7);
    start_child(child, block);
    exec(Wait, [SIGF_CHILD]);
    exec(FreeVec, [block]);
    set_handler(Some(step_over));
    load(block);
    set_handler(None);
    say!("{:x} {}", ARGUMENT.load(Relaxed), REFUSED.load(Relaxed) == block);
}

pub unsafe extern "C" fn read_tlb() -> u32 {
    let (mas1, mas2, mas3, mas7);
    asm!(
        "mtspr 624, {}; isync; .long 0x7C000764; isync",
        "mfspr {}, 625; mfspr {}, 626; mfspr {}, 627; mfspr {}, 944",
        in(reg) ARGUMENT.load(Relaxed), out(reg) mas1, out(reg) mas2, out(reg) mas3, out(reg) mas7,
    );
    MAS.iter().zip([mas1, mas2, mas3, mas7]).for_each(|(place, value)| place.store(value, Relaxed));
    0
}

pub unsafe fn tlb(index: u32) {
    supervise(read_tlb, 0x1000_0000 | index << 16);
    say!("{:x?}", MAS.each_ref().map(|value| value.load(Relaxed)));
}
