//! The `MCPd` command: its arguments, and starting and stopping the daemon.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use protocol::messages::proto::Role;
use protocol::{Error, ErrorCode, Result};
use sha2::{Digest, Sha256};

use crate::base::path::Path;
use crate::base::return_codes::{RETURN_ERROR, RETURN_FAIL, RETURN_OK, RETURN_WARN};
use crate::base::version::{BUILD_DATE, BUILD_TIME, VERSION};
use crate::base::{limits, text};
use crate::frontends::commands::{self, shell};
use crate::frontends::legacy;
use crate::lifecycle::{housekeeping, methods, selftest, setup, upgrade};
use crate::platform::{Console, DaemonSignal, Platform};
use crate::runtime::charsets::CharsetTracker;
use crate::runtime::config::keys::KeyStore;
use crate::runtime::config::settings::{DaemonSettings, Gate, Starter};
use crate::runtime::event_loop::{EventLoop, with_workers};
use crate::runtime::files::{pending, replace};
use crate::runtime::hub::hooks::Hooks;
use crate::runtime::hub::{Hub, Notice};
use crate::runtime::log::trace;
use crate::runtime::worker::handshake::no_entropy;
use crate::runtime::worker::{self, Mailbox};
use crate::services::desktop::input::gate;

/// The `ReadArgs` template. Its items must be in the order in which [`ProgramArguments::read`] takes them.
const TEMPLATE: &core::ffi::CStr = c"--pair=PAIR/K,--name=NAME/K,--read-only=READONLY/S,--revoke=REVOKE/K,\
    --keys=KEYS/S,--port=PORT/K,--discovery-port=DISCOVERYPORT/K,--save=SAVE/S,--selftest=SELFTEST/S,\
    --enable-input=ENABLEINPUT/S,--disable-input=DISABLEINPUT/S,\
    --install=INSTALL/K,--uninstall=UNINSTALL/S,--stop=STOP/S,--watched=WATCHED/S,--trial=TRIAL/S,\
    --enable-legacy=ENABLELEGACY/S,--disable-legacy=DISABLELEGACY/S,--take-over=TAKEOVER/K,\
    --trace=TRACE/S,--status=STATUS/S,--version=VERSION/S,--help=HELP/S,-h/S";

const USAGE: &str = "\
MCPd                        serve until CTRL-C
  --port N                  TCP port (4322), or any
  --discovery-port N        UDP port (4323), any or off
  --enable-input            let clients use the keyboard and the mouse
  --enable-legacy           serve the wire of MCP-AmigaOS4, which has no keys
  --trace                   log each step to the debug output before it runs
MCPd STATUS                 show who is connected and what runs
MCPd CALL COMMAND ...       give the running daemon a command, such as HELP
MCPd --save                 store the ports and --enable options, and exit
MCPd --disable-input        refuse clients' input, now and after a restart
MCPd --disable-legacy       refuse the legacy wire, now and after a restart
MCPd --pair KEY             store a key from `amiga-fleet-mcp keygen`
  --name NAME               under this name, replacing any key of that name
  --read-only               with read-only access
MCPd --keys                 list the stored keys' names
MCPd --revoke NAME          remove a key
MCPd --stop                 end the running daemon and its watchdog
MCPd --install FILE         install that MCPd, as MCPd-Install does
MCPd --uninstall            remove it, and keep its keys and settings
MCPd --selftest             run harmless checks of this machine
MCPd --version
Each also works as a keyword, as in MCPd PORT=4322; MCPd ? shows the template.";

const DAEMON_NOTIFIED: &str = " The running daemon was told.";
const LEGACY_WARNING: &str = "Anybody on the network can control this machine over the legacy wire, with no key";

/// How many bytes are read from the entropy unit at the start. It is three times a key's length, since timer jitter is
/// a weak source.
const START_ENTROPY: usize = 96;

static HOOKS: Hooks = Hooks {
    run_housekeeping: housekeeping::run,
    prepare_command: commands::prepare,
    conclude_command: commands::conclude,
    fail_command: commands::fail,
    has_legacy_gate_file: |context| legacy::gate::FILE.exists(context.os),
    prepare_legacy: legacy::prepare,
    announce_legacy: legacy::announce,
    legacy_failure: legacy::failure,
};

struct ProgramArguments {
    pair: Option<String>,
    name: Option<String>,
    read_only: bool,
    revoke: Option<String>,
    keys: bool,
    /// Names of settings, and their values.
    overrides: Vec<(&'static str, String)>,
    save: bool,
    selftest: bool,
    enable_input: bool,
    disable_input: bool,
    install: Option<String>,
    uninstall: bool,
    stop: bool,
    /// Set by the watchdog script when it starts the daemon.
    watched: bool,
    /// Set when an upgrade starts the new daemon on trial.
    trial: bool,
    enable_legacy: bool,
    disable_legacy: bool,
    /// The length of the trial in seconds, or `check`, for replacing the daemon of MCP-AmigaOS4.
    take_over: Option<String>,
    trace: bool,
    status: bool,
    version: bool,
    help: bool,
}

fn usage_error(problem: String) -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, problem).hint("MCPd --help lists the options")
}

