//! Building QEMU's command line from a target's config.

use std::path::{Path, PathBuf};

use fleet_client::config::qemu::{Boot, PlainGuest};
use fleet_client::config::{DaemonLocation, HostSettings, TargetConfig};
use protocol::{Error, ErrorCode, Result};

use super::address::{Address, LOOPBACK};
use super::arguments::{QemuArgument, QemuArguments, escape, kind, parts};
use super::channels::Channels;
use super::paths::absolute;
use super::version::{Version, has_only_vnc, version_of};
use super::{boards, kyvos, process};

/// The character device of the first serial port.
pub const CONSOLE: &str = "fleet-console";
/// The character device of a second monitor, which only reports events.
pub const EVENTS: &str = "fleet-events";
const DAEMON_PORT: u16 = 4322;
const DISCOVERY_PORT: u16 = 4323;

/// How a guest would be started.
pub struct LaunchPlan {
    pub binary: PathBuf,
    pub version: Version,
    /// Where QEMU runs.
    pub folder: PathBuf,
    pub arguments: QemuArguments,
    /// The address on this computer that is forwarded to the daemon.
    pub daemon: Option<Address>,
    pub discovery_port: Option<u16>,
    /// Whether QEMU has no window to show the guest in, and would open a VNC port instead.
    pub falls_back_to_vnc: bool,
    pub has_clean_room_firmware: bool,
    /// Notes for the user on where the plan departs from the config.
    pub notes: Vec<String>,
}

impl LaunchPlan {
    pub async fn of(settings: &HostSettings, target: &TargetConfig) -> Result<Self> {
        let (qemu, name) = (&target.qemu, &target.name);
        let binary = process::emulator(settings);
        let version = version_of(&binary).await?;
        // QEMU will run in the folder that contains `anchor_file`.
        let (mut arguments, anchor_file) = match (&qemu.kyvos_file, &qemu.plain) {
            // Relative paths in a Kyvos file start at QEMU's own folder.
            (Some(file), _) if binary.is_absolute() => (kyvos::arguments(file)?, binary.clone()),
            (Some(file), _) => (kyvos::arguments(file)?, absolute(file).into()),
            (None, Some(guest)) => (boards::arguments(target.machine.as_deref(), guest, version)?, PathBuf::new()),
            (None, None) => {
                return Err(Error::new(ErrorCode::NOT_CAPABLE, format!("The config does not say how to start {name}"))
                    .hint(format!("Give it qemu_config = \"config.json of Kyvos\", or add [targets.{name}.qemu]")));
            }
        };
        arguments.add_words(qemu.extra_args.iter().cloned());
        let folder = anchor_file.parent().unwrap_or(Path::new(".")).into();
        let mut plan = Self {
            binary,
            version,
            folder,
            arguments,
            daemon: None,
            discovery_port: None,
            falls_back_to_vnc: false,
            has_clean_room_firmware: matches!(qemu.plain, Some(PlainGuest { boot: Boot::Firmware(_), .. })),
            notes: Vec::new(),
        };

        plan.arguments.remove(&["-daemonize"]);
        if qemu.headless {
            plan.arguments.remove(&["-display"]);
            plan.arguments.add("-display", "none");
        }
        plan.keep_to_loopback();
        plan.remove_serial_options();
        if let DaemonLocation::Remote(channel) = &target.daemon {
            plan.forward(Address::of(&channel.endpoint), qemu.discovery_port);
        }
        if qemu.gdb.is_some() {
            plan.arguments.remove(&["-gdb"]);
        }
        plan.falls_back_to_vnc = !plan.names_a_display() && has_only_vnc(&plan.binary).await;
        Ok(plan)
    }

    fn names_a_display(&self) -> bool {
        let options = ["-display", "-vnc", "-spice", "-nographic", "-curses", "-sdl"];
        self.arguments.0.iter().any(|argument| options.contains(&argument.name.as_str()))
    }

