//! The tools that read and write a guest's registers and memory, and walk its stack.

use data_encoding::BASE64;
use fleet_client::fleet::{Fleet, FleetTarget};
use fleet_client::objects::{from_object, to_object};
use fleet_client::tool::{HostTool, ToolContext};
use protocol::json::{Json, Object};
use protocol::messages::debug::{self, RawFrame};
use protocol::methods::Traits;
use protocol::wire::Inline;
use protocol::{Error, Result, record};

use super::cpu_state::{CpuState, cpu};
use crate::gdb;
use crate::gdb::cpu::{CpuRegisters, MAX_BYTES};

const MAX_FRAMES: u32 = 256;
const MAX_EXTRA_REGISTERS: usize = 64;

record! {
    pub struct ReadRegisters {
        /// Up to 64 further registers by name, such as f1, dar, dsisr or srr0.
        extra: Vec<String> = Vec::new(),
    }

    pub struct AllRegisters {
        /// The state of the guest's CPU.
        cpu: Inline<CpuState>,
        /// r0 to r31.
        gpr: Vec<u32> as hex,
        /// The machine state register.
        msr: u32 as hex,
        /// The condition register.
        cr: u32 as hex,
        /// The link register.
        lr: u32 as hex,
        /// The count register.
        ctr: u32 as hex,
        /// The integer exception register.
        xer: u32 as hex,
        /// The registers named in extra, in hex.
        extra: Json,
        /// The size of the GDB stub's raw register block.
        raw_size: u32,
        /// That block, in base64.
        raw_b64: String,
    }

    pub struct WriteGuestRegister {
        /// r0 to r31, sp, pc, msr, cr, lr, ctr, xer, f0 to f31, or a special register such as srr0.
        register: String,
        /// Its new value, as raw bits.
        value: u64,
    }

    pub struct GuestRegisterWritten {
        /// The state of the guest's CPU.
        cpu: Inline<CpuState>,
        /// The register.
        register: String,
        /// What it held, in hex.
        previous: String,
        /// What it holds now, in hex.
        current: String,
    }

    pub struct ReadGuestMemory {
        /// The first address.
        addr: u32 as hex,
        /// How many bytes, up to 65536.
        length: u32,
        /// Treat addr as a physical address, not a virtual one.
        physical: bool = false,
    }

    pub struct GuestMemory {
        /// The state of the guest's CPU.
        cpu: Inline<CpuState>,
        /// The first address.
        addr: u32 as hex,
        /// How many bytes.
        length: u32,
        /// The bytes, in base64.
        content_b64: String,
    }

    pub struct WriteGuestMemory {
        /// The first address.
        addr: u32 as hex,
        /// Up to 65536 bytes, in base64.
        bytes_b64: String,
        /// Treat addr as a physical address, not a virtual one.
        physical: bool = false,
    }

    pub struct GuestMemoryWritten {
        /// The state of the guest's CPU.
        cpu: Inline<CpuState>,
        /// The first address.
        addr: u32 as hex,
        /// How many bytes.
        bytes_written: u32,
    }

    pub struct GetBacktrace {
        /// The most frames to return, from 1 to 256.
        max_frames: u32 = 16,
    }

    pub struct Backtrace {
        /// The state of the guest's CPU.
        cpu: Inline<CpuState>,
        /// The current frame, and then its callers.
        frames: Vec<RawFrame>,
        /// Whether the stack goes on beyond max_frames.
        truncated: bool,
        /// The instruction pointer.
        raw_pc: u32 as hex,
        /// The stack pointer.
        raw_sp: u32 as hex,
        /// The link register, which shows the caller if the function has no stack frame.
        raw_lr: u32 as hex,
    }
}

impl HostTool for ReadRegisters {
    type Reply = AllRegisters;
    const TITLE: &str = "debug.read_registers";
    const DESCRIPTION: &str = "The registers of a QEMU guest's CPU. A running guest is halted only for that moment.";
    const TRAITS: Traits = Traits::PROBE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<AllRegisters> {
        if self.extra.len() > MAX_EXTRA_REGISTERS {
            return Err(Error::invalid("extra", format!("At most {MAX_EXTRA_REGISTERS} registers can be named")));
        }
        let (extra, view) = gdb::call(call.fleet, call.target()?, move |session| {
            let read = |name: String| {
                let register = session.stub.find_register(&name, "extra")?;
                Ok((name, session.stub.register(&register)?.into()))
            };
            self.extra.into_iter().map(read).collect::<Result<Object>>()
        })
        .await?;
        let cpu = cpu(&view);
        let CpuRegisters { raw, gpr, msr, cr, lr, ctr, xer, .. } = view.registers;
        let (raw_size, raw_b64) = (raw.len() as u32, BASE64.encode(&raw));
        Ok(AllRegisters { cpu, gpr, msr, cr, lr, ctr, xer, extra: Json(extra), raw_size, raw_b64 })
    }
}

