//! Many commands at once, as `make -j` starts them. One that meets a full table waits its turn.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use fleet_client::config::DaemonChannel;
use fleet_client::link::{DaemonLink, LinkOptions, StreamData, TransferState, Watcher};
use futures_util::future::{join, join_all};
use protocol::messages::fs::Write;
use protocol::messages::sys::GetVersion;
use serde_json::json;

use crate::rig::{Amiga, Backend, KEY, Setup, TIMEOUT, connected, eventually, host, noise};
use crate::stress::crowds::with_lengthy_workers_held;

run_on!(sweep: sixty_four_commands_at_once_succeed, sixty_four_commands_pass_through_another_amiga, an_upload_that_was_turned_away_arrives_whole);

/// Starts 64 commands that each stay this many seconds, and demands that each ran exactly once on this Amiga.
pub fn run_a_crowd(config: &Path, amiga: &Amiga, seconds: u32) {
    let start = |number| {
        let script = format!("Wait {seconds}\nEcho >>Work:{number} ran\nEcho {number}");
        let mut command = host();
        command.arg("--config").arg(config).arg("run").arg(script);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let mut commands: Vec<_> = (0..64).map(start).collect();
    eventually("all have ended", || commands.iter_mut().all(|command| command.try_wait().unwrap().is_some()));
    for (number, command) in commands.into_iter().enumerate() {
        let ended = command.wait_with_output().unwrap();
        assert!(ended.status.success() && ended.stdout == format!("{number}\n").as_bytes(), "{ended:?}");
        assert_eq!(fs::read(amiga.disk(&format!("Work/{number}"))).unwrap(), b"ran\n");
    }
}

fn sixty_four_commands_at_once_succeed(backend: Backend) {
    let (amiga, _) = connected(backend);
    run_a_crowd(&amiga.config(amiga.port, &format!("key = '{}'\ntimeout_s = 120", KEY.reveal())), &amiga, 2);
}

fn sixty_four_commands_pass_through_another_amiga(backend: Backend) {
    let ((hop, mut client), (far, _)) = (connected(backend), connected(Backend::Simulator));
    client.confirmed("peer_add", json!({"name": "far", "endpoint": format!("127.0.0.1:{}", far.port)}));
    let setup = Setup::new("default_target = 'far'")
        .remote("hop", hop.port, "")
        .with("timeout_s = 120")
        .with(&format!("[targets.far]\ntype = 'remote'\nvia = 'hop'\nchannels.mcpd.key = '{}'", KEY.reveal()));
    run_a_crowd(&setup.path(), &far, 1);
}

/// Four transfers stand still, so 44 of these 48 are queued and the rest turned away with their first bytes sent.
fn an_upload_that_was_turned_away_arrives_whole(backend: Backend) {
    let (held, amiga) = with_lengthy_workers_held(backend);
    let watcher = Watcher::default();
    let content = |number: usize| noise(number as u64, 20_000);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let endpoint = format!("127.0.0.1:{}", amiga.port);
        let channel = DaemonChannel { endpoint, key: Some(KEY), clear_bulk: Some(true), timeout: TIMEOUT, via: None };
        let options = LinkOptions { busy_timeout: TIMEOUT, ..LinkOptions::default() };
        let links: Vec<DaemonLink> =
            (0..6).map(|_| DaemonLink::with_options("amiga", channel.clone(), options).unwrap()).collect();
        let upload = async |number: usize| {
            let request = Write { path: format!("RAM:{number}"), ..Write::default() };
            let (link, content) = (&links[number % links.len()], content(number));
            link.transfer(&request, StreamData::From(&mut &content[..]), &mut TransferState::default(), &watcher)
                .await
                .unwrap();
        };
        let release = async {
            tokio::task::yield_now().await;
            // Each of these is answered after the daemon has seen the uploads of its link.
            for link in &links {
                link.call(&GetVersion {}, &watcher).await.unwrap();
            }
            drop(held);
        };
        join(join_all((0..48).map(upload)), release).await;
    });
    for number in 0..48 {
        assert!(fs::read(amiga.disk(&format!("RAM/{number}"))).unwrap() == content(number), "{number}");
    }
}
