//! AmigaDOS dates. They are in the machine's local time and have no time zone.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use chrono::{Datelike, Days, NaiveDate, Timelike};

use crate::messages::fs::Stamp;

/// The ticks in a second. A tick is the resolution of a date.
pub const TICKS_PER_SECOND: i32 = 50;
/// The Unix time at which an Amiga's time begins.
pub const UNIX_TIME_OF_1978: u32 = 252_460_800;
const MINUTES_PER_DAY: i64 = 24 * 60;
const TICKS_PER_MINUTE: i64 = 60 * TICKS_PER_SECOND as i64;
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
    /// Formats it as `YYYY-MM-DDTHH:MM:SS`. `None` for an impossible date, which a disk may hold.
    pub fn iso(self) -> Option<String> {
        let (date, time) = self.calendar()?;
        if date.year() >= 10_000 {
            return Some(format!("{date}T{}", join_date_and_time(b"", time)));
        }
        let [c1, c2] = two_digits(date.year() as u32 / 100);
        let [y1, y2] = two_digits(date.year() as u32 % 100);
        let [m1, m2] = two_digits(date.month());
        let [d1, d2] = two_digits(date.day());
        Some(join_date_and_time(&[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2, b'T'], time))
    }

    /// `YY-Mon-DD HH:MM:SS`, as clients of MCP-AmigaOS4 expect it.
    pub fn legacy(self) -> Option<String> {
        let (date, time) = self.calendar()?;
        let [y1, y2] = two_digits(date.year() as u32 % 100);
        let month = MONTHS[date.month0() as usize].as_bytes();
        let [d1, d2] = two_digits(date.day());
        Some(join_date_and_time(&[y1, y2, b'-', month[0], month[1], month[2], b'-', d1, d2, b' '], time))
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
        i64::from(self.days) * MINUTES_PER_DAY + i64::from(self.minute)
    }

    /// Ticks since 1978.
    pub fn ticks(self) -> i64 {
        self.minutes() * TICKS_PER_MINUTE + i64::from(self.tick)
    }

    /// The date this many milliseconds before.
    #[must_use]
    pub fn earlier_by(self, milliseconds: u64) -> Self {
        let ticks = (self.ticks() - milliseconds as i64 * i64::from(TICKS_PER_SECOND) / 1000).max(0);
        let minutes = ticks / TICKS_PER_MINUTE;
        Self {
            days: (minutes / MINUTES_PER_DAY) as i32,
            minute: (minutes % MINUTES_PER_DAY) as i32,
            tick: (ticks % TICKS_PER_MINUTE) as i32,
        }
    }

    /// The calendar date, and the time as `HH:MM:SS`. `None` if a field is out of range.
    fn calendar(self) -> Option<(NaiveDate, [u8; 8])> {
        let minute = self.minute as u32;
        let second = (self.tick / TICKS_PER_SECOND) as u32;
        if minute >= MINUTES_PER_DAY as u32 || second >= 60 {
            return None;
        }
        let date = EPOCH.checked_add_days(Days::new(self.days.try_into().ok()?))?;
        let [h1, h2] = two_digits(minute / 60);
        let [m1, m2] = two_digits(minute % 60);
        let [s1, s2] = two_digits(second);
        Some((date, [h1, h2, b':', m1, m2, b':', s1, s2]))
    }
}

impl From<DateStamp> for Stamp {
    fn from(DateStamp { days, minute, tick }: DateStamp) -> Self {
        Self { days, minute, tick }
    }
}

impl From<&Stamp> for DateStamp {
    fn from(&Stamp { days, minute, tick }: &Stamp) -> Self {
        Self { days, minute, tick }
    }
}

/// A number's last two decimal digits. Every entry of a listing has a date, and `format!` would be most of its cost.
fn two_digits(number: u32) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}

fn join_date_and_time(date: &[u8], time: [u8; 8]) -> String {
    let mut text = Vec::with_capacity(date.len() + time.len());
    text.extend_from_slice(date);
    text.extend_from_slice(&time);
    String::from_utf8(text).unwrap_or_default()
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
