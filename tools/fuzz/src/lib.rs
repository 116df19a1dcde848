//! What must hold of every parser, whatever its input. The first byte of an input chooses the check.

#![forbid(unsafe_code)]

mod link;
mod media;
mod samples;

use amiga_model::{Template, Value};
use fleet_client::fuzz as client;
use fleet_machines::fuzz as machines;
use fleet_workflows::fuzz as workflows;
use mcpd_core::{fuzz as daemon, text};
pub use samples::samples;

/// Its byte is a letter, so that the inputs which are kept stay readable.
type Check = (u8, fn(&[u8]));

const CHECKS: &[Check] = &[
    (b'a', client::answers),
    (b'a', machines::images),
    (b'b', daemon::start_script),
    (b'c', daemon::command),
    (b'd', daemon::settings),
    (b'e', workflows::executable),
    (b'f', link::frames),
    (b'g', link::packing),
    (b'h', media::archive),
    (b'h', media::decompression),
    (b'i', media::image),
    (b'j', machines::kyvos_file),
    (b'j', workflows::json_files),
    (b'k', daemon::kicklayout),
    (b'l', workflows::log),
    (b'm', link::messages),
    (b'n', workflows::name),
    (b'o', daemon::machine_output),
    (b'p', daemon::path),
    (b'q', quoting),
    (b'r', daemon::legacy_request),
    (b's', daemon::search),
    (b't', client::config),
    (b'u', relay_config),
    (b'v', machines::debugger),
    (b'w', client::legacy_reply),
    (b'M', amiga_fleet_mcp::fuzz_mcp_message),
];

/// Panics if the input shows a fault.
pub fn check(input: &[u8]) {
    let Some((letter, rest)) = input.split_first() else { return };
    CHECKS.iter().filter(|(other, _)| other == letter).for_each(|(_, check)| check(rest));
}

/// The model's `ReadArgs`, which shares nothing with the quoting, gets the argument back as one word.
fn quoting(input: &[u8]) {
    let mut line = String::new();
    if !input.contains(&0) && protocol::shell::push_word(&mut line, &text::decode(input)).is_ok() {
        assert!(!line.contains(['\n', '$', '`']));
        // No word of ours can be this keyword, which has a character that is always quoted.
        let read = Template::parse(b"#/M").unwrap().read(&text::encode("line", &(line + " end\n")).unwrap());
        assert_eq!(read.unwrap(), [Value::Texts(vec![input.into(), b"end".into()])]);
    }
}

fn relay_config(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let _ = (mcpd_relay::config::RelayConfig::parse("file", &text), text.parse::<mcpd_relay::host::RelayAddress>());
    assert!(text.parse::<protocol::SecretKey>().map_or(true, |key| key.reveal().parse() == Ok(key)));
}