impl HostTool for WriteGuestRegister {
    type Reply = GuestRegisterWritten;
    const TITLE: &str = "debug.write_guest_register";
    const DESCRIPTION: &str =
        "Changes a register of a QEMU guest's CPU. Halt it first, or the change hits whichever task is running.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<GuestRegisterWritten> {
        let ((register, previous, current), view) = gdb::call(call.fleet, call.target()?, move |session| {
            let register = session.stub.find_register(&self.register, "register")?;
            let previous = session.stub.register(&register)?;
            session.stub.set_register(&register, self.value)?;
            Ok((register.name.clone(), previous, session.stub.register(&register)?))
        })
        .await?;
        Ok(GuestRegisterWritten { cpu: cpu(&view), register, previous, current })
    }
}

/// Fails if a memory range is too long for one call, or passes the end of the 32-bit address space.
fn check_range(addr: u32, length: usize, parameter: &str) -> Result<()> {
    if length > MAX_BYTES {
        let message = format!("{length} bytes are more than the limit of {MAX_BYTES}");
        return Err(Error::invalid(parameter, message).hint("Do it in several calls"));
    }
    if u64::from(addr) + length as u64 > 1 << 32 {
        return Err(Error::invalid(parameter, format!("{length} bytes from {addr:#x} go beyond the last address")));
    }
    Ok(())
}

impl ReadGuestMemory {
    async fn read(self, fleet: &Fleet, target: &FleetTarget) -> Result<GuestMemory> {
        let Self { addr, length, physical } = self;
        check_range(addr, length as usize, "length")?;
        let (bytes, view) =
            gdb::call(fleet, target, move |session| session.stub.read(addr, length as usize, physical)).await?;
        Ok(GuestMemory { cpu: cpu(&view), addr, length, content_b64: BASE64.encode(&bytes) })
    }
}

impl HostTool for ReadGuestMemory {
    type Reply = GuestMemory;
    const TITLE: &str = "debug.read_guest_memory";
    const DESCRIPTION: &str = "Reads a QEMU guest's memory at a virtual or physical address, without its daemon.";
    const TRAITS: Traits = Traits::PROBE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<GuestMemory> {
        self.read(call.fleet, call.target()?).await
    }
}

/// Serves `debug_read_memory` through the GDB stub, which answers even when the daemon cannot.
pub async fn read_memory(fleet: &Fleet, target: &FleetTarget, parameters: &Object) -> Result<Object> {
    let debug::ReadMemory { addr, length } = from_object(parameters)?;
    let mut result = to_object(&ReadGuestMemory { addr, length, physical: false }.read(fleet, target).await?)?;
    result.shift_insert(0, "target".into(), target.config.name.clone().into());
    Ok(result)
}

impl HostTool for WriteGuestMemory {
    type Reply = GuestMemoryWritten;
    const TITLE: &str = "debug.write_guest_memory";
    const DESCRIPTION: &str = "Overwrites a QEMU guest's memory, code included, without its daemon.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<GuestMemoryWritten> {
        let Self { addr, bytes_b64, physical } = self;
        let bytes = fleet_client::objects::decode_base64("bytes_b64", Some(bytes_b64))?;
        let bytes_written = bytes.len() as u32;
        check_range(addr, bytes.len(), "bytes_b64")?;
        let written =
            gdb::call(call.fleet, call.target()?, move |session| session.stub.write_memory(addr, &bytes, physical));
        Ok(GuestMemoryWritten { cpu: cpu(&written.await?.1), addr, bytes_written })
    }
}

impl HostTool for GetBacktrace {
    type Reply = Backtrace;
    const TITLE: &str = "debug.backtrace";
    const DESCRIPTION: &str = "The call chain of a QEMU guest's CPU, from its stack links. debug_symbol names an address while the guest runs.";
    const TRAITS: Traits = Traits::PROBE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<Backtrace> {
        let max_frames = self.max_frames;
        if !(1..=MAX_FRAMES).contains(&max_frames) {
            return Err(Error::invalid("max_frames", format!("max_frames must be from 1 to {MAX_FRAMES}")));
        }
        let (mut frames, view) = gdb::call(call.fleet, call.target()?, move |session| {
            let registers = session.stub.registers()?;
            // r1 is the stack pointer. One extra frame shows whether the stack goes on.
            session.stub.backtrace(registers.pc, registers.gpr[1], max_frames + 1)
        })
        .await?;
        let truncated = frames.len() > max_frames as usize;
        let CpuRegisters { pc, gpr, lr, .. } = &view.registers;
        frames.truncate(max_frames as usize);
        Ok(Backtrace { cpu: cpu(&view), frames, truncated, raw_pc: *pc, raw_sp: gpr[1], raw_lr: *lr })
    }
}
