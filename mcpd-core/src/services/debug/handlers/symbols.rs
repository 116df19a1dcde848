//! Listing the symbol table of an ELF file, read a piece at a time so that its size does not matter.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use elf::abi::{EI_NIDENT, ET_REL, SHT_DYNSYM, SHT_SYMTAB};
use elf::endian::AnyEndian;
use elf::file::{Class, FileHeader, parse_ident};
use elf::parse::{ParseAt, ParsingTable};
use elf::section::SectionHeader;
use memchr::memmem;
use protocol::messages::sys::{Binding, GetSymbols, Symbol, SymbolType, Symbols};
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::Explain;
use crate::base::errors::check_range;
use crate::base::path::Path;
use crate::base::{limits, text};
use crate::platform::{File, FileOpenMode};
use crate::runtime::files;
use crate::runtime::worker::Context;
use crate::services::fs::access;

const HEADER_BYTES: u64 = 52;
const SYMBOLS_PER_READ: u64 = 2048;
const MAX_NAME_SHOWN: usize = 200;

/// An open ELF file, with errors that name it.
struct ElfReader<'a> {
    file: Box<dyn File + 'a>,
    size: u64,
    path: Path,
}

impl ElfReader<'_> {
    fn refuse(&self, why: &str) -> Error {
        Error::new(ErrorCode::FAILED, format!("{} {why}", self.path)).about(self.path.to_string())
    }

    fn damaged(&self) -> Error {
        self.refuse("is not a complete 32-bit ELF file").hint("Name a PowerPC executable, library or object file")
    }

    fn read_range(&mut self, offset: u64, length: u64) -> Result<Vec<u8>> {
        if offset + length > self.size {
            return Err(self.damaged());
        }
        let mut bytes = files::buffer(length as usize)?;
        let read = self.file.seek(offset).and_then(|()| files::fill(&mut *self.file, &mut bytes));
        if read.or_cannot("read", &self.path)? == bytes.len() { Ok(bytes) } else { Err(self.damaged()) }
    }

    fn header(&mut self) -> Result<FileHeader<AnyEndian>> {
        let bytes = self.read_range(0, HEADER_BYTES)?;
        let ident = parse_ident(&bytes).ok().filter(|ident| ident.1 == Class::ELF32);
        let header = ident.and_then(|ident| FileHeader::parse_tail(ident, &bytes[EI_NIDENT..]).ok());
        let has_standard_section_headers = |header: &FileHeader<_>| {
            header.e_shnum == 0 || usize::from(header.e_shentsize) == SectionHeader::size_for(header.class)
        };
        header.filter(has_standard_section_headers).ok_or_else(|| self.damaged())
    }
}

pub fn symbols(context: &mut Context<'_>, request: GetSymbols) -> Result<Symbols> {
    let os = context.os;
    let max = check_range("max", request.max, 1..=4096)? as usize;
    let wanted = text::encode("match", request.r#match.as_deref().unwrap_or_default())?;
    let path = access::admit_to_read(context, "path", &request.path)?;
    let mut file = os.open(&path, FileOpenMode::Existing).or_cannot("open", &path)?;
    let mut reader = ElfReader { size: file.size().or_cannot("measure", &path)?, file, path };

    let header = reader.header()?;
    let (endianness, class) = (header.endianness, header.class);
    let headers = reader.read_range(header.e_shoff, u64::from(header.e_shnum) * u64::from(header.e_shentsize))?;
    let sections = ParsingTable::<_, SectionHeader>::new(endianness, class, &headers);
    let table =
        [SHT_SYMTAB, SHT_DYNSYM].into_iter().find_map(|kind| sections.iter().find(|section| section.sh_type == kind));
    let table = table.ok_or_else(|| reader.refuse("has no symbol table").hint("Use a build that is not stripped"))?;
    let strings = sections.get(table.sh_link as usize).map_err(|_| reader.damaged())?;
    if strings.sh_size > limits::SYMBOL_NAMES.min(reader.size) {
        return Err(reader.refuse(&format!("is damaged, or has more than {} bytes of names", limits::SYMBOL_NAMES)));
    }
    context.need_memory(strings.sh_size + limits::TRANSFER_BUDGET)?;
    let names = reader.read_range(strings.sh_offset, strings.sh_size)?;

    let bytes_per_read = SYMBOLS_PER_READ * elf::symbol::Symbol::size_for(class) as u64;
    let mut symbols = Vec::new();
    let mut to_skip = request.offset;
    for start in (0..table.sh_size).step_by(bytes_per_read as usize) {
        context.checkpoint(start, Some(table.sh_size))?;
        let bytes = reader.read_range(table.sh_offset + start, bytes_per_read.min(table.sh_size - start))?;
        let entries = ParsingTable::<_, elf::symbol::Symbol>::new(endianness, class, &bytes);
        // The table's first entry is a placeholder, not a symbol.
        let placeholders = usize::from(start == 0);
        for entry in entries.iter().skip(placeholders) {
            let name = name_at(&names, entry.st_name as usize);
            let binding = Binding(entry.st_bind().into());
            let kind = SymbolType(entry.st_symtype().into());
            let matches_filters =
                request.binding.is_none_or(|it| it == binding) && request.r#type.is_none_or(|it| it == kind);
            if !matches_filters || memmem::find(name, &wanted).is_none() {
                continue;
            }
            if to_skip > 0 {
                to_skip -= 1;
                continue;
            }
            if symbols.len() == max {
                return Ok(reply(request.path, &header, symbols, true));
            }
            // In an object file, a symbol's value is relative to its section.
            let section = sections.get(entry.st_shndx.into()).ok().filter(|_| header.e_type == ET_REL);
            symbols.push(Symbol {
                name: text::decode(&name[..name.len().min(MAX_NAME_SHOWN)]),
                value: entry.st_value as u32,
                size: entry.st_size as u32,
                abs_value: (entry.st_value + section.map_or(0, |section| section.sh_addr)) as u32,
                binding: binding.0,
                r#type: kind.0,
                binding_name: Some(binding).filter(|it| it.0 <= Binding::WEAK.0),
                type_name: Some(kind).filter(|it| it.0 <= SymbolType::FILE.0),
            });
        }
    }
    Ok(reply(request.path, &header, symbols, false))
}

/// The NUL-terminated name at `offset` in a string table, cut to [`limits::SYMBOL_NAME`] bytes.
fn name_at(names: &[u8], offset: usize) -> &[u8] {
    let rest = names.get(offset..).unwrap_or_default();
    let longest = &rest[..rest.len().min(limits::SYMBOL_NAME)];
    let end = longest.iter().position(|byte| *byte == 0).unwrap_or(longest.len());
    &longest[..end]
}

fn reply(path: String, header: &FileHeader<AnyEndian>, symbols: Vec<Symbol>, truncated: bool) -> Symbols {
    Symbols { path, num_sections: header.e_shnum.into(), symbol_count: symbols.len() as u32, truncated, symbols }
}
