//! Checks on a client's message before it is parsed, and the answer to one that is refused.
//!
//! The JSON parser cannot make these checks: parsed JSON takes over a hundred times the memory of its text, and a failed
//! parse does not give the request's id, which the error has to carry.

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};

/// The longest message. The largest `fs_write` fits in base64, and a somewhat larger one gets that tool's own error.
pub const LONGEST_MESSAGE: usize = 48 << 20;
const DEEPEST_NESTING: usize = 64;
/// The most elements of arrays and members of objects, all together.
const MOST_VALUES: usize = 100_000;
/// How much is kept of a top-level member, which is enough for any sensible id.
const MEMBER_BYTES: usize = 1024;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The size and the envelope of a message, found in constant memory and whether or not it is valid JSON.
#[derive(Debug, Default)]
pub struct Outline {
    length: usize,
    depth: usize,
    deepest: usize,
    values: usize,
    string_state: StringState,
    /// The start of the top-level member that is being read, without the spaces between its tokens.
    member: Vec<u8>,
    id: Option<RequestId>,
    /// Whether it has an id, even one that cannot be read.
    has_id: bool,
    has_method: bool,
    is_response: bool,
}

/// Where the scan is in relation to JSON strings.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum StringState {
    #[default]
    BetweenStrings,
    InString,
    AfterBackslash,
}

impl Outline {
    /// The outline of a whole message.
    pub fn of(message: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.read(message);
        outline
    }

