//! The `fleet_` tools that run another tool on many machines.

use fleet_client::caller::ToolClient;
use fleet_client::fleet::FleetTarget;
use fleet_client::tool::{HostTool, Scope, Tool, ToolContext};
use fleet_workflows::fleet::fan_out::{Selection, StopAfter, checked_timeout, fan_out};
use fleet_workflows::fleet::outcome::problem_in;
use protocol::json::{Json, Object};
use protocol::methods::Traits;
use protocol::wire::{Inline, Millis};
use protocol::{Error, Result, record};
use serde_json::{Value, json};

use super::TOOLS;

pub fn tools() -> Vec<Tool> {
    vec![Tool::of::<RunOnAll>(), Tool::of::<Barrier>(), Tool::of::<QuorumRun>()]
}

/// Stands for the machine's name in a path on this computer.
const PLACEHOLDER: &str = "{target}";
const LOCAL_PATHS: [&str; 2] = ["local_path", "save_path"];

record! {
    pub struct FleetWork {
        /// Any tool that works on one machine, such as sys.version or exec_cmd.
        method: String,
        /// Its parameters, without `target`. In local_path and save_path, {target} stands for each machine's name.
        params: Option<Json> = None,
        /// The machines.
        selection: Inline<Selection>,
    }

    pub struct RunOnAll {
        /// What to run, and where.
        work: Inline<FleetWork>,
        /// Give up on a machine after this long. Without it, only on one that is silent for its channel's timeout_s.
        per_target_timeout_s: Option<Millis> = None,
    }

    pub struct Barrier {
        /// What to run, and where.
        work: Inline<FleetWork>,
        /// A machine that takes longer gets the error `timeout`.
        per_target_timeout_s: Millis = Millis(30_000),
    }

    pub struct QuorumRun {
        /// What to run, and where.
        work: Inline<FleetWork>,
        /// How many machines have to succeed.
        quorum: u32,
        /// How long to wait for them.
        overall_timeout_s: Millis = Millis(60_000),
    }

    pub struct FleetResults {
        /// The tool that was run.
        method: String,
        /// For each machine's name, `ok` with the tool's result or `error` with its error. The other one is null.
        /// `problem` is set if the result shows a failure, such as a return code of 10 or more.
        results: Json,
        /// The machines that have a result without a problem.
        succeeded: Vec<String>,
        /// The machines that have an error or a problem.
        failed: Vec<String>,
    }

    pub struct QuorumResults {
        /// How many machines had to succeed.
        quorum: u32,
        /// Whether that many did.
        reached: bool,
        /// What each did.
        results: Inline<FleetResults>,
    }
}

impl HostTool for RunOnAll {
    type Reply = FleetResults;
    const TITLE: &str = "fleet.run_on_all";
    const DESCRIPTION: &str = "Runs one tool on many machines at once, and gives a result or an error for each.";
    const TRAITS: Traits = Traits::DESTRUCTIVE;
    const SCOPE: Scope = Scope::Fleet;
    const DELEGATES: bool = true;

    async fn run(self, call: ToolContext<'_>) -> Result<FleetResults> {
        let time = self.per_target_timeout_s.map(|time| checked_timeout("per_target_timeout_s", time)).transpose()?;
        self.work.0.run(call, StopAfter { time, successes: None }).await
    }
}

impl HostTool for Barrier {
    type Reply = FleetResults;
    const TITLE: &str = "fleet.barrier";
    const DESCRIPTION: &str = "Runs one tool on many machines at once, and waits for all of them up to a deadline.";
    const TRAITS: Traits = Traits::DESTRUCTIVE;
    const SCOPE: Scope = Scope::Fleet;
    const DELEGATES: bool = true;

    async fn run(self, call: ToolContext<'_>) -> Result<FleetResults> {
        let time = Some(checked_timeout("per_target_timeout_s", self.per_target_timeout_s)?);
        self.work.0.run(call, StopAfter { time, successes: None }).await
    }
}

impl HostTool for QuorumRun {
    type Reply = QuorumResults;
    const TITLE: &str = "fleet.quorum_run";
    const DESCRIPTION: &str = "\
        Runs one tool on many machines at once, and returns as soon as enough of them have succeeded. \
        A command that returns 10 or more, crashes or is still running counts as failed. \
        The other machines are not waited for, and not stopped.";
    const TRAITS: Traits = Traits::DESTRUCTIVE;
    const SCOPE: Scope = Scope::Fleet;
    const DELEGATES: bool = true;

