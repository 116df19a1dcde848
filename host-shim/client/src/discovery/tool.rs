//! The tool `fleet_discover`.

use protocol::methods::Traits;
use protocol::{Error, Result, record};

use super::{DEFAULT_TIMEOUT_MS, DiscoveryResult, DiscoverySearch};
use crate::tool::{HostTool, Scope, ToolContext};

record! {
    /// The tool `fleet_discover`.
    pub struct FleetDiscover {
        /// How long to wait for answers, up to 60000.
        timeout_ms: u64 = DEFAULT_TIMEOUT_MS,
        /// Up to 256 addresses to ask, each HOST or HOST:PORT, for machines behind a router. The usual port is 4323.
        addresses: Option<Vec<String>> = None,
        /// Whether to ask the local networks. By default, only if no addresses are given.
        broadcast: Option<bool> = None,
    }
}

impl HostTool for FleetDiscover {
    type Reply = DiscoveryResult;
    const TITLE: &str = "fleet.discover";
    const DESCRIPTION: &str = "\
        Looks for daemons by UDP: on the local networks or at given addresses, behind the forwarded port of each \
        configured QEMU guest, and behind each relay. It needs no key and adds no target.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, call: ToolContext<'_>) -> Result<DiscoveryResult> {
        let Self { timeout_ms, addresses, broadcast } = self;
        let search = DiscoverySearch { addresses: addresses.unwrap_or_default(), broadcast, timeout_ms };
        let targets: Vec<_> = call.fleet.targets().iter().map(|target| &target.config).collect();
        call.watcher.cancel.run_until_cancelled(search.run(&targets)).await.ok_or_else(Error::cancelled)?
    }
}
