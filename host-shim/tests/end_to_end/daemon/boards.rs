//! Each board's own answers. A privileged instruction on the wrong board ends os4run, and panics the simulator.

use serde_json::{Value, json};

use super::debugging::each;
use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, confirming, connected, eventually};

macro_rules! on_boards {
    ($($test:ident: $($board:ident)*;)*) => {$(
        mod $test {$(
            mod $board {
                #[test]
                fn simulator() {
                    super::super::$test(crate::rig::Backend::Simulator, stringify!($board));
                }

                #[cfg(feature = "powerpc-tests")]
                #[test]
                fn powerpc() {
                    super::super::$test(crate::rig::Backend::PowerPc(stringify!($board)), stringify!($board));
                }
            }
        )*}
    )*};
}

on_boards! {
    a_board_describes_itself: x5000 a1222 pegasos2 sam460;
    other_boards_have_no_such_chips: pegasos2 amigaone sam460;
    the_chips_are_read: x5000 a1222;
    the_controller_is_asked: x5000 a1222;
    a_silent_controller_and_missing_resources_are_reported: x5000;
    the_power_is_cut_after_a_flush: x5000;
}

run_on!(basic everything: a_reboot_loses_nothing);

fn on(backend: Backend, board: &str, more: &str) -> (Amiga, Client) {
    let amiga = Amiga::new(backend);
    amiga.put("machine.toml", format!("board = '{board}'\n{more}"));
    amiga.connect()
}

fn a_board_describes_itself(backend: Backend, board: &str) {
    let (_amiga, mut client) = on(backend, board, "");
    let (id, family, model) = match board {
        "x5000" => (9, "E5500", "P50XX"),
        "a1222" => (11, "E500", "P10XX"),
        "sam460" => (7, "4XX", "PPC460EX"),
        _ => (5, "74XX", "PPC74XX_APOLLO"),
    };
    let hardware = client.call("sys_hardware", json!({}));
    assert_has!(hardware["board"], {"detected": board, "machine_id": id});
    assert_has!(hardware["cpu"], {"family": family, "model": model, "vector_unit": u32::from(board == "pegasos2")});
    assert!(
        hardware["cpu"]["speed_hz"].as_u64().unwrap() >= 1_000_000_000 && hardware["cpu"]["l1_cache"] == 32_768,
        "{hardware}"
    );
    assert_has!(hardware, {"attn_flags_decoded": ["AFF_OTHER", "AFF_PRIVATE"]});
    assert_has!(hardware["resources"], {"i2c": id >= 9, "acpi": false});
    assert_has!(client.call("proto_capabilities", json!({"target": "amiga"}))["daemon"], {"board": hardware["board"]});

    let modules = client.call("sys_modules", json!({}))["modules"].take();
    let kind_of =
        |name: &str| modules.as_array().unwrap().iter().find(|it| it["name"] == name).map(|it| it["kind"].clone());
    assert_eq!(
        (kind_of("dos.library"), kind_of("i2c.resource")),
        (Some("library".into()), (id >= 9).then(|| "resource".into()))
    );

    let devices = client.call("sys_pci", json!({}))["devices"].take();
    let model = amiga_model::BoardModel::ALL.into_iter().find(|it| it.name() == board).unwrap().pci_devices();
    assert_eq!(
        each(&devices, "id"),
        model.iter().map(|it| format!("{:04x}:{:04x}", it.vendor_id, it.device_id)).collect::<Value>()
    );
    let (index, card) = model.iter().enumerate().find(|(_, it)| it.class >> 16 == 3).unwrap();
    assert_has!(devices[index], {"class": "display", "class_code": card.class, "revision": card.revision});
    assert_has!(devices[index]["ranges"][0], {"base": card.ranges[0].base, "size": card.ranges[0].size, "io": false});
}

fn other_boards_have_no_such_chips(backend: Backend, board: &str) {
    let (_amiga, mut client) = on(backend, board, "");
    for (tool, arguments) in [
        ("sys_mcu_cmd", json!({"cmd": "t"})),
        ("sys_read_ccsr", json!({"offset": 0xe00a4})),
        ("sys_read_pa", json!({"pa": 0x0100_0000})),
        ("sys_tlb_dump", json!({})),
        ("sys_hardware_i2c", json!({})),
        ("sys_hardware_perfcounters", json!({})),
    ] {
        client.fails(tool, arguments).is("not_capable", &format!("this board is {board}"));
    }
}