    async fn run(self, call: ToolContext<'_>) -> Result<QuorumResults> {
        let quorum = self.quorum as usize;
        let count = self.work.0.selection.0.choose(call.fleet)?.len();
        if !(1..=count).contains(&quorum) {
            return Err(Error::invalid("quorum", format!("`quorum` must be from 1 to {count}, the machines chosen")));
        }
        let time = Some(checked_timeout("overall_timeout_s", self.overall_timeout_s)?);
        let results = self.work.0.run(call, StopAfter { time, successes: Some(quorum) }).await?;
        Ok(QuorumResults { quorum: self.quorum, reached: results.succeeded.len() >= quorum, results: Inline(results) })
    }
}

impl FleetWork {
    async fn run(self, call: ToolContext<'_>, enough: StopAfter) -> Result<FleetResults> {
        let tool = TOOLS.find(&self.method)?;
        let targets = self.selection.0.choose(call.fleet)?;
        let parameters = self.params.unwrap_or_default().0;
        tool.admit(&call.fleet.settings, &parameters)?;
        check(tool, &parameters, targets.len())?;

        // The machines share the client's limit on the size of a result.
        let quiet = call.watcher.quiet();
        let mut client = ToolClient::current();
        client.result_limit =
            client.result_limit.map(|limit| (limit / targets.len()).max(fleet_client::config::MIN_RESULT_LIMIT));
        let run_on = |target| {
            Box::pin(client.clone().run(TOOLS.call(tool, call.fleet, parameters_for(target, &parameters), &quiet)))
        };
        // With `timeout_s: 0`, a job that is still running has succeeded.
        let only_starts = parameters.get("timeout_s").and_then(Value::as_f64) == Some(0.0);
        let problem_of = |result: &Object| {
            let has_started = only_starts && result.get("state").is_some_and(|state| state == "running");
            if has_started { None } else { problem_in(&tool.title, result) }
        };
        let outcomes = fan_out(&targets, enough, call.watcher, |result| problem_of(result).is_none(), run_on).await;

        let mut results = FleetResults { method: self.method, ..FleetResults::default() };
        for (target, outcome) in targets.iter().zip(outcomes) {
            let name = &target.config.name;
            let problem = outcome.as_ref().ok().and_then(problem_of);
            if outcome.is_ok() && problem.is_none() {
                results.succeeded.push(name.clone());
            } else {
                results.failed.push(name.clone());
            }
            let error = outcome.as_ref().err().map(fleet_client::objects::error_object);
            results.results.0.insert(name.clone(), json!({"ok": outcome.ok(), "error": error, "problem": problem}));
        }
        Ok(results)
    }
}

/// Refuses a call that makes no sense on `count` machines at once.
fn check(tool: &Tool, parameters: &Object, count: usize) -> Result<()> {
    if tool.scope == Scope::Fleet {
        return Err(Error::invalid("method", format!("{} does not work on one machine", tool.name))
            .hint("Name a tool that takes `target`, such as sys.version"));
    }
    if parameters.get("target").is_some_and(|target| !target.is_null() && target != "null") {
        return Err(Error::invalid("params", "`params` cannot name a target").hint("Choose with `targets` or `tags`"));
    }
    let output_parameter = (tool.local_output)(parameters);
    match parameters.get(output_parameter).and_then(Value::as_str) {
        Some(path) if count > 1 && !path.contains(PLACEHOLDER) => {
            Err(Error::invalid(output_parameter, "Every machine would write the same file on this computer")
                .hint(format!("Put {PLACEHOLDER} into `{output_parameter}`")))
        }
        _ => Ok(()),
    }
}

/// The parameters for one machine, with its name in `target` and in local paths.
fn parameters_for(target: &FleetTarget, common: &Object) -> Object {
    let mut parameters = common.clone();
    let name = target.config.name.as_str();
    for key in LOCAL_PATHS {
        if let Some(Value::String(path)) = parameters.get_mut(key) {
            *path = path.replace(PLACEHOLDER, name);
        }
    }
    parameters.insert("target".into(), name.into());
    parameters
}
