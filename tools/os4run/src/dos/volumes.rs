//! Volumes, and the DOS list. That list is built for each `LockDosList`, so a node used later is a freed pointer.

use std::collections::HashMap;

use amiga_model::{IoErr, LockSharing, MachineModel, VolumeInfo};

use super::SUCCESS;
use crate::abi::*;
use crate::calls::{Call, Flow, Result, methods, violation};
use crate::memory::Request;
use crate::os::Os;
use crate::program::ProgramId;
use crate::tags::Tags;
use crate::task::TaskId;

const NODE: &str = "DOS list node";
const TOKEN: &str = "DOS list lock";

methods! {
    544 LockDosList [WAITS] lock_dos_list;
    548 UnLockDosList [] unlock_dos_list;
    568 NextDosEntry [] next_dos_entry;
    580 IsFileSystem [WAITS] is_file_system;
    1056 FileSystemAttr [WAITS] file_system_attr;
    1124 GetDiskInfo [WAITS] get_disk_info;
    1128 GetDiskInfoTags [WAITS VARARGS] get_disk_info;
    1188 FlushVolume [WAITS] flush_volume;
}

#[derive(Default)]
pub struct State {
    /// The lasting node of each volume, for `id_VolumeNode`, and its handler's port.
    mounted: Vec<(VolumeInfo, u32, u32)>,
    /// The lock that an assign's node shows, by its target.
    assign_locks: HashMap<Vec<u8>, u32>,
    views: Vec<View>,
}

struct View {
    task: TaskId,
    flags: u32,
    token: u32,
    /// Each with the `LDF_` flag of its kind.
    nodes: Vec<(u32, u32)>,
}

impl State {
    pub fn is_locked_by(&self, task: TaskId) -> bool {
        self.views.iter().any(|view| view.task == task)
    }
}

pub fn boot(os: &mut Os) -> Result<()> {
    notice_volumes(os)
}

/// Discs come and go.
fn notice_volumes(os: &mut Os) -> Result<()> {
    let is_same = |left: &VolumeInfo, right: &VolumeInfo| left.name == right.name && left.device == right.device;
    let mut volumes = os.machine.volumes();
    os.dos.volumes.mounted.retain(|(known, ..)| volumes.iter().any(|volume| is_same(known, volume)));
    volumes.retain(|volume| !os.dos.volumes.mounted.iter().any(|(known, ..)| is_same(known, volume)));
    for volume in volumes {
        let port = os.memory.allocate(Request::zeroed("handler port", MsgPort::SIZE).lent())?;
        os.init_port(port, PA_IGNORE, 0, 0)?;
        let node = make_volume_node(os, &volume, port)?;
        os.dos.volumes.mounted.push((volume, node, port));
    }
    Ok(())
}

/// Unlocks what is no longer assigned, so that it can be deleted.
pub fn forget_old_assigns(os: &mut Os) -> Result<()> {
    if os.dos.volumes.assign_locks.is_empty() || !os.dos.volumes.views.is_empty() {
        return Ok(());
    }
    let assigns = os.machine.assigns();
    let old = |target: &Vec<u8>, _: &mut u32| !assigns.iter().any(|assign| assign.targets.contains(target));
    let handles: Vec<_> = os.dos.volumes.assign_locks.extract_if(old).collect();
    handles.into_iter().try_for_each(|(_, handle)| os.dispose(handle))
}

/// Leaves `extra` bytes after the structure.
fn make_node(os: &mut Os, kind: u32, name: &[u8], port: u32, extra: u32) -> Result<u32> {
    let request = Request::zeroed(NODE, DosList::SIZE + extra).lent();
    let (node, [name]) = os.memory.allocate_with_strings(request, [&[&[name.len() as u8], name].concat()])?;
    os.memory.set_all(
        node,
        &[
            (DosList::dol_Type, kind),
            (DosList::dol_Port, port),
            (DosList::dol_Name, name / 4),
            (DosList::dol_StructSize, DosList::SIZE),
        ],
    )?;
    Ok(node)
}

fn make_volume_node(os: &mut Os, volume: &VolumeInfo, port: u32) -> Result<u32> {
    let node = make_node(os, DLT_VOLUME, &volume.name, port, 0)?;
    os.memory.set(node, VolumeNode::vn_DOSType, volume.file_system.dos_type())?;
    Ok(node)
}

