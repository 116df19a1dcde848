//! `MCPd --selftest`: checks on a real machine, one by one, what the daemon assumes about AmigaOS.
//!
//! It is harmless. It writes only a drawer and its report in `T:`, and a variable of its own. It runs only `Echo`,
//! `Wait`, a command that does not exist, and ARexx scripts of one line. Its one input event moves the pointer by zero
//! pixels, and it sends nothing over the network.

mod desktop;
mod files;
mod hardware;
mod jobs;
mod rexx;
mod system;

use alloc::format;
use alloc::string::String;
use core::fmt::Debug;

use protocol::messages::sys::SELF_TEST_REPORT;

use crate::base::path::Path;
use crate::base::text;
use crate::base::version::{BUILD_DATE, VERSION};
use crate::platform::{Console, ConsoleStream, Platform};
use crate::runtime::event_loop::EventLoop;
use crate::runtime::files::write_scratch;

/// What a check may use.
struct CheckContext<'a> {
    os: &'a dyn Platform,
    events: &'a mut dyn EventLoop,
    /// A drawer that is empty at the start of each check.
    scratch: Path,
}

/// A check passes with a remark, which may be empty, or fails with what it saw.
type CheckResult = Result<String, CheckFailure>;
/// A check's name in the report, and its function.
type NamedCheck = (&'static str, fn(&mut CheckContext<'_>) -> CheckResult);

/// What a failed check saw. Any error converts to it, so checks can use `?`.
struct CheckFailure(String);

impl<E: Debug> From<E> for CheckFailure {
    fn from(error: E) -> Self {
        Self(format!("{error:?}"))
    }
}

fn expect<T: PartialEq + Debug>(seen: T, expected: T) -> CheckResult {
    if seen == expected { Ok(String::new()) } else { Err(CheckFailure(format!("saw {seen:?}, expected {expected:?}"))) }
}

/// Runs every check, prints the report and saves a copy. Returns whether all passed.
pub(crate) fn run(os: &dyn Platform, events: &mut dyn EventLoop, console: &dyn Console) -> bool {
    let mut report = String::new();
    let mut print = |line: &str| {
        console.print(line);
        report.extend([line, "\n"]);
    };
    print(&format!("MCPd {VERSION} ({BUILD_DATE}) self-test"));

    let scratch = Path::from_bytes(format!("T:MCPd-selftest-{:x}", os.uptime_ms()).as_bytes());
    let mut context = CheckContext { os, events, scratch };
    let (mut passed, mut failed) = (0, 0);
    for (name, check) in
        [system::CHECKS, files::CHECKS, jobs::CHECKS, rexx::CHECKS, desktop::CHECKS, hardware::CHECKS].concat()
    {
        // Announce the check first. If it crashes the machine, the debug output and the screen then name it, even if
        // the report is redirected.
        os.debug_line(&format!("[MCPd] selftest check={name:?}"));
        console.write(ConsoleStream::Errors, format!("...   {name}\n").as_bytes());
        let verdict = os.make_drawer(&context.scratch).map_err(CheckFailure::from).and_then(|()| {
            let verdict = check(&mut context);
            delete_scratch(os, &context.scratch);
            verdict
        });
        if verdict.is_ok() {
            passed += 1;
        } else {
            failed += 1;
        }
        let line = match verdict {
            Ok(remark) if remark.is_empty() => format!("ok    {name}"),
            Ok(remark) => format!("ok    {name}: {remark}"),
            Err(CheckFailure(seen)) => format!("FAIL  {name}: {seen}"),
        };
        print(&line);
    }
    print(&format!("{passed} checks passed and {failed} failed. Please send us this report either way."));

    let file = Path::from_bytes(SELF_TEST_REPORT.as_bytes());
    let text = text::encode_for_display(&report);
    if write_scratch(os, &file, text.as_bytes()).is_err() {
        console.print(&format!("Cannot keep a copy in {file}."));
    }
    failed == 0
}

fn delete_scratch(os: &dyn Platform, scratch: &Path) {
    let entries: alloc::vec::Vec<_> = os.list(scratch).into_iter().flatten().map_while(Result::ok).collect();
    for entry in entries {
        let _ = os.delete(&scratch.join(&entry.name));
    }
    let _ = os.delete(scratch);
}
