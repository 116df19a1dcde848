//! Builds legacy frames: a big-endian length of four bytes, followed by a JSON-RPC message.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use protocol::legacy::{HEADER, MAX_BODY};
use protocol::{Error, Result};
use serde_json::Value;

use super::fault::LegacyError;
use crate::base::errors::short_of_memory;

/// Spare capacity for a reply's closing brackets, which would otherwise make the buffer double.
const CLOSING_BYTES: usize = 16;

/// A reply that is written piece by piece, so that a long one is in memory only once.
pub struct ReplyFrame(Vec<u8>);

impl ReplyFrame {
    pub fn begin(id: &str) -> Self {
        Self([&[0; HEADER][..], format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#).as_bytes()].concat())
    }

    /// Extends the reply by `length` bytes, and returns them for the caller to fill.
    pub fn grow(&mut self, length: usize) -> Result<&mut [u8]> {
        let start = self.0.len();
        if start + length > MAX_BODY {
            return Err(Error::reply_too_large(MAX_BODY));
        }
        self.0.try_reserve(length + CLOSING_BYTES).map_err(|_| short_of_memory())?;
        amiga_bulk::resize(&mut self.0, start + length);
        Ok(&mut self.0[start..])
    }

    pub fn push(&mut self, json: &str) -> Result<()> {
        self.grow(json.len())?.copy_from_slice(json.as_bytes());
        Ok(())
    }

    /// Closes the JSON object, fills in the length, and returns the frame.
    pub fn end(mut self) -> Vec<u8> {
        self.0.push(b'}');
        let length = (self.0.len() - HEADER) as u32;
        self.0[..HEADER].copy_from_slice(&length.to_be_bytes());
        self.0
    }
}

fn framed(body: &str) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body.as_bytes()].concat()
}

pub fn result(id: &str, result: &Value) -> Result<Vec<u8>> {
    let mut reply = ReplyFrame::begin(id);
    reply.push(&result.to_string())?;
    Ok(reply.end())
}

pub fn error(id: &str, fault: LegacyError) -> Vec<u8> {
    framed(&format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, fault.into_json()))
}

pub fn notification(topic: &str, data: &Value) -> Vec<u8> {
    let topic = Value::from(topic);
    framed(&format!(r#"{{"jsonrpc":"2.0","method":"events.notify","params":{{"topic":{topic},"data":{data}}}}}"#))
}
