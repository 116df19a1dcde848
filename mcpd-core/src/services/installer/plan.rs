//! The finished system, as a tree in memory.

use alloc::borrow::ToOwned;
use alloc::boxed::Box;
use alloc::collections::btree_map::{BTreeMap, Entry};
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::cmp::Ordering;

use amiga_media::{ContentLocation, MediaFormat};
use installer_payload::recipes::STAGING;
use protocol::amiga::charset;
use protocol::amiga::date::DateStamp;
use protocol::{Error, ErrorCode, Result};
use xxhash_rust::xxh32::Xxh32;

use crate::base::path::Path;
use crate::base::{limits, text};
use crate::services::fs::access;

/// The space that a file system needs for each entry, besides the file's bytes.
const ROOM_PER_ENTRY: u64 = 4096;

/// A path below the root, which compares as AmigaDOS compares names. A drawer sorts just before what is in it.
#[derive(Clone)]
pub struct PlanPath(pub Box<[u8]>);

/// The rank of each byte in that order.
static RANKS: [u8; 256] = {
    let mut ranks = charset::FOLDED;
    ranks[b'/' as usize] = 0;
    ranks
};

impl Ord for PlanPath {
    fn cmp(&self, other: &Self) -> Ordering {
        amiga_bulk::compare_paths(&self.0, &other.0, &RANKS)
    }
}

impl PartialOrd for PlanPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for PlanPath {
    fn eq(&self, other: &Self) -> bool {
        text::same_name(&self.0, &other.0)
    }
}

impl Eq for PlanPath {}

/// The part of `path` below `drawer`. It is empty if the two are the same, and `None` if `path` is not inside `drawer`.
pub fn below<'a>(path: &'a [u8], drawer: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = path.split_at_checked(drawer.len())?;
    let rest = if drawer.is_empty() || rest.is_empty() { rest } else { rest.strip_prefix(b"/")? };
    text::same_name(start, drawer).then_some(rest)
}

/// Joins two relative paths, either of which may be empty.
pub fn joined(drawer: &[u8], name: &[u8]) -> Vec<u8> {
    let separator: &[u8] = if drawer.is_empty() || name.is_empty() { b"" } else { b"/" };
    [drawer, separator, name].concat()
}

/// Whether a path that was read from a file stays below the root.
pub fn stays_inside(path: &[u8]) -> bool {
    let mut previous = b'/';
    for &byte in path {
        // Most bytes are letters, which come after all of these but DEL.
        let is_bad = if byte > b':' { byte == 0x7f } else { byte == b':' || byte < b' ' || [byte, previous] == *b"//" };
        if is_bad {
            return false;
        }
        previous = byte;
    }
    previous != b'/' && path.len() <= limits::INSTALLED_PATH
}

/// What a node is, and where its content comes from.
#[derive(Clone)]
pub enum NodeContent {
    Drawer,
    /// A soft link, with its target.
    Link(Box<[u8]>),
    /// A file inside the image or archive that has this index in [`InstallPlan::media`].
    Packed(u8, ContentLocation),
    /// A file on a volume, with its present length.
    Copied(Box<Path>, u64),
    /// A file whose content the installer has made or edited.
    Bytes(Box<[u8]>),
}

/// A file, link or drawer of the finished system.
#[derive(Clone)]
pub struct PlanNode {
    /// The recipe's last step that touched it.
    pub step: u8,
    pub what: NodeContent,
    pub protection: u32,
    pub date: Option<DateStamp>,
    pub comment: Box<[u8]>,
}

impl PlanNode {
    pub fn new(step: u8, what: NodeContent, protection: u32) -> Self {
        Self { step, what, protection, date: None, comment: Box::default() }
    }

    pub fn is_drawer(&self) -> bool {
        matches!(self.what, NodeContent::Drawer)
    }

    pub fn size(&self) -> u64 {
        match &self.what {
            NodeContent::Drawer | NodeContent::Link(_) => 0,
            NodeContent::Packed(_, content) => content.size,
            NodeContent::Copied(_, size) => *size,
            NodeContent::Bytes(bytes) => bytes.len() as u64,
        }
    }
}

/// Every path of the finished system, and where its content comes from.
#[derive(Default)]
pub struct InstallPlan {
    pub nodes: BTreeMap<PlanPath, PlanNode>,
    /// The images and archives that files come from.
    pub media: Vec<(Path, MediaFormat)>,
    /// Notes for the user, each with the index of the recipe step that it is about.
    pub notes: Vec<(u8, String)>,
    /// The drawer of the latest node that was put, which is known to be in the plan. The next is mostly in it too.
    latest_drawer: Vec<u8>,
}

/// What one step of the recipe writes.
#[derive(Clone, Copy, Default)]
pub struct StepTotal {
    pub nodes: usize,
    /// The nodes that are not drawers.
    pub files: usize,
    pub bytes: u64,
}

fn refusal(path: &[u8], why: &str) -> Error {
    let path = text::decode(path);
    Error::new(ErrorCode::FAILED, format!("{path:?} {why}")).about(path)
}

impl InstallPlan {
    pub fn get(&self, path: &[u8]) -> Option<&PlanNode> {
        self.nodes.get(&PlanPath(path.into()))
    }

