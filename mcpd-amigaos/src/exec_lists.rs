//! Copying exec's lists while nothing can change them.

use alloc::vec;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use mcpd_core::platform::{ExecList, ExecNode, NodeDetails};
use protocol::messages::sys::{TaskKind, TaskState};

use crate::abi::{Address, ExecBase, Field, Library, List, MsgPort, NT_PROCESS, NT_TASK, Node, pointer_to};
use crate::process::{EXEC_BASE, exec};
use crate::system::version_of;

const NAME_BYTES: usize = 64;

#[derive(Clone, Copy)]
struct Slot {
    name: [u8; NAME_BYTES],
    priority: i8,
    details: NodeDetails,
}

/// The nodes of one of ExecBase's lists. A list ends at the node without a successor.
///
/// # Safety
///
/// The list's lock must be held for as long as the iterator and its nodes are used.
pub unsafe fn nodes(list: &Field<[u8; 14]>) -> impl Iterator<Item = Address> + use<> {
    // SAFETY: the caller's promise.
    let mut next = unsafe { List::lh_Head.read(EXEC_BASE.load(Relaxed) + list.0) };
    core::iter::from_fn(move || {
        // SAFETY: the caller's promise, and `next` is a node or the list's tail.
        let successor = unsafe { Node::ln_Succ.read(next) };
        (successor != 0).then(|| core::mem::replace(&mut next, successor))
    })
}

/// # Safety
///
/// `node` must be a live node, whose name is null or a C string.
unsafe fn fill(slot: &mut Slot, node: Address, details: NodeDetails) {
    // SAFETY: the caller's promise, and no byte after the name's NUL is read.
    unsafe {
        (slot.priority, slot.details) = (Node::ln_Pri.read(node), details);
        let name = pointer_to::<u8>(Node::ln_Name.read(node));
        let bytes =
            (0..).map_while(|index| (!name.is_null()).then(|| name.add(index).read()).filter(|byte| *byte != 0));
        slot.name.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
    }
}

pub fn copy(list: ExecList, limit: usize) -> Vec<ExecNode> {
    // Written now, so that no page of it has to be fetched under the lock.
    let mut slots = vec![Slot { name: [0; NAME_BYTES], priority: 0, details: NodeDetails::Port(0) }; limit];
    let mut free = slots.iter_mut();
    // SAFETY: each list is walked under its lock, and holds nodes of the kind that is read. Nothing under a lock waits,
    // allocates or panics. Interrupts move tasks between their two lists, so those need Disable.
    unsafe {
        let mut take = |list, details: &dyn Fn(Address) -> NodeDetails| {
            nodes(list).zip(&mut free).for_each(|(node, slot)| fill(slot, node, details(node)));
        };
        let library = |node| NodeDetails::Library(version_of(node), Library::lib_OpenCnt.read(node));
        let kind = |node| match Node::ln_Type.read(node) {
            NT_TASK => TaskKind::TASK,
            NT_PROCESS => TaskKind::PROCESS,
            _ => TaskKind::UNKNOWN,
        };
        exec().Forbid();
        match list {
            ExecList::Tasks => {
                exec().Disable();
                take(&ExecBase::TaskReady, &|node| NodeDetails::Task(kind(node), TaskState::READY));
                take(&ExecBase::TaskWait, &|node| NodeDetails::Task(kind(node), TaskState::WAITING));
                exec().Enable();
            }
            ExecList::Libraries => take(&ExecBase::LibList, &library),
            ExecList::Devices => take(&ExecBase::DeviceList, &library),
            ExecList::Ports => take(&ExecBase::PortList, &|node| NodeDetails::Port(MsgPort::mp_Flags.read(node))),
        }
        exec().Permit();
    }
    let count = limit - free.len();
    let node = |slot: &Slot| {
        let name = slot.name.into_iter().take_while(|byte| *byte != 0).collect();
        ExecNode { name, priority: slot.priority, details: slot.details }
    };
    slots[..count].iter().map(node).collect()
}
