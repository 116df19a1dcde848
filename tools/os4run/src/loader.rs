//! Loads an executable as elf.library does, with every section at an address of its own.

use std::collections::HashMap;

use amiga_model::IoErr;
use anyhow::{Context, bail, ensure};
use object::read::elf::{ElfFile32, FileHeader, SectionHeader};
use object::{
    BigEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex, SymbolKind, elf,
};

use crate::calls::Result;
use crate::memory::pages::Rights;
use crate::memory::{Memory, Request};
use crate::report::Section;

const SECTION: &str = "section";
const STACK_COOKIE: &[u8] = b"$STACK:";

type Elf<'a> = ElfFile32<'a, BigEndian>;

/// A program in memory.
#[derive(Default)]
pub struct Image {
    pub entry: u32,
    /// What its `$STACK:` cookie asks for, or 0.
    pub stack: u32,
    sections: HashMap<SectionIndex, Placed>,
}

#[derive(Clone, Copy)]
struct Placed {
    linked_at: u32,
    address: u32,
    size: u32,
}

impl Image {
    /// An error that holds no [`IoErr`] means `ERROR_NOT_EXECUTABLE`.
    pub fn load(memory: &mut Memory, random: &mut fastrand::Rng, name: &[u8], file: &[u8]) -> anyhow::Result<Self> {
        let mut image = Self::default();
        match image.fill(memory, random, file) {
            Ok(()) => {
                for (index, placed) in &image.sections {
                    let section = Section { program: name.into(), index: index.0 as u32, size: placed.size };
                    memory.symbols.add_section(placed.address, section);
                }
                Ok(image)
            }
            Err(error) => {
                image.unload(memory)?;
                Err(error)
            }
        }
    }

    pub fn unload(self, memory: &mut Memory) -> Result<()> {
        for section in self.sections.into_values() {
            memory.symbols.forget(section.address..section.address + section.size.max(1));
            memory.reclaim(section.address, SECTION)?;
        }
        Ok(())
    }

