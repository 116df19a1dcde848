//! The host's configuration, read from config.toml. MCP-AmigaOS4's config files are accepted too.
//!
//! `schema` declares the file's tables and keys as serde structs, and `deserializer` fills them. The `read` functions
//! of the other modules then validate those structs and apply the defaults, which gives a [`HostConfig`].

mod channel;
mod deserializer;
pub mod draft;
pub mod editing;
mod error;
mod input;
pub mod qemu;
mod relays;
pub(crate) mod rewrite;
mod sandbox;
mod schema;
pub mod serial;
mod settings;
mod target;
mod toolset;
mod unknown_keys;
mod values;
mod via;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail};
use protocol::text_file::TextFile;
use toml::de::DeTable;

pub use self::channel::{DEFAULT_TIMEOUT, DaemonChannel, Via, is_loopback};
use self::error::ConfigError;
pub use self::input::InputLimits;
pub use self::rewrite::StagedConfig;
pub use self::sandbox::SandboxConfig;
use self::schema::RootTable;
pub use self::settings::{BearerToken, HostSettings, MIN_RESULT_LIMIT, state_folder, with_restart_advice};
pub use self::target::{DaemonLocation, TargetConfig};
pub use self::toolset::Toolset;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// The host's configuration.
#[derive(Debug, Default)]
pub struct HostConfig {
    /// The targets, in the file's order.
    pub targets: Vec<TargetConfig>,
    /// The target of a call that names none.
    pub default_target: Option<String>,
    /// The priority of a command that names none.
    pub exec_priority: Option<i64>,
    /// The settings that apply to all targets.
    pub settings: HostSettings,
    /// Messages about the keys and values that were ignored.
    pub warnings: Vec<String>,
}

impl HostConfig {
    /// A config with one simulated target, `sim`. Input is enabled on the host, since there is no file to enable it in.
    /// The daemon's own gate still applies.
    pub fn simulated(root: Option<PathBuf>) -> Self {
        let input = InputLimits { enabled: true, ..InputLimits::default() };
        let target = TargetConfig {
            name: "sim".into(),
            kind: "sim".into(),
            daemon: DaemonLocation::Simulated(root),
            input,
            ..TargetConfig::default()
        };
        let settings = HostSettings { is_archive_temporary: true, ..HostSettings::default() };
        Self { targets: vec![target], settings, ..Self::default() }
    }

    /// The file that is used when none is named.
    pub fn default_path() -> PathBuf {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = env::home_dir().unwrap_or_default();
        let folder = match cfg!(windows) {
            true => variable("APPDATA").unwrap_or_else(|| home.join("AppData").join("Roaming")),
            false => home.join(".config"),
        };
        variable("AMIGA_FLEET_CONFIG").unwrap_or_else(|| folder.join("amiga-fleet-mcp").join("config.toml"))
    }

    /// Reads and validates a config file.
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = match read_up_to(path, MAX_FILE_BYTES + 1) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
                "There is no config file at {}. Write one, name another with --config, or try the simulator with --sim.",
                path.display()
            ),
            other => other.with_context(|| format!("Cannot read the config file {}", path.display()))?,
        };
        if bytes.len() as u64 > MAX_FILE_BYTES {
            bail!("{} is longer than {MAX_FILE_BYTES} bytes, which is too long for a config file.", path.display());
        }

        let mut config = Self::parse(&path.display().to_string(), &bytes)?;
        config.settings.config_file = Some(path.into());
        for target in &mut config.targets {
            target.qemu.find_files_in(path.parent().unwrap_or(Path::new("")));
        }
        Ok(config)
    }

    fn parse(file_name: &str, bytes: &[u8]) -> Result<Self> {
        let text = TextFile::decode(bytes).text;
        Self::parse_text(file_name, &text).map_err(|error| anyhow!(error.describe(file_name, &text)))
    }

    fn parse_text(file_name: &str, text: &str) -> Result<Self, ConfigError> {
        let document = DeTable::parse(text).map_err(|error| ConfigError::syntax(&error, text))?;
        let mut ignored = Vec::new();
        let root = deserializer::from_document::<RootTable>(document.into_inner(), &mut ignored);
        // Deserializing stops at an error, so any ignored keys come before it in the file and are reported first.
        let mut warnings = unknown_keys::check(&ignored)?;
        let root = root?;

        let mut targets = Vec::new();
        for (name, table) in &root.targets.0 {
            targets.push(TargetConfig::read(name, table)?);
        }
        relays::route(&root, &mut targets)?;
        via::route(&root, &mut targets)?;

        let default_target = read_default_target(&root, &targets)?;
        let settings = HostSettings::read(&root, &mut warnings)?;
        warnings.sort_by_key(ConfigError::offset);
        Ok(Self {
            targets,
            default_target,
            exec_priority: root.defaults.exec_priority,
            settings,
            warnings: warnings.iter().map(|warning| warning.describe(file_name, text)).collect(),
        })
    }
}

