//! The configured targets, and a link to each that is made when it is first needed.

use std::any::{Any, TypeId};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use amiga_sim::Embedded;
use elsa::sync::FrozenMap;
use futures_util::future::join_all;
use protocol::json::Object;
use protocol::{Error, ErrorCode, Result};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::archive::{CallArchive, CallRecord};
use crate::config::{self, DEFAULT_TIMEOUT, DaemonChannel, DaemonLocation, HostConfig};
use crate::link::{self, DaemonLink, relays};
use crate::private_folders;

/// Where a simulator keeps its daemon's keys and gates, below its root.
pub(crate) const SIMULATED_DAEMON: &str = "System/System/MCPd";

/// All the machines that this host can reach.
pub struct Fleet {
    targets: Vec<FleetTarget>,
    default_target: Option<String>,
    /// The priority of a command that names none.
    pub exec_priority: Option<i64>,
    /// The settings that apply to all targets.
    pub settings: config::HostSettings,
    /// The record of its calls.
    pub archive: CallArchive,
    states: StatesByType,
    /// Whether this process is a server and not a single command.
    is_served: AtomicBool,
}

/// One machine.
pub struct FleetTarget {
    /// What the config says about it.
    pub config: config::TargetConfig,
    link_options: link::LinkOptions,
    started: OnceCell<StartedLink>,
    states: StatesByType,
}

/// A target's link, and its simulator if it has one. The order of the fields makes the link drop first.
struct StartedLink {
    link: DaemonLink,
    _simulator: Option<(Embedded, Option<TempDir>)>,
}

/// A map that holds at most one value of each type.
#[derive(Default)]
struct StatesByType(FrozenMap<TypeId, Box<dyn Any + Send + Sync>>);

impl StatesByType {
    fn get<T: Default + Send + Sync + 'static>(&self) -> &T {
        let state = self.0.insert_with(TypeId::of::<T>(), || Box::new(T::default()));
        state.downcast_ref().expect("a value is stored under its own type")
    }
}

impl Fleet {
    /// A fleet with the default link options. Nothing is contacted or started yet.
    pub fn new(config: HostConfig) -> Self {
        Self::with_link_options(config, link::LinkOptions::default())
    }

    /// Like [`Fleet::new`], with other link options. Their `read_only` is replaced by the config's.
    pub fn with_link_options(config: HostConfig, options: link::LinkOptions) -> Self {
        let link_options = link::LinkOptions { read_only: config.settings.read_only, ..options };
        let targets = config
            .targets
            .into_iter()
            .map(|config| FleetTarget {
                config,
                link_options,
                started: OnceCell::new(),
                states: StatesByType::default(),
            })
            .collect();
        Self {
            targets,
            default_target: config.default_target,
            exec_priority: config.exec_priority,
            archive: CallArchive::new(&config.settings),
            states: StatesByType::default(),
            is_served: AtomicBool::new(false),
            settings: config.settings,
        }
    }

    /// Every target.
    pub fn targets(&self) -> &[FleetTarget] {
        &self.targets
    }

    /// The named target; without a name the default one, or the only one.
    pub fn target(&self, name: Option<&str>) -> Result<&FleetTarget> {
        let name = name.map(str::trim).filter(|name| !name.is_empty()).or(self.default_target.as_deref());
        let problem = match (name, &self.targets[..]) {
            (None, [only]) => return Ok(only),
            (None, _) => "The call names no target, and the config has no default_target".into(),
            (Some(name), targets) => match targets.iter().find(|target| target.config.name == name) {
                Some(target) => return Ok(target),
                None => format!("There is no target {name:?}"),
            },
        };
        let names: Vec<&str> = self.targets.iter().map(|target| target.config.name.as_str()).collect();
        Err(Error::invalid("target", problem).hint(match names.is_empty() {
            true => "Add a [targets.NAME] table to the config, or start with --sim".into(),
            false => format!("Pass one of these as `target`: {}", names.join(", ")),
        }))
    }

    /// Notes that this process is a server, which outlasts its calls.
    pub fn begin_serving(&self) {
        self.is_served.store(true, Ordering::Relaxed);
    }

    /// Whether this process ends with its call, as a shell command does.
    pub fn is_one_shot(&self) -> bool {
        !self.is_served.load(Ordering::Relaxed)
    }

