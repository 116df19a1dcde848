//! The `sys` methods for exec's lists (tasks, libraries, devices and ports) and for alerts.

use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::sys::{
    DecodeAlert, DecodedAlert, Devices, Expunge, Expunged, Expunging, GetDevices, GetLastAlert, GetLibraries,
    GetModules, GetPorts, GetTasks, LastAlert, Libraries, Library, Module, ModuleKind, Modules, Port, Ports, Task,
    TaskState, Tasks,
};

use protocol::wire::Inline;

use crate::base::{limits, text};
use crate::platform::{ExecList, ExecNode, NodeDetails};
use crate::runtime::worker::Context;
use crate::services::debug::alert;

/// Describes the nodes of one of exec's lists. Also returns whether the list was cut off at [`limits::LIST_NODES`].
fn read_list<T>(context: &Context<'_>, list: ExecList, describe: impl Fn(&ExecNode) -> Option<T>) -> (Vec<T>, bool) {
    let nodes = context.os.exec_list(list, limits::LIST_NODES + 1);
    (nodes.iter().take(limits::LIST_NODES).filter_map(describe).collect(), nodes.len() > limits::LIST_NODES)
}

fn task(node: &ExecNode) -> Option<Task> {
    let NodeDetails::Task { kind, state, pid } = node.details else { return None };
    let name = text::decode(&node.name);
    let priority = node.priority.into();
    Some(Task { name, r#type: kind, priority, state, address: node.address, pid })
}

pub fn tasks(context: &mut Context<'_>, _: GetTasks) -> Result<Tasks> {
    let (all, truncated) = read_list(context, ExecList::Tasks, task);
    let (ready, waiting) = all.into_iter().partition(|task| task.state == TaskState::READY);
    let processes = context.os.processes(limits::LIST_NODES);
    let stopped = processes
        .iter()
        .filter_map(task)
        .filter(|task| matches!(task.state, TaskState::CRASHED | TaskState::SUSPENDED));
    Ok(Tasks { ready, waiting, truncated, stopped: stopped.collect() })
}

fn library(node: &ExecNode) -> Option<Library> {
    let NodeDetails::Library { version: (version, revision), open_count, .. } = node.details else { return None };
    let name = text::decode(&node.name);
    Some(Library { name, version: version.into(), revision: revision.into(), open_count: open_count.into() })
}

pub fn modules(context: &mut Context<'_>, _: GetModules) -> Result<Modules> {
    let mut all = Modules::default();
    for (list, kind) in [
        (ExecList::Libraries, ModuleKind::LIBRARY),
        (ExecList::Devices, ModuleKind::DEVICE),
        (ExecList::Resources, ModuleKind::RESOURCE),
    ] {
        let (modules, truncated) = read_list(context, list, |node| {
            let NodeDetails::Library { sizes: (before, after), .. } = node.details else { return None };
            let (neg_size, pos_size) = (u32::from(before), u32::from(after));
            let lib_base = node.address;
            let base = lib_base.wrapping_sub(neg_size);
            let library = Inline(library(node)?);
            Some(Module { library, kind, base, lib_base, neg_size, pos_size, size: neg_size + pos_size })
        });
        all.modules.extend(modules);
        all.truncated |= truncated;
    }
    Ok(all)
}

pub fn expunge(context: &mut Context<'_>, Expunge { name }: Expunge) -> Result<Expunged> {
    let os = context.os;
    let wanted = text::encode("name", &name)?;
    // Returns the list that has the name, the node's address and its open count.
    let find = || {
        [ExecList::Libraries, ExecList::Devices].into_iter().find_map(|list| {
            let nodes = os.exec_list(list, limits::LIST_NODES);
            let node = nodes.iter().find(|node| text::same_name(&node.name, &wanted))?;
            Some((list, node.address, library(node)?.open_count))
        })
    };

    let Some((list, base, _)) = find() else { return Ok(Expunged { name, ..Expunged::default() }) };
    os.expunge(list, base);
    let (state, open_count) = match find() {
        None => (Expunging::REMOVED, 0),
        Some((.., 0)) => (Expunging::REFUSED, 0),
        Some((.., open_count)) => (Expunging::IN_USE, open_count),
    };
    Ok(Expunged { name, state, open_count })
}

pub fn libraries(context: &mut Context<'_>, _: GetLibraries) -> Result<Libraries> {
    let (libraries, truncated) = read_list(context, ExecList::Libraries, library);
    Ok(Libraries { libraries, truncated })
}

pub fn devices(context: &mut Context<'_>, _: GetDevices) -> Result<Devices> {
    let (devices, truncated) = read_list(context, ExecList::Devices, library);
    Ok(Devices { devices, truncated })
}

pub fn ports(context: &mut Context<'_>, _: GetPorts) -> Result<Ports> {
    let (ports, truncated) = read_list(context, ExecList::Ports, |node| {
        let NodeDetails::Port(flags) = node.details else { return None };
        Some(Port { name: text::decode(&node.name), priority: node.priority.into(), flags: flags.into() })
    });
    Ok(Ports { ports, truncated })
}

pub fn lastalert(context: &mut Context<'_>, _: GetLastAlert) -> Result<LastAlert> {
    let values @ [alert_code, ..] = context.os.last_alert();
    let decoded = (alert_code != alert::NONE).then(|| alert::decode(alert_code));
    Ok(LastAlert { alert_code, values: values.into(), no_alert_recorded: decoded.is_none(), decoded })
}

pub fn alert_decode(_: &mut Context<'_>, request: DecodeAlert) -> Result<DecodedAlert> {
    Ok(DecodedAlert { code: request.code, decoded: alert::decode(request.code) })
}
