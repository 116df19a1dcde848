//! The tool `sandbox_probe`.

mod deploy;

use fleet_client::config;
use fleet_client::fleet::FleetTarget;
use fleet_client::link::Watcher;
use fleet_client::tool::{HostTool, Tool, ToolContext};
use protocol::messages::sandbox::{GetProbe, Probe, ProbeCode};
use protocol::methods::Traits;
use protocol::{ErrorCode, Result, record};

const PEGASOS: &str = "pegasos2";

/// The host's own `sandbox_` tools.
pub fn tools() -> Vec<Tool> {
    vec![Tool::of::<ProbeSandbox>(), Tool::of::<deploy::Deploy>()]
}

record! {
    /// The tool `sandbox_probe`.
    pub struct ProbeSandbox {
        /// Probe again even if it worked within the last minute.
        refresh: bool = false,
    }
}

impl HostTool for ProbeSandbox {
    type Reply = Probe;
    const TITLE: &str = "sandbox.probe";
    const DESCRIPTION: &str = "\
        Whether SandboxVM, a separate program that survives the crash of a program inside it, is on the Amiga and runs \
        there. If not, `code` and `hint` say why.";
    const TRAITS: Traits = Traits::READ.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<Probe> {
        let target = call.target()?;
        fleet_machines::gdb::require_running(call.fleet, target).await?;
        probe_at(target, target.config.sandbox.path.clone(), self.refresh, call.watcher).await
    }
}

/// Finds out whether SandboxVM works on the target. If the target does not answer, the result says so, and there is no
/// error.
pub(super) async fn probe(target: &FleetTarget, watcher: &Watcher) -> Result<Probe> {
    probe_at(target, target.config.sandbox.path.clone(), false, watcher).await
}

/// Like [`probe`], for SandboxVM at a given path. `refresh` bypasses the daemon's cached result.
async fn probe_at(
    target: &FleetTarget,
    sandboxvm_path: Option<String>,
    refresh: bool,
    watcher: &Watcher,
) -> Result<Probe> {
    if let Some(refusal) = ruled_out(&target.config) {
        return Ok(refusal);
    }
    let request = GetProbe { sandboxvm_path, refresh };
    let outcome = async { target.link().await?.call(&request, watcher).await }.await;
    match outcome {
        Err(error) if [ErrorCode::UNREACHABLE, ErrorCode::MAY_HAVE_RUN].contains(&error.code) => Ok(Probe {
            code: Some(ProbeCode::TARGET_UNREACHABLE),
            machine: target.config.machine.clone(),
            hint: Some(error.to_string().trim_end_matches('.').into()),
            ..Probe::default()
        }),
        outcome => outcome,
    }
}

/// A failed probe, if the config shows that the machine cannot run SandboxVM.
pub(super) fn ruled_out(config: &config::TargetConfig) -> Option<Probe> {
    let is_pegasos = config.machine.iter().chain(&config.tags).any(|word| word.trim().eq_ignore_ascii_case(PEGASOS));
    is_pegasos.then(|| Probe {
        code: Some(ProbeCode::INCOMPATIBLE_TARGET),
        machine: Some(PEGASOS.into()),
        machine_ok: Some(false),
        hint: Some(format!(
            "[targets.{}] has {PEGASOS} as its machine or among its tags, and a Pegasos II lacks the ExtMem that \
             SandboxVM needs. Use another machine, or exec_cmd without `sandbox`",
            config.name
        )),
        ..Probe::default()
    })
}
