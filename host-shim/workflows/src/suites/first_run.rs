//! The checks for a machine that has never run MCPd, from the harmless to the risky.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use data_encoding::HEXLOWER;
use fleet_client::tool::HostTool;
use futures_util::future::LocalBoxFuture;
use protocol::Method;
use protocol::messages::exec::Run;
use protocol::messages::fs::{Delete, Kind, List, Stat};
use protocol::messages::{proto, sys};
use protocol::wire::Millis;

use super::RunDosChecks;
use crate::screenshot;
use crate::transfer::{DownloadFile, Mode, Summary, UploadFile};

/// The size of the test file. It is larger than the caches of the disk and the network.
const FILE_BYTES: usize = 20_000_000;
const ROUND_TRIPS: u32 = 10;

/// Calls tools on the machine that is checked, as a client would.
pub trait ToolCaller {
    /// Calls the tool of a daemon's method.
    fn call<M: Method>(&mut self, request: &M) -> impl Future<Output = protocol::Result<M::Reply>>;
    /// Calls one of the host's own tools.
    fn call_tool<T: HostTool>(&mut self, request: &T) -> impl Future<Output = protocol::Result<T::Reply>>;
}

/// One check. It returns what it has seen, for its line of the output.
type FirstRunStep<C> = for<'a> fn(&'a mut FirstRun<'_, C>) -> LocalBoxFuture<'a, Result<String>>;

/// The checks, from the least risky to the most.
fn steps<C: ToolCaller>() -> [(&'static str, FirstRunStep<C>); 11] {
    [
        ("Connect", |run| Box::pin(run.connect())),
        ("Read SYS: and the volumes", |run| Box::pin(run.read_disks())),
        ("List the tasks", |run| Box::pin(run.list_tasks())),
        ("Take a screenshot", |run| Box::pin(run.screenshot())),
        ("Write in RAM:", |run| Box::pin(run.dos_checks())),
        ("Run a command", |run| Box::pin(run.command())),
        ("Break a command", |run| Box::pin(run.break_command())),
        ("Write a file to the disk", |run| Box::pin(run.upload())),
        ("Replace it", |run| Box::pin(run.replace())),
        ("Read it back", |run| Box::pin(run.download())),
        ("Delete it", |run| Box::pin(run.delete())),
    ]
}

struct FirstRun<'a, C> {
    caller: C,
    /// The drawer on the Amiga's disk that the user has named.
    drawer: &'a str,
    /// The only file that is written there.
    file: String,
    /// A temporary folder on this computer.
    folder: &'a Path,
}

/// Runs the checks, and returns whether all passed. Each name goes to `show` first, so the last line shows where a machine
/// froze.
pub async fn run(caller: impl ToolCaller, drawer: &str, show: fn(&str)) -> Result<bool> {
    let folder = fleet_client::private_folders::temporary().context("Cannot make a temporary folder")?;
    let file = protocol::tree::join(drawer, &format!("first-run-{}", HEXLOWER.encode(&fleet_client::random::<4>()?)));
    let mut run = FirstRun { caller, drawer, file, folder: folder.path() };
    for (name, step) in steps() {
        show(&format!("{name:<27}"));
        match step(&mut run).await {
            Ok(seen) => show(&format!("PASS  {seen}\n")),
            Err(error) => {
                show(&format!(
                    "FAIL  {error:#}\nStopped. Please send us `amiga-fleet-mcp report FILE`, and this text.\n"
                ));
                return Ok(false);
            }
        }
    }
    show("All passed. Please send us this text, and `amiga-fleet-mcp report FILE`.\n");
    Ok(true)
}

fn speed(transfer: &Summary) -> String {
    format!("{} MB in {:?} s, {:?} MiB/s", FILE_BYTES / 1_000_000, transfer.elapsed_s, transfer.speed_mib_s)
}

