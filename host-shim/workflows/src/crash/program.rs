//! Looks up instructions, functions and source lines in an ELF file. All addresses are as linked, not as loaded.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use addr2line::gimli::{self, EndianSlice};
use object::read::elf::ElfFile32;
use object::{Architecture, BigEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use super::instruction::Instruction;
use super::stabs;

type Dwarf<'a> = addr2line::Context<EndianSlice<'a, gimli::BigEndian>>;

/// A parsed PowerPC ELF file: its code, symbols and debug information.
pub struct DebugProgram<'a> {
    code: Vec<CodeSection<'a>>,
    /// The function symbols, sorted by their start address.
    functions: Vec<FunctionSymbol<'a>>,
    dwarf: Option<Dwarf<'a>>,
    stabs: stabs::StabsLines<'a>,
}

/// A section of the file that holds code.
struct CodeSection<'a> {
    index: u32,
    start: u32,
    bytes: &'a [u8],
    /// The addresses of the instructions that the loader changes.
    relocated: HashSet<u32>,
}

/// A function in the symbol table.
pub struct FunctionSymbol<'a> {
    pub name: &'a str,
    pub start: u32,
    /// Its size in bytes, or 0 if the symbol does not give one.
    size: u32,
}

/// The function and source line of an address. An address in inlined code has several.
#[derive(Default)]
pub struct SourceLocation {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl CodeSection<'_> {
    fn addresses(&self) -> Range<u32> {
        self.start..self.start.saturating_add(self.bytes.len() as u32)
    }
}

impl<'a> DebugProgram<'a> {
    /// Parses a file. `None` unless it is a 32-bit PowerPC ELF file.
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let elf = ElfFile32::<BigEndian>::parse(file).ok()?;
        if elf.architecture() != Architecture::PowerPc {
            return None;
        }

