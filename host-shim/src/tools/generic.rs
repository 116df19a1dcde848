//! The `tools_` tools, which describe and run all the others, so that a client need not be shown those.

use fleet_client::fleet::Fleet;
use fleet_client::objects::from_object;
use fleet_client::tool::results::{self, CutResults};
use fleet_client::tool::{GenericTool, Scope, Tool, ToolAction};
use protocol::json::{Json, Object};
use protocol::methods::Traits;
use protocol::{Error, Record, Result, record};
use serde_json::Value;

use super::catalogue::{Catalogue, namespaces};
use super::delegation::{Delegation, description_of, pass_to_inner_tool};

record! {
    struct Describe {
        /// A tool, for its parameters; or a namespace such as sys, for what each of its tools does.
        name: Option<String> = None,
        /// Also give the schema of the tool's result.
        result: bool = false,
    }

    struct RunTool {
        /// The tool's name, such as sys_tasks.
        tool: String,
        /// Its parameters, target included.
        params: Option<Json> = None,
    }
}

pub fn tools() -> [Tool; 4] {
    let tool = |verb: &str, kind, traits, request, description: &str| Tool {
        name: format!("tools_{verb}"),
        title: format!("tools.{verb}"),
        description: description.into(),
        traits,
        scope: Scope::Fleet,
        returns_image: false,
        writing_parameters: &[],
        delegates: matches!(kind, GenericTool::Read | GenericTool::Call),
        bypasses_daemon: false,
        local_output: fleet_client::tool::default_local_output,
        request,
        reply: &[],
        action: ToolAction::Generic(kind),
    };
    let describe = "Lists all tools, of which you may be shown only a few: system state, debugging, events, ARexx, \
                    leases, tests, QEMU, serial, power and installs. With `name` it says how to call one.";
    [
        tool("describe", GenericTool::Describe, Traits::READ, Describe::FIELDS, describe),
        tool(
            "read",
            GenericTool::Read,
            Traits::READ,
            RunTool::FIELDS,
            "Runs any tool, as long as the call changes nothing.",
        ),
        tool(
            "call",
            GenericTool::Call,
            Traits::DESTRUCTIVE,
            RunTool::FIELDS,
            "Runs any tool. To only read, use tools_read.",
        ),
        tool(
            "more",
            GenericTool::More,
            Traits::READ,
            results::More::FIELDS,
            "Returns the next part of a result that was cut to fit.",
        ),
    ]
}

/// Answers `tools_describe` or `tools_more`, or finds the tool that `tools_read` or `tools_call` names.
pub fn resolve<'a>(
    catalogue: &'a Catalogue,
    kind: GenericTool,
    fleet: &Fleet,
    parameters: Object,
) -> Result<Delegation<'a>> {
    match kind {
        GenericTool::Describe => describe(catalogue, fleet, from_object(&parameters)?).map(Delegation::Answered),
        GenericTool::More => fleet.state::<CutResults>().read_on(from_object(&parameters)?).map(Delegation::Answered),
        GenericTool::Read | GenericTool::Call => inner_call(catalogue, parameters),
    }
}

fn inner_call(catalogue: &Catalogue, mut parameters: Object) -> Result<Delegation<'_>> {
    if let Some(target) = parameters.shift_remove("target") {
        if parameters.get("params").and_then(|params| params.get("target")).is_some_and(|inner| *inner != target) {
            return Err(Error::invalid("target", "`target` and `params` name different targets"));
        }
        pass_to_inner_tool(&mut parameters, "target", target);
    }
    // The inner parameters are taken out before the rest is decoded, since they may hold a whole file.
    let inner = match parameters.get_mut("params") {
        Some(Value::Object(inner)) => std::mem::take(inner),
        _ => Object::new(),
    };
    let RunTool { tool, .. } = from_object(&parameters)?;
    Ok(Delegation::Run(catalogue.find(&tool)?, inner))
}

/// The description of one tool, the summaries of a namespace's tools, or the names of all tools.
fn describe(catalogue: &Catalogue, fleet: &Fleet, Describe { name, result }: Describe) -> Result<Object> {
    let name = name.unwrap_or_default();
    if !name.is_empty() && !namespaces(catalogue).contains(&name.as_str()) {
        return Ok(description_of(catalogue, catalogue.find(&name)?, result));
    }
    let (reading, changing): (Vec<&Tool>, Vec<&Tool>) = catalogue
        .iter()
        .filter(|tool| matches!(tool.action, ToolAction::Forward(_) | ToolAction::Host(_)))
        .filter(|tool| tool.is_usable(fleet.settings.read_only))
        .partition(|tool| tool.is_usable(true) && !tool.delegates);

    let list = |tools: Vec<&Tool>| -> Value {
        if name.is_empty() {
            return tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(" ").into();
        }
        let members = tools.into_iter().filter(|tool| tool.namespace() == name);
        Value::Object(members.map(|tool| (tool.name.clone(), tool.summary().into())).collect())
    };
    Ok(Object::from_iter([("for_tools_read".into(), list(reading)), ("for_tools_call".into(), list(changing))]))
}
