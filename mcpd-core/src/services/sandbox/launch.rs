//! From a request to SandboxVM's command line, and its job.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;

use protocol::messages::exec::Run;
use protocol::messages::sandbox::{GetProbe, MAX_MEMORY_MB, Options, Probe};
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result, shell};

use super::{log, probe};
use crate::base::dos_error::{DosError, Explain};
use crate::base::errors::check_range;
use crate::base::text;
use crate::platform::Platform;
use crate::runtime::dispatch::{Later, chain};
use crate::runtime::jobs::table::Purpose;
use crate::runtime::jobs::table::sandboxed::SandboxPlan;
use crate::runtime::worker::Context;
use crate::services::exec;
use crate::services::fs::access;

const DEFAULT_EXTMEM_MB: u32 = 1024;
const DEFAULT_WINDOW_MB: u32 = 256;
const LONGEST_LABEL: usize = 32;
/// How long a SandboxVM may overrun a time limit of its own before the daemon steps in.
const OVERRUN_MS: u64 = 5000;

/// What to run in SandboxVM, from any of the methods that do that.
#[derive(Default)]
pub struct LaunchRequest {
    /// The name of the parameter that held `guests`, for errors.
    pub parameter: &'static str,
    pub guests: Vec<String>,
    pub is_driver: bool,
    pub test: Option<String>,
    pub args: Option<Vec<String>>,
    pub options: Options,
    /// SandboxVM's own time limit.
    pub time_limit_s: Option<u32>,
    /// Whether the call fails if SandboxVM is too old to enforce `time_limit_s`.
    pub needs_time_limit: bool,
    /// The time after which the daemon stops the job, if SandboxVM has not ended it.
    pub timeout: Option<Millis>,
    /// The stack, the input and the job's own time limit.
    pub job: Run,
}

impl SandboxPlan {
    /// The time limit of the job of a run with this timeout.
    pub fn job_time_limit(&self, timeout: Millis) -> Millis {
        Millis(timeout.0.saturating_add(if self.has_time_limit { OVERRUN_MS } else { 0 }))
    }
}

impl LaunchRequest {
    pub fn new(parameter: &'static str) -> Self {
        Self { parameter, ..Self::default() }
    }

    pub fn of_command(run: Run) -> Self {
        let options = Options {
            extmem_mb: run.sandbox_extmem_mb,
            window_mb: run.sandbox_window_mb,
            deny_libs: run.sandbox_deny_libs,
            priority: run.priority,
            cwd: run.cwd,
            sandboxvm_path: run.sandboxvm_path,
            ..Options::default()
        };
        Self {
            guests: [run.command.trim().into()].into(),
            args: run.args,
            options,
            time_limit_s: run.sandbox_time_limit_s,
            needs_time_limit: run.sandbox_time_limit_s.is_some(),
            job: Run { stack: run.stack, stdin: run.stdin, time_limit_s: run.time_limit_s, ..Run::default() },
            ..Self::new("command")
        }
    }
}

/// Starts SandboxVM as a job, and gives the job's id, its command line and its plan.
pub fn start(context: &mut Context<'_>, request: LaunchRequest) -> Result<Later<(u32, String, Arc<SandboxPlan>)>> {
    let probed = probe(context, GetProbe { sandboxvm_path: request.options.sandboxvm_path.clone(), refresh: false });
    chain(context, probed, |context, probed| {
        let probed = probed?;
        if !probed.available {
            return Err(probed.into_error());
        }
        let tag = context.tables(|tables| tables.jobs.new_tag());
        let (command, plan) = compose(context.os, &request, &probed, tag)?;
        let plan = Arc::new(plan);
        let Options { priority, cwd, .. } = request.options;
        context.os.debug_line(&log::mark(&plan.name, log::BEGIN));
        let time_limit_s = request.timeout.map(|timeout| plan.job_time_limit(timeout)).or(request.job.time_limit_s);
        let run = Run { command: command.clone(), priority, cwd, time_limit_s, ..request.job };
        let id = exec::start_with(context, run, Purpose::Callers, Some(plan.clone()))?;
        Ok(Later::Now((id, command, plan)))
    })
}

