//! QMP events. What QEMU tells its second monitor is logged, so all processes read the same events from one log.
//!
//! QEMU tells them only while some process is connected there. That is the guest's recorder, where it has one.

use std::io;
use std::sync::PoisonError;
use std::time::Duration;

use fleet_client::fleet::{Fleet, Target};
use protocol::Result;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::guest::Guest;
use super::monitor::{self, Connection};
use super::paths::file_error;
use super::plan;
use super::store::{self, Started, Store};

/// If QEMU has not greeted us by then, another process is connected, and we are next.
const GREETING: Duration = Duration::from_millis(500);

/// How much of the log is read at a time.
const PIECE: u64 = 256 << 10;

pub async fn listen(fleet: &Fleet, target: &Target) -> Result<()> {
    let Started { pid, socket_folder: None, .. } = store::started(fleet, target, "event log")? else { return Ok(()) };
    let endpoint = monitor::socket(fleet, target, plan::EVENTS).await?;
    let (greeted, greeting) = oneshot::channel::<()>();
    {
        let mut listener = target.state::<Guest>().listener.0.lock().unwrap_or_else(PoisonError::into_inner);
        if listener.as_ref().is_some_and(|(known, task)| *known == pid && !task.is_finished()) {
            return Ok(());
        }
        let task = tokio::spawn(async move {
            let Ok(mut connection) = Connection::open(&endpoint).await else { return };
            drop(greeted);
            while connection.receive().await.is_ok() {}
        });
        *listener = Some((pid, task));
    }
    let _ = timeout(GREETING, greeting).await;
    Ok(())
}

/// Up to `most` of the wanted events behind a cursor, and the cursor behind them.
pub fn read(store: &Store, cursor: u64, most: usize, is_wanted: impl Fn(&str) -> bool) -> Result<(Vec<Value>, u64)> {
    let log = store.events();
    if !log.path().exists() && log.size() == 0 {
        let missing = io::ErrorKind::NotFound.into();
        return Err(file_error("read", log.path(), &missing).hint("Start the guest with qemu_start"));
    }
    // A cursor beyond the end is from an earlier run.
    let mut cursor = if cursor > log.end()? { 0 } else { cursor };
    let mut events = Vec::new();
    loop {
        let piece = log.read(cursor, PIECE)?;
        cursor = piece.offset;
        for line in piece.bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            if events.len() == most {
                return Ok((events, cursor));
            }
            let message = serde_json::from_slice::<Value>(line).ok();
            events.extend(message.filter(|message| message["event"].as_str().is_some_and(&is_wanted)));
            cursor += line.len() as u64;
        }
        if cursor == piece.offset {
            return Ok((events, cursor));
        }
    }
}

/// Whether QEMU has greeted the recorder and has answered it. It tells no events before that.
pub fn is_recorded(store: &Store) -> bool {
    store.events().read(0, PIECE).is_ok_and(|piece| piece.bytes.iter().filter(|byte| **byte == b'\n').count() >= 2)
}
