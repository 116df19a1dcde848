//! The client on whose behalf the current task runs its tool.
//!
//! It is task-local, so that every call to a daemon carries the same name, however deep in a tool it is made.

use std::sync::{Arc, LazyLock};

const MAX_PROGRAM_NAME: usize = 60;

/// `user@computer`.
static USER: LazyLock<Arc<str>> = LazyLock::new(|| {
    let user = whoami::username();
    let computer = whoami::hostname();
    format!("{}@{}", user.as_deref().unwrap_or("somebody"), computer.as_deref().unwrap_or("a computer")).into()
});

tokio::task_local! {
    static CURRENT: ToolClient;
}

/// Who has made a call, and what its result may hold.
#[derive(Clone)]
pub struct ToolClient {
    /// Calls with the same name and key count as one caller's, for jobs and leases.
    pub name: Arc<str>,
    /// The most characters in a result, unless the call asks for more. Only MCP has a limit.
    pub result_limit: Option<usize>,
    /// Whether it is an MCP client, which shrinks or refuses a large image.
    pub is_mcp: bool,
    /// Whether it has come through `tools_read`, and so may change nothing.
    pub only_reads: bool,
}

impl ToolClient {
    /// The current task's client. Outside an MCP call that is the user, all of whose commands count as one caller's.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_else(|_| Self {
            name: USER.clone(),
            result_limit: None,
            is_mcp: false,
            only_reads: false,
        })
    }

    /// An MCP client. `instance` distinguishes two instances of the same program.
    pub fn mcp(program: &str, instance: u16, result_limit: Option<usize>) -> Self {
        let program: String =
            program.chars().filter(|character| !character.is_control()).take(MAX_PROGRAM_NAME).collect();
        let name = format!("{program} ({}, #{instance:04x})", *USER).into();
        Self { name, result_limit, is_mcp: true, only_reads: false }
    }

    /// Does the work on this client's behalf.
    pub async fn run<T>(self, work: impl Future<Output = T>) -> T {
        CURRENT.scope(self, work).await
    }
}
