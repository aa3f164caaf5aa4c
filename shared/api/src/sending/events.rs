//! Publishing, the feed, and erasing a payload.

use axum::{
    Json,
    extract::RawQuery,
    http::{HeaderMap, StatusCode},
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ulak_core::{
    Resource, Timestamp,
    access::Action,
    event::{Heading, variants_text},
    ids::{Channel, EventId, TypePattern},
};
use ulak_send::use_cases::EventInput;
use ulak_store::{
    Cursor,
    outbound::{FeedQuery, SentEvent},
};
use ulak_web::{
    app::Call,
    extract::{Body, Listing, Route, parse_query},
    named::{MaybeTenant, OfTenant},
    problem::Result,
    routing::Routes,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    idempotency,
    reply::{Reply, accepted},
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .described(Action::ReadFeed, routes!(read_feed))
        .described(Action::Publish, routes!(publish_event))
        .described(Action::RevealEvent, routes!(get_event))
        .described(Action::EraseEvent, routes!(erase_event_data))
}

#[derive(Serialize, ToSchema)]
struct Published {
    id: EventId,
}

#[derive(Serialize, ToSchema)]
struct Envelope {
    id: String,
    #[serde(rename = "type")]
    event_type: String,
    version: u32,
    occurred_at: String,
    sequence: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
    /// The event's channels. They are not sent in deliveries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    channels: Vec<Channel>,
    /// The event's data, also for a thin type, or `null` if it was erased.
    #[schema(value_type = Value)]
    data: Option<Box<RawValue>>,
}

fn envelope(event: SentEvent) -> Result<Envelope> {
    let data = event.data()?.map(RawValue::from_string).transpose();
    let data = data.map_err(|why| ulak_store::Error::unreadable("an event", why))?;
    let Heading { id, event_type, version, occurred_at, sequence, subject } = event.heading;
    Ok(Envelope {
        id: id.to_string(),
        event_type: event_type.to_string(),
        version,
        occurred_at,
        sequence,
        subject,
        channels: event.channels,
        data,
    })
}

/// A published event, including the fields that subscribers do not see.
#[derive(Serialize, ToSchema)]
#[schema(as = PublishedEvent)]
struct EventView {
    #[serde(flatten)]
    #[schema(inline)]
    envelope: Envelope,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    tags: Vec<String>,
    /// Its data in other versions.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    variants: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deliver_at: Option<Timestamp>,
    /// Present while it waits for its `deliver_at`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    scheduled: bool,
    /// Present once a cancellation has taken it out of the feed and out of backfills.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    withdrawn: bool,
}

fn event_view(event: &SentEvent) -> Result<EventView> {
    let variants = variants_text(&event.variants()?).map(RawValue::from_string).transpose();
    Ok(EventView {
        envelope: envelope(event.clone())?,
        tags: event.tags.clone(),
        variants: variants.map_err(|why| ulak_store::Error::unreadable("an event", why))?,
        deliver_at: event.deliver_at,
        scheduled: event.is_waiting(),
        withdrawn: event.withdrawn.is_some(),
    })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct WhichVersion {
    /// One of its variants. The default is the event's own version.
    version: Option<u32>,
}

/// Events in the order of their dispatch, oldest first.
#[derive(Serialize, ToSchema)]
struct Feed {
    data: Vec<Envelope>,
    /// Never null: keep it for the next poll.
    next_cursor: Cursor,
    /// Whether there is more to read right now.
    has_more: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct FeedFilter {
    /// Events dispatched at this time or later.
    #[param(inline)]
    since: Option<Timestamp>,
    /// A type, or a family such as `order.*`. With `@2` after it, the events that exist in that version.
    #[serde(rename = "type")]
    #[param(value_type = Option<String>)]
    types: Option<TypePattern>,
}

/// Publish an event
///
/// The tenant `*` broadcasts it.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/events", tag = "Events", request_body = EventInput,
    responses((status = 202, description = "It is stored, or was already", body = Published)))]
async fn publish_event(
    Call(app, actor): Call,
    route: Route,
    headers: HeaderMap,
    Body(input): Body<EventInput>,
) -> Result<Reply<Published>> {
    let key = idempotency::key(&headers)?;
    let id = app.events.publish(&actor, &route.name("tenant")?, input, key.as_ref().map(|key| key.as_str())).await?;
    Ok(accepted(Published { id }))
}

/// Read a tenant's feed
///
/// The feed is three seconds behind. It may repeat an event, but never misses one. A cursor older than the retention
/// gets 410. The tenant's feed tokens may call this route too.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/events", tag = "Events", params(FeedFilter),
    responses((status = 200, description = "A page", body = Feed)))]
async fn read_feed(
    Call(app, actor): Call,
    MaybeTenant(tenant): MaybeTenant,
    Listing(page, FeedFilter { since, types }): Listing<FeedFilter>,
) -> Result<Json<Feed>> {
    let page = app.events.feed(&actor, tenant.as_deref(), FeedQuery { page, since, types }).await?.into_inner();
    let data = page.events.into_iter().map(envelope).collect::<Result<_>>()?;
    Ok(Json(Feed { data, next_cursor: page.cursor, has_more: page.more }))
}

/// Get an event
///
/// The tenant's feed tokens may call this route too. They do not see `tags`, `variants`, or an event that is still
/// scheduled.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/events/{id}", tag = "Events", params(WhichVersion),
    responses((status = 200, description = "The event", body = EventView)))]
async fn get_event(
    Call(app, actor): Call,
    OfTenant(tenant): OfTenant,
    route: Route,
    RawQuery(query): RawQuery,
) -> Result<Json<EventView>> {
    let WhichVersion { version } = parse_query(&query.unwrap_or_default(), &[])?;
    let event = app.events.get_version(&actor, &tenant, &route.id(Resource::Event)?, version).await?;
    let permit = app.events.permit_payloads(&actor, &tenant).await?;
    event_view(permit.open(&event)?).map(Json)
}

/// Erase an event's data
///
/// Also erases subscribers' responses, and cancels the event's pending deliveries. Ulak keeps the id. For the tenant
/// `*`, a job erases every tenant's copy of the broadcast.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/events/{id}/data", tag = "Events", responses((status = 204, description = "It is erased")))]
async fn erase_event_data(Call(app, actor): Call, route: Route) -> Result<StatusCode> {
    app.events.erase(&actor, &route.name("tenant")?, &route.id(Resource::Event)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
