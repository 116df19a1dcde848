//! Snapshots of the whole machine, which QEMU keeps in its qcow2 disks.

use std::time::Duration;

use fleet_client::tool::{HostTool, ToolContext};
use protocol::methods::Traits;
use protocol::{Error, ErrorCode, Result, record};
use qapi::qmp;
use serde_json::json;

use super::common::open_monitor;
use crate::qemu::monitor::Monitor;
use crate::qemu::sever_link;

const MAX_NAME_BYTES: usize = 100;
/// The timeout for a snapshot command. Saving two gigabytes of memory can take minutes.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(600);

record! {
    pub struct SaveSnapshot {
        /// Up to 100 bytes, without a double quote or a backslash.
        name: String,
        /// Replace a snapshot that has this name already.
        replace: bool = false,
    }

    pub struct LoadSnapshot {
        /// The snapshot's name.
        name: String,
    }

    pub struct DeleteSnapshot {
        /// The snapshot's name.
        name: String,
    }

    pub struct SnapshotChanged {
        /// The snapshot's name.
        name: String,
        /// What QEMU said, which is usually nothing. A failure is an error.
        output: String,
        /// Whether there was a snapshot of this name before.
        existed: bool,
        /// Whether the guest's CPU runs now.
        running: bool,
        /// After qemu_savevm, why this QEMU could not restore the snapshot.
        warning: Option<String>,
    }

    pub struct ListSnapshots {}

    pub struct GuestSnapshot {
        /// Its number in the image.
        id: String,
        /// Its name.
        name: String,
        /// The size of the saved memory.
        vm_size: String,
        /// When it was taken, in UTC.
        date: Option<String>,
        /// How long the guest had run.
        vm_clock: String,
    }

    pub struct Snapshots {
        /// The snapshots in the guest's disks.
        snapshots: Vec<GuestSnapshot>,
        /// QEMU's own list.
        raw: String,
    }
}

/// Lists the snapshots from the disks' descriptions. QEMU's own table cannot be parsed reliably: its columns change
/// between versions, and a name can hold spaces.
async fn list(monitor: &mut Monitor<'_>) -> Result<Vec<GuestSnapshot>> {
    let disks = monitor.run(qmp::query_block {}).await?;
    let mut snapshots: Vec<GuestSnapshot> = Vec::new();
    let lists =
        disks.as_array().into_iter().flatten().filter_map(|disk| disk["inserted"]["image"]["snapshots"].as_array());
    for found in lists.flatten() {
        let text = |field: &str| found[field].as_str().unwrap_or_default().to_owned();
        let number = |field: &str| found[field].as_i64().unwrap_or_default();
        let (name, clock) = (text("name"), number("vm-clock-sec"));
        // A snapshot appears on every disk. Prefer the entry of the one disk that holds the saved memory.
        if number("vm-state-size") > 0 {
            snapshots.retain(|known| known.name != name);
        } else if snapshots.iter().any(|known| known.name == name) {
            continue;
        }
        snapshots.push(GuestSnapshot {
            id: text("id"),
            name,
            vm_size: format!("{:.1} MiB", number("vm-state-size") as f64 / f64::from(1 << 20)),
            date: jiff::Timestamp::from_second(number("date-sec")).ok().map(|date| date.to_string()),
            vm_clock: format!("{:02}:{:02}:{:02}", clock / 3600, clock / 60 % 60, clock % 60),
        });
    }
    Ok(snapshots)
}

/// Why restoring a snapshot would wreck a guest on this machine of QEMU's, such as `pegasos2-machine`.
fn restore_hazard(major_version: u64, machine: &str, has_kernel: bool) -> Option<&'static str> {
    match machine {
        "pegasos2-machine" if major_version >= 10 && has_kernel => {
            Some("From version 10, QEMU crashes when it restores a pegasos2 that was started with -kernel, as BBoot is")
        }
        "sam460ex-machine" if major_version < 8 => Some("Before version 8, QEMU restores a sam460ex only in part"),
        _ => None,
    }
}

/// Gets the facts for [`restore_hazard`] from QEMU itself, since it may not have been started from our config.
async fn ask_for_restore_hazard(monitor: &mut Monitor<'_>) -> Result<Option<&'static str>> {
    let major_version = monitor.run(qmp::query_version {}).await?["qemu"]["major"].as_u64().unwrap_or_default();
    let machine = monitor.run_named("qom-get", json!({"path": "/machine", "property": "type"})).await?;
    let kernel = monitor.run_named("qom-get", json!({"path": "/machine", "property": "kernel"})).await?;
    let has_kernel = kernel.as_str().is_some_and(|file| !file.is_empty());
    Ok(restore_hazard(major_version, machine.as_str().unwrap_or_default(), has_kernel))
}

#[derive(Clone, Copy, PartialEq)]
enum SnapshotChange {
    Save { may_replace: bool },
    Load,
    Delete,
}

impl SnapshotChange {
    /// The command of QEMU's monitor.
    fn verb(self) -> &'static str {
        match self {
            Self::Save { .. } => "savevm",
            Self::Load => "loadvm",
            Self::Delete => "delvm",
        }
    }
}

