//! An Amiga with a daemon, and hosts that talk to it.

mod client;
mod config;
mod desktop;
mod process;
#[cfg(feature = "qemu-tests")]
pub mod qemu;
mod wire;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

#[cfg(feature = "powerpc-tests")]
pub use client::Pending;
pub use client::{Client, Failure, host};
pub use config::{Setup, dead_port, silent_port};
pub use desktop::{INPUT_UNLOCKED, Picture, confirming, driven};
use fleet_client::config::DaemonChannel;
use fleet_client::link::DaemonLink;
pub use process::Mcpd;
use protocol::SecretKey;
use tempfile::TempDir;
pub use wire::{Way, Wire};

/// Only there so that a test that hangs ends. Nothing is asserted about speed.
pub const TIMEOUT: Duration = Duration::from_secs(120);
pub const KEY: SecretKey = SecretKey::new([1; 16]);

/// What stands in for an Amiga.
#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    Simulator,
    /// The PowerPC executable, on this machine of os4run's.
    #[cfg(feature = "powerpc-tests")]
    PowerPc(&'static str),
}

pub struct Amiga {
    pub daemon: Option<Mcpd>,
    pub port: u16,
    /// Flags for os4run, from the next start on.
    pub flags: Vec<String>,
    backend: Backend,
    folder: TempDir,
}

/// A paired, running Amiga and a client of it. Bind both, so that the client goes first.
pub fn connected(backend: Backend) -> (Amiga, Client) {
    Amiga::new(backend).connect()
}

/// The same, with a client whose results are never cut.
pub fn connected_unlimited(backend: Backend) -> (Amiga, Client) {
    let (amiga, _) = connected(backend);
    let client = amiga.unlimited_client(amiga.port);
    (amiga, client)
}

thread_local! {
    /// The file system of the disks of this test's machines, unless it is the model's default.
    static FILE_SYSTEM: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// Runs a test on the simulator, with disks that have this file system.
pub fn on_file_system(name: &'static str, test: fn(Backend)) {
    FILE_SYSTEM.set(Some(name));
    test(Backend::Simulator);
    FILE_SYSTEM.set(None);
}

impl Amiga {
    /// A blank machine on which nothing has run yet.
    pub fn new(backend: Backend) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("root")).unwrap();
        Self { daemon: None, port: 0, flags: Vec::new(), backend, folder }
    }

    pub fn connect(mut self) -> (Self, Client) {
        self.pair();
        self.start();
        let client = self.client();
        (self, client)
    }

    /// A path in the machine's root, such as `Work/file`.
    pub fn disk(&self, path: &str) -> PathBuf {
        self.folder.path().join("root").join(path)
    }

    /// A path on the host's side.
    pub fn local(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Puts a file into the root, as a person would.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.disk(path).parent().unwrap()).unwrap();
        fs::write(self.disk(path), content).unwrap();
    }

    pub fn launch(&self, arguments: &str) -> Mcpd {
        let settings = fs::read_to_string(self.disk("machine.toml")).unwrap_or_default();
        if let Some(name) = FILE_SYSTEM.get().filter(|_| !settings.starts_with("file_system")) {
            self.put("machine.toml", format!("file_system = '{name}'\n{settings}"));
        }
        Mcpd::launch(self.backend, &self.disk(""), &self.flags, arguments)
    }

    /// Starts os4run with `--boot` or `--shell` among these arguments.
    #[cfg(feature = "powerpc-tests")]
    pub fn launch_system(&self, arguments: &[&str]) -> Mcpd {
        let Backend::PowerPc(machine) = self.backend else { panic!("the simulator does not boot") };
        Mcpd::launch_system(machine, &self.disk(""), &self.flags, arguments)
    }

    /// Runs `MCPd` to its end, and returns its return code and all that it said.
    pub fn mcpd(&self, arguments: &str) -> (i32, String) {
        self.launch(arguments).finish()
    }

    /// Runs `MCPd` while the daemon serves this client. It must succeed, and what it says is returned.
    #[track_caller]
    pub fn mcpd_beside(&self, client: &mut Client, arguments: &str) -> String {
        if let Some(other) = self.daemon.as_ref().unwrap().beside(arguments) {
            let (code, said) = other.finish();
            assert_eq!(code, 0, "{said}");
            return said;
        }
        #[cfg(feature = "powerpc-tests")]
        self.put("System/C/MCPd", fs::read(built("amigaos/MCPd")).unwrap());
        client.shell(&format!("MCPd {arguments}"))
    }

    pub fn pair(&self) {
        let (code, said) = self.mcpd(&format!("--pair {}", KEY.reveal()));
        assert_eq!(code, 0, "{said}");
    }

    pub fn start(&mut self) {
        self.start_with("--port any --discovery-port off");
    }

    /// Returns the ready line.
    pub fn start_with(&mut self, arguments: &str) -> String {
        let ready = self.daemon.insert(self.launch(arguments)).await_line("[MCPd] ready ");
        self.port = field(&ready, "port").parse().unwrap();
        ready
    }

    #[cfg(feature = "powerpc-tests")]
    pub fn daemon(&mut self) -> &mut Mcpd {
        self.daemon.as_mut().unwrap()
    }

    /// What os4run has counted so far, if its `--stats` are the local file `stats`.
    #[cfg(feature = "powerpc-tests")]
    pub fn counted(&mut self) -> serde_json::Value {
        let _ = fs::remove_file(self.local("stats"));
        self.daemon().ask_for_stats();
        eventually("os4run counted", || self.local("stats").exists());
        serde_json::from_slice(&fs::read(self.local("stats")).unwrap()).unwrap()
    }

    /// Sends CTRL-C and demands a clean exit.
    pub fn stop(&mut self) -> String {
        let daemon = self.daemon.take().unwrap();
        daemon.send_break();
        let (code, said) = daemon.finish();
        assert!(code == 0 && said.contains("[MCPd] shutdown version="), "return code {code}:\n{said}");
        said
    }

    /// Restarts the daemon on a machine whose volume `Work:` fails every flush.
    #[cfg(any(target_os = "linux", feature = "qemu-tests"))]
    pub fn break_flushing(&mut self) {
        const ERROR_NOT_A_DOS_DISK: i32 = 225;
        self.stop();
        self.put("machine.toml", format!("[volumes.Work]\nflush_error = {ERROR_NOT_A_DOS_DISK}"));
        self.start();
    }

    /// A config whose only target is at this port, with these lines in its channel. Unless they say otherwise, file
    /// data is clear, which spares the emulated CPU most of its work.
    pub fn config(&self, port: u16, channel: &str) -> PathBuf {
        let bulk = if channel.contains("bulk") { "" } else { "bulk = 'clear'" };
        let text = format!(
            "[targets.amiga]\ntype = 'remote'\n[targets.amiga.channels.mcpd]\nendpoint = '127.0.0.1:{port}'\n{bulk}\n{channel}\n"
        );
        let (_, path) = tempfile::NamedTempFile::new_in(self.folder.path()).unwrap().keep().unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn client(&self) -> Client {
        self.client_at(self.port, &KEY, "")
    }

    /// A client whose results are never cut, for tests of the daemon's own limits.
    pub fn unlimited_client(&self, port: u16) -> Client {
        self.client_at(port, &KEY, "[server]\nmax_result_chars = 0")
    }

    pub fn client_at(&self, port: u16, key: &SecretKey, channel: &str) -> Client {
        Client::with_config(&self.config(port, &format!("key = '{}'\n{channel}", key.reveal())))
    }
}

