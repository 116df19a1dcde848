//! Ten checks that need no suite. They touch nothing but a drawer of their own in `RAM:`.

use std::fmt::Debug;
use std::time::Duration;

use fleet_client::link::{Data, Link, Transfer, Watcher};
use fleet_client::tool::Call;
use protocol::messages::exec::Run;
use protocol::messages::fs::{Delete, Kind, List, MakeDir, Read, Stat, Write};
use protocol::messages::sys::GetVersion;
use protocol::{Error, ErrorCode, Result};
use tokio::time::timeout;

use super::report::{Entry, Finding, Listener, Report, Tally};
use super::run::{Ended, reach, run_to_end};

/// What text handling would damage: a NUL, 0xFF, both line ends and Latin-1.
const CONTENT: &[u8] = b"amiga-fleet\0\xff\r\n\n\xe9\0";
const FILE: &str = "sample";
/// A file system can hang while the daemon lives.
const CHECK_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Check {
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

/// Each with its name, and with what an error is set against.
const CHECKS: [(Check, &str, &str); 10] = [
    (Check::ListRam, "list RAM:", "a listing"),
    (Check::MakeDrawer, "make a drawer", "a new drawer"),
    (Check::Write, "write a file with NUL and 0xFF bytes", "a new file"),
    (Check::Stat, "examine the file", "its type and size"),
    (Check::ReadBack, "read the file back", "the bytes that were written"),
    (Check::ListFile, "see the file listed", "a listing"),
    (Check::Copy, "copy the file with Copy", "a copy with the same bytes"),
    (Check::DeleteFile, "delete the file", "the file to go"),
    (Check::DeleteDrawer, "delete the drawer", "the drawer to go"),
    (Check::Version, "read the Kickstart version", "a version"),
];

pub async fn run(call: Call<'_>, hear: Listener<'_>) -> Result<Report> {
    // The name is new, so that neither a drawer of the user's nor another run is in the way.
    let drawer = format!("RAM:_aqt_test_{:08x}", u32::from_be_bytes(fleet_client::random()?));
    // Each call is short and is let finish, so that it is known what there is to remove.
    let mut bench = Bench { link: reach(call).await?, watcher: Watcher::default(), drawer, has_drawer: false };
    let mut tally = Tally::new(CHECKS.len(), call.watcher, hear);
    let mut outcome = Ok(true);
    for (check, name, expected) in CHECKS {
        let checking = async {
            within_limit(bench.check(check)).await.map_err(|mut error| {
                error.message = format!("Expected {expected}, and saw the error: {}", error.message);
                error
            })
        };
        outcome = tally.add(name, checking).await;
        if outcome.is_err() {
            break;
        }
    }
    if bench.has_drawer {
        let _ = within_limit(bench.delete(bench.drawer.clone(), true)).await;
    }
    outcome.map(|_| tally.finish())
}

async fn within_limit(check: impl Future<Output = Result<Finding>>) -> Result<Finding> {
    let late = |_| Error::new(ErrorCode::TIMEOUT, format!("No answer within {} s", CHECK_LIMIT.as_secs()));
    timeout(CHECK_LIMIT, check).await.map_err(late)?
}

fn compare<T: PartialEq + Debug>(what: &str, expected: T, seen: T) -> Finding {
    match expected == seen {
        true => Finding::passed(None),
        false => Finding::failed(format!("Expected {what} {expected:?}, and saw {seen:?}.")),
    }
}

struct Bench<'a> {
    link: &'a Link,
    watcher: Watcher,
    drawer: String,
    /// Whether this run has made it, and not yet removed it.
    has_drawer: bool,
}

