//! Listing and hashing the Amiga's side of a mirror.

use std::collections::{HashMap, HashSet};

use fleet_client::link::{DaemonLink, StreamData, TransferState, Watcher, bad_reply};
use protocol::amiga::charset::Charset;
use protocol::link::MAX_REQUEST;
use protocol::messages::fs::{HashTree, ListTree, Piece, Pieces, TREE_BATCH, TreeEntry, TreeKind, TreeTop};
use protocol::tree::{self, LeftOut};
use protocol::wire::Unknown;
use protocol::{Error, Method, Record, Result};

use super::names::{self, MAX_PATH_CHARS};
use super::side::{self, MirrorNode, ScanScope, SideListing};

/// The most bytes of paths in one request. It leaves room for the root's path.
const BATCH_BYTES: usize = MAX_REQUEST - 3 * MAX_PATH_CHARS;

/// Splits a list into batches that each fit one request, by their number and by the length of their paths.
pub fn batches<T>(mut rest: &[T], path: impl Fn(&T) -> &str) -> Vec<&[T]> {
    let mut batches = Vec::new();
    while !rest.is_empty() {
        let (mut count, mut bytes) = (0, 0);
        for item in rest.iter().take(TREE_BATCH) {
            // Two bytes are allowed for the path's length.
            bytes += path(item).len() + 2;
            if bytes > BATCH_BYTES {
                break;
            }
            count += 1;
        }
        // An item that is too long for any batch goes alone.
        let (batch, later) = rest.split_at(count.max(1));
        batches.push(batch);
        rest = later;
    }
    batches
}

/// Decodes the error in the body of a [`Piece::Failure`].
pub fn failure(body: &[u8]) -> Error {
    Error::decode(body, Unknown::Skip).unwrap_or_else(|error| bad_reply(ListTree::INFO, error))
}

/// The entries of drawers, by the drawers' keys.
pub type DrawerListings = HashMap<String, Vec<TreeEntry>>;

/// The tree below `root` on the Amiga.
pub struct Remote<'a> {
    pub link: &'a DaemonLink,
    pub root: String,
    pub watcher: &'a Watcher,
}

