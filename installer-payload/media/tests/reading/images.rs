//! Tests of the ISO reader with images built by hand, for cases that no available program writes.

use amiga_media::MediaFormat::Iso;

use super::*;

const SECTOR: usize = 2048;
const ROOT_SECTOR: u32 = 18;
const DRAWER: u8 = 0x02;
const MORE_EXTENTS: u8 = 0x80;

/// A number as ISO 9660 stores it: little-endian, then big-endian.
fn both_byte_orders(number: u32) -> Vec<u8> {
    [number.to_le_bytes(), number.to_be_bytes()].concat()
}

/// A directory record.
fn record(name: &[u8], flags: u8, sector: u32, size: u32, system_use: &[u8]) -> Vec<u8> {
    // The date (noon on 2 January 2020), the flags, no interleaving, volume 1, and the name's length.
    let rest = [120, 1, 2, 12, 0, 0, 0, flags, 0, 0, 1, 0, 0, 1, name.len() as u8];
    let mut bytes = [&[0, 0][..], &both_byte_orders(sector), &both_byte_orders(size), &rest, name].concat();
    bytes.resize(bytes.len().next_multiple_of(2), 0);
    bytes.extend(system_use);
    bytes[0] = bytes.len() as u8;
    bytes
}

fn system_use_entry(signature: &[u8; 2], data: &[u8]) -> Vec<u8> {
    [&signature[..], &[data.len() as u8 + 4, 1], data].concat()
}

/// A `CE` entry, which continues a System Use area at the start of a sector.
fn continuation_entry(sector: u32, length: usize) -> Vec<u8> {
    system_use_entry(b"CE", &[sector, 0, length as u32].map(both_byte_orders).concat())
}

/// An image whose root directory, in one sector, has these records. `further` fills the sectors from 19 on.
fn image(records: &[Vec<u8>], further: &[&[u8]]) -> Vec<u8> {
    let mut primary = b"\x01CD001\x01".to_vec();
    primary.resize(156, 0);
    // The high byte of the block size, 2048.
    primary[129] = 8;
    primary.extend(record(&[0], DRAWER, ROOT_SECTOR, 2048, b""));
    let marks = [system_use_entry(b"SP", b"\xBE\xEF\0"), system_use_entry(b"RR", b"\0")].concat();
    let root = [record(&[0], DRAWER, ROOT_SECTOR, 2048, &marks), records.concat()].concat();
    let mut bytes = vec![0; 16 * SECTOR];
    for sector in [&primary[..], b"\xFFCD001\x01", &root].iter().chain(further) {
        bytes.extend(*sector);
        bytes.resize(bytes.len().next_multiple_of(SECTOR), 0);
    }
    bytes
}

/// An image with Amiga attributes, a continuation area, a file in two extents, an unknown entry and a link.
fn image_with_every_feature() -> Vec<u8> {
    let rest = [system_use_entry(b"NM", b"\0\xE7ais"), system_use_entry(b"AS", b"\x02\x04 \xE0!")].concat();
    let start = [
        system_use_entry(b"NM", b"\x01Fran"),
        system_use_entry(b"AS", b"\x07\x12\0\x34\x40\x03hi"),
        continuation_entry(21, rest.len()),
    ];
    let link = [system_use_entry(b"SL", b"\x01\x04\0\x01\x02Fr"), system_use_entry(b"SL", b"\0\0\x02an")].concat();
    let records = [
        record(b"FRAN.;1", 0, 19, 3, &start.concat()),
        record(b"SCRIPT", 0, 20, 3, b"AS\x0C\x01\x03\0\0\0\x40\x03hi"),
        record(b"SPLIT.;1", MORE_EXTENTS, 20, 3, b""),
        record(b"SPLIT.;1", 0, 19, 2, b""),
        record(b"D", DRAWER, 22, 2048, &system_use_entry(b"ZZ", b"unknown")),
    ];
    image(&records, &[b"one", b"two", &rest, &record(b"L.;1", 0, 0, 0, &link)])
}

