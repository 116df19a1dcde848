//! The folder of a guest's serial logs, one to each run.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use fleet_client::private_folders;
use protocol::Result;

use super::paths::file_error;
use crate::serial_log::Log;

pub struct Logs(pub PathBuf);

impl Logs {
    /// A log is `NUMBER.log` and the files whose names begin so.
    fn numbers(&self) -> BTreeSet<u64> {
        let names = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let number_of = |name: &str| {
            let (number, ending) = name.split_once(".log")?;
            let is_ours = ending.is_empty() || Log::is_part_ending(ending);
            number.parse().ok().filter(|_| is_ours)
        };
        names.filter_map(|name| number_of(name.to_str()?)).collect()
    }

    fn log(&self, number: u64) -> Log {
        Log::at(self.0.join(format!("{number}.log")))
    }

    pub fn newest(&self) -> Option<Log> {
        self.numbers().last().map(|number| self.log(*number))
    }

    /// Makes the next log, whose number is the time unless that is taken.
    pub fn create_next(&self) -> Result<Log> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let free = self.numbers().last().map_or(0, |number| number.saturating_add(1));
        let log = self.log(now.max(free));
        let created = private_folders::create_all(&self.0).and_then(|()| fs::write(log.path(), ""));
        created.map_err(|error| file_error("write", log.path(), &error))?;
        Ok(log)
    }

    /// Deletes the oldest logs beyond the limits, and never the newest. A `most_logs` of 0 is no limit.
    pub fn prune(&self, most_logs: u64, most_bytes: u64) {
        let mut total = 0;
        for (newer, number) in (0..).zip(self.numbers().into_iter().rev()) {
            let log = self.log(number);
            total += log.size();
            let is_one_too_many = most_logs > 0 && newer >= most_logs;
            if newer > 0 && (is_one_too_many || total > most_bytes) {
                log.remove();
            }
        }
    }
}