impl ProgramArguments {
    fn read(console: &dyn Console) -> Result<Self> {
        let values =
            console.read_arguments(TEMPLATE).map_err(|fault| usage_error(format!("Wrong arguments: {fault}")))?;
        let mut values = values.into_iter().map(|value| value.map(|bytes| text::decode(&bytes)));
        let mut next = || values.next().flatten();
        let arguments = Self {
            pair: next(),
            name: next(),
            read_only: next().is_some(),
            revoke: next(),
            keys: next().is_some(),
            overrides: ["port", "discovery_port"].into_iter().filter_map(|name| Some((name, next()?))).collect(),
            save: next().is_some(),
            selftest: next().is_some(),
            enable_input: next().is_some(),
            disable_input: next().is_some(),
            install: next(),
            uninstall: next().is_some(),
            stop: next().is_some(),
            watched: next().is_some(),
            trial: next().is_some(),
            enable_legacy: next().is_some(),
            disable_legacy: next().is_some(),
            take_over: next(),
            trace: next().is_some(),
            status: next().is_some(),
            version: next().is_some(),
            // `--help` or `-h`.
            help: next().or(next()).is_some(),
        };
        arguments.validate()?;
        Ok(arguments)
    }

    /// Refuses options that do not go together, and invalid values for settings.
    fn validate(&self) -> Result<()> {
        let actions = [
            self.pair.is_some() || self.install.is_some() || self.take_over.is_some(),
            self.uninstall,
            self.stop,
            self.status,
            self.watched,
            self.trial,
            self.revoke.is_some(),
            self.keys,
            self.selftest,
            self.disable_input,
            self.disable_legacy,
            self.save || self.enable_input || self.enable_legacy || !self.overrides.is_empty(),
        ];
        if actions.into_iter().filter(|asked| *asked).count() > 1 {
            return Err(usage_error(
                "Give only one of --pair, --revoke, --keys, --selftest, --disable-input, --disable-legacy, --install, \
                 --uninstall, --stop, --status and the settings"
                    .into(),
            ));
        }
        if (self.pair.is_none() || self.install.is_some()) && (self.name.is_some() || self.read_only) {
            return Err(usage_error(
                "--name and --read-only can be used only with --pair, and not with --install".into(),
            ));
        }
        for (name, value) in &self.overrides {
            DaemonSettings::default().set(name, value).map_err(usage_error)?;
        }
        Ok(())
    }
}

/// Runs the command and returns its return code.
pub fn run(os: &dyn Platform, events: &mut dyn EventLoop, console: &dyn Console) -> i32 {
    let line = console.raw_arguments();
    if trace::is_asked_for(&line) {
        trace::write(os, "read_arguments");
    }
    let outcome = match shell::command_in(&line) {
        Some(line) => {
            CharsetTracker::default().check(os);
            shell::call(os, console, line)
        }
        None => ProgramArguments::read(console).and_then(|arguments| run_action(os, events, console, &arguments)),
    };
    outcome.unwrap_or_else(|error| {
        console.print(&format!("MCPd: {error}"));
        if error.code == ErrorCode::INVALID_PARAMS { RETURN_ERROR } else { RETURN_FAIL }
    })
}

