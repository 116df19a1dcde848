//! `crash`: a crash report for a terminal.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use fleet_workflows::crash;

use super::exit_codes::FAILED;
use super::output::{print, printable, warn};
use super::session::{CliSession, TargetFlag};

#[derive(Args)]
pub struct CrashCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// The unstripped program, or a folder with programs and libraries
    #[arg(long, value_name = "PATH")]
    elf: Option<PathBuf>,
    /// The crash with this id [default: the latest, or a log's first]
    #[arg(long)]
    id: Option<String>,
    /// A serial log or a Grim Reaper log [default: ask the machine]
    log: Option<PathBuf>,
}

impl CrashCommand {
    pub fn has_log(&self) -> bool {
        self.log.is_some()
    }

    /// Prints the report, and returns the exit code.
    pub async fn run(&self, session: &mut CliSession) -> Result<u8> {
        let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned());
        let request = crash::GetCrashReport {
            elf: text(&self.elf),
            id: self.id.clone(),
            log_path: text(&self.log),
            ..Default::default()
        };
        let report = session.call_tool(&self.machine, &request).await?;
        for note in &report.notes {
            warn(note);
        }
        let Some(crash) = &report.crash else {
            warn(report.summary);
            return Ok(FAILED);
        };

        if let Some(time) = &report.saved_at {
            print(&format!("Saved at {time}\n"))?;
        }
        // Control characters in a log must not reach the terminal.
        print(&crash.to_string().replace(|character: char| character.is_control() && character != '\n', "?"))?;
        if report.all.len() > 1 {
            print("\nAll crashes, oldest first:\n")?;
            for listed in &report.all {
                print(&format!("  {}  {}\n", listed.id, printable(&listed.summary)))?;
            }
        }
        Ok(0)
    }
}
