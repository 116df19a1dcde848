//! Mounting an ISO image through diskimage.device, in the one order and with the pauses that are known to work.

use alloc::format;
use alloc::string::{String, ToString};

use amiga_media::MediaFormat;
use protocol::messages::exec::JobState;
use protocol::messages::installer::{MountIso, Mounted, UnmountIso, Unmounted};
use protocol::shell::push_word;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::Explain;
use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::base::text;
use crate::platform::{DosListKind, Files};
use crate::runtime::dispatch::{Later, chain};
use crate::runtime::files;
use crate::runtime::worker::{Awaited, Context};
use crate::services::exec::short_command::run_short;
use crate::services::fs::access;
use crate::services::fs::medium::OpenMedium;

const MOUNT_DISK_IMAGE: &str = "C:MountDiskImage";
const DISK_IMAGE_DEVICE: &str = "DEVS:diskimage.device";
const CD_FILE_SYSTEM: &str = "L:CDFileSystem";
/// The drawer for our mountfiles. In DEVS:DOSDrivers they would be mounted at every boot.
const MOUNTFILES: &[u8] = b"T:MCPd-DOSDrivers";
const MOUNTFILE: &str = "FileSystem = L:CDFileSystem\nDevice = diskimage.device\nFlags = 0\nBlocksPerTrack = 351000\n\
    BlockSize = 2048\nDosType = 0x43643031\nMask = 0x7ffffffe\nMaxTransfer = 0x1000000\nReserved = 0\nInterleave = 0\n\
    LowCyl = 0\nHighCyl = 0\nSurfaces = 1\nStackSize = 3000\nBuffers = 64\nBufMemType = 1\nBootPri = 2\nGlobVec = -1\n\
    Mount = 1\nPriority = 10\n";
const COMMAND_TIMEOUT_MS: u64 = 15_000;
const EJECT_TIMEOUT_MS: u64 = 5000;
const POLL_INTERVAL_MS: u64 = 1000;
const AFTER_INSERTING_MS: u64 = 2000;
const MAX_WAIT_S: u64 = 600;
const MAX_DEVICE_NAME_BYTES: usize = 30;

/// The steps of mounting an image, in order.
enum MountStep {
    /// Empty the unit, since inserting into a full one can act as an eject.
    Eject,
    /// Wait for the old disc to go, and then insert the image.
    Insert { deadline_ms: u64 },
    /// Mount the DOS device, unless it is mounted.
    Mount,
    /// Poll until the disc's volume appears.
    AwaitVolume { deadline_ms: u64 },
    /// Check that the volume is still there, and reply.
    Reply,
}

/// A mount in progress.
struct Mounting {
    request: MountIso,
    device: Path,
    /// The command that inserts the image.
    insert: String,
    started_ms: u64,
    /// The name of the volume, once it has appeared.
    detected: Option<String>,
}

pub fn unmount_iso(context: &mut Context<'_>, UnmountIso { unit, timeout_s }: UnmountIso) -> Result<Later<Unmounted>> {
    check_range("timeout_s", timeout_s.0.div_ceil(1000), 0..=MAX_WAIT_S)?;
    require_files(context.os, &[MOUNT_DISK_IMAGE, DISK_IMAGE_DEVICE])?;
    let ejected = run(context, for_unit(unit, "EJECT"), timeout_s.0);
    chain(context, ejected, move |_, output| Ok(Later::Now(Unmounted { unit, output: output? })))
}

