//! What follows an attempt.

use std::{fmt, str::FromStr, time::Duration};

use chrono::{DateTime, Utc};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{Object, OneOf, Ref, RefOr, Schema, Type},
};

use crate::{
    Timestamp,
    delivery::{Reason, Verdict},
    time::{DAY, HOUR},
};

const PATIENT: [u32; 7] = [60, 300, 1800, 7200, 43_200, 86_400, 172_800];
const BRIEF: [u32; 5] = [60, 120, 240, 480, 960];
const STANDARD: [u32; 7] = [5, 300, 1800, 7200, 18_000, 36_000, 36_000];
const MAX_WAITS: usize = 50;
const MAX_WAIT_SECS: u32 = 7 * 86_400;
const JITTER: f64 = 0.1;

/// No retry is further off, jitter included.
pub const LONGEST_WAIT: Duration = DAY.saturating_mul(8);

/// `Retry-After` may stretch a wait up to this, so that a subscriber cannot shelve a delivery for good.
pub const MAX_RETRY_AFTER: Duration = HOUR;

/// How long after a secret's overlap a 401 or 403 is still put down to the rotation.
pub const ROTATION_GRACE: Duration = DAY;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Retry {
    #[default]
    Patient,
    Brief,
    Standard,
    Custom(Schedule),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// Seconds between attempts.
    #[serde(deserialize_with = "bounded_waits")]
    waits: Vec<u32>,
    /// Whether 3xx and 4xx responses are also retried.
    #[serde(default)]
    retry_4xx: bool,
}

/// What came of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Reply {
        status: u16,
        retry_after: Option<Duration>,
    },
    /// A timeout, or a DNS, connection or TLS error.
    NoReply,
}

impl Retry {
    fn waits(&self) -> &[u32] {
        match self {
            Self::Patient => &PATIENT,
            Self::Brief => &BRIEF,
            Self::Standard => &STANDARD,
            Self::Custom(schedule) => &schedule.waits,
        }
    }

    fn retries_4xx(&self) -> bool {
        match self {
            Self::Patient => false,
            Self::Brief | Self::Standard => true,
            Self::Custom(schedule) => schedule.retry_4xx,
        }
    }

    /// The sum of the waits, which is also how long an open breaker may hold a delivery.
    pub fn span(&self) -> Duration {
        Duration::from_secs(self.waits().iter().map(|&wait| u64::from(wait)).sum())
    }

    /// `retries` is 0 after the first attempt. `rotating` says that the subscriber may lack the current secret.
    /// The caller draws `chance` from `0.0..1.0`.
    pub fn decide(&self, outcome: Outcome, retries: usize, rotating: bool, chance: f64) -> Verdict {
        let asked = match outcome {
            Outcome::Reply { status, retry_after } => match status {
                200..=299 => return Verdict::Delivered,
                408 | 429 => retry_after,
                401 | 403 if rotating => retry_after,
                410 if !self.retries_4xx() || *self == Self::Standard => return Verdict::Failed(Reason::Gone),
                300..=499 if !self.retries_4xx() => return Verdict::Failed(Reason::ConfigurationError),
                _ => retry_after,
            },
            Outcome::NoReply => None,
        };
        let Some(&wait) = self.waits().get(retries) else { return Verdict::Failed(Reason::RetriesExhausted) };
        let wait = Duration::from_secs(wait.into()).mul_f64(1.0 + JITTER * (2.0 * chance - 1.0));
        Verdict::RetryIn(wait.max(asked.unwrap_or_default().min(MAX_RETRY_AFTER)))
    }
}

/// Reads a `Retry-After` header: seconds, or a date in one of HTTP's three forms or in that of mail.
pub fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    let value = value.trim();
    if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(value.parse().map_or(MAX_RETRY_AFTER, Duration::from_secs));
    }
    let date = httpdate::parse_http_date(value).map(|date| DateTime::<Utc>::from(date).fixed_offset());
    let date = date.or_else(|_| DateTime::parse_from_rfc2822(value)).ok()?;
    Some(Timestamp::from_secs(date.timestamp()).since(now))
}

fn bounded_waits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u32>, D::Error> {
    let waits = Vec::<u32>::deserialize(deserializer)?;
    if waits.len() > MAX_WAITS || waits.iter().any(|&wait| wait > MAX_WAIT_SECS) {
        return Err(de::Error::custom(format!("takes at most {MAX_WAITS} waits of at most {MAX_WAIT_SECS} seconds")));
    }
    Ok(waits)
}

impl Serialize for Retry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Patient => serializer.serialize_str("patient"),
            Self::Brief => serializer.serialize_str("brief"),
            Self::Standard => serializer.serialize_str("standard"),
            Self::Custom(schedule) => schedule.serialize(serializer),
        }
    }
}

