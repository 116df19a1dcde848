//! Tests of the log parser. The two sample logs are invented, and describe the same crash.

use super::*;
use crate::crash::report::merge_reports;

const SERIAL: &str = include_str!("../../../../tests/logs/serial.txt");
const REAPER: &str = include_str!("../../../../tests/logs/reaper.txt");

/// Parses a log that must hold exactly one crash.
#[track_caller]
fn only(text: &str) -> CrashDetails {
    let mut crashes = merge_reports(parse(text));
    assert_eq!(crashes.len(), 1, "{text}");
    CrashDetails { times_told: 1, ..crashes.remove(0) }
}

fn names(report: &CrashDetails) -> Vec<String> {
    report.frames.iter().map(CrashFrame::to_string).collect()
}

#[test]
fn a_kernel_dump_is_read_whole() {
    let report = only(SERIAL);
    assert_eq!((report.task.as_deref(), report.task_address), (Some("Work:paint/Malé (2)"), Some(0x5F31_C480)));
    assert_eq!((report.trap, report.fault_address, report.is_write), (Some(Trap::DSI), Some(0x14), Some(true)));
    let registers = &report.registers;
    assert_eq!(
        [registers.pc, registers.lr, registers.msr, registers.ctr, registers.xer, registers.cr, registers.dsisr],
        [0x7E90_12C8, 0x7E90_1434, 0x2F030, 3, 0x2000_0000, 0x2200_0444, 0x80_0000].map(Some)
    );
    assert_eq!((registers.gpr.len(), registers.gpr[31]), (32, 31));
    assert_eq!(report.instruction.as_deref(), Some("stw r4,20(r3)"));
    let flood = "flood of Work:paint/Malé";
    let expected =
        ["put_pixel of Work:paint/Malé", flood, flood, "LIBS:brush.library+0xb0", "dos.library.kmod+0x2a490"];
    assert_eq!(names(&report), expected);
    assert_eq!(report.link.unwrap().to_string(), flood);
}

#[test]
fn a_grim_reaper_log_keeps_its_lines_and_its_recursion() {
    let report = only(REAPER);
    assert_eq!(
        names(&report)[..3],
        ["put_pixel at src/pixel.c:88", "flood at src/fill.c:40", "flood at src/fill.c:40"]
    );
    assert_eq!((report.alert_code, report.registers.gpr.len(), report.frames.len()), (Some(0x8000_0003), 32, 5));
}

#[test]
fn the_kernels_fault_address_wins_over_the_grim_reapers() {
    for text in [[SERIAL, REAPER], [REAPER, SERIAL]] {
        let CrashDetails { fault_address, origins, notes, .. } = only(&text.concat());
        assert_eq!((fault_address, origins.fault_address), (Some(0x14), Some(Origin::KERNEL)));
        assert!(origins.frames == Some(Origin::GRIM_REAPER) && notes[0].contains("0x0183e0f4"), "{notes:?}");
    }
}

#[test]
fn line_ends_noise_and_doubling_change_nothing() {
    for sample in [SERIAL, REAPER] {
        let each = |change: fn(&str) -> String| sample.lines().map(change).collect::<String>();
        let variants = [
            each(|line| format!("{line}  \r\n")),
            each(|line| format!("{line}\r")),
            each(|line| line.replace(' ', "\u{a0}") + "\n"),
            each(|line| format!("{line}\n{line}\n")),
            each(|line| format!("{line}\n[xhci] port 2: status 00000203\n")),
            each(|line| format!("[12:00:01.250] {line}\n")),
            each(|line| format!("2026-01-02 12:00:01.250 {line}\n")),
            each(|line| format!("{line}\n[net] dar: 12345678 ip: C0A80001 BBootTool\n[MCPd] ready\n")),
            sample.repeat(2),
            format!("{}\n{sample}", &sample[..sample.find("  8: ").or(sample.find(" 8: ")).unwrap()]),
        ];
        for variant in variants {
            assert_eq!(
                CrashDetails { id: String::new(), ..only(&variant) },
                CrashDetails { id: String::new(), ..only(sample) },
                "{variant}"
            );
        }
    }
}

#[test]
fn a_log_cut_at_any_byte_gives_nothing_that_is_wrong() {
    for sample in [SERIAL, REAPER] {
        let whole = only(sample);
        for (at, _) in sample.char_indices() {
            for report in parse(&sample[..at]).into_iter().chain(parse(&sample[at..])) {
                fn fits<T: PartialEq>(part: Option<T>, whole: Option<T>) -> bool {
                    part.is_none() || part == whole
                }
                assert!(fits(report.trap, whole.trap) && fits(report.fault_address, whole.fault_address), "{at}");
                assert!(fits(report.registers.pc, whole.registers.pc) && fits(report.task, whole.task.clone()), "{at}");
                assert!(whole.registers.gpr.starts_with(&report.registers.gpr), "{at}");
                let mut frames = report.frames.iter().zip(&whole.frames);
                assert!(
                    report.notes == [MAY_BE_CUT] || frames.all(|(part, whole)| fits(part.offset, whole.offset)),
                    "{at}"
                );
            }
        }
    }
}

