//! The REST routes that make links into the pages.

use std::time::Duration;

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use serde::{Deserialize, Serialize};
use ulak_core::{Timestamp, access::Action, edit};
use ulak_svix::Guest;
use ulak_ui::{Language, console_link, portal_link};
use ulak_web::{
    app::{App, Call},
    auth,
    extract::{Body, Route},
    named::OfTenant,
    problem::Result,
    routing::Routes,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

const DEFAULT_SECONDS: u32 = 15 * 60;
const MAX_SECONDS: u32 = 7 * 86_400;

pub(crate) fn routes() -> Routes {
    Routes::default()
        .described(Action::LinkToPortal, routes!(create_portal_link))
        .described(Action::EndPortalLinks, routes!(end_portal_links))
        .described(Action::LinkToConsole, routes!(create_console_link))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LinkInput {
    /// How long the link can be opened. The default is 15 minutes.
    #[schema(minimum = 1, maximum = 604_800)]
    expires_in_seconds: Option<u32>,
    /// The language of the pages, `en` or `tr`. The default is the browser's.
    #[schema(value_type = Option<String>, example = "en")]
    locale: Option<Language>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PortalLinkInput {
    /// How long the link can be opened. The default is 15 minutes.
    #[schema(minimum = 1, maximum = 604_800)]
    expires_in_seconds: Option<u32>,
    /// The language of the pages, `en` or `tr`. The default is the browser's.
    #[schema(value_type = Option<String>, example = "en")]
    locale: Option<Language>,
    /// The user's name, as the activity trail records it for this link.
    #[schema(max_length = 200)]
    actor: Option<String>,
    /// Whether the link's sessions allow no changes and show no secrets.
    read_only: Option<bool>,
}

fn expiry(app: &App, seconds: Option<u32>) -> Result<Timestamp> {
    let seconds = edit::number("expires_in_seconds", 1..=MAX_SECONDS)(seconds.unwrap_or(DEFAULT_SECONDS))?;
    Ok(app.env.now() + Duration::from_secs(seconds.into()))
}

#[derive(Serialize, ToSchema)]
struct Link {
    /// Whoever opens it is signed in, so treat it as a password.
    url: String,
    expires_at: Timestamp,
}

impl Link {
    fn to(app: &App, path: &str, expires_at: Timestamp) -> Json<Self> {
        Json(Self { url: format!("{}{path}", app.env.config.api_url), expires_at })
    }
}

/// Create a link to a tenant's portal
///
/// Opening it starts a session of four hours.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/portal-link", tag = "Tenants", request_body = Option<PortalLinkInput>,
    responses((status = 200, description = "The link", body = Link)))]
async fn create_portal_link(
    Call(app, actor): Call,
    route: Route,
    Body(input): Body<PortalLinkInput>,
) -> Result<Json<Link>> {
    let expires_at = expiry(&app, input.expires_in_seconds)?;
    let tenant = app.tenants.get_or_create(&actor, Action::LinkToPortal, &route.name("tenant")?).await?;
    let guest = Guest { actor: input.actor, read_only: input.read_only == Some(true) };
    Ok(Link::to(&app, &portal_link(&app, &actor, &tenant, guest, input.locale, expires_at).await?, expires_at))
}

/// Revoke all of a tenant's portal links and sessions
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/portal-links", tag = "Tenants", responses((status = 204, description = "Revoked")))]
async fn end_portal_links(Call(app, actor): Call, OfTenant(tenant): OfTenant) -> Result<StatusCode> {
    app.tenants.end_portal_links(&actor, &tenant).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Create a link to the console
///
/// Opening it starts a session of twelve hours with the caller's role, which ends early if this API key stops working.
#[utoipa::path(post, path = "/v1/console-link", tag = "Operations", request_body = Option<LinkInput>,
    responses((status = 200, description = "The link", body = Link)))]
async fn create_console_link(
    Call(app, actor): Call,
    headers: HeaderMap,
    Body(input): Body<LinkInput>,
) -> Result<Json<Link>> {
    let expires_at = expiry(&app, input.expires_in_seconds)?;
    let path = console_link(&app, &actor, || auth::bearer(&headers), input.locale, expires_at).await?;
    Ok(Link::to(&app, &path, expires_at))
}
