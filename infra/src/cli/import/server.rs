//! A client for Svix's API, be it Svix or Ulak that serves it.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use http::{HeaderValue, Method, StatusCode, header};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;
use ulak_signatures::Secret;
use url::Url;

use crate::cli::{
    api::{client_for, unless},
    error::{ApiError, cause, failure},
};

const TIMEOUT: Duration = Duration::from_secs(35);
const RETRY_WAITS_MS: [u64; 4] = [250, 500, 1000, 2000];
const MAX_RETRY_AFTER_SECONDS: u64 = 60;
const PAGE: &str = "100";

pub(super) struct Server {
    name: &'static str,
    base: Url,
    http: Client,
    hint: String,
}

impl Server {
    pub(super) fn new(name: &'static str, url: &Url, token: &Secret, hint: &str) -> Result<Self> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.expose()))
            .map_err(|_| failure(format!("{name}'s token holds a line break or a control character"), hint))?;
        bearer.set_sensitive(true);
        let headers = [(header::AUTHORIZATION, bearer)].into_iter().collect();
        let prefix = url.path().trim_end_matches('/').trim_end_matches("/api/v1");
        let base = format!("{}{prefix}/api/v1", url.origin().ascii_serialization()).parse()?;
        Ok(Self {
            name,
            base,
            http: client_for(url).default_headers(headers).timeout(TIMEOUT).build()?,
            hint: hint.into(),
        })
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.base == other.base
    }

    /// The steps of `path` come from the other server, so each is escaped.
    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("a web URL has a path").extend(path);
        self.http.request(method, url)
    }

    pub(super) async fn get(&self, path: &[&str]) -> Result<Value> {
        self.send(self.request(Method::GET, path)).await
    }

    pub(super) async fn find(&self, path: &[&str]) -> Result<Option<Value>> {
        unless(StatusCode::NOT_FOUND, self.get(path).await)
    }

    /// Only for a write that may act twice.
    pub(super) async fn write(&self, method: Method, path: &[&str], body: &Value) -> Result<Value> {
        self.send(self.request(method, path).json(body)).await
    }

    /// Every entry of a list, through all its pages.
    pub(super) async fn all(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Vec<Value>> {
        #[derive(Deserialize)]
        struct Page {
            data: Vec<Value>,
            iterator: Option<String>,
            done: bool,
        }
        let mut all = Vec::new();
        let mut iterator = None;
        let mut seen = BTreeSet::new();
        loop {
            let request = self
                .request(Method::GET, path)
                .query(query)
                .query(&[("limit", Some(PAGE)), ("iterator", iterator.as_deref())]);
            let page: Page = serde_json::from_value(self.send(request).await?).map_err(|_| self.strange("a list"))?;
            all.extend(page.data);
            iterator = match page.iterator {
                _ if page.done => return Ok(all),
                Some(next) if seen.insert(next.clone()) => Some(next),
                _ => return Err(self.strange("the next page of a list")),
            };
        }
    }

    /// Whether a list has an entry.
    pub(super) async fn has_any(&self, path: &[&str], query: &[(&str, &str)]) -> Result<bool> {
        let page = self.send(self.request(Method::GET, path).query(query).query(&[("limit", "1")])).await?;
        page["data"].as_array().map(|entries| !entries.is_empty()).ok_or_else(|| self.strange("a list"))
    }

    fn strange(&self, what: &str) -> anyhow::Error {
        failure(format!("{} at {} does not give {what} as Svix's API does", self.name, self.base), &self.hint)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value> {
        let mut waits = RETRY_WAITS_MS.into_iter().map(Duration::from_millis);
        loop {
            let (error, asked) = match self.try_once(request.try_clone().expect("its body is in memory")).await {
                Ok(json) => return Ok(json),
                Err(failed) => failed,
            };
            match waits.next() {
                Some(wait) if ApiError::is_passing(&error) => tokio::time::sleep(wait.max(asked)).await,
                _ => return Err(error),
            }
        }
    }

    /// An error comes with the wait that the server asked for.
    async fn try_once(&self, request: RequestBuilder) -> Result<Value, (anyhow::Error, Duration)> {
        let unanswered = |why: reqwest::Error| {
            let detail = format!("no response from {} at {}: {}", self.name, self.base, cause(why.without_url()));
            (ApiError { status: None, detail, field: None, hint: Some(self.hint.clone()) }.into(), Duration::ZERO)
        };
        let response = request.send().await.map_err(unanswered)?;
        let asked = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let status = response.status();
        let body = response.bytes().await.map_err(unanswered)?;
        match serde_json::from_slice(&body) {
            _ if status == StatusCode::NO_CONTENT => Ok(Value::Null),
            Ok(json) if status.is_success() => Ok(json),
            Err(_) if status.is_success() => Err((self.strange("JSON"), Duration::ZERO)),
            json => {
                let detail = format!("{} answered {status}{}", self.name, reason(&json.unwrap_or_default()));
                let hint = Some(self.hint.clone()).filter(|_| !status.is_server_error());
                let wait = Duration::from_secs(asked.unwrap_or(0).min(MAX_RETRY_AFTER_SECONDS));
                Err((ApiError { status: Some(status), detail, field: None, hint }.into(), wait))
            }
        }
    }
}

fn reason(error: &Value) -> String {
    let fault = &error["detail"][0];
    let detail = &error["detail"];
    let field = fault["loc"].as_array().and_then(|place| place.last()?.as_str());
    match (detail.as_str(), field.zip(fault["msg"].as_str())) {
        (Some(detail), _) => format!(": {detail}"),
        (None, Some((field, rule))) => format!(": {field} {rule}"),
        (None, None) => String::new(),
    }
}
