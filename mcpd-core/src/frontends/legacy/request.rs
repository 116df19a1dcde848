//! Parses the body of a legacy frame, a JSON-RPC request, into a method and its parameters.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ops::Range;

use data_encoding::BASE64_NOPAD;
use memchr::{memchr, memmem};
use protocol::json::Object;
use protocol::legacy::{self, INVALID_PARAMS, INVALID_REQUEST, LegacyMethod, PARSE_ERROR};
use serde_json::Value;

use super::fault::LegacyError;
use crate::base::{limits, text};

const NO_ID: &str = "null";
/// The parameters that hold data. They are cut out before the JSON is parsed, so that no copy of them is made.
const CONTENT_KEYS: [&[u8]; 2] = [b"\"content_b64\"", b"\"bytes_b64\""];

pub struct LegacyRequest {
    /// The request's id as JSON text, to repeat in the reply.
    pub id: String,
    /// The method's row in the table of legacy methods.
    pub row: &'static LegacyMethod,
    /// The parameters that the method takes, without any that are null.
    pub given: Object,
    /// The decoded data of the method's base64 parameter.
    pub content: Option<Vec<u8>>,
}

impl LegacyRequest {
    /// Parses a request. An error comes with the id to put in its reply.
    pub fn parse(body: Vec<u8>) -> Result<Self, (String, LegacyError)> {
        let span = CONTENT_KEYS.iter().find_map(|key| string_after(&body, key));

        let Range { start, end } = span.clone().unwrap_or(0..0);
        let not_json = || (NO_ID.into(), LegacyError::new(PARSE_ERROR, "The frame is no JSON object."));
        if body.len() - (end - start) > limits::LEGACY_REQUEST {
            let message = format!("Without its base64 data a request may have {} bytes.", limits::LEGACY_REQUEST);
            let is_object = body.trim_ascii_start().starts_with(b"{");
            return Err(if is_object { (id_in(&body), LegacyError::new(INVALID_PARAMS, message)) } else { not_json() });
        }

        // The envelope is the JSON without the data. A script on an Amiga writes it in the Amiga's character set.
        let envelope = String::from_utf8([&body[..start], &body[end..]].concat());
        let envelope = envelope.unwrap_or_else(|error| text::decode(error.as_bytes()));
        let Ok(Value::Object(mut envelope)) = serde_json::from_str(envelope.trim_start_matches('\u{feff}')) else {
            return Err(not_json());
        };

        let id = envelope.get("id").map_or(NO_ID.into(), ToString::to_string);
        let row = match envelope.get("method").and_then(Value::as_str) {
            Some(name) => legacy::by_name(name).ok_or_else(|| (id.clone(), LegacyError::no_such_method(name)))?,
            None => return Err((id, LegacyError::new(INVALID_REQUEST, "The request names no method."))),
        };
        let mut given = if let Some(Value::Object(given)) = envelope.remove("params") { given } else { Object::new() };
        given.retain(|name, value| row.takes(name) && !value.is_null());

        // The data counts only if it was cut out of a parameter of this method, which is then left empty.
        let was_emptied = |(name, value): (&String, &Value)| name.ends_with("_b64") && value == "";
        let mut content = None;
        if let Some(span) = span
            && given.iter().any(was_emptied)
        {
            let not_base64 = || (id.clone(), LegacyError::new(INVALID_PARAMS, "The data is not base64."));
            content = Some(decode_in_place(body, span).ok_or_else(not_base64)?);
        }
        Ok(Self { id, row, given, content })
    }
}

