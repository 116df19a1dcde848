//! `GetCPUInfo` and `GetMachineInfo`.
#![allow(non_upper_case_globals, reason = "the SDK's spelling")]

use super::EXPANSION;
use crate::abi::*;
use crate::calls::{Call, Flow, Library, Result, methods};
use crate::exec::libraries::interface;
use crate::memory::Request;
use crate::os::Os;
use crate::tags;

pub static EXPANSION_MAIN: Library = Library {
    key: "expansion",
    name: EXPANSION,
    interface_name: "main",
    version: 1,
    kind: "the expansion interface",
    tables: &[interface::METHODS, METHODS],
};

methods! {
    164 GetMachineInfo [] |os, call| answer(os, call, machine_fact).map(Flow::Return);
    168 GetMachineInfoTags [VARARGS] |os, call| answer(os, call, machine_fact).map(Flow::Return);
}

/// Exec's part.
pub mod cpu {
    use super::{Flow, answer, cpu_fact};

    crate::calls::methods! {
        764 GetCPUInfo [] |os, call| answer(os, call, cpu_fact).map(|_| Flow::ReturnNothing);
        768 GetCPUInfoTags [VARARGS] |os, call| answer(os, call, cpu_fact).map(|_| Flow::ReturnNothing);
    }
}

/// The addresses of the answers that are text.
#[derive(Default)]
pub struct Strings {
    machine: u32,
    model: u32,
    version: u32,
    extensions: u32,
}

enum Fact {
    Word(u32),
    Wide(u64),
}

pub fn boot(os: &mut Os) -> Result<()> {
    let board = os.machine.hardware().board;
    let texts = [board.machine_string(), board.cpu().model_string, board.cpu().version_string, ""];
    let request = Request::zeroed("the board's names", 0).lent();
    let (_, [machine, model, version, extensions]) =
        os.memory.allocate_with_strings(request, texts.map(str::as_bytes))?;
    os.board.strings = Strings { machine, model, version, extensions };
    Ok(())
}

/// Stores each fact where its tag's data points, and counts them.
fn answer(os: &Os, call: &Call, fact: fn(&Os, u32) -> Option<Fact>) -> Result<u32> {
    let items = tags::items(&os.memory, call.array(0))?;
    for item in &items {
        match fact(os, item.tag) {
            Some(Fact::Word(value)) => os.memory.set_word(item.data, value)?,
            Some(Fact::Wide(value)) => os.memory.write(item.data, &value.to_be_bytes())?,
            None => return tags::unknown(item.tag),
        }
    }
    Ok(items.len() as u32)
}

fn machine_fact(os: &Os, tag: u32) -> Option<Fact> {
    Some(Fact::Word(match tag {
        GMIT_Machine => os.machine.hardware().board.machine_id(),
        GMIT_MachineString => os.board.strings.machine,
        GMIT_MemoryAvailable => os.memory.total(),
        GMIT_Extensions => os.board.strings.extensions,
        GMIT_TotalPhysicalMemory => return Some(Fact::Wide(os.machine.identity().memory)),
        _ => return None,
    }))
}

fn cpu_fact(os: &Os, tag: u32) -> Option<Fact> {
    let (cpu, strings) = (os.machine.hardware().board.cpu(), &os.board.strings);
    Some(Fact::Word(match tag {
        GCIT_NumberOfCPUs => cpu.count,
        GCIT_Family => cpu.family,
        GCIT_Model => cpu.model,
        GCIT_ModelString => strings.model,
        GCIT_Version => cpu.version,
        GCIT_VersionString => strings.version,
        GCIT_L1CacheSize => cpu.l1_cache,
        GCIT_L2CacheSize => cpu.l2_cache,
        GCIT_L3CacheSize => cpu.l3_cache,
        GCIT_VectorUnit if cpu.altivec => VECTORTYPE_ALTIVEC,
        GCIT_VectorUnit => VECTORTYPE_NONE,
        GCIT_Extensions => strings.extensions,
        GCIT_CacheLineSize => cpu.cache_line,
        GCIT_CPUPageSize | GCIT_ExecPageSize => cpu.page_size,
        GCIT_FrontsideSpeed => return Some(Fact::Wide(cpu.frontside_speed)),
        GCIT_ProcessorSpeed => return Some(Fact::Wide(cpu.processor_speed)),
        GCIT_TimeBaseSpeed => return Some(Fact::Wide(cpu.time_base_speed)),
        _ => return None,
    }))
}
