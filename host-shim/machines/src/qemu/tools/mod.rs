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
        Tool::of::<lifecycle::StartGuest>(),
        Tool::of::<lifecycle::StopGuest>(),
        Tool::of::<lifecycle::ResetGuest>(),
        Tool::of::<lifecycle::GetGuestStatus>(),
        Tool::of::<screenshot::TakeGuestScreenshot>(),
        Tool::of::<snapshots::SaveSnapshot>(),
        Tool::of::<snapshots::LoadSnapshot>(),
        Tool::of::<snapshots::ListSnapshots>(),
        Tool::of::<snapshots::DeleteSnapshot>(),
        Tool::of::<keys::Press>(),
        Tool::of::<keys::TypeOnKeyboard>(),
        Tool::of::<media::ChangeCd>(),
        Tool::of::<media::CreateDisk>(),
        Tool::of::<monitor::Raw>(),
        Tool::of::<monitor::GetEvents>(),
    ]
}

#[cfg(test)]
mod tests;
