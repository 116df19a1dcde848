//! The tools: one for each public row of the method table, the host's own, and a dispatcher for each namespace.
//!
//! This file puts [`TOOLS`] together. `calling` runs a tool, and `forward` turns the call into a request to a daemon.
//! `dispatch`, `generic` and `fleet_run` have the tools that run other tools. [`schema`] and [`mod@reference`] describe
//! tools, and [`offer`] chooses those that a client is shown.

mod calling;
mod capabilities;
mod catalogue;
mod delegation;
mod dispatch;
mod fleet_run;
mod forward;
mod generic;
pub mod offer;
pub mod reference;
pub mod schema;
pub mod typed;

use std::sync::LazyLock;

use fleet_client::discovery;
use fleet_client::tool::{Scope, Tool, ToolAction};
use fleet_workflows::{dev, fleet, installer, mirror, sandbox, screenshot, suites, transfer};
use protocol::MethodInfo;
use protocol::methods::METHODS;

pub use self::catalogue::{Catalogue, namespaces};

/// Every tool.
pub static TOOLS: LazyLock<Catalogue> = LazyLock::new(|| {
    let mut tools: Vec<Tool> =
        METHODS.iter().copied().filter(|method| !method.traits.internal).map(forwarded).collect();
    tools.extend([
        Tool::of::<transfer::UploadFile>(),
        Tool::of::<transfer::DownloadFile>(),
        Tool::of::<screenshot::TakeScreenshot>(),
        Tool::of::<capabilities::GetHostCapabilities>(),
        Tool::of::<discovery::FleetDiscover>(),
    ]);
    tools.extend(fleet_machines::tools());
    tools.extend(mirror::tools());
    tools.extend(fleet::status_tools());
    tools.extend(fleet_run::tools());
    tools.extend(fleet::action_tools());
    tools.extend(sandbox::tools());
    tools.extend(suites::tools());
    tools.extend(dev::tools());
    tools.extend(installer::tools());

    let dispatchers: Vec<Tool> = namespaces(&tools).iter().map(|namespace| dispatch::tool(namespace, &tools)).collect();
    tools.extend(dispatchers);
    tools.extend(generic::tools());
    Catalogue::new(tools)
});

/// The tool that hands its call to this method of the daemon.
fn forwarded(method: &'static MethodInfo) -> Tool {
    Tool {
        name: method.name.replace('.', "_"),
        title: method.name.into(),
        description: method.description.into(),
        traits: method.traits,
        scope: Scope::Target,
        returns_image: false,
        writing_parameters: &[],
        delegates: false,
        bypasses_daemon: false,
        local_output: fleet_client::tool::default_local_output,
        request: method.request,
        reply: method.reply,
        action: ToolAction::Forward(method),
    }
}
