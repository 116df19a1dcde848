//! Versions of a file: making sure that several DOS calls read the same one, and that a write replaces the one that its
//! caller has read.
//!
//! AmigaDOS lets another program write into a file that we have open. That changes the file's date.

use alloc::format;
use alloc::string::{String, ToString};

use protocol::amiga::date::{DateStamp, TICKS_PER_SECOND};
use protocol::messages::fs::QuickHasher;
use protocol::{Error, ErrorCode, Result};

use super::blocks::{BLOCK, BlockReader};
use super::tree::xxh64_of;
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::platform::{File, FileOpenMode, Platform};
use crate::runtime::files;
use crate::runtime::worker::Context;

const SHA256_DIGITS: usize = 64;
const XXH64_DIGITS: usize = 16;

/// A file that was written this recently may be a log that goes on growing.
const RECENT_TICKS: i64 = 2 * TICKS_PER_SECOND as i64;

/// The size and date that an open file had before it was read.
pub struct FileVersion {
    size: u64,
    date: DateStamp,
    /// A hash of the bytes read so far, kept only for a file that may be growing.
    read: Option<RangeHash>,
}

/// A running hash of a range of a file.
struct RangeHash {
    offset: u64,
    length: u64,
    hasher: QuickHasher,
}

impl FileVersion {
    /// Takes the version before a read from `offset` on, during which the file may grow. Pass the bytes to
    /// [`Self::note`].
    pub fn of(os: &dyn Platform, file: &mut dyn File, path: &Path, offset: u64) -> Result<Self> {
        let version = Self::exact(os, file, path)?;
        let is_recent = os.now().ticks() - version.date.ticks() <= RECENT_TICKS;
        Ok(Self { read: is_recent.then(|| RangeHash { offset, length: 0, hasher: QuickHasher::new(0) }), ..version })
    }

    /// Takes the version of a file that must not change at all. If the file has only just been written, this waits
    /// until a further write would give it another date.
    pub fn exact(os: &dyn Platform, file: &mut dyn File, path: &Path) -> Result<Self> {
        let info = file.examine().or_cannot("examine", path)?;
        // SFS stores dates in whole seconds.
        let resolution = if info.date.tick % TICKS_PER_SECOND == 0 { TICKS_PER_SECOND } else { 1 };
        let age = os.now().ticks() - info.date.ticks();
        if age >= 0 {
            // A pause lasts one tick.
            for _ in age..resolution.into() {
                os.pause();
            }
        }
        Ok(Self { size: info.size, date: info.date, read: None })
    }

    /// Adds the next bytes that were read to the hash, if one is kept.
    pub fn note(&mut self, bytes: &[u8]) {
        if let Some(read) = &mut self.read {
            read.length += bytes.len() as u64;
            read.hasher.update(bytes);
        }
    }

    /// Fails if the file has been written since, unless it has only grown and still has the bytes that were read.
    pub fn confirm(&self, file: &mut dyn File, path: &Path) -> Result<()> {
        let info = file.examine().or_cannot("examine", path)?;
        if info.size == self.size && info.date == self.date {
            return Ok(());
        }
        match &self.read {
            Some(read) if info.size > self.size && read.is_still_in(file, path)? => Ok(()),
            _ => Err(changed(path)),
        }
    }
}

impl RangeHash {
    /// Reads the range again, and returns whether it still has the same hash.
    fn is_still_in(&self, file: &mut dyn File, path: &Path) -> Result<bool> {
        let mut hasher = QuickHasher::new(0);
        let mut buffer = files::buffer(self.length.min(BLOCK) as usize)?;
        file.seek(self.offset).or_cannot("read", path)?;
        let mut left = self.length;
        while left > 0 {
            let count = files::fill(file, &mut buffer[..left.min(BLOCK) as usize]).or_cannot("read", path)?;
            if count == 0 {
                return Ok(false);
            }
            hasher.update(&buffer[..count]);
            left -= count as u64;
        }
        Ok(hasher.digest() == self.hasher.digest())
    }
}

/// Whether a write would give a file with this date another one.
pub fn is_settled(os: &dyn Platform, date: DateStamp) -> bool {
    (os.now().ticks() - date.ticks()).abs() > RECENT_TICKS
}

/// The error for a file that a program wrote while it was being read.
pub fn changed(path: &Path) -> Error {
    Error::new(ErrorCode::MISMATCH, format!("{path} changed while it was being read"))
        .about(path.to_string())
        .hint("Try again when nothing writes it")
}

/// The version token for `if_version`, which identifies a file as it is now.
///
/// A small file's token is a hash of its content, since equal sizes and dates prove little. A larger file's comes from
/// its size and date, so that reading its tail stays quick.
pub fn token(context: &mut Context<'_>, real: &Path) -> Result<String> {
    let os = context.os;
    if os.examine(real).or_cannot("examine", real)?.size <= BLOCK {
        return Ok(format!("{:016x}", xxh64_of(context, real)?));
    }
    let mut file = os.open(real, FileOpenMode::Existing).or_cannot("read", real)?;
    let FileVersion { size, date, .. } = FileVersion::exact(os, &mut *file, real)?;
    Ok(format!("{size:x}-{:x}", date.ticks()))
}

/// The token after a write, if it is wanted. The write has happened, so a failure here is no error.
pub fn token_if(context: &mut Context<'_>, real: &Path, is_wanted: bool) -> Option<String> {
    if is_wanted { token(context, real).ok() } else { None }
}

/// Fails unless a claimed file has the `expected` token, SHA-256 or xxHash64, if one is given.
pub fn require(context: &mut Context<'_>, real: &Path, expected: Option<&str>) -> Result<()> {
    // Some clients send these values for a parameter that they mean to leave out.
    let Some(expected) = expected.filter(|text| !["", "null"].contains(text)) else { return Ok(()) };
    // A large file's token may be as long as an xxHash64, but has a hyphen.
    let is_xxh64 = expected.len() == XXH64_DIGITS && !expected.contains('-');
    let os = context.os;
    let present = match os.examine(real).found().or_cannot("examine", real)? {
        None => None,
        Some(_) if expected.len() == SHA256_DIGITS => Some(BlockReader::open(os, real, u64::MAX)?.sha256(context)?.0),
        Some(_) if is_xxh64 => Some(format!("{:016x}", xxh64_of(context, real)?)),
        Some(_) => Some(token(context, real)?),
    };
    if present.is_some_and(|present| present.eq_ignore_ascii_case(expected)) {
        return Ok(());
    }
    Err(Error::new(ErrorCode::MISMATCH, format!("{real} no longer has the version given in `if_version`"))
        .about(real.to_string())
        .hint("Nothing was written. Read it again with fs_read_text; fs_history may say who has changed it"))
}
