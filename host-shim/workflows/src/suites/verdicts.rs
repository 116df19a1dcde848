//! Recognises the result in one line of a test program's output, for the common test frameworks and homemade formats.

use std::sync::LazyLock;

use regex::Regex;

use super::patterns::patterns;
use super::totals::{self, TestTotals};

/// What one line says about the tests.
#[derive(Debug, PartialEq)]
pub enum LineVerdict<'a> {
    /// The result of one test.
    Test { name: &'a str, passed: bool },
    /// A summary of many tests, which may also have had lines of their own.
    Summary(TestTotals),
    /// TAP's plan, which announces this many results.
    TapPlan(u64),
    /// A TAP result. `passed` is `None` for a test that is skipped or marked TODO.
    TapResult { name: &'a str, passed: Option<bool> },
}

patterns! {
    /// Lines that name a test and give no result: the start of one, and one that is skipped or expected to fail.
    NO_RESULT = r"^(\[ *(RUN|SKIP|SKIPPED) *\]|(XFAIL|SKIP):)|:[0-9]+:.*:IGNORE(:|$)";
    /// `1..4`
    TAP_PLAN = r"^1\.\.([0-9]+)( *#.*)?$";
    /// `ok 1 - name`, `not ok 2 name # comment`
    TAP_RESULT = r"^(?:not ok(?: +[0-9]+)?|ok +[0-9]+|ok -)(?: +-)?(?: +([^#]*?))?(?: *# *(.*))?$";
    /// The start of a TAP comment that makes the result count as neither a pass nor a failure.
    TAP_DIRECTIVE = r"(?i-u)^(todo|skip)";
    /// The Unity framework: `test.c:21:test_open:FAIL: Expected 1 Was 0`
    UNITY = r":[0-9]+:(.+?):(PASS|FAIL)";
    /// The Check framework: `test.c:13:F:Core:test_open:0: Assertion failed`, where E is a test that died.
    CHECK = r":[0-9]+:([PFE]):([^:]*:[^:]*):";
    /// `RESULT: FAIL code=-3`, `[doctest] Status: SUCCESS!`, `All tests passed`, `OK (5 tests)`, or the word alone.
    OVERALL = concat!(
        r"(?i)^(?:\[[a-z]+\]|[-=*#!> ])*(?:",
        r"(?:(?:test|suite|final|overall) )?(?:results?|status|verdict|overall) *[:=] *(pass|success|ok$|fail)",
        r"|(?:all(?: [0-9]+)? (?:tests|checks)|some tests|tests?) (pass|fail)ed(?: *\(.*|[-=*.! ]*)$",
        r"|(ok) \([0-9]+ tests?",
        r"|(pass|fail)(?:ed|ures?)?[-=*.! ]*$)",
    );
    /// `[  FAILED  ] name`, `[ OK ] name`, `FAIL: name`, and in capitals `FAIL name`.
    LEADING = r"^[-*#> ]*(?:(?i:\[ *(pass|fail|ok)(?:ed)? *\]:?|(pass|fail|xpass)(?:ed)? *:)|(PASS|FAIL)(?:ED)? )";
    /// `name ... PASS`
    DOTTED = r"(?i-u)\.{3,}\s*(pass|fail|ok\b)(?:ed)?\b";
    /// A prefix such as `Test 1:`.
    NUMBERED = r"(?i-u)^test\s+\d+\s*:";
    /// The word in capitals, anywhere: `Queue FAILED`, `test.cpp:9: FAILED:`
    CAPITAL_FAIL = r"(?-u:\b)FAIL(?:ED|URE)?(?-u:\b)";
    /// `name PASS`, `name [PASSED] (3 ms)`, `name: failed`, `Test name passed.`
    TRAILING = concat!(
        r"^(?:(.+?)[-:= \t]+\[? *(PASS)(?:ED)? *\]?",
        r"|(?i:(.+?)(?::| -) *(pass|fail)(?:ed)?|(test.*) (pass|fail)ed))[.!]?(?: *\([^()]*\))?$",
    );
    /// `Test 3 failed: expected 1`, `test_pop failed at line 12`, `pop [failed]`, `pop ... ERROR`, munit's `pop [ ERROR ]`
    OTHER_FAILURE = concat!(
        r"(?i)^(?:((?:test|case)(?:[_-][^ ]+| #?[0-9]+)) failed(?-u:\b)",
        r"|(.+?) *(?:\[ *(?:fail|failed) *\]|\[ +error +\]|\.{3,} *error)$)",
    );
    /// The C library's `assert`, and a TAP producer that gives up.
    ABORT = r"(?i)(?-u:\b)assertion(?-u:\b).*(?-u:\b)failed|:[0-9]+: *check failed|^Bail out!";
}

/// Classifies a line, which must be trimmed and free of colour codes.
///
/// The forms are tried from the most exact to the loosest, so that a word in a test's name or message does not decide.
pub fn classify(line: &str) -> Option<LineVerdict<'_>> {
    if NO_RESULT.is_match(line) {
        return None;
    }
    tap(line)
        .or_else(|| with_source_position(line))
        .or_else(|| totals::parse_strict(line).map(LineVerdict::Summary))
        .or_else(|| overall(line))
        .or_else(|| leading(line))
        .or_else(|| dotted(line))
        .or_else(|| totals::parse_loose(line).map(LineVerdict::Summary))
        .or_else(|| loose(line))
}

