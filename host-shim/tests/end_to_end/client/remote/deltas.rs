//! Moving only what differs.

use std::fs;

use amiga_shaper::{Line, Shape};
use serde_json::{Value, json};

use super::{assert_same, file};
use crate::assert_has;
use crate::rig::{Amiga, Backend, Client, KEY, Way, Wire, connected, noise};

run_on!(everything: only_what_differs_travels_either_way);
run_on!(sweep:
    files_of_any_shape_arrive_whole,
    a_mirror_sends_and_fetches_deltas,
    a_cut_delta_goes_on_and_a_refused_one_leaves_the_file,
    a_far_line_chooses_deltas_by_itself,
    a_near_line_is_measured_for_a_delta,
    a_transfer_survives_a_cut_while_the_line_is_measured,
    a_file_too_short_for_a_delta_costs_no_extra_round_trip,
);

const SIZE: usize = 600_000;

/// With a change, an insertion, a deletion and a moved part.
fn edited(content: &[u8], seed: u64) -> Vec<u8> {
    let mut edited = content.to_vec();
    edited[1000..1100].copy_from_slice(&noise(seed, 100));
    edited.splice(50_000..50_000, noise(seed + 1, 333));
    edited.drain(90_001..90_778);
    edited[120_000..].rotate_left(30_001);
    edited
}

fn wired(backend: Backend) -> (Amiga, Wire, Client) {
    let (amiga, _) = connected(backend);
    let wire = Wire::to(amiga.port);
    let client = amiga.client_at(wire.port, &KEY, "");
    (amiga, wire, client)
}

fn passed(wire: &Wire) -> usize {
    wire.take_passed(Way::ToDaemon).len() + wire.take_passed(Way::ToHost).len()
}

fn place(amiga: &Amiga, name: &str, here: &[u8], there: &[u8]) {
    fs::create_dir_all(amiga.local(name).parent().unwrap()).unwrap();
    fs::write(amiga.local(name), here).unwrap();
    amiga.put(&format!("Work/{name}"), there);
}

fn only_what_differs_travels_either_way(backend: Backend) {
    let ((amiga, wire, mut client), old) = (wired(backend), noise(1, SIZE));
    let new = edited(&old, 2);
    place(&amiga, "prog", &new, &old);
    client.shell("Protect Work:prog +p\nFilenote Work:prog kept");
    assert_has!(client.call("fs_upload", file(&amiga, "prog", "delta")), {"transfer": "delta", "bytes_total": new.len()});
    assert_same(&amiga, "prog", &new);
    assert_has!(client.stat("Work:prog"), {"comment": "kept"});
    assert!(passed(&wire) < SIZE / 40);

    fs::write(amiga.local("prog"), &old).unwrap();
    assert_has!(client.call("fs_download", file(&amiga, "prog", "delta")), {"transfer": "delta", "bytes_total": new.len()});
    assert_same(&amiga, "prog", &new);
    assert!(passed(&wire) < SIZE / 40);
    assert_has!(client.call("fs_upload", file(&amiga, "prog", "stream")), {"transfer": "stream"});
    assert!(passed(&wire) > new.len());
}

fn files_of_any_shape_arrive_whole(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let shapes = [Vec::new(), b"x".into(), noise(1, 256), noise(1, 70_001), vec![0; 70_000], noise(1, 300).repeat(100)];
    for (old, new) in shapes.iter().flat_map(|old| shapes.iter().map(move |new| (old, new))) {
        for (tool, here, there) in [("fs_upload", new, old), ("fs_download", old, new)] {
            place(&amiga, "a", here, there);
            assert_has!(client.call(tool, file(&amiga, "a", "delta")), {"transfer": "delta"});
            assert_same(&amiga, "a", new);
        }
    }
    fs::write(amiga.local("first"), "nothing to compare with").unwrap();
    assert_has!(client.call("fs_upload", file(&amiga, "first", "delta")), {"transfer": "stream"});
    fs::remove_file(amiga.local("first")).unwrap();
    assert_has!(client.call("fs_download", file(&amiga, "first", "delta")), {"transfer": "stream"});
    assert_same(&amiga, "first", b"nothing to compare with");
}

fn a_mirror_sends_and_fetches_deltas(backend: Backend) {
    let ((amiga, wire, mut client), old) = (wired(backend), noise(1, SIZE));
    let mut mirror = |direction: &str| -> Value {
        let (local, remote) = (amiga.local("tree"), "Work:tree");
        let order = json!({"local_path": local, "remote_path": remote, "direction": direction, "transfer": "delta"});
        client.call("fs_mirror", order)
    };
    let (new, newer) = (edited(&old, 2), edited(&old, 4)[7..].to_vec());
    place(&amiga, "tree/bin/prog", &new, &old);
    fs::write(amiga.local("tree/note"), "new").unwrap();
    assert_has!(mirror("to_amiga"), {"delta_count": 1, "copied_count": 2});
    assert_same(&amiga, "tree/bin/prog", &new);
    assert_has!(mirror("to_amiga"), {"copied_count": 0});
    amiga.put("Work/tree/bin/prog", &newer);
    assert_has!(mirror("from_amiga"), {"delta_count": 1, "copied_count": 1});
    assert_same(&amiga, "tree/bin/prog", &newer);
    assert_has!(mirror("from_amiga"), {"copied_count": 0});
    assert!(passed(&wire) < SIZE / 15);
}

