//! Tests of parsing and editing a Kicklayout.

use alloc::string::String;
use alloc::vec;

use super::*;

const ONE: &str = "LABEL One\nEXEC Kickstart/loader\nMODULE Kickstart/kernel\n";
const ADDED: &str = ";\n; Why\nMODULE Kickstart/RadeonHD.chip\n";

fn latin1(text: &str) -> Vec<u8> {
    text::encode("text", text).unwrap()
}

/// Adds a module and returns the new text. It also checks that adding it again changes nothing.
fn adding(layout: &str, module: &str, before: Option<&str>) -> String {
    let add = |layout: &[u8]| add_modules(layout, &[latin1(module)], b"Why", before.map(str::as_bytes)).unwrap();
    let (edited, count) = add(&latin1(layout));
    assert_eq!(paths(&edited).len(), paths(&latin1(layout)).len() + count as usize);
    assert_eq!(add(&edited), (edited.clone(), 0));
    text::decode(&edited)
}

fn added(layout: &str) -> String {
    adding(layout, "Kickstart/RadeonHD.chip", None)
}

#[test]
fn configurations_need_no_blank_line_between_them() {
    assert_eq!(added(&[ONE, ONE].concat()), [ONE, ADDED, ONE, ADDED].concat());
    let heading = "\n; The second\n";
    assert_eq!(added(&[ONE, heading, ONE].concat()), [ONE, ADDED, heading, ONE, ADDED].concat());
    let unlabelled = "EXEC loader\nMODULE kernel\n";
    assert_eq!(added(&[unlabelled, unlabelled].concat()), [unlabelled, ADDED, unlabelled, ADDED].concat());
}

#[test]
fn a_blank_line_inside_a_configuration_does_not_end_it() {
    let layout = "LABEL One\nEXEC Kickstart/loader\n\nMODULE Kickstart/kernel\n";
    assert_eq!(added(layout), [layout, ADDED].concat());
}

#[test]
fn line_ends_are_the_files_own_even_where_the_last_is_missing() {
    for ending in ["\n", "\r\n", "\r"] {
        let expected = [ONE, ADDED].concat().replace('\n', ending);
        assert_eq!(added(&ONE.replace('\n', ending)), expected);
        assert_eq!(added(&ONE.trim_end().replace('\n', ending)), expected);
    }
}

#[test]
fn latin1_and_a_byte_order_mark_stay() {
    let layout = "ï»¿LABEL Français\nEXEC loader ; © moi\nMODULE Noyau/É\n";
    assert_eq!(added(layout), [layout, ADDED].concat());
    assert_eq!(adding(layout, "é", None), layout);
    assert_eq!(lines(&latin1(layout))[0].argument, latin1("Français"));
}

#[test]
fn a_longer_name_or_a_comment_is_not_the_module() {
    for other in ["MODULE Kickstart/RadeonHD.chip.debug\n", "MODULE MyRadeonHD.chip\n", "MODULE a ; RadeonHD.chip\n"] {
        assert_eq!(added(&[ONE, other].concat()), [ONE, other, ADDED].concat());
    }
    let disabled = ";MODULE Kickstart/RadeonHD.chip\n";
    assert_eq!(added(&[ONE, disabled].concat()), [ONE, ADDED, disabled].concat());
}

#[test]
fn case_blanks_and_comments_do_not_hide_a_module() {
    for line in ["module kickstart/radeonhd.CHIP\n", " \tModule\tOther/RadeonHD.chip \t; why\n", "MODULE RadeonHD.chip"]
    {
        assert_eq!(added(&[ONE, line].concat()), [ONE, line].concat());
    }
}

#[test]
fn before_keeps_a_comment_with_its_module() {
    let boot = "; Booting\nMODULE Kickstart/diskboot.config\nMODULE Kickstart/diskboot.kmod\n";
    let edited = adding(&[ONE, boot, ONE].concat(), "Kickstart/RadeonHD.chip", Some("DiskBoot.config"));
    assert_eq!(edited, [ONE, ADDED, boot, ONE, ADDED].concat());
}

#[test]
fn a_module_named_twice_is_added_once() {
    let edited = add_modules(ONE.as_bytes(), &[latin1("K/a"), latin1("K/A"), latin1("b")], b"", None).unwrap();
    assert_eq!(edited, (latin1(&[ONE, "MODULE K/a\nMODULE b\n"].concat()), 2));
}

#[test]
fn what_would_break_the_file_is_refused() {
    for module in ["", " ", "Kickstart/", "a\nEXEC b", "a;b"] {
        assert!(add_modules(ONE.as_bytes(), &[latin1(module)], b"", None).is_err(), "{module:?}");
    }
    let modules = [latin1("a")];
    assert!(add_modules(ONE.as_bytes(), &modules, b"a\nb", None).is_err());
    assert!(add_modules(ONE.as_bytes(), &modules, b"", Some(b"absent")).is_err());
    assert!(add_modules(b"; nothing\n", &modules, b"", None).is_err());
}

#[test]
fn replacing_counts_and_does_not_rescan() {
    assert_eq!(replace(b"a\r\n\xE9a", b"a", b"aa"), (b"aa\r\n\xE9aa".to_vec(), 2));
    assert_eq!(replace(b"a", b"", b"b"), (b"a".to_vec(), 0));
}

#[test]
fn paths_know_their_configuration() {
    let found = paths(b"LABEL a\rexec\tl ; c\rLABEL b\rMODULE with space \r");
    assert_eq!(found, vec![(0, latin1("l")), (1, latin1("with space"))]);
}
