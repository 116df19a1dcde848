//! With default arguments no result over MCP is too long for a client, and a cut one says how to read on.

use serde_json::{Value, json};

use super::command_line::run;
use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, KEY, Picture, Setup, connected, driven, host};

run_on!(sweep: no_tool_is_over_the_limit_on_a_machine_with_much_of_everything);
run_on!(everything: pages_and_long_output_can_be_read_to_their_end);

const LIMIT: usize = 50_000;

fn text_length(client: &mut Client, tool: &str, arguments: &Value) -> (usize, bool) {
    let result = client.ask("tools/call", json!({"name": tool, "arguments": arguments}))["result"].take();
    let texts = result["content"].as_array().unwrap().iter().filter_map(|block| block["text"].as_str());
    (texts.map(|text| text.chars().count()).sum(), result["isError"] == false)
}

/// Numbered lines with characters that JSON makes six times as long.
fn long_text() -> String {
    (0..6000).map(|number| format!("{number} \x1b[1m\x01\x02 line\n")).collect()
}

fn fill_drawer(amiga: &Amiga) {
    for number in 0..700 {
        amiga.put(&format!("Work/many/{number:03} {}", "long name ".repeat(8).trim()), "line");
    }
    amiga.put("Work/text", long_text());
}

fn no_tool_is_over_the_limit_on_a_machine_with_much_of_everything(backend: Backend) {
    let label = "a long label ".repeat(10);
    let gadgets = format!("{{ label = '{label}' }},").repeat(4);
    let windows = format!("[[screens.windows]]\ntitle = '{label}'\ngadgets = [{gadgets}]\n").repeat(150);
    let (amiga, mut client) = driven(backend, &format!("[[screens]]\npublic_name = 'Workbench'\n{windows}"));
    fill_drawer(&amiga);
    client.call("events_wait", json!({"timeout_ms": 0}));
    client.call("sys_setenv", json!({"name": "long", "value": "\x01".repeat(20_000)}));
    for _ in 0..64 {
        client.shell(&format!("Echo >NIL: {}", "\x01".repeat(200)));
    }
    let job = client.call("exec_cmd", json!({"command": "Type Work:text"}))["job_id"].take();
    let value_for = |tool: &str, name: &str| match name {
        "path" if tool == "fs_list" || tool == "fs_search" => json!("Work:many"),
        "path" => json!("Work:text"),
        "job_id" => job.clone(),
        "name" => json!("long"),
        "command" => json!("Type Work:text"),
        "method" if tool.starts_with("fleet_") => json!("exec_list"),
        "method" => json!("describe"),
        "tool" => json!("exec_list"),
        _ => json!("1"),
    };
    let special = json!({
        "fs_search": {"text": "line"},
        "events_wait": {"timeout_ms": 0},
        "wb_wait": {"timeout_s": 0},
        "rexx_run": {"text": "DO 4000; SAY COPIES('01'x, 20); END"},
    });
    let printing = ["exec_cmd", "fleet_barrier", "fleet_quorum_run", "fleet_run_on_all", "rexx_run", "tools_call"];
    let (mut worked, mut large) = (0, Vec::new());
    for tool in client.tools.clone() {
        let name = tool["name"].as_str().unwrap();
        let is_harmless =
            tool["annotations"]["readOnlyHint"] == true || !name.contains('_') || printing.contains(&name);
        if !is_harmless || name.ends_with("_discover") {
            continue;
        }
        let mut arguments = special.get(name).cloned().unwrap_or(json!({}));
        for required in tool["inputSchema"]["required"].as_array().unwrap() {
            arguments[required.as_str().unwrap()] = value_for(name, required.as_str().unwrap());
        }
        let (length, has_worked) = text_length(&mut client, name, &arguments);
        assert!(length <= LIMIT, "{name} returns {length} characters");
        worked += usize::from(has_worked);
        large.extend((length > LIMIT / 2).then(|| name.to_owned()));
    }
    assert!(worked > 50, "{worked}");
    for name in
        ["events_wait", "exec_cmd", "exec_list", "exec_output", "fs_list", "fs_read_text", "sys_getenv", "wb_windows"]
    {
        assert!(large.iter().any(|other| other == name), "{name} had too little to say: {large:?}");
    }
}

/// All of a list or text that `tools_more` has after this offset.
fn rest_of(client: &mut Client, cut: &Value, field: &str, mut offset: Value) -> Vec<Value> {
    let (_, after) = cut["read_on"].as_str().unwrap().split_once("result_id: ").unwrap();
    let (id, mut parts) = (after.split(' ').next().unwrap(), Vec::new());
    while !offset.is_null() && parts.len() < 100 {
        let mut part = client.call("tools_more", json!({"result_id": id, "field": field, "offset": offset}));
        offset = part["next_offset"].take();
        parts.push(part["more"].take());
    }
    parts
}

