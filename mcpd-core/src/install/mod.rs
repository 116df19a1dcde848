//! Installing AmigaOS on another volume.
//!
//! The recipe is first played through in memory, on the media's tables of contents. That gives the [`plan`]: each path
//! of the finished system, and where its bytes are. So a wrong disc, a missing file, a bad path or too little room shows
//! before anything is written, each file is written once, and a run that was cut short needs only to know how far it got.

mod cleared;
mod destination;
pub mod job;
pub(crate) mod journal;
mod plan;
mod planner;
pub mod preflight;
pub mod report;
mod shelf;
mod stock;
pub mod verify;
mod writing;

pub use self::destination::Destination;

/// Work that takes long calls this often, and stops if it fails.
type Pulse<'a> = &'a mut dyn FnMut() -> protocol::Result<()>;
