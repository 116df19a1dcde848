//! The optional `machine.toml` in a machine's root.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs, io};

use serde::Deserialize;

use crate::FileSystemKind;
use crate::board::{BoardModel, BoardSetup};
use crate::kernel::{Kernel, LoadedModule, NO_ALERT};

/// A version and revision, such as 54.57.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct VersionNumber {
    /// The part before the dot.
    pub version: u16,
    /// The part after it.
    pub revision: u16,
}

impl TryFrom<String> for VersionNumber {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.split_once('.')
            .and_then(|(version, revision)| {
                Some(Self { version: version.parse().ok()?, revision: revision.parse().ok()? })
            })
            .ok_or("write a version as two numbers with a dot, such as \"54.57\"")
    }
}

impl fmt::Display for VersionNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.version, self.revision)
    }
}

/// The machine's versions, its memory size, and two quirks that tests can turn on.
#[derive(Clone, Debug)]
pub struct MachineIdentity {
    /// Whether the name server never answers, so that `gethostname` waits for ever for its reverse query.
    pub name_server_silent: bool,
    /// The time from a fatal trap until the task's state shows it. With a delay there is no alert.
    pub crash_delay: std::time::Duration,
    /// The size of the memory in bytes.
    pub memory: u64,
    /// The version of exec.library.
    pub kickstart: VersionNumber,
    /// The version of version.library.
    pub workbench: VersionNumber,
    /// The version of dos.library.
    pub dos: VersionNumber,
}

/// Which parts of ARexx a machine has: `[rexx]` in `machine.toml`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RexxInstallation {
    /// Whether rexxsyslib.library can be opened.
    pub library: bool,
    /// Whether RexxMast has been started.
    pub(crate) mast: bool,
    /// Whether the [`crate::rexx::APPLICATIONS`] are running.
    pub applications: bool,
}

impl Default for RexxInstallation {
    fn default() -> Self {
        Self { library: true, mast: true, applications: false }
    }
}

/// The schema of `machine.toml`. `docs/internals/os4run.md` describes each key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MachineConfig {
    pub host_name: Option<String>,
    pub charset: Option<String>,
    name_server_silent: bool,
    crash_delay_ms: u32,
    pub file_system: FileSystemKind,
    memory_mib: Option<u32>,
    kickstart: Option<VersionNumber>,
    workbench: Option<VersionNumber>,
    dos: Option<VersionNumber>,
    board: BoardModel,
    missing_resources: Vec<String>,
    mcu_silent: bool,
    last_alert: Option<[u32; 4]>,
    debug_output: DebugOutput,
    /// The open count of each library or device that was loaded from disk, by name.
    loaded: BTreeMap<String, u16>,
    pub rexx: RexxInstallation,
    pub volumes: BTreeMap<String, VolumeConfig>,
    pub assigns: BTreeMap<String, Vec<String>>,
}

/// Where the kernel's debug output goes.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum DebugOutput {
    /// To the debug buffer.
    #[default]
    Buffer,
    /// To the debug buffer, which is already full at the start.
    Full,
    /// To the serial port only.
    Serial,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct VolumeConfig {
    pub capacity: Option<u64>,
    pub write_protected: bool,
    pub flush_error: Option<i32>,
    pub file_system: Option<FileSystemKind>,
    pub largest_file: Option<u64>,
    pub hides_limits: bool,
}

impl MachineConfig {
    pub fn load(root: &Path) -> io::Result<Self> {
        match fs::read_to_string(root.join("machine.toml")) {
            Ok(text) => toml::from_str(&text).map_err(config_error),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(config_error(error)),
        }
    }

    /// The configured hardware. `board` overrides the board in the file.
    pub fn hardware(&self, board: Option<BoardModel>) -> io::Result<BoardSetup> {
        let exists = |name: &str| BoardModel::ALL.iter().any(|board| board.resources().contains(&name));
        if let Some(name) = self.missing_resources.iter().find(|name| !exists(name)) {
            return Err(config_error(format!("no board has a resource \"{name}\"")));
        }
        let board = board.unwrap_or(self.board);
        let mut resources = board.resources().to_vec();
        resources.retain(|name| !self.missing_resources.iter().any(|missing| missing == name));
        Ok(BoardSetup { board, resources, mcu_silent: self.mcu_silent })
    }

    /// The state of the kernel at the start.
    pub fn kernel(&self, board: BoardModel) -> Kernel {
        let mut kernel = Kernel::new(board);
        kernel.last_alert = self.last_alert.unwrap_or(NO_ALERT);
        for ((name, &open_count), id) in self.loaded.iter().zip(1..) {
            kernel.loaded.push(LoadedModule { id, name: name.clone(), open_count });
        }
        match self.debug_output {
            DebugOutput::Buffer => {}
            DebugOutput::Full => kernel.flood_debug_buffer(),
            DebugOutput::Serial => kernel.serial_only = true,
        }
        kernel
    }

    pub fn identity(&self) -> MachineIdentity {
        MachineIdentity {
            name_server_silent: self.name_server_silent,
            crash_delay: std::time::Duration::from_millis(self.crash_delay_ms.into()),
            memory: u64::from(self.memory_mib.unwrap_or(512)) << 20,
            kickstart: self.kickstart.unwrap_or(VersionNumber { version: 54, revision: 57 }),
            workbench: self.workbench.unwrap_or(VersionNumber { version: 53, revision: 18 }),
            dos: self.dos.unwrap_or(VersionNumber { version: 54, revision: 120 }),
        }
    }
}

/// Encodes text from `machine.toml` as Latin-1.
pub(crate) fn latin1(text: &str) -> io::Result<Vec<u8>> {
    crate::to_latin1(text).ok_or_else(|| config_error(format!("write \"{text}\" with Latin-1 characters only")))
}

pub(crate) fn config_error(what: impl fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("machine.toml: {what}"))
}
