//! Fixtures that the unit tests of several modules share.

use std::net::TcpListener;
use std::time::Duration;

use tempfile::TempDir;

use crate::config::HostConfig;
use crate::fleet::Fleet;

/// A fleet with these tables in its config, and the folder that takes its files.
pub fn fleet(targets: &str) -> (Fleet, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.toml");
    let archive = folder.path().join("archive");
    std::fs::write(&path, format!("[server]\narchive_root = {archive:?}\nlog_dir = {archive:?}\n{targets}")).unwrap();
    (Fleet::new(HostConfig::load(&path).unwrap()), folder)
}

/// A listener on loopback, and its endpoint.
pub fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    // This also ends an `accept` that nobody answers, so that a failing test does not hang.
    socket2::SockRef::from(&listener).set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let endpoint = listener.local_addr().unwrap().to_string();
    (listener, endpoint)
}