/// SandboxVM's command line, and the plan from which the run's report is made later.
fn compose(os: &dyn Platform, request: &LaunchRequest, probed: &Probe, tag: u32) -> Result<(String, SandboxPlan)> {
    let LaunchRequest { parameter, options, .. } = request;
    let find = |parameter, name: &String| program(os, parameter, name, options.cwd.as_deref());
    let guests = request.guests.iter().map(|guest| find(parameter, guest)).collect::<Result<Vec<_>>>()?;
    let test = request.test.as_ref().map(|test| find("test", test)).transpose()?;
    let name = log::run_name(&label(options.name.as_deref(), &guests[0]), tag);
    let extmem = check_range("extmem_mb", options.extmem_mb.unwrap_or(DEFAULT_EXTMEM_MB), 1..=MAX_MEMORY_MB)?;
    let window =
        check_range("window_mb", options.window_mb.unwrap_or(DEFAULT_WINDOW_MB.min(extmem)), 1..=MAX_MEMORY_MB)?;
    if request.needs_time_limit && !probed.abort_supported {
        return Err(Error::new(ErrorCode::NOT_CAPABLE, "Only SandboxVM 1.1 and later have a time limit")
            .hint("Leave out sandbox_time_limit_s, or install a newer one with sandbox_deploy"));
    }
    let time_limit = request.time_limit_s.filter(|_| probed.abort_supported);

    let mut line = String::new();
    add(&mut line, "sandboxvm_path", "", probed.path.as_deref().unwrap_or_default())?;
    line += &format!(" -m {extmem} -w {window} -n {name}");
    for library in options.deny_libs.iter().flatten() {
        add(&mut line, "deny_libs", " -x ", library)?;
    }
    if let Some(seconds) = time_limit {
        line += &format!(" -T {}", check_range("sandbox_time_limit_s", seconds, 1..=i32::MAX as u32)?);
    }
    if request.is_driver {
        line += " -r";
    }
    if let Some(test) = &test {
        add(&mut line, "test", " -t ", test)?;
    }
    for guest in &guests {
        add(&mut line, parameter, " ", guest)?;
    }
    for (index, argument) in request.args.iter().flatten().enumerate() {
        line += if index == 0 { " -- " } else { " " };
        shell::push_word(&mut line, argument)?;
    }
    let plan = SandboxPlan {
        name,
        is_batch: guests.len() > 1,
        programs: guests.into_iter().chain(test).collect(),
        can_abort: probed.abort_supported,
        has_time_limit: time_limit.is_some(),
    };
    Ok((line, plan))
}

/// Appends `before`, and then a path or a library's name as one word. It refuses one that the shell would expand or that
/// SandboxVM would take for an option.
pub fn add(line: &mut String, parameter: &str, before: &str, word: &str) -> Result<()> {
    *line += before;
    text::encode(parameter, word)?;
    if word.is_empty() || word.starts_with('-') || word.contains(char::is_control) {
        let message = format!("{word:?} is empty, has a control character, or would be taken for an option");
        return Err(Error::invalid(parameter, message).hint("Correct the name"));
    }
    shell::push_word(line, word).map_err(|_| {
        Error::invalid(parameter, format!("The shell would expand the $ or backquote in {word:?}"))
            .hint("Rename the file with fs_rename")
    })
}

/// The full path of a program. One with no volume is in `cwd`, or else in `C:`.
fn program(os: &dyn Platform, parameter: &str, name: &str, cwd: Option<&str>) -> Result<String> {
    let path = if name.contains(':') {
        access::on_disk(os, parameter, name)?
    } else {
        let inside = |drawer: &str| access::on_disk(os, parameter, &protocol::tree::join(drawer, name));
        match cwd.filter(|cwd| !cwd.is_empty()).map(inside).transpose()? {
            Some(path) if os.examine(&path).is_ok() => path,
            _ => inside("C:")?,
        }
    };
    let hint = "Give the path of a program on the Amiga, and its arguments in `args`. SandboxVM runs no command line";
    if os.examine(&path).or_cannot("run", &path).map_err(|error| error.hint(hint))?.is_drawer() {
        return Err(DosError::OBJECT_WRONG_TYPE.while_trying("run", &path));
    }
    Ok(path.to_string())
}

/// The start of a run's name: the wanted one, or the guest's file name. It has only plain characters, since it is used in
/// file names and in the log.
fn label(wanted: Option<&str>, guest: &str) -> String {
    let file = guest.rsplit([':', '/']).next().unwrap_or_default();
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let plain =
        |(index, it): (usize, char)| if it.is_ascii_alphanumeric() || (it == '-' && index > 0) { it } else { '_' };
    let label: String = wanted.unwrap_or(stem).chars().take(LONGEST_LABEL).enumerate().map(plain).collect();
    if label.is_empty() { "run".into() } else { label }
}
