//! Working on a file in place.

use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Backend, connected};

run_on!(everything:
    lines_are_read_from_anywhere,
    text_is_read_in_the_encoding_that_it_has,
    an_edit_keeps_every_other_byte_and_the_attributes,
    an_edit_that_is_not_exact_changes_nothing,
    names_and_contents_are_searched,
    comments_and_dates_are_set,
);

fn lines_are_read_from_anywhere(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    amiga.put("Work/log", (1..=100_000).map(|number| format!("line {number}\n")).collect::<String>());
    amiga.put("Work/short", "one\r\n\ntwo");
    amiga.put("Work/empty", "");
    let cases = [
        (
            json!({"path": "Work:log", "start_line": 50_000, "lines": 2}),
            json!({"text": "line 50000\nline 50001\n", "next_line": 50_002, "truncated": false}),
        ),
        (
            json!({"path": "Work:log", "start_line": 100_000}),
            json!({"text": "line 100000\n", "lines": 1, "next_line": null}),
        ),
        (json!({"path": "Work:log", "start_line": 100_001}), json!({"text": "", "lines": 0, "next_line": null})),
        (
            json!({"path": "Work:log", "max_bytes": 20}),
            json!({"text": "line 1\nline 2\n", "next_line": 3, "truncated": true}),
        ),
        (json!({"path": "Work:log", "max_bytes": 3}), json!({"text": "lin", "next_line": 2, "truncated": true})),
        (
            json!({"path": "Work:log", "tail": 2}),
            json!({"text": "line 99999\nline 100000\n", "start_line": null, "truncated": false}),
        ),
        (
            json!({"path": "Work:log", "tail": 9, "max_bytes": 23}),
            json!({"text": "line 99999\nline 100000\n", "truncated": true}),
        ),
        (json!({"path": "Work:log", "tail": 1, "max_bytes": 3}), json!({"text": "00\n", "truncated": true})),
        (
            json!({"path": "Work:short"}),
            json!({"text": "one\r\n\ntwo", "lines": 3, "total_size": 9, "next_line": null}),
        ),
        (json!({"path": "Work:short", "tail": 2}), json!({"text": "\ntwo", "start_line": 2})),
        (json!({"path": "Work:short", "tail": 9}), json!({"lines": 3, "start_line": 1, "truncated": false})),
        (json!({"path": "Work:empty", "tail": 1}), json!({"text": "", "lines": 0})),
    ];
    for (call, expected) in cases {
        assert_has!(client.call("fs_read_text", call), expected);
    }
    client.fails("fs_read_text", json!({"path": "Work:log", "start_line": 0})).is("invalid_params", "from 1");
}

fn text_is_read_in_the_encoding_that_it_has(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    client.write("RAM:amiga", b"caf\xe9");
    client.write("RAM:pc", "café €");
    assert_has!(client.call("fs_read_text", json!({"path": "RAM:amiga"})), {"text": "café", "encoding": "latin-1"});
    assert_has!(client.call("fs_read_text", json!({"path": "RAM:pc"})), {"text": "café €", "encoding": "utf-8"});
    assert_has!(client.call("fs_read_text", json!({"path": "RAM:pc", "max_bytes": 8})), {"text": "café ", "truncated": true});
    client.write("RAM:cut", "aaaa€b");
    assert_has!(client.call("fs_read_text", json!({"path": "RAM:cut", "max_bytes": 5, "encoding": "utf-8"})), {"text": "aaaa"});
    assert_has!(client.call("fs_read_text", json!({"path": "RAM:cut", "max_bytes": 3, "tail": 1})), {"text": "b"});
    assert_has!(client.call("fs_read_text", json!({"path": "RAM:pc", "encoding": "latin-1", "max_bytes": 5})), {"text": "cafÃ©"});
    client
        .fails("fs_read_text", json!({"path": "RAM:amiga", "encoding": "utf-8"}))
        .is("invalid_params", "not valid UTF-8");
}