    fn fill(&mut self, memory: &mut Memory, random: &mut fastrand::Rng, file: &[u8]) -> anyhow::Result<()> {
        let elf = Elf::parse(file).ok().context("it is no 32-bit big-endian ELF file")?;
        let header = elf.elf_header();
        ensure!(header.e_machine(BigEndian) == elf::EM_PPC, "it is not for PowerPC");
        ensure!(header.e_type(BigEndian) == elf::ET_EXEC, "it is not of type ET_EXEC");
        let start = elf.symbol_by_name("_start").context("it has no symbol _start: do not strip its symbols")?;
        ensure!(elf.symbol_by_name("__amigaos4__").is_some(), "it has no symbol __amigaos4__: link it for AmigaOS 4");
        self.place_sections(memory, random, &elf)?;
        self.relocate(memory, &elf)?;
        self.entry = self.address_of(&start).context("_start is in no loaded section")?;
        for symbol in elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            if let (Some(address), Ok(name)) = (self.address_of(&symbol), symbol.name()) {
                memory.symbols.add(address, symbol.size() as u32, name);
            }
        }
        // DOS's search fails in a section whose size is no multiple of 4.
        let mut searched = elf.sections().filter_map(|section| section.data().ok()).filter(|data| data.len() % 4 == 0);
        self.stack = searched.find_map(stack_cookie).unwrap_or(0);
        Ok(())
    }

    fn place_sections(&mut self, memory: &mut Memory, random: &mut fastrand::Rng, elf: &Elf) -> anyhow::Result<()> {
        let mut sections: Vec<_> = elf.sections().collect();
        random.shuffle(&mut sections);
        for section in sections {
            let flags = section.elf_section_header().sh_flags(BigEndian);
            ensure!(
                section.elf_section_header().sh_type(BigEndian) != elf::SHT_DYNAMIC,
                "it needs shared objects: link it statically"
            );
            if !flags.contains(elf::SHF_ALLOC) {
                continue;
            }
            let rights = match (flags.contains(elf::SHF_WRITE), flags.contains(elf::SHF_EXECINSTR)) {
                (true, true) => Rights::All,
                (true, false) => Rights::ReadWrite,
                (false, true) => Rights::ReadExecute,
                (false, false) => Rights::Read,
            };
            let (size, alignment, data) = (section.size() as u32, section.align().max(4) as u32, section.data()?);
            ensure!(alignment.is_power_of_two(), "a section's alignment is no power of two");
            memory.skip_pages(random.u32(1..200));
            let address = memory
                .allocate(Request { alignment, rights, ..Request::zeroed(SECTION, size).lent() })
                .map_err(|_| IoErr::NO_FREE_STORE)?;
            self.sections.insert(section.index(), Placed { linked_at: section.address() as u32, address, size });
            memory.expect(address, SECTION)?.label = section.name()?.into();
            memory.pages.write(address, data);
        }
        Ok(())
    }

    fn address_of<'a>(&self, symbol: &impl ObjectSymbol<'a>) -> Option<u32> {
        let placed = self.sections.get(&symbol.section_index()?)?;
        Some((symbol.address() as u32).wrapping_sub(placed.linked_at).wrapping_add(placed.address))
    }

    fn relocate(&self, memory: &Memory, elf: &Elf) -> anyhow::Result<()> {
        for section in elf.sections() {
            let Some(placed) = self.sections.get(&section.index()) else { continue };
            for (linked_at, relocation) in section.relocations() {
                let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
                let base = match relocation.target() {
                    RelocationTarget::Symbol(index) => {
                        let symbol = elf.symbol_by_index(index)?;
                        ensure!(!symbol.is_undefined(), "its symbol {} is undefined", symbol.name()?);
                        self.address_of(&symbol).unwrap_or(symbol.address() as u32)
                    }
                    _ => 0,
                };
                let target = base.wrapping_add(relocation.addend() as u32);
                let offset = (linked_at as u32).wrapping_sub(placed.linked_at);
                let place = placed.address.wrapping_add(offset);
                let distance = target.wrapping_sub(place);
                let (width, mask, value) = match r_type {
                    elf::R_PPC_NONE => continue,
                    elf::R_PPC_ADDR32 => (4, u32::MAX, target),
                    elf::R_PPC_REL32 => (4, u32::MAX, distance),
                    elf::R_PPC_ADDR16_LO => (2, 0xFFFF, target),
                    elf::R_PPC_ADDR16_HA => (2, 0xFFFF, target.wrapping_add(0x8000) >> 16),
                    elf::R_PPC_REL24 | elf::R_PPC_LOCAL24PC | elf::R_PPC_PLTREL24 => {
                        ensure!(
                            distance.wrapping_add(1 << 25) < 1 << 26,
                            "the branch at {linked_at:#x} is out of range"
                        );
                        (4, 0x03FF_FFFC, distance)
                    }
                    other => bail!("it has a relocation of type {other:?}, which AmigaOS is not known to support"),
                };
                ensure!(u64::from(offset) + width as u64 <= placed.size.into(), "a relocation is outside its section");
                let mut bytes = [0; 4];
                memory.pages.read(place, &mut bytes[4 - width..]);
                let patched = u32::from_be_bytes(bytes) & !mask | value & mask;
                memory.pages.write(place, &patched.to_be_bytes()[4 - width..]);
            }
        }
        Ok(())
    }
}

/// Names the functions of the only program that is loaded, from its file as it was before it was stripped.
pub fn adopt_symbols(memory: &mut Memory, unstripped: &[u8]) -> anyhow::Result<()> {
    let elf = Elf::parse(unstripped)?;
    let text = elf.section_by_name(".text").context("it has no code")?;
    let start =
        memory.symbols.start_of(text.index().0 as u32, text.size() as u32).context("it is another program's")?;
    for symbol in elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let offset = symbol.address().wrapping_sub(text.address()) as u32;
        memory.symbols.add(start.wrapping_add(offset), symbol.size() as u32, symbol.name()?);
    }
    Ok(())
}

fn stack_cookie(file: &[u8]) -> Option<u32> {
    let at = file.windows(STACK_COOKIE.len()).position(|window| window == STACK_COOKIE)?;
    let digits = file[at + STACK_COOKIE.len()..].trim_ascii_start().split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}
