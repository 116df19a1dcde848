//! Locks that serialize this host's calls on one file, since the original daemon has none.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use protocol::amiga::charset::Charset;

use super::mutex::locked;

/// The locks of one file.
#[derive(Default)]
pub struct ReplacementLocks {
    /// Held throughout a replacement, because every replacement of a file uses the same temporary names.
    pub writer: tokio::sync::Mutex<()>,
    /// Shared by readers. A replacement holds it exclusively for its renames, between which the file's name is missing.
    pub name: tokio::sync::RwLock<()>,
}

/// The locks of the files in use, by path. Letter case is ignored, but another path to the same file gets other locks.
#[derive(Default)]
pub struct LegacyFileLocks(Mutex<HashMap<String, Weak<ReplacementLocks>>>);

impl LegacyFileLocks {
    /// The locks of a file. They exist as long as somebody holds them.
    pub fn of(&self, path: &str) -> Arc<ReplacementLocks> {
        let mut files = locked(&self.0);
        files.retain(|_, locks| locks.strong_count() > 0);
        let known = files.entry(Charset::LATIN_1.key(path)).or_default();
        let locks = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&locks);
        locks
    }
}
