//! Breaks the rule that its argument names, so that each of os4run's checks can be seen to work.
#![no_std]
#![no_main]
#![allow(unsafe_op_in_unsafe_fn, reason = "being unsound is this program's job")]

use core::hint::black_box;

use guests::abi::*;
use guests::*;

program!(main);

unsafe fn main(arguments: &[u8]) -> u32 {
    let name = arguments.trim_ascii();
    if memory(name) || tasks(name) || devices(name) || files(name) || leaks(name) { 0 } else { RETURN_FAIL }
}

unsafe fn freed_block() -> u32 {
    let block = allocate(64, MEMF_SHARED);
    poke(block, 1);
    exec(FreeVec, [block]);
    block
}

#[inline(never)]
fn recurse(depth: u32) -> u32 {
    let frame = black_box([depth; 64]);
    if depth == u32::MAX { 0 } else { recurse(depth + 1) + black_box(frame)[0] }
}

unsafe fn in_child(entry: unsafe extern "C" fn() -> u32, data: u32) -> u32 {
    start_child(entry, data);
    exec(Wait, [SIGF_CHILD])
}

unsafe fn jump(address: u32) -> u32 {
    core::mem::transmute::<usize, extern "C" fn() -> u32>(address as usize)()
}

unsafe fn run_instructions(instructions: [u32; 2]) -> u32 {
    let code = allocate(8, MEMF_EXECUTABLE);
    poke(code, instructions[0]);
    poke(code + 4, instructions[1]);
    jump(code);
    exec(FreeVec, [code])
}

unsafe fn memory(name: &[u8]) -> bool {
    const BLR: u32 = 0x4E80_0020;
    match name {
        b"unknown-slot" => exec(SuperState, []),
        b"unknown-tag" => exec(AllocVecTagList, [16, at(&[NP_Name, 0, TAG_DONE])]),
        b"wild-pointer" => peek(peek(allocate(16, MEMF_SHARED))),
        b"wild-argument" => dos(PutStr, [0xF000_0000]),
        b"use-after-free" => peek(freed_block()),
        b"double-free" => exec(FreeVec, [freed_block()]),
        b"wrong-free" => exec(FreeVec, [exec(AllocMem, [16, MEMF_SHARED])]),
        b"overrun" => peek(allocate(64, MEMF_SHARED) + 64),
        b"small-overrun" => {
            let block = allocate(5, MEMF_SHARED);
            poke(block + 4, 0);
            exec(FreeVec, [block])
        }
        b"write-code" => {
            poke(main as *const () as u32, 0);
            0
        }
        b"stack-overflow" => recurse(0),
        b"illegal-instruction" => run_instructions([0, BLR]),
        // fmr f1,f1
        b"floating-point" => run_instructions([0xFC20_0890, BLR]),
        // li r13,0
        b"clobber" => run_instructions([0x39A0_0000, BLR]),
        b"dropped-interface" => {
            let interface = open_interface(c"dos.library");
            close_interface(interface);
            call(interface, IoErr, [])
        }
        _ => return false,
    };
    true
}

unsafe extern "C" fn read_data() -> u32 {
    peek(child_data())
}

unsafe extern "C" fn wait_for_data() -> u32 {
    exec(Wait, [child_data()])
}

unsafe extern "C" fn use_socket_base() -> u32 {
    call(child_data(), socket, [AF_INET, SOCK_STREAM, 0])
}

