//! The tool `dev_crash_report`, which explains a crash on a machine or in a log.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use fleet_client::link::{StreamData, TransferState};
use fleet_client::local_files::local_error;
use fleet_client::objects::internal;
use fleet_client::tool::{HostTool, ToolContext};
use protocol::messages::fs;
use protocol::methods::Traits;
use protocol::text_file::TextFile;
use protocol::{Error, ErrorCode, Result, record};

use super::evidence::{CrashEvidence, TAIL_LINES};
use super::folding::folded;
use super::log;
use super::report::{CrashDetails, merge_reports};
use super::sources::DebugSources;
use super::store::{Age, CrashStore, LogTails};

pub const DEFAULT_LINES: u32 = 20;
/// The most crashes in the reply's list.
const MAX_LISTED: usize = 20;

record! {
    /// The tool `dev_crash_report`.
    pub struct GetCrashReport {
        /// The unstripped program on this computer, or a folder with programs and libraries, for source lines.
        elf: Option<String> = None,
        /// Report this job's crash instead of the latest.
        job_id: Option<u32> = None,
        /// Report the crash with this id, taken from `all`.
        id: Option<String> = None,
        /// Read this serial log or Grim Reaper log on this computer, without asking the Amiga.
        log_path: Option<String> = None,
        /// Read this log file on the Amiga.
        remote_log_path: Option<String> = None,
        /// Read this text as the log.
        log_text: Option<String> = None,
        /// How many lines of the debug buffer and of the serial log to return, up to 200.
        max_lines: u32 = DEFAULT_LINES,
    }

    /// The result of `dev_crash_report`.
    pub struct CrashReport {
        /// What happened and where, or why nothing was found.
        summary: String,
        /// The crash.
        crash: Option<CrashDetails> = None,
        /// When the crash was saved, if it is from an earlier boot or only this computer still knows it.
        saved_at: Option<String> = None,
        /// Up to 20 crashes, oldest first, including this one.
        all: Vec<ListedCrash>,
        /// The end of the kernel's debug buffer.
        debug_ring: Vec<String>,
        /// The end of the serial log.
        serial_tail: Vec<String>,
        /// Whether the daemon answered; null if a log was read.
        daemon_answered: Option<bool> = None,
        /// What could not be fetched.
        notes: Vec<String>,
    }

    /// One crash in a list.
    pub struct ListedCrash {
        /// For the parameter `id`.
        id: String,
        /// The task's name.
        task: Option<String> = None,
        /// What happened and where.
        summary: String,
    }
}

impl HostTool for GetCrashReport {
    type Reply = CrashReport;
    const TITLE: &str = "dev.crash_report";
    const DESCRIPTION: &str = "\
        Explains a crash: trap, fault address, registers and stack with function, file and line, and the ends of the \
        debug buffer and the serial log. It reports the latest crash known to the daemon, the kernel or the serial \
        log, even if the daemon is dead or after a reboot. Given a log, it reports that log's first crash.";
    const TRAITS: Traits = Traits::READ;

    async fn run(self, call: ToolContext<'_>) -> Result<CrashReport> {
        if self.max_lines as usize > TAIL_LINES {
            return Err(Error::invalid("max_lines", format!("`max_lines` may be at most {TAIL_LINES}")));
        }
        let elf = self.elf.clone();
        let sources =
            blocking(move || elf.map(|elf| DebugSources::at(elf.as_ref())).transpose()).await??.unwrap_or_default();
        let Some(text) = self.named_log(call).await? else {
            return self.report_from_machine(call, sources, None).await;
        };

        let crashes = blocking(move || merge_reports(log::parse(&text))).await?;
        let chosen = self.choose(&crashes)?.or(first_useful(&crashes));
        let (crashes, _) = explain_all(crashes, chosen, sources).await?;
        Ok(CrashReport::of(
            &crashes,
            chosen,
            "The log has no crash dump. One starts with \"Dump of context at\", \"Crash log for task\" or \"Stack trace\".",
        ))
    }
}

