//! Uploads and downloads on a link that works.

use std::fs;

use amiga_shaper::{Line, Shape};
use serde_json::json;

use crate::assert_has;
use crate::rig::{Backend, KEY, connected, noise};

run_on!(everything:
    files_of_any_size_make_the_round_trip,
    data_is_packed_only_where_that_pays,
    an_upload_to_a_handler_cannot_be_verified,
    many_transfers_share_one_connection,
    only_a_matching_prefix_is_resumed,
    a_transfer_that_cannot_work_loses_nothing,
);

fn files_of_any_size_make_the_round_trip(backend: Backend) {
    let (amiga, _) = connected(backend);
    for (bulk, integrity) in [("clear", "xxhash32"), ("encrypted", "poly1305")] {
        let mut client = amiga.client_at(amiga.port, &KEY, &format!("bulk = '{bulk}'"));
        for size in [0, 1, 65_535, 65_536, 65_537, 1_500_000] {
            let (content, sent, back) =
                (noise(size as u64, size), amiga.local("fichier é"), amiga.local("new/folder/"));
            fs::write(&sent, &content).unwrap();
            let up = client.call("fs_upload", json!({"local_path": sent, "remote_path": "Work:", "verify": true}));
            assert_has!(up, {"target": "amiga", "remote_path": "Work:fichier é", "bytes_total": size, "sha256_verified": true, "integrity": integrity});
            let down = client
                .call("fs_download", json!({"remote_path": "Work:fichier é", "local_path": back, "verify": true}));
            assert_has!(down, {"bytes_total": size, "resumed_from": 0, "sha256": up["sha256"]});
            assert!(fs::read(back.join("fichier é")).unwrap() == content);
            assert_eq!(fs::read_dir(back).unwrap().count(), 1);
        }
        assert_eq!(client.names("Work:"), ["fichier é"]);
    }
}

fn an_upload_to_a_handler_cannot_be_verified(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    fs::write(amiga.local("file"), "data").unwrap();
    let upload = json!({"local_path": amiga.local("file"), "remote_path": "PIPE:data", "verify": true});
    client.fails("fs_upload", upload).is("invalid_params", "cannot be read back");
    let write = json!({"path": "PIPE:data", "text": "data", "sha256": "0".repeat(64)});
    client.fails("fs_write", write).is("invalid_params", "cannot be read back");
}

fn data_is_packed_only_where_that_pays(backend: Backend) {
    let (amiga, _) = connected(backend);
    let line = Line::for_streams(amiga.port, Shape::new(4000, 1)).unwrap();
    let text: Vec<u8> = (0..30_000).flat_map(|line| format!("line {line}\n").into_bytes()).collect();
    for (content, compression, is_packed) in [
        (&text, "auto", true),
        (&text, "zlib", true),
        (&text, "zstd", true),
        (&text, "none", false),
        (&noise(5, 300_000), "auto", false),
    ] {
        // A new client has measured no link yet.
        let mut client = amiga.client_at(line.port, &KEY, "");
        let arguments = |local| json!({"local_path": amiga.local(local), "remote_path": "RAM:file", "compression": compression, "transfer": "stream"});
        fs::write(amiga.local("file"), content).unwrap();
        let up = client.call("fs_upload", arguments("file"));
        let down = client.call("fs_download", arguments("back"));
        // How much auto packs depends on the speed of this computer.
        let most = if compression == "auto" { content.len() * 99 / 100 } else { content.len() / 2 };
        let saved = up["bytes_sent_compressed"].as_u64().unwrap() < most as u64;
        assert_eq!(
            (saved, up["compressed_chunks"] != 0, down["compressed_chunks"] != 0),
            (is_packed, is_packed, is_packed)
        );
        assert!(fs::read(amiga.local("back")).unwrap() == *content);
    }
}

fn many_transfers_share_one_connection(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let mut calls = Vec::new();
    for number in 0..20 {
        let local = amiga.local(&number.to_string());
        fs::write(&local, noise(number, 400_000)).unwrap();
        calls.push(client.begin("fs_upload", json!({"local_path": local, "remote_path": "Work:"})));
    }
    calls.extend((0..200).map(|_| client.begin("fs_stat", json!({"path": "SYS:C"}))));
    calls.into_iter().for_each(|call| _ = client.end(call).unwrap());
    assert!((0..20).all(|number| fs::read(amiga.disk(&format!("Work/{number}"))).unwrap() == noise(number, 400_000)));
}

fn only_a_matching_prefix_is_resumed(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let (content, local) = (noise(6, 300_000), amiga.local("file"));
    let both = json!({"local_path": local, "remote_path": "Work:file", "resume": true});
    let longer = [&content[..], b"x"].concat();
    for (start, resumed_from) in
        [(&content[..100_000], 100_000), (&noise(7, 100_000), 0), (&longer, 0), (&content, 300_000)]
    {
        fs::write(&local, &content).unwrap();
        client.write("Work:file", start);
        assert_has!(client.call("fs_upload", both.clone()), {"resumed_from": resumed_from, "bytes_total": 300_000});
        fs::write(&local, start).unwrap();
        assert_has!(client.call("fs_download", both.clone()), {"resumed_from": resumed_from});
        assert!(fs::read(&local).unwrap() == content);
    }
}

fn a_transfer_that_cannot_work_loses_nothing(backend: Backend) {
    let (amiga, mut client) = connected(backend);
    let local = amiga.local("folder/mine");
    fs::create_dir(amiga.local("folder")).unwrap();
    fs::write(&local, "mine").unwrap();
    client.write("Work:theirs", "theirs");
    client
        .fails("fs_upload", json!({"local_path": amiga.local("absent"), "remote_path": "Work:theirs"}))
        .is("not_found", "on this computer");
    client
        .fails("fs_upload", json!({"local_path": amiga.local("folder"), "remote_path": "Work:theirs"}))
        .is("failed", "not a file");
    assert_eq!(client.read("Work:theirs"), b"theirs");

    client.call("fs_protect", json!({"path": "Work:theirs", "bits": 8}));
    client.write("Work:..", "up");
    for (remote, code, text) in [
        ("Work:absent", "not_found", "Work:absent"),
        ("SYS:C", "invalid_params", "a drawer"),
        ("Work:theirs", "protected", "r bit"),
    ] {
        client.fails("fs_download", json!({"remote_path": remote, "local_path": local})).is(code, text);
    }
    client
        .fails("fs_download", json!({"remote_path": "Work:..", "local_path": amiga.local("folder")}))
        .is("invalid_params", "another place");
    assert_eq!((fs::read(&local).unwrap(), fs::read_dir(amiga.local("folder")).unwrap().count()), (b"mine".into(), 1));
}

#[test]
fn file_data_is_encrypted_to_a_loopback_endpoint_and_clear_to_the_simulator() {
    let (amiga, _) = connected(Backend::Simulator);
    let setup = crate::rig::Setup::new("").remote("tunnel", amiga.port, "").simulated("sim", "");
    let mut client = setup.client();
    fs::write(amiga.local("file"), "data").unwrap();
    for (target, integrity) in [("tunnel", "poly1305"), ("sim", "xxhash32")] {
        let upload = json!({"target": target, "local_path": amiga.local("file"), "remote_path": "RAM:"});
        assert_eq!(client.call("fs_upload", upload)["integrity"], integrity);
    }
}
