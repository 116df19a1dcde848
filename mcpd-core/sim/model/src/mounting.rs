//! Preparing a machine's folders when it starts, and mounting them as volumes.

use std::path::Path;
use std::{fs, io};

use crate::config::{self, MachineConfig};
use crate::disk::{Disk, ignore_missing};
use crate::volume::MountedVolume;
use crate::{FileSystemKind, names};

/// The folder in a machine's root that holds lock files, undo logs and markers.
pub(crate) const STATE_FOLDER: &str = ".state";
const DEFAULT_CAPACITY: u64 = 16 << 30;
const SYSTEM_DRAWERS: [&str; 12] = [
    "C",
    "Classes",
    "Devs",
    "Fonts",
    "Kickstart",
    "L",
    "Libs",
    "Prefs/Env-Archive",
    "S",
    "System",
    "Tools",
    "WBStartup",
];

/// Sets up the volumes: `System`, `Work`, those from `machine.toml`, `RAM:` and `ENV:`.
pub(crate) fn mount_volumes(
    root: &Path,
    config: &MachineConfig,
    memory: u64,
    is_only_instance: bool,
) -> io::Result<Vec<MountedVolume>> {
    let mut folders = vec!["System", "Work"];
    folders.extend(config.volumes.keys().map(String::as_str).filter(|name| !["System", "Work", "RAM"].contains(name)));
    folders.push("RAM");
    let mut volumes = Vec::new();
    for (unit, &folder) in folders.iter().enumerate() {
        let name = config::latin1(folder)?;
        let is_duplicate = folders.iter().filter(|other| other.eq_ignore_ascii_case(folder)).count() > 1;
        let needs_escaping = names::to_host(&name).as_deref() != Ok(folder);
        if is_duplicate || folder.contains('.') || needs_escaping {
            let advice = "use System, Work, RAM, or a new name of letters and digits";
            return Err(config::config_error(format!("cannot make a volume \"{folder}\": {advice}")));
        }
        fs::create_dir_all(root.join(folder))?;

        let settings = config.volumes.get(folder).copied().unwrap_or_default();
        let in_memory = folder == "RAM";
        let file_system =
            if in_memory { FileSystemKind::Ram } else { settings.file_system.unwrap_or(config.file_system) };
        let undo_folder = (is_only_instance && !in_memory).then(|| root.join(STATE_FOLDER).join("undo").join(folder));
        volumes.push(MountedVolume {
            name: if in_memory { b"RAM Disk".to_vec() } else { name },
            device: if in_memory { b"RAM".to_vec() } else { format!("DH{unit}").into_bytes() },
            disk: Disk::new(root.join(folder), undo_folder),
            capacity: settings.capacity.unwrap_or(if in_memory { memory } else { DEFAULT_CAPACITY }),
            write_protected: settings.write_protected,
            flush_error: settings.flush_error,
            file_system,
            largest_file: settings.largest_file.unwrap_or(file_system.largest_file()),
            hides_limits: settings.hides_limits,
            used: None,
        });
    }
    volumes.push(MountedVolume {
        name: b"ENV".into(),
        device: b"ENV".into(),
        disk: Disk::new(root.join("RAM/Env"), None),
        capacity: memory,
        write_protected: false,
        flush_error: None,
        file_system: FileSystemKind::Env,
        largest_file: FileSystemKind::Env.largest_file(),
        hides_limits: true,
        used: None,
    });
    Ok(volumes)
}

const STARTUP_SEQUENCE: &str = "\
FailAt 21
If EXISTS S:User-Startup
  Execute S:User-Startup
EndIf
If EXISTS S:Network-Startup
  Execute S:Network-Startup
EndIf
";

/// Installs the system volume if this is the first start, and resets `RAM:` unless it is to be kept.
pub(crate) fn prepare_volumes(root: &Path, keep_ram: bool) -> io::Result<()> {
    let (system, ram) = (root.join("System"), root.join("RAM"));
    let installed = root.join(STATE_FOLDER).join("installed");
    if !installed.exists() {
        SYSTEM_DRAWERS.iter().try_for_each(|drawer| fs::create_dir_all(system.join(drawer)))?;
        for (script, commands) in
            [("Startup-Sequence", STARTUP_SEQUENCE), ("Network-Startup", ""), ("User-Startup", "")]
        {
            let path = system.join("S").join(script);
            if !path.exists() {
                fs::write(path, format!("; {script}\n{commands}"))?;
            }
        }
        fs::write(installed, "")?;
    }

    if keep_ram && ram.join("T").is_dir() && ram.join("Env").is_dir() {
        return Ok(());
    }
    fs::remove_dir_all(&ram)?;
    fs::create_dir_all(ram.join("T"))?;
    ignore_missing(copy_tree(&system.join("Prefs/Env-Archive"), &ram.join("Env")))
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, target) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy_tree(&entry.path(), &target)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
