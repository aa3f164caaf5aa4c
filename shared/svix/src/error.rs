//! Errors in the two shapes that Svix's SDKs read: `{code, detail}`, and for a 422 a list of faults as `detail`.

use http::StatusCode;
use serde_json::json;
use ulak_core::{Invalid, Refusal, edit::Rule};
use ulak_store::Failure;

use crate::Reply;

/// The use cases' names for fields, and Svix's.
const FIELDS: [(&str, &str); 9] = [
    ("data", "payload"),
    ("deliver_at", "deliverAt"),
    ("event_types", "eventTypes"),
    ("overlap_seconds", "gracePeriodSeconds"),
    ("rate_limit", "throttleRate"),
    ("schema", "schemas"),
    ("transform", "code"),
    ("type", "eventType"),
    ("types", "eventTypes"),
];

/// A parser's message may quote the input, which may be a megabyte long.
const MAX_TEXT_BYTES: usize = 600;

#[derive(Debug)]
pub struct Error {
    status: StatusCode,
    detail: String,
    /// For a 422: the part of the request, and the field in it.
    place: Vec<String>,
}

fn short(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into()
}

impl Error {
    pub fn new(status: StatusCode, detail: &str) -> Self {
        Self { status, detail: short(detail), place: Vec::new() }
    }

    pub(crate) fn invalid(part: &str, field: &str, reason: impl ToString) -> Self {
        let place = [part, field].into_iter().filter(|step| !step.is_empty()).map(short).collect();
        Self { place, ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, &reason.to_string()) }
    }

    pub(crate) fn not_honoured(part: &str, field: &str) -> Self {
        Self::invalid(part, field, "is not supported by Ulak; leave it out")
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        let rule = invalid.rule();
        let Invalid { field, reason, .. } = invalid;
        let reason = match rule {
            Some(Rule::TooManySecrets) => return Self::new(StatusCode::CONFLICT, &format!("The {field} {reason}.")),
            // Svix's shape has no place for Ulak's code, so the text starts with it.
            Some(Rule::SecretRevoked) => format!("secret_revoked: {reason}"),
            _ => reason,
        };
        let theirs = FIELDS.iter().find(|(ours, _)| *ours == field).map(|(_, theirs)| *theirs);
        Self::invalid("body", theirs.unwrap_or(&field), reason)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Invalid(invalid) => return invalid.into(),
            Refusal::NotFound(_) => StatusCode::NOT_FOUND,
            Refusal::Forbidden => StatusCode::FORBIDDEN,
            Refusal::EditUnderWay => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, &refusal.to_string())
    }
}

impl From<ulak_store::Error> for Error {
    fn from(error: ulak_store::Error) -> Self {
        tracing::error!(%error, "a request failed");
        match error.is_permanent() {
            true => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "Ulak failed. The api function's log has the cause."),
            false => Self::new(StatusCode::SERVICE_UNAVAILABLE, "A service that Ulak needs is unavailable. Try again."),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal.into(),
            Failure::Fault(error) => error.into(),
        }
    }
}

impl From<Error> for Reply {
    fn from(Error { status, detail, place }: Error) -> Self {
        let (code, detail) = match status.as_u16() {
            422 => ("validation", json!([{"loc": place, "msg": detail, "type": "value_error"}])),
            401 => ("authentication_failed", detail.into()),
            403 => ("insufficient_access", detail.into()),
            404 => ("not_found", detail.into()),
            409 => ("conflict", detail.into()),
            413 => ("payload_too_large", detail.into()),
            500.. => ("server_error", detail.into()),
            _ => ("bad_request", detail.into()),
        };
        Self::new(status, json!({"code": code, "detail": detail}))
    }
}
