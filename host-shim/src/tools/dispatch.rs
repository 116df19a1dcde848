//! Dispatchers: one tool for a whole namespace, for clients that allow few tools.

use fleet_client::fleet::Fleet;
use fleet_client::objects::take_text;
use fleet_client::tool::{Scope, Tool, ToolAction};
use protocol::json::Object;
use protocol::methods::Traits;
use protocol::{Error, Result};
use serde_json::Value;

use super::catalogue::{Catalogue, DESCRIBE};
use super::delegation::{Delegation, description_of};

/// The dispatcher of a namespace. It is marked as destructive if any of its tools is.
pub fn tool(namespace: &str, tools: &[Tool]) -> Tool {
    let members = || tools.iter().filter(|tool| tool.namespace() == namespace);
    let has = |effect| members().any(|tool| tool.traits.effect == effect);
    let worst = [Traits::DESTRUCTIVE, Traits::WRITE].into_iter().find(|traits| has(traits.effect));
    Tool {
        name: namespace.into(),
        title: format!("{namespace}.dispatch"),
        description: format!(
            "Runs the {namespace}_ tool that `method` names, with its parameters (target included) in `params`. \
             The method {DESCRIBE} says what each does; with params {{\"method\": NAME}} it gives that one's parameters."
        ),
        traits: worst.unwrap_or(Traits::READ),
        scope: Scope::Fleet,
        returns_image: false,
        writing_parameters: &[],
        delegates: true,
        bypasses_daemon: false,
        local_output: fleet_client::tool::default_local_output,
        request: &[],
        reply: &[],
        action: ToolAction::Dispatch { has_reading_tool: members().any(|tool| tool.is_usable(true)) },
    }
}

/// Finds the tool that a dispatcher's call names, or answers the method `describe`.
pub fn resolve<'a>(
    catalogue: &'a Catalogue,
    dispatcher: &Tool,
    fleet: &Fleet,
    mut parameters: Object,
) -> Result<Delegation<'a>> {
    let method = take_text(&mut parameters, "method")?.unwrap_or_default();
    let member = if method == DESCRIBE { None } else { Some(catalogue.member(dispatcher, &method)?) };
    let mut inner = match parameters.shift_remove("params") {
        Some(Value::Object(inner)) => inner,
        None | Some(Value::Null) => Object::new(),
        Some(_) => return Err(Error::invalid("params", "The parameter `params` must be an object")),
    };
    // Ignoring a stray `target` would run the call on the wrong machine.
    if let Some(stray) = parameters.keys().next() {
        return Err(Error::invalid(stray, format!("There is no parameter `{stray}` here")).hint("Put it in `params`"));
    }
    match member {
        Some(tool) => Ok(Delegation::Run(tool, inner)),
        None => describe(catalogue, dispatcher, fleet, take_text(&mut inner, "method")?).map(Delegation::Answered),
    }
}

/// The full description of one method, or else a summary of each.
fn describe(catalogue: &Catalogue, dispatcher: &Tool, fleet: &Fleet, method: Option<String>) -> Result<Object> {
    if let Some(method) = method {
        return Ok(description_of(catalogue, catalogue.member(dispatcher, &method)?, true));
    }
    let usable = catalogue.members(dispatcher).filter(|(_, tool)| tool.is_usable(fleet.settings.read_only));
    let methods = usable.map(|(verb, tool)| (verb.to_owned(), tool.summary().into())).collect();
    Ok(Object::from_iter([("methods".into(), Value::Object(methods))]))
}
