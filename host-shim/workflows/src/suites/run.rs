//! Running a suite.

use std::ops::Range;

use fleet_client::link::{Link, Watcher};
use fleet_client::tool::Call;
use fleet_machines::{daemon, gdb};
use protocol::messages::exec::{GetOutput, Job, JobState, Run, wait_for_limit};
use protocol::messages::proto::GetVersion;
use protocol::wire::Inline;
use protocol::{Error, Result, record};

use super::file::{Suite, Test};
use super::lines;
use super::report::{Entry, Finding, Listener, Ran, Tally};

const RANGE: u32 = 256 << 10;
const LONGEST_OUTPUT: u64 = 64 << 20;
/// What AmigaDOS takes for success or a mere warning.
const GOOD_EXIT_CODES: Range<i32> = 0..10;
const MOST_NAMED: usize = 5;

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

/// A machine that does not answer is one error, and not a failure of every test.
pub async fn reach(call: Call<'_>) -> Result<&Link> {
    let target = call.target()?;
    gdb::require_running(call.fleet, target).await?;
    let link = target.link().await?;
    daemon::call_afresh(link, &GetVersion {}, call.watcher).await?;
    Ok(link)
}

pub async fn run(call: Call<'_>, suite: &Suite, request: &RunSuite, hear: Listener<'_>) -> Result<Ran> {
    let uploads = if request.skip_uploads { &[] } else { &suite.uploads[..] };
    if uploads.is_empty() && suite.tests.is_empty() {
        return Err(Error::invalid("suite", format!("The suite {} has no tests", suite.name))
            .hint(r#"List them as "tests": [{"command": "...", "pass_markers": ["..."]}]"#));
    }
    let (link, target, quiet) = (reach(call).await?, call.target()?, call.watcher.quiet());
    let usual_priority = crate::defaults::apply_to_request(call.fleet, target, &Run::default())?.priority;
    let mut tally = Tally::new(uploads.len() + suite.tests.len(), call.watcher, hear);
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
                Some(reason) => Ok(Finding::failed(format!("Not run: {reason}"))),
                None => judge(link, test, request.priority.or(usual_priority), &quiet).await,
            }
        };
        tally.add(&test.name, work).await?;
    }
    let report = Inline(tally.finish());
    Ok(Ran { suite: suite.name.clone(), boot_ok: true, report, warnings: suite.warnings.clone() })
}

async fn judge(link: &Link, test: &Test, priority: Option<i32>, watcher: &Watcher) -> Result<Finding> {
    let request = Run { command: test.command.clone(), timeout_s: test.timeout, priority, ..Run::default() };
    let Ended { job, output, mut problems } = run_to_end(link, request, watcher).await?;
    let missing: Vec<&str> = test.pass_markers.iter().map(String::as_str).filter(|it| !holds(&output, it)).collect();
    if !missing.is_empty() {
        problems.push(format!("The output lacks {}.", quoted(&missing, missing.len())));
    }
    let mut remarks = Vec::new();
    if test.parse_passfail {
        let parsed = lines::parse(&output);
        let failed: Vec<&str> = parsed.entries.iter().filter(|it| !it.passed).map(|it| it.name.as_str()).collect();
        match (parsed.pass_count, parsed.fail_count) {
            (0, 0) => problems.push("The output has no PASS or FAIL line.".into()),
            (passes, 0) => remarks.push(format!("{passes} PASS, 0 FAIL.")),
            (passes, fails) => {
                problems.push(format!("{passes} PASS, {fails} FAIL: {}.", quoted(&failed, fails as usize)))
            }
        }
    }
    match (job.exit_code, &test.exit_codes[..]) {
        (None, _) | (Some(0), []) => {}
        (Some(code), []) if GOOD_EXIT_CODES.contains(&code) => remarks.push(format!("It returned {code}.")),
        (Some(code), []) => problems.push(format!("It returned {code}.")),
        (Some(code), expected) if expected.contains(&code) => {}
        (Some(code), expected) => {
            let expected: Vec<String> = expected.iter().map(i32::to_string).collect();
            problems.push(format!("It returned {code}, and not {}.", expected.join(" or ")));
        }
    }
    let passed = problems.is_empty();
    let detail = Some([problems, remarks].concat().join(" ")).filter(|detail| !detail.is_empty());
    let entry = Entry { passed, detail, exit_code: job.exit_code, job_id: Some(job.job_id), ..Entry::default() };
    Ok(Finding { entry, output })
}

/// The Amiga's output is read as Latin-1, but a program built from UTF-8 sources prints UTF-8.
fn holds(output: &str, marker: &str) -> bool {
    output.contains(marker) || output.contains(&*encoding_rs::mem::decode_latin1(marker.as_bytes()))
}

fn quoted(texts: &[&str], count: usize) -> String {
    let named: Vec<String> = texts.iter().take(MOST_NAMED).map(|text| format!("{text:?}")).collect();
    let more = if count > named.len() { format!(" and {} more", count - named.len()) } else { String::new() };
    named.join(", ") + &more
}

pub struct Ended {
    pub job: Job,
    pub output: String,
    /// What kept it from running to its end, as sentences.
    pub problems: Vec<String>,
}

/// Has the daemon stop the command at its timeout, and reads all that it has printed.
pub async fn run_to_end(link: &Link, request: Run, watcher: &Watcher) -> Result<Ended> {
    let limit = request.timeout_s;
    let request = Run { max_bytes: 0, time_limit_s: Some(limit), timeout_s: wait_for_limit(limit), ..request };
    let job = link.call(&request, watcher).await?.job.0;
    let (job_id, seconds, mut problems) = (job.job_id, limit.0 as f64 / 1000.0, Vec::new());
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
        let range = link.call(&GetOutput { job_id, offset, max_bytes: RANGE }, watcher).await?;
        output += &range.output;
        offset += u64::from(range.bytes);
        if range.bytes == 0 || offset >= range.total_bytes {
            break;
        }
        if offset >= LONGEST_OUTPUT {
            problems.push(format!("It printed over {} MiB, and the rest was not read.", LONGEST_OUTPUT >> 20));
            break;
        }
    }
    Ok(Ended { job, output, problems })
}
