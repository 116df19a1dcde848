//! `dev_run`: sends a build to the Amiga, has the daemon run it, and adds source lines to a crash.

use std::path::Path;

use fleet_client::fleet::FleetTarget;
use fleet_client::link::Watcher;
use fleet_client::tool::{HostTool, ToolContext};
use protocol::messages::dev::{self, Outcome, Sandboxing};
use protocol::messages::sys::Expunged;
use protocol::methods::Traits;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Method, Result, record, tree};

use super::build::{Build, file_name, is_loadable};
use super::drawer::OwnDrawer;
use crate::crash::tool::{CrashReport, blocking};
use crate::crash::{CrashDetails, DebugSources, log, merge_reports};
use crate::mirror::{self, MirrorRequest};
use crate::transfer::scripts::crlf_warning;
use crate::{defaults, sandbox};

record! {
    /// The tool `dev_run`.
    pub struct DevRun {
        /// The build's folder on this computer, or a single program.
        local_path: String,
        /// The drawer on the Amiga to send it to and run it in. Default: a drawer for this build in RAM:dev.
        remote_path: Option<String> = None,
        /// The program or script, as a path in the build. Without it, the build's only ELF program.
        program: Option<String> = None,
        /// An AmigaDOS command line to run instead, never in the sandbox.
        command: Option<String> = None,
        /// Its arguments, each of which stays one piece of text.
        args: Option<Vec<String>> = None,
        /// Text for its standard input.
        stdin: Option<String> = None,
        /// Its stack size in bytes, if not 65536.
        stack: Option<u32> = None,
        /// How long to wait for its end. It runs on afterwards.
        timeout_s: Millis = Millis(60_000),
        /// What not to send, as for fs_mirror.
        exclude: Vec<String> = Vec::<String>::new(),
        /// auto, always or never. auto uses SandboxVM for an ELF program that is given no stdin and no stack.
        sandbox: Sandboxing = Sandboxing::AUTO,
        /// Libraries and devices to remove from memory first, besides those in the build.
        flush: Vec<String> = Vec::<String>::new(),
        /// Libraries and devices of the build that may stay in memory, since they are open and have not changed.
        may_stay: Vec<String> = Vec::<String>::new(),
        /// The unstripped program or its folder, if the build is stripped.
        elf: Option<String> = None,
        /// The most output to return, up to 1048576 bytes.
        max_bytes: u32 = 65_536,
        /// Have the daemon stop it once it has run this long.
        time_limit_s: Option<Millis> = None,
    }

    /// Its result.
    pub struct DevRunResult {
        /// passed, failed, crashed, running or timed_out.
        outcome: Outcome,
        /// What happened, in one sentence.
        summary: String,
        /// Its return code.
        exit_code: Option<i32> = None,
        /// What it has printed, errors included.
        output: String,
        /// Whether there is more; read it with exec_output.
        truncated: bool,
        /// How much less memory is free after its end. Libraries that it loaded, its output and other programs count too.
        leaked_bytes: Option<u64> = None,
        /// Its crash.
        crash: Option<CrashDetails> = None,
        /// After a crash, the end of the kernel's debug buffer.
        debug_ring: Vec<String>,
        /// After a crash, the end of the serial log.
        serial_tail: Vec<String>,
        /// The files that were sent.
        copied: Vec<String>,
        /// How many files were sent.
        copied_count: u64,
        /// How many files were unchanged.
        unchanged_count: u64,
        /// The size of the files that were sent.
        bytes_sent: u64,
        /// What became of the old libraries and devices.
        flushed: Vec<Expunged>,
        /// The drawer that it ran in.
        remote_path: String,
        /// Whether it ran inside SandboxVM.
        sandboxed: bool,
        /// Its job.
        job_id: u32,
        /// How long it ran.
        elapsed_ms: u64,
        /// Warnings and hints.
        notes: Vec<String>,
        /// The files that an earlier run sent to the build's own drawer, and that the build no longer has.
        removed: Vec<String> = Vec::new(),
    }
}