#[test]
fn amiga_attributes_continuations_extents_and_links_are_read() {
    let found = read(&image_with_every_feature(), Iso).unwrap();
    assert_eq!(found.summary(), ["Français=one", "SCRIPT=two", "SPLIT=twoon", "D/", "D/L>/Fran"]);
    let attributes: Vec<_> = found.entries.iter().map(|(entry, _)| (entry.protection, text(&entry.comment))).collect();
    assert_eq!(attributes[..3], [(0x1200_3440, "hi à!".into()), (0x40, "hi".into()), (0, String::new())]);
    assert_eq!(found.entries[0].0.date, Some(amiga_packer::DEFAULT_DATE));
}

#[test]
fn the_format_is_detected_by_content() {
    for (bytes, format) in [
        (image_with_every_feature(), Iso),
        (archives::pack_contents(amiga_packer::Level::Two, amiga_packer::Method::Compressed), MediaFormat::Lha),
    ] {
        assert_eq!(amiga_media::format_of(&mut MemorySource { bytes: &bytes, reads: 0 }), Ok(format));
    }
    assert_refused(&image_with_every_feature(), MediaFormat::Lha, &["not an LHA"]);
    assert_refused(b"text", Iso, &["not an ISO"]);
}

#[test]
fn whatever_leads_outside_is_refused_by_name() {
    for name in ["..", ".", "a/b", "/a", "SYS:a"] {
        let named = system_use_entry(b"NM", &[b"\0", name.as_bytes()].concat());
        assert_refused(&image(&[record(b"A", 0, 0, 0, &named)], &[]), Iso, &[name, "outside"]);
    }
    for target in [&b"\0\x04\0"[..], b"\0\x08\0\0\x01a", b"\0\0\x04SYS:"] {
        assert_refused(
            &image(&[record(b"LINK", 0, 0, 0, &system_use_entry(b"SL", target))], &[]),
            Iso,
            &["LINK", "outside"],
        );
    }
}

#[test]
fn loops_and_cuts_are_noticed() {
    let back = record(b"BACK", DRAWER, ROOT_SECTOR, 2048, b"");
    assert_refused(&image(&[record(b"D", DRAWER, 19, 2048, b"")], &[&back]), Iso, &["D/BACK", "loop"]);
    let again = continuation_entry(19, 28);
    assert_refused(&image(&[record(b"A", 0, 0, 0, &again)], &[&again]), Iso, &["Rock Ridge"]);
    assert_refused(&image(&[record(b"LONG", 0, 19, 2049, b"")], &[b"x"]), Iso, &["LONG", "cut short"]);
    assert_refused(&image(&[record(b"HALF", MORE_EXTENTS, 19, 1, b"")], &[b"x"]), Iso, &["HALF", "extent"]);
    let whole = image_with_every_feature();
    for length in (17 * SECTOR..whole.len()).step_by(97) {
        assert_refused(&whole[..length], Iso, &["cut short"]);
    }
}

#[test]
fn drawers_that_share_their_records_cannot_multiply() {
    let level = |next| [b"A", b"B", b"C"].map(|name| record(name, DRAWER, next, 2048, b"")).concat();
    let levels: Vec<_> = (20..60).map(level).chain([record(b"F", 0, 0, 0, b"")]).collect();
    assert_refused(&image(&[level(19)], &levels.iter().map(Vec::as_slice).collect::<Vec<_>>()), Iso, &["loop"]);
}

/// The offsets of the non-zero bytes and of the four bytes after each, where damage has an effect.
pub fn offsets_near_data(image: &[u8]) -> Vec<usize> {
    (16 * SECTOR..image.len()).filter(|offset| image[offset - 4..=*offset] != [0; 5]).collect()
}

#[test]
fn no_damage_causes_a_panic() {
    assert!((1..30_000).contains(&readable_after_damage(
        &image_with_every_feature(),
        Iso,
        &offsets_near_data(&image_with_every_feature()),
        30_000
    )));
}
