//! The numbers in a line that sums tests up.

use std::sync::LazyLock;

use regex::Regex;

use super::patterns::patterns;

#[derive(Debug, Default, PartialEq)]
pub struct Totals {
    pub passed: u64,
    pub failed: u64,
}

/// The words that a number of tests can go with.
const LABEL: &str = "pass(?:ed|es|ing)?|fail(?:ed|s|ing|ures?)?|crashing|errors?|xpass|skip(?:ped)?|ignored\
                     |total|tests?|tested|checks";

patterns! {
    /// A row of CUnit's table: total, ran, passed, failed and inactive.
    CUNIT_ROW = r"^(?:suites|tests|asserts) +[0-9]+ +[0-9]+ +([0-9]+|n/a) +([0-9]+)(?: +(?:[0-9]+|n/a))?$";
    /// Lines that begin like the result of one test, or have a single count and nothing else.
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
    /// `Test 3 failed` counts nothing.
    ONE_TEST = r"(?i)^[^a-z]*(?:test|case|step|check) #?[0-9]";
    /// `9/10 passed`, `1 of 10 tests failed`, `Passed: 9/10`
    RATIO = concat!(
        r"(?i)(?<part>[0-9]+)(?: ?/ ?| of | out of )(?<whole>[0-9]+) (?:(?:[a-z]+s|test) )?(?<label>pass|fail)",
        r"|(?<label2>pass|fail)ed:? *(?<part2>[0-9]+)(?: ?/ ?| of | out of )(?<whole2>[0-9]+)",
    );
    LABEL_FIRST = &format!(r"(?i-u)\b(?<label>{LABEL}) *[:=\]]? *(?<count>[0-9]+)\b");
    NUMBER_FIRST = &format!(r"(?i-u)\b(?<count>[0-9]+) +(?:tests? )?(?<label>{LABEL})\b(?<expected> as expected)?");
}

/// For a line that cannot be the result of one test.
pub fn alone(line: &str) -> Option<Totals> {
    if let Some(row) = CUNIT_ROW.captures(line) {
        return Some(Totals { passed: row[1].parse().unwrap_or(0), failed: number(&row[2]) });
    }
    if let Some(found) = FAILURE_COUNT.captures(line) {
        return Some(Totals { passed: 0, failed: number(found.get(1).or(found.get(2))?.as_str()) });
    }
    ONLY_COUNTS.is_match(line).then(|| ratio(line).unwrap_or_else(|| Counts::of(line).totals()))
}

/// For any other line. It needs two counts, since `Open failed: 205` has only an error's number.
pub fn among_text(line: &str) -> Option<Totals> {
    if ONE_TEST.is_match(line) {
        return None;
    }
    let counts = Counts::of(line);
    let is_summary = counts.found >= 2 && (counts.passed.is_some() || counts.failed.is_some());
    match ratio(line) {
        // What has not passed may have been skipped.
        Some(totals) if counts.has_skips => Some(Totals { failed: counts.totals().failed, ..totals }),
        Some(totals) => Some(totals),
        None => is_summary.then(|| counts.totals()),
    }
}

fn number(digits: &str) -> u64 {
    digits.parse().unwrap_or(u64::MAX)
}

fn ratio(line: &str) -> Option<Totals> {
    let found = RATIO.captures(line)?;
    let group = |name: &str| Some(found.name(name).or(found.name(&format!("{name}2")))?.as_str());
    let part = number(group("part")?);
    let rest = number(group("whole")?).saturating_sub(part);
    if group("label")?.eq_ignore_ascii_case("pass") {
        Some(Totals { passed: part, failed: rest })
    } else {
        Some(Totals { passed: rest, failed: part })
    }
}

#[derive(Default)]
struct Counts {
    found: usize,
    passed: Option<u64>,
    failed: Option<u64>,
    /// Tests that died. The word alone does not make a summary, since compilers count errors too.
    errors: u64,
    total: u64,
    has_skips: bool,
}

impl Counts {
    /// `9 passed 1 failed` and `passed 9 failed 1` can each be read the other way, but then with fewer counts.
    /// If both readings have as many, as `Failed: 2 tests` does, the one that begins first holds.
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

    fn matching(pattern: &Regex, line: &str) -> Self {
        let mut counts = Self::default();
        for found in pattern.captures_iter(line) {
            counts.found += 1;
            let count = if found.name("expected").is_some() { 0 } else { number(&found["count"]) };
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

    fn totals(&self) -> Totals {
        let failed = self.failed.unwrap_or(0).saturating_add(self.errors);
        Totals { passed: self.passed.unwrap_or(self.total.saturating_sub(failed)), failed }
    }
}
