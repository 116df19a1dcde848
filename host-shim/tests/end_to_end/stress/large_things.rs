//! Limits of `docs/reference/limits.md` on what a call meets, at them and one past them.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use serde_json::{Value, json};

use crate::rig::{Amiga, Backend, confirming, connected_unlimited, host};

run_on!(sweep: a_thing_is_whole_at_its_limit_and_refused_or_cut_past_it);
run_on!(slow: so_is_a_huge_one);

/// A tool, a limit, what its answer says only past that, and what lays the thing out and gives the parameters.
type Boundary = (&'static str, usize, &'static str, fn(&Amiga, usize) -> Value);

const CUT: &str = "\"truncated\":true";
const LAYOUT: &str = "LABEL One\nEXEC Kickstart/loader\n";

fn padded(start: &str, length: usize) -> String {
    start.to_owned() + &" ".repeat(length - start.len() - 1) + "\n"
}

fn file(amiga: &Amiga, content: String) -> &'static str {
    amiga.put("Work/file", content);
    "Work:file"
}

/// Drawers inside each other, with a file in the last.
fn nest(amiga: &Amiga, name: &str, levels: usize) -> String {
    amiga.put(&format!("Work/{name}{levels}/{}last", "d/".repeat(levels - 1)), "text");
    format!("Work:{name}{levels}")
}

fn patch(amiga: &Amiga, length: usize, edits: usize, modules: usize) -> Value {
    amiga.put("Work/Kickstart/Kicklayout", padded(LAYOUT, length));
    let edit = json!({"modules": vec!["Kickstart/a"; modules]});
    confirming(json!({"dest_volume": "Work:", "add_modules": vec![edit; edits]}))
}

const THINGS: &[Boundary] = &[
    (
        "fs_edit",
        8 << 20,
        "8 MiB",
        |amiga, n| json!({"path": file(amiga, padded("a", n)), "old_text": "a", "new_text": "b"}),
    ),
    ("fs_read_text", 1 << 20, CUT, |amiga, n| json!({"path": file(amiga, padded("a", n)), "max_bytes": 1 << 20})),
    ("exec_cmd", 1 << 20, CUT, |amiga, n| json!({"command": "Type", "args": [file(amiga, padded("a", n))]})),
    ("fs_copy", 128, " 128 ", |amiga, n| json!({"src": nest(amiga, "from", n + 1), "dst": format!("RAM:{n:x}")})),
    ("fs_delete", 128, " 128 ", |amiga, n| json!({"path": nest(amiga, "doomed", n), "recursive": true})),
    (
        "fs_search",
        128,
        "\"too_deep\":1",
        |amiga, n| json!({"path": nest(amiga, "deep", n), "text": "a", "max_depth": 128}),
    ),
    ("fs_search", 1000, CUT, |amiga, n| json!({"path": file(amiga, "a\n".repeat(n)), "text": "a", "limit": 1000})),
    ("sys_getenv", 65_535, CUT, |amiga, n| {
        amiga.put("RAM/Env/Long", "a".repeat(n));
        json!({"name": "Long"})
    }),
    ("peer_list", 64 << 10, "65536", |amiga, n| {
        amiga.put("System/System/MCPd/Config/Peers", padded(";", n));
        json!({})
    }),
    ("installer_read_kicklayout", 64 << 10, "limit is 65536", |amiga, n| {
        amiga.put("Work/Kickstart/Kicklayout", padded(LAYOUT, n));
        json!({"dest_volume": "Work:"})
    }),
    ("installer_patch_kicklayout", 128, "most 128", |amiga, n| patch(amiga, 50, n, 1)),
    ("installer_patch_kicklayout", 128, "to 128", |amiga, n| patch(amiga, 50, 1, n)),
    (
        "tests_parse_output",
        500,
        CUT,
        |_, n| json!({"output_b64": data_encoding::BASE64.encode(&b"a ... PASS\n".repeat(n))}),
    ),
    (
        "tests_parse_output",
        500,
        CUT,
        |_, n| json!({"output_b64": data_encoding::BASE64.encode(&b"a ... FAIL\n".repeat(n))}),
    ),
    ("fs_edit", 16 << 20, "would have", |amiga, n| {
        let path = file(amiga, padded(&"a".repeat(1024), 1024 + 1024 + n % 2));
        json!({"path": path, "old_text": "a", "new_text": "b".repeat(16_383), "replace_all": true})
    }),
    ("installer_write_kicklayout", 999, "999 older", |amiga, n| {
        amiga.put("System/Kickstart/Kicklayout.bak", "");
        (1..n).for_each(|number| amiga.put(&format!("System/Kickstart/Kicklayout.bak.{number}"), ""));
        amiga.put("System/Kickstart/Kicklayout", LAYOUT);
        confirming(json!({"dest_volume": "SYS:", "content": padded(LAYOUT, n), "backup_suffix": ".bak"}))
    }),
    ("installer_preflight", 1000, "more than 1000", |amiga, n| {
        files(amiga, "Work/tmp", n, 1);
        json!({"dest_volume": "Work:", "machine": "a1222"})
    }),
];

