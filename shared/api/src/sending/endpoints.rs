//! Endpoints.

use std::collections::BTreeMap;

use axum::{Json, extract::RawQuery, http::StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ulak_core::{
    access::Action,
    ids::{DeliveryId, EndpointName, EventId},
};
use ulak_send::use_cases::{
    EndpointInput, EndpointPreview, Preview, PreviewInput, SecretOwner, TestInput, UnseenChanges,
};
use ulak_store::Page;
use ulak_web::{
    app::Call,
    extract::{Body, Listing, Route, parse_json, parse_query},
    named::{MaybeTenant, OfEndpoint},
    problem::Result,
    routing::Routes,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::endpoint_view::EndpointView;
use crate::{
    preview::Depth,
    reply::{List, Reply, accepted, created},
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ReadEndpoint, routes!(list_endpoints))
        .described(Action::CreateEndpoint, routes!(create_endpoint))
        .described(Action::ReadEndpoint, routes!(get_endpoint))
        .described(Action::ChangeEndpoint, routes!(patch_endpoint))
        .described(Action::DeleteEndpoint, routes!(delete_endpoint))
        .described(Action::Compare, routes!(preview_endpoint))
        .described(Action::SendTest, routes!(test_endpoint))
        .described(Action::Preview, routes!(preview_delivery))
}

/// List a tenant's endpoints
#[utoipa::path(get, path = "/v1/tenants/{tenant}/endpoints", tag = "Endpoints",
    responses((status = 200, description = "A page", body = List<EndpointView>)))]
async fn list_endpoints(
    Call(app, actor): Call,
    MaybeTenant(tenant): MaybeTenant,
    Listing(page, _): Listing,
) -> Result<Json<List<EndpointView>>> {
    let Some(tenant) = tenant else { return Ok(List::empty()) };
    let all = app.endpoints.list(&actor, &tenant).await?;
    let page = Page::of_all(all, &page, |endpoint| (endpoint.created_at, endpoint.id.to_string()));
    Ok(List::of(page.map(|endpoint| EndpointView::of(&app, &tenant, endpoint))))
}

/// Add an endpoint
#[utoipa::path(post, path = "/v1/tenants/{tenant}/endpoints", tag = "Endpoints", request_body = EndpointInput,
    responses((status = 201, description = "The endpoint, with its secret", body = EndpointView)))]
async fn create_endpoint(
    Call(app, actor): Call,
    route: Route,
    Body(input): Body<EndpointInput>,
) -> Result<Reply<EndpointView>> {
    let (tenant, endpoint) = app.endpoints.create(&actor, &route.name("tenant")?, input).await?;
    let revealed =
        app.secrets.reveal(&actor, SecretOwner { tenant: &tenant, endpoint: Some(&endpoint) }).await?.into_inner();
    let mut view = EndpointView::with_warnings(&app, &tenant, endpoint).await;
    view.secret = Some(revealed.secret.expose().into());
    view.public_key = revealed.public_key;
    Ok(created(view))
}

#[derive(Serialize, ToSchema)]
#[schema(as = EndpointPreview)]
struct PreviewView {
    endpoint: EndpointView,
    #[serde(flatten)]
    unseen: UnseenChanges,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// The id or `uid` of the endpoint that would be changed. The default is the `uid` in the body.
    #[param(value_type = Option<String>)]
    id: Option<EndpointName>,
}

/// Check a new or changed endpoint without storing it
///
/// Validates the body as a new endpoint, or as an update if an endpoint has its `uid`.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/endpoint-preview", tag = "Endpoints", params(Depth, Which), request_body = EndpointInput,
    responses((status = 200, description = "The endpoint as it would be", body = PreviewView)))]
