//! API keys, and the activity trail.

use axum::{Json, http::StatusCode};
use serde::Serialize;
use ulak_core::{
    Resource, Timestamp,
    access::{Action, Role},
    ids::{KeyId, TenantName},
};
use ulak_ops::KeyInput;
use ulak_store::{
    Page,
    access::{Activity, ActivityFilter, ApiKey},
};
use ulak_web::{
    app::Call,
    extract::{Body, Listing, Route},
    problem::Result,
    routing::Routes,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::reply::{List, Reply, created};

pub(crate) fn routes() -> Routes {
    Routes::default()
        .described(Action::ListKeys, routes!(list_keys))
        .described(Action::CreateKey, routes!(create_key))
        .described(Action::DeleteKey, routes!(delete_key))
        .described(Action::ReadActivity, routes!(list_activity))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Key)]
struct KeyView {
    id: KeyId,
    name: String,
    role: Role,
    /// The tenants that the key is limited to, or `null` if it has no limit.
    tenants: Option<Vec<TenantName>>,
    created_at: Timestamp,
    expires_at: Option<Timestamp>,
    /// The key itself. Only the response to the creation has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl From<ApiKey> for KeyView {
    fn from(ApiKey { id, name, role, tenants, created_at, expires_at, .. }: ApiKey) -> Self {
        Self { id, name, role, tenants, created_at, expires_at, key: None }
    }
}

/// List API keys
///
/// The list does not include the stack's own key.
#[utoipa::path(get, path = "/v1/keys", tag = "Access", responses((status = 200, description = "A page", body = List<KeyView>)))]
async fn list_keys(Call(app, actor): Call, Listing(page, _): Listing) -> Result<Json<List<KeyView>>> {
    let page = Page::of_all(app.keys.list(&actor).await?, &page, |key| (key.created_at, key.id.to_string()));
    Ok(List::of(page.map(Into::into)))
}

/// Create an API key
#[utoipa::path(post, path = "/v1/keys", tag = "Access", request_body = KeyInput,
    responses((status = 201, description = "The key, which is shown only this once", body = KeyView)))]
async fn create_key(Call(app, actor): Call, Body(input): Body<KeyInput>) -> Result<Reply<KeyView>> {
    let (record, secret) = app.keys.issue(&actor, input).await?;
    Ok(created(KeyView { key: Some(secret.expose().into()), ..record.into() }))
}

/// Delete an API key
///
/// The key, its console sessions and the portal links that it made stop working within a second or so.
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "Access", responses((status = 204, description = "Deleted")))]
async fn delete_key(Call(app, actor): Call, route: Route) -> Result<StatusCode> {
    app.keys.delete(&actor, &route.id(Resource::Key)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List changes and reveals
///
/// Ulak writes each entry before it acts, so failed requests have entries too. `status_code` shows the result.
#[utoipa::path(get, path = "/v1/activity", tag = "Access", params(ActivityFilter),
    responses((status = 200, description = "A page", body = List<Activity>)))]
async fn list_activity(
    Call(app, actor): Call,
    Listing(page, filter): Listing<ActivityFilter>,
) -> Result<Json<List<Activity>>> {
    Ok(List::of(app.activity.list(&actor, filter, &page).await?))
}
