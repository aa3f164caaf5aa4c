//! Deliveries, their attempts, and sending them again.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::RawQuery,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use ulak_core::{
    Resource, Timestamp,
    access::Action,
    delivery::{Delivery, DeliveryStatus, Reason},
    error_code::ErrorCode,
    ids::{DeliveryId, EndpointId, EventId, EventType, TenantName},
    selection::DryRun,
};
use ulak_send::use_cases::{
    DeliveryFilter, RecoveryInput, RecoveryScope, SelectionFilter, ShownAttempt, ShownDelivery,
};
use ulak_store::{Page, outbound::Attempt};
use ulak_web::{
    app::Call,
    extract::{Body, Listing, Route, parse_query},
    named::{MaybeTenant, OfDelivery, OfEndpoint, OfTenant},
    problem::Result,
    routing::Routes,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::reply::{JobView, List, Reply, accepted, counted, started};

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ReadDelivery, routes!(list_all_deliveries))
        .described(Action::ReadDelivery, routes!(list_deliveries))
        .described(Action::ReadDelivery, routes!(get_delivery))
        .described(Action::ReadDelivery, routes!(list_attempts))
        .described(Action::RevealEvent, routes!(get_attempt_body))
        .described(Action::Resend, routes!(resend_delivery))
        .described(Action::Recover, routes!(recover_endpoint))
        .described(Action::Recover, routes!(recover_tenant))
        .described(Action::Recover, routes!(recover_all))
}

#[derive(Serialize, ToSchema)]
#[schema(as = Delivery)]
pub(super) struct DeliveryView {
    id: DeliveryId,
    tenant: TenantName,
    event_id: EventId,
    event_type: EventType,
    /// `null` for a delivery to the event's `webhook_url`.
    endpoint_id: Option<EndpointId>,
    /// A `viewer` sees only its origin.
    webhook_url: Option<String>,
    status: DeliveryStatus,
    reason: Option<Reason>,
    /// The error message, if Ulak or a script caused the failure. It is masked for a `viewer`.
    error: Option<String>,
    /// Why the last resend failed. The delivery stays `delivered`, because an earlier attempt succeeded.
    resend_reason: Option<Reason>,
    attempt_count: u32,
    last_status_code: Option<u16>,
    /// When the next attempt is due, or `null` if the delivery is finished or held.
    next_attempt_at: Option<Timestamp>,
    /// Whether the delivery is waiting for a limit, the circuit breaker, a pause or an earlier ordered event. Waiting
    /// uses no attempt.
    held: bool,
    /// When the event was dispatched. A backfilled delivery also has this time.
    created_at: Timestamp,
    finished_at: Option<Timestamp>,
}

impl From<ShownDelivery> for DeliveryView {
    fn from(shown: ShownDelivery) -> Self {
        let delivery = Delivery::clone(&shown);
        Self {
            endpoint_id: delivery.endpoint_id(),
            next_attempt_at: delivery.next_attempt_at(),
            held: delivery.hold.is_some(),
            id: delivery.id,
            tenant: delivery.tenant,
            event_id: delivery.event_id,
            event_type: delivery.event_type,
            webhook_url: delivery.url,
            status: delivery.status,
            reason: delivery.reason,
            error: delivery.error,
            resend_reason: delivery.resend_reason,
            attempt_count: delivery.attempt_count,
            last_status_code: delivery.last_status_code,
            created_at: delivery.created_at,
            finished_at: delivery.finished_at,
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Attempt)]
struct AttemptView {
    number: u32,
    at: Timestamp,
    /// The HTTP method, or `null` for a queue, topic or bus.
    method: Option<String>,
    /// The URL of the request. This field, `body_sha256` and `response_headers` are `null` if they were not recorded.
    url: Option<String>,
    /// The SHA-256 of the request body, in hexadecimal.
    body_sha256: Option<String>,
    status_code: Option<u16>,
    duration_ms: u64,
    /// Why the attempt got no response.
    error: Option<String>,
    /// A stable code for `error`. It is `null` for attempts of releases that recorded no code.
    error_code: Option<ErrorCode>,
    /// Names are in lower case, and the values of custom headers are masked.
    request_headers: BTreeMap<String, String>,
    /// Up to 4 KiB of the response headers, with credentials masked.
    response_headers: Option<BTreeMap<String, String>>,
    /// The first 4 KiB of the response body.
    response_body: Option<String>,
}

impl From<ShownAttempt> for AttemptView {
    fn from(shown: ShownAttempt) -> Self {
        let attempt = Attempt::clone(&shown);
        Self {
            method: attempt.method().map(Into::into),
            number: attempt.number,
            at: attempt.at,
            url: attempt.url,
            body_sha256: attempt.body.map(|body| body.sha256),
            status_code: attempt.status_code,
            duration_ms: attempt.duration_ms,
            error_code: attempt.error_code,
            error: attempt.error,
            request_headers: attempt.request_headers,
            response_headers: attempt.response_headers,
            response_body: attempt.response_body,
        }
    }
}

/// List all tenants' deliveries
///
/// Deliveries are grouped by tenant, newest first within each. With `status=failed`, a `subject` or a `tag`, the whole
/// list is newest first.
#[utoipa::path(get, path = "/v1/deliveries", tag = "Deliveries", params(SelectionFilter),
    responses((status = 200, description = "A page", body = List<DeliveryView>)))]
async fn list_all_deliveries(
    Call(app, actor): Call,
    Listing(page, filter): Listing<SelectionFilter>,
) -> Result<Json<List<DeliveryView>>> {
    let mut page = app.deliveries.selected(&actor, filter, &page).await?;
    app.deliveries.reveal_errors(&actor, &mut page.items).await?;
    Ok(List::of(page.map(Into::into)))
}

