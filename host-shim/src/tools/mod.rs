//! The tools: one for each public row of the method table, the host's own few, and a dispatcher for each namespace.

mod capabilities;
mod download;
mod forward;
mod gdb;
mod host;
mod input_lock;
mod power;
mod qemu;
pub mod reference;
pub mod schema;
mod screenshot;
mod serial;
mod transfer;
mod upload;

use std::sync::LazyLock;

use protocol::json::{self, Object};
use protocol::methods::{METHODS, Traits};
use protocol::schema::Field;
use protocol::wire::Unknown;
use protocol::{Effect, Error, ErrorCode, MethodInfo, Record, Result};
use serde_json::Value;

use self::host::{Call, Scope};
pub use self::screenshot::IMAGE_FIELD;
use crate::fleet::Fleet;
use crate::link::Watcher;

/// The namespaces that MCP-AmigaOS4 gives no dispatcher.
const UNDISPATCHED: &[&str] = &["notify", "proto"];

/// Every tool, in a stable order.
pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let forwarded = METHODS.iter().filter(|method| !method.traits.internal).map(|method| Tool {
        name: method.name.replace('.', "_"),
        title: method.name.into(),
        description: method.description.into(),
        traits: method.traits,
        scope: Scope::Target,
        returns_image: false,
        writing_parameters: &[],
        request: method.request,
        reply: method.reply,
        action: Action::Forward(method),
    });
    let adapters = [
        Tool::of::<upload::Upload>(),
        Tool::of::<download::Download>(),
        Tool::of::<screenshot::Request>(),
        Tool::of::<capabilities::Request>(),
    ];
    let own = [qemu::tools(), gdb::tools(), serial::tools(), power::tools()];
    let mut tools: Vec<Tool> = forwarded.chain(adapters).chain(own.into_iter().flatten()).collect();
    let mut namespaces: Vec<String> = tools.iter().map(|tool| tool.namespace().into()).collect();
    namespaces.sort();
    namespaces.dedup();
    let dispatched = namespaces.iter().filter(|namespace| !UNDISPATCHED.contains(&namespace.as_str()));
    let dispatchers: Vec<Tool> = dispatched.map(|namespace| dispatcher(namespace, &tools)).collect();
    tools.extend(dispatchers);
    tools.sort_by(|left, right| left.namespace().cmp(right.namespace()));
    tools
});

enum Action {
    Forward(&'static MethodInfo),
    Host(host::Run),
    /// With the verbs that it knows.
    Dispatch(Vec<String>),
}

/// Something that a client can call.
pub struct Tool {
    /// Such as `fs_list`.
    pub name: String,
    /// Such as `fs.list`.
    pub title: String,
    /// What it does.
    pub description: String,
    /// Its effect, stream and need for confirmation.
    pub traits: Traits,
    scope: Scope,
    returns_image: bool,
    writing_parameters: &'static [&'static str],
    request: &'static [Field],
    reply: &'static [Field],
    action: Action,
}

fn dispatcher(namespace: &str, tools: &[Tool]) -> Tool {
    let members = || tools.iter().filter(|tool| tool.namespace() == namespace);
    let verbs: Vec<String> = members().map(|tool| tool.name[namespace.len() + 1..].into()).collect();
    let has = |effect| members().any(|tool| tool.traits.effect == effect);
    let worst = [Traits::DESTRUCTIVE, Traits::WRITE].into_iter().find(|traits| has(traits.effect));
    Tool {
        name: namespace.into(),
        title: format!("{namespace}.dispatch"),
        description: format!(
            "Runs the {namespace}_ tool that `method` names, with its parameters (target included) in `params`. \
             It is for clients that allow few tools."
        ),
        traits: worst.unwrap_or(Traits::READ),
        scope: Scope::Fleet,
        returns_image: false,
        writing_parameters: &[],
        request: &[],
        reply: &[],
        action: Action::Dispatch(verbs),
    }
}

