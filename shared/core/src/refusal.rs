//! Why a use case says no. Each API puts these into its own words and codes.

use crate::{Invalid, ids::TenantName};

/// The text is for people, and may change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("There is no such {}.", .0.name())]
    NotFound(Resource),
    #[error("Your key or link does not allow that.")]
    Forbidden,
    #[error("The endpoint is paused, disabled or suspended. Make it active first.")]
    EndpointInactive,
    #[error("The endpoint has been deleted.")]
    EndpointDeleted,
    #[error("The event's data has been erased, so there is nothing to send.")]
    NothingToSend,
    #[error("The delivery has arrived, so there is nothing to cancel.")]
    AlreadyDelivered,
    #[error("The event's body was erased.")]
    PayloadErased,
    #[error("No body was recorded for this attempt.")]
    BodyNotRecorded,
    #[error("A rotation is already under way. Finish it before you start another.")]
    RotationUnderWay,
    #[error("A source has this name already.")]
    NameTaken,
    #[error("Another endpoint of this tenant has this uid.")]
    UidTaken,
    #[error("That name belongs to the tenant {0}.")]
    TenantNameTaken(TenantName),
    #[error("A message of this application has this eventId already.")]
    EventIdTaken,
    #[error("An event type has this name already.")]
    TypeExists,
    #[error("The first request with this Idempotency-Key is still under way. Try again.")]
    RequestUnderWay,
    #[error("Another edit of this source is under way. Try again.")]
    EditUnderWay,
    #[error("The cursor is older than the retention, so events were missed. Start again without a cursor.")]
    CursorExpired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Application,
    Attempt,
    Delivery,
    Endpoint,
    Event,
    EventType,
    Job,
    Message,
    Row,
    Source,
    Tenant,
    Token,
    Key,
}

impl Resource {
    fn name(self) -> &'static str {
        match self {
            Self::Application => "application",
            Self::Attempt => "attempt",
            Self::Delivery => "delivery",
            Self::Endpoint => "endpoint",
            Self::Event => "event",
            Self::EventType => "event type",
            Self::Job => "job",
            Self::Message => "message",
            Self::Row => "row",
            Self::Source => "source",
            Self::Tenant => "tenant",
            Self::Token => "token",
            Self::Key => "key",
        }
    }

    pub fn not_found(self) -> Refusal {
        Refusal::NotFound(self)
    }
}
