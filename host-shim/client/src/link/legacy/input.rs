//! The keyboard and the mouse.

use data_encoding::HEXLOWER;
use protocol::json::Object;
use protocol::messages::input::split_chord;
use protocol::{Error, MethodInfo, Result, legacy};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::exchange::Exchange;
use super::replies;

impl Exchange<'_> {
    pub async fn inject(&self, method: &MethodInfo, mut given: Object) -> Result<Vec<u8>> {
        let row = legacy::by_name(method.name).ok_or_else(|| self.daemon.lacks(&format!("has no {}", method.name)))?;
        if given.contains_key("style") && self.daemon.is_before(2, 0) {
            return Err(self.daemon.lacks("has no parameter `style` for input.scroll"));
        }
        if let Some(Value::String(chord)) = given.shift_remove("chord")
            && given.insert("keys".into(), split_chord(&chord).into()).is_some()
        {
            return Err(Error::invalid("keys", "Give either `keys` or `chord`"));
        }
        // A point in a screenshot stands for the middle of a block of the screen.
        let mut take = |name| given.shift_remove(name).and_then(|number| number.as_i64());
        let (scale, corner) = (take("scale").unwrap_or(1), [take("left"), take("top")]);
        if !(1..=16).contains(&scale) {
            return Err(Error::invalid("scale", format!("`scale` must be from 1 to 16, not {scale}")));
        }
        for (name, corner) in ["x", "y"].into_iter().zip(corner) {
            if let Some(number) = given.get(name).and_then(Value::as_i64) {
                given[name] = (corner.unwrap_or(0) + number * scale + scale / 2).into();
            }
        }
        let text = given.get("text").and_then(Value::as_str).map(|text| HEXLOWER.encode(&Sha256::digest(text)));
        let mut result = self.forward(row, given).await?;
        result["text_sha256"] = text.into();
        Ok(replies::encode(method.reply, &result))
    }
}
