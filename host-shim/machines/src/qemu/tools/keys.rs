//! The tools that use QEMU's emulated keyboard, for a guest whose daemon is not up.

use std::time::Duration;

use fleet_client::config::TargetConfig;
use fleet_client::tool::{HostTool, ToolContext};
use protocol::methods::Traits;
use protocol::{Error, ErrorCode, Result, record};
use qapi::qmp;
use tokio::time::sleep;

use super::common::{flush_before_reset, open_monitor};
use crate::qemu::keyboard::{self, Chord};

const MAX_DELAY_MS: u32 = 1000;

record! {
    pub struct Press {
        /// What to press, in turn, such as ["down", "ret"] or ["ctrl+alt+delete"]. The names are QEMU's.
        keys: Vec<String>,
        /// The time per key press, up to 1000.
        delay_ms: u32 = 50,
    }

    pub struct TypeOnKeyboard {
        /// ASCII text. A line break is the Return key.
        text: String,
        /// The time for each character, up to 1000.
        delay_ms: u32 = 50,
    }

    pub struct KeysPressed {
        /// How many keys or combinations were pressed.
        sent: u32,
    }
}

/// Fails unless the host's config enables input for the target. The daemon's own gate cannot apply to these tools.
pub fn require_unlocked(target: &TargetConfig) -> Result<()> {
    match target.input.enabled {
        true => Ok(()),
        false => Err(Error::new(ErrorCode::NOT_CAPABLE, "This host does not send input to that target")
            .about("input_disabled")
            .hint(format!("Put enabled = true under [targets.{}.input] in the config", target.name))),
    }
}

/// Fails if `count` of `what` is more than `limit`, which comes from the config key `key`.
fn require_within(target: &TargetConfig, count: usize, limit: u64, what: &str, key: &str) -> Result<()> {
    match count as u64 <= limit {
        true => Ok(()),
        false => Err(Error::invalid(key, format!("The call has {count} {what}, and this host allows {limit}"))
            .hint(format!("Send less at a time, or raise {key} under [targets.{}.input]", target.name))),
    }
}

async fn press(call: ToolContext<'_>, chords: Vec<Chord>, delay_ms: u32) -> Result<KeysPressed> {
    if delay_ms > MAX_DELAY_MS {
        return Err(Error::invalid("delay_ms", format!("delay_ms can be at most {MAX_DELAY_MS}")));
    }
    let sent = chords.len() as u32;
    for chord in chords {
        // QEMU waits this long after each press and each release, and releases the keys even if we disconnect.
        let hold_time = Some((delay_ms as usize / (2 * chord.len())).max(1) as i64);
        let keys = chord.into_iter().map(|key| qmp::KeyValue::qcode(key.into())).collect();
        open_monitor(call).await?.run(qmp::send_key { keys, hold_time }).await?;
        let pause = sleep(Duration::from_millis(delay_ms.into()));
        call.watcher.cancel.run_until_cancelled(pause).await.ok_or_else(Error::cancelled)?;
    }
    Ok(KeysPressed { sent })
}

impl HostTool for Press {
    type Reply = KeysPressed;
    const TITLE: &str = "qemu.key";
    const DESCRIPTION: &str =
        "Presses keys on a QEMU guest's keyboard. It needs no daemon, so it works in a boot menu.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<KeysPressed> {
        let target = &call.target()?.config;
        require_unlocked(target)?;
        let chords = self.keys.iter().map(|keys| keyboard::chord(keys)).collect::<Result<Vec<_>>>()?;
        // Each key is one press and one release.
        let events = 2 * chords.iter().map(Vec::len).sum::<usize>();
        require_within(target, events, target.input.max_events, "events", "max_events")?;
        if chords.iter().any(keyboard::is_reset) {
            flush_before_reset(call, false, "qemu_reset").await?;
        }
        press(call, chords, self.delay_ms).await
    }
}

impl HostTool for TypeOnKeyboard {
    type Reply = KeysPressed;
    const TITLE: &str = "qemu.type";
    const DESCRIPTION: &str = "Types text on a QEMU guest's keyboard, with the US layout. It needs no daemon.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.confirmed().naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<KeysPressed> {
        let target = &call.target()?.config;
        require_unlocked(target)?;
        require_within(target, self.text.chars().count(), target.input.max_text_len, "characters", "max_text_len")?;
        press(call, keyboard::typing(&self.text)?, self.delay_ms).await
    }
}
