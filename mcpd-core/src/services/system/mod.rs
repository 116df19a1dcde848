//! The `sys` methods that describe the running system: its version, memory, volumes, assigns and applications.

mod exec_lists;
mod variables;

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

pub use exec_lists::{alert_decode, devices, expunge, lastalert, libraries, modules, ports, tasks};
pub use variables::{getenv, setenv, unsetenv};

use protocol::Result;
use protocol::messages::sys::{
    Applications, Assign, Assigns, GetApplications, GetAssigns, GetMemory, GetUptime, GetVersion, GetVolumes, Memory,
    Uptime, Version, Volume, Volumes,
};
use protocol::wire::Millis;

use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::{DosListEntry, DosListKind};
use crate::runtime::worker::Context;

pub fn version(context: &mut Context<'_>, _: GetVersion) -> Result<Version> {
    let version_of =
        |library| context.os.library_version(library).map(|(version, revision)| format!("{version}.{revision}"));
    let (kickstart, workbench) = (version_of(c"exec.library"), version_of(c"version.library"));
    let [shown_kickstart, shown_workbench] =
        [&kickstart, &workbench].map(|version| version.as_deref().unwrap_or("unknown"));
    let raw = format!("Kickstart {shown_kickstart}, Workbench {shown_workbench}");
    Ok(Version { raw, kickstart, workbench, simulated: context.os.is_simulated() })
}

pub fn uptime(context: &mut Context<'_>, _: GetUptime) -> Result<Uptime> {
    Ok(Uptime { seconds: Millis(context.os.uptime_ms()), eclock_freq: context.os.eclock_frequency() })
}

pub fn memory(context: &mut Context<'_>, _: GetMemory) -> Result<Memory> {
    let note = "`largest` counts only physically contiguous memory. Larger allocations succeed, so go by `free`.";
    Ok(Memory { note: note.into(), ..context.os.memory() })
}

pub fn applications(context: &mut Context<'_>, _: GetApplications) -> Result<Applications> {
    let applications = context.os.applications(limits::APPLICATIONS);
    Ok(Applications { available: applications.is_some(), applications: applications.unwrap_or_default() })
}

pub fn volumes(context: &mut Context<'_>, _: GetVolumes) -> Result<Volumes> {
    let os = context.os;
    let listed = dos_list(context, DosListKind::Volumes)?;
    let describe = |(entry, root): &(DosListEntry, Path)| {
        // A name that two volumes share would give the figures of whichever DOS finds first.
        let is_unique = listed.iter().filter(|(other, _)| text::same_name(&other.name, &entry.name)).count() == 1;
        let root = if is_unique && entry.port != 0 { Some(root) } else { None };
        let space = root.and_then(|root| os.disk_space(root).ok());
        let device = root.and_then(|root| os.real_path(root).ok());
        Volume {
            name: text::decode(&entry.name),
            r#type: entry.entry_type,
            port: entry.port,
            device: device.map(|device| device.to_string().trim_end_matches(':').into()),
            total_bytes: space.map(|space| space.total),
            free_bytes: space.map(|space| space.free),
            read_only: space.map(|space| space.read_only),
        }
    };
    Ok(Volumes { volumes: listed.iter().map(describe).collect() })
}

pub fn assigns(context: &mut Context<'_>, _: GetAssigns) -> Result<Assigns> {
    let describe = |(entry, root): (DosListEntry, Path)| Assign {
        name: text::decode(&entry.name),
        r#type: entry.entry_type,
        // Locking a deferred assign would bind it, and this method changes nothing.
        path: if entry.is_unbound { None } else { context.os.real_path(&root).ok().map(|path| path.to_string()) },
    };
    Ok(Assigns { assigns: dos_list(context, DosListKind::Assigns)?.into_iter().map(describe).collect() })
}

/// The DOS list's entries of one kind, each with its name as a path (`Name:`).
fn dos_list(context: &Context<'_>, kind: DosListKind) -> Result<Vec<(DosListEntry, Path)>> {
    let entries = context.os.dos_list(kind).or_cannot("read", &Path::from_bytes(b"the DOS list"))?;
    let with_root = |entry: DosListEntry| {
        let root = Path::from_bytes(&[&entry.name[..], b":"].concat());
        (entry, root)
    };
    Ok(entries.into_iter().map(with_root).collect())
}
