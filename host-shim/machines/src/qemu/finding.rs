//! A problem found in a guest's set-up.

/// One problem.
pub struct SetupFinding {
    /// Whether this keeps the guest from working. Otherwise it is a warning.
    pub is_failure: bool,
    /// What is wrong.
    pub problem: String,
    /// What to do.
    pub fix: String,
}

impl SetupFinding {
    pub(super) fn failure(problem: String, fix: impl Into<String>) -> Self {
        Self { is_failure: true, problem, fix: fix.into() }
    }

    pub(super) fn warning(problem: String, fix: impl Into<String>) -> Self {
        Self { is_failure: false, ..Self::failure(problem, fix) }
    }

    pub(super) fn text(&self) -> String {
        format!("{}. {}", self.problem, self.fix)
    }
}