/// Runs work on a blocking thread, so that parsing a large log or program does not hold up other calls.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(internal)
}

/// Summarises every crash. Only the chosen one gets source lines, since the others may be from other builds.
///
/// Also returns whether those lines are certain.
async fn explain_all(
    mut crashes: Vec<CrashDetails>,
    chosen: Option<usize>,
    sources: DebugSources,
) -> Result<(Vec<CrashDetails>, bool)> {
    blocking(move || {
        let (no_sources, mut is_certain) = (DebugSources::default(), true);
        for (index, crash) in crashes.iter_mut().enumerate() {
            let sources = if Some(index) == chosen { &sources } else { &no_sources };
            is_certain &= sources.explain(crash);
        }
        (crashes, is_certain)
    })
    .await
}

impl GetCrashReport {
    /// Reads the log that the call names. `None` if it names none.
    async fn named_log(&self, call: ToolContext<'_>) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        match (&self.log_path, &self.remote_log_path, &self.log_text) {
            (None, None, text) => return Ok(text.clone()),
            (Some(path), None, None) => {
                bytes = read_log(path.as_ref()).map_err(|error| local_error("read", path.as_ref(), &error))?;
            }
            (None, Some(path), None) => {
                let read = fs::Read { path: path.clone(), max_bytes: Some(log::MAX_BYTES), ..fs::Read::default() };
                let link = call.target()?.link().await?;
                link.transfer(&read, StreamData::Into(&mut bytes), &mut TransferState::default(), call.watcher).await?;
            }
            _ => return Err(Error::invalid("log_path", "Give only one of log_path, remote_log_path and log_text")),
        }
        Ok(Some(TextFile::decode(&bytes).text))
    }

    /// The index of the crash that `id` or `job_id` names. `None` if the call has neither.
    fn choose(&self, crashes: &[CrashDetails]) -> Result<Option<usize>> {
        let fits = |crash: &CrashDetails| {
            self.id.as_ref().is_none_or(|id| id.eq_ignore_ascii_case(&crash.id))
                && self.job_id.is_none_or(|job| Some(job) == crash.job_id)
        };
        if self.id.is_none() && self.job_id.is_none() {
            return Ok(None);
        }
        crashes.iter().rposition(fits).map(Some).ok_or_else(|| {
            Error::new(ErrorCode::NOT_FOUND, "No crash has that `id` or `job_id`")
                .hint("Without them, the reply lists the crashes under `all`")
        })
    }

    /// Gathers and saves the machine's crashes, and explains one: `known` if the caller has seen one, or else the
    /// latest.
    pub(crate) async fn report_from_machine(
        &self,
        call: ToolContext<'_>,
        sources: DebugSources,
        known: Option<CrashDetails>,
    ) -> Result<CrashReport> {
        let (target, store) = (call.target()?, CrashStore::of(call.fleet, call.target()?));
        let mut evidence = CrashEvidence::gather(call.fleet, target, call.watcher).await;
        if call.watcher.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        evidence.recent = merge_reports(evidence.recent.into_iter().chain(known.clone()));
        evidence.save(&store);

        // The list has the crashes that only the store knows, and then those of this boot.
        let is_recent = |crash: &CrashDetails| evidence.recent.iter().any(|recent| recent.id == crash.id);
        let mut saved = store.all();
        saved.retain(|saved| !is_recent(&saved.report));
        let mut crashes: Vec<CrashDetails> = saved.iter().map(|saved| saved.report.clone()).collect();
        if evidence.daemon_answered {
            // These are from an earlier run of the daemon, and some daemons reuse job ids after a restart.
            for crash in &mut crashes {
                crash.job_id = None;
            }
        }
        crashes.extend(evidence.recent.iter().cloned());

        let known = known.and_then(|known| crashes.iter().rposition(|crash| crash.is_same_crash(&known)));
        let chosen = self.choose(&crashes)?.or(known).or(latest_cause(&crashes, saved.len()));
        let (mut crashes, is_certain) = explain_all(crashes, chosen, sources).await?;
        if is_certain && let Some(index) = chosen {
            // Save the source lines too. If this fails, so did the first save, which left a note.
            let _ = store.save(&mut crashes[index..=index], Age::Earlier, LogTails::default());
        }

        let nothing = "No crash is known. If the daemon did not start the program, its crash shows only in the debug \
                       buffer or on the serial port.";
        let mut reply = CrashReport::of(&crashes, chosen, nothing);
        (reply.debug_ring, reply.serial_tail) = (evidence.debug_ring, evidence.serial_tail);
        if let Some(saved) = chosen.and_then(|index| saved.into_iter().nth(index)) {
            reply.summary = format!("Saved at {}: {}", saved.saved_at, reply.summary);
            reply.saved_at = Some(saved.saved_at);
            reply.debug_ring = saved.debug_ring;
            if !saved.serial_tail.is_empty() {
                reply.serial_tail = saved.serial_tail;
            }
        }
        for lines in [&mut reply.debug_ring, &mut reply.serial_tail] {
            lines.drain(..lines.len().saturating_sub(self.max_lines as usize));
        }
        Ok(CrashReport { daemon_answered: Some(evidence.daemon_answered), notes: evidence.notes, ..reply })
    }
}

