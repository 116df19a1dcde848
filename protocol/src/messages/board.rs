//! The `sys` messages for the chips of an X5000 or an A1222: the board controller, SoC registers, TLB, I2C and
//! counters.

use alloc::string::String;
use alloc::vec::Vec;

use crate::record;
use crate::wire::{Inline, Thousandths};

record! {
    /// Sends one command to the board's controller (MCU).
    pub struct McuCommand {
        /// t reads temperatures, v voltages and f the fan. s flushes every volume and cuts the power.
        cmd: String,
        /// The unit of serial.device, from 0 to 7.
        unit: u32 = 1,
        /// Must be true for any command but t, v, f and b.
        confirm: bool = false,
    }

    /// The controller's reply.
    pub struct McuReply {
        /// The command.
        cmd: String,
        /// The unit.
        unit: u32,
        /// The serial line's speed.
        baud: u32,
        /// Bytes in the request.
        tx_len: u32,
        /// The reply, without its line end. Empty for s, which is sent only after this call has returned.
        reply: String,
        /// The reply's length.
        reply_len: u32,
        /// Whether no complete line arrived within 5 s.
        timed_out: bool,
        /// Whether the serial read was aborted because of that timeout.
        aborted: bool,
        /// The readings in a well-formed reply to t, v or f.
        parsed: Option<Readings>,
    }

    /// The readings in a reply. Which are set depends on the command.
    pub struct Readings {
        /// The reply to t.
        temperatures: Option<Inline<Temperatures>> = None,
        /// The reply to v.
        voltages: Option<Inline<Voltages>> = None,
        /// The reply to v on an X5000, by name.
        rails: Option<Inline<X5000Rails>> = None,
        /// The reply to f.
        fan: Option<Inline<Fan>> = None,
    }

    /// Temperatures in whole degrees Celsius.
    pub struct Temperatures {
        /// The board's temperature, in degrees Celsius.
        pcb_c: i32,
        /// The processor's temperature.
        cpu_c: i32,
        /// The temperature of an X5000's PCIe switch.
        pcie_c: Option<i32>,
        /// The temperature at an A1222's second board sensor.
        pcb2_c: Option<i32>,
    }

    /// The voltage of every rail.
    pub struct Voltages {
        /// Volts, in the reply's order. The names of an A1222's rails are not known.
        volts: Vec<Thousandths>,
    }

    /// An X5000's rails by name.
    pub struct X5000Rails {
        /// Nominally 3.3 V.
        cpld_v: Thousandths,
        /// Nominally 3.3 V.
        xorro_3v3_v: Thousandths,
        /// Nominally 1.0 V.
        idt_1v0_v: Thousandths,
        /// Nominally 1.0 V.
        xorro_1v0_v: Thousandths,
        /// Nominally 3.3 V.
        main_3v3_v: Thousandths,
        /// Nominally 2.5 V.
        main_2v5_v: Thousandths,
        /// Nominally 1.2 V.
        eth_1v2_v: Thousandths,
        /// Nominally 1.0 V.
        platform_1v0_v: Thousandths,
        /// Nominally 1.1 V on a P5020.
        core_a_v: Thousandths,
        /// Nominally 1.1 V on a P5020.
        core_b_v: Thousandths,
        /// Nominally 1.5 V.
        ddr3_io_v: Thousandths,
        /// Nominally 1.8 V.
        serdes_1v8_v: Thousandths,
    }

    /// The processor's fan.
    pub struct Fan {
        /// The fan's PWM setting, from 0 to 255.
        pwm: u32,
        /// The PWM setting in per cent.
        pwm_pct: Thousandths,
        /// The fan's speed.
        rpm: u32,
    }

    /// Asks for [`CcsrWords`].
    pub struct ReadCcsr {
        /// The offset in the CCSR block, a multiple of 4. 917668 (0xE00A4) is the chip's version. Reading a UART
        /// consumes a byte.
        offset: u32,
        /// How many words to read, up to 256.
        count: u32 = 1,
    }

    /// Registers of the system on a chip.
    pub struct CcsrWords {
        /// The CCSR block's address on this board.
        ccsr_base: u32 as hex,
        /// The offset.
        offset: u32,
        /// How many words.
        count: u32,
        /// The words.
        values: Vec<u32>,
        /// The words in hex.
        values_hex: Vec<String>,
    }