fn is_pass(word: &str) -> bool {
    ["pass", "ok", "success", "p"].iter().any(|good| word.eq_ignore_ascii_case(good))
}

/// The verdict for one test, whose result is `word`.
fn test_verdict<'a>(name: &'a str, word: &str) -> LineVerdict<'a> {
    LineVerdict::Test { name: name.trim(), passed: is_pass(word) }
}

/// Matches a pattern, and returns only the capture groups that took part in the match.
fn groups<'a>(pattern: &Regex, line: &'a str) -> Option<Vec<&'a str>> {
    Some(pattern.captures(line)?.iter().skip(1).flatten().map(|group| group.as_str()).collect())
}

fn tap(line: &str) -> Option<LineVerdict<'_>> {
    if let Some(plan) = TAP_PLAN.captures(line) {
        return Some(LineVerdict::TapPlan(plan[1].parse().unwrap_or(u64::MAX)));
    }
    let found = TAP_RESULT.captures(line)?;
    let name = found.get(1).map(|name| name.as_str()).filter(|name| !name.is_empty()).unwrap_or(line);
    let has_directive = found.get(2).is_some_and(|comment| TAP_DIRECTIVE.is_match(comment.as_str()));
    Some(LineVerdict::TapResult { name, passed: (!has_directive).then(|| line.starts_with("ok")) })
}

/// Parses the lines of Check and Unity, which start with a file and a line number.
fn with_source_position(line: &str) -> Option<LineVerdict<'_>> {
    match (groups(&CHECK, line), groups(&UNITY, line)) {
        (Some(found), _) => Some(test_verdict(found[1], found[0])),
        (None, Some(found)) => Some(test_verdict(found[0], found[1])),
        (None, None) => None,
    }
}

/// Parses a verdict on the whole run, such as `RESULT: FAIL`.
fn overall(line: &str) -> Option<LineVerdict<'_>> {
    let passed = is_pass(groups(&OVERALL, line)?[0]);
    // "Results: passed 9, failed 1" is decided by its numbers.
    let counted = totals::parse_loose(line).filter(|totals| totals.failed > 0);
    Some(LineVerdict::Summary(counted.unwrap_or(TestTotals { passed: passed.into(), failed: (!passed).into() })))
}

/// Parses a result that comes before the test's name, such as `FAIL: name`.
fn leading(line: &str) -> Option<LineVerdict<'_>> {
    let end = LEADING.find(line)?.end();
    Some(test_verdict(&line[end..], groups(&LEADING, line)?[0]))
}

/// Parses `name ... PASS`. If the line has several results, a failure wins.
fn dotted(line: &str) -> Option<LineVerdict<'_>> {
    let results = DOTTED.captures_iter(line).filter_map(|found| {
        let (whole, word) = (found.get(0)?, found.get(1)?.as_str());
        // "Opening ... failed to find it" is a sentence, not a result.
        let is_sentence = line[whole.end()..].trim_start().starts_with(char::is_alphabetic);
        let name = &line[..whole.start()];
        let number = NUMBERED.find(name);
        let unnumbered = number.map(|number| &name[number.end()..]).filter(|rest| !rest.trim().is_empty());
        let is_result = !is_sentence || number.is_some() || ["PASS", "FAIL"].contains(&word);
        is_result.then_some((unnumbered.unwrap_or(name), word))
    });
    results.min_by_key(|(_, word)| is_pass(word)).map(|(name, word)| test_verdict(name, word))
}

/// Tries the least exact forms, those of failures first.
fn loose(line: &str) -> Option<LineVerdict<'_>> {
    if let Some(word) = CAPITAL_FAIL.find(line) {
        let before = line[..word.start()].trim_end_matches([' ', '\t', ':', '-', '=', '[']);
        return Some(test_verdict(if before.is_empty() { line } else { before }, "fail"));
    }
    if let Some(found) = groups(&OTHER_FAILURE, line) {
        return Some(test_verdict(found[0], "fail"));
    }
    if ABORT.is_match(line) {
        return Some(LineVerdict::Summary(TestTotals { passed: 0, failed: 1 }));
    }
    groups(&TRAILING, line).map(|found| test_verdict(found[0], found[1]))
}
