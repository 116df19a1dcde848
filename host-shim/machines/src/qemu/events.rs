//! QMP events. The output of QEMU's second monitor is logged, so all processes read the same events from one log.
//!
//! QEMU sends events only while a client is connected to that monitor. That is the guest's recorder, if it has one.

use std::io;
use std::sync::PoisonError;
use std::time::Duration;

use fleet_client::fleet::{Fleet, FleetTarget};
use protocol::Result;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::guest::GuestHandles;
use super::monitor::{self, QmpConnection};
use super::paths::file_error;
use super::plan;
use super::store::{self, GuestRecord, GuestStore};

/// How long to wait for QEMU's greeting. If it takes longer, another process is connected and we are next in line.
const GREETING_TIMEOUT: Duration = Duration::from_millis(500);

/// How much of the log is read at a time.
const READ_BYTES: u64 = 256 << 10;

/// Keeps a connection to the second monitor open, so that QEMU logs events. A guest with a recorder needs none.
pub async fn listen(fleet: &Fleet, target: &FleetTarget) -> Result<()> {
    let GuestRecord { pid, socket_folder: None, .. } = store::started(fleet, target, "event log")? else {
        return Ok(());
    };
    let endpoint = monitor::socket(fleet, target, plan::EVENTS).await?;
    let (greeted, greeting) = oneshot::channel::<()>();
    {
        let mut listener = target.state::<GuestHandles>().listener.0.lock().unwrap_or_else(PoisonError::into_inner);
        if listener.as_ref().is_some_and(|(known, task)| *known == pid && !task.is_finished()) {
            return Ok(());
        }
        let task = tokio::spawn(async move {
            let Ok(mut connection) = QmpConnection::open(&endpoint).await else { return };
            drop(greeted);
            while connection.receive().await.is_ok() {}
        });
        *listener = Some((pid, task));
    }
    let _ = timeout(GREETING_TIMEOUT, greeting).await;
    Ok(())
}

/// Reads up to `max_events` of the wanted events from `cursor` on. Returns them with the cursor for the next read.
pub fn read(
    store: &GuestStore,
    cursor: u64,
    max_events: usize,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<(Vec<Value>, u64)> {
    let log = store.events();
    if !log.path().exists() && log.size() == 0 {
        let missing = io::ErrorKind::NotFound.into();
        return Err(file_error("read", log.path(), &missing).hint("Start the guest with qemu_start"));
    }
    // A cursor beyond the end is from an earlier run.
    let mut cursor = if cursor > log.end()? { 0 } else { cursor };
    let mut events = Vec::new();
    loop {
        let piece = log.read(cursor, READ_BYTES)?;
        cursor = piece.offset;
        for line in piece.bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            if events.len() == max_events {
                return Ok((events, cursor));
            }
            if let Ok(message) = serde_json::from_slice::<Value>(line)
                && message["event"].as_str().is_some_and(&is_wanted)
            {
                events.push(message);
            }
            cursor += line.len() as u64;
        }
        if cursor == piece.offset {
            return Ok((events, cursor));
        }
    }
}

/// Whether the log has QEMU's greeting and its reply to the recorder, two lines. QEMU sends no events before those.
pub fn is_recorded(store: &GuestStore) -> bool {
    store.events().read(0, READ_BYTES).is_ok_and(|piece| piece.bytes.iter().filter(|byte| **byte == b'\n').count() >= 2)
}