/// List a tenant's deliveries
#[utoipa::path(get, path = "/v1/tenants/{tenant}/deliveries", tag = "Deliveries", params(DeliveryFilter),
    responses((status = 200, description = "A page", body = List<DeliveryView>)))]
async fn list_deliveries(
    Call(app, actor): Call,
    MaybeTenant(tenant): MaybeTenant,
    Listing(page, filter): Listing<DeliveryFilter>,
) -> Result<Json<List<DeliveryView>>> {
    let Some(tenant) = tenant else { return Ok(List::empty()) };
    let indexing = filter.subject.is_some() && app.subjects.is_indexing_tenant(&actor, &tenant).await?;
    let mut page = app.deliveries.list(&actor, &tenant, &filter, &page).await?;
    app.deliveries.reveal_errors(&actor, &mut page.items).await?;
    Ok(List::so_far(page.map(Into::into), indexing))
}

/// Get a delivery
#[utoipa::path(get, path = "/v1/tenants/{tenant}/deliveries/{id}", tag = "Deliveries",
    responses((status = 200, description = "The delivery", body = DeliveryView)))]
async fn get_delivery(Call(app, actor): Call, OfDelivery(mut delivery): OfDelivery) -> Result<Json<DeliveryView>> {
    app.deliveries.reveal_errors(&actor, std::slice::from_mut(&mut delivery)).await?;
    Ok(Json(delivery.into()))
}

/// List a delivery's attempts
#[utoipa::path(get, path = "/v1/tenants/{tenant}/deliveries/{id}/attempts", tag = "Deliveries",
    responses((status = 200, description = "A page", body = List<AttemptView>)))]
async fn list_attempts(
    Call(app, actor): Call,
    OfDelivery(delivery): OfDelivery,
    Listing(page, _): Listing,
) -> Result<Json<List<AttemptView>>> {
    let attempts = app.attempts.of_delivery(&actor, &delivery).await?;
    Ok(List::of(Page::of_all(attempts, &page, |attempt| attempt.place()).map(Into::into)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct WhichBody {
    /// The attempt's `body_sha256`. You need it only if a crash left two attempts with the same number.
    sha256: Option<String>,
}

/// Get the bytes that an attempt sent
///
/// Returns 410 if the event's data was erased.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/deliveries/{id}/attempts/{number}/body", tag = "Deliveries", params(WhichBody),
    responses((status = 200, description = "The request's body", body = Value)))]
async fn get_attempt_body(
    Call(app, actor): Call,
    OfDelivery(delivery): OfDelivery,
    route: Route,
    RawQuery(query): RawQuery,
) -> Result<impl IntoResponse> {
    let WhichBody { sha256 } = parse_query(&query.unwrap_or_default(), &[])?;
    let body = app.attempts.sent_body(&actor, &delivery, route.name("number")?, sha256.as_deref()).await?.into_inner();
    // A provider's own body may be anything, and no browser may run it.
    let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&body).is_ok();
    Ok(([(CONTENT_TYPE, if is_json { "application/json" } else { "application/octet-stream" })], body))
}

/// Send a delivery again
///
/// Every call adds one send, with a fresh retry schedule.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/deliveries/{id}/resend", tag = "Deliveries",
    responses((status = 202, description = "It is on its way", body = DeliveryView)))]
async fn resend_delivery(
    Call(app, actor): Call,
    OfTenant(tenant): OfTenant,
    route: Route,
) -> Result<Reply<DeliveryView>> {
    Ok(accepted(app.deliveries.resend(&actor, &tenant, &route.id(Resource::Delivery)?).await?.into()))
}

/// Resend an endpoint's failed deliveries
#[utoipa::path(post, path = "/v1/tenants/{tenant}/endpoints/{id}/recover", tag = "Endpoints", request_body = RecoveryInput, responses(
    (status = 200, description = "The count of a dry run", body = DryRun),
    (status = 202, description = "The job has started", body = JobView)))]
async fn recover_endpoint(
    call: Call,
    OfEndpoint(_tenant, endpoint): OfEndpoint,
    Body(input): Body<RecoveryInput>,
) -> Result<Response> {
    recover(call, RecoveryScope::Endpoint(&endpoint), input).await
}

/// Resend a tenant's failed deliveries
///
/// It covers the tenant's active endpoints and its `webhook_url` deliveries.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/recover", tag = "Tenants", request_body = RecoveryInput, responses(
    (status = 200, description = "The count of a dry run", body = DryRun),
    (status = 202, description = "The job has started", body = JobView)))]
async fn recover_tenant(call: Call, OfTenant(tenant): OfTenant, Body(input): Body<RecoveryInput>) -> Result<Response> {
    recover(call, RecoveryScope::Tenant(&tenant), input).await
}

/// Resend the failed deliveries of all tenants
#[utoipa::path(post, path = "/v1/recover", tag = "Operations", request_body = RecoveryInput, responses(
    (status = 200, description = "The count of a dry run", body = DryRun),
    (status = 202, description = "The job has started", body = JobView)))]
async fn recover_all(call: Call, Body(input): Body<RecoveryInput>) -> Result<Response> {
    recover(call, RecoveryScope::AllTenants, input).await
}

async fn recover(Call(app, actor): Call, scope: RecoveryScope<'_>, input: RecoveryInput) -> Result<Response> {
    if input.dry_run {
        return Ok(counted(app.recoveries.count(&actor, scope, input).await?.dry_run()));
    }
    Ok(started(app.recoveries.start(&actor, scope, input).await?))
}