fn a_cut_delta_goes_on_and_a_refused_one_leaves_the_file(backend: Backend) {
    let ((amiga, wire, mut client), old) = (wired(backend), noise(1, 200_000));
    let new = [&old[..90_000], &noise(2, 300_000), &old[90_000..]].concat();
    for (tool, here, there, way) in [("fs_upload", &new, &old, Way::ToDaemon), ("fs_download", &old, &new, Way::ToHost)]
    {
        place(&amiga, "a", here, there);
        wire.cut_after(Way::ToHost, 700);
        wire.cut_after(way, 200_000);
        assert_has!(client.call(tool, file(&amiga, "a", "delta")), {"transfer": "delta"});
        assert!(wire.mend());
        assert_same(&amiga, "a", &new);
    }
    fs::write(amiga.local("a"), &old).unwrap();
    client.shell("Protect Work:a -wd");
    client.fails("fs_upload", file(&amiga, "a", "delta")).is("protected", "Work:a");
    assert!(client.read("Work:a") == new && client.names("Work:") == ["a"]);
}

fn a_far_line_chooses_deltas_by_itself(backend: Backend) {
    let ((amiga, mut near), old) = (connected(backend), noise(1, 200_000));
    let line = Line::for_streams(amiga.port, Shape::new(2000, 60)).unwrap();
    let (mut far, new) = (amiga.client_at(line.port, &KEY, ""), edited(&old, 2));
    for (tool, here, there) in [("fs_upload", &new, &old), ("fs_download", &old, &new)] {
        place(&amiga, "a", here, there);
        assert_has!(far.call(tool, file(&amiga, "a", "auto")), {"transfer": "delta"});
        assert_same(&amiga, "a", &new);
    }
    place(&amiga, "a", &noise(9, 100_000), &old);
    assert_has!(far.call("fs_upload", file(&amiga, "a", "auto")), {"transfer": "stream"});
    for (tool, here, there) in [("fs_upload", &old[..40_000], &old.repeat(20)[..]), ("fs_download", &old[..9], &old)] {
        place(&amiga, "a", here, there);
        assert_has!(far.call(tool, file(&amiga, "a", "auto")), {"transfer": "stream"});
    }
    place(&amiga, "a", &new[..20_000], &old[..20_000]);
    assert_has!(near.call("fs_upload", file(&amiga, "a", "auto")), {"transfer": "stream"});
}

fn a_near_line_is_measured_for_a_delta(backend: Backend) {
    let ((amiga, _), old) = (connected(backend), noise(1, 2 * SIZE));
    let line = Line::for_streams(amiga.port, Shape::new(5000, 0)).unwrap();
    let new = [&old[..SIZE], b"an insertion", &old[SIZE..]].concat();
    for (tool, here, there) in [("fs_upload", &new, &old), ("fs_download", &old, &new)] {
        place(&amiga, "a", here, there);
        let mut client = amiga.client_at(line.port, &KEY, "bulk = 'clear'");
        assert_has!(client.call(tool, file(&amiga, "a", "auto")), {"transfer": "delta"});
        assert_same(&amiga, "a", &new);
    }
}

fn a_transfer_survives_a_cut_while_the_line_is_measured(backend: Backend) {
    let ((amiga, wire, _), old) = (wired(backend), noise(1, SIZE));
    let new = edited(&old, 2);
    for (tool, here, there) in [("fs_upload", &new, &old), ("fs_download", &old, &new)] {
        place(&amiga, "a", here, there);
        let mut client = amiga.client_at(wire.port, &KEY, "bulk = 'clear'");
        client.stat("Work:a");
        wire.cut_after(Way::ToHost, 3000);
        client.call(tool, file(&amiga, "a", "auto"));
        assert!(wire.mend());
        assert_same(&amiga, "a", &new);
    }
}

fn a_file_too_short_for_a_delta_costs_no_extra_round_trip(backend: Backend) {
    let (amiga, _) = connected(backend);
    let line = Line::for_streams(amiga.port, Shape::new(100_000, 200)).unwrap();
    let mut client = amiga.client_at(line.port, &KEY, "");
    // This measures the line.
    place(&amiga, "long", &noise(1, SIZE), b"");
    client.call("fs_upload", file(&amiga, "long", "stream"));

    place(&amiga, "short", &noise(2, 33_000), &noise(2, 33_000));
    assert_has!(client.call("fs_upload", file(&amiga, "short", "auto")), {"transfer": "stream"});
    let log = client.call("sys_log", json!({})).to_string();
    assert!(log.contains("fs.write") && !log.contains("fs.stat"), "{log}");
}
