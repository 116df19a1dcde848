//! The `Hardware` trait over the model's board. A privileged method panics where a real machine would crash.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::thread;
use std::time::Duration;

use amiga_model::board::{self, MCU_BAUD, MCU_UNIT, McuAnswer, SocModel};
use amiga_model::{BoardModel, Unflushed};
use mcpd_core::platform::{Hardware, I2cBus, PciFunction, SerialLine, System};
use protocol::messages::sys::{Counter, Counters, Cpu, PciRange};

use crate::simulator::{Os, SimulatedPower};

impl Os {
    fn board(&self) -> BoardModel {
        self.simulator.lock().machine.hardware().board
    }

    fn soc(&self) -> &'static SocModel {
        self.board().soc().expect("a privileged instruction on a board that lacks it")
    }
}

impl Hardware for Os {
    fn cpu(&self) -> Cpu {
        let facts = self.board().cpu();
        Cpu {
            count: facts.count,
            family_id: facts.family,
            model_id: facts.model,
            model_string: Some(facts.model_string.into()),
            speed_hz: facts.processor_speed,
            fsb_hz: facts.frontside_speed,
            timebase_hz: facts.time_base_speed,
            l1_cache: facts.l1_cache,
            l2_cache: facts.l2_cache,
            l3_cache: facts.l3_cache,
            vector_unit: facts.altivec.into(),
            page_size: facts.page_size,
            cache_line: facts.cache_line,
            ..Cpu::default()
        }
    }

    fn attention_flags(&self) -> u16 {
        self.board().attn_flags()
    }

    fn machine(&self) -> Option<(u32, Vec<u8>)> {
        Some((self.board().machine_id(), self.board().machine_string().into()))
    }

    fn has_resource(&self, name: &CStr) -> bool {
        self.simulator.lock().machine.hardware().resources.iter().any(|known| known.as_bytes() == name.to_bytes())
    }

    fn pci_functions(&self, limit: usize) -> Option<Vec<PciFunction>> {
        let describe_range = |range: &board::PciResourceRange| PciRange {
            bar: range.index.into(),
            io: range.flags & board::PciResourceRange::IO != 0,
            base: range.base,
            size: range.size,
        };
        let function = |device: &board::BoardPciDevice| PciFunction {
            address: device.address,
            vendor: device.vendor_id,
            device: device.device_id,
            class_and_revision: device.class << 8 | u32::from(device.revision),
            ranges: device.ranges.iter().map(describe_range).collect(),
        };
        Some(self.board().pci_devices().iter().take(limit).map(function).collect())
    }

    fn read_privileged(&self, address: u32, width: u32, buffer: &mut [u8]) -> usize {
        let soc = self.soc();
        let state = self.simulator.lock();
        let read = |address: u32| match soc.read_ccsr(address) {
            Some(word) if width == 4 => Some(word.to_be_bytes().into()),
            _ if address >= 1 << 31 => panic!("a machine check at {address:#x}"),
            _ => state.machine.kernel().read(address, width),
        };

        let mut bytes_read = 0;
        for (chunk, index) in buffer.chunks_mut(width as usize).zip(0..) {
            let Some(bytes) = read(address + index * width) else { break };
            chunk.copy_from_slice(&bytes);
            bytes_read += width as usize;
        }
        bytes_read
    }

    fn tlb_entry(&self, index: u32) -> [u32; 4] {
        let entry = self.soc().tlb_entry(index).expect("an entry past the end of TLB1");
        [entry.mas1, entry.mas2, entry.mas3, entry.mas7]
    }

    fn open_serial(&self, unit: u32, baud: u32) -> Option<Box<dyn SerialLine + '_>> {
        let has_mcu = self.board().soc().is_some();
        if !has_mcu || unit != MCU_UNIT || baud != MCU_BAUD {
            return None;
        }
        Some(Box::new(Mcu { os: self, reply: VecDeque::new() }))
    }

    fn i2c_bus(&self, number: u32) -> Option<Box<dyn I2cBus + '_>> {
        let buses = self.simulator.lock().machine.hardware().i2c_buses()?;
        Some(Box::new(SimulatedI2cBus(buses.get(number as usize)?)))
    }

    fn counters(&self, limit: u32) -> Option<Counters> {
        let values = self.simulator.lock().machine.hardware().performance_counters()?;
        let counters =
            values.iter().zip(1..=limit).map(|(&value, index)| Counter { index, value, ..Counter::default() });
        Some(Counters {
            available: true,
            counter_count: values.len() as u32,
            counters: counters.collect(),
            ..Counters::default()
        })
    }

    fn reboot(&self, _: mcpd_core::platform::ResetKind) {
        let _ = self.simulator.lock().machine.cold_reboot();
        self.simulator.stop_everything(SimulatedPower::Restarting);
    }
}

/// The serial line to the board controller.
struct Mcu<'a> {
    os: &'a Os,
    /// The bytes of its replies that have not been read yet.
    reply: VecDeque<u8>,
}

impl SerialLine for Mcu<'_> {
    fn write(&mut self, bytes: &[u8], _deadline_ms: u64) -> bool {
        let answer = self.os.simulator.lock().machine.hardware().ask_mcu(bytes);
        match answer {
            McuAnswer::Reply(reply) => self.reply.extend(reply),
            McuAnswer::Silence => {}
            McuAnswer::PowerOff => {
                let _ = self.os.simulator.lock().machine.cut_power(Unflushed::Lose);
                self.os.simulator.stop_everything(SimulatedPower::Off);
                return false;
            }
        }
        true
    }

    fn read(&mut self, deadline_ms: u64) -> Option<u8> {
        if self.reply.is_empty() {
            thread::sleep(Duration::from_millis(deadline_ms.saturating_sub(self.os.uptime_ms())));
        }
        self.reply.pop_front()
    }
}

struct SimulatedI2cBus(&'static board::SocI2cBus);

impl I2cBus for SimulatedI2cBus {
    fn name(&self) -> Option<Vec<u8>> {
        Some(self.0.name.into())
    }

    fn probe(&self, address: u32) -> Option<u32> {
        self.0.chips.iter().find(|chip| u32::from(chip.address) == address).map(|chip| chip.device_id)
    }
}
