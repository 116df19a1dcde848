//! Guest memory as blocks. Each has pages of its own and ends against an unmapped one, and an address is used again
//! only after the whole space has been, so the CPU itself finds most wild pointers.
//!
//! Locks, files and interfaces are blocks too: one mechanism tells what a pointer is, and what has leaked.

mod access;
pub mod pages;

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use amiga_model::{BoardModel, IoErr};

use self::pages::{JUNK, PAGE, Pages, Rights, SPACE};
use crate::calls::{Result, violation};
use crate::program::ProgramId;
use crate::report::Symbols;
use crate::task::TaskId;

const HEAP: Range<u32> = 0x0300_0000..SPACE;
/// Where the X5000 and the A1222 have memory. Below it an access traps, and above it are devices.
const SOC_HEAP: Range<u32> = 0x4000_0000..0x8000_0000;
pub const STACK_GUARD: u32 = 64 << 10;
const CHECKED_MARGIN: u32 = 16;
const RECLAIM_UNIT: u32 = 64 << 10;

pub const STACK: &str = "stack";

/// Who is using memory now.
#[derive(Clone, Copy)]
pub struct Actor {
    pub program: ProgramId,
    pub task: Option<TaskId>,
    /// Where the current OS call was made.
    pub site: u32,
}

/// What to allocate.
#[derive(Clone, Copy)]
pub struct Request {
    /// A noun for reports, which also tells what may free the block.
    pub kind: &'static str,
    pub size: u32,
    pub alignment: u32,
    pub rights: Rights,
    pub private: bool,
    pub fill: Option<u8>,
    /// The OS frees it; the program may not.
    pub lent: bool,
}

impl Request {
    pub fn junk(kind: &'static str, size: u32) -> Self {
        Self { kind, size, alignment: 16, rights: Rights::ReadWrite, private: false, fill: None, lent: false }
    }

    pub fn zeroed(kind: &'static str, size: u32) -> Self {
        Self { fill: Some(0), ..Self::junk(kind, size) }
    }

    /// A handle whose content is the OS's secret.
    pub fn opaque(kind: &'static str) -> Self {
        Self { rights: Rights::None, ..Self::junk(kind, 16) }
    }

    pub fn lent(self) -> Self {
        Self { lent: true, ..self }
    }
}

pub struct Block {
    pub start: u32,
    pub request: Request,
    pub maker: Actor,
    /// What a handle is for, such as a file's name.
    pub label: String,
    pages: Range<u32>,
    freed_at: Option<u32>,
}

impl Block {
    fn end(&self) -> u32 {
        self.start + self.request.size
    }
}

pub struct Memory {
    pub pages: Rc<Pages>,
    pub actor: Actor,
    pub symbols: Symbols,
    /// Addresses that the OS still points to, and as what.
    pub pins: BTreeMap<u32, &'static str>,
    /// Lets allocations exceed the machine's memory, for what the real OS would not have to allocate.
    pub unlimited: bool,
    /// By the first address of their span, guards included. Freed ones stay until that is used again.
    blocks: BTreeMap<u32, Block>,
    heap: Range<u32>,
    next: u32,
    wrapped: bool,
    total: u64,
    used: u64,
    used_by_main: u64,
    peak: u64,
}

impl Memory {
    pub fn new(pages: Rc<Pages>, total: u64, board: BoardModel) -> Self {
        let heap = if board.soc().is_some() { SOC_HEAP } else { HEAP };
        Self {
            pages,
            actor: Actor { program: ProgramId::SYSTEM, task: None, site: 0 },
            symbols: Symbols::default(),
            pins: BTreeMap::new(),
            unlimited: false,
            blocks: BTreeMap::new(),
            next: heap.start,
            heap,
            wrapped: false,
            total: total.min(2 << 30),
            used: 0,
            used_by_main: 0,
            peak: 0,
        }
    }

    pub fn total(&self) -> u32 {
        self.total as u32
    }

    pub fn available(&self) -> u32 {
        self.total.saturating_sub(self.used) as u32
    }

    /// The most that the main program has held at once, its code and stacks included.
    pub fn peak(&self) -> u64 {
        self.peak
    }

    pub fn used_by_main(&self) -> u64 {
        self.used_by_main
    }

    /// What the main program has to free itself, which leaves out its code and stacks.
    pub fn heap_of_main(&self) -> u64 {
        self.held_by(ProgramId::MAIN).map(|block| u64::from(block.request.size)).sum()
    }

    /// Leaves a gap before the next block.
    pub fn skip_pages(&mut self, count: u32) {
        self.next = (self.next + count * PAGE).min(self.heap.end);
    }

