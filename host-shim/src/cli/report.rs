//! `report`: one zip file with all that a bug report needs.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use fleet_client::archive::without_keys;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::objects::error_object;
use fleet_client::{VERSION, logging};
use fleet_workflows::crash::store::CrashStore;
use futures_util::future::join_all;
use protocol::json::Object;
use protocol::messages::fs::{ReadText, Text};
use protocol::messages::proto;
use protocol::messages::sys::{self, GetDebugRing, GetLog, SELF_TEST_REPORT};
use protocol::{Error, ErrorCode, Method};
use serde_json::Value;
use zip::ZipArchive;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::arguments::CommandLine;
use super::output::print;
use super::runtime::{block_on, with_fleet};
use crate::setup;
use crate::tools::{TOOLS, typed};

/// The first two files of every report.
const VERSIONS: &str = "versions.txt";
const DIAGNOSIS: &str = "doctor.txt";
/// How many lines of the daemon's log and of the debug output are included.
const LINES: u32 = 500;
/// How many of each target's latest crashes are included.
const CRASHES: usize = 10;
/// The timeout of each call. The report may be about a machine that has frozen.
const TIMEOUT: Duration = Duration::from_secs(15);

/// Each file's name in the zip file, and its text.
type ReportFiles = Vec<(String, String)>;

#[derive(Args)]
pub struct ReportCommand {
    /// Only this machine [default: all]
    #[arg(long, short, value_name = "NAME")]
    target: Option<String>,
    /// The zip file to write
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
}

impl ReportCommand {
    pub fn write(&self, arguments: &CommandLine) -> Result<()> {
        let shown = self.file.display();
        ensure!(may_be_replaced(&self.file), "{shown} exists and is not an earlier report. Name another file.");
        let diagnosis = block_on(setup::examine(arguments.config_file().as_deref(), arguments.read_config()))?;
        let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
        let versions = format!("amiga-fleet-mcp {VERSION} on {os} {arch}\nwritten {:.0}\n", jiff::Timestamp::now());
        let mut files = vec![(VERSIONS.into(), versions), (DIAGNOSIS.into(), diagnosis.text)];
        // A config that cannot be read is worth a report too, and the doctor has said what is wrong with it.
        let config = arguments.read_config().unwrap_or_default();
        files.extend(with_fleet(config, async |fleet| self.collect(&fleet).await)?);
        save(&self.file, &files).with_context(|| format!("Cannot write {shown}"))?;
        let names: String = files.iter().map(|(name, _)| format!("  {name}\n")).collect();
        print(&format!("{names}Wrote {shown}. It has no key, but it has paths, addresses and programs' output.\n"))
    }

    async fn collect(&self, fleet: &Fleet) -> Result<ReportFiles> {
        let mut files = ReportFiles::new();
        for name in logging::FILES {
            if let Ok(log) = fs::read(fleet.settings.log_dir.join(name)) {
                files.push((name.into(), String::from_utf8_lossy(&log).into()));
            }
        }
        files.push(("unfinished-calls.ndjson".into(), fleet.archive.latest_unfinished()));
        let targets = match &self.target {
            Some(name) => vec![fleet.target(Some(name))?],
            None => fleet.targets().iter().collect(),
        };
        files.extend(join_all(targets.into_iter().map(|target| of_target(fleet, target))).await.concat());
        Ok(files)
    }
}

/// Whether the path may be written: it does not exist, or is an empty file or an earlier report.
fn may_be_replaced(path: &Path) -> bool {
    let is_report = || {
        let zip = ZipArchive::new(File::open(path).ok()?).ok()?;
        Some(zip.index_for_name(VERSIONS) == Some(0) && zip.index_for_name(DIAGNOSIS) == Some(1))
    };
    match fs::symlink_metadata(path) {
        Ok(found) => found.is_file() && (found.len() == 0 || is_report() == Some(true)),
        Err(_) => true,
    }
}

/// Calls a method, and gives up after [`TIMEOUT`].
async fn ask<M: Method>(fleet: &Fleet, target: &FleetTarget, request: M) -> protocol::Result<Object> {
    let answer = tokio::time::timeout(TIMEOUT, TOOLS.call_method(fleet, target, &request)).await;
    answer.unwrap_or_else(|_| Err(Error::new(ErrorCode::TIMEOUT, "The Amiga did not answer in time")))
}

/// A file that holds a call's result, or its error.
fn json_file(name: &str, answer: protocol::Result<Object>) -> (String, String) {
    let object = answer.unwrap_or_else(|error| error_object(&error));
    (name.into(), format!("{:#}\n", Value::from(object)))
}

/// The files about one machine, in a folder with its name.
async fn of_target(fleet: &Fleet, target: &FleetTarget) -> ReportFiles {
    let daemon = ask(fleet, target, proto::GetVersion {}).await;
    let is_up = daemon.is_ok();
    let mut files = vec![json_file("daemon.json", daemon)];
    if is_up {
        let log = GetLog { limit: LINES, hide_arguments: true, ..GetLog::default() };
        files.push(json_file("log.json", ask(fleet, target, log).await));
        files.push(json_file("amigaos.json", ask(fleet, target, sys::GetVersion {}).await));
        files.push(json_file("hardware.json", ask(fleet, target, sys::GetHardware {}).await));
        let debug_output = GetDebugRing { max_lines: LINES, ..GetDebugRing::default() };
        files.push(json_file("debug-output.json", ask(fleet, target, debug_output).await));

        let read = ReadText { path: SELF_TEST_REPORT.into(), ..ReadText::default() };
        let self_test = match ask(fleet, target, read).await.and_then(typed::reply::<Text>) {
            Ok(read) => read.text,
            Err(error) => {
                format!("{}. Run `MCPd --selftest` on the Amiga, and make the report again.\n", error.message)
            }
        };
        files.push(("selftest.txt".into(), self_test));
    }
    for path in CrashStore::of(fleet, target).latest_files(CRASHES) {
        let name = format!("crashes/{}", path.file_name().unwrap_or_default().to_string_lossy());
        files.extend(fs::read_to_string(&path).map(|text| (name, text)));
    }
    files.into_iter().map(|(name, text)| (format!("{}/{name}", target.folder_name()), text)).collect()
}

/// Writes the zip file with every key removed. Only its owner can read it, since it starts as a temporary file.
fn save(path: &Path, files: &ReportFiles) -> Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    let mut zip = ZipWriter::new(temporary.as_file_mut());
    for (name, text) in files {
        zip.start_file(name, SimpleFileOptions::default())?;
        zip.write_all(without_keys(text).as_bytes())?;
    }
    zip.finish()?;
    temporary.persist(path)?;
    Ok(())
}
