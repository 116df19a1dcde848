//! Checking the kickstart.zip that BBoot loads against the Kicklayout inside it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use zip::ZipArchive;
use zip::result::ZipResult;

use super::finding::SetupFinding;

const LAYOUT: &str = "Kickstart/Kicklayout";
const MAX_LAYOUT_BYTES: u64 = 1 << 20;
const GRAPHICS_DRIVER: &str = "siliconmotion502.chip";
const SCSI_DRIVER: &str = "virtioscsi.device";
const REBUILD_ADVICE: &str = "Zip the guest's whole Kickstart drawer again, as Kickstart/...";

fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// The names in the archive, and its Kicklayout.
fn read(path: &Path) -> ZipResult<(Vec<String>, String)> {
    let mut archive = ZipArchive::new(File::open(path)?)?;
    let mut names = Vec::new();
    for index in 0..archive.len() {
        names.push(latin1(archive.by_index_raw(index)?.name_raw()));
    }
    let mut layout = Vec::new();
    if let Some(index) = names.iter().position(|name| name == LAYOUT) {
        archive.by_index(index)?.take(MAX_LAYOUT_BYTES).read_to_end(&mut layout)?;
    }
    Ok((names, latin1(layout.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&layout))))
}

/// The lines under the first label, which is the one that BBoot starts, each as its first word and the rest.
/// For BBoot only a whole line can be a comment.
fn entries(layout: &str) -> Vec<(&str, &str)> {
    let lines = layout.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(';'));
    let lines = lines.map(|line| line.split_once([' ', '\t']).map_or((line, ""), |(word, rest)| (word, rest.trim())));
    let is_label = |(word, _): &(&str, &str)| word.eq_ignore_ascii_case("LABEL");
    lines.skip_while(|line| !is_label(line)).skip(1).take_while(|line| !is_label(line)).collect()
}

/// Checks one line under the label. BBoot needs EXEC first, then only MODULE, and no comment after either.
fn check_entry(zip: &Path, index: usize, (word, file): (&str, &str)) -> Option<SetupFinding> {
    let expected = if index == 0 { "EXEC" } else { "MODULE" };
    let (problem, fix) = if !word.eq_ignore_ascii_case(expected) {
        (format!("where BBoot expects {expected}"), "Begin the LABEL with its EXEC line, and go on with MODULE lines")
    } else if file.contains(';') {
        ("and BBoot takes the comment for a part of the name".into(), "Put the comment on a line of its own")
    } else {
        return None;
    };
    let problem = format!("The Kicklayout in {} has `{word} {file}`, {problem}", zip.display());
    Some(SetupFinding::failure(problem, format!("{fix}, and zip the drawer again")))
}

/// Checks that the archive, whose files are `names`, has `wanted` in exactly that spelling.
fn check_present(path: &Path, names: &[String], wanted: &str) -> Option<SetupFinding> {
    if names.iter().any(|name| name == wanted) {
        return None;
    }
    let zip = path.display();
    Some(match names.iter().find(|name| name.eq_ignore_ascii_case(wanted)) {
        Some(found) => SetupFinding::failure(
            format!("{zip} has {found}, but BBoot looks for {wanted}"),
            "BBoot is case-sensitive: spell both names the same, and zip the drawer again",
        ),
        None => SetupFinding::failure(format!("{zip} lacks {wanted}"), REBUILD_ADVICE),
    })
}

/// Checks that BBoot can boot from the archive, and that it loads the drivers for the guest's devices.
pub fn check(path: &Path, has_sm501: bool, has_virtio_scsi: bool) -> Vec<SetupFinding> {
    let zip = path.display();
    let (names, layout) = match read(path) {
        Ok(content) => content,
        Err(error) => {
            return vec![SetupFinding::failure(format!("{zip} cannot be read as a zip file: {error}"), REBUILD_ADVICE)];
        }
    };
    let entries = entries(&layout);
    let files =
        entries.iter().filter(|(word, _)| word.eq_ignore_ascii_case("EXEC") || word.eq_ignore_ascii_case("MODULE"));
    let modules: Vec<&str> = files.map(|(_, rest)| rest.split(';').next().unwrap_or(rest).trim()).collect();

    let needed = [LAYOUT].iter().chain(&modules);
    let mut findings: Vec<SetupFinding> = needed.filter_map(|wanted| check_present(path, &names, wanted)).collect();
    findings.extend(entries.iter().enumerate().filter_map(|(index, entry)| check_entry(path, index, *entry)));
    if findings.is_empty() && modules.is_empty() {
        let problem = format!("The Kicklayout in {zip} has no LABEL with modules under it");
        findings.push(SetupFinding::failure(problem, "Take the Kicklayout of a system that boots"));
    }

    let drivers = [(has_sm501, GRAPHICS_DRIVER, "show no picture"), (has_virtio_scsi, SCSI_DRIVER, "see no SCSI disk")];
    for (is_needed, driver, loss) in drivers {
        if is_needed && !modules.is_empty() && !modules.iter().any(|file| file.to_ascii_lowercase().ends_with(driver)) {
            findings.push(SetupFinding::warning(
                format!("The Kicklayout in {zip} does not load {driver}, so the guest will {loss}"),
                format!("Add the file and the line MODULE Kickstart/{driver}, and zip the drawer again"),
            ));
        }
    }
    findings
}
