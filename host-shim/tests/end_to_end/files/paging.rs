//! The pages of a listing, a search or a text, while the files change.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, connected};

run_on!(everything:
    a_page_that_would_skip_an_entry_is_refused,
    pages_that_were_read_ahead_follow_changes,
    the_pages_of_a_search_add_up_to_one_large_page,
    a_search_notices_that_the_file_it_stopped_in_has_changed,
    the_next_page_of_a_text_is_that_of_the_file_as_it_is_now,
);

/// Puts a file that was last written in this second of a day long ago. The daemon resumes only in an old file.
fn put_old(amiga: &Amiga, path: &str, content: &str, second: u64) {
    amiga.put(path, content);
    let date = UNIX_EPOCH + Duration::from_secs(1_000_000_000 + second);
    File::options().write(true).open(amiga.disk(path)).unwrap().set_modified(date).unwrap();
}

/// Numbered lines of 100 bytes, of which every `period`th says `found`.
fn numbered_lines(count: usize, period: usize) -> String {
    (1..=count).map(|line| format!("{line:<93} {}\n", if line % period == 0 { "found" } else { "other" })).collect()
}

fn search_page(client: &mut Client, query: &Value, offset: &Value, limit: u32) -> Value {
    let mut arguments = query.clone();
    (arguments["offset"], arguments["limit"]) = (offset.clone(), limit.into());
    client.call("fs_search", arguments)
}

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

fn the_pages_of_a_search_add_up_to_one_large_page(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    for path in ["a", "b/a", "b/b/a", "b/b/b/too-deep", "b/c", "c/a", "d"] {
        put_old(&amiga, &format!("Work/tree/{path}"), &numbered_lines(9, 3), 0);
    }
    put_old(&amiga, "Work/tree/c/large", &numbered_lines(7000, 500), 0);
    amiga.put("Work/tree/c/new", numbered_lines(9, 3));
    for query in [
        json!({"path": "Work:tree", "text": "FOUND", "max_depth": 3}),
        json!({"path": "Work:tree", "name": "?", "max_depth": 3}),
        json!({"path": "Work:tree/c/large", "text": "found"}),
    ] {
        let whole = search_page(&mut client, &query, &json!(0), 100);
        for limit in [1, 4] {
            let (mut matches, mut page) = (Vec::new(), json!({"next_offset": 0}));
            while !page["next_offset"].is_null() {
                page = search_page(&mut client, &query, &page["next_offset"], limit);
                matches.extend_from_slice(page["matches"].as_array().unwrap());
            }
            assert!(matches.len() > 8, "{query}");
            page["matches"] = matches.into();
            assert_eq!(page, whole, "{query}");
        }
    }
}

fn a_search_notices_that_the_file_it_stopped_in_has_changed(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    for path in ["Work:tree", "Work:tree/in/file"] {
        let page = |offset: u64| json!({"path": path, "text": "found", "offset": offset, "limit": 2});
        put_old(&amiga, "Work/tree/in/file", &numbered_lines(20, 3), 0);
        client.call("fs_search", page(0));
        put_old(&amiga, "Work/tree/in/file", &numbered_lines(20, 2), 2);
        client.fails("fs_search", page(2)).is("mismatch", "offset 0");

        // Growing shifts no match.
        client.call("fs_search", page(0));
        put_old(&amiga, "Work/tree/in/file", &numbered_lines(30, 2), 2);
        assert_eq!(client.call("fs_search", page(2))["matches"][0]["line"], 6);
    }
}

fn the_next_page_of_a_text_is_that_of_the_file_as_it_is_now(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let text = numbered_lines(6000, 1);
    // It has the same size, and its lines are one further down.
    let shifted = text.replacen(' ', "\n", 1);
    let page = |client: &mut Client, start_line: &Value| {
        client.call("fs_read_text", json!({"path": "Work:text", "start_line": start_line, "max_bytes": 15_050}))
    };
    put_old(&amiga, "Work/text", &text, 0);
    let (mut read, mut next_line) = (String::new(), json!(1));
    while !next_line.is_null() {
        let mut lines = page(&mut client, &next_line);
        read += lines["text"].as_str().unwrap();
        next_line = lines["next_line"].take();
    }
    assert!(read == text);

    let starts_with = |page: Value, start| page["text"].as_str().unwrap().starts_with(start);
    assert_has!(page(&mut client, &json!(1)), {"next_line": 151});
    put_old(&amiga, "Work/text", &shifted, 2);
    assert!(starts_with(page(&mut client, &json!(151)), "150 "));

    // After a call that writes, not even the same size and date are trusted.
    assert_has!(page(&mut client, &json!(1)), {"next_line": 152});
    client.write("Work:text", &text);
    put_old(&amiga, "Work/text", &text, 2);
    assert!(starts_with(page(&mut client, &json!(152)), "152 "));
}