impl Remote<'_> {
    /// The whole path of something below the root.
    pub fn path_of(&self, relative: &str) -> String {
        tree::join(&self.root, relative)
    }

    /// Asks the daemon about the root itself, without listing it.
    pub async fn top(&self) -> Result<TreeTop> {
        Ok(self.list(&[]).await?.0)
    }

    /// Asks about the root, and lists drawers that may not exist. Those that cannot be listed are left out.
    pub async fn list_ahead(&self, drawers: &[String]) -> Result<(TreeTop, DrawerListings)> {
        let (top, listings) = self.list(drawers).await?;
        let keys = drawers.iter().map(|drawer| top.charset().key(drawer));
        let listed = keys.zip(listings).filter_map(|(key, listing)| Some((key, listing.ok()?))).collect();
        Ok((top, listed))
    }

    /// Lists drawers in one call. Returns the root's description, and each drawer's entries or error, in order.
    async fn list(&self, drawers: &[String]) -> Result<(TreeTop, Vec<Result<Vec<TreeEntry>>>)> {
        let request = ListTree { root: self.root.clone(), drawers: drawers.into() };
        let mut stream = Vec::new();
        let top = self
            .link
            .transfer(&request, StreamData::Into(&mut stream), &mut TransferState::default(), &self.watcher.quiet())
            .await?;

        let bad = |problem: &dyn std::fmt::Display| bad_reply(ListTree::INFO, problem);
        let (mut pieces, mut listings, mut entries) = (Pieces::default(), Vec::new(), Vec::new());
        pieces.push(&stream);
        while let Some(piece) = pieces.advance().map_err(|error| bad(&error))? {
            match piece {
                Piece::Entry => {
                    entries.push(TreeEntry::decode(pieces.body(), Unknown::Skip).map_err(|error| bad(&error))?)
                }
                Piece::End => listings.push(Ok(std::mem::take(&mut entries))),
                Piece::Failure | Piece::Data => {
                    entries.clear();
                    listings.push(Err(failure(pieces.body())));
                }
            }
        }
        if listings.len() == drawers.len() { Ok((top, listings)) } else { Err(bad(&"a drawer is missing")) }
    }

    /// Lists the part of the tree that `scope` covers.
    ///
    /// It goes level by level, so that an excluded drawer is never read and the daemon holds one entry at a time.
    /// The drawers in `listed` are not asked for again.
    pub async fn scan(&self, top: &TreeTop, scope: &ScanScope, mut listed: DrawerListings) -> Result<SideListing> {
        let mut side = SideListing::new(top.charset());
        let Some(entry) = &top.entry else { return Ok(side) };
        if scope.single.is_none() {
            let attributes = if top.is_volume { TreeEntry::default() } else { entry.clone() };
            let root = TreeEntry { path: String::new(), kind: TreeKind::DRAWER, ..attributes };
            side::add(&mut side, MirrorNode { entry: root, ..MirrorNode::default() })?;
        }
        let mut level = vec![String::new()];
        while !level.is_empty() {
            let (mut listings, mut unlisted) = (Vec::new(), Vec::new());
            for drawer in level {
                match listed.remove(&side.charset.key(&drawer)) {
                    Some(entries) => listings.push((drawer, Ok(entries))),
                    None => unlisted.push(drawer),
                }
            }
            for batch in batches(&unlisted, String::as_str) {
                listings.extend(batch.iter().cloned().zip(self.list(batch).await?.1));
            }

            let mut next_level = Vec::new();
            for (drawer, listing) in listings {
                match listing.and_then(|entries| check_names(&drawer, entries, &side.charset)) {
                    Ok(entries) => {
                        for entry in entries {
                            next_level.extend(add_entry(&mut side, scope, &drawer, entry)?);
                        }
                    }
                    Err(error) if drawer.is_empty() => return Err(error),
                    Err(error) => side.leave_out(&drawer, LeftOut::Unreadable(error.to_string())),
                }
            }
            level = next_level;
        }
        Ok(side)
    }

    /// The xxHash64 of each file, or `None` for one that cannot be read.
    pub async fn hashes(&self, files: &[String]) -> Result<Vec<Option<u64>>> {
        let mut hashes = Vec::new();
        for batch in batches(files, String::as_str) {
            let request = HashTree { root: self.root.clone(), files: batch.into() };
            let found = self.link.call(&request, &self.watcher.quiet()).await?.hashes;
            hashes.extend((0..batch.len()).map(|index| found.get(index).copied().flatten()));
        }
        Ok(hashes)
    }
}

/// Refuses a listing with an invalid name, or with two that differ only in case.
///
/// A foreign file system can hold such names, but AmigaDOS cannot reach them.
fn check_names(drawer: &str, entries: Vec<TreeEntry>, charset: &Charset) -> Result<Vec<TreeEntry>> {
    let mut seen = HashSet::new();
    for name in entries.iter().map(|entry| &entry.path) {
        let mut fault = names::fault(name);
        if fault.is_none() && !seen.insert(charset.key(name)) {
            fault = Some("differs from another only in case".into());
        }
        if let Some(fault) = fault {
            let message = format!("On the Amiga, the name {:?} {fault}", tree::join(drawer, name));
            return Err(Error::invalid("remote_path", message).hint("Rename it, or exclude its drawer"));
        }
    }
    Ok(entries)
}

/// Adds an entry to `side` if `scope` covers it. Returns its path if it is a drawer that must be listed too.
fn add_entry(side: &mut SideListing, scope: &ScanScope, drawer: &str, entry: TreeEntry) -> Result<Option<String>> {
    let (path, is_drawer) = (tree::join(drawer, &entry.path), entry.kind == TreeKind::DRAWER);
    let key = side.charset.key(&path);
    let is_unread_link = entry.kind == TreeKind::LINK && entry.link.is_empty();
    match &scope.single {
        Some(single) if side.charset.key(&single.amiga_name) != key => return Ok(None),
        None if scope.excludes.covers(&path, is_drawer) => {
            side.leave_out(&path, LeftOut::Excluded);
            return Ok(None);
        }
        _ if is_unread_link => {
            side.leave_out(&path, LeftOut::Unsupported("It is a link, which the legacy wire cannot read".into()));
        }
        _ => side::add(side, MirrorNode { entry: TreeEntry { path: path.clone(), ..entry }, ..MirrorNode::default() })?,
    }
    Ok((is_drawer && scope.single.is_none() && scope.enters(&key)).then_some(path))
}
