//! Reads an MCPd executable, and checks that it is ours before it goes to an Amiga.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use amiga_media::{CallbackFailed, MediaEntryKind, MediaFormat, MediaSource};
use object::read::elf::{ElfFile32, FileHeader};
use object::{BigEndian, Object, ObjectSection, ObjectSymbol, elf};
use protocol::amiga::charset::Charset;
use protocol::messages::upgrade::MARK;
use protocol::{Error, ErrorCode, Result};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// The executable's path in a release archive.
const PATH_IN_ARCHIVE: &[u8] = b"MCPd/MCPd";
/// The start of the executable's AmigaOS version string.
const COOKIE: &[u8] = b"$VER: MCPd ";
const MAX_VERSION_CHARS: usize = 40;

/// An AmigaOS 4 executable that has been checked to be our daemon.
pub struct Executable {
    /// The content of the file.
    pub bytes: Vec<u8>,
    /// The version in its `$VER:` string, such as `0.1 (25.12.2026)`.
    pub version: String,
}

impl Executable {
    /// Reads an MCPd, or takes it from a release archive.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        if let Err(error) = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
            let code = if path.exists() { ErrorCode::FAILED } else { ErrorCode::NOT_FOUND };
            return Err(Error::new(code, format!("Cannot read {name}: {error}")).about(name));
        }
        Self::from_bytes(bytes).map_err(|problem| {
            Error::new(ErrorCode::INVALID_PARAMS, format!("{name} {problem}"))
                .about(name)
                .hint("Use a release archive of amiga-fleet, or the MCPd that `cargo xtask daemon` builds")
        })
    }

    /// Unpacks and validates a file's content. An error is the rest of a sentence that starts with the file's name.
    fn from_bytes(bytes: Vec<u8>) -> Result<Self, String> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(format!("has more than {} MiB, so it cannot be MCPd", MAX_FILE_BYTES >> 20));
        }
        // An LHA archive has the name of a method, such as `-lh5-`, at offset 2.
        let is_lha = bytes.get(2..4) == Some(b"-l");
        let bytes = if is_lha { unpack(&mut ArchiveBytes(bytes))? } else { bytes };
        if !bytes.starts_with(b"\x7fELF") {
            return Err("is neither an AmigaOS 4 executable nor an LHA archive".into());
        }
        match is_for_amigaos(&bytes) {
            Ok(true) => {}
            Ok(false) => return Err("is not an AmigaOS 4 executable, or has been stripped".into()),
            Err(error) => return Err(format!("is cut short, damaged or not for a PowerPC: {error}")),
        }

        let bytes_after = |text: &[u8]| {
            let start = bytes.windows(text.len()).position(|window| window == text)?;
            Some(&bytes[start + text.len()..])
        };
        let cookie = bytes_after(COOKIE).ok_or("is some other program than MCPd")?;
        bytes_after(MARK).ok_or("is the MCPd of MCP-AmigaOS4, not that of amiga-fleet")?;
        let printable = cookie.iter().take(MAX_VERSION_CHARS).take_while(|byte| matches!(byte, b' '..=b'~'));
        Ok(Self { version: printable.map(|&byte| char::from(byte)).collect(), bytes })
    }
}

/// Whether an ELF file is an AmigaOS 4 program with its symbols and relocations. An error if it is cut off or damaged.
fn is_for_amigaos(bytes: &[u8]) -> object::Result<bool> {
    let file = ElfFile32::<BigEndian>::parse(bytes)?;
    file.sections().try_for_each(|section| section.data().map(drop))?;
    let header = file.elf_header();
    Ok(header.e_type(BigEndian) == elf::ET_EXEC
        && header.e_machine(BigEndian) == elf::EM_PPC
        && file.symbol_by_name("_start").is_some_and(|start| start.address() == file.entry())
        && file.symbol_by_name("__amigaos4__").is_some()
        && file.section_by_name(".rela.text").is_some())
}

/// An LHA archive in memory.
struct ArchiveBytes(Vec<u8>);

impl MediaSource for ArchiveBytes {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), CallbackFailed> {
        self.0.get(offset as usize..).ok_or(CallbackFailed)?.read_exact(buffer).map_err(|_| CallbackFailed)
    }
}

/// Extracts the daemon from a release archive.
fn unpack(archive: &mut ArchiveBytes) -> Result<Vec<u8>, String> {
    let explain = |error| match error {
        amiga_media::Error::Bad(problem) => format!("cannot be unpacked: {problem}"),
        amiga_media::Error::Stopped => "is cut short".into(),
    };

    let mut found = None;
    let mut visit = |entry: amiga_media::MediaEntry| {
        if let MediaEntryKind::File(content) = entry.kind
            && entry.path.eq_ignore_ascii_case(PATH_IN_ARCHIVE)
        {
            found = Some(content);
        }
        Ok(())
    };
    amiga_media::list(archive, MediaFormat::Lha, Charset::LATIN_1, &mut visit).map_err(explain)?;
    let content = found.filter(|content| content.size <= MAX_FILE_BYTES).ok_or("is an archive without MCPd/MCPd")?;

    let mut bytes = Vec::new();
    let mut keep = |piece: &[u8]| {
        bytes.extend(piece);
        Ok(())
    };
    amiga_media::extract(archive, content, &mut keep).map_err(explain)?;
    Ok(bytes)
}
