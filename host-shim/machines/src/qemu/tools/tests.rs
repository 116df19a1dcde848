//! Limits on QMP, against a stand-in for QEMU's monitor.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use fleet_client::link::Watcher;
use fleet_client::testing;
use fleet_client::tool::{ToolAction, ToolContext};
use protocol::json::Object;
use protocol::{ErrorCode, Result};
use serde_json::{Value, json};
use tokio::time::Instant;

/// Answers one client's commands with `reply`. It stops at a line for the human monitor, and keeps the connection.
fn serve(listener: &TcpListener, reply: &Value) -> TcpStream {
    let (mut stream, _) = listener.accept().unwrap();
    stream.write_all(b"{\"QMP\": {}}\n").unwrap();
    for line in BufReader::new(stream.try_clone().unwrap()).lines().take(100).map_while(|line| line.ok()) {
        let request: Value = serde_json::from_str(&line).unwrap();
        if request["execute"] == "human-monitor-command" {
            break;
        }
        stream.write_all(format!("{}\n", json!({"id": request["id"], "return": reply})).as_bytes()).unwrap();
    }
    stream
}

async fn call(tool: &str, parameters: Value, reply: Value) -> Result<Object> {
    let (listener, endpoint) = testing::listener();
    let (fleet, _folder) = testing::fleet(&format!("[targets.a]\ntype = 'qemu'\nchannels.qmp.endpoint = '{endpoint}'"));
    // The paused clock stands still while a blocking task runs.
    let _monitor = tokio::task::spawn_blocking(move || serve(&listener, &reply));
    let ToolAction::Host(run) = crate::tools().find(|it| it.name == tool).unwrap().action else { panic!("{tool}") };
    let call = ToolContext { fleet: &fleet, target_name: None, watcher: &Watcher::default() };
    run(parameters.as_object().unwrap().clone(), call).await
}

#[tokio::test(start_paused = true)]
async fn a_reply_has_up_to_256_kib() {
    let query = |length: usize| call("qemu_qmp", json!({"command": "query-name"}), "x".repeat(length - 2).into());
    query(256 << 10).await.unwrap();
    assert_eq!(query((256 << 10) + 1).await.unwrap_err().code, ErrorCode::REPLY_TOO_LARGE);
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_is_given_600_seconds() {
    let began = Instant::now();
    let error = call("qemu_savevm", json!({"name": "a"}), json!({})).await.unwrap_err();
    assert!(error.message.contains("no answer within 600 s"), "{error}");
    assert_eq!(began.elapsed(), Duration::from_secs(600));
}
