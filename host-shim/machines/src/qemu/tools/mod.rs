//! The `qemu_` tools.

mod common;
mod keys;
mod lifecycle;
mod media;
mod monitor;
pub(crate) mod screenshot;
mod snapshots;

use fleet_client::tool::Tool;

pub fn all() -> Vec<Tool> {
    vec![
        Tool::of::<lifecycle::Start>(),
        Tool::of::<lifecycle::Stop>(),
        Tool::of::<lifecycle::Reset>(),
        Tool::of::<lifecycle::GetStatus>(),
        Tool::of::<screenshot::Screenshot>(),
        Tool::of::<snapshots::Save>(),
        Tool::of::<snapshots::Load>(),
        Tool::of::<snapshots::List>(),
        Tool::of::<snapshots::Delete>(),
        Tool::of::<keys::Press>(),
        Tool::of::<keys::Type>(),
        Tool::of::<media::ChangeCd>(),
        Tool::of::<media::CreateDisk>(),
        Tool::of::<monitor::Raw>(),
        Tool::of::<monitor::GetEvents>(),
    ]
}

#[cfg(test)]
mod tests;