impl<C: ToolCaller> FirstRun<'_, C> {
    async fn call<M: Method>(&mut self, request: M) -> Result<M::Reply> {
        Ok(self.caller.call(&request).await?)
    }

    async fn call_tool<T: HostTool>(&mut self, request: T) -> Result<T::Reply> {
        Ok(self.caller.call_tool(&request).await?)
    }

    fn local_file(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().into()
    }

    async fn connect(&mut self) -> Result<String> {
        let daemon = self.call(proto::GetVersion {}).await?;
        let system = self.call(sys::GetVersion {}).await?;
        let started = Instant::now();
        for _ in 0..ROUND_TRIPS {
            self.call(proto::GetVersion {}).await?;
        }
        let milliseconds = (started.elapsed() / ROUND_TRIPS).as_secs_f64() * 1000.0;
        Ok(format!("{}, {}, {milliseconds:.1} ms a call", daemon.server, system.raw))
    }

    async fn read_disks(&mut self) -> Result<String> {
        let entries = self.call(List { path: "SYS:".into(), ..List::default() }).await?.entries.len();
        let volumes = self.call(sys::GetVolumes {}).await?.volumes.len();
        ensure!(entries > 0 && volumes > 0, "SYS: has {entries} entries, and there are {volumes} volumes");
        let drawer = self.call(Stat { path: self.drawer.into() }).await;
        let drawer = drawer.context("Name a drawer that exists, on a volume that you could lose")?;
        ensure!(drawer.entry.0.r#type == Kind::DIR, "{} is not a drawer", self.drawer);
        Ok(format!("{entries} entries, {volumes} volumes"))
    }

    async fn list_tasks(&mut self) -> Result<String> {
        let tasks = self.call(sys::GetTasks {}).await?;
        ensure!(!tasks.waiting.is_empty(), "No task is waiting");
        Ok(format!("{} ready, {} waiting", tasks.ready.len(), tasks.waiting.len()))
    }

    async fn screenshot(&mut self) -> Result<String> {
        let started = Instant::now();
        let save_path = Some(self.local_file("screen.png"));
        let picture = self
            .call_tool(screenshot::TakeScreenshot { save_path, inline: false, ..Default::default() })
            .await?
            .picture
            .0;
        Ok(format!("{} x {} pixels in {:.1} s", picture.width, picture.height, started.elapsed().as_secs_f64()))
    }

    async fn dos_checks(&mut self) -> Result<String> {
        let checks = self.call_tool(RunDosChecks {}).await?.entries;
        if let Some(failed) = checks.iter().find(|check| !check.passed) {
            bail!(format!("{}: {}", failed.name, failed.detail.as_deref().unwrap_or_default()));
        }
        ensure!(!checks.is_empty(), "No check has run");
        Ok(format!("{} checks", checks.len()))
    }

    async fn command(&mut self) -> Result<String> {
        let started = Instant::now();
        let ran = self.call(Run { command: "Echo ready".into(), ..Run::default() }).await?;
        ensure!(ran.job.0.exit_code == Some(0) && ran.output == "ready\n", "Echo gave {ran:?}");
        Ok(format!("{} ms", started.elapsed().as_millis()))
    }

    async fn break_command(&mut self) -> Result<String> {
        let started = Instant::now();
        let request = Run {
            command: "Wait 60".into(),
            time_limit_s: Some(Millis(1000)),
            timeout_s: Millis(20_000),
            ..Run::default()
        };
        let job = self.call(request).await?.job.0;
        ensure!(job.time_limit_reached && job.exit_code.is_some(), "Wait gave {job:?}");
        Ok(format!("Wait 60 ended after {:.1} s", started.elapsed().as_secs_f64()))
    }

    /// Uploads a file of new random bytes, which do not compress.
    async fn send(&mut self, verify: bool) -> Result<Summary> {
        let mut content = vec![0; FILE_BYTES];
        getrandom::fill(&mut content).map_err(|error| anyhow!("No random numbers: {error}"))?;
        let local_path = self.local_file("sent");
        fs::write(&local_path, content)?;
        let remote_path = self.file.clone();
        let request = UploadFile { local_path, remote_path, transfer: Mode::STREAM, verify, ..UploadFile::default() };
        Ok(self.call_tool(request).await?.summary.0)
    }

    async fn upload(&mut self) -> Result<String> {
        let transfer = self.send(false).await?;
        Ok(format!("{}, {}", self.file, speed(&transfer)))
    }

    async fn replace(&mut self) -> Result<String> {
        Ok(format!("{}, with verify", speed(&self.send(true).await?)))
    }

    async fn download(&mut self) -> Result<String> {
        let request = DownloadFile {
            local_path: self.local_file("received"),
            remote_path: self.file.clone(),
            ..DownloadFile::default()
        };
        let done = self.call_tool(request).await?.summary.0;
        let is_same = fs::read(self.local_file("received"))? == fs::read(self.local_file("sent"))?;
        ensure!(is_same, "{} differs from what was sent", self.file);
        Ok(speed(&done))
    }

    async fn delete(&mut self) -> Result<String> {
        self.call(Delete { path: self.file.clone(), ..Delete::default() }).await?;
        Ok(format!("{} is as it was", self.drawer))
    }
}