unsafe fn tasks(name: &[u8]) -> bool {
    let forbidden = name.starts_with(b"forbid-");
    if forbidden {
        exec(Forbid, []);
    }
    match name {
        b"forbid-wait" => exec(Wait, [SIGBREAKF_CTRL_C]),
        b"forbid-allocate" => allocate(16, MEMF_SHARED),
        b"forbid-dos" => dos(PutStr, [at(c"")]),
        b"find-port" => exec(FindPort, [at(c"REXX")]),
        b"foreign-signal" => in_child(wait_for_data, 1 << exec(AllocSignal, [u32::MAX])),
        b"foreign-socket" => in_child(use_socket_base, open_interface(c"bsdsocket.library")),
        b"private-memory" => {
            let block = allocate(16, MEMF_PRIVATE);
            poke(block, 0);
            in_child(read_data, block)
        }
        b"private-message" => exec(PutMsg, [exec(AllocSysObject, [ASOT_PORT, 0]), allocate(32, MEMF_PRIVATE)]),
        b"stack-message" => exec(PutMsg, [exec(AllocSysObject, [ASOT_PORT, 0]), at_mut(&mut [0u32; 8])]),
        b"dead-task" => {
            let child = start_child(read_data, exec_base());
            exec(Wait, [SIGF_CHILD]);
            exec(Signal, [child, SIGBREAKF_CTRL_C])
        }
        b"relock" => {
            let mutex = exec(AllocSysObject, [ASOT_MUTEX, 0]);
            exec(MutexObtain, [mutex]);
            exec(MutexObtain, [mutex])
        }
        b"long-run" => {
            exec(SetTaskPri, [this_process(), 1]);
            (0..30_000_000).fold(0, |_, turn| black_box(turn))
        }
        _ => return false,
    };
    true
}

unsafe fn devices(name: &[u8]) -> bool {
    match name {
        b"unsent-request" => exec(WaitIO, [open_timer(UNIT_MICROHZ)]),
        b"pending-request" => {
            let request = open_timer(UNIT_MICROHZ);
            set_command(request, TR_ADDREQUEST);
            poke(request + Time, 1000);
            exec(SendIO, [request]);
            exec(FreeSysObject, [ASOT_IOREQUEST, request])
        }
        b"stack-buffer" => {
            let (request, mut buffer) = (open_timer(UNIT_ENTROPY), [0u8; 8]);
            set_command(request, TR_READENTROPY);
            poke(request + io_Data, at_mut(&mut buffer));
            poke(request + io_Length, 8);
            exec(DoIO, [request])
        }
        _ => return false,
    };
    true
}

unsafe fn files(name: &[u8]) -> bool {
    match name {
        b"requester" => dos(Lock, [at(c"Missing:"), SHARED_LOCK]),
        b"shell-requester" => {
            dos(SetProcWindow, [u32::MAX]);
            dos(SystemTagList, [at(c"Dir Missing:"), at(&[SYS_Asynch, 1, SYS_Input, 0, SYS_Output, 0, TAG_DONE])]);
            exec(Wait, [SIGBREAKF_CTRL_C])
        }
        b"close-inherited" => dos(Close, [dos(Output, [])]),
        b"shared-stream" => dos(SystemTagList, [at(c"Echo"), at(&[SYS_Input, dos(Output, []), TAG_DONE])]),
        b"current-dir" => dos(SetCurrentDir, [0]),
        b"path-under-dos-list" => {
            dos(LockDosList, [LDF_READ | LDF_VOLUMES]);
            dos(Lock, [at(c"SYS:"), SHARED_LOCK])
        }
        b"stale-entry" => {
            let context = dos(ObtainDirContext, [at(&[EX_StringNameInput, at(c"SYS:"), TAG_DONE])]);
            let first = dos(ExamineDir, [context]);
            dos(ExamineDir, [context]);
            peek(first + Name)
        }
        _ => return false,
    };
    true
}

unsafe fn leaks(name: &[u8]) -> bool {
    match name {
        b"leak-memory" => allocate(123, MEMF_SHARED),
        b"leak-file" => dos(Open, [at(c"T:leaked"), MODE_NEWFILE]),
        b"leak-lock" => dos(Lock, [at(c"S:"), SHARED_LOCK]),
        b"leak-signal" => exec(AllocSignal, [u32::MAX]),
        b"leak-library" => open_interface(c"bsdsocket.library"),
        b"leak-device" => open_timer(UNIT_MICROHZ),
        b"leak-process" => start_child(wait_for_data, SIGBREAKF_CTRL_C),
        b"leak-mutex" => exec(MutexObtain, [exec(AllocSysObject, [ASOT_MUTEX, 0])]),
        _ => return false,
    };
    true
}
