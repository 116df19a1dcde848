//! Starting and stopping a machine, its volumes, assigns and variables.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use crate::board::{BoardModel, BoardSetup};
use crate::config::{self, MachineConfig, RexxInstallation};
use crate::handlers::Handlers;
use crate::handles::{HeldObject, OpenHandle};
use crate::index::NameIndex;
use crate::kernel::Kernel;
use crate::mounting::{STATE_FOLDER, mount_volumes, prepare_volumes};
use crate::place::ObjectLocation;
use crate::volume::MountedVolume;
use crate::{
    FileHandle, FileSystemKind, IoErr, Lock, MachineIdentity, Result, VolumeInfo, from_latin1, names, same_name,
};

const MAX_VARIABLE_SIZE: u64 = 1 << 20;
const STANDARD_ASSIGNS: [(&str, &[&str]); 9] = [
    ("SYS", &["DH0:"]),
    ("C", &["DH0:C"]),
    ("DEVS", &["DH0:Devs"]),
    ("ENVARC", &["DH0:Prefs/Env-Archive"]),
    ("FONTS", &["DH0:Fonts"]),
    ("L", &["DH0:L"]),
    ("LIBS", &["DH0:Libs", "DH0:Classes"]),
    ("S", &["DH0:S"]),
    ("T", &["RAM:T"]),
];

/// How a machine is started.
#[derive(Clone, Copy, Debug, Default)]
pub struct MachineOptions {
    /// Whether a power cut, or the death of this process, loses what was not flushed.
    pub lose_unflushed: bool,
    /// The size of the memory in bytes. It overrides `machine.toml`.
    pub memory: Option<u64>,
    /// The board. It overrides `machine.toml`.
    pub board: Option<BoardModel>,
    /// Whether `RAM:` keeps what it held, as if the machine had been on since its last use.
    pub keep_ram: bool,
}

/// What a power cut does to changes that were not flushed. Both happen on real disks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unflushed {
    /// All are lost.
    Lose,
    /// All had reached the disk.
    Keep,
}

/// An assign.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssignInfo {
    /// Its name, without the colon.
    pub name: Vec<u8>,
    /// The full paths that it stands for, in the order in which they are searched.
    pub targets: Vec<Vec<u8>>,
}

/// How the TCP/IP stack is being used.
#[derive(Clone, Copy, Debug, Default)]
pub struct StackUse {
    /// The open count of its library.
    pub openers: usize,
    /// Whether the programs that have it open must be notified of a shutdown. `NetShutdown` sets this, and the driver
    /// clears it when it has notified them.
    pub shutdown_requested: bool,
}

/// What `Status` shows of a shell.
#[derive(Clone)]
pub(crate) struct ShellStatus {
    /// The command in progress, as it was typed.
    pub command: Option<Vec<u8>>,
    pub stack: u32,
}

/// One Amiga. Dropping it shuts it down cleanly, which flushes its disks.
pub struct MachineModel {
    pub(crate) volumes: Vec<MountedVolume>,
    /// The name of each assign, and its targets in search order.
    pub(crate) assigns: Vec<(Vec<u8>, Vec<ObjectLocation>)>,
    pub(crate) locks: HashMap<Lock, HeldObject>,
    pub(crate) files: HashMap<FileHandle, OpenHandle>,
    pub(crate) handlers: Handlers,
    pub(crate) index: NameIndex,
    /// The text of the latest requester that an operation would have opened.
    pub(crate) requester: Option<String>,
    /// The volume name of the image in each unit of diskimage.device.
    pub(crate) disc_images: HashMap<i32, Vec<u8>>,
    /// The disc drives: the index of each in `volumes`, and its unit of diskimage.device. A drive without a disc has an
    /// empty volume name.
    pub(crate) drives: Vec<(usize, i32)>,
    /// The empty folder that stands for a disc's files.
    pub(crate) empty_disc_folder: std::path::PathBuf,
    /// The shells that have not ended, by process number.
    pub(crate) shells: BTreeMap<i32, ShellStatus>,
    /// The state of the TCP/IP stack, if the driver keeps it up to date.
    pub stack: Option<StackUse>,
    last_handle: u64,
    identity: MachineIdentity,
    hardware: BoardSetup,
    kernel: Kernel,
    rexx: RexxInstallation,
    started: Instant,
    /// A planned power cut: the number of disk operations until it, and what it does to unflushed changes.
    planned_cut: Option<(u64, Unflushed)>,
    powered: bool,
    /// A file on which this holds a shared lock while it runs, so that another instance can detect it.
    running: fs::File,
}

impl MachineModel {
    /// The names of the devices that are not file systems, without their colons.
    pub const HANDLERS: [&[u8]; 3] = [b"NIL", b"PIPE", b"SER"];