fn an_edit_keeps_every_other_byte_and_the_attributes(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    let cases: [(&[u8], &str, &str, &[u8]); 6] = [
        (b"\x00\xff a\r\nb\xe9\n\x9b", "bé", "ü", b"\x00\xff a\r\n\xfc\n\x9b"),
        (b"a\r\nb\r\nc", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc"),
        ("\u{feff}é a".as_bytes(), "a", "€", "\u{feff}é €".as_bytes()),
        (b"plain", "plain", "é", b"\xe9"),
        (b"\xe9 \xc3\xbc", "ü", "ö", b"\xe9 \xc3\xb6"),
        (b"keep #? gone", " #? gone", "", b"keep"),
    ];
    client.write("S:file", "");
    client.call("fs_protect", json!({"path": "S:file", "bits": 0x62}));
    client.call("fs_set_comment", json!({"path": "S:file", "comment": "mine"}));
    for (before, old_text, new_text, after) in cases {
        client.write("S:file", before);
        assert_has!(client.call("fs_edit", json!({"path": "S:file", "old_text": old_text, "new_text": new_text})), {"replacements": 1, "size": after.len()});
        assert_eq!(client.read("S:file"), after);
    }
    client.write("S:file", format!("\n{}", "ab".repeat(200_000)));
    let all = json!({"path": "S:file", "old_text": "a", "new_text": "xy", "replace_all": true});
    assert_has!(client.call("fs_edit", all), {"replacements": 200_000, "line": 2});
    assert!(client.read("S:file") == format!("\n{}", "xyb".repeat(200_000)).as_bytes());
    // Long and short stretches between the matches are written in different ways.
    let mixed = [1, 20_000, 0, 5, 300_000, 16_383, 7].map(|length| "b".repeat(length));
    client.write("S:file", mixed.join("aa"));
    let all = json!({"path": "S:file", "old_text": "aa", "new_text": "x", "replace_all": true});
    assert_has!(client.call("fs_edit", all), {"replacements": 6, "size": mixed.join("x").len()});
    assert!(client.read("S:file") == mixed.join("x").as_bytes());
    assert_has!(client.stat("S:file"), {"bits": 0x62, "comment": "mine"});
}

fn an_edit_that_is_not_exact_changes_nothing(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    client.write("Work:file", "x\naaa\nx\n");
    std::fs::File::create(amiga.disk("Work/huge")).unwrap().set_len((8 << 20) + 1).unwrap();
    let cases = [
        ("Work:file", "x", "", "mismatch", "on the lines 1, 3"),
        ("Work:file", "aa", "", "mismatch", "more than once"),
        ("Work:file", "X", "", "mismatch", "does not occur"),
        ("Work:file", "", "y", "invalid_params", "is empty"),
        ("Work:file", "aaa", "€", "invalid_params", "utf-8"),
        ("Work:absent", "x", "", "not_found", "Work:absent"),
        ("Work:huge", "x", "", "invalid_params", "fs_download"),
    ];
    for (path, old_text, new_text, code, text) in cases {
        client.fails("fs_edit", json!({"path": path, "old_text": old_text, "new_text": new_text})).is(code, text);
    }
    assert_eq!((client.read("Work:file"), client.names("Work:").len()), (b"x\naaa\nx\n".into(), 2));
}

fn names_and_contents_are_searched(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    amiga.put("Work/src/main.c", b"int a;\r\n/* CAF\xc9 caf\xe9 */\r\nint b;\r\n");
    amiga.put("Work/src/deep/UTIL.C", "// Café\n");
    // The match lies across the end of the first block, in a line longer than a block.
    amiga.put(
        "Work/blob",
        [&b"\n"[..], &vec![0; (256 << 10) - 3], b"caf\xe9", &vec![0; 300_000], b"caf\xe9\nint"].concat(),
    );
    amiga.put("Work/locked", "café");
    client.call("fs_protect", json!({"path": "Work:locked", "bits": 8}));
    client.shell("MakeLink Work:src/loop Work: SOFT FORCE");
    let places = |found: &Value| {
        let mut places: Vec<String> = found["matches"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["path"].as_str().unwrap(), it["line"]))
            .collect();
        places.sort();
        places
    };
    let mut search = |mut call: Value| {
        call["path"] = call.get("path").cloned().unwrap_or("Work:".into());
        client.call("fs_search", call)
    };
    assert_eq!(places(&search(json!({"name": "#?.c"}))), ["Work:src/deep/UTIL.C null", "Work:src/main.c null"]);
    assert_eq!(places(&search(json!({"name": "*.c", "max_depth": 2}))), ["Work:src/main.c null"]);
    assert_has!(search(json!({"name": "*.c", "max_depth": 2})), {"too_deep": 1});
    let found = search(json!({"text": "café"}));
    assert_eq!(places(&found), ["Work:blob 2", "Work:src/deep/UTIL.C 1", "Work:src/main.c 2"]);
    assert_has!(found, {"unreadable": 1, "truncated": false});
    let exact = search(json!({"text": "Café", "case_sensitive": true, "name": "*.c"}));
    assert_has!(exact, {"matches": [{"path": "Work:src/deep/UTIL.C", "line": 1, "text": "// Café"}]});
    assert_eq!(places(&search(json!({"path": "Work:blob", "text": "INT"}))), ["Work:blob 3"]);

    assert_has!(search(json!({"path": "Work:src/main.c", "text": "int", "limit": 1})), {"truncated": true, "next_offset": 1});
    let second = search(json!({"path": "Work:src/main.c", "text": "int", "limit": 1, "offset": 1}));
    assert_has!(second, {"truncated": false, "matches": [{"path": "Work:src/main.c", "line": 3, "text": "int b;"}]});
    client.fails("fs_search", json!({"path": "Work:"})).is("invalid_params", "nothing to search for");
}

fn comments_and_dates_are_set(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    client.write("Work:file", "");
    for path in ["Work:file", "SYS:Tools"] {
        assert_has!(client.call("fs_set_comment", json!({"path": path, "comment": "\"é\" $x"})), {"comment": "\"é\" $x"});
        let dated = client.call("fs_set_date", json!({"path": path, "date": "1985-07-23T19:00:05"}));
        assert_has!(dated, {"modified_iso": "1985-07-23T19:00:05", "modified": "85-Jul-23 19:00:05", "comment": "\"é\" $x"});
    }
    assert!(client.call("fs_set_date", json!({"path": "Work:file"}))["modified_iso"].as_str().unwrap() > "2020");
    client.fails("fs_set_date", json!({"path": "Work:file", "date": "01/02/2024"})).is("invalid_params", "Write it as");
    client.fails("fs_set_comment", json!({"path": "Work:file", "comment": "c".repeat(80)})).is("invalid_params", "79");
    assert_has!(client.call("fs_set_comment", json!({"path": "Work:file", "comment": ""})), {"comment": ""});
}
