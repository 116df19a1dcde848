//! `MCPd --install`, `--uninstall` and `--stop`.

pub(crate) mod boot_files;
pub(crate) mod start_lines;

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use installer_payload::daemon::SCRIPTS;
use protocol::amiga::protection::{EXDF_NO_DELETE, EXDF_NO_WRITE, EXDF_SCRIPT};
use protocol::messages::proto::Role;
use protocol::messages::upgrade::{INSTALLED, STAGED};
use protocol::{Error, ErrorCode, Result, SecretKey};

use self::start_lines::StartLines;
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::base::places::{config_drawer, home_drawer};
use crate::base::version::VERSION;
use crate::base::{limits, text};
use crate::frontends::legacy;
use crate::lifecycle::upgrade;
use crate::platform::{Console, DaemonSignal, Platform};
use crate::runtime::config::gate_file::GateFile;
use crate::runtime::config::keys::KeyStore;
use crate::runtime::files;
use crate::runtime::files::replace::{self, FileAttributes, Replacement};
use crate::services::desktop::input;

/// The scripts that may start MCPd. We add our lines to the first, but users have also put them in the second.
const START_SCRIPTS: [&str; 2] = ["S:Network-Startup", "S:User-Startup"];
const SEQUENCE: &str = "S:Startup-Sequence";
const BACKUP_SUFFIX: &[u8] = b".before-mcpd";
pub const MAX_DAEMON_BYTES: u64 = 16 << 20;
const KEY_ATTEMPTS: usize = 3;

/// A gate as the installer's messages describe it.
struct InstalledGate {
    file: GateFile,
    /// What the gate lets through.
    purpose: &'static str,
    /// The script that opens it.
    script: &'static str,
}

const GATES: [InstalledGate; 2] = [
    InstalledGate { file: input::gate::FILE, purpose: "input", script: "MCPd-Enable-Input" },
    InstalledGate { file: legacy::gate::FILE, purpose: "the legacy wire", script: "MCPd-Enable-Legacy" },
];

fn path(text: &str) -> Path {
    Path::from_bytes(text.as_bytes())
}

/// Reads a script. `None` if there is no such file.
fn read_script(os: &dyn Platform, name: &str) -> Result<Option<Vec<u8>>> {
    let path = path(name);
    let exists = os.examine(&path).found().or_cannot("examine", &path)?.is_some();
    if !exists {
        return Ok(None);
    }
    files::read_whole(os, &path, limits::PATCHED_FILE).map(Some)
}

fn is_protected(os: &dyn Platform, path: &Path) -> bool {
    os.examine(path).is_ok_and(|info| info.protection & (EXDF_NO_WRITE | EXDF_NO_DELETE) != 0)
}

/// One of [`START_SCRIPTS`], as it is on the disk.
struct StartScript {
    name: &'static str,
    path: Path,
    /// `None` if there is no such file.
    text: Option<Vec<u8>>,
    starts: StartLines,
}

impl StartScript {
    fn read_all(os: &dyn Platform) -> Result<Vec<Self>> {
        let read = |name| {
            let text = read_script(os, name)?;
            Ok(Self { name, starts: StartLines::find(text.as_deref().unwrap_or_default()), path: path(name), text })
        };
        START_SCRIPTS.into_iter().map(read).collect()
    }

    fn starts_watchdog(&self) -> bool {
        self.text.as_ref().is_some_and(|text| start_lines::mentions(text, b"MCPd-Watchdog"))
    }

    fn backup(&self) -> Path {
        Path::from_bytes(&[self.path.as_bytes(), BACKUP_SUFFIX].concat())
    }

    /// A message about a line of the user's own that starts MCPd, if the script has one.
    fn custom_line(&self) -> Option<String> {
        self.starts
            .custom
            .map(|number| format!("{}, line {number}, starts MCPd with its own arguments or path", self.path))
    }
}

