//! Every way in which the receiver says no.

use bytes::Bytes;
use http::{HeaderValue, Response, header};
use serde_json::json;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReceiveError {
    #[error("there is no source at this URL")]
    UnknownSource,
    #[error("the URL's token is not the source's")]
    WrongToken,
    #[error("the source is closed")]
    Closed,
    #[error("the sender's address is not on the source's allow list")]
    Address,
    #[error("the request did not come through the CloudFront distribution, or its origin secret is wrong")]
    Origin,
    #[error("the body is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error("the form is over the limit of {0} fields")]
    TooManyFields(usize),
    #[error("the request has no body, and its URL is not signed; have the provider POST its data in the body, as JSON")]
    NoBody,
    #[error(
        "the request has no body, and its query would be lost; POST the data in the body, or name the parameters in the source's `keep_query`"
    )]
    QueryNotKept,
    #[error("the batch is over the limit of {0} events")]
    TooManyEvents(usize),
    #[error(
        "the body is gzip that API Gateway damaged by reading it as text; send it uncompressed, or as application/octet-stream"
    )]
    Damaged,
    #[error("the source is over its rate limit of {0} a second")]
    RateLimited(u32),
    #[error("the source has no secret yet")]
    NoSecret,
    #[error("the signature does not match, and the secret cannot be read again just now")]
    Unsure,
    #[error("the header authorization is missing")]
    Challenge,
    #[error("the token's claim `{0}` is not what the source asks for")]
    Claim(String),
    #[error("anyone can get a token from this issuer, so the source takes none until its `jwt.claims` name the sender")]
    NoClaims,
    #[error("the message's topic is not among the source's `topic_arns`")]
    Topic,
    #[error("the request names a certificate or an address that is not on the provider's own host")]
    ForeignHost,
    #[error("the sender's keys are out of reach: {0}")]
    KeysOutOfReach(String),
    #[error("the subscription could not be confirmed: {0}")]
    Unconfirmed(String),
    #[error(transparent)]
    Signature(#[from] ulak_signatures::VerifyError),
    #[error("the event could not be stored; send it again")]
    Outage(#[from] ulak_store::Error),
}

impl ReceiveError {
    pub(crate) fn status(&self) -> u16 {
        match self {
            Self::UnknownSource | Self::WrongToken | Self::Closed => 404,
            Self::Challenge | Self::Claim(_) | Self::ForeignHost => 401,
            Self::Address | Self::Origin | Self::Topic => 403,
            Self::NoBody | Self::QueryNotKept => 400,
            Self::TooLarge(_) | Self::TooManyFields(_) | Self::TooManyEvents(_) => 413,
            Self::Damaged => 415,
            Self::RateLimited(_) => 429,
            Self::NoSecret | Self::NoClaims | Self::Unsure => 503,
            Self::KeysOutOfReach(_) | Self::Unconfirmed(_) | Self::Outage(_) => 503,
            Self::Signature(refusal) => refusal.status(),
        }
    }

    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::UnknownSource => "source_unknown",
            Self::WrongToken => "token_wrong",
            Self::Closed => "source_closed",
            Self::Address => "address_not_allowed",
            Self::Origin => "origin_secret_wrong",
            Self::TooLarge(_) => "body_too_large",
            Self::TooManyEvents(_) => "batch_too_large",
            Self::TooManyFields(_) => "form_too_large",
            Self::NoBody | Self::QueryNotKept => "body_missing",
            Self::NoClaims => "claims_missing",
            Self::Damaged => "body_damaged",
            Self::RateLimited(_) => "rate_limited",
            Self::NoSecret => "secret_missing",
            Self::Unsure => "signature_unconfirmed",
            Self::Challenge => "signature_missing",
            Self::Claim(_) => "claim_wrong",
            Self::Topic => "topic_not_allowed",
            Self::ForeignHost => "certificate_foreign",
            Self::KeysOutOfReach(_) => "keys_unreachable",
            Self::Unconfirmed(_) => "subscription_unconfirmed",
            Self::Signature(refusal) => refusal.code(),
            Self::Outage(_) => "unavailable",
        }
    }

    /// Whether the request may have been the provider's own, so that refusing it may have cost an event.
    pub(crate) fn may_cost_events(&self) -> bool {
        // A sender that is asked for its password sends the request again.
        !matches!(self, Self::UnknownSource | Self::WrongToken | Self::ForeignHost | Self::Challenge | Self::Outage(_))
    }

    /// Whether the same request could pass later, or under other settings. Only such a one is worth keeping.
    /// `largest_body` is the most that a source can allow.
    pub(crate) fn is_fixable(&self, largest_body: usize) -> bool {
        match self {
            Self::Closed | Self::Origin | Self::TooManyFields(_) | Self::TooManyEvents(_) | Self::Damaged => false,
            Self::TooLarge(limit) => *limit < largest_body,
            _ => self.may_cost_events(),
        }
    }

    pub(crate) fn response(&self) -> Response<Bytes> {
        // A stranger must not learn which sources exist.
        let shown = if matches!(self, Self::WrongToken) { &Self::UnknownSource } else { self };
        let problem = json!({"status": shown.status(), "code": shown.code(), "detail": shown.to_string()});
        let mut response = respond(shown.status(), "application/problem+json", problem.to_string());
        let wait = [(429, 1), (503, 5)].into_iter().find(|(status, _)| *status == shown.status());
        response.headers_mut().extend(wait.map(|(_, seconds)| (header::RETRY_AFTER, HeaderValue::from(seconds))));
        if matches!(self, Self::Challenge) {
            // Some senders give their password only when asked for it.
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"webhooks\""));
        }
        response
    }
}

/// A handshake's reply echoes the caller, so no browser may run one.
pub(crate) fn respond(status: u16, content_type: &str, body: String) -> Response<Bytes> {
    (Response::builder().status(status))
        .header(header::CONTENT_TYPE, content_type)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::CONTENT_SECURITY_POLICY, "sandbox")
        .body(body.into())
        .expect("a scheme that verifies has a valid status and content type")
}
