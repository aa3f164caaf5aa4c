//! Outbox rows that were set aside.

use axum::{Json, http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use ulak_core::{Resource, Timestamp, access::Action, ids::RowId, selection::DryRun};
use ulak_send::use_cases::{RowReplayInput, ShownRow};
use ulak_store::outbound::SetAside;
use ulak_web::{
    app::Call,
    extract::{Body, Listing, Route},
    problem::Result,
    routing::Routes,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::reply::{JobView, List, Reply, accepted, counted, started};

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ReadRow, routes!(list_rows))
        .described(Action::RevealRow, routes!(get_row))
        .described(Action::DiscardRow, routes!(delete_row))
        .described(Action::ReplayRow, routes!(replay_row))
        .described(Action::ReplayRows, routes!(replay_rows))
}

#[derive(Serialize, ToSchema)]
#[schema(as = SetAsideRow)]
struct RowView {
    id: RowId,
    tenant: String,
    event_id: String,
    field: String,
    /// `id_reused`, or the rule that `field` breaks. A `viewer` does not see which part of `data` is invalid.
    reason: String,
    at: Timestamp,
    /// The row in DynamoDB's typed JSON. Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<serde_json::Value>,
}

impl From<ShownRow> for RowView {
    fn from(row: ShownRow) -> Self {
        let SetAside { id, tenant, event_id, field, reason, at, .. } = SetAside::clone(&row);
        Self { id, tenant, event_id, field, reason, at, row: None }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct RowFilter {
    tenant: Option<String>,
}

/// List the outbox rows that were set aside
#[utoipa::path(get, path = "/v1/set-aside", tag = "Outbox", params(RowFilter), responses((status = 200, description = "A page", body = List<RowView>)))]
async fn list_rows(Call(app, actor): Call, Listing(page, filter): Listing<RowFilter>) -> Result<Json<List<RowView>>> {
    let mut page = app.set_aside.list(&actor, filter.tenant.as_deref(), &page).await?;
    app.set_aside.reveal_reasons(&actor, &mut page.items).await?;
    Ok(List::of(page.map(Into::into)))
}

/// Get a row that was set aside
#[utoipa::path(get, path = "/v1/set-aside/{id}", tag = "Outbox", responses((status = 200, description = "The row", body = RowView)))]
async fn get_row(Call(app, actor): Call, route: Route) -> Result<Json<RowView>> {
    let mut aside = app.set_aside.get(&actor, &route.id(Resource::Row)?).await?;
    app.set_aside.reveal_reasons(&actor, std::slice::from_mut(&mut aside)).await?;
    Ok(Json(RowView { row: Some(app.set_aside.reveal(&actor, &aside).await?.to_json()), ..aside.into() }))
}

/// Erase a row that was set aside
#[utoipa::path(delete, path = "/v1/set-aside/{id}", tag = "Outbox", responses((status = 204, description = "Deleted")))]
async fn delete_row(Call(app, actor): Call, route: Route) -> Result<StatusCode> {
    let aside = app.set_aside.get(&actor, &route.id(Resource::Row)?).await?;
    app.set_aside.discard(&actor, &aside).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Publish a row that was set aside
///
/// Use it once the schema that refused the row is corrected. A row that is still invalid gets 422 and stays.
#[utoipa::path(post, path = "/v1/set-aside/{id}/replay", tag = "Outbox", responses((status = 202, description = "It is back in the outbox", body = RowView)))]
async fn replay_row(Call(app, actor): Call, route: Route) -> Result<Reply<RowView>> {
    let aside = app.set_aside.get(&actor, &route.id(Resource::Row)?).await?;
    app.set_aside.replay(&actor, &aside).await?;
    Ok(accepted(aside.into()))
}

/// Publish all rows that were set aside, or a tenant's
///
/// A row that is still invalid stays, and is among the job's `failed`.
#[utoipa::path(post, path = "/v1/set-aside/replay", tag = "Outbox", request_body = RowReplayInput, responses(
    (status = 200, description = "The count of a dry run", body = DryRun),
    (status = 202, description = "The job has started", body = JobView)))]
async fn replay_rows(Call(app, actor): Call, Body(input): Body<RowReplayInput>) -> Result<Response> {
    if input.dry_run {
        return Ok(counted(app.row_replays.count(&actor, &input).await?));
    }
    Ok(started(app.row_replays.start(&actor, &input).await?))
}
