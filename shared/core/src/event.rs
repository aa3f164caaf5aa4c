//! An outbound event: the rules for publishing one, and the body that subscribers get.

mod near_miss;
mod variants;

use std::{collections::BTreeSet, fmt, str::FromStr, time::Duration};

use chrono::{Datelike, SecondsFormat, Utc};
pub use near_miss::is_near_miss;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
pub use variants::{Variants, Versions, variants_text, version_in};

pub use crate::body::MAX_JSON_DEPTH;
use crate::{
    Invalid, Timestamp,
    egress::MAX_URL_BYTES,
    ids::{BadId, Channel, EventId, EventType, TenantName},
    subject::Subject,
    time::{BadTime, DAY, parse_instant},
    trace::TraceParent,
};

pub const MAX_DATA_BYTES: usize = 256 * 1024;
pub const MAX_SUBJECT_BYTES: usize = 512;
const MAX_CHANNELS: usize = 10;
const MAX_TAGS: usize = 5;
const MAX_TIME_BYTES: usize = 128;

/// How far ahead an event can be scheduled.
pub const LONGEST_SCHEDULE: Duration = DAY.saturating_mul(30);

/// Sequences stay below this, so that JavaScript reads them exactly.
pub const SEQUENCE_LIMIT: u64 = 1 << 53;

/// Whom an event is for: one tenant, or `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Audience {
    Tenant(TenantName),
    Everyone,
}

impl FromStr for Audience {
    type Err = BadId;
    fn from_str(text: &str) -> Result<Self, BadId> {
        if text == "*" { Ok(Self::Everyone) } else { text.parse().map(Self::Tenant) }
    }
}

impl fmt::Display for Audience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tenant(name) => name.fmt(f),
            Self::Everyone => f.write_str("*"),
        }
    }
}

/// An outbox row as a producer writes it, attribute for attribute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Row {
    pub tenant: String,
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub data: String,
    pub version: Option<u64>,
    pub occurred_at: Option<String>,
    pub subject: Option<String>,
    pub sequence: Option<u64>,
    pub webhook_url: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// JSON text of an object.
    pub variants: Option<String>,
    pub deliver_at: Option<String>,
    /// A malformed one is ignored.
    pub traceparent: Option<String>,
}

/// What an event says about itself, apart from its data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heading {
    pub id: EventId,
    #[serde(rename = "type")]
    pub event_type: EventType,
    pub version: u32,
    pub occurred_at: String,
    pub sequence: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

/// A row that has passed every rule, with its defaults filled in.
#[derive(Clone, Debug)]
pub struct Publication {
    pub audience: Audience,
    pub heading: Heading,
    /// JSON text, byte for byte as the producer wrote it.
    pub data: String,
    pub webhook_url: Option<String>,
    pub channels: Vec<Channel>,
    pub tags: Vec<String>,
    pub variants: Variants,
    pub deliver_at: Option<Timestamp>,
    pub traceparent: Option<TraceParent>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum BodyStyle {
    #[default]
    Envelope,
    Data,
    /// The provider's own request, for an event that a source received. Any other is sent as with `data`.
    Original,
}

impl Row {
    pub fn check(self, now: Timestamp) -> Result<Publication, Invalid> {
        let audience = self.tenant.parse().map_err(|why| Invalid::new("tenant", why))?;
        if audience == Audience::Tenant(TenantName::own()) {
            return Err(Invalid::new("tenant", "is reserved for Ulak's own events"));
        }
        // Many SDKs write an absent string as an empty one.
        let [occurred_at, subject, webhook_url] =
            [self.occurred_at, self.subject, self.webhook_url].map(|text| text.filter(|text| !text.is_empty()));
        at_most("occurred_at", occurred_at.as_deref(), MAX_TIME_BYTES)?;
        at_most("subject", subject.as_deref(), MAX_SUBJECT_BYTES)?;
        at_most("webhook_url", webhook_url.as_deref(), MAX_URL_BYTES)?;
        if webhook_url.is_some() && audience == Audience::Everyone {
            return Err(Invalid::new(
                "webhook_url",
                "cannot be used in a broadcast, which has no tenant's secret to sign with",
            ));
        }
        let heading = Heading {
            id: self.id.try_into().map_err(|why| Invalid::new("id", why))?,
            event_type: self.event_type.try_into().map_err(|why| Invalid::new("type", why))?,
            version: check_version(self.version.unwrap_or(1))?,
            occurred_at: occurred_at.map_or(Ok(now.into()), rfc3339).map_err(|why| Invalid::new("occurred_at", why))?,
            sequence: check_sequence(self.sequence, subject.is_some(), now)?,
            subject,
        };
        check_data(&self.data)?;
        let channels = check_channels(self.channels)?;
        let tags = check_tags(&self.tags)?;
        let variants = variants::check(self.variants.as_deref(), heading.version, self.data.len())?;
        let deliver_at = check_deliver_at(self.deliver_at.as_deref(), now)?;
        let traceparent = self.traceparent.and_then(|text| text.parse().ok());
        Ok(Publication {
            audience,
            heading,
            data: self.data,
            webhook_url,
            channels,
            tags,
            variants,
            deliver_at,
            traceparent,
        })
    }
}

/// What a producer said, as opposed to what Ulak filled in. Only that can tell a repeat from another event.
#[derive(Clone, Copy, Debug)]
pub struct Stated {
    pub occurred_at: bool,
    pub sequence: bool,
}

impl Stated {
    pub const ALL: Self = Self { occurred_at: true, sequence: true };

