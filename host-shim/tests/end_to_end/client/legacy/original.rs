//! The stand-in for the original's daemon, as a process with a host that drives it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::rig::{Client, INPUT_UNLOCKED, Setup};

pub const VERSIONS: [&str; 6] = ["1.2", "1.3", "2.0", "2.3", "2.4", "2.5"];

pub struct Original {
    process: Child,
    pub port: u16,
    pub setup: Setup,
}

impl Original {
    pub fn start(version: &str, flags: &[&str]) -> (Self, Client) {
        let (setup, mut python) = (Setup::new(""), super::python("old_daemon"));
        fs::create_dir(setup.folder.path().join("root")).unwrap();
        python.args(["--version", version]).args(flags).arg("--root").arg(setup.folder.path().join("root"));
        let (mut process, mut line) =
            (python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let port = line.trim().strip_prefix("port ").unwrap().parse().unwrap();
        let setup = setup.keyless("amiga", port, "").with(INPUT_UNLOCKED);
        let client = setup.client();
        (Self { process, port, setup }, client)
    }

    pub fn disk(&self, path: &str) -> PathBuf {
        self.setup.folder.path().join("root").join(path)
    }

    pub fn local(&self, name: &str) -> PathBuf {
        self.setup.folder.path().join(name)
    }

    pub fn arm(&self, fault: &str) {
        fs::write(self.disk("fault"), fault).unwrap();
    }

    /// The parameters of each request for this method so far.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        let calls = self.log().into_iter();
        calls.filter(|call| call["method"] == method).map(|mut call| call["params"].take()).collect()
    }

    /// The methods that are called during `work`, with spaces between them.
    pub fn methods_during(&self, work: impl FnOnce()) -> String {
        let before = self.log().len();
        work();
        let methods: Vec<_> = self.log()[before..].iter().map(|call| call["method"].to_string()).collect();
        methods.join(" ").replace('"', "")
    }

    fn log(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.disk("calls.ndjson")).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Original {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
