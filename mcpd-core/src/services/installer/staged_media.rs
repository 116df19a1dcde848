//! The media in the staging drawer, and which machine they are for.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use installer_payload::recipes::{self, DAEMON, MACHINE_HINT, MACHINES, MachineRecipe, STAGING};
use protocol::messages::installer::Incoming;
use protocol::{Error, ErrorCode, Result};

use super::Destination;
use crate::base::dos_error::{DosResult, Explain};
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{FileInfo, FileKind, Files};

const MAX_STAGED_FILES: usize = 1000;
/// The drawer, inside the staging drawer, that a disc's image is unpacked to.
pub const SCRATCH: &[u8] = b"scratch";

/// A file that is in the staging drawer, or that a host is about to send there.
#[derive(Clone)]
pub struct StagedFile {
    pub name: String,
    pub size: u64,
    /// The file of this name that is on the volume now, if any.
    pub info: Option<FileInfo>,
    /// The unpacked size, if a host has yet to send the file.
    pub promised: Option<u64>,
}

pub struct StagedMedia(pub Vec<StagedFile>);

fn is_named(left: &str, right: &str) -> bool {
    left.eq_ignore_ascii_case(right)
}

impl StagedMedia {
    /// Lists the staging drawer, and adds the `incoming` files, which replace staged ones of the same name.
    pub fn of(files: &dyn Files, destination: &Destination, incoming: &[Incoming]) -> Result<Self> {
        let drawer = destination.at(STAGING.as_bytes());
        let entries =
            files.list(&drawer).found().or_cannot("list", &drawer)?.into_iter().flatten().take(MAX_STAGED_FILES + 1);
        let mut entries = entries.collect::<DosResult<Vec<_>>>().or_cannot("list", &drawer)?;
        if entries.len() > MAX_STAGED_FILES {
            return Err(Error::new(ErrorCode::FAILED, format!("{drawer} has more than {MAX_STAGED_FILES} entries"))
                .hint("Move away all but the install media"));
        }
        entries.retain(|entry| entry.kind == FileKind::File);
        let there = |info: FileInfo| StagedFile {
            name: text::decode(&info.name),
            size: info.size,
            info: Some(info),
            promised: None,
        };
        let mut all: Vec<StagedFile> = entries.into_iter().map(there).collect();
        for Incoming { name, size, unpacked_size } in incoming.iter().cloned() {
            let existing = all.iter().position(|file| is_named(&file.name, &name));
            let info = match existing {
                Some(index) => all.remove(index).info,
                None => None,
            };
            all.push(StagedFile { name, size, info, promised: Some(unpacked_size) });
        }
        Ok(Self(all))
    }

    pub fn find(&self, name: &str) -> Option<&StagedFile> {
        self.0.iter().find(|file| is_named(&file.name, name))
    }

    pub fn unsupported_discs(&self) -> Vec<&str> {
        let names = self.0.iter().map(|file| file.name.as_str());
        names.filter(|name| recipes::is_unsupported_disc(name)).collect()
    }

    /// Chooses the machine: the one named, or else that of the named disc, or else the only one whose disc is staged.
    pub fn machine(&self, name: Option<&str>, disc: Option<&str>) -> Result<&'static MachineRecipe> {
        let has_disc =
            |machine: &&MachineRecipe| self.0.iter().any(|file| recipes::is_disc(&file.name, machine.iso_prefix));
        let (problem, hint) = match (name, &MACHINES.iter().filter(has_disc).collect::<Vec<_>>()[..]) {
            (Some(name), _) => return named_machine(name),
            (None, _) if let Some(machine) = disc.and_then(MachineRecipe::of_disc) => return Ok(machine),
            (None, [only]) => return Ok(only),
            (None, []) => ("The media include no install disc", "Give sources_dir, or use installer_stage first"),
            (None, _) => ("The media include the discs of several machines", "Give machine"),
        };
        Err(Error::invalid("machine", problem).hint(hint))
    }

    /// Chooses the machine's install disc. Among several it prefers, in this order: one that a host is about to send,
    /// the one with exactly the given name, and an image over its own archive.
    pub fn disc(&self, machine: &MachineRecipe, name: Option<&str>) -> Result<&StagedFile> {
        let is_meant = |file: &&StagedFile| match name {
            Some(name) => is_named(recipes::unpacked_name(&file.name), recipes::unpacked_name(name)),
            None => recipes::is_disc(&file.name, machine.iso_prefix),
        };
        let mut discs: Vec<&StagedFile> = self.0.iter().filter(is_meant).collect();
        let mut prefer = |is_better: &dyn Fn(&StagedFile) -> bool| {
            if discs.iter().any(|disc| is_better(disc)) {
                discs.retain(|disc| is_better(disc));
            }
        };
        prefer(&|disc| disc.promised.is_some());
        prefer(&|disc| name.is_some_and(|name| is_named(name, &disc.name)));
        prefer(&|disc| !disc.is_packed() || self.find(recipes::unpacked_name(&disc.name)).is_none());
        let problem = match (&discs[..], name) {
            ([only], _) if recipes::is_disc(&only.name, machine.iso_prefix) => return Ok(only),
            ([only], _) => format!("{} is not a disc of the {}", only.name, machine.friendly_name),
            ([], Some(name)) => format!("The media lack {name}"),
            ([], None) => format!("The media include no disc of the {}", machine.friendly_name),
            (several, _) => {
                let names: Vec<&str> = several.iter().map(|disc| disc.name.as_str()).collect();
                format!("The media include several discs of the {}: {}", machine.friendly_name, names.join(", "))
            }
        };
        Err(Error::invalid("iso_filename", problem)
            .hint(format!("Provide one {}*.iso, or name it", machine.iso_prefix)))
    }

    /// The names of the required files, other than the disc, that are not staged.
    pub fn missing(&self, machine: &MachineRecipe, serial_shell: bool) -> Vec<&'static str> {
        let needed = machine.archives.iter().map(|archive| archive.name).chain([DAEMON]);
        let needed = needed.chain(serial_shell.then_some(recipes::SERIAL_SHELL_FILE));
        needed.filter(|name| self.find(name).is_none()).collect()
    }
}

pub fn named_machine(name: &str) -> Result<&'static MachineRecipe> {
    MachineRecipe::named(name).ok_or_else(|| {
        Error::invalid("machine", format!("There is no recipe for the machine {name:?}")).hint(MACHINE_HINT)
    })
}

impl StagedFile {
    /// Whether the file is an archive that has to be unpacked.
    pub fn is_packed(&self) -> bool {
        recipes::unpacked_name(&self.name) != self.name
    }

    pub fn path(&self, destination: &Destination) -> Path {
        destination.staged(self.info.as_ref().map_or(self.name.as_bytes(), |info| &info.name))
    }

    /// The path where a disc's image is or will be. An unpacked image is named after its archive's size and date, so
    /// that one from another archive is not reused.
    pub fn image(&self, destination: &Destination) -> Path {
        let Some(FileInfo { size, date, .. }) = self.info.as_ref().filter(|_| self.is_packed()) else {
            return self.path(destination);
        };
        destination.staged(SCRATCH).join(format!("{size:x}-{:x}-{:x}.iso", date.minutes(), date.tick).as_bytes())
    }
}
