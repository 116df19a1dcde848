//! Copying exec's lists while nothing can change them.
//!
//! `Forbid` stops task switching until `Permit`. `Disable` also stops interrupts, until `Enable`.

use alloc::vec;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use mcpd_core::platform::{ExecList, ExecNode, NodeDetails};
use protocol::messages::sys::{TaskKind, TaskState};

use crate::abi::*;
use crate::debug::peek::Peek;
use crate::debug::tasks;
use crate::runtime::process::{EXEC_BASE, exec};
use crate::runtime::resource::version_of;

/// How much of a node's name is copied.
pub const NAME_BYTES: usize = 64;

const USUAL_NODES: usize = 128;

/// A copy of one node.
#[derive(Clone, Copy)]
struct NodeCopy {
    address: Address,
    /// Where the name is. It is read with a [`Peek`], since a program that has ended can leave this pointer dangling.
    name_address: Address,
    name: [u8; NAME_BYTES],
    name_length: usize,
    priority: i8,
    details: NodeDetails,
}

/// Iterates over the nodes of a `List` or a `MinList`, which have their links at the same offsets.
///
/// # Safety
///
/// The list must not change while the iterator and its nodes are used: hold its lock, or own the list.
pub unsafe fn nodes_of(list: Address) -> impl Iterator<Item = Address> {
    // SAFETY: the caller's promise.
    let mut next = unsafe { List::lh_Head.read(list) };
    core::iter::from_fn(move || {
        // SAFETY: the caller's promise, and `next` is a node or the list's tail.
        let successor = unsafe { Node::ln_Succ.read(next) };
        // Only the tail sentinel, which is not a real node, has no successor.
        if successor == 0 {
            return None;
        }
        Some(core::mem::replace(&mut next, successor))
    })
}

/// The nodes of one of ExecBase's lists.
///
/// # Safety
///
/// As for [`nodes_of`].
pub unsafe fn nodes(list: &OsField<[u8; 14]>) -> impl Iterator<Item = Address> + use<> {
    // SAFETY: the caller's promise.
    unsafe { nodes_of(EXEC_BASE.load(Relaxed) + list.0) }
}

/// A task's scheduling state.
///
/// # Safety
///
/// `task` must be a live task.
pub unsafe fn state_of(task: Address) -> TaskState {
    // SAFETY: the caller's promise.
    match unsafe { Task::tc_State.read(task) } {
        TS_READY => TaskState::READY,
        TS_WAIT => TaskState::WAITING,
        TS_RUN => TaskState::RUNNING,
        TS_CRASHED => TaskState::CRASHED,
        TS_SUSPENDED => TaskState::SUSPENDED,
        _ => TaskState::OTHER,
    }
}

/// The details of a node that is a task or a process.
///
/// # Safety
///
/// `node` must be a live task.
unsafe fn task_details(node: Address, state: TaskState) -> NodeDetails {
    // SAFETY: the caller's promise, and only a process is read as one.
    unsafe {
        let (kind, pid) = match Node::ln_Type.read(node) {
            NT_TASK => (TaskKind::TASK, None),
            NT_PROCESS => (TaskKind::PROCESS, Some(Process::pr_ProcessID.read(node))),
            _ => (TaskKind::UNKNOWN, None),
        };
        NodeDetails::Task { kind, state, pid }
    }
}

/// A preallocated buffer for nodes that are copied under a lock.
struct NodeBuffer {
    slots: Vec<NodeCopy>,
    /// How many slots hold a node.
    used: usize,
    /// How many of those have had their name copied.
    named: usize,
    peek: Peek,
}

impl NodeBuffer {
    /// Allocates the slots and writes to all of them, so that none has to be paged in under the lock.
    fn new(limit: usize) -> Self {
        let empty = NodeCopy {
            address: 0,
            name_address: 0,
            name: [0; NAME_BYTES],
            name_length: 0,
            priority: 0,
            details: NodeDetails::Port(0),
        };
        Self {
            slots: vec![empty; limit],
            used: 0,
            named: 0,
            // SAFETY: it reads only the names of nodes, under their list's lock.
            peek: unsafe { Peek::for_live_nodes() },
        }
    }

    /// Copies a node, but not yet its name. Returns false if the buffer is full.
    ///
    /// # Safety
    ///
    /// `node` must be a live node.
    unsafe fn add(&mut self, node: Address, details: NodeDetails) -> bool {
        let Some(slot) = self.slots.get_mut(self.used) else { return false };
        // SAFETY: the caller's promise.
        unsafe {
            slot.address = node;
            slot.priority = Node::ln_Pri.read(node);
            slot.details = details;
            slot.name_address = Node::ln_Name.read(node);
        }
        self.used += 1;
        true
    }

