//! Helpers for this computer's files: hashing them, converting their dates, and replacing them atomically.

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

/// A time zone differs from UTC by a whole number of quarter hours, and by at most 14 hours.
const ZONE_STEP_MS: i64 = 15 * 60_000;
const MAX_ZONE_STEPS: i64 = 14 * 4;
/// How many bytes at the start of a file show whether it is a program.
const MAGIC_BYTES: u64 = 4;
const READ_BLOCK_BYTES: u64 = 1 << 20;

/// What reading a file has shown.
#[derive(Clone, Copy)]
pub struct Digest {
    /// The xxHash64 of its content, if that was asked for.
    pub hash: Option<u64>,
    pub is_program: bool,
}

/// Finds out whether a file is a program. Only if `wants_hash` is set, it also reads and hashes all of it.
pub fn digest(path: &Path, wants_hash: bool, cancel: &CancellationToken) -> io::Result<Digest> {
    let (mut file, mut block) = (File::open(path)?, Vec::new());
    Read::take(&mut file, MAGIC_BYTES).read_to_end(&mut block)?;
    let is_program = protocol::amiga::protection::is_program(&block);
    let mut hasher = ContentHasher::new(0);
    while wants_hash && !block.is_empty() {
        if cancel.is_cancelled() {
            return Err(io::Error::other("the call was cancelled"));
        }
        hasher.update(&block);
        block.clear();
        Read::take(&mut file, READ_BLOCK_BYTES).read_to_end(&mut block)?;
    }
    Ok(Digest { hash: wants_hash.then(|| hasher.digest()), is_program })
}

/// The Amiga's offset from UTC in milliseconds. It only affects the dates that backed-up files have on this computer.
#[derive(Clone, Copy)]
pub struct ClockOffset(i64);

impl ClockOffset {
    /// Guesses the offset from the Amiga's clock. It is zero if the clock is too far off for any time zone.
    pub fn of(amiga_now: &Stamp) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let steps = (unix_millis(amiga_now) - now + ZONE_STEP_MS / 2).div_euclid(ZONE_STEP_MS);
        Self(if steps.abs() <= MAX_ZONE_STEPS { steps * ZONE_STEP_MS } else { 0 })
    }

    /// Converts an Amiga date to a time on this computer.
    pub fn time(self, date: Option<&Stamp>) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_millis((unix_millis(date?) - self.0).try_into().ok()?))
    }
}

/// An Amiga date in milliseconds since 1970, ignoring its time zone.
fn unix_millis(date: &Stamp) -> i64 {
    const MILLIS_PER_TICK: i64 = 1000 / TICKS_PER_SECOND as i64;
    i64::from(UNIX_TIME_OF_1978) * 1000 + DateStamp::from(date).ticks() * MILLIS_PER_TICK
}

/// A temporary file next to its destination, which is renamed once it is complete. Dropping it deletes it.
pub struct PartialFile(NamedTempFile);

impl PartialFile {
    pub fn create(folder: &Path) -> io::Result<Self> {
        // The file is created by our own call, since `tempfile` would make it readable by its owner only.
        let file =
            tempfile::Builder::new().prefix(&format!("{PARTIAL}-")).make_in(folder, |path| File::create_new(path))?;
        // The lock shows `remove_if_abandoned` in another process that the file is in use.
        let _ = file.as_file().try_lock();
        Ok(Self(file))
    }

    /// Deletes a partial file that a killed process left behind. One that is still locked is kept.
    pub fn remove_if_abandoned(path: &Path) {
        if File::open(path).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(path);
        }
    }

    /// Renames the file to `path`, with the date `modified`.
    ///
    /// If it `replaces` an old file, it takes that file's permissions and is synced first, so that a crash cannot lose
    /// both.
    pub fn finish(self, path: &Path, replaces: bool, modified: Option<SystemTime>) -> io::Result<()> {
        let file = self.0.as_file();
        if let Some(time) = modified {
            // An error is ignored, since not every file system accepts every date.
            let _ = file.set_modified(time);
        }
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

impl Write for PartialFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs file work on a blocking thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(fleet_client::objects::internal)?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_date_does_not_overflow() {
        let day = |days| unix_millis(&Stamp { days, minute: 1, tick: 1 });
        assert_eq!(day(0), 252_460_860_020);
        assert_eq!(day(0x7fff_ffff) - day(0), 0x7fff_ffff * 86_400_000);
    }
}
