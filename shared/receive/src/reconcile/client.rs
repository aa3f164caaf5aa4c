//! Calls to a provider's API, repeated for as long as its replies and the deadline allow.
//!
//! Every URL is built from the configured one. None is taken from a reply, so the credential reaches one origin only.

use std::time::Duration;

use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Method,
    header::{ACCEPT, AUTHORIZATION},
};
use serde::Deserialize;
use tokio::time::{Instant, sleep};
use ulak_core::{
    Timestamp,
    retry::{MAX_RETRY_AFTER, retry_after},
    time::{MINUTE, SECOND},
};
use ulak_http::{NoReply, Reply, Request, Transport};
use ulak_signatures::Secret;
use ulak_store::Env;
use url::Url;

use super::Stop;

const TIMEOUT: Duration = Duration::from_secs(20);
const RETRIES: u32 = 3;
const MAX_REPLY_BYTES: usize = 8 * 1024 * 1024;

pub(super) struct Client<'a> {
    pub(super) env: &'a Env,
    pub(super) transport: &'a dyn Transport,
    pub(super) url: &'a str,
    pub(super) credential: Secret,
    pub(super) deadline: Instant,
}

impl Client<'_> {
    /// The configured URL, with `parameters` in place of any that it has of those names.
    pub(super) fn url(&self, parameters: &[(&str, &str)]) -> Result<Url, Stop> {
        let configured = Url::parse(self.url).map_err(|_| Stop::Misconfigured("`reconcile.url` is not a URL"))?;
        let kept = configured.query_pairs().filter(|(name, _)| parameters.iter().all(|(ours, _)| ours != name));
        let mut url = configured.clone();
        url.query_pairs_mut().clear().extend_pairs(kept).extend_pairs(parameters);
        Ok(url)
    }

    /// A 2xx reply. It is `truncated` only if it is too large.
    pub(super) async fn get(&self, url: Url) -> Result<Reply, Stop> {
        let headers = self.headers()?;
        let mut retries = 0;
        loop {
            let timeout = TIMEOUT.min(self.time_left());
            if timeout.is_zero() {
                return Err(Stop::OutOfTime);
            }
            let url = url.clone();
            let headers = headers.clone();
            let body = Bytes::new();
            let request =
                Request { method: Method::GET, url, headers, body, timeout, max_reply_bytes: MAX_REPLY_BYTES };
            let (stop, asked) = match judge(self.transport.send(request).await, self.env.now()) {
                Ok(reply) => return Ok(reply),
                Err(Stop::Outage(_)) if retries == 0 && self.time_left().is_zero() => return Err(Stop::OutOfTime),
                Err(stop @ Stop::Outage(_)) => (stop, Duration::ZERO),
                Err(stop @ Stop::RateLimited(asked)) => (stop, asked),
                Err(stop) => return Err(stop),
            };
            let backoff = self.env.config.pace.scale(SECOND * (1 << retries)).mul_f64(1.0 + self.env.chance() / 2.0);
            let wait = backoff.max(asked);
            if retries == RETRIES || wait >= self.time_left() {
                return Err(stop);
            }
            sleep(wait).await;
            retries += 1;
        }
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn headers(&self) -> Result<HeaderMap, Stop> {
        let credential = self.credential.expose();
        // People paste the whole value of the header.
        let token = credential.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.map_or(credential, |(_, rest)| rest.trim())))
            .map_err(|_| Stop::Misconfigured("`reconcile.credential` holds a line break or a control character"))?;
        bearer.set_sensitive(true);
        Ok(HeaderMap::from_iter([(AUTHORIZATION, bearer), (ACCEPT, HeaderValue::from_static("application/json"))]))
    }
}