fn assign_lock(os: &mut Os, target: &[u8]) -> Result<u32> {
    if let Some(&handle) = os.dos.volumes.assign_locks.get(target) {
        return Ok(handle);
    }
    let Ok(lock) = os.machine.lock(None, target, LockSharing::Shared) else { return Ok(0) };
    let handle = os.lend_lock(lock).inspect_err(|_| os.machine.unlock(lock))?;
    os.dos.volumes.assign_locks.insert(target.to_vec(), handle);
    Ok(handle)
}

fn make_nodes(os: &mut Os) -> Result<Vec<(u32, u32)>> {
    notice_volumes(os)?;
    let mut nodes = Vec::new();
    for name in os.machine.empty_drives() {
        nodes.push((make_node(os, DLT_DEVICE, &name, 0, 0)?, LDF_DEVICES));
    }
    for (volume, _, port) in os.dos.volumes.mounted.clone() {
        nodes.insert(0, (make_volume_node(os, &volume, port)?, LDF_VOLUMES));
        nodes.push((make_node(os, DLT_DEVICE, &volume.device, port, 0)?, LDF_DEVICES));
    }
    for name in MachineModel::HANDLERS {
        nodes.push((make_node(os, DLT_DEVICE, name, 0, 0)?, LDF_DEVICES));
    }
    for assign in os.machine.assigns() {
        let Some((first, others)) = assign.targets.split_first() else { continue };
        let node = make_node(os, DLT_LOCK, &assign.name, 0, others.len() as u32 * MultiAssign::SIZE)?;
        let lock = assign_lock(os, first)?;
        os.memory.set(node, AssignNode::an_Lock, lock)?;
        let mut link = AssignNode::an_MultiAssignList.at(node);
        for (entry, target) in (node + DosList::SIZE..).step_by(MultiAssign::SIZE as usize).zip(others) {
            let lock = assign_lock(os, target)?;
            os.memory.set(entry, MultiAssign::dat, lock)?;
            os.memory.set_word(std::mem::replace(&mut link, MultiAssign::ma_Next.at(entry)), entry)?;
        }
        nodes.push((node, LDF_ASSIGNS));
    }
    for pair in nodes.windows(2) {
        os.memory.set(pair[0].0, DosList::dol_Next, pair[1].0 / 4)?;
    }
    Ok(nodes)
}

fn lock_dos_list(os: &mut Os, call: &Call) -> Result<Flow> {
    let flags = call.args[0];
    if (flags & LDF_READ != 0) == (flags & LDF_WRITE != 0) {
        return violation!("LockDosList takes one of LDF_READ and LDF_WRITE");
    }
    // The real list exists all along, so this call cannot fail and costs the program nothing.
    let program = std::mem::replace(&mut os.memory.actor.program, ProgramId::SYSTEM);
    os.memory.unlimited = true;
    let nodes = make_nodes(os)?;
    os.memory.actor.program = program;
    let token = os.memory.allocate(Request::opaque(TOKEN))?;
    os.memory.unlimited = false;
    os.dos.volumes.views.push(View { task: os.scheduler.current, flags, token, nodes });
    Ok(Flow::Return(token))
}

fn unlock_dos_list(os: &mut Os, call: &Call) -> Result<Flow> {
    let (task, views) = (os.scheduler.current, &mut os.dos.volumes.views);
    let Some(at) = views.iter().rposition(|view| view.task == task && view.flags == call.args[0]) else {
        return violation!("this process has not locked the DOS list with the flags {:#x}", call.args[0]);
    };
    let view = views.remove(at);
    view.nodes.into_iter().try_for_each(|(node, _)| os.memory.reclaim(node, NODE))?;
    os.memory.free(view.token, TOKEN)?;
    Ok(Flow::ReturnNothing)
}

fn next_dos_entry(os: &mut Os, call: &Call) -> Result<Flow> {
    let [previous, flags, ..] = call.args;
    for view in os.dos.volumes.views.iter().filter(|view| flags & LDF_ALL & !view.flags == 0) {
        let after = view.nodes.iter().position(|&(node, _)| node == previous).map(|at| at + 1);
        if let Some(start) = after.or((view.token == previous).then_some(0)) {
            return Ok(Flow::Return(
                view.nodes[start..].iter().find(|(_, kind)| kind & flags != 0).map_or(0, |&(node, _)| node),
            ));
        }
    }
    violation!("the DOS list is not locked for the flags {flags:#x} and the node {}", os.memory.describe(previous))
}

