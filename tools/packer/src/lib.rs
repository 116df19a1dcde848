//! Writes LHA archives with Amiga attributes. Names are not checked, so that tests can make bad archives.
//!
//! ```
//! use amiga_packer::{Archive, Member};
//!
//! let mut archive = Archive::new(std::io::Cursor::new(Vec::new()));
//! archive.drawer(&Member::new("S"))?;
//! archive.file(&Member { protection: 0x40, ..Member::new("S/Café") }, &b"Echo hi\n"[..])?;
//! archive.link(&Member::new("C/Tea"), "../S/Café")?;
//! assert_eq!(archive.finish()?.into_inner().last(), Some(&0));
//! # std::io::Result::Ok(())
//! ```

#![forbid(unsafe_code)]

mod header;
mod huffman;
mod lh5;

use std::io::{self, Read, Seek, SeekFrom, Write};

use delharc::crc::Crc16;

use header::Header;

/// The date of a member that is given none: noon on 2 January 2020.
pub const DEFAULT_DATE: u32 = 1_325_505_600;

/// How a member is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// `-lh0-`. A drawer becomes an empty file without a name, as Amiga LhA may write it.
    Stored,
    /// `-lh5-`. A drawer becomes `-lhd-`.
    Compressed,
    /// `-lh6-`, which is `-lh5-` with a window of 32 KiB.
    Lh6,
    /// `-lh7-`, with a window of 64 KiB.
    Lh7,
}

impl Method {
    /// Its id in a header, and the size of its window as a power of two. `None` if it does not compress.
    fn compression(self) -> Option<(&'static [u8; 5], usize)> {
        match self {
            Self::Stored => None,
            Self::Compressed => Some((b"-lh5-", 13)),
            Self::Lh6 => Some((b"-lh6-", 15)),
            Self::Lh7 => Some((b"-lh7-", 16)),
        }
    }
}

/// The layout of a member's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Holds 233 characters of path and comment.
    Zero,
    /// The usual one.
    One,
    /// The only one that keeps odd seconds, and dates before 1980.
    Two,
}

/// The name and attributes of a file, drawer or link.
#[derive(Clone, Debug)]
pub struct Member {
    /// Latin-1, with slashes.
    pub path: Vec<u8>,
    /// The low byte of the protection word.
    pub protection: u8,
    /// Latin-1.
    pub comment: Vec<u8>,
    /// Wall-clock seconds since the start of 1978.
    pub date: u32,
    /// How it is kept.
    pub method: Method,
    /// The layout of its header.
    pub level: Level,
}

impl Member {
    /// Compressed, at level 1, `----rwed`. Panics as [`latin1`] does.
    pub fn new(path: &str) -> Self {
        Self {
            path: latin1(path),
            protection: 0,
            comment: Vec::new(),
            date: DEFAULT_DATE,
            method: Method::Compressed,
            level: Level::One,
        }
    }
}

/// A text as an Amiga spells it. Panics at a character that Latin-1 lacks.
pub fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|it| u8::try_from(it).unwrap_or_else(|_| panic!("{text:?} is not Latin-1"))).collect()
}

/// An archive that is being written. It lacks its end marker until [`Archive::finish`].
pub struct Archive<W> {
    output: W,
}

impl<W: Write + Seek> Archive<W> {
    /// Starts at the output's position.
    pub fn new(output: W) -> Self {
        Self { output }
    }

    /// Adds a file of less than 4 GiB, holding little of it in memory.
    pub fn file(&mut self, member: &Member, mut content: impl Read) -> io::Result<()> {
        write_file(&mut self.output, member, &mut content)
    }

    /// Adds a drawer.
    pub fn drawer(&mut self, member: &Member) -> io::Result<()> {
        let method = if member.method == Method::Stored { b"-lh0-" } else { b"-lhd-" };
        let header = Header { path: [&member.path, &b"/"[..]].concat(), ..Header::new(member, method) };
        self.output.write_all(&header.bytes()?)
    }

    /// Adds a soft link in the form of LHa for Unix, so `../` in the target is a step up.
    pub fn link(&mut self, member: &Member, target: &str) -> io::Result<()> {
        let path = [&member.path, &b"|"[..], &latin1(target)].concat();
        self.output.write_all(&Header { path, is_link: true, ..Header::new(member, b"-lhd-") }.bytes()?)
    }

    /// Writes the end marker.
    pub fn finish(mut self) -> io::Result<W> {
        self.output.write_all(&[0])?;
        self.output.flush().map(|()| self.output)
    }
}

trait Output: Write + Seek {}
impl<W: Write + Seek> Output for W {}

/// Not generic, so that it is optimised even where its caller is not.
fn write_file(output: &mut dyn Output, member: &Member, content: &mut dyn Read) -> io::Result<()> {
    let mut header = Header::new(member, b"-lh0-");
    let start = output.stream_position()?;
    output.write_all(&header.bytes()?)?;
    let mut encoder = member.method.compression().map(|(id, window_bits)| (id, lh5::Encoder::new(window_bits)));
    let (mut crc, mut piece) = (Crc16::default(), Vec::new());
    while content.take(lh5::BLOCK as u64).read_to_end(&mut piece)? > 0 {
        crc.digest(&piece);
        header.size += piece.len() as u64;
        if let Some((id, encoder)) = &mut encoder {
            (piece, header.method) = (encoder.block(&piece), id);
        }
        header.packed += piece.len() as u64;
        output.write_all(&piece)?;
        piece.clear();
    }
    let rest = encoder.map(|(_, encoder)| encoder.finish()).unwrap_or_default();
    output.write_all(&rest)?;
    header.packed += rest.len() as u64;
    header.crc = crc.sum16();
    let end = output.stream_position()?;
    output.seek(SeekFrom::Start(start))?;
    output.write_all(&header.bytes()?)?;
    output.seek(SeekFrom::Start(end)).map(drop)
}
