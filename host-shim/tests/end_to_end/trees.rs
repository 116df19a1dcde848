//! Listing, copying and deleting whole drawers.

use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Client, Stand, connected, noise};

run_on!(everything:
    a_large_drawer_is_listed_in_pages_and_deleted,
    a_recursive_listing_stops_at_its_depth_and_at_links,
    a_tree_is_copied_with_its_attributes,
    a_file_is_copied_into_a_drawer_or_over_a_file,
    deleting_follows_no_link,
    copying_follows_no_link_in_the_destination,
    deleting_stops_at_a_protected_file,
);

fn plant_tree(client: &mut Client) {
    client.call("fs_makedir", json!({"path": "Work:top/mid/low", "parents": true}));
    client.call("fs_makedir", json!({"path": "Work:outside"}));
    client.write("Work:top/mid/low/deep", noise(4, 300_000));
    client.write("Work:top/file", "text");
    client.write("Work:outside/precious", "keep");
    client.shell("MakeLink Work:top/link Work:outside SOFT FORCE");
}

fn entries(client: &mut Client, path: &str) -> Vec<Value> {
    let mut entries =
        client.call("fs_list", json!({"path": path, "recursive": true}))["entries"].as_array().unwrap().clone();
    entries.sort_by_key(|entry| entry["name"].to_string());
    entries
}

fn a_large_drawer_is_listed_in_pages_and_deleted(stand: Stand) {
    let (amiga, mut client) = connected(stand);
    let mut names: Vec<String> = (0..2500).map(|number| format!("file {number:04}")).collect();
    names.iter().for_each(|name| amiga.put(&format!("Work/many/{name}"), ""));
    let (mut listed, mut offset) = (Vec::new(), Value::Null);
    for more in [true, true, false] {
        let mut page = client.call("fs_list", json!({"path": "Work:many", "offset": offset}));
        assert_eq!(page["truncated"], more);
        listed
            .extend(page["entries"].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap().to_owned()));
        offset = page["next_offset"].take();
    }
    listed.sort();
    names.sort();
    assert_eq!((listed, offset), (names, Value::Null));
    assert_has!(client.call("fs_list", json!({"path": "Work:many", "limit": 2500})), {"truncated": false});
    client.fails("fs_list", json!({"path": "Work:many", "limit": 10_001})).is("invalid_params", "from 1 to 10000");
    assert_has!(client.call("fs_delete", json!({"path": "Work:many", "recursive": true})), {"deleted": 2501});
}

fn a_recursive_listing_stops_at_its_depth_and_at_links(stand: Stand) {
    let (_amiga, mut client) = connected(stand);
    plant_tree(&mut client);
    assert_eq!(client.names("Work:top"), ["file", "link", "mid", "mid/low", "mid/low/deep"]);
    assert_has!(entries(&mut client, "Work:top")[1], {"type": "dir", "link": "Work:outside"});
    let count = |listing: Value| listing["entries"].as_array().unwrap().len();
    assert_eq!(count(client.call("fs_list", json!({"path": "Work:top", "recursive": true, "max_depth": 2}))), 4);
    assert_eq!(count(client.call("fs_list", json!({"path": "Work:top/"}))), 3);
    client.fails("fs_list", json!({"path": "Work:top/file"})).is("invalid_params", "It is a file");
}

fn a_tree_is_copied_with_its_attributes(stand: Stand) {
    let (amiga, mut client) = connected(stand);
    plant_tree(&mut client);
    client.shell("Filenote Work:top/mid drawer\nFilenote Work:top/file file\nProtect Work:top/file spar");
    let last_year = std::time::SystemTime::now() - std::time::Duration::from_secs(365 * 86_400);
    std::fs::File::options()
        .write(true)
        .open(amiga.disk("Work/top/mid/low/deep"))
        .unwrap()
        .set_modified(last_year)
        .unwrap();
    assert_has!(client.call("fs_copy", json!({"src": "Work:top", "dst": "SYS:copy"})), {"files": 2, "bytes": 300_004});
    assert_eq!(entries(&mut client, "SYS:copy"), entries(&mut client, "Work:top"));
    assert!(client.read("SYS:copy/mid/low/deep") == noise(4, 300_000));
    for into_itself in ["Work:top", "work:TOP/mid/new", "DH1:top/mid"] {
        client.fails("fs_copy", json!({"src": "Work:top", "dst": into_itself})).is("invalid_params", "into itself");
    }
}

