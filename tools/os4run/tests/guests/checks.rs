//! Every check, tripped.

use crate::rig::{Rig, VIOLATION};

macro_rules! checks {
    ($($name:ident: $report:literal,)*) => {$(
        #[test]
        fn $name() {
            let sin = stringify!($name).replace('_', "-");
            Rig::new().run("", "misbehave", &[&sin]).assert_reports(VIOLATION, $report);
        }
    )*};
}

checks! {
    unknown_slot: "unknown slot: offset 576 of the exec interface",
    unknown_tag: "calling AllocVecTagList: unknown tag 0x800003f4",
    wild_pointer: "a wild pointer",
    wild_argument: "calling PutStr: bad read of 1 bytes at 0xf0000000",
    use_after_free: "freed AllocVec memory of 64 bytes",
    double_free: "double free",
    wrong_free: "expected AllocVec memory",
    overrun: "past the end of AllocVec memory of 64 bytes",
    small_overrun: "something has written to",
    write_code: "read-only section \".text\"",
    stack_overflow: "stack overflow",
    illegal_instruction: "illegal",
    clobber: "without restoring r13",
    dropped_interface: "freed the dos interface",
    forbid_wait: "calling Wait: waiting under Forbid",
    forbid_allocate: "calling AllocVecTagList: waiting under Forbid",
    forbid_dos: "calling PutStr: waiting under Forbid",
    find_port: "FindPort needs Forbid",
    foreign_signal: "wrong process: the signals",
    foreign_socket: "wrong process: this socket base",
    private_memory: "private AllocVec memory",
    private_message: "a message must be in MEMF_SHARED memory",
    stack_message: "a message must be in MEMF_SHARED memory",
    dead_task: "expected a live task",
    relock: "deadlock",
    long_run: "long run above priority 0",
    unsent_request: "never sent",
    pending_request: "still holds an I/O request in progress",
    stack_buffer: "an I/O buffer must be in MEMF_SHARED memory",
    requester: "a requester would open: \"Please insert volume Missing",
    shell_requester: "\"Background CLI\": a requester would open",
    close_inherited: "only the OS may release",
    shared_stream: "one file handle was given for two streams",
    current_dir: "current directory was not restored",
    path_under_dos_list: "unlock the DOS list",
    stale_entry: "freed ExamineData",
    leak_memory: "AllocVec memory of 123 bytes, made at ",
    leak_file: "file handle \"T:leaked\"",
    leak_lock: "lock \"System:S\"",
    leak_signal: "signal 31",
    leak_library: "open library bsdsocket.library",
    leak_device: "open device \"timer.device\"",
    leak_process: "running process \"New Process\"",
    leak_mutex: "still locked at exit",
}

#[test]
fn a_report_names_the_function() {
    let rig = Rig::new();
    rig.run("", "misbehave", &["stack-overflow"]).assert_reports(VIOLATION, "\n    at misbehave::recurse+0x");
    rig.run("", "fault", &[]).assert_reports(VIOLATION, "bad write at 0x00000000, a null pointer");
}

#[test]
fn only_the_a1222_lacks_floating_point() {
    let rig = Rig::new();
    assert_eq!(rig.run("", "misbehave", &["floating-point"]).code, 0);
    rig.run("--machine a1222", "misbehave", &["floating-point"]).assert_reports(VIOLATION, "illegal");
}
