//! Ten built-in checks of AmigaDOS that need no suite. They change nothing but a drawer of their own in `RAM:`.

use std::fmt::Debug;
use std::time::Duration;

use fleet_client::link::{DaemonLink, StreamData, TransferState, Watcher};
use fleet_client::tool::ToolContext;
use protocol::messages::exec::Run;
use protocol::messages::fs::{Delete, Kind, List, MakeDir, Read, Stat, Write};
use protocol::messages::sys::GetVersion;
use protocol::{Error, ErrorCode, Result};
use tokio::time::timeout;

use super::report::{EntryCallback, SuiteReport, Tally, TestEntry, TestFinding};
use super::run::{EndedCommand, connect, run_to_end};

/// The test file's content. It has bytes that text handling would damage: NUL, 0xFF, both line ends and Latin-1.
const CONTENT: &[u8] = b"amiga-fleet\0\xff\r\n\n\xe9\0";
const FILE: &str = "sample";
/// The timeout for each check, since a file system can hang while the daemon still answers.
const CHECK_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum DosCheck {
    ListRam,
    MakeDrawer,
    Write,
    Stat,
    ReadBack,
    ListFile,
    Copy,
    DeleteFile,
    DeleteDrawer,
    Version,
}

/// The checks in order, each with its name and with the words that follow "Expected" in its error message.
const CHECKS: [(DosCheck, &str, &str); 10] = [
    (DosCheck::ListRam, "list RAM:", "a listing"),
    (DosCheck::MakeDrawer, "make a drawer", "a new drawer"),
    (DosCheck::Write, "write a file with NUL and 0xFF bytes", "a new file"),
    (DosCheck::Stat, "examine the file", "its type and size"),
    (DosCheck::ReadBack, "read the file back", "the bytes that were written"),
    (DosCheck::ListFile, "see the file listed", "a listing"),
    (DosCheck::Copy, "copy the file with Copy", "a copy with the same bytes"),
    (DosCheck::DeleteFile, "delete the file", "the file to go"),
    (DosCheck::DeleteDrawer, "delete the drawer", "the drawer to go"),
    (DosCheck::Version, "read the Kickstart version", "a version"),
];

/// Runs all the checks, and removes their drawer afterwards.
pub async fn run(call: ToolContext<'_>, on_entry: EntryCallback<'_>) -> Result<SuiteReport> {
    // The name is random, so that it clashes with neither the user's drawers nor another run.
    let drawer = format!("RAM:_aqt_test_{:08x}", u32::from_be_bytes(fleet_client::random()?));
    // The calls get a watcher that is never cancelled. Each is short, and letting it finish shows what must be removed.
    let mut checker = DosChecker { link: connect(call).await?, watcher: Watcher::default(), drawer, has_drawer: false };
    let mut tally = Tally::new(CHECKS.len(), call.watcher, on_entry);
    let mut outcome = Ok(true);

    for (check, name, expected) in CHECKS {
        let checking = async {
            with_timeout(checker.check(check)).await.map_err(|mut error| {
                error.message = format!("Expected {expected}, and saw the error: {}", error.message);
                error
            })
        };
        outcome = tally.add(name, checking).await;
        if outcome.is_err() {
            break;
        }
    }

    if checker.has_drawer {
        let _ = with_timeout(checker.delete(checker.drawer.clone(), true)).await;
    }
    outcome.map(|_| tally.finish())
}

/// Runs a check with the timeout.
async fn with_timeout(check: impl Future<Output = Result<TestFinding>>) -> Result<TestFinding> {
    let timed_out = |_| Error::new(ErrorCode::TIMEOUT, format!("No answer within {} s", CHECK_TIMEOUT.as_secs()));
    timeout(CHECK_TIMEOUT, check).await.map_err(timed_out)?
}

/// Passes if the values are equal. `what` names them in the failure message.
fn compare<T: PartialEq + Debug>(what: &str, expected: T, seen: T) -> TestFinding {
    if expected == seen {
        TestFinding::passed(None)
    } else {
        TestFinding::failed(format!("Expected {what} {expected:?}, and saw {seen:?}."))
    }
}

/// The state that the checks share.
struct DosChecker<'a> {
    link: &'a DaemonLink,
    watcher: Watcher,
    drawer: String,
    /// Whether this run has made the drawer, and not yet removed it.
    has_drawer: bool,
}

