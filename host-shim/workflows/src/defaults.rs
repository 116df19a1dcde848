//! The config's defaults for the parameters of the daemon's methods, applied by the traits of the method table.

use fleet_client::config;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::objects::{fill_in, from_object, to_object};
use protocol::json::Object;
use protocol::methods::ConfigPart;
use protocol::{Method, MethodInfo, Result};
use serde_json::Value;

use crate::{input_limits, sandbox};

/// Fills in the parameters that the call left out, or fails if the config forbids the input or the sandbox that it asks for.
pub fn apply(fleet: &Fleet, target: &FleetTarget, method: &MethodInfo, parameters: &mut Object) -> Result<()> {
    if method.traits.starts_job
        && let Some(priority) = fleet.exec_priority
    {
        // The daemon narrows it further.
        fill_in(method, parameters, "priority", priority.clamp(i8::MIN.into(), i8::MAX.into()).into());
    }
    match method.traits.config {
        Some(ConfigPart::Sandbox) => apply_sandbox(&target.config, method, "", parameters)?,
        Some(ConfigPart::SandboxIfAsked) if asks_for_sandbox(parameters) => {
            apply_sandbox(&target.config, method, "sandbox_", parameters)?;
        }
        Some(ConfigPart::Install) => {
            let install = &fleet.settings.install;
            for (name, value) in [("dest_volume", &install.dest_volume), ("machine", &install.machine)] {
                if let Some(value) = value.as_deref() {
                    fill_in(method, parameters, name, value.into());
                }
            }
        }
        Some(ConfigPart::Input(kind)) => input_limits::check(&target.config, method, kind, parameters)?,
        Some(ConfigPart::SandboxIfAsked) | None => {}
    }
    Ok(())
}

/// [`apply`] for a typed request.
pub fn apply_to_request<M: Method>(fleet: &Fleet, target: &FleetTarget, request: &M) -> Result<M> {
    let mut parameters = to_object(request)?;
    apply(fleet, target, M::INFO, &mut parameters)?;
    from_object(&parameters)
}

/// The parameter `sandbox` is a flag in `exec.cmd`, and one of auto, always and never in `dev.run`.
fn asks_for_sandbox(parameters: &Object) -> bool {
    parameters.get("sandbox").is_some_and(|sandbox| sandbox == true || sandbox == "auto" || sandbox == "always")
}

/// Applies the target's `sandbox` table. The method's parameters for it have names that begin with `prefix`.
fn apply_sandbox(
    target: &config::TargetConfig,
    method: &MethodInfo,
    prefix: &str,
    parameters: &mut Object,
) -> Result<()> {
    if let Some(probe) = sandbox::ruled_out(target) {
        return Err(probe.into_error());
    }
    let config = &target.sandbox;
    fill_in(method, parameters, "sandboxvm_path", config.path.clone().into());
    fill_in(method, parameters, &format!("{prefix}extmem_mb"), config.extmem_mb.into());
    fill_in(method, parameters, &format!("{prefix}window_mb"), config.window_mb.into());

    // The config's libraries are denied in addition to the call's.
    let deny_libs = format!("{prefix}deny_libs");
    fill_in(method, parameters, &deny_libs, Value::Array(Vec::new()));
    if let Some(Value::Array(denied)) = parameters.get_mut(&deny_libs) {
        for library in config.deny_libs.iter().map(|library| Value::from(library.as_str())) {
            if !denied.contains(&library) {
                denied.push(library);
            }
        }
    }
    Ok(())
}
