//! Decides whether a tool's result is a success. Many tools return no error when the work that they ran has failed.

use protocol::json::Object;
use serde_json::Value;

/// The lowest return code that AmigaDOS counts as an error.
const RETURN_ERROR: i64 = 10;
/// The fields that are false when a tool has not done or found what was asked.
const SUCCESS_FLAGS: [&str; 8] = ["available", "ok", "ready", "recovered", "matched", "met", "queued", "all_clean"];

/// Describes the field of a result that shows that the work failed or has not ended. `None` for a success.
///
/// `tool` is the tool's dotted name, such as `exec.stop`.
pub fn problem_in(tool: &str, result: &Object) -> Option<String> {
    let text = |name: &str| result.get(name).and_then(Value::as_str);
    let number = |name: &str| result.get(name).and_then(Value::as_i64);
    let describe = |name: &str| Some(format!("{name} is {}", result.get(name)?));

    // A job that was stopped has a return code that looks like a failure, so only its state counts.
    if ["exec.kill", "exec.stop"].contains(&tool) {
        return if text("state") == Some("exited") { None } else { describe("state") };
    }

    let is_job = result.contains_key("job_id");
    let is_health = result.contains_key("mcpd_reachable");
    match text("state") {
        Some("running" | "crashed") if is_job => return describe("state"),
        Some(state) if is_health && state != "ready" => return describe("state"),
        _ => {}
    }

    let failures: [(&str, &[&str]); 4] = [
        ("state", &["in_use", "refused"]),
        ("outcome", &["failed", "crashed", "running", "timed_out"]),
        ("overall", &["fail", "running"]),
        ("end_reason", &["trap", "aborted", "timeout"]),
    ];
    for (name, words) in failures {
        if text(name).is_some_and(|word| words.contains(&word)) {
            return describe(name);
        }
    }
    for name in ["exit_code", "rc"] {
        if number(name).is_some_and(|code| !(0..RETURN_ERROR).contains(&code)) {
            return describe(name);
        }
    }
    if let Some(name) = SUCCESS_FLAGS.into_iter().find(|name| result.get(*name) == Some(&Value::Bool(false))) {
        return describe(name);
    }
    // A program that is told to stop may still return 0.
    for name in ["time_limit_reached", "output_limit_reached"] {
        if result.get(name) == Some(&Value::Bool(true)) {
            return describe(name);
        }
    }
    if result.get("problems").and_then(Value::as_array).is_some_and(|problems| !problems.is_empty()) {
        return describe("problems");
    }

    match (number("passed"), number("total")) {
        (Some(passed), Some(total)) if passed < total => Some(format!("{passed} of {total} passed")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_result_that_reports_a_failure_is_not_a_success() {
        let problem = |result: &Value| problem_in("any.tool", result.as_object().unwrap());
        let successes = [
            json!({"job_id": 1, "state": "exited", "exit_code": 5}),
            json!({"rc": 0}),
            json!({"passed": 3, "total": 3}),
            json!({"overall": "warn"}),
            json!({"state": "ready", "mcpd_reachable": true}),
            json!({"state": "running", "task": "Workbench"}),
            json!({"ok": true, "problems": []}),
        ];
        let failures = [
            json!({"job_id": 1, "state": "exited", "exit_code": 10}),
            json!({"job_id": 1, "state": "exited", "exit_code": -1}),
            json!({"job_id": 1, "state": "running", "exit_code": null}),
            json!({"job_id": 1, "state": "crashed"}),
            json!({"job_id": 1, "state": "exited", "exit_code": 0, "time_limit_reached": true}),
            json!({"outcome": "timed_out"}),
            json!({"rc": 20}),
            json!({"passed": 2, "total": 3}),
            json!({"outcome": "failed", "exit_code": 1}),
            json!({"overall": "fail"}),
            json!({"end_reason": "trap", "exit_code": 0}),
            json!({"state": "off", "mcpd_reachable": false}),
            json!({"ready": false}),
            json!({"name": "a.library", "state": "refused"}),
            json!({"available": false}),
            json!({"problems": ["Cannot flush Work:"]}),
        ];
        let broken = json!({"job_id": 1, "state": "exited", "exit_code": 10});
        assert_eq!(problem_in("exec.kill", broken.as_object().unwrap()), None);
        for result in successes {
            assert_eq!(problem(&result), None, "{result}");
        }
        for result in failures {
            assert!(problem(&result).is_some(), "{result}");
        }
    }
}
