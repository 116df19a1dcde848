//! Reading an ISO image or an LHA archive that is stored on a volume, with errors that name its file.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use amiga_media::{CallbackFailed, ContentLocation, MediaEntry, MediaFormat, MediaSource};
use protocol::amiga::charset::Charset;
use protocol::amiga::date::DateStamp;
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::{DosError, Explain};
use crate::base::path::Path;
use crate::platform::{File, FileOpenMode, Files};
use crate::runtime::files;

const SECONDS_PER_DAY: u32 = 86_400;
const TICKS_PER_SECOND: u32 = 50;

/// An open ISO image or LHA archive.
pub struct OpenMedium<'a> {
    pub path: Path,
    pub format: MediaFormat,
    file: Box<dyn File + 'a>,
    size: u64,
    /// The file's position, to avoid needless seeks. It is `None` after a failure.
    position: Option<u64>,
    /// Why the last read failed, which `Stopped` cannot carry.
    failure: Option<DosError>,
}

impl MediaSource for OpenMedium<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), CallbackFailed> {
        let position = self.position.take();
        let positioned = if position == Some(offset) { Ok(()) } else { self.file.seek(offset) };
        let failure = match positioned.and_then(|()| files::fill(&mut *self.file, buffer)) {
            Ok(count) if count == buffer.len() => {
                self.position = Some(offset + count as u64);
                return Ok(());
            }
            // The file has shrunk since it was opened.
            Ok(_) => DosError::SEEK_ERROR,
            Err(error) => error,
        };
        self.failure = Some(failure);
        Err(CallbackFailed)
    }
}

impl<'a> OpenMedium<'a> {
    pub fn open(files: &'a dyn Files, path: &Path, format: MediaFormat) -> Result<Self> {
        let mut file = files.open(path, FileOpenMode::Existing).or_cannot("open", path)?;
        let size = file.size().or_cannot("measure", path)?;
        Ok(Self { path: path.clone(), format, file, size, position: Some(0), failure: None })
    }

    /// Opens an image or an archive, detecting the format from the content.
    pub fn open_detecting_format(files: &'a dyn Files, path: &Path) -> Result<Self> {
        let mut medium = Self::open(files, path, MediaFormat::Lha)?;
        medium.format = amiga_media::format_of(&mut medium).map_err(|error| medium.explain(error, None))?;
        Ok(medium)
    }

    /// Lists installation media, whose names are Latin-1 whatever character set the installing system has.
    pub fn list(&mut self, visit: &mut dyn FnMut(MediaEntry) -> Result<()>) -> Result<Vec<String>> {
        self.list_in(Charset::LATIN_1, visit)
    }

    /// Lists the entries, decoding their names with `charset`. Returns warnings about those that were skipped.
    pub fn list_in(
        &mut self,
        charset: Charset,
        visit: &mut dyn FnMut(MediaEntry) -> Result<()>,
    ) -> Result<Vec<String>> {
        let format = self.format;
        let mut callback_error = None;
        let listed = amiga_media::list(self, format, charset, &mut |entry| {
            visit(entry).map_err(|error| save_and_stop(&mut callback_error, error))
        });
        listed.map_err(|error| self.explain(error, callback_error))
    }

    /// Passes an entry's content to `sink`.
    pub fn extract(&mut self, content: ContentLocation, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut callback_error = None;
        let extracted = amiga_media::extract(self, content, &mut |bytes| {
            sink(bytes).map_err(|error| save_and_stop(&mut callback_error, error))
        });
        extracted.map_err(|error| self.explain(error, callback_error))
    }

    /// Converts a reader's error to the daemon's. An error from the caller's callback takes precedence.
    fn explain(&mut self, error: amiga_media::Error, callback_error: Option<Error>) -> Error {
        match (callback_error, error) {
            (Some(error), _) => error,
            (None, amiga_media::Error::Bad(problem)) => self.bad(&problem),
            (None, amiga_media::Error::Stopped) => {
                self.failure.take().unwrap_or(DosError::SEEK_ERROR).while_trying("read", &self.path)
            }
        }
    }

    /// The error for a file that is damaged or unsupported.
    pub fn bad(&self, problem: &str) -> Error {
        Error::new(ErrorCode::FAILED, format!("{}: {problem}", self.path))
            .about(self.path.to_string())
            .hint("Get an undamaged copy of that file")
    }
}

/// Saves a callback's error, which the reader cannot pass on, and returns the value that stops the reader.
fn save_and_stop(slot: &mut Option<Error>, error: Error) -> CallbackFailed {
    *slot = Some(error);
    CallbackFailed
}

/// Converts an entry's date, in seconds since the start of 1978, to a DOS date.
pub fn date_of(seconds: u32) -> DateStamp {
    DateStamp {
        days: (seconds / SECONDS_PER_DAY) as i32,
        minute: (seconds % SECONDS_PER_DAY / 60) as i32,
        tick: (seconds % 60 * TICKS_PER_SECOND) as i32,
    }
}