    pub fn of(row: &Row) -> Self {
        let occurred_at = row.occurred_at.as_ref().is_some_and(|text| !text.is_empty());
        Self { occurred_at, sequence: row.sequence.is_some() }
    }
}

/// How the id of a test event starts.
pub const TEST_PREFIX: &str = "evt_test_";

/// All that makes two events under one id the same event.
pub struct Content<'a> {
    pub heading: &'a Heading,
    pub webhook_url: Option<&'a str>,
    pub channels: &'a [Channel],
    pub tags: &'a [String],
    pub deliver_at: Option<Timestamp>,
    pub broadcast: bool,
    /// It covers the variants too. `None` if the data was erased by a release that kept no hash of it.
    pub data_hash: Option<String>,
    pub subject_erased: bool,
}

impl Content<'_> {
    /// Whether it says nothing that `first` did not. An erased subject, erased tags and data without a hash are taken
    /// to match: to keep the repeat would undo the erasure.
    pub fn repeats(&self, first: &Self, stated: Stated) -> bool {
        let own = self.heading;
        let old = first.heading;
        (&own.event_type, own.version) == (&old.event_type, old.version)
            && (first.subject_erased || (&own.subject, self.tags) == (&old.subject, first.tags))
            && self.deliver_at == first.deliver_at
            && is_same_address(self.webhook_url, first.webhook_url)
            && (self.channels, self.broadcast) == (first.channels, first.broadcast)
            && (!stated.sequence || own.sequence == old.sequence)
            && (!stated.occurred_at || parse_instant(&own.occurred_at) == parse_instant(&old.occurred_at))
            && (first.data_hash.is_none() || self.data_hash == first.data_hash)
    }
}

/// `first` may have been cut by an erasure, and then only the origins can be compared.
fn is_same_address(own: Option<&str>, first: Option<&str>) -> bool {
    own == first || own.map(crate::redact::address).as_deref() == first
}

/// The reason for which a row is set aside when its id belongs to another event.
pub const ID_REUSED: &str = "id_reused";

fn at_most(field: &str, text: Option<&str>, limit: usize) -> Result<(), Invalid> {
    match text {
        Some(text) if text.len() > limit => Err(Invalid::new(field, format!("is over the limit of {limit} bytes"))),
        _ => Ok(()),
    }
}

pub fn check_version(version: u64) -> Result<u32, Invalid> {
    let version = u32::try_from(version).ok().filter(|&version| version > 0);
    version.ok_or_else(|| Invalid::new("version", format!("must be from 1 to {}", u32::MAX)))
}

