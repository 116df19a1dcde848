//! The results of tests, and their collection while a suite runs.

use std::time::Instant;

use fleet_client::link::Watcher;
use protocol::wire::{Inline, Millis};
use protocol::{Error, ErrorCode, Result, record};

/// The most characters of a test's output in its result.
const MAX_EXCERPT_CHARS: usize = 600;
const MAX_DETAIL_CHARS: usize = 1000;
const ELLIPSIS: &str = "\n[...]\n";

record! {
    /// The result of one test.
    pub struct TestEntry {
        /// The test, the upload or the check.
        name: String,
        /// Whether it passed.
        passed: bool,
        /// Why it failed, or what else is worth knowing.
        detail: Option<String>,
        /// How long it took.
        duration_s: Millis,
        /// What it printed. Over 600 characters, the start and the end, with [...] between them.
        output_excerpt: Option<String>,
        /// The command's return code, if it has ended.
        exit_code: Option<i32>,
        /// The command's job, for exec_output and exec_status.
        job_id: Option<u32>,
    }

    /// The result of a suite.
    pub struct SuiteReport {
        /// How many entries passed.
        passed: u32,
        /// How many there are.
        total: u32,
        /// The entries, in the order they ran.
        entries: Vec<TestEntry>,
    }

    /// The result of `tests_run_suite`.
    pub struct SuiteRan {
        /// The suite's name.
        suite: String,
        /// Always true: a machine that does not answer is an error.
        boot_ok: bool,
        /// The uploads and then the tests.
        report: Inline<SuiteReport>,
        /// Keys of the suite's file that are not known.
        warnings: Vec<String>,
    }
}

/// A callback that gets each entry when it is finished, with its whole output.
pub type EntryCallback<'a> = &'a mut (dyn FnMut(&TestEntry, &str) + Send);

/// The outcome of one test, upload or check, with its whole output. [`Tally::add`] fills in the name and the duration.
#[derive(Default)]
pub struct TestFinding {
    pub entry: TestEntry,
    pub output: String,
}

impl TestFinding {
    pub fn passed(detail: Option<String>) -> Self {
        Self { entry: TestEntry { passed: true, detail, ..TestEntry::default() }, output: String::new() }
    }

    pub fn failed(detail: String) -> Self {
        Self { entry: TestEntry { detail: Some(detail), ..TestEntry::default() }, output: String::new() }
    }
}

/// Collects the results of a run in progress.
pub struct Tally<'a> {
    report: SuiteReport,
    watcher: &'a Watcher,
    on_entry: EntryCallback<'a>,
    /// Whether the machine has stopped answering. Later entries then fail at once, instead of each waiting for a
    /// timeout.
    pub is_machine_lost: bool,
}

impl<'a> Tally<'a> {
    pub fn new(total: usize, watcher: &'a Watcher, on_entry: EntryCallback<'a>) -> Self {
        Self {
            report: SuiteReport { total: total as u32, ..SuiteReport::default() },
            watcher,
            on_entry,
            is_machine_lost: false,
        }
    }

    /// Runs one test, records its result, and returns whether it passed.
    ///
    /// An error from `work` only fails the entry. An error is returned only if the call was cancelled.
    pub async fn add(&mut self, name: &str, work: impl Future<Output = Result<TestFinding>>) -> Result<bool> {
        let started = Instant::now();
        if self.watcher.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        let outcome = if self.is_machine_lost {
            Ok(TestFinding::failed("Not run: the machine has stopped answering.".into()))
        } else {
            work.await
        };
        let TestFinding { entry, output } = match outcome {
            Ok(finding) => finding,
            Err(error) if error.code == ErrorCode::CANCELLED => return Err(error),
            Err(error) => {
                self.is_machine_lost = error.code == ErrorCode::UNREACHABLE;
                TestFinding::failed(error.to_string())
            }
        };

        let entry = TestEntry {
            name: name.into(),
            detail: entry.detail.as_deref().map(|detail| abridged(detail, MAX_DETAIL_CHARS)),
            duration_s: Millis(started.elapsed().as_millis() as u64),
            output_excerpt: (!output.is_empty()).then(|| abridged(&output, MAX_EXCERPT_CHARS)),
            ..entry
        };
        (self.on_entry)(&entry, &output);
        let passed = entry.passed;
        self.report.passed += u32::from(passed);
        self.report.entries.push(entry);
        self.watcher.report(self.report.entries.len() as u64, Some(self.report.total.into()));
        Ok(passed)
    }

    pub fn finish(self) -> SuiteReport {
        self.report
    }
}

/// Shortens text to at most `max_chars` characters by cutting out its middle.
///
/// More of the end is kept than of the start, since that is where a program says what went wrong.
pub fn abridged(text: &str, max_chars: usize) -> String {
    let length = text.chars().count();
    if length <= max_chars {
        return text.into();
    }
    let head = max_chars / 3;
    let tail = max_chars - head - ELLIPSIS.len();
    text.chars().take(head).chain(ELLIPSIS.chars()).chain(text.chars().skip(length - tail)).collect()
}