/// The host's own link, for methods that are no tool.
pub fn with_link<T>(amiga: &Amiga, key: &SecretKey, work: impl AsyncFnOnce(&DaemonLink) -> T) -> T {
    let endpoint = format!("127.0.0.1:{}", amiga.port);
    let channel =
        DaemonChannel { endpoint, key: Some(key.clone()), clear_bulk: Some(true), timeout: TIMEOUT, via: None };
    tokio::runtime::Runtime::new().unwrap().block_on(async { work(&DaemonLink::new(channel).unwrap()).await })
}

/// Every file below a folder, with its content.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let of_entry = |path: PathBuf| match path.is_dir() {
        true => contents(&path).into_iter().chain([(path, Vec::new())]).collect(),
        false => vec![(path.clone(), fs::read(path).unwrap())],
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| of_entry(entry.unwrap().path())).collect()
}

impl Drop for Amiga {
    fn drop(&mut self) {
        if self.daemon.is_some() && !thread::panicking() {
            self.stop();
        }
    }
}

/// The value of `name=value` in a line of debug output.
pub fn field<'a>(line: &'a str, name: &str) -> &'a str {
    line.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).unwrap()
}

/// Bytes that do not pack.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Waits until something has come true.
pub fn eventually(what: &str, mut is_true: impl FnMut() -> bool) {
    const PAUSE: Duration = Duration::from_millis(10);
    let mut tries = 0..TIMEOUT.as_millis() / PAUSE.as_millis();
    assert!(
        tries.any(|_| is_true() || {
            thread::sleep(PAUSE);
            false
        }),
        "it never happened that {what}"
    );
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A file that `cargo xtask test` makes.
#[cfg(feature = "powerpc-tests")]
pub fn built(path: &str) -> PathBuf {
    let path = workspace().join("target").join(path);
    assert!(path.exists(), "{} is missing; run `cargo xtask test`", path.display());
    path
}
