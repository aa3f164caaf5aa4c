//! OAuth 2's client credentials grant, against token servers as they really are.

use std::{collections::BTreeMap, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderValue, Method, header};
use serde_json::Value;
use ulak_core::{
    Timestamp,
    error_code::ErrorCode,
    ids::{EndpointId, digest},
    time::{DAY, HOUR},
};
use ulak_http::{NoReply, Reply, Request, Tls, Transport};
use ulak_signatures::Secret;
use ulak_store::Expiring;
use url::{Url, form_urlencoded};

const MAX_REPLY_BYTES: usize = 64 * 1024;

/// For a token that comes without `expires_in`. If that is too long, a 401 says so.
const USUAL_LIFETIME: Duration = HOUR;

/// Nothing else of a refusal is kept, since it may quote the secret.
const ERROR_CODES: [&str; 8] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "invalid_target",
    "access_denied",
];

/// These need a proof beside the token. Any other type is sent as a bearer token, which servers spell in many ways.
const BOUND_TOKEN_TYPES: [&str; 3] = ["dpop", "mac", "pop"];

/// Where a request has the client's id and secret. Servers differ in which they read, so each is tried in turn.
#[derive(Clone, Copy, PartialEq)]
enum Placement {
    /// Form-encoded inside basic auth, as RFC 6749 says.
    EncodedHeader,
    /// Inside basic auth as they are.
    PlainHeader,
    Form,
}

pub(super) fn basic(username: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
}

/// The way to one subscriber's servers.
#[derive(Clone, Copy)]
pub(super) struct Connection<'a> {
    pub(super) transport: &'a dyn Transport,
    pub(super) tls: Option<&'a Tls>,
    pub(super) timeout: Duration,
}

impl Connection<'_> {
    pub(super) async fn send(self, request: Request) -> Result<Reply, NoReply> {
        match self.tls {
            Some(tls) => self.transport.send_with(request, tls).await,
            None => self.transport.send(request).await,
        }
    }
}

pub(super) struct Client {
    pub(super) owner: EndpointId,
    pub(super) token_url: Url,
    pub(super) id: String,
    pub(super) secret: Secret,
    pub(super) scope: Option<String>,
    pub(super) params: BTreeMap<String, String>,
}

impl Client {
    /// One that has not expired, and is not the one that was `refused`.
    pub(super) async fn token(
        &self,
        tokens: &Expiring<Secret>,
        connection: Connection<'_>,
        refused: Option<&Secret>,
        now: Timestamp,
    ) -> Result<Secret, NoReply> {
        let key = digest(&[self.owner.as_str(), self.token_url.as_str(), &self.form(Placement::Form)]);
        let fetch = async {
            let (token, lifetime) = read_token(&self.negotiate(connection).await?)?;
            Ok((token, now + lifetime.mul_f64(0.9)))
        };
        let is_usable = |token: &Secret| refused.is_none_or(|refused| refused.expose() != token.expose());
        tokens.get_or_fetch(&key.to_string(), now, is_usable, fetch).await
    }

    /// The first reply that is no refusal, or else the refusal that says most.
    async fn negotiate(&self, connection: Connection<'_>) -> Result<Reply, NoReply> {
        let mut refusals = Vec::new();
        for placement in [Placement::EncodedHeader, Placement::PlainHeader, Placement::Form] {
            if placement == Placement::PlainHeader && self.header(placement) == self.header(Placement::EncodedHeader) {
                continue;
            }
            let reply = connection.send(self.request(placement, connection.timeout)).await.map_err(|why| {
                no_token(ErrorCode::TokenServerUnavailable, &format!("the token server did not respond: {why}"))
            })?;
            if ![400, 401, 403].contains(&reply.status) {
                return Ok(reply);
            }
            refusals.push(reply);
        }
        // A placement that the server does not read gives a complaint about the client, which would hide the real one.
        let is_about_client = |reply: &Reply| reply.status == 401 || error_of(reply) == Some("invalid_client");
        let telling = refusals.iter().position(|reply| !is_about_client(reply));
        Ok(refusals.swap_remove(telling.unwrap_or(0)))
    }

    fn header(&self, placement: Placement) -> Option<String> {
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        match placement {
            Placement::EncodedHeader => Some(basic(&encoded(&self.id), &encoded(self.secret.expose()))),
            Placement::PlainHeader => Some(basic(&self.id, self.secret.expose())),
            Placement::Form => None,
        }
    }