    pub fn allocate(&mut self, request: Request) -> Result<u32> {
        if (request.size > self.available() && !self.unlimited) || request.alignment > 1 << 24 {
            return Err(IoErr::NO_FREE_STORE.into());
        }
        let padded = request.size.max(1).next_multiple_of(request.alignment);
        let length = padded.next_multiple_of(PAGE);
        let guard = if request.kind == STACK { STACK_GUARD } else { request.alignment & !(PAGE - 1) };
        let span = self.find_span(guard + length + PAGE).ok_or(IoErr::NO_FREE_STORE)?;
        let first = (span + guard) & !(request.alignment - 1);
        let (pages, start) = (first..first + length, first + length - padded);
        self.pages.map(pages.clone(), request.rights, self.actor.task.filter(|_| request.private));
        if let Some(byte) = request.fill {
            self.pages.write(start, &vec![byte; request.size as usize]);
        }
        if self.wrapped && request.rights.executable() {
            self.pages.stale_code.set(true);
        }
        self.used += u64::from(request.size);
        if self.actor.program == ProgramId::MAIN {
            self.used_by_main += u64::from(request.size);
            self.peak = self.peak.max(self.used_by_main);
        }
        self.blocks
            .insert(span, Block { start, request, maker: self.actor, label: String::new(), pages, freed_at: None });
        Ok(start)
    }

    /// Allocates even when the machine's memory is used up, for what the real OS would not have to allocate.
    pub fn allocate_for_os(&mut self, request: Request) -> Result<u32> {
        let unlimited = std::mem::replace(&mut self.unlimited, true);
        let address = self.allocate(request);
        self.unlimited = unlimited;
        address
    }

    /// At boot, puts a block of the system's at the start of a page that nothing else is near.
    pub fn place(&mut self, start: u32, request: Request, content: &[u8]) {
        let request = Request { size: content.len() as u32, ..request.lent() };
        let pages = start..start + request.size.next_multiple_of(PAGE);
        self.pages.map(pages.clone(), request.rights, None);
        self.pages.write(start, content);
        self.blocks
            .insert(start, Block { start, request, maker: self.actor, label: String::new(), pages, freed_at: None });
    }

    /// Allocates a zeroed structure with C strings after it, and returns its address and theirs.
    pub fn allocate_with_strings<const N: usize>(
        &mut self,
        request: Request,
        strings: [&[u8]; N],
    ) -> Result<(u32, [u32; N])> {
        let extra: u32 = strings.iter().map(|text| text.len() as u32 + 1).sum();
        let address = self.allocate(Request { size: request.size.saturating_add(extra), fill: Some(0), ..request })?;
        let mut next = address + request.size;
        let places = strings.map(|text| {
            self.pages.write(next, text);
            next += text.len() as u32 + 1;
            next - text.len() as u32 - 1
        });
        Ok((address, places))
    }

    /// Whether a live block of this kind starts at `address`.
    pub fn is_block(&self, address: u32, kind: &str) -> bool {
        self.block_near(address)
            .is_some_and(|it| it.start == address && it.request.kind == kind && it.freed_at.is_none())
    }

    /// Makes a block another program's to free.
    pub fn hand_to(&mut self, address: u32, kind: &str, program: ProgramId) -> Result<()> {
        let block = self.expect(address, kind)?;
        let (size, old) = (u64::from(block.request.size), std::mem::replace(&mut block.maker.program, program));
        let share = |program| if program == ProgramId::MAIN { size } else { 0 };
        self.used_by_main = self.used_by_main + share(program) - share(old);
        Ok(())
    }

    /// The live block of this kind that starts at `address`.
    pub fn expect(&mut self, address: u32, kind: &str) -> Result<&mut Block> {
        if !self.is_block(address, kind) {
            return violation!("expected {kind}, but got {}", self.describe(address));
        }
        Ok(self.blocks.range_mut(..=address).next_back().map(|(_, block)| block).expect("just found"))
    }

    /// Frees a block at the program's request.
    pub fn free(&mut self, address: u32, kind: &str) -> Result<()> {
        if self.block_near(address).is_some_and(|block| block.start == address && block.freed_at.is_some()) {
            return violation!("double free of {}", self.describe(address));
        }
        if self.expect(address, kind)?.request.lent {
            return violation!("only the OS may release {}", self.describe(address));
        }
        self.reclaim(address, kind)
    }

