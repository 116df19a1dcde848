//! `toolset` and `read_only`.

use serde_json::json;

use crate::rig::{Client, Setup, contents, host};

fn names(client: &Client) -> Vec<String> {
    client.tools.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[test]
fn the_core_reaches_and_describes_every_tool() {
    let all = Setup::new("").client().tools.clone();
    let setup = Setup::new("toolset = 'Core'").simulated("sim", "");
    let mut client = setup.client();
    assert!(client.tools.len() <= 40, "{:?}", names(&client));
    for tool in &all {
        let Some((namespace, verb)) = tool["name"].as_str().unwrap().split_once('_') else { continue };
        assert!(client.call(namespace, json!({"method": "describe"}))["methods"][verb].is_string(), "{verb}");
        let described = client.call(namespace, json!({"method": "describe", "params": {"method": verb}}));
        assert_eq!((&described["params"], &described["description"]), (&tool["inputSchema"], &tool["description"]));
    }
    assert!(client.call("sys", json!({"method": "memory"}))["any"]["free"].is_u64());
    let hidden = client.ask("tools/call", json!({"name": "sys_memory"}));
    assert!(
        hidden["error"]["message"].as_str().unwrap().contains("Call the tool sys with method: \"memory\""),
        "{hidden}"
    );
}

#[test]
fn a_list_of_namespaces_offers_only_those() {
    let names = names(&Setup::new("toolset = ['fs', 'exec']").client());
    assert!(names.iter().all(|name| name.starts_with("fs") || name.starts_with("exec")));
    assert!(names.contains(&"fs_hash".into()) && names.contains(&"exec".into()));
    let wrong = host().arg("--config").arg(Setup::new("toolset = ['fs', 'files']").path()).output().unwrap();
    let said = String::from_utf8_lossy(&wrong.stderr);
    assert!(wrong.status.code() == Some(64) && said.contains("line 3: there is no namespace `files`"), "{said}");
}

#[test]
fn no_route_gets_around_read_only() {
    let root = tempfile::tempdir().unwrap();
    let setup = Setup::new("read_only = true").simulated("sim", &format!("root = '{}'", root.path().display()));
    let mut client = setup.client();
    client.call("fs_list", json!({"path": "SYS:"}));
    let work = root.path().join("Work");
    let (before, shot) = (contents(&work), work.join("shot.png"));
    assert!(
        !names(&client).iter().any(|name| ["fs_write", "exec_cmd", "power_on", "qemu_start", "app"].contains(&&**name))
    );

    let make = json!({"path": "Work:new"});
    for (tool, arguments) in [
        ("fs_makedir", make.clone()),
        ("fs", json!({"method": "makedir", "params": make})),
        ("fleet_run_on_all", json!({"method": "fs.makedir", "params": make})),
        ("fleet", json!({"method": "barrier", "params": {"method": "fs_makedir", "params": make}})),
        ("exec_cmd", json!({"command": "MakeDir Work:new"})),
        ("wb_screenshot", json!({"remote_path": "Work:shot", "inline": false})),
        ("wb", json!({"method": "screenshot", "params": {"save_path": shot, "inline": false}})),
    ] {
        client.fails(tool, arguments).is("denied", "read-only");
    }
    client.call("wb_screenshot", json!({"inline": false, "keep_remote": false, "save_path": null}));
    assert_eq!(client.call("fleet_run_on_all", json!({"method": "sys.version"}))["succeeded"], json!(["sim"]));
    assert_eq!(contents(&work), before);
}
