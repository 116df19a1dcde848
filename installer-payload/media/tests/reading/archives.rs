//! Tests of the LHA reader.

use std::io::Cursor;

use amiga_media::MediaFormat::Lha;
use amiga_packer::{Archive, DEFAULT_DATE, Level, Member, Method, latin1};

use super::*;

pub const LEVELS: [Level; 3] = [Level::Zero, Level::One, Level::Two];
pub const COMPRESSIONS: [Method; 3] = [Method::Compressed, Method::Lh6, Method::Lh7];

/// Makes an archive from lines in the form of [`ReadMedium::summary`], but with a link's target in Unix syntax. Each
/// member has the attributes of `template`.
pub fn pack(template: &Member, lines: &[&str]) -> Vec<u8> {
    let mut archive = Archive::new(Cursor::new(Vec::new()));
    let member = |path| Member { path: latin1(path), ..template.clone() };
    for line in lines {
        match (line.split_once('='), line.split_once('>')) {
            (Some((path, content)), _) => archive.file(&member(path), &latin1(content)[..]),
            (_, Some((path, target))) => archive.link(&member(path), target),
            _ => archive.drawer(&member(line.strip_suffix('/').unwrap())),
        }
        .unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// An archive with a file `d/N` for each of the [`sample_contents`].
pub fn pack_contents(level: Level, method: Method) -> Vec<u8> {
    let mut archive = Archive::new(Cursor::new(Vec::new()));
    for (index, content) in sample_contents().iter().enumerate() {
        archive.file(&Member { level, method, ..Member::new(&format!("d/{index}")) }, &content[..]).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn pack_default(lines: &[&str]) -> Vec<u8> {
    pack(&Member::new(""), lines)
}

/// Changes a byte of the first header, which must be of level 0 or 1, and corrects the header's checksum.
fn with_header_byte(mut bytes: Vec<u8>, offset: usize, value: u8) -> Vec<u8> {
    bytes[1] = bytes[1].wrapping_sub(bytes[offset]).wrapping_add(value);
    bytes[offset] = value;
    bytes
}

#[test]
fn a_known_archive_is_read_and_written_byte_for_byte() {
    let known =
        b"\x22\x3A-lh0-\x08\0\0\0\x03\0\0\0\0\x60\x22\x5C\x40\x01\x09Caf\xE9\0note\x2F\x8BA\x05\0\x02S\xFF\0\0hi\n\0";
    let found = read(known, Lha).unwrap();
    let MediaEntry { protection, comment, date, .. } = &found.entries[0].0;
    // Noon on 2 January 2026.
    assert_eq!((*protection, &comment[..], *date), (0x40, &b"note"[..], Some(1_514_894_400)));
    assert_eq!(found.summary(), ["S/Café=hi\n"]);
    let comment = comment.to_vec();
    let template = Member { protection: 0x40, comment, date: date.unwrap(), method: Method::Stored, ..Member::new("") };
    assert_eq!(pack(&template, &["S/Café=hi\n"]), known);
}

#[test]
fn a_name_in_utf8_becomes_latin1_where_that_has_its_characters() {
    let as_utf8 = |line: &str| line.bytes().map(char::from).collect::<String>();
    let [file, link, foreign] = ["Français/Café=a", "là>Français/Café", "Łódź=b"].map(as_utf8);
    let found = read(&pack_default(&[&file, &link, &foreign, "Größe=c"]), Lha).unwrap();
    assert_eq!(found.summary(), ["Français/Café=a", "là>Français/Café", &foreign, "Größe=c"]);
    assert_refused(&pack_default(&["é>d", &as_utf8("é/x=a")]), Lha, &["behind a link"]);
}

#[test]
fn every_level_and_method_keeps_names_and_attributes() {
    let lines = ["Français/", "Français/español=olé olé olé", "Empty=", "a/b/c/"];
    for (level, method) in LEVELS.into_iter().flat_map(|level| [(level, Method::Stored), (level, Method::Compressed)]) {
        let template = Member { level, method, protection: 0x62, comment: latin1("a/b\\c: é"), ..Member::new("") };
        let found = read(&pack(&template, &lines), Lha).unwrap();
        assert_eq!(found.summary(), lines, "{level:?} {method:?}");
        for (entry, _) in found.entries {
            assert_eq!(
                (entry.protection, &entry.comment[..], entry.date),
                (0x62, &template.comment[..], Some(DEFAULT_DATE))
            );
        }
        let links = read(&pack(&template, &["a/b/l>../c/./d/../e", "m>a/b/", "a/up>.."]), Lha).unwrap();
        assert_eq!(links.summary(), ["a/b/l>/c/e", "m>a/b", "a/up>/"]);
    }
}

#[test]
fn names_of_every_length_fit_a_header() {
    for (level, length) in (200..300).flat_map(|length| [(Level::One, length), (Level::Two, length)]) {
        let line = "n".repeat(length) + "=x";
        assert_eq!(read(&pack(&Member { level, ..Member::new("") }, &[&line]), Lha).unwrap().summary(), [line]);
    }
}

#[test]
fn contents_shrink_and_come_back_in_few_reads() {
    for method in COMPRESSIONS {
        let archive = pack_contents(Level::One, method);
        let found = read(&archive, Lha).unwrap();
        assert!(found.entries.iter().map(|(_, content)| content).eq(&sample_contents()));
        assert!(archive.len() < sample_contents().concat().len() / 4, "{}", archive.len());
        assert!(found.reads < 40, "{}", found.reads);
    }
}

#[test]
fn attributes_of_other_systems_are_not_protection_bits() {
    let amiga = pack(&Member { protection: 0x20, ..Member::new("") }, &["a=x"]);
    // Byte 25 of this header names the system, and `M` is MS-DOS.
    assert_eq!(read(&with_header_byte(amiga, 25, b'M'), Lha).unwrap().entries[0].0.protection, 0);
}

#[test]
fn nameless_entries_are_skipped_with_a_warning() {
    for level in LEVELS {
        let found = read(&pack(&Member { level, ..Member::new("") }, &["=", "d/=x", "./", "./a=y"]), Lha).unwrap();
        assert_eq!((found.summary(), found.warnings.len()), (vec!["a=y".into()], 2));
    }
    assert_eq!(read(&pack_default(&["="; 100]), Lha).unwrap().warnings.last().unwrap(), "80 more entries were skipped");
}

#[test]
fn whatever_leads_outside_is_refused_by_name() {
    let names = ["../a=", "a/../../b=", "/a=", "a//b=", "SYS:a=", ":a=", "a/../", ".=x"];
    let links = ["l>..", "a/l>../../b", "l>/etc", "l>SYS:C", "l>a/../../b"];
    for (level, line) in LEVELS.into_iter().flat_map(|level| names.iter().chain(&links).map(move |line| (level, line)))
    {
        let name = line.split(['=', '>']).next().unwrap().trim_end_matches('/');
        assert_refused(&pack(&Member { level, ..Member::new("") }, &["ok=", line]), Lha, &[name, "outside"]);
    }
    assert_refused(&pack_default(&["é/up>..", "é/up.x>a", "É/UP/out>../.."]), Lha, &["É/UP/out", "behind"]);
    assert_refused(&pack_default(&["d/up/out>../..", "d/up>.."]), Lha, &["d/up", "behind"]);
}

#[test]
fn an_archive_cut_anywhere_is_refused() {
    for level in LEVELS {
        let archive = pack(&Member { level, ..Member::new("") }, &["d/", "d/first=one", "second=two"]);
        for length in 0..archive.len() {
            // The first seven bytes are what identifies an archive.
            let expected = if length < 7 { "not an LHA archive" } else { "cut short" };
            assert_refused(&archive[..length], Lha, &[expected]);
        }
        assert_refused(&archive[..archive.len() - 2], Lha, &["second"]);
        assert!(read(&[&archive[..], &[0x1A; 1024]].concat(), Lha).is_ok());
        assert_refused(&[&archive[..], &[0x1A; 1025]].concat(), Lha, &["end marker"]);
        assert_refused(&[&archive[..], &[0; 20_000], &archive].concat(), Lha, &["end marker", "second"]);
    }
}

#[test]
fn damage_and_unknown_methods_name_the_entry() {
    let mut archive = pack(&Member { method: Method::Stored, ..Member::new("") }, &["d/file=content"]);
    // Byte 5 is the digit of the method id.
    assert_refused(&with_header_byte(archive.clone(), 5, b'2'), Lha, &["d/file", "-lh2-"]);
    *archive.iter_mut().nth_back(2).unwrap() ^= 1;
    assert_refused(&archive, Lha, &["d/file", "CRC"]);
}

#[test]
fn absurd_counts_are_refused() {
    let one = pack_default(&["d/"]);
    let drawers = |count| [&one[..one.len() - 1].repeat(count)[..], &[0]].concat();
    assert!(read(&drawers(200_000), Lha).is_ok());
    assert_refused(&drawers(200_001), Lha, &["more than", "entries"]);
    let links: Vec<_> = (0..=4096).map(|index| format!("{index}>a")).collect();
    let links: Vec<_> = links.iter().map(String::as_str).collect();
    assert!(read(&pack_default(&links[1..]), Lha).is_ok());
    assert_refused(&pack_default(&links), Lha, &["more than", "links"]);
}

#[test]
fn a_long_path_is_refused_and_a_long_comment_is_cut() {
    assert!(read(&pack_default(&[&("d/".repeat(511) + "a=")]), Lha).is_ok());
    assert_refused(&pack_default(&[&("d/".repeat(511) + "ab=")]), Lha, &["too long"]);
    for length in [79, 80] {
        let archive = pack(&Member { comment: vec![b'c'; length], ..Member::new("") }, &["a="]);
        assert_eq!(read(&archive, Lha).unwrap().entries[0].0.comment.len(), 79);
    }
}

#[test]
fn a_header_has_up_to_65_535_bytes() {
    let with_comment = |length| pack(&Member { comment: vec![b'c'; length], ..Member::new("") }, &["a="]);
    // An empty file leaves only the end marker after its header.
    let overhead = with_comment(1000).len() - 1 - 1000;
    assert_eq!(read(&with_comment(65_535 - overhead), Lha).unwrap().summary(), ["a="]);
    assert_refused(&with_comment(65_536 - overhead), Lha, &["damaged"]);
}

#[test]
fn twenty_warnings_are_listed_and_the_rest_are_counted() {
    let [at_limit, past_limit] = [20, 21].map(|count| read(&pack_default(&vec!["="; count]), Lha).unwrap().warnings);
    assert_eq!((at_limit.len(), &past_limit[..20]), (20, &at_limit[..]));
    assert_eq!(past_limit[20..], ["1 more entries were skipped"]);
}

#[test]
fn no_damage_causes_a_panic() {
    let file = format!("d/é={}", text(&sample_contents()[5][..600]));
    for level in LEVELS {
        let archive = pack(&Member { level, comment: latin1("note"), ..Member::new("") }, &[&file, "d/", "d/l>../x"]);
        let offsets: Vec<_> = (0..archive.len()).collect();
        assert!(readable_after_damage(&archive, Lha, &offsets, 10_000) < 2000);
    }
    // To the other decoders, these bytes are noise.
    for method in *b"167" {
        let archive = with_header_byte(pack_default(&[&file]), 5, method);
        assert!(readable_after_damage(&archive, Lha, &(34..archive.len()).collect::<Vec<_>>(), 3000) < 10);
    }
}
