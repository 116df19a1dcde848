//! AmigaDOS dates. They are in the machine's local time and know no zone.

use alloc::format;
use alloc::string::String;

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, Timelike};

const TICKS_PER_SECOND: i32 = 50;
const EPOCH: NaiveDate = NaiveDate::from_ymd_opt(1978, 1, 1).unwrap();
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// A moment as DOS keeps it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DateStamp {
    /// Days since 1978-01-01.
    pub days: i32,
    /// Minutes since midnight.
    pub minute: i32,
    /// Fiftieths of a second since the minute began.
    pub tick: i32,
}

impl DateStamp {
    /// `YYYY-MM-DDTHH:MM:SS`, unless the disk holds an impossible date.
    pub fn iso(self) -> Option<String> {
        self.calendar().map(|time| format!("{}T{}", time.date(), time.time()))
    }

    /// `YY-Mon-DD HH:MM:SS`, as clients of MCP-AmigaOS4 expect it.
    pub fn legacy(self) -> Option<String> {
        let time = self.calendar()?;
        Some(format!("{:02}-{}-{:02} {}", time.year() % 100, MONTHS[time.month0() as usize], time.day(), time.time()))
    }

    /// The reverse of [`iso`](Self::iso). A space may stand for the `T`, and a date alone means midnight.
    pub fn parse_iso(text: &str) -> Option<Self> {
        let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, "00:00:00"));
        let time = date.parse::<NaiveDate>().ok()?.and_time(time.parse().ok()?);
        let days = i32::try_from((time.date() - EPOCH).num_days()).ok().filter(|days| *days >= 0)?;
        let minute = (time.hour() * 60 + time.minute()) as i32;
        Some(Self { days, minute, tick: time.second() as i32 * TICKS_PER_SECOND })
    }

    /// Minutes since 1978.
    pub fn minutes(self) -> i64 {
        i64::from(self.days) * 24 * 60 + i64::from(self.minute)
    }

    fn calendar(self) -> Option<NaiveDateTime> {
        let (minute, second) = (u32::try_from(self.minute).ok()?, u32::try_from(self.tick / TICKS_PER_SECOND).ok()?);
        EPOCH.checked_add_days(Days::new(self.days.try_into().ok()?))?.and_hms_opt(minute / 60, minute % 60, second)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leap_day_converts_both_ways() {
        // Unix time 1,709,164,800 is 2024-02-29, and the Amiga's epoch is 252,460,800.
        let stamp = DateStamp { days: (1_709_164_800 - 252_460_800) / 86_400, minute: 13 * 60 + 5, tick: 350 };
        assert_eq!(stamp.iso().unwrap(), "2024-02-29T13:05:07");
        assert_eq!(stamp.legacy().unwrap(), "24-Feb-29 13:05:07");
        assert_eq!(DateStamp::parse_iso("2024-02-29 13:05:07"), Some(stamp));
    }

    #[test]
    fn impossible_dates_are_none() {
        for (days, minute, tick) in [(-1, 0, 0), (i32::MAX, 0, 0), (0, 1440, 0), (0, 0, 3000)] {
            assert_eq!(DateStamp { days, minute, tick }.iso(), None);
        }
        for text in ["1977-12-31", "2023-02-29", "01/02/2024", "2024-01-01T10:00:00Z"] {
            assert_eq!(DateStamp::parse_iso(text), None, "{text}");
        }
    }
}
