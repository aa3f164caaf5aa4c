//! The stable name of every problem. Programs match on these, so none is ever renamed or given another meaning.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use ulak_core::{Invalid, Refusal, Resource, edit::Rule};

/// A stable error code. Later releases may add codes, so fall back on `status` for one that you do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProblemCode {
    BodyUnreadable,
    Unauthorized,
    Forbidden,
    AttemptNotFound,
    BodyNotRecorded,
    DeliveryNotFound,
    EndpointNotFound,
    EventNotFound,
    EventTypeNotFound,
    JobNotFound,
    RouteNotFound,
    RowNotFound,
    SourceNotFound,
    TenantNotFound,
    TokenNotFound,
    KeyNotFound,
    MethodNotAllowed,
    AlreadyDelivered,
    EndpointDeleted,
    EndpointInactive,
    NameTaken,
    NothingToSend,
    RotationUnderWay,
    UidTaken,
    IdReused,
    CursorExpired,
    PayloadErased,
    BodyTooLarge,
    InvalidField,
    IdempotencyKeyReused,
    SecretRevoked,
    SequenceRequired,
    InternalError,
    EditUnderWay,
    RequestUnderWay,
    Unavailable,
}

impl ProblemCode {
    pub fn of(refusal: &Refusal) -> Self {
        match refusal {
            Refusal::Invalid(invalid) => Self::of_invalid(invalid),
            Refusal::Forbidden => Self::Forbidden,
            Refusal::EndpointInactive => Self::EndpointInactive,
            Refusal::EndpointDeleted => Self::EndpointDeleted,
            Refusal::AlreadyDelivered => Self::AlreadyDelivered,
            Refusal::NothingToSend => Self::NothingToSend,
            Refusal::PayloadErased => Self::PayloadErased,
            Refusal::BodyNotRecorded => Self::BodyNotRecorded,
            Refusal::RotationUnderWay => Self::RotationUnderWay,
            Refusal::NameTaken | Refusal::TenantNameTaken(_) | Refusal::EventIdTaken | Refusal::TypeExists => {
                Self::NameTaken
            }
            Refusal::EditUnderWay => Self::EditUnderWay,
            Refusal::UidTaken => Self::UidTaken,
            Refusal::RequestUnderWay => Self::RequestUnderWay,
            Refusal::CursorExpired => Self::CursorExpired,
            Refusal::NotFound(resource) => match resource {
                Resource::Attempt => Self::AttemptNotFound,
                Resource::Delivery => Self::DeliveryNotFound,
                Resource::Endpoint => Self::EndpointNotFound,
                Resource::Event | Resource::Message => Self::EventNotFound,
                Resource::EventType => Self::EventTypeNotFound,
                Resource::Job => Self::JobNotFound,
                Resource::Row => Self::RowNotFound,
                Resource::Source => Self::SourceNotFound,
                Resource::Tenant | Resource::Application => Self::TenantNotFound,
                Resource::Token => Self::TokenNotFound,
                Resource::Key => Self::KeyNotFound,
            },
        }
    }

    pub fn of_invalid(invalid: &Invalid) -> Self {
        match invalid.rule() {
            None => Self::InvalidField,
            Some(Rule::IdReused) => Self::IdReused,
            Some(Rule::IdempotencyKeyReused) => Self::IdempotencyKeyReused,
            Some(Rule::SecretRevoked) => Self::SecretRevoked,
            Some(Rule::SequenceRequired) => Self::SequenceRequired,
            Some(Rule::TooManySecrets) => Self::RotationUnderWay,
        }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::BodyUnreadable => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::AttemptNotFound
            | Self::BodyNotRecorded
            | Self::DeliveryNotFound
            | Self::EndpointNotFound
            | Self::EventNotFound
            | Self::EventTypeNotFound
            | Self::JobNotFound
            | Self::RouteNotFound
            | Self::RowNotFound
            | Self::SourceNotFound
            | Self::TenantNotFound
            | Self::TokenNotFound
            | Self::KeyNotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::AlreadyDelivered
            | Self::EndpointDeleted
            | Self::EndpointInactive
            | Self::IdReused
            | Self::NameTaken
            | Self::NothingToSend
            | Self::RotationUnderWay
            | Self::UidTaken => StatusCode::CONFLICT,
            Self::CursorExpired | Self::PayloadErased => StatusCode::GONE,
            Self::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::InvalidField | Self::IdempotencyKeyReused | Self::SecretRevoked | Self::SequenceRequired => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Self::InternalError => StatusCode::INTERNAL_SERVER_ERROR,
            Self::EditUnderWay | Self::RequestUnderWay | Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// For a body that could not be read, by the status that the server's own reader gave that.
    pub fn of_unread_body(status: StatusCode) -> Self {
        if status == StatusCode::PAYLOAD_TOO_LARGE { Self::BodyTooLarge } else { Self::BodyUnreadable }
    }
}
