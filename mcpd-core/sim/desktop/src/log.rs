//! `desktop.log`: what the programs on the desktop saw, for a test in another process to read.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

const FILE_NAME: &str = "desktop.log";
/// A log that would grow beyond this is renamed to `desktop.log.old`, and a new one is started.
const MAX_BYTES: u64 = 4 << 20;

/// Writes one line of JSON for each event. The default has no file, and discards them.
#[derive(Default)]
pub(crate) struct DesktopLog {
    path: Option<PathBuf>,
}

impl DesktopLog {
    pub fn in_root(root: &Path) -> Self {
        Self { path: Some(root.join(FILE_NAME)) }
    }

    pub fn write(&self, entry: Value) {
        if let Some(path) = &self.path
            && let Err(error) = append(path, &format!("{entry}\n"))
        {
            eprintln!("cannot write {}: {error}", path.display());
        }
    }
}

fn append(path: &Path, line: &str) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.len() + line.len() as u64 > MAX_BYTES) {
        fs::rename(path, path.with_extension("log.old"))?;
    }
    OpenOptions::new().create(true).append(true).open(path)?.write_all(line.as_bytes())
}

/// The entries of the log in a machine's root, oldest first. A line that is still being written is left out.
pub fn read_log(root: &Path) -> io::Result<Vec<Value>> {
    let bytes = match fs::read(root.join(FILE_NAME)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other?,
    };
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    lines.map(|line| Ok(serde_json::from_slice(line)?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_is_set_aside() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join(FILE_NAME), vec![b'\n'; MAX_BYTES as usize]).unwrap();
        DesktopLog::in_root(root.path()).write(Value::from(1));
        assert_eq!(read_log(root.path()).unwrap(), [1]);
        assert!(root.path().join("desktop.log.old").exists());
    }
}
