//! The host's log file, which all of its processes append to.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::archive::without_keys;
use crate::config::HostSettings;
use crate::private_folders;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

/// The crates whose events are logged.
const OUR_CRATES: [&str; 4] = ["amiga_fleet_mcp", "fleet_client", "fleet_machines", "fleet_workflows"];
/// The older file, and the one that is being written.
pub const FILES: [&str; 2] = ["host.log.old", "host.log"];
/// A file of this size replaces the older one.
const LARGEST_FILE: u64 = 2 << 20;

/// Starts logging. Nothing is written before the first event, and nothing at all for `--sim`.
pub fn start(settings: &HostSettings) {
    if settings.is_archive_temporary {
        return;
    }
    let folder = settings.log_dir.clone();
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || LogFile(folder.clone()));
    // Libraries log whole messages, which can hold passwords.
    let only_ours = Targets::new().with_targets(OUR_CRATES.map(|name| (name, settings.log_level)));
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(only_ours));
}

/// A writer for the log in this folder. Each write is one event, and a failure to store it is ignored.
struct LogFile(PathBuf);

impl Write for LogFile {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = without_keys(String::from_utf8_lossy(event).trim_end()).replace(char::is_control, " ");
        let _ = append(&self.0, &format!("{text} pid={}\n", std::process::id()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Appends a line, after rotating a full file. The file is opened for each line, since another process may have renamed it.
fn append(folder: &Path, line: &str) -> io::Result<()> {
    let [old, current] = FILES.map(|name| folder.join(name));
    match fs::metadata(&current) {
        Ok(file) if file.len() >= LARGEST_FILE => fs::rename(&current, old)?,
        Ok(_) => {}
        Err(_) => private_folders::create_all(folder)?,
    }
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(current)?.write_all(line.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_file_replaces_the_older_one() {
        let folder = tempfile::tempdir().unwrap();
        let sizes_after = |length: usize| {
            append(folder.path(), &"x".repeat(length)).unwrap();
            FILES.map(|name| fs::metadata(folder.path().join(name)).map_or(0, |file| file.len()))
        };
        assert_eq!([(2 << 20) - 1, 1, 5].map(sizes_after), [[0, (2 << 20) - 1], [0, 2 << 20], [2 << 20, 5]]);
    }
}
