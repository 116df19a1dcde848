//! Serial lines.

/// The lines of one target that this process has open.
#[derive(Default)]
pub struct Lines {}
