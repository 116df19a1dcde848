//! Choosing where a new guest listens: on sockets in its private folder, unless the config names an endpoint.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use fleet_client::config::TargetConfig;
use protocol::{Error, ErrorCode, Result};

use super::address::Address;
use super::arguments::escape;
use super::paths::absolute;
use super::plan::LaunchPlan;
use super::private;
use super::socket::UNIX_PREFIX;

/// A place where QEMU listens.
pub enum ListenSocket {
    /// A TCP port. With port 0, QEMU chooses one.
    Tcp(Address),
    Unix(PathBuf),
}

impl ListenSocket {
    /// The endpoint in the form that [`super::socket::connect`] takes.
    pub fn endpoint(&self) -> String {
        match self {
            Self::Tcp(address) => address.endpoint(),
            Self::Unix(path) => format!("{UNIX_PREFIX}{}", path.display()),
        }
    }

    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Tcp(address) => Some(address.port),
            Self::Unix(_) => None,
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Tcp(_) => None,
            Self::Unix(path) => Some(path),
        }
    }

    /// The value for `-qmp`, `-gdb` or `-vnc`.
    pub(super) fn option(&self) -> String {
        match self {
            Self::Tcp(address) => format!("tcp:{}", address.endpoint()),
            Self::Unix(_) => escape(&self.endpoint()),
        }
    }

    /// The value for `-chardev`. QEMU copies all the device's output to `log`.
    pub(super) fn device(&self, id: &str, log: Option<&Path>) -> String {
        let place = match self {
            Self::Tcp(Address { host, port }) => format!("host={host},port={port}"),
            Self::Unix(path) => format!("path={}", escape(&absolute(path))),
        };
        let log = log.map(|log| format!(",logfile={}", escape(&absolute(log)))).unwrap_or_default();
        format!("socket,id={id},{place},server=on,wait=off{log}")
    }
}

/// The sockets and log files through which we control and observe a guest.
pub struct Channels {
    pub qmp: ListenSocket,
    pub gdb: Option<ListenSocket>,
    pub console: ListenSocket,
    /// The second QMP monitor, which is used only for events.
    pub events: ListenSocket,
    /// A private socket that replaces the VNC port that QEMU would open by itself.
    pub vnc: Option<ListenSocket>,
    /// Where QEMU writes the console's output: the recorder's pipe, or else the log itself.
    pub console_log: PathBuf,
    /// Where QEMU writes its events, if no recorder does.
    pub event_log: Option<PathBuf>,
}

impl Channels {
    /// Chooses each channel's socket, and fails if a port is taken. Without a private `folder`, all are TCP ports.
    pub(super) fn choose(
        target: &TargetConfig,
        plan: &LaunchPlan,
        folder: Option<&Path>,
        serial_log: &Path,
        event_log: &Path,
    ) -> Result<Self> {
        let (name, config) = (&target.name, &target.qemu);
        if let Some(address) = &plan.daemon {
            claim(name, "mcpd", address)?;
        }
        let private = |socket: &str| folder.map(|folder| ListenSocket::Unix(folder.join(socket)));
        let any_port = || ListenSocket::Tcp(Address::of(""));
        let choose = |channel: &str, endpoint: &str, is_named: bool| match private(channel) {
            Some(socket) if !is_named => Ok(socket),
            _ => claim(name, channel, &Address::of(endpoint)).map(ListenSocket::Tcp),
        };
        Ok(Self {
            gdb: config.gdb.as_deref().map(|endpoint| choose(private::GDB, endpoint, config.names_gdb)).transpose()?,
            qmp: choose(private::QMP, config.qmp.as_deref().unwrap_or_default(), config.names_qmp)?,
            console: private(private::CONSOLE).unwrap_or_else(any_port),
            events: private(private::EVENTS).unwrap_or_else(any_port),
            vnc: private(private::VNC).filter(|_| plan.falls_back_to_vnc),
            console_log: folder.map_or(serial_log.into(), |folder| folder.join(private::OUTPUT)),
            event_log: folder.is_none().then(|| event_log.into()),
        })
    }
}

/// Checks that a port is free, and chooses one for port 0. It binds to find out, since connecting would halt a guest
/// whose GDB stub is there.
fn claim(name: &str, channel: &str, address: &Address) -> Result<Address> {
    let endpoint = address.endpoint();
    let bound = TcpListener::bind(&endpoint).and_then(|listener| listener.local_addr()).map_err(|error| {
        Error::new(ErrorCode::IN_USE, format!("The {channel} endpoint {endpoint} of {name} is not free: {error}"))
            .hint("If the guest runs already, use it or stop it with qemu_stop. Each guest needs ports of its own")
    })?;
    Ok(Address { port: bound.port(), ..address.clone() })
}
