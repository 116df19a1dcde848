//! AmigaDOS dates. The model's local time is UTC.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const UNIX_TIME_OF_1978: u64 = 252_460_800;
const MILLIS_PER_TICK: u64 = 20;
pub(crate) const TICKS_PER_SECOND: u32 = 50;
const MINUTES_PER_DAY: u32 = 1440;
const SECONDS_PER_DAY: u32 = 86_400;

/// A moment since 1 January 1978.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DateStamp {
    /// Whole days.
    pub days: u32,
    /// Minutes past midnight.
    pub minutes: u32,
    /// Fiftieths of a second past the minute.
    pub ticks: u32,
}

impl DateStamp {
    /// The host's present time.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// Whether the fields are in range, and the date is one that 32 bits of seconds can hold.
    pub fn is_valid(self) -> bool {
        self.days <= u32::MAX / SECONDS_PER_DAY && self.minutes < MINUTES_PER_DAY && self.ticks < 60 * TICKS_PER_SECOND
    }

    /// The time since the start of 1978.
    pub fn since_1978(self) -> Duration {
        let minutes = u64::from(self.days) * u64::from(MINUTES_PER_DAY) + u64::from(self.minutes);
        Duration::from_millis(minutes * 60_000 + u64::from(self.ticks) * MILLIS_PER_TICK)
    }

    /// The date as text, with the codes of `strftime`.
    pub(crate) fn format(self, codes: &str) -> String {
        match jiff::Timestamp::from_second(self.since_1970().as_secs() as i64) {
            Ok(time) => time.strftime(codes).to_string(),
            Err(_) => "Invalid".into(),
        }
    }

    pub(crate) fn since_1970(self) -> Duration {
        self.since_1978() + Duration::from_secs(UNIX_TIME_OF_1978)
    }
}

impl From<SystemTime> for DateStamp {
    fn from(time: SystemTime) -> Self {
        let elapsed = time.duration_since(UNIX_EPOCH + Duration::from_secs(UNIX_TIME_OF_1978)).unwrap_or_default();
        let seconds = u32::try_from(elapsed.as_secs()).unwrap_or(u32::MAX);
        Self {
            days: seconds / SECONDS_PER_DAY,
            minutes: seconds % SECONDS_PER_DAY / 60,
            ticks: seconds % 60 * TICKS_PER_SECOND + elapsed.subsec_millis() / MILLIS_PER_TICK as u32,
        }
    }
}

/// Formats the date as `List` shows it: `25-Dec-26 12:00:00`.
impl fmt::Display for DateStamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format("%d-%b-%y %H:%M:%S"))
    }
}
