//! One event on its way to one target.

mod control;
pub mod line;
pub mod pause;
#[cfg(test)]
mod tests;
mod transitions;

use std::time::Duration;

use line::LinePlace;
use serde::{Deserialize, Serialize};
pub use transitions::{HeldBy, Verdict};

use crate::{
    Timestamp,
    event::Heading,
    ids::{DeliveryId, EndpointId, EventId, EventType, JobId, LimiterId, TenantName},
    job_outcome::JobMarks,
    time::DAY,
    work::Work,
};

/// An event is kept this much past its need, so that a delivery which ends within a day need not extend it.
pub const EVENT_SLACK: Duration = DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeliveryStatus {
    Pending,
    Delivered,
    Failed,
    Cancelled,
}

/// Why a delivery ended without arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    RetriesExhausted,
    /// A 3xx or 4xx that its policy does not retry.
    ConfigurationError,
    /// The endpoint answered 410.
    Gone,
    /// The endpoint was disabled or suspended.
    EndpointInactive,
    /// A pause of its endpoint or its tenant held it for the whole retention.
    PausedTooLong,
    /// The breaker held it for as long as all its retries would have taken.
    BreakerOpen,
    /// The egress rule does not allow its URL.
    ForbiddenUrl,
    /// Its secret or its custom headers cannot be opened, or the secret cannot sign as the endpoint asks.
    SecretUnreadable,
    /// Another fault of Ulak's own that no retry would fix.
    InternalError,
    /// The endpoint's script threw, or passed a limit.
    TransformFailed,
    EndpointDeleted,
    PayloadErased,
    /// The endpoint's script set `cancel`.
    TransformCancelled,
    /// Someone cancelled it, or withdrew its event.
    CancelledByTeam,
}

/// Present while a delivery is being held back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// Since when its limiter has held it. `None` under any pause, which is no time behind the breaker.
    pub since: Option<Timestamp>,
    /// Since when a pause of its endpoint or its tenant has held it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    paused_since: Option<Timestamp>,
    /// The name of its entry in the target's backlog. `None` once it has been released from there.
    #[serde(rename = "ticket")]
    entry: Option<String>,
    /// Since when it has waited for an earlier event of its subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    in_line_since: Option<Timestamp>,
}

/// An attempt in the compressed form that the store gives it. It holds the subscriber's reply, which is payload.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackedAttempt(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl std::fmt::Debug for PackedAttempt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PackedAttempt({} bytes)", self.0.len())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub id: DeliveryId,
    pub tenant: TenantName,
    pub event_id: EventId,
    pub event_type: EventType,
    /// The version that it sends, if that is not the event's own.
    pub variant: Option<u32>,
    /// The event's `webhook_url`, if that is the target.
    pub url: Option<String>,
    pub status: DeliveryStatus,
    pub reason: Option<Reason>,
    /// What went wrong, where the fault is Ulak's own.
    pub error: Option<String>,
    /// It arrived before it was sent again, which no later failure undoes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub arrived: bool,
    /// When it first did. Releases up to 0.2.0 did not record that.
    pub arrived_at: Option<Timestamp>,
    /// Why the last resend of a delivery that had arrived failed.
    pub resend_reason: Option<Reason>,
    /// Tells its sender that the event's data was erased during the attempt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
    /// Tells its sender that it was cancelled during the attempt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cancelling: bool,
    /// The number of the last cancellation before a resend or a backfill asked for it.
    spared_up_to: Option<u64>,
    #[serde(default, skip_serializing_if = "JobMarks::is_empty")]
    pub jobs: JobMarks,
    /// When its event was published, if that was scheduled for later.
    pub scheduled_at: Option<Timestamp>,
    /// When the event was dispatched. A backfilled delivery also has this time.
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub attempt_count: u32,
    pub last_status_code: Option<u16>,
    /// Its first attempt, if that arrived. One write then records both. Every other attempt is an item of its own.
    pub attempt: Option<PackedAttempt>,
    /// Failed attempts since it was last sent afresh: its place in the retry schedule.
    pub retries: u32,
    /// Resends that were asked for while a send was already under way.
    owed: u32,
    pub hold: Option<Hold>,
    /// Present if its endpoint is ordered and its event has a subject.
    pub place: Option<LinePlace>,
    /// The last recovery or backfill that sent it, which must not do so twice.
    pub recovered_by: Option<JobId>,
    /// Its event lasts until then at least.
    body_until: Timestamp,
    retention_seconds: u64,
    pub work: Option<Work>,
}

