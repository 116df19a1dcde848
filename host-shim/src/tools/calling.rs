//! Running a tool: its parameters are given their types and checked, it is run, and its result is cut to fit.

use fleet_client::archive::CallRecord;
use fleet_client::caller::ToolClient;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::link::Watcher;
use fleet_client::objects::{internal, take_text};
use fleet_client::tool::{
    GenericTool, Running, Scope, Tool, ToolAction, ToolContext, local_paths, memory_dump, results,
};
use fleet_machines::lease;
use fleet_workflows::crash;
use protocol::json::{self, Object};
use protocol::schema::Shape;
use protocol::{Error, Method, Result};
use serde_json::Value;

use super::catalogue::Catalogue;
use super::delegation::{Delegation, pass_to_inner_tool};
use super::{dispatch, forward, generic, typed};

impl Catalogue {
    /// Runs a tool, and writes the call to the archive and the log.
    pub async fn call_recorded(
        &self,
        tool: &Tool,
        fleet: &Fleet,
        mut parameters: Object,
        watcher: &Watcher,
    ) -> Result<Object> {
        self.normalize(tool, &mut parameters);
        let target = self.target_of(tool, fleet, &parameters);
        let record = CallRecord::begin(&tool.title, &parameters, self.parameter_names(), target);
        fleet.recorded(&tool.name, record, self.call(tool, fleet, parameters, watcher)).await
    }

    /// Runs a tool without recording it, as a part of another call.
    pub async fn call(&self, tool: &Tool, fleet: &Fleet, mut parameters: Object, watcher: &Watcher) -> Result<Object> {
        self.normalize(tool, &mut parameters);
        tool.admit(&fleet.settings, &parameters)?;
        local_paths::check(tool, &parameters)?;
        let confirmed = take_confirm(tool, &mut parameters)?;

        let delegation = match tool.action {
            ToolAction::Dispatch { .. } => dispatch::resolve(self, tool, fleet, parameters)?,
            ToolAction::Generic(kind) => generic::resolve(self, kind, fleet, parameters)?,
            ToolAction::Forward(_) | ToolAction::Host(_) => {
                return run_to_fit(tool, fleet, parameters, confirmed, watcher).await;
            }
        };
        match delegation {
            Delegation::Answered(result) => Ok(result),
            Delegation::Run(inner, parameters) => {
                let mut client = ToolClient::current();
                client.only_reads |= matches!(tool.action, ToolAction::Generic(GenericTool::Read));
                client.run(Box::pin(self.call(inner, fleet, parameters, watcher))).await
            }
        }
    }

    /// Runs the tool of a daemon's method without recording it, and returns its result as a client would get it.
    pub async fn call_method<M: Method>(&self, fleet: &Fleet, target: &FleetTarget, request: &M) -> Result<Object> {
        let parameters = typed::parameters(request, Some(&target.config.name))?;
        self.call(self.find(M::INFO.name)?, fleet, parameters, &Watcher::default()).await
    }

    /// Converts parameters that have come as text to their types, including those for a tool that this one runs.
    fn normalize(&self, tool: &Tool, parameters: &mut Object) {
        json::normalize(tool.request, parameters);
        for (name, shape) in [("confirm", &Shape::Bool), ("params", &Shape::Json)] {
            if let Some(value) = parameters.get_mut(name) {
                json::normalize_value(shape, value);
            }
        }
        if let Some(inner) = self.inner_tool(tool, parameters)
            && let Some(Value::Object(nested)) = parameters.get_mut("params")
        {
            self.normalize(inner, nested);
        }
    }

    /// The tool that a call of this one would run.
    fn inner_tool(&self, tool: &Tool, parameters: &Object) -> Option<&Tool> {
        let text = |name: &str| parameters.get(name)?.as_str();
        match tool.action {
            ToolAction::Dispatch { .. } => self.member(tool, text("method")?).ok(),
            ToolAction::Generic(_) => self.find(text("tool")?).ok(),
            _ if tool.delegates => self.find(text("method")?).ok(),
            _ => None,
        }
    }

