//! Calls of this host on one file take turns, since the original does not see to that.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use protocol::amiga::charset::Charset;

use super::mutex::locked;

/// The locks of one file.
#[derive(Default)]
pub struct FileLocks {
    /// Held for the whole of a replacement, whose neighbours' names are the same for every call.
    pub writer: tokio::sync::Mutex<()>,
    /// Shared by readers, and taken alone for the renames, between which the name is missing.
    pub name: tokio::sync::RwLock<()>,
}

/// The files that calls are using, by their paths as they were spelt.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<String, Weak<FileLocks>>>);

impl Turns {
    pub fn of(&self, path: &str) -> Arc<FileLocks> {
        let mut files = locked(&self.0);
        files.retain(|_, locks| locks.strong_count() > 0);
        let known = files.entry(Charset::LATIN_1.key(path)).or_default();
        let locks = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&locks);
        locks
    }
}