/// In order, and each once.
pub fn check_channels(given: Vec<String>) -> Result<Vec<Channel>, Invalid> {
    let channels = given.iter().map(|name| name.trim().parse()).collect::<Result<BTreeSet<_>, _>>();
    match channels.map_err(|why| Invalid::new("channels", format!("each {why}")).grouped("invalid-name"))? {
        channels if channels.len() > MAX_CHANNELS => {
            Err(Invalid::new("channels", format!("are over the limit of {MAX_CHANNELS}"))
                .coded("invalid-many")
                .with("most", MAX_CHANNELS))
        }
        channels => Ok(channels.into_iter().collect()),
    }
}

/// In order, and each once. A tag has the rules of a subject, since it is searched and erased like one.
fn check_tags(given: &[String]) -> Result<Vec<String>, Invalid> {
    let tags = given.iter().map(|tag| tag.parse().map(|tag: Subject| tag.expose().to_owned()));
    match tags.collect::<Result<BTreeSet<_>, _>>().map_err(|why| Invalid::new("tags", format!("each {why}")))? {
        tags if tags.len() > MAX_TAGS => Err(Invalid::new("tags", format!("are over the limit of {MAX_TAGS}"))),
        // A `Subject` may be as long as a received event's, which is longer than a sent one's.
        tags if tags.iter().any(|tag| tag.len() > MAX_SUBJECT_BYTES) => {
            Err(Invalid::new("tags", format!("each may have up to {MAX_SUBJECT_BYTES} bytes")))
        }
        tags => Ok(tags.into_iter().collect()),
    }
}

fn check_deliver_at(text: Option<&str>, now: Timestamp) -> Result<Option<Timestamp>, Invalid> {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(None) };
    at_most("deliver_at", Some(text), MAX_TIME_BYTES)?;
    match text.parse().map_err(|why| Invalid::new("deliver_at", why))? {
        time if time > now + LONGEST_SCHEDULE => Err(Invalid::new("deliver_at", "is more than 30 days ahead")),
        time => Ok(Some(time)),
    }
}

fn check_sequence(sequence: Option<u64>, has_subject: bool, now: Timestamp) -> Result<u64, Invalid> {
    match sequence {
        Some(sequence) if sequence < SEQUENCE_LIMIT => Ok(sequence),
        Some(_) => Err(Invalid::new("sequence", "must be below 2^53")),
        // A stream does not keep the order of different rows, so a number given here could rank them wrongly.
        None if has_subject => Err(Invalid::new("sequence", "is required in a row that has a subject")),
        None => Ok(now.micros()),
    }
}

pub fn check_data(data: &str) -> Result<(), Invalid> {
    if data.len() > MAX_DATA_BYTES {
        return Err(Invalid::new("data", format!("is over the limit of 256 KiB ({MAX_DATA_BYTES} bytes)")));
    }
    serde_json::from_str::<&RawValue>(data).map(drop).map_err(|why| Invalid::new("data", format!("is not JSON: {why}")))
}

/// Keeps a time that is already RFC 3339 as it was written, and respells any other.
fn rfc3339(text: String) -> Result<String, BadTime> {
    let is_plain = text.as_bytes().get(10) == Some(&b'T') && !text.ends_with('z') && text.is_ascii();
    if is_plain && chrono::DateTime::parse_from_rfc3339(&text).is_ok() {
        return Ok(text);
    }
    let instant = parse_instant(&text)?.with_timezone(&Utc);
    (0..=9999).contains(&instant.year()).then(|| instant.to_rfc3339_opts(SecondsFormat::AutoSi, true)).ok_or(BadTime)
}

/// How deeply arrays and objects nest in JSON text.
pub fn json_depth(json: &[u8]) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut in_string = false;
    let mut escaped = false;
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

