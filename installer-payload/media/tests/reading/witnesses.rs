//! Tests against independent programs: lhasa unpacks our archives, and we read xorriso's images.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use amiga_packer::{DEFAULT_DATE, Member, latin1};

use super::*;

/// A path deeper than ISO 9660 allows, so that Rock Ridge has to relocate a drawer.
const DEEP_PATH: &str = "1/2/3/4/5/6/7/8/9/10";

fn run(folder: &Path, program: &str, arguments: &str) {
    let mut command = Command::new(program);
    let output = command.args(arguments.split(' ')).current_dir(folder).env("TZ", "UTC").output().expect(program);
    assert!(output.status.success(), "{program} {arguments}: {output:?}");
}

#[test]
fn lhasa_unpacks_our_archives() {
    for (level, method) in archives::LEVELS.into_iter().zip(archives::COMPRESSIONS) {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::write(at("a.lha"), archives::pack_contents(level, method)).unwrap();
        let template = Member { level, comment: latin1("a note"), ..Member::new("") };
        fs::write(at("b.lha"), archives::pack(&template, &["empty/", "e/file=text", "e/link>file"])).unwrap();
        run(folder.path(), "lhasa", "xq a.lha");
        run(folder.path(), "lhasa", "xq b.lha");
        for (index, content) in sample_contents().iter().enumerate() {
            assert!(fs::read(at(&format!("d/{index}"))).unwrap() == *content, "{level:?} {index}");
        }
        assert!(at("empty").is_dir() && at("e/link").is_symlink(), "{level:?}");
        assert_eq!(fs::read(at("e/link")).unwrap(), b"text");
    }
}

/// Makes an image of `Libs/Français` and whatever `fill` adds to the tree.
fn xorriso_image(options: &str, fill: impl Fn(&Path)) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let tree = folder.path().join("tree");
    fs::create_dir_all(tree.join("Libs")).unwrap();
    fs::write(tree.join("Libs/Français"), "oui").unwrap();
    fill(&tree);
    let date = "-volume_date all_file_dates 2020010212000000";
    let names = "-in_charset UTF-8 -local_charset UTF-8 -out_charset ISO-8859-1";
    run(folder.path(), "xorriso", &format!("{names} -outdev a.iso -padding 0 {options} -map tree / {date}"));
    fs::read(folder.path().join("a.iso")).unwrap()
}

/// The image's summary lines, sorted. It also asserts that every entry has the expected date.
fn sorted_summary(image: &[u8]) -> Vec<String> {
    let found = read(image, MediaFormat::Iso).unwrap();
    assert!(found.entries.iter().all(|(entry, _)| entry.date == Some(DEFAULT_DATE)), "{found:?}");
    let mut lines = found.summary();
    lines.sort();
    lines
}

#[test]
fn rock_ridge_is_preferred_and_moved_drawers_are_put_back() {
    let long = "n".repeat(240);
    let image = xorriso_image("-joliet on -compliance deep_paths_off -rr_reloc_dir rr_moved", |tree| {
        fs::create_dir_all(tree.join(DEEP_PATH)).unwrap();
        fs::write(tree.join(DEEP_PATH).join("file"), "deep").unwrap();
        fs::write(tree.join(&long), "long").unwrap();
        symlink(format!("../{long}"), tree.join("Libs/link")).unwrap();
    });
    // A `CL` entry shows that xorriso did relocate a drawer.
    assert!(image.windows(4).any(|it| it == b"CL\x0C\x01"));
    let mut expected: Vec<_> = DEEP_PATH.match_indices('/').map(|(at, _)| DEEP_PATH[..=at].to_string()).collect();
    expected.extend([
        format!("{DEEP_PATH}/"),
        format!("{DEEP_PATH}/file=deep"),
        "Libs/".into(),
        "Libs/Français=oui".into(),
    ]);
    expected.extend([format!("Libs/link>/{long}"), format!("{long}=long")]);
    assert_eq!(sorted_summary(&image), expected);
    assert!(readable_after_damage(&image, MediaFormat::Iso, &images::offsets_near_data(&image), 5000) < 5000);
}

#[test]
fn joliet_comes_next_and_plain_names_last() {
    let joliet = xorriso_image("-rockridge off -joliet on", |tree| fs::write(tree.join("Ω"), "").unwrap());
    assert_eq!(sorted_summary(&joliet), ["Libs/", "Libs/Français=oui"]);
    assert_eq!(read(&joliet, MediaFormat::Iso).unwrap().warnings.len(), 1);
    assert_eq!(sorted_summary(&xorriso_image("-rockridge off", |_| {})), ["LIBS/", "LIBS/FRAN_AIS=oui"]);
}

#[test]
fn a_drawer_of_many_sectors_is_read_in_few_calls() {
    let image = xorriso_image("-joliet off", |tree| {
        for number in 0..500 {
            fs::write(tree.join(number.to_string()), "").unwrap();
        }
    });
    let found = read(&image, MediaFormat::Iso).unwrap();
    assert_eq!(found.entries.len(), 502);
    assert!(found.reads < 40, "{}", found.reads);
}
