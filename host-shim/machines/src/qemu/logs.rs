//! The folder of a guest's serial logs, which has one log per run.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use fleet_client::private_folders;
use protocol::Result;

use super::paths::file_error;
use crate::serial_log::RotatingLog;

pub struct Logs(pub PathBuf);

impl Logs {
    /// The numbers of the logs in the folder. A log is `NUMBER.log` together with its rotated parts.
    fn numbers(&self) -> BTreeSet<u64> {
        let names = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let number_of = |name: &str| {
            let (number, ending) = name.split_once(".log")?;
            let is_ours = ending.is_empty() || RotatingLog::is_part_ending(ending);
            if is_ours { number.parse().ok() } else { None }
        };
        names.filter_map(|name| number_of(name.to_str()?)).collect()
    }

    fn log(&self, number: u64) -> RotatingLog {
        RotatingLog::at(self.0.join(format!("{number}.log")))
    }

    pub fn newest(&self) -> Option<RotatingLog> {
        self.numbers().last().map(|number| self.log(*number))
    }

    /// Creates the next log. Its number is the Unix time, or one more than the newest log's if that is higher.
    pub fn create_next(&self) -> Result<RotatingLog> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let free = self.numbers().last().map_or(0, |number| number.saturating_add(1));
        let log = self.log(now.max(free));
        let created = private_folders::create_all(&self.0).and_then(|()| fs::write(log.path(), ""));
        created.map_err(|error| file_error("write", log.path(), &error))?;
        Ok(log)
    }

    /// Deletes the oldest logs beyond the limits, but never the newest. A `max_logs` of 0 means no limit.
    pub fn prune(&self, max_logs: u64, max_bytes: u64) {
        let mut total = 0;
        for (newer, number) in (0..).zip(self.numbers().into_iter().rev()) {
            let log = self.log(number);
            total += log.size();
            let is_one_too_many = max_logs > 0 && newer >= max_logs;
            if newer > 0 && (is_one_too_many || total > max_bytes) {
                log.remove();
            }
        }
    }
}
