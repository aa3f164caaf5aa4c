//! The client of the management API.

use std::{cell::Cell, time::Duration};

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use reqwest::{Client, ClientBuilder, RequestBuilder, Response, redirect::Policy};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use ulak_api::ProblemCode;
use ulak_core::{Timestamp, time::SECOND};
use ulak_store::ports::{Clock, SystemClock};
use url::Url;

use super::{
    error::{ApiError, cause, failure},
    input::{given, is_local},
    output::progress,
    record::{Page, Record},
    target::{Credential, Target},
};

/// Longer than API Gateway waits, so that its verdict is the one shown.
const TIMEOUT: Duration = Duration::from_secs(35);
const RETRY_WAITS_MS: [u64; 5] = [250, 500, 1000, 2000, 4000];
const PAGE: usize = 100;

/// `None` if the API answered with `status`.
pub(super) fn unless<T>(status: StatusCode, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.downcast_ref::<ApiError>().is_some_and(|refusal| refusal.status == Some(status)) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// A client for an address that the operator chose. A proxy could not reach this machine's own ports.
pub(super) fn client_for(url: &Url) -> ClientBuilder {
    let client = ulak_http::client_builder().redirect(Policy::none()).connect_timeout(10 * SECOND);
    match url.domain().filter(|name| name.ends_with(".localhost")) {
        // Emulators give out such names. They are loopback's by RFC 6761, which not every resolver knows.
        Some(name) => client.no_proxy().resolve(name, (std::net::Ipv4Addr::LOCALHOST, 0).into()),
        None if is_local(url) => client.no_proxy(),
        None => client,
    }
}

pub(super) struct Api {
    http: Client,
    target: Target,
    /// How far the gateway's clock is ahead of ours, in milliseconds.
    skew: Cell<i64>,
}

impl Api {
    pub(super) fn new(target: Target) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Credential::Key(key) = &target.credential {
            let mut bearer = HeaderValue::try_from(format!("Bearer {}", key.expose()))
                .map_err(|_| failure("the API key holds a line break or a control character", &target.hint))?;
            bearer.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, bearer);
        }
        let http = client_for(&target.url).default_headers(headers).timeout(TIMEOUT).build()?;
        Ok(Self { http, target, skew: Cell::new(0) })
    }

    pub(super) fn url(&self) -> String {
        let url = &self.target.url;
        url.origin().ascii_serialization() + url.path().trim_end_matches('/').trim_end_matches("/v1")
    }

    /// The gateway as a person knows it.
    pub(super) fn name(&self) -> String {
        match &self.target.stack {
            Some(stack) => format!("the stack {} at {}", stack.name, self.url()),
            None => self.url(),
        }
    }

    /// The time on the gateway's clock, once it has answered a request.
    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_millis(SystemClock.now().millis() + self.skew.get())
    }

    /// `path` follows `/v1/`. Build it from typed ids, which need no escaping.
    pub(super) fn call(&self, method: Method, path: &str) -> Call<'_> {
        let door = match &self.target.credential {
            Credential::Key(_) => String::new(),
            Credential::Iam { role, .. } => format!("/iam/{role}"),
        };
        let request = self.http.request(method, format!("{}{door}/v1/{path}", self.url()));
        Call { api: self, request, path: path.into(), once: false }
    }

    pub(super) fn get(&self, path: &str) -> Call<'_> {
        self.call(Method::GET, path)
    }

    pub(super) fn post(&self, path: &str) -> Call<'_> {
        self.call(Method::POST, path)
    }

    pub(super) async fn delete(&self, path: &str) -> Result<()> {
        self.call(Method::DELETE, path).bytes().await.map(drop)
    }

    /// `Date` has whole seconds and takes time to arrive, so a small difference is ignored.
    fn note_clock(&self, response: &Response) {
        let date = response.headers().get(header::DATE).and_then(|date| date.to_str().ok());
        if let Some(date) = date.and_then(|date| chrono::DateTime::parse_from_rfc2822(date).ok()) {
            let skew = date.timestamp_millis() - SystemClock.now().millis();
            self.skew.set(if skew.abs() > 3000 { skew } else { 0 });
        }
    }
}

pub(super) struct Call<'a> {
    api: &'a Api,
    request: RequestBuilder,
    path: String,
    once: bool,
}

