//! Finding problems in a guest's set-up without starting it.

use std::path::{Path, PathBuf};

use fleet_client::config::HostSettings;
use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::Error;

use super::arguments::{kind, property};
use super::finding::SetupFinding;
use super::guest::is_guest;
use super::plan::LaunchPlan;
use super::version::Version;
use super::{disk, kickstart};

/// Runs all checks. It finds nothing for a target that is not a guest, or whose config does not say how to start it.
pub async fn diagnose(fleet: &Fleet, target: &FleetTarget) -> Vec<SetupFinding> {
    if !is_guest(target) || !target.config.qemu.is_described() {
        return Vec::new();
    }
    let plan = match LaunchPlan::of(&fleet.settings, &target.config).await {
        Ok(plan) => plan,
        Err(Error { message, hint, .. }) => {
            return vec![SetupFinding::failure(message, hint.unwrap_or("Check qemu_binary under [paths]".into()))];
        }
    };
    let mut findings = missing_files(&plan);
    findings.extend(check_system(&plan));
    for note in &plan.notes {
        findings.push(SetupFinding::warning(note.clone(), "Change the guest's options if it matters"));
    }
    findings.extend(check_virtio_disks(&fleet.settings, &plan).await);
    findings
}

/// The path of a file named on the command line, or `None` for a QEMU protocol such as `fat:folder`.
fn file(plan: &LaunchPlan, name: &str) -> Option<PathBuf> {
    let has_protocol = name.split_once(':').is_some_and(|(start, _)| start.len() > 1 && !start.contains(['/', '\\']));
    (!name.is_empty() && !has_protocol).then(|| plan.folder.join(name))
}

/// One finding for each file of the guest that does not exist.
pub fn missing_files(plan: &LaunchPlan) -> Vec<SetupFinding> {
    let line = &plan.arguments;
    let whole = ["-kernel", "-initrd", "-cdrom", "-hda", "-hdb"].into_iter().flat_map(|name| line.values(name));
    // QEMU looks for a ROM's bare name among its own.
    let roms = line.values("-bios").filter(|rom| Path::new(rom).components().count() > 1);
    let files = line.values("-drive").chain(line.devices("loader")).filter_map(|list| property(list, "file"));
    let shares = line.values("-fsdev").chain(line.values("-virtfs")).filter_map(|list| property(list, "path"));
    let names = whole.chain(roms).map(String::from).chain(files).chain(shares);
    let missing = names.filter_map(|name| file(plan, &name)).filter(|path| !path.exists());
    let fix = "Correct its path in the guest's config; qemu_create_disk makes a new disk";
    missing.map(|path| SetupFinding::failure(format!("{} does not exist", path.display()), fix)).collect()
}

/// Checks that QEMU is new enough for the guest, and that the Kickstart is complete.
pub(super) fn check_system(plan: &LaunchPlan) -> Vec<SetupFinding> {
    let mut findings = check_version(plan);
    findings.extend(check_kickstart(plan));
    findings
}

