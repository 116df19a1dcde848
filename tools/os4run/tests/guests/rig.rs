//! A machine in a temporary folder, and runs of os4run on it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Only keeps a broken run from hanging the suite.
pub const TIMEOUT: Duration = Duration::from_secs(120);
pub const VIOLATION: i32 = 121;

pub fn guest(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/amigaos/guests").join(name);
    assert!(path.exists(), "{} is missing: run `cargo xtask guests`", path.display());
    path
}

pub struct Rig(TempDir);

impl Rig {
    /// A machine with the test programs in `C:`.
    pub fn new() -> Self {
        let rig = Self(TempDir::new().unwrap());
        fs::create_dir_all(rig.path("System/C")).unwrap();
        for name in ["cat", "exitcode", "fault", "hello", "hog", "misbehave", "spin", "whoami"] {
            fs::copy(guest(name), rig.path("System/C").join(name)).unwrap();
        }
        rig
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// `flags` is split at spaces.
    pub fn start(&self, flags: &str, program: &Path, arguments: &[&str]) -> Running {
        let flags: Vec<&str> = flags.split_whitespace().collect();
        self.start_system(&[&flags, &[program.to_str().unwrap()][..], arguments].concat())
    }

    pub fn start_system(&self, arguments: &[&str]) -> Running {
        let mut command = Command::new(env!("CARGO_BIN_EXE_os4run"));
        command.current_dir(&self.0).args(["--root", "."]).args(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Running { out: lines(child.stdout.take().unwrap()), err: lines(child.stderr.take().unwrap()), child }
    }

    pub fn run(&self, flags: &str, program: &str, arguments: &[&str]) -> Finished {
        self.start(flags, &guest(program), arguments).finish()
    }

    /// Starts `exercise`, whose arguments are passed on without quotes.
    pub fn exercise(&self, flags: &str, line: &str) -> Running {
        self.start(flags, &guest("exercise"), &line.split(' ').collect::<Vec<_>>())
    }
}

fn lines(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = channel();
    let lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
    std::thread::spawn(move || {
        lines.map(|line| amiga_model::from_latin1(&line)).try_for_each(|line| sender.send(line))
    });
    receiver
}

fn next_line(stream: &Receiver<String>) -> Option<String> {
    let line = stream.recv_timeout(TIMEOUT);
    assert_ne!(line, Err(RecvTimeoutError::Timeout), "os4run hangs");
    line.ok()
}

pub struct Running {
    child: Child,
    out: Receiver<String>,
    err: Receiver<String>,
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Running {
    pub fn line(&self) -> String {
        next_line(&self.out).unwrap_or_else(|| panic!("no more output: {:?}", self.err.iter().collect::<Vec<_>>()))
    }

    pub fn debug_line(&self) -> String {
        next_line(&self.err).expect("no more debug output")
    }

    pub fn input(mut self, text: &str) -> Self {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
        self
    }

    pub fn interrupt(self) -> Self {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self
    }

    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        let rest = |stream| std::iter::from_fn(|| next_line(stream)).take(10_000).map(|line| line + "\n").collect();
        let (out, err) = (rest(&self.out), rest(&self.err));
        Finished { code: self.child.wait().unwrap().code().unwrap_or(-1), out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Finished {
    /// The output of a run that must have gone well.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!((self.code, &self.err[..]), (0, ""), "{}", self.out);
        self.out
    }

    #[track_caller]
    pub fn assert_reports(&self, code: i32, text: &str) {
        assert!(self.code == code && self.err.contains(text), "expected {code} and {text:?}, got {self:#?}");
    }
}
