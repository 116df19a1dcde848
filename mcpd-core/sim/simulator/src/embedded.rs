//! A simulated Amiga with its daemon, running inside the host's process.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use mcpd_core::Notice;
use mcpd_core::config::keys::KeyStore;
use mcpd_core::config::settings::DaemonSettings;
use mcpd_core::{program, return_codes};
use protocol::messages::proto::Role;
use protocol::{Error, ErrorCode, SecretKey};

use crate::inbox::Inbox;
use crate::mcpd_command::McpdProcess;
use crate::simulator::{Os, SimulatedPower, Simulator};

const KEY_NAME: &str = "simulator";
/// How many times, and at what interval, `drop` checks whether the daemon has stopped.
const STOP_POLLS: u32 = 1000;
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A paired daemon on a free loopback port, for a host to use as a target. It comes back after a reboot. Dropping it
/// stops it.
pub struct Embedded {
    /// Where it listens.
    pub address: SocketAddr,
    /// Its key.
    pub key: SecretKey,
    process: McpdProcess,
}

fn failed(error: impl ToString) -> Error {
    Error::new(ErrorCode::FAILED, error.to_string())
}

impl Embedded {
    /// Starts the machine in `root`, and the daemon on it.
    pub fn start(root: &Path) -> io::Result<Self> {
        let root = root.to_owned();
        let inbox = Arc::new(Inbox::new()?);
        let (started, outcome) = mpsc::channel();
        let process = McpdProcess::spawn(inbox.clone(), move || {
            let mut port = 0;
            loop {
                let ready = |port, key| _ = started.send(Ok((port, key)));
                match run_until_power_changes(&root, &inbox, &mut port, &ready) {
                    Ok(SimulatedPower::Restarting) => {}
                    Ok(SimulatedPower::On | SimulatedPower::Off) => return return_codes::RETURN_OK,
                    Err(error) => {
                        let _ = started.send(Err(error));
                        return return_codes::RETURN_FAIL;
                    }
                }
            }
        })?;
        let (port, key) = outcome.recv().map_err(io::Error::other)?.map_err(io::Error::other)?;
        Ok(Self { address: (Ipv4Addr::LOCALHOST, port).into(), key, process })
    }
}

/// Boots the machine, and runs the daemon until it stops. Returns the power state at that point. `port` is 0 for the
/// first boot and is set to the port that was bound, so that a reboot keeps it.
fn run_until_power_changes(
    root: &Path,
    inbox: &Arc<Inbox>,
    port: &mut u16,
    ready: &dyn Fn(u16, SecretKey),
) -> protocol::Result<SimulatedPower> {
    // Each command of the host's command line boots the machine anew. To the user that is not a restart, so the first
    // boot keeps `RAM:`.
    let options = amiga_model::MachineOptions { keep_ram: *port == 0, ..Default::default() };
    let os = Os { simulator: Simulator::start(root, options, |_| ()).map_err(failed)?, inbox: inbox.clone() };
    let key = pair(&os)?;

    let wanted_port = *port;
    let configure = |settings: &mut DaemonSettings| {
        settings.port = wanted_port;
        settings.discovery_port = None;
    };
    program::serve(&os, &mut os.hub(), false, configure, &mut |notice| {
        if let Notice::Ready(bound) = notice {
            *port = bound;
            ready(bound, key.clone());
        }
    })?;
    Ok(os.simulator.lock().power)
}

/// Returns the key for the host, creating it if needed. The key of an earlier run is kept, since another host on the
/// same folder may still be using it.
fn pair(os: &Os) -> protocol::Result<SecretKey> {
    let mut store = KeyStore::load(os)?;
    if let Some(stored) = store.keys.iter().find(|stored| stored.name == KEY_NAME) {
        return Ok(stored.key.clone());
    }
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(failed)?;
    let key = SecretKey::new(random);
    store.add(Some(KEY_NAME), Role::FULL, &key)?;
    store.save(os)?;
    Ok(key)
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.process.send_break();
        // The wait is limited, because a call that is blocked in `PIPE:` would keep the daemon, and so the host,
        // running for ever.
        for _ in 0..STOP_POLLS {
            if self.process.has_ended() {
                break;
            }
            thread::sleep(STOP_POLL_INTERVAL);
        }
    }
}
