//! What is wrong with a guest's set-up, found without starting it.

use std::path::{Path, PathBuf};

use fleet_client::config::Settings;
use fleet_client::fleet::{Fleet, Target};
use protocol::Error;

use super::arguments::{kind, property};
use super::finding::Finding;
use super::guest::is_guest;
use super::plan::Plan;
use super::version::Version;
use super::{disk, kickstart};

/// Nothing for a target that is no guest, or that is started elsewhere.
pub async fn diagnose(fleet: &Fleet, target: &Target) -> Vec<Finding> {
    if !is_guest(target) || !target.config.qemu.is_described() {
        return Vec::new();
    }
    let plan = match Plan::of(&fleet.settings, &target.config).await {
        Ok(plan) => plan,
        Err(Error { message, hint, .. }) => {
            return vec![Finding::failure(message, hint.unwrap_or("Check qemu_binary under [paths]".into()))];
        }
    };
    let notes =
        plan.notes.iter().map(|note| Finding::warning(note.clone(), "Change the guest's options if it matters"));
    let findings = missing_files(&plan).into_iter().chain(of_system(&plan)).chain(notes);
    findings.collect::<Vec<_>>().into_iter().chain(of_virtio_disks(&fleet.settings, &plan).await).collect()
}

/// The file that a name means, unless it is QEMU's own way to name a source, such as `fat:folder`.
fn file(plan: &Plan, name: &str) -> Option<PathBuf> {
    let has_protocol = name.split_once(':').is_some_and(|(start, _)| start.len() > 1 && !start.contains(['/', '\\']));
    (!name.is_empty() && !has_protocol).then(|| plan.folder.join(name))
}

/// One finding for each file of the guest that does not exist.
pub fn missing_files(plan: &Plan) -> Vec<Finding> {
    let line = &plan.arguments;
    let whole = ["-kernel", "-initrd", "-cdrom", "-hda", "-hdb"].into_iter().flat_map(|name| line.values(name));
    // QEMU looks for a ROM's bare name among its own.
    let roms = line.values("-bios").filter(|rom| Path::new(rom).components().count() > 1);
    let files = line.values("-drive").chain(line.devices("loader")).filter_map(|list| property(list, "file"));
    let shares = line.values("-fsdev").chain(line.values("-virtfs")).filter_map(|list| property(list, "path"));
    let names = whole.chain(roms).map(String::from).chain(files).chain(shares);
    let missing = names.filter_map(|name| file(plan, &name)).filter(|path| !path.exists());
    let fix = "Correct its path in the guest's config; qemu_create_disk makes a new disk";
    missing.map(|path| Finding::failure(format!("{} does not exist", path.display()), fix)).collect()
}

/// QEMU's version against the board and the way it boots, and the Kickstart.
pub(super) fn of_system(plan: &Plan) -> Vec<Finding> {
    let line = &plan.arguments;
    let board = line.values("-M").chain(line.values("-machine")).map(kind).find(|it| !it.contains('='));
    let (board, has) = (board.unwrap_or_default(), |name| line.values(name).next().is_some());
    let loaded = line.devices("loader").filter_map(|loader| property(loader, "file"));
    let mut loaded = loaded.filter(|name| name.to_ascii_lowercase().ends_with(".zip"));
    let zip = line.values("-initrd").map(String::from).next().or_else(|| loaded.next());
    let is_clean_room =
        plan.has_clean_room_firmware || line.values("-bios").any(|rom| rom.ends_with("firmware-raw.bin"));
    let needs: [(bool, Version, &str, bool); 7] = [
        (board == "amigaone" && has("-kernel"), (10, 0), "BBoot as -kernel on the amigaone", true),
        (board == "amigaone", (8, 2), "the amigaone", true),
        (board == "pegasos2" && has("-kernel"), (8, 1), "BBoot on the pegasos2", true),
        (board == "pegasos2", (8, 0), "AmigaOS with a network on the pegasos2", true),
        (board == "pegasos2" && is_clean_room, (10, 0), "the clean-room firmware", false),
        (board == "sam460ex", (8, 0), "AmigaOS on the sam460ex, as far as is known,", false),
        (has("-fsdev") || has("-virtfs"), (10, 0), "the guest's 9p handler", false),
    ];
    let mut findings: Vec<Finding> = Vec::new();
    for (_, (major, minor), what, is_failure) in needs.into_iter().filter(|it| it.0 && plan.version < it.1) {
        if !is_failure || findings.is_empty() {
            let problem =
                format!("This is QEMU {}.{}, and {what} needs {major}.{minor}", plan.version.0, plan.version.1);
            let fix = "Install a newer QEMU, and name its qemu-system-ppc as qemu_binary under [paths]".into();
            findings.push(Finding { is_failure, problem, fix });
        }
    }
    match zip.and_then(|name| file(plan, &name)) {
        Some(zip) if zip.exists() => {
            let has_device = |start| line.devices(start).next().is_some();
            findings.extend(kickstart::check(&zip, has_device("sm501"), has_device("virtio-scsi")));
        }
        None if has("-kernel") => {
            let fix = "Name the guest's kickstart.zip: as `kickstart`, or with -initrd";
            findings.push(Finding::failure("BBoot is given no Kickstart".into(), fix));
        }
        _ => {}
    }
    findings
}

/// A disk without a partition table is reported to crash the guest's virtio driver.
pub(super) async fn of_virtio_disks(settings: &Settings, plan: &Plan) -> Vec<Finding> {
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
        let (real, name) = (disk::format_of(&path), path.display());
        let format = property(drive, "format").unwrap_or(real.into());
        findings.push(match disk::has_rdb(settings, &path, &format).await {
            Ok(true) => continue,
            Ok(false) if format != real => Finding::failure(
                format!("The virtio disk {name} is a {real} image, and as format={format} it has no RDB"),
                format!("Write format={real}"),
            ),
            Ok(false) => Finding::failure(
                format!("The virtio disk {name} has no partition table (RDB), which can crash the guest's driver"),
                "Make a disk with qemu_create_disk, or partition this one as an IDE disk first",
            ),
            Err(error) => Finding::warning(
                format!("The virtio disk {name} was not checked for an RDB. {}", error.message),
                error.hint.unwrap_or("Check the image with qemu-img".into()),
            ),
        });
    }
    findings
}
