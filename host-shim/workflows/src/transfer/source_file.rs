//! Reads a file on this computer for sending, and detects if it changes meanwhile.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, SystemTime};

use protocol::messages::fs::ContentHasher;

/// The coarsest resolution of a file's date, that of FAT. A file this young can change and keep its date.
const DATE_RESOLUTION: Duration = Duration::from_secs(2);
const READ_BLOCK_BYTES: u64 = 1 << 20;

/// A reader that fails, instead of giving its last bytes, if another program has written the file meanwhile.
pub struct SourceFile {
    file: File,
    /// The file's metadata when it was opened.
    opened: Metadata,
    /// Whether it was modified so shortly before it was opened that a further change might not alter its date.
    is_recent: bool,
    /// The offset at which reading began.
    start: u64,
    /// The offset that reading has reached.
    position: u64,
    /// The hash of what has been read.
    hasher: ContentHasher,
    /// Whether a read has failed because the file changed.
    pub has_changed: bool,
}

impl SourceFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Checked before opening, since opening a pipe would wait for a writer.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is a folder or a device, not a file; fs_mirror sends folders"));
        }
        let file = File::open(path)?;
        let opened = file.metadata()?;
        let age = opened.modified().ok().and_then(|modified| SystemTime::now().duration_since(modified).ok());
        let is_recent = age.is_none_or(|age| age < DATE_RESOLUTION);
        Ok(Self { file, opened, is_recent, start: 0, position: 0, hasher: ContentHasher::new(0), has_changed: false })
    }

    /// Its length when it was opened.
    pub fn size(&self) -> u64 {
        self.opened.len()
    }

    /// Its date when it was opened.
    pub fn modified(&self) -> Option<SystemTime> {
        self.opened.modified().ok()
    }

    /// Skips to this offset. Call it before reading.
    pub fn start_at(&mut self, offset: u64) -> io::Result<()> {
        self.start = self.file.seek(SeekFrom::Start(offset))?;
        self.position = self.start;
        Ok(())
    }

    /// Whether the file still has the content that was read. It is read again only if its dates do not settle that.
    fn is_unchanged(&mut self) -> io::Result<bool> {
        let now = self.file.metadata()?;
        let has_same_dates = now.modified().ok() == self.modified() && change_time(&now) == change_time(&self.opened);
        if now.len() != self.size() || (!has_same_dates && self.start > 0) {
            return Ok(false);
        }
        if has_same_dates && !self.is_recent {
            return Ok(true);
        }

        self.file.seek(SeekFrom::Start(self.start))?;
        let (mut rehashed, mut block) = (ContentHasher::new(0), Vec::new());
        while (&self.file).take(READ_BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            rehashed.update(&block);
            block.clear();
        }
        Ok(rehashed.digest() == self.hasher.digest())
    }
}

impl Read for SourceFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.size().saturating_sub(self.position);
        if left == 0 || buffer.is_empty() {
            return Ok(0);
        }
        let count = (&self.file).take(left).read(buffer)?;
        self.hasher.update(&buffer[..count]);
        self.position += count as u64;
        if count == 0 || (self.position == self.size() && !self.is_unchanged()?) {
            self.has_changed = true;
            return Err(io::Error::other("it changed while it was being sent"));
        }
        Ok(count)
    }
}

/// The time of the file's last change of any kind. Unlike the modification date, no program can set it.
#[cfg(unix)]
fn change_time(file: &Metadata) -> Option<(i64, i64)> {
    use std::os::unix::fs::MetadataExt;
    Some((file.ctime(), file.ctime_nsec()))
}

#[cfg(not(unix))]
fn change_time(_: &Metadata) -> Option<(i64, i64)> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads the head of a file, lets `meanwhile` act on its path, and reads the rest.
    fn read_around(meanwhile: impl FnOnce(&Path)) -> io::Result<Vec<u8>> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old head, old tail").unwrap();
        let (mut source, mut content) = (SourceFile::open(&path).unwrap(), vec![0; 9]);
        source.read_exact(&mut content).unwrap();
        meanwhile(&path);
        source.read_to_end(&mut content).map(|_| content)
    }

    #[test]
    fn a_rewrite_is_noticed_whatever_its_size_and_date() {
        for new in ["new head, new tail", "old head,", "old head, old tail and more"] {
            let rewrite = |path: &Path| {
                let date = path.metadata().unwrap().modified().unwrap();
                fs::write(path, new).unwrap();
                File::options().write(true).open(path).unwrap().set_modified(date).unwrap();
            };
            assert!(read_around(rewrite).is_err(), "{new}");
        }
    }

    #[test]
    fn a_new_date_alone_is_no_change() {
        let touch = |path: &Path| File::options().write(true).open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH);
        assert_eq!(read_around(|path| touch(path).unwrap()).unwrap(), b"old head, old tail");
    }
}
