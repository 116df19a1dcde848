//! Scripts, and what they print.

use amiga_model::{
    BREAK_C, DateStamp, DosOpenMode, MachineModel, MachineOptions, ShellOutcome, ShellProcess, ShellSetup, ShellStep,
    from_latin1,
};

/// Runs a script in `Work:`, and returns its output, its return code and its `IoErr`. A program prints its arguments,
/// and whatever waits or loops gets a break.
fn run(script: &str) -> (String, i32, i32) {
    run_with("", &[], script)
}

/// Like [`run`], on a machine with this `machine.toml` and with these files in `Work:`.
fn run_with(config: &str, files: &[(&str, &str)], script: &str) -> (String, i32, i32) {
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("machine.toml"), config).unwrap();
    for (name, content) in files {
        let path = root.path().join("Work").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        filetime::set_file_mtime(path, filetime::FileTime::from_unix_time(1_798_200_000, 0)).unwrap();
    }
    let mut machine = MachineModel::start(root.path(), MachineOptions::default()).unwrap();
    std::fs::write(root.path().join("System/C/prog"), b"\x7fELF $VER: prog 1.2 (1.1.2026)\0").unwrap();
    machine.write_file(None, b"T:in", b"typed\n").unwrap();
    let input = machine.open(None, b"T:in", DosOpenMode::Old).unwrap();
    let setup = ShellSetup { input, output: machine.open_console(), error: None, dir: None, stack: 65536 };
    let mut shells = vec![ShellProcess::new(&mut machine, format!("CD Work:\n{script}").as_bytes(), setup).unwrap()];
    for count in 0..2000 {
        let shell = shells.last_mut().unwrap();
        match shell.step(&mut machine) {
            ShellStep::Continue if count < 1000 => {}
            ShellStep::Continue | ShellStep::Sleep(_) | ShellStep::Blocked => shell.send_break(BREAK_C),
            ShellStep::Run(program) => {
                machine.write_all(program.output, &program.arguments).unwrap();
                shell.program_ended(ShellOutcome { code: 5, io_err: 1 });
            }
            ShellStep::Guest(_) | ShellStep::Rexx(_) => panic!("no test here has a sandbox or ARexx"),
            ShellStep::Spawn(other) => shells.push(*other),
            ShellStep::Exited(_) if shells.len() > 1 => drop(shells.pop()),
            ShellStep::Exited(outcome) => {
                return (from_latin1(&machine.take_console_output()), outcome.code, outcome.io_err);
            }
        }
    }
    panic!("the script did not end");
}

fn output(script: &str) -> String {
    let (output, code, _) = run(script);
    assert_eq!(code, 0, "{output}");
    output
}