async fn preview_endpoint(
    Call(app, actor): Call,
    route: Route,
    RawQuery(query): RawQuery,
    Body(input): Body<EndpointInput>,
) -> Result<Json<PreviewView>> {
    let query = query.unwrap_or_default();
    let Depth { without_secrets } = parse_query(&query, &[])?;
    let Which { id } = parse_query(&query, &[])?;
    let name = route.name("tenant")?;
    if without_secrets {
        let EndpointPreview { tenant, endpoint, unseen } =
            app.endpoints.compare(&actor, &name, id.as_ref(), input).await?;
        return Ok(Json(PreviewView { endpoint: EndpointView::of(&app, &tenant, endpoint), unseen }));
    }
    let EndpointPreview { tenant, endpoint, unseen } = app.endpoints.preview(&actor, &name, id.as_ref(), input).await?;
    Ok(Json(PreviewView { endpoint: EndpointView::with_warnings(&app, &tenant, endpoint).await, unseen }))
}

/// Get an endpoint
#[utoipa::path(get, path = "/v1/tenants/{tenant}/endpoints/{id}", tag = "Endpoints",
    responses((status = 200, description = "The endpoint", body = EndpointView)))]
async fn get_endpoint(Call(app, actor): Call, OfEndpoint(tenant, endpoint): OfEndpoint) -> Result<Json<EndpointView>> {
    let limits = tenant.limits(Some(&endpoint), &app.env.config.defaults);
    let next_probe_at = app.endpoints.limiter(&actor, &endpoint).await?.next_probe(limits);
    let mut view = EndpointView::of(&app, &tenant, endpoint);
    view.next_probe_at = next_probe_at;
    Ok(Json(view))
}

/// Change, pause or resume an endpoint
#[utoipa::path(patch, path = "/v1/tenants/{tenant}/endpoints/{id}", tag = "Endpoints", request_body = EndpointInput,
    responses((status = 200, description = "The endpoint", body = EndpointView)))]
async fn patch_endpoint(
    Call(app, actor): Call,
    OfEndpoint(tenant, endpoint): OfEndpoint,
    Body(input): Body<EndpointInput>,
) -> Result<Json<EndpointView>> {
    let endpoint = app.endpoints.update(&actor, &tenant, &endpoint.id, input).await?;
    Ok(Json(EndpointView::with_warnings(&app, &tenant, endpoint).await))
}

/// Delete an endpoint
///
/// Its pending deliveries are cancelled.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/endpoints/{id}", tag = "Endpoints", responses((status = 204, description = "Deleted")))]
async fn delete_endpoint(Call(app, actor): Call, OfEndpoint(_tenant, endpoint): OfEndpoint) -> Result<StatusCode> {
    app.endpoints.delete(&actor, &endpoint).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct TestSent {
    /// The event's id, which starts with `evt_test_`.
    id: EventId,
    delivery_id: DeliveryId,
}

/// Send a test event
#[utoipa::path(post, path = "/v1/tenants/{tenant}/endpoints/{id}/test", tag = "Endpoints", request_body = Option<TestInput>,
    responses((status = 202, description = "It is on its way", body = TestSent)))]
async fn test_endpoint(
    Call(app, actor): Call,
    OfEndpoint(_tenant, endpoint): OfEndpoint,
    Body(input): Body<TestInput>,
) -> Result<Reply<TestSent>> {
    let delivery = app.trials.send_test(&actor, &endpoint, input).await?;
    Ok(accepted(TestSent { id: delivery.event_id.clone(), delivery_id: delivery.id.clone() }))
}

/// See what an endpoint would be sent for an event
///
/// Nothing is sent or stored.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/endpoints/{id}/preview", tag = "Endpoints", request_body = PreviewInput,
    responses((status = 200, description = "What would be sent", body = Preview)))]
async fn preview_delivery(
    Call(app, actor): Call,
    OfEndpoint(tenant, endpoint): OfEndpoint,
    Body(fields): Body<BTreeMap<String, Box<RawValue>>>,
) -> Result<Json<Preview>> {
    let json = |fields: &BTreeMap<_, _>| serde_json::value::to_raw_value(fields).expect("its keys are strings");
    let (mut input, event): (BTreeMap<_, _>, _) =
        fields.into_iter().partition(|(name, _)| ["event", "filter", "transform"].contains(&name.as_str()));
    if input.contains_key("event") {
        input.extend(event);
    } else {
        input.insert("event".into(), json(&event));
    }
    Ok(Json(app.trials.preview(&actor, &tenant, &endpoint, parse_json(json(&input).get().as_bytes())?).await?))
}
