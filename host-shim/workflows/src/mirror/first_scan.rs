//! A mirror's first call, which asks for as much as can be foreseen, since each further call costs a round trip.

use std::path::Path;

use protocol::amiga::charset::Charset;
use protocol::messages::fs::{TreeKind, TreeTop};
use protocol::{ErrorCode, Result};

use super::ends::MirrorEnds;
use super::exclude::Excludes;
use super::local::{self, LocalTree};
use super::messages::{MirrorDirection, MirrorRequest};
use super::remote::{DrawerListings, Remote, batches};
use super::side::ScanScope;

/// What is known of both sides before an attempt scans them.
pub struct FirstScan {
    pub top: TreeTop,
    /// The Amiga's drawers that have been listed already.
    pub listings: DrawerListings,
    /// The source folder, if it has been scanned already.
    pub local: Option<LocalTree>,
}

impl FirstScan {
    /// Examines the root, and in the same call lists the drawers that a source folder has too.
    pub async fn of_both_sides(remote: &Remote<'_>, request: &MirrorRequest) -> Result<Self> {
        let local = scan_source_folder(remote, request).await;
        let drawers: Vec<String> = match &local {
            Some(local) => {
                let entries = local.side.nodes.values().map(|node| &node.entry);
                entries.filter(|entry| entry.kind == TreeKind::DRAWER).map(|entry| entry.path.clone()).collect()
            }
            None => vec![String::new()],
        };
        let first_batch = batches(&drawers, String::as_str).first().copied().unwrap_or_default();
        let (top, listings) = match remote.list_ahead(first_batch).await {
            // Leave the drawers to the attempts, which are repeated if the link breaks.
            Err(error) if error.code == ErrorCode::INTERRUPTED => (remote.top().await?, DrawerListings::new()),
            listed => listed?,
        };
        // Another character set spells names differently, so the folder has to be scanned again.
        let local = local.filter(|local| local.side.charset == top.charset());
        Ok(Self { top, listings, local })
    }

    /// Examines the root and lists it.
    pub async fn of_root(remote: &Remote<'_>) -> Result<Self> {
        let (top, listings) = remote.list_ahead(&[String::new()]).await?;
        Ok(Self { top, listings, local: None })
    }

    /// Converts a scan of `root` to one of the drawer that is mirrored. `None` if it says too little about that drawer.
    pub fn for_ends(self, root: &str, ends: &MirrorEnds) -> Option<Self> {
        if ends.drawer == root {
            return Some(self);
        }
        // The root is a single file, and its entry is all that matters of its drawer.
        let charset = self.top.charset();
        let (single, entry) = (ends.single.as_ref()?, self.top.entry.clone()?);
        let is_in_drawer = self.top.elsewhere.is_none() && charset.key(&entry.path) == charset.key(&single.amiga_name);
        is_in_drawer.then(|| Self { listings: [(String::new(), vec![entry])].into(), ..self })
    }
}

/// Scans the folder that goes to the Amiga, for the usual character set. An error is left for the attempt to report.
async fn scan_source_folder(remote: &Remote<'_>, request: &MirrorRequest) -> Option<LocalTree> {
    let folder = Path::new(&request.local_path);
    if request.direction != MirrorDirection::TO_AMIGA || !folder.is_dir() {
        return None;
    }
    let scope = ScanScope::of_source(Excludes::new(&request.exclude).ok()?, None);
    local::scan_in_background(folder, scope, Charset::LATIN_1, remote.watcher).await.ok()
}