/// The offset of the value of `key`, given with its quotes. Text inside a string cannot match: its quotes are escaped.
fn value_after(body: &[u8], key: &[u8]) -> Option<usize> {
    memmem::find_iter(body, key).find_map(|at| {
        let value = body[at + key.len()..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
        Some(body.len() - value.len())
    })
}

/// The range of the string value of `key`, up to the next quote. Base64 contains no quotes.
fn string_after(body: &[u8], key: &[u8]) -> Option<Range<usize>> {
    let start = value_after(body, key).filter(|at| body.get(*at) == Some(&b'"'))? + 1;
    Some(start..start + memchr(b'"', &body[start..])?)
}

/// Finds a request's id in its first bytes, without parsing the rest. It is `null` if none is found.
pub fn id_in(body: &[u8]) -> String {
    let start = &body[..body.len().min(limits::LEGACY_REFUSED_BYTES)];
    let value = |at| serde_json::Deserializer::from_slice(&start[at..]).into_iter::<Value>().next()?.ok();
    value_after(start, b"\"id\"").and_then(value).map_or(NO_ID.into(), |id| id.to_string())
}

/// Decodes the base64 in `span`, reusing `body` for the result. It may be wrapped, unpadded or have JSON escapes.
fn decode_in_place(mut body: Vec<u8>, mut span: Range<usize>) -> Option<Vec<u8>> {
    const BLOCK_BYTES: usize = 3072;
    const BLOCK_CHARACTERS: usize = BLOCK_BYTES / 3 * 4;

    if memchr(b'\\', &body[span.clone()]).is_some() {
        span = 0..unescape(&mut body, span)?;
    }
    let padding = body[span.clone()].iter().rev().take(2).take_while(|byte| **byte == b'=').count();
    span.end -= padding;
    // Four characters decode to three bytes, so the output never overtakes the text that is still to be read.
    let mut block = [0; BLOCK_BYTES];
    let mut length = 0;
    for start in span.clone().step_by(BLOCK_CHARACTERS) {
        let text = &body[start..span.end.min(start + BLOCK_CHARACTERS)];
        let bytes = &mut block[..BASE64_NOPAD.decode_len(text.len()).ok()?];
        BASE64_NOPAD.decode_mut(text, bytes).ok()?;
        body[length..][..bytes.len()].copy_from_slice(bytes);
        length += bytes.len();
    }
    body.truncate(length);
    Some(body)
}

/// Moves the string to the start of the body without its escapes, and returns its length.
fn unescape(body: &mut [u8], span: Range<usize>) -> Option<usize> {
    let mut at = span.start;
    let mut length = 0;
    while at < span.end {
        let (byte, width) = match body[at..span.end] {
            [b'\\', b'n' | b'r', ..] => (None, 2),
            [b'\\', b'/', ..] => (Some(b'/'), 2),
            [b'\\', b'u', b'0', b'0', high, low, ..] => {
                (Some(u8::from_str_radix(str::from_utf8(&[high, low]).ok()?, 16).ok()?), 6)
            }
            _ => (Some(body[at]), 1),
        };
        if let Some(byte) = byte {
            body[length] = byte;
            length += 1;
        }
        at += width;
    }
    Some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(params: &str) -> Option<Vec<u8>> {
        LegacyRequest::parse(format!(r#"{{"method":"fs.write","params":{params}}}"#).into()).ok()?.content
    }

    #[test]
    fn base64_is_taken_as_json_writers_leave_it() {
        for text in ["+/8=", "+/8", r"+\/8=", r"+/\r\n8=\n", r"\u002B/8\u003d"] {
            assert_eq!(content(&format!(r#"{{"content_b64" : "{text}"}}"#)).unwrap(), [0xfb, 0xff], "{text}");
        }
        let long: Vec<u8> = (0..=255).cycle().take(10_000).collect();
        assert_eq!(content(&format!(r#"{{"content_b64":"{}"}}"#, BASE64_NOPAD.encode(&long))), Some(long));
        assert_eq!(content(r#"{"content_b64":"a b"}"#), None);
    }

    #[test]
    fn only_the_parameter_itself_is_content() {
        assert_eq!(content(r#"{"path":"\"content_b64\":\"AA\"","content_b64":"AQ"}"#).unwrap(), [1]);
        assert_eq!(content(r#"{"other":{"content_b64":"AA"},"content_b64":"AQ"}"#), None);
    }

    #[test]
    fn an_id_is_found_in_a_request_that_is_cut_short() {
        assert_eq!(id_in(br#"{"jsonrpc": "2.0", "id": -100, "method": "fs.wr"#), "-100");
        assert_eq!(id_in(br#"{"id":"a\"b"}"#), r#""a\"b""#);
        assert_eq!(id_in(br#"{"id":"#), "null");
    }
}
