//! Whether SandboxVM is there and runs: the board, the file, a start without arguments, and its version.

use alloc::format;
use alloc::string::{String, ToString};

use protocol::messages::exec::JobState;
use protocol::messages::sandbox::{GetProbe, Probe, ProbeCode, SEARCH_PATH};
use protocol::{Error, ErrorCode, Result};

use super::launch;
use crate::base::limits;
use crate::base::path::Path;
use crate::base::return_codes::RETURN_ERROR;
use crate::platform::{FileKind, Platform};
use crate::runtime::dispatch::{Later, chain};
use crate::runtime::tables::sandbox::CachedProbe;
use crate::runtime::worker::Context;
use crate::services::board;
use crate::services::exec::short_command::run_short;

const TIMEOUT_MS: u64 = 5000;
const BANNER_LENGTH: usize = 200;
/// `ERROR_FILE_NOT_OBJECT`, `ERROR_BAD_HUNK` and `ERROR_NOT_EXECUTABLE`.
const LOAD_ERRORS: [i32; 3] = [121, 235, 305];
/// The first version that has a time limit (`-T`) and ends its guest on CTRL-F.
const ABORTING_VERSION: (u32, u32) = (1, 1);

/// The part of a probe that depends only on the board.
pub fn of_board(os: &dyn Platform) -> Probe {
    let machine = board::detect(os).detected;
    let machine_ok = match machine.as_str() {
        "pegasos2" => Some(false),
        "x5000" | "x1000" | "a1222" | "amigaone" => Some(true),
        _ => None,
    };
    let probe = Probe { machine: Some(machine), machine_ok, ..Probe::default() };
    let hint = "SandboxVM needs ExtMem, which a Pegasos II lacks. Use another machine, or exec_cmd without `sandbox`";
    if machine_ok == Some(false) { failed(probe, ProbeCode::INCOMPATIBLE_TARGET, hint.into()) } else { probe }
}

fn failed(probe: Probe, code: ProbeCode, hint: String) -> Probe {
    Probe { code: Some(code), hint: Some(hint), ..probe }
}

pub fn probe(context: &mut Context<'_>, request: GetProbe) -> Result<Later<Probe>> {
    let os = context.os;
    let first = request.sandboxvm_path.as_deref();
    if context.is_read_only() && first.is_some_and(|path| !SEARCH_PATH.contains(&path)) {
        return Err(Error::new(ErrorCode::DENIED, "A read-only key may not have a file of its choice run")
            .hint("Use a key with the role full, or keep SandboxVM in SYS:Tools"));
    }
    let mut probe = of_board(os);
    if probe.code.is_some() {
        return Ok(Later::Now(probe));
    }

    let mut found = None;
    for text in first.into_iter().chain(SEARCH_PATH.into_iter().filter(|path| first != Some(path))) {
        let path = Path::parse("sandboxvm_path", text)?;
        probe.searched.push(text.into());
        if os.is_file_system(&path.root()) == Ok(true)
            && let Ok(info) = os.examine(&path)
            && info.kind == FileKind::File
        {
            found = Some((path.to_string(), (info.size, info.date, info.protection)));
            break;
        }
    }
    let Some((path, file)) = found else {
        let hint = "SandboxVM is a separate program, and is not on this Amiga. Install it with sandbox_deploy";
        return Ok(Later::Now(failed(probe, ProbeCode::MISSING, hint.into())));
    };
    let mut command = String::new();
    launch::add(&mut command, "sandboxvm_path", "", &path)?;
    probe.path = Some(path);

    // A recent probe of the same file is reused.
    let is_fresh = |known: &CachedProbe| os.uptime_ms() < known.at_ms + limits::SANDBOX_PROBE_MS && !request.refresh;
    let known = context.tables(|tables| tables.sandbox.clone()).filter(is_fresh);
    if let Some(known) = known.filter(|known| known.file == file && known.probe.path == probe.path) {
        return Ok(Later::Now(Probe { cached: true, searched: probe.searched, ..known.probe }));
    }
    context.tables(|tables| tables.sandbox = None);

    // Run without arguments, SandboxVM prints its usage and exits.
    let usage = run_short(context, command.clone(), TIMEOUT_MS);
    chain(context, usage, move |context, usage| {
        let (job, usage) = usage?;
        let problem = match (job.state, job.exit_code, job.result2) {
            (JobState::RUNNING, ..) => "has not ended after 5 s",
            (JobState::CRASHED, ..) => "crashes",
            (_, Some(RETURN_ERROR..), Some(error)) if LOAD_ERRORS.contains(&error) => {
                "is damaged, is not a program, or lacks the e bit"
            }
            _ => {
                let version = run_short(context, format!("Version {command}"), TIMEOUT_MS);
                return chain(context, version, move |context, version| {
                    let (job, version) = version?;
                    let probe = identify(probe, &usage, if job.exit_code == Some(0) { &version } else { "" });
                    let known = CachedProbe { at_ms: context.os.uptime_ms(), file, probe: probe.clone() };
                    context.tables(|tables| tables.sandbox = Some(known).filter(|it| it.probe.available));
                    Ok(Later::Now(probe))
                });
            }
        };
        Ok(Later::Now(broken(probe, problem)))
    })
}

fn broken(probe: Probe, problem: &str) -> Probe {
    let hint = format!("{} {problem}. Replace it with sandbox_deploy", probe.path.as_deref().unwrap_or_default());
    failed(probe, ProbeCode::BROKEN, hint)
}

/// Completes a probe from the usage text and the output of `Version`.
fn identify(probe: Probe, usage: &str, version: &str) -> Probe {
    let mut lines = version.lines().chain(usage.lines()).map(str::trim).filter(|line| !line.is_empty()).peekable();
    let version_banner = lines.peek().map(|line| line.chars().take(BANNER_LENGTH).collect());
    let is_silent = version_banner.is_none();
    let probe = Probe { version_banner, ..probe };
    // The usage text may come back empty, so only text about something else counts against it.
    if !is_silent && !lines.any(|line| line.to_ascii_lowercase().contains("sandbox")) {
        return broken(probe, "is another program");
    }
    let number = version.split_ascii_whitespace().find_map(|word| {
        let (version, revision) = word.split_once('.')?;
        Some((word, (version.parse().ok()?, revision.parse().ok()?)))
    });
    Probe {
        available: true,
        sandboxvm_version: number.map(|(word, _)| word.into()),
        abort_supported: number.is_some_and(|(_, number)| number >= ABORTING_VERSION),
        ..probe
    }
}
