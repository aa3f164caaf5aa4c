//! Who is calling: someone with a key, an IAM identity, or a subscriber with a token for its own feed.

use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderMap, Method, header::AUTHORIZATION},
    middleware::Next,
    response::Response,
};
use serde::{Deserialize, de::value::StrDeserializer};
use subtle::ConstantTimeEq;
use ulak_core::{
    access::{Identity, Rights, Role},
    ids::TenantName,
};
use ulak_signatures::Secret;
use ulak_store::{
    access::ApiKey,
    outbound::FeedToken,
    secret_cache::{Match, SecretRef},
};

use crate::{
    app::App,
    extract::Route,
    gate::Caller,
    problem::{Problem, Result},
    problem_code::ProblemCode,
};

/// The only routes on which a feed token is accepted.
const FEED_ROUTES: [&str; 2] = ["/v1/tenants/{tenant}/events", "/v1/tenants/{tenant}/events/{id}"];

/// The `credential` of an identity that used the stack's own key.
pub const STACK_KEY: &str = "stack_key";
/// The `credential` of an identity that API Gateway's IAM authorizer has let through.
pub const IAM: &str = "iam";

/// Turns `/iam/{role}/v1/…` into `/v1/…` and the role. It has to run before a route is chosen.
pub async fn unwrap_iam(mut request: Request) -> Request {
    let unwrapped = request.uri().path_and_query().and_then(|target| {
        let (role, rest) = target.as_str().strip_prefix("/iam/")?.split_once('/')?;
        let role = Role::deserialize(StrDeserializer::<serde::de::value::Error>::new(role)).ok()?;
        Some((role, format!("/v1/{}", rest.strip_prefix("v1/")?).parse().ok()?))
    });
    if let Some((role, uri)) = unwrapped {
        *request.uri_mut() = uri;
        request.extensions_mut().insert(role);
    }
    request
}

pub async fn require_key(
    State(app): State<App>,
    path: MatchedPath,
    route: Route,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let identity = if let Some(&role) = request.extensions().get::<Role>() {
        let arn = request.extensions().get::<Caller>().and_then(|caller| caller.iam_arn.clone());
        let unsigned = || {
            Problem::new(
                ProblemCode::Forbidden,
                "This route takes only requests that API Gateway's IAM authorizer has let through.",
            )
        };
        whole_stack(arn.ok_or_else(unsigned)?, IAM, role)
    } else {
        let reads_feed = request.method() == Method::GET && FEED_ROUTES.contains(&path.as_str());
        with_bearer(&app, &bearer(request.headers())?, route.name("tenant").ok().filter(|_| reads_feed)).await?
    };
    request.extensions_mut().insert(identity);
    Ok(next.run(request).await)
}

/// `feed` is the tenant whose feed the request reads, if it reads one.
async fn with_bearer(app: &App, offered: &Secret, feed: Option<TenantName>) -> Result<Identity> {
    if FeedToken::id_of(offered).is_none() {
        return team(app, offered).await;
    }
    let identity = match feed {
        Some(tenant) => app.tokens.authenticate(&tenant, offered).await?,
        None => None,
    };
    identity.ok_or_else(|| refusal("A token reads its own tenant's feed and nothing else, until it is revoked."))
}

pub fn bearer(headers: &HeaderMap) -> Result<Secret> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.trim().split_once(' '));
    match header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, offered)) => Ok(Secret::new(offered)),
        None => Err(refusal("Send the API key as `Authorization: Bearer <key>`.")),
    }
}

pub async fn team(app: &App, offered: &Secret) -> Result<Identity> {
    with_key(app, offered).await?.ok_or_else(|| refusal("The API key is wrong, has expired or has been deleted."))
}

pub async fn with_key(app: &App, offered: &Secret) -> Result<Option<Identity>> {
    if ApiKey::id_of(offered).is_some() {
        return Ok(app.keys.authenticate(offered).await?);
    }
    with_stack_key(app, |key| key.expose().as_bytes().ct_eq(offered.expose().as_bytes()).into()).await
}

/// The previous key works for a while after a rotation, so that callers can catch up.
pub async fn with_stack_key(app: &App, test: impl Fn(&Secret) -> bool) -> Result<Option<Identity>> {
    let key = SecretRef { id: &app.env.config.api_key_secret, stamp: "", overlap: &|_| app.env.config.api_key_overlap };
    match app.stack_key.try_with(key, |key| (!key.expose().is_empty() && test(key)).then_some(())).await? {
        Match::Found(()) => Ok(Some(whole_stack("stack key".into(), STACK_KEY, Role::Admin))),
        Match::Wrong => Ok(None),
        Match::Unsure | Match::Unset => Err(Problem::new(
            ProblemCode::Unavailable,
            "The API key could not be checked against Secrets Manager just now. Try again.",
        )),
    }
}

pub fn whole_stack(name: String, credential: &str, role: Role) -> Identity {
    Identity { name, credential: credential.into(), rights: Rights::Team { role, tenants: None } }
}

fn refusal(detail: &str) -> Problem {
    Problem::new(ProblemCode::Unauthorized, detail)
}
