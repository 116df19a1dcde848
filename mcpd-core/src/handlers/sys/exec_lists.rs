//! Exec's lists and alerts.

use alloc::string::String;
use alloc::vec::Vec;

use protocol::Result;
use protocol::messages::sys::{
    DecodeAlert, DecodedAlert, Devices, GetDevices, GetLastAlert, GetLibraries, GetPorts, GetTasks, LastAlert,
    Libraries, Library, Port, Ports, Task, TaskState, Tasks,
};

use crate::platform::{ExecList, ExecNode, NodeDetails};
use crate::worker::Context;
use crate::{alert, limits, text};

const NO_ALERT: u32 = u32::MAX;

/// The entries that `describe` makes of name, priority and details, and whether the list is longer.
fn read<T>(
    context: &Context<'_>,
    list: ExecList,
    describe: fn(String, i32, NodeDetails) -> Option<T>,
) -> (Vec<T>, bool) {
    let nodes = context.os.exec_list(list, limits::LIST_NODES + 1);
    let entry = |node: &ExecNode| describe(text::decode(&node.name), node.priority.into(), node.details);
    (nodes.iter().take(limits::LIST_NODES).filter_map(entry).collect(), nodes.len() > limits::LIST_NODES)
}

pub fn tasks(context: &mut Context<'_>, _: GetTasks) -> Result<Tasks> {
    let (all, truncated) = read(context, ExecList::Tasks, |name, priority, details| {
        let NodeDetails::Task(r#type, state) = details else { return None };
        Some(Task { name, r#type, priority, state })
    });
    let (ready, waiting) = all.into_iter().partition(|task| task.state == TaskState::READY);
    Ok(Tasks { ready, waiting, truncated })
}

fn library(name: String, _priority: i32, details: NodeDetails) -> Option<Library> {
    let NodeDetails::Library((version, revision), open_count) = details else { return None };
    Some(Library { name, version: version.into(), revision: revision.into(), open_count: open_count.into() })
}

pub fn libraries(context: &mut Context<'_>, _: GetLibraries) -> Result<Libraries> {
    let (libraries, truncated) = read(context, ExecList::Libraries, library);
    Ok(Libraries { libraries, truncated })
}

pub fn devices(context: &mut Context<'_>, _: GetDevices) -> Result<Devices> {
    let (devices, truncated) = read(context, ExecList::Devices, library);
    Ok(Devices { devices, truncated })
}

pub fn ports(context: &mut Context<'_>, _: GetPorts) -> Result<Ports> {
    let (ports, truncated) = read(context, ExecList::Ports, |name, priority, details| {
        let NodeDetails::Port(flags) = details else { return None };
        Some(Port { name, priority, flags: flags.into() })
    });
    Ok(Ports { ports, truncated })
}

pub fn lastalert(context: &mut Context<'_>, _: GetLastAlert) -> Result<LastAlert> {
    let values @ [alert_code, ..] = context.os.last_alert();
    let decoded = (alert_code != NO_ALERT).then(|| alert::decode(alert_code));
    Ok(LastAlert { alert_code, values: values.into(), no_alert_recorded: decoded.is_none(), decoded })
}

pub fn alert_decode(_: &mut Context<'_>, request: DecodeAlert) -> Result<DecodedAlert> {
    Ok(DecodedAlert { code: request.code, decoded: alert::decode(request.code) })
}
