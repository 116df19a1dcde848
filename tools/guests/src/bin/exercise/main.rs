//! Uses a part of the OS correctly and checks the answers. Its first word names the part.
#![no_std]
#![no_main]
#![allow(unsafe_op_in_unsafe_fn, reason = "nearly every line is an OS call, made as the SDK documents it")]

mod files;
mod network;
mod tasks;

use guests::abi::*;
use guests::*;

program!(main);

unsafe fn main(arguments: &'static [u8]) -> u32 {
    let mut words = arguments.trim_ascii().splitn(2, |&byte| byte == b' ');
    let (part, rest) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    dos(SetProcWindow, [u32::MAX]);
    match part {
        b"workbench" => return 7,
        b"system" => return dos(SystemTagList, [at(rest), 0]),
        b"memory" => memory(),
        b"print" => formats(),
        b"checksum" => say!("{:08x}", checksum(number(rest))),
        b"files" => files::files(),
        b"lists" => files::lists(),
        b"replace" => files::replace(),
        b"echo" => network::echo(),
        b"sockets" => network::sockets(),
        b"threads" => tasks::threads(),
        b"timer" => tasks::timer(),
        b"job" => tasks::job(rest),
        _ => return read_args(),
    }
    0
}

unsafe fn memory() {
    let before = exec(AvailMem, [MEMF_ANY]);
    let fresh = allocate(8, MEMF_PRIVATE);
    let more = [AVT_ClearWithValue, 1, AVT_Alignment, 8192, TAG_DONE];
    let filled = exec(AllocVecTagList, [8, at(&[TAG_IGNORE, 9, TAG_SKIP, 1, NP_Name, 0, TAG_MORE, at(&more)])]);
    say!("{:08X} {:08X} {}", peek(fresh), peek(filled), filled % 8192);
    exec(FreeVec, [fresh]);
    exec(FreeVec, [filled]);
    assert_eq!(exec(AvailMem, [MEMF_ANY]), before);
    assert_eq!(allocate(before + 1, MEMF_SHARED), 0);
    // More blocks than the address space holds at once.
    for _ in 0..3000 {
        let block = allocate(1 << 20, MEMF_SHARED);
        assert_eq!(peek(block), 0xABAD_CAFE);
        poke(block, 0);
        exec(FreeVec, [block]);
    }
    say!("{} MiB", exec(AvailMem, [MEMF_TOTAL]) >> 20);
}

unsafe fn formats() {
    call_varargs(dos_interface(), Printf, [at(c"%-4s|%03ld|%lx|%d\n")], [at(c"ab"), -7i32 as u32, 255, 5 << 16]);
    call_varargs(exec_interface(), DebugPrintF, [at(c"debug %s %d %x\n")], [at(c"text"), 70_000, 255, 0]);
    dos(PrintFault, [ERROR_OBJECT_NOT_FOUND, at(c"header")]);
}

/// Uses carries and memory, so that a faulty pre-emption changes the result.
fn checksum(rounds: u32) -> u32 {
    (0..rounds).fold(1u64, |sum, round| {
        core::hint::black_box(sum).wrapping_mul(0x1_0000_01B3).wrapping_add(round.into()).rotate_left(7)
    }) as u32
}

unsafe fn read_args() -> u32 {
    let mut values = [0u32; 3];
    let parsed = dos(ReadArgs, [at(c"--port=PORT/K/N,QUIET/S,NAMES/M"), at_mut(&mut values), 0]);
    if parsed == 0 {
        dos(PrintFault, [dos(IoErr, []), 0]);
        return RETURN_FAIL;
    }
    let [port, quiet, names] = values;
    say!("port={} quiet={}", if port == 0 { 0 } else { peek(port) }, quiet != 0);
    for name in (names..).step_by(4).take_while(|&entry| names != 0 && peek(entry) != 0) {
        say!("{}", text(peek(name)).escape_ascii());
    }
    dos(FreeArgs, [parsed]);
    0
}