    /// Frees a block, even a lent one.
    pub fn reclaim(&mut self, address: u32, kind: &str) -> Result<()> {
        let site = self.actor.site;
        let block = self.expect(address, kind)?;
        let (pages, end, request, program) = (block.pages.clone(), block.end(), block.request, block.maker.program);
        if let Some((_, role)) = self.pins.range(address..end).next() {
            return violation!("freeing {}, which still holds {role}", self.describe(address));
        }
        let margins =
            (pages.start.max(address - CHECKED_MARGIN)..address).chain(end..pages.end.min(end + CHECKED_MARGIN));
        for at in margins.filter(|_| request.rights.writable()) {
            let mut byte = [0];
            self.pages.read(at, &mut byte);
            if byte[0] != JUNK[at as usize % 4] {
                return violation!("something has written to {}", self.describe(at));
            }
        }
        self.expect(address, kind)?.freed_at = Some(site);
        self.unmap(pages);
        self.used -= u64::from(request.size);
        if program == ProgramId::MAIN {
            self.used_by_main -= u64::from(request.size);
        }
        Ok(())
    }

    /// Insists that another task, or an interrupt, may use these bytes.
    pub fn require_shared(&self, address: u32, size: u32, what: &str) -> Result<()> {
        self.check(address, size, true)?;
        self.require_shared_to_read(address, size, what)
    }

    /// The same, where they are only read.
    pub fn require_shared_to_read(&self, address: u32, size: u32, what: &str) -> Result<()> {
        let request = self.check(address, size, false)?.request;
        if request.private || request.kind == STACK {
            return violation!("{what} must be in MEMF_SHARED memory, but is at {}", self.describe(address));
        }
        Ok(())
    }

    fn held_by(&self, program: ProgramId) -> impl Iterator<Item = &Block> {
        self.blocks.values().filter(move |it| it.maker.program == program && !it.request.lent && it.freed_at.is_none())
    }

    /// Describes each block that `program` has to free and has not.
    pub fn leaks(&self, program: ProgramId) -> Vec<String> {
        self.held_by(program).map(|block| self.describe_block(block)).collect()
    }

    /// The address and kind of each of those.
    pub fn blocks_of(&self, program: ProgramId) -> Vec<(u32, &'static str)> {
        self.held_by(program).map(|block| (block.start, block.request.kind)).collect()
    }

    /// Says what is at or next to an address.
    pub fn describe(&self, address: u32) -> String {
        let Some(block) = self.block_near(address) else {
            return format!("{address:#010x}, {}", if address < PAGE { "a null pointer" } else { "a wild pointer" });
        };
        let place = match address {
            _ if address == block.start => "",
            _ if address < block.pages.start => "below ",
            _ if address < block.start => "by ",
            _ if address < block.end() => "inside ",
            _ => "past the end of ",
        };
        format!("{address:#010x}, {place}{}", self.describe_block(block))
    }

    fn describe_block(&self, block: &Block) -> String {
        let Request { kind, size, rights, private, .. } = block.request;
        let mut text = String::new();
        for (applies, word) in [
            (block.freed_at.is_some(), "freed "),
            (private, "private "),
            (matches!(rights, Rights::Read | Rights::ReadExecute), "read-only "),
        ] {
            text += if applies { word } else { "" };
        }
        text += kind;
        if !block.label.is_empty() {
            text += &format!(" \"{}\"", block.label);
        } else if rights != Rights::None {
            text += &format!(" of {size} bytes");
        }
        for (verb, site) in [("made", block.maker.site), ("freed", block.freed_at.unwrap_or(0))] {
            if site != 0 {
                text += &format!(", {verb} at {}", self.symbols.name(site));
            }
        }
        text
    }

    fn block_near(&self, address: u32) -> Option<&Block> {
        self.blocks
            .range(..=address)
            .next_back()
            .map(|(_, block)| block)
            .filter(|block| address < block.pages.end + PAGE)
    }

    /// Widens the range over vacant neighbours, so that the host gets the memory of small blocks back too.
    fn unmap(&self, pages: Range<u32>) {
        let (low, high) = (pages.start & !(RECLAIM_UNIT - 1), pages.end.next_multiple_of(RECLAIM_UNIT));
        let start = if self.pages.is_vacant(low..pages.start) { low } else { pages.start };
        self.pages.unmap(start..if self.pages.is_vacant(pages.end..high) { high } else { pages.end });
    }

    /// The next run of addresses with no live block in it.
    fn find_span(&mut self, length: u32) -> Option<u32> {
        let mut laps = 0;
        while laps < 2 {
            let Some(end) = self.next.checked_add(length).filter(|&end| end <= self.heap.end) else {
                (self.next, self.wrapped, laps) = (self.heap.start, true, laps + 1);
                continue;
            };
            let start = self.next;
            let overlapping = || self.blocks.range(..end).rev().take_while(|(_, block)| block.pages.end + PAGE > start);
            if let Some((_, live)) = overlapping().find(|(_, block)| block.freed_at.is_none()) {
                self.next = live.pages.end + PAGE;
                continue;
            }
            for span in overlapping().map(|(&span, _)| span).collect::<Vec<_>>() {
                self.blocks.remove(&span);
            }
            self.next = end;
            return Some(start);
        }
        None
    }
}
