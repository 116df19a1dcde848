//! The `tests_` tools, which run suites in the format of AmigaQemuTests and the built-in DOS checks.

mod catalogue;
mod dos_checks;
pub(crate) mod file;
pub mod first_run;
pub mod junit;
pub(crate) mod lines;
mod patterns;
mod report;
mod run;
mod totals;
mod uploads;
mod verdicts;

use std::path::Path;

use fleet_client::archive;
use fleet_client::fleet::Fleet;
use fleet_client::link::Watcher;
use fleet_client::objects::to_object;
use fleet_client::tool::{HostTool, Tool, ToolContext};
use protocol::json::Object;
use protocol::methods::Traits;
use protocol::{Record, Result, record};
use serde_json::Value;

use self::file::Suite;
pub use self::report::{EntryCallback, TestEntry};
use self::report::{SuiteRan, SuiteReport};
pub use self::run::RunSuite;

/// The `tests_` tools.
pub fn tools() -> Vec<Tool> {
    vec![
        Tool::of::<catalogue::ListSuites>(),
        Tool::of::<RunSuite>(),
        Tool::of::<lines::ParseOutput>(),
        Tool::of::<RunDosChecks>(),
    ]
}

record! {
    /// The tool that runs the built-in checks of AmigaDOS.
    pub struct RunDosChecks {}
}

impl HostTool for RunSuite {
    type Reply = SuiteRan;
    const TITLE: &str = "tests.run_suite";
    const DESCRIPTION: &str = "\
        Uploads a suite's programs and runs its tests. A test is judged by what it prints, and also fails if it \
        returns 10 or more without expecting to, crashes or times out. A failure does not stop the suite.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<SuiteRan> {
        let suite = catalogue::find(&call.fleet.settings, &self.suite)?;
        run::run(call, &suite, &self, &mut |_, _| ()).await
    }
}

impl HostTool for RunDosChecks {
    type Reply = SuiteReport;
    const TITLE: &str = "tests.run_standard_dos_tests";
    const DESCRIPTION: &str = "\
        Checks that files, commands and the version query work on a machine. It works in a new drawer in RAM: and \
        removes it again. Each failure says what was expected and what was seen.";
    const TRAITS: Traits = Traits::WRITE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<SuiteReport> {
        dos_checks::run(call, &mut |_, _| ()).await
    }
}

/// What the command `amiga-fleet-mcp test` runs. Unlike an MCP client, it gets each result as soon as that is known.
pub enum TestPlan {
    /// A suite from a file.
    Suite(Suite, RunSuite),
    /// The built-in checks of AmigaDOS.
    DosChecks,
}

impl TestPlan {
    /// Loads the suite that `request.suite` gives, either by its name or as the path of its file.
    pub fn of(fleet: &Fleet, request: RunSuite) -> Result<Self> {
        let path = Path::new(&request.suite);
        let is_path = request.suite.contains(['/', '\\'])
            || (catalogue::is_json(path) && (path.is_file() || fleet.settings.amiga_qemu_tests.is_none()));
        let suite = if is_path { Suite::read(path) } else { catalogue::find(&fleet.settings, &request.suite) };
        Ok(Self::Suite(suite?, request))
    }

    /// The suite's name.
    pub fn name(&self) -> &str {
        match self {
            Self::Suite(suite, _) => &suite.name,
            Self::DosChecks => "DOS checks",
        }
    }

    /// Warnings about unknown keys in the suite's file.
    pub fn warnings(&self) -> &[String] {
        match self {
            Self::Suite(suite, _) => &suite.warnings,
            Self::DosChecks => &[],
        }
    }

    /// Runs it, and passes each result to `on_entry`. Permissions and archiving are the same as for a call of its tool.
    pub async fn run(
        &self,
        fleet: &Fleet,
        target: Option<&str>,
        watcher: &Watcher,
        on_entry: EntryCallback<'_>,
    ) -> Result<()> {
        let call = ToolContext { fleet, target_name: target, watcher };
        match self {
            Self::Suite(suite, request) => as_tool(call, request, run::run(call, suite, request, on_entry)).await,
            Self::DosChecks => as_tool(call, &RunDosChecks {}, dos_checks::run(call, on_entry)).await,
        }
    }
}

/// Runs `work` as if it were a call of the tool `T`: checks that the config allows it, and archives it.
async fn as_tool<T: HostTool, R: Record>(
    call: ToolContext<'_>,
    request: &T,
    work: impl Future<Output = Result<R>>,
) -> Result<()> {
    let tool = Tool::of::<T>();
    let mut parameters: Object = to_object(request)?;
    parameters.insert("target".into(), Value::from(call.target_name));
    tool.admit(&call.fleet.settings, &parameters)?;

    let known = parameters.keys().map(String::as_str).collect();
    let record = archive::CallRecord::begin(&tool.title, &parameters, &known, call.target().ok());
    call.fleet.recorded(&tool.name, record, async { to_object(&work.await?) }).await.map(drop)
}
