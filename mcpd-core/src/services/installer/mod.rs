//! Installing AmigaOS on another volume.
//!
//! The recipe is first simulated in memory, on the media's tables of contents. That gives the [`plan`]: each path of the
//! finished system, and where its bytes come from. So a wrong disc, a missing file, a bad path or too little room is found
//! before anything is written, each file is written once, and an interrupted run only has to know how far it got.

mod cleared;
mod destination;
pub(crate) mod handlers;
mod job;
pub(crate) mod journal;
pub(crate) mod kicklayout;
mod media_reader;
mod plan;
mod planner;
mod preflight;
mod report;
mod staged_media;
mod verify;
mod writing;

pub use self::destination::Destination;

/// A callback that long work calls often. It fails when the work has been cancelled.
type Checkpoint<'a> = &'a mut dyn FnMut() -> protocol::Result<()>;
