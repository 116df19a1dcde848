//! Boards, and what a debugger sees of the kernel.

use amiga_model::board::{KERNEL_RANGE, McuAnswer};
use amiga_model::kernel::{BackChainState, DEBUG_BUFFER_SIZE, NO_ALERT, SCRATCH, symbol, walk_stack};
use amiga_model::{BoardModel, MachineModel, MachineOptions};
use tempfile::TempDir;

fn start(config: &str, board: Option<BoardModel>) -> std::io::Result<(MachineModel, TempDir)> {
    let root = tempfile::tempdir()?;
    std::fs::write(root.path().join("machine.toml"), config)?;
    Ok((MachineModel::start(root.path(), MachineOptions { board, ..MachineOptions::default() })?, root))
}

fn machine(config: &str) -> (MachineModel, TempDir) {
    start(config, None).unwrap()
}

#[test]
fn the_options_override_the_board_of_the_file() {
    assert_eq!(machine("").0.hardware().board, BoardModel::Pegasos2);
    assert_eq!(machine("board = 'x5000'").0.hardware().board, BoardModel::X5000);
    assert_eq!(start("board = 'x5000'", Some(BoardModel::A1222)).unwrap().0.hardware().board, BoardModel::A1222);
}

#[test]
fn errors_in_the_file_are_explained() {
    let error = |config| start(config, None).err().unwrap().to_string();
    assert!(error("board = 'a500'").contains("use pegasos2, amigaone"));
    assert!(error("missing_resources = ['ic2.resource']").contains("ic2.resource"));
}

#[test]
fn the_mcu_answers_whole_lines() {
    let ask = |config, line: &str| machine(config).0.hardware().ask_mcu(line.as_bytes());
    let reply = |text: &str| McuAnswer::Reply(text.into());
    let x5000 = "board = 'x5000'";
    assert_eq!(ask(x5000, "#t\n"), reply("$t+25+35+3D\n"));
    assert_eq!(ask(x5000, "#f\n"), reply("$f8005DC\n"));
    assert_eq!(ask(x5000, "#v\n"), reply("$v031E031E01000100031E023201140100010A010A01320150\n"));
    assert!(matches!(ask("board = 'a1222'", "#v\n"), McuAnswer::Reply(text) if text.len() == 3 + 11 * 4));
    assert_eq!(ask(x5000, "#s\n"), McuAnswer::PowerOff);
    for (config, line) in
        [(x5000, "#t\r\n"), (x5000, "#x\n"), ("", "#t\n"), ("board = 'x5000'\nmcu_silent = true", "#s\n")]
    {
        assert_eq!(ask(config, line), McuAnswer::Silence, "{config} {line:?}");
    }
}

#[test]
fn each_soc_has_its_own_registers_and_tlb() {
    let (x5000, a1222) = (BoardModel::X5000.soc().unwrap(), BoardModel::A1222.soc().unwrap());
    let chip = |svr: u32| svr >> 8 & 0xFF_F7FF;
    assert_eq!(x5000.read_ccsr(0xFE0E_00A4).map(chip), Some(0x82_2000));
    assert_eq!(a1222.read_ccsr(0xFFEE_00A4).map(chip), Some(0x80_E600));
    assert_eq!((a1222.read_ccsr(0xFE0E_00A4), x5000.read_ccsr(0xFE0E_00A5)), (None, None));
    assert!(x5000.tlb_entry(63).is_some() && a1222.tlb_entry(15).is_some());
    assert_eq!((x5000.tlb_entry(64), a1222.tlb_entry(16)), (None, None));
}

#[test]
fn a_resource_can_be_removed() {
    let (machine, _root) = machine("board = 'x5000'\nmissing_resources = ['i2c.resource']");
    assert!(machine.hardware().i2c_buses().is_none());
    assert_eq!(machine.hardware().performance_counters().map(<[u32]>::len), Some(4));
}

#[test]
fn configuration_space_is_little_endian() {
    let card = &BoardModel::Pegasos2.pci_devices()[1];
    assert_eq!(card.config_space()[..4], [0xEC, 0x10, 0x39, 0x81]);
    assert_eq!((card.read_config(2, 2), card.read_config(16, 4)), (Some(0x8139), Some(0x1201)));
    assert_eq!((card.read_config(1, 2), card.read_config(256, 1)), (None, None));
}

#[test]
fn a_system_task_has_a_stack_with_symbols() {
    let (machine, _root) = machine("");
    let kernel = machine.kernel();
    let task = kernel.tasks.iter().find(|task| task.name == "Sample").unwrap();
    let frames = walk_stack(task.context.gpr[1], |address| kernel.word(address));
    let places = [task.context.ip].into_iter().chain(frames.iter().map(|frame| frame.return_address));
    let lines: Vec<_> =
        places.map(|at| symbol(at).map(|symbol| (symbol.function.name, symbol.line)).unwrap()).collect();
    assert_eq!(lines, [("Wait", 108), ("wait_for_work", 18), ("event_loop", 58), ("main", 98), ("start_task", 208)]);
}

#[test]
fn a_broken_chain_ends_a_trace() {
    let states = |outer| {
        let frames = walk_stack(64, |address| (address < 128).then_some(outer));
        frames.iter().map(|frame| frame.state).collect::<Vec<_>>()
    };
    assert_eq!(states(4096), [BackChainState::InvalidBackChain]);
    assert_eq!(states(32), [BackChainState::TrashedMemoryLoop]);
    assert_eq!(states(96), [BackChainState::Decoded, BackChainState::BackChainLoop]);
}

#[test]
fn memory_traps_outside_its_regions() {
    let (mut x5000, _root) = machine("board = 'x5000'");
    let kernel = x5000.kernel_mut();
    assert_eq!(kernel.write(SCRATCH.start + 1, b"ab"), Some(()));
    assert_eq!(kernel.read(SCRATCH.start, 4).unwrap(), b"\0ab\x03");
    assert_eq!(kernel.write(SCRATCH.end - 1, b"ab"), None);
    assert_eq!(kernel.write(kernel.tasks[0].context.ip, b"ab"), None);
    assert_eq!(kernel.word(KERNEL_RANGE.end - 4), Some(KERNEL_RANGE.end - 4));
    assert_eq!((kernel.word(KERNEL_RANGE.end - 3), kernel.word(u32::MAX)), (None, None));
    assert_eq!(machine("").0.kernel().word(KERNEL_RANGE.start), None);
}

#[test]
fn the_debug_buffer_never_wraps() {
    let after_printing = |config| {
        let (mut machine, _root) = machine(config);
        machine.kernel_mut().debug_print(b"news\n");
        machine.kernel().debug_buffer().to_vec()
    };
    assert_eq!(after_printing(""), b"news\n");
    assert_eq!(after_printing("debug_output = 'serial'"), b"");
    let full = after_printing("debug_output = 'full'");
    assert!(full.len() == DEBUG_BUFFER_SIZE && !full.ends_with(b"news\n"));
}

#[test]
fn the_last_alert_can_be_set() {
    assert_eq!(machine("").0.kernel().last_alert, NO_ALERT);
    assert_eq!(machine("last_alert = [0x80000003, 1, 2, 3]").0.kernel().last_alert, [0x8000_0003, 1, 2, 3]);
}