/// Reads one page of a list.
pub(super) fn parse<'a, T: Deserialize<'a>>(reply: &'a Reply) -> Result<T, Stop> {
    if reply.truncated {
        return Err(Stop::Misconfigured("a page of the list is over the limit of 8 MiB"));
    }
    serde_json::from_slice(&reply.body)
        .map_err(|_| Stop::Misconfigured("the response is not this provider's list of events; check `reconcile.url`"))
}

fn judge(reply: Result<Reply, NoReply>, now: Timestamp) -> Result<Reply, Stop> {
    let reply = reply.map_err(|why| Stop::Outage(why.message))?;
    match (reply.status, asked_wait(&reply, now)) {
        (200..=299, _) if reply.truncated && reply.body.len() < MAX_REPLY_BYTES => {
            Err(Stop::Outage("its reply broke off".into()))
        }
        (200..=299, _) => Ok(reply),
        // GitHub may signal its limits with a 403.
        (403 | 429 | 503, Some(wait)) => Err(Stop::RateLimited(wait.min(MAX_RETRY_AFTER))),
        (429, None) => Err(Stop::RateLimited(Duration::ZERO)),
        (status @ (408 | 500..), _) => Err(Stop::Outage(format!("it answered {status}"))),
        (status, _) => Err(Stop::Refused(status)),
    }
}

/// How long the provider wants to be left alone, by the rules that GitHub documents. Stripe names no time.
fn asked_wait(reply: &Reply, now: Timestamp) -> Option<Duration> {
    let header = |name| reply.headers.get(name)?.to_str().ok();
    let reset = || {
        let at = header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some("0"))?;
        Some(Timestamp::from_secs(at.parse().ok()?).since(now))
    };
    let secondary = || String::from_utf8_lossy(&reply.body).contains("secondary rate limit").then_some(MINUTE);
    if reply.status < 400 {
        return None;
    }
    header("retry-after").and_then(|value| retry_after(value, now)).or_else(reset).or_else(secondary)
}

pub(super) fn explain(status: u16) -> String {
    let advice = match status {
        300..=399 => "redirects are not followed, so put the new address in `reconcile.url`",
        401 | 403 => "check `reconcile.credential` and what it may read",
        // GitHub hides what a token may not see.
        404 => "check `reconcile.url`, and that the credential may read it",
        _ => "check `reconcile.url` and `reconcile.types`",
    };
    format!("the provider answered {status}; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(status: u16, headers: &[(&'static str, &'static str)], body: &str) -> String {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let reply = Reply { status, headers, body: body.into(), truncated: false };
        format!("{:?}", judge(Ok(reply), Timestamp::from_secs(1000)).map(|reply| reply.status))
    }

    #[test]
    fn a_rate_limit_is_told_from_a_refusal() {
        let used_up = ("x-ratelimit-remaining", "0");
        let some_left = ("x-ratelimit-remaining", "7");
        let reset = ("x-ratelimit-reset", "1090");
        assert_eq!(verdict(200, &[used_up, reset], "[]"), "Ok(200)");
        assert_eq!(verdict(403, &[used_up, reset], ""), "Err(RateLimited(90s))");
        assert_eq!(verdict(403, &[used_up, reset, ("retry-after", "5")], ""), "Err(RateLimited(5s))");
        assert_eq!(verdict(403, &[some_left, reset], "over a secondary rate limit"), "Err(RateLimited(60s))");
        assert_eq!(verdict(403, &[some_left, reset], "not accessible"), "Err(Refused(403))");
        assert_eq!(verdict(429, &[], ""), "Err(RateLimited(0ns))");
        assert_eq!(verdict(429, &[("retry-after", "99999999999")], ""), "Err(RateLimited(3600s))");
        assert_eq!(verdict(302, &[], ""), "Err(Refused(302))");
    }

    #[test]
    fn a_reply_that_broke_off_is_asked_for_again() {
        let reply = Reply { status: 200, body: "[{".into(), truncated: true, ..Reply::default() };
        assert!(matches!(judge(Ok(reply), Timestamp::EPOCH), Err(Stop::Outage(_))));
    }
}
