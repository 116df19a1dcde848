//! The tool `tests_parse_output`, which counts the PASS and FAIL lines in a test program's output.

use std::sync::LazyLock;

use fleet_client::tool::{HostTool, Scope, ToolContext};
use protocol::methods::Traits;
use protocol::text_file::TextFile;
use protocol::{Result, record};
use regex::Regex;

use super::patterns::patterns;
use super::verdicts::{self, LineVerdict};

/// The most passes that are listed, and separately the most failures.
const MAX_LISTED: u32 = 500;
const MAX_NAME_CHARS: usize = 200;

patterns! {
    /// Escape sequences, such as colours, and NUL and form feed. The Amiga's one-byte CSI is `›` in Windows-1252.
    STYLE = r"(\x1b\[|[\u{9b}›])[0-9;?]* ?[A-Za-z]|[\x00\x0c]";
    /// A quick filter: a line without any of these words gives no verdict.
    KEYWORD = r"(?i-u)pass|fail|ok|error|success|1\.\.|bail|^(suites|tests|asserts) ";
}

record! {
    /// The tool `tests_parse_output`.
    pub struct ParseOutput {
        /// The log, in base64.
        output_b64: String,
    }

    /// One line that gives a test's result.
    pub struct ResultLine {
        /// The test's name, cut to 200 characters.
        name: String,
        /// Whether it says PASS.
        passed: bool,
    }

    /// The result of `tests_parse_output`.
    pub struct ParsedOutput {
        /// The lines in their order, up to 500 passes and 500 failures.
        entries: Vec<ResultLine>,
        /// The number of PASS lines.
        pass_count: u32,
        /// The number of FAIL lines.
        fail_count: u32,
        /// Whether more were counted than are listed.
        truncated: bool,
    }
}

impl HostTool for ParseOutput {
    type Reply = ParsedOutput;
    const TITLE: &str = "tests.parse_output";
    const DESCRIPTION: &str = "\
        Counts the results in a test program's log. It knows lines such as `name ... PASS`, `FAIL: name` and \
        `[PASS] name`, TAP, and the usual C and C++ frameworks. A summary counts if no other line says the same.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, _: ToolContext<'_>) -> Result<ParsedOutput> {
        let log = fleet_client::objects::decode_base64("output_b64", Some(self.output_b64));
        let log = log.map_err(|error| error.hint("Pass the log's bytes in base64"))?;
        Ok(parse(&TextFile::decode(&log).text))
    }
}

/// Counts the results in a test program's output.
///
/// A summary line counts as one result, and only if it reports a failure or a pass that no other line shows.
pub fn parse(output: &str) -> ParsedOutput {
    let mut parser = OutputParser::default();
    for line in output.split(['\r', '\n']) {
        parser.read(STYLE.replace_all(line, "").trim());
    }
    parser.finish()
}

/// The parser's state between lines.
#[derive(Default)]
struct OutputParser {
    parsed: ParsedOutput,
    /// The first summary line that reports only passes.
    passing_summary: Option<String>,
    /// The first summary line that reports a failure.
    failing_summary: Option<String>,
    /// How many results TAP's plan lines have announced.
    tap_planned: u64,
    /// How many TAP results have been seen.
    tap_results: u64,
    /// Whether it is in the list at the end of GoogleTest's or cmocka's output, which names each failure again.
    is_in_final_list: bool,
}

impl OutputParser {
    fn read(&mut self, line: &str) {
        if self.is_in_final_list && line.starts_with("[  FAILED  ]") {
            return;
        }
        self.is_in_final_list = line.ends_with("listed below:") && self.parsed.fail_count > 0;
        if !KEYWORD.is_match(line) {
            return;
        }
        match verdicts::classify(line) {
            Some(LineVerdict::Test { name, passed }) => self.parsed.add(name, passed),
            Some(LineVerdict::Summary(totals)) if totals.failed > 0 => {
                self.failing_summary.get_or_insert_with(|| line.into());
            }
            Some(LineVerdict::Summary(totals)) if totals.passed > 0 => {
                self.passing_summary.get_or_insert_with(|| line.into());
            }
            Some(LineVerdict::TapPlan(count)) => self.tap_planned = self.tap_planned.saturating_add(count),
            Some(LineVerdict::TapResult { name, passed }) => {
                self.tap_results += 1;
                if let Some(passed) = passed {
                    self.parsed.add(name, passed);
                }
            }
            Some(LineVerdict::Summary(_)) | None => {}
        }
    }

    /// Adds the results that follow from the output as a whole.
    fn finish(self) -> ParsedOutput {
        let mut parsed = self.parsed;
        if self.tap_results > 0 && self.tap_results < self.tap_planned {
            parsed.add(&format!("only {} of {} planned tests ran", self.tap_results, self.tap_planned), false);
        }
        if parsed.fail_count == 0
            && let Some(summary) = self.failing_summary
        {
            parsed.add(&summary, false);
        }
        if parsed.entries.is_empty()
            && let Some(summary) = self.passing_summary
        {
            parsed.add(&summary, true);
        }
        parsed
    }
}

