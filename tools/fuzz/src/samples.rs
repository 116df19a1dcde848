//! Good inputs, from which bad ones are bred. Images and executables come from `cargo xtask fuzz`.

use std::io::Cursor;

use amiga_packer::{Archive, Level, Member, Method};
use protocol::json::default_of;
use protocol::methods::METHODS;

const KEY: &str = "040G-2081-040G-2081-040G-2081-05CG";
const TEXTS: &[&str] = &[
    r#"a{"mcp_discovery":1,"v":1,"server":"mcpd/2.4","tcp_port":4322,"host":"amiga","methods":67,"tag":"tag"}"#,
    r#"M{"method":"tools/call","params":{"name":"a\"}","arguments":{"id":[1,{}]}},"jsonrpc":"2.0", "id" : "7"}"#,
    "aP6\n2 1\n255\nabcdef",
    "b; Start\r\nIf EXISTS C:x\n  Run >NIL: SYS:System/MCPd/MCPd --port 1\nEndIf\nQuit",
    "bAddNetInterface QUIET\n; MCPd\nRun >NIL: <NIL: Execute SYS:System/MCPd/MCPd-Watchdog\n",
    r#"cFS.LIST "Work:a *"b*"" RECURSIVE LIMIT=5 STEM r."#,
    "cEXEC.CMD Version ARGS a ARGS b TIMEOUT_S 1.5 PEER=x CONFIRM",
    "cHELP fs.read",
    "d; Settings\r\nformat 1\nport = 4322\nstall_s 5\n",
    "d192.168.1.2:4322",
    "dF 12 abcdef01 2 C/Dir\n",
    "f\x01\0\0\x02\0\0\0\0ab\x02\0\0\x01\0\0\0\x07c",
    r#"j{"args":{"machine":"-M pegasos2 -m 1024","drive":"-drive file='a b.img',if=none","pidfile":null}}"#,
    r#"j{"name":"a","upload_binaries":[{"src":"b","guest_dst":"RAM:b"}],"tests":[{"command":"c","timeout":6,"pass_markers":["d"]}]}"#,
    r#"j{"format":1,"entries":[{"name":"C","kind":"link","link":"SYS:C"},{"name":"a","kind":"file","bits":66,"date":[5,0,0],"xxh64":"9c1185a5c5e9fc54"}]}"#,
    "kKickstart/new.chip\nLABEL One\r\nEXEC Kickstart/loader\r\n; a\r\nMODULE Kickstart/kernel ; b\n\nlabel Two\nEXEC x\nmodule y",
    concat!("l", include_str!("../../../host-shim/tests/logs/reaper.txt")),
    concat!("l", include_str!("../../../host-shim/tests/logs/serial.txt")),
    "l1..2\nok 1 - a\nnot ok 2 # SKIP\n[PASS] b\nFAIL: c\n3 passed, 1 failed\n",
    "nAUX.%41 name*?. ",
    "o[MCPd] sandboxvm +00000003\n[sandboxvm/trap] vector=0x300 ip=0x1234 dar=0\n[sandboxvm] guest_run_elf a returned 5\n",
    "o2024-02-29T13:05:07",
    "o$t+20+38+4a\r\n",
    "pWork:a drawer/name/",
    "qa \"b\" *c\n;d=e",
    r#"r{"jsonrpc":"2.0","id":7,"method":"fs.write","params":{"path":"RAM:a","content_b64":"aGVs\/G8="}}"#,
    "s#?.(c|h)*a?\nsome name.c",
    "v+$OK#9a$S05#b8$",
    r#"v<reg name="r0" bitsize="32"/><reg name="pc" bitsize="999999" regnum="64"/>"#,
    "w 24-Feb-29 13:05:07",
    r#"w {"id":7,"error":{"code":-32602,"message":"No.","data":{"path":"RAM:a","ioerr":205,"job_id":1}}}"#,
    r#"w {"topic":"crash","data":{"task":"a","pc":-4.0,"gpr":[1]}}"#,
];

fn archive() -> Vec<u8> {
    let mut archive = Archive::new(Cursor::new(Vec::new()));
    archive.drawer(&Member::new("a")).unwrap();
    archive.file(&Member::new("a/text"), "some text, ".repeat(30).as_bytes()).unwrap();
    archive.link(&Member::new("link"), "a/text").unwrap();
    archive.finish().unwrap().into_inner()
}

/// An archive whose first member is compressed.
fn compressed(method: Method) -> Vec<u8> {
    let mut archive = Archive::new(Cursor::new(Vec::new()));
    archive.file(&Member { method, level: Level::Zero, ..Member::new("a") }, TEXTS.concat().as_bytes()).unwrap();
    archive.finish().unwrap().into_inner()
}

/// Each starts with the byte of its check.
pub fn samples() -> Vec<Vec<u8>> {
    let certificate = "ab".repeat(32);
    let made = [
        format!("g{}", "text that packs, ".repeat(40)),
        format!(
            "t[server]\ndefault_target = 'a'\n[relays.r]\nendpoint = 'b:1'\ncertificate = '{certificate}'\nkey = '{KEY}'\n\
             [targets.a]\ntype = 'remote'\nrelay = 'r'\n[targets.a.channels.mcpd]\nkey = \"{KEY}\" # c\ntimeout_s = 5\n"
        ),
        "t[targets.q]\r\ntype = 'qemu'\r\nchannels.mcpd = { endpoint = 'localhost:1' }\r\ninput.enabled = true\r\n"
            .into(),
        format!("ukey = '{KEY}'\nlisten = '[::1]:1'\ndial = ['a']\ntargets.b = 'c:2'\nhosts.d = '{certificate}'"),
        format!("u{KEY}"),
    ];
    let parameters = METHODS.iter().zip(0..=u8::MAX).flat_map(|(method, number)| {
        let value = |field| default_of(field).unwrap_or("a".into());
        let json: serde_json::Value = method.request.iter().map(|field| (field.name, value(field))).collect();
        [json.to_string().as_bytes(), b"\x01a\x01\x01\x01\x01\x01\0\0\0\0"].map(|it| [&[b'm', number], it].concat())
    });
    let replies = METHODS.iter().zip(0..=u8::MAX).flat_map(|(method, number)| {
        let result: serde_json::Value = method.reply.iter().map(|field| (field.name, -1.5)).collect();
        let list = serde_json::json!([{"name": "a", "type": "file", "size": 1}]);
        [result, list].map(|result| [&[b'w', number], format!(r#"{{"result":{result}}}"#).as_bytes()].concat())
    });
    let texts = TEXTS.iter().copied().map(String::from).chain(made).map(String::into_bytes);
    let archives = [archive(), compressed(Method::Compressed), compressed(Method::Lh7)];
    texts.chain(archives.map(|archive| [b"h", &archive[..]].concat())).chain(parameters).chain(replies).collect()
}