/// Makes a file have this content, and these protection bits if they are given. Returns whether it had to change.
fn ensure_file(os: &dyn Platform, path: &Path, content: &[u8], protection: Option<u32>) -> Result<bool> {
    // The script bit, and the four bits `rwed`.
    const BITS_THAT_MATTER: u32 = EXDF_SCRIPT | 0xf;
    let has_bits = |bits: u32| protection.is_none_or(|wanted| bits & BITS_THAT_MATTER == wanted);
    if os.examine(path).is_ok_and(|info| has_bits(info.protection))
        && files::read_whole(os, path, content.len() as u64).is_ok_and(|old| old == content)
    {
        return Ok(false);
    }

    let replacement =
        Replacement::begin_with(os, &files::resolve(os, path).or_cannot("write", path)?, protection.is_some())?;
    let mut file = replacement.create()?;
    file.write(content).and_then(|()| file.close()).or_cannot("write", path)?;
    let inherited = replacement.inherited();
    replacement.commit(&FileAttributes { protection: protection.unwrap_or(inherited.protection), ..inherited })?;
    Ok(true)
}

/// Asks the user to type a key. `None` if they would rather pair later.
fn ask_for_key(console: &dyn Console) -> Result<Option<SecretKey>> {
    console.print("Type the key that `amiga-fleet-mcp --init` or `keygen` shows, or just press Return to pair later.");
    let mut attempts_left = KEY_ATTEMPTS;
    loop {
        // The end of the input is an error, since a remote install must not end with a daemon that serves nobody.
        let unanswered = || Error::invalid("key", "Nobody typed a key").hint("Give it after the script's name");
        let line = text::decode(&console.read_line().ok_or_else(unanswered)?);
        if line.trim().is_empty() {
            return Ok(None);
        }
        attempts_left -= 1;
        match line.trim().parse() {
            Ok(key) => return Ok(Some(key)),
            Err(error) if attempts_left == 0 => return Err(error),
            Err(error) => console.print(&format!("{error}\nType it again.")),
        }
    }
}

/// Reads the start scripts. Fails if one starts MCPd in the user's own way, or has to change but is protected.
fn changeable_start_scripts(os: &dyn Platform) -> Result<Vec<StartScript>> {
    let scripts = StartScript::read_all(os)?;
    if let Some(line) = scripts.iter().find_map(StartScript::custom_line) {
        return Err(Error::new(ErrorCode::FAILED, line)
            .hint("Store its arguments with MCPd --save, remove that line, and install again"));
    }
    for (script, new) in edits(&scripts) {
        if script.text.as_ref() != Some(&new) && is_protected(os, &script.path) {
            let message = format!("{} is protected, and has to change", script.path);
            return Err(Error::new(ErrorCode::PROTECTED, message).hint(format!("Type: Protect {} +wd", script.path)));
        }
    }
    Ok(scripts)
}

/// Fails if the start scripts would make an install fail. It changes nothing.
pub fn check_start_scripts(os: &dyn Platform) -> Result<()> {
    changeable_start_scripts(os).map(drop)
}

/// Whether the boot starts MCPd by way of a watchdog.
pub fn starts_watchdog(os: &dyn Platform) -> bool {
    StartScript::read_all(os).is_ok_and(|scripts| scripts.iter().any(StartScript::starts_watchdog))
}