    /// Starts the machine whose volumes are in `root`, creating what is missing.
    ///
    /// If one is running there already, this one joins it: `RAM:` is left as it is, and its own changes are final.
    /// The two share files, but not locks or assigns.
    pub fn start(root: &Path, options: MachineOptions) -> io::Result<Self> {
        let state = root.join(STATE_FOLDER);
        fs::create_dir_all(&state)?;
        // Only one instance at a time may be starting.
        let starting = fs::File::create(state.join("starting"))?;
        starting.lock()?;
        let running = fs::File::create(state.join("running"))?;
        let is_only_instance = running.try_lock().is_ok();
        if is_only_instance {
            running.unlock()?;
        }
        running.lock_shared()?;

        let config = MachineConfig::load(root)?;
        let mut identity = config.identity();
        identity.memory = options.memory.unwrap_or(identity.memory);
        let hardware = config.hardware(options.board)?;
        let mut volumes = mount_volumes(root, &config, identity.memory, is_only_instance)?;
        if is_only_instance {
            for volume in &mut volumes {
                volume.disk.lose_unflushed()?;
                if !options.lose_unflushed {
                    volume.disk.stop_recording()?;
                }
            }
            prepare_volumes(root, options.keep_ram)?;
        }

        let mut machine = Self {
            volumes,
            assigns: Vec::new(),
            locks: HashMap::new(),
            files: HashMap::new(),
            handlers: Handlers::default(),
            index: NameIndex::default(),
            requester: None,
            disc_images: HashMap::new(),
            drives: Vec::new(),
            empty_disc_folder: state.join("disc"),
            shells: BTreeMap::new(),
            stack: None,
            last_handle: 0,
            identity,
            kernel: config.kernel(hardware.board),
            hardware,
            rexx: config.rexx,
            started: Instant::now(),
            planned_cut: None,
            powered: true,
            running,
        };
        machine.make_assigns(&config)?;
        if is_only_instance {
            machine.set_configured_variables(&config)?;
        }
        Ok(machine)
    }

    /// The IANA number of the system's character set, or 0 for Latin-1. The variable `Charset` stands in for the
    /// Locale preferences, so that a test can change them.
    pub fn code_set(&mut self) -> u32 {
        let name = self.variable(b"Charset").unwrap_or_default();
        crate::charset::number_of(&crate::from_latin1(name.trim_ascii())).unwrap_or(0)
    }

    /// Versions and memory size.
    pub fn identity(&self) -> &MachineIdentity {
        &self.identity
    }

    /// The board and what is on it.
    pub fn hardware(&self) -> &BoardSetup {
        &self.hardware
    }

    /// Which parts of ARexx it has.
    pub fn rexx(&self) -> RexxInstallation {
        self.rexx
    }

    /// Alerts, debug output, and the system's tasks and memory.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Mutable access to [`Self::kernel`].
    pub fn kernel_mut(&mut self) -> &mut Kernel {
        &mut self.kernel
    }

    /// The time since the start.
    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    /// The mounted volumes.
    pub fn volumes(&mut self) -> Vec<VolumeInfo> {
        let is_listed =
            |volume: &&mut MountedVolume| !volume.name.is_empty() && volume.file_system != FileSystemKind::Env;
        self.volumes.iter_mut().filter(is_listed).map(MountedVolume::info).collect()
    }