// By hand, because an untagged enum would hide what is wrong with a schedule.
impl<'de> Deserialize<'de> for Retry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrSchedule;

        impl<'de> Visitor<'de> for NameOrSchedule {
            type Value = Retry;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(r#""patient", "brief", "standard" or {"waits": [seconds], "retry_4xx": bool}"#)
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Retry, E> {
                match name.trim().to_ascii_lowercase().as_str() {
                    "patient" => Ok(Retry::Patient),
                    "brief" => Ok(Retry::Brief),
                    "standard" => Ok(Retry::Standard),
                    _ => Err(E::invalid_value(de::Unexpected::Str(name), &self)),
                }
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Retry, A::Error> {
                Schedule::deserialize(MapAccessDeserializer::new(map)).map(Retry::Custom)
            }
        }

        deserializer.deserialize_any(NameOrSchedule)
    }
}

impl PartialSchema for Retry {
    fn schema() -> RefOr<Schema> {
        let forms = OneOf::builder().item(Ref::from_schema_name("RetryName")).item(Ref::from_schema_name("Schedule"));
        forms.description(Some("A policy's name, or a schedule of your own.")).into()
    }
}

impl ToSchema for Retry {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        let names = Object::builder().schema_type(Type::String).enum_values(Some(["patient", "brief", "standard"]));
        schemas.push(("RetryName".into(), names.into()));
        schemas.push(("Schedule".into(), Schedule::schema()));
    }
}

/// A policy's name, or a schedule as JSON.
impl FromStr for Retry {
    type Err = serde_json::Error;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim_start().starts_with('{') {
            serde_json::from_str(text)
        } else {
            serde_json::from_value(text.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::time::MINUTE;

    fn reply(status: u16) -> Outcome {
        Outcome::Reply { status, retry_after: None }
    }

    #[test]
    fn the_named_policies_wait_as_documented() {
        let minutes = |policy: Retry| -> Vec<u64> {
            (0..)
                .map_while(|retries| match policy.decide(reply(500), retries, false, 0.5) {
                    Verdict::RetryIn(wait) => Some(wait.as_secs() / 60),
                    _ => None,
                })
                .collect()
        };
        assert_eq!(minutes(Retry::Patient), [1, 5, 30, 120, 720, 1440, 2880]);
        assert_eq!(minutes(Retry::Brief), [1, 2, 4, 8, 16]);
    }

    #[test]
    fn replies_are_judged_by_policy() {
        let again = Verdict::RetryIn(MINUTE);
        for (status, patient, rotating) in [
            (204, Verdict::Delivered, Verdict::Delivered),
            (301, Verdict::Failed(Reason::ConfigurationError), Verdict::Failed(Reason::ConfigurationError)),
            (401, Verdict::Failed(Reason::ConfigurationError), again),
            (403, Verdict::Failed(Reason::ConfigurationError), again),
            (404, Verdict::Failed(Reason::ConfigurationError), Verdict::Failed(Reason::ConfigurationError)),
            (408, again, again),
            (410, Verdict::Failed(Reason::Gone), Verdict::Failed(Reason::Gone)),
            (429, again, again),
            (503, again, again),
        ] {
            assert_eq!(Retry::Patient.decide(reply(status), 0, false, 0.5), patient, "{status}");
            assert_eq!(Retry::Patient.decide(reply(status), 0, true, 0.5), rotating, "{status}");
            assert_eq!(Retry::Brief.decide(reply(status), 0, false, 0.5) == again, status != 204, "{status}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-01-31T09:30:00Z".parse().unwrap();
        assert_eq!(retry_after(" 120 ", now), Some(2 * MINUTE));
        for date in [
            "Sat, 31 Jan 2026 09:32:00 GMT",
            "Saturday, 31-Jan-26 09:32:00 GMT",
            "Sat Jan 31 09:32:00 2026",
            "Sat, 31 Jan 2026 12:32:00 +0300",
        ] {
            assert_eq!(retry_after(date, now), Some(2 * MINUTE), "{date}");
        }
        assert_eq!(retry_after(&"9".repeat(30), now), Some(MAX_RETRY_AFTER));
        assert_eq!(retry_after("-1", now), None);
    }

    #[test]
    fn a_bad_schedule_says_what_is_wrong() {
        assert_eq!("Brief\n".parse::<Retry>().unwrap(), Retry::Brief);
        for (text, cause) in [(r#"{"waits":[604801]}"#, "604800"), (r#"{"wait":[1]}"#, "`wait`"), ("slow", "patient")] {
            assert!(text.parse::<Retry>().unwrap_err().to_string().contains(cause), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_wait_stays_within_its_bounds(retries in 0..7usize, chance in 0.0..1.0, asked: Option<u64>) {
            let outcome = Outcome::Reply { status: 503, retry_after: asked.map(Duration::from_secs) };
            let Verdict::RetryIn(wait) = Retry::Patient.decide(outcome, retries, false, chance) else { panic!() };
            let wait = wait.as_secs_f64();
            let planned = f64::from(PATIENT[retries]);
            let floor = asked.unwrap_or(0).min(3600) as f64;
            prop_assert!(wait >= (planned * 0.9).max(floor) && wait <= (planned * 1.1).max(floor));
        }
    }
}