fn pages_and_long_output_can_be_read_to_their_end(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    fill_drawer(&amiga);
    let text = long_text();

    let (mut names, mut offset) = (Vec::new(), json!(0));
    while !offset.is_null() && names.len() <= 700 {
        let mut page = client.call("fs_list", json!({"path": "Work:many", "offset": offset}));
        names.extend(page["entries"].as_array().unwrap().iter().map(|entry| entry["name"].to_string()));
        offset = page["next_offset"].take();
        assert!(offset.is_null() || page["read_on"].as_str().unwrap().contains(&format!("offset: {offset}")));
    }
    names.sort();
    names.dedup();
    assert_eq!(names.len(), 700);
    assert_has!(client.call("fs_list", json!({"path": "Work:many", "limit": 1000})), {"truncated": false});

    let (mut read, mut line) = (String::new(), json!(1));
    while !line.is_null() && read.len() <= text.len() {
        let mut page = client.call("fs_read_text", json!({"path": "Work:text", "start_line": line}));
        read += page["text"].as_str().unwrap();
        line = page["next_line"].take();
    }
    assert!(read == text);
    client.fails("fs_read", json!({"path": "Work:text"})).is("invalid_params", "offset and length");
    assert_has!(client.call("fs_read", json!({"path": "Work:text", "length": 1 << 20})), {"size": text.len()});

    amiga.put("Work/plain", "x".repeat(2 << 20));
    let command = "Echo first\nType Work:plain\nEcho \"*Nthe real error\"";
    let ran = client.call("exec_cmd", json!({"command": command, "timeout_s": 100}));
    let (head, rest) = ran["output"].as_str().unwrap().split_once("\n[... ").unwrap();
    let (left_out, tail) = rest.split_once(" bytes are left out here ...]\n").unwrap();
    assert!(head.starts_with("first\nx") && tail.ends_with("x\nthe real error\n") && ran["truncated"] == true);
    assert_eq!(ran["output_bytes"], head.len() + left_out.parse::<usize>().unwrap() + tail.len());
    assert!(ran["read_on"].as_str().unwrap().contains(&format!(
        "job_id: {} and offset: {}",
        ran["job_id"],
        head.len()
    )));
    let asked = client.call("exec_cmd", json!({"command": "Type Work:text", "max_bytes": 1 << 20}));
    assert!(asked["output"] == text);
}

#[test]
fn what_has_no_pages_is_kept_whole_and_no_event_is_lost() {
    let (_amiga, mut client) = connected(Backend::Simulator);
    client.call("events_wait", json!({"topics": ["job"], "timeout_ms": 0}));
    for _ in 0..60 {
        client.shell(&format!("Echo >NIL: {}", "\x01".repeat(200)));
    }
    let cut = client.call("exec_list", json!({}));
    let shown = cut["jobs"].as_array().unwrap().len();
    assert!(cut["read_on"].as_str().unwrap().contains(&format!("field: \"/jobs\", offset: {shown}")), "{cut}");
    let rest = rest_of(&mut client, &cut, "/jobs", shown.into());
    assert_eq!(shown + rest.iter().map(|part| part.as_array().unwrap().len()).sum::<usize>(), 60);
    client.fails("tools_more", json!({"result_id": 1, "field": "/jobs"})).is("not_found", "Repeat the original call");

    let mut sequences = Vec::new();
    for _ in 0..6 {
        let part = client.call("events_wait", json!({"topics": ["job"], "timeout_ms": 0}));
        sequences.extend(part["events"].as_array().unwrap().iter().map(|event| event["sequence"].as_u64().unwrap()));
    }
    assert!(sequences.len() == 120 && sequences.is_sorted_by(|left, right| left < right), "{sequences:?}");
}

#[test]
fn the_command_line_and_a_config_that_says_so_have_no_limit() {
    let (amiga, _) = connected(Backend::Simulator);
    amiga.put("Work/text", long_text());
    let config = amiga.config(amiga.port, &format!("key = '{}'", KEY.reveal()));
    let (code, printed, _) =
        run(host().arg("--config").arg(config).args(["call", "fs_read", r#"{"path": "Work:text"}"#]));
    assert!(code == 0 && printed.len() > 2 * LIMIT);
    let unlimited = Setup::new("max_result_chars = 0").remote("amiga", amiga.port, "");
    assert_has!(unlimited.client().call("fs_read", json!({"path": "Work:text"})), {"size": long_text().len()});
}

#[test]
fn a_screenshot_fits_the_client_and_its_file_keeps_every_pixel() {
    let (amiga, mut client) = driven(Backend::Simulator, "[[screens]]\npublic_name = 'Workbench'\nsize = [1920, 1080]");
    let mut width_with = |arguments: Value| {
        let result = client.ask("tools/call", json!({"name": "wb_screenshot", "arguments": arguments}));
        let png = result["result"]["content"][0]["data"].as_str().unwrap_or_else(|| panic!("{result}")).to_owned();
        Picture::decode(&data_encoding::BASE64.decode(png.as_bytes()).unwrap()).width
    };
    assert_eq!([json!({}), json!({"fit": false}), json!({"scale": 3})].map(&mut width_with), [960, 1920, 640]);
    assert_eq!(width_with(json!({"save_path": amiga.local("shot.png")})), 960);
    assert_eq!(Picture::decode(&std::fs::read(amiga.local("shot.png")).unwrap()).width, 1920);
}

#[test]
fn a_note_names_the_true_gap() {
    let (_amiga, mut client) = connected(Backend::Simulator);
    client.write("RAM:line", "x".repeat(60_000));
    let line = client.call("fs_read_text", json!({"path": "RAM:line"}));
    assert!(line["read_on"].as_str().unwrap().contains("This line is cut"));

    client.write("RAM:quotes", "\"".repeat(92_000));
    let typed = client.call("exec_cmd", json!({"command": "Type RAM:quotes", "timeout_s": "0x64"}));
    let output = typed["output"].as_str().unwrap();
    let left_out = 92_000 - output.matches('"').count();
    assert!(
        output.contains(&format!("[... {left_out} bytes"))
            && typed["read_on"].as_str().unwrap().contains("exec_output")
    );
}
