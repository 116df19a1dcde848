//! The content and dates of this computer's files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use protocol::Result;
use protocol::amiga::date::{DateStamp, TICKS_PER_SECOND, UNIX_TIME_OF_1978};
use protocol::messages::fs::{ContentHasher, Stamp};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use super::names::PARTIAL;

/// Time zones are whole quarters of an hour from UTC, and at most 14 hours.
const ZONE_STEP_MS: i64 = 15 * 60_000;
const ZONE_STEPS: i64 = 14 * 4;

#[derive(Clone, Copy)]
pub struct Digest {
    pub hash: Option<u64>,
    pub is_program: bool,
}

pub fn digest(path: &Path, wants_hash: bool, cancel: &CancellationToken) -> io::Result<Digest> {
    let (mut file, mut block) = (File::open(path)?, Vec::new());
    Read::take(&mut file, 4).read_to_end(&mut block)?;
    let (is_program, mut hasher) = (protocol::amiga::protection::is_program(&block), ContentHasher::new(0));
    while wants_hash && !block.is_empty() {
        if cancel.is_cancelled() {
            return Err(io::Error::other("the call was cancelled"));
        }
        hasher.update(&block);
        block.clear();
        Read::take(&mut file, 1 << 20).read_to_end(&mut block)?;
    }
    Ok(Digest { hash: wants_hash.then(|| hasher.digest()), is_program })
}

/// The Amiga's time zone, as its clock suggests. It only decides what date a backed-up file shows here.
#[derive(Clone, Copy)]
pub struct Zone(i64);

impl Zone {
    pub fn of(amiga_now: &Stamp) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let steps = (millis(amiga_now) - now + ZONE_STEP_MS / 2).div_euclid(ZONE_STEP_MS);
        Self(if steps.abs() <= ZONE_STEPS { steps * ZONE_STEP_MS } else { 0 })
    }

    pub fn time(self, date: Option<&Stamp>) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_millis((millis(date?) - self.0).try_into().ok()?))
    }
}

fn millis(date: &Stamp) -> i64 {
    const MILLIS_PER_TICK: i64 = 1000 / TICKS_PER_SECOND as i64;
    i64::from(UNIX_TIME_OF_1978) * 1000 + DateStamp::from(date).ticks() * MILLIS_PER_TICK
}

/// A neighbour that takes a file's name once it is complete. Dropping it deletes it.
pub struct Partial(NamedTempFile);

impl Partial {
    pub fn create(folder: &Path) -> io::Result<Self> {
        // Made here, since a temporary file's own permissions would be for its owner alone.
        let file =
            tempfile::Builder::new().prefix(&format!("{PARTIAL}-")).make_in(folder, |path| File::create_new(path))?;
        let _ = file.as_file().try_lock();
        Ok(Self(file))
    }

    /// Deletes one that a killed process left.
    pub fn sweep(path: &Path) {
        if File::open(path).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(path);
        }
    }

    /// Only an old file is worth waiting for the disk.
    pub fn finish(self, path: &Path, replaces: bool, modified: Option<SystemTime>) -> io::Result<()> {
        let file = self.0.as_file();
        // Not every file system takes every date.
        let _ = modified.map(|time| file.set_modified(time));
        if !replaces {
            return Ok(self.0.persist_noclobber(path).map(drop)?);
        }
        if let Some(old) = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file) {
            file.set_permissions(old.permissions())?;
        }
        file.sync_all()?;
        Ok(self.0.persist(path).map(drop)?)
    }
}

impl Write for Partial {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(fleet_client::objects::internal)?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_date_does_not_overflow() {
        let day = |days| millis(&Stamp { days, minute: 1, tick: 1 });
        assert_eq!(day(0), 252_460_860_020);
        assert_eq!(day(0x7fff_ffff) - day(0), 0x7fff_ffff * 86_400_000);
    }
}
