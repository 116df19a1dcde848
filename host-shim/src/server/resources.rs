//! The `amiga://` resources.

use std::collections::BTreeSet;

use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::link::Watcher;
use fleet_machines::qemu;
use protocol::json::Object;
use protocol::messages::proto::GetCapabilities;
use protocol::messages::sys::{GetTasks, GetVersion};
use protocol::methods::METHODS;
use rmcp::ErrorData;
use rmcp::model::{Resource, ResourceContents, ResourceTemplate};
use serde_json::{Value, json};

use crate::tools::TOOLS;

const MAX_TEXT_BYTES: u64 = 1 << 20;
const JSON: &str = "application/json";

#[derive(Clone, Copy)]
enum ResourceContent {
    Targets,
    Version,
    Tasks,
    Capabilities,
    SerialLog,
    Runs,
    Run,
    Calls,
}

/// A resource, or a template for resources.
struct ResourceSpec {
    /// Its URI, with at most one `{variable}`.
    uri: &'static str,
    name: &'static str,
    title: &'static str,
    mime_type: &'static str,
    content: ResourceContent,
}

const fn kind(uri: &'static str, name: &'static str, title: &'static str, content: ResourceContent) -> ResourceSpec {
    let mime_type = match content {
        ResourceContent::SerialLog => "text/plain",
        ResourceContent::Calls => "application/x-ndjson",
        _ => JSON,
    };
    ResourceSpec { uri, name, title, mime_type, content }
}

const KINDS: [ResourceSpec; 8] = [
    kind("amiga://fleet/targets", "fleet_targets", "The machines in the config", ResourceContent::Targets),
    kind("amiga://{target}/sys/version", "sys_version", "A machine's OS versions", ResourceContent::Version),
    kind("amiga://{target}/sys/tasks", "sys_tasks", "A machine's tasks", ResourceContent::Tasks),
    kind(
        "amiga://{target}/proto/capabilities",
        "proto_capabilities",
        "What a daemon can do",
        ResourceContent::Capabilities,
    ),
    kind(
        "amiga://{target}/qemu/serial_log",
        "qemu_serial_log",
        "A guest's last MiB of serial output",
        ResourceContent::SerialLog,
    ),
    kind("amiga://runs/", "runs", "The archived runs", ResourceContent::Runs),
    kind("amiga://runs/{run_id}", "run_metadata", "The totals of a run", ResourceContent::Run),
    kind("amiga://runs/{run_id}/calls", "run_calls", "The first MiB of a run's calls", ResourceContent::Calls),
];

impl ResourceSpec {
    fn is_template(&self) -> bool {
        self.uri.contains('{')
    }

    /// The value of its variable, if the URI is of this kind.
    fn variable(&self, uri: &str) -> Option<String> {
        let Some((before, rest)) = self.uri.split_once('{') else {
            return (uri.trim_end_matches('/') == self.uri.trim_end_matches('/')).then(String::new);
        };
        let value = uri.strip_prefix(before)?.strip_suffix(rest.split_once('}')?.1)?;
        let decoded = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        (!decoded.trim().is_empty() && !value.contains('/')).then(|| decoded.into())
    }
}

/// The resources whose URI has no variable.
pub fn fixed() -> Vec<Resource> {
    let describe =
        |item: &ResourceSpec| Resource::new(item.uri, item.name).with_title(item.title).with_mime_type(item.mime_type);
    KINDS.iter().filter(|kind| !kind.is_template()).map(describe).collect()
}

pub fn templates() -> Vec<ResourceTemplate> {
    let describe = |item: &ResourceSpec| {
        ResourceTemplate::new(item.uri, item.name).with_title(item.title).with_mime_type(item.mime_type)
    };
    KINDS.iter().filter(|kind| kind.is_template()).map(describe).collect()
}

/// The text of `--list-resources`.
pub fn summary() -> String {
    KINDS.iter().map(|kind| format!("{:<36} {:<21} {}\n", kind.uri, kind.mime_type, kind.title)).collect()
}

pub async fn read(fleet: &Fleet, uri: &str) -> Result<ResourceContents, ErrorData> {
    let missing = |why: String| ErrorData::resource_not_found(why, Some(json!({"uri": uri})));
    let Some((kind, variable)) = KINDS.iter().find_map(|kind| Some((kind, kind.variable(uri)?))) else {
        return Err(missing(format!("There is no {uri}. Use: {}", KINDS.map(|kind| kind.uri).join(", "))));
    };
    let target = || fleet.target(Some(&variable)).map_err(|error| missing(error.to_string()));
    let unreadable = |error| ErrorData::internal_error(format!("Cannot read {uri}: {error}"), None);
    let text = match kind.content {
        ResourceContent::Targets => targets(fleet).await.to_string(),
        ResourceContent::Version => or_error(TOOLS.call_method(fleet, target()?, &GetVersion {}).await),
        ResourceContent::Tasks => or_error(TOOLS.call_method(fleet, target()?, &GetTasks {}).await),
        ResourceContent::Capabilities => or_error(capabilities(target()?).await),
        ResourceContent::SerialLog => {
            let log = qemu::serial_log(fleet, target()?).unwrap_or_default();
            let tail = log.tail(MAX_TEXT_BYTES).map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
            fleet_machines::serial::text_of(&tail.bytes)
        }
        ResourceContent::Runs => fleet.archive.list().to_string(),
        ResourceContent::Run => fleet.archive.summary(&variable).map_err(unreadable)?.to_string(),
        ResourceContent::Calls => (fleet.archive.calls(&variable, MAX_TEXT_BYTES).map_err(unreadable)?)
            .ok_or_else(|| missing(format!("There is no run {variable:?}. amiga://runs/ lists them")))?,
    };
    Ok(ResourceContents::text(text, uri).with_mime_type(kind.mime_type))
}

async fn targets(fleet: &Fleet) -> Value {
    let summaries = fleet_workflows::fleet::summaries(fleet, &None).await.into_iter();
    let described = summaries.map(|item| {
        json!({
            "name": item.name, "type": item.r#type, "display_name": item.display_name, "machine": item.machine, "tags": item.tags,
            "mcpd_endpoint": item.mcpd, "qmp_endpoint": item.qmp, "gdb_endpoint": item.gdb, "qemu_running": item.qemu_running,
        })
    });
    described.collect()
}

async fn capabilities(target: &FleetTarget) -> protocol::Result<Object> {
    let daemon = target.link().await?.call(&GetCapabilities {}, &Watcher::default()).await?;
    let mut result = fleet_client::objects::to_object(&daemon)?;
    // MCP-AmigaOS4 has other names for some of these fields, so they are given under both.
    let describe = |name: &String| {
        let description = METHODS.iter().find(|method| method.name == name).map_or("", |method| method.description);
        json!({"name": name, "description": description})
    };
    let features: BTreeSet<&str> = daemon.method_names.iter().filter_map(|name| name.split('.').next()).collect();
    let aliases = [
        ("protocol_version", json!(daemon.version.0.protocol)),
        ("build", json!({"date": daemon.version.0.build_date})),
        ("methods", daemon.method_names.iter().map(describe).collect()),
        ("features", features.into_iter().collect()),
        ("input", json!({"enabled": daemon.input_enabled})),
    ];
    result.extend(aliases.map(|(name, value)| (name.into(), value)));
    Ok(result)
}

/// The result, or else the error, as JSON. The resource of a machine that is down exists, and says so.
fn or_error(outcome: protocol::Result<Object>) -> String {
    outcome
        .map_or_else(|error| json!({"error": fleet_client::objects::error_object(&error)}), Value::Object)
        .to_string()
}
