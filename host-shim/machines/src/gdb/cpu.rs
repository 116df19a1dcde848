//! The registers and memory of a halted 32-bit PowerPC.

use data_encoding::HEXLOWER_PERMISSIVE as HEX;
use protocol::messages::debug::RawFrame;
use protocol::{Error, ErrorCode, Result};

use super::stub::GdbStub;

/// The most memory that one call may read or write.
pub const MAX_BYTES: usize = 64 << 10;
/// The bytes of memory per packet. Encoded as hex, they fit QEMU's packet size of 4096.
const CHUNK_BYTES: usize = 1024;
/// Limits on the stub's XML description of the CPU: the size of one file, and the number of files.
const MAX_DESCRIPTION_BYTES: usize = 1 << 20;
const MAX_DESCRIPTION_FILES: usize = 16;

/// The length of a `g` reply with r0 to r31 and then pc, msr, cr, lr, ctr and xer.
const INTEGER_LAYOUT_BYTES: usize = 152;
/// The length of a `g` reply that also has the floating-point registers, which come between r31 and pc.
const FLOAT_LAYOUT_BYTES: usize = 412;

/// The integer and branch registers of the CPU.
pub struct CpuRegisters {
    /// The whole register block, as the stub sent it.
    pub raw: Vec<u8>,
    pub gpr: Vec<u32>,
    pub pc: u32,
    pub msr: u32,
    pub cr: u32,
    pub lr: u32,
    pub ctr: u32,
    pub xer: u32,
}

/// One register in the stub's description of the CPU.
pub struct RegisterDescription {
    pub name: String,
    number: u32,
    bytes: usize,
}

/// The value of an attribute in the XML tag that `element` starts with.
fn attribute<'a>(element: &'a str, name: &str) -> Option<&'a str> {
    element.split('>').next()?.split_once(&format!("{name}=\""))?.1.split('"').next()
}

impl RegisterDescription {
    /// Searches one XML file of the description for a register. `number` is the next register's number, which carries
    /// over from file to file.
    pub fn find(file: &str, name: &str, number: &mut u32) -> Option<Self> {
        for element in file.split("<reg ").skip(1) {
            *number = attribute(element, "regnum").and_then(|text| text.parse().ok()).unwrap_or(*number);
            if attribute(element, "name").is_some_and(|found| found.eq_ignore_ascii_case(name)) {
                let bits: u16 = attribute(element, "bitsize").and_then(|text| text.parse().ok()).unwrap_or(0);
                return Some(Self { name: name.into(), number: *number, bytes: usize::from(bits / 8) });
            }
            *number = number.saturating_add(1);
        }
        None
    }

    /// Formats `value` as hex, padded to the register's width. The result is longer if the value does not fit.
    pub fn digits(&self, value: u64) -> String {
        format!("{value:00$x}", self.bytes * 2)
    }
}

impl GdbStub {
    /// Sends a packet and decodes its reply from hex. `what` names the action for an error message.
    fn ask_for_bytes(&mut self, packet: &str, what: &str) -> Result<Vec<u8>> {
        let reply = self.ask(packet)?;
        HEX.decode(reply.as_bytes()).ok().filter(|bytes| !bytes.is_empty()).ok_or_else(|| self.refusal(what, &reply))
    }

    /// Reads one XML file of the CPU's description. QEMU 7.2 refuses access to single registers until `target.xml` has
    /// been read.
    pub fn description(&mut self, file: &str) -> Result<String> {
        let mut text = String::new();
        loop {
            let part = self.ask(&format!("qXfer:features:read:{file}:{:x},ffb", text.len()))?;
            // The last part starts with "l", and the others with "m" for "more".
            match part.split_at_checked(1) {
                Some(("l", last)) => return Ok(text + last),
                Some(("m", more)) if !more.is_empty() && text.len() < MAX_DESCRIPTION_BYTES => text += more,
                _ => return Err(self.refusal("describe the CPU", &part)),
            }
        }
    }

    /// Finds a register by name, since the numbers of the special ones differ between CPUs.
    pub fn find_register(&mut self, name: &str, parameter: &str) -> Result<RegisterDescription> {
        let name = name.trim().to_ascii_lowercase().replace("gpr", "r").replace("fpr", "f");
        let name = match name.as_str() {
            "sp" => "r1",
            "ip" => "pc",
            other => other,
        };
        let index = self.description("target.xml")?;
        let mut number = 0;
        for file in index.split("<xi:include").filter_map(|tag| attribute(tag, "href")).take(MAX_DESCRIPTION_FILES) {
            if let Some(register) = RegisterDescription::find(&self.description(file)?, name, &mut number) {
                return Ok(register);
            }
        }
        Err(Error::invalid(parameter, format!("This CPU has no register {name:?}"))
            .hint("Use r0 to r31, f0 to f31, pc, msr, cr, lr, ctr, xer, or a special register such as srr0"))
    }

