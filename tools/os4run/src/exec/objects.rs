//! `AllocSysObject` and `FreeSysObject`.

use super::exclusion::{Exclusion, MUTEX};
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::memory::Request;
use crate::os::Os;
use crate::tags::Tags;

methods! {
    700 AllocSysObject [WAITS] alloc_sys_object;
    704 AllocSysObjectTags [WAITS VARARGS] alloc_sys_object;
    708 FreeSysObject [] free_sys_object;
}

struct Type {
    number: u32,
    kind: &'static str,
    tags: &'static [u32],
    make: fn(&mut Os, &Tags, Request) -> Result<u32>,
    undo: fn(&mut Os, u32) -> Result<()>,
}

const TYPES: &[Type] = &[
    Type {
        number: ASOT_PORT,
        kind: "message port",
        tags: &[
            ASOPORT_Size,
            ASOPORT_AllocSig,
            ASOPORT_Action,
            ASOPORT_Pri,
            ASOPORT_Name,
            ASOPORT_Signal,
            ASOPORT_Target,
            ASOPORT_Public,
            ASOPORT_CopyName,
        ],
        make: make_port,
        undo: undo_port,
    },
    Type {
        number: ASOT_IOREQUEST,
        kind: "I/O request",
        tags: &[ASOIOR_Size, ASOIOR_ReplyPort, ASOIOR_Duplicate],
        make: make_io_request,
        undo: |_, _| Ok(()),
    },
    Type {
        number: ASOT_MESSAGE,
        kind: "message",
        tags: &[ASOMSG_Size, ASOMSG_ReplyPort, ASOMSG_Length, ASOMSG_Name],
        make: make_message,
        undo: |_, _| Ok(()),
    },
    Type {
        number: ASOT_HOOK,
        kind: "hook",
        tags: &[ASOHOOK_Size, ASOHOOK_Entry, ASOHOOK_Subentry, ASOHOOK_Data],
        make: make_hook,
        undo: |_, _| Ok(()),
    },
    Type { number: ASOT_MUTEX, kind: MUTEX, tags: &[ASOMUTEX_Recursive], make: make_mutex, undo: Os::forget_exclusion },
    Type {
        number: ASOT_SEMAPHORE,
        kind: "semaphore",
        tags: &[ASOSEM_Size, ASOSEM_Name, ASOSEM_Pri, ASOSEM_Public, ASOSEM_CopyName],
        make: make_semaphore,
        undo: undo_semaphore,
    },
];

fn find_type(number: u32) -> Result<&'static Type> {
    let found = TYPES.iter().find(|known| known.number == number);
    found.map_or_else(|| violation!("os4run does not implement system objects of type {number}"), Ok)
}

fn alloc_sys_object(os: &mut Os, call: &Call) -> Result<Flow> {
    let object = find_type(call.args[0])?;
    let tags = Tags::read(&os.memory, call.array(1), &[object.tags, &[ASO_NoTrack, ASO_MemoryOvr]].concat())?;
    let request = Request { private: tags.value(ASO_MemoryOvr) & MEMF_PRIVATE != 0, ..Request::zeroed(object.kind, 0) };
    (object.make)(os, &tags, request).map(Flow::Return)
}

fn free_sys_object(os: &mut Os, call: &Call) -> Result<Flow> {
    let (object, address) = (find_type(call.args[0])?, call.args[1]);
    if os.memory.expect(address, object.kind).is_ok() {
        (object.undo)(os, address)?;
    }
    if address != 0 {
        os.memory.free(address, object.kind)?;
    }
    Ok(Flow::ReturnNothing)
}

/// Allocates a node with its name, which is copied only if `copy` says so.
fn named_node(os: &mut Os, request: Request, name: u32, copy: bool, priority: u32) -> Result<u32> {
    let copy = copy && name != 0;
    let text = if copy { os.memory.string(name)? } else { Vec::new() };
    let (node, [own_name]) = os.memory.allocate_with_strings(request, [&text])?;
    os.memory.set_all(node, &[(Node::ln_Name, if copy { own_name } else { name }), (Node::ln_Pri, priority)])?;
    Ok(node)
}

