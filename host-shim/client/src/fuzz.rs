//! The fuzz targets for this crate's parsers. Each function panics if a property does not hold for its input.

use std::path::Path;

use protocol::SecretKey;
use tokio::time::Instant;

use crate::config::{DaemonLocation, HostConfig, StagedConfig};
use crate::discovery;
pub use crate::link::legacy::fuzz::reply as legacy_reply;
use crate::pixels::Pixels;

/// Writes the input to a temporary file of this name, and calls `read` with its path.
pub fn as_file(name: &str, input: &[u8], read: impl FnOnce(&Path)) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, input).unwrap();
    read(&path);
}

/// Checks that storing a new pairing key in a config changes only that target's key, or fails.
pub fn config(input: &[u8]) {
    as_file("config.toml", input, |path| {
        let key = SecretKey::new([9; 16]);
        let Ok(before) = HostConfig::load(path) else { return };
        let Some(target) = before.targets.iter().find(|target| matches!(target.daemon, DaemonLocation::Remote(_)))
        else {
            return;
        };
        if StagedConfig::with_key(path, &target.name, &key).and_then(StagedConfig::commit).is_ok() {
            let after = HostConfig::load(path).unwrap().targets;
            let has_new_key = |daemon: &DaemonLocation| matches!(daemon, DaemonLocation::Remote(channel) if channel.key.as_ref() == Some(&key));
            assert_eq!(after.len(), before.targets.len());
            assert!(after.iter().all(|other| has_new_key(&other.daemon) == (other.name == target.name)));
        }
    });
}

/// Checks that no discovery answer and no PNG from a daemon causes a panic.
pub fn answers(input: &[u8]) {
    let source = std::net::SocketAddrV4::new(std::net::Ipv4Addr::LOCALHOST, 1);
    let _ = discovery::read_answer(input, source, &[("tag".into(), Instant::now())]);
    let _ = Pixels::decode(input).map(|pixels| pixels.shrunk(2));
}
