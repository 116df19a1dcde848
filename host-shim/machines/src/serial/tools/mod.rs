//! The `serial_` tools.

pub(crate) mod parameters;
mod reading;
mod recording;
mod talking;

use fleet_client::tool::Tool;

pub fn all() -> Vec<Tool> {
    vec![
        Tool::of::<recording::StartRecording>(),
        Tool::of::<recording::StopRecording>(),
        Tool::of::<recording::ListRecordings>(),
        Tool::of::<reading::ReadLog>(),
        Tool::of::<reading::Tail>(),
        Tool::of::<recording::Clear>(),
        Tool::of::<talking::TypeOnConsole>(),
        Tool::of::<talking::WaitForPattern>(),
    ]
}