fn make_port(os: &mut Os, tags: &Tags, request: Request) -> Result<u32> {
    let request = Request { size: tags.value(ASOPORT_Size).max(MsgPort::SIZE), ..request };
    let name = tags.value(ASOPORT_Name);
    let port = named_node(os, request, name, tags.flag(ASOPORT_CopyName, false), tags.value(ASOPORT_Pri))?;
    let (mut flags, mut signal) = (tags.get(ASOPORT_Action).unwrap_or(PA_SIGNAL), tags.value(ASOPORT_Signal));
    if tags.flag(ASOPORT_AllocSig, tags.get(ASOPORT_Signal).is_none()) {
        let Some(bit) = os.allocate_signal(-1)? else { return os.memory.free(port, request.kind).map(|()| 0) };
        (flags, signal) = (flags | PF_SIGALLOC, bit);
    }
    os.init_port(port, flags, signal, tags.get(ASOPORT_Target).unwrap_or(os.task().address))?;
    if tags.flag(ASOPORT_Public, name != 0) {
        os.publish_port(port)?;
    }
    Ok(port)
}

fn undo_port(os: &mut Os, port: u32) -> Result<()> {
    if os.memory.pins.contains_key(&port) {
        os.withdraw_port(port)?;
    }
    while os.get_message(port)?.is_some() {}
    if os.memory.get(port, MsgPort::mp_Flags)? & PF_SIGALLOC != 0 {
        os.free_signal(os.memory.get(port, MsgPort::mp_SigBit)? as i8)?;
    }
    Ok(())
}

fn make_io_request(os: &mut Os, tags: &Tags, request: Request) -> Result<u32> {
    let original = match tags.value(ASOIOR_Duplicate) {
        0 => Vec::new(),
        other => os.memory.read(other, os.memory.get(other, Message::mn_Length)?)?,
    };
    let size = tags.get(ASOIOR_Size).unwrap_or(original.len() as u32).max(IORequest::SIZE);
    let address = os.memory.allocate(Request { size, ..request })?;
    os.memory.write(address, &original[..original.len().min(size as usize)])?;
    os.memory.set_all(address, &[(Node::ln_Type, NT_REPLYMSG), (Message::mn_Length, size)])?;
    tags.get(ASOIOR_ReplyPort).map_or(Ok(()), |port| os.memory.set(address, Message::mn_ReplyPort, port))?;
    Ok(address)
}

fn make_message(os: &mut Os, tags: &Tags, request: Request) -> Result<u32> {
    let size = tags.value(ASOMSG_Size).max(Message::SIZE);
    let message = os.memory.allocate(Request { size, ..request })?;
    os.memory.set_all(
        message,
        &[
            (Node::ln_Type, NT_MESSAGE),
            (Node::ln_Name, tags.value(ASOMSG_Name)),
            (Message::mn_ReplyPort, tags.value(ASOMSG_ReplyPort)),
            (Message::mn_Length, tags.get(ASOMSG_Length).unwrap_or(size)),
        ],
    )?;
    Ok(message)
}

fn make_hook(os: &mut Os, tags: &Tags, request: Request) -> Result<u32> {
    let hook = os.memory.allocate(Request { size: tags.value(ASOHOOK_Size).max(Hook::SIZE), ..request })?;
    let fields = [(Hook::h_Entry, ASOHOOK_Entry), (Hook::h_SubEntry, ASOHOOK_Subentry), (Hook::h_Data, ASOHOOK_Data)];
    os.memory.set_all(hook, &fields.map(|(field, tag)| (field, tags.value(tag))))?;
    Ok(hook)
}

fn make_mutex(os: &mut Os, tags: &Tags, request: Request) -> Result<u32> {
    let mutex = os.memory.allocate(Request::opaque(request.kind))?;
    os.exec.exclusions.insert(mutex, Exclusion::new(tags.flag(ASOMUTEX_Recursive, false)));
    Ok(mutex)
}

fn make_semaphore(os: &mut Os, tags: &Tags, request: Request) -> Result<u32> {
    let request = Request { size: tags.value(ASOSEM_Size).max(SignalSemaphore::SIZE), ..request };
    let name = tags.value(ASOSEM_Name);
    let semaphore = named_node(os, request, name, tags.flag(ASOSEM_CopyName, false), tags.value(ASOSEM_Pri))?;
    os.init_semaphore(semaphore)?;
    if tags.flag(ASOSEM_Public, name != 0) {
        os.publish_semaphore(semaphore)?;
    }
    Ok(semaphore)
}

fn undo_semaphore(os: &mut Os, semaphore: u32) -> Result<()> {
    if os.memory.pins.contains_key(&semaphore) {
        os.withdraw_semaphore(semaphore)?;
    }
    os.forget_exclusion(semaphore)
}
