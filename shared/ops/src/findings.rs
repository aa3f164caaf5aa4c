//! What can be amiss in a stack. The API, the command and the console all show these.

use serde::{Deserialize, Serialize};
use ulak_core::{
    Timestamp,
    ids::{EndpointId, SourceName, TenantName},
};
use ulak_store::Count;
use utoipa::ToSchema;

/// What was found. A later release may add codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingCode {
    /// Work is more than five minutes late.
    Overdue,
    /// Deliveries have failed for good, and can be sent again.
    Undeliverable,
    /// Outbox rows could not be published.
    SetAside,
    /// Jobs have failed in the last day.
    JobsFailed,
    /// An endpoint's circuit breaker is open.
    BreakerOpen,
    /// A source is refusing requests. `at` is the latest refusal.
    Refusing,
    /// Received events could not be handed on.
    HandOffsFailed,
    /// Received events were routed to a tenant, and have not reached its endpoint.
    ForwardsFailing,
    /// All sending is paused.
    SendingPaused,
    /// A pause of an endpoint or its tenant holds deliveries. `at` is when it ends by itself.
    Paused,
    /// Deliveries wait for an endpoint's concurrency or rate limit.
    Backlog,
    /// Deliveries have failed, and wait for a retry.
    Retrying,
    /// Received events wait for another attempt to hand them on.
    HandOffsRetrying,
    /// Received events are held, because their signed bytes had come under another id.
    EventsHeld,
    /// A source has had no event since `at`, which is longer than expected.
    Silent,
    /// A tenant was made by an event at `at`, and has no endpoint. Its name may be mistyped.
    NoEndpoint,
    /// There was more than one request can look at, so more may be amiss.
    Incomplete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It stays until someone acts.
    Problem,
    /// It may pass by itself.
    Warning,
    /// It is often as it should be, and does not count as amiss.
    Note,
}

impl FindingCode {
    fn severity(self) -> Severity {
        use FindingCode::*;
        match self {
            Overdue | Undeliverable | SetAside | JobsFailed | BreakerOpen | Refusing | HandOffsFailed
            | ForwardsFailing => Severity::Problem,
            SendingPaused | Paused | Backlog | Retrying | HandOffsRetrying | EventsHeld | Silent => Severity::Warning,
            NoEndpoint | Incomplete => Severity::Note,
        }
    }
}

/// Something that needs attention. Fields that do not apply to its `code` are null.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub code: FindingCode,
    pub severity: Severity,
    /// How many records it is about.
    pub count: Option<usize>,
    /// `false` if counting stopped early, so that there may be more.
    pub complete: bool,
    pub source: Option<SourceName>,
    pub tenant: Option<TenantName>,
    /// The endpoint's id, or null for a `webhook_url`.
    pub endpoint_id: Option<EndpointId>,
    /// A `viewer` sees only its origin.
    pub address: Option<String>,
    pub at: Option<Timestamp>,
}

impl Finding {
    pub(crate) fn new(code: FindingCode) -> Self {
        let (count, source, tenant, endpoint_id, address, at) = Default::default();
        Self { code, severity: code.severity(), count, complete: true, source, tenant, endpoint_id, address, at }
    }

    /// `None` if nothing was counted.
    pub(crate) fn counting(code: FindingCode, count: Count) -> Option<Self> {
        (count.found > 0).then(|| Self::new(code).with_count(count))
    }

    pub(crate) fn with_count(self, count: Count) -> Self {
        Self { count: Some(count.found), complete: !count.more, ..self }
    }

    pub(crate) fn of_source(self, name: &SourceName) -> Self {
        Self { source: Some(name.clone()), ..self }
    }

    pub fn amount(&self) -> Count {
        Count { found: self.count.unwrap_or_default(), more: !self.complete }
    }
}
