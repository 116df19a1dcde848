//! `ObtainDebugSymbol`, for the model's system code, loaded programs and os4run's own stubs.

use amiga_model::kernel;

use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods};
use crate::cpu;
use crate::memory::Request;
use crate::os::Os;
use crate::tags::Tags;

const SYMBOL: &str = "debug symbol";
/// Where a linker puts code.
const TEXT_SECTION: u32 = 1;

methods! {
    104 ObtainDebugSymbol [WAITS] obtain;
    108 ObtainDebugSymbolTags [WAITS VARARGS] obtain;
    112 ReleaseDebugSymbol [] release;
}

/// An empty string becomes a null pointer.
#[derive(Default)]
struct Found {
    kind: u32,
    module: Vec<u8>,
    section: u32,
    offset: u32,
    function: Vec<u8>,
    file: Vec<u8>,
    line: u32,
}

fn find(os: &Os, address: u32) -> Option<Found> {
    if cpu::is_stub(address) {
        return Some(Found { kind: DEBUG_SYMBOL_KERNEL_MODULE, module: "kernel".into(), ..Found::default() });
    }
    if let Some(kernel::SystemSymbol { function, line, offset }) = kernel::symbol(address) {
        return Some(Found {
            kind: DEBUG_SYMBOL_MODULE_STABS,
            module: function.module.into(),
            section: TEXT_SECTION,
            offset,
            function: function.name.into(),
            file: function.file.into(),
            line,
        });
    }
    let (section, offset) = os.memory.symbols.section(address)?;
    let function = os.memory.symbols.function(address).map(|(name, _)| name);
    Some(Found {
        kind: if function.is_some() { DEBUG_SYMBOL_MODULE_STABS } else { DEBUG_SYMBOL_MODULE },
        module: section.program.clone(),
        section: section.index,
        offset,
        function: function.unwrap_or_default().into(),
        ..Found::default()
    })
}

fn obtain(os: &mut Os, call: &Call) -> Result<Flow> {
    Tags::read(&os.memory, call.array(1), &[])?;
    let Some(found) = find(os, call.args[0]) else { return Ok(Flow::Return(0)) };
    let texts = [&found.module[..], &found.function, &found.file];
    let (symbol, places) = os.memory.allocate_with_strings(Request::zeroed(SYMBOL, DebugSymbol::SIZE), texts)?;
    let [module, function, file] = std::array::from_fn(|at| if texts[at].is_empty() { 0 } else { places[at] });
    os.memory.set_all(
        symbol,
        &[
            (DebugSymbol::StructSize, DebugSymbol::SIZE),
            (DebugSymbol::Type, found.kind),
            (DebugSymbol::Name, module),
            (DebugSymbol::Offset, if found.kind == DEBUG_SYMBOL_MODULE_STABS { found.offset } else { 0 }),
            (DebugSymbol::SegmentNumber, found.section),
            (DebugSymbol::SegmentOffset, found.offset),
            (DebugSymbol::SourceFileName, file),
            (DebugSymbol::SourceLineNumber, found.line),
            (DebugSymbol::SourceFunctionName, function),
        ],
    )?;
    Ok(Flow::Return(symbol))
}

fn release(os: &mut Os, call: &Call) -> Result<Flow> {
    if call.args[0] != 0 {
        os.memory.free(call.args[0], SYMBOL)?;
    }
    Ok(Flow::ReturnNothing)
}
