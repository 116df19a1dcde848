//! The journal of what an install has written, which is used for resuming and for verifying.
//!
//! After the line `MCPd install 1 MACHINE FINGERPRINT STAMP` comes `KIND SIZE XXH32 PROTECTION PATH` for each file (F),
//! link (L) and drawer (D), and at last `done`. A line without a newline was cut off by a power failure,
//! and is ignored.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use installer_payload::recipes::MachineRecipe;
use protocol::amiga::protection::EXDF_ARCHIVE;
use protocol::{Error, ErrorCode, Result};
use xxhash_rust::xxh32::{Xxh32, xxh32};

use super::Destination;
use super::plan::stays_inside;
use crate::base::dos_error::Explain;
use crate::base::path::Path;
use crate::platform::{FileKind, FileOpenMode, Files};
use crate::runtime::files::{self, replace};

const NAME: &[u8] = b"MCPd-install.journal";
const HEADING: &str = "MCPd install ";
const VERSION: &str = "1";
const DONE: &[u8] = b"done\n";
const MAX_JOURNAL_BYTES: u64 = 16 << 20;
const BUFFER_BYTES: usize = 128 << 10;

/// The record of one installed file, link or drawer.
#[derive(Clone, Copy, PartialEq)]
pub struct JournalLine<'a> {
    pub kind: FileKind,
    pub size: u64,
    /// The XXH32 of a file's bytes, or of a link's target.
    pub hash: u32,
    /// The protection bits. They are compared only for a file.
    pub protection: u32,
    pub path: &'a [u8],
}

/// A journal in memory.
pub struct Journal {
    pub machine: &'static MachineRecipe,
    /// The fingerprint of the install's plan.
    pub fingerprint: u32,
    /// The hash of the staged files' sizes and dates.
    pub stamp: u32,
    text: Vec<u8>,
}

/// How an object on the volume compares with its line in the journal.
#[derive(PartialEq)]
pub enum JournalComparison {
    Same,
    Missing,
    Different,
}

pub fn path(destination: &Destination) -> Path {
    destination.staged(NAME)
}

impl Journal {
    /// Reads the volume's journal, if it has one.
    pub fn read(files: &dyn Files, destination: &Destination) -> Result<Option<Self>> {
        let path = path(destination);
        // If the power failed while the journal was being replaced, it exists only under its temporary old name.
        if let Ok(neighbours) = replace::Neighbours::of(&path)
            && files.examine(&path).is_err()
            && files.examine(&neighbours.old).is_ok()
        {
            return Self::read_at(files, &neighbours.old);
        }
        Self::read_at(files, &path)
    }

    fn read_at(files: &dyn Files, path: &Path) -> Result<Option<Self>> {
        if files.examine(path).found().or_cannot("examine", path)?.is_none() {
            return Ok(None);
        }
        let text = files::read_whole(files, path, MAX_JOURNAL_BYTES)?;
        Self::parse(text).map(Some).ok_or_else(|| {
            Error::new(ErrorCode::FAILED, format!("{path} is damaged, or was written by a later MCPd"))
                .about(path.to_string())
                .hint("Use that MCPd, or format the volume")
        })
    }

    /// Parses the heading. Returns `None` if it is damaged or has another version.
    fn parse(text: Vec<u8>) -> Option<Self> {
        let heading = str::from_utf8(text.split(|byte| *byte == b'\n').next()?).ok()?;
        let mut words = heading.strip_prefix(HEADING)?.split(' ');
        if words.next()? != VERSION {
            return None;
        }
        let machine = MachineRecipe::named(words.next()?)?;
        let fingerprint = u32::from_str_radix(words.next()?, 16).ok()?;
        let stamp = u32::from_str_radix(words.next()?, 16).ok()?;
        Some(Self { machine, fingerprint, stamp, text })
    }

    pub fn is_done(&self) -> bool {
        self.text.strip_suffix(DONE).is_some_and(|before| before.ends_with(b"\n"))
    }