    /// The volume that `path` is on. The object itself need not exist.
    pub fn volume(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<VolumeInfo> {
        let volume = self.volume_of(dir, path)?;
        Ok(self.volumes[volume].info())
    }

    /// Makes final all changes to the volume that `path` is on.
    pub fn flush(&mut self, dir: Option<Lock>, path: &[u8]) -> Result<()> {
        let volume = self.volume_of(dir, path)?;
        if let Some(error) = self.volumes[volume].flush_error {
            return Err(IoErr(error));
        }
        self.count_disk_operation(volume)?;
        Ok(self.volumes[volume].disk.flush()?)
    }

    /// Cuts the power. From then on every change fails with [`IoErr::NO_DISK`].
    pub fn cut_power(&mut self, unflushed: Unflushed) -> io::Result<()> {
        self.powered = false;
        self.volumes.iter_mut().try_for_each(|volume| match unflushed {
            Unflushed::Lose => volume.disk.lose_unflushed(),
            Unflushed::Keep => volume.disk.flush(),
        })
    }

    /// `ColdReboot`: loses what was not flushed, and stops. The machine comes back with the next [`Self::start`].
    pub fn cold_reboot(&mut self) -> io::Result<()> {
        self.cut_power(Unflushed::Lose)
    }

    /// Plans a power cut just before the `nth` operation from now, counted from 1, that changes or flushes a disk.
    /// `RAM:` does not count as a disk.
    pub fn cut_power_at(&mut self, nth: u64, unflushed: Unflushed) {
        self.planned_cut = Some((nth, unflushed));
    }

    /// False once the power has been cut.
    pub fn has_power(&self) -> bool {
        self.powered
    }

    /// Takes the text of the requester that an operation since the last call would have opened, if its process allowed
    /// requesters.
    pub fn take_requester(&mut self) -> Option<String> {
        self.requester.take()
    }

    /// The assigns.
    pub fn assigns(&self) -> Vec<AssignInfo> {
        let describe = |(name, places): &(Vec<u8>, Vec<ObjectLocation>)| AssignInfo {
            name: name.clone(),
            targets: places.iter().map(|place| self.full_name(place)).collect(),
        };
        self.assigns.iter().map(describe).collect()
    }

    /// Points the assign `name` (no colon) at `target`, or with `add` makes that one more of its targets.
    pub fn assign(&mut self, dir: Option<Lock>, name: &[u8], target: &[u8], add: bool) -> Result<()> {
        if !names::is_valid(name) {
            return Err(IoErr::INVALID_COMPONENT_NAME);
        }
        if self.volume_named(name).is_some() || Self::HANDLERS.iter().any(|handler| same_name(handler, name)) {
            return Err(IoErr::OBJECT_EXISTS);
        }
        let place = self.find(dir, target, true)?;
        match self.assigns.iter_mut().find(|(known, _)| same_name(known, name)) {
            Some((_, places)) if add => places.push(place),
            Some((_, places)) => *places = vec![place],
            None => self.assigns.push((name.to_vec(), vec![place])),
        }
        Ok(())
    }

    /// Removes the assign `name` (no colon).
    pub fn unassign(&mut self, name: &[u8]) -> Result<()> {
        let at = self.assigns.iter().position(|(known, _)| same_name(known, name));
        self.assigns.remove(at.ok_or(IoErr::OBJECT_NOT_FOUND)?);
        Ok(())
    }

    /// Reads a global variable.
    pub fn variable(&mut self, name: &[u8]) -> Result<Vec<u8>> {
        self.read_file(None, &[b"ENV:", name].concat(), MAX_VARIABLE_SIZE)
    }

    /// Sets a global variable or, given `None`, deletes it. With `save`, `ENVARC:` is changed too.
    pub fn set_variable(&mut self, name: &[u8], value: Option<&[u8]>, save: bool) -> Result<()> {
        if name.split(|&byte| byte == b'/').any(|part| !names::is_valid(part)) {
            return Err(IoErr::INVALID_COMPONENT_NAME);
        }
        let prefixes: &[&[u8]] = if save { &[b"ENV:", b"ENVARC:"] } else { &[b"ENV:"] };
        for &prefix in prefixes {
            let path = [prefix, name].concat();
            match value {
                Some(value) => {
                    self.create_parents(None, &path)?;
                    self.write_file(None, &path, value)?;
                }
                None => self.delete(None, &path)?,
            }
        }
        Ok(())
    }

    pub(crate) fn next_handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    /// Checks that `volume` can be changed. Each operation that changes a volume calls this once, beforehand.
    pub(crate) fn begin_change(&mut self, volume: usize) -> Result<()> {
        if self.volumes[volume].write_protected {
            self.requester = Some(format!("Volume {} is write protected", from_latin1(&self.volumes[volume].name)));
            return Err(IoErr::DISK_WRITE_PROTECTED);
        }
        self.count_disk_operation(volume)
    }

    /// Counts an operation towards a planned power cut. Fails if the power is off.
    fn count_disk_operation(&mut self, volume: usize) -> Result<()> {
        if !self.volumes[volume].file_system.is_in_memory() {
            match self.planned_cut.take() {
                Some((0 | 1, unflushed)) => self.cut_power(unflushed)?,
                Some((nth, unflushed)) => self.planned_cut = Some((nth - 1, unflushed)),
                None => {}
            }
        }
        if self.powered { Ok(()) } else { Err(IoErr::NO_DISK) }
    }

    /// Sets the variables that hold the host name and the character set from `machine.toml`.
    fn set_configured_variables(&mut self, config: &MachineConfig) -> io::Result<()> {
        if let Some(name) = &config.host_name {
            self.set_variable(b"HOSTNAME", Some(&config::latin1(name)?), false).map_err(config::config_error)?;
        }
        if let Some(name) = &config.charset {
            if crate::charset::number_of(name).is_none() {
                return Err(config::config_error(format!("there is no charset \"{name}\"")));
            }
            self.set_variable(b"Charset", Some(name.as_bytes()), false).map_err(config::config_error)?;
        }
        Ok(())
    }

    /// Makes the standard assigns, and then those from `machine.toml`.
    fn make_assigns(&mut self, config: &MachineConfig) -> io::Result<()> {
        for (name, targets) in STANDARD_ASSIGNS {
            for target in targets {
                // As on a real Amiga, if someone has removed a drawer then only its assign is missing.
                self.assign(None, name.as_bytes(), target.as_bytes(), true).ok();
            }
        }
        for (name, targets) in &config.assigns {
            for (at, target) in targets.iter().enumerate() {
                self.assign(None, &config::latin1(name)?, &config::latin1(target)?, at > 0).map_err(|error| {
                    config::config_error(format!("cannot assign \"{name}\" to \"{target}\": {error}"))
                })?;
            }
        }
        Ok(())
    }
}

impl Drop for MachineModel {
    fn drop(&mut self) {
        for volume in &mut self.volumes {
            // A failure leaves the undo record, and so counts as a power cut.
            volume.disk.flush().ok();
        }
        // Closing is not enough, since a child that another thread is just starting shares the open file.
        self.running.unlock().ok();
    }
}