fn validate_name(name: &str) -> Result<()> {
    // The name goes into a line for QEMU's monitor, between quotes.
    let is_special = |character: char| character.is_control() || "\"\\".contains(character);
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(is_special) {
        let rule =
            format!("A name has 1 to {MAX_NAME_BYTES} bytes, and no double quote, backslash or control character");
        return Err(Error::invalid("name", rule));
    }
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Error::invalid("name", "QEMU would take a name of only digits for another snapshot's number")
            .hint("Use a name with a letter in it"));
    }
    Ok(())
}

/// Saves, loads or deletes a snapshot, after checking that this is safe.
async fn apply(call: ToolContext<'_>, change: SnapshotChange, name: String) -> Result<SnapshotChanged> {
    validate_name(&name)?;
    let verb = change.verb();
    let is_save = matches!(change, SnapshotChange::Save { .. });
    let target = call.target()?;
    let mut monitor = open_monitor(call).await?;

    let names: Vec<String> = list(&mut monitor).await?.into_iter().map(|snapshot| snapshot.name).collect();
    let existed = names.contains(&name);
    // Given an unknown name, loadvm would leave the guest stopped, and delvm would say nothing.
    if !existed && !is_save {
        let hint = if names.is_empty() { "There is none".into() } else { format!("There are: {}", names.join(", ")) };
        return Err(Error::new(ErrorCode::NOT_FOUND, format!("There is no snapshot {name:?}")).about(name).hint(hint));
    }
    if existed && change == (SnapshotChange::Save { may_replace: false }) {
        return Err(Error::new(ErrorCode::EXISTS, format!("There is a snapshot {name:?} already"))
            .about(name)
            .hint("Use another name, or pass replace: true to overwrite it"));
    }
    let hazard = ask_for_restore_hazard(&mut monitor).await?;
    if let Some(hazard) = hazard
        && change == SnapshotChange::Load
    {
        return Err(Error::new(ErrorCode::NOT_CAPABLE, format!("{hazard}, so nothing was restored"))
            .about(name)
            .hint("The guest runs on. To restore it, use another version of QEMU, or boot it from a ROM"));
    }

    let sever = async || {
        if change == SnapshotChange::Load {
            sever_link(target, "The guest was put back to a snapshot").await;
        }
    };
    monitor.reply_timeout = SNAPSHOT_TIMEOUT;
    // Sever the link beforehand too, since QEMU carries on even if this call is cancelled.
    sever().await;
    let output = call.watcher.cancel.run_until_cancelled(monitor.run_line(&format!("{verb} \"{name}\""))).await;
    sever().await;
    let output = output.ok_or_else(|| Error::may_have_run("QEMU cannot interrupt its work on a snapshot"))??;
    if output.contains("Error") {
        return Err(monitor.refused(verb, &output.replace("Error: ", "")).hint(match change {
            SnapshotChange::Load => "The guest is stopped and may be half restored: restart it with qemu_reset",
            _ => "Snapshots need a qcow2 disk, and every writable disk must be qcow2",
        }));
    }
    let warning = hazard.filter(|_| is_save).map(|hazard| format!("{hazard}. qemu_loadvm will refuse this guest."));
    Ok(SnapshotChanged { name, output, existed, warning, running: monitor.run_state().await? == "running" })
}

impl HostTool for SaveSnapshot {
    type Reply = SnapshotChanged;
    const TITLE: &str = "qemu.savevm";
    const DESCRIPTION: &str = "Saves a guest's memory, devices and disks under a name. Its disks must be qcow2.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<SnapshotChanged> {
        apply(call, SnapshotChange::Save { may_replace: self.replace }, self.name).await
    }
}

impl HostTool for LoadSnapshot {
    type Reply = SnapshotChanged;
    const TITLE: &str = "qemu.loadvm";
    const DESCRIPTION: &str = "Restores a guest from a snapshot. Everything since then is lost, on its disks too.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target().restarting();

    async fn run(self, call: ToolContext<'_>) -> Result<SnapshotChanged> {
        apply(call, SnapshotChange::Load, self.name).await
    }
}

impl HostTool for DeleteSnapshot {
    type Reply = SnapshotChanged;
    const TITLE: &str = "qemu.delete_snapshot";
    const DESCRIPTION: &str = "Deletes a snapshot from a running guest's disks.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<SnapshotChanged> {
        apply(call, SnapshotChange::Delete, self.name).await
    }
}

impl HostTool for ListSnapshots {
    type Reply = Snapshots;
    const TITLE: &str = "qemu.list_snapshots";
    const DESCRIPTION: &str = "The snapshots in a running guest's disks.";
    const TRAITS: Traits = Traits::READ.naming_target();

    async fn run(self, call: ToolContext<'_>) -> Result<Snapshots> {
        let mut monitor = open_monitor(call).await?;
        Ok(Snapshots { snapshots: list(&mut monitor).await?, raw: monitor.run_line("info snapshots").await? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_restore_that_is_known_to_wreck_the_guest_is_refused() {
        let cases = [
            (10, "pegasos2", true, true),
            (10, "pegasos2", false, false),
            (7, "pegasos2", true, false),
            (10, "amigaone", true, false),
            (7, "sam460ex", false, true),
            (10, "sam460ex", false, false),
        ];
        for (version, board, has_kernel, is_refused) in cases {
            let hazard = restore_hazard(version, &format!("{board}-machine"), has_kernel);
            assert_eq!(hazard.is_some(), is_refused, "{board} on {version}");
        }
    }
}
