//! Instants, and the pace at which scheduled waits pass.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::Duration,
};

use chrono::{DateTime, FixedOffset, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

// The text has a fixed width, so that it sorts chronologically in keys and in conditions.
/// An RFC 3339 time between 1970 and 9999. Ulak returns it in UTC, with milliseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, format = DateTime)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const EPOCH: Self = Self(0);
    pub const MAX: Self = Self(253_402_300_799_999);

    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(Self::EPOCH.0, Self::MAX.0))
    }

    pub fn from_secs(secs: i64) -> Self {
        Self::from_millis(secs.saturating_mul(1000))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn micros(self) -> u64 {
        self.0.unsigned_abs() * 1000
    }

    pub fn secs(self) -> i64 {
        self.0 / 1000
    }

    /// The time since `earlier`, or zero if that is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0).unsigned_abs())
    }

    pub fn start_of_hour(self) -> Self {
        Self(self.0 - self.0 % 3_600_000)
    }

    pub fn to_utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).expect("a Timestamp is within chrono's range")
    }
}

fn whole_millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(whole_millis(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(whole_millis(duration)))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be an RFC 3339 time with a zone, such as 2026-01-31T09:30:00Z")]
pub struct BadTime;

/// Reads RFC 3339 and its common relatives: a space for the `T`, lower case, `+0300` and `UTC`.
/// A time without a zone is ambiguous, so it is refused.
pub fn parse_instant(text: &str) -> Result<DateTime<FixedOffset>, BadTime> {
    text.trim().parse().map_err(|_| BadTime)
}

impl FromStr for Timestamp {
    type Err = BadTime;
    fn from_str(text: &str) -> Result<Self, BadTime> {
        Ok(Self::from_millis(parse_instant(text)?.timestamp_millis()))
    }
}

impl TryFrom<String> for Timestamp {
    type Error = BadTime;
    fn try_from(text: String) -> Result<Self, BadTime> {
        text.parse()
    }
}

impl From<Timestamp> for String {
    fn from(time: Timestamp) -> Self {
        time.to_utc().to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// How many times faster than real time scheduled waits pass. Only `ulak dev --speed` is not [`Pace::REAL`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace(f64);

impl Pace {
    pub const REAL: Self = Self(1.0);

    pub fn new(speed: f64) -> Option<Self> {
        (speed.is_finite() && speed >= 0.001).then_some(Self(speed))
    }

    pub fn scale(self, wait: Duration) -> Duration {
        wait.div_f64(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2026-01-31T09:30:00Z",
            "2026-01-31t09:30:00z",
            "2026-01-31 09:30:00+00:00",
            "2026-01-31T12:30:00+0300",
            "2026-01-31 09:30:00 UTC",
            " 2026-01-31T09:30:00.000000Z\n",
        ] {
            assert_eq!(
                text.parse::<Timestamp>().map(String::from).as_deref(),
                Ok("2026-01-31T09:30:00.000Z"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_time_without_a_zone_is_refused() {
        for text in ["2026-01-31T09:30:00", "2026-01-31", "01/02/2026", "1769851800", ""] {
            assert_eq!(text.parse::<Timestamp>(), Err(BadTime), "{text}");
        }
    }

    #[test]
    fn arithmetic_stops_at_the_ends() {
        assert_eq!((Timestamp::EPOCH + Duration::MAX).to_string(), "9999-12-31T23:59:59.999Z");
        assert_eq!(Timestamp::MAX - Duration::MAX, Timestamp::EPOCH);
        assert_eq!(Timestamp::EPOCH.since(Timestamp::MAX), Duration::ZERO);
    }
}
