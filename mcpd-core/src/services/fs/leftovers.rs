//! Scheduling the removal of the [leftovers](crate::runtime::files::leftovers) that a listing comes across.

use crate::base::path::Path;
use crate::platform::FileInfo;
use crate::runtime::files::leftovers::{Leftover, has_expired};
use crate::runtime::worker::Context;

/// Schedules a sweep of this entry's drawer, if the entry is a leftover that may be due for removal.
pub fn notice_leftover(context: &mut Context<'_>, path: &Path, info: &FileInfo) {
    let is_due = match Leftover::named(&info.name) {
        Some(Leftover::Partial) => has_expired(context.os, info),
        other => other.is_some(),
    };
    if is_due && let Some((drawer, _)) = path.split() {
        context.tables(|tables| tables.add_drawer_to_sweep(drawer));
    }
}
