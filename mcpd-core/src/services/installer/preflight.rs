//! Whether an install can go ahead. Nothing here writes.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use installer_payload::recipes::{DAEMON, STAGING};
use protocol::messages::installer::{Check, Checks, Choice, Incoming, Verdict};
use protocol::{Error, ErrorCode, Result};

use super::cleared::ClearedInstall;
use super::journal::Journal;
use super::plan::{InstallPlan, room_for};
use super::staged_media::StagedMedia;
use super::{Checkpoint, Destination, planner};
use crate::base::dos_error::Explain;
use crate::platform::Files;

/// The name of the check that the volume has enough room.
pub const ROOM_CHECK: &str = "dest_room";

/// The outcome of the checks before an install.
#[derive(Default)]
pub struct Preflight {
    pub checks: Checks,
    /// What to install and where, if every check has passed.
    pub cleared: Option<ClearedInstall>,
    /// The plan, if the media were read.
    pub(super) plan: Option<InstallPlan>,
}

fn refusal(message: String, hint: &str) -> Error {
    Error::new(ErrorCode::FAILED, message).hint(hint)
}

/// The warning about install discs that have no recipe, if there are any.
pub fn unsupported_discs_check(discs: &[&str]) -> Option<Check> {
    if discs.is_empty() {
        return None;
    }
    let detail = format!("There is no recipe for {}.", discs.join(", "));
    Some(Check { name: "unsupported_isos".into(), status: Verdict::WARN, detail })
}

impl Preflight {
    /// Makes the checks. `incoming` are files that a host has yet to send. With `reads_media` it also checks the room, and
    /// makes the plan if all media are staged and unpacked.
    pub fn run(
        files: &dyn Files,
        choice: &Choice,
        incoming: &[Incoming],
        serial_shell: bool,
        reads_media: bool,
        checkpoint: Checkpoint<'_>,
    ) -> Self {
        let mut preflight = Self::default();
        preflight.checks.dest_volume.clone_from(&choice.dest_volume);
        if let Some(cleared) = preflight.check_volume_and_files(files, choice, incoming, serial_shell) {
            if reads_media {
                preflight.check_media(files, &cleared, checkpoint);
            }
            if preflight.checks.error.is_none() {
                preflight.cleared = Some(cleared);
            }
        }

        let checks = &mut preflight.checks;
        checks.overall = Verdict(checks.checks.iter().map(|check| check.status.0).max().unwrap_or_default());
        checks.summary = match (&checks.error, checks.resumes) {
            (Some(failure), _) => failure.to_string(),
            (None, true) => {
                format!("{} holds an install that was cut short, and it can be finished.", checks.dest_volume)
            }
            (None, false) => format!("The install on {} can go ahead.", checks.dest_volume),
        };
        preflight
    }

    fn add_check(&mut self, name: &str, status: Verdict, detail: String) {
        self.checks.checks.push(Check { name: name.into(), status, detail });
    }

    /// Records the outcome of a check, and returns its value if it has passed.
    fn check<T>(&mut self, name: &str, outcome: Result<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        match &outcome {
            Ok(value) => self.add_check(name, Verdict::OK, describe(value)),
            Err(error) => self.fail(name, error.clone()),
        }
        outcome.ok()
    }

    /// Like [`Self::check`], but it records only a failure.
    fn require<T>(&mut self, name: &str, outcome: Result<T>) -> Option<T> {
        match outcome {
            Ok(value) => Some(value),
            Err(error) => {
                self.fail(name, error);
                None
            }
        }
    }

    fn fail(&mut self, name: &str, error: Error) {
        self.add_check(name, Verdict::FAIL, error.to_string());
        self.checks.error.get_or_insert(error);
    }

