//! `proto_capabilities`: the host describes itself, and on request one daemon.

use fleet_client::fleet::Fleet;
use fleet_client::link::Watcher;
use fleet_client::tool::{HostTool, Scope, ToolContext};
use protocol::messages::proto::{Capabilities, GetCapabilities};
use protocol::methods::Traits;
use protocol::{Result, record};

use super::TOOLS;

record! {
    pub struct GetHostCapabilities {}

    pub struct HostCapabilities {
        /// This server's name.
        server: String,
        /// This server's version.
        version: String,
        /// The dotted names of its tools.
        methods: Vec<String>,
        /// The names of its targets.
        targets: Vec<String>,
        /// Those targets that are the simulator and not AmigaOS.
        simulated_targets: Vec<String>,
        /// What the daemon of the named target can do.
        daemon: Option<Capabilities>,
    }
}

impl HostTool for GetHostCapabilities {
    type Reply = HostCapabilities;
    const TITLE: &str = "proto.capabilities";
    const DESCRIPTION: &str = "\
        This server's version, tools and targets. It contacts no Amiga unless `target` is given, and \
        then adds what that daemon can do.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::OptionalTarget;

    async fn run(self, call: ToolContext<'_>) -> Result<HostCapabilities> {
        report(call.fleet, call.target_name, call.watcher).await
    }
}

async fn report(fleet: &Fleet, target: Option<&str>, watcher: &Watcher) -> Result<HostCapabilities> {
    let daemon = match target.filter(|name| !name.trim().is_empty()) {
        Some(name) => Some(fleet.target(Some(name))?.link().await?.call(&GetCapabilities {}, watcher).await?),
        None => None,
    };
    let targets = fleet.targets().iter();
    Ok(HostCapabilities {
        server: crate::SERVER_NAME.into(),
        version: fleet_client::VERSION.into(),
        methods: TOOLS.iter().map(|tool| tool.title.clone()).collect(),
        targets: targets.clone().map(|target| target.config.name.clone()).collect(),
        simulated_targets: targets
            .filter(|target| target.is_simulated())
            .map(|target| target.config.name.clone())
            .collect(),
        daemon,
    })
}
