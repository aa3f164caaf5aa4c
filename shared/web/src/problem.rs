//! Errors as RFC 9457 problems. The caller gets a safe message; the cause of a failure of ours goes to the log.

use axum::{
    Extension, Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use ulak_core::{Invalid, Refusal, Wording};
use ulak_store::{Error, Failure};

use crate::problem_code::ProblemCode;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    pub status: u16,
    pub code: ProblemCode,
    /// A message for people. Its text may change.
    pub detail: String,
    /// The invalid field or parameter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// What a page shows in place of `detail`.
    #[serde(skip)]
    pub wording: Option<Box<Wording>>,
}

impl Problem {
    pub fn new(code: ProblemCode, detail: impl Into<String>) -> Self {
        let title = code.status().canonical_reason().unwrap_or_default();
        let status = code.status().as_u16();
        Self { kind: "about:blank", title, status, code, detail: detail.into(), field: None, wording: None }
    }

    /// A problem that only pages can meet. `text_id` names its translated text.
    pub fn worded(code: ProblemCode, text_id: &'static str) -> Self {
        Self { wording: Some(Wording::of(text_id)), ..Self::new(code, text_id) }
    }

    /// A problem with one field of a form. `text_id` names its translated text.
    pub fn typed(field: impl Into<String>, text_id: &'static str) -> Self {
        Self { field: Some(field.into()), ..Self::worded(ProblemCode::InvalidField, text_id) }
    }

    pub fn invalid(field: impl Into<String>, reason: impl ToString) -> Self {
        Invalid::new(field, reason).into()
    }

    pub fn status(&self) -> StatusCode {
        self.code.status()
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        // A parser's message may quote the input, which may be a megabyte long.
        let short = |text: &str| text[..text.floor_char_boundary(600)].to_owned();
        let detail = format!("{}: {}", short(&invalid.field), short(&invalid.reason));
        let code = ProblemCode::of_invalid(&invalid);
        Self { field: Some(short(&invalid.field)), wording: invalid.wording, ..Self::new(code, detail) }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(invalid) => invalid.into(),
            other => Self::new(ProblemCode::of(&other), other.to_string()),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        tracing::error!(%error, "a request failed");
        match error.is_permanent() {
            true => Self::new(ProblemCode::InternalError, "Ulak failed. The api function's log has the cause."),
            false => Self::new(ProblemCode::Unavailable, "A service that Ulak needs is unavailable. Try again."),
        }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal.into(),
            Failure::Fault(error) => error.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let hint = match status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "5")]),
            _ => None,
        };
        // Pages find it in the extension, and show it their own way.
        (status, [(header::CONTENT_TYPE, "application/problem+json")], hint, Extension(self.clone()), Json(self))
            .into_response()
    }
}