pub fn mount_iso(context: &mut Context<'_>, mut request: MountIso) -> Result<Later<Mounted>> {
    let os = context.os;
    check_range("timeout_s", request.timeout_s.0.div_ceil(1000), 0..=MAX_WAIT_S)?;
    check_range("settle_s", request.settle_s.0.div_ceil(1000), 0..=MAX_WAIT_S)?;
    request.expected_volume = request.expected_volume.as_deref().and_then(with_colon);
    request.dos_device = with_colon(&request.dos_device).unwrap_or_default();
    let name = request.dos_device.trim_end_matches(':');
    let is_name = (1..=MAX_DEVICE_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let device = Path::from_bytes(request.dos_device.as_bytes());
    if !is_name || os.is_file_system(&device) == Ok(false) {
        return Err(Error::invalid("dos_device", format!("{name:?} cannot be a disc's device"))
            .hint(format!("Give a new name of up to {MAX_DEVICE_NAME_BYTES} letters and digits, such as COMBI:")));
    }
    require_files(os, &[MOUNT_DISK_IMAGE, DISK_IMAGE_DEVICE, CD_FILE_SYSTEM])?;
    let image = access::admit(os, "iso_path", &request.iso_path)?;
    if OpenMedium::open_detecting_format(os, &image)?.format != MediaFormat::Iso {
        return Err(Error::invalid("iso_path", format!("{image} is not an ISO 9660 image"))
            .hint("Unpack an .iso.lha with installer_apply_lha first"));
    }
    let mut insert = for_unit(request.unit, "INSERT=");
    push_word(&mut insert, &image.to_string()).map_err(|error| error.about("iso_path").hint("Rename the image"))?;
    Mounting { request, device, insert, started_ms: os.uptime_ms(), detected: None }.run_step(context, MountStep::Eject)
}

impl Mounting {
    /// Runs one step, and schedules the next one after a pause.
    fn run_step(mut self, context: &mut Context<'_>, step: MountStep) -> Result<Later<Mounted>> {
        context.check_abort()?;
        let (os, now_ms) = (context.os, context.os.uptime_ms());
        let volume = || os.examine(&self.device).ok().map(|root| text::decode(&root.name) + ":");
        // Each step yields a command to run, if any, the pause after it, and the next step.
        let (command, pause_ms, next) = match step {
            MountStep::Eject => {
                let next = MountStep::Insert { deadline_ms: now_ms + EJECT_TIMEOUT_MS };
                (Some(for_unit(self.request.unit, "EJECT")), POLL_INTERVAL_MS, next)
            }
            MountStep::Insert { deadline_ms } => match volume() {
                None => (Some(self.insert.clone()), AFTER_INSERTING_MS, MountStep::Mount),
                Some(_) if now_ms < deadline_ms => (None, POLL_INTERVAL_MS, step),
                Some(volume) => {
                    let problem = format!("still holds {volume} after unit {} was emptied", self.request.unit);
                    return Err(self.error(
                        ErrorCode::IN_USE,
                        &problem,
                        "Give another dos_device, or the unit that this device uses",
                    ));
                }
            },
            MountStep::Mount => {
                (self.mount(context)?, 0, MountStep::AwaitVolume { deadline_ms: now_ms + self.request.timeout_s.0 })
            }
            MountStep::AwaitVolume { deadline_ms } => match volume() {
                Some(volume) => {
                    self.check_name(&volume)?;
                    self.detected = Some(volume);
                    (None, self.request.settle_s.0, MountStep::Reply)
                }
                None if now_ms < deadline_ms => (None, POLL_INTERVAL_MS, step),
                None => {
                    let problem = format!("shows no disc, though {} was inserted", self.request.iso_path);
                    let hint = "Raise timeout_s; if the device was mounted for another unit, give another dos_device";
                    return Err(self.error(ErrorCode::TIMEOUT, &problem, hint));
                }
            },
            MountStep::Reply => {
                let settled = volume() == self.detected;
                let MountIso { iso_path, dos_device, unit, expected_volume, .. } = self.request;
                return Ok(Later::Now(Mounted {
                    iso_path,
                    dos_device,
                    unit,
                    expected_volume,
                    detected_volume: self.detected,
                    mounted: true,
                    settled,
                    elapsed_s: Millis(now_ms - self.started_ms),
                }));
            }
        };
        let ran = match command {
            Some(command) => run(context, command, COMMAND_TIMEOUT_MS),
            None => Ok(Later::Now(String::new())),
        };
        chain(context, ran, move |_, ran| {
            ran.map(|_| Later::after(Awaited::Time, pause_ms, move |context| self.run_step(context, next)))
        })
    }

    /// Writes a mountfile and returns the command that mounts it. Returns `None` if the device is mounted or being
    /// mounted, since `Mount` would then open a requester and wait for a click.
    fn mount(&self, context: &mut Context<'_>) -> Result<Option<String>> {
        let (os, name) = (context.os, self.request.dos_device.trim_end_matches(':').as_bytes());
        let drawer = Path::from_bytes(MOUNTFILES);
        let mountfile = drawer.join(&name.to_ascii_uppercase());
        let command = format!("Mount {mountfile}");
        context.claim(&mountfile)?;
        let own = command.clone();
        let is_under_way = context.tables(move |tables| tables.jobs.is_running(&own));
        // An empty drive cannot be examined, so look for the device in the DOS list.
        let devices = os.dos_list(DosListKind::Devices).or_cannot("look for", &self.device)?;
        if is_under_way || devices.iter().any(|device| text::same_name(&device.name, name)) {
            return Ok(None);
        }
        files::make_drawers(os, &drawer)?;
        let text = format!("{MOUNTFILE}Unit = {}\n", self.request.unit);
        files::write_scratch(os, &mountfile, text.as_bytes()).or_cannot("write", &mountfile)?;
        Ok(Some(command))
    }

    /// Fails if the caller expects a volume of another name.
    fn check_name(&self, volume: &str) -> Result<()> {
        let Some(expected) = &self.request.expected_volume else { return Ok(()) };
        let [own, wanted] = [volume, expected].map(text::encode_for_display);
        if text::same_name(own.as_bytes(), wanted.as_bytes()) {
            return Ok(());
        }
        let hint = "It stays mounted. Give that name as expected_volume, or an empty one for any";
        Err(self.error(ErrorCode::MISMATCH, &format!("holds the disc {volume} and not {expected}"), hint))
    }

    fn error(&self, code: ErrorCode, problem: &str, hint: &str) -> Error {
        Error::new(code, format!("{} {problem}", self.device)).about(self.device.to_string()).hint(hint)
    }
}

/// The name with exactly one colon at its end, or `None` if it is empty.
fn with_colon(name: &str) -> Option<String> {
    Some(name.trim().trim_end_matches(':')).filter(|name| !name.is_empty()).map(|name| format!("{name}:"))
}

/// The MountDiskImage command for an action on a unit.
fn for_unit(unit: u32, action: &str) -> String {
    format!("{MOUNT_DISK_IMAGE} U={unit} {action}")
}

/// Fails unless all these files exist.
fn require_files(files: &dyn Files, paths: &[&str]) -> Result<()> {
    let mut missing = paths.to_vec();
    missing.retain(|path| files.examine(&Path::from_bytes(path.as_bytes())).is_err());
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::new(ErrorCode::NOT_CAPABLE, format!("This Amiga lacks {}", missing.join(", "))).hint(
        "Install DiskImage from the AmigaOS disc. installer_apply_lha and installer_run read an image without it",
    ))
}

/// Runs a command that has to succeed, and returns its output.
fn run(context: &mut Context<'_>, command: String, timeout_ms: u64) -> Result<Later<String>> {
    let ran = run_short(context, command.clone(), timeout_ms);
    chain(context, ran, move |_, ran| match ran? {
        (job, output) if job.exit_code == Some(0) => Ok(Later::Now(output)),
        (job, _) if job.state == JobState::RUNNING => {
            Err(Error::new(ErrorCode::TIMEOUT, format!("`{command}` has not ended, and is job {}", job.job_id))
                .hint("wb_snapshot shows whether a requester is waiting"))
        }
        (_, output) => Err(Error::new(ErrorCode::FAILED, format!("`{command}` failed: {}", output.trim()))),
    })
}
