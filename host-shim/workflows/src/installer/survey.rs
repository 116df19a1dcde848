//! Finding out what an install needs sent, and `installer_preflight`.

use std::path::Path;

use fleet_client::link::{DaemonLink, Watcher};
use fleet_client::local_files::local_error;
use fleet_client::tool::{HostTool, ToolContext};
use installer_payload::recipes::{DAEMON, MachineRecipe};
use protocol::messages::installer::{self, Checks, Choice, Incoming, Preflight, Surveyed};
use protocol::methods::Traits;
use protocol::wire::Inline;
use protocol::{Error, Result, record};

use super::common::own_or_default;
use super::sources::{MediaFile, MediaFolder};
use crate::transfer::common_sha256;
use crate::upgrade::Executable;

/// What a call asks for, with the config's defaults filled in.
pub struct InstallRequest {
    pub choice: Choice,
    pub sources_dir: Option<String>,
    /// The path of a disc's image that is not in `sources_dir`.
    pub disc_path: Option<String>,
    /// Whether the caller has asked for SerialShell.
    pub serial_shell: bool,
}

/// A file of this computer that the install uses.
pub struct NeededFile {
    pub role: String,
    pub source: MediaFile,
    pub staged_path: String,
    /// Its name and sizes if it has to be sent, and `None` if the same bytes are staged already.
    pub incoming: Option<Incoming>,
}

/// The checks, and the files that the install needs from this computer.
pub struct MediaSurvey {
    pub checks: Checks,
    pub files: Vec<NeededFile>,
}

impl InstallRequest {
    pub fn new(
        call: ToolContext<'_>,
        [dest_volume, machine, iso_filename, sources_dir]: [Option<String>; 4],
    ) -> Result<Self> {
        let defaults = &call.fleet.settings.install;
        let dest_volume = own_or_default(dest_volume, &defaults.dest_volume).ok_or_else(|| {
            Error::invalid("dest_volume", "No volume is named").hint("Give dest_volume, or set it under [defaults]")
        })?;
        // The config's disc is not used if the call names another machine, nor its machine if the call names a disc.
        let kind_of = |disc: &Option<String>| disc.as_deref().and_then(MachineRecipe::of_disc).map(|it| it.id);
        let named = machine.as_deref().and_then(MachineRecipe::named).map(|it| it.id);
        let default_disc =
            defaults.iso_filename.clone().filter(|_| named.is_none() || named == kind_of(&defaults.iso_filename));
        let default_machine = defaults.machine.clone().filter(|_| kind_of(&iso_filename).is_none());
        let machine = own_or_default(machine, &default_machine);
        let iso_filename = own_or_default(iso_filename, &default_disc);
        let sources_dir = own_or_default(sources_dir, &defaults.sources_dir);
        Ok(Self {
            choice: Choice { dest_volume, machine, iso_filename },
            sources_dir,
            disc_path: None,
            serial_shell: false,
        })
    }

    /// The files in `sources_dir`, and the disc at `disc_path`, which becomes the chosen one.
    fn sources(&mut self) -> Result<MediaFolder> {
        let mut sources = self.sources_dir.as_deref().map(MediaFolder::read).transpose()?.unwrap_or_default();
        if let Some(path) = self.disc_path.as_deref().map(Path::new) {
            let disc = MediaFile::at(path).map_err(|it| local_error("read", path, &it).hint("Check iso_lha_path"))?;
            self.choice.iso_filename = Some(disc.name.clone());
            sources.add(disc);
        }
        Ok(sources)
    }

