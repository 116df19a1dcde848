//! `installer_stage`: the media, from this computer to the destination's staging drawer.

use std::time::Instant;

use fleet_client::tool::{HostTool, ToolContext};
use installer_payload::recipes::STAGING;
use protocol::messages::fs::MakeDir;
use protocol::methods::Traits;
use protocol::wire::Millis;
use protocol::{Result, record};

use super::sources::no_folder;
use super::survey::{InstallRequest, MediaSurvey};
use crate::transfer::upload::{UploadFile, upload};

record! {
    pub struct StageMedia {
        /// The blank volume, such as DH1:. This, sources_dir, machine and iso_filename can be set in the config's [defaults].
        dest_volume: Option<String> = None,
        /// The folder of media on this computer.
        sources_dir: Option<String> = None,
        /// X5000, A1222, AmigaOne, PegasosII or Sam460. Without it, the one whose disc is there.
        machine: Option<String> = None,
        /// The name of the disc's image, if there are several.
        iso_filename: Option<String> = None,
        /// The disc's packed image on this computer, if it lies outside that folder.
        iso_lha_path: Option<String> = None,
        /// Also send the folder's SerialShell, for an installer_run that asks for it.
        serial_shell: bool = false,
    }

    pub struct StageResult {
        /// The volume.
        dest_volume: String,
        /// The machine.
        machine: String,
        /// The disc's image that an install will use.
        iso_filename: String,
        /// The drawer that holds the media.
        staging_dir: String,
        /// The files that were sent.
        files_staged: Vec<SentFile>,
        /// Their lengths together.
        total_bytes: u64,
        /// The bytes that were sent, after compression.
        total_compressed: u64,
        /// How long the sending took.
        total_elapsed_s: Millis,
        /// The files that were there already, with the same content.
        skipped: Vec<String>,
    }

    pub struct SentFile {
        /// iso, update, enhancer, extra, daemon or optional.
        role: String,
        /// The file on this computer.
        src: String,
        /// The file on the Amiga.
        dst: String,
        /// Its length.
        bytes_total: u64,
        /// The bytes that were sent, after compression.
        bytes_sent_compressed: u64,
        /// How long it took.
        elapsed_s: f64,
        /// The compressed size as a fraction of the original.
        compression_ratio: f64,
        /// How many bytes an earlier attempt had already sent.
        resumed_from: u64,
    }
}

impl HostTool for StageMedia {
    type Reply = StageResult;
    const TITLE: &str = "installer.stage";
    const DESCRIPTION: &str = "\
        Runs the preflight, and sends the install media to the drawer tmp of a blank volume. It skips what is there \
        already, and resumes what was cut short. installer_run does this by itself.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<StageResult> {
        let mut install =
            InstallRequest::new(call, [self.dest_volume, self.machine, self.iso_filename, self.sources_dir])?;
        install.sources_dir.as_ref().ok_or_else(no_folder)?;
        install.serial_shell = self.serial_shell;
        install.disc_path = super::common::own_or_default(self.iso_lha_path, &None);
        stage(call, install.survey(super::common::link(call).await?, call.watcher).await?).await
    }
}

/// Sends the files that are not staged yet. Nothing is sent unless every check has passed.
pub async fn stage(call: ToolContext<'_>, survey: MediaSurvey) -> Result<StageResult> {
    let MediaSurvey { checks, files } = survey.passed()?;
    let target = call.target()?;
    let started = Instant::now();
    let (to_send, skipped): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.incoming.is_some());
    let mut staged = StageResult {
        staging_dir: format!("{}{STAGING}", checks.dest_volume),
        dest_volume: checks.dest_volume,
        machine: checks.machine.unwrap_or_default(),
        iso_filename: checks.iso.unwrap_or_default(),
        skipped: skipped.into_iter().map(|file| file.source.name).collect(),
        ..StageResult::default()
    };
    let drawer = MakeDir { path: staged.staging_dir.clone(), parents: true };
    target.link().await?.call(&drawer, call.watcher).await?;
    let mut rest: u64 = to_send.iter().map(|file| file.source.size).sum();
    for file in to_send {
        rest -= file.source.size;
        let watcher = call.watcher.for_step(&format!("stage {}", file.source.name), staged.total_bytes, rest);
        let local_path = file.source.path.display().to_string();
        let remote_path = file.staged_path;
        let sent =
            upload(target, UploadFile { local_path, remote_path, resume: true, ..UploadFile::default() }, &watcher)
                .await?;
        let summary = sent.summary.0;
        staged.total_bytes += summary.bytes_total;
        staged.total_compressed += sent.bytes_sent_compressed;
        staged.files_staged.push(SentFile {
            role: file.role,
            src: summary.local_path,
            dst: summary.remote_path,
            bytes_total: summary.bytes_total,
            bytes_sent_compressed: sent.bytes_sent_compressed,
            elapsed_s: summary.elapsed_s,
            compression_ratio: sent.compression_ratio,
            resumed_from: summary.resumed_from,
        });
    }
    Ok(StageResult { total_elapsed_s: Millis(started.elapsed().as_millis() as u64), ..staged })
}