impl HostTool for DevRun {
    type Reply = DevRunResult;
    const TITLE: &str = "dev.run";
    const DESCRIPTION: &str = "\
        Deploys a build from this computer and runs it. It sends only what changed, removes the build's old libraries \
        from memory, uses SandboxVM where it can, and returns the output, the exit code and the memory that leaked, or \
        the crash with its function, file and line.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<DevRunResult> {
        let target = call.target()?;
        fleet_machines::gdb::require_running(call.fleet, target).await?;
        let (build, sources) = self.read_build().await?;
        let program = match (&self.program, &self.command) {
            (None, Some(_)) => None,
            // `validate` refuses this below.
            (Some(named), Some(_)) => Some(named.as_str()),
            (named, None) => Some(build.program(named.as_deref())?),
        };
        let own_drawer = OwnDrawer::of(&build);
        let drawer = self.remote_path.clone().unwrap_or(own_drawer.path.clone());

        // Check what can be checked here before anything is changed. The daemon checks the rest, after the upload.
        let mut request = self.daemon_request(&drawer, program);
        request.validate()?;
        request.validate_sandbox(program.is_some_and(|program| build.is_elf(program)))?;
        check_target(target, &mut request, call.watcher).await?;
        let mut request = defaults::apply_to_request(call.fleet, target, &request)?;

        let link = target.link().await?;
        let mut ran = DevRunResult { remote_path: drawer, ..DevRunResult::default() };
        self.deploy(call, &build, self.remote_path.is_none().then_some(&own_drawer), &mut ran).await?;
        ran.notes.extend(program.and_then(|program| crlf_warning(&build.folder.join(program))));

        add_libraries(&mut request, &build, &ran.removed);
        let ended = link.call(&request, call.watcher).await?;
        Ok(ran.with_end(call, ended, sources.with_main_program(program.unwrap_or_default())).await)
    }
}

impl DevRun {
    /// Lists the build's files, and finds the files that have its debug information.
    async fn read_build(&self) -> Result<(Build, DebugSources)> {
        let request = self.clone();
        blocking(move || {
            let local_path = Path::new(&request.local_path);
            let build = Build::at(local_path, &request.exclude)?;
            let sources = match request.elf {
                Some(elf) => DebugSources::at(elf.as_ref())?,
                None => DebugSources::for_build(local_path),
            };
            Ok((build, sources))
        })
        .await?
    }

    fn daemon_request(&self, drawer: &str, program: Option<&str>) -> dev::Run {
        dev::Run {
            program: program.map(|program| tree::join(drawer, program)),
            command: self.command.clone(),
            cwd: Some(drawer.into()),
            args: self.args.clone(),
            stdin: self.stdin.clone(),
            stack: self.stack,
            timeout_s: self.timeout_s,
            time_limit_s: self.time_limit_s,
            max_bytes: self.max_bytes,
            flush: self.flush.clone(),
            may_stay: self.may_stay.clone(),
            sandbox: self.sandbox,
            ..dev::Run::default()
        }
    }

    /// Sends what has changed. In the build's `own_drawer`, it first removes what the build no longer has.
    async fn deploy(
        &self,
        call: ToolContext<'_>,
        build: &Build,
        own_drawer: Option<&OwnDrawer>,
        ran: &mut DevRunResult,
    ) -> Result<()> {
        let remote_path =
            if build.is_single_file { tree::join(&ran.remote_path, &build.name) } else { ran.remote_path.clone() };
        let (local_path, exclude) = (self.local_path.clone(), self.exclude.clone());
        let request = MirrorRequest { local_path, remote_path, exclude, ..MirrorRequest::default() };
        let (target, quiet) = (call.target()?, call.watcher.quiet());
        let link = target.link().await?;
        let read_list = async {
            match own_drawer {
                Some(drawer) => drawer.read_list(link, &quiet).await.map(|sent_before| Some((drawer, sent_before))),
                None => Ok(None),
            }
        };
        let (list, mut scan) = tokio::try_join!(read_list, mirror::first_scan(target, &request, call.watcher))?;
        if let Some((drawer, sent_before)) = list
            && sent_before != build.files
        {
            ran.removed = drawer.remove_stale_files(link, sent_before, build, &quiet).await?;
            // Deleting has outdated the scan. An empty drawer that was made meanwhile has not.
            if !ran.removed.is_empty() {
                scan = mirror::first_scan(target, &request, call.watcher).await?;
            }
        }
        let mirrored = mirror::mirror_after(scan, target, request, call.watcher).await?;
        if let Some(first) = mirrored.failed.first() {
            let message = format!("Nothing was run, since {} of the files did not arrive", mirrored.failed_count);
            return Err(Error::new(ErrorCode::FAILED, message)
                .about(&first.path)
                .hint(format!("{}: {}", first.path, first.reason)));
        }
        (ran.copied, ran.copied_count) = (mirrored.copied, mirrored.copied_count);
        (ran.unchanged_count, ran.bytes_sent) = (mirrored.unchanged_count, mirrored.bytes_sent);
        Ok(())
    }
}

