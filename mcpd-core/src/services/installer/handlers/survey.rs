//! The preflight for media that are still on a host.
//!
//! It takes two calls. The first picks the machine and the disc from all that the host offers, and names the files that
//! the install needs. The host compares those with what is staged, and the second call checks the room for the rest.

use alloc::format;
use alloc::vec::Vec;

use installer_payload::recipes::{self, DAEMON, MachineRecipe, OPTIONAL_FILES, SERIAL_SHELL_FILE, STAGING};
use protocol::messages::installer::{Checks, Incoming, Preflight, Survey, Surveyed, Verdict, WantedFile};
use protocol::{Error, Result};

use super::running::preflight;
use crate::base::path::Path;
use crate::platform::Files;
use crate::runtime::worker::Context;
use crate::services::installer::preflight::{ROOM_CHECK, unsupported_discs_check};

const OPTIONAL_ROLE: &str = "optional";

pub fn survey(context: &mut Context<'_>, request: Survey) -> Result<Surveyed> {
    let Survey { choice, offered, serial_shell, incoming } = request;
    if let Some(incoming) = incoming {
        let mut checks = preflight(context, Preflight { choice, incoming })?;
        warn_of_unsupported_discs(&mut checks, &offered);
        return Ok(Surveyed { checks, wanted: None });
    }

    let mut checks = preflight(context, Preflight { choice, incoming: prefer_packed_images(&offered) })?;
    let has_failed = checks.checks.iter().any(|check| check.status == Verdict::FAIL && check.name != ROOM_CHECK);
    if has_failed {
        return Ok(Surveyed { checks, wanted: None });
    }
    // The room was checked for every offered file, and fewer may have to be sent.
    checks.checks.retain(|check| check.name != ROOM_CHECK);
    match wanted_files(context.os, &checks, &offered, serial_shell) {
        Ok(wanted) => Ok(Surveyed { checks, wanted: Some(wanted) }),
        Err(error) => {
            checks.fail("optional_files", error);
            Ok(Surveyed { checks, wanted: None })
        }
    }
}

fn is_offered(offered: &[Incoming], name: &str) -> bool {
    offered.iter().any(|file| file.name.eq_ignore_ascii_case(name))
}

/// The offered files, without any image that is also offered as an archive, which is less to send.
fn prefer_packed_images(offered: &[Incoming]) -> Vec<Incoming> {
    let is_also_packed =
        |name: &str| name.to_ascii_lowercase().ends_with(".iso") && is_offered(offered, &format!("{name}.lha"));
    offered.iter().filter(|file| !is_also_packed(&file.name)).cloned().collect()
}

/// The offered files that the recipe uses, for the machine and the disc that `checks` names.
fn wanted_files(
    files: &dyn Files,
    checks: &Checks,
    offered: &[Incoming],
    serial_shell: bool,
) -> Result<Vec<WantedFile>> {
    let mut used: Vec<(&str, &str)> = Vec::new();
    used.extend(checks.iso.as_deref().map(|disc| ("iso", disc)));
    if let Some(machine) = checks.machine.as_deref().and_then(MachineRecipe::named) {
        used.extend(machine.archives.iter().map(|archive| (archive.role, archive.name)));
    }
    used.push(("daemon", DAEMON));
    used.extend(OPTIONAL_FILES.map(|name| (OPTIONAL_ROLE, name)));

    let mut wanted = Vec::new();
    for (role, name) in used {
        let staged_path = format!("{}{STAGING}/{name}", checks.dest_volume);
        let staged_size = files.examine(&Path::parse("dest_volume", &staged_path)?).ok().map(|info| info.size);
        if is_offered(offered, name) {
            if name != SERIAL_SHELL_FILE || serial_shell {
                wanted.push(WantedFile { role: role.into(), name: name.into(), staged_path, staged_size });
            }
        } else if name == SERIAL_SHELL_FILE && serial_shell {
            return Err(Error::invalid("serial_shell", format!("The media lack {name}"))
                .hint("Put it into the folder of sources"));
        } else if role == OPTIONAL_ROLE && staged_size.is_some() {
            // The user has taken it out of the folder, and it would still be installed.
            return Err(Error::invalid(name, format!("{staged_path} is staged, but is not among the sources"))
                .hint("Delete it, or put it back there"));
        }
    }
    Ok(wanted)
}

/// Adds the warning about offered discs that have no recipe, unless staged ones have caused it already.
fn warn_of_unsupported_discs(checks: &mut Checks, offered: &[Incoming]) {
    let offered = prefer_packed_images(offered);
    let names = offered.iter().map(|file| file.name.as_str());
    let discs: Vec<&str> = names.filter(|name| recipes::is_unsupported_disc(name)).collect();
    if let Some(warning) = unsupported_discs_check(&discs)
        && checks.checks.iter().all(|check| check.name != warning.name)
    {
        checks.add(warning);
    }
}