/// Checks QEMU's version against what the board and its way of booting need. Only the first failure is reported.
fn check_version(plan: &LaunchPlan) -> Vec<SetupFinding> {
    let line = &plan.arguments;
    let has = |name| line.values(name).next().is_some();
    let board = line.values("-M").chain(line.values("-machine")).map(kind).find(|name| !name.contains('='));
    let board = board.unwrap_or_default();
    let is_clean_room =
        plan.has_clean_room_firmware || line.values("-bios").any(|rom| rom.ends_with("firmware-raw.bin"));
    // Whether the row applies, the minimum version, what needs it, and whether an older QEMU is a failure.
    let needs: [(bool, Version, &str, bool); 7] = [
        (board == "amigaone" && has("-kernel"), (10, 0), "BBoot as -kernel on the amigaone", true),
        (board == "amigaone", (8, 2), "the amigaone", true),
        (board == "pegasos2" && has("-kernel"), (8, 1), "BBoot on the pegasos2", true),
        (board == "pegasos2", (8, 0), "AmigaOS with a network on the pegasos2", true),
        (board == "pegasos2" && is_clean_room, (10, 0), "the clean-room firmware", false),
        (board == "sam460ex", (8, 0), "AmigaOS on the sam460ex, as far as is known,", false),
        (has("-fsdev") || has("-virtfs"), (10, 0), "the guest's 9p handler", false),
    ];
    let mut findings: Vec<SetupFinding> = Vec::new();
    for (applies, (major, minor), what, is_failure) in needs {
        if !applies || plan.version >= (major, minor) {
            continue;
        }
        if !is_failure || findings.is_empty() {
            let problem =
                format!("This is QEMU {}.{}, and {what} needs {major}.{minor}", plan.version.0, plan.version.1);
            let fix = "Install a newer QEMU, and name its qemu-system-ppc as qemu_binary under [paths]".into();
            findings.push(SetupFinding { is_failure, problem, fix });
        }
    }
    findings
}

/// Checks the kickstart.zip that is given with `-initrd` or to a loader device.
fn check_kickstart(plan: &LaunchPlan) -> Vec<SetupFinding> {
    let line = &plan.arguments;
    let loaded = line.devices("loader").filter_map(|loader| property(loader, "file"));
    let mut loaded_zips = loaded.filter(|name| name.to_ascii_lowercase().ends_with(".zip"));
    let zip = line.values("-initrd").map(String::from).next().or_else(|| loaded_zips.next());
    match zip.and_then(|name| file(plan, &name)) {
        Some(zip) if zip.exists() => {
            let has_device = |start| line.devices(start).next().is_some();
            kickstart::check(&zip, has_device("sm501"), has_device("virtio-scsi"))
        }
        None if line.values("-kernel").next().is_some() => {
            let fix = "Name the guest's kickstart.zip: as `kickstart`, or with -initrd";
            vec![SetupFinding::failure("BBoot is given no Kickstart".into(), fix)]
        }
        _ => Vec::new(),
    }
}

/// Checks that each virtio disk has a partition table. One without is reported to crash the guest's virtio driver.
pub(super) async fn check_virtio_disks(settings: &HostSettings, plan: &LaunchPlan) -> Vec<SetupFinding> {
    let line = &plan.arguments;
    let has_virtio_scsi = line.devices("virtio-scsi").next().is_some();
    let devices = line.devices("scsi-hd").filter(|_| has_virtio_scsi).chain(line.devices("virtio-blk"));
    let ids: Vec<String> = devices.filter_map(|device| property(device, "drive")).collect();
    let is_virtio = |drive: &&str| {
        property(drive, "id").is_some_and(|id| ids.contains(&id))
            || property(drive, "if").is_some_and(|it| it == "virtio")
    };
    let mut findings = Vec::new();
    for drive in line.values("-drive").filter(is_virtio).collect::<Vec<_>>() {
        let path = property(drive, "file").and_then(|name| file(plan, &name));
        let Some(path) = path.filter(|path| path.exists()) else { continue };
        let actual_format = disk::format_of(&path);
        let name = path.display();
        let format = property(drive, "format").unwrap_or(actual_format.into());
        findings.push(match disk::has_rdb(settings, &path, &format).await {
            Ok(true) => continue,
            Ok(false) if format != actual_format => SetupFinding::failure(
                format!("The virtio disk {name} is a {actual_format} image, and as format={format} it has no RDB"),
                format!("Write format={actual_format}"),
            ),
            Ok(false) => SetupFinding::failure(
                format!("The virtio disk {name} has no partition table (RDB), which can crash the guest's driver"),
                "Make a disk with qemu_create_disk, or partition this one as an IDE disk first",
            ),
            Err(error) => SetupFinding::warning(
                format!("The virtio disk {name} was not checked for an RDB. {}", error.message),
                error.hint.unwrap_or("Check the image with qemu-img".into()),
            ),
        });
    }
    findings
}
