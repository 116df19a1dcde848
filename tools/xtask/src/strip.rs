//! Stripping as the Amiga's own `strip` does it. The stock one also removes what the loader needs.
//!
//! Only the sections' symbols and the two that the loader looks for stay. Each relocation is rewritten to a section's
//! symbol, and branches inside a section need none.

use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile32, SectionHeader};
use object::{BigEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, elf};

type File<'data> = ElfFile32<'data, BigEndian>;

const KEPT: [&str; 2] = ["_start", "__amigaos4__"];
/// Where the file's header says that the section headers are.
const E_SHOFF: usize = 32;
/// Words of a section header.
const SH_OFFSET: usize = 4;
const SH_SIZE: usize = 5;
const SH_INFO: usize = 7;
const SECTION_SYMBOL: u32 = 0x0300_0000;

fn bytes_of(words: &[u32]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_be_bytes())
}

/// The symbols and their names. The loaded sections are the first, and each one's symbol has its number.
fn symbols(file: &File, loaded: usize) -> Result<(Vec<u8>, Vec<u8>)> {
    let (mut table, mut names) = (vec![0; 16], vec![0]);
    for section in file.sections().take(loaded) {
        table.extend(bytes_of(&[0, section.address() as u32, 0, SECTION_SYMBOL | section.index().0 as u32]));
    }
    for name in KEPT {
        let symbol = file.symbol_by_name(name).with_context(|| format!("there is no {name}"))?;
        table.extend(bytes_of(&[names.len() as u32]).chain(object::bytes_of(symbol.elf_symbol())[4..].iter().copied()));
        names.extend(name.bytes().chain([0]));
    }
    Ok((table, names))
}

fn relocations(file: &File, of: object::SectionIndex) -> Result<Vec<u8>> {
    let mut table = Vec::new();
    for (address, relocation) in file.section_by_index(of)?.relocations() {
        let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(index)) =
            (relocation.flags(), relocation.target())
        else {
            anyhow::bail!("the relocation at {address:#x} has no symbol");
        };
        let symbol = file.symbol_by_index(index)?;
        let target = file.section_by_index(symbol.section_index().context("a relocation is to no section")?)?;
        if r_type != elf::R_PPC_REL24 || target.index() != of {
            let addend = (symbol.address() - target.address()).wrapping_add_signed(relocation.addend());
            table.extend(bytes_of(&[address as u32, (target.index().0 as u32) << 8 | r_type.0, addend as u32]));
        }
    }
    Ok(table)
}

/// The sections keep their numbers, and the loaded ones their bytes.
pub fn stripped(bytes: &[u8]) -> Result<Vec<u8>> {
    let file = File::parse(bytes)?;
    let is_loaded = |header: &elf::SectionHeader32<BigEndian>| header.sh_flags(BigEndian).contains(elf::SHF_ALLOC);
    let loaded = file.sections().take_while(|section| is_loaded(section.elf_section_header())).count();
    let end = file.sections().take(loaded).filter_map(|it| it.file_range()).map(|(start, size)| start + size).max();
    let (mut out, mut headers) = (bytes[..end.context("nothing is loaded")? as usize].to_vec(), vec![0; 10]);
    let (symbols, names) = symbols(&file, loaded)?;
    for (number, section) in file.sections().enumerate() {
        let header = section.elf_section_header();
        let mut words: Vec<u32> =
            object::bytes_of(header).as_chunks().0.iter().map(|it| u32::from_be_bytes(*it)).collect();
        if number >= loaded {
            ensure!(!is_loaded(header), "a loaded section comes after one that is not");
            let content = match section.name()? {
                ".symtab" => {
                    words[SH_INFO] = loaded as u32 + 1;
                    symbols.clone()
                }
                ".strtab" => names.clone(),
                name if name.starts_with(".rela.") => relocations(&file, header.info_link(BigEndian))?,
                _ => section.data()?.into(),
            };
            out.resize(out.len().next_multiple_of(4), 0);
            (words[SH_OFFSET], words[SH_SIZE]) = (out.len() as u32, content.len() as u32);
            out.extend(content);
        }
        headers.extend(words);
    }
    out.resize(out.len().next_multiple_of(4), 0);
    let start = out.len() as u32;
    out[E_SHOFF..][..4].copy_from_slice(&start.to_be_bytes());
    out.extend(bytes_of(&headers));
    Ok(out)
}
