//! `installer_list_machines` and `installer_required_files`: what the recipes say.

use fleet_client::tool::{HostTool, Scope, ToolContext};
use installer_payload::recipes::{DAEMON, MACHINE_HINT, MACHINES, MachineRecipe};
use protocol::methods::Traits;
use protocol::{Error, Result, record};

use super::common::own_or_default;

record! {
    pub struct ListMachines {}

    pub struct Machines {
        /// Those that have a recipe.
        machines: Vec<MachineDescription>,
    }

    pub struct MachineDescription {
        /// What the parameter machine takes.
        machine_id: String,
        /// Its full name.
        friendly_name: String,
        /// How the name of its disc's image starts.
        iso_prefix: String,
        /// Other names for it, in any letter case.
        aliases: Vec<String>,
        /// The updates that its disc lacks.
        updates_applied: Vec<u32>,
        /// Whether it needs Enhancer Software.
        needs_enhancer_lha: bool,
        /// Always false.
        needs_rescuev2_usb: bool,
        /// What CD-Version.txt on its disc holds.
        cd_version_signature: Option<String>,
        /// The other archives that it needs.
        extras: Vec<String>,
    }

    pub struct RequiredFiles {
        /// X5000, A1222, AmigaOne, PegasosII or Sam460. Without it, `machine` of the config's [defaults].
        machine: Option<String> = None,
    }

    pub struct Requirements {
        /// The machine.
        machine: String,
        /// What the folder of sources must hold.
        files: Vec<Required>,
        /// Always false: no recipe reads the A1222's rescue volume.
        needs_rescuev2_usb: bool,
        /// Always empty.
        rescuev2_volumes: Vec<String>,
        /// Always null.
        rescuev2_signature: Option<String>,
    }

    pub struct Required {
        /// iso, update, enhancer, extra or daemon.
        role: String,
        /// Its name, in any letter case. The disc's has a star for the version, and may also end in .iso.lha.
        filename: String,
        /// How the disc's name starts.
        iso_prefix: Option<String>,
        /// An update's number.
        update_index: Option<u32>,
    }
}

impl HostTool for ListMachines {
    type Reply = Machines;
    const TITLE: &str = "installer.list_machines";
    const DESCRIPTION: &str = "The machines on which AmigaOS 4.1 Final Edition can be installed, with their updates.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, _: ToolContext<'_>) -> Result<Machines> {
        Ok(Machines { machines: MACHINES.iter().map(describe).collect() })
    }
}

fn describe(machine: &MachineRecipe) -> MachineDescription {
    let with_role = |role| machine.archives.iter().filter(move |archive| archive.role == role);
    MachineDescription {
        machine_id: machine.id.into(),
        friendly_name: machine.friendly_name.into(),
        iso_prefix: machine.iso_prefix.into(),
        aliases: machine.aliases.iter().copied().map(String::from).collect(),
        updates_applied: machine.archives.iter().filter_map(|archive| archive.update).map(u32::from).collect(),
        needs_enhancer_lha: with_role("enhancer").next().is_some(),
        needs_rescuev2_usb: false,
        cd_version_signature: machine.signature.map(String::from),
        extras: with_role("extra").map(|archive| archive.name.into()).collect(),
    }
}

impl HostTool for RequiredFiles {
    type Reply = Requirements;
    const TITLE: &str = "installer.required_files";
    const DESCRIPTION: &str = "The media that an install on one machine needs.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, call: ToolContext<'_>) -> Result<Requirements> {
        let name = own_or_default(self.machine, &call.fleet.settings.install.machine);
        let machine = name.as_deref().and_then(MachineRecipe::named).ok_or_else(|| {
            let unknown = |name| format!("There is no recipe for the machine {name:?}");
            Error::invalid("machine", name.map_or("No machine is named".into(), unknown)).hint(MACHINE_HINT)
        })?;
        let file =
            |role: &str, name: &str| Required { role: role.into(), filename: name.into(), ..Required::default() };
        let prefix = machine.iso_prefix;
        let disc = Required { iso_prefix: Some(prefix.into()), ..file("iso", &format!("{prefix}*.iso")) };
        let archives = machine
            .archives
            .iter()
            .map(|it| Required { update_index: it.update.map(u32::from), ..file(it.role, it.name) });
        let files = [disc].into_iter().chain(archives).chain([file("daemon", DAEMON)]).collect();
        Ok(Requirements { machine: machine.id.into(), files, ..Requirements::default() })
    }
}
