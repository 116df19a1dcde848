//! Runs a suite: uploads its files, runs each test's command, and judges the result.

use std::ops::Range;

use fleet_client::link::{DaemonLink, Watcher};
use fleet_client::tool::ToolContext;
use fleet_machines::{daemon, gdb};
use protocol::messages::exec::{GetOutput, Job, JobState, Run, wait_for_limit};
use protocol::messages::proto::GetVersion;
use protocol::wire::Inline;
use protocol::{Error, Result, record};

use super::file::{Suite, SuiteTest};
use super::lines;
use super::report::{EntryCallback, SuiteRan, Tally, TestEntry, TestFinding};

/// How many bytes of a job's output are read in one call.
const OUTPUT_PAGE_BYTES: u32 = 256 << 10;
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
/// The return codes that AmigaDOS treats as success or as only a warning.
const GOOD_EXIT_CODES: Range<i32> = 0..10;
/// The most missing markers or failed tests that a message names.
const MAX_NAMED: usize = 5;

record! {
    /// The tool `tests_run_suite`.
    pub struct RunSuite {
        /// The name of the suite's file, without .json. tests_list_suites gives it as `suite`.
        suite: String,
        /// Run the programs that are on the Amiga already.
        skip_uploads: bool = false,
        /// The task priority of the tests, kept within -20 and 0.
        priority: Option<i32> = None,
    }
}

/// Connects to the target and checks that it answers, so that a dead machine is one error and not a failure of every
/// test.
pub async fn connect(call: ToolContext<'_>) -> Result<&DaemonLink> {
    let target = call.target()?;
    gdb::require_running(call.fleet, target).await?;
    let link = target.link().await?;
    daemon::call_with_retry(link, &GetVersion {}, call.watcher).await?;
    Ok(link)
}

