//! `amiga-fleet-mcp rotate-key`: replaces a target's key, so that the key in the config works at every step.

use std::path::Path;

use anyhow::{Context, Result, bail};
use data_encoding::HEXLOWER;
use fleet_client::config::{self, DaemonChannel, DaemonLocation};
use fleet_client::fleet::FleetTarget;
use fleet_client::link::{DaemonLink, EncodedRequest, StreamData, TransferState, Watcher};
use protocol::SecretKey;
use protocol::messages::keys::{Add, INTERIM_SUFFIX};
use protocol::messages::proto::{Capabilities, GetCapabilities, Role};
use protocol::messages::upgrade::TAKEOVER_KEY;

/// Replaces the target's key on the daemon and in the config, and returns the key's name.
///
/// The new key is stored under an interim name, written to the config, and then stored under the old key's name.
/// That last step removes both the old key and the interim name.
pub async fn rotate(config_path: &Path, target: &FleetTarget) -> Result<String> {
    let DaemonLocation::Remote(channel) = &target.config.daemon else {
        bail!("{} has no key to rotate.", target.config.name)
    };
    let link = target.link().await?;
    let capabilities = link.call(&GetCapabilities {}, &Watcher::default()).await?;
    let name = capabilities.key_name.strip_suffix(INTERIM_SUFFIX).unwrap_or(&capabilities.key_name);
    if name != capabilities.key_name {
        // An interrupted rotation left the config's key under the interim name. Finish that one first.
        store(link, name, channel.key.as_ref().context("the target has no key")?, capabilities.role).await?;
    }

    let interim = format!("{name}{INTERIM_SUFFIX}");
    let key = SecretKey::new(fleet_client::random()?);
    let rewritten = config::StagedConfig::with_key(config_path, &target.config.name, &key)?;

    store_with(channel.clone(), &interim, &key, capabilities.role).await?;
    rewritten.commit()?;
    let with_new_key = DaemonChannel { key: Some(key.clone()), ..channel.clone() };
    let finished = store_with(with_new_key.clone(), name, &key, capabilities.role).await;
    finished.context("The config has the new key, but the old one may still work. Run rotate-key again")?;
    if name != TAKEOVER_KEY {
        return Ok(name.into());
    }
    // Rename the key, since the next takeover by a host without a key will use `TAKEOVER_KEY` again.
    let name = format!("migrated-{}", HEXLOWER.encode(&fleet_client::random::<3>()?));
    store_with(with_new_key, &name, &key, capabilities.role).await?;
    Ok(name)
}

/// Whether the key still needs rotating: a takeover sent it in clear, and no rotation has finished since.
pub fn is_overdue(daemon: &Capabilities) -> bool {
    daemon.key_name.strip_suffix(INTERIM_SUFFIX).unwrap_or(&daemon.key_name) == TAKEOVER_KEY
}

/// Stores a key over a connection of its own, since changing a key ends that key's sessions.
async fn store_with(channel: DaemonChannel, name: &str, key: &SecretKey, role: Role) -> Result<()> {
    let link = DaemonLink::new(channel)?;
    let stored = store(&link, name, key, role).await;
    link.close().await;
    stored
}

/// Stores a key on the daemon. It replaces any key of that name, and a key that is stored already is renamed.
async fn store(link: &DaemonLink, name: &str, key: &SecretKey, role: Role) -> Result<()> {
    let request = EncodedRequest { confirmed: true, ..(&Add { name: name.into(), key: key.reveal(), role }).into() };
    link.call_encoded(request, StreamData::None, &mut TransferState::default(), &Watcher::default()).await?;
    Ok(())
}