fn read_up_to(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads `default_target`, which must be blank or name one of the targets.
fn read_default_target(root: &RootTable, targets: &[TargetConfig]) -> Result<Option<String>, ConfigError> {
    let Some(written) = &root.server.default_target else { return Ok(None) };
    let name = written.get_ref().as_str();
    if name.trim().is_empty() {
        return Ok(None);
    }
    let names: Vec<&str> = targets.iter().map(|target| target.name.as_str()).collect();
    if !names.contains(&name) {
        let message = format!("there is no [targets.{name}]. Name one of the targets: {}", names.join(", "));
        return Err(ConfigError::at(written, message));
    }
    Ok(Some(name.into()))
}

#[cfg(test)]
mod tests {
    use protocol::SecretKey;

    use super::*;

    fn example() -> String {
        let key = SecretKey::new([7; 16]).reveal();
        format!(
            "# René's Amiga\n[targets.x5000]\ntype = \"remote\"\n\n[targets.x5000.channels.mcpd]\n\
             endpoint = \"amiga.example:4322\"\nkey = \"{key}\"\nbulk = \"clear\"\n"
        )
    }

    fn error_after_replacing(from: &str, to: &str) -> String {
        HostConfig::parse("config.toml", example().replace(from, to).as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let windows = example().replace('\n', "\r\n");
        let files: [Vec<u8>; 5] = [
            example().into(),
            format!("\u{feff}{windows}").into(),
            format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.chars().map(|character| character as u8).collect(),
            example().replace('\n', "\r").replace("remote", "Remote").into(),
        ];
        for file in files {
            let config = HostConfig::parse("config.toml", &file).unwrap();
            let [TargetConfig { name, daemon: DaemonLocation::Remote(channel), .. }] = &config.targets[..] else {
                panic!()
            };
            assert_eq!((name.as_str(), channel.endpoint.as_str()), ("x5000", "amiga.example:4322"));
            assert_eq!((&channel.key, channel.clear_bulk), (&Some(SecretKey::new([7; 16])), Some(true)));
        }
    }

    #[test]
    fn an_error_gets_its_line_and_the_fix() {
        let cases = [
            ("endpoint", "endpont", "line 6: there is no key `endpont` here. Write `endpoint`"),
            ("[targets.x5000]", "[target.x5000]", "line 2: there is no key `target` here. Write `targets`"),
            ("type = \"remote\"", "", "line 2: the target x5000 has no type"),
            ("\"remote\"", "\"real\"", "line 3: type must be \"qemu\", \"remote\" or \"sim\""),
            ("\"remote\"", "remote", "line 3: "),
            ("\"remote\"", "“remote”", "straight quotes"),
            ("\"remote\"", "\"sim\"\nroot = \"C:\\Users\\me\"", "single quotes"),
            ("\"remote\"", "\"sim\"\nroot = \"C:\\temp\"", "line 4: a backslash"),
            (":4322", "", "line 6: an endpoint is a host, a colon and a port"),
            ("\"amiga.example:4322\"", "4322", "line 6: endpoint must be text in quotes"),
            ("[targets.x5000.channels.mcpd]", "", "line 6: `endpoint` belongs under [targets.NAME.channels.mcpd]"),
            ("key = \"", "key = \"A", "line 7: The key is not"),
            ("# René's Amiga", "[server]\nlocal_roots = ['src']", "line 2: \"src\" in local_roots is not an absolute"),
            ("# René's Amiga", "[server]\ndefault_target = \"x500\"", "line 2: there is no [targets.x500]"),
        ];
        for (from, to, expected) in cases {
            assert!(error_after_replacing(from, to).contains(expected), "{}", error_after_replacing(from, to));
        }
    }

    #[test]
    fn file_data_is_clear_by_default_only_for_a_guest_of_this_computer() {
        let guest = "type = 'qemu'\nqemu_config = 'config.json'";
        for (target, channel, is_clear) in [
            (guest, "endpoint = '127.0.0.1:4422'", true),
            (guest, "endpoint = '127.0.0.1:4422'\nbulk = 'encrypted'", false),
            (guest, "endpoint = '192.0.2.1:4422'", false),
            ("type = 'qemu'", "endpoint = '127.0.0.1:4422'", false),
            ("type = 'remote'", "endpoint = 'localhost:4322'", false),
        ] {
            let file = format!("[targets.a]\n{target}\n[targets.a.channels.mcpd]\n{channel}");
            let config = HostConfig::parse("config.toml", file.as_bytes()).unwrap();
            let DaemonLocation::Remote(read) = &config.targets[0].daemon else { panic!() };
            assert_eq!(read.clear_bulk == Some(true), is_clear, "{file}");
        }
    }

    #[test]
    fn a_key_stays_out_of_a_syntax_error() {
        let key = SecretKey::new([7; 16]).reveal();
        let error = error_after_replacing(&format!("\"{key}\""), &key);
        assert!(error.contains("line 7") && !error.contains(&key[..9]), "{error}");
    }

    #[test]
    fn keys_of_the_original_are_accepted_and_strange_ones_are_reported() {
        let file = "[server]\nlog_dir = 'logs'\ncolour = 1\n[paths]\nqemu_runner = 'x'\n[targets.a]\ntype = 'qemu'\n\
                    idle_timeout_s = 5\ntags = ['x']\n[targets.a.channels.serialshell]\nendpoint = 'x:1'\n\
                    [targets.a.channels.mcpd]\nenabled = false\n[targets.a.input]\nenabled = true\n";
        let config = HostConfig::parse("config.toml", file.as_bytes()).unwrap();
        assert_eq!(config.warnings, ["config.toml, line 3: `colour` is not a known key, and is ignored."]);
        assert!(matches!(config.targets[0].daemon, DaemonLocation::None));
        assert!(HostConfig::parse("config.toml", b"").unwrap().targets.is_empty());
    }

    #[test]
    fn an_ignored_key_does_not_describe_a_guest() {
        let parse = |more: &str| {
            let file = format!("[targets.a]\ntype = 'qemu'\n{more}[targets.a.qemu]\ncolour = 1\n");
            HostConfig::parse("config.toml", file.as_bytes()).unwrap()
        };
        assert!(!parse("").targets[0].qemu.is_described());
        assert_eq!(parse("qemu_config = 'config.json'\n").warnings.len(), 1);
    }

    #[test]
    fn a_value_of_the_wrong_kind_is_explained_and_not_quoted() {
        for (file, expected) in [
            ("server = 'SECRET'", "line 1: server must be a table, with a heading in single brackets"),
            ("[[targets]]", "line 1: targets must be a table, with a heading in single brackets"),
            ("[targets]\ntype = 'SECRET'", "line 2: `type` belongs under [targets.NAME]. Give the table a name"),
            ("[server]\n'read_only' = 'SECRET'", "line 2: read_only must be true or false, without quotes"),
            ("[server]\nserial_log_keep = 'SECRET'", "line 2: serial_log_keep must be a whole number, without quotes"),
            ("server.serial_log_keep = -1", "line 1: serial_log_keep must be from 0 to 1000000"),
            ("[server]\ntoolset = ['SECRET', 1]", "line 2: toolset must be a list of texts, as in [\"one\", \"two\"]"),
            ("[targets.a]\ntags = 'SECRET'", "line 2: tags must be a list of texts, as in [\"one\", \"two\"]"),
            ("[targets.a.channels.mcpd]\nbulk = 'SECRET'", "line 2: bulk must be \"encrypted\" or \"clear\""),
            ("[targets.a.channels.mcpd]\nkey = ['SECRET']", "line 2: key must be text in quotes"),
            ("log_level = 'SECRET'\nserver = 1", "line 1: `log_level` belongs under [server]. Move it there"),
        ] {
            let error = HostConfig::parse("config.toml", file.as_bytes()).unwrap_err();
            assert_eq!(error.to_string(), format!("config.toml, {expected}."));
        }
    }

    #[test]
    fn values_that_are_not_used_do_not_stop_a_file_from_opening() {
        let file = "qemu_runner = 1\nenabled = true\n[server]\nlog_level = 1.5\n[targets.b]\ntype = 'SIM'\n\
                    [targets.a]\ntype = 'remote'\nchannels.mcpd = { enabled = false, endpoint = '', timeout_s = 0 }\n";
        let config = HostConfig::parse("config.toml", file.as_bytes()).unwrap();
        assert_eq!(config.warnings.len(), 3, "{:?}", config.warnings);
        let targets: Vec<_> = config.targets.iter().map(|target| (&*target.name, &*target.kind)).collect();
        assert_eq!(targets, [("b", "sim"), ("a", "remote")]);
    }

    #[test]
    fn only_loopback_endpoints_count_as_loopback() {
        assert!(["127.0.0.1:4322", "127.8.0.1:1", "LocalHost:1", "[::1]:1"].into_iter().all(is_loopback));
        assert!(!["192.0.2.1:4322", "localhost.example:1", "127.0.0.1.example:1"].into_iter().any(is_loopback));
    }
}
