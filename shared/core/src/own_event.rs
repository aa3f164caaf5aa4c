//! What Ulak says about itself. Each kind is a notice for people, and an event of the tenant `~ulak` for programs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::ids::EventType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OwnEvent {
    DeliveryExpiring,
    DeliveryFailed,
    EndpointFailing,
    EndpointRecovered,
    EndpointSuspended,
    InboundFailed,
    InboundHeld,
    JobFailed,
    ReconcileFailing,
    ReconcileGap,
    RowSetAside,
    SourceRefusing,
    SourceSilent,
}

impl OwnEvent {
    /// By type.
    pub const ALL: [Self; 13] = [
        Self::DeliveryExpiring,
        Self::DeliveryFailed,
        Self::EndpointFailing,
        Self::EndpointRecovered,
        Self::EndpointSuspended,
        Self::InboundFailed,
        Self::InboundHeld,
        Self::JobFailed,
        Self::ReconcileFailing,
        Self::ReconcileGap,
        Self::RowSetAside,
        Self::SourceRefusing,
        Self::SourceSilent,
    ];

    /// Its type, what it means, and the fields of its `data`.
    fn definition(self) -> (&'static str, &'static str, &'static [&'static str]) {
        match self {
            Self::DeliveryExpiring => (
                "delivery.expiring",
                "A pause has held deliveries for so long that they will soon fail. The event names one of them.",
                &["tenant", "endpoint_id", "delivery_id", "fails_at"],
            ),
            Self::DeliveryFailed => (
                "delivery.failed",
                "A delivery has failed permanently. `endpoint_id` is null for a `webhook_url`.",
                &["tenant", "endpoint_id", "delivery_id", "event_id", "event_type", "reason"],
            ),
            Self::EndpointFailing => (
                "endpoint.failing",
                "An endpoint has failed five times in a row, or for its `alert_after_seconds`.",
                &["tenant", "endpoint_id", "failing_since"],
            ),
            Self::EndpointRecovered => (
                "endpoint.recovered",
                "An endpoint that was failing has accepted a delivery.",
                &["tenant", "endpoint_id", "failing_since"],
            ),
            Self::EndpointSuspended => (
                "endpoint.suspended",
                "An endpoint answered 410 Gone, or has failed for five days.",
                &["tenant", "endpoint_id", "delivery_id"],
            ),
            Self::InboundFailed => {
                ("inbound.failed", "A received event could not be handed on.", &["source", "id", "event_id"])
            }
            Self::InboundHeld => (
                "inbound.held",
                "A received event is held, because its signed bytes had come under another id.",
                &["source", "id", "event_id"],
            ),
            Self::JobFailed => ("job.failed", "A job failed with a permanent error.", &["job_id", "job_kind"]),
            Self::ReconcileFailing => ("reconcile.failing", "A provider's list of events cannot be read.", &["source"]),
            Self::ReconcileGap => ("reconcile.gap", "Some of a provider's events can never be fetched.", &["source"]),
            Self::RowSetAside => {
                ("row.set_aside", "An outbox row could not be published.", &["tenant", "event_id", "row_id", "field"])
            }
            Self::SourceRefusing => {
                ("source.refusing", "A source is refusing requests to its URL.", &["source", "reason"])
            }
            Self::SourceSilent => (
                "source.silent",
                "A source has had no event for longer than expected.",
                &["source", "last_received_at"],
            ),
        }
    }

    pub fn event_type(self) -> EventType {
        self.definition().0.parse().expect("each has a valid type")
    }

    pub fn description(self) -> &'static str {
        self.definition().1
    }

    pub fn schema(self) -> Value {
        let fields = self.definition().2;
        let properties: Map<_, _> =
            fields.iter().map(|&name| (name.into(), json!({"type": ["string", "null"]}))).collect();
        json!({"type": "object", "properties": properties, "required": fields})
    }

    pub fn example(self) -> Value {
        self.definition().2.iter().map(|&name| (name, format!("example_{name}"))).collect()
    }
}

/// One occurrence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    pub kind: OwnEvent,
    fields: BTreeMap<String, String>,
}

impl About {
    /// A field of `kind` that is not given is null.
    pub fn new<'a>(kind: OwnEvent, fields: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        Self { kind, fields: fields.into_iter().map(|(name, value)| (name.into(), value)).collect() }
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }

    /// The event's `data`.
    pub fn data(&self) -> Value {
        self.kind.definition().2.iter().map(|&name| (name, self.field(name))).collect()
    }

    /// What a subscription to the notice topic can filter on. A row's tenant may be any text, which SNS could refuse.
    pub fn attributes(&self) -> Vec<(&'static str, String)> {
        let is_plain =
            |text: &&str| (1..=256).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
        let all = [
            ("kind", Some(self.kind.definition().0)),
            ("tenant", self.field("tenant")),
            ("source", self.field("source")),
        ];
        all.into_iter().filter_map(|(name, text)| Some((name, text.filter(is_plain)?.into()))).collect()
    }
}