impl Bench<'_> {
    async fn check(&mut self, check: Check) -> Result<Finding> {
        let (link, watcher, file) = (self.link, &self.watcher, format!("{}/{FILE}", self.drawer));
        let size = CONTENT.len() as u64;
        Ok(match check {
            Check::ListRam => self.names("RAM:").await.map(|_| Finding::passed(None))?,
            Check::Version => self.version().await?,
            Check::MakeDrawer => {
                link.call(&MakeDir { path: self.drawer.clone(), parents: false }, watcher).await?;
                self.has_drawer = true;
                let seen = link.call(&Stat { path: self.drawer.clone() }, watcher).await?.entry.0;
                compare("the type", Kind::DIR, seen.r#type)
            }
            _ if !self.has_drawer => Finding::failed(format!("Not run: {} could not be made.", self.drawer)),
            Check::Write => {
                let (request, mut content) = (Write { path: file, ..Write::default() }, CONTENT);
                let written =
                    link.transfer(&request, Data::From(&mut content), &mut Transfer::default(), watcher).await?;
                compare("the size", size, written.size)
            }
            Check::Stat => {
                let seen = link.call(&Stat { path: file }, watcher).await?.entry.0;
                compare("the type and size", (Kind::FILE, size), (seen.r#type, seen.size))
            }
            Check::ReadBack => self.compare_content(file).await?,
            Check::ListFile => compare("the names", vec![FILE.to_owned()], self.names(&self.drawer).await?),
            Check::Copy => self.copy(file).await?,
            Check::DeleteFile => self.delete(file, false).await?,
            Check::DeleteDrawer => {
                let finding = self.delete(self.drawer.clone(), true).await?;
                self.has_drawer = !finding.entry.passed;
                finding
            }
        })
    }

    async fn names(&self, path: &str) -> Result<Vec<String>> {
        let listing = self.link.call(&List { path: path.into(), ..List::default() }, &self.watcher).await?;
        Ok(listing.entries.into_iter().map(|entry| entry.name).collect())
    }

    async fn compare_content(&self, path: String) -> Result<Finding> {
        let (request, mut seen) =
            (Read { path, length: Some(4 * CONTENT.len() as u64), ..Read::default() }, Vec::new());
        self.link.transfer(&request, Data::Into(&mut seen), &mut Transfer::default(), &self.watcher).await?;
        let hex = |bytes| data_encoding::HEXLOWER.encode(bytes);
        Ok(compare("the bytes", hex(CONTENT), hex(&seen)))
    }

    async fn copy(&self, file: String) -> Result<Finding> {
        let copy = format!("{}/copy", self.drawer);
        let request = Run { command: format!("Copy {file} {copy}"), ..Run::default() };
        let Ended { job, output, problems } = run_to_end(self.link, request, &self.watcher).await?;
        let finding = match job.exit_code.filter(|_| problems.is_empty()) {
            Some(0) => self.compare_content(copy).await?,
            Some(code) => compare("the return code", 0, code),
            None => Finding::failed(format!("Expected the return code 0, and saw none. {}", problems.join(" "))),
        };
        Ok(Finding { entry: Entry { exit_code: job.exit_code, job_id: Some(job.job_id), ..finding.entry }, output })
    }

    async fn delete(&self, path: String, recursive: bool) -> Result<Finding> {
        self.link.call(&Delete { path: path.clone(), recursive }, &self.watcher).await?;
        match self.link.call(&Stat { path: path.clone() }, &self.watcher).await {
            Err(error) if error.code == ErrorCode::NOT_FOUND => Ok(Finding::passed(None)),
            seen => seen.map(|_| Finding::failed(format!("Expected {path} to be gone, and saw it still there."))),
        }
    }

    async fn version(&self) -> Result<Finding> {
        let version = self.link.call(&GetVersion {}, &self.watcher).await?;
        let is_version = |text: &str| {
            text.split_once('.')
                .is_some_and(|(major, minor)| major.parse::<u32>().is_ok() && minor.parse::<u32>().is_ok())
        };
        let simulated = if version.simulated { ", simulated" } else { "" };
        Ok(match version.kickstart.filter(|it| is_version(it)) {
            Some(kickstart) => Finding::passed(Some(format!("Kickstart {kickstart}{simulated}."))),
            None => Finding::failed(format!("Expected a version and a revision, and saw {:?}.", version.raw)),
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
                Ok(Finding::passed(None))
            };
            assert_eq!(within_limit(check).await.err().map(|error| error.code), failure);
        }
    }
}