    /// Runs the daemon's preflight for this computer's files, and finds out which of them have to be sent.
    ///
    /// The machine and the disc that the daemon picks are kept in `self.choice`.
    pub async fn survey(&mut self, link: &DaemonLink, watcher: &Watcher) -> Result<MediaSurvey> {
        let watcher = &watcher.quiet();
        if self.sources_dir.is_none() {
            let request = Preflight { choice: Inline(self.choice.clone()), ..Preflight::default() };
            return Ok(MediaSurvey { checks: link.call(&request, watcher).await?, files: Vec::new() });
        }
        let sources = match self.sources() {
            Ok(sources) => sources,
            Err(error) => {
                let checks = Checks { dest_volume: self.choice.dest_volume.clone(), ..Checks::default() };
                return Ok(MediaSurvey::failed(checks, "sources_exists", error));
            }
        };

        let mut request = installer::Survey {
            choice: Inline(self.choice.clone()),
            offered: sources.names_and_sizes(),
            serial_shell: self.serial_shell,
            incoming: None,
        };
        let Surveyed { checks, wanted } = link.call(&request, watcher).await?;
        let Some(wanted) = wanted else { return Ok(MediaSurvey { checks, files: Vec::new() }) };
        self.choice.machine.clone_from(&checks.machine);
        self.choice.iso_filename.clone_from(&checks.iso);

        let mut survey = MediaSurvey { checks, files: Vec::new() };
        for file in wanted {
            let (source, incoming) = match inspect(&sources, &file.name) {
                Ok(found) => found,
                Err(error) => {
                    let check = if file.name == DAEMON { "daemon_genuine" } else { "media_sound" };
                    return Ok(MediaSurvey::failed(survey.checks, check, error));
                }
            };
            let is_staged = file.staged_size == Some(source.size)
                && common_sha256(link, &source.path, &file.staged_path, None, watcher).await?.is_some();
            let incoming = if is_staged { None } else { Some(incoming) };
            survey.files.push(NeededFile { role: file.role, source, staged_path: file.staged_path, incoming });
        }

        request.choice = Inline(self.choice.clone());
        request.incoming = Some(survey.incoming());
        survey.checks = link.call(&request, watcher).await?.checks;
        Ok(survey)
    }
}

/// Finds a wanted file and checks it as far as this computer can, so that a damaged one is not sent.
fn inspect(sources: &MediaFolder, name: &str) -> Result<(MediaFile, Incoming)> {
    let source = sources.find(name)?;
    if name == DAEMON && Executable::read(&source.path)?.bytes.len() as u64 != source.size {
        let message = format!("{} is an archive", source.path.display());
        return Err(Error::invalid(DAEMON, message).hint("Put the executable that is in it there"));
    }
    Ok((source.clone(), source.measured()?))
}

impl MediaSurvey {
    /// A survey that ends with a failed check of this computer's files.
    fn failed(mut checks: Checks, check: &str, error: Error) -> Self {
        checks.fail(check, error);
        Self { checks, files: Vec::new() }
    }

    /// The files that have to be sent.
    pub fn incoming(&self) -> Vec<Incoming> {
        self.files.iter().filter_map(|file| file.incoming.clone()).collect()
    }

    /// The survey if every check has passed, and otherwise the error of the first that has failed.
    pub fn passed(self) -> Result<Self> {
        match &self.checks.error {
            Some(error) => Err(error.clone()),
            None => Ok(self),
        }
    }
}

record! {
    pub struct RunPreflight {
        /// The blank volume, such as DH1:. Each parameter can be set in the config's [defaults].
        dest_volume: Option<String> = None,
        /// The folder of media on this computer. Without it, what is staged on the volume is checked.
        sources_dir: Option<String> = None,
        /// X5000, A1222, AmigaOne, PegasosII or Sam460. Without it, the one whose disc is there.
        machine: Option<String> = None,
        /// The name of the disc's image, if there are several.
        iso: Option<String> = None,
    }

    pub struct Checked {
        /// The folder of media; empty if there is none.
        sources_dir: String,
        /// The findings.
        checks: Inline<Checks>,
    }
}

impl HostTool for RunPreflight {
    type Reply = Checked;
    const TITLE: &str = "installer.preflight";
    const DESCRIPTION: &str = "\
        Checks that AmigaOS can be installed on a volume: it is blank, is not the boot volume and has room, and the \
        media are there. It changes nothing.";
    const TRAITS: Traits = Traits::READ.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<Checked> {
        let mut install = InstallRequest::new(call, [self.dest_volume, self.machine, self.iso, self.sources_dir])?;
        let checks = install.survey(super::common::link(call).await?, call.watcher).await?.checks;
        Ok(Checked { sources_dir: install.sources_dir.unwrap_or_default(), checks: Inline(checks) })
    }
}