    /// The fleet's single value of this type, created at its first use. Other modules keep their state in it.
    pub fn state<T: Default + Send + Sync + 'static>(&self) -> &T {
        self.states.get()
    }

    /// Runs a call's work, and records its start and its end in the archive and the log.
    pub async fn recorded(
        &self,
        tool: &str,
        record: CallRecord<'_>,
        work: impl Future<Output = Result<Object>>,
    ) -> Result<Object> {
        let target = record.target.map(|target| target.config.name.as_str());
        let run = self.archive.begin(&record, self.is_one_shot());
        tracing::debug!(tool, target, "a call begins");
        let outcome = work.await;
        match &outcome {
            Ok(_) => tracing::debug!(tool, target, "a call has ended"),
            // The error's message is not logged, since it can quote what was typed.
            Err(error) => tracing::info!(tool, target, code = error.code.name(), "a call has failed"),
        }
        if let Some(run) = run {
            self.archive.end(&run, &record.end(&outcome));
        }
        outcome
    }

    /// Ends every session, so that the daemons need not remember them. Jobs go on.
    pub async fn close_links(&self) {
        let links = || self.targets.iter().filter_map(|target| target.started.get()).map(|started| &started.link);
        join_all(links().map(DaemonLink::close)).await;
        join_all(links().filter_map(DaemonLink::relay).map(|relay| relay.close())).await;
    }
}

impl FleetTarget {
    /// The target's one value of this type, as [`Fleet::state`].
    pub fn state<T: Default + Send + Sync + 'static>(&self) -> &T {
        self.states.get()
    }

    /// Whether it is the simulator.
    pub fn is_simulated(&self) -> bool {
        matches!(self.config.daemon, DaemonLocation::Simulated(_))
    }

    /// The target's name, percent-escaped so that every file system accepts it.
    pub fn folder_name(&self) -> String {
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02x}"),
        };
        self.config.name.bytes().map(escape).collect()
    }

    /// Whether it has a daemon that is reached with a key.
    pub fn has_key(&self) -> bool {
        matches!(
            self.config.daemon,
            DaemonLocation::Simulated(_) | DaemonLocation::Remote(DaemonChannel { key: Some(_), .. })
        )
    }

    /// The daemon's name for our key, if it has been reached.
    pub(crate) fn key_name(&self) -> Option<String> {
        self.started.get()?.link.key_name()
    }

    /// The link to its daemon.
    pub async fn link(&self) -> Result<&DaemonLink> {
        Ok(&self.started.get_or_try_init(|| async { self.start() }).await?.link)
    }

    fn start(&self) -> Result<StartedLink> {
        let name = &self.config.name;
        match &self.config.daemon {
            DaemonLocation::Remote(channel) if channel.key.is_none() && relays::has_amiga_hop(channel) => {
                Err(Error::new(ErrorCode::DENIED, format!("The target {name} has no key")).hint(format!(
                    "Run `amiga-fleet-mcp keygen`, put the result in [targets.{name}.channels.mcpd] as key = \"...\", \
                     and run `MCPd --pair KEY` on the Amiga"
                )))
            }
            DaemonLocation::Remote(channel) => Ok(StartedLink {
                link: DaemonLink::with_options(name, channel.clone(), self.link_options)?,
                _simulator: None,
            }),
            DaemonLocation::Simulated(root) => {
                let (simulator, scratch) = start_simulator(root.as_deref()).map_err(|error| {
                    Error::new(ErrorCode::UNREACHABLE, format!("The simulator {name} did not start: {error}"))
                        .hint("Give it a folder that it can write to")
                })?;
                let endpoint = simulator.address.to_string();
                let key = Some(simulator.key.clone());
                let channel =
                    DaemonChannel { endpoint, key, clear_bulk: Some(true), timeout: DEFAULT_TIMEOUT, via: None };
                let link = DaemonLink::with_options(name, channel, self.link_options)?;
                Ok(StartedLink { link, _simulator: Some((simulator, scratch)) })
            }
            DaemonLocation::None => {
                Err(Error::new(ErrorCode::NOT_CAPABLE, format!("The target {name} has no daemon to call"))
                    .hint(format!("Add [targets.{name}.channels.mcpd] with an endpoint and a key to the config")))
            }
        }
    }
}

/// Starts a simulator in `root`, or else in a temporary folder, which is returned too.
/// The folder with its key is private, since every user of this computer can reach its port.
fn start_simulator(root: Option<&Path>) -> std::io::Result<(Embedded, Option<TempDir>)> {
    if let Some(root) = root {
        private_folders::ensure(&root.join(SIMULATED_DAEMON))?;
        return Ok((Embedded::start(root)?, None));
    }
    let scratch = private_folders::temporary()?;
    Ok((Embedded::start(scratch.path())?, Some(scratch)))
}