/// Fails if the target could not run the request, and turns `sandbox: auto` off where the config rules it out.
async fn check_target(target: &FleetTarget, request: &mut dev::Run, watcher: &Watcher) -> Result<()> {
    if let Some(program) = &request.program {
        // Only a check that the path can be quoted for the shell. The daemon builds the command itself.
        dev::as_command(program)?;
    }
    let link = target.link().await?;
    if !link.speaks_legacy_wire() && !link.has(dev::Run::INFO, watcher).await? {
        return Err(Error::new(ErrorCode::NOT_CAPABLE, "This daemon is too old for dev_run, so nothing was sent")
            .hint("Run `amiga-fleet-mcp upgrade`"));
    }
    if request.sandbox == Sandboxing::ALWAYS {
        let probe = sandbox::probe(target, watcher).await?;
        if !probe.available {
            return Err(dev::no_sandbox(probe));
        }
    } else if sandbox::ruled_out(&target.config).is_some() {
        request.sandbox = Sandboxing::NEVER;
    }
    Ok(())
}

/// Adds libraries to the request's `flush` list: those in the build, and those in `removed`, the files that an earlier
/// run sent and that have just been deleted from the Amiga.
///
/// An unchanged library is flushed too: an earlier call may have sent it and failed to flush the old one.
fn add_libraries(request: &mut dev::Run, build: &Build, removed: &[String]) {
    let mut required: Vec<String> = build.libraries().map(|file| file_name(file).into()).collect();
    required.append(&mut request.flush);
    for file in removed.iter().filter(|file| is_loadable(file)) {
        let name = file_name(file);
        request.flush.push(name.into());
        // The build no longer has this library, so it does no harm if another program keeps it open.
        if !required.iter().any(|other| other.eq_ignore_ascii_case(name)) {
            request.may_stay.push(name.into());
        }
    }
    request.flush.append(&mut required);
}

impl DevRunResult {
    /// Adds the daemon's reply, and explains a crash. The program has run, so nothing here may fail the call.
    async fn with_end(mut self, call: ToolContext<'_>, mut ended: dev::Ran, sources: DebugSources) -> Self {
        self.notes.append(&mut ended.notes);
        if ended.outcome == Outcome::CRASHED {
            match explain_crash(call, &ended, sources).await {
                Ok(mut report) => {
                    ended.summary = report.summary;
                    self.crash = report.crash;
                    self.debug_ring = report.debug_ring;
                    self.serial_tail = report.serial_tail;
                    self.notes.append(&mut report.notes);
                }
                Err(error) => {
                    ended.summary = format!("{}, and there is no report.", ended.summary.trim_end_matches('.'));
                    self.notes.push(error.to_string());
                }
            }
        }
        Self {
            outcome: ended.outcome,
            summary: ended.summary,
            exit_code: ended.exit_code,
            output: ended.output,
            truncated: ended.truncated,
            leaked_bytes: ended.leaked_bytes,
            flushed: ended.flushed,
            sandboxed: ended.sandboxed,
            job_id: ended.job_id,
            elapsed_ms: ended.elapsed_ms,
            ..self
        }
    }
}

/// The crash that the daemon or SandboxVM has reported, with its source lines and the machine's logs.
async fn explain_crash(call: ToolContext<'_>, ended: &dev::Ran, sources: DebugSources) -> Result<CrashReport> {
    let report = match &ended.crash {
        Some(crash) => Some(CrashDetails::from_daemon(crash, &[])),
        None => merge_reports(log::parse(&ended.trap_lines.join("\n"))).pop(),
    };
    let mut report = report.ok_or_else(|| {
        Error::new(ErrorCode::NOT_FOUND, "SandboxVM's report did not reach the debug buffer")
            .hint("Capture the serial port and call dev_crash_report, or run it with sandbox: never")
    })?;
    report.job_id = Some(ended.job_id);
    crate::crash::GetCrashReport::default().report_from_machine(call, sources, Some(report)).await
}