const HUGE_THINGS: &[Boundary] = &[
    ("fs_read", 24 << 20, "fs_download", |amiga, n| json!({"path": file(amiga, "a".repeat(n))})),
    ("fs_write", 24 << 20, "limit is 25165824", |_, n| json!({"path": "Work:new", "content_b64": zeros_in_base64(n)})),
    (
        "fs_write_chunk",
        24 << 20,
        "limit is 25165824",
        |_, n| json!({"path": "Work:new", "offset": 0, "content_b64": zeros_in_base64(n)}),
    ),
    ("fs_write", 128 << 20, "more than", |_, n| {
        let mut packed = Vec::new();
        flate2::read::ZlibEncoder::new(io::repeat(0).take(n as u64), flate2::Compression::fast())
            .read_to_end(&mut packed)
            .unwrap();
        let packed = data_encoding::BASE64.encode(&packed);
        json!({"path": "Work:new", "compression": "zlib", "raw_size": n, "content_b64": packed})
    }),
    ("fs_list", 10_000, CUT, |amiga, n| json!({"path": files(amiga, "Work/many", n, 1), "limit": 10_000})),
    ("fs_list", 8193, CUT, |amiga, n| json!({"path": files(amiga, "Work/long", n, 64), "limit": 10_000})),
    ("dev_crash_report", 64 << 20, "64 MiB", |amiga, n| {
        zeros(&amiga.local("log"), n);
        json!({"log_path": amiga.local("log")})
    }),
    (
        "fs_mirror",
        100,
        CUT,
        |amiga, n| json!({"remote_path": files(amiga, "Work/few", n, 1), "local_path": amiga.local(&n.to_string()), "direction": "from_amiga"}),
    ),
    ("fs_download", 512 << 20, "up to 512 MiB", |amiga, n| {
        [amiga.disk("Work/zeros"), amiga.local("zeros")].iter().for_each(|file| zeros(file, n));
        json!({"remote_path": "Work:zeros", "local_path": amiga.local("zeros"), "transfer": "delta"})
    }),
    ("installer_scan_sources", 1000, "more than 1000", |amiga, n| {
        (0..n).for_each(|number| amiga.put(&format!("Work/sources/{number}.lha"), ""));
        json!({"sources_dir": amiga.disk("Work/sources")})
    }),
];

fn zeros(file: &Path, count: usize) {
    fs::File::create(file).unwrap().set_len(count as u64).unwrap();
}

fn zeros_in_base64(count: usize) -> String {
    "AAAA".repeat(count / 3) + ["", "AA==", "AAA="][count % 3]
}

/// Fills a drawer with empty files whose names have at least this width, and gives its path on the Amiga.
fn files(amiga: &Amiga, drawer: &str, count: usize, width: usize) -> String {
    (0..count).for_each(|number| amiga.put(&format!("{drawer}/{number:0width$}"), ""));
    drawer.replacen('/', ":", 1)
}

fn a_thing_is_whole_at_its_limit_and_refused_or_cut_past_it(backend: Backend) {
    assert_boundaries(backend, THINGS);
}

fn so_is_a_huge_one(backend: Backend) {
    assert_boundaries(backend, HUGE_THINGS);
}

fn assert_boundaries(backend: Backend, boundaries: &[Boundary]) {
    let (amiga, mut client) = connected_unlimited(backend);
    let wrong = boundaries.iter().filter_map(|(tool, limit, mark, arguments)| {
        let [at, past] = [*limit, limit + 1].map(|size| client.attempt(tool, arguments(&amiga, size)));
        let is_taken = at.is_ok();
        let [at, past] = [at, past].map(|outcome| outcome.map_or_else(|failure| failure.text, |it| it.to_string()));
        let is_right = is_taken && !at.contains(mark) && past.contains(mark);
        (!is_right).then(|| format!("{tool} at {limit}: {at:.300}\n  and past it: {past:.300}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

fn guest(line: &str) -> String {
    format!("[targets.a]\ntype = 'qemu'\nmachine = 'pegasos2'\n[targets.a.qemu]\n{line}")
}

fn suite(tests: usize, uploads: usize, timeout: usize) -> String {
    let (test, upload) = (json!({"command": "Echo", "timeout": timeout}), json!({"src": "a", "guest_dst": "RAM:a"}));
    json!({"tests": vec![test; tests], "upload_binaries": vec![upload; uploads]}).to_string()
}

#[test]
fn a_file_of_the_hosts_is_read_at_its_limit_and_refused_past_it() {
    type File = (&'static str, usize, &'static str, fn(usize) -> String);
    const FILES: [File; 10] = [
        ("config.toml", 4 << 20, "4194304", |n| padded("#", n)),
        ("config.toml", 3600, "3600", |n| {
            format!(
                "[targets.a]\ntype = 'remote'\n[targets.a.channels.mcpd]\nendpoint = '127.0.0.1:9'\ntimeout_s = {n}"
            )
        }),
        ("config.toml", 8, "most 8", |n| guest(&format!("scsi_disks = {:?}", vec!["disk"; n]))),
        ("config.toml", 2048, "2048", |n| guest(&format!("memory_mb = {n}"))),
        ("config.toml", 0, "2048", |n| guest(&format!("memory_mb = {}", 64 - n))),
        ("config.toml", 0, "at least 16", |n| format!("[server]\nmcp_http_token = '{}'", "a".repeat(16 - n))),
        ("suite.json", 1 << 20, "1048576", |n| padded(&suite(1, 1, 1), n)),
        ("suite.json", 1000, "1000", |n| suite(n, 1, 1)),
        ("suite.json", 1000, "1000", |n| suite(1, n, 1)),
        ("suite.json", 86_400, "86400", |n| suite(1, 1, n)),
    ];
    for (name, limit, mark, content) in FILES {
        let folder = tempfile::tempdir().unwrap();
        let config = folder.path().join("config.toml");
        fs::write(&config, FILES[0].3(100)).unwrap();
        let is_refused = [limit, limit + 1].map(|size| {
            fs::write(folder.path().join(name), content(size)).unwrap();
            let mut command = host();
            command.current_dir(&folder).arg("--config").arg(&config).args(["test", "suite.json"]);
            let output = command.output().unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap().contains(mark)
        });
        assert_eq!(is_refused, [false, true], "{name} with {mark}");
    }
}
