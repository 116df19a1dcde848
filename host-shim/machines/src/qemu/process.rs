//! Starting, checking and ending QEMU's process.
//!
//! A process id can be reused, so QEMU counts as alive for as long as it holds the file that takes its output.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io, thread};

use fleet_client::config::HostSettings;
use protocol::{Error, ErrorCode, Result};

use super::paths::{absolute, file_error};

const INSTALL_ADVICE: &str = "Install QEMU (`sudo apt-get install qemu-system-ppc qemu-utils`, `brew install qemu`), \
                              or name its qemu-system-ppc as qemu_binary under [paths] in the config";

/// A QEMU that this process has started.
#[derive(Clone)]
pub struct QemuProcess {
    pub pid: u32,
    /// Set when it ends: to its exit code, or to `None` if a signal ended it.
    pub exit: Arc<OnceLock<Option<i32>>>,
}

/// The emulator: the one in the config, or else the one on the search path.
pub fn emulator(settings: &HostSettings) -> PathBuf {
    match &settings.qemu_binary {
        Some(path) if path.components().count() > 1 => absolute(path).into(),
        Some(name) => name.clone(),
        None => "qemu-system-ppc".into(),
    }
}

/// `qemu-img`: the one beside the emulator, or else the one on the search path.
pub fn image_tool(settings: &HostSettings) -> PathBuf {
    let beside = emulator(settings).with_file_name(format!("qemu-img{}", env::consts::EXE_SUFFIX));
    if beside.is_absolute() && beside.is_file() { beside } else { "qemu-img".into() }
}

fn not_started(program: &Path, error: &io::Error) -> Error {
    file_error("run", program, error).hint(INSTALL_ADVICE)
}

/// Runs one of QEMU's programs to its end, and returns what it printed.
pub async fn output_of(program: &Path, arguments: &[&str], limit: Duration) -> Result<String> {
    let mut command = tokio::process::Command::new(program);
    let running = command.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let failed = |problem: &str| Error::new(ErrorCode::FAILED, format!("{} {problem}", program.display()));
    let output = tokio::time::timeout(limit, running).await;
    let output = output.map_err(|_| failed(&format!("did not end within {} s", limit.as_secs())))?;
    let output = output.map_err(|error| not_started(program, &error))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(failed(&format!("failed: {}", String::from_utf8_lossy(&output.stderr).trim()))),
    }
}

/// Starts QEMU in `folder`, detached so that it survives a CTRL-C and our exit. What it prints goes to `output`.
pub fn spawn(binary: &Path, folder: &Path, arguments: &[String], output: &Path) -> Result<QemuProcess> {
    let open = || {
        let _ = fs::remove_file(output);
        let file = File::create(output)?;
        #[cfg(unix)]
        file.lock()?;
        Ok((file.try_clone()?, file))
    };
    let (stdout, stderr) = open().map_err(|error| file_error("write", output, &error))?;
    let mut command = Command::new(binary);
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).stdout(stdout).stderr(stderr);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    {
        const DETACHED_PROCESS: u32 = 0x8;
        std::os::windows::process::CommandExt::creation_flags(&mut command, DETACHED_PROCESS);
    }
    let mut process = command.spawn().map_err(|error| not_started(binary, &error))?;
    let child = QemuProcess { pid: process.id(), exit: Arc::default() };
    let exit = child.exit.clone();
    thread::spawn(move || exit.set(process.wait().ok().and_then(|status| status.code())));
    Ok(child)
}

/// Whether QEMU still holds the lock on its output file, which it inherited from [`spawn`].
#[cfg(unix)]
pub fn is_alive(output: &Path) -> bool {
    File::open(output).is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

/// Whether QEMU still has its output file open. Locks are not inherited on Windows, but opening the file without
/// sharing write access fails while a writer has it.
#[cfg(windows)]
pub fn is_alive(output: &Path) -> bool {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_SHARE_READ: u32 = 1;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    let opened = File::options().read(true).share_mode(FILE_SHARE_READ).open(output);
    opened.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION))
}

/// Terminates or kills QEMU's whole process group, since `qemu_binary` may be a wrapper script.
#[cfg(unix)]
pub fn end(pid: u32, by_force: bool) {
    use rustix::process::{Pid, Signal, kill_process_group};
    let signals: &[Signal] = if by_force { &[Signal::KILL] } else { &[Signal::TERM, Signal::CONT] };
    if let Some(group) = i32::try_from(pid).ok().filter(|pid| *pid > 1).and_then(Pid::from_raw) {
        for signal in signals {
            let _ = kill_process_group(group, *signal);
        }
    }
}

#[cfg(windows)]
pub fn end(pid: u32, by_force: bool) {
    let mut command = Command::new("taskkill");
    let _ = command.args(["/T", "/PID", &pid.to_string()]).args(by_force.then_some("/F")).output();
}

/// The command line of a process, on a system that has Linux's `/proc`.
pub fn command_line(pid: u32) -> Option<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).ok().filter(|bytes| !bytes.is_empty())?;
    Some(String::from_utf8_lossy(&bytes).into())
}
