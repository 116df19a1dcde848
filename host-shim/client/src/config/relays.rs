//! `[relays.NAME]`, and `relay = "NAME"` in a target.

use mcpd_relay::host::RelayAddress;
use toml::Spanned;

use super::channel::{DEFAULT_TIMEOUT, DaemonChannel, Via, parse_key};
use super::error::{ConfigError, Result};
use super::schema::{RelayTable, RootTable};
use super::target::TargetConfig;

/// Routes each target that has `relay` through the relay that it names. `targets` are in the file's order.
pub fn route(root: &RootTable, targets: &mut [TargetConfig]) -> Result<()> {
    let mut relays = Vec::new();
    for (name, table) in &root.relays.0 {
        relays.push((name, read_channel(name, table)?));
    }

    for ((name, table), target) in root.targets.0.iter().zip(targets) {
        let table = table.get_ref();
        let Some(relay) = &table.relay else { continue };
        let relay_name = relay.get_ref();
        let fail = |message: &str| Err(ConfigError::at(relay, message));

        let Some((_, relay_channel)) = relays.iter().find(|(other, _)| *other == relay_name) else {
            return fail(&format!("there is no [relays.{relay_name}]"));
        };
        if table.via.is_some() {
            return fail("a target has either `relay` or `via`. Give `relay` to the Amiga in between");
        }
        let Some(channel) = target.remote_channel_mut() else {
            return fail(&format!("`relay` needs type = \"remote\", and [targets.{name}.channels.mcpd]"));
        };

        let peer = table.relay_target.as_ref().unwrap_or(name).clone();
        channel.endpoint = format!("{name} through {relay_name}");
        channel.clear_bulk = channel.clear_bulk.or(Some(false));
        channel.via = Some(Box::new(Via { name: relay_name.clone(), channel: relay_channel.clone(), peer }));
    }
    Ok(())
}

/// The channel to the relay itself.
fn read_channel(name: &str, table: &Spanned<RelayTable>) -> Result<DaemonChannel> {
    let missing = |what: &str| {
        ConfigError::at(table, format!("the relay {name} needs {what}. Copy the lines that `mcpd-relay init` prints"))
    };
    let relay = table.get_ref();

    let (address, listens) = match (relay.endpoint.validated()?, relay.listen.validated()?) {
        (Some(address), None) if address.starts_with("ADDRESS:") => {
            return Err(ConfigError::at(table, "put the relay's name or address in place of ADDRESS"));
        }
        (Some(address), None) => (address, false),
        (None, Some(address)) => (address, true),
        _ => return Err(missing("either `endpoint` or `listen`")),
    };
    let certificate = relay.certificate.as_ref().ok_or_else(|| missing("a `certificate`"))?;
    let certificate = certificate.get_ref().parse().map_err(|problem| ConfigError::at(certificate, problem))?;
    let key = parse_key(relay.key.as_ref().ok_or_else(|| missing("a `key`"))?)?;

    let endpoint = RelayAddress::new(certificate, address, listens).to_string();
    Ok(DaemonChannel { endpoint, key: Some(key), clear_bulk: None, timeout: DEFAULT_TIMEOUT, via: None })
}
