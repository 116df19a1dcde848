//! A simulated Amiga inside a host.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use mcpd_core::Notice;
use mcpd_core::config::keys::KeyStore;
use mcpd_core::config::settings::Settings;
use mcpd_core::{program, return_codes};
use protocol::messages::proto::Role;
use protocol::{Error, ErrorCode, Key};

use crate::inbox::Inbox;
use crate::mcpd_command::Process;
use crate::simulator::{Os, Power, Simulator};

const KEY_NAME: &str = "simulator";

/// A paired daemon on a free loopback port, for a host to use as a target. It comes back after a reboot. Dropping it
/// stops it.
pub struct Embedded {
    /// Where it listens.
    pub address: SocketAddr,
    /// Its key.
    pub key: Key,
    process: Process,
}

fn failed(error: impl ToString) -> Error {
    Error::new(ErrorCode::FAILED, error.to_string())
}

impl Embedded {
    /// Starts the machine in `root`, and the daemon on it.
    pub fn start(root: &Path) -> io::Result<Self> {
        let (root, inbox, (started, outcome)) = (root.to_owned(), Arc::new(Inbox::new()?), mpsc::channel());
        let process = Process::spawn(inbox.clone(), move || {
            let mut port = 0;
            loop {
                let ready = |port, key| _ = started.send(Ok((port, key)));
                match run_until_power_changes(&root, &inbox, &mut port, &ready) {
                    Ok(Power::Restarting) => {}
                    Ok(Power::On | Power::Off) => return return_codes::RETURN_OK,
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

fn run_until_power_changes(
    root: &Path,
    inbox: &Arc<Inbox>,
    port: &mut u16,
    ready: &dyn Fn(u16, Key),
) -> protocol::Result<Power> {
    // Each shell command of the host's starts it anew, and to the user that is no restart.
    let options = amiga_model::Options { keep_ram: *port == 0, ..Default::default() };
    let os = Os { simulator: Simulator::start(root, options, |_| ()).map_err(failed)?, inbox: inbox.clone() };
    let (key, wanted_port) = (pair(&os)?, *port);
    let configure = |settings: &mut Settings| (settings.port, settings.discovery_port) = (wanted_port, None);
    program::serve(&os, &mut os.hub(), false, configure, &mut |notice| {
        if let Notice::Ready(bound) = notice {
            *port = bound;
            ready(bound, key.clone());
        }
    })?;
    Ok(os.simulator.lock().power)
}

/// Keeps the key of an earlier run, which another host on the same folder may still be using.
fn pair(os: &Os) -> protocol::Result<Key> {
    let mut store = KeyStore::load(os)?;
    if let Some(stored) = store.keys.iter().find(|stored| stored.name == KEY_NAME) {
        return Ok(stored.key.clone());
    }
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(failed)?;
    let key = Key::new(random);
    store.add(Some(KEY_NAME), Role::FULL, &key)?;
    store.save(os)?;
    Ok(key)
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.process.send_break();
        // A call that is blocked in PIPE: would keep the daemon, and so the host, for ever.
        for _ in (0..1000).take_while(|_| !self.process.has_ended()) {
            thread::sleep(Duration::from_millis(2));
        }
    }
}
