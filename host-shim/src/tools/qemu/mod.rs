//! The `qemu_` tools.

mod lifecycle;

use super::Tool;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::of::<lifecycle::Start>(),
        Tool::of::<lifecycle::Stop>(),
        Tool::of::<lifecycle::Reset>(),
        Tool::of::<lifecycle::GetStatus>(),
    ]
}
