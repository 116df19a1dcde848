//! Extracting a call's "object" for the log: the path, command or name that it works on.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use protocol::json::Object;
use protocol::messages::rexx;
use protocol::schema::Shape;
use protocol::wire::{Unknown, Wire, WireReader};
use protocol::{Method, MethodInfo};
use serde_json::Value;

use crate::base::limits;

/// The parameters that name an object. No other is logged, since it may hold a password or a file's content.
const NAMING: [&str; 21] = [
    "path",
    "root",
    "src",
    "dst",
    "source",
    "dest",
    "archive",
    "iso_path",
    "dest_volume",
    "command",
    "cmd",
    "program",
    "guest",
    "driver",
    "script",
    "port",
    "name",
    "job_id",
    "address",
    "to_peer",
    "from_peer",
];

/// The object of an encoded request: the values of its leading [`NAMING`] parameters, separated by spaces.
pub fn of_request(method: &MethodInfo, request: &[u8]) -> String {
    let mut reader = WireReader::new(request, Unknown::Skip);
    let mut object = String::new();
    for field in method.request.iter().take_while(|field| NAMING.contains(&field.name)) {
        let value = match field.shape {
            Shape::Text => String::take(&mut reader).map(Some),
            Shape::Optional(Shape::Text) => <Option<String> as Wire>::take(&mut reader),
            _ if field.name == "address" => u32::take(&mut reader).map(|address| Some(format!("{address:#010x}"))),
            _ => u32::take(&mut reader).map(|number| Some(number.to_string())),
        };
        let Ok(value) = value else { break };
        let Some(mut value) = value else { continue };
        // What follows the verb of an ARexx command may be text that is typed into the application.
        if field.name == "command" && method.number == rexx::Send::INFO.number {
            value = value.split_whitespace().next().unwrap_or_default().into();
        }
        if object.is_empty() {
            object = value;
        } else {
            object.extend([" ", &value]);
        }
    }
    object
}

/// The object of a request whose parameters are JSON: the values of all its [`NAMING`] parameters.
pub fn of_parameters(parameters: &Object) -> String {
    let text = |value: &Value| match value.as_str() {
        Some(text) => Some(String::from(text)),
        None => value.as_u64().map(|number| number.to_string()),
    };
    NAMING.iter().filter_map(|name| text(parameters.get(*name)?)).collect::<Vec<_>>().join(" ")
}

/// Truncates a long object at the end of a word, since half a key would not be recognised and redacted.
pub fn shortened(object: String) -> String {
    if object.len() <= limits::LOGGED_OBJECT {
        return object;
    }
    let start = &object[..object.floor_char_boundary(limits::LOGGED_OBJECT)];
    let is_in_word = |character: char| character.is_ascii_alphanumeric() || character == '-';
    [start.trim_end_matches(is_in_word), "..."].concat()
}

#[cfg(test)]
mod tests {
    use protocol::messages::{debug, fs, input, keys, peer};

    use super::*;

    fn object<M: Method>(request: M) -> String {
        of_request(M::INFO, &request.encode())
    }

    #[test]
    fn names_are_logged_and_secrets_are_not() {
        assert_eq!(object(fs::Rename { src: "A:a".into(), dst: "A:b".into() }), "A:a A:b");
        assert_eq!(object(fs::GetHistory::default()), "");
        assert_eq!(object(keys::Add { name: "pc".into(), key: "secret".into(), ..Default::default() }), "pc");
        assert_eq!(object(input::Type { text: "secret".into(), ..Default::default() }), "");
        let login = rexx::Send { port: "FTP".into(), command: "LOGIN me secret".into(), ..Default::default() };
        assert_eq!(object(login.clone()), "FTP LOGIN");
        assert_eq!(object(rexx::Send { port: String::new(), ..login }), "LOGIN");
        assert_eq!(object(debug::WriteMemory { address: 0x1000 }), "0x00001000");
        let (source, dest, from_peer) = ("A:".into(), "B:".into(), Some("attic".into()));
        assert_eq!(object(peer::Copy { source, dest, from_peer, ..Default::default() }), "A: B: attic");
    }

    #[test]
    fn a_long_object_loses_its_last_word_whole() {
        let of_length = |length: usize| shortened(["Echo ", &"x".repeat(length - 5)].concat());
        assert_eq!((of_length(200).len(), &*of_length(201)), (200, "Echo ..."));
    }
}