    /// Copies the names of the nodes that were added since the last call. That is slow, so it is done outside
    /// `Disable`.
    fn copy_names(&mut self) {
        for slot in self.slots.iter_mut().take(self.used).skip(self.named) {
            slot.name_length = self.peek.copy_string(slot.name_address, &mut slot.name);
        }
        self.named = self.used;
    }

    fn into_nodes(self) -> Vec<ExecNode> {
        let node = |slot: &NodeCopy| ExecNode {
            address: slot.address,
            name: slot.name[..slot.name_length].to_vec(),
            priority: slot.priority,
            details: slot.details,
        };
        self.slots[..self.used].iter().map(node).collect()
    }
}

/// Calls `copy` with a limit that most lists stay below, and again with the real one if that was too low. Preparing the
/// slots costs more than filling them.
fn with_few_slots_first(limit: usize, copy: &dyn Fn(usize) -> Vec<ExecNode>) -> Vec<ExecNode> {
    let nodes = copy(limit.min(USUAL_NODES));
    if nodes.len() == USUAL_NODES { copy(limit) } else { nodes }
}

/// Copies at most `limit` processes, including those that have crashed or are suspended.
pub fn copy_processes(limit: usize) -> Vec<ExecNode> {
    with_few_slots_first(limit, &copy_processes_once)
}

fn copy_processes_once(limit: usize) -> Vec<ExecNode> {
    let mut slots = NodeBuffer::new(limit);
    tasks::scan_processes(&mut |process| {
        // SAFETY: DOS passes a live process.
        let had_room = unsafe { slots.add(process, task_details(process, state_of(process))) };
        slots.copy_names();
        !had_room
    });
    slots.into_nodes()
}

/// Copies at most `limit` nodes of a list.
pub fn copy(list: ExecList, limit: usize) -> Vec<ExecNode> {
    with_few_slots_first(limit, &|limit| copy_once(list, limit))
}

fn copy_once(list: ExecList, limit: usize) -> Vec<ExecNode> {
    let mut slots = NodeBuffer::new(limit);
    // SAFETY: each list is walked under its lock, and holds nodes of the kind that is read. Nothing under a lock waits,
    // allocates or panics. Interrupts move tasks between their two lists, so those need Disable.
    unsafe {
        let mut copy_list = |list, details: &dyn Fn(Address) -> NodeDetails| {
            for node in nodes(list) {
                if !slots.add(node, details(node)) {
                    break;
                }
            }
        };
        let library = |node| NodeDetails::Library {
            version: version_of(node),
            open_count: Library::lib_OpenCnt.read(node),
            sizes: (Library::lib_NegSize.read(node), Library::lib_PosSize.read(node)),
        };
        // A resource need not be a library, and then has none of these fields.
        let resource = NodeDetails::Library { version: (0, 0), open_count: 0, sizes: (0, 0) };
        exec().Forbid();
        match list {
            ExecList::Tasks => {
                exec().Disable();
                copy_list(&ExecBase::TaskReady, &|node| task_details(node, TaskState::READY));
                copy_list(&ExecBase::TaskWait, &|node| task_details(node, TaskState::WAITING));
                exec().Enable();
            }
            ExecList::Libraries => copy_list(&ExecBase::LibList, &library),
            ExecList::Devices => copy_list(&ExecBase::DeviceList, &library),
            ExecList::Resources => copy_list(&ExecBase::ResourceList, &|_| resource),
            ExecList::Ports => copy_list(&ExecBase::PortList, &|node| NodeDetails::Port(MsgPort::mp_Flags.read(node))),
        }
        slots.copy_names();
        exec().Permit();
    }
    slots.into_nodes()
}

/// Asks exec to remove the library or device at `base`, if it is on the list and nobody has it open.
pub fn expunge(list: ExecList, base: Address) {
    // SAFETY: under Forbid the list cannot change, so a base that is on it is live and nobody can open it meanwhile.
    unsafe {
        let is_idle = |list| nodes(list).any(|node| node == base) && Library::lib_OpenCnt.read(base) == 0;
        exec().Forbid();
        match list {
            ExecList::Libraries if is_idle(&ExecBase::LibList) => _ = exec().RemLibrary(base),
            ExecList::Devices if is_idle(&ExecBase::DeviceList) => _ = exec().RemDevice(base),
            _ => {}
        }
        exec().Permit();
    }
}