/// Does what the arguments ask for, which is to serve if they name no other action. Returns the return code.
fn run_action(
    os: &dyn Platform,
    events: &mut dyn EventLoop,
    console: &dyn Console,
    arguments: &ProgramArguments,
) -> Result<i32> {
    let notify_daemon = |news| if os.announce(news) { DAEMON_NOTIFIED } else { "" };
    if arguments.help {
        console.print(USAGE);
    } else if arguments.version {
        console.print(&format!("MCPd {VERSION} ({BUILD_DATE} {BUILD_TIME})"));
    } else if arguments.status {
        return shell::call(os, console, b"PROTO.STATUS FIELD text");
    } else if let Some(seconds) = &arguments.take_over {
        recover_files(os, |_| true);
        upgrade::takeover::run(os, events, console, seconds, arguments.pair.as_deref())?;
    } else if arguments.selftest {
        events.take_hub_priority();
        return Ok(if selftest::run(os, events, console) { RETURN_OK } else { RETURN_ERROR });
    } else if let Some(file) = &arguments.install {
        recover_files(os, |_| true);
        if upgrade::takeover::revoke_key(os).is_ok() {
            console.print("An interrupted upgrade had left a key that went over the network in clear. It is gone.");
        }
        setup::install(os, console, file, arguments.pair.as_deref().filter(|key| !key.is_empty()))?;
    } else if arguments.uninstall {
        recover_files(os, |_| true);
        setup::uninstall(os, console)?;
    } else if arguments.stop {
        console.print(if setup::stop(os)? { "MCPd was told to stop." } else { "MCPd is not running." });
    } else if let Some(key) = &arguments.pair {
        let role = if arguments.read_only { Role::READ_ONLY } else { Role::FULL };
        let mut store = load_keys(os)?;
        let name = store.add(arguments.name.as_deref(), role, &key.parse()?)?;
        store.save(os)?;
        console.print(&format!(
            "Paired as {name}, with the role {}.{}",
            role.name(),
            notify_daemon(DaemonSignal::Keys)
        ));
    } else if let Some(name) = &arguments.revoke {
        let mut store = load_keys(os)?;
        store.revoke(name)?;
        store.save(os)?;
        console.print(&format!("Revoked {name}.{}", notify_daemon(DaemonSignal::Keys)));
    } else if arguments.keys {
        let keys = load_keys(os)?.keys;
        for key in &keys {
            console.print(&format!("{} {}", key.name, key.role.name()));
        }
        console.print(&format!("{} of at most {} keys.", keys.len(), limits::KEYS));
    } else if arguments.disable_input {
        let notified = notify_daemon(DaemonSignal::ShutGate);
        gate::FILE.remove(os)?;
        console.print(&format!("The gate for input is shut.{notified}"));
    } else if arguments.disable_legacy {
        let notified = if legacy::gate::shut(os)? { DAEMON_NOTIFIED } else { "" };
        console.print(&format!("The gate for the legacy wire is shut.{notified}"));
    } else if arguments.save {
        save_settings(os, console, arguments)?;
    } else {
        return serve_from_shell(os, events, console, arguments);
    }
    Ok(RETURN_OK)
}

/// `--save`: stores the ports, and opens for good the gates that the arguments name.
fn save_settings(os: &dyn Platform, console: &dyn Console, arguments: &ProgramArguments) -> Result<()> {
    let opens_gate = arguments.enable_input || arguments.enable_legacy;
    if !opens_gate || !arguments.overrides.is_empty() {
        DaemonSettings::save(os, &arguments.overrides)?;
        console.print("Saved. The settings apply from the next start.");
    }
    if arguments.enable_input {
        gate::FILE.make(os)?;
        console.print("The gate for input is open, from now until MCPd --disable-input.");
    }
    if arguments.enable_legacy {
        legacy::gate::FILE.make(os)?;
        console.print(&format!("{LEGACY_WARNING}, from now until MCPd --disable-legacy."));
    }
    Ok(())
}

/// Loads the keys. It first recovers their file, so that a power cut while it was being replaced does not look like
/// having no keys.
fn load_keys(os: &dyn Platform) -> Result<KeyStore> {
    recover_files(os, |target| target.split().is_some_and(|(_, name)| name == b"Keys"));
    KeyStore::load(os)
}

/// Finishes or rolls back the interrupted changes to the files that `is_wanted` selects.
fn recover_files(os: &dyn Platform, is_wanted: impl Fn(&Path) -> bool) {
    for note in pending::notes(os).into_iter().filter(|note| is_wanted(note.path())) {
        if let Err(error) = pending::recover(os, &note) {
            os.debug_line(&format!("[MCPd] recovery_postponed path={} dos_error={}", note.path(), error.0));
        }
    }
}