fn a_file_is_copied_into_a_drawer_or_over_a_file(stand: Stand) {
    let (_amiga, mut client) = connected(stand);
    client.write("Work:a", "first");
    client.call("fs_copy", json!({"src": "Work:a", "dst": "RAM:"}));
    client.write("Work:b", "second");
    assert_eq!(client.read("RAM:a"), b"first");
    client.call("fs_copy", json!({"src": "Work:b", "dst": "RAM:a"}));
    assert_eq!(client.read("RAM:a"), b"second");
    client.fails("fs_copy", json!({"src": "Work:a", "dst": "DH1:"})).is("invalid_params", "onto or into itself");
    client.fails("fs_copy", json!({"src": "Work:absent", "dst": "Work:a"})).is("not_found", "Work:absent");
    client.fails("fs_copy", json!({"src": "Work:b", "dst": "Work:a/"})).is("invalid_params", "ends in a slash");
    client.fails("fs_write", json!({"path": "Work:a/", "content_b64": ""})).is("invalid_params", "ends in a slash");
    client.fails("fs_rename", json!({"src": "Work:a", "dst": "Work:new/"})).is("invalid_params", "ends in a slash");
    assert_eq!(client.read("Work:a"), b"first");
}

fn deleting_follows_no_link(stand: Stand) {
    let (_amiga, mut client) = connected(stand);
    plant_tree(&mut client);
    client.shell("MakeLink Work:shortcut Work:outside SOFT FORCE\nAssign OUT: Work:outside");
    assert_has!(client.call("fs_delete", json!({"path": "Work:shortcut", "recursive": true})), {"deleted": 1});
    for root in ["Work:", "OUT:"] {
        client
            .fails("fs_delete", json!({"path": root, "recursive": true}))
            .is("invalid_params", "a volume or an assign");
    }
    client.fails("fs_delete", json!({"path": "Work:top"})).is("failed", "recursive: true");
    assert_has!(client.call("fs_delete", json!({"path": "Work:top", "recursive": true})), {"deleted": 6});
    assert_eq!(client.names("Work:"), ["outside", "outside/precious"]);
}

fn deleting_stops_at_a_protected_file(stand: Stand) {
    let (_amiga, mut client) = connected(stand);
    plant_tree(&mut client);
    client.call("fs_protect", json!({"path": "Work:top/mid/low/deep", "bits": 1}));
    let failure = client.fails("fs_delete", json!({"path": "Work:top", "recursive": true}));
    failure.is("protected", "top/mid/low/deep because its d bit is off");
    assert_has!(client.stat("Work:top/mid/low/deep"), {"size": 300_000});
}

fn copying_follows_no_link_in_the_destination(stand: Stand) {
    let (_amiga, mut client) = connected(stand);
    plant_tree(&mut client);
    client.shell(
        "MakeDir Work:copy\nMakeLink Work:copy/file Work:outside/precious SOFT\nMakeLink Work:top/away Gone:x SOFT",
    );
    for left_out in ["Left out 1", "Left out 3"] {
        let copied = client.call("fs_copy", json!({"src": "Work:top", "dst": "Work:copy"}));
        assert!(copied["output"].as_str().unwrap().contains(left_out), "{copied}");
    }
    assert_eq!(client.read("Work:outside/precious"), b"keep");
    client.call("fs_copy", json!({"src": "Work:copy/file", "dst": "RAM:"}));
    assert_eq!(client.read("RAM:file"), b"keep");
}
