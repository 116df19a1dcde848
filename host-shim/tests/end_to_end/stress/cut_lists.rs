//! Limits of `docs/reference/limits.md` past which the rest is left out: all comes at the limit, and no more after it.

use serde_json::{Value, json};

#[cfg(feature = "powerpc-tests")]
use crate::rig::Amiga;
use crate::rig::{Backend, connected};

run_on!(sweep: a_listing_ends_at_its_deepest_level);
run_on!(powerpc sweep: a_list_of_the_systems_stops_at_its_limit);

fn a_listing_ends_at_its_deepest_level(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    amiga.put(&format!("Work/deep/{}last", "d/".repeat(128)), "");
    let listed = ["Work:deep/d", "Work:deep"].map(|path| {
        let listing = client.call("fs_list", json!({"path": path, "recursive": true, "max_depth": 999}));
        (count(&listing["entries"]), listing.to_string().contains("last"), listing["truncated"] == true)
    });
    assert_eq!(listed, [(128, true, false), (128, false, true)]);
}

fn count(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

#[cfg(feature = "powerpc-tests")]
fn a_list_of_the_systems_stops_at_its_limit(backend: Backend) {
    let letters = |value: &Value| value.as_str().unwrap().len();
    for more in [0, 1] {
        let amiga = Amiga::new(backend);
        let each = |count: usize, table: &dyn Fn(usize) -> String| (0..count + more).map(table).collect::<String>();
        let window = |title: &str| format!("[[screens.windows]]\ntitle = '{title}'\nbox = [0, 20, 200, 100]\n");
        let desktop = [
            each(256, &|number| format!("[[applications]]\nname = 'a{number}'\n")),
            each(64, &|number| format!("[[screens]]\npublic_name = 's{number}'\nsize = [320, 200]\n")),
            window(&"x".repeat(160 + more)),
            (1..512 - 64).map(|_| window("w")).collect(),
        ];
        amiga.put("desktop.toml", desktop.concat());
        let (amiga, _) = amiga.connect();
        let mut client = amiga.unlimited_client(amiga.port);
        let mut call = |tool| client.call(tool, json!({}));
        assert_eq!(count(&call("sys_applications")["applications"]), 256);
        assert_eq!(count(&call("wb_publicscreens")["public_screens"]), 64);
        let windows = call("wb_windows");
        assert_eq!((letters(&windows["windows"][0]["title"]), &windows["truncated"]), (160, &json!(more == 1)));
    }

    let libraries = |added: usize| {
        let amiga = Amiga::new(backend);
        let lines: String = (0..added).map(|number| format!("'{number:057}.library' = 0\n")).collect();
        amiga.put("machine.toml", format!("[loaded]\n{lines}"));
        let (amiga, _) = amiga.connect();
        let mut client = amiga.unlimited_client(amiga.port);
        client.call("sys_libraries", json!({}))
    };
    let room = 1024 - count(&libraries(0)["libraries"]);
    for more in [0, 1] {
        let listed = libraries(room + more);
        assert_eq!((count(&listed["libraries"]), &listed["truncated"]), (1024, &json!(more == 1)));
        assert_eq!(listed["libraries"].as_array().unwrap().iter().map(|it| letters(&it["name"])).max(), Some(64));
    }
}

run_on!(powerpc slow: a_window_is_read_up_to_its_limits);

#[cfg(feature = "powerpc-tests")]
fn a_window_is_read_up_to_its_limits(backend: Backend) {
    let read = |tool: &str, windows: String, arguments: Value| {
        let amiga = Amiga::new(backend);
        amiga.put("desktop.toml", format!("[[screens]]\nsize = [320, 200]\n{windows}"));
        let (_amiga, mut client) = amiga.connect();
        client.call(tool, arguments)
    };
    let window = |title: &str, lines: &str| {
        format!("[[screens.windows]]\ntitle = '{title}'\nbox = [0, 20, 200, 100]\n{lines}\n")
    };
    let snapshot = |lines: String| read("wb_snapshot", window("w", &lines), json!({"contents": true}));
    let gadgets = |count, label: &str| format!("{{ label = '{label}', box = [9, 30, 9, 9] }},").repeat(count);
    // The screen is one part. A window is two, and more for the gadgets of its border.
    let frame = snapshot(String::new())["tree"].as_str().unwrap().lines().count();
    for more in [0, 1] {
        let field = format!("{{ kind = 'string', max_chars = 2000, text = '{}' }}", "§".repeat(1024 + more));
        let tree = snapshot(format!("gadgets = [{field}]"))["tree"].to_string();
        assert_eq!(tree.matches('§').count(), 1024, "{tree}");

        let (long, is_cut) = ("x".repeat(128), json!(more == 1));
        let crowded = |count| window("", &format!("gadgets = [{}]", gadgets(count, "")));
        let windows = crowded(1000).repeat(4) + &crowded(95 - 5 * frame + more);
        assert_eq!(read("wb_snapshot", windows, json!({}))["truncated"], is_cut);
        let other_texts = "w".len() + (frame - 2) * "buttongclass".len();
        let labels = gadgets(639, &long) + &gadgets(1, &"x".repeat(128 - other_texts + more));
        assert_eq!(snapshot(format!("gadgets = [{labels}]"))["truncated"], is_cut);
        let titles = window(&long, "").repeat(256) + &window(&"x".repeat(more), "");
        assert_eq!(read("wb_windows", titles, json!({}))["truncated"], is_cut);
    }
}
