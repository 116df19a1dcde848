//! Limits of `docs/reference/limits.md` on one part of an answer: it is whole at the limit, and no longer past it.

use serde_json::{Value, json};

use crate::rig::{Amiga, Backend, confirming, connected};

run_on!(sweep: a_part_of_the_daemons_answer_stops_at_its_limit);

/// A tool, a limit, where in the result that part is, and what lays the thing out and gives the parameters.
type Cut = (&'static str, usize, &'static str, fn(&Amiga, usize) -> Value);

const BY_THE_DAEMON: &[Cut] = &[("fs_search", 200, "/matches/0/text", |amiga, n| {
    amiga.put("Work/line", "a".repeat(n));
    json!({"path": "Work:line", "text": "a"})
})];

const BY_THE_HOST: &[Cut] = &[
    (
        "tests_parse_output",
        200,
        "/entries/0/name",
        |_, n| json!({"output_b64": data_encoding::BASE64.encode(format!("{} ... PASS", "a".repeat(n)).as_bytes())}),
    ),
    ("dev_crash_report", 20, "/all", |_, n| json!({"log_text": crate::workflows::crash_logs::different_dumps(n)})),
];

fn a_part_of_the_daemons_answer_stops_at_its_limit(backend: Backend) {
    assert_cuts(backend, BY_THE_DAEMON);
}

#[test]
fn so_does_a_part_of_the_hosts() {
    assert_cuts(Backend::Simulator, BY_THE_HOST);
}

fn assert_cuts(backend: Backend, cuts: &[Cut]) {
    let (amiga, mut client) = connected(backend);
    for (tool, limit, place, arguments) in cuts {
        let lengths = [limit - 1, *limit, limit + 1].map(|size| {
            let result = client.call(tool, arguments(&amiga, size));
            match result.pointer(place) {
                Some(Value::String(text)) => text.chars().count(),
                Some(Value::Array(items)) => items.len(),
                _ => panic!("{tool} gave no {place}: {result}"),
            }
        });
        assert_eq!(lengths, [limit - 1, *limit, *limit], "{place} of {tool}");
    }
}

run_on!(sweep: warnings_about_a_kicklayout_end_with_a_word_about_the_rest);

fn warnings_about_a_kicklayout_end_with_a_word_about_the_rest(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    amiga.put("Work/Kickstart/Kicklayout", "");
    for (missing, last) in [(20, "does not exist"), (21, "were not checked")] {
        let modules: String = (1..missing).map(|number| format!("MODULE m{number}\n")).collect();
        let layout = json!({"dest_volume": "Work:", "content": format!("LABEL a\nEXEC m0\n{modules}")});
        let warnings = client.call("installer_write_kicklayout", confirming(layout))["warnings"].take();
        assert!(warnings[missing].is_null() && warnings[missing - 1].to_string().contains(last), "{warnings}");
    }
}

#[cfg(feature = "powerpc-tests")]
#[test]
fn a_requester_shows_its_first_16_lines() {
    for lines in [16, 17] {
        let text: String = (1..=lines).map(|number| format!("line{number}\\n")).collect();
        let desktop = format!(
            "[[screens]]\npublic_name = 'Workbench'\n[[screens.windows]]\ntitle = 'Asking'\nbox = [0, 20, 300, 200]\n\
             requester = {{ box = [40, 40, 200, 90], text = \"{text}\", gadgets = [{{ label = 'Yes' }}] }}"
        );
        let (_amiga, mut client) = crate::rig::driven(Backend::PowerPc("pegasos2"), &desktop);
        let snapshot = client.call("wb_snapshot", json!({})).to_string();
        assert!(snapshot.contains("line15 line16") && !snapshot.contains("line17"), "{snapshot}");
    }
}
