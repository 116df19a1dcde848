//! QMP events. QEMU logs what it tells its second monitor, so all processes read the same events from one file.
//!
//! It tells them only while some process is connected there.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use protocol::Result;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::monitor::{self, Connection};
use super::store::Store;
use super::{file_error, plan};
use crate::fleet::{Fleet, Target};

/// If QEMU has not greeted us by then, another process is connected, and we are next.
const GREETING: Duration = Duration::from_millis(500);

/// The task that keeps the second monitor of the QEMU with this process id talking.
#[derive(Default)]
pub struct Listener(Mutex<Option<(u32, JoinHandle<()>)>>);

pub async fn listen(fleet: &Fleet, target: &Target) -> Result<()> {
    let pid = super::started(fleet, target, "event log")?.pid;
    let endpoint = monitor::socket(fleet, target, plan::EVENTS).await?;
    let (greeted, greeting) = oneshot::channel::<()>();
    {
        let mut listener = target.guest.listener.0.lock().unwrap_or_else(PoisonError::into_inner);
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
    let read = || {
        let mut file = BufReader::new(File::open(store.events())?);
        // A cursor beyond the end is from an earlier run.
        let cursor = if cursor > file.get_ref().metadata()?.len() { 0 } else { cursor };
        let (mut events, mut line, mut cursor) = (Vec::new(), Vec::new(), file.seek(SeekFrom::Start(cursor))?);
        while events.len() < most && file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let message = serde_json::from_slice::<Value>(&line).ok();
            events.extend(message.filter(|message| message["event"].as_str().is_some_and(&is_wanted)));
            cursor += line.len() as u64;
            line.clear();
        }
        Ok((events, cursor))
    };
    read().map_err(|error| file_error("read", &store.events(), &error).hint("Start the guest with qemu_start"))
}