    /// The machine that a call works on, if it works on exactly one.
    fn target_of<'a>(&self, tool: &Tool, fleet: &'a Fleet, parameters: &Object) -> Option<&'a FleetTarget> {
        let name = parameters.get("target").and_then(Value::as_str).filter(|name| is_target_name(fleet, name));
        if name.is_some() {
            return fleet.target(name).ok();
        }
        match (&tool.action, tool.scope) {
            (ToolAction::Dispatch { .. } | ToolAction::Generic(_), _) => {
                let nested = parameters.get("params").and_then(Value::as_object);
                self.target_of(self.inner_tool(tool, parameters)?, fleet, nested.unwrap_or(&Object::new()))
            }
            (_, Scope::Fleet | Scope::OptionalTarget) => None,
            (_, Scope::Target) => fleet.target(None).ok(),
        }
    }
}

/// Runs a tool that does its own work, and cuts its result to the client's limit.
async fn run_to_fit(
    tool: &Tool,
    fleet: &Fleet,
    mut parameters: Object,
    confirmed: bool,
    watcher: &Watcher,
) -> Result<Object> {
    let name = if tool.scope == Scope::Fleet { None } else { take_text(&mut parameters, "target")? };
    let call = ToolContext { fleet, target_name: name.as_deref().filter(|name| is_target_name(fleet, name)), watcher };
    crash::before_call(tool, call).await;
    match results::limit_for(&parameters) {
        Some(limit) => Box::pin(results::run_within(limit, run_boxed, tool, parameters, confirmed, call)).await,
        None => run(tool, parameters, confirmed, call).await,
    }
}

/// Reads `confirm`, which every tool accepts. A tool that runs another passes it on.
fn take_confirm(tool: &Tool, parameters: &mut Object) -> Result<bool> {
    let confirmed = match parameters.get("confirm") {
        None | Some(Value::Null) => false,
        Some(Value::Bool(confirmed)) => *confirmed,
        Some(_) => return Err(Error::invalid("confirm", "The parameter `confirm` must be true or false")),
    };
    if !tool.has_parameter("confirm") {
        parameters.shift_remove("confirm");
    }
    if confirmed && tool.delegates {
        pass_to_inner_tool(parameters, "confirm", true.into());
    }
    Ok(confirmed)
}

fn run_boxed<'a>(tool: &'a Tool, parameters: Object, confirmed: bool, call: ToolContext<'a>) -> Running<'a> {
    Box::pin(run(tool, parameters, confirmed, call))
}

/// Forwards the call to the daemon, or runs it on this computer.
async fn run(tool: &Tool, parameters: Object, confirmed: bool, call: ToolContext<'_>) -> Result<Object> {
    let mut result = match &tool.action {
        ToolAction::Forward(method) => {
            let result = forward::call(call, method, parameters, confirmed).await?;
            crash::keep_crash_in(&result, call);
            result
        }
        ToolAction::Host(work) => {
            let is_dry_run = tool.has_parameter("dry_run") && parameters.get("dry_run") == Some(&Value::Bool(true));
            if tool.traits.needs_confirm && !confirmed && !is_dry_run {
                return Err(Error::invalid("confirm", format!("{} needs confirmation", tool.name))
                    .hint("Repeat the call with confirm: true if you mean it"));
            }
            let needs_free_machine = tool.bypasses_daemon && tool.scope != Scope::Fleet && !tool.traits.despite_lease;
            if needs_free_machine && !is_dry_run && tool.would_change(&parameters) {
                lease::require_free(call).await?;
            }
            let mut result = work(parameters, call).await?;
            if tool.traits.names_target {
                result.shift_insert(0, "target".into(), call.target()?.config.name.clone().into());
            }
            result
        }
        ToolAction::Dispatch { .. } | ToolAction::Generic(_) => {
            return Err(internal("the tool has no work of its own"));
        }
    };
    json::add_hex(tool.reply, &mut result);
    memory_dump::add(&mut result);
    Ok(result)
}

/// Whether this value of `target` names one. Clients that send every value as text send "null" for none.
fn is_target_name(fleet: &Fleet, name: &str) -> bool {
    name != "null" || fleet.target(Some(name)).is_ok()
}