impl Call<'_> {
    pub(super) fn query(self, fields: impl Serialize) -> Self {
        Self { request: self.request.query(&given(fields)), ..self }
    }

    pub(super) fn json(self, body: impl Serialize) -> Self {
        Self { request: self.request.json(&body), ..self }
    }

    pub(super) fn header(self, name: &'static str, value: &'static str) -> Self {
        Self { request: self.request.header(name, value), ..self }
    }

    /// For a request that does harm if it acts twice. A 503 may come after it has acted, so that is not retried.
    pub(super) fn once(self) -> Self {
        Self { once: true, ..self }
    }

    fn copy(&self) -> Self {
        let request = self.request.try_clone().expect("the request is valid and its body is in memory");
        Self { request, path: self.path.clone(), ..*self }
    }

    pub(super) async fn bytes(self) -> Result<Bytes> {
        let mut waits = RETRY_WAITS_MS.into_iter();
        loop {
            let mut request = self.copy().request.build()?;
            if let Credential::Iam { signer, .. } = &self.api.target.credential {
                signer.sign("execute-api", &mut request).await?;
            }
            let response = self.api.http.execute(request).await.map_err(|why| self.unanswered(why))?;
            self.api.note_clock(&response);
            let status = response.status();
            let body = response.bytes().await.map_err(|why| self.unanswered(why))?;
            let is_busy =
                status == StatusCode::TOO_MANY_REQUESTS || (status == StatusCode::SERVICE_UNAVAILABLE && !self.once);
            match waits.next() {
                _ if status.is_success() => return Ok(body),
                Some(wait) if is_busy => tokio::time::sleep(Duration::from_millis(wait)).await,
                _ => return Err(self.refused(status, &body).into()),
            }
        }
    }

    pub(super) async fn parse<T: DeserializeOwned>(self) -> Result<T> {
        let api = self.api;
        serde_json::from_slice(&self.bytes().await?).map_err(|why| {
            failure(format!("{} does not respond like an Ulak gateway: {why}", api.url()), &api.target.hint)
        })
    }

    pub(super) async fn record(self) -> Result<Record> {
        self.parse().await
    }

    /// Up to `most` items of a list, however many pages that takes.
    pub(super) async fn list(self, most: usize, cursor: Option<String>) -> Result<Page> {
        let mut all = Page { next_cursor: cursor, ..Page::default() };
        let mut counter = None;
        loop {
            let place = serde_json::json!({"limit": PAGE.min(most - all.data.len()), "cursor": all.next_cursor});
            let page: Page = self.copy().query(place).parse().await?;
            all.data.extend(page.data);
            all.next_cursor = page.next_cursor;
            all.has_more = page.has_more;
            all.indexing = all.indexing.or(page.indexing);
            all.set_aside = all.set_aside.or(page.set_aside);
            all.sources_without_subject = page.sources_without_subject;
            if all.data.len() >= most || all.more().is_none() {
                return Ok(all);
            }
            counter.get_or_insert_with(|| progress("Read", None)).set_position(all.data.len() as u64);
        }
    }

    pub(super) async fn all(self) -> Result<Vec<Record>> {
        Ok(self.list(usize::MAX, None).await?.data)
    }

    fn unanswered(&self, why: reqwest::Error) -> ApiError {
        let detail = format!("no answer from {}: {}", self.api.url(), cause(why.without_url()));
        ApiError { status: None, detail, field: None, hint: Some(self.api.target.hint.clone()) }
    }

    fn refused(&self, status: StatusCode, body: &[u8]) -> ApiError {
        #[derive(Deserialize)]
        struct Problem {
            /// As text, since the gateway may know codes that this command does not.
            #[serde(default)]
            code: serde_json::Value,
            detail: String,
            field: Option<String>,
        }
        let problem = serde_json::from_slice::<Problem>(body).ok();
        let hint = match status.as_u16() {
            429 => Some("the API is throttled; try again in a moment".into()),
            500.. if self.once => Some("the request may have taken effect, so check before you try again".into()),
            500.. => Some("try again; if the error persists, the api function's log has the cause".into()),
            status if status == 401 || problem.is_none() => Some(self.api.target.hint.clone()),
            _ => {
                problem.as_ref().and_then(|problem| way_out(&self.path, ProblemCode::deserialize(&problem.code).ok()?))
            }
        };
        let unexplained = || (format!("{} answered {status}", self.api.url()), None);
        let (detail, field) = problem.map_or_else(unexplained, |problem| (problem.detail, problem.field));
        ApiError { status: Some(status), detail, field, hint }
    }
}

/// The command that helps with a refusal, where one does.
fn way_out(path: &str, code: ProblemCode) -> Option<String> {
    let mut steps = path.split('/');
    let kind = steps.next()?.trim_end_matches('s');
    let owner = steps.next().unwrap_or_default();
    let list = match code {
        ProblemCode::SourceNotFound => "sources list".into(),
        ProblemCode::TenantNotFound => "tenants list".into(),
        ProblemCode::EventTypeNotFound => "event-types list".into(),
        ProblemCode::EndpointNotFound => format!("endpoints list {owner}"),
        ProblemCode::TokenNotFound => format!("tokens list {owner}"),
        ProblemCode::DeliveryNotFound => format!("deliveries list {owner}"),
        ProblemCode::AttemptNotFound => format!("deliveries attempts {owner} ID"),
        ProblemCode::EventNotFound => format!("events list --{kind} {owner}"),
        ProblemCode::RowNotFound => "set-aside list".into(),
        ProblemCode::RouteNotFound => return Some("the gateway and this command may be of different versions".into()),
        ProblemCode::EndpointInactive => return Some(format!("run `ulak endpoints resume {owner} ID`")),
        ProblemCode::NameTaken => return Some("change it with `ulak sources update`".into()),
        _ => return None,
    };
    Some(format!("`ulak {list}` shows what there is"))
}