#[test]
fn a_wild_jump_has_no_module() {
    let text = "Crash log for task \"x\"\nCrash occured in module  at address 0x91D03060\n\
                Type of crash: ISI (Instruction Storage Interrupt) exception\nStack trace:\n\
                x:caller()+0x10 (section 1 @ 0x20)\n";
    let report = only(text);
    assert_eq!(
        (report.fault_address, names(&report)),
        (Some(0x91D0_3060), vec!["0x91d03060".into(), "caller of x".into()])
    );
}

#[test]
fn a_caller_is_not_taken_for_the_place_of_the_crash() {
    let without_top =
        |sample: &str| only(&sample.lines().filter(|line| !line.contains("put_pixel")).collect::<Vec<_>>().join("\n"));
    assert_eq!(names(&without_top(SERIAL))[0], "0x7e9012c8");
    assert!(without_top(REAPER).notes[0].contains("may be a caller"));
}

#[test]
fn a_cpp_name_stays_whole() {
    let frame = frames::parse("(0x5E77FC90) Work:demo:Foo::bar()+0x18 (section 1 @ 0x12C4)").unwrap();
    assert_eq!(frame.to_string(), "Foo::bar of Work:demo");
}

#[test]
fn frames_lines_and_dumps_count_up_to_their_limits() {
    let with_frames = |lines: String| only(&SERIAL.replace("(0x5E77FD10)", &(lines + "(0x5E77FD10)"))).frames.len();
    let frame = |number: usize, name: &str| format!("(0x5E77FC{number:02X}) a:{name}()+0x64 (section 1 @ 0x1430)\n");
    for more in [0, 1] {
        assert_eq!(with_frames((5..64 + more).map(|number| frame(number, &format!("f{number}"))).collect()), 64);
        let name = "f".repeat(2000 + more - frame(0, "").trim().len());
        assert_eq!(with_frames(frame(0, &name)), 6 - more);

        let dumps: String = (0..200 + more).map(|number| SERIAL.replace("Malé (2)", &number.to_string())).collect();
        let tasks: Vec<_> = parse(&dumps).into_iter().filter_map(|report| report.task).collect();
        assert_eq!((tasks.len(), &tasks[100]), (200, &format!("Work:paint/{}", 100 + more)));
    }
}

#[test]
fn a_stack_overflow_is_known_by_the_bounds_or_by_its_address() {
    assert!(!only(SERIAL).stack_overflow);
    assert!(only(&SERIAL.replace("is inside bounds", "is outside bounds")).stack_overflow);
    let at = |dar: &str| only(&REAPER.replace("0183E0F4", dar)).stack_overflow;
    assert_eq!(["5E77FC70", "5E780000"].map(at), [true, false]);
}

#[test]
fn bare_stack_traces_stay_apart() {
    let text = "a:f()+0x10 (section 1 @ 0x20)\nStack trace:\na:g()+0x10 (section 1 @ 0x40)\n";
    let crashes = merge_reports(parse(text));
    assert_eq!(
        crashes.iter().map(|crash| (names(crash), crash.notes.len())).collect::<Vec<_>>(),
        [(vec!["f of a".into()], 1), (vec!["g of a".into()], 0)]
    );
}

#[test]
fn an_overwritten_stack_pointer_is_no_overflow() {
    let dump = |sp: &str, access: &str| {
        only(&format!(
            "Dump of context at 0xEFCE27C0\nTrap type: DSI exception\nAccess was a {access} operation\n\
             Instruction pointer: 0x7E9012C8\nDAR: {sp}\n 0: 00000000 {sp}\nStack pointer (0x{sp}) is outside bounds\n"
        ))
    };
    let cases = [("5E780000", "store"), ("5E780000", "load"), ("41414141", "store"), ("00000000", "store")];
    assert_eq!(cases.map(|(sp, access)| dump(sp, access).stack_overflow), [true, false, false, false]);
}

#[test]
fn bad_accesses_neither_cut_a_dump_nor_push_it_out() {
    let flood = include_str!("../../../../tests/logs/bad-access.txt").repeat(100);
    let interrupted = SERIAL.replacen("Instruction pointer", &format!("{flood}Instruction pointer"), 1);
    let mut reports = parse(&format!("{flood}{interrupted}{flood}"));
    assert!(reports[100].trap.is_some() && reports.len() == 200 + parse(SERIAL).len());
    reports.retain(|report| !report.is_bad_access());
    assert_eq!(reports, parse(SERIAL));
}