    /// Adds a node and any missing parent drawers. A file or link replaces an earlier one, and drawers merge.
    pub fn put(&mut self, path: &[u8], node: PlanNode) -> Result<()> {
        if !stays_inside(path) {
            return Err(refusal(
                path,
                &format!("has over {} characters, or is not a plain relative path", limits::INSTALLED_PATH),
            ));
        }
        let is_staging = below(path, STAGING.as_bytes()).is_some_and(|rest| !rest.is_empty() || !node.is_drawer());
        if is_staging || access::is_daemons_own(path) {
            return Err(refusal(path, "would lie among the staged media, or the daemon's keys and gates"));
        }

        let slashes = || (0..path.len()).filter(|at| path[*at] == b'/');
        // Each leading slash of a link's target goes up one drawer.
        if let NodeContent::Link(target) = &node.what
            && target.iter().take_while(|byte| **byte == b'/').count() > slashes().count()
        {
            return Err(refusal(path, "is a link that points outside the destination"));
        }

        let parent = &path[..slashes().next_back().unwrap_or(0)];
        for drawer in slashes().rev().map(|end| &path[..end]) {
            if drawer == self.latest_drawer {
                break;
            }
            match self.get(drawer) {
                Some(found) if found.is_drawer() => break,
                Some(_) => return Err(refusal(path, "would lie inside a link or a file")),
                None => self.nodes.insert(PlanPath(drawer.into()), PlanNode::new(node.step, NodeContent::Drawer, 0)),
            };
        }
        parent.clone_into(&mut self.latest_drawer);

        let is_full = self.nodes.len() >= limits::INSTALLED_ENTRIES;
        match self.nodes.entry(PlanPath(path.into())) {
            Entry::Vacant(_) if is_full => {
                return Err(refusal(path, &format!("is beyond the limit of {} entries", limits::INSTALLED_ENTRIES)));
            }
            Entry::Vacant(place) => _ = place.insert(node),
            Entry::Occupied(old) if old.get().is_drawer() != node.is_drawer() => {
                return Err(refusal(path, "would be both a drawer and something else"));
            }
            // A drawer keeps the first spelling of its name, and a file takes the later.
            Entry::Occupied(mut old) if node.is_drawer() => _ = old.insert(node),
            Entry::Occupied(old) => {
                old.remove();
                self.nodes.insert(PlanPath(path.into()), node);
            }
        }
        Ok(())
    }

    /// Removes and returns the nodes at and below `path` that `is_meant` selects. It is given their paths relative to
    /// `path`.
    pub fn take(&mut self, path: &[u8], is_meant: &dyn Fn(&[u8], &PlanNode) -> bool) -> Vec<(PlanPath, PlanNode)> {
        let taken = |key: &PlanPath, node: &mut PlanNode| below(&key.0, path).is_some_and(|rest| is_meant(rest, node));
        self.latest_drawer.clear();
        self.nodes.extract_if(PlanPath(path.into()).., taken).collect()
    }

    /// Files and links, in the order of writing: by step, and within that as they lie in their media.
    pub fn in_order(&self) -> Vec<(&[u8], &PlanNode)> {
        let mut all: Vec<_> =
            self.nodes.iter().filter(|(_, node)| !node.is_drawer()).map(|(key, node)| (&*key.0, node)).collect();
        all.sort_by_key(|(_, node)| match node.what {
            NodeContent::Packed(medium, content) => (node.step, medium, content.position),
            _ => (node.step, u8::MAX, 0),
        });
        all
    }

    pub fn bytes(&self) -> u64 {
        self.nodes.values().map(PlanNode::size).sum()
    }

    /// The disk space that the system needs.
    pub fn room(&self) -> u64 {
        room_for(self.bytes(), self.nodes.len() as u64)
    }

    /// A hash that is the same for the same media. Loose files are left out, since those of the running system may
    /// change.
    pub fn fingerprint(&self) -> u32 {
        let mut hash = Xxh32::new(0);
        for (key, node) in self.nodes.iter().filter(|(_, node)| !matches!(node.what, NodeContent::Copied(..))) {
            hash.update(&key.0);
            // What the daemon writes itself differs between its releases.
            if !matches!(node.what, NodeContent::Bytes(_)) {
                hash.update(&node.size().to_be_bytes());
            }
        }
        hash.digest()
    }

    /// What each step writes, by its index.
    pub fn totals(&self) -> Vec<StepTotal> {
        let mut totals = vec![StepTotal::default(); usize::from(u8::MAX) + 1];
        for node in self.nodes.values() {
            let total = &mut totals[usize::from(node.step)];
            total.nodes += 1;
            total.files += usize::from(!node.is_drawer());
            total.bytes += node.size();
        }
        totals
    }

    /// Describes what a step writes and what it lacks, or returns `None` if there is nothing to say.
    pub fn describe(&self, step: usize, total: StepTotal) -> Option<String> {
        let mut sentences = Vec::new();
        if total.files > 0 {
            sentences.push(format!("{} files, {} bytes.", total.files, total.bytes));
        }
        for (note_step, note) in &self.notes {
            if usize::from(*note_step) == step {
                sentences.push(note.clone());
            }
        }
        Some(sentences.join(" ")).filter(|text| !text.is_empty())
    }
}

/// The disk space that this many entries with this many bytes need.
pub fn room_for(bytes: u64, entries: u64) -> u64 {
    bytes.saturating_add(entries * ROOM_PER_ENTRY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installed_system_has_up_to_50_000_entries() {
        let mut plan = InstallPlan::default();
        let mut put = |path: &str| plan.put(path.as_bytes(), PlanNode::new(0, NodeContent::Bytes(Box::default()), 0));
        for number in 0..49_999 {
            put(&format!("{number}")).unwrap();
        }
        put("last").unwrap();
        // A file that replaces another adds no entry.
        put("LAST").unwrap();
        assert!(put("surplus").unwrap_err().message.contains("limit of 50000 entries"));
    }
}
