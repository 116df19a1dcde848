//! Checking a target's serial ports without opening them.

use std::fs;
use std::path::PathBuf;

use fleet_client::config::serial::{CONTROLLER_BAUD, SerialPortConfig};
use fleet_client::fleet::FleetTarget;

use super::cable::IF_MISSING;
use super::channel::SerialChannel;

/// Returns each problem with its fix. No port is opened, since that would change its modem lines.
pub fn diagnose(target: &FleetTarget) -> Vec<(String, String)> {
    let (name, cables) = (&target.config.name, &target.config.serial);
    let mut found = Vec::new();
    for channel in SerialChannel::ALL {
        if let Ok(port) = channel.port(target)
            && let Some((problem, fix)) = port_problem(&port.name)
        {
            found.push((format!("The {} port of {name}, {}, {problem}", channel.name(), port.name), fix.into()));
        }
    }
    if let Some(mcu) = &cables.mcu {
        if mcu.baud != CONTROLLER_BAUD {
            found.push((
                format!(
                    "The mcu channel of {name} has baud = {}, and the controller needs {CONTROLLER_BAUD}",
                    mcu.baud
                ),
                format!("Remove baud from [targets.{name}.channels.mcu]"),
            ));
        }
        if cables.uboot.as_ref().is_some_and(|uboot| is_same_port(uboot, mcu)) {
            found.push((
                format!("The uboot and mcu channels of {name} are both on {}", mcu.name),
                "Give each the port of its own cable".into(),
            ));
        }
    }
    found
}

/// Whether two spellings name one device.
pub fn is_same_port(one: &SerialPortConfig, other: &SerialPortConfig) -> bool {
    let device = |port: &SerialPortConfig| match cfg!(windows) {
        true => PathBuf::from(port.name.trim_start_matches(r"\\.\").to_uppercase()),
        false => fs::canonicalize(&port.name).unwrap_or_else(|_| port.name.clone().into()),
    };
    device(one) == device(other)
}

/// What keeps this port from being opened, and the fix.
#[cfg(unix)]
fn port_problem(name: &str) -> Option<(&'static str, &'static str)> {
    use std::os::unix::fs::FileTypeExt;

    use rustix::fs::{Access, access};

    match access(name, Access::READ_OK | Access::WRITE_OK) {
        Err(rustix::io::Errno::ACCESS) => Some(("may not be opened by this user", super::cable::IF_DENIED)),
        Err(_) => Some(("does not exist", IF_MISSING)),
        Ok(()) if fs::metadata(name).is_ok_and(|it| it.file_type().is_char_device()) => None,
        Ok(()) => Some(("is not a serial port", "Name the adapter's device, such as /dev/ttyUSB0")),
    }
}

#[cfg(not(unix))]
fn port_problem(name: &str) -> Option<(&'static str, &'static str)> {
    let name = name.trim_start_matches(r"\\.\");
    let is_listed = serialport::available_ports().ok()?.iter().any(|port| port.port_name.eq_ignore_ascii_case(name));
    (!is_listed).then_some(("does not exist", IF_MISSING))
}

#[cfg(all(test, unix))]
mod tests {
    use fleet_client::config::HostConfig;
    use fleet_client::fleet::Fleet;

    fn problems(channels: &str) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("[targets.a]\ntype = 'remote'\n[targets.a.channels]\n{channels}")).unwrap();
        let fleet = Fleet::new(HostConfig::load(file.path()).unwrap());
        super::diagnose(&fleet.targets()[0]).into_iter().map(|(problem, _)| problem).collect()
    }

    #[test]
    fn each_mistake_with_a_cable_is_found() {
        assert!(problems("uboot.port = ''\nmcu.port = '/dev/null'").is_empty());
        let cases = [
            ("uboot.port = '/dev/no-such-adapter'", "does not exist"),
            ("uboot.port = 'Cargo.toml'", "is not a serial port"),
            ("mcu = { port = '/dev/null', baud = 115200 }", "needs 38400"),
            ("uboot.port = '/dev/null'\nmcu.port = '/dev/./null'", "are both on"),
        ];
        for (channels, expected) in cases {
            let found = problems(channels);
            assert!(found.len() == 1 && found[0].contains(expected), "{found:?}");
        }
    }
}
