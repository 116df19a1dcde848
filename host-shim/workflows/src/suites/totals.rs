//! Reads the counts in a test program's summary line, such as `9 passed, 1 failed`.

use std::sync::LazyLock;

use regex::Regex;

use super::patterns::patterns;

/// How many tests a summary line says have passed and failed.
#[derive(Debug, Default, PartialEq)]
pub struct TestTotals {
    pub passed: u64,
    pub failed: u64,
}

/// The words that label a count, as alternatives of a regular expression.
const LABEL: &str = "pass(?:ed|es|ing)?|fail(?:ed|s|ing|ures?)?|crashing|errors?|xpass|skip(?:ped)?|ignored\
                     |total|tests?|tested|checks";

patterns! {
    /// A row of CUnit's table: total, ran, passed, failed and inactive.
    CUNIT_ROW = r"^(?:suites|tests|asserts) +[0-9]+ +[0-9]+ +([0-9]+|n/a) +([0-9]+)(?: +(?:[0-9]+|n/a))?$";
    /// Summaries that could be mistaken for the result of one test, or that have only a single count.
    ONLY_COUNTS = concat!(
        // `Passed: 9/10 (90%)`, `PASSED: 3 of 5`
        r"(?i)^(?:[^a-z0-9]*(?:pass|fail)[a-z]*[^a-z0-9]*[0-9]+(?:/| of | out of )[0-9]+(?: [a-z]+s)?(?: *\(.*)?\.?$",
        // `[  PASSED  ] 2 tests.`, `PASS: 9 FAIL: 1`
        r"|[^a-z0-9]*(?:pass|fail)[a-z]*[^a-z0-9]*[0-9]+",
        r"(?: tests?(?:\(s\))?(?:[.,]|$)|[^a-z0-9]+(?:pass|fail|skip|total|error)[a-z]*[^a-z0-9]*[0-9])",
        // `# FAIL: 1`, `Tests failed: 2`, `Total failures: 2`
        r"|(?:# *(?:pass|fail|xpass|error) *:?|(?:tests |total )?(?:passed|failed|failures) *:) *[0-9]+$",
        // `FAIL: 0`
        r"|(?:pass|fail) *: *0$",
        // `2 tests failed`
        r"|[^a-z0-9]*[0-9]+ (?:tests? )?(?:passed|failed|failures?)(?: tests?(?:\(s\))?)?[^a-z0-9]*$)",
    );
    /// `Failed tests: 2`, `2 checks failed`, and Boost's `*** 1 failure is detected`
    FAILURE_COUNT = concat!(
        r"(?i)^[^a-z0-9]*(?:failed (?:tests|checks|cases|assertions) *: *([0-9]+)$",
        r"|([0-9]+) (?:(?:check|case|assertion)s? failed\.?$|failures? (?:is|are) detected))",
    );
    /// A line about a single test, such as `Test 3 failed`, whose number is not a count.
    ONE_TEST = r"(?i)^[^a-z]*(?:test|case|step|check) #?[0-9]";
    /// `9/10 passed`, `1 of 10 tests failed`, `Passed: 9/10`
    RATIO = concat!(
        r"(?i)(?<part>[0-9]+)(?: ?/ ?| of | out of )(?<whole>[0-9]+) (?:(?:[a-z]+s|test) )?(?<label>pass|fail)",
        r"|(?<label2>pass|fail)ed:? *(?<part2>[0-9]+)(?: ?/ ?| of | out of )(?<whole2>[0-9]+)",
    );
    /// `passed: 9`
    LABEL_FIRST = &format!(r"(?i-u)\b(?<label>{LABEL}) *[:=\]]? *(?<count>[0-9]+)\b");
    /// `9 passed`, `1 failed as expected`
    NUMBER_FIRST = &format!(r"(?i-u)\b(?<count>[0-9]+) +(?:tests? )?(?<label>{LABEL})\b(?<expected> as expected)?");
}