/// When an event was dispatched, and how long it and its deliveries are kept.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub created_at: Timestamp,
    pub body_until: Timestamp,
    pub retention: Duration,
}

impl Delivery {
    /// Due at once. `webhook_url` is the event's, whatever the target.
    pub fn new(id: DeliveryId, tenant: TenantName, event: &Heading, webhook_url: Option<&str>, life: Lifetime) -> Self {
        Self {
            url: webhook_url.filter(|_| id.target().endpoint().is_none()).map(Into::into),
            id,
            tenant,
            event_id: event.id.clone(),
            event_type: event.event_type.clone(),
            variant: None,
            status: DeliveryStatus::Pending,
            reason: None,
            error: None,
            arrived: false,
            arrived_at: None,
            resend_reason: None,
            erased: false,
            is_cancelling: false,
            spared_up_to: None,
            jobs: JobMarks::default(),
            scheduled_at: None,
            created_at: life.created_at,
            finished_at: None,
            attempt_count: 0,
            last_status_code: None,
            attempt: None,
            retries: 0,
            owed: 0,
            hold: None,
            place: None,
            recovered_by: None,
            body_until: life.body_until,
            retention_seconds: life.retention.as_secs(),
            work: Some(Work::at(life.created_at, life.created_at)),
        }
    }

    pub fn endpoint_id(&self) -> Option<EndpointId> {
        self.id.target().endpoint()
    }

    pub fn published_at(&self) -> Timestamp {
        self.scheduled_at.unwrap_or(self.created_at)
    }

    pub fn limiter(&self) -> LimiterId {
        LimiterId { tenant: self.id.tenant(), target: self.id.target() }
    }

    /// `None` once it has finished, and while it is held back.
    pub fn next_attempt_at(&self) -> Option<Timestamp> {
        self.work.as_ref().filter(|_| self.hold.is_none()).map(|work| work.due)
    }

    /// Whether an attempt has failed, and it waits for the next on its own schedule.
    pub fn is_retrying(&self) -> bool {
        self.retries > 0 && self.next_attempt_at().is_some()
    }

    /// Whether a sender is working on it. A lease that ends before `horizon` has lapsed.
    pub fn is_claimed(&self, horizon: Timestamp) -> bool {
        self.work.as_ref().is_some_and(|work| work.is_claimed(horizon))
    }

    /// Whether it is still due for its first attempt, as it was when it was made.
    pub fn is_untouched(&self) -> bool {
        self.attempt_count == 0 && self.work.as_ref().is_some_and(|work| work.due == self.created_at)
    }

    /// Since when a pause of its endpoint or its tenant has held it, if that is what it last waited for.
    pub fn paused_since(&self) -> Option<Timestamp> {
        self.hold.as_ref()?.paused_since
    }

    /// Since when it has waited for an earlier event of its subject, if that is what it last waited for.
    pub fn in_line_since(&self) -> Option<Timestamp> {
        self.hold.as_ref()?.in_line_since
    }

    /// The backlog's entry that is to release it.
    pub fn backlog_entry(&self) -> Option<&str> {
        self.hold.as_ref()?.entry.as_deref()
    }

    /// Whether it waits under `entry` and has stayed due, so that a message is all that it takes to release it.
    pub fn is_standing_by(&self, entry: &str) -> bool {
        self.backlog_entry() == Some(entry) && self.work.as_ref().is_some_and(|work| !work.resting)
    }

    /// `None` while it is pending. It lasts as long as its event was meant to, since it shows that the event was sent.
    pub fn kept_until(&self) -> Option<Timestamp> {
        let retention = Duration::from_secs(self.retention_seconds);
        self.finished_at.map(|at| at.max(self.created_at + EVENT_SLACK) + retention)
    }

    /// What can be resent must have its body. So its event has to last for the whole retention after `busy_until`;
    /// this is that time, unless the event is known to last so long.
    pub fn body_needed_until(&self, busy_until: Timestamp) -> Option<Timestamp> {
        Some(busy_until + Duration::from_secs(self.retention_seconds)).filter(|&needed| needed > self.body_until)
    }

    pub fn note_body_kept(&mut self, until: Timestamp) {
        self.body_until = self.body_until.max(until);
    }
}