    /// Scans the next part of the message.
    pub fn read(&mut self, mut bytes: &[u8]) {
        self.length = self.length.saturating_add(bytes.len());
        loop {
            if self.string_state == StringState::InString {
                let (plain, rest) = bytes.split_at(memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len()));
                self.keep(plain);
                bytes = rest;
            }
            let Some((byte, rest)) = bytes.split_first() else { return };
            self.read_byte(*byte);
            bytes = rest;
        }
    }

    fn read_byte(&mut self, byte: u8) {
        match (self.string_state, byte) {
            (StringState::BetweenStrings, b' ' | b'\t' | b'\r' | b'\n') => return,
            (StringState::BetweenStrings, b',' | b'}' | b']') if self.depth == 1 => self.end_member(),
            _ if self.depth > 0 => self.keep(&[byte]),
            _ => {}
        }
        match (self.string_state, byte) {
            (StringState::BetweenStrings, b'"') | (StringState::AfterBackslash, _) => {
                self.string_state = StringState::InString
            }
            (StringState::InString, b'\\') => self.string_state = StringState::AfterBackslash,
            (StringState::InString, b'"') => self.string_state = StringState::BetweenStrings,
            (StringState::BetweenStrings, b'{' | b'[') => {
                self.depth += 1;
                self.deepest = self.deepest.max(self.depth);
                self.values += 1;
            }
            (StringState::BetweenStrings, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (StringState::BetweenStrings, b',') => self.values += 1,
            _ => {}
        }
    }

    /// Adds bytes to the current top-level member, as far as there is room.
    fn keep(&mut self, bytes: &[u8]) {
        let room = MEMBER_BYTES - self.member.len();
        self.member.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn end_member(&mut self) {
        if let Some(id) = self.member.strip_prefix(br#""id":"#) {
            self.has_id = true;
            self.id = serde_json::from_slice(id).ok();
        }
        self.has_method |= self.member.starts_with(br#""method":"#);
        self.is_response |= self.member.starts_with(br#""result":"#) || self.member.starts_with(br#""error":"#);
        self.member.clear();
    }

    pub fn is_too_long(&self) -> bool {
        self.length > LONGEST_MESSAGE
    }

    /// Refuses a message that is beyond a limit.
    pub fn check(&self) -> Result<(), ErrorData> {
        if self.is_too_long() {
            return Err(too_long());
        }
        let problem = if self.deepest > DEEPEST_NESTING {
            format!("The message is nested more than {DEEPEST_NESTING} levels deep")
        } else if self.values > MOST_VALUES {
            format!("The message has more than {MOST_VALUES} values. Send less in one call")
        } else {
            return Ok(());
        };
        Err(ErrorData::invalid_request(format!("{problem}. Nothing was done."), None))
    }

    /// Parses the message that this is the outline of.
    pub fn parse(&self, message: &[u8]) -> Result<ClientJsonRpcMessage, ErrorData> {
        self.check()?;
        // It would be taken for a notification, and never answered.
        if self.has_method && self.has_id && self.id.is_none() {
            return Err(ErrorData::invalid_request("The request's id is neither a string nor a whole number.", None));
        }
        serde_json::from_slice(message.strip_prefix(BYTE_ORDER_MARK).unwrap_or(message)).map_err(|error| {
            if error.is_data() {
                ErrorData::invalid_request(format!("The message is not an MCP request: {error}."), None)
            } else {
                let advice = "Send JSON in UTF-8, with no lone surrogate";
                ErrorData::parse_error(format!("The message cannot be read: {error}. {advice}."), None)
            }
        })
    }

    /// Whether a refusal is to be sent. JSON-RPC never answers a notification or a response, not even a bad one.
    pub fn expects_answer(&self) -> bool {
        let is_cut_short = self.depth > 0;
        if self.has_method { self.has_id || is_cut_short } else { !self.is_response }
    }

    /// The response that gives the message's sender this error.
    pub fn answer(&self, error: ErrorData) -> ServerJsonRpcMessage {
        ServerJsonRpcMessage::error(error, self.id.clone())
    }
}

pub fn too_long() -> ErrorData {
    let message = format!("The message has more than {LONGEST_MESSAGE} bytes. Send a large file with fs_upload.");
    ErrorData::invalid_request(message, None)
}

/// Checks that for any input, its outline is the same however it arrives, and agrees with a parser's view of it.
#[cfg(feature = "fuzz")]
pub fn fuzz(input: &[u8]) {
    let whole = Outline::of(input);
    let mut in_parts = Outline::default();
    for part in input.chunks(3) {
        in_parts.read(part);
    }
    assert_eq!(format!("{whole:?}"), format!("{in_parts:?}"));

    // The parsed value is written out again, so that it has no repeated or escaped names.
    let Ok(parsed @ serde_json::Value::Object(_)) = serde_json::from_slice(input) else { return };
    let outline = Outline::of(parsed.to_string().as_bytes());
    assert_eq!((outline.depth, outline.has_method), (0, parsed.get("method").is_some()));
    if parsed["id"].to_string().len() < MEMBER_BYTES / 2 {
        assert_eq!(outline.id, serde_json::from_value(parsed["id"].clone()).ok());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_and_values_are_taken_up_to_their_limits() {
        for more in [0, 1] {
            let levels = DEEPEST_NESTING + more;
            let deep = "[".repeat(levels) + &"]".repeat(levels);
            let long = format!("[{}0]", "0,".repeat(MOST_VALUES + more - 1));
            for message in [deep, long] {
                assert_eq!(Outline::of(message.as_bytes()).check().is_ok(), more == 0);
            }
        }
        let in_a_string = format!(r#"["\"{}"]"#, "[,".repeat(MOST_VALUES));
        assert!(Outline::of(in_a_string.as_bytes()).check().is_ok());
    }

    #[test]
    fn only_a_request_or_noise_is_answered() {
        for (message, id, is_answered) in [
            (r#"{"method":"a","params":{"id":1},"id" : 2}"#, Some(RequestId::Number(2)), true),
            (r#"{"id":"a, b","method":"a","params":{"#, Some(RequestId::String("a, b".into())), true),
            (r#"{"method":"a","params":{"id":1}}"#, None, false),
            (r#"{"id":null,"error":{}}"#, None, false),
            ("noise", None, true),
        ] {
            let outline = Outline::of(message.as_bytes());
            assert_eq!((outline.expects_answer(), outline.id), (is_answered, id), "{message}");
        }
    }
}
