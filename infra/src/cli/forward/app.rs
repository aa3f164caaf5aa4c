//! Posting an event to the developer's app as its provider would, or as Lambda would.

use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use http::header::CONTENT_LENGTH;
use serde::Serialize;
use ulak_signatures::{Request, Scheme, Secret, SignError};
use url::Url;

use super::{fixture::Fixture, sqs_event};
use crate::cli::{
    api::client_for,
    error::{cause, failure},
    output::{Output, shortened},
};

/// The app may be standing at a breakpoint.
const TIMEOUT: Duration = Duration::from_secs(120);

/// In what form the app gets an event.
pub(super) enum Form {
    /// The recorded request, with its original signature.
    Recorded,
    Signed(Secret),
    Sqs,
}

pub(super) struct App {
    http: reqwest::Client,
    url: Url,
    form: Form,
}

#[derive(Serialize)]
pub(super) struct Outcome {
    event_id: Option<String>,
    #[serde(rename = "type")]
    event_type: Option<String>,
    status_code: Option<u16>,
    pub(super) error: Option<String>,
    duration_ms: u128,
    /// No connection was made, so the app has seen nothing.
    #[serde(skip)]
    pub(super) is_down: bool,
}

impl App {
    pub(super) fn new(url: Url, form: Form) -> Result<Self> {
        // An app under development restarts often, and would leave dead connections in a pool.
        Ok(Self { http: client_for(&url).timeout(TIMEOUT).pool_max_idle_per_host(0).build()?, url, form })
    }

    pub(super) fn request(&self, fixture: &Fixture) -> Result<reqwest::RequestBuilder> {
        if matches!(self.form, Form::Sqs) {
            return Ok(self.http.post(self.url.clone()).json(&fixture.sqs_event()?));
        }
        let mut url = self.url.clone();
        let mut headers = fixture.headers()?;
        let mut body = fixture.body()?;
        if !fixture.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&fixture.query);
        }
        if let Form::Signed(secret) = &self.form {
            let request = Request { url: url.as_str(), ..Request::post(&headers, &body) };
            let signed = signable(fixture.scheme()?)?.sign(&request, secret, SystemTime::now()).map_err(cannot_sign)?;
            url.set_query(Some(signed.query.as_str()).filter(|query| !query.is_empty()));
            headers = signed.headers;
            body = signed.body;
        }
        // The client gives an empty body no length, which some servers refuse.
        headers.insert(CONTENT_LENGTH, body.len().into());
        Ok(self.http.post(url).headers(headers).body(body))
    }

    pub(super) async fn post(&self, fixture: &Fixture) -> Result<Outcome> {
        let request = self.request(fixture)?;
        let started = Instant::now();
        let reply = request.send().await;
        let status_code = reply.as_ref().ok().map(|reply| reply.status().as_u16());
        let is_down = reply.as_ref().is_err_and(reqwest::Error::is_connect);
        let error = match reply {
            Ok(reply) if matches!(self.form, Form::Sqs) => {
                sqs_event::failure_in(&reply.bytes().await.unwrap_or_default())
            }
            Ok(_) => None,
            Err(why) => Some(cause(why.without_url())),
        };
        let event_id = fixture.event_id.clone();
        let event_type = fixture.event_type.clone();
        Ok(Outcome { event_id, event_type, status_code, is_down, error, duration_ms: started.elapsed().as_millis() })
    }
}

pub(super) fn signable(scheme: Option<&Scheme>) -> Result<&Scheme> {
    scheme.ok_or_else(|| failure("this provider's requests cannot be signed again", "pass --as-recorded, or --sqs"))
}

pub(super) fn cannot_sign(why: impl Into<SignError>) -> anyhow::Error {
    let why = why.into();
    let hint = match why {
        SignError::Key(_) => "set ULAK_SECRET to the secret that your app verifies with",
        _ => "to keep the original signature, pass --as-recorded",
    };
    failure(format!("cannot sign with ULAK_SECRET: {why}"), hint)
}

impl Outcome {
    pub(super) fn is_taken(&self) -> bool {
        matches!(self.status_code, Some(200..300)) && self.error.is_none()
    }

    pub(super) fn show(&self, out: &Output) -> Result<()> {
        out.either(self, || {
            let answer = self.status_code.map(|code| code.to_string());
            let parts = [&answer, &self.error, &self.event_type, &self.event_id];
            out.line(&Vec::from_iter(parts.into_iter().flatten().cloned().map(shortened)).join("  "))
        })
    }
}
