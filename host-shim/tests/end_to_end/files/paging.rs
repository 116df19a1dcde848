//! The pages of a listing or a search, while the drawer changes.

use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Backend, connected};

run_on!(everything: a_page_that_would_skip_an_entry_is_refused, pages_that_were_read_ahead_follow_changes);

fn a_page_that_would_skip_an_entry_is_refused(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    for (tool, first_name) in [("fs_list", "/entries/0/name"), ("fs_search", "/matches/0/path")] {
        let page = |offset: u64| -> Value {
            let mut page = json!({"path": "RAM:d", "offset": offset, "limit": 2});
            if tool == "fs_search" {
                page["text"] = "x".into();
            }
            page
        };
        for name in ["a", "b", "c", "d", "e"] {
            client.call("fs_write", json!({"path": format!("RAM:d/{name}"), "text": "x", "parents": true}));
        }
        let first = client.call(tool, page(0));
        assert_has!(client.call(tool, page(2)), {"next_offset": 4});

        let name = first.pointer(first_name).unwrap().as_str().unwrap().trim_start_matches("RAM:d/");
        client.call("fs_delete", json!({"path": format!("RAM:d/{name}")}));
        for offset in [2, 2, 4] {
            client.fails(tool, page(offset)).is("mismatch", "offset 0");
        }
        assert_has!(client.call(tool, page(0)), {"next_offset": 2});
        assert_has!(client.call(tool, page(2)), {"next_offset": null});
    }
}

fn pages_that_were_read_ahead_follow_changes(backend: Backend) {
    let (_amiga, mut client) = connected(backend);
    for number in 0..20 {
        let path = format!("RAM:d/{}/{number}", number % 3);
        client.call("fs_write", json!({"path": path, "text": "x", "parents": true}));
    }
    let page = |offset: &Value| json!({"path": "RAM:d", "recursive": true, "offset": offset, "limit": 2});
    let whole = client.call("fs_list", json!({"path": "RAM:d", "recursive": true}))["entries"].take();
    let mut paged = Vec::new();
    let mut offset = json!(0);
    for _ in 0..12 {
        let mut listed = client.call("fs_list", page(&offset));
        paged.append(listed["entries"].as_array_mut().unwrap());
        offset = listed["next_offset"].take();
    }
    assert_eq!((json!(paged), offset), (whole.clone(), Value::Null));

    let last = format!("RAM:d/{}", whole[22]["name"].as_str().unwrap());
    let changes = [
        ("fs_set_comment", json!({"path": last, "comment": "by a call"}), "by a call"),
        ("exec_cmd", json!({"command": format!("Filenote {last} \"by a job\"")}), "by a job"),
    ];
    for (tool, arguments, comment) in changes {
        for offset in (0..22).step_by(2) {
            client.call("fs_list", page(&json!(offset)));
        }
        client.call(tool, arguments);
        assert_has!(client.call("fs_list", page(&json!(22)))["entries"][0], {"comment": comment});
    }
}
