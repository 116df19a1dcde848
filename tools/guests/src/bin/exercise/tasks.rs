//! Processes, locks, timers and commands.

use core::sync::atomic::{AtomicU32, Ordering::SeqCst};

use guests::abi::*;
use guests::*;

const WORKERS: u32 = 3;
const ROUNDS: u32 = 20_000;

static ATOMIC: AtomicU32 = AtomicU32::new(0);
static GUARDED: AtomicU32 = AtomicU32::new(0);
static RACY: AtomicU32 = AtomicU32::new(0);
static JOB_ID: AtomicU32 = AtomicU32::new(0);

fn add_in_two_steps(counter: &AtomicU32) {
    let seen = counter.load(SeqCst);
    for turn in 0..8 {
        core::hint::black_box(turn);
    }
    counter.store(seen + 1, SeqCst);
}

unsafe extern "C" fn count() -> u32 {
    let mutex = child_data();
    for _ in 0..ROUNDS {
        ATOMIC.fetch_add(1, SeqCst);
        add_in_two_steps(&RACY);
    }
    for _ in 0..ROUNDS / 10 {
        exec(MutexObtain, [mutex]);
        add_in_two_steps(&GUARDED);
        exec(MutexRelease, [mutex]);
    }
    9
}

unsafe fn death_message(port: u32) -> u32 {
    exec(AllocSysObject, [ASOT_MESSAGE, at(&[ASOMSG_Size, DeathMessage_SIZE, ASOMSG_ReplyPort, port, TAG_DONE])])
}

/// Returns the code and `IoErr` of the next process to end.
unsafe fn await_death(port: u32) -> (u32, u32) {
    exec(WaitPort, [port]);
    let message = exec(GetMsg, [port]);
    let results = (peek(message + dm_ReturnCode), peek(message + dm_Result2));
    exec(FreeSysObject, [ASOT_MESSAGE, message]);
    results
}

/// Prints how many additions the unguarded counter has kept.
pub unsafe fn threads() {
    let (mutex, port) = (exec(AllocSysObject, [ASOT_MUTEX, 0]), exec(AllocSysObject, [ASOT_PORT, 0]));
    for _ in 0..WORKERS {
        let tags = [
            NP_Entry,
            count as *const () as u32,
            NP_UserData,
            mutex,
            NP_NotifyOnDeathMessage,
            death_message(port),
            TAG_DONE,
        ];
        dos(CreateNewProc, [at(&tags)]);
    }
    for _ in 0..WORKERS {
        assert_eq!(await_death(port).0, 9);
    }
    assert_eq!((ATOMIC.load(SeqCst), GUARDED.load(SeqCst)), (WORKERS * ROUNDS, WORKERS * ROUNDS / 10));
    say!("{}", RACY.load(SeqCst));
    exec(FreeSysObject, [ASOT_MUTEX, mutex]);
    exec(FreeSysObject, [ASOT_PORT, port]);
}

pub unsafe fn timer() {
    let request = open_timer(UNIT_MICROHZ);
    set_command(request, TR_ADDREQUEST);
    poke(request + Time + Microseconds, 2000);
    assert_eq!(exec(DoIO, [request]), 0);
    poke(request + Time, 1000);
    exec(SendIO, [request]);
    assert_eq!(exec(CheckIO, [request]), 0);
    exec(AbortIO, [request]);
    assert_eq!(exec(WaitIO, [request]), IOERR_ABORTED);
    let signal = 1 << (peek(peek(request + mn_ReplyPort) + mp_SigBit) >> 24);
    assert_ne!(exec(SetSignal, [0, 0]) & signal, 0);
    let (interface, mut time) = (exec(GetInterface, [peek(request + io_Device), at(c"main"), 1, 0]), [0u32; 2]);
    call(interface, GetSysTime, [at_mut(&mut time)]);
    assert_ne!(time[0], 0);
    exec(DropInterface, [interface]);
    close_timer(request);

    let (request, buffer) = (open_timer(UNIT_ENTROPY), allocate(256, MEMF_SHARED));
    set_command(request, TR_READENTROPY);
    poke(request + io_Data, buffer);
    poke(request + io_Length, 256);
    assert_eq!(exec(DoIO, [request]), 0);
    assert!((1..256).contains(&peek(request + io_Actual)));
    exec(FreeVec, [buffer]);
    close_timer(request);
}

unsafe extern "C" fn enter_job(window: u32) {
    poke(this_process() + pr_WindowPtr, window);
    JOB_ID.store(peek(this_process() + pr_ProcessID), SeqCst);
}

unsafe extern "C" fn break_job(_hook: u32, id: u32, process: u32) -> u32 {
    let found = peek(process + pr_ProcessID) == id;
    if found {
        exec(Signal, [process, SIGBREAKF_CTRL_C]);
    }
    found.into()
}

/// Runs a command in the background as a server would, prints what it prints, and passes CTRL-C on to it.
pub unsafe fn job(command: &[u8]) {
    let port = exec(AllocSysObject, [ASOT_PORT, 0]);
    let output = dos(Open, [at(c"T:job"), MODE_READWRITE]);
    let tags = [
        [SYS_Asynch, 1],
        [SYS_Input, 0],
        [SYS_Output, output],
        [NP_Priority, -2i32 as u32],
        [NP_StackSize, 100_000],
        [NP_CurrentDir, dos(Lock, [at(c"Work:"), SHARED_LOCK])],
        [NP_EntryCode, enter_job as *const () as u32],
        [NP_EntryData, u32::MAX],
        [NP_NotifyOnDeathMessage, death_message(port)],
        [TAG_DONE, 0],
    ];
    assert_eq!(dos(SystemTagList, [at(command), at(&tags)]), 0);
    let (reader, mut buffer) = (dos(Open, [at(c"T:job"), MODE_OLDFILE]), [0u8; 4096]);
    let signal = 1 << (peek(port + mp_SigBit) >> 24);
    let mut ended = false;
    while !ended {
        dos(Delay, [1]);
        ended = dos(CheckSignal, [signal]) != 0;
        let count = dos(Read, [reader, at_mut(&mut buffer), 4096]);
        write(&buffer[..count as usize]);
        if dos(CheckSignal, [SIGBREAKF_CTRL_C]) != 0 {
            dos(ProcessScan, [at(&[0, 0, break_job as *const () as u32, 0, 0]), JOB_ID.load(SeqCst), 0]);
        }
    }
    let (code, error) = await_death(port);
    say!("ended {code} {error}");
    dos(Close, [reader]);
    exec(FreeSysObject, [ASOT_PORT, port]);
}