    /// Binds every listener that names no address to loopback. QEMU would otherwise listen on every interface.
    fn keep_to_loopback(&mut self) {
        for QemuArgument { name, value } in &mut self.arguments.0 {
            if name == "-s" {
                (*name, *value) = ("-gdb".into(), Some("tcp::1234".into()));
            }
            // The prefixes after which this option has a `HOST:PORT`.
            let starts: &[&str] = match name.as_str() {
                "-netdev" | "-nic" | "-net" => &["hostfwd=tcp:", "hostfwd=udp:", "hostfwd=:"],
                "-gdb" | "-qmp" | "-qmp-pretty" | "-monitor" | "-serial" => {
                    &["tcp:", "telnet:", "mon:tcp:", "mon:telnet:"]
                }
                "-vnc" => &[""],
                "-display" => &["vnc="],
                _ => continue,
            };
            let bind_to_loopback = |part: String| {
                for start in starts {
                    if let Some(port) = part.strip_prefix(start).and_then(|address| address.strip_prefix(':')) {
                        return escape(&format!("{start}{LOOPBACK}:{port}"));
                    }
                }
                escape(&part)
            };
            *value = value
                .as_deref()
                .map(|list| parts(list).into_iter().map(bind_to_loopback).collect::<Vec<_>>().join(","));
        }
    }

    /// Removes the first `-serial`, since that port goes to our log, and any on stdio, since the guest has no terminal.
    fn remove_serial_options(&mut self) {
        let mut is_first = true;
        self.arguments.0.retain(|QemuArgument { name, value }| {
            if name != "-serial" {
                return true;
            }
            let Some(port) = value else { return true };
            let was_first = is_first;
            is_first = false;
            let is_terminal = port.ends_with("stdio");
            if was_first && !is_terminal {
                self.notes.push(format!("`-serial {port}` is left out: the first serial port goes to the serial log"));
            }
            !was_first && !is_terminal
        });
    }

    /// Forwards the daemon's TCP port and the UDP discovery port into the guest, unless the user has done so.
    fn forward(&mut self, daemon: Address, discovery_port: Option<u16>) {
        let networks =
            self.arguments.0.iter_mut().filter(|option| ["-netdev", "-nic", "-net"].contains(&option.name.as_str()));
        let Some(network) = networks.filter_map(|option| option.value.as_mut()).find(|list| kind(list) == "user")
        else {
            self.notes.push("The guest has no `-netdev user`, so no port is forwarded to its daemon".into());
            return;
        };
        let discovery_port = discovery_port.unwrap_or(daemon.port);
        for (protocol, port, inside) in [("tcp", daemon.port, DAEMON_PORT), ("udp", discovery_port, DISCOVERY_PORT)] {
            let is_there = |part: &String| {
                let part = part.replace("hostfwd=:", "hostfwd=tcp:");
                part.starts_with(&format!("hostfwd={protocol}:")) && part.contains(&format!(":{port}-"))
            };
            if !parts(network).iter().any(is_there) {
                *network += &format!(",hostfwd={protocol}:{}:{port}-:{inside}", daemon.host);
            }
        }
        self.daemon = Some(daemon);
        self.discovery_port = Some(discovery_port);
    }

    /// The whole command line, with the channels through which we watch the guest.
    pub fn words(&self, channels: &Channels) -> Vec<String> {
        let mut line = QemuArguments::default();
        line.add("-chardev", channels.console.device(CONSOLE, Some(&channels.console_log)));
        line.add("-serial", format!("chardev:{CONSOLE}"));
        let qmp = format!("{},", channels.qmp.option());
        // The user's own `-qmp` for the same endpoint is replaced by ours below.
        let is_our_monitor = |option: &QemuArgument| {
            option.name == "-qmp" && option.value.as_ref().is_some_and(|value| value.starts_with(&qmp))
        };
        line.0.extend(self.arguments.0.iter().filter(|option| !is_our_monitor(option)).cloned());
        if let Some(gdb) = &channels.gdb {
            line.add("-gdb", format!("{},server=on,wait=off", gdb.option()));
        }
        if let Some(vnc) = &channels.vnc {
            line.add("-vnc", vnc.option());
        }
        line.add("-qmp", format!("{qmp}server=on,wait=off"));
        line.add("-chardev", channels.events.device(EVENTS, channels.event_log.as_deref()));
        line.add("-mon", format!("chardev={EVENTS},mode=control"));
        line.words()
    }
}
