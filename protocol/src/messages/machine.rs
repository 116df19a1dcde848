//! The `sys` messages for hardware, applications, the debug buffer, ELF symbols, flushing and rebooting.

use alloc::string::String;
use alloc::vec::Vec;

use crate::wire::Millis;
use crate::{named, record};

named! {
    /// How far an empty result from the debug buffer can be trusted.
    pub enum RingVerdict {
        /// The buffer accepts no new text, so what is missing from it may still have happened.
        CANNOT_TELL = 0 "cannot_tell",
        /// It holds all that was written up to now.
        COMPLETE = 1 "complete",
    }

    /// An ELF symbol's binding.
    pub enum Binding {
        /// Visible only in its own file.
        LOCAL = 0 "local",
        /// Visible in every file.
        GLOBAL = 1 "global",
        /// Visible in every file, unless another symbol has that name.
        WEAK = 2 "weak",
    }

    /// What a symbol names.
    pub enum SymbolType {
        /// Unspecified.
        NOTYPE = 0 "notype",
        /// Data.
        OBJECT = 1 "object",
        /// Code.
        FUNC = 2 "func",
        /// A section.
        SECTION = 3 "section",
        /// A source file.
        FILE = 4 "file",
    }
}

record! {
    /// Asks for [`Hardware`].
    pub struct GetHardware {}

    /// The board and its processor.
    pub struct Hardware {
        /// Which board it is.
        board: Board,
        /// ExecBase's AttnFlags.
        attn_flags: u32,
        /// The names of the AttnFlags that are set.
        attn_flags_decoded: Vec<String>,
        /// The processor.
        cpu: Cpu,
        /// Which board-specific resources can be opened.
        resources: Resources,
    }

    /// A kind of machine.
    pub struct Board {
        /// x5000, a1222, x1000, sam460, sam440, pegasos2, amigaone, amigaone-or-pegasos2, classic or unknown.
        detected: String,
        /// The machine's id from expansion.library. If it is null, `detected` is a guess from the processor.
        machine_id: Option<u32>,
        /// The machine's name from expansion.library.
        machine: Option<String>,
    }

    /// The processor, as exec describes it.
    pub struct Cpu {
        /// How many cores it has.
        count: u32,
        /// Its family's number.
        family_id: u32,
        /// Its family's name.
        family: String,
        /// Its model's number.
        model_id: u32,
        /// Its model's name.
        model: String,
        /// Exec's own name for it.
        model_string: Option<String>,
        /// Its clock frequency.
        speed_hz: u64,
        /// Its bus frequency.
        fsb_hz: u64,
        /// The frequency of its time base.
        timebase_hz: u64,
        /// Bytes of level 1 cache.
        l1_cache: u32,
        /// Bytes of level 2 cache.
        l2_cache: u32,
        /// Bytes of level 3 cache.
        l3_cache: u32,
        /// 1 for AltiVec, 0 for none.
        vector_unit: u32,
        /// A bit for each page size that exec can use.
        page_size: u32,
        /// Bytes in a cache line.
        cache_line: u32,
    }

    /// Resources that only some boards have.
    pub struct Resources {
        /// Whether xena.resource is present.
        xena: bool,
        /// Whether i2c.resource is present.
        i2c: bool,
        /// Whether acpi.resource is present.
        acpi: bool,
        /// Whether performancemonitor.resource is present.
        performancemonitor: bool,
        /// Whether fsldma.resource is present.
        fsldma: bool,
    }

    /// Asks for [`PciDevices`].
    pub struct GetPci {}

    /// The PCI and PCIe buses.
    pub struct PciDevices {
        /// One entry for each function of each card, at most 256.
        devices: Vec<PciDevice>,
    }

    /// One function of a card.
    pub struct PciDevice {
        /// Bus, device and function, as in 01:00.0.
        address: String,
        /// Vendor and device in hex, as in 1af4:1000.
        id: String,
        /// The vendor's number.
        vendor_id: u32 as hex,
        /// The device's number.
        device_id: u32 as hex,
        /// The revision.
        revision: u32,
        /// Class, subclass and interface, a byte each.
        class_code: u32 as hex,
        /// The class by name.
        class: String,
        /// Its address ranges.
        ranges: Vec<PciRange>,
    }

    /// One address range of a card.
    pub struct PciRange {
        /// The number of its base address register, from 0 to 5.
        bar: u32,
        /// Whether it is I/O space and not memory.
        io: bool,
        /// Its address as the processor sees it.
        base: u32 as hex,
        /// Its length in bytes.
        size: u32,
    }