    /// The lines after the heading, up to the first that cannot be parsed.
    pub fn lines(&self) -> impl Iterator<Item = JournalLine<'_>> {
        self.text.split_inclusive(|byte| *byte == b'\n').skip(1).map_while(JournalLine::parse)
    }

    /// Whether it is done, and every line can be read.
    pub fn is_whole(&self) -> bool {
        // The 2 are the heading and `done`.
        self.is_done() && self.lines().count() + 2 == memchr::memchr_iter(b'\n', &self.text).count()
    }

    pub fn new(machine: &'static MachineRecipe, fingerprint: u32, stamp: u32) -> Self {
        let text = format!("{HEADING}{VERSION} {} {fingerprint:08x} {stamp:08x}\n", machine.id).into();
        Self { machine, fingerprint, stamp, text }
    }

    /// Writes the journal to the volume with only its heading and its first `lines` lines, ready for appending.
    pub fn keep(self, files: &dyn Files, destination: &Destination, lines: usize) -> Result<Appender> {
        let length = self.text.split_inclusive(|byte| *byte == b'\n').take(1 + lines).map(<[u8]>::len).sum();
        let path = path(destination);
        replace::with_bytes(files, &path, &self.text[..length])?;
        Ok(Appender { path, length: length as u64, waiting: Vec::new() })
    }
}

impl<'a> JournalLine<'a> {
    /// Parses one line, including its newline.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut words = line.strip_suffix(b"\n")?.splitn(5, |byte| *byte == b' ');
        let kind = match words.next()? {
            b"F" => FileKind::File,
            b"L" => FileKind::SoftLink,
            b"D" => FileKind::Drawer,
            _ => return None,
        };
        let mut number = |radix| u64::from_str_radix(str::from_utf8(words.next()?).ok()?, radix).ok();
        let (size, hash, protection) = (number(10)?, number(16)? as u32, number(16)? as u32);
        Some(Self { kind, size, hash, protection, path: words.next().filter(|path| stays_inside(path))? })
    }

    /// Reads the object from the volume and compares it with this line. `progress` gets the length of each read.
    pub fn compare(
        &self,
        files: &dyn Files,
        destination: &Destination,
        progress: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<JournalComparison> {
        let path = destination.at(self.path);
        let info = match self.kind {
            FileKind::SoftLink => files::entry_of(files, &path),
            _ => files.examine(&path).found().or_cannot("examine", &path)?,
        };
        let Some(info) = info else { return Ok(JournalComparison::Missing) };
        let hash = match info.kind {
            kind if kind != self.kind || info.size != self.size => return Ok(JournalComparison::Different),
            FileKind::File if (info.protection ^ self.protection) & !EXDF_ARCHIVE != 0 => {
                return Ok(JournalComparison::Different);
            }
            FileKind::File => {
                let mut hash = Xxh32::new(0);
                let mut piece = files::buffer(BUFFER_BYTES.min(info.size as usize).max(1))?;
                let mut file = files.open(&path, FileOpenMode::Existing).or_cannot("open", &path)?;
                while let count @ 1.. = file.read(&mut piece).or_cannot("read", &path)? {
                    hash.update(&piece[..count]);
                    progress(count)?;
                }
                hash.digest()
            }
            FileKind::SoftLink => xxh32(&info.link, 0),
            FileKind::Drawer | FileKind::LinkedDrawer => 0,
        };
        Ok(if hash == self.hash { JournalComparison::Same } else { JournalComparison::Different })
    }
}

/// Appends lines to the journal on the volume.
pub struct Appender {
    path: Path,
    length: u64,
    /// Lines that are not yet written, because the files that they record may still be in a cache.
    waiting: Vec<u8>,
}

impl Appender {
    pub fn add(&mut self, JournalLine { kind, size, hash, protection, path }: JournalLine<'_>) {
        let letter = match kind {
            FileKind::File => 'F',
            FileKind::SoftLink => 'L',
            FileKind::Drawer | FileKind::LinkedDrawer => 'D',
        };
        self.waiting.extend_from_slice(format!("{letter} {size} {hash:08x} {protection:x} ").as_bytes());
        self.waiting.extend_from_slice(path);
        self.waiting.push(b'\n');
    }

    /// Flushes the volume, and only then appends the waiting lines, so the journal never lists an unwritten file.
    pub fn commit(&mut self, files: &dyn Files) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        files::flush(files, &self.path)?;
        let mut file = files.open(&self.path, FileOpenMode::Existing).or_cannot("open", &self.path)?;
        let written = file.seek(self.length).and_then(|()| file.write(&self.waiting)).and_then(|()| file.close());
        written.or_cannot("write", &self.path)?;
        self.length += core::mem::take(&mut self.waiting).len() as u64;
        files::flush(files, &self.path).map(drop)
    }

    /// Marks the install as done.
    pub fn finish(mut self, files: &dyn Files) -> Result<()> {
        self.waiting.extend(DONE);
        self.commit(files)
    }
}