/// Installs the executable `file`. Wherever this is interrupted, a machine that started a daemon before still starts
/// one.
pub fn install(os: &dyn Platform, console: &dyn Console, file: &str, key: Option<&str>) -> Result<()> {
    let file = Path::from_bytes(&text::encode("file", file)?);
    let daemon = files::read_whole(os, &os.real_path(&file).or_cannot("find", &file)?, MAX_DAEMON_BYTES)?;
    if !daemon.starts_with(b"\x7fELF") {
        return Err(Error::invalid("file", format!("{file} is not an AmigaOS 4 executable")).hint("Use MCPd-Install"));
    }
    boot_files::clean_up(os)?;
    let scripts = changeable_start_scripts(os)?;

    let mut store = KeyStore::load(os)?;
    let key = match key {
        Some(key) => Some(key.parse()?),
        None if store.keys.is_empty() => ask_for_key(console)?,
        None => None,
    };
    let new_key_name = match key {
        Some(key) if store.keys.iter().all(|stored| stored.key != key) => Some(store.add(None, Role::FULL, &key)?),
        _ => None,
    };
    let is_paired = !store.keys.is_empty();

    // The drawer for recovery notes has to exist before the first file is replaced.
    files::make_drawers(os, &config_drawer())?;
    let mut has_changed = shut_foreign_gates(os, console)?;
    upgrade::accept_installed(os);
    // The start lines need a daemon to start. But an existing one is replaced only at the end, once our watchdog is in
    // place.
    if os.examine(&path(INSTALLED)).is_err() {
        has_changed |= write_daemon(os, &daemon)?;
    }
    has_changed |= write_scripts(os, &scripts)?;
    if let Some(name) = new_key_name {
        store.save(os)?;
        os.announce(DaemonSignal::Keys);
        console.print(&format!("Paired as {name}."));
    }
    has_changed |= add_start_lines(os)?;
    has_changed |= write_daemon(os, &daemon)?;

    if has_changed {
        console.print(&format!("MCPd {VERSION} is installed in {}, and starts at the next boot.", home_drawer()));
    } else {
        console.print(&format!("MCPd {VERSION} is installed already."));
    }
    if let Some(doubt) = why_it_may_not_start(os, &scripts) {
        console.print(&format!("Warning: {doubt}. Check that before you rely on MCPd starting."));
    }
    if !is_paired {
        console.print(&format!("It serves nobody until you type {INSTALLED} --pair KEY"));
    }
    Ok(())
}

/// Shuts each gate whose file was not made by this MCPd. Returns whether there was one.
fn shut_foreign_gates(os: &dyn Platform, console: &dyn Console) -> Result<bool> {
    let mut has_changed = false;
    for InstalledGate { file, purpose, script } in &GATES {
        if file.is_foreign(os) {
            file.remove(os)?;
            has_changed = true;
            console.print(&format!(
                "The gate for {purpose} had been opened by another program. It is shut; {script} opens it."
            ));
        }
    }
    Ok(has_changed)
}

/// Writes the executable, and returns whether it had to change.
///
/// A different one is first saved as the previous daemon, which the watchdog starts if the power fails while the
/// installed file is missing.
fn write_daemon(os: &dyn Platform, daemon: &[u8]) -> Result<bool> {
    let installed = path(INSTALLED);
    if let Ok(old) = files::read_whole(os, &installed, MAX_DAEMON_BYTES)
        && old != daemon
    {
        ensure_file(os, &upgrade::previous(), &old, Some(0))?;
    }
    ensure_file(os, &installed, daemon, Some(0))
}

/// Writes the scripts that go with the daemon. Returns whether any had to change.
fn write_scripts(os: &dyn Platform, start_scripts: &[StartScript]) -> Result<bool> {
    let started_by = start_scripts.iter().find(|script| script.starts_watchdog()).map(|script| script.name);
    let mut has_changed = false;
    for (name, text) in SCRIPTS {
        let file = home_drawer().join(name.as_bytes());
        if file.is_same(&path(boot_files::WATCHDOG)) {
            has_changed |= boot_files::write_watchdog(os, text.as_bytes(), started_by)?;
        } else {
            has_changed |= ensure_file(os, &file, text.as_bytes(), Some(EXDF_SCRIPT))?;
        }
    }
    Ok(has_changed)
}

