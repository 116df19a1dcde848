//! OS calls that are made correctly, and the OS's bad habits.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::rig::{Rig, TIMEOUT};

fn exercise(flags: &str, line: &str) -> String {
    Rig::new().exercise(flags, line).finish().success()
}

#[test]
fn fresh_memory_is_not_zero_and_can_run_out() {
    assert_eq!(exercise("--memory 8", "memory"), "ABADCAFE 01010101 0\n8 MiB\n");
}

#[test]
fn varargs_come_from_the_stack() {
    let run = Rig::new().exercise("", "print").finish();
    assert_eq!((&run.out[..], &run.err[..]), ("ab  |-07|FF|5\nheader: object not found\n", "debug text 70000 ff\n"));
}

#[test]
fn files_are_exclusive_and_new_ones_may_not_execute() {
    assert_eq!(exercise("", "files"), "Link 0\nFile 1\n");
}

#[test]
fn system_lists_can_be_walked() {
    let output = exercise("", "lists");
    for line in ["RAM Disk:", "Work:", "SYS:", "LIBS:+", "exec.library 54.57", "version.library 53.18"] {
        assert!(output.lines().any(|listed| listed == line), "{line} is not in {output}");
    }
}

#[test]
fn arguments_are_read_and_asked_for() {
    let rig = Rig::new();
    assert_eq!(rig.run("", "exercise", &["--port", "12", "a b", "quiet"]).success(), "port=12 quiet=true\na b\n");
    assert_eq!(rig.run("", "exercise", &["PORT=x"]).out, "bad number\n");
    let asked = rig.exercise("", "?").input("port 3\n").finish().success();
    assert_eq!(asked, "--port=PORT/K/N,QUIET/S,NAMES/M: port=3 quiet=false\n");
}

#[test]
fn timers_and_entropy() {
    assert_eq!(exercise("", "timer"), "");
}

#[test]
fn the_seed_decides_where_tasks_are_preempted() {
    let kept = |seed| exercise(&format!("--seed {seed}"), "threads");
    assert!((1..=4).map(kept).collect::<BTreeSet<_>>().len() > 1);
    assert_eq!(exercise("--machine a1222 --seed 1", "threads"), kept(1));
}

#[test]
fn sockets_follow_bsd() {
    assert_eq!(exercise("", "sockets"), "localhost\n");
    assert_eq!(exercise("--network-after 100000000", "sockets"), "no network\n");
}

#[test]
fn a_server_answers_with_short_sends_while_a_task_spins() {
    let rig = Rig::new();
    let server = rig.exercise("--network-after 50", "echo");
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, server.line().parse().unwrap())).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    for round in 0..40u8 {
        let (sent, mut received) = (std::array::from_fn(|at| (at as u8).wrapping_add(round)), [0; 3000]);
        stream.write_all(&sent).unwrap();
        stream.read_exact(&mut received).unwrap();
        assert_eq!(received, sent);
    }
    drop(stream);
    assert_eq!(server.interrupt().finish().success(), "");
}

#[test]
fn a_power_cut_loses_or_keeps_what_was_not_flushed() {
    for (flags, content) in [("3", "old"), ("2 --unflushed keep", ""), ("3 --unflushed keep", "new"), ("4", "new")] {
        let rig = Rig::new();
        fs::create_dir(rig.path("Work")).unwrap();
        fs::write(rig.path("Work/File"), "old").unwrap();
        rig.exercise(&format!("--power-cut-at {flags}"), "replace").finish().assert_reports(122, "the power was cut");
        assert_eq!(fs::read_to_string(rig.path("Work/File")).unwrap(), content, "{flags}");
    }
}

#[test]
fn killing_os4run_is_a_power_cut_and_an_orderly_end_is_not() {
    for (orderly, name) in [(false, "Work/File"), (true, "Work/Renamed")] {
        let rig = Rig::new();
        let running = rig.exercise("", "replace");
        assert_eq!(running.line(), "renamed");
        if orderly {
            running.interrupt().finish().success();
        } else {
            drop(running);
        }
        rig.run("", "exitcode", &[]).success();
        assert_eq!(fs::read_to_string(rig.path(name)).unwrap(), "new");
    }
}