fn the_chips_are_read(backend: Backend, board: &str) {
    let (_amiga, mut client) = on(backend, board, "");
    let (base, size, version, entries, other_base) = match board {
        "x5000" => (0xfe00_0000_u32, 16 << 20, 0x82_2000, 64, 0xffe0_0000_u32),
        _ => (0xffe0_0000, 1 << 20, 0x80_e600, 16, 0xfe00_0000),
    };
    let words = client.call("sys_read_ccsr", json!({"offset": 0xe00a0, "count": 2}));
    assert_has!(words, {"target": "amiga", "ccsr_base": base, "count": 2});
    let svr = words["values"][1].as_u64().unwrap();
    assert_eq!((svr >> 8 & 0xff_f7ff, &words["values_hex"][1]), (version, &json!(format!("{svr:#010x}"))));
    client.call("sys_read_ccsr", json!({"offset": size - 4}));
    for wrong in [json!({"offset": size - 4, "count": 2}), json!({"offset": 2}), json!({"offset": 0, "count": 257})] {
        client.fails("sys_read_ccsr", wrong).is("invalid_params", "");
    }

    assert_has!(client.call("sys_read_pa", json!({"pa": base + 0xe00a4})), {"values": [svr]});
    let expected =
        json!({"values": [0x100, 0x10], "values_hex": ["0x0100", "0x0010"], "bytes": 4, "bytes_b64": "AQAAEA=="});
    assert_has!(client.call("sys_read_pa", json!({"pa": 0x0100_0010, "width": 2, "count": 2})), expected);
    for (trapping, count, first_bad) in
        [(0, 1, "0x00000000"), (0x0246_fffc, 2, "0x02470000"), (0x3000_0000, 1024, "0x30000000")]
    {
        client.fails("sys_read_pa", json!({"pa": trapping, "count": count})).is("not_found", first_bad);
    }
    for fatal in [0x7fff_fffc, 0x8000_0000, other_base.into(), 0xffff_fffc, 0xf_fe00_0000, u64::MAX - 3] {
        client.fails("sys_read_pa", json!({"pa": fatal, "count": 2})).is("invalid_params", "would stop the machine");
    }
    client.fails("sys_read_pa", json!({"pa": base, "width": 1})).is("invalid_params", "32 bits");

    let tlb = client.call("sys_tlb_dump", json!({}));
    assert_eq!((&tlb["entries"], tlb["table"].as_array().unwrap().len()), (&json!(entries), entries));
    let ccsr = tlb["table"].as_array().unwrap().iter().find(|entry| entry["epn"] == base).unwrap();
    assert_has!(ccsr, {"v": 1, "iprot": 1, "size": size, "wimge": 10, "perms": 5, "rpn_36bit_hex": format!("0xf{base:x}")});

    let (clock_bus, first) =
        if board == "x5000" { (3, json!([0x57, 0x6f])) } else { (1, json!([0x57, 0x5b, 0x6e, 0x6f])) };
    let buses = client.call("sys_hardware_i2c", json!({"addr_low": 0x54}))["buses"].take();
    assert_eq!(each(&buses[clock_bus]["devices"], "addr"), first);
    assert_has!(buses[clock_bus]["devices"].as_array().unwrap().last().unwrap(), {"hint": "real-time clock"});
    client.fails("sys_hardware_i2c", json!({"addr_low": 0})).is("invalid_params", "from 3 to 119");
    let counters = client.call("sys_hardware_perfcounters", json!({}));
    assert_has!(counters, {"available": true, "counter_count": 4});
    assert_eq!(each(&counters["counters"], "index"), json!([1, 2, 3, 4]));
    assert_has!(counters["counters"][3], {"value": 0, "overflow": true});
}

