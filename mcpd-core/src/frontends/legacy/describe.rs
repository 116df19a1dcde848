//! The legacy methods that describe the daemon: its version, its capabilities and its crash hook.

use alloc::vec::Vec;

use protocol::legacy::{IMPLEMENTATION, LEGACY_METHODS, LegacyMethod, MAX_BODY};
use serde_json::Value;

use super::results;
use super::values::object;
use crate::base::limits;
use crate::base::version::{BUILD_DATE, BUILD_TIME, server_name};
use crate::runtime::worker::Context;
use crate::services::board;
use crate::services::desktop::input;

const PROTOCOL: &str = "1.0";
const SDK: &str = "none";
/// The descriptions of the legacy methods that have no equivalent in our method table.
const DESCRIPTIONS: [(&str, &str); 7] = [
    ("fs.stream_get", "Sends a file, or a range of it, as unframed bytes after the reply."),
    ("fs.stream_put", "Takes a file, or the rest of one, as unframed bytes after the reply."),
    ("fs.stream_status", "The length and CRC-32 of this connection's last stream."),
    ("sys.crashhook_status", "Whether jobs get the crash hook, and what it has seen."),
    ("events.subscribe", "Has alerts and crashes pushed to this connection."),
    ("events.unsubscribe", "Ends that."),
    ("events.test_emit", "Sends this connection a notification."),
];

pub fn version() -> Value {
    object([
        ("server", server_name().into()),
        ("protocol", PROTOCOL.into()),
        ("build_date", BUILD_DATE.into()),
        ("build_time", BUILD_TIME.into()),
        ("sdk", SDK.into()),
    ])
}

fn describe(row: &LegacyMethod) -> Value {
    let fallback = || DESCRIPTIONS.iter().find(|(name, _)| *name == row.name).map(|(_, text)| *text);
    object([
        ("name", row.name.into()),
        ("description", row.method().map(|method| method.description).or_else(fallback).into()),
    ])
}

pub fn capabilities(context: &mut Context<'_>) -> Value {
    let mut features: Vec<&str> = LEGACY_METHODS.iter().filter_map(|row| row.name.split('.').next()).collect();
    features.dedup();
    let mut board = results::of(&board::detect(context.os)).unwrap_or_default();
    board["cpld_hwrev"] = Value::Null;
    board["cpld_build"] = Value::Null;
    let takes_input = input::gate::is_open(context.os, &context.tables(|tables| tables.input.clone()));
    let build = [("date", BUILD_DATE), ("time", BUILD_TIME), ("compiler", "rustc"), ("sdk", SDK)];
    let limits = [
        ("max_payload_bytes", MAX_BODY),
        ("max_concurrent_clients", limits::LEGACY_CLIENTS),
        ("max_in_flight_per_client", 1),
    ];
    object([
        ("server", server_name().into()),
        ("implementation", IMPLEMENTATION.into()),
        ("simulated", context.os.is_simulated().into()),
        ("protocol", PROTOCOL.into()),
        ("protocol_version", PROTOCOL.into()),
        ("build", object(build.map(|(name, value)| (name, value.into())))),
        ("methods", LEGACY_METHODS.iter().map(describe).collect()),
        ("method_names", LEGACY_METHODS.iter().map(|row| row.name).collect()),
        ("features", features.into()),
        ("limits", object(limits.map(|(name, value)| (name, value.into())))),
        ("input", object([("enabled", takes_input.into())])),
        ("board", board),
    ])
}

pub fn crash_hook(context: &mut Context<'_>) -> Value {
    let crashes = context.tables(|tables| tables.crashes.last().map_or(0, |last| u64::from(last.number) + 1));
    let is_registered = context.os.can_debug();
    let (hook_calls, _) = context.os.hook_counts();
    object([
        ("registered", is_registered.into()),
        ("fire_count", hook_calls.into()),
        ("exception_count", crashes.into()),
    ])
}