    fn form(&self, placement: Placement) -> String {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        form.extend_pairs(self.scope.iter().map(|scope| ("scope", scope)));
        form.extend_pairs(&self.params);
        if placement == Placement::Form {
            form.append_pair("client_id", &self.id).append_pair("client_secret", self.secret.expose());
        }
        form.finish()
    }

    fn request(&self, placement: Placement, timeout: Duration) -> Request {
        let mut headers = HeaderMap::from_iter([
            (header::CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded")),
            (header::ACCEPT, HeaderValue::from_static("application/json")),
        ]);
        if let Some(value) = self.header(placement) {
            headers.insert(header::AUTHORIZATION, value.try_into().expect("base64 is a header value"));
        }
        Request {
            method: Method::POST,
            url: self.token_url.clone(),
            headers,
            body: self.form(placement).into(),
            timeout,
            max_reply_bytes: MAX_REPLY_BYTES,
        }
    }
}

fn no_token(code: ErrorCode, why: &str) -> NoReply {
    NoReply::new(code, format!("no access token: {why}"))
}

pub(super) fn too_slow(timeout: Duration) -> NoReply {
    let why = format!("the token server took too long, and the attempt timed out after {timeout:?}");
    NoReply::new(ErrorCode::TokenServerUnavailable, why)
}

fn error_of(reply: &Reply) -> Option<&'static str> {
    let json: Value = serde_json::from_slice(&reply.body).ok()?;
    ERROR_CODES.into_iter().find(|code| json["error"] == *code)
}

/// The token, and how long it lasts.
fn read_token(reply: &Reply) -> Result<(Secret, Duration), NoReply> {
    if !(200..300).contains(&reply.status) {
        let is_passing = matches!(reply.status, 408 | 429 | 500..);
        let code = if is_passing { ErrorCode::TokenServerUnavailable } else { ErrorCode::TokenRefused };
        let why = format!("the token server answered {} {}", reply.status, error_of(reply).unwrap_or_default());
        return Err(no_token(code, why.trim_end()));
    }
    let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let token_type = json["token_type"].as_str().unwrap_or_default().trim().to_ascii_lowercase();
    if BOUND_TOKEN_TYPES.contains(&token_type.as_str()) {
        return Err(no_token(ErrorCode::TokenUnusable, "the token server gave a token that is not a bearer token"));
    }
    let token = Secret::new(json["access_token"].as_str().unwrap_or_default());
    if token.expose().is_empty() || HeaderValue::from_str(token.expose()).is_err() {
        return Err(no_token(ErrorCode::TokenUnusable, "the token server's response has no usable access_token"));
    }
    let seconds = json["expires_in"].as_f64().or_else(|| json["expires_in"].as_str()?.trim().parse().ok());
    let lifetime = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(USUAL_LIFETIME);
    Ok((token, lifetime.min(DAY)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_sloppy_reply_still_gives_its_token() {
        for (status, body, expected) in [
            (200, json!({"access_token": "t", "token_type": "Bearer", "expires_in": 60}), Ok(60)),
            (200, json!({"access_token": "t", "token_type": "BEARER", "expires_in": " 60"}), Ok(60)),
            (201, json!({"access_token": "t", "expires_in": 1e12}), Ok(86_400)),
            (200, json!({"access_token": "t", "expires_in": -1}), Ok(3600)),
            (200, json!({"access_token": "t"}), Ok(3600)),
            (
                200,
                json!({"access_token": "t", "token_type": "DPoP"}),
                Err("the token server gave a token that is not a bearer token"),
            ),
            (200, json!("<html>"), Err("the token server's response has no usable access_token")),
            (401, json!({"error": "invalid_client"}), Err("the token server answered 401 invalid_client")),
            (400, json!({"error": "hunter2 is wrong"}), Err("the token server answered 400")),
        ] {
            let read = read_token(&Reply { status, body: body.to_string().into(), ..Reply::default() });
            let read = read.map(|(_, lifetime)| lifetime.as_secs()).map_err(|why| why.message);
            assert_eq!(read, expected.map_err(|why| format!("no access token: {why}")), "{body}");
        }
    }
}