fn the_controller_is_asked(backend: Backend, board: &str) {
    let (_amiga, mut client) = on(backend, board, "");
    // The unit has one user at a time.
    let calls = ["t", "#v", "f"].map(|cmd| client.begin("sys_mcu_cmd", json!({"cmd": cmd})));
    let [temperatures, voltages, fan] = calls.map(|call| client.end(call).unwrap());
    assert_has!(temperatures, {"cmd": "t", "unit": 1, "baud": 38_400, "tx_len": 3, "reply_len": 11, "timed_out": false, "aborted": false});
    let third = if board == "x5000" { "pcie_c" } else { "pcb2_c" };
    assert!(["pcb_c", "cpu_c", third].iter().all(|sensor| temperatures["parsed"][sensor].is_i64()), "{temperatures}");
    assert_eq!(voltages["parsed"]["volts"].as_array().unwrap().len(), if board == "x5000" { 12 } else { 11 });
    assert_eq!(voltages["parsed"].get("cpld_v"), (board == "x5000").then_some(&json!(3.3)));
    assert!(fan["parsed"]["rpm"].as_u64() > Some(0) && fan["parsed"]["pwm_pct"].is_f64(), "{fan}");

    for cmd in ["s", "#s", "x", "ts"] {
        client.fails("sys_mcu_cmd", json!({"cmd": cmd})).is("invalid_params", "confirm: true");
    }
    for cmd in ["", "t\n#s", "t#s", "é", "seventeen-letters"] {
        client.fails("sys_mcu_cmd", confirming(json!({"cmd": cmd}))).is("invalid_params", "1 to 16");
    }
    client.fails("sys_mcu_cmd", json!({"cmd": "t", "unit": 5})).is("not_capable", "Unit 5");
}

fn a_silent_controller_and_missing_resources_are_reported(backend: Backend, board: &str) {
    let (_amiga, mut client) =
        on(backend, board, "mcu_silent = true\nmissing_resources = ['i2c.resource', 'performancemonitor.resource']");
    assert_has!(client.call("sys_mcu_cmd", json!({"cmd": "t"})), {"reply": "", "timed_out": true, "aborted": true, "parsed": null});
    assert_has!(client.call("sys_hardware_i2c", json!({})), {"available": false, "error": "i2c.resource does not open", "buses": []});
    assert_has!(client.call("sys_hardware_perfcounters", json!({})), {"available": false, "counters": []});
}

/// The shell flushes nothing, and os4run loses what was not flushed.
fn assert_nothing_is_lost(mut amiga: Amiga, mut client: Client, go_down: impl FnOnce(&mut Client), said: &str) {
    client.shell("Echo >SYS:one 1\nEcho >Work:two 2\nEcho >RAM:three 3");
    go_down(&mut client);
    let (_, output) = amiga.daemon.take().unwrap().finish();
    assert!(output.contains(said), "{output}");
    amiga.start();
    let mut client = amiga.client();
    assert_eq!([client.read("SYS:one"), client.read("Work:two")], [b"1\n", b"2\n"]);
    client.fails("fs_stat", json!({"path": "RAM:three"})).is("not_found", "");
}

fn the_power_is_cut_after_a_flush(backend: Backend, board: &str) {
    let (amiga, client) = on(backend, board, "");
    let power_off = |client: &mut Client| assert_has!(client.confirmed("sys_mcu_cmd", json!({"cmd": "s"})), {"reply": "", "timed_out": false});
    assert_nothing_is_lost(amiga, client, power_off, "power_off flushed=3");
}

fn a_reboot_loses_nothing(backend: Backend) {
    let (amiga, client) = connected(backend);
    let reboot = |client: &mut Client| {
        client.fails("sys_cold_reboot", json!({})).is("invalid_params", "confirm: true");
        for delay in [99, 5001] {
            client.fails("sys_cold_reboot", confirming(json!({"delay_ms": delay}))).is("invalid_params", "100 to 5000");
        }
        let rebooting = client.confirmed("sys_cold_reboot", json!({"delay_ms": 5000}));
        // Should the machine be gone already, this fails too.
        assert!(client.attempt("fs_makedir", json!({"path": "Work:late"})).is_err());
        assert_has!(rebooting, {"queued": true, "delay_ms": 5000, "not_flushed": [], "running_jobs": []});
        assert_eq!(rebooting["flushed"].as_array().unwrap().len(), 3);
    };
    assert_nothing_is_lost(amiga, client, reboot, "cold_reboot flushed=3");
}

#[test]
fn the_embedded_simulator_comes_back_after_a_reboot() {
    let mut client = Client::spawn(crate::rig::host().arg("--sim")).initialized();
    client.shell("Echo >Work:kept 1\nEcho >RAM:lost 2\nRun Wait 1000");
    client.background("Wait 1000");
    client.confirmed("sys_cold_reboot", json!({"delay_ms": 100}));
    eventually("it was back", || client.attempt("exec_list", json!({})).is_ok_and(|list| list["jobs"] == json!([])));
    assert_eq!(client.read("Work:kept"), b"1\n");
}