/// The start scripts that an install may change, each with its new text.
///
/// Our lines go in the first script that starts MCPd already, or else in the very first. They are removed from any
/// other.
fn edits(scripts: &[StartScript]) -> impl Iterator<Item = (&StartScript, Vec<u8>)> {
    let chosen = scripts.iter().position(|script| script.starts.any()).unwrap_or(0);
    scripts.iter().enumerate().filter_map(move |(index, script)| {
        let old = script.text.as_deref().unwrap_or_default();
        if index == chosen {
            Some((script, start_lines::with_ours(old)))
        } else if script.starts.any() {
            Some((script, start_lines::without_ours(old)))
        } else {
            None
        }
    })
}

/// A reason why the boot may never reach our lines, if there is one.
fn why_it_may_not_start(os: &dyn Platform, scripts: &[StartScript]) -> Option<String> {
    let (script, text) = edits(scripts).find(|(_, text)| StartLines::find(text).any())?;
    let (_, name) = script.path.split()?;
    let read = |file: &str| files::read_whole(os, &path(file), limits::PATCHED_FILE).unwrap_or_default();
    if ![SEQUENCE, START_SCRIPTS[1]].iter().any(|caller| start_lines::mentions(&read(caller), name)) {
        return Some(format!("{SEQUENCE} does not seem to run {}", script.path));
    }
    start_lines::may_end_early(&text).then(|| format!("{} may end before the line that starts it", script.path))
}

/// Writes the [`edits`], after backing up each script that has no backup yet. Returns whether any had to change.
fn add_start_lines(os: &dyn Platform) -> Result<bool> {
    let scripts = StartScript::read_all(os)?;
    let mut has_changed = false;
    for (script, new) in edits(&scripts) {
        let old = script.text.as_deref().unwrap_or_default();
        let backup = script.backup();
        if new != old && script.text.is_some() && os.examine(&backup).is_err() {
            ensure_file(os, &backup, old, None)?;
        }
        has_changed |= boot_files::write_start_script(os, script.name, &new)?;
    }
    Ok(has_changed)
}

/// Removes the start lines, the gates' files and the installed files, and stops the daemon. Keys and settings stay.
pub fn uninstall(os: &dyn Platform, console: &dyn Console) -> Result<()> {
    boot_files::clean_up(os)?;
    for script in StartScript::read_all(os)? {
        if let Some(text) = &script.text
            && script.starts.any()
        {
            boot_files::write_start_script(os, script.name, &start_lines::without_ours(text))?;
        }
        if let Some(line) = script.custom_line() {
            console.print(&format!("{line}. Remove that yourself."));
        }
    }
    for gate in &GATES {
        gate.file.remove(os)?;
    }
    upgrade::accept_installed(os);

    let scripts = SCRIPTS.iter().map(|(name, _)| home_drawer().join(name.as_bytes()));
    // The previous daemon goes first, or a watchdog might put it back.
    let ours = [upgrade::previous(), path(STAGED), path(INSTALLED)].into_iter().chain(scripts);
    let mut left = Vec::new();
    for file in ours {
        if replace::discard(os, &file).is_err() {
            left.push(file.to_string());
        }
    }
    files::flush(os, &home_drawer())?;

    console.print("MCPd is uninstalled.");
    if !left.is_empty() {
        console.print(&format!("These could not be deleted, perhaps as they are running: {}", left.join(", ")));
    }
    console.print(&format!(
        "Its keys and settings are kept for a later install. To remove them, type: Delete {} ALL",
        home_drawer()
    ));
    stop(os).map(drop)
}

/// The file that makes the watchdog end, instead of restarting the daemon.
pub fn stop_marker() -> Path {
    path("T:MCPd-Stop")
}

/// Asks the watchdog and the daemon to end. Returns whether a daemon was running.
pub fn stop(os: &dyn Platform) -> Result<bool> {
    let marker = stop_marker();
    files::write_scratch(os, &marker, b"").or_cannot("write", &marker)?;
    Ok(os.announce(DaemonSignal::Stop))
}
