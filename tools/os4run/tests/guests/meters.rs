//! Counts, profiles and failed calls.

use std::fs;

use crate::rig::{Rig, guest};

fn count(stats: &str, name: &str) -> u64 {
    let rest = stats.split_once(&format!("\"{name}\": ")).unwrap_or_else(|| panic!("no {name} in {stats}")).1;
    rest.split([',', '}']).next().unwrap().parse().unwrap()
}

#[test]
fn a_profile_has_every_instruction_under_its_function() {
    let rig = Rig::new();
    rig.run("--stats stats --profile profile", "tally_fixed", &["a", "b"]).success();
    let [stats, profile] = ["stats", "profile"].map(|name| fs::read_to_string(rig.path(name)).unwrap());
    let counts: Vec<u64> =
        profile.lines().map(|line| line.split_whitespace().next().unwrap().parse().unwrap()).collect();
    assert!(counts.iter().rev().is_sorted() && profile.contains(" _start\n"), "{profile}");
    assert_eq!(counts.iter().sum::<u64>(), count(&stats, "instructions"));
}

#[test]
fn the_symbols_of_another_program_are_refused() {
    let rig = Rig::new();
    fs::copy(guest("cat"), rig.path("System/C/hello.symbols")).unwrap();
    rig.start("", &rig.path("System/C/hello"), &[]).finish().assert_reports(120, "another program's");
}

#[test]
fn only_the_chosen_call_fails() {
    let rig = Rig::new();
    assert_eq!(rig.run("--fail-call 0 --stats stats", "hello", &["x"]).success(), "Hello from PowerPC\nx\n");
    let stats = fs::read_to_string(rig.path("stats")).unwrap();
    assert_eq!(count(&stats, "Write"), 2);
    // The last two are its writes.
    let run = rig.run(&format!("--fail-call {}", count(&stats, "fallible_calls") - 1), "hello", &["x"]);
    run.assert_reports(0, "failing Write at ");
    assert_eq!(run.out, "x\n");
}