#[test]
fn quoting_and_expansion() {
    assert_eq!(output(r#"Echo "a*"b ** ; >x" c ; comment"#), "a\"b * ; >x c\n");
    assert_eq!(output("Set a one\nSetEnv b two\nEcho \"$a ${b}s $none `Echo in` `CD`\""), "one twos $none in Work:\n");
}

#[test]
fn redirection_and_standard_input() {
    assert_eq!(output("Echo >f a\nEcho b >>f\nType <f\nType\nCopy f *"), "a\nb\ntyped\na\nb\n");
    assert_eq!(output("Run >f Echo behind\nType f"), "behind\n");
}

#[test]
fn failures_stop_a_script() {
    assert_eq!(run("nope"), ("nope: Unknown command\n".into(), 10, 205));
    assert_eq!(run("Type x\nEcho no"), ("Type: object not found\nType failed returncode 20\n".into(), 20, 205));
    assert_eq!(run("FailAt 21\nType x *>NIL:\nEcho $RC\nQuit 7\nEcho no"), ("20\n".into(), 7, 0));
    assert_eq!(run("Echo >s \"Execute s\"\nExecute s").2, 217);
}

#[test]
fn programs_and_scripts() {
    assert_eq!(run("prog  a \"b  c\" <NIL: d"), ("a \"b  c\" d\n".into(), 5, 1));
    assert_eq!(run("Protect C:prog -e\nprog"), ("prog: file is not executable\n".into(), 10, 305));
    assert_eq!(output("Echo >s \".key who*NEcho hi <who>\"\nProtect s +s\ns you\nExecute s me"), "hi you\nhi me\n");
    assert_eq!(output("Version C:prog\nVersion"), "prog 1.2\nKickstart 54.57, Workbench 53.18\n");
}

#[test]
fn conditions() {
    let script =
        "If EXISTS x\nIf a EQ a\nEcho 1\nEndIf\nElse\nEcho 2\nEndIf\nIf 10 GT 9 VAL\nSkip z\nEndIf\nEcho 3\nLab z";
    assert_eq!(output(script), "2\n");
}

#[test]
fn a_break_ends_waiting_blocking_and_spinning() {
    for script in ["Wait 100\nEcho no", "Type SER:", "Lab a\nSkip a BACK", "Echo `Wait 100`"] {
        assert_eq!(run(script), ("***Break\n".into(), 10, 304), "{script}");
    }
}

#[test]
fn file_commands() {
    let made = "MakeDir a/b ALL\nEcho >a/b/f x\nFilenote a/b/f note\nCopy a c ALL CLONE\nRename c/b/f c\n";
    assert_eq!(
        output(&format!("{made}Delete a ALL QUIET\nAssign X: c\nDir\nDir X:")),
        "     c (dir)\n     b (dir)\n  f\n"
    );
    let listing = output(&format!("{made}MakeLink l c\nList l/#? NOHEAD"));
    assert!(listing.contains(" 2 ----rw-d ") && listing.ends_with(": note\n"), "{listing}");
}

const TREE: &[(&str, &str)] =
    &[("a.c", "int main;\nreturn 0;\n"), ("src/b.c", "one\nMAIN two"), ("src/deep/c.tar.gz", ""), ("z", "text\n")];

/// What a script prints among the files of `TREE`, with a link that leads back to the top.
fn in_tree(script: &str) -> String {
    let (output, code, _) = run_with("", TREE, &format!("MakeLink src/loop Work:\n{script}"));
    assert_eq!(code, 0, "{output}");
    output
}

#[test]
fn dir_shows_a_tree_and_follows_no_links() {
    let tree = "     src (dir)\n          deep (dir)\n            c.tar.gz\n       b.c\n       loop\n  a.c\n  z\n";
    assert_eq!(in_tree("Dir ALL"), tree);
    assert_eq!(in_tree("Dir ALL DIRS"), "     src (dir)\n          deep (dir)\n");
    assert_eq!(in_tree("Dir src/loop FILES"), "  a.c\n  z\n");
    assert_eq!(run("Dir none ALL"), ("Dir: object not found\n".into(), 20, 205));
}

#[test]
fn list_selects_entries() {
    assert_eq!(in_tree("List ALL FILES LFORMAT %P%N"), "a.c\nz\nsrc/b.c\nsrc/loop\nsrc/deep/c.tar.gz\n");
    assert_eq!(in_tree("List Work: ALL DIRS LFORMAT %p%n"), "Work:src\nWork:src/deep\n");
    assert_eq!(in_tree("List ALL PAT #?.c QUICK NOHEAD"), "a.c\nb.c\n");
    assert_eq!(in_tree("List src z SUB Z ALL LFORMAT %N TO T:out\nEcho -\nType T:out"), "-\nc.tar.gz\nz\n");
    assert_eq!(run("List PAT (a").2, 114);
}

#[test]
fn list_has_headings_and_totals() {
    let listing = in_tree("List src ALL NODATES BLOCK");
    let lines: Vec<_> = listing.lines().map(|line| line.split(" on ").next().unwrap()).collect();
    let expected = [
        "Directory \"src\"",
        "b.c                                 1 ----rwed",
        "deep                              Dir ----rwed",
        "loop                             Link ----rwed",
        "2 files - 1 directory - 1 block used",
        "",
        "Directory \"src/deep\"",
        "c.tar.gz                        empty ----rwed",
        "1 file - 0 directories - 0 blocks used",
        "",
        "TOTAL: 3 files - 1 directory - 1 block used",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn list_formats() {
    let line = |path: &str, format: &str| in_tree(&format!("Filenote a.c hi\nList {path} LFORMAT \"{format}\""));
    assert_eq!(line("a.c", "%A/%N/%C %L %B %D %T"), "----rwed/a.c/hi 20 1 25-Dec-26 12:00:00\n");
    assert_eq!(line("src/deep", "%F|%P|%M|%E|%L"), "Work:src/deep/|src/deep/|c.tar|gz|empty\n");
    assert_eq!(line("z", "%-3N|%4L|%.2D|%M|%E|100%%"), "z  |   5|25|z||100%\n");
    assert_eq!(line("src/b.c", "%S"), "b.c\n");
    assert_eq!(line("src/b.c", "%S%S %S"), "src/b.c b.c\n");
    assert_eq!(line("src/b.c", "%S%S %S%S"), "src/b.c src/b.c\n");
    assert_eq!(run("List LFORMAT %K").0, "List: the LFORMAT code %K is not implemented in this shell\n");
    for format in ["%", "%-", "%256N", "%.99999999999N"] {
        assert_eq!(run(&format!("List LFORMAT {format}")).1, 20, "{format}");
    }
}

#[test]
fn a_walk_is_bounded_and_can_be_broken() {
    let deep = format!("{}f", "d/".repeat(70));
    let names: Vec<_> = (0..1100).map(|number| format!("f{number}")).collect();
    let many: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    for command in ["List ALL", "Dir ALL", "Search x ALL"] {
        let script = format!("{command} >NIL:");
        assert_eq!(run_with("", &[(&deep, "")], &script), (String::new(), 20, 217), "{command}");
        assert_eq!(run_with("", &many, &script), ("***Break\n".into(), 10, 304), "{command}");
    }
}

#[test]
fn search_finds_text_and_names() {
    assert_eq!(in_tree("Search a.c RETURN"), "     2 return 0;\n");
    let all = "     src (dir)\n          deep (dir)\n             c.tar.gz..\n        b.c..\n     2 MAIN two\n";
    assert_eq!(in_tree("Search Work: main ALL"), format!("{all}   a.c..\n     1 int main;\n   z..\n"));
    assert_eq!(in_tree("Search main ALL QUIET"), "Work:src/b.c\nWork:a.c\n");
    assert_eq!(in_tree("Search MAIN ALL QUICK CASE NONUM"), "Work:src/b.c\nMAIN two\n");
    assert_eq!(in_tree("Search a.c r#?[0-9] PATTERN"), "     2 return 0;\n");
    assert_eq!(in_tree("Search Work: #?.gz FILE ALL"), "Work:src/deep/c.tar.gz\n");
    assert_eq!(in_tree("MakeLink l z\nSearch l text"), "     1 text\n");
    assert_eq!(run_with("", TREE, "Search z absent"), (String::new(), 5, 0));
    assert_eq!(run("Search none text"), ("Search: object not found\n".into(), 20, 205));
    assert_eq!(run("Search").2, 116);
    assert_eq!(run("Search (a PATTERN").2, 114);
}

#[test]
fn search_copes_with_long_binary_and_unreadable_files() {
    let long = format!("{}needle{}\n{}\0needle\n", "x".repeat(16_381), "x".repeat(20_000), "line\n".repeat(5000));
    for option in ["", "PATTERN"] {
        let (found, ..) = run_with("", &[("f", &long)], &format!("Search f needle {option}"));
        let lines: Vec<_> = found.lines().collect();
        assert!(lines[0].starts_with("     1 x") && lines[0].contains("needle"), "{option}");
        assert_eq!(lines[1..], ["  5002 .needle"], "{option}");
    }
    assert_eq!(in_tree("Protect a.c -r\nSearch text QUIET"), "Search: a.c: file is read protected\nWork:z\n");
    assert_eq!(in_tree("Search >>z z text NONUM\nType z"), "text\ntext\n");
}

#[test]
fn path_changes_where_commands_are_found() {
    let made = "MakeDir bin\nEcho >bin/prog \"Echo mine\"\nProtect bin/prog +s\nCopy bin/prog bin/tool\nFailAt 21\n";
    let after = |script: &str| run(&format!("{made}{script}")).0;
    assert_eq!(after("tool"), "tool: Unknown command\n");
    assert_eq!(after("Path bin ADD\nCD RAM:\ntool\nWhich tool\nRun >f tool\nType f"), "mine\nWork:bin/tool\nmine\n");
    assert_eq!(after("Path bin Work:bin SHOW"), "Current_directory\nC:\nS:\nWork:bin\n");
    assert_eq!(after("Path bin\nWhich prog ALL"), "System:C/prog\nWork:bin/prog\n");
    assert_eq!(after("Path bin\nPath bin HEAD\nprog"), "mine\n");
    assert_eq!(after("Path bin RESET\nPath"), "Current_directory\nWork:bin\nC:\n");
    assert_eq!(after("Path bin\nPath bin REMOVE\ntool"), "tool: Unknown command\n");
    assert_eq!(after("Run Path bin\ntool"), "tool: Unknown command\n");
    assert_eq!(after("Path bin none\ntool"), "Path: object not found\ntool: Unknown command\n");
    assert_eq!(run("Path C:prog").2, 212);
    assert_eq!(run("Path RAM: REMOVE").2, 205);
}

#[test]
fn which_knows_built_in_commands() {
    assert_eq!(output("Which Echo\nWhich prog"), "INTERNAL Echo\nSystem:C/prog\n");
    for script in ["Which none", "Which Echo NORES", "Which prog RES", "Which C:"] {
        assert_eq!(run(script), (String::new(), 5, 205), "{script}");
    }
}

#[test]
fn version_compares() {
    let files = [("x.library", "$VER: x.library 2.10beta (1.1.2026)"), ("bare", "$VER: bare")];
    let version = |arguments: &str| {
        let script = format!("Copy x.library LIBS:\nDelete x.library QUIET\nVersion {arguments}");
        run_with("[loaded]\n'idle.device' = 0", &files, &script)
    };
    assert_eq!(version("EXEC.library 54"), ("exec.library 54.57\n".into(), 0, 0));
    assert_eq!(version("idle.device 2"), ("idle.device 1.0\n".into(), 5, 0));
    assert_eq!(version("x.library 2 9 FULL"), ("x.library 2.10beta (1.1.2026)\n".into(), 0, 0));
    let codes = [
        ("prog 1 2", 0),
        ("prog 1 3", 5),
        ("prog 0 9", 0),
        ("prog REVISION 3", 5),
        ("VERSION 55", 5),
        ("bare", 0),
        ("bare 1", 5),
        ("prog 1.2", 20),
        ("none.library 1", 20),
        ("exec.library FILE", 20),
    ];
    for (arguments, code) in codes {
        assert_eq!(version(arguments).1, code, "{arguments}");
    }
    assert_eq!(output("Version >NIL:\nEcho $Kickstart $Workbench"), "54.57 53.18\n");
}

#[test]
fn avail_counts_the_ram_disk_and_flushes() {
    let config = "memory_mib = 1\n[loaded]\n'idle.library' = 0\n'busy.library' = 1";
    let table = "Type    Available      In-Use     Maximum     Largest\n\
                 chip            0           0           0           0\n\
                 fast      1048570           6     1048576     1048570\n\
                 total     1048570           6     1048576     1048570\n";
    assert_eq!(run_with(config, &[], "Avail\nEcho >RAM:f 123\nAvail TOTAL").0, format!("{table}1048566\n"));
    let flushed = run_with(config, &[], "Avail FLUSH >NIL:\nVersion busy.library\nVersion idle.library");
    assert_eq!(flushed.0, "busy.library 1.0\nVersion: object not found\n");
    assert_eq!(run("Avail CHIP FAST").1, 20);
}

#[test]
fn info_shows_volumes() {
    let config = "[volumes.Work]\ncapacity = 10240\nwrite_protected = true";
    let expected = "Mounted disks:\n\
                    Unit      Size       Used       Free Full Errs   Status   Name\n\
                    DH1        10K          2         18  10%   0  Read Only  Work\n\
                    \nVolumes available:\nWork [Mounted]\n";
    assert_eq!(run_with(config, &[("f", &"x".repeat(513))], "Info DH1:").0, expected);
    assert!(output("Info").ends_with("System [Mounted]\nWork [Mounted]\nRAM Disk [Mounted]\n"));
    assert_eq!(run("Info None:"), ("Info: device (or volume) is not mounted\n".into(), 20, 218));
}

#[test]
fn status_lists_the_shells_that_run() {
    let both = "Process  1: Loaded as command: Run\nProcess  2: Loaded as command: C:Status\n";
    assert_eq!(output("Run >f C:Status\nType f\nStatus"), format!("{both}Process  1: Loaded as command: Status\n"));
    assert_eq!(output("Stack 9000\nStatus 1 TCB\nC:Status COM status"), "Process  1: stk 9000\n  1\n");
    assert_eq!(output("Status FULL"), "Process  1: stk 65536 Loaded as command: Status\n");
    assert_eq!(run("Status COMMAND none"), (String::new(), 5, 0));
    assert_eq!(run("Status 7"), ("Status: process 7 does not exist\n".into(), 20, 205));
}

#[test]
fn date_shows_the_clock() {
    let before = DateStamp::now();
    let printed = output("Date TO f\nType f");
    let (weekday, date) = printed.trim_end().split_once(' ').unwrap();
    assert!(weekday.ends_with("day"), "{printed}");
    let day = |stamp: DateStamp| stamp.to_string()[..10].to_string();
    assert!(date.starts_with(&day(before)) || date.starts_with(&day(DateStamp::now())), "{printed}");
}

#[test]
fn why_explains_the_last_error() {
    let explained = output("FailAt 21\nType none *>NIL:\nWhy\nWhy");
    assert_eq!(explained, "Last command failed because object not found\nThe last command did not set a return code\n");
}

#[test]
fn options_that_are_not_implemented_are_refused() {
    assert_eq!(run("List SINCE today"), ("List: SINCE is not implemented in this shell\n".into(), 20, 236));
    for script in ["List KEYS", "Dir OPT A", "Date 01-Jan-27", "Version prog RES", "Search x CASE PATTERN"] {
        assert_eq!(run(script).2, 236, "{script}");
    }
}
