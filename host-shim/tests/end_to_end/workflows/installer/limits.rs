//! The installer's limits of `docs/reference/limits.md`, at them and one past them.

use serde_json::json;

use super::disc::{Form, Media};
use super::media::{Item, UPDATES};
use super::{for_real, with_blank_volume};
use crate::rig::Backend;

run_on!(sweep: verify_lists_200_faults_and_reads_a_journal_of_16_mib);
run_on!(slow: a_path_and_a_file_that_a_recipe_reads_are_bounded);

fn verify_lists_200_faults_and_reads_a_journal_of_16_mib(backend: Backend) {
    let (amiga, mut client) = with_blank_volume(backend);
    let volume = json!({"dest_volume": "New:", "machine": "a1222"});
    for count in [200, 201] {
        let modules: String = (1..count).map(|number| format!("MODULE absent{number}\n")).collect();
        amiga.put("New/Kickstart/Kicklayout", format!("LABEL a\nEXEC absent0\n{modules}"));
        let entries = client.call("installer_verify", volume.clone())["entries"].to_string();
        assert_eq!(entries.matches("absent").count(), 200);
    }
    for (length, complaint) in [(16 << 20, "is damaged"), ((16 << 20) + 1, "16777216")] {
        amiga.put("New/tmp/MCPd-install.journal", vec![0; length]);
        let said = client.fails("installer_verify", volume.clone()).text;
        assert!(said.contains(complaint), "{said}");
    }
}

fn a_path_and_a_file_that_a_recipe_reads_are_bounded(backend: Backend) {
    type Change = (usize, &'static str, fn(&mut Media, usize));
    const CHANGES: [Change; 2] = [
        (1000, "1000", |media, length| {
            let drawers = format!("{}/", "d".repeat(99)).repeat(9);
            media.disc.insert(format!("System/{drawers}{}", "f".repeat(length - 900)), Item::holding("text"));
        }),
        (1 << 20, "up to 1 MiB", |media, length| {
            media.disc.get_mut("CD-Version.txt").unwrap().content.resize(length, b'\n');
        }),
    ];
    for (limit, mark, change) in CHANGES {
        let [at, past] = [limit, limit + 1].map(|size| {
            let ((amiga, mut client), mut media) = (with_blank_volume(backend), Media::of("A1222", Form::RockRidge));
            change(&mut media, size);
            media.write(&amiga);
            let outcome = client.attempt("installer_run", for_real(&amiga, json!({"machine": "a1222"})));
            drop(client);
            outcome.map_or_else(|failure| failure.text, |mut report| report["overall"].take().to_string())
        });
        assert!(at == "\"ok\"" && past.contains(mark), "{at}\n{past}");
    }
}

#[test]
fn a_medium_has_up_to_50_000_entries() {
    let [at, past] = [50_000, 50_001].map(|count| {
        let ((amiga, mut client), mut media) =
            (with_blank_volume(Backend::Simulator), Media::of("A1222", Form::RockRidge));
        // No step takes these, so the installed system stays small.
        let archive = media.archives.get_mut(UPDATES[2]).unwrap();
        archive.extend((archive.len()..count).map(|number| (format!("Unused/{number}"), Item::default())));
        media.write(&amiga);
        let outcome = client.attempt("installer_run", for_real(&amiga, json!({"machine": "a1222"})));
        drop(client);
        outcome.map_or_else(|failure| failure.text, |mut report| report["overall"].take().to_string())
    });
    assert!(at == "\"ok\"" && past.contains("more than 50000 entries"), "{at}\n{past}");
}