    /// Reads a register as a hex string, since some are too wide for a JSON number.
    pub fn register(&mut self, register: &RegisterDescription) -> Result<String> {
        let bytes = self.ask_for_bytes(&format!("p{:x}", register.number), &format!("read {}", register.name))?;
        Ok(format!("0x{}", HEX.encode(&bytes)))
    }

    pub fn set_register(&mut self, register: &RegisterDescription, value: u64) -> Result<()> {
        let RegisterDescription { name, number, bytes } = register;
        let digits = register.digits(value);
        if digits.len() > bytes * 2 {
            return Err(Error::invalid("value", format!("{value:#x} does not fit the {} bits of {name}", bytes * 8)));
        }
        self.ask_for_ok(&format!("P{number:x}={digits}"), &format!("write {name}"))
    }

    pub fn registers(&mut self) -> Result<CpuRegisters> {
        let raw = self.ask_for_bytes("g", "read the registers")?;
        let words: Vec<u32> = raw.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect();
        match (raw.len(), words.get(32..38), words.get(96..102)) {
            (INTEGER_LAYOUT_BYTES, Some(&[pc, msr, cr, lr, ctr, xer]), _)
            | (FLOAT_LAYOUT_BYTES, _, Some(&[pc, msr, cr, lr, ctr, xer])) => {
                Ok(CpuRegisters { gpr: words[..32].into(), raw, pc, msr, cr, lr, ctr, xer })
            }
            (length, ..) => Err(Error::new(
                ErrorCode::NOT_CAPABLE,
                format!("The GDB stub sent {length} bytes of registers, which is not a known layout"),
            )
            .hint("Only the 32-bit PowerPC of qemu-system-ppc can be debugged")),
        }
    }

    /// Selects physical or virtual addressing. QEMU remembers the mode, so every access sets it.
    fn set_address_mode(&mut self, physical: bool) -> Result<()> {
        self.ask_for_ok(&format!("Qqemu.PhyMemMode:{}", u8::from(physical)), "choose the kind of address")
    }

    pub fn read(&mut self, address: u32, length: usize, physical: bool) -> Result<Vec<u8>> {
        self.set_address_mode(physical)?;
        let mut memory = Vec::new();
        while memory.len() < length {
            let at = u64::from(address) + memory.len() as u64;
            let count = CHUNK_BYTES.min(length - memory.len());
            let chunk = self.ask_for_bytes(&format!("m{at:x},{count:x}"), &format!("read {count} bytes at {at:#x}"));
            memory.extend(chunk.map_err(|error| match self.failure {
                None => error.hint("That address may not be mapped now; physical addresses need no mapping"),
                Some(_) => error,
            })?);
        }
        Ok(memory)
    }

    pub fn write_memory(&mut self, address: u32, bytes: &[u8], physical: bool) -> Result<()> {
        // Read the range first, so that an unmapped page fails before anything is changed.
        self.read(address, bytes.len(), physical)?;
        for (chunk, at) in bytes.chunks(CHUNK_BYTES).zip((u64::from(address)..).step_by(CHUNK_BYTES)) {
            self.ask_for_ok(&format!("M{at:x},{:x}:{}", chunk.len(), HEX.encode(chunk)), &format!("write at {at:#x}"))?;
        }
        Ok(())
    }

    /// Reads 32 bits at a virtual address, or `None` if it is not readable. Only a lost connection is an error.
    fn word(&mut self, address: u32) -> Result<Option<u32>> {
        match self.read(address, 4, false) {
            Err(error) if self.failure.is_some() => Err(error),
            read => Ok(read.ok().and_then(|bytes| bytes.try_into().ok()).map(u32::from_be_bytes)),
        }
    }

    /// Walks the stack. Each frame starts with a pointer to its caller's frame, whose second word is the return
    /// address.
    pub fn backtrace(&mut self, pc: u32, mut sp: u32, max_frames: u32) -> Result<Vec<RawFrame>> {
        let mut frames = vec![RawFrame { index: 0, pc, sp }];
        for index in 1..max_frames {
            let is_plausible = |caller: &u32| sp != 0 && *caller > sp && caller.is_multiple_of(4);
            let Some(caller) = self.word(sp)?.filter(is_plausible) else { break };
            let Some(pc) = self.word(caller.wrapping_add(4))?.filter(|pc| *pc != 0) else { break };
            sp = caller;
            frames.push(RawFrame { index, pc, sp });
        }
        Ok(frames)
    }
}