/// The tool of this name, which may be dotted.
pub fn find(name: &str) -> Result<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name || tool.title == name).ok_or_else(|| {
        let hint = match crate::nearest(name, TOOLS.iter().map(|tool| tool.name.as_str())) {
            Some(meant) => format!("Did you mean {meant}? `amiga-fleet-mcp --list-tools` lists them all"),
            None => "`amiga-fleet-mcp --list-tools` lists them all".into(),
        };
        Error::new(ErrorCode::UNKNOWN_METHOD, format!("There is no tool {name:?}")).about(name).hint(hint)
    })
}

impl Tool {
    fn namespace(&self) -> &str {
        self.title.split('.').next().unwrap_or_default()
    }

    /// Whether it can lose data.
    pub fn is_destructive(&self) -> bool {
        self.traits.effect == Effect::Destructive
    }

    /// Whether its result can hold an image.
    pub fn returns_image(&self) -> bool {
        self.returns_image
    }

    /// Runs the tool.
    pub async fn call(&self, fleet: &Fleet, mut parameters: Object, watcher: &Watcher) -> Result<Object> {
        let name = if self.scope == Scope::Fleet { None } else { take_text(&mut parameters, "target")? };
        let call = Call { fleet, target_name: name.as_deref(), watcher };
        match &self.action {
            Action::Forward(method) => forward::call(fleet, call.target()?, method, parameters, watcher).await,
            Action::Host(run) => {
                if self.traits.needs_confirm && parameters.shift_remove("confirm") != Some(Value::Bool(true)) {
                    return Err(Error::invalid("confirm", format!("{} needs confirmation", self.name))
                        .hint("Repeat the call with confirm: true if you mean it"));
                }
                let mut result = run(parameters, call).await?;
                if self.traits.names_target {
                    result.shift_insert(0, "target".into(), call.target()?.config.name.clone().into());
                }
                Ok(result)
            }
            Action::Dispatch(verbs) => {
                let (tool, parameters) = self.member(verbs, parameters)?;
                Box::pin(tool.call(fleet, parameters, watcher)).await
            }
        }
    }

    /// The tool that a dispatcher's call means, and its parameters.
    fn member(&self, verbs: &[String], mut parameters: Object) -> Result<(&'static Tool, Object)> {
        let method = take_text(&mut parameters, "method")?.unwrap_or_default().replace('.', "_");
        let verb = method.strip_prefix(&format!("{}_", self.name)).unwrap_or(&method);
        if !verbs.iter().any(|known| known == verb) {
            let message = format!("{} has no method {method:?}", self.name);
            return Err(Error::new(ErrorCode::UNKNOWN_METHOD, message).hint(format!("Use: {}", verbs.join(", "))));
        }
        let inner = match parameters.shift_remove("params") {
            Some(Value::Object(inner)) => inner,
            None | Some(Value::Null) => Object::new(),
            Some(_) => return Err(Error::invalid("params", "The parameter `params` must be an object")),
        };
        // Ignoring a stray `target` would run the call on the wrong machine.
        if let Some(stray) = parameters.keys().next() {
            return Err(
                Error::invalid(stray, format!("There is no parameter `{stray}` here")).hint("Put it in `params`")
            );
        }
        Ok((find(&format!("{}_{verb}", self.name))?, inner))
    }
}

fn take_text(parameters: &mut Object, name: &str) -> Result<Option<String>> {
    match parameters.shift_remove(name) {
        Some(Value::String(text)) => Ok(Some(text)),
        None | Some(Value::Null) => Ok(None),
        Some(_) => Err(Error::invalid(name, format!("The parameter `{name}` must be a string"))),
    }
}

fn internal(error: impl ToString) -> Error {
    Error::new(ErrorCode::INTERNAL, error.to_string())
}

fn from_object<R: Record>(parameters: &Object) -> Result<R> {
    R::decode(&json::to_message(R::FIELDS, parameters)?, Unknown::Refuse).map_err(internal)
}

fn to_object<R: Record>(record: &R) -> Result<Object> {
    json::from_message(R::FIELDS, &record.encode()).map_err(internal)
}

/// An error as text for people, with its fields as JSON behind it for programs.
pub fn error_text(error: &Error) -> String {
    let mut data = to_object(error).unwrap_or_default();
    data.retain(|name, value| !value.is_null() && name != "message" && name != "hint");
    format!("{error} [data: {}]", Value::Object(data))
}
