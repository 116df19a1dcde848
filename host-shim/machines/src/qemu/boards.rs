//! Building the command line for a guest that is described by the keys under `[targets.NAME.qemu]`.

use std::path::Path;

use fleet_client::config::qemu::{Boot, PlainGuest};
use protocol::{Error, ErrorCode, Result};

use super::arguments::{QemuArguments, escape};
use super::disk::{check_name, format_of};
use super::paths::absolute;
use super::version::Version;

/// A machine that QEMU emulates, and where its devices go.
struct QemuBoard {
    name: &'static str,
    /// Its sound and network cards.
    cards: [&'static str; 2],
    /// The IDE bus and unit for each hard disk.
    disk_places: &'static [&'static str],
    cd_place: &'static str,
    /// The device for a shared folder.
    share_device: &'static str,
}

const PEGASOS2: QemuBoard = QemuBoard {
    name: "pegasos2",
    cards: ["es1370,addr=0x08", "rtl8139,addr=0x09,netdev=nic"],
    disk_places: &["bus=ide.0,unit=0", "bus=ide.0,unit=1", "bus=ide.1,unit=0"],
    cd_place: "bus=ide.1,unit=1",
    share_device: "virtio-9p-pci-non-transitional",
};
const AMIGAONE: QemuBoard = QemuBoard {
    name: "amigaone",
    cards: ["es1370,addr=0x09", "rtl8139,addr=0x0a,netdev=nic"],
    share_device: "virtio-9p-pci",
    ..PEGASOS2
};
const SAM460EX: QemuBoard = QemuBoard {
    name: "sam460ex",
    cards: ["es1370", "rtl8139,netdev=nic"],
    disk_places: &["bus=ide.0,unit=0"],
    cd_place: "bus=ide.1,unit=0",
    share_device: "virtio-9p-pci",
};

fn config_error(problem: String, hint: &str) -> Error {
    Error::new(ErrorCode::FAILED, problem).hint(hint)
}

/// An absolute path, escaped for a comma-separated list of properties.
fn in_list(path: &Path) -> String {
    escape(&absolute(path))
}

/// The arguments that build the guest's machine: board, memory, boot files, cards and disks.
pub fn arguments(machine: Option<&str>, guest: &PlainGuest, version: Version) -> Result<QemuArguments> {
    let machine = machine.unwrap_or_default().trim();
    let board = [PEGASOS2, AMIGAONE, SAM460EX].into_iter().find(|board| board.name.eq_ignore_ascii_case(machine));
    let board = board.ok_or_else(|| {
        let hint = "Give the target machine = \"pegasos2\", \"amigaone\" or \"sam460ex\"";
        config_error(format!("The machine {machine:?} is not a board that QEMU runs AmigaOS on"), hint)
    })?;
    let default_memory_mb = if matches!(guest.boot, Boot::Firmware(_)) { 1024 } else { 2048 };

    let mut line = QemuArguments::default();
    line.add("-M", board.name);
    line.add("-m", format!("{}M", guest.memory_mb.unwrap_or(default_memory_mb)));
    line.add("-accel", "tcg");
    line.add("-rtc", "base=localtime");
    add_boot(&mut line, &board, guest, version)?;
    if board.name != SAM460EX.name {
        line.add("-vga", "none");
        line.add("-device", "sm501");
    }
    line.add("-netdev", "user,id=nic");
    for card in board.cards {
        line.add("-device", card);
    }
    add_storage(&mut line, &board, guest)?;
    Ok(line)
}

fn add_boot(line: &mut QemuArguments, board: &QemuBoard, guest: &PlainGuest, version: Version) -> Result<()> {
    match (&guest.boot, board.name) {
        (Boot::BBoot(bboot), "amigaone") if version < (10, 0) => {
            line.add("-device", format!("loader,cpu-num=0,file={}", in_list(bboot)));
            if let Some(zip) = &guest.kickstart {
                line.add("-device", format!("loader,addr=0x600000,file={}", in_list(zip)));
            }
        }
        (Boot::BBoot(bboot), "pegasos2" | "amigaone") => {
            line.add("-kernel", absolute(bboot));
            if let Some(zip) = &guest.kickstart {
                line.add("-initrd", absolute(zip));
            }
            line.add("-append", guest.kernel_args.as_deref().unwrap_or("serial debuglevel=1"));
        }
        (Boot::Rom(rom), "sam460ex") => {
            line.add("-drive", format!("if=pflash,format=raw,readonly=on,file={}", in_list(rom)));
        }
        (Boot::Rom(rom), _) | (Boot::Firmware(rom), "pegasos2") => line.add("-bios", absolute(rom)),
        (Boot::BuiltIn, "sam460ex") => {}
        (_, name) => {
            let hint = "A pegasos2 needs one of bboot, rom and firmware, an amigaone bboot or rom, and a sam460ex none of them";
            return Err(config_error(
                format!("The boot keys in the target's `qemu` table cannot start a {name}"),
                hint,
            ));
        }
    }
    Ok(())
}

fn add_storage(line: &mut QemuArguments, board: &QemuBoard, guest: &PlainGuest) -> Result<()> {
    if guest.disks.len() > board.disk_places.len() {
        let problem = format!("A {} has room for {} of `disks` beside its CD", board.name, board.disk_places.len());
        return Err(config_error(problem, "Move the others to scsi_disks"));
    }
    guest.disks.iter().chain(&guest.scsi_disks).try_for_each(|disk| check_name(disk, format_of(disk)))?;

    let drive = |id: &str, path: &Path| format!("if=none,id={id},file={},format={}", in_list(path), format_of(path));
    for (index, (disk, place)) in guest.disks.iter().zip(board.disk_places).enumerate() {
        line.add("-drive", drive(&format!("hd{index}"), disk));
        line.add("-device", format!("ide-hd,drive=hd{index},{place}"));
    }

    let medium = guest.cd.as_ref().map_or(String::new(), |cd| format!(",file={},format=raw", in_list(cd)));
    line.add("-drive", format!("if=none,id=cd,media=cdrom{medium}"));
    line.add("-device", format!("ide-cd,drive=cd,{}", board.cd_place));

    if !guest.scsi_disks.is_empty() {
        line.add("-device", "virtio-scsi-pci,id=scsi0");
    }
    for (index, disk) in guest.scsi_disks.iter().enumerate() {
        line.add("-drive", drive(&format!("vd{index}"), disk));
        line.add("-device", format!("scsi-hd,drive=vd{index},bus=scsi0.0,channel=0,scsi-id={index},lun=0"));
    }

    if let Some(share) = &guest.share {
        line.add("-fsdev", format!("local,id=share0,security_model=none,path={}", in_list(share)));
        line.add("-device", format!("{},fsdev=share0,mount_tag={}", board.share_device, escape(&guest.share_tag)));
    }
    Ok(())
}
