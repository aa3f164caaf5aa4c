//! Cancelling deliveries, and backfilling an endpoint.

use axum::{Json, response::Response};
use serde::Deserialize;
use ulak_core::{Resource, access::Action, selection::DryRun, tenant::Tenant};
use ulak_send::use_cases::{BackfillInput, BackfillOptions, CancellationInput};
use ulak_web::{
    app::Call,
    extract::{Body, Route},
    named::{OfEndpoint, OfTenant},
    problem::Result,
    routing::Routes,
};
use utoipa_axum::routes;

use super::deliveries::DeliveryView;
use crate::reply::{JobView, counted, started};

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::Cancel, routes!(cancel_selection))
        .described(Action::Cancel, routes!(cancel_in_tenant))
        .described(Action::Cancel, routes!(cancel_delivery))
        .described(Action::Backfill, routes!(backfill_endpoint))
}

async fn cancel(Call(app, actor): Call, tenant: Option<&Tenant>, input: CancellationInput) -> Result<Response> {
    let criteria = input.criteria();
    if input.dry_run {
        return Ok(counted(app.control.count_cancellation(&actor, tenant, &criteria).await?));
    }
    Ok(started(app.control.cancel(&actor, tenant, &criteria).await?))
}

/// Cancel the pending and failed deliveries of a selection
///
/// Without `endpoint` the events are also withdrawn from the feed and from backfills. Their payloads stay.
#[utoipa::path(post, path = "/v1/cancellations", tag = "Deliveries", request_body = CancellationInput, responses(
    (status = 200, description = "The count of a dry run", body = DryRun),
    (status = 202, description = "The job has started", body = JobView)))]
async fn cancel_selection(call: Call, Body(input): Body<CancellationInput>) -> Result<Response> {
    cancel(call, None, input).await
}

/// Cancel a selection within one tenant
///
/// It is `POST /v1/cancellations` for a key that is limited to some tenants.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/cancellations", tag = "Deliveries", request_body = CancellationInput, responses(
    (status = 200, description = "The count of a dry run", body = DryRun),
    (status = 202, description = "The job has started", body = JobView)))]
async fn cancel_in_tenant(
    call: Call,
    OfTenant(tenant): OfTenant,
    Body(input): Body<CancellationInput>,
) -> Result<Response> {
    cancel(call, Some(&tenant), input).await
}

/// Refuses a `dry_run`, which must never be taken for the real thing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoFields {}

/// Cancel a pending or failed delivery
///
/// If its request is under way, it stays `pending` until that has ended, and may still arrive.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/deliveries/{id}/cancel", tag = "Deliveries",
    responses((status = 200, description = "The delivery", body = DeliveryView)))]
async fn cancel_delivery(
    Call(app, actor): Call,
    OfTenant(tenant): OfTenant,
    route: Route,
    _: Body<NoFields>,
) -> Result<Json<DeliveryView>> {
    Ok(Json(app.control.cancel_one(&actor, &tenant, &route.id(Resource::Delivery)?).await?.into()))
}

/// Send an endpoint the stored events that it has not received
///
/// The endpoint gets the events that match its current settings, with their original ids.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/endpoints/{id}/backfill", tag = "Endpoints", request_body = BackfillInput, responses(
    (status = 200, description = "The count of a dry run", body = DryRun),
    (status = 202, description = "The job has started", body = JobView)))]
async fn backfill_endpoint(
    Call(app, actor): Call,
    OfEndpoint(tenant, endpoint): OfEndpoint,
    Body(input): Body<BackfillInput>,
) -> Result<Response> {
    let criteria = input.criteria();
    let options = BackfillOptions { again: input.again, ..BackfillOptions::default() };
    if input.dry_run {
        return Ok(counted(app.control.count_backfill(&actor, (&tenant, &endpoint), &criteria, options).await?));
    }
    Ok(started(app.control.backfill(&actor, (&tenant, &endpoint), &criteria, options).await?))
}