/// The index of the first useful crash in a log. Dumps without frames come second, and bad accesses last.
fn first_useful(crashes: &[CrashDetails]) -> Option<usize> {
    (0..crashes.len()).min_by_key(|index| (crashes[*index].is_bad_access(), crashes[*index].frames.is_empty()))
}

/// The index of the crash to report by default. The first `earlier_count` crashes are from earlier boots.
///
/// That is the latest, ignoring bad accesses if this boot has a real crash. But a task that is continued after a crash
/// often crashes again, so the first of such a series is chosen. Only the job id shows that it is the same task, since
/// another task may get the same address.
fn latest_cause(crashes: &[CrashDetails], earlier_count: usize) -> Option<usize> {
    let last_dump = (earlier_count..crashes.len()).rfind(|index| !crashes[*index].is_bad_access());
    let crashes = last_dump.map_or(crashes, |index| &crashes[..=index]);
    let last = crashes.last()?;
    let is_same_task = |crash: &&CrashDetails| {
        last.job_id.is_some() && crash.job_id == last.job_id && crash.task_address == last.task_address
    };
    let series_length = crashes[earlier_count..].iter().rev().take_while(is_same_task).count();
    Some(crashes.len() - series_length.max(1))
}

fn read_log(path: &Path) -> io::Result<Vec<u8>> {
    // Checked before opening, since opening a pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is a folder or a device, not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(log::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > log::MAX_BYTES {
        return Err(io::Error::other("it is longer than 64 MiB; cut out the part with the crash"));
    }
    Ok(bytes)
}

impl CrashReport {
    /// Builds the reply for the chosen crash. If there is none, `otherwise` is its summary.
    fn of(crashes: &[CrashDetails], chosen: Option<usize>, otherwise: &str) -> Self {
        let crash = chosen.and_then(|index| crashes.get(index));
        let crash = crash.map(|crash| CrashDetails { frames: folded(&crash.frames), ..crash.clone() });
        let first = chosen.unwrap_or(0).min(crashes.len().saturating_sub(MAX_LISTED));
        let listed = |crash: &CrashDetails| ListedCrash {
            id: crash.id.clone(),
            task: crash.task.clone(),
            summary: crash.summary.clone(),
        };
        Self {
            summary: crash.as_ref().map_or(otherwise.into(), |crash| crash.summary.clone()),
            crash,
            all: crashes.iter().skip(first).take(MAX_LISTED).map(listed).collect(),
            ..Self::default()
        }
    }
}
