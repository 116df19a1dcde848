//! The `serial_` tools.

pub(crate) mod parameters;
mod reading;
mod recording;
mod talking;

use fleet_client::tool::Tool;

pub fn all() -> Vec<Tool> {
    vec![
        Tool::of::<recording::Start>(),
        Tool::of::<recording::Stop>(),
        Tool::of::<recording::GetStatus>(),
        Tool::of::<reading::Read>(),
        Tool::of::<reading::Tail>(),
        Tool::of::<recording::Clear>(),
        Tool::of::<talking::Type>(),
        Tool::of::<talking::Wait>(),
    ]
}
