//! The walk through drawers that `List`, `Dir` and `Search` share. It reads at most one drawer for each step.

use super::call::BuiltinCall;
use super::file_commands::{expand, is_drawer};
use crate::place::{join, split_last};
use crate::{IoErr, Lock, MachineModel, ObjectInfo, ObjectKind, Result};

/// How many levels of drawers a walk enters below its start.
const MAX_DEPTH: usize = 64;

/// When the walk visits the contents of a subdrawer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WalkOrder {
    /// After all entries of its parent.
    DrawerByDrawer,
    /// Directly after its own entry. Drawers come before files.
    Tree,
}

/// A file, drawer or link that the walk has found.
pub(super) struct VisitedEntry {
    /// The path of its drawer, starting as the user typed it.
    pub drawer: Vec<u8>,
    pub info: ObjectInfo,
    /// How many drawers deep it is. It is 0 in the drawer where the walk started.
    pub depth: usize,
    /// Whether the user gave its name, and not a drawer or a pattern.
    pub is_named: bool,
}

impl VisitedEntry {
    pub fn path(&self) -> Vec<u8> {
        join(&self.drawer, &self.info.name)
    }

    pub fn is_drawer(&self) -> bool {
        self.info.kind == ObjectKind::Directory
    }

    /// The spaces that show its depth in a tree.
    pub fn indent(&self) -> Vec<u8> {
        b"     ".repeat(self.depth)
    }
}

/// What one step of a walk finds.
pub(super) enum WalkEvent {
    /// The entries of the drawer with this path follow.
    Enter(Vec<u8>),
    Entry(VisitedEntry),
    /// The drawer has no more entries.
    Leave,
}

/// Something that the walk has yet to do.
enum PendingVisit {
    /// A path that the user gave. Unless it is a drawer, `matches` has the paths that it expands to.
    Start {
        path: Vec<u8>,
        matches: Option<Vec<Vec<u8>>>,
    },
    Subdrawer {
        path: Vec<u8>,
        depth: usize,
    },
    Event(WalkEvent),
}

/// A walk in progress. It holds no locks, so it can be dropped at a break. Links inside a drawer are not followed.
pub(super) struct DrawerWalk {
    /// The shell's current directory.
    pub dir: Option<Lock>,
    order: WalkOrder,
    recursive: bool,
    /// What remains to be done, as a stack: the last comes next.
    pending: Vec<PendingVisit>,
}

impl DrawerWalk {
    /// Starts a walk at these drawers, files or patterns, or in the current directory if there are none. The option
    /// `ALL` makes it recurse.
    pub fn new(call: &mut BuiltinCall, mut paths: Vec<Vec<u8>>, order: WalkOrder) -> Result<Self> {
        if paths.is_empty() {
            paths.push(Vec::new());
        }
        let mut pending = Vec::new();
        for path in paths.into_iter().rev() {
            let matches = if is_drawer(call, &path) { None } else { Some(expand(call, &path)?) };
            pending.push(PendingVisit::Start { path, matches });
        }
        Ok(Self { dir: call.dir, order, recursive: call.has("ALL"), pending })
    }

    /// The next event, or `None` at the end.
    pub fn next(&mut self, machine: &mut MachineModel) -> Result<Option<WalkEvent>> {
        let event = match self.pending.pop() {
            None => return Ok(None),
            Some(PendingVisit::Event(event)) => event,
            Some(PendingVisit::Subdrawer { path, depth }) => self.enter(machine, path, depth)?,
            Some(PendingVisit::Start { path, matches: None }) => self.enter(machine, path, 0)?,
            Some(PendingVisit::Start { path, matches: Some(matches) }) => {
                let drawer = split_last(&path).0;
                let mut entries = Vec::new();
                for found in matches {
                    let info = machine.examine_link(self.dir, &found)?;
                    entries.push(VisitedEntry { drawer: drawer.to_vec(), info, depth: 0, is_named: found == path });
                }
                self.schedule(entries);
                WalkEvent::Enter(drawer.to_vec())
            }
        };
        Ok(Some(event))
    }

    fn enter(&mut self, machine: &mut MachineModel, drawer: Vec<u8>, depth: usize) -> Result<WalkEvent> {
        if depth > MAX_DEPTH {
            return Err(IoErr::TOO_MANY_LEVELS);
        }
        let mut entries = Vec::new();
        for name in machine.list(self.dir, &drawer)? {
            let info = machine.examine_link(self.dir, &join(&drawer, &name))?;
            entries.push(VisitedEntry { drawer: drawer.clone(), info, depth, is_named: false });
        }
        self.schedule(entries);
        Ok(WalkEvent::Enter(drawer))
    }

    /// Puts the entries of one drawer, and the visits to its subdrawers, on the stack.
    fn schedule(&mut self, mut entries: Vec<VisitedEntry>) {
        if self.order == WalkOrder::Tree {
            entries.sort_by_key(|entry| !entry.is_drawer());
        }
        let (mut first, mut afterwards) = (Vec::new(), Vec::new());
        for entry in entries {
            let descends = self.recursive && entry.is_drawer();
            let visit = descends.then(|| PendingVisit::Subdrawer { path: entry.path(), depth: entry.depth + 1 });
            first.push(PendingVisit::Event(WalkEvent::Entry(entry)));
            match self.order {
                WalkOrder::Tree => first.extend(visit),
                WalkOrder::DrawerByDrawer => afterwards.extend(visit),
            }
        }
        first.push(PendingVisit::Event(WalkEvent::Leave));
        self.pending.extend(first.into_iter().chain(afterwards).rev());
    }
}