/// Runs the uploads and then the tests. A failure does not stop the suite.
pub async fn run(
    call: ToolContext<'_>,
    suite: &Suite,
    request: &RunSuite,
    on_entry: EntryCallback<'_>,
) -> Result<SuiteRan> {
    let uploads = if request.skip_uploads { &[] } else { &suite.uploads[..] };
    if uploads.is_empty() && suite.tests.is_empty() {
        return Err(Error::invalid("suite", format!("The suite {} has no tests", suite.name))
            .hint(r#"List them as "tests": [{"command": "...", "pass_markers": ["..."]}]"#));
    }
    let link = connect(call).await?;
    let target = call.target()?;
    let quiet = call.watcher.quiet();
    let default_priority = crate::defaults::apply_to_request(call.fleet, target, &Run::default())?.priority;
    let mut tally = Tally::new(uploads.len() + suite.tests.len(), call.watcher, on_entry);

    // If a failed upload has left an older file in place, this is the reason for not running the tests.
    let mut outdated = None;
    for file in uploads {
        let has_arrived = tally.add(&format!("upload {}", file.destination), file.send(target, &quiet)).await?;
        if !has_arrived && !tally.is_machine_lost && file.has_older_copy(link, &quiet).await {
            outdated = Some(format!("an upload failed, so {} is an older build.", file.remote_path()));
        }
    }

    for test in &suite.tests {
        let work = async {
            match outdated.as_ref().or(test.unknown_key.as_ref()) {
                Some(reason) => Ok(TestFinding::failed(format!("Not run: {reason}"))),
                None => run_test(link, test, request.priority.or(default_priority), &quiet).await,
            }
        };
        tally.add(&test.name, work).await?;
    }
    let report = Inline(tally.finish());
    Ok(SuiteRan { suite: suite.name.clone(), boot_ok: true, report, warnings: suite.warnings.clone() })
}

/// Runs one test, and checks its output and its return code.
async fn run_test(
    link: &DaemonLink,
    test: &SuiteTest,
    priority: Option<i32>,
    watcher: &Watcher,
) -> Result<TestFinding> {
    let request = Run { command: test.command.clone(), timeout_s: test.timeout, priority, ..Run::default() };
    let EndedCommand { job, output, mut problems } = run_to_end(link, request, watcher).await?;

    let missing: Vec<&str> =
        test.pass_markers.iter().map(String::as_str).filter(|marker| !contains_marker(&output, marker)).collect();
    if !missing.is_empty() {
        problems.push(format!("The output lacks {}.", quoted(&missing, missing.len())));
    }

    let mut notes = Vec::new();
    if test.parse_passfail {
        let parsed = lines::parse(&output);
        let failed: Vec<&str> =
            parsed.entries.iter().filter(|line| !line.passed).map(|line| line.name.as_str()).collect();
        match (parsed.pass_count, parsed.fail_count) {
            (0, 0) => problems.push("The output has no PASS or FAIL line.".into()),
            (passes, 0) => notes.push(format!("{passes} PASS, 0 FAIL.")),
            (passes, fails) => {
                problems.push(format!("{passes} PASS, {fails} FAIL: {}.", quoted(&failed, fails as usize)))
            }
        }
    }

    match (job.exit_code, &test.exit_codes[..]) {
        (None, _) | (Some(0), []) => {}
        (Some(code), []) if GOOD_EXIT_CODES.contains(&code) => notes.push(format!("It returned {code}.")),
        (Some(code), []) => problems.push(format!("It returned {code}.")),
        (Some(code), expected) if expected.contains(&code) => {}
        (Some(code), expected) => {
            let expected: Vec<String> = expected.iter().map(i32::to_string).collect();
            problems.push(format!("It returned {code}, and not {}.", expected.join(" or ")));
        }
    }

    let passed = problems.is_empty();
    let detail = Some([problems, notes].concat().join(" ")).filter(|detail| !detail.is_empty());
    let entry =
        TestEntry { passed, detail, exit_code: job.exit_code, job_id: Some(job.job_id), ..TestEntry::default() };
    Ok(TestFinding { entry, output })
}

/// Whether the output contains the marker.
///
/// The output is decoded as Latin-1, but a program built from UTF-8 sources prints UTF-8, so both forms are tried.
fn contains_marker(output: &str, marker: &str) -> bool {
    output.contains(marker) || output.contains(&*encoding_rs::mem::decode_latin1(marker.as_bytes()))
}

/// Lists the first few texts in quotes, and says how many more there are of `count` in all.
fn quoted(texts: &[&str], count: usize) -> String {
    let named: Vec<String> = texts.iter().take(MAX_NAMED).map(|text| format!("{text:?}")).collect();
    let more = if count > named.len() { format!(" and {} more", count - named.len()) } else { String::new() };
    named.join(", ") + &more
}

/// A command that has ended or timed out, with its output.
pub struct EndedCommand {
    pub job: Job,
    pub output: String,
    /// A sentence for each thing that went wrong: a timeout, a crash, or too much output.
    pub problems: Vec<String>,
}

/// Runs a command, has the daemon stop it at its timeout, and reads all of its output.
pub async fn run_to_end(link: &DaemonLink, request: Run, watcher: &Watcher) -> Result<EndedCommand> {
    let limit = request.timeout_s;
    let request = Run { max_bytes: 0, time_limit_s: Some(limit), timeout_s: wait_for_limit(limit), ..request };
    let job = link.call(&request, watcher).await?.job.0;
    let job_id = job.job_id;

    let mut problems = Vec::new();
    let seconds = limit.0 as f64 / 1000.0;
    if job.state == JobState::RUNNING {
        problems.push(format!("It timed out after {seconds} s, and job {job_id} ignores the break; see dev_recover."));
    } else if job.time_limit_reached {
        problems.push(format!("It timed out after {seconds} s and was broken off."));
    }
    if let Some(crash) = crate::crash::crash_of(link, &job, watcher).await {
        let address = crash.fault_address.map(|address| format!(", address {address:#010x}")).unwrap_or_default();
        let (trap, pc) = (crash.trap.name(), crash.registers.0.pc);
        problems.push(format!("It crashed as job {job_id}: {trap} trap at {pc:#010x}{address}."));
    }
    if job.output_limit_reached {
        problems.push("It printed more than the daemon's job_output_mb allows, and was broken off.".into());
    }

    let (mut output, mut offset) = (String::new(), 0);
    loop {
        let page = link.call(&GetOutput { job_id, offset, max_bytes: OUTPUT_PAGE_BYTES }, watcher).await?;
        output += &page.output;
        offset += u64::from(page.bytes);
        if page.bytes == 0 || offset >= page.total_bytes {
            break;
        }
        if offset >= MAX_OUTPUT_BYTES {
            problems.push(format!("It printed over {} MiB, and the rest was not read.", MAX_OUTPUT_BYTES >> 20));
            break;
        }
    }
    Ok(EndedCommand { job, output, problems })
}
