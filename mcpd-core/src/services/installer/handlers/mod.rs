//! Installing AmigaOS, and the tools that go with it.

mod discs;
mod kicklayout;
mod running;
mod survey;
mod unpacking;

pub use discs::{mount_iso, unmount_iso};
pub use kicklayout::{patch_kicklayout, read_kicklayout, write_kicklayout};
pub use running::{pair, preflight, run, status, verify};
pub use survey::survey;
pub use unpacking::{apply_lha, copy_tree};
