//! Reading and writing the daemon's settings. They are in a file because a daemon started at boot gets no arguments.

use alloc::format;
use alloc::string::String;

use protocol::Result;

use crate::base::path::Path;
use crate::base::places::config_drawer;
use crate::platform::{Files, Platform};
use crate::runtime::config::document::Document;
use crate::runtime::config::settings::DaemonSettings;
use crate::runtime::hub::discovery;
use crate::runtime::ids::Topic;
use crate::services::{board, rexx};

fn path() -> Path {
    config_drawer().join(b"Settings")
}

impl DaemonSettings {
    /// Reads the file; without one, the defaults apply.
    pub fn load(files: &dyn Files) -> Result<Self> {
        Self::from_document(&Document::load(files, path())?)
    }

    fn from_document(document: &Document) -> Result<Self> {
        let mut settings = Self::default();
        for line in document.lines() {
            settings.set(&line.name, line.value).map_err(|problem| line.error(&problem))?;
        }
        Ok(settings)
    }

    /// Writes values that [`set`](Self::set) has accepted, and leaves the rest of the file as it is.
    pub(crate) fn save(files: &dyn Files, values: &[(&str, String)]) -> Result<()> {
        let mut document = Document::load(files, path())?;
        for (name, value) in values {
            document.set(name, Some(value));
        }
        document.save(files)
    }

    /// Parses one setting. The error says what is wrong with the name or the value.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let number = |max: u16, other_choices: &str| {
            let number = value.parse().ok().filter(|number| (1..=max).contains(number));
            number.ok_or_else(|| format!("{name} must be a number from 1 to {max}{other_choices}, not {value:?}"))
        };
        let is = |word: &str| value.eq_ignore_ascii_case(word);
        let mut set_script = |topic| {
            rexx::check_name(value).map_err(|problem| format!("{name} {problem}"))?;
            self.event_scripts.retain(|(other, _)| *other != topic);
            self.event_scripts.push((topic, value.into()));
            Ok::<(), String>(())
        };
        match name {
            "on_alert" => set_script(Topic::Alert)?,
            "on_crash" => set_script(Topic::Crash)?,
            "on_job" => set_script(Topic::Job)?,
            "on_window" => set_script(Topic::Window)?,
            "port" if is("any") => self.port = 0,
            "port" => self.port = number(u16::MAX, ", or any")?,
            "discovery_port" if is("off") => self.discovery_port = None,
            "discovery_port" if is("any") => self.discovery_port = Some(0),
            "discovery_port" => self.discovery_port = Some(number(u16::MAX, ", any or off")?),
            "job_output_mb" => self.job_output_limit = u64::from(number(2048, "")?) << 20,
            "stall_s" => self.stall_ms = u64::from(number(3600, "")?) * 1000,
            "blanker_hold_s" if is("off") => self.blanker_hold_ms = 0,
            "blanker_hold_s" => self.blanker_hold_ms = u64::from(number(3600, ", or off")?) * 1000,
            _ => {
                return Err(
                    "expected port, discovery_port, job_output_mb, stall_s, blanker_hold_s, on_alert, on_crash, \
                     on_job or on_window, then = and a value"
                        .into(),
                );
            }
        }
        Ok(())
    }
}

/// The name that discovery announces: the variable `HOSTNAME`, or else a name after the board.
pub fn host_name(os: &dyn Platform) -> String {
    discovery::name_from_variable(os).unwrap_or_else(|| match board::detect(os).detected.as_str() {
        "unknown" => "amiga".into(),
        board => board.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<DaemonSettings> {
        DaemonSettings::from_document(&Document::parse(Path::from_bytes(b"S:Settings"), bytes)?)
    }

    #[test]
    fn version_1_reads_as_people_save_it() {
        let expected = DaemonSettings { port: 5000, discovery_port: None, ..DaemonSettings::default() };
        for file in [
            &b"version = 1\nport = 5000\ndiscovery_port = off\n"[..],
            b"\xef\xbb\xbfVersion=1\r\n; f\xfcr Ren\xe9\r\n\r\nPORT=5000 ; moved\r\nDiscovery_Port = \"OFF\"",
            b"port = 5000\rdiscovery_port = off\r",
        ] {
            assert_eq!(read(file), Ok(expected.clone()));
        }
    }

    #[test]
    fn an_error_names_its_line() {
        assert!(read(b"\r\nport = 70000").unwrap_err().message.contains("line 2: port must be a number from 1 to"));
        assert!(
            read(b"on_crash = My Scripts:a").unwrap_err().message.contains("on_crash must be a name with no space")
        );
        assert!(read(b"prot = 1").unwrap_err().message.contains("line 1: expected port"));
        assert!(read(b"version = 2").unwrap_err().hint.unwrap().contains("newer MCPd"));
        assert!(read(b"\xff\xfep\0o\0").unwrap_err().hint.unwrap().contains("UTF-16"));
    }
}
