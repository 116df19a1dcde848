//! `test`: suites and the DOS checks, for people and for CI.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use fleet_client::link::Watcher;
use fleet_client::tool::HostTool;
use fleet_workflows::suites::first_run::{self, ToolCaller};
use fleet_workflows::suites::junit::{self, escape_controls};
use fleet_workflows::suites::{RunSuite, TestEntry, TestPlan};
use protocol::{Error, ErrorCode, Method};

use super::exit_codes::{FAILED, INTERRUPTED, NOT_RUN};
use super::output::{show, warn};
use super::session::{CliSession, TargetFlag};

#[derive(Args)]
pub struct TestCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// Run the built-in checks of files and commands first
    #[arg(long)]
    dos: bool,
    /// Try a new machine step by step, writing only in RAM: and in this drawer, and print its speeds
    #[arg(long, value_name = "DRAWER", conflicts_with_all = ["dos", "junit", "skip_uploads", "priority", "suites"])]
    first_run: Option<String>,
    /// Write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Upload nothing, and run the programs that are already on the Amiga
    #[arg(long)]
    skip_uploads: bool,
    /// The task priority, from -20 to 0
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// The name of a suite, or the path of its JSON file
    #[arg(required_unless_present_any = ["dos", "first_run"], value_name = "SUITE")]
    suites: Vec<String>,
}

/// A session whose calls all go to one machine.
struct OnMachine<'a> {
    session: &'a mut CliSession,
    machine: &'a TargetFlag,
}

impl ToolCaller for OnMachine<'_> {
    async fn call<M: Method>(&mut self, request: &M) -> protocol::Result<M::Reply> {
        self.session.call(self.machine, request).await
    }

    async fn call_tool<T: HostTool>(&mut self, request: &T) -> protocol::Result<T::Reply> {
        self.session.call_tool(self.machine, request).await
    }
}

impl TestCommand {
    /// Returns the exit code.
    pub async fn run(&self, session: &mut CliSession) -> u8 {
        self.run_all(session).await.unwrap_or_else(|error| {
            warn(format_args!("{error:#}"));
            NOT_RUN
        })
    }

    async fn run_all(&self, session: &mut CliSession) -> Result<u8> {
        if let Some(drawer) = &self.first_run {
            session.fleet.target(self.machine.target.as_deref())?;
            let has_passed = first_run::run(OnMachine { session, machine: &self.machine }, drawer, show).await?;
            return Ok(match (has_passed, session.cancel.is_cancelled()) {
                (true, _) => 0,
                (false, true) => INTERRUPTED,
                (false, false) => FAILED,
            });
        }
        let fleet = session.fleet.clone();
        // Each plan, or the error in its file, with the name that the user wrote.
        let mut plans = Vec::new();
        if self.dos {
            plans.push(("", Ok(TestPlan::DosChecks)));
        }
        for suite in &self.suites {
            let request = RunSuite { suite: suite.clone(), skip_uploads: self.skip_uploads, priority: self.priority };
            plans.push((suite.as_str(), TestPlan::of(&fleet, request)));
        }
        // An empty report is written first: a bad path then fails early, and an old report cannot be mistaken for ours.
        self.save(&[])?;

        let target =
            fleet.target(self.machine.target.as_deref()).map(|target| target.config.name.as_str()).unwrap_or_default();
        let mut runs = Vec::new();
        let mut code = 0;
        for (written, plan) in &plans {
            let name = plan.as_ref().map_or(*written, TestPlan::name);
            let mut run = junit::JunitSuite::begin(name, target);
            let outcome = match plan {
                Ok(plan) => {
                    for warning in plan.warnings() {
                        warn(escape_controls(&format!("{name}: {warning}")));
                    }
                    show(&format!("{name} on {target}\n"));
                    self.follow(session, plan, &mut run).await
                }
                Err(error) => Err(error.clone()),
            };
            code = code.max(match outcome {
                Ok(()) => {
                    show(&format!("{} of {} passed.\n", run.total() - run.failures(), run.total()));
                    if run.failures() == 0 { 0 } else { FAILED }
                }
                Err(error) => {
                    warn(&error);
                    run.error = Some(error.to_string());
                    if session.cancel.is_cancelled() { INTERRUPTED } else { NOT_RUN }
                }
            });
            runs.push(run);
            if code == INTERRUPTED {
                break;
            }
        }
        self.save(&runs)?;
        Ok(code)
    }

    /// Runs one plan, printing each result and adding it to `run`. The second interrupt stops waiting.
    async fn follow(
        &self,
        session: &mut CliSession,
        plan: &TestPlan,
        run: &mut junit::JunitSuite,
    ) -> protocol::Result<()> {
        let watcher = Watcher { cancel: session.cancel.clone(), progress: None };
        let mut on_result = |entry: &TestEntry, output: &str| {
            show(&lines_of(entry));
            run.add(entry, output);
        };
        let interrupted_twice = async {
            session.interrupts.next().await;
            watcher.cancel.cancel();
            session.interrupts.next().await;
        };
        tokio::select! {
            outcome = plan.run(&session.fleet, self.machine.target.as_deref(), &watcher, &mut on_result) => outcome,
            () = interrupted_twice => Err(Error::new(ErrorCode::CANCELLED, "It was interrupted, and a test may still run")),
        }
    }

    /// Writes the JUnit file, if one was asked for.
    fn save(&self, runs: &[junit::JunitSuite]) -> Result<()> {
        let Some(path) = &self.junit else { return Ok(()) };
        // `--junit a.json b.json` would overwrite the first suite.
        let is_suite = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        ensure!(!is_suite, "--junit names the XML file to write, and {} looks like a suite.", path.display());
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, junit::document(runs)?)
        };
        write().with_context(|| format!("Cannot write {}", path.display()))
    }
}

/// A test's verdict and detail, and for a failed test the excerpt of its output.
fn lines_of(entry: &TestEntry) -> String {
    let verdict = if entry.passed { "PASS" } else { "FAIL" };
    let seconds = entry.duration_s.0 as f64 / 1000.0;
    let mut text = format!("  {verdict}  {} ({seconds:.1} s)\n", entry.name.replace('\n', "; "));
    for line in entry.detail.as_deref().unwrap_or_default().lines() {
        text += &format!("        {line}\n");
    }
    if !entry.passed {
        for line in entry.output_excerpt.as_deref().unwrap_or_default().lines() {
            text += &format!("        | {line}\n");
        }
    }
    text
}
