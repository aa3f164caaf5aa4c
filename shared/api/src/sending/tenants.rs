//! Tenants.

use std::collections::BTreeMap;

use axum::{Json, extract::RawQuery, http::StatusCode};
use serde::Serialize;
use ulak_core::{
    Timestamp,
    access::Action,
    ids::TenantName,
    signing::KeyType,
    tenant::{Profile, Tenant},
};
use ulak_send::use_cases::{TenantInput, UnseenChanges};
use ulak_web::{
    app::{App, Call},
    extract::{Body, Listing, Route, parse_query},
    named::OfTenant,
    problem::Result,
    routing::Routes,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{preview::Depth, reply::List};

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ListTenants, routes!(list_tenants))
        .described(Action::ReadTenant, routes!(get_tenant))
        .described(Action::ChangeTenant, routes!(put_tenant))
        .described(Action::EraseTenant, routes!(delete_tenant))
        .described(Action::Compare, routes!(preview_tenant))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Tenant)]
struct TenantView {
    id: TenantName,
    name: Option<String>,
    email: Option<String>,
    metadata: BTreeMap<String, String>,
    shared_secret: bool,
    /// The rate limit of each endpoint that has none of its own.
    rate_limit: Option<u32>,
    /// Whether all its deliveries are being held.
    paused: bool,
    /// When the pause ends automatically.
    paused_until: Option<Timestamp>,
    key_type: KeyType,
    /// The `sts:ExternalId` that the roles of the tenant's destinations must require.
    external_id: String,
    #[serde(flatten)]
    profile: Profile,
    /// The names of the inherited settings. Their fields show the inherited values.
    inherited: Vec<&'static str>,
    /// `apply` if `ulak apply` created the record, and otherwise null.
    made_by: Option<String>,
    created_at: Timestamp,
    /// Settings that are valid but probably a mistake. Only the response to a change has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<String>>,
}

fn view(app: &App, tenant: Tenant) -> TenantView {
    let profile = tenant.profile(None, &app.env.config.defaults);
    let inherited = tenant.settings.inherited();
    let made_by = tenant.made_by.as_ref().map(ToString::to_string);
    let external_id = tenant.external_id();
    let key_type = tenant.key_type(None);
    let pause = tenant.running_pause(app.env.now());
    let Tenant { id, name, email, metadata, shared_secret, rate_limit, created_at, .. } = tenant;
    TenantView {
        id,
        name,
        email,
        metadata,
        shared_secret,
        rate_limit,
        paused: pause.is_some(),
        paused_until: pause.and_then(|pause| pause.until),
        key_type,
        external_id,
        profile,
        inherited,
        made_by,
        created_at,
        warnings: None,
    }
}

fn view_with_warnings(app: &App, tenant: Tenant) -> TenantView {
    TenantView {
        warnings: Some(app.tenants.warnings(&tenant).iter().map(ToString::to_string).collect()),
        ..view(app, tenant)
    }
}

/// List tenants
#[utoipa::path(get, path = "/v1/tenants", tag = "Tenants", responses((status = 200, description = "A page", body = List<TenantView>)))]
async fn list_tenants(Call(app, actor): Call, Listing(page, _): Listing) -> Result<Json<List<TenantView>>> {
    Ok(List::of(app.tenants.list(&actor, &page).await?.map(|tenant| view(&app, tenant))))
}

/// Get a tenant
#[utoipa::path(get, path = "/v1/tenants/{tenant}", tag = "Tenants", responses((status = 200, description = "The tenant", body = TenantView)))]
async fn get_tenant(Call(app, _): Call, OfTenant(tenant): OfTenant) -> Json<TenantView> {
    Json(view(&app, tenant.into_inner()))
}

/// Create, change, pause or resume a tenant
#[utoipa::path(put, path = "/v1/tenants/{tenant}", tag = "Tenants", request_body = TenantInput,
    responses((status = 200, description = "The tenant", body = TenantView)))]
async fn put_tenant(Call(app, actor): Call, route: Route, Body(input): Body<TenantInput>) -> Result<Json<TenantView>> {
    Ok(Json(view_with_warnings(&app, app.tenants.save(&actor, &route.name("tenant")?, input).await?)))
}

#[derive(Serialize, ToSchema)]
struct TenantPreview {
    tenant: TenantView,
    #[serde(flatten)]
    unseen: UnseenChanges,
}

/// Check a new or changed tenant without storing it
#[utoipa::path(post, path = "/v1/tenants/{tenant}/preview", tag = "Tenants", params(Depth), request_body = TenantInput,
    responses((status = 200, description = "The tenant as it would be", body = TenantPreview)))]
async fn preview_tenant(
    Call(app, actor): Call,
    route: Route,
    RawQuery(query): RawQuery,
    Body(input): Body<TenantInput>,
) -> Result<Json<TenantPreview>> {
    let Depth { without_secrets } = parse_query(&query.unwrap_or_default(), &[])?;
    let name = route.name("tenant")?;
    let (tenant, unseen) = match without_secrets {
        true => app.tenants.compare(&actor, &name, input).await?,
        false => app.tenants.preview(&actor, &name, input).await?,
    };
    Ok(Json(TenantPreview { tenant: view_with_warnings(&app, tenant), unseen }))
}

/// Erase a tenant
///
/// Deletes the tenant's endpoints, secrets and tokens immediately. A job then erases its events.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}", tag = "Tenants", responses((status = 204, description = "Deleted")))]
async fn delete_tenant(Call(app, actor): Call, OfTenant(tenant): OfTenant) -> Result<StatusCode> {
    app.tenants.erase(&actor, &tenant).await?;
    Ok(StatusCode::NO_CONTENT)
}