/// Parses the forms that can only be a summary. These are tried before the forms of a single test's result.
pub fn parse_strict(line: &str) -> Option<TestTotals> {
    if let Some(row) = CUNIT_ROW.captures(line) {
        return Some(TestTotals { passed: row[1].parse().unwrap_or(0), failed: number(&row[2]) });
    }
    if let Some(found) = FAILURE_COUNT.captures(line) {
        return Some(TestTotals { passed: 0, failed: number(found.get(1).or(found.get(2))?.as_str()) });
    }
    ONLY_COUNTS.is_match(line).then(|| ratio(line).unwrap_or_else(|| Counts::of(line).totals()))
}

/// Looks for a summary anywhere in a line. It needs a ratio or two counts, since `Open failed: 205` is no summary.
pub fn parse_loose(line: &str) -> Option<TestTotals> {
    if ONE_TEST.is_match(line) {
        return None;
    }
    let counts = Counts::of(line);
    let is_summary = counts.found >= 2 && (counts.passed.is_some() || counts.failed.is_some());
    match ratio(line) {
        // The tests that did not pass may have been skipped, so only an explicit count of failures is believed.
        Some(totals) if counts.has_skips => Some(TestTotals { failed: counts.totals().failed, ..totals }),
        Some(totals) => Some(totals),
        None => is_summary.then(|| counts.totals()),
    }
}

/// Parses digits. A number that is too large becomes the largest one.
fn number(digits: &str) -> u64 {
    digits.parse().unwrap_or(u64::MAX)
}

/// Parses a summary such as `9/10 passed`, in which the rest have the opposite result.
fn ratio(line: &str) -> Option<TestTotals> {
    let found = RATIO.captures(line)?;
    // A group name cannot occur twice in a pattern, so those of the second form end in 2.
    let group = |name: &str| Some(found.name(name).or(found.name(&format!("{name}2")))?.as_str());
    let part = number(group("part")?);
    let rest = number(group("whole")?).saturating_sub(part);
    if group("label")?.eq_ignore_ascii_case("pass") {
        Some(TestTotals { passed: part, failed: rest })
    } else {
        Some(TestTotals { passed: rest, failed: part })
    }
}

/// The labelled counts in one line.
#[derive(Default)]
struct Counts {
    /// How many counts the line has.
    found: usize,
    passed: Option<u64>,
    failed: Option<u64>,
    /// Tests that crashed, had an error or passed unexpectedly. This alone makes no summary: compilers count errors
    /// too.
    errors: u64,
    total: u64,
    has_skips: bool,
}

impl Counts {
    /// Reads a line's counts, whether their labels come before or after them.
    ///
    /// The order that gives more counts wins: `9 passed 1 failed` has two one way, and only `passed 1` the other. If
    /// both give as many, as in `Failed: 2 tests`, the one that matches first wins.
    fn of(line: &str) -> Self {
        let (label_first, number_first) = (Self::matching(&LABEL_FIRST, line), Self::matching(&NUMBER_FIRST, line));
        let start_of = |pattern: &Regex| pattern.find(line).map_or(usize::MAX, |found| found.start());
        let is_tie = label_first.found == number_first.found;
        if label_first.found > number_first.found || (is_tie && start_of(&LABEL_FIRST) < start_of(&NUMBER_FIRST)) {
            label_first
        } else {
            number_first
        }
    }

    /// Reads the counts that one of the two patterns finds.
    fn matching(pattern: &Regex, line: &str) -> Self {
        let mut counts = Self::default();
        for found in pattern.captures_iter(line) {
            counts.found += 1;
            let count = if found.name("expected").is_some() { 0 } else { number(&found["count"]) };
            // Four letters are enough to distinguish the labels.
            match &found["label"].to_ascii_lowercase()[..4] {
                "pass" => counts.passed = Some(count),
                "fail" => counts.failed = Some(counts.failed.unwrap_or(0).saturating_add(count)),
                "cras" | "erro" | "xpas" => counts.errors = counts.errors.saturating_add(count),
                "skip" | "igno" => counts.has_skips |= count > 0,
                _ => counts.total = counts.total.max(count),
            }
        }
        counts
    }

    fn totals(&self) -> TestTotals {
        let failed = self.failed.unwrap_or(0).saturating_add(self.errors);
        TestTotals { passed: self.passed.unwrap_or(self.total.saturating_sub(failed)), failed }
    }
}
