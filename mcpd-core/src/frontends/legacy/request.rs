//! Parses the body of a legacy frame, a JSON-RPC request, into a method and its parameters.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ops::Range;

use amiga_bulk::base64;
use memchr::memmem;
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
        let span = content_span(&body);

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

/// The range of the data in a request.
fn content_span(body: &[u8]) -> Option<Range<usize>> {
    // The data must start within the envelope, so a key need not be looked for in all of a large request.
    let envelope = &body[..body.len().min(limits::LEGACY_REQUEST)];
    let is_string = |at: &usize| envelope.get(*at) == Some(&b'"');
    let start = CONTENT_KEYS.iter().find_map(|key| value_after(envelope, key).filter(is_string))? + 1;
    // Base64 contains no quotes.
    Some(start..start + base64::find_quote(&body[start..])?)
}

/// The offset of the value of `key`, given with its quotes. Text inside a string cannot match: its quotes are escaped.
fn value_after(body: &[u8], key: &[u8]) -> Option<usize> {
    memmem::find_iter(body, key).find_map(|at| {
        let value = body[at + key.len()..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
        Some(body.len() - value.len())
    })
}

/// Finds a request's id in its first bytes, without parsing the rest. It is `null` if none is found.
pub fn id_in(body: &[u8]) -> String {
    let start = &body[..body.len().min(limits::LEGACY_REFUSED_BYTES)];
    let value = |at| serde_json::Deserializer::from_slice(&start[at..]).into_iter::<Value>().next()?.ok();
    value_after(start, b"\"id\"").and_then(value).map_or(NO_ID.into(), |id| id.to_string())
}

/// Decodes the base64 in `span`, reusing `body` for the result. It may be wrapped, unpadded or have JSON escapes.
fn decode_in_place(mut body: Vec<u8>, span: Range<usize>) -> Option<Vec<u8>> {
    let (mut rest, mut length) = (span, 0);
    // Escapes are rare, so they are looked for only once decoding has failed.
    if decode_to_start(&mut body, &mut rest, &mut length).is_none() {
        rest.end = unescape(&mut body, rest.clone())?;
        decode_to_start(&mut body, &mut rest, &mut length)?;
    }
    body.truncate(length);
    Some(body)
}

/// Decodes the text in `rest`, and appends it to the first `length` bytes of the body. After a failure, `rest` and
/// `length` say how far it has come.
fn decode_to_start(body: &mut [u8], rest: &mut Range<usize>, length: &mut usize) -> Option<()> {
    let padding = body[rest.clone()].iter().rev().take(2).take_while(|byte| **byte == b'=').count();
    let end = rest.end - padding;
    while rest.start < end {
        // Each step fills the gap between the output and the text. It starts as long as the key, and grows since four
        // characters decode to three bytes.
        let (gap, text) = body[*length..end].split_at_mut(rest.start - *length);
        let text = &text[..text.len().min(gap.len() / 3 * 4)];
        *length += base64::decode(text, gap)?;
        rest.start += text.len();
    }
    Some(())
}

/// Removes the escapes from the string in `span`, and returns its new end.
fn unescape(body: &mut [u8], span: Range<usize>) -> Option<usize> {
    let mut at = span.start;
    let mut end = span.start;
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
            body[end] = byte;
            end += 1;
        }
        at += width;
    }
    Some(end)
}

#[cfg(test)]
mod tests {
    use data_encoding::{BASE64, BASE64_NOPAD};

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
    fn an_escape_or_a_wrong_character_is_noticed_at_any_place() {
        for length in 0..150 {
            let bytes: Vec<u8> = (0..=255).rev().step_by(7).cycle().take(length).collect();
            let text = BASE64.encode(&bytes);
            for at in 0..=text.len() {
                let with = |extra| content(&format!(r#"{{"content_b64":"{}{extra}{}"}}"#, &text[..at], &text[at..]));
                assert_eq!(with(r"\r\n").as_ref(), Some(&bytes));
                assert_eq!(with("-"), None);
                assert!(at + 2 >= text.len() || with("====").is_none());
            }
        }
        // The bits that are left over must be zero.
        assert_eq!(content(r#"{"content_b64":"AR=="}"#), None);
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