        let code = elf.sections().filter(|section| section.kind() == SectionKind::Text).filter_map(|section| {
            Some(CodeSection {
                index: section.index().0 as u32,
                start: section.address() as u32,
                bytes: section.data().ok()?,
                relocated: section.relocations().map(|(address, _)| address as u32 & !3).collect(),
            })
        });
        let functions = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).filter_map(|symbol| {
            Some(FunctionSymbol {
                name: symbol.name().ok()?,
                start: symbol.address() as u32,
                size: symbol.size() as u32,
            })
        });
        let mut functions: Vec<_> = functions.collect();
        functions.sort_by_key(|function| (function.start, function.size));

        // A section that is missing or compressed reads as empty.
        let section = |name: &str| match elf.section_by_name(name).map(|section| section.compressed_data()) {
            Some(Ok(content)) if content.format == object::CompressionFormat::None => content.data,
            _ => &[][..],
        };
        let load = |id: gimli::SectionId| Ok::<_, gimli::Error>(EndianSlice::new(section(id.name()), gimli::BigEndian));
        let dwarf = gimli::Dwarf::load(load).and_then(Dwarf::from_dwarf).ok();
        Some(Self {
            code: code.collect(),
            functions,
            dwarf: dwarf.filter(|_| !section(".debug_line").is_empty()),
            stabs: stabs::StabsLines::read(section(".stab"), section(".stabstr")),
        })
    }

    pub fn has_same_code(&self, other: &DebugProgram<'_>) -> bool {
        self.code.iter().map(|code| code.bytes).eq(other.code.iter().map(|code| code.bytes))
    }

    pub fn has_lines(&self) -> bool {
        self.dwarf.is_some() || !self.stabs.is_empty()
    }

    /// Converts a section and an offset to an address.
    ///
    /// Stripping can renumber the sections, so the largest code section is used if this one has no code at that offset.
    pub fn address(&self, section: u32, offset: u32) -> Option<u32> {
        let code = self.code.iter().find(|code| code.index == section && (offset as usize) < code.bytes.len());
        let code = code.or(self.code.iter().max_by_key(|code| code.bytes.len()))?;
        code.start.checked_add(offset).filter(|address| code.addresses().contains(address))
    }

    /// Converts an address to the index of its section and the offset in it.
    pub fn section_and_offset(&self, address: u32) -> Option<(u32, u32)> {
        let code = self.code.iter().find(|code| code.addresses().contains(&address))?;
        Some((code.index, address - code.start))
    }

    /// The address of every instruction.
    pub fn code_addresses(&self) -> impl Iterator<Item = u32> {
        self.code.iter().flat_map(|code| code.addresses().step_by(4))
    }

    pub fn instruction(&self, address: u32) -> Option<Instruction> {
        let code = self.code.iter().find(|code| code.addresses().contains(&address))?;
        let word = code.bytes[(address - code.start) as usize..].first_chunk()?;
        Some(Instruction(u32::from_be_bytes(*word)))
    }

    /// Whether the instruction `distance` bytes from `address` can become `word` when the program is loaded.
    ///
    /// `None` if that instruction would lie outside the section of `address`.
    pub fn loads_as(&self, address: u32, distance: i32, word: u32) -> Option<bool> {
        let code = self.code.iter().find(|code| code.addresses().contains(&address))?;
        let address = address.checked_add_signed(distance).filter(|address| code.addresses().contains(address))?;
        let (linked, loaded) = (self.instruction(address)?, Instruction(word));
        // In a file without relocations, the loader may have changed any operand that can hold an address.
        let may_change = code.relocated.contains(&address) || (code.relocated.is_empty() && linked.may_hold_address());
        Some(if may_change { linked.opcode() == loaded.opcode() } else { linked.0 == loaded.0 })
    }

    /// The function that contains the address.
    pub fn function(&self, address: u32) -> Option<&FunctionSymbol<'a>> {
        let before = &self.functions[..self.functions.partition_point(|function| function.start <= address)];
        before.last().filter(|function| function.size == 0 || address - function.start < function.size)
    }

    /// Whether a function of this name holds the address. One function can have several names.
    pub fn is_in_function(&self, name: &str, address: u32) -> bool {
        let start = self.function(address).map(|function| function.start);
        let mut aliases = self.functions.iter().filter(|function| Some(function.start) == start);
        aliases.any(|alias| alias.name == name || demangle(alias.name) == demangle(name))
            || self.locations(address).iter().any(|location| location.function.as_deref() == Some(name))
    }

    /// The source locations of an address, with the innermost inlined function first. The list is never empty.
    pub fn locations(&self, address: u32) -> Vec<SourceLocation> {
        let mut locations = self.dwarf_locations(address).unwrap_or_default();
        let function = self.function(address);
        if locations.is_empty() {
            let (file, line) = self.stabs.find(address, function.map_or(0, |function| function.start)).unzip();
            locations.push(SourceLocation { function: None, file, line });
        }
        // A symbol has the whole name, where DWARF may have only its last part.
        if let Some(outermost) = locations.last_mut()
            && let Some(function) = function
        {
            outermost.function = Some(demangle(function.name));
        }
        locations
    }

    fn dwarf_locations(&self, address: u32) -> Option<Vec<SourceLocation>> {
        let mut frames = self.dwarf.as_ref()?.find_frames(address.into()).skip_all_loads().ok()?;
        let locations = std::iter::from_fn(|| frames.next().ok()?).map(|frame| SourceLocation {
            function: frame.function.and_then(|name| name.demangle().ok().map(Cow::into_owned)),
            file: frame.location.as_ref().and_then(|location| location.file.map(String::from)),
            line: frame.location.and_then(|location| location.line),
        });
        Some(locations.collect())
    }
}

/// Demangles a C++ or Rust name. Any other name is returned as it is.
pub fn demangle(name: &str) -> String {
    let is_mangled = name.starts_with("_Z") || name.starts_with("_R");
    if is_mangled { addr2line::demangle_auto(name.into(), None).into() } else { name.into() }
}