/// Serves, and prints the hub's notices. If the daemon stops for an upgrade, this then runs the new one's trial.
fn serve_from_shell(
    os: &dyn Platform,
    events: &mut dyn EventLoop,
    console: &dyn Console,
    arguments: &ProgramArguments,
) -> Result<i32> {
    let configure = |settings: &mut DaemonSettings| {
        for (name, value) in &arguments.overrides {
            // The values have been validated.
            let _ = settings.set(name, value);
        }
        if arguments.enable_input {
            settings.input = Gate::OpenForThisRun;
        }
        if arguments.enable_legacy {
            settings.legacy = Gate::OpenForThisRun;
        }
        if settings.legacy != Gate::Shut {
            console.print(&format!("{LEGACY_WARNING}."));
        }
        if arguments.watched || arguments.trial {
            settings.starter = if arguments.trial { Starter::Trial } else { Starter::Watchdog };
        }
    };

    let mut has_served = false;
    let mut trial = None;
    let served = serve(os, events, arguments.trace, configure, &mut |notice| {
        // A console can block, so the hub prints only before its first client and after it was asked to stop.
        if matches!(notice, Notice::Ready(_)) {
            if has_served {
                return;
            }
            has_served = true;
        }
        if arguments.watched && matches!(notice, Notice::Ready(_) | Notice::WaitingForStack) {
            upgrade::accept_installed(os);
        }
        console.print(&match notice {
            Notice::Unpaired => "MCPd has no key and serves nobody. Run `amiga-fleet-mcp keygen` on the PC, then \
                                 `MCPd --pair KEY` here."
                .into(),
            Notice::WaitingForStack => "MCPd is waiting for the TCP/IP stack.".into(),
            Notice::Ready(port) => format!("MCPd {VERSION} is listening on port {port}. CTRL-C stops it."),
            Notice::StopDelayed(awaited) => {
                format!("MCPd will stop after {awaited}. Another CTRL-C frees its ports meanwhile.")
            }
            Notice::MakingWay { port, trial_ms } => {
                trial = Some((port, trial_ms));
                "MCPd is making way for an upgrade.".into()
            }
        });
    });
    // A port that is in use is no reason to roll back: the trial's connections may still hold it, and the previous
    // daemon would fare no better.
    if arguments.watched && served.as_ref().is_err_and(|error| error.code == ErrorCode::IN_USE) {
        upgrade::accept_installed(os);
    }
    served?;

    let Some((port, trial_ms)) = trial else { return Ok(RETURN_OK) };
    let _ = upgrade::trial::run(os, events, port, trial_ms);
    Ok(RETURN_WARN)
}

/// The body of a worker process. It runs the hub's orders until it is ordered to exit.
pub fn serve_as_worker(os: &dyn Platform, mailbox: &dyn Mailbox) {
    worker::serve(os, mailbox, methods::run);
}

/// Runs the daemon until CTRL-C. `configure` can change the stored settings for this run.
pub fn serve(
    os: &dyn Platform,
    events: &mut dyn EventLoop,
    is_traced: bool,
    configure: impl FnOnce(&mut DaemonSettings),
    notify: &mut dyn FnMut(Notice),
) -> Result<()> {
    let failed = |reason: &str, error: Error| {
        os.debug_line(&format!("[MCPd] startup_failed version={VERSION} reason={reason}"));
        error
    };
    let step = |name: &str| {
        if is_traced {
            trace::write(os, name);
        }
    };

    step("recover_files");
    recover_files(os, |_| true);
    step("read_locale");
    CharsetTracker::default().check(os);
    events.take_hub_priority();

    step("read_settings");
    let mut settings = DaemonSettings::load(os).map_err(|error| failed("settings", error))?;
    settings.is_traced = is_traced;
    let gate_state = |exists| if exists { Gate::OpenByFile } else { Gate::Shut };
    settings.input = gate_state(gate::FILE.exists(os));
    settings.legacy = gate_state(legacy::gate::FILE.exists(os));
    // Discard any request to shut the gate that was meant for an earlier run.
    legacy::gate::delete_shut_request(os);
    step("read_host_name");
    settings.host_name = super::settings::host_name(os);
    configure(&mut settings);
    for (name, gate) in [("input", settings.input), ("legacy", settings.legacy)] {
        let state = match gate {
            Gate::Shut => "disabled source=default",
            Gate::OpenForThisRun => "ENABLED source=argument",
            Gate::OpenByFile => "ENABLED source=file",
        };
        os.debug_line(&format!("[MCPd] {name}_gate state={state}"));
    }

    step("read_keys");
    if KeyStore::load(os).map_err(|error| failed("keys", error))?.keys.is_empty() && settings.legacy == Gate::Shut {
        os.debug_line("[MCPd] unpaired hint=\"run MCPd --pair KEY\"");
        notify(Notice::Unpaired);
    }

    step("read_entropy");
    let mut entropy = alloc::vec![0; START_ENTROPY];
    if !os.entropy(&mut entropy) {
        return Err(failed("entropy", no_entropy()));
    }
    let seed = Sha256::new().chain_update(entropy).chain_update(os.now().minutes().to_be_bytes()).finalize().into();

    step("start_workers");
    let stacks = [&[limits::WORKER_STACK; limits::WORKERS][..], &[limits::APP_LIBRARY_STACK]].concat();
    let served = with_workers(events, &stacks, |events| Hub::new(os, events, notify, &HOOKS, settings, seed).run());
    let (job_files, outcome) = served.map_err(|error| failed("workers", error))?;

    step("delete_job_files");
    for file in &job_files {
        let _ = replace::discard(os, file);
    }
    outcome?;
    os.debug_line(&format!("[MCPd] shutdown version={VERSION}"));
    Ok(())
}
