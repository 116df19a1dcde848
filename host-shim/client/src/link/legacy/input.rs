//! The `input` methods over the legacy wire: keyboard and mouse.

use data_encoding::HEXLOWER;
use protocol::json::Object;
use protocol::messages::input::split_chord;
use protocol::{Error, MethodInfo, Result, legacy};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::exchange::Exchange;
use super::replies;

const MAX_CLICK_SCALE: i64 = 16;

impl Exchange<'_> {
    /// Forwards an `input` method, after translating the parameters that the original lacks.
    pub async fn inject(&self, method: &MethodInfo, mut given: Object) -> Result<Vec<u8>> {
        let row = legacy::by_name(method.name).ok_or_else(|| self.daemon.lacks(&format!("has no {}", method.name)))?;
        if given.contains_key("style") && self.daemon.is_before(2, 0) {
            return Err(self.daemon.lacks("has no parameter `style` for input.scroll"));
        }
        if let Some(Value::String(chord)) = given.shift_remove("chord") {
            if given.contains_key("keys") {
                return Err(Error::invalid("keys", "Give either `keys` or `chord`"));
            }
            given.insert("keys".into(), split_chord(&chord).into());
        }
        to_screen_coordinates(&mut given)?;

        let text_hash = given.get("text").and_then(Value::as_str).map(|text| HEXLOWER.encode(&Sha256::digest(text)));
        let mut result = self.forward(row, given).await?;
        result["text_sha256"] = text_hash.into();
        Ok(replies::encode(method.reply, &result))
    }
}

/// Converts `x` and `y` from a screenshot's coordinates to the screen's, and removes `scale`, `left` and `top`.
fn to_screen_coordinates(given: &mut Object) -> Result<()> {
    let mut take = |name| given.shift_remove(name).and_then(|number| number.as_i64());
    let scale = take("scale").unwrap_or(1);
    let left = take("left").unwrap_or(0);
    let top = take("top").unwrap_or(0);
    if !(1..=MAX_CLICK_SCALE).contains(&scale) {
        return Err(Error::invalid("scale", format!("`scale` must be from 1 to {MAX_CLICK_SCALE}, not {scale}")));
    }

    for (name, origin) in [("x", left), ("y", top)] {
        if let Some(coordinate) = given.get(name).and_then(Value::as_i64) {
            // A pixel of a scaled screenshot stands for the middle of a block of the screen.
            given[name] = (origin + coordinate * scale + scale / 2).into();
        }
    }
    Ok(())
}
