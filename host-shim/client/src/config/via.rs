//! `via = "other"`: a target that is reached through another.

use super::channel::{DaemonChannel, Via};
use super::error::{ConfigError, Result};
use super::schema::RootTable;
use super::target::{DaemonLocation, TargetConfig};

/// Routes each target that has `via` through the target that it names. `targets` are in the file's order.
pub fn route(root: &RootTable, targets: &mut [TargetConfig]) -> Result<()> {
    let tables = &root.targets.0;
    for (index, (name, table)) in tables.iter().enumerate() {
        let Some(via) = &table.get_ref().via else { continue };
        let hop_name = via.get_ref();
        let fail = |message: String| Err(ConfigError::at(via, message));

        let Some(hop) = tables.iter().position(|(other, _)| other == hop_name) else {
            return fail(format!("there is no [targets.{hop_name}]. Name the Amiga in between"));
        };
        let (_, hop_table) = &tables[hop];
        if hop_table.get_ref().via.is_some() {
            return fail(format!("{hop_name} has a `via` itself, and a link makes only one hop"));
        }
        let hop_channel = match &targets[hop].daemon {
            DaemonLocation::Remote(channel @ DaemonChannel { key: Some(_), .. }) => channel.clone(),
            _ => return fail(format!("{hop_name} has no mcpd channel with a key")),
        };

        let Some(channel) = targets[index].remote_channel_mut() else {
            return fail(format!("`via` needs type = \"remote\", and [targets.{name}.channels.mcpd] with its own key"));
        };
        if channel.clear_bulk == Some(true) {
            return fail(format!("{hop_name} could read the files that pass through it. Remove bulk = \"clear\""));
        }
        channel.endpoint = format!("{name} via {hop_name}");
        channel.clear_bulk = Some(false);
        channel.via = Some(Box::new(Via { name: hop_name.clone(), channel: hop_channel, peer: name.clone() }));
    }
    Ok(())
}
