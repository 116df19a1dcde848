//! Checking that a volume still holds what was installed.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use installer_payload::daemon::HOME;
use installer_payload::recipes::{KICKLAYOUT, MachineRecipe};
use memchr::memmem;
use protocol::messages::fs::Hash;
use protocol::messages::installer::{Verdict, Verified, VerifiedPath, Verify};
use protocol::{Error, Result};

use super::journal::{Journal, JournalComparison, JournalLine};
use super::plan::stays_inside;
use super::staged_media::named_machine;
use super::{Destination, kicklayout};
use crate::base::dos_error::Explain;
use crate::base::{limits, text};
use crate::runtime::files;
use crate::runtime::worker::Context;
use crate::services;

const FAULTS_LISTED: usize = 200;
const NETWORK_STARTUP: &str = "S/Network-Startup";

/// The reply as it is being collected.
struct VerifyTally {
    verified: Verified,
    /// How many of the first paths are listed even if they are in order. After them, only faults are listed.
    always: usize,
}

impl VerifyTally {
    /// Counts the result for one path, and lists it if it belongs in the reply.
    fn note(&mut self, path: &[u8], finding: Result<JournalComparison>) {
        let verified = &mut self.verified;
        let present = !matches!(finding, Ok(JournalComparison::Missing));
        let error = match finding {
            Ok(JournalComparison::Same) => None,
            Ok(JournalComparison::Missing) => {
                verified.missing += 1;
                Some("It is missing.".into())
            }
            Ok(JournalComparison::Different) => {
                verified.sha256_mismatch += 1;
                Some("Its content or protection is not what was installed.".into())
            }
            Err(error) => {
                verified.unreadable += 1;
                Some(error.to_string())
            }
        };
        verified.total += 1;
        verified.present += u32::from(present);

        let has_room = verified.entries.len() < self.always.saturating_add(FAULTS_LISTED);
        if has_room && (error.is_some() || verified.entries.len() < self.always) {
            verified.entries.push(VerifiedPath { path: text::decode(path), present, error, ..VerifiedPath::default() });
        }
    }
}

/// The paths that the reply always lists, each once: the machine's key paths, the daemon's files and `extra_paths`.
fn paths_to_list(machine: &MachineRecipe, daemon: &str, request: &Verify) -> Result<Vec<Vec<u8>>> {
    let extra = request.extra_paths.iter().flatten().map(|path| path.trim_end_matches('/'));
    let mut listed: Vec<Vec<u8>> = Vec::new();
    for path in machine.key_paths.iter().copied().chain([daemon, NETWORK_STARTUP]).chain(extra) {
        let encoded = text::encode("extra_paths", path)?;
        if !stays_inside(&encoded) {
            let message = format!("{path:?} is not a path relative to the volume's root");
            return Err(Error::invalid("extra_paths", message).hint("Write it like C/Dir"));
        }
        if !listed.iter().any(|other| text::same_name(other, &encoded)) {
            listed.push(encoded);
        }
    }
    Ok(listed)
}

/// Compares a volume with its journal, and checks that its daemon is set to start and is paired.
pub fn verify(context: &mut Context<'_>, request: Verify) -> Result<Verified> {
    let os = context.os;
    let destination = Destination::find(os, request.dest_volume.as_deref())?;
    let journal = Journal::read(os, &destination)?;
    let machine = match (&journal, request.machine.as_deref()) {
        (Some(journal), _) => journal.machine,
        (None, Some(name)) => named_machine(name)?,
        (None, None) => {
            let message = format!("{} has no journal, so its machine is unknown", destination.name);
            return Err(Error::invalid("machine", message).hint("Give machine"));
        }
    };
    let daemon = format!("{HOME}/MCPd");
    let listed = paths_to_list(machine, &daemon, &request)?;
    let verified =
        Verified { dest_volume: destination.name.clone(), machine: machine.id.into(), ..Verified::default() };
    let mut findings = VerifyTally { verified, always: listed.len() };

    let lines = || journal.iter().flat_map(Journal::lines);
    let total = lines().map(|line| line.size).fold(0, u64::saturating_add);
    let mut done = 0;
    // Compares a path with its line in the journal. Without a line, it only has to exist.
    let mut check =
        |context: &mut Context<'_>, findings: &mut VerifyTally, path: &[u8], line: Option<JournalLine<'_>>| {
            let finding = match line {
                Some(line) => line.compare(os, &destination, &mut |bytes| {
                    done += bytes as u64;
                    context.checkpoint(done, Some(total))
                }),
                None => {
                    let whole = destination.at(path);
                    let found = if stays_inside(path) { os.examine(&whole).found() } else { Ok(None) };
                    found
                        .or_cannot("examine", &whole)
                        .map(|info| if info.is_some() { JournalComparison::Same } else { JournalComparison::Missing })
                }
            };
            findings.note(path, finding);
            context.check_abort()
        };
    let line_of = |path: &[u8]| lines().find(|line| text::same_name(line.path, path));
    let is_listed = |path: &[u8]| listed.iter().any(|other| text::same_name(other, path));

    // Check the listed paths, then the rest of the journal, and then any other files that the Kicklayout names.
    for path in &listed {
        check(context, &mut findings, path, line_of(path))?;
    }
    for line in lines().filter(|line| !is_listed(line.path)) {
        check(context, &mut findings, line.path, Some(line))?;
    }
    let read =
        |path: &str| files::read_whole(os, &destination.at(path.as_bytes()), limits::PATCHED_FILE).unwrap_or_default();
    let mut modules = kicklayout::paths(&read(KICKLAYOUT));
    modules.retain(|(_, path)| !is_listed(path) && line_of(path).is_none());
    for (index, (_, path)) in modules.iter().enumerate() {
        if !modules[..index].iter().any(|(_, other)| text::same_name(other, path)) {
            check(context, &mut findings, path, None)?;
        }
    }

    let mut verified = findings.verified;
    for entry in verified.entries.iter_mut().take(listed.len()).filter(|entry| request.check_sha256 && entry.present) {
        let path = format!("{}{}", destination.name, entry.path);
        entry.sha256 =
            services::fs::handlers::hash(context, Hash { path, ..Hash::default() }).ok().map(|reply| reply.hash);
    }

    let faults = [
        (verified.missing > 0, format!("{} paths are missing", verified.missing)),
        (verified.sha256_mismatch > 0, format!("{} differ from what was installed", verified.sha256_mismatch)),
        (verified.unreadable > 0, format!("{} cannot be read", verified.unreadable)),
        (journal.as_ref().is_some_and(|journal| !journal.is_done()), "the install was cut short".into()),
        (
            journal.as_ref().is_some_and(|journal| journal.is_done() && !journal.is_whole()),
            "the journal is damaged".into(),
        ),
        (memmem::find(&read(NETWORK_STARTUP), daemon.as_bytes()).is_none(), "nothing starts MCPd".into()),
        (!destination.keys(os).is_ok_and(|store| !store.keys.is_empty()), "its MCPd is not paired".into()),
    ];
    let faults: Vec<String> = faults.into_iter().filter(|(applies, _)| *applies).map(|(_, fault)| fault).collect();
    (verified.overall, verified.summary) = match (faults.is_empty(), journal) {
        (false, _) => (Verdict::FAIL, format!("{} is not whole: {}.", destination.name, faults.join("; "))),
        (true, Some(_)) => (Verdict::OK, format!("All {} paths are as they were installed.", verified.total)),
        (true, None) => {
            (Verdict::WARN, format!("All {} paths exist. With no journal, contents were not checked.", verified.total))
        }
    };
    Ok(verified)
}
