//! Snapshots of the whole machine, which QEMU keeps in its qcow2 disks.

use std::time::Duration;

use fleet_client::tool::{Call, HostTool};
use protocol::methods::Traits;
use protocol::{Error, ErrorCode, Result, record};
use qapi::qmp;
use serde_json::json;

use super::common::open_monitor;
use crate::qemu::monitor::Monitor;
use crate::qemu::sever_link;

const LONGEST_NAME: usize = 100;
/// Two gigabytes of memory can take minutes.
const SNAPSHOT_LIMIT: Duration = Duration::from_secs(600);

record! {
    pub struct Save {
        /// Up to 100 bytes, without a double quote or a backslash.
        name: String,
        /// Replace a snapshot that has this name already.
        replace: bool = false,
    }

    pub struct Load {
        /// The snapshot.
        name: String,
    }

    pub struct Delete {
        /// The snapshot.
        name: String,
    }

    pub struct Done {
        /// The snapshot.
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

    pub struct List {}

    pub struct Snapshot {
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
        /// Those in the guest's disks.
        snapshots: Vec<Snapshot>,
        /// QEMU's own list.
        raw: String,
    }
}

/// From the disks' descriptions, since the columns of QEMU's own list change and a name can hold spaces.
async fn list(monitor: &mut Monitor<'_>) -> Result<Vec<Snapshot>> {
    let (disks, mut snapshots) = (monitor.run(qmp::query_block {}).await?, Vec::<Snapshot>::new());
    let lists = disks.as_array().into_iter().flatten().filter_map(|it| it["inserted"]["image"]["snapshots"].as_array());
    for found in lists.flatten() {
        let text = |field: &str| found[field].as_str().unwrap_or_default().to_owned();
        let number = |field: &str| found[field].as_i64().unwrap_or_default();
        let (name, clock) = (text("name"), number("vm-clock-sec"));
        // Every disk has the name, and one of them the memory.
        if number("vm-state-size") > 0 {
            snapshots.retain(|known| known.name != name);
        } else if snapshots.iter().any(|known| known.name == name) {
            continue;
        }
        snapshots.push(Snapshot {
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

/// QEMU itself is asked, since it may have been started elsewhere.
async fn ask_for_restore_hazard(monitor: &mut Monitor<'_>) -> Result<Option<&'static str>> {
    let major_version = monitor.run(qmp::query_version {}).await?["qemu"]["major"].as_u64().unwrap_or_default();
    let machine = monitor.run_named("qom-get", json!({"path": "/machine", "property": "type"})).await?;
    let kernel = monitor.run_named("qom-get", json!({"path": "/machine", "property": "kernel"})).await?;
    let has_kernel = kernel.as_str().is_some_and(|file| !file.is_empty());
    Ok(restore_hazard(major_version, machine.as_str().unwrap_or_default(), has_kernel))
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Save { may_replace: bool },
    Load,
    Delete,
}

impl Change {
    /// The command of QEMU's monitor.
    fn verb(self) -> &'static str {
        match self {
            Self::Save { .. } => "savevm",
            Self::Load => "loadvm",
            Self::Delete => "delvm",
        }
    }
}

async fn apply(call: Call<'_>, change: Change, name: String) -> Result<Done> {
    let (verb, is_save) = (change.verb(), matches!(change, Change::Save { .. }));
    // The name goes into a line for QEMU's monitor, between quotes.
    let is_special = |character: char| character.is_control() || "\"\\".contains(character);
    if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(is_special) {
        let rule = format!("A name has 1 to {LONGEST_NAME} bytes, and no double quote, backslash or control character");
        return Err(Error::invalid("name", rule));
    }
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Error::invalid("name", "QEMU would take a name of only digits for another snapshot's number")
            .hint("Use a name with a letter in it"));
    }
    let (target, mut monitor) = (call.target()?, open_monitor(call).await?);
    let names: Vec<String> = list(&mut monitor).await?.into_iter().map(|snapshot| snapshot.name).collect();
    let existed = names.contains(&name);
    // Given an unknown name, loadvm would leave the guest stopped, and delvm would say nothing.
    if !existed && !is_save {
        let hint = if names.is_empty() { "There is none".into() } else { format!("There are: {}", names.join(", ")) };
        return Err(Error::new(ErrorCode::NOT_FOUND, format!("There is no snapshot {name:?}")).about(name).hint(hint));
    }
    if existed && change == (Change::Save { may_replace: false }) {
        return Err(Error::new(ErrorCode::EXISTS, format!("There is a snapshot {name:?} already"))
            .about(name)
            .hint("Use another name, or pass replace: true to lose that one"));
    }
    let hazard = ask_for_restore_hazard(&mut monitor).await?;
    if let Some(hazard) = hazard.filter(|_| change == Change::Load) {
        return Err(Error::new(ErrorCode::NOT_CAPABLE, format!("{hazard}, so nothing was restored"))
            .about(name)
            .hint("The guest runs on. To restore it, use another version of QEMU, or boot it from a ROM"));
    }
    let sever = async || {
        if change == Change::Load {
            sever_link(target, "The guest was put back to a snapshot").await;
        }
    };
    monitor.patience = SNAPSHOT_LIMIT;
    // Before as well, since QEMU goes on if this call is given up.
    sever().await;
    let output = call.watcher.cancel.run_until_cancelled(monitor.run_line(&format!("{verb} \"{name}\""))).await;
    sever().await;
    let output = output.ok_or_else(|| Error::may_have_run("QEMU cannot break off its work on a snapshot"))??;
    if output.contains("Error") {
        return Err(monitor.refused(verb, &output.replace("Error: ", "")).hint(match change {
            Change::Load => "The guest is stopped and may be half restored: start it afresh with qemu_reset",
            _ => "Snapshots need a qcow2 disk, and no other kind that can be written",
        }));
    }
    let warning = hazard.filter(|_| is_save).map(|hazard| format!("{hazard}. qemu_loadvm will refuse this guest."));
    Ok(Done { name, output, existed, warning, running: monitor.run_state().await? == "running" })
}

impl HostTool for Save {
    type Reply = Done;
    const TITLE: &str = "qemu.savevm";
    const DESCRIPTION: &str = "Saves a guest's memory, devices and disks under a name. Its disks must be qcow2.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Done> {
        apply(call, Change::Save { may_replace: self.replace }, self.name).await
    }
}

impl HostTool for Load {
    type Reply = Done;
    const TITLE: &str = "qemu.loadvm";
    const DESCRIPTION: &str = "Puts a guest back to a snapshot. All that it has done since is lost, on its disks too.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target().restarting();

    async fn run(self, call: Call<'_>) -> Result<Done> {
        apply(call, Change::Load, self.name).await
    }
}

impl HostTool for Delete {
    type Reply = Done;
    const TITLE: &str = "qemu.delete_snapshot";
    const DESCRIPTION: &str = "Deletes a snapshot from a running guest's disks.";
    const TRAITS: Traits = Traits::DESTRUCTIVE.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Done> {
        apply(call, Change::Delete, self.name).await
    }
}

impl HostTool for List {
    type Reply = Snapshots;
    const TITLE: &str = "qemu.list_snapshots";
    const DESCRIPTION: &str = "The snapshots in a running guest's disks.";
    const TRAITS: Traits = Traits::READ.naming_target();

    async fn run(self, call: Call<'_>) -> Result<Snapshots> {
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