    /// Checks the volume, and that the right media are there by name.
    fn check_volume_and_files(
        &mut self,
        files: &dyn Files,
        choice: &Choice,
        incoming: &[Incoming],
        serial_shell: bool,
    ) -> Option<ClearedInstall> {
        let found = Destination::find(files, Some(&choice.dest_volume));
        let destination = self.check("dest_mounted", found, |it| format!("{} is a volume.", it.name))?;
        let name = destination.name.clone();
        self.checks.dest_volume.clone_from(&name);
        let not_booted_from = match destination.is_boot_volume(files) {
            Ok(true) => {
                Err(refusal(format!("{name} is the volume that this machine runs from"), "Name another, blank one"))
            }
            other => other.map(drop),
        };
        self.check("dest_not_system", not_booted_from, |()| format!("{name} is not the boot volume."))?;
        let journal = self.examine_contents(files, &destination);
        let journal = self.check("dest_clean", journal, |journal| match journal {
            Some(_) => format!("{name} holds an install that was cut short."),
            None => format!("{name} is blank."),
        });
        let journal = journal.flatten();
        self.checks.resumes = journal.is_some();

        let staged_media = self.require("required_files", StagedMedia::of(files, &destination, incoming))?;
        let named = choice.machine.as_deref().or(journal.as_ref().map(|journal| journal.machine.id));
        let machine = staged_media.machine(named, choice.iso_filename.as_deref()).and_then(|machine| match &journal {
            Some(begun) if begun.machine.id != machine.id => Err(refusal(
                format!("The install that was begun on {name} is for the {}", begun.machine.friendly_name),
                "Finish that, or format the volume",
            )),
            _ => Ok(machine),
        });
        let machine = self.check("machine_known", machine, |it| format!("It is the {}.", it.friendly_name))?;
        self.checks.machine = Some(machine.id.into());
        self.checks.checks.extend(unsupported_discs_check(&staged_media.unsupported_discs()));
        let disc = staged_media.disc(machine, choice.iso_filename.as_deref()).cloned();
        let disc = self.check("iso_resolved", disc, |disc| format!("The disc is {}.", disc.name));
        self.checks.iso = disc.as_ref().map(|disc| disc.name.clone());

        let missing = staged_media.missing(machine, serial_shell);
        self.checks.missing_files = missing.iter().copied().map(String::from).collect();
        for (check, is_daemon) in [("required_files", false), ("mandatory_binaries", true)] {
            let lacking: Vec<&str> = missing.iter().copied().filter(|file| (*file == DAEMON) == is_daemon).collect();
            let lack = refusal(format!("The media lack {}", lacking.join(", ")), "Put that into the folder of sources");
            self.check(check, if lacking.is_empty() { Ok(()) } else { Err(lack) }, |()| "Nothing is missing.".into());
        }
        if self.checks.error.is_some() {
            return None;
        }
        let written = journal.map_or(0, |journal| journal.lines().map(|line| room_for(line.size, 1)).sum());
        Some(ClearedInstall {
            destination,
            machine,
            serial_shell,
            disc: disc?,
            staged_media,
            resumes: self.checks.resumes,
            written,
        })
    }

    /// Checks that the volume is writable, and is blank or holds an interrupted install. Returns the journal of that.
    fn examine_contents(&mut self, files: &dyn Files, destination: &Destination) -> Result<Option<Journal>> {
        let (name, root) = (&destination.name, &destination.root);
        if files.disk_space(root).or_cannot("examine", root)?.read_only {
            return Err(refusal(format!("{name} is write-protected"), "Unlock it"));
        }
        let occupants = destination.occupants(files)?;
        // A journal is not trusted if something other than a drawer has the staging drawer's name.
        let staging_is_sound = occupants.iter().all(|it| !it.eq_ignore_ascii_case(STAGING));
        let problem = match Journal::read(files, destination)?.filter(|_| staging_is_sound) {
            _ if occupants.is_empty() => return Ok(None),
            Some(journal) if !journal.is_done() => return Ok(Some(journal)),
            Some(_) => format!("{name} holds a finished install"),
            None => format!("{name} is not blank: it holds {}", occupants.join(", ")),
        };
        self.checks.forbidden_entries_present = occupants;
        Err(refusal(problem, "Name a blank volume, or format this one if nothing on it is needed"))
    }

    /// Checks that the volume has room: for the plan if the media can be read now, and otherwise by an estimate.
    fn check_media(&mut self, files: &dyn Files, cleared: &ClearedInstall, checkpoint: Checkpoint<'_>) -> Option<()> {
        let ClearedInstall { destination, disc, staged_media, .. } = cleared;
        let image = disc.image(destination);
        let is_readable_now =
            staged_media.0.iter().all(|file| file.promised.is_none()) && files.examine(&image).is_ok();
        let needed = if is_readable_now {
            let plan =
                planner::plan(files, cleared, &image, checkpoint).map_err(|it| cleared.with_staged_disc_name(it));
            let plan =
                self.check("media_sound", plan, |it| format!("They make a system of {} entries.", it.nodes.len()))?;
            self.checks.checks.extend(super::report::incomplete_media_warning(&plan));
            self.plan.insert(plan).room()
        } else {
            self.require("media_sound", cleared.max_room_needed(files, checkpoint))?
        };
        self.check(ROOM_CHECK, cleared.require_room(files, needed, is_readable_now), String::clone).map(drop)
    }
}