impl DosChecker<'_> {
    async fn check(&mut self, check: DosCheck) -> Result<TestFinding> {
        let (link, watcher) = (self.link, &self.watcher);
        let file = format!("{}/{FILE}", self.drawer);
        let size = CONTENT.len() as u64;
        Ok(match check {
            DosCheck::ListRam => self.names("RAM:").await.map(|_| TestFinding::passed(None))?,
            DosCheck::Version => self.version().await?,
            DosCheck::MakeDrawer => {
                link.call(&MakeDir { path: self.drawer.clone(), parents: false }, watcher).await?;
                self.has_drawer = true;
                let seen = link.call(&Stat { path: self.drawer.clone() }, watcher).await?.entry.0;
                compare("the type", Kind::DIR, seen.r#type)
            }
            _ if !self.has_drawer => TestFinding::failed(format!("Not run: {} could not be made.", self.drawer)),
            DosCheck::Write => {
                let request = Write { path: file, ..Write::default() };
                let mut content = CONTENT;
                let written = link
                    .transfer(&request, StreamData::From(&mut content), &mut TransferState::default(), watcher)
                    .await?;
                compare("the size", size, written.size)
            }
            DosCheck::Stat => {
                let seen = link.call(&Stat { path: file }, watcher).await?.entry.0;
                compare("the type and size", (Kind::FILE, size), (seen.r#type, seen.size))
            }
            DosCheck::ReadBack => self.compare_content(file).await?,
            DosCheck::ListFile => compare("the names", vec![FILE.to_owned()], self.names(&self.drawer).await?),
            DosCheck::Copy => self.copy(file).await?,
            DosCheck::DeleteFile => self.delete(file, false).await?,
            DosCheck::DeleteDrawer => {
                let finding = self.delete(self.drawer.clone(), true).await?;
                self.has_drawer = !finding.entry.passed;
                finding
            }
        })
    }

    async fn names(&self, path: &str) -> Result<Vec<String>> {
        let listing = self.link.call(&List { path: path.into(), ..List::default() }, &self.watcher).await?;
        Ok(listing.entries.iter().map(|entry| entry.name).collect())
    }

    /// Checks that a file on the Amiga holds exactly [`CONTENT`].
    async fn compare_content(&self, path: String) -> Result<TestFinding> {
        // More than the expected length is read, so that extra bytes are noticed.
        let request = Read { path, length: Some(4 * CONTENT.len() as u64), ..Read::default() };
        let mut seen = Vec::new();
        self.link.transfer(&request, StreamData::Into(&mut seen), &mut TransferState::default(), &self.watcher).await?;
        let hex = |bytes| data_encoding::HEXLOWER.encode(bytes);
        Ok(compare("the bytes", hex(CONTENT), hex(&seen)))
    }

    /// Copies the file with the Shell's `Copy`, and checks the copy.
    async fn copy(&self, file: String) -> Result<TestFinding> {
        let copy = format!("{}/copy", self.drawer);
        let request = Run { command: format!("Copy {file} {copy}"), ..Run::default() };
        let EndedCommand { job, output, problems } = run_to_end(self.link, request, &self.watcher).await?;
        let finding = match job.exit_code {
            Some(0) if problems.is_empty() => self.compare_content(copy).await?,
            Some(code) if problems.is_empty() => compare("the return code", 0, code),
            _ => TestFinding::failed(format!("Expected the return code 0, and saw none. {}", problems.join(" "))),
        };
        Ok(TestFinding {
            entry: TestEntry { exit_code: job.exit_code, job_id: Some(job.job_id), ..finding.entry },
            output,
        })
    }

    /// Deletes a file or drawer, and checks that it is gone.
    async fn delete(&self, path: String, recursive: bool) -> Result<TestFinding> {
        self.link.call(&Delete { path: path.clone(), recursive }, &self.watcher).await?;
        match self.link.call(&Stat { path: path.clone() }, &self.watcher).await {
            Err(error) if error.code == ErrorCode::NOT_FOUND => Ok(TestFinding::passed(None)),
            seen => seen.map(|_| TestFinding::failed(format!("Expected {path} to be gone, and saw it still there."))),
        }
    }

    async fn version(&self) -> Result<TestFinding> {
        let version = self.link.call(&GetVersion {}, &self.watcher).await?;
        let is_version = |text: &str| {
            text.split_once('.')
                .is_some_and(|(major, minor)| major.parse::<u32>().is_ok() && minor.parse::<u32>().is_ok())
        };
        let simulated = if version.simulated { ", simulated" } else { "" };
        Ok(match version.kickstart.filter(|text| is_version(text)) {
            Some(kickstart) => TestFinding::passed(Some(format!("Kickstart {kickstart}{simulated}."))),
            None => TestFinding::failed(format!("Expected a version and a revision, and saw {:?}.", version.raw)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_check_may_take_a_minute() {
        for (takes_ms, failure) in [(60_000, None), (60_001, Some(ErrorCode::TIMEOUT))] {
            let check = async {
                tokio::time::sleep(Duration::from_millis(takes_ms)).await;
                Ok(TestFinding::passed(None))
            };
            assert_eq!(with_timeout(check).await.err().map(|error| error.code), failure);
        }
    }
}