impl Heading {
    /// The envelope as JSON. `data` is spliced in, never parsed, so its key order, spacing and numbers survive.
    pub fn envelope(&self, data: Option<&str>) -> String {
        let mut json = serde_json::to_string(self).expect("a heading holds only strings and numbers");
        if let Some(data) = data {
            json.pop();
            json.extend([r#","data":"#, data, "}"]);
        }
        json
    }

    /// The request body for a subscriber.
    pub fn body(&self, data: String, style: BodyStyle, thin: bool) -> String {
        match (thin, style) {
            (true, _) => self.envelope(None),
            (false, BodyStyle::Envelope) => self.envelope(Some(&data)),
            (false, BodyStyle::Data | BodyStyle::Original) => data,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATA: &str = "{\"b\": 1.10, \"a\":123456789012345678901234567890,\n\"é\":\"\\u00E9\"}";

    fn row() -> Row {
        let tenant = "acme".into();
        let id = "e1".into();
        let event_type = "order.paid".into();
        let data = DATA.into();
        Row { tenant, id, event_type, data, ..Row::default() }
    }

    fn check(row: Row) -> Result<Publication, Invalid> {
        row.check(Timestamp::from_secs(1))
    }

    #[test]
    fn bodies_keep_the_bytes_of_data() {
        let Publication { heading, data, .. } = check(row()).unwrap();
        let head =
            r#"{"id":"e1","type":"order.paid","version":1,"occurred_at":"1970-01-01T00:00:01.000Z","sequence":1000000"#;
        assert_eq!(heading.body(data.clone(), BodyStyle::Envelope, false), format!(r#"{head},"data":{DATA}}}"#));
        assert_eq!(heading.body(data.clone(), BodyStyle::Data, false), DATA);
        assert_eq!(heading.body(data, BodyStyle::Data, true), format!("{head}}}"));
    }

    #[test]
    fn a_bad_row_names_its_field() {
        for (field, row) in [
            ("tenant", Row { tenant: "a b".into(), ..row() }),
            ("id", Row { id: "a.b".into(), ..row() }),
            ("type", Row { event_type: "order..paid".into(), ..row() }),
            ("data", Row { data: r#"{},"x":1"#.into(), ..row() }),
            ("data", Row { data: format!("\"{}\"", "a".repeat(MAX_DATA_BYTES - 1)), ..row() }),
            ("version", Row { version: Some(0), ..row() }),
            ("occurred_at", Row { occurred_at: Some("2026-01-31T09:30:00".into()), ..row() }),
            ("occurred_at", Row { occurred_at: Some(format!("2026-01-31T09:30:00.{}Z", "1".repeat(200))), ..row() }),
            ("sequence", Row { subject: Some("A-1".into()), ..row() }),
            ("sequence", Row { sequence: Some(SEQUENCE_LIMIT), ..row() }),
            ("webhook_url", Row { tenant: "*".into(), webhook_url: Some("https://example.com".into()), ..row() }),
            ("tags", Row { tags: vec![" ".into()], ..row() }),
            ("tags", Row { tags: vec!["a".repeat(MAX_SUBJECT_BYTES + 1)], ..row() }),
            ("tags", Row { tags: (0..6).map(|tag| tag.to_string()).collect(), ..row() }),
            ("variants", Row { variants: Some(r#"{"1":{}}"#.into()), ..row() }),
            ("deliver_at", Row { deliver_at: Some("1970-01-02".into()), ..row() }),
            ("deliver_at", Row { deliver_at: Some("1970-01-31T00:00:01.001Z".into()), ..row() }),
        ] {
            assert_eq!(check(row).unwrap_err().field, field);
        }
    }

    #[test]
    fn tags_and_a_schedule_are_the_same_however_they_were_written() {
        let tags = ["b\r\n", " a", "b", "A", "b ", "a"].map(String::from).into();
        let checked = check(Row { tags, deliver_at: Some("1970-01-31 03:00:01+0300".into()), ..row() }).unwrap();
        assert_eq!(checked.tags, ["A", "a", "b"]);
        assert_eq!(checked.deliver_at, Some(Timestamp::from_secs(1) + LONGEST_SCHEDULE));
    }

    #[test]
    fn times_reach_subscribers_as_rfc_3339() {
        for (written, sent) in [
            ("2026-01-31T12:30:00.123456+03:00", "2026-01-31T12:30:00.123456+03:00"),
            ("2026-01-31 12:30:00+03:00", "2026-01-31T09:30:00Z"),
            ("2026-01-31t09:30:00z", "2026-01-31T09:30:00Z"),
        ] {
            assert_eq!(check(Row { occurred_at: Some(written.into()), ..row() }).unwrap().heading.occurred_at, sent);
        }
    }

    #[test]
    fn depth_ignores_brackets_in_strings() {
        assert_eq!(json_depth(br#"{"a":["[[\"[[",{}],"b":{}}"#), 3);
    }
}