    /// Asks for [`PrivilegedValues`].
    pub struct ReadPrivileged {
        /// The address as the processor sees it, a multiple of `width`.
        pa: u64 as hex,
        /// How many values to read; at most 4096 bytes in all.
        count: u32 = 1,
        /// Bytes per value: 1, 2 or 4.
        width: u32 = 4,
    }

    /// Memory as the kernel sees it.
    pub struct PrivilegedValues {
        /// The address.
        pa: u64 as hex,
        /// How many values.
        count: u32,
        /// Bytes per value.
        width: u32,
        /// Bytes in all.
        bytes: u32,
        /// The values.
        values: Vec<u32>,
        /// The values in hex.
        values_hex: Vec<String>,
        /// The values' bytes in base64.
        bytes_b64: String,
    }

    /// Asks for [`Tlb`].
    pub struct GetTlb {}

    /// The processor's TLB for large pages.
    pub struct Tlb {
        /// The TLB's number, which is always 1.
        tlb: u32,
        /// How many entries it has.
        entries: u32,
        /// All its entries. Invalid ones are normal.
        table: Vec<TlbEntry>,
    }

    /// One mapping.
    pub struct TlbEntry {
        /// Its index.
        entry: u32,
        /// 1 if it is valid.
        v: u32,
        /// 1 if it is protected from invalidation.
        iprot: u32,
        /// Its translation id.
        tid: u32,
        /// Its address space.
        ts: u32,
        /// The TSIZE field: the page size is 1 KiB shifted left by this.
        tsize_raw: u32,
        /// The page size in bytes.
        size: u64,
        /// Its virtual address.
        epn: u32 as hex,
        /// Attribute bits: 16 write-through, 8 uncached, 4 coherent, 2 guarded, 1 little-endian.
        wimge: u32,
        /// Bits 35 to 32 of its physical address.
        rpnh: u32,
        /// The low 32 bits of its physical address.
        rpnl: u32,
        /// Permission bits: 32 UX, 16 SX, 8 UW, 4 SW, 2 UR, 1 SR.
        perms: u32,
        /// The register MAS1.
        mas1: u32 as hex,
        /// The register MAS2.
        mas2: u32 as hex,
        /// The register MAS3.
        mas3: u32 as hex,
        /// The register MAS7.
        mas7: u32 as hex,
        /// Its physical address in hex.
        rpn_36bit_hex: String,
    }

    /// Asks for [`I2cBuses`].
    pub struct ScanI2c {
        /// The first address to probe, at least 3.
        addr_low: u32 = 8,
        /// The last address to probe, at most 119.
        addr_high: u32 = 119,
    }

    /// The devices on the I2C buses.
    pub struct I2cBuses {
        /// Whether the machine has i2c.resource.
        available: bool,
        /// Why it is not available.
        error: Option<String>,
        /// The buses.
        buses: Vec<I2cBus>,
    }

    /// One bus.
    pub struct I2cBus {
        /// Its number in AmigaOS, which may differ from U-Boot's.
        bus_number: u32,
        /// Its name.
        name: Option<String>,
        /// The devices that answered.
        devices: Vec<I2cDevice>,
    }

    /// One chip.
    pub struct I2cDevice {
        /// Its 7-bit address.
        addr: u32 as hex,
        /// Its id, if it reports one.
        device_id: Option<u32>,
        /// The chip that this board is known to have at that address.
        hint: Option<String>,
    }

    /// Asks for [`Counters`].
    pub struct GetCounters {}

    /// The processor's event counters.
    pub struct Counters {
        /// Whether the machine has performancemonitor.resource.
        available: bool,
        /// Why it is not available.
        error: Option<String>,
        /// How many counters there are.
        counter_count: u32,
        /// Whether there is an instruction breakpoint.
        instr_breakpoint: bool,
        /// Whether breakpoints can be masked.
        breakpoint_mask: bool,
        /// The first 16 counters.
        counters: Vec<Counter>,
    }

    /// One counter.
    pub struct Counter {
        /// Its number, from 1.
        index: u32,
        /// Its value.
        value: u32,
        /// Always 32768 (no event), since AmigaOS cannot report what a counter is set to count.
        item_id: u32 = 0x8000,
        /// The name of item_id.
        item: String = String::from("unknown"),
        /// Whether it has overflowed its 31 bits.
        overflow: bool = false,
    }
}