fn is_file_system(os: &mut Os, call: &Call) -> Result<Flow> {
    let (dir, path) = os.path(call.args[0])?;
    if os.machine.is_file_system(dir, &path)? { Ok(SUCCESS) } else { Err(IoErr(0).into()) }
}

fn flush_volume(os: &mut Os, call: &Call) -> Result<Flow> {
    let (dir, path) = os.path(call.args[0])?;
    os.machine.flush(dir, &path)?;
    Ok(SUCCESS)
}

fn file_system_attr(os: &mut Os, call: &Call) -> Result<Flow> {
    let tags = Tags::read(&os.memory, call.array(0), &[FSA_StringNameInput, FSA_MaxFileNameLengthR, FSA_MaxFileSizeR])?;
    let (dir, path) = os.path(tags.get(FSA_StringNameInput).ok_or(IoErr::REQUIRED_ARG_MISSING)?)?;
    let volume = os.machine.volume(dir, &path)?;
    if let Some(result) = tags.get(FSA_MaxFileNameLengthR) {
        os.memory.set_word(result, volume.file_system.longest_name() as u32)?;
    }
    if let Some(result) = tags.get(FSA_MaxFileSizeR) {
        os.memory.write(result, &volume.largest_file.ok_or(IoErr::ACTION_NOT_KNOWN)?.to_be_bytes())?;
    }
    Ok(SUCCESS)
}

fn get_disk_info(os: &mut Os, call: &Call) -> Result<Flow> {
    let known = [
        GDI_StringNameInput,
        GDI_FileHandleInput,
        GDI_LockInput,
        GDI_MsgPortInput,
        GDI_VolumeRequired,
        GDI_InfoData,
        GDI_ShowRequesters,
    ];
    let tags = Tags::read(&os.memory, call.array(0), &known)?;
    let (dir, path) = if let Some(name) = tags.get(GDI_StringNameInput) {
        os.path(name)?
    } else if let Some(handle) = tags.get(GDI_FileHandleInput) {
        (None, os.machine.name_of_file(os.file(handle)?)?)
    } else if let Some(port) = tags.get(GDI_MsgPortInput) {
        let mounted = os.dos.volumes.mounted.iter().find(|&&(_, _, own)| own == port);
        (None, [&mounted.ok_or(IoErr::DEVICE_NOT_MOUNTED)?.0.device[..], b":"].concat())
    } else {
        (os.lock(tags.get(GDI_LockInput).ok_or(IoErr::REQUIRED_ARG_MISSING)?)?, Vec::new())
    };
    let volume = os.machine.volume(dir, &path);
    if !tags.flag(GDI_ShowRequesters, false) {
        os.machine.take_requester();
    }
    let volume = volume?;
    notice_volumes(os)?;
    let node =
        os.dos.volumes.mounted.iter().find(|(known, ..)| known.name == volume.name).map_or(0, |&(_, node, _)| node);
    let blocks = |bytes: u64| u32::try_from(bytes.div_ceil(VolumeInfo::BLOCK_SIZE.into())).unwrap_or(u32::MAX);
    os.memory.set_all(
        tags.get(GDI_InfoData).ok_or(IoErr::REQUIRED_ARG_MISSING)?,
        &[
            (
                InfoData::id_DiskState,
                if volume.write_protected { ID_DISKSTATE_WRITE_PROTECTED } else { ID_DISKSTATE_VALIDATED },
            ),
            (InfoData::id_NumBlocks, blocks(volume.capacity)),
            (InfoData::id_NumBlocksUsed, blocks(volume.used)),
            (InfoData::id_BytesPerBlock, VolumeInfo::BLOCK_SIZE),
            (InfoData::id_DOSType, volume.file_system.dos_type()),
            (InfoData::id_VolumeNode, node / 4),
            (InfoData::id_UseCount, 1),
        ],
    )?;
    Ok(Flow::Return(tags.count()))
}