    /// Asks for [`Applications`].
    pub struct GetApplications {}

    /// The programs that are registered with application.library.
    pub struct Applications {
        /// Whether application.library 53.11 or later is there.
        available: bool,
        /// The registered programs, at most 256.
        applications: Vec<Application>,
    }

    /// One registered program.
    pub struct Application {
        /// Its application id.
        appID: u32,
        /// Its name.
        name: Option<String>,
        /// Its maker's domain.
        url_identifier: Option<String>,
        /// Its executable.
        filename: Option<String>,
        /// Its own description.
        description: Option<String>,
        /// Whether docks leave it out.
        hidden: bool,
        /// Whether it lets the screen blanker start.
        allows_blanker: bool,
    }

    /// Asks for [`DebugRing`].
    pub struct GetDebugRing {
        /// Accepted for older clients, and ignored: the lines have no time stamps.
        since_s: Millis = Millis(60_000),
        /// The most lines to return, from the end, up to 10000.
        max_lines: u32 = 500,
        /// Return only lines with this text, in any letter case.
        contains: Option<String> = None,
    }

    /// The end of the kernel's debug buffer.
    pub struct DebugRing {
        /// complete, or cannot_tell if the buffer accepts no new text, so that lines may be missing.
        verdict: RingVerdict,
        /// What to do about cannot_tell.
        note: Option<String>,
        /// The lines, oldest first.
        lines: Vec<String>,
        /// Whether there are earlier lines.
        truncated: bool,
        /// Bytes in the whole buffer.
        raw_size: u64,
        /// When it was read, in the Amiga's local time.
        captured_at: String,
    }

    /// Asks for [`Symbols`].
    pub struct GetSymbols {
        /// A PowerPC ELF file on the Amiga.
        path: String,
        /// Only names that contain this text. Letter case matters.
        r#match: Option<String> = None,
        /// Only symbols with this binding.
        binding: Option<Binding> = None,
        /// Only symbols of this type.
        r#type: Option<SymbolType> = None,
        /// The most symbols to return, up to 4096.
        max: u32 = 256,
        /// How many matching symbols to skip.
        offset: u32 = 0,
    }

    /// Part of a file's symbol table.
    pub struct Symbols {
        /// The file.
        path: String,
        /// How many sections it has.
        num_sections: u32,
        /// How many symbols are returned.
        symbol_count: u32,
        /// Whether more match; get them with `offset`.
        truncated: bool,
        /// The symbols, in the file's order.
        symbols: Vec<Symbol>,
    }

    /// One symbol.
    pub struct Symbol {
        /// Its name, cut to 200 characters.
        name: String,
        /// Its value in the file.
        value: u32 as hex,
        /// Its size in bytes.
        size: u32,
        /// Its address as linked. AmigaOS loads a program elsewhere.
        abs_value: u32 as hex,
        /// ELF's number for its binding.
        binding: u32,
        /// ELF's number for its type.
        r#type: u32,
        /// The binding by name.
        binding_name: Option<Binding>,
        /// The type by name.
        type_name: Option<SymbolType>,
    }

    /// Flushes every volume.
    pub struct Flush {}

    /// The result of flushing every volume.
    pub struct Flushed {
        /// The volumes that were flushed.
        flushed: Vec<String>,
        /// The volumes that could not be flushed.
        not_flushed: Vec<String>,
        /// The reason for each of those that may hold unwritten data, which is any but RAM: and write-protected disks.
        problems: Vec<String>,
        /// Whether the only problems are file systems that cannot flush on request, and write their buffers by
        /// themselves.
        only_unsupported: bool = false,
    }

    /// Restarts the machine.
    pub struct ColdReboot {
        /// The pause before the restart, from 100 to 5000 ms, which lets the reply be sent.
        delay_ms: u32 = 500,
        /// Restart even if a volume fails to flush.
        force: bool = false,
        /// Use exec's ColdReboot, which has hung some machines, instead of IceColdReboot.
        soft: bool = false,
    }

    /// The restart that has been scheduled.
    pub struct Rebooting {
        /// Whether the restart is scheduled.
        queued: bool,
        /// The pause before the restart.
        delay_ms: u32,
        /// The volumes that were flushed.
        flushed: Vec<String>,
        /// The volumes that could not be flushed.
        not_flushed: Vec<String>,
        /// The jobs that are still running, and will be cut off.
        running_jobs: Vec<u32>,
    }
}
