//! An executable's symbols, held against another ELF reader.

use std::fs;

use object::{Object, ObjectSection, ObjectSymbol};
use serde_json::{Value, json};

use super::debugging::each;
use crate::assert_has;
use crate::rig::{Backend, built, connected, connected_unlimited};

run_on!(everything: symbols_are_listed_filtered_and_paged, a_damaged_executable_is_an_error);

fn symbols_are_listed_filtered_and_paged(backend: Backend) {
    let (amiga, mut client) = connected_unlimited(backend);
    let bytes = fs::read(built("amigaos/MCPd.symbols")).unwrap();
    amiga.put("Work/MCPd", &bytes);
    let file = object::File::parse(&bytes[..]).unwrap();
    let symbols: Vec<_> = file.symbols().collect();

    let offset = symbols.len() - 300;
    let page = client.call("sys_executable_symbols", json!({"path": "Work:MCPd", "offset": offset}));
    assert_has!(page, {"symbol_count": 256, "truncated": true, "num_sections": file.sections().count() + 1});
    assert_eq!(
        each(&page["symbols"], "value"),
        symbols[offset..][..256].iter().map(|it| it.address()).collect::<Value>()
    );

    let start = file.symbol_by_name("_start").unwrap();
    let found = client.call(
        "sys_executable_symbols",
        json!({"path": "Work:MCPd", "match": "_start", "binding": "global", "type": "func"}),
    );
    assert_has!(found, {"symbol_count": 1, "truncated": false});
    let expected = json!({"name": "_start", "value": start.address(), "size": start.size(), "binding_name": "global", "type": 2, "type_name": "func"});
    assert_has!(found["symbols"][0], expected);
}

fn a_damaged_executable_is_an_error(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let whole = fs::read(built("amigaos/guests/hello")).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let sections = u32::from_be_bytes(whole[32..36].try_into().unwrap()) as usize;
    for round in 0..40 {
        let mut bytes = whole.clone();
        for place in [random.usize(16..52), random.usize(sections..whole.len()), random.usize(sections..whole.len())]
            .repeat(round % 2 + 1)
        {
            bytes[place] = random.u8(..);
        }
        amiga.put(&format!("Work/{round}"), bytes);
        if let Err(error) = client.attempt("sys_executable_symbols", json!({"path": format!("Work:{round}")})) {
            error.is("failed", &format!("Work:{round} "));
        }
    }
    for bytes in [&b""[..], b"Echo text", &whole[..sections]] {
        client.write("RAM:file", bytes);
        client
            .fails("sys_executable_symbols", json!({"path": "RAM:file"}))
            .is("failed", "not a complete 32-bit ELF file");
    }
}

run_on!(sweep: a_table_of_names_is_read_up_to_32_mib);

fn a_table_of_names_is_read_up_to_32_mib(backend: Backend) {
    const SECTION_HEADER: usize = 40;
    const ITS_SIZE: usize = 20;
    let (amiga, mut client) = connected(backend);
    let mut bytes = fs::read(built("amigaos/guests/hello")).unwrap();
    let names = object::File::parse(&bytes[..]).unwrap().section_by_name(".strtab").unwrap().index().0;
    let size = u32::from_be_bytes(bytes[32..36].try_into().unwrap()) as usize + names * SECTION_HEADER + ITS_SIZE;
    bytes.resize(bytes.len() + (33 << 20), 0);
    let mut list = |length: u32| {
        bytes[size..][..4].copy_from_slice(&length.to_be_bytes());
        amiga.put("Work/file", &bytes);
        client.attempt("sys_executable_symbols", json!({"path": "Work:file", "match": "_start"}))
    };
    assert_eq!(list(32 << 20).unwrap()["symbols"][0]["name"], "_start");
    assert!(list((32 << 20) + 1).unwrap_err().text.contains("33554432"));
}

run_on!(sweep: a_long_name_is_cut_where_it_is_shown_and_where_it_is_searched);

fn a_long_name_is_cut_where_it_is_shown_and_where_it_is_searched(backend: Backend) {
    const SYMBOL: usize = 16;
    let (amiga, mut client) = connected(backend);
    let mut bytes = fs::read(built("amigaos/MCPd.symbols")).unwrap();
    let file = object::File::parse(&bytes[..]).unwrap();
    let [symbols, names] =
        [".symtab", ".strtab"].map(|it| file.section_by_name(it).unwrap().file_range().unwrap().0 as usize);
    // Only the first symbol keeps a name, which starts at the second byte of the names.
    for number in 1..=file.symbols().count() {
        bytes[symbols + number * SYMBOL..][..4].copy_from_slice(&u32::from(number == 1).to_be_bytes());
    }
    for (length, shown) in [(200, Some(200)), (201, Some(200)), (4096, Some(200)), (4097, None)] {
        bytes[names + 1..][..=length].copy_from_slice(("a".repeat(length - 1) + "!\0").as_bytes());
        amiga.put("Work/file", &bytes);
        let found = client.call("sys_executable_symbols", json!({"path": "Work:file", "match": "a!", "max": 1}));
        assert_eq!(found["symbols"][0]["name"].as_str().map(str::len), shown, "{length}");
    }
}
