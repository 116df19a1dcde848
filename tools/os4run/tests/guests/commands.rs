//! Programs that the shell starts.

use std::fs;

use crate::rig::{Rig, Running};

/// Runs a script as a background job.
fn job(rig: &Rig, flags: &str, script: &str) -> Running {
    fs::write(rig.path("System/script"), script).unwrap();
    rig.exercise(flags, "job Execute SYS:script")
}

#[test]
fn a_synchronous_command_shares_the_console_and_gives_its_code() {
    let rig = Rig::new();
    assert_eq!(rig.exercise("", "system cat").input("typed\n").finish().success(), "typed\n");
    assert_eq!(rig.exercise("", "system exitcode 7").finish().code, 7);
}

#[test]
fn a_job_gets_its_priority_stack_and_directory() {
    let rig = Rig::new();
    let output = job(&rig, "", "whoami\nStack 200000\nCD T:\nEcho \"`whoami`\"\nexitcode 5").finish().success();
    assert_eq!(output, "priority=-2 stack=100000 cwd=Work:\npriority=-2 stack=200000 cwd=RAM Disk:T\nended 5 212\n");
}

#[test]
fn a_break_reaches_a_program_and_the_shell() {
    let rig = Rig::new();
    let running = job(&rig, "", "spin");
    assert_eq!(running.line(), "spinning");
    assert_eq!(running.interrupt().finish().success(), "ended 5 304\n");
    for waiting in ["Wait 1000", "Type SER:", "Lab again\nSkip again BACK"] {
        let running = job(&rig, "", &format!("Echo started\n{waiting}"));
        assert_eq!(running.line(), "started");
        assert_eq!(running.interrupt().finish().success(), "***Break\nended 10 304\n");
    }
}

#[test]
fn a_pipe_connects_two_shells() {
    let rig = Rig::new();
    assert_eq!(job(&rig, "", "Run Echo >PIPE:p through\ncat <PIPE:p").finish().success(), "through\nended 0 0\n");
}

#[test]
fn a_file_that_cannot_run_is_refused() {
    let rig = Rig::new();
    let refusal = "copied: file is not executable\nended 10 305\n";
    assert_eq!(job(&rig, "", "Type C:hello TO copied\ncopied").finish().success(), refusal);
    fs::write(rig.path("Work/broken"), b"\x7fELF").unwrap();
    assert_eq!(job(&rig, "", "broken").finish().out, refusal.replace("copied", "broken"));
}

#[test]
fn a_crash_suspends_only_that_process() {
    let rig = Rig::new();
    let running = job(&rig, "", "Run fault\nEcho alive");
    assert!(running.debug_line().contains("crash in process 4 \"fault\": bad write"));
    let run = running.finish();
    assert_eq!((run.code, &run.out[..]), (0, "alive\nended 0 0\n"));
}

#[test]
fn a_leak_is_blamed_on_the_command() {
    let rig = Rig::new();
    job(&rig, "", "misbehave leak-memory").finish().assert_reports(0, "command \"misbehave\": 1 leaked at exit");
    job(&rig, "", "misbehave leak-mutex").finish().assert_reports(0, "command \"misbehave\": still locked at exit");
}

#[test]
fn memory_that_a_command_holds_is_not_the_main_programs() {
    let rig = Rig::new();
    let running = job(&rig, "--stats stats", "hog 16");
    assert_eq!(running.line(), "held");
    assert_eq!(running.interrupt().finish().success(), "ended 0 0\n");
    let stats = fs::read_to_string(rig.path("stats")).unwrap();
    let peak: u64 = stats.split_once("\"peak_memory\": ").unwrap().1.split_once(',').unwrap().0.parse().unwrap();
    assert!((65_536..1 << 20).contains(&peak), "{peak}");
}
