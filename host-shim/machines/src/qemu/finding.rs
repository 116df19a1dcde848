//! A problem found in a guest's set-up.

/// One problem.
pub struct Finding {
    /// Whether the guest cannot work so.
    pub is_failure: bool,
    /// What is wrong.
    pub problem: String,
    /// What to do.
    pub fix: String,
}

impl Finding {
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
