//! Uses the debugging calls and the board's hardware. Its first word names a part to use correctly, or a rule to break.
#![no_std]
#![no_main]
#![allow(unsafe_op_in_unsafe_fn, reason = "nearly every line is an OS call or a raw access")]

mod abi;
mod buses;
mod hooks;
mod mistakes;
mod tasks;
mod traps;

use abi::*;
use guests::*;

program!(main);

unsafe fn main(arguments: &'static [u8]) -> u32 {
    let mut words = arguments.trim_ascii().splitn(2, |&byte| byte == b' ');
    let (part, rest) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    dos(SetProcWindow, [u32::MAX]);
    let debug = exec(GetInterface, [exec_base(), at(c"debug"), 1, 0]);
    match part {
        b"crash" => hooks::watch_crash(debug, rest),
        b"events" => hooks::count_events(debug),
        b"repair" => hooks::repair(debug),
        b"restart" => hooks::restart_crashed(debug),
        b"handled" => hooks::handled_trap(debug),
        b"tasks" => tasks::list(),
        b"sample" => tasks::sample(debug),
        b"read" => traps::read(rest, false),
        b"supervisor-read" => traps::read(rest, true),
        b"private" => traps::private_memory(),
        b"tlb" => traps::tlb(number(rest)),
        b"board" => buses::board(),
        b"pci" => buses::pci(),
        b"i2c" => buses::i2c(),
        b"counters" => buses::counters(),
        b"mcu" => buses::mcu(rest),
        b"reboot" => reboot(),
        b"log" => log(),
        _ => mistakes::make(debug, part),
    }
    exec(DropInterface, [debug]);
    0
}

unsafe fn reboot() {
    for name in [c"Work:flushed", c"Work:unflushed"] {
        dos(FlushVolume, [at(c"Work:")]);
        dos(Close, [dos(Open, [at(name), MODE_NEWFILE])]);
    }
    allocate(64, MEMF_SHARED);
    exec(ColdReboot, []);
}

unsafe fn log() {
    call_varargs(exec_interface(), DebugPrintF, [at(c"alert %lx\n")], [peek(exec_base() + LastAlert), 0, 0, 0]);
    dos(SystemTagList, [at(c"C:DumpDebugBuffer"), 0]);
}

unsafe fn byte(address: u32) -> u8 {
    (address as usize as *const u8).read_volatile()
}

unsafe fn set_byte(address: u32, value: u32) {
    (address as usize as *mut u8).write_volatile(value as u8);
}

unsafe fn string(address: u32) -> &'static str {
    if address == 0 { "-" } else { str::from_utf8(text(address)).unwrap_or("?") }
}

type Callback = unsafe extern "C" fn(u32, u32, u32) -> u32;

unsafe fn new_hook(entry: Callback, data: u32) -> u32 {
    exec(AllocSysObject, [ASOT_HOOK, at(&[ASOHOOK_Entry, entry as usize as u32, ASOHOOK_Data, data, TAG_DONE])])
}
