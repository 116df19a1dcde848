//! Configs with many targets.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{Client, KEY};

/// A config that is being written, in a folder that also takes its archive.
pub struct Setup {
    pub folder: TempDir,
    text: String,
}

impl Setup {
    /// With these lines under `[server]`.
    pub fn new(server: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let text = format!("[server]\narchive_root = '{}'\n{server}\n", folder.path().join("archive").display());
        Self { folder, text }
    }

    pub fn with(mut self, lines: &str) -> Self {
        self.text += &format!("{lines}\n");
        self
    }

    pub fn simulated(self, name: &str, lines: &str) -> Self {
        self.with(&format!("[targets.{name}]\ntype = 'sim'\n{lines}"))
    }

    /// What follows goes into its channel.
    pub fn keyless(self, name: &str, port: u16, lines: &str) -> Self {
        self.with(&format!("[targets.{name}]\ntype = 'remote'\n{lines}"))
            .with(&format!("[targets.{name}.channels.mcpd]\nendpoint = '127.0.0.1:{port}'"))
    }

    pub fn remote(self, name: &str, port: u16, lines: &str) -> Self {
        self.keyless(name, port, lines).with(&format!("key = '{}'", KEY.reveal()))
    }

    pub fn path(&self) -> PathBuf {
        let path = self.folder.path().join("config.toml");
        fs::write(&path, &self.text).unwrap();
        path
    }

    pub fn client(&self) -> Client {
        Client::with_config(&self.path())
    }
}

/// A port that takes connections and never says a word, as a frozen machine's does.
pub fn silent_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// A port that refuses connections. It is held, so that no other test can get it.
pub fn dead_port() -> (tokio::net::TcpSocket, u16) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}