impl ParsedOutput {
    /// Counts a result, and lists it if there is room.
    fn add(&mut self, name: &str, passed: bool) {
        let count = if passed { &mut self.pass_count } else { &mut self.fail_count };
        *count += 1;
        if *count <= MAX_LISTED {
            self.entries.push(ResultLine { name: name.chars().take(MAX_NAME_CHARS).collect(), passed });
        } else {
            self.truncated = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    /// Checks that each log gives the expected numbers of passes and failures.
    #[track_caller]
    fn assert_counts(cases: &[(&str, u32, u32)]) {
        let is_misread = |(log, passes, failures): &&(&str, u32, u32)| {
            let parsed = parse(log);
            (parsed.pass_count, parsed.fail_count) != (*passes, *failures)
        };
        let misread: Vec<_> = cases.iter().filter(is_misread).map(|(log, ..)| (log, parse(log).entries)).collect();
        assert!(misread.is_empty(), "{misread:#?}");
    }

    #[test]
    fn no_failure_is_taken_for_a_sentence_or_a_pass() {
        assert_counts(&[("Test 1: a ... Failed with error 5\nb ... pass 1 ... FAIL\nOpening ... failed to", 0, 2)]);
    }

    #[test]
    fn the_usual_frameworks_are_understood() {
        assert_counts(&[
            // Unity
            (
                "q.c:15:push:PASS\nq.c:33:pop:FAIL: Expected 0 Was -1\nq.c:49:FAIL_later:IGNORE\n3 Tests 1 Failures 1 Ignored\nFAIL",
                1,
                1,
            ),
            ("TEST(queue, push) PASS\n\n1 Tests 0 Failures 0 Ignored\nOK", 1, 0),
            ("..\n2 Tests 0 Failures 0 Ignored \nOK", 1, 0),
            ("0 Tests 0 Failures 0 Ignored\nOK", 0, 0),
            // CUnit
            ("  Test: push ...passed\n  Test: pop ...FAILED\n    1. q.c:62  - CU_ASSERT_EQUAL(a,b)", 1, 1),
            ("Run Summary:    Type  Total    Ran Passed Failed Inactive\n suites 1 1 n/a 0 0\n tests 5 5 3 2 0", 0, 1),
            ("Run Summary:    Type  Total    Ran Passed Failed Inactive\n suites 1 1 n/a 0 0\n tests 5 5 5 0 0", 1, 0),
            // Check
            (
                "50%: Checks: 2, Failures: 1, Errors: 0\nq.c:9:F:Core:pop:0: Assertion 'n == 0' failed\nq.c:18:P:Core:push:0: Passed",
                1,
                1,
            ),
            ("Running suite(s): Queue\n100%: Checks: 3, Failures: 0, Errors: 0", 1, 0),
            ("0%: Checks: 1, Failures: 0, Errors: 1", 0, 1),
            // cmocka and GoogleTest
            (
                "[ RUN      ] push\n[       OK ] push\n[ RUN      ] pop\n[  ERROR   ] --- 0 != 0x1\n[   LINE   ] --- q.c:25: error: Failure!\n\
              [  FAILED  ] pop\n[  PASSED  ] 1 test(s).\n[  FAILED  ] 1 test(s), listed below:\n[  FAILED  ] pop\n\n 1 FAILED TEST(S)",
                1,
                1,
            ),
            ("[ RUN      ] Queue.FAIL\n[       OK ] Queue.FAIL (0 ms)\n[  PASSED  ] 1 test.", 1, 0),
            ("[==========] 0 tests from 0 test suites ran.\n[  PASSED  ] 0 tests.", 0, 0),
            ("[  PASSED  ] 12 tests.", 1, 0),
            // greatest
            (
                "PASS push:  (3 ticks, 0.000 sec)\nFAIL pop: 1 != n (q.c:20) (2 ticks, 0.000 sec)\nPass: 1, fail: 1, skip: 0.",
                1,
                1,
            ),
            ("..\n2 tests - 2 passed, 0 failed, 0 skipped (9 ticks, 0.000 sec)\nPass: 2, fail: 0, skip: 0.", 1, 0),
            // Criterion
            (
                "[----] q.c:4: Assertion Failed\n[FAIL] queue::pop\n[====] Synthesis: Tested: 2 | Passing: 1 | Failing: 1 | Crashing: 0",
                0,
                1,
            ),
            ("[====] Synthesis: Tested: 2 | Passing: 2 | Failing: 0 | Crashing: 0", 1, 0),
            // TAP
            ("1..4\nok 1 - FAIL is returned\nnot ok 2 pop\nnot ok 3 # TODO later\nok 4 # SKIP no disk", 1, 1),
            ("1..3\nok 1\nok 2", 2, 1),
            ("ok 1\nBail out! No memory", 1, 1),
            // Catch2 and doctest
            ("All tests passed (4 assertions in 1 test case)", 1, 0),
            ("q.cpp:9: FAILED:\n  REQUIRE( n == 0 )\ntest cases: 2 | 1 passed | 1 failed", 0, 1),
            ("test cases: 27 | 26 passed | 1 failed as expected", 1, 0),
            ("[doctest] test cases: 1 | 0 passed | 1 failed | 0 skipped\n[doctest] Status: FAILURE!", 0, 1),
            ("[doctest] test cases: 3 | 3 passed | 0 failed | 0 skipped\n[doctest] Status: SUCCESS!", 1, 0),
            // automake
            (
                "PASS: push\nXFAIL: pop\nSKIP: peek\n# TOTAL: 3\n# PASS:  1\n# XFAIL: 1\n# FAIL:  0\n# XPASS: 0\n# ERROR: 0",
                1,
                0,
            ),
            ("PASS: push\nXPASS: pop", 1, 1),
            ("PASS: push\nERROR: pop\n# FAIL:  0\n# ERROR: 1", 1, 1),
            // CuTest, CppUTest and MinUnit
            ("OK (5 tests)", 1, 0),
            ("!!!FAILURES!!!\nRuns: 5 Passes: 4 Fails: 1", 0, 1),
            ("Errors (1 failures, 2 tests, 2 ran, 3 checks, 0 ignored, 0 filtered out, 0 ms)", 0, 1),
            ("ALL TESTS PASSED\nTests run: 2", 1, 0),
        ]);
    }

    #[test]
    fn a_failure_counts_in_any_common_form() {
        let failures = [
            "FAIL queue.c:41: wrong length",
            "RESULT: FAIL code=-3",
            "Queue FAILED",
            "queue [FAIL]",
            "queue: failed",
            "--- FAIL: queue (0.00s)",
            "Test 0 failed",
            "FAIL: 3",
            "FAIL: 0 items were left",
            "Failed",
            "Some tests failed!",
            "Results: 9/10 passed",
            "Results: passed 9, failed 1",
            "Passed: 9/10",
            "mylib: 9 passed, 1 failed",
            "Tests: 1 failed, 9 passed, 10 total",
            "PASS: 9  FAIL: 1",
            "1 of 10 tests failed",
            "2 tests failed",
            "assertion \"n > 0\" failed: file \"q.c\", line 3",
        ];
        let logs = failures.map(|line| format!("PASS: open\n{line}"));
        assert_counts(&logs.each_ref().map(|log| (log.as_str(), 1, 1)));
    }

    #[test]
    fn a_failure_after_a_pass_is_seen_in_homemade_forms() {
        let failures = |line: &str| parse(&format!("PASS: open\n{line}\n")).fail_count;
        for line in [
            "Passed: 9/10 tests",
            "Passed: 9/10 (90%)",
            "PASSED: 3 of 5",
            "Test 3 failed: expected 1, got 2",
            "test_pop failed at line 12",
            "q.c:41: check failed: n == 1",
            "pop [failed]",
            "pop ... ERROR",
            "/queue/pop [ ERROR ]",
            "Total failures: 2",
            "Failed tests: 2",
            "2 checks failed",
            "*** 1 failure is detected in the test module \"queue\"",
        ] {
            assert_eq!(failures(line), 1, "{line}");
        }
        for line in
            ["Case 1 of 3 passed", "1/3 open passed", "Failed tests: 0", "Passed: 10/10 tests", "[ERROR] logged"]
        {
            assert_eq!(failures(line), 0, "{line}");
        }
    }

    #[test]
    fn what_only_mentions_failure_is_none() {
        let harmless = [
            "Open failed: 205",
            "failed to open it, as it should",
            "returns RETURN_FAIL",
            "0 errors, 2 warnings",
            "10 PASSED, 0 FAILED",
            "Results: 10/10 passed",
            "0/10 failed",
            "9/10 passed, 1 skipped",
            "Failed: 0",
            "RESULT: PASS",
            "1..5",
        ];
        let logs = harmless.map(|line| format!("PASS: FAIL is returned\n{line}"));
        assert_counts(&logs.each_ref().map(|log| (log.as_str(), 1, 0)));
    }

    #[test]
    fn any_mix_of_the_words_is_read_and_a_plain_failure_is_never_lost() {
        let words = [
            "PASS",
            "fail",
            "ok",
            "not ok",
            "tests",
            "1..",
            "9",
            "99999999999999999999999",
            "/",
            ":",
            " ",
            "...",
            "[",
            "]",
            "#",
            "é",
            "\n",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let noise: String = (0..random.usize(..12)).map(|_| words[random.usize(..words.len())]).collect();
            assert_ne!(parse(&format!("{noise}\nFAIL: queue\n{noise}")).fail_count, 0, "{noise:?}");
        }
    }
}
